package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/liop/liop/shared/internal/sandbox"
	"github.com/liop/liop/shared/pii"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/table"
)

// TableOptions say how a table is served. Its descriptions are public on a mesh.
type TableOptions struct {
	// Policy defaults to [Private].
	Policy Policy
	// Tool defaults to analyze_ and the table's name.
	Tool string
	// Description says what a row is.
	Description string
	// Dictionary describes columns to the assistant: meaning, units, categories.
	// A nested field is named by its path, as in "transactions.amount".
	Dictionary map[string]string
	// Identifiers are columns, or paths, whose values no program may read. A private
	// or exact table adds those that look personal, and lets programs count them.
	Identifiers []string
	// Expose names columns, or paths, that only look personal.
	Expose []string
	// Person is the column that says whose row it is, or [EachRow]. It defaults to
	// the id column that repeats, and without one each row is a person.
	Person string
	// Budget is a private table's ρ, for all callers together and across restarts.
	// Zero keeps what the ledger has, which at first is 1.
	Budget float64
	// MinGroup is the fewest people in an aggregate of an exact table. Default 10.
	MinGroup int
	// Source names the table's file in the commands that callers are told to pass on to its owner.
	Source string
	// Freshness is how long a table in a database keeps its answers to repeated questions. Default 24 hours.
	Freshness time.Duration
}

// A Dataset is a table being served.
type Dataset struct {
	server  *Server
	name    string
	options TableOptions
	current atomic.Pointer[version]

	replacing sync.Mutex
	warned    []string    // columns already reported as personal
	frozen    []byte      // a guarded table's schema
	renewal   *time.Timer // of a database's snapshot
	closed    bool
}

// A version is one set of rows, with all that is derived from it.
type version struct {
	// id is random, so that a receipt says nothing of the rows.
	id     string
	image  *sandbox.Image
	fields []field
	guard  *guard // nil for an open table
}

func (v *version) close() error {
	switch {
	case v.guard == nil && v.image != nil:
		v.image.Close()
	case v.guard != nil && v.guard.account != nil:
		return v.guard.account.Close()
	}
	return nil
}

// AddTable serves rows as env.records through a new logic tool, with a data
// dictionary resource beside it.
func (s *Server) AddTable(ctx context.Context, name string, rows *table.Table, options *TableOptions) (*Dataset, error) {
	if options != nil && options.Freshness != 0 {
		return nil, errors.New("freshness is for a table in a database; leave it out, since new rows are noticed by themselves")
	}
	return s.addDataset(ctx, name, inMemory(rows), options)
}

func (s *Server) addDataset(ctx context.Context, name string, from *origin, options *TableOptions) (*Dataset, error) {
	d := &Dataset{server: s, name: name, options: *cmp.Or(options, &TableOptions{})}
	d.options.Tool = cmp.Or(d.options.Tool, toolName("analyze_"+name))
	d.options.Source = cmp.Or(d.options.Source, "FILE")
	if err := errors.Join(d.options.check(), s.invalid); err != nil {
		return nil, err
	}
	if err := d.load(ctx, from); err != nil {
		return nil, err
	}
	err := s.update(func() error {
		if slices.ContainsFunc(s.datasets, func(other *Dataset) bool { return other.name == name }) {
			return fmt.Errorf("there are two tables named %q; rename one", name)
		}
		if err := s.addTool(tool{name: d.options.Tool, describe: d.describe, call: d.analyze}); err != nil {
			return err
		}
		s.datasets = append(s.datasets, d)
		s.setResource(resource{envelopeSpecResource, func(context.Context) string { return envelopeSpec(s.limits) }})
		s.setResource(resource{protocol.Resource{
			URI: protocol.SchemaURIPrefix + url.PathEscape(name), Name: name + " data dictionary", MIMEType: "application/json",
			Description: "The columns of env.records in " + d.options.Tool + ".",
		}, d.dictionary})
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// Tool returns the name of the dataset's logic tool.
func (d *Dataset) Tool() string { return d.options.Tool }

// Replace swaps in new rows. Calls under way finish on the old ones, which also
// go on serving if Replace fails. A private or exact table keeps its columns and
// their roles, and a private one its budget.
func (d *Dataset) Replace(ctx context.Context, rows *table.Table) error {
	if d.options.Freshness != 0 {
		return errors.New("a table in a database has no rows to replace; change them there")
	}
	if err := d.load(ctx, inMemory(rows)); err != nil {
		return err
	}
	d.server.watchers.Notify()
	return nil
}

func (d *Dataset) load(ctx context.Context, from *origin) error {
	d.replacing.Lock()
	defer d.replacing.Unlock()
	if d.closed {
		return errClosed
	}
	if err := d.checkNames(from.rows); err != nil {
		return fmt.Errorf("table %s: %w", d.name, err)
	}
	next, fill := &version{id: rand.Text()[:16]}, d.loadGuarded
	if d.options.Policy == Open {
		fill = d.loadOpen
	}
	if err := fill(ctx, from, next); err != nil {
		return fmt.Errorf("table %s: %w", d.name, errors.Join(err, next.close()))
	}
	if old := d.current.Swap(next); old != nil {
		if err := old.close(); err != nil {
			d.server.log.Warn("a little of the budget may be lost", "table", d.name, "error", err)
		}
	}
	return nil
}

// loadOpen makes a version whose engine holds the rows.
func (d *Dataset) loadOpen(ctx context.Context, from *origin, v *version) (err error) {
	rows := from.rows
	if v.image, err = d.server.pool.Load(ctx, rows, d.hides); err != nil {
		return err
	}
	v.fields = d.describeFields("", rows.Columns())
	d.warnOfPersonalColumns(rows, visiblePaths(v.fields))
	return nil
}

// checkNames refuses a misspelt identifier, which would leave its column readable.
func (d *Dataset) checkNames(rows *table.Table) error {
	if rows == nil {
		return errors.New("there are no rows; pass a table")
	}
	known := paths("", rows.Columns())
	named := slices.Concat(d.options.Identifiers, d.options.Expose)
	if d.current.Load() == nil { // later rows may lack a column that is only described
		named = slices.AppendSeq(named, maps.Keys(d.options.Dictionary))
	}
	for _, name := range named {
		if !slices.Contains(known, name) && rows.Len() > 0 {
			return fmt.Errorf("%q is not a column; the columns are %q", name, known)
		}
	}
	return nil
}

func (d *Dataset) hides(path, name string) bool {
	return slices.Contains(d.options.Identifiers, path) || d.server.shield.Forbids(name)
}

func (d *Dataset) forbidden(path string) bool {
	return d.server.shield.Forbids(path) || d.server.shield.Forbids(path[strings.LastIndexByte(path, '.')+1:])
}

func (d *Dataset) warnOfPersonalColumns(rows *table.Table, visible []string) {
	var personal []string
	for _, found := range pii.Columns(rows) {
		if slices.Contains(visible, found.Column) && !slices.Contains(d.warned, found.Column) {
			d.warned = append(d.warned, found.Column)
			personal = append(personal, fmt.Sprintf("%s (%s)", found.Column, found.Kind))
		}
	}
	if personal != nil {
		d.server.log.Warn("any caller can read these columns, which look personal; hide each with --identifier",
			"table", d.name, "columns", strings.Join(personal, ", "))
	}
}

func (d *Dataset) close() error {
	d.replacing.Lock()
	defer d.replacing.Unlock()
	if d.closed = true; d.renewal != nil {
		d.renewal.Stop()
	}
	return d.current.Load().close()
}
