package release

import (
	"math"
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/ledger"
	"github.com/liop/liop/shared/internal/noise"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/source"
	"github.com/liop/liop/shared/table"
)

// A fixture is a table, and a builder of queries on it.
type fixture struct {
	*plan.Builder
	tb     testing.TB
	schema *plan.Schema
	rows   *scan.Source
}

func load(tb testing.TB, path, person string) *fixture {
	tb.Helper()
	rows, err := source.Load(tb.Context(), path)
	if err != nil {
		tb.Fatal(err)
	}
	return over(tb, rows, person)
}

func of[T any](tb testing.TB, values []T, person string) *fixture {
	tb.Helper()
	rows, err := table.From(values)
	if err != nil {
		tb.Fatal(err)
	}
	return over(tb, rows, person)
}

func over(tb testing.TB, rows *table.Table, person string) *fixture {
	schema := &plan.Schema{Person: person}
	for _, column := range rows.Columns() {
		shape := shapeOf(column)
		shape.Identifier = shape.Name == person || shape.Name == "ip"
		schema.Columns = append(schema.Columns, shape)
	}
	return &fixture{plan.NewBuilder(schema), tb, schema, scan.New(rows, schema)}
}

func shapeOf(column *table.Column) *plan.Shape {
	types := map[table.Kind]prim.Type{table.Number: prim.Number, table.Bool: prim.Bool, table.Text: prim.Text, table.List: prim.List, table.Object: prim.Object}
	shape := &plan.Shape{Name: column.Name(), Type: types[column.Kind()], Date: map[string]int{"date": 10, "lastVisit": 10, "timestamp": 20}[column.Name()]}
	for _, field := range column.Fields() {
		shape.Fields = append(shape.Fields, shapeOf(field))
	}
	if column.Items() != nil {
		shape.Items = shapeOf(column.Items())
	}
	return shape
}

// private returns the table with a new ledger and repeatable noise.
func (f *fixture) private(seed uint64, budget float64) *Table {
	f.tb.Helper()
	account, err := ledger.Fresh(f.tb.Context(), budget)
	if err != nil {
		f.tb.Fatal(err)
	}
	f.tb.Cleanup(func() { _ = account.Close() })
	t, stream := New(f.rows, f.schema, Options{Ledger: account}), noise.Seeded(f.tb, seed)
	t.newNoise = func() *noise.Source { return stream }
	return t
}

func (f *fixture) exact(minGroup int) *Table {
	return New(f.rows, f.schema, Options{Exact: true, MinGroup: minGroup})
}

// col reads a column, or with "list.field" a field of the list's item.
func (f *fixture) col(path string) *plan.Expr {
	name, field, nested := strings.Cut(path, ".")
	e := f.Field(f.Row(plan.RowVar), name)
	if nested {
		if e = f.Item(e, f.Index(1)); field != "" {
			e = f.Field(e, field)
		}
	}
	return e
}

// view groups by columns, and loops over the list of that name, if any.
func (f *fixture) view(list string, where *plan.Expr, keys ...string) plan.View {
	view := plan.View{Where: where}
	if list != "" {
		view.Loops = []plan.Loop{{Var: 1, Count: f.Length(f.col(list))}}
	}
	for _, key := range keys {
		view.Keys = append(view.Keys, f.col(key))
	}
	return view
}

func (f *fixture) by(keys ...string) plan.View { return f.view("", f.True, keys...) }

func (f *fixture) is(column, text string) *plan.Expr {
	return f.Call("===", f.col(column), f.Text(text))
}

func (f *fixture) atLeast(column string, x float64) *plan.Expr {
	return f.Call("<=", f.Number(x), f.col(column))
}

func query(view plan.View, measure plan.Measure, value *plan.Expr) plan.Query {
	return plan.Query{View: view, Measure: measure, Value: value, Line: 1}
}

func count(view plan.View) plan.Query { return query(view, plan.Count, nil) }

func name(key []prim.Value) string {
	var parts []string
	for _, v := range key {
		parts = append(parts, v.ToString())
	}
	return strings.Join(parts, "/")
}

func (f *fixture) measure(s *Session, q plan.Query) []plan.Group {
	f.tb.Helper()
	groups, err := s.Measure(f.tb.Context(), q)
	if err != nil {
		f.tb.Fatal(err)
	}
	return groups
}

// results returns a query's results by the names of their keys. A Rank is taken at a fraction of each group.
func (f *fixture) results(s *Session, q plan.Query, fraction float64) map[string]result {
	f.tb.Helper()
	a, err := s.answer(f.tb.Context(), q)
	if err != nil {
		f.tb.Fatal(err)
	}
	results := map[string]result{}
	for i, key := range a.keys {
		q.Only = key
		if q.Measure == plan.Rank {
			q.Place = int(math.Floor(fraction * f.measure(s, count(q.View))[i].Value.Num))
		}
		f.measure(s, q)
		r, err := a.read(f.tb.Context(), i, q.Place)
		if err != nil {
			f.tb.Fatal(err)
		}
		results[name(key)] = r
	}
	return results
}

// means returns each group's sum over its count, with the margin of that.
func (f *fixture) means(s *Session, view plan.View, value *plan.Expr) map[string]result {
	f.tb.Helper()
	means, counts := f.results(s, query(view, plan.Sum, value), 0), f.results(s, count(view), 0)
	for key, r := range means {
		r.value.Num, r.margin = r.value.Num/counts[key].value.Num, r.meanMargin
		means[key] = r
	}
	return means
}

func (f *fixture) end(s *Session) (accuracy, budget string) {
	f.tb.Helper()
	a, b, err := s.End()
	if err != nil {
		f.tb.Fatal(err)
	}
	return string(a), string(b)
}
