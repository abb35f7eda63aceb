// Package tally computes the aggregates to which package release adds noise.
// Start at [Reader]: each of its methods is a request that one GROUP BY could
// answer, and [Scan] answers them from a table in memory.
//
// A request states its own bounds, and a reader enforces them, so what one person
// can change follows from the request alone. Results are raw: none may reach a
// caller but through a policy.
package tally

import (
	"context"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
)

// One is 1 in fixed point. Aggregates are integers, so that neither rounding nor
// the order of additions can carry anything.
const One = 1 << 18

// A Source opens readers. It is safe for concurrent use.
type Source interface {
	// Open prepares requests on a checked view, and on a value, which is nil in the form scan.None.
	Open(ctx context.Context, view plan.View, value *plan.Expr, as scan.Form) (Reader, error)
}

// A Reader answers requests about one view and value. It serves one goroutine.
//
// Its groups are the view's domain, or the only group of a view with no keys.
// Any other view has those that Census or Keys last returned, as narrowed by Keep.
// What comes first among a person's entries depends on that person's rows alone.
type Reader interface {
	// Keys weighs the groups to which at least minPeople people add weight, and returns,
	// in no order, those that pass sift. A person adds One/√k to each of their first k ≤ limit groups.
	Keys(ctx context.Context, limit, minPeople int, sift Sift) ([]Weighted, error)
	// Keep narrows the groups to those at these places, in this order.
	Keep(places []int)
	// Clipped adds up each person's vector of cells, after shortening it to an L2
	// norm of at most norm. A vector of that norm adds at most One, in L2.
	Clipped(ctx context.Context, term Term, norm float64) ([]int64, error)
	// Norms counts people, as One each, in the [NormBins] of their vector's L2 norm.
	Norms(ctx context.Context, term Term) ([]int64, error)
	// Variety counts people, as One each, in the [NormBins] of how many different
	// pairs of group and value they have.
	Variety(ctx context.Context) ([]int64, error)
	// Distinct counts each group's different values, as One each. A person gives
	// only their first limit different pairs of group and value.
	Distinct(ctx context.Context, limit int) ([]int64, error)

	// The requests below have no bounds, and serve the exact policy.

	// Census describes each group. Of a view with keys and no domain it returns,
	// in no order, those of at least minPeople people. It refuses a view that the
	// engine could not evaluate in full. Next is the measure whose request follows,
	// with minPeople as its depth, so that an engine can answer both in one pass.
	Census(ctx context.Context, minPeople int, next plan.Measure) ([]Headcount, error)
	// Totals adds up each group's values, as JavaScript would.
	Totals(ctx context.Context) ([]Total, error)
	// Extremes returns each group's value of the depth-th person from either end.
	Extremes(ctx context.Context, depth int) ([]Ends, error)
	// At returns the value at a place in a group's ascending order, or undefined.
	At(ctx context.Context, group, place int) (prim.Value, error)

	Close()
}

// A Sift gives the weight to report for a group, and whether to report it. It sees
// each group once, so that a reader need not hold the many that fail.
type Sift func(weight int64) (reported int64, ok bool)

// Weighted is a group and its weight, in fixed point.
type Weighted struct {
	Key    []prim.Value
	Weight int64
}

// A Headcount describes a group.
type Headcount struct {
	Key []prim.Value
	// People may stop counting at the census's minPeople.
	Entries, People int64
	// First grows with the position of the group's first entry. It is 0 if rows have no order.
	First uint64
}

// Dominance is the share of a sum above which two people are too much of it.
const Dominance = 0.9

// A Total is a group's sum.
type Total struct {
	Sum float64
	// Size adds up the magnitude of each person's total, and TopTwo the two largest.
	// TopTwo may be any number on the same side of Dominance·Size, and both may be
	// left out after a census with a minPeople of 1.
	Size, TopTwo float64
}

// Ends are a group's extremes, which skip NaN and nullish text.
type Ends struct {
	// Low and High are undefined if too few people have a value.
	Low, High prim.Value
	// Any says that someone has one.
	Any bool
}
