// Package admin holds what a node's owner controls: who may call it, the budgets
// of its private tables, and its audit log. Start at [Open], or at [Access].
package admin

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/liop/liop/shared/internal/state"
)

// A Store is the state of one LIOP home. Several goroutines and processes may use it at once.
type Store struct {
	home   string
	db     *sql.DB
	isLive *sql.Stmt // prepared, because it runs on every call
}

// Open opens the store in the folder home, creating it if need be.
func Open(home string) (*Store, error) {
	db, err := state.Open(home)
	if err != nil {
		return nil, err
	}
	isLive, err := db.Prepare(`SELECT 1 FROM tokens WHERE id = ? AND slug = ? AND revoked IS NULL`)
	if err != nil {
		db.Close()
		return nil, fmt.Errorf("reading tokens: %w", err)
	}
	return &Store{home: home, db: db, isLive: isLive}, nil
}

// Home returns the folder that holds the store.
func (s *Store) Home() string { return s.home }

// Close closes the store. An [Access] that came from it then admits nobody.
func (s *Store) Close() error {
	return errors.Join(s.isLive.Close(), s.db.Close())
}
