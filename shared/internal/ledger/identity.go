package ledger

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
)

// keptSnapshots is how many of a table's latest snapshots it is recognised by.
const keptSnapshots = 64

// An Identity says which table an account is for. Its name or its rows are enough to find it.
type Identity struct {
	Name        string
	Fingerprint Fingerprint
	// Budget is the table's ρ, before what [Add] adds. Zero keeps what is stored,
	// which at first is [DefaultBudget].
	Budget float64
}

// named returns the account that goes by a name, or "".
func named(db querier, name string) (account string, err error) {
	err = db.QueryRow(`SELECT account FROM account_names WHERE name = ?`, name).Scan(&account)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return account, err
}

// resembling returns the account whose rows are most like these, or "". Among equals it prefers the given one.
func (t Identity) resembling(tx *sql.Tx, preferred string) (best string, err error) {
	var account string
	var sample []byte
	most := 0.0
	err = each(tx, `SELECT account, sample FROM snapshots ORDER BY account = ? DESC`, []any{preferred}, []any{&account, &sample}, func() error {
		if shared := t.Fingerprint.overlap(sample); shared >= sameTable && shared > most {
			best, most = account, shared
		}
		return nil
	})
	return best, err
}

func (t Identity) account(tx *sql.Tx) (account string, b balance, err error) {
	granted, err := toQuanta(t.Budget)
	if err != nil {
		return "", b, err
	}
	byName, err := named(tx, t.Name)
	if err != nil {
		return "", b, err
	}
	byRows, err := t.resembling(tx, byName)
	if err != nil {
		return "", b, err
	}
	if byName != "" && byRows != "" && byName != byRows {
		return "", b, fmt.Errorf("these rows have a privacy budget under another name, and %q has one of its own; "+
			"serve them under their former name, or under a new one", t.Name)
	}
	if account = cmp.Or(byName, byRows); account == "" {
		account, b.granted = rand.Text(), DefaultBudget*quantaPerRho
	} else if b, err = readBalance(tx, account); err != nil {
		return "", b, err
	}
	b.granted = cmp.Or(granted, b.granted)
	if err := writeBalance(tx, account, b); err != nil {
		return "", b, err
	}
	_, err = tx.Exec(`INSERT OR IGNORE INTO account_names VALUES (?, ?)`, t.Name, account)
	return account, b, err
}

// claimRows lets the snapshot's rows lead to this account. That waits for the first
// charge, so that rows offered under a wrong name, and turned away, are not bound to it.
func (a *Account) claimRows(ctx context.Context) error {
	if a.unclaimed == nil {
		return nil
	}
	err := transact(ctx, a.db, func(tx *sql.Tx) error {
		_, err := tx.Exec(`UPDATE snapshots SET sample = ?1 WHERE id = ?2 AND sample != ?1`, a.unclaimed, a.snapshot)
		return err
	})
	if err == nil {
		a.unclaimed = nil
	}
	return err
}

func (t Identity) snapshot(tx *sql.Tx, account string) (id string, err error) {
	err = tx.QueryRow(`INSERT INTO snapshots VALUES (?, ?, ?, x'') ON CONFLICT DO UPDATE SET id = id RETURNING id`,
		rand.Text()[:16], account, t.Fingerprint.digest[:]).Scan(&id)
	if err != nil {
		return "", err
	}
	_, err = tx.Exec(`DELETE FROM snapshots WHERE rowid IN
		(SELECT rowid FROM snapshots WHERE account = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)`, account, keptSnapshots)
	return id, err
}
