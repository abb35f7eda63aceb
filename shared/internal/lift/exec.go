package lift

import (
	"slices"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/plan"
)

// A flow says how a statement ends. Its conditions are relative to the statement's start.
type flow struct {
	normal *plan.Expr
	exits  []exit
}

// An exit is a return, break or continue. Of those whose condition holds, the first is taken.
type exit struct {
	kind  token.Token
	label string
	when  *plan.Expr
	value value
}

func (m *machine) goesOn() flow { return flow{normal: m.b.True} }

func (m *machine) exitBy(kind token.Token, label string, v value) flow {
	return flow{m.b.False, []exit{{kind, label, m.b.True, v}}}
}

func (m *machine) guarded(exits []exit, when *plan.Expr) []exit {
	exits = slices.Clone(exits)
	for i := range exits {
		exits[i].when = m.b.And(when, exits[i].when)
	}
	return exits
}

// then runs next where first ended normally.
func (m *machine) then(first flow, next func() flow) flow {
	second := flow{normal: m.b.False}
	m.when(first.normal, func() { second = next() })
	return flow{m.b.And(first.normal, second.normal), append(slices.Clip(first.exits), m.guarded(second.exits, first.normal)...)}
}

// fork runs one of two statements.
func (m *machine) fork(when *plan.Expr, yes, no func() flow) flow {
	when = m.decide(when, 0)
	ifYes, ifNo := m.goesOn(), m.goesOn()
	m.branch(when, func() value { ifYes = yes(); return nil }, func() value { ifNo = no(); return nil })
	return flow{m.b.Cond(when, ifYes.normal, ifNo.normal), append(m.guarded(ifYes.exits, when), m.guarded(ifNo.exits, m.b.Not(when))...)}
}

// absorb turns the exits that end at this statement into normal ends.
func (m *machine) absorb(f flow, kind token.Token, labels ...string) flow {
	result := flow{normal: f.normal}
	for _, e := range f.exits {
		if e.kind == kind && slices.Contains(labels, e.label) {
			result.normal = m.b.Or(result.normal, e.when)
		} else {
			result.exits = append(result.exits, e)
		}
	}
	if result.exits == nil {
		return m.goesOn()
	}
	return result
}

func (m *machine) execBlock(list []ast.Statement, outer *scope) flow {
	in := &scope{outer: outer}
	for _, statement := range list {
		if d, ok := statement.(*ast.FunctionDeclaration); ok {
			m.declare(m.program.binding(d.Function.Name), m.eval(d.Function, in), in)
		}
	}
	return m.execList(list, in)
}

func (m *machine) execList(list []ast.Statement, in *scope) flow {
	for i, statement := range list {
		if f := m.exec(statement, in, nil); f.normal != m.b.True {
			return m.then(f, func() flow { return m.execList(list[i+1:], in) })
		}
	}
	return m.goesOn()
}

// exec runs a statement, which has those labels.
func (m *machine) exec(statement ast.Statement, in *scope, labels []string) flow {
	m.step(statement)
	switch s := statement.(type) {
	case nil, *ast.EmptyStatement, *ast.FunctionDeclaration, *ast.DebuggerStatement:
	case *ast.ExpressionStatement:
		m.eval(s.Expression, in)
	case *ast.LexicalDeclaration:
		m.execDeclarations(s.List, in, true)
	case *ast.VariableStatement:
		m.execDeclarations(s.List, in, false)
	case *ast.BlockStatement:
		return m.execBlock(s.List, in)
	case *ast.IfStatement:
		return m.fork(m.truthy(m.eval(s.Test, in)),
			func() flow { return m.exec(s.Consequent, in, nil) }, func() flow { return m.exec(s.Alternate, in, nil) })
	case *ast.ReturnStatement:
		if s.Argument == nil {
			return m.exitBy(token.RETURN, "", m.undefined)
		}
		return m.exitBy(token.RETURN, "", m.eval(s.Argument, in))
	case *ast.BranchStatement:
		if s.Label == nil {
			return m.exitBy(s.Token, "", nil)
		}
		return m.exitBy(s.Token, s.Label.Name.String(), nil)
	case *ast.LabelledStatement:
		label := s.Label.Name.String()
		return m.absorb(m.exec(s.Statement, in, append(slices.Clip(labels), label)), token.BREAK, label)
	case *ast.ThrowStatement:
		m.throwIf(m.b.True, "the program throws on every row; remove the throw, or put it under a condition")
	case *ast.TryStatement:
		return m.execTry(s, in)
	case *ast.SwitchStatement:
		return m.execSwitch(s, in)
	case *ast.ForOfStatement, *ast.ForInStatement, *ast.ForStatement, *ast.WhileStatement, *ast.DoWhileStatement:
		return m.execLoop(s, &scope{outer: in}, append(slices.Clip(labels), ""))
	default:
		refuse("a class cannot be declared inside a loop over rows; use plain objects")
	}
	return m.goesOn()
}

func (m *machine) execDeclarations(list []*ast.Binding, in *scope, lexical bool) {
	for _, declarator := range list {
		if declarator.Initializer != nil {
			m.bind(declarator.Target, m.eval(declarator.Initializer, in), in, true)
		} else if lexical {
			m.bind(declarator.Target, m.undefined, in, true)
		}
	}
}

// execTry accepts a catch clause only where it could never run.
func (m *machine) execTry(s *ast.TryStatement, in *scope) flow {
	outer := m.thrown
	m.thrown = m.newSlot(m.b.False)
	f := m.execBlock(s.Body.List, in)
	if m.thrown.value != m.b.False || s.Finally != nil {
		m.at = s.Try
		refuse("try cannot catch an error on a row; test for null with ?. or != null instead")
	}
	m.thrown = outer
	return f
}

func (m *machine) execSwitch(s *ast.SwitchStatement, outer *scope) flow {
	subject := m.eval(s.Discriminant, outer)
	from := func(first int) flow {
		var list []ast.Statement
		for _, clause := range s.Body[first:] {
			list = append(list, clause.Consequent...)
		}
		return m.absorb(m.execBlock(list, outer), token.BREAK, "")
	}
	var try func(i int) flow
	try = func(i int) flow {
		switch {
		case i == len(s.Body) && s.Default >= 0:
			return from(s.Default)
		case i == len(s.Body):
			return m.goesOn()
		case s.Body[i].Test == nil:
			return try(i + 1)
		}
		return m.fork(m.equal("===", subject, m.eval(s.Body[i].Test, outer)), func() flow { return from(i) }, func() flow { return try(i + 1) })
	}
	return try(0)
}
