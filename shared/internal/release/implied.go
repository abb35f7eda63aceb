package release

import (
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/tally"
)

// An interval holds what an expression's number can be, if it is not NaN.
// Only accuracy rests on it: tally clamps whatever it is told.
type interval struct {
	low, high float64
	// whole says that each number is whole, and nan that there may be NaN too.
	whole, nan bool
}

// largestBound keeps sums of bounds finite.
const largestBound = 1e100

var anyNumber = interval{low: math.Inf(-1), high: math.Inf(1), nan: true}

// unpack returns the range of what a sum adds, in which NaN counts as 0.
func (v interval) unpack() (r tally.Range, whole bool) {
	if v.nan {
		v = v.or(interval{whole: true})
	}
	if !(v.low < largestBound && v.high > -largestBound) {
		v = anyNumber
	}
	return tally.Range{Low: v.low, High: v.high}, v.whole
}

func (v interval) or(w interval) interval {
	return interval{min(v.low, w.low), max(v.high, w.high), v.whole && w.whole, v.nan || w.nan}
}

// corners applies a function that is monotonic in each argument.
func (v interval) corners(w interval, f func(x, y float64) float64) interval {
	a, b, c, d := f(v.low, w.low), f(v.low, w.high), f(v.high, w.low), f(v.high, w.high)
	if math.IsNaN(min(a, b, c, d)) {
		return anyNumber
	}
	return interval{min(a, b, c, d), max(a, b, c, d), v.whole && w.whole, v.nan || w.nan}
}

func exactly(v prim.Value) interval {
	x := v.ToNumber()
	if math.IsNaN(x) {
		return interval{whole: true, nan: true}
	}
	return interval{low: x, high: x, whole: x == math.Floor(x)}
}

var monotonic = map[string]func(x, y float64) float64{
	"+":        func(x, y float64) float64 { return x + y },
	"-":        func(x, y float64) float64 { return x - y },
	"*":        func(x, y float64) float64 { return x * y },
	"Math.min": math.Min,
	"Math.max": math.Max,
}

// implied returns the interval that an expression's constants and operators imply.
func implied(e *plan.Expr, known map[*plan.Expr]interval) (v interval) {
	if v, ok := known[e]; ok {
		return v
	}
	arg := func(i int) interval { return implied(e.Args[i], known) }
	switch f := monotonic[e.Name]; {
	case e.Op == plan.Const:
		v = exactly(e.Value)
	case e.Type&^prim.Null == prim.Bool:
		v = interval{high: 1, whole: true}
	case e.Op == plan.Cond:
		v = arg(1).or(arg(2))
	case e.Op == plan.Lookup:
		v = exactly(e.Table.Otherwise)
		for _, value := range e.Table.Values {
			v = v.or(exactly(value))
		}
	case e.IsCall("Number") && len(e.Args) == 1:
		v = arg(0)
	case e.IsCall("neg") && len(e.Args) == 1:
		v = interval{whole: true}.corners(arg(0), monotonic["-"])
	case e.Op == plan.Call && f != nil && len(e.Args) == 2 && e.Type == prim.Number:
		v = arg(0).corners(arg(1), f)
	default:
		v = anyNumber
	}
	known[e] = v
	return v
}
