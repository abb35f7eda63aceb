package sqlgen

import (
	"math"
	"strconv"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

func (g *generator) refuseLoop() {
	g.refuse("this loop within a row or a person's rows", "use filter(...).length, includes, a sum, Math.min or Math.max on the list, or group by its items")
}

// collection writes what reads lists and tables of constants.
func (g *generator) collection(e *plan.Expr) *term {
	var t *term
	switch e.Op {
	case plan.Lookup:
		t = g.spread(func(key []*term) *term { return g.lookup(key[0], e.Table) }, g.expr(e.Args[0]))
	case plan.Length:
		t = g.listLength(e.Args[0])
	case plan.Item:
		t = g.item(e)
	case plan.Index:
		t = g.loopOf(e.Var).index
	case plan.State:
		t = g.loopOf(e.Var).state
	case plan.Fold:
		t = g.fold(e)
	}
	if t == nil {
		g.refuseLoop()
	}
	return t
}

func (g *generator) loopOf(variable int) *scope {
	s := g.scope
	for s.variable != variable && s.outer != nil {
		s = s.outer
	}
	return s
}

func (g *generator) listLength(list *plan.Expr) *term {
	if list.Op == plan.Rows {
		return count(g.overRows("count(*)"))
	}
	return g.spread(func(args []*term) *term {
		switch l := args[0]; {
		case l.kind != prim.List:
			return g.constant(prim.OfNumber(0))
		case l.stored.class == asJSON:
			return count("coalesce(jsonb_array_length(" + l.sql + "), 0)")
		default:
			return count("coalesce(cardinality(" + l.sql + "), 0)")
		}
	}, g.expr(list))
}

func (g *generator) item(e *plan.Expr) *term {
	list, index := e.Args[0], e.Args[1]
	if s := g.loopOf(index.Var); index.Op == plan.Index && s.list == list {
		return s.item
	}
	if index.Type&^prim.Nullish != prim.Number {
		return nil
	}
	return g.spread(func(args []*term) *term {
		l, i, undefined := args[0], args[1], g.constant(prim.UndefinedValue)
		if l.kind != prim.List || i.kind != prim.Number {
			return undefined
		}
		place := g.let("CASE WHEN abs(@a) < 2e9 AND @a >= 0 AND @a = floor(@a) THEN CAST(@a AS integer) END", g.value(i))
		// A subscript of PostgreSQL's would depend on the array's bounds and dimensions.
		template := g.pick("(SELECT v FROM unnest(@a) WITH ORDINALITY AS l(v, i) WHERE i = @b + 1)", "element_at(@a, @b + 1)")
		if l.stored.class == asJSON {
			template = "(@a -> @b)"
		}
		return g.choose("("+place+" < "+g.listLength(list).sql+")", g.readItem(fill(template, l.sql, place), l, list), undefined)
	}, g.expr(list), g.expr(index))
}

func (g *generator) readItem(sql string, l *term, list *plan.Expr) *term {
	if l.stored.class == asJSON {
		return g.readJSON(sql, l.stored, list.Shape.Items)
	}
	return g.read(sql, l.stored.items, list.Shape.Items)
}

// enter opens the scope of a loop over a list. It returns the loop's rows for a
// FROM clause, or else the list and the name of a lambda's parameter.
func (g *generator) enter(loop plan.Loop, lambda bool) (source, name string) {
	if loop.Count.Op != plan.Length {
		g.refuseLoop()
	}
	s := &scope{variable: loop.Var, list: loop.Count.Args[0], item: currentRow, known: map[*plan.Expr]*term{}, outer: g.scope}
	if s.list.Op != plan.Rows {
		l := g.expr(s.list)
		if l.fork != nil || l.kind != prim.List {
			g.refuseLoop()
		}
		if source, name = l.sql, g.name(); lambda {
			s.item = g.readItem(name, l, s.list)
		} else {
			// Trino would spread the fields of an item that is a row.
			template := g.pick("unnest(@a)", "UNNEST(transform(@a, @b -> ROW(@b)))")
			if l.stored.class == asJSON {
				template = "jsonb_array_elements(@a)"
			}
			source = fill(template+" WITH ORDINALITY AS @b(v, i)", l.sql, name)
			s.item, s.index = g.readItem(name+".v", l, s.list), count("("+name+".i - 1)")
		}
	}
	g.scope = s
	return source, name
}

// join enters one of a view's loops.
func (g *generator) join(loop plan.Loop) string {
	if turns := loop.Count.Value.Num; loop.Count.Op == plan.Const && turns >= 1 && turns == math.Trunc(turns) {
		name := g.name()
		g.scope = &scope{variable: loop.Var, index: count(name + ".i"), known: map[*plan.Expr]*term{}, outer: g.scope}
		return fill(" CROSS JOIN "+g.pick("generate_series(0, @a)", "UNNEST(sequence(0, @a))")+" AS @b(i)", g.place(int(turns)-1), name)
	}
	source, _ := g.enter(loop, false)
	if source == "" {
		g.refuseLoop()
	}
	return " CROSS JOIN " + source
}

// overRows returns an aggregate of the rows of the row's person.
func (g *generator) overRows(aggregate string) string {
	if g.schema.Person == "" {
		g.refuseLoop()
	}
	g.aggregates = append(g.aggregates, aggregate)
	return "t.liop_a" + strconv.Itoa(len(g.aggregates)-1)
}
