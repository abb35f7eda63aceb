package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
)

// The ρ that a table starts with, and the most that it can have.
const (
	DefaultBudget = 1
	MaxBudget     = 1e9
)

// Amounts are whole quanta. The smallest price, at 100 million people, is 180 of them.
const (
	quantaPerRho = 1e9
	maxQuanta    = int64(MaxBudget * quantaPerRho)
)

// ErrCorrupt says that the ledger cannot be trusted, so that nothing may be released.
var ErrCorrupt = errors.New("the privacy ledger is corrupt; restore the state file from a backup (moving it away would refill every budget)")

// toQuanta rounds up, but for the error that rho has from being a float.
func toQuanta(rho float64) (int64, error) {
	if !(rho >= 0 && rho <= MaxBudget) {
		return 0, fmt.Errorf("%v is not an amount of privacy budget; give a ρ above 0 and up to %g", rho, MaxBudget)
	}
	quanta := rho * quantaPerRho
	if whole := math.Round(quanta); math.Abs(quanta-whole) <= quanta*1e-14 {
		return int64(whole), nil
	}
	return int64(math.Ceil(quanta)), nil
}

func toRho(quanta int64) float64 { return float64(quanta) / quantaPerRho }

// A balance keeps what the owner added apart from what a node's options grant,
// so that starting again with the same options changes nothing.
type balance struct{ granted, added, spent int64 }

func (b balance) total() int64 { return b.granted + b.added }

func (b balance) seal(account string) int64 {
	return seal(account, fmt.Append(nil, b.granted, b.added, b.spent))
}

// seal detects damage, which SQLite does not look for within a row. The owner is trusted.
func seal(name string, value []byte) int64 {
	return int64(crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, value))
}

type querier interface {
	QueryRow(query string, args ...any) *sql.Row
}

func checkIntegrity(ctx context.Context, db *sql.DB) error {
	var verdict string
	if err := db.QueryRowContext(context.WithoutCancel(ctx), `PRAGMA integrity_check(1)`).Scan(&verdict); err != nil {
		return fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if verdict != "ok" {
		return ErrCorrupt
	}
	return nil
}

// transact is not cancelled halfway: that would close the connection, and with it a state in memory.
func transact(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return fmt.Errorf("opening the ledger: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("writing the ledger: %w", err)
	}
	return nil
}

func readBalance(db querier, account string) (b balance, err error) {
	var sealed int64
	err = db.QueryRow(`SELECT granted, added, spent, seal FROM accounts WHERE id = ?`, account).Scan(&b.granted, &b.added, &b.spent, &sealed)
	if errors.Is(err, sql.ErrNoRows) || err == nil && sealed != b.seal(account) {
		return b, ErrCorrupt
	}
	return b, err
}

func writeBalance(tx *sql.Tx, account string, b balance) error {
	_, err := tx.Exec(`INSERT INTO accounts VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT DO UPDATE SET granted = ?2, added = ?3, spent = ?4, seal = ?5`, account, b.granted, b.added, b.spent, b.seal(account))
	return err
}

// update changes a balance under the file's write lock, and returns it once it is durable.
func update(ctx context.Context, db *sql.DB, account string, change func(*balance) error) (b balance, err error) {
	err = transact(ctx, db, func(tx *sql.Tx) error {
		if b, err = readBalance(tx, account); err != nil {
			return err
		}
		before := b
		if err := change(&b); err != nil || b == before {
			return err
		}
		return writeBalance(tx, account, b)
	})
	return b, err
}

// A Statement is an account as its owner sees it.
type Statement struct {
	// Names are those under which the table has been served.
	Names []string
	// Spent and Total are amounts of ρ.
	Spent, Total float64
}

// Statements lists the accounts, by name.
func Statements(ctx context.Context, db *sql.DB) (all []Statement, err error) {
	err = transact(ctx, db, func(tx *sql.Tx) error {
		place := map[string]int{}
		var name, account string
		return each(tx, `SELECT name, account FROM account_names ORDER BY name`, nil, []any{&name, &account}, func() error {
			if _, listed := place[account]; !listed {
				b, err := readBalance(tx, account)
				if err != nil {
					return err
				}
				place[account], all = len(all), append(all, Statement{Spent: toRho(b.spent), Total: toRho(b.total())})
			}
			all[place[account]].Names = append(all[place[account]].Names, name)
			return nil
		})
	})
	return all, err
}

// Add adds rho to the budget of the table of that name. Running nodes can spend it at once.
func Add(ctx context.Context, db *sql.DB, name string, rho float64) error {
	amount, err := toQuanta(rho)
	if err != nil {
		return err
	}
	account, err := served(db, name)
	if err != nil {
		return err
	}
	_, err = update(ctx, db, account, func(b *balance) error {
		if b.added += amount; b.total() > maxQuanta {
			return fmt.Errorf("a budget can be %g at most; add less", MaxBudget)
		}
		return nil
	})
	return err
}

// Forget forgets the facts and measurements of the table of that name. What it has spent stays spent.
func Forget(ctx context.Context, db *sql.DB, name string) error {
	account, err := served(db, name)
	if err != nil {
		return err
	}
	return transact(ctx, db, func(tx *sql.Tx) error { return forget(tx, account) })
}

func forget(tx *sql.Tx, account string) error {
	_, err := tx.Exec(`DELETE FROM facts WHERE account = ?1; DELETE FROM measurements WHERE account = ?1`, account)
	return err
}

func served(db querier, name string) (account string, err error) {
	if account, err = named(db, name); err == nil && account == "" {
		err = fmt.Errorf("no private table named %q has been served; `liop budget` lists those that have", name)
	}
	return account, err
}

// each scans every row of a query into fields, and visits it.
func each(db interface {
	Query(string, ...any) (*sql.Rows, error)
}, query string, args, fields []any, visit func() error) error {
	rows, err := db.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}
