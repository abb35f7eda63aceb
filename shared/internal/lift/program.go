package lift

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/syntax"
)

// A Program is a caller's program, prepared for one table.
type Program struct {
	tree   *syntax.Tree
	schema *plan.Schema
	sites  []site
	labels map[ast.Statement][]string
	// temporary is worked out on first use.
	temporary map[*syntax.Binding]bool
}

// A site is a function or a loop that the engine can hand over.
type site struct {
	node     ast.Node
	captures []*syntax.Binding
}

// Prepare adds to edits what js/views.js needs of a program, on the same lines:
//
//	r => r.age > k        r => $liop.probing ? $liop.probe(site, variables) : r.age > k
//	for (r of rows)       for (r of $liop.loop(site, variables, rows))
//	for (; i < n; i++)    for (; $liop.count(site, variables, i, n, () => [rows]) && (i < n); i++)
//	[...rows]             [...$liop.spread(rows)].$liopArray()
//	rows.length           rows.$liopLength
//
// where variables is a function that reads and writes what the site captures.
func Prepare(tree *syntax.Tree, schema *plan.Schema, edits *syntax.Edits) *Program {
	p := &Program{tree: tree, schema: schema, labels: map[ast.Statement][]string{}}
	w := &rewriter{Program: p, edits: edits, tokens: tree.Tokens(), quotesLength: quotedLength.MatchString(tree.Source)}
	syntax.Walk(tree.Body, w.visit)
	for _, closer := range slices.Backward(w.closers) { // inner ones first
		edits.Insert(closer.at, closer.text)
	}
	return p
}

func (p *Program) binding(id *ast.Identifier) *syntax.Binding {
	if binding := p.tree.Binding(id); binding != nil || id.Name != "records" {
		return binding
	}
	return recordsBinding
}

var quotedLength = regexp.MustCompile("length['\"`]")

type rewriter struct {
	*Program
	edits   *syntax.Edits
	tokens  syntax.Tokens
	closers []closer
	// quotesLength says that a computed key may be "length".
	quotesLength bool
}

type closer struct {
	at   file.Idx
	text string
}

func (w *rewriter) wrap(from, to file.Idx, before, after string) {
	w.edits.Insert(from, before)
	w.closers = append(w.closers, closer{to, after})
}

func (w *rewriter) visit(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.FunctionLiteral:
		w.edits.Insert(n.Body.LeftBrace+1, "if($liop.probing)return $liop.probe("+w.site(n, n)+");")
	case *ast.ArrowFunctionLiteral:
		if block, ok := n.Body.(*ast.BlockStatement); ok {
			w.edits.Insert(block.LeftBrace+1, "if($liop.probing)return $liop.probe("+w.site(n, n)+");")
		} else {
			arrow, _ := w.tokens.Next(n.Start, "=>")
			w.edits.Insert(arrow+2, "$liop.probing?$liop.probe("+w.site(n, n)+"):")
		}
	case *ast.LabelledStatement:
		w.labels[n.Statement] = append(slices.Clip(w.labels[n]), n.Label.Name.String())
	case *ast.ForOfStatement, *ast.ForInStatement:
		into, body := loopParts(n)
		head, _ := w.tokens.Next(n.Idx0(), "(")
		keyword, word := w.tokens.Next(head+1, "of", "in")
		end, _ := w.tokens.Next(head+1, ")")
		w.labels[n.(ast.Statement)] = append(slices.Clip(w.labels[n.(ast.Statement)]), "")
		w.wrap(keyword+2, end, fmt.Sprintf(" $liop.loop(%s,%t,(", w.site(n, into, body), word == "in"), "))")
	case *ast.ForStatement:
		w.countingLoop(n)
	case *ast.ArrayLiteral:
		if w.spreads(n.Value, n.LeftBracket) {
			w.closers = append(w.closers, closer{n.RightBracket + 1, ".$liopArray()"})
		}
	case *ast.CallExpression:
		if Widens(n) {
			w.spreads(n.ArgumentList, n.LeftParenthesis)
		}
	case *ast.DotExpression:
		if n.Identifier.Name == "length" {
			w.edits.Replace(n.Identifier.Idx0(), n.Identifier.Idx1(), "$liopLength")
		}
	case *ast.BracketExpression:
		if w.quotesLength {
			w.wrap(n.LeftBracket+1, n.RightBracket, "$liop.key((", "))")
		}
	case *ast.ObjectPattern:
		for _, property := range n.Properties {
			if short, ok := property.(*ast.PropertyShort); ok && short.Name.Name == "length" {
				w.edits.Insert(short.Idx0(), "$liopLength:")
			} else if keyed, ok := property.(*ast.PropertyKeyed); ok {
				w.lengthLiteral(keyed.Key)
			}
		}
	}
	return true
}

func (w *rewriter) lengthLiteral(key ast.Expression) {
	if literal, ok := key.(*ast.StringLiteral); ok && literal.Value == "length" {
		w.edits.Replace(literal.Idx0(), literal.Idx1(), `"$liopLength"`)
	}
}

// variadic are the built-in methods that the engine can call with any number of arguments.
var variadic = []string{"max", "min", "hypot", "assign", "push", "concat", "fromCharCode"}

// Widens reports whether a call spreads a list into what may be a variadic built-in.
func Widens(call *ast.CallExpression) bool {
	if !slices.ContainsFunc(call.ArgumentList, isSpread) {
		return false
	}
	if callee, ok := call.Callee.(*ast.DotExpression); ok {
		_, super := callee.Left.(*ast.SuperExpression)
		return !super && slices.Contains(variadic, callee.Identifier.Name.String())
	}
	_, named := call.Callee.(*ast.Identifier)
	return named
}

func isSpread(e ast.Expression) bool {
	_, ok := e.(*ast.SpreadElement)
	return ok
}

// spreads wraps the operand of each spread in a list that opens at a bracket.
func (w *rewriter) spreads(list []ast.Expression, bracket file.Idx) (found bool) {
	at := bracket + 1
	for _, e := range list {
		if isSpread(e) {
			dots, _ := w.tokens.Next(at, "...")
			at, _ = w.tokens.Next(dots, ",", "]", ")")
			w.wrap(dots+3, at, "$liop.spread(", ")")
			found = true
		}
	}
	return found
}

func (w *rewriter) countingLoop(loop *ast.ForStatement) {
	counter := w.counting(loop)
	if counter == nil || pathSource(counter.limit) == "" {
		return
	}
	inside := scopesOf(loop.Body)
	var lists []string
	syntax.Walk(loop.Body, func(node ast.Node) bool {
		if read, ok := node.(*ast.BracketExpression); ok && w.mentions(read.Member, counter.binding) {
			if list := pathSource(read.Left); list != "" && !w.mentionsAny(read.Left, inside) && !slices.Contains(lists, "()=>"+list) {
				lists = append(lists, "()=>"+list)
			}
		}
		return true
	})
	if lists == nil {
		return
	}
	head, _ := w.tokens.Next(loop.For, "(")
	first, _ := w.tokens.Next(head+1, ";")
	second, _ := w.tokens.Next(first+1, ";")
	w.labels[loop] = append(slices.Clip(w.labels[loop]), "")
	from, to := counter.binding.Name, pathSource(counter.limit)
	if !counter.up {
		from, to = to, from
	}
	// The loop runs over the indexes from `from` up to, and without, `to`.
	if counter.inclusive || !counter.up {
		to = "1+" + to
	}
	if !counter.inclusive && !counter.up {
		from = "1+" + from
	}
	w.wrap(first+1, second, fmt.Sprintf("$liop.count(%s,%s,%s,[%s])&&(", w.site(loop, loop.Test, loop.Body), from, to, strings.Join(lists, ",")), ")")
}

// pathSource returns the source of a name, a path such as env.records.length, a number,
// or one of those less a number. It is "" for anything that it would not be safe to evaluate again.
func pathSource(e ast.Expression) string {
	switch n := e.(type) {
	case *ast.Identifier:
		return n.Name.String()
	case *ast.ThisExpression:
		return "this"
	case *ast.NumberLiteral:
		return n.Literal
	case *ast.DotExpression:
		if left := pathSource(n.Left); left != "" && n.Identifier.Name == "length" {
			return "(" + left + ").$liopLength"
		} else if left != "" {
			return "(" + left + ")." + n.Identifier.Name.String()
		}
	case *ast.BracketExpression:
		if left, key := pathSource(n.Left), pathSource(n.Member); left != "" && key != "" {
			return "(" + left + ")[" + key + "]"
		}
	case *ast.BinaryExpression:
		if left, right := pathSource(n.Left), pathSource(n.Right); n.Operator == token.MINUS && left != "" && right != "" {
			return "(" + left + "-" + right + ")"
		}
	}
	return ""
}

// site registers a function or a loop, and returns its number and its variables as arguments.
func (w *rewriter) site(node ast.Node, parts ...ast.Node) string {
	inside, s := scopesOf(parts...), site{node: node}
	if _, counting := node.(*ast.ForStatement); !counting {
		inside[node] = true
	}
	for _, part := range parts {
		w.references(part, func(binding *syntax.Binding) {
			if !inside[binding.Scope] && binding.Kind != syntax.Arguments && !slices.Contains(s.captures, binding) {
				s.captures = append(s.captures, binding)
			}
		})
	}
	w.sites = append(w.sites, s)
	var access strings.Builder
	fmt.Fprintf(&access, "%d,%d,", len(w.sites)-1, len(s.captures))
	if s.captures == nil {
		return access.String() + "0"
	}
	// Called with one argument it reads a variable. With three it writes one, and returns whether it could.
	access.WriteString("($liopI,$liopW,$liopV)=>{switch($liopI){")
	for i, binding := range s.captures {
		if binding.Reassigned && binding.Kind != syntax.Const {
			fmt.Fprintf(&access, "case %d:return $liopW?(%s=$liopV,true):%[2]s;", i, binding.Name)
		} else {
			fmt.Fprintf(&access, "case %d:return $liopW?false:%s;", i, binding.Name)
		}
	}
	return access.String() + "}}"
}

func scopesOf(parts ...ast.Node) map[ast.Node]bool {
	inside := map[ast.Node]bool{}
	for _, part := range parts {
		syntax.Walk(part, func(node ast.Node) bool {
			if _, isStatement := node.(ast.Statement); isStatement || isFunction(node) {
				inside[node] = true
			} else if _, isClass := node.(*ast.ClassLiteral); isClass {
				inside[node] = true
			}
			return true
		})
	}
	return inside
}

func isFunction(node ast.Node) bool {
	switch node.(type) {
	case *ast.FunctionLiteral, *ast.ArrowFunctionLiteral:
		return true
	}
	return false
}

// references calls use for each variable named under a node, and for a `this` from outside it.
func (p *Program) references(root ast.Node, use func(*syntax.Binding)) {
	var walk func(root ast.Node, ownThis bool)
	walk = func(root ast.Node, ownThis bool) {
		syntax.Walk(root, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.FunctionLiteral, *ast.ClassLiteral:
				if !ownThis {
					walk(n, true)
					return false
				}
			case *ast.ThisExpression:
				if !ownThis {
					use(thisBinding)
				}
			case *ast.Identifier:
				if binding := p.binding(n); binding != nil {
					use(binding)
				}
			}
			return true
		})
	}
	walk(root, false)
}

func (p *Program) mentions(node ast.Node, binding *syntax.Binding) (found bool) {
	p.references(node, func(b *syntax.Binding) { found = found || b == binding })
	return found
}

func (p *Program) mentionsAny(node ast.Node, scopes map[ast.Node]bool) (found bool) {
	p.references(node, func(b *syntax.Binding) { found = found || scopes[b.Scope] })
	return found
}
