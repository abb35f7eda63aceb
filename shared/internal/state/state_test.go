package state

import (
	"bytes"
	"database/sql"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const childHome = "LIOP_STATE_TEST_HOME"

func TestMain(m *testing.M) {
	home := os.Getenv(childHome)
	if home == "" {
		os.Exit(m.Run())
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // its end is the starting signal
	db, err := Open(home)
	if err == nil {
		_, err = db.Exec(`INSERT INTO tokens VALUES (?, '', '', '', zeroblob(32), zeroblob(32), 0, NULL)`, fmt.Sprint(os.Getpid()))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	db.Close()
}

func mustOpen(t *testing.T, home string) *sql.DB {
	t.Helper()
	db, err := Open(home)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func wantValue(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	var got string
	if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
		t.Errorf("%s = %q, %v; want %q", query, got, err, want)
	}
}

func TestFilesArePrivateAndUseWAL(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no file modes")
	}
	home := filepath.Join(t.TempDir(), "a home?#%41")
	db := mustOpen(t, home)
	wantValue(t, db, "SELECT count(*) FROM tokens", "0")
	wantValue(t, db, "PRAGMA journal_mode", "wal")
	for name, want := range map[string]os.FileMode{".": 0o700, FileName: 0o600, FileName + "-wal": 0o600, FileName + "-shm": 0o600} {
		if info, err := os.Stat(filepath.Join(home, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", name, info, err, want)
		}
	}
}

func TestThreeProcessesStartAtOnce(t *testing.T) {
	for range 8 {
		home := filepath.Join(t.TempDir(), "home")
		wait, start, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		var children []*exec.Cmd
		for range 3 {
			child := exec.CommandContext(t.Context(), os.Args[0])
			child.Env, child.Stdin, child.Stderr = append(os.Environ(), childHome+"="+home), wait, os.Stderr
			if err := child.Start(); err != nil {
				t.Fatal(err)
			}
			children = append(children, child)
		}
		wait.Close()
		start.Close()
		for _, child := range children {
			if err := child.Wait(); err != nil {
				t.Error(err)
			}
		}
		wantValue(t, mustOpen(t, home), "SELECT count(*) FROM tokens", "3")
	}
}

func TestUnusableFileIsNamedAndLeftAlone(t *testing.T) {
	for want, spoil := range map[string]string{
		"upgrade LIOP":    "PRAGMA user_version = 999",
		"another program": "PRAGMA application_id = 7",
		"is corrupt":      "",
	} {
		home := t.TempDir()
		path := filepath.Join(home, FileName)
		db := mustOpen(t, home)
		_, err := db.Exec(spoil)
		db.Close()
		if spoil == "" {
			err = os.WriteFile(path, bytes.Repeat([]byte("junk"), 2000), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		before, _ := os.ReadFile(path)
		if _, err := Open(home); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v; want the path and %q", err, want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file changed", want)
		}
	}
}

func TestMigrationsApplyWhollyOrNotAtAll(t *testing.T) {
	db := mustOpen(t, t.TempDir())
	next := slices.Concat(migrations, []string{"CREATE TABLE added (x)"})
	if migrate(db, slices.Concat(next, []string{"not SQL"})) == nil {
		t.Fatal("a bad step passed")
	}
	wantValue(t, db, "SELECT count(*) FROM sqlite_schema WHERE name = 'added'", "0")
	if err := migrate(db, next); err != nil {
		t.Fatal(err)
	}
	wantValue(t, db, "SELECT count(*) FROM added", "0")
	wantValue(t, db, "PRAGMA user_version", fmt.Sprint(len(next)))
}
