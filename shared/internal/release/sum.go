package release

import (
	"context"
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/tally"
)

const (
	// sumTarget is the relative standard deviation up to which a sum costs one unit.
	sumTarget = 0.012
	// usefulWidth is the widest range from the code that is taken without a look at the values.
	usefulWidth = 128
	// unseenTail widens the margin of skewed values for the few people beyond the bounds,
	// whom noise hides. It is in σ times the bound, and fits lognormal balances and medical costs.
	unseenTail = 0.2
)

// A scale is a group's bounds, with rough means of its values and of their magnitudes.
type scale struct {
	tally.Range
	mean, size float64
}

// sum releases each group's sum as centre × count + the sum of the centred values.
func (m *measurement) sum(ctx context.Context) (*answer, error) {
	if a, err := m.sumInParts(ctx); a != nil || err != nil {
		return a, err
	}
	counts, err := m.counts(ctx)
	if err != nil {
		return nil, err
	}
	s, scales, err := m.scales(ctx, counts)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(counts.keys))
	if scales == nil {
		for i := range results {
			results[i] = withheld
		}
		return listed(counts.keys, results), nil
	}
	sigma, norm, units, skewed := m.terms.Sigma, 1.0, 1.0, s.found && s.isSkewed()
	term := tally.Term{Clamps: make([]tally.Clamp, len(scales))}
	for i, sc := range scales {
		term.Clamps[i] = tally.Clamp{Range: sc.Range, Centre: sc.mean}
	}
	if !m.single && s.Low < s.High {
		people, err := m.norms(ctx, term)
		if err != nil {
			return nil, err
		}
		if norm, _ = m.normAbove(people, 0); skewed {
			norm *= 1.5
		}
	}
	if s.found {
		units = m.unitsFor(worst(counts, func(i int) float64 { return sigma * norm * term.Clamps[i].Reach() / scales[i].size }), sumTarget)
	}
	if m.single {
		for i, sc := range scales {
			term.Clamps[i].Centre = sc.centre(units)
		}
	}
	cells, caveats := make([]float64, len(scales)), s.caveats|counts.caveats&fewEntries
	if s.Low < s.High {
		if cells, err = m.clipped(ctx, term, norm, units); err != nil {
			return nil, err
		}
	}
	for i, c := range term.Clamps {
		n := counts.results[i].value.Num
		own, ofCount := c.Reach()*sigma*norm*math.Hypot(1/math.Sqrt(units), unseenTail*bit(skewed)), sigma*counts.norm
		// This keeps the mean of a small group within its bounds.
		sum := clamp(c.Centre*n+c.Reach()*cells[i], tally.Range{Low: c.Low * n, High: c.High * n})
		if s.whole {
			sum = math.Round(sum)
		}
		results[i] = result{value: prim.OfNumber(sum), margin: z95 * math.Hypot(own, c.Centre*ofCount), caveats: caveats}
		if n > 0 {
			results[i].meanMargin = min(z95*math.Hypot(own, (c.Centre-sum/n)*ofCount)/n, c.High-c.Low)
		}
		if s.found {
			results[i].bounds = c.Range
		}
	}
	return listed(counts.keys, results), nil
}

// worst returns the largest error for each entry among the large groups.
func worst(counts *answer, deviation func(group int) float64) (relative float64) {
	largest := 1.0
	for _, r := range counts.results {
		largest = max(largest, r.value.Num)
	}
	for i, r := range counts.results {
		if r.value.Num >= largest/10 {
			relative = max(relative, deviation(i)/r.value.Num)
		}
	}
	return relative
}

// centre returns the point that makes the mean's error least. The sum's noise grows
// with the distance to the far bound, and the count's with the distance to the mean.
func (s scale) centre(units float64) float64 {
	middle := (s.Low + s.High) / 2
	if s.mean < middle {
		return min(middle, s.mean+(s.High-s.mean)/(1+units))
	}
	return max(middle, s.mean-(s.mean-s.Low)/(1+units))
}

// scales returns each group's scale, or nil if there is none. The spread is not found if the code gave the bounds.
func (m *measurement) scales(ctx context.Context, counts *answer) (s spread, scales []scale, err error) {
	written, whole := implied(m.query.Value, map[*plan.Expr]interval{}).unpack()
	_, listed := plan.Outcomes(m.query.Value)
	bounded := magnitude(written) < largestBound
	if !bounded || !listed && written.High-written.Low > usefulWidth {
		if s, err = m.spread(ctx); err != nil {
			return s, nil, err
		}
	}
	var pooled scale
	switch {
	case s.found && magnitude(s.Range) > 0:
		if s.missing {
			s.Range = tally.Range{Low: min(s.Low, 0), High: max(s.High, 0)}
		}
		s.Range = tally.Range{Low: clamp(s.Low, written), High: clamp(s.High, written)}
		pooled = scaleOf(&s.bins, s.cells, s.Range)
	case bounded:
		s = spread{Range: written, whole: whole}
		pooled = scale{Range: written, mean: clamp(0, written)}
	default:
		return s, nil, nil
	}
	scales = make([]scale, len(counts.keys))
	for i := range scales {
		scales[i] = pooled
	}
	if len(scales) > 1 && s.found && s.isSkewed() {
		err = m.ownScales(ctx, counts, pooled.Range, scales)
	}
	return s, scales, err
}

func scaleOf(bins *tally.Bins, cells []float64, r tally.Range) scale {
	// Reaching on to zero costs little, and saves the small values from bias.
	if r.Low > 0 && 8*r.Low <= r.High {
		r.Low = 0
	} else if r.High < 0 && 8*r.High >= r.Low {
		r.High = 0
	}
	mean, size := moments(bins, cells, r)
	return scale{r, mean, size}
}

// ownScales gives each large group a scale of its own, within the pooled range.
func (m *measurement) ownScales(ctx context.Context, counts *answer, pooled tally.Range, scales []scale) error {
	const depth = 20 // octaves
	sigma := m.terms.Sigma
	bins := covering(tally.Bins{Least: math.Ilogb(magnitude(pooled)) - depth}, pooled)
	term := tally.Term{Bins: &bins}
	if term.Only = largeGroups(counts, sharp*sigma, term.Width()); len(term.Only) == 0 {
		return nil
	}
	all, err := m.clipped(ctx, term, 1, 1)
	if err != nil {
		return err
	}
	for row, group := range term.Only {
		cells := all[row*term.Width():][:term.Width()]
		cells, missing := cells[:bins.Len()], cells[bins.Len()]
		first, last, found := occupied(cells, sigma)
		if !found {
			continue
		}
		r := rangeOf(&bins, cells, first, last, sigma)
		isTail := func(cells []float64) bool { return total(cells) > adjoins*sigma*math.Sqrt(float64(len(cells))) }
		if r.Low < pooled.Low || isTail(cells[:max(first-1, 0)]) {
			r.Low = pooled.Low
		}
		if r.High > pooled.High || isTail(cells[min(last+2, len(cells)):]) {
			r.High = pooled.High
		}
		if missing >= tail*sigma {
			r = tally.Range{Low: min(r.Low, 0), High: max(r.High, 0)}
		}
		if r.Low < r.High {
			scales[group] = scaleOf(&bins, cells, r)
		}
	}
	return nil
}

// largeGroups lists the groups with at least some count. It raises that count until
// their histograms, of some width, are few enough to store.
func largeGroups(counts *answer, least float64, width int) []int {
	const maxCells = 1 << 17
	for ; ; least *= 1.25 {
		var groups []int
		for i, r := range counts.results {
			if r.value.Num >= least {
				groups = append(groups, i)
			}
		}
		if len(groups)*width <= maxCells {
			return groups
		}
	}
}
