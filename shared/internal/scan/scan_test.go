package scan_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/scan/scantest"
	"github.com/liop/liop/shared/protocol"
)

type fixture struct {
	sketch
	rows   []scantest.Row
	schema *plan.Schema
	source *scan.Source
}

func newFixture(t *testing.T, person string, n int, row func(i int) scantest.Row) fixture {
	rows := make([]scantest.Row, n)
	for i := range rows {
		rows[i] = row(i)
	}
	made := scantest.Table(t, rows)
	schema := schemaOf(made, person)
	return fixture{newSketch(schema), rows, schema, scan.New(made, schema)}
}

func (f fixture) frame(t *testing.T, view plan.View, value *plan.Expr, form scan.Form) *scan.Frame {
	t.Helper()
	frame, err := f.source.Frame(t.Context(), view, value, form)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(frame.Free)
	return frame
}

func (f fixture) agree(t *testing.T, view plan.View, value *plan.Expr, form scan.Form) {
	t.Helper()
	agree(t, f.source, f.rows, f.schema, plan.Query{View: view, Value: value}, form)
}

func numbers(n int) []any {
	items := make([]any, n)
	for i := range items {
		items[i] = float64(i * 7 % 1009)
	}
	return items
}

func TestColumnsWithManyValues(t *testing.T) {
	for _, person := range []string{"", "owner"} {
		f := newFixture(t, person, 70_000, func(i int) scantest.Row {
			row := scantest.Row{"owner": float64(i % 69_000), "x": float64(i) / 8, "name": prim.OfNumber(float64(i)).ToString()}
			if i%1000 == 0 {
				row["owner"] = nil
			}
			if i%3 > 0 {
				row["xs"] = []any{float64(i), -float64(i), nil}[:1+i%3]
			}
			return row
		})
		where := f.Call("<", f.Call("%", f.column("x"), f.Number(50)), f.Number(1))
		f.agree(t, plan.View{Where: where, Keys: list(f.Nullish(f.column("owner")), f.Item(f.column("xs"), f.Number(2)))}, f.column("name"), scan.Values)
		f.agree(t, plan.View{Where: where, Keys: list(f.column("name"))}, f.Call("+", f.column("name"), f.column("owner")), scan.Numbers)
	}
}

func TestLongKeysAreComputedAgain(t *testing.T) {
	scan.UseCores(t, 2)
	f := newFixture(t, "owner", 400, func(i int) scantest.Row {
		return scantest.Row{"owner": float64(i % 90), "x": float64(i), "xs": numbers(3)}
	})
	loops, item := f.each(1, f.column("xs"))
	key := f.Call("+", f.Text(strings.Repeat("k", 4000)), f.Call("+", item, f.Call("/", f.column("x"), f.Number(1000))))
	f.agree(t, plan.View{Loops: loops, Where: f.True, Keys: list(key)}, nil, scan.None)
}

func TestListsLongerThanABatch(t *testing.T) {
	f := newFixture(t, "", 5, func(i int) scantest.Row { return scantest.Row{"xs": numbers(i * 700)} })
	xs := f.column("xs")
	loops, item := f.each(1, xs)
	running := f.State(1, 0, prim.Number)
	loops[0].States = []plan.Carried{{Init: f.Number(0), Step: f.Call("+", running, item)}}
	f.agree(t, plan.View{Loops: loops, Where: f.True}, running, scan.Numbers)
	middle := f.Order(9, f.Length(xs), f.Item(xs, f.Index(9)), plan.ByNumber, true, f.Number(650))
	f.agree(t, plan.View{Where: f.True, Keys: list(middle)}, f.total(9, xs, func(x *plan.Expr) *plan.Expr { return x }), scan.Numbers)
}

func TestOnlyQuadraticLoopsAreCut(t *testing.T) {
	scan.UseCores(t, 1)
	f := newFixture(t, "owner", 1200, func(i int) scantest.Row {
		return scantest.Row{"owner": "one", "x": float64(i), "xs": numbers(1500 * max(0, 1-i))}
	})
	rows, xs := f.Rows(f.row), f.column("xs")
	one := func(*plan.Expr) *plan.Expr { return f.Number(1) }
	compared := func(row *plan.Expr) *plan.Expr { return f.Call("<=", f.column("x"), f.Field(row, "x")) }
	disguised := f.Field(f.Item(rows, f.Call("*", f.column("x"), f.Number(0))), "xs")
	for name, c := range map[string]struct {
		value *plan.Expr
		want  float64
		cut   bool
	}{
		"the row's list":      {f.total(9, xs, one), 1500, false},
		"once for the person": {f.total(9, rows, one), 1200, false},
		"each row's own list": {f.total(9, rows, func(row *plan.Expr) *plan.Expr { return f.total(8, f.Field(row, "xs"), one) }), 1500, false},
		"row against row":     {f.total(9, rows, compared), 1000, true},
		"another row's list":  {f.total(9, disguised, one), 1000, true},
	} {
		frame := f.frame(t, plan.View{Where: f.True}, c.value, scan.Numbers)
		got := frame.Parts[0].Number[0]
		if got != c.want || frame.Truncated != c.cut {
			t.Errorf("%s: got %v, cut %v; want %v, %v", name, got, frame.Truncated, c.want, c.cut)
		}
	}
}

func TestEqualRowsAreReadOnce(t *testing.T) {
	f := newFixture(t, "", 6000, func(i int) scantest.Row {
		return scantest.Row{"id": float64(i), "age": float64(i % 5), "tags": []any{"a", "b"}[:i%3]}
	})
	view := plan.View{Where: f.True, Keys: list(f.column("age"), f.Length(f.column("tags")))}
	if part := f.frame(t, view, nil, scan.None).Parts[0]; !slices.Equal(part.Weight, slices.Repeat([]uint32{400}, 15)) {
		t.Errorf("weights %v, want 15 cohorts of 400", part.Weight)
	}
}

func TestRefusals(t *testing.T) {
	f := newFixture(t, "", 10, func(i int) scantest.Row { return scantest.Row{"x": float64(i)} })
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := f.source.Frame(ended, plan.View{Where: f.True}, nil, scan.None); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context's end: %v", err)
	}
	if _, err := f.source.Frame(t.Context(), plan.View{Where: f.True}, f.Index(1), scan.Numbers); !errors.Is(err, protocol.ErrNotLifted) {
		t.Errorf("with a variable of no loop: %v", err)
	}
}

func TestConcurrentFrames(t *testing.T) {
	rows, schema := scantest.Rows(rand.New(rand.NewPCG(1, 2)), 200), scantest.Schema("")
	source := scan.New(scantest.Table(t, rows), schema)
	var callers sync.WaitGroup
	for seed := range uint64(4) {
		callers.Go(func() {
			t.Run("caller", func(t *testing.T) {
				for r, i := rand.New(rand.NewPCG(seed, 3)), 0; i < 30; i++ {
					agree(t, source, rows, schema, scantest.Query(r, schema), scan.Values)
				}
			})
		})
	}
	callers.Wait()
}
