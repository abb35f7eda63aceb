// Package state opens the one SQLite file that the processes of a LIOP home
// share, and keeps its schema current. Start at [Open].
package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// FileName is the name of the file in the home folder.
const FileName = "state.db"

const (
	applicationID  = 0x4c494f50 // "LIOP"
	lockWait       = 10 * time.Second
	maxConnections = 4
)

// Open opens the state file in home, creating both if need be. Its
// transactions take the write lock when they begin, and are durable.
func Open(home string) (*sql.DB, error) { return openHome(home, "FULL") }

// OpenUnsynced is [Open] with commits that do not wait for the disk: they
// outlive the process, but the last of them may not outlive a power cut.
func OpenUnsynced(home string) (*sql.DB, error) { return openHome(home, "NORMAL") }

func openHome(home, synchronous string) (*sql.DB, error) {
	path, err := filepath.Abs(filepath.Join(home, FileName))
	if err != nil {
		return nil, fmt.Errorf("state file: %w", err)
	}
	db, err := open(path, synchronous)
	switch code(err) {
	case sqlite3.SQLITE_OK:
		return db, nil
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return nil, fmt.Errorf("state file %s is corrupt (%w); restore it from a backup, or move it away to start empty", path, err)
	default:
		return nil, fmt.Errorf("state file %s: %w", path, err)
	}
}

// Memory opens a state that lasts until it is closed, and that no other process sees.
func Memory() (*sql.DB, error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // each connection would be a database of its own
	if err := migrate(db, migrations); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

func open(path, synchronous string) (*sql.DB, error) {
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", fmt.Sprintf(
		"file:%s?_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(%s)&_pragma=foreign_keys(ON)",
		(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath(), lockWait.Milliseconds(), synchronous))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	if err = migrate(db, migrations); err == nil {
		err = useWAL(db)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Closing any descriptor of a file drops the process's POSIX locks on it, so
// SQLite must not see the file until the descriptor that created it is closed.
var creating sync.Mutex

// createPrivate leaves a file of mode 0600 at path. SQLite gives its side files the same mode.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	creating.Lock()
	defer creating.Unlock()
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return os.Chmod(path, 0o600)
	}
	if err != nil {
		return err
	}
	return file.Close()
}

// useWAL retries because a change of journal mode does not wait for a lock.
func useWAL(db *sql.DB) error {
	for deadline := time.Now().Add(lockWait); ; time.Sleep(5 * time.Millisecond) {
		_, err := db.Exec("PRAGMA journal_mode = WAL")
		if code(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

// migrate applies all the steps that the file lacks, or none.
func migrate(db *sql.DB, steps []string) error {
	tx, err := db.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	var application, version, objects int
	err = tx.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&application, &version, &objects)
	switch {
	case err != nil:
		return err
	case version < 0, application != applicationID && (version != 0 || objects != 0):
		return errors.New("it is another program's database; move it away, or set LIOP_HOME to another folder")
	case version > len(steps):
		return fmt.Errorf("a newer LIOP wrote it (version %d, and this one reads up to %d); upgrade LIOP", version, len(steps))
	case version == len(steps):
		return nil
	}
	for i := version; i < len(steps); i++ {
		if _, err := tx.Exec(steps[i]); err != nil {
			return fmt.Errorf("migrating to version %d: %w", i+1, err)
		}
	}
	if _, err := tx.Exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(steps))); err != nil {
		return err
	}
	return tx.Commit()
}

// code returns SQLite's primary result code for err.
func code(err error) int {
	if err == nil {
		return sqlite3.SQLITE_OK
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return sqlite3.SQLITE_ERROR
}
