package release

import (
	"context"
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/tally"
)

// sumInParts puts the sum of a multiple or of a product together from other sums,
// and returns nil for any other value. A variance or a regression subtracts such
// sums from each other, and this way their shared noise cancels.
func (m *measurement) sumInParts(ctx context.Context) (*answer, error) {
	if _, _, ok := factors(m.query.Value); !ok && !m.query.Value.IsCall("/") {
		return nil, nil
	}
	q, b := m.derive()
	x, y, ok := factors(q.Value)
	switch {
	case !ok && isFactor(q.Value.Args[1]):
		return m.multiple(ctx, q, q.Value.Args[0], 1/q.Value.Args[1].Value.Num)
	case !ok:
		return nil, nil
	case isFactor(x):
		return m.multiple(ctx, q, y, x.Value.Num)
	case isFactor(y):
		return m.multiple(ctx, q, x, y.Value.Num)
	}
	if first, second := (plan.View{}).Digest(x), (plan.View{}).Digest(y); string(first[:]) > string(second[:]) {
		x, y = y, x
	}
	if !isCentred(x) || !isCentred(y) {
		return m.product(ctx, q, b, x, y)
	}
	// One spelling keeps a correlation matrix symmetric, with ones on its diagonal.
	if spelling := b.Call("*", x, y); spelling != q.Value {
		return m.sumOf(ctx, q, spelling)
	}
	return nil, nil
}

// factors splits a product or a square.
func factors(e *plan.Expr) (x, y *plan.Expr, ok bool) {
	switch {
	case len(e.Args) != 2:
	case e.IsCall("*"):
		return e.Args[0], e.Args[1], true
	case (e.IsCall("**") || e.IsCall("Math.pow")) && e.Args[1].Op == plan.Const && e.Args[1].Value.Num == 2:
		return e.Args[0], e.Args[0], true
	}
	return nil, nil, false
}

func isFactor(e *plan.Expr) bool {
	size := math.Abs(e.Value.Num)
	return e.Op == plan.Const && size > 1e-100 && size < 1e100
}

// isCentred reports whether e subtracts a constant, or one for each group.
func isCentred(e *plan.Expr) bool {
	if !e.IsCall("-") {
		return false
	}
	_, finite := plan.Outcomes(e.Args[1])
	return finite
}

func (s *Session) sumOf(ctx context.Context, q plan.Query, value *plan.Expr) (*answer, error) {
	q.Value = value
	return s.answer(ctx, q)
}

func (s *Session) multiple(ctx context.Context, q plan.Query, x *plan.Expr, factor float64) (*answer, error) {
	sums, err := s.sumOf(ctx, q, x)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(sums.results))
	for i, r := range sums.results {
		r.value.Num, r.margin, r.meanMargin = r.value.Num*factor, r.margin*math.Abs(factor), r.meanMargin*math.Abs(factor)
		low, high := r.bounds.Low*factor, r.bounds.High*factor
		r.bounds = tally.Range{Low: min(low, high), High: max(low, high)}
		if cut := r.caveats & (cutAbove | cutBelow); factor < 0 && (cut == cutAbove || cut == cutBelow) {
			r.caveats ^= cutAbove | cutBelow
		}
		results[i] = r
	}
	return listed(sums.keys, results), nil
}

// product uses Σxy = Σ(x-a)(y-b) + n·a·b, where a and b are the released means.
func (m *measurement) product(ctx context.Context, q plan.Query, b *plan.Builder, x, y *plan.Expr) (*answer, error) {
	counts, err := m.counts(ctx)
	if err != nil {
		return nil, err
	}
	var sums [2]*answer
	var centred [2]*plan.Expr
	means := [2][]float64{make([]float64, len(counts.keys)), make([]float64, len(counts.keys))}
	for side, factor := range []*plan.Expr{x, y} {
		if sums[side], err = m.sumOf(ctx, q, factor); err != nil {
			return nil, err
		}
		for i, r := range sums[side].results {
			if mean := r.value.Num / counts.results[i].value.Num; isFinite(mean) {
				means[side][i] = mean
			}
		}
		if factor.Shape == nil || factor.Type&prim.Text != 0 {
			// NaN counts as 0 in the sum of a factor, so it must here too.
			number := b.Call("Number", factor)
			factor = b.Cond(number, number, b.Number(0))
		}
		centred[side] = b.Call("-", factor, byGroup(b, q.Keys, counts.keys, means[side]))
	}
	rest, err := m.sumOf(ctx, q, b.Call("*", centred[0], centred[1]))
	if err != nil {
		return nil, err
	}
	results := make([]result, len(rest.results))
	for i, r := range rest.results {
		first, second := sums[0].results[i], sums[1].results[i]
		if (r.caveats|first.caveats|second.caveats)&isWithheld != 0 {
			results[i] = withheld
			continue
		}
		// The factors' errors add up in a square, and are independent otherwise.
		combine := math.Hypot
		if x == y {
			combine = monotonic["+"]
		}
		meanX, meanY := means[0][i], means[1][i]
		results[i] = result{
			value:   prim.OfNumber(r.value.Num + counts.results[i].value.Num*meanX*meanY),
			margin:  math.Hypot(r.margin, combine(meanY*first.margin, meanX*second.margin)),
			caveats: r.caveats | first.caveats | second.caveats,
		}
	}
	return listed(rest.keys, results), nil
}

// byGroup returns an expression for the number that belongs to an entry's group.
func byGroup(b *plan.Builder, exprs []*plan.Expr, keys [][]prim.Value, numbers []float64) *plan.Expr {
	if len(exprs) == 0 {
		return b.Number(numbers[0])
	}
	// Each key adds a digit to the group's number, in the base of its own variety.
	place, places, stride := b.Number(0), make([]float64, len(keys)), 1.0
	for k, e := range exprs {
		digits, seen := &plan.Table{Otherwise: prim.OfNumber(0)}, map[prim.Key]float64{}
		for i, key := range keys {
			digit, ok := seen[key[k].Key()]
			if !ok {
				digit = stride * float64(len(seen))
				seen[key[k].Key()] = digit
				digits.Keys, digits.Values = append(digits.Keys, key[k]), append(digits.Values, prim.OfNumber(digit))
			}
			places[i] += digit
		}
		place, stride = b.Call("+", place, b.Lookup(e, digits)), stride*float64(len(seen))
	}
	table := &plan.Table{Otherwise: prim.OfNumber(0)}
	for i, number := range numbers {
		table.Keys, table.Values = append(table.Keys, prim.OfNumber(places[i])), append(table.Values, prim.OfNumber(number))
	}
	return b.Lookup(place, table)
}
