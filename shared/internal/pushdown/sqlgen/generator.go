package sqlgen

import (
	"strconv"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

const (
	// maxSQL bounds the bytes of one expression, and of a view's together, well within what the engines compile.
	maxSQL = 100_000
	// maxWork bounds the bytes written on the way there.
	maxWork = 200 * maxSQL
)

type generator struct {
	Dialect
	relation Relation
	binder   *Binder
	schema   *plan.Schema
	scope    *scope

	names, work int
	// people says that a row of the view is a person, and aggregates are computed over each person's rows.
	people     bool
	aggregates []string
}

// A scope is a loop, or the row.
type scope struct {
	variable int
	// item is the current one of list, and index its place if that is known.
	list        *plan.Expr
	item, index *term
	// state is the value that a Fold's state is assumed to have.
	state *term
	known map[*plan.Expr]*term
	outer *scope
}

func newGenerator(r Relation) *generator {
	return &generator{Dialect: r.Dialect, relation: r, binder: &Binder{Dialect: r.Dialect}, scope: &scope{known: map[*plan.Expr]*term{}}}
}

func (g *generator) refuse(what, rewrite string) {
	panic(protocol.Refuse(protocol.ErrNotLifted, "this table is in %s, which cannot run %s; %s", g.Dialect, what, rewrite))
}

func (g *generator) name() string {
	g.names++
	return "liop_" + strconv.Itoa(g.names)
}

func (g *generator) checked(t *term) *term {
	if g.work += 200 + len(t.sql); len(t.sql) > maxSQL || g.work > maxWork {
		g.refuse("so much work on each row", "split it into simpler questions")
	}
	return t
}

func (g *generator) expr(e *plan.Expr) *term {
	home := g.scope
	for home.outer != nil && !e.Uses(home.variable) {
		home = home.outer
	}
	if home.known[e] == nil {
		home.known[e] = g.checked(g.translate(e))
	}
	return home.known[e]
}

// test returns a condition that is true exactly where e is truthy.
func (g *generator) test(e *plan.Expr) string { return g.apply("truthy", g.expr(e)).sql }

func (g *generator) translate(e *plan.Expr) *term {
	switch e.Op {
	case plan.Const:
		return g.constant(e.Value)
	case plan.Field:
		return g.field(e)
	case plan.Missing:
		return g.apply("nullish", g.expr(e.Args[0]))
	case plan.Cond:
		return g.choose(g.test(e.Args[0]), g.expr(e.Args[1]), g.expr(e.Args[2]))
	case plan.Call:
		args := make([]*term, len(e.Args))
		for i, arg := range e.Args {
			args[i] = g.expr(arg)
		}
		return g.apply(e.Name, args...)
	}
	return g.collection(e)
}

// apply calls a function of package prim.
func (g *generator) apply(name string, args ...*term) *term {
	return g.spread(func(args []*term) *term {
		if v, ok := evaluate(name, args); ok {
			return g.constant(v)
		}
		for _, family := range []func(string, []*term) *term{g.logic, g.arithmetic, g.conversion, g.date, g.method} {
			if t := family(name, args); t != nil {
				return t
			}
		}
		g.refuse(name+" in this way", "use comparisons, arithmetic, Math.floor or round, the date getters, or slice, split and includes with constant arguments")
		return nil
	}, args...)
}

// evaluate computes a call whose arguments are all constant.
func evaluate(name string, args []*term) (prim.Value, bool) {
	constants, values := make([]*prim.Value, len(args)), make([]prim.Value, len(args))
	for i, arg := range args {
		if arg.constant == nil {
			return prim.Value{}, false
		}
		constants[i], values[i] = arg.constant, *arg.constant
	}
	eval, err := prim.Find(name).Bind(constants)
	if err != nil {
		return prim.Value{}, false
	}
	return eval(values), true
}

func (g *generator) column(name string) (sql string, kind *storage) {
	for _, c := range g.relation.Columns {
		if _, ok := g.relation.Shape(c); ok && c.Name == name {
			return "t." + g.Quote(name), g.parseType(c.Type)
		}
	}
	g.refuse("a question on "+strconv.Quote(name), "use another column")
	return "", nil
}

func (g *generator) field(e *plan.Expr) *term {
	switch object := e.Args[0]; {
	case object.Op == plan.Row && g.people && e.Name != g.schema.Person:
		g.refuse("a question on a person's first row, as its rows have no order", "count, add up, or take the least or the most of each person's rows")
	case object.Op != plan.Row && g.expr(object) != currentRow:
		return g.spread(func(args []*term) *term { return g.member(args[0], e) }, g.expr(object))
	}
	sql, kind := g.column(e.Name)
	t := g.read(sql, kind, e.Shape)
	if t.kind != e.Shape.Type {
		g.refuse("a question on "+strconv.Quote(e.Name)+", whose type has changed", "use another column")
	}
	return t
}

// currentRow stands for the row that an aggregate is at.
var currentRow = &term{kind: prim.Object}

func (g *generator) member(object *term, e *plan.Expr) *term {
	if object.kind == prim.Object {
		if object.stored.class == asJSON {
			return g.readJSON("("+object.sql+" -> "+g.constant(prim.OfText(e.Name)).sql+")", object.stored, e.Shape)
		}
		for i, name := range object.stored.names {
			if name == e.Name {
				return g.read("("+object.sql+")["+strconv.Itoa(i+1)+"]", object.stored.fields[i], e.Shape)
			}
		}
	}
	return g.constant(prim.NullValue)
}
