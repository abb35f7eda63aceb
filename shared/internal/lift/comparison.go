package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// An ordering is a sort by one key. A sorted view whose key is nil has an order that is not understood.
type ordering struct {
	key        *plan.Expr
	by         string
	descending bool
	// sort tells one sort of a view from another, which may break ties differently.
	sort int
}

const unknownComparison = "the comparison of this sort is not understood; write it as (a, b) => a.x - b.x or a.x.localeCompare(b.x)"

// comparison is what sort's callback, or its default, gives for two items.
func (m *machine) comparison(compare, x, y value) *plan.Expr {
	thrown := m.thrown
	m.thrown = m.newSlot(m.b.False) // the items are stand-ins, so what they would throw is not the row's
	defer func() { m.thrown = thrown }()
	if compare != m.undefined {
		return m.primitive(m.call(compare, m.undefined, []value{x, y}))
	}
	a, b := m.text(x), m.text(y)
	return m.b.Cond(m.b.Call("<", a, b), m.b.Number(-1), m.b.Cond(m.b.Call("<", b, a), m.b.Number(1), m.b.Number(0)))
}

// orderings finds the keys that a comparison sorts by, most significant first, by
// calling it on two unknown items x and y, which have those variables. It returns
// nil if the comparison is not a sort by keys.
func (m *machine) orderings(compare, x, y value, xVars, yVars []int) []*ordering {
	var orders []*ordering
	for e := m.comparison(compare, x, y); e != nil; {
		first, rest := splitTies(m.b, e)
		o := m.ordering(first, xVars, yVars)
		if o == nil {
			return nil
		}
		orders, e = append(orders, o), rest
	}
	return orders
}

// splitTies splits `first || rest`, and `a === b ? rest : first`.
func splitTies(b *plan.Builder, e *plan.Expr) (first, rest *plan.Expr) {
	switch {
	case e.Op != plan.Cond:
	case e.Args[0] == b.Truthy(e.Args[1]):
		return e.Args[1], e.Args[2]
	case e.Args[0].IsCall("===") && e.Args[1].Op != plan.Const:
		return e.Args[2], e.Args[1]
	}
	return e, nil
}

var comparingCalls = []string{"-", "<", "<=", "===", "==", "neg", "not", "*", "Number", "Math.sign", "string.localeCompare"}

func (m *machine) ordering(e *plan.Expr, xVars, yVars []int) *ordering {
	uses := func(e *plan.Expr, vars []int) bool { return slices.ContainsFunc(vars, e.Uses) }
	var xKeys, yKeys []*plan.Expr
	o, understood, subtracts := &ordering{by: plan.ByText}, true, false
	plan.Walk(func(e *plan.Expr) bool {
		switch ofX, ofY := uses(e, xVars), uses(e, yVars); {
		case ofX && ofY:
			understood = understood && (e.Op == plan.Cond || e.Op == plan.Call && slices.Contains(comparingCalls, e.Name))
			understood = understood && (!e.IsCall("*") || e.Args[0].Op == plan.Const || e.Args[1].Op == plan.Const)
			subtracts = subtracts || e.IsCall("-") && e.Args[0].Type != prim.Bool
			if e.IsCall("string.localeCompare") {
				o.by, understood = plan.ByLocale, understood && len(e.Args) == 2
			}
			return true
		case ofX:
			xKeys = append(xKeys, e)
		case ofY:
			yKeys = append(yKeys, e)
		}
		return false
	}, e)
	if !understood || len(xKeys) != 1 || len(yKeys) != 1 {
		return nil
	}
	o.key = xKeys[0]
	same := yKeys[0]
	for i := range yVars {
		same = m.b.Renamer(yVars[i], xVars[i], nil)(same)
	}
	low, high := m.b.Text("1"), m.b.Text("2")
	if o.by != plan.ByLocale && (subtracts || o.key.Type&prim.Text == 0) {
		o.by, low, high = plan.ByNumber, m.b.Number(1), m.b.Number(2)
	}
	try := func(x, y *plan.Expr) int {
		return sign(m.replace(map[*plan.Expr]*plan.Expr{o.key: x, yKeys[0]: y})(e).Value.ToNumber())
	}
	if o.descending = try(low, high) > 0; same != o.key || try(low, high)*try(high, low) != -1 {
		return nil
	}
	return o
}

// replace returns a function that puts expressions in place of others.
func (m *machine) replace(with map[*plan.Expr]*plan.Expr) func(*plan.Expr) *plan.Expr {
	return m.b.Rewriter(func(e *plan.Expr) *plan.Expr { return with[e] })
}
