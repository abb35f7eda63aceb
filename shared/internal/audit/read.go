package audit

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
)

// A Query picks entries, which always come oldest first.
type Query struct {
	// Node keeps to one node's entries. Empty means all.
	Node string
	// After keeps to entries with a greater Seq.
	After int64
	// Limit is 100 by default, and 1000 at most.
	Limit int
	// Newest takes the last entries that match, in place of the first.
	Newest bool
}

// Read returns the entries that q picks.
func Read(ctx context.Context, db *sql.DB, q Query) ([]Entry, error) {
	if q.Limit <= 0 {
		q.Limit = defaultLimit
	}
	query := `SELECT seq, hash, body FROM audit WHERE seq > ? AND ? IN ('', node) ORDER BY seq LIMIT ?`
	if q.Newest {
		query = `SELECT seq, hash, body FROM audit WHERE seq > ? AND ? IN ('', node) ORDER BY seq DESC LIMIT ?`
	}
	rows, err := db.QueryContext(ctx, query, q.After, q.Node, min(q.Limit, maxLimit))
	if err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	defer rows.Close()
	entries := []Entry{}
	for rows.Next() {
		var e Entry
		var seq int64
		var body []byte
		if err := rows.Scan(&seq, &e.Hash, &body); err != nil {
			return nil, fmt.Errorf("reading the audit log: %w", err)
		}
		if json.Unmarshal(body, &e) != nil || e.Seq != seq {
			return nil, broken("entry %d cannot be read", seq)
		}
		entries = append(entries, e)
	}
	if q.Newest {
		slices.Reverse(entries)
	}
	return entries, rows.Err()
}

// A Chain describes a log that is intact.
type Chain struct {
	// Entries are kept, and Pruned older ones have gone.
	Entries, Pruned int64
	// Head is the hash of the last entry, whose Seq is Pruned + Entries.
	Head string
}

// Verify checks each entry against its hash, and names the first that fails.
func Verify(ctx context.Context, db *sql.DB) (Chain, error) {
	// One statement, so that a pruning cannot come between the start and the entries.
	rows, err := db.QueryContext(ctx, `SELECT seq, hash, 0, '', '' FROM audit_start
		UNION ALL SELECT seq, hash, time, node, body FROM audit ORDER BY 1`)
	if err != nil {
		return Chain{}, fmt.Errorf("reading the audit log: %w", err)
	}
	defer rows.Close()
	var c Chain
	for first := true; rows.Next(); first = false {
		var seq, seconds int64
		var hash, node, body string
		if err := rows.Scan(&seq, &hash, &seconds, &node, &body); err != nil {
			return Chain{}, fmt.Errorf("reading the audit log: %w", err)
		}
		var e Entry
		switch next := c.Pruned + c.Entries + 1; {
		case first && body == "":
			c.Pruned, c.Head = seq, hash
			continue
		case first:
			return Chain{}, broken("its start is missing")
		case seq != next:
			return Chain{}, broken("entry %d is missing", next)
		case !strings.HasPrefix(hash, hashVersion):
			return Chain{}, broken("entry %d has a hash that this version of LIOP does not know", seq)
		case hash != chain(c.Head, body), json.Unmarshal([]byte(body), &e) != nil, e.Seq != seq, e.Node != node, e.Time.Unix() != seconds:
			return Chain{}, broken("entry %d was changed", seq)
		}
		c.Entries, c.Head = c.Entries+1, hash
	}
	return c, rows.Err()
}

func broken(format string, args ...any) error {
	return fmt.Errorf("the audit log is broken: %s; compare it with a backup or an export", fmt.Sprintf(format, args...))
}
