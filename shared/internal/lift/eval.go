package lift

import (
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

func (m *machine) eval(node ast.Expression, in *scope) value {
	m.step(node)
	v := m.evalNode(node, in)
	m.at = node.Idx0()
	if e, ok := v.(*plan.Expr); ok && e.Misused != "" {
		panic(plan.IdentifierRefusal(e.Misused))
	}
	if v == nil {
		return m.undefined
	}
	return v
}

func (m *machine) evalNode(node ast.Expression, in *scope) value {
	switch n := node.(type) {
	case *ast.Identifier:
		return m.evalName(n, in)
	case *ast.ThisExpression:
		return m.read(in.find(thisBinding))
	case *ast.NumberLiteral:
		switch x := n.Value.(type) {
		case int64:
			return m.b.Number(float64(x))
		case float64:
			return m.b.Number(x)
		}
	case *ast.StringLiteral:
		return m.b.Text(n.Value.String())
	case *ast.BooleanLiteral:
		return m.b.Const(prim.OfBool(n.Value))
	case *ast.NullLiteral:
		return m.b.Const(prim.NullValue)
	case *ast.RegExpLiteral:
		return pattern{n.Pattern, n.Flags}
	case *ast.TemplateLiteral:
		if n.Tag == nil {
			return m.evalTemplate(n, in)
		}
	case *ast.ArrayLiteral:
		return m.newArrayOf(m.evalList(n.Value, in))
	case *ast.ObjectLiteral:
		return m.evalObject(n, in)
	case *ast.FunctionLiteral, *ast.ArrowFunctionLiteral:
		return &closure{node: n, scope: in, born: m.tick()}
	case *ast.DotExpression, *ast.BracketExpression, *ast.CallExpression:
		return m.chain(n, in, func(v value) value { return v })
	case *ast.OptionalChain:
		return m.chain(n.Expression, in, func(v value) value { return v })
	case *ast.NewExpression:
		return m.construct(m.eval(n.Callee, in), m.evalList(n.ArgumentList, in))
	case *ast.UnaryExpression:
		return m.evalUnary(n, in)
	case *ast.BinaryExpression:
		left := m.eval(n.Left, in)
		if isLogical(n.Operator) {
			return m.logical(n.Operator, left, func() value { return m.eval(n.Right, in) })
		}
		return m.binary(n.Operator, left, m.eval(n.Right, in))
	case *ast.ConditionalExpression:
		return m.branch(m.truthy(m.eval(n.Test, in)),
			func() value { return m.eval(n.Consequent, in) }, func() value { return m.eval(n.Alternate, in) })
	case *ast.AssignExpression:
		return m.evalAssign(n, in)
	case *ast.SequenceExpression:
		var last value
		for _, e := range n.Sequence {
			last = m.eval(e, in)
		}
		return last
	}
	refuse("classes, BigInt, await, yield and tagged templates cannot be used on a row; use plain functions, objects and numbers")
	return nil
}

func (m *machine) evalName(n *ast.Identifier, in *scope) value {
	if binding := m.program.binding(n); binding != nil {
		return m.read(in.find(binding))
	}
	return m.global(n.Name.String())
}

func (m *machine) evalTemplate(n *ast.TemplateLiteral, in *scope) value {
	result := m.b.Text(n.Elements[0].Parsed.String())
	for i, e := range n.Expressions {
		part := m.text(m.eval(e, in))
		if result == m.b.Text("") {
			result = part
		} else {
			result = m.b.Call("+", result, part)
		}
		if after := n.Elements[i+1].Parsed.String(); after != "" {
			result = m.b.Call("+", result, m.b.Text(after))
		}
	}
	return result
}

// evalList evaluates arguments or an array's elements. A list of unknown length stays a spread.
func (m *machine) evalList(nodes []ast.Expression, in *scope) []value {
	values := make([]value, 0, len(nodes))
	for _, node := range nodes {
		switch n := node.(type) {
		case nil:
			values = append(values, m.undefined)
		case *ast.SpreadElement:
			values = append(values, m.spreadOut(m.eval(n.Expression, in))...)
		default:
			values = append(values, m.eval(n, in))
		}
	}
	return values
}

func (m *machine) spreadOut(v value) []value {
	list := m.list(v)
	if items, ok := m.plainItems(list); ok {
		return items
	}
	return []value{spread{list}}
}

func (m *machine) evalObject(n *ast.ObjectLiteral, in *scope) value {
	o := m.newObject(plainClass)
	for _, property := range n.Value {
		switch p := property.(type) {
		case *ast.PropertyShort:
			m.define(o, prim.OfText(p.Name.Name.String()), m.evalName(&p.Name, in))
		case *ast.SpreadElement:
			m.copyProperties(o, m.eval(p.Expression, in))
		case *ast.PropertyKeyed:
			if p.Kind == ast.PropertyKindGet || p.Kind == ast.PropertyKindSet {
				refuse("a getter or setter cannot be made for a row; use a plain property")
			}
			if key := m.toPrimitive(m.eval(p.Key, in), true); key.Op == plan.Const {
				m.define(o, key.Value, m.eval(p.Value, in))
			} else {
				o.computed = append(o.computed, computed{key, m.eval(p.Value, in)})
			}
		}
	}
	return o
}

// chain evaluates member accesses and calls, and gives the result to the rest of
// the chain, which `?.` may skip.
func (m *machine) chain(node ast.Expression, in *scope, rest func(value) value) value {
	switch n := node.(type) {
	case *ast.Optional:
		return m.chain(n.Expression, in, func(v value) value {
			return m.branch(m.nullish(v), func() value { return m.undefined }, func() value { return rest(v) })
		})
	case *ast.DotExpression, *ast.BracketExpression:
		return m.member(n, in, func(owner value, key *plan.Expr) value { return rest(m.get(owner, key)) })
	case *ast.CallExpression:
		callee := n.Callee
		if optional, ok := callee.(*ast.Optional); ok && isMember(optional.Expression) {
			callee = optional.Expression // a method that is missing is refused either way
		}
		if isMember(callee) {
			return m.member(callee, in, func(owner value, key *plan.Expr) value {
				args := m.evalList(n.ArgumentList, in)
				if m.at = n.LeftParenthesis; key.Op == plan.Const {
					return rest(m.callMethod(owner, key.Value.ToString(), args))
				}
				return rest(m.call(m.get(owner, key), owner, args))
			})
		}
		return m.chain(callee, in, func(f value) value { return rest(m.call(f, m.undefined, m.evalList(n.ArgumentList, in))) })
	}
	return rest(m.eval(node, in))
}

func isMember(node ast.Node) bool {
	switch node.(type) {
	case *ast.DotExpression, *ast.BracketExpression:
		return true
	}
	return false
}

// member evaluates the two halves of a.b or a[b].
func (m *machine) member(node ast.Expression, in *scope, use func(owner value, key *plan.Expr) value) value {
	if n, ok := node.(*ast.DotExpression); ok {
		return m.chain(n.Left, in, func(owner value) value {
			m.at = n.Identifier.Idx
			return use(owner, m.b.Text(n.Identifier.Name.String()))
		})
	}
	n := node.(*ast.BracketExpression)
	return m.chain(n.Left, in, func(owner value) value { return use(owner, m.toPrimitive(m.eval(n.Member, in), true)) })
}

func isLogical(operator token.Token) bool {
	return operator == token.LOGICAL_AND || operator == token.LOGICAL_OR || operator == token.COALESCE
}

func (m *machine) logical(operator token.Token, left value, right func() value) value {
	keep := func() value { return left }
	switch operator {
	case token.LOGICAL_AND:
		return m.branch(m.truthy(left), right, keep)
	case token.LOGICAL_OR:
		return m.branch(m.truthy(left), keep, right)
	}
	return m.branch(m.nullish(left), right, keep)
}

func (m *machine) evalUnary(n *ast.UnaryExpression, in *scope) value {
	switch n.Operator {
	case token.INCREMENT, token.DECREMENT:
		by := 1.0
		if n.Operator == token.DECREMENT {
			by = -1
		}
		return m.update(n.Operand, in, func(old value, set func(value)) value {
			before := m.number(old)
			if set(m.plus(before, by)); n.Postfix {
				return before
			}
			return m.plus(before, by)
		})
	case token.DELETE:
		refuse("delete cannot be used on a row or inside a loop over rows; build a new object without the key")
	}
	switch v := m.eval(n.Operand, in); n.Operator {
	case token.NOT:
		return m.b.Not(m.truthy(v))
	case token.MINUS:
		return m.b.Call("neg", m.primitive(v))
	case token.PLUS:
		return m.number(v)
	case token.BITWISE_NOT:
		return m.b.Call("^", m.primitive(v), m.b.Number(-1))
	case token.TYPEOF:
		return m.typeOf(v)
	}
	return m.undefined
}

func (m *machine) evalAssign(n *ast.AssignExpression, in *scope) value {
	if n.Operator == token.ASSIGN {
		if isMember(n.Left) {
			return m.member(n.Left, in, func(owner value, key *plan.Expr) value {
				v := m.eval(n.Right, in)
				m.set(owner, key, v)
				return v
			})
		}
		v := m.eval(n.Right, in)
		m.bind(n.Left, v, in, false)
		return v
	}
	return m.update(n.Left, in, func(old value, set func(value)) value {
		assign := func(v value) value { set(v); return v }
		if isLogical(n.Operator) {
			return m.logical(n.Operator, old, func() value { return assign(m.eval(n.Right, in)) })
		}
		return assign(m.binary(n.Operator, old, m.eval(n.Right, in)))
	})
}

// update reads a variable or a member, and lets change write it.
func (m *machine) update(target ast.Expression, in *scope, change func(old value, set func(value)) value) value {
	if !isMember(target) {
		return change(m.eval(target, in), func(v value) { m.bind(target, v, in, false) })
	}
	return m.member(target, in, func(owner value, key *plan.Expr) value {
		return m.cases(owner, func(owner value) value {
			return change(m.get(owner, key), func(v value) { m.set(owner, key, v) })
		})
	})
}
