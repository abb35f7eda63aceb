package lift

import (
	"slices"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/syntax"
)

// A counter is the variable of a loop such as `for (…; i < limit; i++)`, which the body leaves alone.
type counter struct {
	binding       *syntax.Binding
	limit         ast.Expression
	up, inclusive bool
}

func (p *Program) counting(loop *ast.ForStatement) *counter {
	test, ok := loop.Test.(*ast.BinaryExpression)
	if !ok {
		return nil
	}
	name, ok := test.Left.(*ast.Identifier)
	updated, both := syntax.Written(loop.Update).(*ast.Identifier)
	if !ok || !both || p.binding(name) == nil || p.binding(name) != p.binding(updated) {
		return nil
	}
	c := &counter{binding: p.binding(name), limit: test.Right, inclusive: test.Operator == token.LESS_OR_EQUAL || test.Operator == token.GREATER_OR_EQUAL}
	c.up = test.Operator == token.LESS || test.Operator == token.LESS_OR_EQUAL
	if !c.up && !c.inclusive && test.Operator != token.GREATER {
		return nil
	}
	step, sign := token.DECREMENT, token.MINUS
	if c.up {
		step, sign = token.INCREMENT, token.PLUS
	}
	switch update := loop.Update.(type) {
	case *ast.UnaryExpression:
		ok = update.Operator == step
	case *ast.AssignExpression:
		one, isNumber := update.Right.(*ast.NumberLiteral)
		ok = update.Operator == sign && isNumber && one.Literal == "1"
	}
	syntax.Walk(loop.Body, func(node ast.Node) bool {
		if written := syntax.Written(node); written != nil {
			syntax.Targets(written, func(target ast.Node) {
				id, isName := target.(*ast.Identifier)
				ok = ok && (!isName || p.binding(id) != c.binding)
			})
		}
		return ok
	})
	if !ok || p.mentions(c.limit, c.binding) {
		return nil
	}
	return c
}

// isTemporary reports whether a variable is only ever read within the loop or
// function that last wrote it, like a `var` in a loop's body.
func (p *Program) isTemporary(binding *syntax.Binding) bool {
	if temporary, known := p.temporary[binding]; known {
		return temporary
	}
	var regions []ast.Node
	var writtenIn ast.Node
	temporary := true
	var visit func(node ast.Node) bool
	write := func(target, value ast.Node) bool {
		syntax.Walk(value, visit)
		syntax.Targets(target, func(name ast.Node) {
			if id, ok := name.(*ast.Identifier); !ok {
				syntax.Walk(name, visit)
			} else if p.binding(id) == binding {
				if writtenIn = nil; len(regions) > 0 {
					writtenIn = regions[len(regions)-1]
				}
			}
		})
		return false
	}
	visit = func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.Identifier:
			temporary = temporary && (p.binding(n) != binding || slices.Contains(regions, writtenIn))
		case *ast.Binding:
			return write(n.Target, n.Initializer)
		case *ast.ForIntoExpression:
			return write(n.Expression, nil)
		case *ast.AssignExpression:
			return n.Operator != token.ASSIGN || write(n.Left, n.Right)
		case *ast.ForStatement, *ast.ForInStatement, *ast.ForOfStatement, *ast.WhileStatement, *ast.FunctionLiteral, *ast.ArrowFunctionLiteral:
			if node != binding.Scope && !slices.Contains(regions, node) {
				regions = append(regions, node)
				syntax.Walk(node, visit)
				regions = regions[:len(regions)-1]
				return false
			}
		}
		return temporary
	}
	syntax.Walk(binding.Scope, visit)
	if p.temporary == nil {
		p.temporary = map[*syntax.Binding]bool{}
	}
	p.temporary[binding] = temporary
	return temporary
}

// commonNames are properties of JavaScript's own objects that first programs use.
var commonNames = strings.Fields(`records params length size`)

// NeedsRehearsal reports whether the program might read a column that does not
// exist, or an identifier. If it cannot, there is nothing for a rehearsal to find.
func (p *Program) NeedsRehearsal() bool {
	var safe, unsafe []string
	var list func(shapes []*plan.Shape)
	list = func(shapes []*plan.Shape) {
		for _, shape := range shapes {
			inner := shape
			for inner.Items != nil {
				inner = inner.Items
			}
			if list(inner.Fields); inner.Identifier || shape.Identifier {
				unsafe = append(unsafe, shape.Name)
			} else {
				safe = append(safe, shape.Name)
			}
		}
	}
	list(p.schema.Columns)
	nested := slices.ContainsFunc(p.schema.Columns, func(c *plan.Shape) bool { return c.Fields != nil || c.Items != nil && c.Items.Fields != nil })
	doubtful := func(name string) bool {
		return slices.Contains(unsafe, name) || !slices.Contains(commonNames, name) && !slices.Contains(safe, name) ||
			nested && slices.Contains(safe, name) // it may be read at the wrong level
	}
	// Variables that hold what the program built are not rows.
	built := map[*syntax.Binding]bool{}
	needs := false
	var visit func(node ast.Node) bool
	visit = func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.Binding:
			if name, ok := n.Target.(*ast.Identifier); ok && !p.binding(name).Reassigned {
				built[p.binding(name)] = isBuilt(n.Initializer)
			}
		case *ast.CallExpression:
			if method, ok := n.Callee.(*ast.DotExpression); ok {
				needs = needs || isName(method.Left, "Object") && method.Identifier.Name != "groupBy"
				syntax.Walk(method.Left, visit)
				for _, argument := range n.ArgumentList {
					syntax.Walk(argument, visit)
				}
				return false
			}
		case *ast.DotExpression:
			needs = needs || doubtful(n.Identifier.Name.String())
		case *ast.BracketExpression:
			name, ok := n.Left.(*ast.Identifier)
			needs = needs || !ok || !built[p.binding(name)]
		case *ast.ObjectPattern:
			for _, property := range n.Properties {
				short, ok := property.(*ast.PropertyShort)
				needs = needs || !ok || doubtful(short.Name.Name.String())
			}
		}
		return !needs
	}
	syntax.Walk(p.tree.Body, visit)
	return needs
}

func isName(e ast.Expression, name string) bool {
	id, ok := e.(*ast.Identifier)
	return ok && id.Name.String() == name
}

func isBuilt(e ast.Expression) bool {
	switch n := e.(type) {
	case *ast.ObjectLiteral, *ast.ArrayLiteral:
		return true
	case *ast.CallExpression:
		method, ok := n.Callee.(*ast.DotExpression)
		return ok && slices.Contains([]string{"sort", "toSorted", "map", "filter", "fill", "groupBy"}, method.Identifier.Name.String())
	}
	return false
}
