package release

import (
	"context"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/tally"
)

// maxRanked bounds the memory of the sorted views that a call keeps.
const maxRanked = 4

// exact answers with true aggregates, and withholds those of too few people.
func (m *measurement) exact(ctx context.Context) (*answer, error) {
	q, minGroup := m.query, m.table.options.MinGroup
	switch {
	case q.Measure == plan.Count:
	case q.Measure == plan.Distinct, q.Measure != plan.Sum && q.IsText():
		m.form = scan.Values
	default:
		m.form = scan.Numbers
	}
	counts, err := m.census(ctx)
	if err != nil {
		return nil, err
	}
	keys, results := make([][]prim.Value, len(counts)), make([]result, len(counts))
	for i, count := range counts {
		keys[i], results[i].value = count.Key, prim.OfNumber(float64(count.Entries))
	}
	// The census answers the view's Count too, so a mean is one pass over the same rows.
	if count := (answerKey{plan.Count, q.Digest(nil)}); q.Measure != plan.Count && m.answers[count] == nil {
		m.answers[count] = m.screened(counts, keys, slices.Clone(results))
	}
	var ends []tally.Ends
	switch {
	case q.Measure == plan.Sum:
		err = m.exactSums(ctx, results)
	case q.Measure == plan.Distinct:
		var cells []int64
		cells, err = m.reader.Distinct(ctx, math.MaxInt)
		for i, cell := range cells {
			results[i].value.Num = float64(cell / tally.One)
		}
	case q.Measure == plan.Min, q.Measure == plan.Max, q.Measure == plan.Rank && minGroup > 1:
		ends, err = m.reader.Extremes(ctx, minGroup)
		for i, end := range ends {
			results[i] = extreme(end, q.Measure, minGroup)
		}
	}
	if err != nil {
		return nil, err
	}
	a := m.screened(counts, keys, results)
	if q.Measure == plan.Rank {
		r := &ranker{measurement: *m, keys: keys, counts: counts, results: results, ends: ends}
		m.reader, a.read = nil, r.read
		r.hold()
	}
	return a, nil
}

// screened withholds the results of too few people.
func (m *measurement) screened(counts []tally.Headcount, keys [][]prim.Value, results []result) *answer {
	minGroup := m.table.options.MinGroup
	for i, count := range counts {
		if minGroup == 1 {
			results[i].first = count.First
		} else if count.People > 0 && count.People < int64(minGroup) {
			results[i] = withheld
		}
	}
	a := listed(keys, results)
	if hasOpenKeys(m.query.View) && minGroup > 1 {
		a.caveats = smallGroups
	}
	return a
}

// census scans, and leaves the reader with the groups that it returns.
func (m *measurement) census(ctx context.Context) ([]tally.Headcount, error) {
	if err := m.open(ctx, func() error { return nil }); err != nil {
		return nil, err
	}
	counts, err := m.reader.Census(ctx, m.table.options.MinGroup, m.query.Measure)
	if err != nil {
		return nil, err
	}
	if hasOpenKeys(m.query.View) {
		places := sortedPlaces(len(counts), func(i int) []prim.Value { return counts[i].Key })
		m.reader.Keep(places)
		sorted := make([]tally.Headcount, len(counts))
		for i, place := range places {
			sorted[i] = counts[place]
		}
		return sorted, nil
	}
	for i, key := range publicKeys(m.query.View) {
		counts[i].Key = key
	}
	return counts, nil
}

// sortedPlaces returns 0 to n-1 in the order of their keys.
func sortedPlaces(n int, key func(int) []prim.Value) []int {
	places := make([]int, n)
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int { return compareKeys(key(a), key(b)) })
	return places
}

func (m *measurement) exactSums(ctx context.Context, results []result) error {
	totals, err := m.reader.Totals(ctx)
	for i, total := range totals {
		results[i].value = prim.OfNumber(total.Sum)
		// One person is enough to make a sum NaN or infinite.
		if m.table.options.MinGroup > 1 && (total.TopTwo > tally.Dominance*total.Size || !isFinite(total.Size)) {
			results[i] = withheld
		}
	}
	return err
}

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func extreme(ends tally.Ends, measure plan.Measure, minGroup int) result {
	r := result{value: ends.Low}
	if measure == plan.Max {
		r.value = ends.High
	}
	if ends.Any && r.value.Type == prim.Undefined {
		return withheld
	}
	if ends.Any && minGroup > 1 && measure != plan.Rank {
		r.caveats = notExtreme
	}
	return r
}

// A ranker answers the places of one exact view.
type ranker struct {
	measurement
	keys    [][]prim.Value
	results []result
	// counts are the groups of the open reader, which in a live table may differ from keys.
	counts []tally.Headcount
	// ends is nil if every place may be shown.
	ends []tally.Ends
}

// hold keeps the ranker's reader open, in place of the oldest.
func (r *ranker) hold() {
	if r.ranked = append(r.ranked, r); len(r.ranked) > maxRanked {
		r.ranked[0].close()
		r.ranked = r.ranked[1:]
	}
}

func (r *ranker) read(ctx context.Context, group, place int) (result, error) {
	out := r.results[group]
	if out.caveats&isWithheld != 0 || r.ends != nil && !r.ends[group].Any {
		return out, nil
	}
	if r.reader == nil {
		var err error
		if r.counts, err = r.census(ctx); err != nil {
			r.close()
			return out, err
		}
		r.hold()
	}
	at, found := group, true
	if hasOpenKeys(r.query.View) {
		at, found = slices.BinarySearchFunc(r.counts, r.keys[group], func(c tally.Headcount, key []prim.Value) int { return compareKeys(c.Key, key) })
	}
	if !found {
		return withheld, nil
	}
	value, err := r.reader.At(ctx, at, place)
	if out.value = value; err != nil || r.ends == nil {
		return out, err
	}
	// In a small group the two ends have passed each other.
	low, high := r.ends[group].Low, r.ends[group].High
	if prim.Compare(low, high) > 0 {
		low, high = high, low
	}
	switch {
	case value.Type&prim.Nullish != 0 || math.IsNaN(value.Num) || prim.Compare(value, high) > 0:
		out.value = high
	case prim.Compare(value, low) < 0:
		out.value = low
	}
	// A true value at an end gets the caveat too, or its absence would reveal a tie.
	if out.value == low || out.value == high {
		out.caveats = notExtreme
	}
	return out, nil
}
