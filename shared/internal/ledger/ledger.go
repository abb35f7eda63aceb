// Package ledger keeps each private table's budget, and the measurements that it
// has paid for, in the state file. Start at [Open].
//
// Budget leaves the file in blocks, durably, before any of it is spent. So a
// crash may lose the rest of a block, and nothing can refund what was used.
package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/liop/liop/shared/internal/state"
	"github.com/liop/liop/shared/protocol"
)

const (
	// blockShare bounds what a process holds ahead, and so what a crash loses, to
	// this fraction of what is left. It also holds no more than it has used.
	blockShare = 64
	// tendEvery is how often measurements are written, and an idle block is given back.
	tendEvery = 500 * time.Millisecond
	// balanceAge is how late a balance may be with the doings of other processes.
	balanceAge = 50 * time.Millisecond
)

// An Account is the budget of one table, opened for one snapshot of its rows. It
// is safe for concurrent use, also by several processes.
type Account struct {
	db       *sql.DB
	ownsDB   bool
	id       string
	snapshot string
	memory   memory
	stop     func()

	mu     sync.Mutex
	stored balance // as last seen in the file, where held counts as spent
	seen   time.Time
	held   int64 // reserved, and not yet used
	used   int64 // since the account was last idle
	busy   bool  // charged since the last tending
	closed bool
	// unclaimed is the sample of the rows, until it is in the file.
	unclaimed []byte
}

// Open finds the account of a table, by its name or by its rows, or starts one.
func Open(ctx context.Context, db *sql.DB, table Identity) (*Account, error) {
	a := &Account{db: db, unclaimed: table.Fingerprint.encodedSample()}
	if err := checkIntegrity(ctx, db); err != nil {
		return nil, err
	}
	err := transact(ctx, db, func(tx *sql.Tx) (err error) {
		if a.id, a.stored, err = table.account(tx); err == nil {
			a.snapshot, err = table.snapshot(tx, a.id)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := a.exchange(); err != nil {
		return nil, err
	}
	done, stopped := make(chan struct{}), make(chan struct{})
	a.stop = sync.OnceFunc(func() { close(done); <-stopped })
	go func() {
		defer close(stopped)
		a.tend(done)
	}()
	return a, nil
}

// Fresh opens an account that is forgotten when it is closed. A budget of 0 is [DefaultBudget].
func Fresh(ctx context.Context, budget float64) (*Account, error) {
	db, err := state.Memory()
	if err != nil {
		return nil, err
	}
	a, err := Open(ctx, db, Identity{Name: "fresh", Budget: budget})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	a.ownsDB = true
	return a, nil
}

// Snapshot returns a random id, which is the same whenever the rows are.
func (a *Account) Snapshot() string { return a.snapshot }

// Charge spends rho, durably, or spends nothing and returns a refusal of kind [protocol.ErrBudget].
func (a *Account) Charge(ctx context.Context, rho float64) error {
	price, err := toQuanta(rho)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if price > a.held {
		if err := a.reserve(ctx, price-a.held); err != nil {
			return err
		}
	}
	a.held, a.used, a.busy = a.held-price, min(a.used+price, maxQuanta), true
	return nil
}

// reserve takes need from the file, and some more for the charges to come.
func (a *Account) reserve(ctx context.Context, need int64) error {
	if err := a.claimRows(ctx); err != nil {
		return err
	}
	var block int64
	stored, err := update(ctx, a.db, a.id, func(b *balance) error {
		if free := b.total() - b.spent; free >= need {
			if block = need; !a.closed {
				block += min(a.used, (free-need)/blockShare)
			}
		}
		b.spent += block
		return nil
	})
	if err != nil {
		return err
	}
	a.stored, a.seen, a.held = stored, time.Now(), a.held+block
	if block == 0 {
		return protocol.Refuse(protocol.ErrBudget, "the table's privacy budget cannot pay for this; "+
			"questions that it has answered stay free, and its owner can add to it with `liop budget add`")
	}
	return nil
}

// giveBack returns the unused rest of the block. It is let go of first, since a
// commit that reports a failure may still have happened.
func (a *Account) giveBack() error {
	rest := a.held
	if a.held, a.used = 0, 0; rest == 0 {
		return nil
	}
	stored, err := update(context.Background(), a.db, a.id, func(b *balance) error {
		b.spent -= rest
		return nil
	})
	if err == nil {
		a.stored = stored
	}
	return err
}

// Balance returns the ρ spent and the whole budget. What other processes hold counts as spent.
func (a *Account) Balance() (spent, total float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.seen) > balanceAge {
		// This is only a report: a file that cannot be read refuses the next reservation.
		if stored, err := readBalance(a.db, a.id); err == nil {
			a.stored, a.seen = stored, time.Now()
		}
	}
	return toRho(a.stored.spent - a.held), toRho(a.stored.total())
}

// tend does what may wait, until done. A failure here only costs budget.
func (a *Account) tend(done <-chan struct{}) {
	ticker := time.NewTicker(tendEvery)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return
		case <-ticker.C:
		}
		_ = a.exchange()
		a.mu.Lock()
		if !a.busy {
			_ = a.giveBack()
		}
		a.busy = false
		a.mu.Unlock()
	}
}

// Close writes the last measurements and gives back what was held and not used.
// A call that is still under way may go on charging, without blocks.
func (a *Account) Close() error {
	a.stop()
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil
	}
	a.closed = true
	err := errors.Join(a.giveBack(), a.exchange())
	if a.ownsDB {
		err = errors.Join(err, a.db.Close())
	}
	return err
}

// Fact returns what the table keeps under name, across snapshots. If there is
// nothing yet, it keeps what compute returns, which may itself charge.
func (a *Account) Fact(ctx context.Context, name string, compute func() ([]byte, error)) ([]byte, error) {
	value, found, err := readFact(a.db, a.id, name)
	if found || err != nil {
		return value, err
	}
	if value, err = compute(); err != nil {
		return nil, err
	}
	err = transact(ctx, a.db, func(tx *sql.Tx) error {
		if err = a.keep(tx, name, value); err == nil {
			value, _, err = readFact(tx, a.id, name) // another process may have been first
		}
		return err
	})
	return value, err
}

// Restate replaces a fact. It forgets the others and all measurements, which may rest on it.
func (a *Account) Restate(ctx context.Context, name string, value []byte) error {
	a.memory.forget()
	return transact(ctx, a.db, func(tx *sql.Tx) error {
		if err := forget(tx, a.id); err != nil {
			return err
		}
		return a.keep(tx, name, value)
	})
}

func (a *Account) keep(tx *sql.Tx, name string, value []byte) error {
	_, err := tx.Exec(`INSERT OR IGNORE INTO facts VALUES (?, ?, coalesce(?, x''), ?)`, a.id, name, value, seal(a.id+name, value))
	return err
}

func readFact(db querier, account, name string) (value []byte, found bool, err error) {
	var sealed int64
	switch err = db.QueryRow(`SELECT value, seal FROM facts WHERE account = ? AND name = ?`, account, name).Scan(&value, &sealed); {
	case errors.Is(err, sql.ErrNoRows):
		return nil, false, nil
	case err != nil:
		return nil, false, fmt.Errorf("reading the ledger: %w", err)
	case sealed != seal(account+name, value):
		return nil, false, ErrCorrupt
	}
	return value, true, nil
}
