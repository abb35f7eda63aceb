package plan

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/prim"
)

func TestCheck(t *testing.T) {
	b := NewBuilder(schema)
	row := b.Row(RowVar)
	n, s, id, list := b.Field(row, "n"), b.Field(row, "s"), b.Field(row, "id"), b.Field(row, "list")
	all := View{Where: b.True}
	where := func(e *Expr) Query { return Query{View: View{Where: e}} }
	keys := func(keys ...*Expr) Query { return Query{View: View{Where: b.True, Keys: keys}} }
	of := func(measure Measure, value *Expr) Query { return Query{View: all, Measure: measure, Value: value} }
	loops := func(value *Expr, counts ...*Expr) Query {
		q := of(Sum, value)
		for i, count := range counts {
			q.Loops = append(q.Loops, Loop{Var: i + 1, Count: count})
		}
		return q
	}
	carrying := func(value *Expr, state Carried) Query {
		q := loops(value, b.Length(list))
		q.Loops[0].States = []Carried{state}
		return q
	}
	var wide func(from, to int) *Expr
	wide = func(from, to int) *Expr {
		if to-from == 1 {
			return b.Call("*", n, b.Number(float64(from)))
		}
		return b.Call("+", wide(from, (from+to)/2), wide((from+to)/2, to))
	}
	two, most := b.Number(2), b.Number(MaxTurns)
	for want, queries := range map[string][]Query{
		"": {
			{View: all}, keys(n, s), of(Sum, n), of(Distinct, id), of(Distinct, b.Call("string.trim", id)), of(Distinct, b.Call("+", id, s)),
			where(b.Truthy(id)), where(b.Call("===", id, b.Text(""))), loops(b.Item(list, b.Index(1)), b.Length(list)),
			loops(n, b.Call("string.splitCount", s, b.Text(","))), carrying(b.State(1, 0, prim.Number), Carried{two, b.Index(1)}),
		},
		"malformed": {
			{}, where(n), of(Sum, nil), of(Count, n), of(Rank+1, n), {View: all, Measure: Rank, Value: n, Place: -1},
			keys(nil), loops(n, nil), carrying(n, Carried{}),
		},
		"coarser groups":    {keys(slices.Repeat([]*Expr{n}, MaxKeys+1)...), {View: View{Where: b.True, Domain: make([][]prim.Value, MaxDomain+1)}}},
		"does not fit":      {{View: View{Where: b.True, Domain: [][]prim.Value{{prim.True}}}}},
		"numbered in order": {{View: View{Where: b.True, Loops: []Loop{{Var: 2, Count: two}}}}},
		"not complete":      {of(Sum, b.Hole(1, prim.Number))},
		"one of its fields": {keys(row), of(Distinct, list)},
		"not its own":       {of(Sum, b.Field(b.Row(7), "n")), of(Sum, b.Index(1)), of(Sum, b.Index(RowVar)), loops(b.Field(b.Row(1), "n"), two)},
		"type that it":      {loops(b.State(1, 0, prim.Number), two), carrying(b.State(1, 0, prim.Number), Carried{two, s})},
		"must run over":     {loops(n, n), loops(n, b.Number(MaxTurns+1)), loops(n, b.Number(-1))},
		"nest over":         {loops(n, two, two, two, two)},
		"too large":         {of(Sum, wide(0, maxNodes)), loops(b.Index(3), most, most, most), loops(b.Call("string.repeat", s, b.Index(2)), most, most)},
		"is an identifier": {
			keys(id), keys(b.Call("String", id)), keys(b.Cond(n, id, s)), of(Min, id), of(Sum, b.Call("string.length", id)),
			where(b.Call("===", id, b.Text("x"))), where(b.Call("===", id, s)), where(b.Call("<", id, s)), where(b.Truthy(b.Call("string.slice", id, two))),
			of(Distinct, b.Call("string.slice", id, two)), of(Sum, b.Lookup(id, &Table{texts, texts, prim.True})),
			carrying(n, Carried{id, s}), of(Max, b.Fold(Loop{9, two, []Carried{{s, id}}}, 0)), loops(n, b.Call("string.splitCount", id, s)),
		},
	} {
		for i, q := range queries {
			if _, err := Check(q); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("query %d: got %v, want %q", i, err, want)
			}
		}
	}
}

func TestBuilderRefuses(t *testing.T) {
	for want, build := range map[string]func(b *Builder, n *Expr){
		"no column":      func(b *Builder, _ *Expr) { b.Field(b.Row(RowVar), "absent") },
		"not a list":     func(b *Builder, n *Expr) { b.Length(n) },
		"cannot be used": func(b *Builder, n *Expr) { b.Call("Math.random", n) },
		"from a row":     func(b *Builder, n *Expr) { b.Call("regexp.test", n, n) },
		"too large": func(b *Builder, n *Expr) {
			for range maxHeight + 1 {
				n = b.Call("neg", n)
			}
		},
	} {
		err := func() (err error) {
			defer Catch(&err)
			b := NewBuilder(schema)
			build(b, b.Field(b.Row(RowVar), "n"))
			return errors.New("built")
		}()
		if !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzCheck(f *testing.F) {
	for seed := range uint64(50) {
		f.Add(seed, uint8(seed))
	}
	f.Fuzz(func(t *testing.T, seed uint64, steps uint8) {
		r := rand.New(rand.NewPCG(seed, 0))
		for range 20 {
			w := newWriter(r, "n", "s", "ok", pick(r, "n", "id"))
			list := w.Field(w.Row(RowVar), "list")
			w.leaf(pick(r, w.True, w.Index(1), w.Index(2), w.State(1, r.IntN(3)-1, prim.Primitive), w.Hole(0, prim.Text)))
			for range steps % 16 {
				w.step()
			}
			part := func() *Expr { return pick(r, append(slices.Repeat([]*Expr{w.operand().built}, 20), nil, list)...) }
			q := Query{View: View{Where: w.Truthy(w.operand().built)}, Measure: Measure(r.IntN(7)), Value: part()}
			for i := range r.IntN(3) {
				q.Keys = append(q.Keys, part())
				q.Loops = append(q.Loops, Loop{i + 1, pick(r, w.Length(list), w.Number(2), part()), []Carried{{part(), part()}}})
			}
			cost, err := Check(q)
			if err == nil && (cost.PerRow <= 0 || cost.PerRow > maxCost || slices.ContainsFunc(q.Exprs(), func(e *Expr) bool { return e.HasHole || e.Identifier != "" })) {
				t.Errorf("a query that should be refused costs %v", cost)
			}
		}
	})
}
