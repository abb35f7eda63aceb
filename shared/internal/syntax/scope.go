package syntax

import (
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
)

// A Kind is the way in which a name was declared.
type Kind uint8

// The kinds of binding.
const (
	Var Kind = iota
	Let
	Const
	Param
	Function  // a declaration, or a function expression's own name
	Class     // a declaration, or a class's own name as its body sees it
	Catch     // a name in the parameter of a catch clause
	Arguments // the implicit "arguments" of a function that is not an arrow
)

// A Binding is one variable.
type Binding struct {
	Name string
	Kind Kind
	// Scope holds the variable: a function (also for the top level of its body), a static
	// block, a block, a loop, a switch, a catch clause, or a class (for its own name).
	Scope ast.Node
	// Pos is where it is first declared.
	Pos file.Idx
	// Reassigned is set if anything writes it besides one run of one declaration.
	Reassigned bool

	depth       int      // of its scope, among those that were open
	hides       *Binding // the outer variable of the same name
	initialized bool     // a declaration gives it a value
}

// scopes holds the variables in sight. One map serves all open scopes,
// so the cost of a look-up does not grow with nesting.
type scopes struct {
	visible  map[string]*Binding
	declared []*Binding
	open     []openScope
}

type openScope struct {
	node  ast.Node
	first int // its first variable in declared
}

func (s *scopes) enter(node ast.Node) {
	s.open = append(s.open, openScope{node, len(s.declared)})
}

func (s *scopes) leave() {
	first := s.open[len(s.open)-1].first
	for _, b := range s.declared[first:] {
		s.visible[b.Name] = b.hides
	}
	s.declared, s.open = s.declared[:first], s.open[:len(s.open)-1]
}

// add makes a variable in the innermost scope.
func (s *scopes) add(name string, kind Kind, pos file.Idx) *Binding {
	b := &Binding{
		Name: name, Kind: kind, Pos: pos, Scope: s.open[len(s.open)-1].node,
		depth: len(s.open), hides: s.visible[name], initialized: kind != Var,
	}
	s.visible[name] = b
	s.declared = append(s.declared, b)
	return b
}

// Targets calls f for each variable or member that an assignment to, or a declaration of,
// pattern writes. A pattern that is a plain name or member is its own target.
func Targets(pattern ast.Node, f func(ast.Node)) {
	inner := func(n ast.Node) { Targets(n, f) }
	switch n := pattern.(type) {
	case nil:
	case *ast.ArrayPattern, *ast.ObjectPattern, *ast.ParameterList:
		children(n, inner)
	case *ast.Binding:
		inner(n.Target)
	case *ast.AssignExpression:
		inner(n.Left)
	case *ast.PropertyKeyed:
		inner(n.Value)
	case *ast.PropertyShort:
		f(&n.Name)
	default:
		f(n)
	}
}
