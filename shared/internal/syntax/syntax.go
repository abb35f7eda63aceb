// Package syntax reads a caller's program, the body of a strict function of env,
// into goja's syntax tree and resolves each name to its declaration.
// Start at [Parse]; [Walk] visits the tree.
package syntax

import (
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
)

// DefaultNesting is the nesting limit of a caller that gives none.
const DefaultNesting = 200

// goja reads whole scripts, so the body is wrapped in a function.
const (
	wrapperOpen  = "(function(env){\n"
	wrapperClose = "\n})"
)

// A Tree is a parsed program. It is shared between calls and must not be changed.
type Tree struct {
	// Source is the text given to Parse.
	Source string
	// Function is the function of env whose body is the program.
	// It is the Scope of env and of the top-level declarations.
	Function *ast.FunctionLiteral
	Body     *ast.BlockStatement

	bindings map[file.Idx]*Binding
}

// Parse reads body. Its error is a *protocol.Refusal that points at a line of body:
// ErrLimit if it nests deeper than maxNesting (0: DefaultNesting), else ErrInvalid.
// No path of the tree is longer than five nodes for each level of maxNesting,
// so a caller may recurse over it.
func Parse(body string, maxNesting int) (*Tree, error) {
	if maxNesting <= 0 {
		maxNesting = DefaultNesting
	}
	if f := screen(body, maxNesting); f != nil {
		return nil, f.refusal(body)
	}
	t := &Tree{Source: body}
	if f := t.parse(maxNesting); f != nil {
		return nil, f.refusal(body)
	}
	if f := t.resolve(maxNesting); f != nil {
		return nil, f.refusal(body)
	}
	return t, nil
}

func (t *Tree) parse(maxNesting int) (f *fault) {
	defer func() {
		// goja reads on after an error, over a half-built tree, and must not take the node down.
		if recover() != nil {
			f = invalid(0, "the program is malformed; send plain JavaScript")
		}
	}()
	program, late, err := parseWithin(parseDeadline, wrapperOpen+t.Source+wrapperClose)
	if late {
		return limit(0, "the program takes too long to parse; check its syntax, and nest fewer arrow functions")
	}
	if err != nil {
		return t.explain(err, maxNesting)
	}
	if first, ok := program.Body[0].(*ast.ExpressionStatement); ok && len(program.Body) == 1 {
		t.Function, _ = first.Expression.(*ast.FunctionLiteral)
	}
	if t.Function == nil {
		return invalid(0, `the program closes a "}" that it did not open; remove it`)
	}
	t.Body = t.Function.Body
	return nil
}

// Offset returns the byte offset in Source of a position in the tree.
// The positions of Function's own brackets fall on the ends of Source.
func (t *Tree) Offset(at file.Idx) int {
	return min(max(int(at)-1-len(wrapperOpen), 0), len(t.Source))
}

// Line returns the line of Source, from 1, of a position in the tree.
func (t *Tree) Line(at file.Idx) int { return LineAt(t.Source, t.Offset(at)) }

// LineAt returns the line, from 1, of a byte offset in text.
func LineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// Binding returns the declaration that id uses or makes. It is nil for a free name,
// and for what is not a variable: a label, or the name after a dot.
func (t *Tree) Binding(id *ast.Identifier) *Binding { return t.bindings[id.Idx] }
