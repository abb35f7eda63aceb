package lift

import (
	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// primitive is JavaScript's ToPrimitive with a preference for numbers.
func (m *machine) primitive(v value) *plan.Expr { return m.toPrimitive(v, false) }

func (m *machine) number(v value) *plan.Expr { return m.b.Call("Number", m.primitive(v)) }

func (m *machine) text(v value) *plan.Expr { return m.b.Call("String", m.toPrimitive(v, true)) }

func (m *machine) toPrimitive(v value, asText bool) *plan.Expr {
	return m.exprCases(v, func(v value) *plan.Expr {
		switch v := v.(type) {
		case *plan.Expr:
			if v.Type&prim.List != 0 {
				return m.join(m.list(v), m.b.Text(","))
			} else if !v.IsReference() {
				return v
			}
		case *cell:
			return m.current(v)
		case *object:
			switch {
			case v.class == dateClass && asText:
				return m.b.Call("date.toString", m.timeOf(v))
			case v.class == dateClass:
				return m.timeOf(v)
			case v.class == arrayClass:
				return m.join(v, m.b.Text(","))
			}
		}
		refuse("a whole row, object or function is used as one value; use one of its fields")
		return nil
	})
}

// key is for a value that a Map or a Set will compare, which must not be an object.
func (m *machine) key(v value) *plan.Expr {
	return m.exprCases(v, func(v value) *plan.Expr {
		if e, ok := v.(*plan.Expr); ok && !e.IsReference() {
			return e
		}
		if c, ok := v.(*cell); ok {
			return m.current(c)
		}
		refuse("an object is used as a key of a Map or Set; use a string or a number, such as `${a}|${b}`")
		return nil
	})
}

func (m *machine) truthy(v value) *plan.Expr {
	return m.exprCases(v, func(v value) *plan.Expr {
		switch v := v.(type) {
		case *plan.Expr:
			return m.b.Truthy(v)
		case *cell:
			return m.b.Not(m.absent(v, falsyHole))
		}
		return m.b.True
	})
}

func (m *machine) nullish(v value) *plan.Expr {
	return m.exprCases(v, func(v value) *plan.Expr {
		switch v := v.(type) {
		case *plan.Expr:
			return m.b.Nullish(v)
		case *cell:
			return m.absent(v, absentHole)
		}
		return m.b.False
	})
}

func (m *machine) typeOf(v value) *plan.Expr {
	return m.exprCases(v, func(v value) *plan.Expr {
		switch v := v.(type) {
		case *plan.Expr:
			return m.b.Call("typeof", v)
		case *cell:
			return m.b.Call("typeof", m.current(v))
		case *closure:
			return m.b.Text("function")
		case builtin:
			if v != "Math" && v != "JSON" && v != "console" {
				return m.b.Text("function")
			}
		}
		return m.b.Text("object")
	})
}

// equal computes ===, == or same.
func (m *machine) equal(name string, x, y value) *plan.Expr {
	return m.exprCases(x, func(x value) *plan.Expr {
		return m.exprCases(y, func(y value) *plan.Expr {
			if e, ok := x.(*plan.Expr); ok && e.Op == plan.Const {
				return m.equalPlain(name, y, x)
			}
			return m.equalPlain(name, x, y)
		})
	})
}

func (m *machine) equalPlain(name string, x, y value) *plan.Expr {
	left, leftIsExpr := x.(*plan.Expr)
	right, rightIsExpr := y.(*plan.Expr)
	_, leftIsCell := x.(*cell)
	_, rightIsCell := y.(*cell)
	leftIsObject, rightIsObject := !leftIsExpr || left.IsReference(), !rightIsExpr || right.IsReference()
	switch {
	case rightIsExpr && right.Op == plan.Const && right.Type&prim.Nullish != 0 && !leftIsExpr:
		return m.nullish(x)
	case leftIsExpr && rightIsExpr && (!leftIsObject && !rightIsObject || right.Op == plan.Const):
		return m.b.Call(name, left, right)
	case leftIsCell || rightIsCell || name == "==" && leftIsObject != rightIsObject:
		return m.b.Call(name, m.primitive(x), m.primitive(y))
	case x == y:
		return m.b.True
	case leftIsObject && rightIsObject && (!m.isOriginal(x) || !m.isOriginal(y)):
		refuse("two rows or objects are compared with each other; compare one of their fields")
	}
	return m.b.False
}

// isOriginal reports whether a value's identity here is its identity in the program.
func (m *machine) isOriginal(v value) bool {
	o, ok := v.(*object)
	return ok && !o.frozen && o.born > m.began
}

func (m *machine) binary(operator token.Token, x, y value) *plan.Expr {
	switch operator {
	case token.STRICT_EQUAL, token.EQUAL:
		return m.equal(operator.String(), x, y)
	case token.STRICT_NOT_EQUAL:
		return m.b.Not(m.equal("===", x, y))
	case token.NOT_EQUAL:
		return m.b.Not(m.equal("==", x, y))
	case token.GREATER:
		return m.binary(token.LESS, y, x)
	case token.GREATER_OR_EQUAL:
		return m.binary(token.LESS_OR_EQUAL, y, x)
	case token.PLUS:
		return m.b.Call("+", m.toPrimitive(x, true), m.toPrimitive(y, true))
	case token.IN:
		return m.has(y, m.toPrimitive(x, true))
	case token.INSTANCEOF:
		return m.instanceOf(x, y)
	}
	return m.b.Call(operator.String(), m.primitive(x), m.primitive(y))
}

func (m *machine) instanceOf(v, constructor value) *plan.Expr {
	name, _ := constructor.(builtin)
	want, ok := map[builtin]class{"Array": arrayClass, "Map": mapClass, "Set": setClass, "Date": dateClass}[name]
	if !ok {
		refuse("instanceof works on a row only with Array, Date, Map and Set; use typeof")
	}
	return m.exprCases(v, func(v value) *plan.Expr {
		switch v := v.(type) {
		case *object:
			return m.b.Const(prim.OfBool(v.class == want))
		case *cell:
			refuse(carried)
		case *plan.Expr:
			if want == arrayClass && v.Type&prim.List != 0 {
				return m.b.Truthy(v)
			}
		}
		return m.b.False
	})
}

// constant returns a value that must not depend on the row.
func (m *machine) constant(v value, what string) prim.Value {
	e := m.primitive(v)
	if e.Op != plan.Const {
		refuse("%s must not depend on the row; use a constant", what)
	}
	return e.Value
}

// arg returns an argument, or undefined.
func (m *machine) arg(args []value, i int) value {
	if i < len(args) {
		return args[i]
	}
	return m.undefined
}

func (m *machine) plus(x *plan.Expr, n float64) *plan.Expr { return m.b.Call("+", x, m.b.Number(n)) }
