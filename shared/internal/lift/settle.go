package lift

import (
	"cmp"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A target is a slot that a cell is for one group. The key has a value for each of the cell's varying keys.
type target struct {
	key  []prim.Value
	slot *slot
}

func (c *cell) root() *slot {
	if c.slot != nil {
		return c.slot
	}
	return &slot{value: c.object}
}

// targets lists the slots that exist and that a cell may be.
func (m *machine) targets(c *cell) []target {
	found, varying := []target{{slot: c.root()}}, symbolic(c.keys)
	for _, key := range c.keys {
		var next []target
		for _, t := range found {
			holder, ok := t.slot.value.(*object)
			if !ok {
				continue
			}
			choices := []prim.Value{key.Value}
			i := slices.Index(varying, key)
			if i >= len(t.key) {
				choices = m.selectors(holder, key.Type)
			} else if i >= 0 {
				choices = t.key[i : i+1]
			}
			for _, choice := range choices {
				if m.step(nil); holder.find(choice) != nil && i >= len(t.key) {
					next = append(next, target{append(slices.Clip(t.key), choice), holder.find(choice)})
				} else if holder.find(choice) != nil {
					next = append(next, target{t.key, holder.find(choice)})
				}
			}
		}
		found = next
	}
	return found
}

// holdsAny reports whether the object that holds a cell had anything in it before the loop.
func (m *machine) holdsAny(c *cell) bool {
	parent := &cell{slot: c.slot, object: c.object, keys: c.keys[:len(c.keys)-1]}
	return slices.ContainsFunc(m.targets(parent), func(t target) bool {
		holder, ok := t.slot.value.(*object)
		return ok && (holder.items != nil || holder.tail != nil || holder.grouped != nil)
	})
}

// locate returns the slot that a cell is for one group, or nil.
func (m *machine) locate(c *cell, varying []*plan.Expr, key []prim.Value, create bool) *slot {
	at := c.root()
	for depth, k := range c.keys {
		holder, ok := at.value.(*object)
		if !ok {
			return nil
		}
		name := k.Value
		if k.Op != plan.Const {
			name = key[slices.Index(varying, k)]
		}
		if holder.grouped != nil || holder.tail != nil {
			refuse("an object that is keyed by identifiers, or a list of rows, is also written under other keys; use two")
		}
		if at = holder.find(name); at == nil && create && depth == len(c.keys)-1 {
			at = m.create(holder, name)
		} else if at == nil {
			return nil
		}
	}
	return at
}

func (m *machine) keyed(keys []*plan.Expr, values []prim.Value) []*plan.Expr {
	terms := make([]*plan.Expr, len(keys))
	for i, key := range keys {
		terms[i] = m.b.Call("same", key, m.b.Const(values[i]))
	}
	return terms
}

// entries returns the rows or items that have an effect.
func (m *machine) entries(e *effect, more ...*plan.Expr) *segment {
	s := &segment{row: e.source.row, people: e.source.people, loops: e.loops, safe: e.safe, since: e.since, elem: e.value}
	if s.where = m.b.And(append(slices.Clip(e.guard), more...)...); len(e.loops) == len(e.source.loops) {
		s.order = e.source.order
	}
	return s
}

// A settling applies one loop's effects.
type settling struct {
	*machine
	// found holds the views whose groups were asked for in order to create them.
	found    []question
	creating []*effect
}

// settle asks for the aggregates that the effects amount to, and applies them.
func (m *machine) settle(effects []*effect) {
	s := &settling{machine: m}
	var adding, others, hidden []*effect
	for _, e := range effects {
		switch {
		case slices.ContainsFunc(e.cell.keys, isIdentifier):
			hidden = append(hidden, e)
		case e.kind == copyEffect:
			s.copy(e)
		case e.kind <= setEffect:
			s.creating = append(s.creating, e)
		case e.kind == addEffect:
			adding = append(adding, e)
		default:
			others = append(others, e)
		}
	}
	s.createAll(s.creating)
	for len(adding) > 0 {
		adding = s.addTogether(adding)
	}
	for _, e := range others {
		if m.at = e.at; e.kind == pushEffect {
			s.pushTo(e)
		} else {
			s.extreme(e)
		}
	}
	for _, e := range hidden {
		m.groupByIdentifier(e)
	}
}

func isIdentifier(e *plan.Expr) bool { return e.Identifier != "" }

func (s *settling) copy(e *effect) {
	for _, t := range s.targets(e.cell) {
		if old, ok := t.slot.value.(*object); ok && old.grouped == nil {
			if kept, _ := e.value.(*object); kept != nil && len(kept.items) < len(old.items) {
				refuse("an object is replaced by one with fewer keys; start with the same keys, or copy the rest with ...acc")
			}
			made := s.newObject(old.class)
			made.tail = old.tail
			for i, item := range old.items {
				if old.keys != nil {
					s.define(made, old.keys[i], item.value)
				} else {
					made.add(item.value)
				}
			}
			s.assign(t.slot, made)
		}
	}
}

// createAll finds the groups of the init and set effects, and makes them in the order in which the rows would have.
func (s *settling) createAll(effects []*effect) {
	type creation struct {
		*effect
		keys []*plan.Expr
		appearance
	}
	var creations []creation
	for _, e := range effects {
		s.at = e.at
		q := question{segment: s.entries(e), keys: s.keysOfContent(e)}
		var groups []plan.Group
		switch {
		case q.keys != nil:
			q.domain = publicDomain(q.keys)
			groups, s.found = s.ask(q), append(s.found, q)
		case e.kind == setEffect || e.value == s.b.True:
			// Whether any row does it is asked as a key, which noise alone does not bring about.
			q.keys = []*plan.Expr{s.b.Text("any")}
			groups = s.ask(q)
		case e.value == s.undefined || s.holdsObject(e.cell):
			continue
		default:
			groups = []plan.Group{s.askOne(q)}
		}
		for _, group := range s.appearances(q, groups) {
			if group.Value.Num > 0 || group.Withheld && q.keys == nil {
				creations = append(creations, creation{e, q.keys, group})
			}
		}
	}
	slices.SortStableFunc(creations, func(a, b creation) int {
		return cmp.Or(cmp.Compare(len(a.cell.keys), len(b.cell.keys)), a.compare(b.appearance))
	})
	for _, c := range creations {
		s.at = c.at
		target := s.locate(c.cell, c.keys, c.Key, true)
		if target != nil && c.keys != nil && len(c.asked) > 0 && !c.falsy && c.value != s.undefined && c.value != s.b.Number(0) && !isObject(c.value) && target.value == s.b.Const(prim.NullValue) {
			refuse("a key that holds null is tested for being missing; start it at 0, or test with == null")
		}
		if target != nil && (c.kind == setEffect || s.isAbsent(target, c.falsy)) {
			with := map[*plan.Expr]*plan.Expr{}
			for i, key := range c.keys {
				with[key] = s.b.Const(c.Key[i])
			}
			content := (&copier{machine: s.machine, since: c.since, rewrite: s.replace(with)}).value(c.value)
			if c.date && c.kind == setEffect {
				content = s.newDate(content.(*plan.Expr))
			}
			s.assign(target, content)
		}
	}
}

// holdsObject reports whether a cell with constant keys already holds an object.
func (m *machine) holdsObject(c *cell) bool {
	found := m.locate(c, nil, nil, false)
	return found != nil && isObject(found.value)
}

func (m *machine) isAbsent(s *slot, falsy bool) bool {
	e, ok := s.value.(*plan.Expr)
	return ok && (e.Type&prim.Nullish != 0 || falsy && !e.Value.Truthy())
}

// keysOfContent returns the keys to group by so that an effect's value is a
// constant in each group: the cell's, and the parts of those that the value uses.
func (m *machine) keysOfContent(e *effect) []*plan.Expr {
	keys := symbolic(e.cell.keys)
	var parts []*plan.Expr
	plan.Walk(func(part *plan.Expr) bool {
		parts = append(parts, part)
		return part.IsCall("String") || part.IsCall("+") && part.Type == prim.Text
	}, keys...)
	inspect := func(root *plan.Expr) *plan.Expr {
		plan.Walk(func(part *plan.Expr) bool {
			switch {
			case len(part.Free) == 0 && !part.HasHole || slices.Contains(keys, part):
				return false
			case slices.Contains(parts, part):
				keys = append(keys, part)
				return false
			case part.Op == plan.Hole:
				m.refuseHoles(part)
			case part.Op == plan.Row || part.Op == plan.Index:
				refuse("a value from one row is kept, and which row's depends on their order; " +
					"make it part of the group's key, or keep a total, a min or a max")
			}
			return true
		}, root)
		return root
	}
	(&copier{machine: m, since: e.since, rewrite: inspect}).value(e.value)
	return keys
}

// question returns how to ask for an effect's groups: as they were found, or else as the slots that exist.
func (s *settling) question(e *effect) question {
	q := question{segment: s.entries(e), keys: symbolic(e.cell.keys)}
	if q.keys == nil {
		return q
	}
	for _, found := range s.found {
		if slices.Equal(found.loops, q.loops) && found.where == q.where && len(found.keys) >= len(q.keys) && slices.Equal(found.keys[:len(q.keys)], q.keys) &&
			(len(found.keys) == len(q.keys) || e.kind == addEffect && !e.distinct) {
			return found
		}
	}
	q.domain = [][]prim.Value{}
	for _, t := range s.targets(e.cell) {
		q.domain = append(q.domain, t.key)
	}
	return q
}

// addTogether applies the first add effect, with any others that no row shares
// with it, as one grouped question. It returns the rest.
func (s *settling) addTogether(effects []*effect) (rest []*effect) {
	first := effects[0]
	s.at = first.at
	q, together := s.question(first), effects[:1:1]
	for _, e := range effects[1:] {
		fits := e.value == first.value && !e.distinct && !first.distinct && slices.Equal(e.loops, first.loops) && (q.keys == nil || q.domain != nil) &&
			len(q.keys) < plan.MaxKeys && !slices.ContainsFunc(together, func(other *effect) bool { return !s.exclusive(e.guard, other.guard) })
		if fits {
			other := s.question(e)
			fits = slices.Equal(other.keys, q.keys) && (q.keys == nil || other.domain != nil && slices.EqualFunc(other.domain, q.domain, slices.Equal))
		}
		if fits {
			together = append(together, e)
		} else {
			rest = append(rest, e)
		}
	}
	if root := first.cell.object; root != nil && root.whole && (first.value != nil || first.scale != math.Trunc(first.scale)) {
		refuse("a typed array rounds each step of a total; use a plain array or a Float64Array")
	}
	if q.value, _ = first.value.(*plan.Expr); first.distinct {
		q.measure = plan.Distinct
	} else if q.value != nil {
		q.measure = plan.Sum
	}
	if len(together) > 1 {
		q = s.selecting(q, together)
	}
	groups := s.groups(q)
	for _, e := range together {
		s.checkNoKeyIsMissing(e, groups)
	}
	for _, group := range groups {
		if group.Value.Num == 0 && (q.value == nil || group.First == 0) {
			continue
		}
		e := first
		if len(together) > 1 {
			e = together[int(group.Key[len(group.Key)-1].Num)]
		}
		if target := s.locate(e.cell, q.keys, group.Key, false); target != nil {
			if e.falsy && group.First != 0 && math.IsNaN(group.Value.Num) {
				refuse("a NaN would start this total again; filter with Number.isFinite first")
			}
			old := s.primitive(target.value)
			if old.Type&prim.Text != 0 {
				refuse("text is joined across rows; start the total at 0")
			}
			s.assign(target, s.plus(old, e.scale*group.Value.Num))
		}
	}
	return rest
}

// selecting adds a key that says which of several exclusive effects an entry has.
func (s *settling) selecting(q question, effects []*effect) question {
	common := effects[0].guard
	for _, e := range effects {
		common = without(common, without(common, e.guard))
	}
	which, groups := s.b.Number(-1), q.domain
	if q.keys == nil {
		groups = [][]prim.Value{nil}
	}
	q.domain = [][]prim.Value{}
	for i, e := range slices.Backward(effects) {
		which = s.b.Cond(s.b.And(without(e.guard, common)...), s.b.Number(float64(i)), which)
	}
	for _, key := range groups {
		for i := range effects {
			q.domain = append(q.domain, append(slices.Clip(key), prim.OfNumber(float64(i))))
		}
	}
	shared := *q.segment
	shared.where = s.b.And(append(common, s.b.Call("<=", s.b.Number(0), which))...)
	q.segment, q.keys = &shared, append(slices.Clip(q.keys), which)
	return q
}

func (m *machine) groups(q question) []plan.Group {
	if q.keys == nil {
		return []plan.Group{m.askOne(q)}
	}
	return m.ask(q)
}

func (s *settling) extreme(e *effect) {
	q := s.question(e)
	if q.measure, q.value = plan.Min, e.value.(*plan.Expr); e.kind == maxEffect {
		q.measure = plan.Max
	}
	for _, group := range s.groups(q) {
		target := s.locate(e.cell, q.keys, group.Key, q.keys == nil)
		if target == nil {
			continue
		}
		if group.First != 0 {
			entries := *q.segment
			entries.where = s.b.And(append(s.keyed(q.keys, group.Key), q.where)...)
			if e.zeroResets && group.Value == prim.OfNumber(0) {
				refuse("an extreme that reaches 0 would start again; test for a missing key with ?? or === undefined")
			}
			if (e.keepsNaN || e.negated) && s.hasNaN(&entries, q.value) {
				if e.negated {
					refuse("a NaN would start this extreme again; filter with Number.isFinite first")
				}
				s.assign(target, s.notANumber())
				continue
			}
			group.Value = s.original(&entries, q.value, group.Value)
		}
		if group.Value.Type != prim.Undefined {
			s.improve(target, e, s.b.Const(group.Value), group.Withheld || s.isAbsent(target, e.falsy) && (e.falsy || e.first != nil || target.value == s.undefined))
		}
	}
}

// improve stores x if it beats what a slot holds, or anyway.
func (m *machine) improve(target *slot, e *effect, x *plan.Expr, anyway bool) {
	better := m.b.True
	if !anyway {
		old := m.primitive(target.value)
		if better = m.b.Call("<", x, old); e.kind == maxEffect {
			better = m.b.Call("<", old, x)
		}
		better = m.b.Or(better, m.b.Call("===", old, m.undefined))
	}
	m.when(better, func() {
		if e.date {
			m.assign(target, m.newDate(x))
		} else {
			m.assign(target, x)
		}
	})
}

func (s *settling) pushTo(e *effect) {
	keys := symbolic(e.cell.keys)
	for _, t := range s.targets(e.cell) {
		s.appendSegment(t.slot, e, s.entries(e, s.keyed(keys, t.key)...))
	}
}

func (m *machine) appendSegment(target *slot, e *effect, s *segment) {
	list, ok := target.value.(*object)
	if !ok || !list.isList() {
		if ok {
			refuse("push or add is called on something that is not an array or a Set; create one first")
		}
		return
	}
	if e.distinct && list.class == arrayClass && list.items == nil && list.tail == nil {
		list.distinct = true
	} else if list.class == arrayClass && list.distinct != e.distinct {
		refuse(carried)
	}
	list.length = nil
	m.setTail(list, list.items, append(slices.Clip(list.tail), s))
}

func (m *machine) notANumber() *plan.Expr { return m.b.Number(math.NaN()) }
