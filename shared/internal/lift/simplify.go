package lift

import (
	"maps"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// simplify returns a loop's effects in a form in which no row's depends on the
// rows before it, or refuses.
func (m *machine) simplify(loop *rowLoop) []*effect {
	effects := loop.effects
	m.pairWithFirstRows(effects)
	effects = m.countFirstTimes(effects)
	for i, e := range effects {
		m.at = e.at
		for j, term := range e.guard {
			if term.HasHole {
				e.guard = slices.Clone(e.guard)
				e.guard[j] = m.decideStaticTests(term, effects)
			}
		}
		if e.fromDefault && slices.ContainsFunc(effects, func(other *effect) bool {
			return other.kind > initEffect && other.cell.sameRoot(e.cell) && other.cell.under(e.cell) && !slices.ContainsFunc(effects, func(init *effect) bool {
				return init.kind == initEffect && init.cell.samePlace(e.cell) && subset(holeFree(init.guard), other.guard)
			})
		}) {
			refuse("a group's default is changed on some rows and stored on others; store it first, as in g[k] ??= { n: 0 }")
		}
		for _, asked := range e.asked {
			if !asked.sameRoot(e.cell) {
				m.checkCreatedWith(asked, e, effects)
			}
		}
		if e.kind != addEffect && e.kind != minEffect && e.kind != maxEffect && slices.Contains(loop.measured, e.cell.object) && len(e.cell.keys) < 2 {
			refuse(carried)
		}
		for _, other := range effects[:i] {
			if m.step(nil); e.cell.mayBe(other.cell) && clash(e, other) {
				refuse(carried)
			}
		}
	}
	return effects
}

// clash reports whether two effects on one place give different results in different orders.
func clash(x, y *effect) bool {
	if x.kind == copyEffect || y.kind == copyEffect {
		return false
	}
	differ := x.value != y.value && !isObject(x.value) && x.value != nil && y.value != nil
	if x.kind == initEffect || y.kind == initEffect {
		return x.kind == y.kind && differ
	}
	return x.kind != y.kind || x.kind == setEffect && differ || x.kind == pushEffect && x.distinct != y.distinct
}

// presenceTerm finds a term of e's guard that says a cell is absent (or, if negated, there).
func (m *machine) presenceTerm(e *effect, negated bool, accept func(asked *cell) bool) (*plan.Expr, *cell) {
	for _, term := range e.guard {
		test := term
		if term.IsCall("not") {
			test = term.Args[0]
		}
		if asked := m.tested(test); asked != nil && negated == (test != term) && accept(asked) {
			return term, asked
		}
	}
	return nil, nil
}

func holeFree(terms []*plan.Expr) []*plan.Expr {
	return slices.DeleteFunc(slices.Clone(terms), func(e *plan.Expr) bool { return e.HasHole })
}

// leaf returns the slot of an init effect's content that a cell names, or nil.
func (e *effect) leaf(c *cell, root *slot) *slot {
	if e.kind != initEffect || !e.cell.sameRoot(c) || !c.under(e.cell) {
		return nil
	}
	for _, key := range c.keys[len(e.cell.keys):] {
		holder, ok := root.value.(*object)
		if !ok || key.Op != plan.Const || holder.find(key.Value) == nil {
			return nil
		}
		root = holder.find(key.Value)
	}
	return root
}

// pairWithFirstRows turns "the first row of a group sets x, and later rows add x"
// into "a group starts at 0, and every row adds x", and likewise for the other effects.
func (m *machine) pairWithFirstRows(effects []*effect) {
	contents := map[*effect]*slot{}
	for _, e := range effects {
		contents[e] = &slot{value: e.value}
	}
	adds, firsts := map[*slot][]*effect{}, map[*slot]*effect{}
	for _, e := range effects {
		if e.kind == initEffect || e.kind == copyEffect {
			continue
		}
		m.at = e.at
		init, leaf := m.firstRowOf(e, effects, contents)
		if leaf == nil {
			continue
		}
		depth := len(init.cell.keys)
		laterOnly := false
		for {
			term, _ := m.presenceTerm(e, true, func(asked *cell) bool {
				return e.cell.under(asked) && (len(asked.keys) == depth && asked.sameRoot(e.cell) || slices.ContainsFunc(init.asked, asked.samePlace) ||
					e.first == nil && asked.samePlace(e.cell))
			})
			if term == nil {
				break
			}
			e.guard, laterOnly = without(e.guard, []*plan.Expr{term}), true
		}
		switch {
		case e.kind == addEffect && laterOnly:
			adds[leaf], firsts[leaf] = append(adds[leaf], e), init
		case e.kind != addEffect && !m.takeOutFirst(e, init, leaf, laterOnly) && laterOnly:
			refuse(firstRowDiffers)
		}
	}
	for _, leaf := range slices.SortedFunc(maps.Keys(adds), func(a, b *slot) int { return int(adds[a][0].at - adds[b][0].at) }) {
		m.at = adds[leaf][0].at
		leaf.value = m.startOf(leaf.value, firsts[leaf], adds[leaf])
	}
	for e, content := range contents {
		e.value = content.value
	}
}

const firstRowDiffers = "a group's first row is treated unlike its later ones; start the group empty, as in g[k] ??= { n: 0, sum: 0 }, and then add every row"

// firstRowOf finds the init effect that gives e's cell its first content, and that content.
func (m *machine) firstRowOf(e *effect, effects []*effect, contents map[*effect]*slot) (init *effect, leaf *slot) {
	if e.first != nil {
		return e.first, contents[e.first]
	}
	for _, candidate := range effects {
		m.step(nil)
		found := candidate.leaf(e.cell, contents[candidate])
		if found != nil && subset(holeFree(candidate.guard), e.guard) && (init == nil || len(candidate.cell.keys) > len(init.cell.keys)) {
			init, leaf = candidate, found
		}
	}
	return init, leaf
}

// takeOutFirst removes from a group's first content what e would add for that same row.
func (m *machine) takeOutFirst(e, init *effect, leaf *slot, laterOnly bool) bool {
	if e.kind == pushEffect {
		list, ok := leaf.value.(*object)
		if !ok || len(list.items) == 0 || list.tail != nil || !laterOnly && list.class != setClass || !sameValue(list.items[len(list.items)-1].value, e.value) {
			if ok && list.class == setClass && len(list.tail) == 1 && list.tail[0].elem == e.value && list.tail[0].loops == nil {
				list.tail = nil
				return true
			}
			return false
		}
		list.items = list.items[:len(list.items)-1]
		return subset(e.guard, init.guard)
	}
	first, ok := leaf.value.(*plan.Expr)
	if date, isDate := leaf.value.(*object); isDate && date.class == dateClass {
		first, ok = date.items[0].value.(*plan.Expr)
	}
	x, _ := e.value.(*plan.Expr)
	isX := func(other *plan.Expr) bool { return other == x || m.number(other) == x }
	switch {
	case !ok || !subset(holeFree(e.guard), init.guard):
		return false
	case e.kind == setEffect:
		return first == x
	case isX(first):
		// As in `if (x > (best[k] ?? 0)) best[k] = x`, a row that could not start a group cannot improve one.
		for _, term := range without(init.guard, e.guard) {
			if !term.HasHole {
				e.guard = append(slices.Clip(e.guard), term)
			}
		}
		leaf.value, e.falsy = m.undefined, e.falsy || init.falsy
		e.zeroResets = e.falsy && len(e.cell.keys) == len(init.cell.keys) && !e.date
		return true
	case (first.IsCall("Math.min") || first.IsCall("Math.max")) && len(first.Args) == 2:
		if i := slices.IndexFunc(first.Args, isX); i >= 0 && (first.Name == "Math.min") == (e.kind == minEffect) {
			leaf.value, e.zeroResets, e.falsy = first.Args[1-i], e.falsy && first.Args[1-i] != m.b.Number(0), false
			return true
		}
	}
	return false
}

func sameValue(x, y value) bool {
	a, ok := x.(*object)
	b, both := y.(*object)
	if !ok || !both {
		return x == y
	}
	return a.class == b.class && a.tail == nil && b.tail == nil && slices.Equal(a.keys, b.keys) &&
		slices.EqualFunc(a.items, b.items, func(s, t *slot) bool { return s.value == t.value })
}

// startOf returns the constant that, with the adds, gives what the first row stores.
func (m *machine) startOf(content value, init *effect, adds []*effect) *plan.Expr {
	first, ok := content.(*plan.Expr)
	if !ok || first.Type&prim.Text != 0 || first.HasHole {
		refuse(firstRowDiffers)
	}
	start := 0.0
	match := func(e *plan.Expr) bool {
		left, total := slices.Clone(adds), 0.0
		for _, t := range m.terms(e, 1) {
			i := slices.IndexFunc(left, func(add *effect) bool {
				when := m.b.Conjuncts(nil, t.when)
				return add.value == t.value && add.scale == t.scale && subset(when, add.guard) && subset(without(holeFree(add.guard), when), init.guard)
			})
			if i >= 0 {
				left = slices.Delete(left, i, i+1)
			} else if total += t.scale; t.value != nil || t.when != m.b.True {
				return false
			}
		}
		for _, add := range left {
			if total -= add.scale; add.value != nil || !subset(holeFree(add.guard), init.guard) {
				return false
			}
		}
		start += total
		return true
	}
	if !match(first) {
		base := first
		for (base.IsCall("+") || base.IsCall("-")) && base.Args[0].Op != plan.Const {
			base = base.Args[0]
		}
		if !base.IsCall("+") && !base.IsCall("-") {
			refuse(firstRowDiffers)
		}
		start = base.Args[0].Value.ToNumber()
		if !match(m.increment(first, func(e *plan.Expr) bool { return e == base.Args[0] })) {
			refuse(firstRowDiffers)
		}
	}
	// Where 0 counts as absent, a total that passes through it starts again.
	if init.falsy && start != 0 && (start < 0 || slices.ContainsFunc(adds, func(add *effect) bool { return add.value != nil || add.scale < 0 })) {
		refuse("a total that reaches 0 would start again from another value; test for a missing key with ?? or === undefined")
	}
	return m.b.Number(start)
}

// creates reports whether an effect may make a cell present.
func (e *effect) creates(c *cell) bool {
	if x, ok := e.value.(*plan.Expr); ok && e.kind == pushEffect {
		return (&cell{slot: e.cell.slot, object: e.cell.object, keys: append(slices.Clip(e.cell.keys), x)}).mayBe(c)
	}
	return e.kind <= setEffect && len(e.cell.keys) <= len(c.keys) &&
		e.cell.mayBe(&cell{slot: c.slot, object: c.object, keys: c.keys[:len(e.cell.keys)]})
}

// checkCreatedWith refuses unless a cell is made present by exactly the rows that have the effect e.
func (m *machine) checkCreatedWith(c *cell, e *effect, effects []*effect) {
	makers := 0
	for _, maker := range effects {
		if !maker.creates(c) || maker.kind != pushEffect && len(maker.cell.keys) < len(c.keys) {
			continue
		}
		sameRows := subset(holeFree(maker.guard), e.guard) && subset(holeFree(e.guard), maker.guard) && slices.Equal(maker.loops, e.loops)
		if makers++; !sameRows || !c.under(maker.cell) || maker.kind == pushEffect && maker.value != c.keys[len(c.keys)-1] {
			refuse(carried)
		}
	}
	if makers == 0 || len(c.keys) > 0 && m.holdsAny(c) {
		refuse(carried)
	}
}

// countFirstTimes turns what is done when a key is first seen into a count of distinct keys.
func (m *machine) countFirstTimes(effects []*effect) []*effect {
	result := slices.Clone(effects)
	for _, e := range effects {
		m.at = e.at
		oneMoreKey := func(asked *cell) bool {
			return len(asked.keys) > 0 && slices.ContainsFunc(effects, func(maker *effect) bool { return maker.creates(asked) }) &&
				subset(symbolic(asked.keys[:len(asked.keys)-1]), e.cell.keys) && subset(symbolic(e.cell.keys), asked.keys[:len(asked.keys)-1])
		}
		for _, negated := range []bool{false, true} {
			term, asked := m.presenceTerm(e, negated, oneMoreKey)
			if term == nil {
				continue
			}
			key := asked.keys[len(asked.keys)-1]
			switch {
			case e.kind == pushEffect && !negated && e.value == key:
				e.distinct = true
			case e.kind == addEffect && e.value == nil && negated:
				all := *e
				all.guard, result = without(e.guard, []*plan.Expr{term}), append(result, &all)
				e.value, e.distinct, e.scale = key, true, -e.scale
			case e.kind == addEffect && e.value == nil:
				e.value, e.distinct = key, true
			case e.kind == initEffect && !negated && e.cell.keys != nil:
				// A group that starts at a key's first sight starts with its first row.
			default:
				continue
			}
			m.checkCreatedWith(asked, e, effects)
			e.guard = without(e.guard, []*plan.Expr{term})
		}
	}
	return result
}

func symbolic(keys []*plan.Expr) []*plan.Expr {
	var varying []*plan.Expr
	for _, key := range keys {
		if key.Op != plan.Const && !slices.Contains(varying, key) {
			varying = append(varying, key)
		}
	}
	return varying
}

// inFirstContent returns whether a cell is there, if that is decided by the one
// object that every group starts as, as in `cls in table[key]`. Otherwise it is nil.
func (m *machine) inFirstContent(c *cell, falsy bool, effects []*effect) *plan.Expr {
	makers := slices.DeleteFunc(slices.Clone(effects), func(e *effect) bool { return !e.creates(c) })
	if len(makers) != 1 || len(c.keys) == 0 || len(m.targets(makers[0].cell)) > 0 {
		return nil
	}
	last := len(c.keys) - 1
	parent := makers[0].leaf(&cell{slot: c.slot, object: c.object, keys: c.keys[:last]}, &slot{value: makers[0].value})
	if parent == nil || !isObject(parent.value) {
		return nil
	}
	content := parent.value.(*object)
	if slices.ContainsFunc(content.items, func(s *slot) bool { return !isObject(s.value) && (falsy || m.nullish(s.value) != m.b.False) }) {
		return nil
	}
	return m.among(c.keys[last], m.selectors(content, c.keys[last].Type))
}

// decideStaticTests answers the tests of cells that no row creates from what was there before the loop.
func (m *machine) decideStaticTests(e *plan.Expr, effects []*effect) *plan.Expr {
	return m.b.Rewriter(func(e *plan.Expr) *plan.Expr {
		asked := m.tested(e)
		if asked == nil {
			if e.Op == plan.Hole {
				m.refuseHoles(e)
			}
			return nil
		}
		if there := m.inFirstContent(asked, m.holeOf(e, falsyHole) != nil, effects); there != nil {
			return m.b.Not(there)
		}
		keys, there := symbolic(asked.keys), m.b.False
		var single []prim.Value
		for _, t := range m.targets(asked) {
			if m.holeOf(e, falsyHole) != nil && !isObject(t.slot.value) || t.slot.value == m.b.Const(prim.NullValue) {
				refuse(carried) // a number's truth changes as it grows
			}
			switch {
			case m.nullish(t.slot.value) != m.b.False:
			case len(keys) == 1:
				single = append(single, t.key[0])
			default:
				there = m.b.Or(there, m.b.And(m.keyed(keys, t.key)...))
			}
		}
		if slices.ContainsFunc(effects, func(other *effect) bool { return other.creates(asked) }) {
			refuse(carried)
		}
		if single != nil {
			there = m.among(keys[0], single)
		}
		return m.b.Not(there)
	})(e)
}
