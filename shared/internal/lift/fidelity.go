package lift

import (
	"cmp"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A group has a First only from a table that withholds and alters nothing. Such
// answers must be JavaScript's to the letter, and further questions are free, so
// this file asks them: about order, NaN, null and keys that an object lacks.

// An appearance is a group, with where a loop would first meet it.
type appearance struct {
	plan.Group
	order *ordering
	// earliest is the group's first sort key.
	earliest prim.Value
}

func (a appearance) compare(b appearance) int {
	if a.order != nil && b.order != nil {
		return cmp.Or(a.order.compare(a.earliest, b.earliest), cmp.Compare(a.First, b.First))
	}
	return cmp.Compare(a.First, b.First)
}

func (m *machine) appearances(q question, groups []plan.Group) []appearance {
	all := make([]appearance, len(groups))
	for i, group := range groups {
		all[i].Group = group
	}
	if q.order == nil || len(groups) < 2 {
		return all
	}
	if i := slices.IndexFunc(q.keys, func(key *plan.Expr) bool { return key == q.order.key || m.b.Call("String", key) == q.order.key }); i >= 0 {
		for j := range all {
			all[j].order, all[j].earliest = q.order, all[j].Key[i]
		}
	} else if slices.ContainsFunc(groups, func(g plan.Group) bool { return g.First != 0 }) {
		if q.order.key == nil {
			refuse("groups are made from rows in an order that this table does not reveal; group them first, and sort the groups")
		}
		if q.measure, q.value = plan.Min, m.rankKey(q.segment); q.order.descending {
			q.measure = plan.Max
		}
		ties := question{segment: q.segment, keys: append(slices.Clip(q.keys), q.value)}
		for j, extreme := range m.ask(q) {
			all[j].order, all[j].earliest = q.order, extreme.Value
			ties.domain = append(ties.domain, append(slices.Clip(extreme.Key), extreme.Value))
		}
		for j, first := range m.ask(ties) {
			all[j].First = cmp.Or(first.First, all[j].First)
		}
	}
	return all
}

func (m *machine) countWhere(s *segment, test *plan.Expr) float64 {
	narrowed := *s
	narrowed.where = m.b.And(s.where, test)
	return m.count(&narrowed)
}

func (m *machine) hasNaN(s *segment, x *plan.Expr) bool {
	if x.IsCall("Number") {
		x = x.Args[0]
	}
	if x.Op == plan.Field && x.Type&prim.Text == 0 {
		return false // a table holds none
	}
	return m.countWhere(s, m.b.Call("Number.isNaN", m.number(x))) > 0
}

// original returns the value of x that was ordered as the number found: null for 0, say.
func (m *machine) original(s *segment, x *plan.Expr, found prim.Value) prim.Value {
	if found.Type != prim.Number || x.Type&(prim.Null|prim.Bool) == 0 || found.Num != 0 && found.Num != 1 {
		return found
	}
	candidates := slices.DeleteFunc([]prim.Value{found, prim.OfBool(found.Num == 1), prim.NullValue}, func(v prim.Value) bool {
		return v.ToNumber() != found.Num || m.countWhere(s, m.b.Call("===", x, m.b.Const(v))) == 0
	})
	if len(candidates) != 1 {
		refuse("null ties with 0 here, and which comes out depends on the order of the rows; filter with != null first")
	}
	return candidates[0]
}

// checkNoKeyIsMissing refuses `g[k] += x` where nothing made g[k], which JavaScript turns into NaN.
func (s *settling) checkNoKeyIsMissing(e *effect, groups []plan.Group) {
	keys, targets := symbolic(e.cell.keys), s.targets(e.cell)
	if len(e.cell.keys) == 0 || slices.ContainsFunc(s.creating, func(maker *effect) bool {
		return maker.creates(e.cell) && subset(keys, maker.cell.keys)
	}) {
		return
	}
	if len(targets) > 0 && (len(keys) == 0 || !slices.ContainsFunc(groups, func(g plan.Group) bool { return g.First != 0 })) {
		return
	}
	if len(keys) > 0 && (len(targets) > 0 || len(e.cell.keys) > 1) {
		missing := s.ask(question{segment: s.entries(e), keys: keys})
		if !slices.ContainsFunc(missing, func(g plan.Group) bool { return g.First != 0 && s.locate(e.cell, keys, g.Key, false) == nil }) {
			return
		}
	}
	s.at = e.at
	refuse("a row adds to a key that the object does not have, which gives NaN; write counts[k] = (counts[k] ?? 0) + 1")
}
