package server

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/liop/liop/shared/database"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/pushdown/live"
	"github.com/liop/liop/shared/internal/state"
	"github.com/liop/liop/shared/pii"
	"github.com/liop/liop/shared/table"
)

// usualQuestion is about what a question costs, in units of one count.
const usualQuestion = 10

// A Role is what a column is to a table's policy.
type Role string

const (
	// RolePerson is the column that says whose row it is.
	RolePerson Role = "person"
	// RoleIdentifier is a column whose values no caller sees.
	RoleIdentifier Role = "identifier"
	// RoleData is any other column.
	RoleData Role = "data"
)

// An Inspection says how a table would be served. It is for the owner, not for callers.
type Inspection struct {
	Tool    string
	Policy  Policy
	Columns []InspectedColumn
	// People is noisy under [Private]. It and SmallestGroup are zero under [Open].
	People, SmallestGroup float64
	// Margin covers 95% of the noise on a count, under [Private].
	Margin float64
	// Left is the ρ that remains of a private table's Budget, and Questions about how many it buys.
	Budget, Left float64
	Questions    int
	// Notes are what else the owner should know before serving.
	Notes []string
}

// An InspectedColumn is a column, or a nested field by its path.
type InspectedColumn struct {
	Path, Type string
	Role       Role
	// Why gives the reason for the role, and never quotes a value.
	Why string
}

// Inspect reports what [Server.AddTable] would do with the same arguments. It works
// on a copy of the ledger in LIOP_HOME, so it spends nothing and keeps nothing.
func Inspect(ctx context.Context, name string, rows *table.Table, options *TableOptions) (*Inspection, error) {
	return inspect(ctx, rows, func(s *Server) (*Dataset, error) { return s.AddTable(ctx, name, rows, options) })
}

// InspectDatabase is [Inspect] for [Server.AddDatabase].
func InspectDatabase(ctx context.Context, name string, t *database.Table, options *TableOptions) (*Inspection, error) {
	look, err := live.Survey(ctx, t.Table)
	if err != nil {
		return nil, err
	}
	in, err := inspect(ctx, look.Sample, func(s *Server) (*Dataset, error) { return s.AddDatabase(ctx, name, t, options) })
	if err == nil && look.Skipped != nil {
		in.Notes = append(in.Notes, fmt.Sprintf("the columns %q have types that are not served; cast them in a view.", look.Skipped))
	}
	return in, err
}

// inspect serves the table to nobody, so that its report cannot differ from what a node does.
func inspect(ctx context.Context, sample *table.Table, add func(*Server) (*Dataset, error)) (in *Inspection, err error) {
	s := New("inspect", &Options{ThrowawayLedger: true})
	defer func() { err = errors.Join(err, s.Close()) }()
	db, err := s.ledgerDB()
	if err != nil {
		return nil, err
	}
	if err := copyState(ctx, db); err != nil {
		return nil, fmt.Errorf("reading the ledger: %w", err)
	}
	d, err := add(s)
	if err != nil {
		return nil, err
	}
	v := d.current.Load()
	in = &Inspection{Tool: d.options.Tool, Policy: d.options.policy()}
	if v.guard == nil {
		in.Columns = d.inspectFields(v.fields, "", pii.Columns(sample))
		return in, nil
	}
	in.Columns = d.inspectFields(v.fields, v.guard.schema.Person, pii.Columns(sample))
	for _, path := range paths("", sample.Columns()) {
		if !slices.ContainsFunc(in.Columns, func(c InspectedColumn) bool { return c.Path == path }) {
			in.Notes = append(in.Notes, fmt.Sprintf("%q is left out, as it was when the table was first served; see liop budget relearn.", path))
		}
	}
	return in, in.addTerms(ctx, v.guard)
}

func (in *Inspection) addTerms(ctx context.Context, g *guard) error {
	terms, err := g.table.Terms(ctx)
	if err != nil {
		return err
	}
	in.People, in.SmallestGroup, in.Margin = terms.People, terms.SmallestGroup, terms.Margin
	if g.account != nil {
		spent, total := g.account.Balance()
		in.Budget, in.Left = total, max(0, total-spent)
		in.Questions = int(in.Left / (terms.UnitRho * usualQuestion))
	}
	if g.schema.Person == "" {
		in.Notes = append(in.Notes, "each row counts as one person. If someone can have several rows, name their column with --person.")
	}
	if g.undecided != nil {
		in.Notes = append(in.Notes, g.undecided.Error())
	}
	return nil
}

func (d *Dataset) inspectFields(fields []field, person string, findings []pii.Finding) (columns []InspectedColumn) {
	for _, f := range fields {
		looks := ""
		if i := slices.IndexFunc(findings, func(found pii.Finding) bool { return found.Column == f.path }); i >= 0 {
			looks = findings[i].Kind + ": " + findings[i].Why
		}
		c := InspectedColumn{Path: f.path, Type: f.Type, Role: RoleData}
		if person != "" && f.path == person {
			c.Role = RolePerson
		} else if f.Identifier || f.Hidden {
			c.Role = RoleIdentifier
		}
		c.Why = d.options.reason(c, looks)
		columns = append(append(columns, c), d.inspectFields(f.Fields, person, findings)...)
	}
	return columns
}

// reason explains a column's role, given what it looks like, if anything.
func (o TableOptions) reason(c InspectedColumn, looks string) string {
	among := func(names []string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return strings.HasPrefix(c.Path+".", name+".")
		})
	}
	switch {
	case c.Role == RolePerson && c.Path == o.Person, c.Role == RoleIdentifier && among(o.Identifiers):
		return "you named it"
	case c.Role != RoleData && looks != "":
		return looks
	case c.Role != RoleData:
		return "kept from when the table was first served"
	case among(o.Expose):
		return "you exposed it"
	case looks == "":
		return "does not look personal"
	case o.Policy == Open:
		return "callers can read it (" + looks + "); hide it with --identifier"
	}
	return "was data when the table was first served (now " + looks + "); hide it with --identifier"
}

// copyState fills db, a state in memory, from the home's file if there is one. It only reads that.
func copyState(ctx context.Context, db *sql.DB) error {
	home, err := identity.Home()
	if err != nil {
		return err
	}
	path, err := filepath.Abs(filepath.Join(home, state.FileName))
	if err != nil {
		return err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if _, err := db.ExecContext(ctx, `ATTACH ? AS kept`, "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?mode=ro"); err != nil {
		return err
	}
	// Only names that our own schema has get into the statements.
	var inserts string
	err = db.QueryRowContext(ctx, `SELECT coalesce(group_concat(format('INSERT INTO main.%s SELECT * FROM kept.%s;', name, name), ''), '')
		FROM main.sqlite_schema JOIN kept.sqlite_schema AS theirs USING (name, type) WHERE type = 'table' AND name NOT LIKE 'sqlite%'`).Scan(&inserts)
	if err == nil {
		_, err = db.ExecContext(ctx, "BEGIN;"+inserts+"COMMIT; DETACH kept")
	}
	return err
}
