package plan

import (
	"cmp"
	"slices"

	"github.com/liop/liop/shared/internal/prim"
)

// spellings keep an identifier countable: they tidy it, or make it part of a longer key.
var spellings = []string{"String", "+", "string.trim", "string.toLowerCase", "string.toUpperCase"}

// traceIdentifiers sets e.Identifier and e.Misused.
func traceIdentifiers(e *Expr) {
	for _, arg := range e.Args {
		e.Identifier, e.Misused = cmp.Or(e.Identifier, arg.Identifier), cmp.Or(e.Misused, arg.Misused)
	}
	switch {
	case e.Identifier == "":
	case revealsNothing(e):
		e.Identifier = ""
	case e.Op == Cond, e.Op == Call && slices.Contains(spellings, e.Name) && e.Type&^prim.Nullish&prim.Text != 0:
	default:
		e.Misused = cmp.Or(e.Misused, e.Identifier)
	}
	if e.Shape != nil && e.Shape.Identifier && !e.IsReference() {
		e.Identifier = cmp.Or(e.Shape.Name, "an identifier")
	}
}

// revealsNothing accepts the tests that counting needs: whether an identifier
// is there, and whether two of one person's are the same.
func revealsNothing(e *Expr) bool {
	switch {
	case e.Op == Order:
		return e.Args[0].Identifier == "" && e.Args[2].Identifier == "" && e.Args[1].Shape != nil
	case e.IsCall("===") || e.IsCall("same"):
		x, y := e.Args[0], e.Args[1]
		return y.Op == Const && y.Type != prim.Number && !y.Value.Truthy() || x.Shape != nil && x.Shape == y.Shape
	}
	return e.IsCall("truthy") || e.IsCall("nullish") || e.IsCall("typeof")
}
