package syntax

import "github.com/dop251/goja/ast"

// Walk calls visit for n and, if it returns true, for every node under n, in source order.
// Each *ast.Identifier that it visits is a variable: labels and the names after dots are
// left to the nodes that hold them, as is the text of a template.
func Walk(n ast.Node, visit func(ast.Node) bool) {
	var step func(ast.Node)
	step = func(n ast.Node) {
		if n != nil && visit(n) {
			children(n, step)
		}
	}
	step(n)
}

func each[N ast.Node](nodes []N, f func(ast.Node)) {
	for _, n := range nodes {
		f(n)
	}
}

// children calls f for each child of n, with nil for some that are absent.
func children(n ast.Node, f func(ast.Node)) {
	switch n := n.(type) {
	case *ast.ArrayLiteral:
		each(n.Value, f)
	case *ast.ArrayPattern:
		each(n.Elements, f)
		f(n.Rest)
	case *ast.ArrowFunctionLiteral:
		f(n.ParameterList)
		f(n.Body)
	case *ast.AssignExpression:
		f(n.Left)
		f(n.Right)
	case *ast.AwaitExpression:
		f(n.Argument)
	case *ast.BinaryExpression:
		f(n.Left)
		f(n.Right)
	case *ast.Binding:
		f(n.Target)
		f(n.Initializer)
	case *ast.BlockStatement:
		each(n.List, f)
	case *ast.BracketExpression:
		f(n.Left)
		f(n.Member)
	case *ast.CallExpression:
		f(n.Callee)
		each(n.ArgumentList, f)
	case *ast.CaseStatement:
		f(n.Test)
		each(n.Consequent, f)
	case *ast.CatchStatement:
		f(n.Parameter)
		f(n.Body)
	case *ast.ClassDeclaration:
		f(n.Class)
	case *ast.ClassLiteral:
		if n.Name != nil {
			f(n.Name)
		}
		f(n.SuperClass)
		each(n.Body, f)
	case *ast.ClassStaticBlock:
		f(n.Block)
	case *ast.ConditionalExpression:
		f(n.Test)
		f(n.Consequent)
		f(n.Alternate)
	case *ast.DoWhileStatement:
		f(n.Body)
		f(n.Test)
	case *ast.DotExpression:
		f(n.Left)
	case *ast.ExpressionBody:
		f(n.Expression)
	case *ast.ExpressionStatement:
		f(n.Expression)
	case *ast.FieldDefinition:
		f(n.Key)
		f(n.Initializer)
	case *ast.ForDeclaration:
		f(n.Target)
	case *ast.ForInStatement:
		f(n.Into)
		f(n.Source)
		f(n.Body)
	case *ast.ForIntoExpression:
		f(n.Expression)
	case *ast.ForIntoVar:
		f(n.Binding)
	case *ast.ForLoopInitializerExpression:
		f(n.Expression)
	case *ast.ForLoopInitializerLexicalDecl:
		f(&n.LexicalDeclaration)
	case *ast.ForLoopInitializerVarDeclList:
		each(n.List, f)
	case *ast.ForOfStatement:
		f(n.Into)
		f(n.Source)
		f(n.Body)
	case *ast.ForStatement:
		f(n.Initializer)
		f(n.Test)
		f(n.Update)
		f(n.Body)
	case *ast.FunctionDeclaration:
		f(n.Function)
	case *ast.FunctionLiteral:
		if n.Name != nil {
			f(n.Name)
		}
		f(n.ParameterList)
		f(n.Body)
	case *ast.IfStatement:
		f(n.Test)
		f(n.Consequent)
		f(n.Alternate)
	case *ast.LabelledStatement:
		f(n.Statement)
	case *ast.LexicalDeclaration:
		each(n.List, f)
	case *ast.MethodDefinition:
		f(n.Key)
		f(n.Body)
	case *ast.NewExpression:
		f(n.Callee)
		each(n.ArgumentList, f)
	case *ast.ObjectLiteral:
		each(n.Value, f)
	case *ast.ObjectPattern:
		each(n.Properties, f)
		f(n.Rest)
	case *ast.Optional:
		f(n.Expression)
	case *ast.OptionalChain:
		f(n.Expression)
	case *ast.ParameterList:
		each(n.List, f)
		f(n.Rest)
	case *ast.PrivateDotExpression:
		f(n.Left)
	case *ast.PropertyKeyed:
		f(n.Key)
		f(n.Value)
	case *ast.PropertyShort:
		f(&n.Name)
		f(n.Initializer)
	case *ast.ReturnStatement:
		f(n.Argument)
	case *ast.SequenceExpression:
		each(n.Sequence, f)
	case *ast.SpreadElement:
		f(n.Expression)
	case *ast.SwitchStatement:
		f(n.Discriminant)
		each(n.Body, f)
	case *ast.TemplateLiteral:
		f(n.Tag)
		each(n.Expressions, f)
	case *ast.ThrowStatement:
		f(n.Argument)
	case *ast.TryStatement:
		f(n.Body)
		if n.Catch != nil {
			f(n.Catch)
		}
		if n.Finally != nil {
			f(n.Finally)
		}
	case *ast.UnaryExpression:
		f(n.Operand)
	case *ast.VariableStatement:
		each(n.List, f)
	case *ast.WhileStatement:
		f(n.Test)
		f(n.Body)
	case *ast.WithStatement:
		f(n.Object)
		f(n.Body)
	case *ast.YieldExpression:
		f(n.Argument)
	}
}
