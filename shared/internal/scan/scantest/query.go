package scantest

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// Query returns a random Sum that passes [plan.Check], over a schema from [Schema].
// Its value may have any type, and some of its views have a domain.
func Query(r *rand.Rand, schema *plan.Schema) plan.Query {
	for {
		g := &generator{Rand: r, b: plan.NewBuilder(schema), variables: 100}
		q := g.query()
		if _, err := plan.Check(q); err == nil {
			return q
		}
	}
}

type generator struct {
	*rand.Rand
	b         *plan.Builder
	variables int
}

// A reach is what an expression may use.
type reach struct{ references, scalars []*plan.Expr }

func (g *generator) query() plan.Query {
	row := g.b.Row(plan.RowVar)
	in := reach{references: []*plan.Expr{row, row}}
	if g.IntN(3) == 0 {
		in.references = append(in.references, g.b.Rows(row))
	}
	q := plan.Query{Measure: plan.Sum, View: plan.View{People: g.IntN(4) == 0, Where: g.b.True}}
	for i := range oneOf(g.Rand, 0, 0, 0, 1, 1, 2) {
		var loop plan.Loop
		loop, in = g.loop(i+1, oneOf(g.Rand, 0, 0, 1, 2), 1, in)
		q.Loops = append(q.Loops, loop)
	}
	depth := g.IntN(4)
	if g.IntN(3) > 0 {
		q.Where = g.b.Truthy(g.scalar(depth, in))
	}
	for range g.IntN(3) {
		q.Keys = append(q.Keys, g.scalar(depth, in))
	}
	if len(q.Keys) > 0 && g.IntN(4) == 0 {
		q.Domain = g.domain(len(q.Keys))
	}
	q.Value = g.scalar(depth, in)
	return q
}

func (g *generator) domain(keys int) [][]prim.Value {
	domain := [][]prim.Value{}
	for range g.IntN(60) {
		key := make([]prim.Value, keys)
		for i := range key {
			key[i] = g.constant()
		}
		if !slices.ContainsFunc(domain, func(other []prim.Value) bool { return SameTuple(key, other) }) {
			domain = append(domain, key)
		}
	}
	return domain
}

func (g *generator) constant() prim.Value {
	number := prim.OfNumber(oneOf(g.Rand, 0, 0, 1, 1, 2, 3, -1, 0.5, 40, math.NaN(), math.Inf(1), math.Copysign(0, -1)))
	text := prim.OfText(oneOf(g.Rand, words...))
	return oneOf(g.Rand, number, number, number, number, text, text, prim.True, prim.False, prim.NullValue, prim.UndefinedValue)
}

// descend goes down from a reference in reach until it has an expression of one of the types, or a scalar.
func (g *generator) descend(types prim.Type, in reach) *plan.Expr {
	e := in.references[max(g.IntN(len(in.references)), g.IntN(len(in.references)))]
	for e.IsReference() && (e.Type&types == 0 || g.IntN(6) == 0) {
		if e.Type&prim.Object != 0 {
			e = g.b.Field(e, oneOf(g.Rand, e.Shape.Fields...).Name)
		} else {
			e = g.b.Item(e, oneOf(g.Rand, append([]*plan.Expr{g.b.Number(0), g.b.Const(g.constant())}, in.scalars...)...))
		}
	}
	return e
}

func (g *generator) reference(types prim.Type, in reach) *plan.Expr {
	for {
		if e := g.descend(types, in); e.Type&types != 0 {
			return e
		}
	}
}

func (g *generator) loop(variable, states, depth int, outer reach) (plan.Loop, reach) {
	loop, index := plan.Loop{Var: variable}, g.b.Index(variable)
	in := reach{slices.Clone(outer.references), append(slices.Clone(outer.scalars), index)}
	switch g.IntN(8) {
	case 0:
		loop.Count = g.b.Number(float64(g.IntN(4)))
	case 1:
		text, comma := g.descend(0, outer), g.b.Text(",")
		loop.Count, in.scalars = g.b.Call("string.splitCount", text, comma), append(in.scalars, g.b.Call("string.splitAt", text, comma, index))
	default:
		list := g.reference(prim.List, outer)
		if loop.Count = g.b.Length(list); g.IntN(5) == 0 {
			index = g.order(list, index, 0, outer)
		}
		if item := g.b.Item(list, index); item.IsReference() {
			in.references = append(in.references, item)
		} else {
			in.scalars = append(in.scalars, item, item)
		}
	}
	types := make([]prim.Type, states)
	for slot := range types {
		types[slot] = oneOf(g.Rand, prim.Number, prim.Bool, prim.Primitive)
		in.scalars = append(in.scalars, g.b.State(variable, slot, types[slot]))
	}
	for slot, typ := range types {
		first, state, x := g.scalar(0, outer), g.b.State(variable, slot, typ), g.scalar(depth, in)
		switch typ {
		case prim.Number:
			first, x = g.b.Call("Number", first), g.b.Call("-", state, x)
		case prim.Bool:
			first, x = g.b.Truthy(first), g.b.Or(state, g.b.Nullish(x))
		}
		loop.States = append(loop.States, plan.Carried{Init: first, Step: x})
	}
	return loop, in
}

func (g *generator) order(list, place *plan.Expr, depth int, outer reach) *plan.Expr {
	g.variables++
	variable := g.variables
	key := g.b.Item(list, g.b.Index(variable))
	if key.IsReference() {
		key = g.scalar(depth, reach{append(slices.Clone(outer.references), key, key), outer.scalars})
	}
	return g.b.Order(variable, g.b.Length(list), key, oneOf(g.Rand, plan.ByNumber, plan.ByText, plan.ByLocale), g.IntN(2) == 0, place)
}

var (
	unary = []string{"neg", "not", "truthy", "nullish", "typeof", "Number", "String", "Math.abs", "Math.floor", "Math.ceil", "Math.trunc",
		"Math.round", "Math.sqrt", "Number.isFinite", "Number.isNaN", "string.length", "string.toUpperCase", "Date.parse"}
	binary = []string{"+", "+", "-", "*", "/", "%", "<", "<=", "==", "===", "===", "same", "and", "or", "Math.min", "Math.max", "|", "string.slice"}
)

func (g *generator) scalar(depth int, in reach) *plan.Expr {
	if depth == 0 {
		return g.leaf(in)
	}
	next := func() *plan.Expr { return g.scalar(g.IntN(depth), in) }
	switch g.IntN(12) {
	case 0, 1:
		return g.b.Call(oneOf(g.Rand, unary...), next())
	case 2, 3:
		return g.b.Cond(next(), next(), next())
	case 4:
		t := &plan.Table{Otherwise: g.constant()}
		for _, key := range g.domain(1) {
			t.Keys, t.Values = append(t.Keys, key[0]), append(t.Values, g.constant())
		}
		return g.b.Lookup(next(), t)
	case 5, 6:
		g.variables++
		loop, _ := g.loop(g.variables, 1+g.IntN(2), depth-1, in)
		return g.b.Fold(loop, g.IntN(len(loop.States)))
	case 7:
		return g.order(g.reference(prim.List, in), next(), depth-1, in)
	}
	return g.b.Call(oneOf(g.Rand, binary...), next(), next())
}

func (g *generator) leaf(in reach) *plan.Expr {
	switch choice := g.IntN(12); {
	case choice < 2:
		return g.b.Const(g.constant())
	case choice == 2:
		return g.b.Length(g.reference(prim.List, in))
	case choice == 3:
		return g.b.Nullish(g.reference(prim.List|prim.Object, in))
	case choice < 8 && len(in.scalars) > 0:
		return oneOf(g.Rand, in.scalars...)
	}
	return g.descend(0, in)
}
