package audit

import (
	"database/sql"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/liop/liop/shared/internal/state"
)

// Retention says what a log keeps. The newest entry always stays.
type Retention struct {
	Age   time.Duration
	Bytes int64
}

const (
	pruneEvery = time.Minute
	// pruneSteps keeps a log within 1/pruneSteps above its limit, and each pruning short.
	pruneSteps = 64
)

// A Log appends entries. Several goroutines and processes may append to one home at once.
type Log struct {
	db     *sql.DB
	insert *sql.Stmt
	keep   Retention

	mu       sync.Mutex
	head     link
	pruned   time.Time
	prunedAt int64 // the head's position then
}

// A link is the end of the chain. Its position counts all the bytes ever logged.
type link struct {
	seq, position int64
	hash          string
}

// Open opens the log of a home. An empty home gives a log in memory.
func Open(home string, keep Retention) (*Log, error) {
	open := state.Memory
	if home != "" {
		open = func() (*sql.DB, error) { return state.OpenUnsynced(home) }
	}
	db, err := open()
	if err != nil {
		return nil, err
	}
	insert, err := db.Prepare(`INSERT INTO audit (seq, position, time, node, hash, body)
		SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE (SELECT max(seq) FROM audit) = ?1 - 1 OR ?7`)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Log{db: db, insert: insert, keep: keep}, nil
}

// DB returns the state that holds the log, for [Read].
func (l *Log) DB() *sql.DB { return l.db }

// Close closes the log. Appending then fails.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.insert.Close(), l.db.Close())
}

// Append numbers an entry and commits it. Once it returns nil, the entry outlives the process.
func (l *Log) Append(e Entry) error {
	e = e.bounded()
	l.mu.Lock()
	defer l.mu.Unlock()
	e.Time, e.Hash = time.Now().UTC(), ""
	due := time.Since(l.pruned) > pruneEvery || l.head.position-l.prunedAt > l.keep.Bytes/pruneSteps
	if !due {
		// One statement is enough, unless another process has moved the head.
		if done, err := l.extend(l.insert, e, false); done || err != nil {
			return err
		}
	}
	before := l.head
	if err := l.appendLocked(e, due); err != nil {
		l.head = before
		return err
	}
	if due {
		l.pruned, l.prunedAt = time.Now(), l.head.position
	}
	return nil
}

// appendLocked finds the head under the file's write lock.
func (l *Log) appendLocked(e Entry, prune bool) error {
	tx, err := l.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	err = tx.QueryRow(`SELECT seq, position, hash FROM audit ORDER BY seq DESC LIMIT 1`).Scan(&l.head.seq, &l.head.position, &l.head.hash)
	if errors.Is(err, sql.ErrNoRows) {
		l.head = link{}
	} else if err != nil {
		return err
	}
	if _, err := l.extend(tx.Stmt(l.insert), e, true); err != nil {
		return err
	}
	if prune {
		if err := l.prune(tx, e.Time); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// extend puts e after l.head, if that is known or found to be the file's last entry.
func (l *Log) extend(insert *sql.Stmt, e Entry, known bool) (done bool, err error) {
	e.Seq = l.head.seq + 1
	encoded, err := json.Marshal(e)
	if err != nil {
		return false, err
	}
	body := string(encoded)
	next := link{seq: e.Seq, position: l.head.position + int64(len(body)), hash: chain(l.head.hash, body)}
	result, err := insert.Exec(next.seq, next.position, e.Time.Unix(), e.Node, next.hash, body, known)
	if err != nil {
		return false, err
	}
	if added, err := result.RowsAffected(); err != nil || added == 0 {
		return false, err
	}
	l.head = next
	return true, nil
}

// prune drops the oldest entries, and keeps the hash of the last one dropped for the chain to start from.
func (l *Log) prune(tx *sql.Tx, now time.Time) error {
	var first int64
	err := tx.QueryRow(`SELECT seq FROM audit WHERE time >= ? AND position > ? ORDER BY seq LIMIT 1`,
		now.Add(-l.keep.Age).Unix(), l.head.position-l.keep.Bytes).Scan(&first)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(`UPDATE audit_start SET seq = dropped.seq, hash = dropped.hash
		FROM (SELECT seq, hash FROM audit WHERE seq = ? - 1) AS dropped`, first); err != nil {
		return err
	}
	_, err = tx.Exec(`DELETE FROM audit WHERE seq < ?`, first)
	return err
}
