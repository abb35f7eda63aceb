package sqlgen_test

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/pushdown/enginetest"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/scan/scantest"
)

type maker struct {
	*plan.Builder
	*rand.Rand
}

func oneOf[T any](m maker, all ...T) T { return all[m.IntN(len(all))] }

func (m maker) column(names ...string) *plan.Expr {
	return m.Field(m.Row(plan.RowVar), oneOf(m, names...))
}

func (m maker) number(depth int) *plan.Expr {
	if depth <= 0 {
		return m.column("x", "x", "y", "y", "i", "big", "r", "money", "n", "b")
	}
	x := m.number(depth - 1)
	constant := m.Number(oneOf(m, 0, 1, -1, 2, 10, 0.1, -2.5, 1e300, 1e-300, math.NaN(), math.Inf(1)))
	operator := oneOf(m, "+", "-", "*", "/", "%", "Math.min", "Math.max")
	switch m.IntN(9) {
	case 0:
		return m.Call(operator, x, constant)
	case 1:
		return m.Call(operator, constant, x)
	case 2, 3:
		return m.Call(operator, x, m.number(depth-1))
	case 4:
		return m.Call(oneOf(m, "neg", "Number", "Math.floor", "Math.ceil", "Math.round", "Math.trunc", "Math.abs", "Math.sqrt", "Math.sign", "date.from"), x)
	case 5:
		return m.Call(oneOf(m, "Number", "parseFloat", "parseInt", "string.length"), m.text(depth-1))
	case 6:
		return m.Call("date.get"+oneOf(m, "FullYear", "Month", "Date", "Day", "Hours", "Minutes", "Seconds", "Milliseconds", "Time"), m.time())
	case 7:
		return m.Call(oneOf(m, "string.indexOf", "string.splitCount"), m.text(depth-1), m.Text(oneOf(m, ",", "ß")))
	}
	return m.Cond(m.test(depth-1), x, constant)
}

func (m maker) time() *plan.Expr {
	if m.IntN(4) == 0 {
		return m.Call("date.from", m.column("x"))
	}
	return m.Call(oneOf(m, "date.from", "Date.parse"), m.column("iso", "day", "at", "local"))
}

func (m maker) word() *plan.Expr {
	return m.Text(oneOf(m, "", "a", "it's", "'; --", "%", "\\", ",", "12", "2024-02-29", "?"))
}

func (m maker) text(depth int) *plan.Expr {
	if depth <= 0 {
		return m.column(oddName, oddName, oddName, oddName, "iso", "day", "at")
	}
	s, place := m.text(depth-1), func() *plan.Expr { return m.Number(float64(m.IntN(8) - 3)) }
	switch m.IntN(9) {
	case 0:
		return m.Call("string."+oneOf(m, "slice", "substring", "substr"), s, place(), place())
	case 1:
		return m.Call("string."+oneOf(m, "slice", "charAt", "at", "index", "padStart"), s, place())
	case 2, 3:
		return m.Call("string."+oneOf(m, "trim", "toLowerCase", "toUpperCase"), s)
	case 4:
		return m.Call("string.splitAt", s, m.Text(oneOf(m, ",", "-")), place())
	case 5:
		return m.Call("+", s, oneOf(m, m.word(), m.column("i"), m.text(0)))
	case 6:
		return m.Call("String", m.number(depth-1))
	case 7:
		return m.Call("number.toFixed", m.number(depth-1), m.Number(float64(m.IntN(3))))
	}
	return m.Call("date.toISOString", m.time())
}

func (m maker) test(depth int) *plan.Expr {
	compare := oneOf(m, "<", "<=", "==", "===", "same")
	switch m.IntN(8) {
	case 0:
		return m.Call(compare, m.number(depth), m.number(depth-1))
	case 1:
		return m.Call(compare, m.number(depth), m.Number(oneOf(m, 0, 1, 2.5, 42, math.NaN(), 1<<53)))
	case 2:
		return m.Call(compare, oneOf(m, m.word(), m.text(0), m.Number(12)), m.text(depth))
	case 3:
		return m.Call(oneOf(m, "truthy", "nullish", "not", "Number.isNaN", "Number.isFinite", "Number.isInteger"), oneOf(m, m.number(depth), m.text(depth)))
	case 4:
		return m.Call("string."+oneOf(m, "includes", "startsWith", "endsWith"), m.text(depth), m.word())
	case 5:
		return m.Call("regexp.test", m.text(depth), m.Text(oneOf(m, "^a$", `ab|^\d+`, `^.{4}$`, `[^a-z]\s`, `\bc`, `(it)?'s`, `\\`)), m.Text(oneOf(m, "", "i")))
	case 6:
		return m.Call(oneOf(m, "and", "or"), m.test(0), m.Not(m.test(0)))
	}
	return m.Call(compare, m.Number(0), m.number(depth))
}

func (m maker) any(depth int) *plan.Expr {
	switch m.IntN(12) {
	case 0:
		return m.Cond(m.test(0), m.number(depth-1), m.text(depth-1))
	case 1:
		return m.Call("typeof", m.Cond(m.test(0), m.number(0), m.text(1)))
	case 2:
		values := []prim.Value{prim.OfText("a"), prim.OfText(`%_\`), prim.OfNumber(0), prim.OfNumber(42), prim.NullValue, prim.OfNumber(math.NaN()), prim.OfText(`"it's"`), prim.True}
		table := &plan.Table{Keys: slices.Clone(values), Values: values, Otherwise: prim.UndefinedValue}
		m.Shuffle(len(values), reflect.Swapper(values))
		return m.Lookup(oneOf(m, m.number(1), m.text(0)), table)
	case 3:
		// The last digits of these are the engine's own, so nothing is built on them.
		x, n := m.number(depth-1), m.Number(oneOf(m, 2, 3, 0.5, -1, -1.5))
		return oneOf(m, m.Call("**", x, n), m.Call("Math.pow", n, x), m.Call("Math.log", x), m.Call("Math.exp", x))
	case 4, 5:
		return m.test(depth - 1)
	case 6, 7:
		return m.text(depth)
	}
	return m.number(depth)
}

// ownWays uses once each function that the dialects write differently.
func (m maker) ownWays() []*plan.Expr {
	x, y, s, at := m.column("x"), m.column("y"), m.column(oddName), m.Call("date.from", m.column("at"))
	words := []prim.Value{prim.OfText("it's"), prim.OfText(`%_\`)}
	numbers := []prim.Value{prim.OfNumber(0), prim.OfNumber(1e21)}
	return []*plan.Expr{
		m.Call("String", x), m.Call("number.toFixed", x, m.Number(2)), m.Call("Number", s), m.Call("parseInt", s),
		m.Call("%", x, y), m.Call("/", x, y), m.Call("**", x, m.Number(-3)), m.Call("Math.min", x, y), m.Call("Math.round", x), m.Call("Math.log", x),
		m.Call("<", m.Call("/", x, y), y), m.Call("<=", m.column("i"), m.Number(1e300)),
		m.Call("string.toUpperCase", s), m.Call("string.toLowerCase", s), m.Call("string.trim", s), m.Call("string.length", s),
		m.Call("string.slice", s, m.Number(-2)), m.Call("string.splitAt", s, m.Text(","), m.Number(2)), m.Call("string.endsWith", s, m.Text("c")),
		m.Call("string.padStart", s, m.Number(3), m.Text("0")), m.Call("regexp.test", s, m.Text(`^a$|^.{4}$|\bC|\s\d`), m.Text("i")),
		m.Lookup(s, &plan.Table{Keys: words, Values: numbers, Otherwise: prim.UndefinedValue}),
		m.Lookup(x, &plan.Table{Keys: numbers, Values: []prim.Value{prim.True, prim.True}, Otherwise: prim.False}),
		m.Cond(m.column("b"), x, s),
		m.Call("Date.parse", m.column("iso")), m.Call("date.toISOString", x), m.Call("date.getDay", x), at, m.Call("date.getHours", at),
		m.Call("date.from", m.column("local")), m.Call("date.getFullYear", m.Call("Date.parse", m.column("day"))),
		m.Call("<", m.column("day"), m.Text("2024-02-29")), m.Call("date.getMonth", m.Call("date.from", m.column("iso"))),
	}
}

func TestExpressionsMeanWhatTheyDoInMemory(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		f := awkward(t, e)
		m := maker{plan.NewBuilder(f.schema), rand.New(rand.NewPCG(1, uint64(e.Dialect)))}
		// Trino is slow to plan, so it gets fewer and shallower expressions.
		const size = 12
		queries, refused := map[sqlgen.Dialect]int{sqlgen.Postgres: 150, sqlgen.Trino: 3}[e.Dialect], 0
		for range queries {
			view := plan.View{Where: m.True, Keys: []*plan.Expr{m.column("id")}}
			for i := range size {
				if key := m.any(1 + i%(2-int(e.Dialect))); f.runs(t, plan.View{Keys: append(view.Keys, key)}) {
					view.Keys = append(view.Keys, key)
				} else {
					refused++
				}
			}
			f.check(t, view)
		}
		if refused*10 > queries*size {
			t.Errorf("%d of %d expressions were refused", refused, queries*size)
		}
		for keys := range slices.Chunk(m.ownWays(), size) {
			f.check(t, plan.View{Where: m.True, Keys: append([]*plan.Expr{m.column("id")}, keys...)})
		}
	})
}

func TestSampleShowsRowsAsProgramsSeeThem(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		for _, f := range []*fixture{awkward(t, e), nested(t, e)} {
			got := make([]scantest.Row, len(f.rows))
			err := f.Query(t.Context(), f.Relation().Sample(f.Relation().Columns, 1000), func(scan func(...any) error) error {
				var text string
				var row scantest.Row
				if err := scan(&text); err != nil {
					return err
				}
				if err := json.Unmarshal([]byte(text), &row); err != nil {
					return err
				}
				got[int(row["id"].(float64))] = row
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
			for i := range got {
				if !reflect.DeepEqual(got[i], f.rows[i]) {
					t.Fatalf("got %v, want %v", got[i], f.rows[i])
				}
			}
		}
	})
}

func nested(t *testing.T, e *enginetest.Engine) *fixture {
	var rows []scantest.Row
	if err := json.Unmarshal([]byte(`[
		{"id": 0, "who": "a", "n": 1, "tags": ["x", null, "y"], "lines": [{"cost": 2.5}, {"cost": -1}, null]},
		{"id": 1, "who": "a", "n": 1e308, "tags": [], "lines": [{"cost": 1e308}, {"cost": 1e308}]},
		{"id": 2, "who": "a", "n": 1e308, "tags": null, "lines": null},
		{"id": 3, "who": null, "n": null, "tags": ["y"], "lines": [{"cost": null}]},
		{"id": 4, "who": null, "n": -4, "tags": ["z"], "lines": []}]`), &rows); err != nil {
		t.Fatal(err)
	}
	f := open(t, e.Load(t, scantest.Table(t, rows)), rows)
	lines := (&plan.Shape{Fields: f.schema.Columns}).Field("lines")
	lines.Type, lines.Fields, lines.Items = prim.List, nil, &plan.Shape{Type: prim.Object, Fields: []*plan.Shape{{Name: "cost", Type: prim.Number}}}
	return f
}

// folds returns an any, an all, a count, a sum, a least and a most of a field of a list's items.
func folds(b *plan.Builder, list *plan.Expr, field string) (all []*plan.Expr) {
	const turn = 9
	x := b.Field(b.Item(list, b.Index(turn)), field)
	truth, total, positive := b.State(turn, 0, prim.Bool), b.State(turn, 0, prim.Number), b.Call("<", b.Number(0), x)
	for _, state := range []plan.Carried{
		{Init: b.False, Step: b.Or(truth, positive)},
		{Init: b.True, Step: b.And(truth, positive)},
		{Init: b.Number(0), Step: b.Cond(positive, b.Call("+", total, b.Number(1)), total)},
		{Init: b.Number(0), Step: b.Call("+", total, x)},
		{Init: b.Number(math.Inf(1)), Step: b.Call("Math.min", total, x)},
		{Init: b.Number(0), Step: b.Call("Math.max", total, b.Call("/", x, x))},
	} {
		all = append(all, b.Fold(plan.Loop{Var: turn, Count: b.Length(list), States: []plan.Carried{state}}, 0))
	}
	return append(all, b.Length(list))
}

func TestListsAndPeople(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		f := nested(t, e)
		b := plan.NewBuilder(f.schema)
		row := b.Row(plan.RowVar)
		id, tags, lines := b.Field(row, "id"), b.Field(row, "tags"), b.Field(row, "lines")
		f.check(t, plan.View{Where: b.True, Keys: append([]*plan.Expr{
			id, b.Item(tags, b.Number(1)), b.Item(tags, b.Field(row, "n")), b.Nullish(tags), b.Field(b.Item(lines, b.Number(0)), "cost"),
		}, folds(b, lines, "cost")...)})
		f.check(t, plan.View{
			Loops: []plan.Loop{{Var: 1, Count: b.Length(tags)}, {Var: 2, Count: b.Length(lines)}},
			Where: b.Call("<", b.Index(2), b.Number(2)),
			Keys: []*plan.Expr{
				b.Call("+", b.Call("+", b.Call("String", id), b.Index(1)), b.Index(2)), b.Item(tags, b.Index(1)), b.Field(b.Item(lines, b.Index(2)), "cost"),
			},
		})
		f.schema.Person = "who"
		own := folds(b, b.Rows(row), "n")
		f.check(t, plan.View{People: true, Where: b.True, Keys: append([]*plan.Expr{b.Field(row, "who")}, own...)})
		f.check(t, plan.View{Where: b.True, Keys: append([]*plan.Expr{id}, own...)})
	})
}

func TestWhatCannotBeWrittenIsRefused(t *testing.T) {
	r := sqlgen.Relation{Name: []string{"t"}, Columns: []sqlgen.Column{{Name: "x", Type: "double precision"}, {Name: "s", Type: "text"}}}
	schema := &plan.Schema{Columns: []*plan.Shape{{Name: "x", Type: prim.Number}, {Name: "s", Type: prim.Text}}}
	b := plan.NewBuilder(schema)
	x, s := b.Field(b.Row(plan.RowVar), "x"), b.Field(b.Row(plan.RowVar), "s")
	shared := x
	for range 200 {
		shared = b.Call("+", shared, shared)
	}
	for want, e := range map[string]*plan.Expr{
		"so much work":       shared,
		"NUL":                b.Call("===", s, b.Text("a\x00")),
		"regular expression": b.Call("regexp.test", s, b.Text("(a+)+$"), b.Text("")),
		"Math.sin":           b.Call("Math.sin", x),
	} {
		if _, err := r.Entries(schema, plan.View{}, e, scan.Values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal of %s", err, want)
		}
	}
}

func TestAConditionOnAnIntegerNeedsNoGuard(t *testing.T) {
	r := sqlgen.Relation{Name: []string{"t"}, Columns: []sqlgen.Column{{Name: "age", Type: "integer"}}}
	schema := &plan.Schema{Columns: []*plan.Shape{{Name: "age", Type: prim.Number}}}
	b := plan.NewBuilder(schema)
	e, err := r.Entries(schema, plan.View{Where: b.Call("<", b.Number(65), b.Field(b.Row(plan.RowVar), "age"))}, nil, scan.None)
	if err != nil {
		t.Fatal(err)
	}
	want := sqlgen.Statement{SQL: `SELECT 1 AS one FROM "t" AS t WHERE (CAST($1 AS bigint) < t."age")`, Args: []any{int64(65)}}
	if got := e.Statement(e.SQL); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzShape(f *testing.F) {
	f.Add(`array(row(a double, "b ""c" decimal(3,1), d timestamp(3) with time zone))`)
	f.Fuzz(func(t *testing.T, kind string) {
		if shape, ok := (sqlgen.Relation{Dialect: sqlgen.Trino}).Shape(sqlgen.Column{Name: "c", Type: kind}); ok && shape.Name != "c" {
			t.Errorf("got %v", shape)
		}
	})
}
