package lift

import (
	"slices"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// maxUnrolled bounds the turns of a loop whose end depends on the row.
const maxUnrolled = 128

// runSite runs a loop that the engine has handed over, because it runs over a view.
func (m *machine) runSite(site *closure, source value) {
	statement := site.node.(ast.Statement)
	m.step(statement)
	labels, in := m.program.labels[statement], site.scope
	var f flow
	if loop, ok := statement.(*ast.ForStatement); ok {
		counter, view := m.program.counting(loop), m.list(source)
		f = m.loopOver(view, true, labels, func(_, index value) flow {
			turn := &scope{outer: in}
			m.declare(counter.binding, index, turn)
			return m.exec(loop.Body, turn, nil)
		})
		if variable := slices.Index(in.bindings, counter.binding); variable >= 0 && counter.up {
			m.write(in.slots[variable], m.length(view))
		}
	} else {
		f = m.execEach(statement, source, in, labels)
	}
	if f.exits != nil {
		refuse(leavesEarly)
	}
}

const leavesEarly = "a loop over the rows is left early, so the result would depend on their order; " +
	"use continue, or count the matching rows with rows.filter(test).length"

func (m *machine) execLoop(statement ast.Statement, in *scope, labels []string) flow {
	switch s := statement.(type) {
	case *ast.ForOfStatement:
		return m.execEach(s, m.eval(s.Source, in), in, labels)
	case *ast.ForInStatement:
		return m.execEach(s, m.eval(s.Source, in), in, labels)
	case *ast.WhileStatement:
		return m.repeat(s.Test, s.Body, nil, in, labels, 0)
	case *ast.DoWhileStatement:
		first := m.absorb(m.exec(s.Body, in, nil), token.CONTINUE, labels...)
		return m.absorb(m.then(first, func() flow { return m.repeat(s.Test, s.Body, nil, in, labels, 0) }), token.BREAK, "")
	}
	s := statement.(*ast.ForStatement)
	switch start := s.Initializer.(type) {
	case *ast.ForLoopInitializerExpression:
		m.eval(start.Expression, in)
	case *ast.ForLoopInitializerLexicalDecl:
		m.execDeclarations(start.LexicalDeclaration.List, in, true)
	case *ast.ForLoopInitializerVarDeclList:
		m.execDeclarations(start.List, in, false)
	}
	if f, ok := m.execCounting(s, in, labels); ok {
		return f
	}
	return m.repeat(s.Test, s.Body, s.Update, in, labels, 0)
}

// repeat unrolls a loop. A turn that depends on the row nests the later ones
// within it, where the counter is still a constant.
func (m *machine) repeat(test ast.Expression, body ast.Statement, update ast.Expression, in *scope, labels []string, depth int) flow {
	if depth > maxUnrolled {
		refuse("a loop's end depends on the row; use a formula such as Math.floor(x / width), or loop over a list")
	}
	turn := func() flow { return m.absorb(m.exec(body, in, nil), token.CONTINUE, labels...) }
	advance := func() {
		if update != nil {
			m.eval(update, in)
		}
	}
	later := func() flow { advance(); return m.repeat(test, body, update, in, labels, depth+1) }
	for ; ; advance() {
		goes := m.b.True
		if test != nil {
			goes = m.decide(m.truthy(m.eval(test, in)), 0)
		}
		if goes != m.b.True {
			return m.absorb(m.fork(goes, func() flow { return m.then(turn(), later) }, m.goesOn), token.BREAK, "")
		}
		if f := turn(); f.normal != m.b.True {
			return m.absorb(m.then(f, later), token.BREAK, "")
		}
	}
}

// execCounting runs `for (i = a; i < list.length; i++)`, or its reverse, as a loop over one of the row's lists.
func (m *machine) execCounting(s *ast.ForStatement, in *scope, labels []string) (flow, bool) {
	counter := m.program.counting(s)
	if counter == nil {
		return flow{}, false
	}
	variable := in.find(counter.binding)
	start, limit := m.primitive(m.read(variable)), m.primitive(m.eval(counter.limit, in))
	high, low, slack := limit, start, 0.0
	if !counter.up {
		high, low = start, limit
	}
	if counter.inclusive || !counter.up {
		slack = 1
	}
	bound := m.boundOf(high, slack)
	if bound == nil || low.Op == plan.Const && low.Value.ToNumber() < 0 {
		return flow{}, false
	}
	turns := m.newList(bound, func(i *plan.Expr) value {
		if counter.up {
			return i
		}
		return m.b.Call("-", m.plus(bound, -1), i)
	})
	f := m.loopOver(turns, false, labels, func(i, _ value) flow {
		turn := &scope{outer: in}
		m.declare(counter.binding, i, turn)
		reached := m.binary(token.LESS_OR_EQUAL, i, start)
		if counter.up {
			reached = m.binary(token.LESS_OR_EQUAL, start, i)
		}
		if start == m.b.Number(0) && limit == bound {
			return m.exec(s.Body, turn, nil)
		}
		return m.fork(m.b.And(reached, m.truthy(m.eval(s.Test, turn))), func() flow { return m.exec(s.Body, turn, nil) }, m.goesOn)
	})
	m.write(variable, poisoned("a loop's counter is read after a loop over a row's list; use the list's length"))
	return f, true
}

// boundOf returns the length of a list that is at least e + slack, or nil.
func (m *machine) boundOf(e *plan.Expr, slack float64) *plan.Expr {
	switch {
	case e.IsCall("-") && e.Args[1].Op == plan.Const && e.Args[1].Type == prim.Number:
		return m.boundOf(e.Args[0], slack-e.Args[1].Value.Num)
	case slack > 0:
	case e.Op == plan.Length || e.Op == plan.Call && strings.HasSuffix(e.Name, ".splitCount"):
		return e
	case m.bounds[e] != nil:
		return m.bounds[e]
	case e.IsCall("Math.min"):
		for _, arg := range e.Args {
			if bound := m.boundOf(arg, slack); bound != nil {
				return bound
			}
		}
	}
	return nil
}

// execEach runs a for-of or for-in loop.
func (m *machine) execEach(statement ast.Statement, source value, in *scope, labels []string) flow {
	into, body := loopParts(statement)
	if _, overKeys := statement.(*ast.ForInStatement); overKeys {
		source = m.callBuiltin("Object.keys", []value{source})
	}
	return m.loopOver(m.list(source), false, labels, func(item, _ value) flow {
		turn := &scope{outer: in}
		switch into := into.(type) {
		case *ast.ForDeclaration:
			m.bind(into.Target, item, turn, true)
		case *ast.ForIntoVar:
			m.bind(into.Binding.Target, item, turn, true)
		case *ast.ForIntoExpression:
			m.bind(into.Expression, item, turn, false)
		}
		return m.exec(body, turn, nil)
	})
}

func loopParts(statement ast.Node) (ast.ForInto, ast.Statement) {
	if s, ok := statement.(*ast.ForInStatement); ok {
		return s.Into, s.Body
	}
	s := statement.(*ast.ForOfStatement)
	return s.Into, s.Body
}

// loopOver runs a loop's body for each item, until it breaks or returns.
func (m *machine) loopOver(list *object, indexed bool, labels []string, body func(item, index value) flow) flow {
	var exits []exit
	stopped, taken, result := m.newSlot(m.b.False), m.newSlot(m.b.Number(-1)), m.newSlot(nil)
	m.each(list, indexed, func(item, index value) {
		m.when(m.b.Not(stopped.value.(*plan.Expr)), func() {
			for _, e := range m.absorb(body(item, index), token.CONTINUE, labels...).exits {
				if m.rows != nil && m.rows.start > stopped.born {
					refuse(leavesEarly)
				}
				which := slices.IndexFunc(exits, func(known exit) bool { return known.kind == e.kind && known.label == e.label })
				if which < 0 {
					which, exits = len(exits), append(exits, e)
				}
				m.when(e.when, func() {
					m.assign(stopped, m.b.True)
					m.assign(taken, m.b.Number(float64(which)))
					if e.value != nil {
						m.assign(result, e.value)
					}
				})
			}
		})
	})
	for i := range exits {
		exits[i].when, exits[i].value = m.equal("===", taken.value, m.b.Number(float64(i))), result.value
		if len(exits) == 1 {
			exits[i].when = stopped.value.(*plan.Expr)
		}
	}
	return m.absorb(flow{m.b.Not(stopped.value.(*plan.Expr)), exits}, token.BREAK, "")
}
