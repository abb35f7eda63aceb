package pushdown

import (
	"context"
	"fmt"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/tally"
)

func (r *reader) Census(ctx context.Context, minPeople int, next plan.Measure) ([]tally.Headcount, error) {
	s := survey{next, max(minPeople, 1)}
	switch {
	case next == plan.Rank && s.people == 1:
		s.measure = plan.Count
	case next == plan.Rank, next == plan.Max:
		s.measure = plan.Min
	}
	groups, err := r.survey(ctx, s, r.domain)
	if err != nil {
		return nil, err
	}
	r.groups, r.known = groups, s
	return mapped(groups, func(g group) tally.Headcount { return g.Headcount }), nil
}

// need surveys the groups, unless the census has.
func (r *reader) need(ctx context.Context, s survey) error {
	if r.known.measure == s.measure && (s.measure != plan.Min || r.known == s) {
		return nil
	}
	groups, err := r.survey(ctx, s, keysOf(r.groups))
	if err == nil {
		r.groups, r.known = groups, s
	}
	return err
}

func (r *reader) Totals(ctx context.Context) ([]tally.Total, error) {
	err := r.need(ctx, survey{plan.Sum, 2})
	return mapped(r.groups, func(g group) tally.Total { return g.total }), err
}

func (r *reader) Extremes(ctx context.Context, depth int) ([]tally.Ends, error) {
	err := r.need(ctx, survey{plan.Min, depth})
	return mapped(r.groups, func(g group) tally.Ends { return g.ends }), err
}

func (r *reader) At(ctx context.Context, group, place int) (prim.Value, error) {
	g := &r.groups[group]
	if known, ok := g.at[place]; ok {
		return known, nil
	}
	// Both engines sort NaN last. Null sorts as its name, and undefined last.
	order := "v"
	if r.entries.Value.Tagged {
		order = "CASE WHEN v LIKE 's%' THEN substr(v, 2) WHEN v = 'null' THEN v END NULLS LAST, v"
	} else if r.entries.Value.Type == prim.Text && r.entries.Value.Absent == prim.Null {
		order = "coalesce(v, 'null'), v"
	}
	running := selectFrom(r.among(keysOf(r.groups[group:group+1])).sql, "v", "sum(count(*)) OVER (ORDER BY "+order+" NULLS LAST) AS n") + " GROUP BY v"
	var raw any
	value := prim.UndefinedValue
	err := r.query(ctx, selectFrom(running, "v")+fmt.Sprintf(" WHERE n > %d ORDER BY n LIMIT 1", place), []any{&raw}, func() (err error) {
		value, err = r.entries.Value.Decode(raw)
		return err
	})
	if err != nil {
		return prim.UndefinedValue, err
	}
	if g.at == nil {
		g.at = map[int]prim.Value{}
	}
	g.at[place] = value
	return value, nil
}

// maxDoubtful is the most groups that are named in a second statement.
const maxDoubtful = 200

// survey describes the groups with these keys, or with nil those of enough people.
// A rough statement settles most groups, and a thorough one the rest.
func (r *reader) survey(ctx context.Context, s survey, keys [][]prim.Value) ([]group, error) {
	rough := s.people > 1 && s.people <= buckets/2 && s.measure != plan.Min && (r.person != "" || s.measure == plan.Sum)
	groups, err := r.describe(ctx, s, keys, rough)
	if !rough || err != nil && err != errGroups { //nolint:errorlint // query returns it bare
		return groups, err
	}
	var doubtful []int
	for i := range groups {
		if !s.settles(&groups[i]) {
			doubtful = append(doubtful, i)
		}
	}
	if err != nil || len(doubtful) > maxDoubtful {
		return r.describe(ctx, s, keys, false)
	}
	if doubtful == nil {
		return groups, nil
	}
	settled, err := r.describe(ctx, s, keysOf(pick(groups, doubtful)), false)
	if err != nil {
		return nil, err
	}
	for i, place := range doubtful {
		groups[place] = settled[i]
	}
	return slices.DeleteFunc(groups, func(g group) bool { return keys == nil && g.People < int64(s.people) }), nil
}

// describe runs one statement of a survey.
func (r *reader) describe(ctx context.Context, s survey, keys [][]prim.Value, rough bool) ([]group, error) {
	from := r.all()
	dest, readKey := r.keyScanner()
	var place int
	if keys != nil {
		if from, dest = r.among(keys), nil; from.by != "" {
			dest = []any{&place}
		}
	}
	var g group
	var low, high any
	var valued int64
	dest = append(dest, &g.Entries, &g.People)
	switch {
	case s.measure == plan.Sum && s.people == 1:
		dest = append(dest, &g.total.Sum)
	case s.measure == plan.Sum:
		dest = append(dest, &g.total.Sum, &g.total.Size, &g.total.TopTwo)
	case s.measure == plan.Distinct:
		dest = append(dest, &g.distinct)
	case s.measure == plan.Min:
		dest = append(dest, &low, &high, &valued)
	}
	groups := groupsOf(keys)
	err := r.query(ctx, r.surveySQL(s, from, rough, keys == nil), dest, func() (err error) {
		if s.measure == plan.Sum {
			if g.total.Sum == 0 {
				g.total.Sum = 0 // a sum starts at 0, so it is never -0
			}
			scale := r.sumScale()
			g.total = tally.Total{Sum: g.total.Sum / scale, Size: g.total.Size / scale, TopTwo: g.total.TopTwo / scale}
		}
		g.ends = tally.Ends{Low: prim.UndefinedValue, High: prim.UndefinedValue, Any: valued > 0}
		if valued >= int64(s.people) {
			if g.ends.Low, err = r.entries.Value.Decode(low); err != nil {
				return err
			}
			if g.ends.High, err = r.entries.Value.Decode(high); err != nil {
				return err
			}
		}
		switch {
		case keys != nil:
			g.Key = keys[place]
			groups[place] = g
		case len(groups) == plan.MaxDomain:
			return errGroups
		default:
			g.Key, err = readKey()
			groups = append(groups, g)
		}
		return err
	})
	return groups, err
}
