package release

import (
	"context"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/tally"
)

const (
	// rankTarget is the standard deviation of a rank, as a share of its group, up to which a level costs one unit.
	rankTarget = 0.003
	// beyond is how many standard deviations of a bin lie beyond the outermost value that is shown.
	beyond = 5
	// A grid of up to oneLevel bins needs no coarse level.
	oneLevel = 32
	// A range of up to wholeBins whole numbers has a bin for each. Any other even grid has up to evenBins.
	wholeBins, evenBins = 1024, 256
)

// quantiles releases one histogram of each large group, on a coarse and a fine level.
// Every place, the minimum and the maximum are read from it.
func (m *measurement) quantiles(ctx context.Context) (*answer, error) {
	counts, err := m.counts(ctx)
	if err != nil {
		return nil, err
	}
	curves, err := m.curves(ctx, counts)
	if err != nil {
		return nil, err
	}
	measure := m.query.Measure
	return &answer{keys: counts.keys, read: func(_ context.Context, group, place int) (result, error) {
		if curves[group] == nil {
			return withheld, nil
		}
		return curves[group].at(fraction(measure, place, counts.results[group].value.Num)), nil
	}}, nil
}

// fraction returns how far through a group of n entries a measure looks.
func fraction(measure plan.Measure, place int, n float64) float64 {
	switch measure {
	case plan.Min:
		return 0
	case plan.Max:
		return 1
	}
	return min(1, (float64(place)+0.5)/max(n, 1))
}

// curves returns each group's curve, or nil for one that is too small.
func (m *measurement) curves(ctx context.Context, counts *answer) ([]*curve, error) {
	sigma, curves := m.terms.Sigma, make([]*curve, len(counts.keys))
	if len(largeGroups(counts, beyond*sigma, 1)) == 0 {
		return curves, nil
	}
	s, err := m.spread(ctx)
	if err != nil || !s.found {
		return curves, err
	}
	fineBins := s.grid(sigma)
	coarseBins := fineBins
	if fineBins.Len() > oneLevel {
		coarseBins.Merge = bits.Len(uint(fineBins.Len()-1)) / 2 //nolint:gosec // positive
	}
	groups := largeGroups(counts, beyond*sigma, fineBins.Len())
	if len(groups) == 0 {
		return curves, nil
	}
	coarseTerm, fineTerm := tally.Term{Only: groups, Bins: &coarseBins}, tally.Term{Only: groups, Bins: &fineBins}
	norm := 1.0
	if !m.single {
		people, err := m.norms(ctx, coarseTerm)
		if err != nil {
			return nil, err
		}
		norm = usualNorm(people, sigma)
	}
	// A rank adds up the noise of about nine bins.
	units := m.unitsFor(worst(counts, func(int) float64 { return 3 * sigma * norm }), rankTarget)
	coarse, err := m.clipped(ctx, coarseTerm, norm, units)
	if err != nil {
		return nil, err
	}
	// With one level this is the same request, and so is free.
	fine, err := m.clipped(ctx, fineTerm, norm, units)
	if err != nil {
		return nil, err
	}
	for row, group := range groups {
		c := &curve{bins: fineBins, spread: &s, block: 1 << coarseBins.Merge, sigma: sigma * norm / math.Sqrt(units)}
		c.fit(coarse[row*coarseTerm.Width():][:coarseBins.Len()], fine[row*fineTerm.Width():][:fineBins.Len()])
		if c.total() >= beyond*c.sigma {
			curves[group] = c
		}
	}
	return curves, nil
}

// usualNorm returns a norm that leaves most people whole. Clipping the rest only
// gives them less weight, which moves a quantile far less than it would a count.
func usualNorm(people []float64, sigma float64) float64 {
	const most = 0.85
	first, last, found := occupied(people, sigma)
	if !found {
		return 1
	}
	for wanted := most * total(people[first:last+1]); first < last && people[first] < wanted; first++ {
		wanted -= people[first]
	}
	return max(1, normEdge(first))
}

// grid returns the finest bins of a spread's quantiles.
func (s *spread) grid(sigma float64) tally.Bins {
	switch {
	case s.Low == s.High || s.whole && s.High-s.Low < wholeBins:
		return covering(tally.Bins{Step: 1}, s.Range)
	case !s.isSkewed():
		return covering(tally.Bins{Step: stepFor(s.Range, evenBins)}, s.Range)
	}
	// Sixteen bins to the octave, from the smallest magnitude that shows.
	const depth = 24
	top := math.Ilogb(magnitude(s.Range))
	least := top - 4
	for i, cell := range s.cells {
		if size := magnitude(s.bins.Span(s.bins.First + i)); size > 0 && cell >= shows*sigma {
			least = min(least, math.Ilogb(size)-2)
		}
	}
	if least = max(least, top-depth); s.whole {
		least = max(least, 0)
	}
	return covering(tally.Bins{Least: least, Bits: 4}, s.Range)
}

// A curve is one group's cumulative distribution.
type curve struct {
	bins   tally.Bins
	spread *spread
	// block is how many bins a coarse bin has, and sigma the noise of either.
	block int
	sigma float64
	// upTo counts the entries up to the end of each bin.
	upTo []float64
	// solid is the range of ranks that are more than noise.
	solid tally.Range
}

func (c *curve) total() float64 { return c.upTo[len(c.upTo)-1] }

// fit makes the two levels agree, with no negative bin.
func (c *curve) fit(coarse, fine []float64) {
	coarse, c.upTo = slices.Clone(coarse), slices.Clone(fine)
	blocks := slices.Collect(slices.Chunk(c.upTo, c.block))
	for i, block := range blocks {
		n := float64(len(block))
		coarse[i] = (n*coarse[i] + total(block)) / (n + 1)
	}
	project(coarse, total(coarse))
	for i, block := range blocks {
		project(block, coarse[i])
	}
	below := c.faint(coarse, blocks, slices.All)
	above := c.faint(coarse, blocks, slices.Backward)
	for i := 1; i < len(c.upTo); i++ {
		c.upTo[i] += c.upTo[i-1]
	}
	c.solid = c.inward(tally.Range{High: c.total()}, below+c.sigma/2, above+c.sigma/2)
}

// faint returns how much at one end of the curve may be noise alone: the coarse bins
// before the first full one, and in that one the fine bins before a sharp rise.
func (c *curve) faint(coarse []float64, blocks [][]float64, order func([]float64) iter.Seq2[int, float64]) (sum float64) {
	for i, cell := range order(coarse) {
		if cell < tail*c.sigma {
			sum += cell
			continue
		}
		before, n := 0.0, 0.0
		for _, fine := range order(blocks[i]) {
			if fine >= shows*c.sigma && before <= (n+2)*c.sigma {
				return sum + before
			}
			before, n = before+fine, n+1
		}
		break
	}
	return sum
}

// inward moves the ends of a range of ranks, but not past the median.
func (c *curve) inward(ranks tally.Range, low, high float64) tally.Range {
	return tally.Range{Low: min(ranks.Low+low, c.total()/2), High: max(ranks.High-high, c.total()/2)}
}

// project moves cells to the nearest that are not negative and add up to sum.
func project(cells []float64, sum float64) {
	if sum <= 0 {
		clear(cells)
		return
	}
	shift := math.Inf(-1)
	for kept := len(cells) + 1; ; {
		n, above := 0, 0.0
		for _, cell := range cells {
			if cell > shift {
				n, above = n+1, above+cell
			}
		}
		if n == 0 || n >= kept {
			break
		}
		kept, shift = n, (above-sum)/float64(n)
	}
	for i := range cells {
		cells[i] = max(0, cells[i]-shift)
	}
}

// at returns the value that a fraction of the entries lie below.
func (c *curve) at(fraction float64) result {
	wanted := fraction * c.total()
	rank := clamp(wanted, c.inward(c.solid, beyond*c.sigma, beyond*c.sigma))
	value, bin := c.value(rank)
	f, block := rank/c.total(), float64(c.block)
	below, above := float64(bin)/block, float64(len(c.upTo)-bin)/block
	off := z95 * c.sigma * math.Sqrt(below*(1-f)*(1-f)+above*f*f+block/4)
	low, _ := c.value(clamp(rank-off, c.solid))
	high, _ := c.value(clamp(rank+off, c.solid))
	r := result{value: prim.OfNumber(value), margin: max(value-low, high-value)}
	if span := c.bins.Span(c.bins.First + bin); !c.spread.whole || span.High-span.Low > 1 {
		// Nothing says where in its bin the value lies.
		r.margin = max(r.margin, value-span.Low, span.High-value)
	}
	if rank != wanted {
		r.caveats = notExtreme
	}
	return r
}

// value returns the value at a rank, and its bin.
func (c *curve) value(rank float64) (x float64, bin int) {
	rank = min(max(rank, c.total()*1e-9), c.total())
	bin, _ = slices.BinarySearch(c.upTo, rank)
	before, index := 0.0, c.bins.First+bin
	if bin > 0 {
		before = c.upTo[bin-1]
	}
	span := c.bins.Span(index)
	x = span.Low + (span.High-span.Low)*(rank-before)/(c.upTo[bin]-before)
	switch {
	case c.spread.whole && c.bins.Step == 0 && index < 0:
		x = math.Floor(x)
	case c.spread.whole:
		x = max(math.Ceil(x), min(math.Floor(span.Low)+1, math.Ceil(span.High)))
	case span.Low < span.High:
		// Digits finer than a tenth of the bin would mean nothing.
		tens := math.Pow(10, max(0, 1-math.Floor(math.Log10(span.High-span.Low))))
		x = math.Round(x*tens) / tens
	}
	if x = clamp(x, c.spread.Range); x == 0 {
		return 0, bin
	}
	return x, bin
}
