package plan

import (
	"context"

	"github.com/liop/liop/shared/internal/prim"
)

// RowVar is the variable of the row in a [View].
const RowVar = 0

// A View is a multiset of entries, in groups. It has an entry for each row, or
// for each turn of its loops within each row, for which Where holds.
type View struct {
	// People takes only the first row of each person, who is then read through [Rows].
	People bool
	// Loops nest, outermost first, and have the variables 1, 2 and so on.
	Loops []Loop
	Where *Expr
	Keys  []*Expr
	// Domain lists the groups, which are then public. If it is nil and there are
	// keys, the groups are those that the view's Count releases.
	Domain [][]prim.Value
}

// Exprs returns the view's expressions.
func (v View) Exprs() []*Expr {
	var all []*Expr
	for _, loop := range v.Loops {
		all = append(all, loop.Count)
		for _, state := range loop.States {
			all = append(all, state.Init, state.Step)
		}
	}
	if v.Where != nil {
		all = append(all, v.Where)
	}
	return append(all, v.Keys...)
}

// A Measure is what a query asks of each group.
type Measure uint8

// Min, Max and Rank order by code units if the value can only be text or nullish,
// and otherwise by ToNumber. They return text or a number accordingly.
const (
	// Count counts the entries.
	Count Measure = iota
	// Sum adds up ToNumber of the value.
	Sum
	// Distinct counts the different values, as a Set does. The value may be an identifier.
	Distinct
	// Min and Max skip NaN and nullish text. They are undefined for a group with nothing else.
	Min
	Max
	// Rank is the value at a place in the ascending order of the group's entries.
	// The place is below the released Count of the same view.
	Rank
)

// A Query asks for one aggregate of each group of a view.
type Query struct {
	View
	Measure Measure
	// Value is nil for a Count.
	Value *Expr
	// Place counts from 0, in a Rank.
	Place int
	// Only, if not nil, is the one group that the program will read now. The
	// others are measured with it, so that asking for them later is free. A Rank
	// with keys always has it.
	Only []prim.Value
	// Line is the line of the program that asks.
	Line int
}

// IsText reports whether the query's value is ordered as text.
func (q Query) IsText() bool { return q.Value.Type&^prim.Nullish == prim.Text }

// A Group is a released aggregate.
type Group struct {
	Key   []prim.Value
	Value prim.Value
	// Withheld says that the policy gives no value. Value is then NaN.
	Withheld bool
	// First orders groups, also across queries, as their first entries lie in the
	// table. It is zero unless nothing is withheld or altered.
	First uint64
}

// An Oracle answers the queries of one call.
//
// With no keys it returns one group. With a domain it returns each of its groups,
// and otherwise the released ones, sorted by key. Only narrows that to one group
// or none. Asking again is free and gives the same answer.
type Oracle interface {
	Measure(ctx context.Context, query Query) ([]Group, error)
}
