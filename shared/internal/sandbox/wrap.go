package sandbox

import (
	"slices"

	"github.com/dop251/goja/ast"

	"github.com/liop/liop/shared/internal/syntax"
)

// variadic are the built-in methods that runtime.js can call with any number of arguments.
var variadic = []string{"max", "min", "hypot", "assign", "push", "concat", "fromCharCode"}

// wrap makes a function of the program, on the same lines.
func wrap(program *syntax.Tree) string {
	return `(function(env){"use strict";` + widenSpreads(program) +
		"\n;if(typeof liop_main===\"function\")return liop_main(env)})"
}

// widenSpreads sends calls such as Math.max(...ages) through runtime.js.
func widenSpreads(program *syntax.Tree) string {
	edits := program.Edits()
	syntax.Walk(program.Body, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpression)
		if !ok || !slices.ContainsFunc(call.ArgumentList, isSpread) {
			return true
		}
		switch callee := call.Callee.(type) {
		case *ast.Identifier:
			edits.Insert(call.LeftParenthesis, ".apply")
			edits.Insert(call.LeftParenthesis+1, "void 0,[")
		case *ast.DotExpression:
			name := callee.Identifier
			if _, super := callee.Left.(*ast.SuperExpression); super || !slices.Contains(variadic, name.Name.String()) {
				return true
			}
			edits.Replace(name.Idx0(), name.Idx1(), "$liopCall")
			edits.Insert(call.LeftParenthesis+1, `"`+name.Name.String()+`",[`)
		default:
			return true
		}
		edits.Insert(call.RightParenthesis, "]")
		return true
	})
	return edits.Apply()
}

func isSpread(e ast.Expression) bool {
	_, ok := e.(*ast.SpreadElement)
	return ok
}
