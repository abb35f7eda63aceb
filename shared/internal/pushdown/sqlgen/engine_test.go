package sqlgen_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/pushdown/conn"
	"github.com/liop/liop/shared/internal/pushdown/enginetest"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/scan/scantest"
	"github.com/liop/liop/shared/protocol"
)

// A cell is a value as the engine is given it, and as JavaScript should see it.
type cell struct {
	stored any
	seen   any
}

func numbers(texts ...string) []cell {
	cells := []cell{{}}
	for _, text := range texts {
		c := cell{stored: text}
		if x := prim.OfText(text).ToNumber(); math.Abs(x) <= math.MaxFloat64 {
			c.seen = x
		}
		cells = append(cells, c)
	}
	return cells
}

func texts(all ...string) []cell {
	cells := []cell{{}}
	for _, text := range all {
		cells = append(cells, cell{text, text})
	}
	return cells
}

type column struct {
	name, kind string
	cells      []cell
}

const oddName = `it's "a" ?$1 @a;--`

func awkwardColumns(d sqlgen.Dialect) []column {
	doubles := numbers("0", "-0.0", "1", "-1", "0.5", "-2.5", "2.5", "1.005", "7", "42", "0.1", "1e308", "-1.7976931348623157e308", "5e-324", "-1e-300",
		"1e21", "1e-7", "123456789012345680", "1700000000123", "NaN", "Infinity", "-Infinity", "-8e15")
	columns := []column{
		{"x", "double precision", doubles},
		{"y", "double precision", doubles[:len(doubles)-1]},
		{"i", "integer", numbers("0", "1", "-7", "42", "2147483647", "-2147483648")},
		{"big", "bigint", numbers("0", "3", "-9223372036854775808", "9007199254740993")},
		{"r", "real", numbers("0.1", "-3e38", "NaN", "2")},
		{"money", "decimal(12,2)", numbers("0", "19.99", "-0.01")},
		{"n", "decimal(20,3)", numbers("1.5", "0")},
		{"b", "boolean", []cell{{}, {"true", true}, {"false", false}}},
		{oddName, "varchar", texts("", "a", "Ab c", " 12 ", "-1.5e3", "1e999", "1e-99999", "7px", "a,b,,c", "it's", "%_\\", "é😀ß", "ΟΔΟΣ İ", "a\n", "null", "-0")},
		{"iso", "varchar", texts("2024-02-29", "2023-02-31", "0000-01-01", "2024-13-01", "2024-03", "2024-03-05T23:59:58.5Z", "1969-12-31T01:02-05:30", "soon", "")},
		{"day", "date", append(texts("2024-02-29", "0001-01-01", "9999-12-31", "1969-12-31"), cell{stored: "10000-01-01"})},
		{"at", "timestamp(6) with time zone", []cell{{}, {"2024-03-05 23:59:58.9996 -02:00", "2024-03-06T01:59:58.999Z"}, {"1969-12-31 23:59:59.5 UTC", "1969-12-31T23:59:59.500Z"}}},
		{"local", "timestamp(3)", []cell{{}, {"1500-01-01 01:02:03", "1500-01-01T01:02:03.000Z"}}},
	}
	if d == sqlgen.Postgres {
		columns[5].cells = append(columns[5].cells, cell{stored: "NaN"})
		columns[6] = column{"n", "numeric", numbers("1.5", "1e400", "1e-400", "NaN", "-Infinity")}
		columns[10].cells = append(columns[10].cells, cell{stored: "infinity"}, cell{stored: "0044-03-15 BC"})
		columns[11].cells = append(columns[11].cells, cell{stored: "-infinity"})
	}
	return columns
}

// A fixture is the same rows in an engine and in memory.
type fixture struct {
	*conn.Conn
	schema *plan.Schema
	rows   []scantest.Row
}

func awkward(t *testing.T, e *enginetest.Engine) *fixture {
	name, binder := "t_"+strings.ToLower(rand.Text()), &sqlgen.Binder{Dialect: e.Dialect}
	names, casts, columns := []string{"id"}, []string{"id"}, awkwardColumns(e.Dialect)
	for _, c := range columns {
		names = append(names, e.Dialect.Quote(c.name))
		casts = append(casts, fmt.Sprintf("CAST(%s AS %s) AS %[1]s", e.Dialect.Quote(c.name), c.kind))
	}
	var rows []scantest.Row
	var tuples []string
	for id := range 100 {
		row, values := scantest.Row{"id": float64(id)}, []string{fmt.Sprint(id)}
		for i, c := range columns {
			cell, value := c.cells[(id+id/len(c.cells)*i)%len(c.cells)], "NULL"
			if row[c.name] = cell.seen; cell.stored != nil {
				value = binder.Bind(cell.stored)
			}
			values = append(values, value)
		}
		rows, tuples = append(rows, row), append(tuples, "("+strings.Join(values, ", ")+")")
	}
	create := binder.Statement(fmt.Sprintf("CREATE TABLE %s AS SELECT %s FROM (VALUES %s) AS v(%s)",
		name, strings.Join(casts, ", "), strings.Join(tuples, ", "), strings.Join(names, ", ")))
	e.Exec(t, create.SQL, create.Args...)
	t.Cleanup(func() { e.Exec(t, "DROP TABLE "+name) })
	return open(t, e.URL+"?table="+name, rows)
}

func open(t *testing.T, url string, rows []scantest.Row) *fixture {
	c, err := conn.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	f := &fixture{c, &plan.Schema{}, rows}
	for _, column := range c.Relation().Columns {
		shape, ok := c.Relation().Shape(column)
		if !ok {
			t.Fatalf("%v is not served", column)
		}
		f.schema.Columns = append(f.schema.Columns, shape)
	}
	return f
}

func (f *fixture) runs(t *testing.T, view plan.View) bool {
	_, err := f.Relation().Entries(f.schema, view, nil, scan.None)
	if err != nil && !errors.Is(err, protocol.ErrNotLifted) {
		t.Fatal(err)
	}
	return err == nil
}

// check compares a view's keys in the engine with those in memory. The first key must tell the entries apart.
func (f *fixture) check(t *testing.T, view plan.View) {
	t.Helper()
	entries, err := f.Relation().Entries(f.schema, view, nil, scan.None)
	if err != nil {
		t.Fatal(err)
	}
	var got, want [][]prim.Value
	names := make([]string, len(entries.Keys))
	for i, key := range entries.Keys {
		names[i] = key.Name
	}
	err = f.Query(t.Context(), entries.Statement("SELECT "+strings.Join(names, ", ")+" FROM ("+entries.SQL+") AS e"), func(scan func(...any) error) error {
		into, row := make([]any, len(names)), make([]prim.Value, len(names))
		for i := range into {
			into[i] = new(any)
		}
		err := scan(into...)
		for i := 0; i < len(row) && err == nil; i++ {
			row[i], err = entries.Keys[i].Decode(*into[i].(*any))
		}
		got = append(got, row)
		return err
	})
	if err != nil {
		t.Errorf("%.600v\n%.300s", err, show(view.Keys[1:]...))
		return
	}
	for _, entry := range scantest.Entries(f.rows, f.schema, view, nil) {
		want = append(want, entry.Key)
	}
	byFirst := func(a, b []prim.Value) int { return prim.Compare(a[0], b[0]) }
	slices.SortFunc(got, byFirst)
	slices.SortFunc(want, byFirst)
	if len(got) != len(want) || len(got) == 0 {
		t.Fatalf("got %d entries, want %d, and some", len(got), len(want))
	}
	for k, key := range view.Keys {
		for i := range got {
			if x, y := got[i][k], want[i][k]; x.Key() != y.Key() && !(x.Type == y.Type && x.Num != 0 && math.Abs(x.Num/y.Num-1) < 1e-13) {
				t.Errorf("%s in entry %s: got %q, want %q", show(key), want[i][0].ToString(), x.ToString(), y.ToString())
				break
			}
		}
	}
}

func show(exprs ...*plan.Expr) string {
	var parts []string
	for _, e := range exprs {
		switch e.Op {
		case plan.Const:
			parts = append(parts, fmt.Sprintf("%q", e.Value.ToString()))
		case plan.Field:
			parts = append(parts, e.Name)
		case plan.Call:
			parts = append(parts, e.Name+"("+show(e.Args...)+")")
		default:
			parts = append(parts, fmt.Sprintf("op%d(%s)", e.Op, show(e.Args...)))
		}
	}
	return strings.Join(parts, ", ")
}
