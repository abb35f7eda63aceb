package syntax

import (
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/token"
)

// nodesPerLevel turns the nesting limit into a height of tree. One bracket is up to
// four nodes, and the rest leaves room for long sums, call chains and else-if ladders.
const nodesPerLevel = 5

// A resolver ties each name to its variable, and applies the rules of strict mode that goja's parser leaves out.
type resolver struct {
	scopes
	tree       *Tree
	visit      func(ast.Node) // the method node, bound once
	fault      *fault
	maxNesting int
	height     int
	body       frame
}

// A frame is what the resolver knows of the function that it is in.
type frame struct {
	depth int // of the scope that holds its vars
	loops int
}

func (t *Tree) resolve(maxNesting int) *fault {
	t.bindings = make(map[file.Idx]*Binding, min(len(t.Source)/8, 1024))
	r := &resolver{tree: t, maxNesting: maxNesting}
	r.scopes = scopes{visible: map[string]*Binding{}, declared: make([]*Binding, 0, 16), open: make([]openScope, 0, 8)}
	r.visit = r.node
	r.node(t.Function)
	return r.fault
}

func (r *resolver) fail(at file.Idx, format string, args ...any) {
	if r.fault == nil {
		r.fault = invalid(r.tree.Offset(at), format, args...)
		r.fault.exact = true
	}
}

func (r *resolver) node(n ast.Node) {
	if n == nil || r.fault != nil {
		return
	}
	if r.height > nodesPerLevel*r.maxNesting {
		r.fault = tooDeep(r.tree.Offset(n.Idx0()), r.maxNesting)
		return
	}
	r.height++
	r.checkStrict(n)
	r.bind(n)
	r.height--
}

func (r *resolver) bind(n ast.Node) {
	switch n := n.(type) {
	case *ast.Identifier:
		if b := r.visible[n.Name.String()]; b != nil {
			r.tree.bindings[n.Idx] = b
		}
	case *ast.FunctionDeclaration:
		r.function(n.Function, n.Function.ParameterList, n.Function.Body, n.Function.DeclarationList)
	case *ast.FunctionLiteral:
		r.enter(n)
		if n.Name != nil {
			r.declare(n.Name, Function)
		}
		r.function(n, n.ParameterList, n.Body, n.DeclarationList)
		r.leave()
	case *ast.ArrowFunctionLiteral:
		r.function(n, n.ParameterList, n.Body, n.DeclarationList)
	case *ast.ClassStaticBlock:
		r.function(n, &ast.ParameterList{}, n.Block, n.DeclarationList)
	case *ast.ClassLiteral:
		r.class(n)
	case *ast.BlockStatement:
		r.enter(n)
		r.hoist(n.List)
		each(n.List, r.visit)
		r.leave()
	case *ast.SwitchStatement:
		r.node(n.Discriminant)
		r.enter(n)
		for _, c := range n.Body {
			r.hoist(c.Consequent)
		}
		each(n.Body, r.visit)
		r.leave()
	case *ast.CatchStatement:
		r.enter(n)
		r.declare(n.Parameter, Catch)
		children(n, r.visit)
		r.leave()
	case *ast.ForStatement, *ast.ForInStatement, *ast.ForOfStatement, *ast.WhileStatement, *ast.DoWhileStatement:
		r.enter(n)
		r.body.loops++
		children(n, r.visit)
		r.body.loops--
		r.leave()
	case *ast.ForLoopInitializerLexicalDecl:
		r.declareLexical(&n.LexicalDeclaration)
		children(n, r.visit)
	case *ast.ForDeclaration:
		r.declare(n.Target, lexicalKind(n.IsConst))
		children(n, r.visit)
	case *ast.ForIntoVar:
		r.variable(n.Binding, true)
	case *ast.ForLoopInitializerVarDeclList:
		r.body.loops-- // the head of a loop runs once
		r.variables(n.List)
		r.body.loops++
	case *ast.VariableStatement:
		r.variables(n.List)
	case *ast.ArrayPattern, *ast.ObjectPattern:
		children(n, r.element)
	default:
		children(n, r.visit)
		r.markWritten(Written(n))
	}
}

// element visits a part of a pattern. goja gives a default value the form of an assignment, which it is not.
func (r *resolver) element(n ast.Node) {
	switch n := n.(type) {
	case *ast.AssignExpression:
		children(n, r.visit)
	case *ast.PropertyKeyed:
		r.node(n.Key)
		r.element(n.Value)
	default:
		r.node(n)
	}
}

// Written returns the name, member or pattern that n assigns to, or nil if n is no assignment.
// A default value in a pattern has the form of one.
func Written(n ast.Node) ast.Node {
	switch n := n.(type) {
	case *ast.AssignExpression:
		return n.Left
	case *ast.ForIntoExpression:
		return n.Expression
	case *ast.UnaryExpression:
		if n.Operator == token.INCREMENT || n.Operator == token.DECREMENT {
			return n.Operand
		}
	}
	return nil
}

func (r *resolver) markWritten(pattern ast.Node) {
	if pattern == nil || r.fault != nil {
		return
	}
	Targets(pattern, func(target ast.Node) {
		if id, ok := target.(*ast.Identifier); ok {
			r.checkWritable(id)
			if b := r.tree.Binding(id); b != nil {
				b.Reassigned = true
			}
		}
	})
}

func (r *resolver) function(n ast.Node, params *ast.ParameterList, body ast.Node, vars []*ast.VariableDeclaration) {
	outer := r.body
	r.enter(n)
	if _, ok := n.(*ast.FunctionLiteral); ok {
		r.add("arguments", Arguments, n.Idx0())
	}
	r.declare(params, Param)
	r.node(params)
	// Default values cannot see the body's variables, which then have a scope of their own.
	separate := hasExpressions(params)
	if separate {
		r.enter(n)
	}
	r.body = frame{depth: len(r.open)}
	for _, v := range vars {
		for _, b := range v.List {
			r.declare(b, Var)
		}
	}
	if block, ok := body.(*ast.BlockStatement); ok {
		r.hoist(block.List)
		each(block.List, r.visit)
	} else {
		r.node(body)
	}
	if separate {
		r.leave()
	}
	r.leave()
	r.body = outer
}

func hasExpressions(params *ast.ParameterList) (found bool) {
	Walk(params, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Binding:
			found = found || n.Initializer != nil
		case *ast.PropertyShort:
			found = found || n.Initializer != nil
		case *ast.PropertyKeyed:
			found = found || n.Computed
		case *ast.AssignExpression:
			found = true
		}
		return !found
	})
	return found
}

func (r *resolver) class(n *ast.ClassLiteral) {
	r.enter(n)
	if n.Name != nil {
		if r.tree.Binding(n.Name) == nil {
			r.declare(n.Name, Class)
		} else { // a declaration: its name stands for the outer variable
			r.add(n.Name.Name.String(), Class, n.Name.Idx)
		}
	}
	r.node(n.SuperClass)
	each(n.Body, r.visit)
	r.leave()
}

// hoist declares what a list of statements adds to its scope, before any of it runs.
func (r *resolver) hoist(list []ast.Statement) {
	for _, s := range list {
		switch s := s.(type) {
		case *ast.LexicalDeclaration:
			r.declareLexical(s)
		case *ast.FunctionDeclaration:
			r.declare(s.Function.Name, Function)
		case *ast.ClassDeclaration:
			r.declare(s.Class.Name, Class)
		}
	}
}

func lexicalKind(constant bool) Kind {
	if constant {
		return Const
	}
	return Let
}

func (r *resolver) declareLexical(d *ast.LexicalDeclaration) {
	for _, b := range d.List {
		if d.Token == token.CONST && b.Initializer == nil {
			r.fail(b.Idx0(), "a const needs a value; give it one, or use let")
		}
		r.declare(b, lexicalKind(d.Token == token.CONST))
	}
}

func (r *resolver) declare(pattern ast.Node, kind Kind) {
	Targets(pattern, func(target ast.Node) {
		id, ok := target.(*ast.Identifier)
		if !ok {
			r.fail(target.Idx0(), "only a name can be declared; remove the rest")
			return
		}
		r.checkName(id)
		r.checkWritable(id)
		r.tree.bindings[id.Idx] = r.declareName(id, kind)
	})
}

func (r *resolver) declareName(id *ast.Identifier, kind Kind) *Binding {
	name, depth := id.Name.String(), len(r.open)
	old := r.visible[name]
	// At the top of a function's body, a function is declared as a var is.
	likeVar := kind == Var || kind == Function && depth == r.body.depth
	switch {
	case old == nil:
	case old.depth == depth && likeVar && (old.Kind == Var || old.Kind == Param || old.Kind == Function):
		if kind == Function {
			old.Reassigned, old.initialized = old.initialized, true
			if old.Kind == Var {
				old.Kind = Function
			}
		}
		return old
	case old.depth == depth:
		r.redeclared(id, old)
		return old
	case old.depth == depth-1 && r.isBodyOf(old) && !likeVar:
		r.redeclared(id, old)
	case old.depth == depth-1 && r.isBodyOf(old):
		// It starts with the parameter's value, so its declaration is not all that writes it.
		b := r.add(name, kind, id.Idx)
		b.Reassigned = kind == Var
		return b
	}
	return r.add(name, kind, id.Idx)
}

// isBodyOf reports whether b is a parameter of the function or catch clause whose body is the innermost scope.
func (r *resolver) isBodyOf(b *Binding) bool {
	scope := r.open[len(r.open)-1].node
	if clause, ok := b.Scope.(*ast.CatchStatement); ok {
		return scope == clause.Body
	}
	return b.Kind == Param && scope == b.Scope
}

func (r *resolver) redeclared(id *ast.Identifier, old *Binding) {
	if old.Kind == Param && old.Scope == r.tree.Function {
		r.fail(id.Idx, `"env" is already declared, as the program's parameter; use it as it is, or choose another name`)
	}
	r.fail(max(id.Idx, old.Pos), "%.40q is already declared; rename one of the two", old.Name)
}

func (r *resolver) variables(list []*ast.Binding) {
	for _, b := range list {
		r.variable(b, b.Initializer != nil)
	}
}

// variable visits one declarator of a var statement, whose names are already hoisted.
func (r *resolver) variable(declarator *ast.Binding, assigns bool) {
	r.node(declarator)
	if r.fault != nil {
		return
	}
	Targets(declarator, func(target ast.Node) {
		id := target.(*ast.Identifier) // declare has refused anything else
		b := r.tree.Binding(id)
		for inner := b; inner.depth > r.body.depth; inner = inner.hides {
			// A var may pass only a catch clause's plain parameter on its way up.
			if clause, ok := inner.Scope.(*ast.CatchStatement); !ok || clause.Parameter.Idx0() != inner.Pos {
				r.redeclared(id, inner)
			}
		}
		if assigns {
			b.Reassigned = b.Reassigned || b.initialized || r.body.loops > 0
			b.initialized = true
		}
	})
}
