package plan

import (
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/prim"
)

// simplify returns a simpler expression for a call, or nil.
func (b *Builder) simplify(name string, args []*Expr) *Expr {
	switch {
	case len(args) == 1 && (name == "truthy" || name == "nullish"):
		return b.test(name, args[0])
	case len(args) == 1 && name == "not":
		return b.Not(args[0])
	case len(args) == 2 && name == "and":
		return b.And(args...)
	case len(args) == 2 && name == "or":
		return b.Or(args...)
	case len(args) == 1 && (name == "Number" && args[0].Type == prim.Number || name == "String" && args[0].Type == prim.Text):
		return args[0]
	case len(args) == 1 && name == "typeof" && args[0].IsReference():
		return b.Text("object")
	case len(args) == 2 && (name == "===" || name == "same" || name == "=="):
		return b.simplifyEqual(name, args[0], args[1])
	}
	return nil
}

func (b *Builder) simplifyEqual(name string, x, y *Expr) *Expr {
	if x.Op == Const && y.Op != Const {
		return b.Call(name, y, x)
	}
	switch nothing := y.Op == Const && y.Type&prim.Nullish != 0; {
	case nothing && name == "==":
		return b.Nullish(x)
	case name == "==":
		return nil
	case x.Type&y.Type == 0:
		return b.False
	case nothing && (x.IsReference() || x.Type&prim.Nullish == y.Type):
		return b.Nullish(x)
	case x == y && (name == "same" || x.Type&prim.Number == 0):
		return b.True
	case x.Type == prim.Bool && y.Op == Const:
		return b.Cond(y, x, b.Not(x))
	case name == "same" && y.Op == Const && !math.IsNaN(y.Value.Num):
		return b.Call("===", x, y)
	}
	return nil
}

type test struct {
	name string
	of   *Expr
}

// Truthy returns JavaScript's ToBoolean of e.
func (b *Builder) Truthy(e *Expr) *Expr { return b.test("truthy", e) }

// Nullish returns whether e is null or undefined.
func (b *Builder) Nullish(e *Expr) *Expr { return b.test("nullish", e) }

// test moves a test into the branches of a condition, which turns `a && b` into a conjunction.
func (b *Builder) test(name string, e *Expr) *Expr {
	switch {
	case name == "truthy" && e.Type == prim.Bool:
		return e
	case name == "nullish" && e.Type&prim.Nullish == 0:
		return b.False
	case name == "truthy" && e.IsReference():
		return b.Not(b.Nullish(e))
	case e.IsReference():
		return b.intern(Expr{Op: Missing, Args: []*Expr{e}, Type: prim.Bool})
	case e.Op != Cond:
		return b.call(name, e)
	}
	result, ok := b.tests[test{name, e}]
	if !ok {
		result = b.Cond(e.Args[0], b.test(name, e.Args[1]), b.test(name, e.Args[2]))
		b.tests[test{name, e}] = result
	}
	return result
}

// Not negates the truth of e.
func (b *Builder) Not(e *Expr) *Expr {
	if e = b.Truthy(e); e.IsCall("not") {
		return e.Args[0]
	}
	return b.call("not", e)
}

// And returns whether all terms are truthy.
func (b *Builder) And(terms ...*Expr) *Expr { return b.join("and", b.True, b.False, terms) }

// Or returns whether any term is truthy.
func (b *Builder) Or(terms ...*Expr) *Expr { return b.join("or", b.False, b.True, terms) }

func (b *Builder) join(name string, neutral, decisive *Expr, terms []*Expr) *Expr {
	result := neutral
	for _, term := range terms {
		switch term = b.Truthy(term); {
		case term == decisive || result == decisive || opposite(result, term):
			result = decisive
		case result == neutral:
			result = term
		case term != neutral && term != result && (!result.IsCall(name) || !slices.Contains(result.Args, term)):
			result = b.call(name, result, term)
		}
	}
	return result
}

func opposite(x, y *Expr) bool {
	return x.IsCall("not") && x.Args[0] == y || y.IsCall("not") && y.Args[0] == x
}

// Cond returns yes if when is truthy, else no.
func (b *Builder) Cond(when, yes, no *Expr) *Expr {
	if when = b.Truthy(when); when.IsCall("not") {
		when, yes, no = when.Args[0], no, yes
	}
	if yes.Op == Cond && yes.Args[0] == when {
		yes = yes.Args[1]
	}
	if no.Op == Cond && no.Args[0] == when {
		no = no.Args[2]
	}
	switch logical := yes.Type == prim.Bool && no.Type == prim.Bool; {
	case when == b.True || yes == no:
		return yes
	case when == b.False:
		return no
	case logical && (yes == b.True || yes == when):
		return b.Or(when, no)
	case logical && (no == b.False || no == when):
		return b.And(when, yes)
	case logical && (yes == b.False || opposite(yes, when)):
		return b.And(b.Not(when), no)
	case logical && (no == b.True || opposite(no, when)):
		return b.Or(b.Not(when), yes)
	}
	kind := scalar(yes).Type | scalar(no).Type
	// x ?? y and x || y are nullish only if y is.
	if when.IsCall("nullish") && when.Args[0] == no {
		kind = kind&^prim.Nullish | yes.Type
	} else if when.IsCall("truthy") && when.Args[0] == yes {
		kind = kind&^prim.Nullish | no.Type
	}
	return b.intern(Expr{Op: Cond, Args: []*Expr{when, yes, no}, Type: kind})
}

// Conjuncts appends the terms that all hold exactly when e does, leaving out those already there.
func (b *Builder) Conjuncts(terms []*Expr, e *Expr) []*Expr {
	seen := map[*Expr]bool{}
	var add func(*Expr)
	add = func(e *Expr) {
		if seen[e] {
			return
		}
		switch seen[e] = true; {
		case e.IsCall("and"):
			add(e.Args[0])
			add(e.Args[1])
		case e.IsCall("not") && e.Args[0].IsCall("or"):
			add(b.Not(e.Args[0].Args[0]))
			add(b.Not(e.Args[0].Args[1]))
		case e != b.True && !slices.Contains(terms, e):
			terms = append(terms, e)
		}
	}
	add(e)
	return terms
}

// Outcomes returns the values that e can have, if its constants alone decide them.
func Outcomes(e *Expr) (values []prim.Value, finite bool) {
	finite = true
	seen := map[prim.Key]bool{}
	add := func(more ...prim.Value) {
		for _, v := range more {
			if !seen[v.Key()] {
				seen[v.Key()], values = true, append(values, v)
			}
		}
	}
	visited := map[*Expr]bool{}
	var step func(*Expr)
	step = func(e *Expr) {
		if visited[e] {
			return
		}
		switch visited[e] = true; {
		case e.Op == Const:
			add(e.Value)
		case e.Type == prim.Bool:
			add(prim.False, prim.True)
		case e.Op == Cond:
			step(e.Args[1])
			step(e.Args[2])
		case e.Op == Lookup:
			add(e.Table.Values...)
			add(e.Table.Otherwise)
		default:
			finite = false
		}
	}
	step(e)
	return values, finite
}
