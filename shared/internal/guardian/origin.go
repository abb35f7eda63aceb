package guardian

import (
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/syntax"
)

// A member is a property access. Its name is empty if only a run would tell.
type member struct {
	object ast.Expression
	name   string
	at     file.Idx
}

// memberOf returns the access that n is, or the zero member.
func memberOf(n ast.Node) member {
	switch n := plain(n).(type) {
	case *ast.DotExpression:
		return member{n.Left, n.Identifier.Name.String(), n.Identifier.Idx}
	case *ast.BracketExpression:
		name, _ := constant(n.Member)
		return member{n.Left, name, n.LeftBracket}
	}
	return member{}
}

// plain strips optional chaining, and all but the last operand of a comma.
func plain(n ast.Node) ast.Node {
	switch n := n.(type) {
	case *ast.Optional:
		return plain(n.Expression)
	case *ast.OptionalChain:
		return plain(n.Expression)
	case *ast.SequenceExpression:
		return plain(n.Sequence[len(n.Sequence)-1])
	}
	return n
}

// constant returns the text of a string, a plain template, or a sum of them.
// A sum is cut short past the longest name that any rule looks for.
func constant(e ast.Expression) (string, bool) {
	const longest = 64
	switch e := e.(type) {
	case *ast.StringLiteral:
		return e.Value.String(), true
	case *ast.TemplateLiteral:
		if e.Tag == nil && len(e.Expressions) == 0 {
			return e.Elements[0].Parsed.String(), true
		}
	case *ast.BinaryExpression:
		if e.Operator != token.PLUS {
			break
		}
		if left, ok := constant(e.Left); ok {
			if right, ok := constant(e.Right); ok {
				return left[:min(len(left), longest)] + right, true
			}
		}
	}
	return "", false
}

// An origin is what the text alone tells of a value.
type origin uint8

const (
	unknown   origin = iota
	builtIn          // a free name, or some value's constructor
	prototype        // the prototype of a built-in
	function         // a function or class of the program's own
)

func (in *inspector) originOf(n ast.Node) origin {
	switch n := plain(n).(type) {
	case *ast.Identifier:
		b := in.tree.Binding(n)
		if b == nil {
			return builtIn
		}
		if b.Kind == syntax.Function || b.Kind == syntax.Class {
			return function
		}
		return in.aliases[b]
	case *ast.FunctionLiteral, *ast.ArrowFunctionLiteral, *ast.ClassLiteral:
		return function
	case *ast.CallExpression:
		if m := memberOf(n.Callee); m.name == "getPrototypeOf" && in.isReflection(m.object) {
			if len(n.ArgumentList) > 0 && in.originOf(n.ArgumentList[0]) == function {
				return function // whose constructor is that of the function
			}
			return prototype
		}
	case *ast.DotExpression, *ast.BracketExpression:
		return in.originOfMember(memberOf(n))
	}
	return unknown
}

func (in *inspector) originOfMember(m member) origin {
	switch m.name {
	case "constructor":
		if !isThis(m.object) {
			return builtIn
		}
	case "prototype":
		if in.originOf(m.object) == builtIn {
			return prototype
		}
	}
	return unknown
}

func (in *inspector) isReflection(e ast.Expression) bool {
	id, ok := plain(e).(*ast.Identifier)
	return ok && (id.Name == "Object" || id.Name == "Reflect") && in.tree.Binding(id) == nil
}

// alias notes what an assignment or declaration gives to target.
func (in *inspector) alias(target ast.Node, value ast.Expression) {
	switch target := target.(type) {
	case *ast.Identifier:
		in.note(target, in.originOf(value))
	case *ast.ObjectPattern:
		for _, p := range target.Properties {
			switch p := p.(type) {
			case *ast.PropertyShort:
				in.note(&p.Name, in.originOfMember(member{object: value, name: p.Name.Name.String()}))
			case *ast.PropertyKeyed:
				if id, ok := p.Value.(*ast.Identifier); ok {
					name, _ := constant(p.Key)
					in.note(id, in.originOfMember(member{object: value, name: name}))
				}
			}
		}
	}
}

func (in *inspector) note(id *ast.Identifier, o origin) {
	if b := in.tree.Binding(id); b != nil && o != unknown {
		if in.aliases == nil {
			in.aliases = map[*syntax.Binding]origin{}
		}
		in.aliases[b] = o
	}
}

func isThis(e ast.Expression) bool {
	_, ok := e.(*ast.ThisExpression)
	return ok
}
