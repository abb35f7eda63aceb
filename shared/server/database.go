package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/liop/liop/shared/database"
	"github.com/liop/liop/shared/internal/ledger"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/pushdown"
	"github.com/liop/liop/shared/internal/pushdown/live"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/tally"
	"github.com/liop/liop/shared/table"
)

// defaultFreshness keeps a day's conversation consistent and free to repeat.
const defaultFreshness = 24 * time.Hour

// An origin is where a dataset's rows are: in memory, or in a database.
type origin struct {
	// rows are all the rows, or a database's first.
	rows   *table.Table
	shapes func() []*plan.Shape
	// repeats reports whether two rows have the same value in a top-level column.
	repeats     func(ctx context.Context, column string) (bool, error)
	fingerprint func() ledger.Fingerprint
	source      func(*plan.Schema) tally.Source
	// anyCase says that the engine keeps no letter case in names.
	anyCase bool
}

func inMemory(rows *table.Table) *origin {
	return &origin{
		rows:        rows,
		shapes:      func() []*plan.Shape { return shapesOf(rows.Columns()) },
		repeats:     func(_ context.Context, column string) (bool, error) { return repeats(rows.Column(column)), nil },
		fingerprint: func() ledger.Fingerprint { return ledger.FingerprintOf(rows) },
		source:      func(schema *plan.Schema) tally.Source { return tally.Scan(scan.New(rows, schema)) },
	}
}

// AddDatabase serves a table that stays in its database, under the private or
// exact policy: each question runs there as SQL. The caller closes t, after the server.
//
// A live table's snapshot is a period of the clock, [TableOptions.Freshness] long.
// Within one, a private question that is repeated is free and gets its first answer.
func (s *Server) AddDatabase(ctx context.Context, name string, t *database.Table, options *TableOptions) (*Dataset, error) {
	o := *cmp.Or(options, &TableOptions{})
	if o.Policy == Open {
		return nil, errors.New("a table in a database cannot be open, since its rows stay there; use --policy exact --min-group 1, or export it to a file")
	}
	from, err := s.inDatabase(ctx, t, &o)
	if err != nil {
		return nil, err
	}
	d, err := s.addDataset(ctx, name, from, &o)
	if err != nil {
		return nil, err
	}
	d.renew(from)
	return d, nil
}

func (s *Server) inDatabase(ctx context.Context, t *database.Table, o *TableOptions) (*origin, error) {
	if o.Freshness = cmp.Or(o.Freshness, defaultFreshness); o.Freshness < time.Second {
		return nil, errors.New("the freshness is under a second; give a period such as 1h")
	}
	look, err := live.Survey(ctx, t.Table)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t, err)
	}
	if look.Skipped != nil {
		s.log.Warn("columns of these types are not served; cast them in a view", "table", t.Name(), "columns", look.Skipped)
	}
	keys, err := live.Keys(ctx, t.Table)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t, err)
	}
	c, freshness := live.Conn(t.Table), o.Freshness
	return &origin{
		rows:        look.Sample,
		shapes:      func() []*plan.Shape { return refine(look.Shapes, shapesOf(look.Sample.Columns())) },
		repeats:     func(ctx context.Context, column string) (bool, error) { return live.Repeats(ctx, t.Table, column) },
		fingerprint: func() ledger.Fingerprint { return ledger.FingerprintOfLive(t.String(), time.Now().Truncate(freshness)) },
		source: func(schema *plan.Schema) tally.Source {
			source := pushdown.NewSource(c, c.Relation(), schema, s.log)
			source.UniquePerson = slices.Contains(keys, schema.Person)
			return source
		},
		anyCase: c.Relation().Dialect == sqlgen.Trino,
	}, nil
}

// refine adds to declared types what only rows show: text that holds dates, and what a JSON column holds.
func refine(declared, seen []*plan.Shape) []*plan.Shape {
	var shapes []*plan.Shape
	for _, shape := range declared {
		shape, found := new(*shape), (&plan.Shape{Fields: seen}).Field(shape.Name)
		switch {
		case found == nil:
		case shape.Type == prim.Object && shape.Fields == nil:
			shape = found
		case shape.Type == prim.List && found.Type == prim.List:
			found.Items.Name = shape.Items.Name
			shape.Items = refine([]*plan.Shape{shape.Items}, []*plan.Shape{found.Items})[0]
		default:
			shape.Date, shape.Fields = cmp.Or(shape.Date, found.Date), refine(shape.Fields, found.Fields)
		}
		shapes = append(shapes, shape)
	}
	return slices.Clip(shapes)
}

// renew starts a new snapshot at the end of each period.
func (d *Dataset) renew(from *origin) {
	d.replacing.Lock()
	defer d.replacing.Unlock()
	if d.closed {
		return
	}
	freshness := d.options.Freshness
	d.renewal = time.AfterFunc(time.Until(time.Now().Truncate(freshness).Add(freshness)), func() {
		if err := d.load(context.Background(), from); err != nil && !errors.Is(err, errClosed) {
			d.server.log.Warn("repeated questions keep their answers for another period", "table", d.name, "error", err)
		}
		d.renew(from)
	})
}
