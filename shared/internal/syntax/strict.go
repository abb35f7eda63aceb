package syntax

import (
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"
)

// checkStrict refuses what goja's parser accepts and a strict function may not hold.
func (r *resolver) checkStrict(n ast.Node) {
	switch n := n.(type) {
	case *ast.Identifier:
		r.checkName(n)
	case *ast.WithStatement:
		r.fail(n.With, `"with" is not allowed in strict mode; name the object at each use`)
	case *ast.NumberLiteral:
		if n.Kind != ast.NumberLiteralPlain {
			r.fail(n.Idx, "a number cannot start with 0 in strict mode; drop the 0, or write 0o for octal")
		}
	case *ast.StringLiteral:
		if n.Sloppy {
			r.fail(n.Idx, `an octal escape is not allowed in strict mode; write \x or \u, or double the backslash`)
		}
	case *ast.UnaryExpression:
		if _, ok := n.Operand.(*ast.Identifier); ok && n.Operator == token.DELETE {
			r.fail(n.Idx, "a variable cannot be deleted in strict mode; assign undefined to it")
		}
	case *ast.ObjectLiteral:
		for _, p := range n.Value {
			if short, ok := p.(*ast.PropertyShort); ok && short.Initializer != nil {
				r.fail(short.Name.Idx, `a property takes ":", not "="; write {name: value}`)
			}
		}
	case *ast.IfStatement, *ast.LabelledStatement, *ast.WhileStatement, *ast.DoWhileStatement,
		*ast.ForStatement, *ast.ForInStatement, *ast.ForOfStatement:
		children(n, func(child ast.Node) {
			switch child.(type) {
			case *ast.FunctionDeclaration, *ast.ClassDeclaration, *ast.LexicalDeclaration:
				r.fail(child.Idx0(), "a declaration cannot stand alone here; put it in braces")
			}
		})
	}
}

func (r *resolver) checkName(id *ast.Identifier) {
	switch id.Name {
	case "implements", "interface", "let", "package", "private", "protected", "public", "static", "yield":
		r.fail(id.Idx, "%q is a reserved word in strict mode; choose another name", id.Name.String())
	}
}

func (r *resolver) checkWritable(id *ast.Identifier) {
	if id.Name == "eval" || id.Name == "arguments" {
		r.fail(id.Idx, "%q cannot be declared or assigned in strict mode; choose another name", id.Name.String())
	}
}
