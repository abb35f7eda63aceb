package sandbox

import (
	"github.com/dop251/goja/ast"

	"github.com/liop/liop/shared/internal/lift"
	"github.com/liop/liop/shared/internal/syntax"
)

// wrap makes a function of the edited program, on the same lines.
func wrap(program *syntax.Tree, edits *syntax.Edits) string {
	widenSpreads(program, edits)
	return `(function(env){"use strict";` + edits.Apply() + "\n;if(typeof liop_main===\"function\")return liop_main(env)})"
}

// widenSpreads sends calls such as Math.max(...ages) through runtime.js.
func widenSpreads(program *syntax.Tree, edits *syntax.Edits) {
	syntax.Walk(program.Body, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpression)
		if !ok || !lift.Widens(call) {
			return true
		}
		if method, ok := call.Callee.(*ast.DotExpression); ok {
			name := method.Identifier
			edits.Replace(name.Idx0(), name.Idx1(), "$liopCall")
			edits.Replace(call.LeftParenthesis, call.LeftParenthesis+1, `("`+name.Name.String()+`",[`)
		} else {
			edits.Replace(call.LeftParenthesis, call.LeftParenthesis+1, ".apply(void 0,[")
		}
		edits.Insert(call.RightParenthesis, "]")
		return true
	})
}
