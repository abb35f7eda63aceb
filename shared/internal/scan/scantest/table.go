// Package scantest makes random tables and queries, and evaluates a view one row
// at a time, for tests of package scan and of what is built on it. Start at
// [Rows], [Query] and [Entries].
package scantest

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/table"
)

// Person is the column that [Rows] fills with ids that repeat.
const Person = "person"

// A Row is a row as JSON would give it.
type Row = map[string]any

// Schema describes what [Rows] makes, with person as its person column, which
// may be empty. It also has a column that the rows lack, and some of the wrong kind.
func Schema(person string) *plan.Schema {
	of := func(name string, typ prim.Type, fields ...*plan.Shape) *plan.Shape {
		return &plan.Shape{Name: name, Type: typ, Fields: fields}
	}
	list := func(name string, items *plan.Shape) *plan.Shape {
		return &plan.Shape{Name: name, Type: prim.List, Items: items}
	}
	return &plan.Schema{Person: person, Columns: []*plan.Shape{
		of(Person, prim.Text), of("small", prim.Number), of("amount", prim.Number), of("flag", prim.Bool), of("label", prim.Text),
		of("absent", prim.Number), of("misfit", prim.Text),
		list("tags", of("", prim.Text)), list("misfits", of("", prim.Text)),
		list("events", of("", prim.Object, of("size", prim.Number), of("kind", prim.Text), list("parts", of("", prim.Number)))),
		of("home", prim.Object, of("town", prim.Text), of("floor", prim.Number), of("absent", prim.Bool)),
	}}
}

var words = []string{"", "a", "b", "B", "a,b", "10", "9", " 2 ", "é", "😀", "\uFFFD", "2024-02-29"}

func oneOf[T any](r *rand.Rand, all ...T) T { return all[r.IntN(len(all))] }

// Rows returns n random rows. Half of the time they have no nulls.
func Rows(r *rand.Rand, n int) []Row {
	nulls, people := oneOf(r, 0, 0.15), 1+n/oneOf(r, 1, 3, 8)
	maybe := func(v any) any {
		if r.Float64() < nulls {
			return nil
		}
		return v
	}
	list := func(most int, item func() any) any {
		items := make([]any, r.IntN(most+1))
		for i := range items {
			items[i] = maybe(item())
		}
		return maybe(items)
	}
	word := func() any { return oneOf(r, words...) }
	small := func() any { return float64(r.IntN(7) - 2) }
	rows := make([]Row, n)
	for i := range rows {
		rows[i] = Row{
			Person: "p" + strconv.Itoa(r.IntN(people)), "small": maybe(small()), "amount": maybe(r.NormFloat64() * 100),
			"flag": maybe(r.IntN(2) == 0), "label": maybe(word()), "misfit": maybe(small()),
			"tags": list(2, func() any { return words[r.IntN(3)] }), "misfits": list(1, small),
			"events": list(oneOf(r, 3, 3, 3, 11), func() any {
				return Row{"size": maybe(float64(r.IntN(400)) / 4), "kind": maybe(word()), "parts": list(2, small)}
			}),
			"home": maybe(Row{"town": maybe(word()), "floor": maybe(small())}),
		}
		// Rows with no id are one person, whose loops within loops must stay short.
		if r.Float64() < nulls && r.IntN(n) < 40 {
			rows[i][Person] = nil
		}
	}
	return rows
}

// Table returns the rows as a table.
func Table(tb testing.TB, rows []Row) *table.Table {
	tb.Helper()
	made, err := table.From(rows)
	if err != nil {
		tb.Fatal(err)
	}
	return made
}
