package sqlgen

import (
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// An aggregator applies bool_or, sum or max to what each turn gives. It is NULL or neutral for no turns.
type aggregator func(function, each string) string

// fold writes the loops whose order does not matter: an any, an all, a sum, a least and a most.
func (g *generator) fold(e *plan.Expr) *term {
	loop := e.Loop()
	if len(loop.States) != 1 {
		return nil
	}
	first, step := g.expr(loop.States[0].Init), loop.States[0].Step
	source, name := g.enter(loop, g.Dialect == Trino)
	inner := g.scope
	defer func() { g.scope = inner.outer }()
	aggregate := func(function, each string) string {
		if g.Dialect == Postgres {
			return fill("(SELECT @a(x) FROM (SELECT @b AS x FROM @c) AS s)", function, each, source)
		}
		return fill(map[string]string{
			"bool_or": "any_match(@a, @b -> @c)", "max": "array_max(transform(@a, @b -> @c))", "sum": "reduce(transform(@a, @b -> @c), 0e0, (s, x) -> s + x, s -> s)",
		}[function], source, name, each)
	}
	if source == "" {
		if !readsOwnRow(e, step) {
			return nil
		}
		aggregate = func(function, each string) string { return g.overRows(function + "(" + each + ")") }
	}
	if e.Type == prim.Bool {
		return g.foldTruth(first, step, aggregate)
	}
	if loop.States[0].Init.Type == prim.Number {
		for _, name := range []string{"+", "Math.max", "Math.min"} {
			if each := g.contribution(name, step); each != nil {
				return g.apply(name, first, g.combine(name, g.toDouble(each), aggregate))
			}
		}
	}
	return nil
}

// readsOwnRow reports whether each turn over a person's rows reads only the row that it is at.
func readsOwnRow(fold, step *plan.Expr) bool {
	own := len(fold.Free) == 1
	plan.Walk(func(e *plan.Expr) bool {
		own = own && e.Op != plan.Row
		return e.Op != plan.Item || e.Args[0].Op != plan.Rows || e.Args[1].Op != plan.Index || e.Args[1].Var != fold.Var
	}, step)
	return own
}

// foldTruth needs a state that stays as it is once it is true, or once it is false.
func (g *generator) foldTruth(first *term, step *plan.Expr, aggregate aggregator) *term {
	from := func(state bool) *term {
		g.scope.state, g.scope.known = g.truth(state), map[*plan.Expr]*term{}
		return g.apply("truthy", g.expr(step))
	}
	some := func(t *term) *term { return condition(aggregate("bool_or", g.value(t))) }
	switch {
	case from(true).sql == "true":
		return g.apply("or", first, some(from(false)))
	case from(false).sql == "false":
		return g.apply("and", first, g.apply("not", some(g.apply("not", from(true)))))
	}
	return nil
}

var neutral = map[string]float64{"+": 0, "Math.max": math.Inf(-1), "Math.min": math.Inf(1)}

// contribution returns x if a step is the function of that name on the state and x, and otherwise nil.
func (g *generator) contribution(name string, step *plan.Expr) *term {
	isState := func(e *plan.Expr) bool { return e.Op == plan.State && e.Var == g.scope.variable }
	stateless := func(e *plan.Expr) bool {
		free := true
		plan.Walk(func(e *plan.Expr) bool {
			free = free && !isState(e)
			return e.Uses(g.scope.variable)
		}, e)
		return free
	}
	nothing := g.constant(prim.OfNumber(neutral[name]))
	g.checked(nothing)
	switch {
	case isState(step):
		return nothing
	case step.Op == plan.Cond && stateless(step.Args[0]):
		if yes, no := g.contribution(name, step.Args[1]), g.contribution(name, step.Args[2]); yes != nil && no != nil {
			return g.choose(g.test(step.Args[0]), yes, no)
		}
	case step.Op == plan.Cond && name != "+" && step.Args[0].IsCall("<") && isState(step.Args[2]):
		state, x := step.Args[0].Args[0], step.Args[0].Args[1]
		if name == "Math.min" {
			state, x = x, state
		}
		if isState(state) && x == step.Args[1] && x.Type == prim.Number && stateless(x) {
			return g.choose(g.apply("Number.isNaN", g.expr(x)).sql, nothing, g.expr(x))
		}
	case len(step.Args) == 2 && step.Type == prim.Number && (step.IsCall(name) || name == "+" && step.IsCall("-")):
		rest, x := step.Args[0], step.Args[1]
		if stateless(rest) && step.IsCall(name) {
			rest, x = x, rest
		}
		before := g.contribution(name, rest)
		switch {
		case before == nil || !stateless(x):
		case isState(rest) && step.IsCall(name):
			return g.apply("Number", g.expr(x))
		default:
			return g.apply(step.Name, before, g.expr(x))
		}
	}
	return nil
}

func (g *generator) combine(name string, each *term, aggregate aggregator) *term {
	switch name {
	case "Math.min":
		return g.unary("neg", g.combine("Math.max", g.unary("neg", each), aggregate))
	case "Math.max":
		s := each.span
		s.infinite = true
		most := number(g.let("coalesce(@a, -@INF)", aggregate("max", each.sql)), s)
		if !each.nan || g.Dialect == Postgres { // where NaN is the largest
			return most
		}
		return g.choose(aggregate("bool_or", g.isNaN(each.sql)), g.constant(prim.OfNumber(math.NaN())), most)
	}
	const turns = 1 << 40
	sum := func(sql string, most float64) *term {
		return number("coalesce("+aggregate("sum", sql)+", 0)", span{most * turns, each.least * 0x1p-53, each.whole, each.nan || each.infinite, each.infinite})
	}
	if g.Dialect == Trino || each.most < 1e290 {
		return sum(each.sql, each.most)
	}
	// A sum that overflows is an error, so the large values are added up on a smaller scale.
	small := sum(g.let("CASE WHEN abs(@a) < 1e290 THEN @a ELSE 0 END", each.sql), 1e290)
	large := sum(g.let("CASE WHEN abs(@a) < 1e290 THEN 0 ELSE @a * @b END", each.sql, g.Double(0x1p-64)), 1e290)
	return g.add("+", small, g.multiply(large, g.constant(prim.OfNumber(0x1p64))))
}
