package release

import (
	"context"
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/tally"
	"github.com/liop/liop/shared/protocol"
)

// private chooses the mechanism of a query.
func (m *measurement) private(ctx context.Context) (*answer, error) {
	if m.terms.Sigma > maxSigma {
		return nil, protocol.Refuse(protocol.ErrLimit, "the table has too many people for the private policy; serve a part of it")
	}
	q := m.query
	if !q.People && m.table.schema.Person != "" {
		var err error
		if m.firstRows, err = m.hasOneRowEach(ctx); err != nil {
			return nil, err
		}
	}
	m.single = len(q.Loops) == 0 && (q.People || m.firstRows || m.table.schema.Person == "")
	switch {
	case q.Measure == plan.Count && hasOpenKeys(q.View):
		return m.openCount(ctx)
	case q.Measure == plan.Count:
		return m.count(ctx, tally.Term{})
	case hasOpenKeys(q.View):
		return m.overReleasedKeys(ctx)
	}
	return m.aggregate(ctx)
}

// aggregate answers any measure but Count, over public groups.
func (m *measurement) aggregate(ctx context.Context) (*answer, error) {
	switch q := m.query; {
	case q.Domain != nil && len(q.Domain) == 0:
		return listed(nil, nil), nil
	case q.Measure == plan.Distinct:
		return m.distinctCount(ctx)
	case q.Measure == plan.Sum:
		m.form = scan.Numbers
		return m.sum(ctx)
	case q.IsText():
		return m.textQuantiles(ctx)
	}
	m.form = scan.Numbers
	return m.quantiles(ctx)
}

// overReleasedKeys answers for the groups that the view's Count releases.
func (m *measurement) overReleasedKeys(ctx context.Context) (*answer, error) {
	counts, err := m.counts(ctx)
	if err != nil {
		return nil, err
	}
	m.narrow(counts.keys)
	a, err := m.aggregate(ctx)
	if err == nil {
		a.caveats |= smallGroups
	}
	return a, err
}

// counts returns the Count of the view as it was asked.
func (m *measurement) counts(ctx context.Context) (*answer, error) {
	return m.answer(ctx, plan.Query{View: m.asAsked})
}

// hasOneRowEach reports whether so few people have a second row that noise hides them.
// Each then counts for their first row alone, and no answer has to find a norm.
func (m *measurement) hasOneRowEach(ctx context.Context) (bool, error) {
	if known := m.table.oneRowEach.Load(); known != nil {
		return *known, nil
	}
	b := m.builder()
	view := plan.View{People: true, Where: b.Call("<", b.Number(1), b.Length(b.Rows(b.Row(plan.RowVar))))}
	repeats := &measurement{Session: m.Session, query: plan.Query{View: view}, digest: view.Digest()}
	defer repeats.close()
	const units = 2
	cells, err := repeats.clipped(ctx, tally.Term{}, 1, units)
	if err != nil {
		return false, err
	}
	one := cells[0] < 3*m.terms.Sigma/math.Sqrt(units)
	m.table.oneRowEach.Store(&one)
	return one, nil
}

// builder returns the builder of derived queries.
func (s *Session) builder() *plan.Builder {
	if s.derived == nil {
		b := plan.NewBuilder(s.table.schema)
		s.derived, s.adopt = b, b.Rewriter(func(e *plan.Expr) *plan.Expr {
			switch e.Op {
			case plan.Const:
				return b.Const(e.Value)
			case plan.Row:
				return b.Row(e.Var)
			case plan.Index:
				return b.Index(e.Var)
			case plan.State:
				return b.State(e.Var, e.Slot, e.Type)
			}
			return nil
		})
	}
	return s.derived
}

// derive returns the query as it was asked, in the expressions of the builder that it returns.
func (m *measurement) derive() (plan.Query, *plan.Builder) {
	b, view := m.builder(), m.asAsked
	q := plan.Query{Measure: m.query.Measure, Value: m.adopt(m.query.Value)}
	q.View = plan.View{People: view.People, Where: m.adopt(view.Where), Domain: view.Domain}
	for _, loop := range view.Loops {
		q.Loops = append(q.Loops, loop.Map(m.adopt))
	}
	for _, key := range view.Keys {
		q.Keys = append(q.Keys, m.adopt(key))
	}
	return q, b
}

// unitsFor returns the units that bring a relative error at one unit down to a target.
// The most is about 1/150 of the default budget, so that large programs fit in a call.
func (s *Session) unitsFor(relative, target float64) float64 {
	most := min(16, 1/s.terms.UnitRho/150)
	if wanted := relative * relative / (target * target); wanted < most {
		return max(1, math.Floor(wanted))
	}
	return max(1, math.Floor(most))
}
