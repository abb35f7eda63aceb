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

// maxWrittenKeys bounds the groups that are worked out from a program's constants.
const maxWrittenKeys = 1024

// count counts the entries of public groups, or with term.Once their people.
func (m *measurement) count(ctx context.Context, term tally.Term) (*answer, error) {
	norm, caveats := 1.0, caveat(0)
	if !m.single && (!term.Once || len(m.query.Keys) > 0) {
		people, err := m.norms(ctx, term)
		if err != nil {
			return nil, err
		}
		norm, caveats = m.normAbove(people, 2)
	}
	cells, err := m.clipped(ctx, term, norm, 1)
	if err != nil {
		return nil, err
	}
	return m.counted(publicKeys(m.query.View), cells, norm, caveats), nil
}

func (s *Session) counted(keys [][]prim.Value, cells []float64, norm float64, caveats caveat) *answer {
	results := make([]result, len(cells))
	for i, cell := range cells {
		results[i] = result{value: prim.OfNumber(max(0, cell)), margin: z95 * s.terms.Sigma * norm}
	}
	a := listed(keys, results)
	a.norm, a.caveats = norm, caveats
	return a
}

// normAbove returns a norm, of at least least, that clips too few people to bias an
// answer by more than its noise: one bin above the last that shows in people.
func (s *Session) normAbove(people []float64, least float64) (float64, caveat) {
	sigma := s.terms.Sigma
	_, last, found := occupied(people, sigma)
	if !found {
		return max(least, 2), fewEntries
	}
	// A long tail is thin in each bin, and whole numbers skip one.
	const window = 4
	for last+window < len(people) && total(people[last+1:last+1+window]) >= 2.5*sigma*math.Sqrt(window) {
		last++
	}
	return max(least, normEdge(last+1)), 0
}

func normEdge(bin int) float64 { return tally.NormBins.Span(tally.NormBins.First + bin).High }

// openCount counts the groups of a view with no domain.
func (m *measurement) openCount(ctx context.Context) (*answer, error) {
	if written := writtenKeys(m.query.Keys); written != nil {
		m.narrow(written)
		all, err := m.count(ctx, tally.Term{})
		if err != nil {
			return nil, err
		}
		// These keys are public, so the threshold has only to leave out the empty groups.
		var keys [][]prim.Value
		var cells []float64
		for i, r := range all.results {
			if r.value.Num >= 3*m.terms.Sigma*all.norm {
				keys, cells = append(keys, written[i]), append(cells, r.value.Num)
			}
		}
		return m.counted(keys, cells, all.norm, all.caveats|smallGroups), nil
	}
	limit := maxOwnKeys
	if m.single {
		limit = 1
	}
	released, err := m.keys(ctx, limit)
	if err != nil {
		return nil, err
	}
	if m.single || len(released.keys) == 0 {
		return m.counted(released.keys, released.numbers, 1/math.Sqrt(keyUnits), smallGroups), nil
	}
	// The weights are not counts, so the released groups are counted now, in the same scan if there was one.
	reader := m.reader
	m.reader = nil
	m.narrow(released.keys)
	m.reader = reader
	a, err := m.count(ctx, tally.Term{})
	if err == nil {
		a.caveats |= smallGroups
	}
	return a, err
}

// writtenKeys returns, sorted, all the keys that a program's constants allow, or nil.
func writtenKeys(exprs []*plan.Expr) [][]prim.Value {
	keys := [][]prim.Value{{}}
	for _, e := range exprs {
		values, finite := plan.Outcomes(e)
		if !finite || len(keys)*len(values) > maxWrittenKeys {
			return nil
		}
		var longer [][]prim.Value
		for _, key := range keys {
			for _, v := range values {
				longer = append(longer, append(slices.Clip(key), v))
			}
		}
		keys = longer
	}
	slices.SortFunc(keys, compareKeys)
	return keys
}

// distinctCount counts people, or the values of which each person gives a bounded number.
func (m *measurement) distinctCount(ctx context.Context) (*answer, error) {
	if m.isPerson(m.query.Value) {
		return m.count(ctx, tally.Term{Once: true})
	}
	m.form = scan.Values
	limit, caveats := 1.0, caveat(0)
	if !m.single {
		people, err := m.variety(ctx)
		if err != nil {
			return nil, err
		}
		limit, caveats = m.normAbove(people, 2)
	}
	cells, err := m.distinct(ctx, int(limit))
	if err != nil {
		return nil, err
	}
	a, deviation := m.counted(publicKeys(m.query.View), cells, limit, caveats), m.terms.Sigma*limit
	if m.query.Value.Identifier != "" || len(m.query.Keys) == plan.MaxKeys || slices.Min(cells) > 6*deviation {
		return a, nil
	}
	// Noise drowns a handful of values, but then most are common enough to be released.
	common, err := m.commonValues(ctx, a)
	if err != nil {
		return nil, err
	}
	counts, err := m.counts(ctx)
	if err != nil {
		return nil, err
	}
	for i, values := range common {
		n, covered := float64(len(values)), 0.0
		for _, v := range values {
			covered += v.count
		}
		if n > 0 && (cells[i] < n || cells[i] < n+3*deviation && covered > 0.75*counts.results[i].value.Num) {
			a.results[i] = result{value: prim.OfNumber(n), caveats: rareValues}
		}
	}
	return a, nil
}

func (s *Session) isPerson(e *plan.Expr) bool {
	if e.IsCall("String") && len(e.Args) == 1 {
		e = e.Args[0]
	}
	return e.Op == plan.Field && e.Name == s.table.schema.Person && e.Name != "" && e.Args[0].Op == plan.Row
}

// A common value is a released one, with its count.
type common struct {
	value prim.Value
	count float64
}

// commonValues returns the released values of each of an answer's groups, sorted.
func (m *measurement) commonValues(ctx context.Context, groups *answer) ([][]common, error) {
	view, last := m.asAsked, len(m.asAsked.Keys)
	view.Keys, view.Domain = append(slices.Clip(view.Keys), m.query.Value), nil
	counts, err := m.answer(ctx, plan.Query{View: view})
	if err != nil {
		return nil, err
	}
	values := make([][]common, len(groups.keys))
	for i, key := range counts.keys {
		if group, ok := groups.find(key[:last]); ok {
			values[group] = append(values[group], common{key[last], counts.results[i].value.Num})
		}
	}
	return values, nil
}

func total(cells []float64) (sum float64) {
	for _, cell := range cells {
		sum += cell
	}
	return sum
}
