package guardian

import (
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/syntax"
	"github.com/liop/liop/shared/protocol"
)

// reservedPrefix starts the names that the node's own JavaScript uses.
const reservedPrefix = "$liop"

// Why something is forbidden, and what to write in its place.
const (
	noModules    = "the program has no modules; use env and the JavaScript built-ins"
	noHost       = "the program has no files, network or environment; read env.records and env.params"
	noGlobal     = "the global object is out of reach; use the built-ins by name, and declare your own variables"
	noDynamic    = "code cannot be made at run time; write it out in the program"
	noPrototypes = "the built-in prototypes cannot be changed; write a function or a class of your own"
	reserved     = "names that start with " + reservedPrefix + " are reserved; choose another"
)

// forbiddenNames are refused where the program has not declared them.
var forbiddenNames = map[string]string{
	"require": noModules, "module": noModules, "exports": noModules, "importScripts": noModules,
	"fs": noHost, "child_process": noHost, "process": noHost, "__dirname": noHost, "__filename": noHost,
	"fetch": noHost, "XMLHttpRequest": noHost, "WebSocket": noHost, "EventSource": noHost, "Worker": noHost,
	"Deno": noHost, "Bun": noHost, "navigator": noHost, "document": noHost,
	"global": noGlobal, "globalThis": noGlobal, "window": noGlobal, "self": noGlobal,
	"eval": noDynamic, "Function": noDynamic, "WebAssembly": noDynamic,
	"__proto__": noPrototypes,
}

// forbiddenMembers are refused on any object.
var forbiddenMembers = map[string]bool{
	"__proto__": true, "__defineGetter__": true, "__defineSetter__": true,
	"__lookupGetter__": true, "__lookupSetter__": true,
}

// mutators are the functions of Object and Reflect that change their first argument.
var mutators = map[string]bool{
	"assign": true, "defineProperty": true, "defineProperties": true,
	"setPrototypeOf": true, "set": true, "deleteProperty": true,
}

type inspector struct {
	tree *syntax.Tree
	// aliases are the variables that have been given a built-in or its prototype.
	aliases map[*syntax.Binding]origin
	refusal error
}

func inspect(tree *syntax.Tree) error {
	in := inspector{tree: tree}
	syntax.Walk(tree.Body, func(n ast.Node) bool {
		in.node(n)
		return in.refusal == nil
	})
	return in.refusal
}

func (in *inspector) forbid(at file.Idx, what, why string) {
	if in.refusal == nil {
		in.refusal = protocol.Refuse(protocol.ErrGuardian, "%.60q is forbidden: %s", what, why).At(in.tree.Line(at))
	}
}

func (in *inspector) node(n ast.Node) {
	switch n := n.(type) {
	case *ast.Identifier:
		name := n.Name.String()
		in.checkReserved(n.Idx, name)
		if why, ok := forbiddenNames[name]; ok && in.tree.Binding(n) == nil {
			in.forbid(n.Idx, name, why)
		}
	case *ast.DotExpression, *ast.BracketExpression:
		in.checkMember(memberOf(n))
	case *ast.PrivateIdentifier:
		in.checkReserved(n.Idx, n.Name.String())
	case *ast.LabelledStatement:
		in.checkReserved(n.Label.Idx, n.Label.Name.String())
	case *ast.PropertyShort:
		in.checkProperty(n.Name.Idx, n.Name.Name.String())
	case *ast.PropertyKeyed:
		// {__proto__: null} is the idiom for a dictionary with no inherited keys.
		name, _ := constant(n.Key)
		if _, null := n.Value.(*ast.NullLiteral); !null || name != "__proto__" {
			in.checkKey(n.Key)
		}
	case *ast.MethodDefinition:
		in.checkKey(n.Key)
	case *ast.FieldDefinition:
		in.checkKey(n.Key)
	case *ast.CallExpression:
		in.checkCall(n.Callee, n.ArgumentList)
	case *ast.NewExpression:
		in.checkCall(n.Callee, n.ArgumentList)
	case *ast.Binding:
		in.alias(n.Target, n.Initializer)
	case *ast.AssignExpression:
		in.alias(n.Left, n.Right)
	case *ast.UnaryExpression:
		if n.Operator == token.DELETE {
			in.checkWrite(n.Operand)
		}
	}
	if written := syntax.Written(n); written != nil {
		syntax.Targets(written, in.checkWrite)
	}
}

func (in *inspector) checkReserved(at file.Idx, name string) {
	if strings.HasPrefix(name, reservedPrefix) {
		in.forbid(at, name, reserved)
	}
}

func (in *inspector) checkProperty(at file.Idx, name string) {
	in.checkReserved(at, name)
	if forbiddenMembers[name] {
		in.forbid(at, name, noPrototypes)
	}
}

func (in *inspector) checkKey(key ast.Expression) {
	if name, ok := constant(key); ok {
		in.checkProperty(key.Idx0(), name)
	}
}

func (in *inspector) checkMember(m member) {
	in.checkProperty(m.at, m.name)
	if m.name == "constructor" && memberOf(m.object).name == "constructor" {
		in.forbid(m.at, ".constructor.constructor", noDynamic)
	}
	if m.name == "constructor" && in.originOf(m.object) == function {
		in.forbid(m.at, ".constructor of a function", noDynamic)
	}
}

func (in *inspector) checkCall(callee ast.Expression, arguments []ast.Expression) {
	m := memberOf(callee)
	if m.name == "constructor" && !isThis(m.object) && len(arguments) > 0 {
		if _, ok := constant(arguments[len(arguments)-1]); ok {
			in.forbid(m.at, ".constructor(text)", noDynamic)
		}
	}
	if !in.isReflection(m.object) || len(arguments) == 0 {
		return
	}
	if mutators[m.name] && in.originOf(arguments[0]) == prototype {
		in.forbid(m.at, m.name+" on a built-in prototype", noPrototypes)
	}
	if len(arguments) > 1 {
		in.checkKey(arguments[1])
	}
}

func (in *inspector) checkWrite(target ast.Node) {
	if m := memberOf(target); in.originOf(m.object) == prototype {
		in.forbid(m.at, "writing to a built-in prototype", noPrototypes)
	}
}
