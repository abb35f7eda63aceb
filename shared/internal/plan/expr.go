// Package plan is the language in which a program's row loops reach a private or
// exact table. Start at [Query]; a [Builder] makes the expressions in one, and
// [Check] decides whether it may run.
//
// Expressions are pure and total: none can fail, whatever a row holds.
package plan

import (
	"slices"

	"github.com/liop/liop/shared/internal/prim"
)

// An Op is a kind of expression.
type Op uint8

// Row, Rows, and a Field or Item of type List or Object are references. Only
// Field, Item, Length, Missing and Rows take one.
const (
	// Const is Value.
	Const Op = iota
	// Row is the row that Var stands for.
	Row
	// Rows is the list of all rows of the person of the row Args[0], in table order.
	Rows
	// Field is the field Name of Args[0]; null if Args[0] is missing.
	Field
	// Item is Args[0][Args[1]]; undefined unless that is a whole number within the list.
	Item
	// Length is the length of the list Args[0]; 0 if it is missing.
	Length
	// Missing says whether the reference Args[0] is null or undefined.
	Missing
	// Call is the function Name of package prim on Args, and Eval computes it.
	Call
	// Cond is Args[1] if the boolean Args[0] holds, else Args[2].
	Cond
	// Lookup is what Table has for Args[0].
	Lookup
	// Index is the turn, from 0, of the loop Var.
	Index
	// State is the value of the loop Var's state number Slot, at the start of the turn.
	State
	// Fold runs the loop that [Expr.Loop] returns, and is the last value of its state 0.
	Fold
	// Order sorts the turns 0 to Args[0]-1 of the loop Var stably by the key Args[1],
	// and is the turn in place Args[2], or -1. Name is one of the orders below,
	// and Slot is 1 for descending.
	Order
	// Hole stands for something that only the lifter knows. No checked query has one.
	Hole
)

// The ways to order keys.
const (
	ByNumber = "number" // ToNumber, with NaN last
	ByText   = "text"   // ToString, by UTF-16 code units
	ByLocale = "locale" // ToString, as localeCompare
)

// An Expr is an immutable node of a graph. Within one [Builder], equal expressions
// are the same pointer. A Fold or an Order binds a negative Var, which may shadow an outer one.
type Expr struct {
	Op        Op
	Args      []*Expr
	Value     prim.Value
	Name      string
	Var, Slot int
	Table     *Table
	Eval      prim.Eval

	// Type holds every type that the expression can have.
	Type prim.Type
	// Shape describes a reference, or a scalar read straight from the table.
	Shape *Shape
	// Free lists, in order, the variables that it uses and does not bind.
	Free    []int
	HasHole bool
	// Identifier names an identifier column whose value this may reveal, and
	// Misused one that was used for anything but counting.
	Identifier, Misused string

	id      int
	height  int
	binders int // the largest -Var bound within
	digest  *[32]byte
}

// A Table is a constant map, with a JavaScript Map's equality.
type Table struct {
	Keys, Values []prim.Value
	Otherwise    prim.Value
}

// A Loop runs Count turns, and carries its states from each to the next.
type Loop struct {
	Var int
	// Count is a Length, a splitCount or a small constant.
	Count  *Expr
	States []Carried
}

// Carried is one state of a loop: its value before the first turn, and after each.
type Carried struct{ Init, Step *Expr }

// Loop returns the loop of a Fold.
func (e *Expr) Loop() Loop {
	loop := Loop{Var: e.Var, Count: e.Args[0]}
	for pair := range slices.Chunk(e.Args[1:], 2) {
		loop.States = append(loop.States, Carried{pair[0], pair[1]})
	}
	return loop
}

// ID is unique within a builder.
func (e *Expr) ID() int { return e.id }

// Uses reports whether a variable is free in e.
func (e *Expr) Uses(variable int) bool { return slices.Contains(e.Free, variable) }

// IsCall reports whether e calls the function of that name.
func (e *Expr) IsCall(name string) bool { return e.Op == Call && e.Name == name }

// IsReference reports whether e is a list or an object of the table.
func (e *Expr) IsReference() bool { return e.Type&(prim.List|prim.Object) != 0 }

// binds reports whether e's variable is in scope in its argument i.
func (e *Expr) binds(i int) bool { return e.Op == Fold && i > 0 && i%2 == 0 || e.Op == Order && i == 1 }

// Walk calls visit once for each node under the roots, parents first, and skips
// the arguments of a node for which it returns false.
func Walk(visit func(*Expr) bool, roots ...*Expr) {
	seen := map[*Expr]bool{}
	var step func(*Expr)
	step = func(e *Expr) {
		if e == nil || seen[e] {
			return
		}
		if seen[e] = true; visit(e) {
			for _, arg := range e.Args {
				step(arg)
			}
		}
	}
	for _, root := range roots {
		step(root)
	}
}
