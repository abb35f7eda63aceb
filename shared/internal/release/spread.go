package release

import (
	"context"
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/tally"
)

// How many σ a noisy bin needs.
const (
	// shows is reached by one of 155 empty bins once in 20,000 histograms.
	shows = 5
	// adjoins is enough next to a bin that shows.
	adjoins = 2
	// sharp is an end bin so full that, with the next one empty, little can lie beyond.
	sharp = 20
	// tail is enough for a single count of what lies beyond a bound.
	tail = 3
)

// octaves has a bin for zero, and for each power of two from 2^-20 to 2^56 of either sign.
var octaves = tally.Bins{Least: -20, First: -77, Last: 77}

// A spread is where a view's values lie, over all its groups.
type spread struct {
	tally.Range
	found bool
	// whole says that all values but a few are whole numbers, and missing that many are NaN.
	whole, missing bool
	caveats        caveat
	// bins and cells are the finest histogram that covers the range.
	bins  tally.Bins
	cells []float64
}

// occupied returns the first and last bin of a noisy histogram that hold people.
func occupied(cells []float64, sigma float64) (first, last int, found bool) {
	for i, cell := range cells {
		if cell >= shows*sigma {
			if !found {
				first, found = i, true
			}
			last = i
		}
	}
	for found && first > 0 && cells[first-1] >= adjoins*sigma {
		first--
	}
	for found && last+1 < len(cells) && cells[last+1] >= adjoins*sigma {
		last++
	}
	return first, last, found
}

// rangeOf covers the bins from first to last, and one more at an end that thins out gradually.
func rangeOf(bins *tally.Bins, cells []float64, first, last int, sigma float64) tally.Range {
	low, high := bins.First+first, bins.First+last
	// A faint bin beside a sharp one is room enough, and may be noise.
	gradual := func(end, inner int) bool {
		return cells[end] < sharp*sigma && (cells[end] >= shows*sigma || cells[inner] < sharp*sigma)
	}
	if gradual(first, min(first+1, last)) && (low != 0 || bins.Step != 0) {
		low--
	}
	if gradual(last, max(last-1, first)) && (high != 0 || bins.Step != 0) {
		high++
	}
	return tally.Range{Low: bins.Span(low).Low, High: bins.Span(high).High}
}

// covering returns bins with the indexes that cover a range.
func covering(bins tally.Bins, r tally.Range) tally.Bins {
	bins.First, bins.Last = bins.Index(r.Low), bins.Index(r.High)
	return bins
}

// stepFor returns the least power of two that divides a range into at most n parts.
func stepFor(r tally.Range, n float64) float64 {
	return math.Exp2(math.Ceil(math.Log2((r.High - r.Low) / n)))
}

func magnitude(r tally.Range) float64 { return max(-r.Low, r.High) }

// histogram releases the pooled cells of some bins, without that of NaN.
func (m *measurement) histogram(ctx context.Context, bins tally.Bins) ([]float64, error) {
	cells, err := m.clipped(ctx, tally.Term{Pool: true, Bins: &bins}, 1, 1)
	if err != nil {
		return nil, err
	}
	return cells[:bins.Len()], nil
}

// spread finds the range of the values. A view too small to show one takes that of the whole table.
func (m *measurement) spread(ctx context.Context) (spread, error) {
	s, err := m.ownSpread(ctx)
	if where := m.query.Where; err != nil || s.found || where.Op == plan.Const && len(m.query.Keys) == 0 {
		return s, err
	}
	q, b := m.derive()
	q.Where, q.Keys, q.Domain = b.True, nil, nil
	all := &measurement{Session: m.Session, query: q, cost: m.cost, digest: q.Digest(q.Value), form: scan.Numbers, firstRows: m.firstRows}
	defer all.close()
	return all.ownSpread(ctx)
}

func (m *measurement) ownSpread(ctx context.Context) (s spread, err error) {
	sigma := m.terms.Sigma
	coarse, err := m.histogram(ctx, octaves)
	if err != nil {
		return s, err
	}
	first, last, found := occupied(coarse, sigma)
	if !found {
		return s, nil
	}
	s = spread{Range: rangeOf(&octaves, coarse, first, last, sigma), found: true, bins: octaves, cells: coarse}
	if zero := -octaves.First; last-first <= 1 && (first > zero || last < zero) {
		if err := m.zoom(ctx, &s); err != nil {
			return s, err
		}
	}
	// One cell for each tail sees what is too thin for any single bin.
	const widenings = 2
	for round := 0; ; round++ {
		cells, err := m.clipped(ctx, tally.Term{Pool: true, Within: &s.Range}, 1, 1)
		if err != nil {
			return s, err
		}
		s.whole = cells[tally.Fractional] < tail*sigma && cells[tally.Whole] > 2*max(cells[tally.Fractional], sigma)
		s.missing, s.caveats = cells[tally.Missing] >= tail*sigma, 0
		if cells[tally.Below] >= tail*sigma {
			s.caveats |= cutBelow
		}
		if cells[tally.Above] >= tail*sigma {
			s.caveats |= cutAbove
		}
		if s.caveats == 0 || round == widenings {
			break
		}
		s.widen(coarse, sigma)
	}
	if low, high := math.Ceil(s.Low), math.Floor(s.High); s.whole && low <= high {
		s.Low, s.High = low, high
	}
	return s, nil
}

// zoom narrows a range that is small beside its distance from zero, as that of years is.
func (m *measurement) zoom(ctx context.Context, s *spread) error {
	for range 3 {
		bins := covering(tally.Bins{Step: stepFor(s.Range, 32)}, s.Range)
		cells, err := m.histogram(ctx, bins)
		if err != nil {
			return err
		}
		first, last, found := occupied(cells, m.terms.Sigma)
		if !found || 4*(last-first+1) > len(cells) {
			break
		}
		s.Range, s.bins, s.cells = rangeOf(&bins, cells, first, last, m.terms.Sigma), bins, cells
	}
	return nil
}

// widen moves each end that cuts a tail: by the range's width, or on to the fullest octave beyond it.
func (s *spread) widen(coarse []float64, sigma float64) {
	// Far octaves are many, so some would pass by noise alone. From zero, all are far.
	old, faint, near := s.Range, 2.5, 64*magnitude(s.Range)
	if near == 0 {
		faint, near = 3.5, math.Inf(1)
	}
	fullest := func(from, to int) (best tally.Range) {
		best, most := old, faint*sigma
		for index := max(from, octaves.First); index <= min(to, octaves.Last); index++ {
			span, cell := octaves.Span(index), coarse[index-octaves.First]
			if cell > most && magnitude(span) <= near {
				best, most = span, cell
			}
		}
		return best
	}
	if s.caveats&cutAbove != 0 {
		s.High = max(2*old.High-old.Low, fullest(octaves.Index(old.High)+1, octaves.Last).High)
	}
	if s.caveats&cutBelow != 0 {
		s.Low = min(2*old.Low-old.High, fullest(octaves.First, octaves.Index(old.Low)-1).Low)
		// Values that thin out toward zero seldom go on beyond it.
		if old.Low > 0 {
			s.Low = max(s.Low, 0)
		}
	}
}

// moments estimates the mean of the values within a range, and that of their magnitudes.
func moments(bins *tally.Bins, cells []float64, within tally.Range) (mean, size float64) {
	people := 0.0
	for i, cell := range cells {
		if span := bins.Span(bins.First + i); span.Low >= within.Low-bins.Step && span.High <= within.High+bins.Step {
			middle := (span.Low + span.High) / 2
			people, mean, size = people+cell, mean+cell*middle, size+cell*math.Abs(middle)
		}
	}
	if people <= 0 {
		return (within.Low + within.High) / 2, magnitude(within) / 2
	}
	return clamp(mean/people, within), max(size/people, magnitude(within)/1e6)
}

func clamp(x float64, r tally.Range) float64 { return min(max(x, r.Low), r.High) }

// isSkewed reports whether usual values are small beside the range.
func (s *spread) isSkewed() bool {
	_, size := moments(&s.bins, s.cells, s.Range)
	return s.bins.Step == 0 && 6*size < s.High-s.Low
}
