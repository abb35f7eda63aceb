package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A question is a query in the lifter's own variables.
type question struct {
	*segment
	keys    []*plan.Expr
	domain  [][]prim.Value
	measure plan.Measure
	value   *plan.Expr
	place   int
}

// releasedKeys remembers which groups the oracle has shown.
type releasedKeys struct {
	// views are those whose groups were found, by digest.
	views map[[32]byte]bool
	// values are the first values that came out for each key expression.
	values map[*plan.Expr][]prim.Value
}

// maxPublicGroups bounds a domain that is the product of several keys' values.
const maxPublicGroups = 1024

func (m *machine) query(q question) plan.Query {
	var loops []plan.Loop
	for _, loop := range q.loops {
		loops = append(loops, *loop)
	}
	where := m.b.And(m.b.Conjuncts(nil, m.b.And(q.where, q.safe))...)
	exprs := append([]*plan.Expr{where}, q.keys...)
	if q.value != nil {
		exprs = append(exprs, q.value)
	}
	loops, exprs = m.b.Normalize(q.row, loops, exprs)
	query := plan.Query{
		View:    plan.View{People: q.people, Loops: loops, Where: exprs[0], Keys: exprs[1 : 1+len(q.keys)], Domain: q.domain},
		Measure: q.measure, Place: q.place, Line: m.currentLine(),
	}
	if q.value != nil {
		query.Value = exprs[len(exprs)-1]
	}
	for _, e := range append(query.Exprs(), exprs...) {
		if e.HasHole {
			m.refuseHoles(e)
		}
		if len(e.Free) > 0 && e.Free[len(e.Free)-1] >= firstVariable {
			refuse(rowForEachRow)
		}
	}
	return query
}

func (m *machine) measure(query plan.Query) []plan.Group {
	groups, err := m.oracle.Measure(m.ctx, query)
	if err != nil {
		panic(err)
	}
	return groups
}

// ask asks a question with keys.
func (m *machine) ask(q question) []plan.Group {
	if q.domain != nil && len(q.domain) == 0 {
		return nil
	}
	query := m.query(q)
	groups := m.measure(query)
	if q.measure != plan.Count {
		return groups
	}
	if m.released.views == nil {
		m.released = releasedKeys{map[[32]byte]bool{}, map[*plan.Expr][]prim.Value{}}
	}
	m.released.views[query.Digest()] = true
	for i, key := range query.Keys {
		if m.released.values[key] == nil {
			seen := map[prim.Key]bool{}
			for _, group := range groups {
				if v := group.Key[i]; !seen[v.Key()] {
					seen[v.Key()], m.released.values[key] = true, append(m.released.values[key], v)
				}
			}
		}
	}
	return groups
}

// askOne asks a question without keys. One about `r.c === k` is asked of all
// values of r.c at once, so that the same question of another k is free.
func (m *machine) askOne(q question) plan.Group {
	query := m.query(q)
	if query.Where == m.b.False {
		if q.measure >= plan.Min {
			return plan.Group{Value: prim.UndefinedValue}
		}
		return plan.Group{Value: prim.OfNumber(0)}
	}
	if family, ok := m.family(query); ok {
		if groups := m.measure(family); len(groups) == 1 {
			groups[0].Key = nil
			return groups[0]
		}
	}
	return m.measure(query)[0]
}

func (m *machine) family(query plan.Query) (plan.Query, bool) {
	var rest []*plan.Expr
	var public [][]prim.Value
	query.Keys = nil
	for _, term := range m.b.Conjuncts(nil, query.Where) {
		key, constant, ok := equality(term)
		if !ok || isIdentifier(key) || slices.Contains(query.Keys, key) || len(query.Keys) == plan.MaxKeys {
			rest = append(rest, term)
			continue
		}
		values := m.released.values[key]
		if written := publicDomain([]*plan.Expr{key}); written != nil {
			values = slices.Concat(written...)
		}
		if !slices.ContainsFunc(values, func(v prim.Value) bool { return v.Key() == constant.Key() }) {
			values = nil
		}
		if values == nil && (key.Type&^prim.Nullish != prim.Text || constant.Str == "") {
			rest = append(rest, term)
			continue
		}
		query.Keys, query.Only, public = append(query.Keys, key), append(query.Only, constant), append(public, values)
	}
	if query.Keys == nil {
		return query, false
	}
	if query.Where = m.b.And(rest...); !m.released.views[query.Digest()] {
		query.Domain = product(public)
	}
	if query.Domain == nil && query.Measure != plan.Count {
		count := query
		count.Measure, count.Value, count.Place = plan.Count, nil, 0
		return query, len(m.measure(count)) == 1
	}
	return query, true
}

// publicDomain lists the groups of keys whose values are all written in the code, or is nil.
func publicDomain(keys []*plan.Expr) [][]prim.Value {
	var all [][]prim.Value
	for _, key := range keys {
		values, finite := plan.Outcomes(key)
		// A missing value among them is usually a case that never happens, and must not appear by noise.
		if !finite || key.Type&prim.Nullish != 0 {
			return nil
		}
		all = append(all, values)
	}
	return product(all)
}

func product(lists [][]prim.Value) [][]prim.Value {
	tuples := [][]prim.Value{nil}
	for _, list := range lists {
		if len(lists) > 1 && len(tuples)*len(list) > maxPublicGroups {
			return nil
		}
		var longer [][]prim.Value
		for _, tuple := range tuples {
			for _, v := range list {
				longer = append(longer, append(slices.Clip(tuple), v))
			}
		}
		tuples = longer
	}
	return tuples
}
