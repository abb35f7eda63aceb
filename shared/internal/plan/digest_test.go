package plan

import (
	"math"
	"testing"

	"github.com/liop/liop/shared/internal/prim"
)

func TestDigestSeparatesViews(t *testing.T) {
	b := NewBuilder(schema)
	n, s := b.Field(b.Row(RowVar), "n"), b.Field(b.Row(RowVar), "s")
	where := func(e *Expr) [32]byte { return View{Where: e}.Digest() }
	keys := func(domain [][]prim.Value, keys ...*Expr) [32]byte {
		return View{Where: b.True, Keys: keys, Domain: domain}.Digest()
	}
	loop := func(count float64, states ...Carried) [32]byte {
		return View{Where: b.True, Loops: []Loop{{1, b.Number(count), states}}}.Digest()
	}
	lookup := func(to, otherwise prim.Value) *Expr {
		return b.Lookup(n, &Table{numbers[:1], []prim.Value{to}, otherwise})
	}
	order := func(by string, descending bool) *Expr { return b.Order(5, b.Number(3), b.Index(5), by, descending, n) }
	seen := map[[32]byte]int{}
	for i, digest := range [][32]byte{
		where(b.True), where(b.False), View{Where: b.True, People: true}.Digest(),
		View{Where: b.True}.Digest(n), View{Where: b.True}.Digest(nil), View{Where: b.True}.Digest(n, s),
		where(b.Call("<", n, b.Number(1))), where(b.Call("<", b.Number(1), n)), where(b.Call("<=", n, b.Number(1))), where(b.Call("<", n, b.Text("1"))),
		keys(nil, n), keys(nil, s), keys(nil, n, s), keys(nil, s, n), keys([][]prim.Value{}, s),
		keys([][]prim.Value{{texts[1]}, {texts[2]}}, s), keys([][]prim.Value{{texts[2]}, {texts[1]}}, s), keys([][]prim.Value{{prim.OfText("1a")}}, s),
		keys(nil, b.Call("/", n, b.Number(0))), keys(nil, b.Call("/", n, b.Number(math.Copysign(0, -1)))),
		keys(nil, lookup(prim.True, prim.False)), keys(nil, lookup(prim.False, prim.False)), keys(nil, lookup(prim.True, prim.NullValue)),
		keys(nil, order(ByNumber, false)), keys(nil, order(ByNumber, true)), keys(nil, order(ByText, false)),
		loop(2), loop(3), loop(2, Carried{n, s}), loop(2, Carried{s, n}),
	} {
		if earlier, ok := seen[digest]; ok {
			t.Errorf("views %d and %d have one digest", earlier, i)
		}
		seen[digest] = i
	}
}

func TestDigestIgnoresVariablesAndUnusedStates(t *testing.T) {
	digest := func(row, outer, inner, unused int) [32]byte {
		b := NewBuilder(schema)
		list := b.Field(b.Row(row), "list")
		sum := func(variable int, term *Expr) Loop {
			loop := Loop{Var: variable, Count: b.Length(list)}
			for slot := range unused {
				loop.States = append(loop.States, Carried{b.Number(float64(slot)), b.Index(variable)})
			}
			loop.States = append(loop.States, Carried{b.Number(0), b.Call("+", b.State(variable, unused, prim.Number), term)})
			return loop
		}
		total := b.Fold(sum(inner, b.Item(list, b.Index(inner))), unused)
		loops, exprs := b.Normalize(row, []Loop{sum(outer, total)}, []*Expr{b.Call("<", b.State(outer, unused, prim.Number), total)})
		view := View{Loops: loops, Where: exprs[0]}
		if _, err := Check(Query{View: view}); err != nil {
			t.Error(err)
		}
		return view.Digest()
	}
	if digest(10, 11, 12, 0) != digest(40, 30, 20, 2) {
		t.Error("one view has two digests")
	}
}
