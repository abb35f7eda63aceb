package scan

import (
	"slices"
	"strings"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/table"
)

// A compiler turns the expressions of one view into terms.
type compiler struct {
	source *Source
	// root has a lane for each person, and rows is that person's rows.
	root      *scope
	rows, row *term
	// read lists the top-level columns that the view reads.
	read []*table.Column
	// steerable is the plan's, and textBytes estimates the long strings that it makes for a lane.
	steerable, textBytes int
	// tabulated counts the entries of the dictionaries made so far.
	tabulated int
	usesRow   map[*plan.Expr]bool
}

// A binding gives a variable its meaning, and keeps the terms for which it is the innermost one.
type binding struct {
	outer    *binding
	variable int
	scope    *scope
	index    *term
	states   []*term
	terms    map[*plan.Expr]*term
	sorts    map[sorting]*node
}

func (c *compiler) term(e *plan.Expr, in *binding) *term {
	for in.outer != nil && !e.Uses(in.variable) {
		in = in.outer
	}
	if in.terms == nil {
		in.terms = map[*plan.Expr]*term{}
	}
	t := in.terms[e]
	if t == nil {
		t = c.compile(e, in)
		in.terms[e] = t
	}
	return t
}

func (c *compiler) compile(e *plan.Expr, in *binding) *term {
	switch e.Op {
	case plan.Const:
		return constant(e.Value)
	case plan.Row:
		return c.row
	case plan.Rows:
		return c.rows
	case plan.Index:
		return in.index
	case plan.State:
		return in.states[e.Slot]
	case plan.Fold:
		return c.fold(e, in)
	case plan.Order:
		return c.order(e, in)
	}
	args := make([]*term, len(e.Args))
	for i, arg := range e.Args {
		args[i] = c.term(arg, in)
	}
	switch e.Op {
	case plan.Field:
		return c.field(args[0], e.Name, e.Shape)
	case plan.Item:
		// A loop's cap must follow from the plan alone, so an index that merely simplifies to the turn does not count.
		return c.item(args[0], args[1], e.Args[1].Op == plan.Index && args[1].over == args[0], e.Shape)
	case plan.Length:
		return length(args[0])
	case plan.Missing:
		return missing(args[0])
	case plan.Lookup:
		return c.apply(e.Type, laneByLane(lookup(e.Table)), false, args)
	case plan.Cond:
		when, yes, no := args[0], args[1], args[2]
		if when.isConstant() && !when.entry(0).Truthy() || yes == no {
			return no
		} else if when.isConstant() {
			return yes
		}
		return c.cond(e.Type&(yes.typ|no.typ), when, yes, no)
	}
	return c.call(e.Name, e.Eval, args...)
}

func (c *compiler) call(name string, eval prim.Eval, args ...*term) *term {
	if simpler := simplify(name, args); simpler != nil {
		return simpler
	}
	types := make([]prim.Type, len(args))
	for i, arg := range args {
		types[i] = arg.typ
	}
	if name == "string.repeat" || strings.HasPrefix(name, "string.pad") || strings.Contains(name, ".replace") {
		c.textBytes += prim.MaxText
	}
	typ := prim.Find(name).Result(types)
	if k := tightKernel(name, types); k != nil {
		return c.apply(typ, k, true, args)
	}
	return c.apply(typ, laneByLane(eval), false, args)
}

// simplify drops the tests for null that this table's columns do not need.
func simplify(name string, args []*term) *term {
	switch {
	case name == "nullish" && args[0].typ&prim.Nullish == 0, name == "===" && len(args) == 2 && args[0].typ&args[1].typ == 0:
		return constant(prim.False)
	case name == "truthy" && args[0].typ == prim.Bool:
		return args[0]
	case name == "and" || name == "or":
		for i, arg := range args {
			if arg.isConstant() && arg.entry(0).Truthy() == (name == "or") {
				return arg
			} else if arg.isConstant() {
				return args[1-i]
			}
		}
	}
	return nil
}

// toNumber returns a term whose vector's num is ToNumber of t.
func (c *compiler) toNumber(t *term) *term {
	if t.typ&prim.Text == 0 {
		return t
	}
	return c.call("Number", builtin("Number", 1), t)
}

// builtin returns a function of package prim that needs no constant argument.
func builtin(name string, arguments int) prim.Eval {
	eval, err := prim.Find(name).Bind(make([]*prim.Value, arguments))
	if err != nil {
		panic(err)
	}
	return eval
}

func lookup(t *plan.Table) prim.Eval {
	values := make(map[prim.Key]prim.Value, len(t.Keys))
	for i, key := range slices.Backward(t.Keys) {
		values[key.Key()] = t.Values[i]
	}
	return func(args []prim.Value) prim.Value {
		if v, ok := values[args[0].Key()]; ok {
			return v
		}
		return t.Otherwise
	}
}

// home returns the scope for a loop over those expressions: the person's, if they read the row only through Rows.
func (c *compiler) home(in *binding, exprs ...*plan.Expr) *scope {
	if in.outer == nil && in.scope != c.root && !slices.ContainsFunc(exprs, c.readsRow) {
		return c.root
	}
	return in.scope
}

func (c *compiler) readsRow(e *plan.Expr) bool {
	reads, known := c.usesRow[e]
	if !known {
		reads = e.Op == plan.Row || e.Op != plan.Rows && slices.ContainsFunc(e.Args, c.readsRow)
		c.usesRow[e] = reads
	}
	return reads
}
