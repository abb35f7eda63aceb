package lift

import (
	"slices"
	"strconv"

	"github.com/dop251/goja/ast"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/syntax"
	"github.com/liop/liop/shared/protocol"
)

// The two names that are captured like variables, though nothing declares them.
var (
	thisBinding    = &syntax.Binding{Name: "this"}
	recordsBinding = &syntax.Binding{Name: "records"}
)

type scope struct {
	bindings []*syntax.Binding
	slots    []*slot
	outer    *scope
}

func (s *scope) add(binding *syntax.Binding, variable *slot) {
	s.bindings, s.slots = append(s.bindings, binding), append(s.slots, variable)
}

func (s *scope) find(binding *syntax.Binding) *slot {
	for ; s != nil; s = s.outer {
		if i := slices.Index(s.bindings, binding); i >= 0 {
			return s.slots[i]
		}
	}
	if binding.Kind == syntax.Arguments {
		refuse("arguments cannot be used on a row; name the parameters, or use ...rest")
	}
	panic(refusal(protocol.ErrThrown, "%s is used before it has a value; declare it earlier", binding.Name))
}

func (m *machine) declare(binding *syntax.Binding, v value, in *scope) {
	if i := slices.Index(in.bindings, binding); i >= 0 {
		m.assign(in.slots[i], v)
		return
	}
	variable := m.newSlot(v)
	variable.binding = binding
	in.add(binding, variable)
}

// bind declares or assigns a name, a member or a pattern.
func (m *machine) bind(target ast.Expression, v value, in *scope, declares bool) {
	switch t := target.(type) {
	case *ast.Identifier:
		switch binding := m.program.binding(t); {
		case binding == nil || !declares && binding.Kind == syntax.Const:
			panic(refusal(protocol.ErrThrown, "%s cannot be assigned; declare it with let", t.Name))
		case declares && binding.Kind != syntax.Var:
			m.declare(binding, v, in)
		default:
			m.write(in.find(binding), v)
		}
	case *ast.AssignExpression:
		m.bind(t.Left, m.orDefault(v, t.Right, in), in, declares)
	case *ast.ArrayPattern:
		list := m.list(v)
		for i, element := range t.Elements {
			if c, ok := v.(*cell); ok && element != nil {
				m.bind(element, m.child(c, m.b.Text(strconv.Itoa(i))), in, declares)
			} else if element != nil {
				m.bind(element, m.item(list, m.b.Number(float64(i))), in, declares)
			}
		}
		if t.Rest != nil {
			m.bind(t.Rest, m.slice(list, m.b.Number(float64(len(t.Elements))), m.undefined), in, declares)
		}
	case *ast.ObjectPattern:
		m.bindProperties(t, v, in, declares)
	default:
		m.member(target, in, func(owner value, key *plan.Expr) value { m.set(owner, key, v); return nil })
	}
}

func (m *machine) bindProperties(t *ast.ObjectPattern, v value, in *scope, declares bool) {
	var taken []*plan.Expr
	for _, property := range t.Properties {
		switch p := property.(type) {
		case *ast.PropertyShort:
			m.step(p)
			taken = append(taken, m.b.Text(p.Name.Name.String()))
			m.bind(&p.Name, m.orDefault(m.get(v, taken[len(taken)-1]), p.Initializer, in), in, declares)
		case *ast.PropertyKeyed:
			taken = append(taken, m.text(m.eval(p.Key, in)))
			m.bind(p.Value, m.get(v, taken[len(taken)-1]), in, declares)
		}
	}
	if t.Rest != nil {
		rest := m.newObject(plainClass)
		for _, key := range m.ownKeys(v) {
			if !slices.Contains(taken, m.b.Const(key)) {
				m.define(rest, key, m.get(v, m.b.Const(key)))
			}
		}
		m.bind(t.Rest, rest, in, declares)
	}
}

func (m *machine) orDefault(v value, fallback ast.Expression, in *scope) value {
	if fallback == nil {
		return v
	}
	return m.branch(m.equal("===", v, m.undefined), func() value { return m.eval(fallback, in) }, func() value { return v })
}

// call calls a function.
func (m *machine) call(f, this value, args []value) value {
	return m.cases(f, func(f value) value {
		switch f := f.(type) {
		case *closure:
			return m.callClosure(f, this, args)
		case builtin:
			return m.callBuiltin(string(f), args)
		}
		m.throwIf(m.b.True, "TypeError: not a function; check the name that is called")
		return m.undefined
	})
}

func (m *machine) callClosure(f *closure, this value, args []value) value {
	if m.calls++; m.calls > maxCalls {
		refuse("a function of a row recurses too deeply; use a loop")
	}
	caller := m.at
	params, body, variables := parts(f.node)
	in := &scope{outer: f.scope}
	if literal, ok := f.node.(*ast.FunctionLiteral); ok {
		in.add(thisBinding, m.newSlot(this))
		if literal.Name != nil && m.program.binding(literal.Name).Scope == f.node {
			m.declare(m.program.binding(literal.Name), f, in)
		}
	}
	for i, param := range params.List {
		if _, unknown := m.arg(args, i).(spread); unknown {
			refuse("a list of unknown length is spread into a function's arguments; pass the list itself")
		}
		m.bind(param.Target, m.orDefault(m.arg(args, i), param.Initializer, in), in, true)
	}
	if params.Rest != nil {
		m.bind(params.Rest, m.newArrayOf(args[min(len(args), len(params.List)):]), in, true)
	}
	for _, declaration := range variables {
		for _, declarator := range declaration.List {
			syntax.Targets(declarator, func(name ast.Node) {
				if binding := m.program.binding(name.(*ast.Identifier)); binding.Kind == syntax.Var {
					m.declare(binding, m.undefined, in)
				}
			})
		}
	}
	var result value
	if block, ok := body.(*ast.BlockStatement); ok {
		result = m.returned(m.execBlock(block.List, in))
	} else {
		result = m.eval(body.(*ast.ExpressionBody).Expression, in)
	}
	m.calls, m.at = m.calls-1, caller
	return result
}

func parts(function ast.Node) (*ast.ParameterList, ast.Node, []*ast.VariableDeclaration) {
	switch f := function.(type) {
	case *ast.FunctionLiteral:
		if !f.Async && !f.Generator {
			return f.ParameterList, f.Body, f.DeclarationList
		}
	case *ast.ArrowFunctionLiteral:
		if !f.Async {
			return f.ParameterList, f.Body, f.DeclarationList
		}
	}
	refuse("an async function or a generator cannot run on rows; use a plain function")
	return nil, nil, nil
}

// takes reports whether a callback may read its argument number i.
func takes(f value, i int) bool {
	if c, ok := f.(*closure); ok {
		params, _, _ := parts(c.node)
		return len(params.List) > i || params.Rest != nil
	}
	return f == builtin("parseInt")
}

func (m *machine) returned(f flow) value {
	var result value
	if f.normal != m.b.False {
		result = m.b.Const(prim.UndefinedValue)
	}
	for _, e := range slices.Backward(f.exits) {
		result = m.merge(e.when, e.value, result)
	}
	if result == nil {
		return m.undefined
	}
	return result
}
