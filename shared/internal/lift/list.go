package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A segment is a part of a list: elem, once for each row (if row is a variable)
// and each turn of the loops for which where holds.
type segment struct {
	row    int
	people bool
	loops  []*plan.Loop
	where  *plan.Expr
	// safe is false for a row on which JavaScript would have thrown. It is kept
	// apart from where so that two maps of one view still line up.
	safe *plan.Expr
	elem value
	// since is older than the objects in elem that belong to one turn.
	since int
	// order is set if a view has been sorted.
	order *ordering
}

// variables returns the segment's row, or 0, and its loops' variables.
func (s *segment) variables() []int {
	all := []int{s.row}
	for _, loop := range s.loops {
		all = append(all, loop.Var)
	}
	return all
}

// newList returns a list within a row, with count items.
func (m *machine) newList(count *plan.Expr, at func(i *plan.Expr) value) *object {
	list := m.newObject(arrayClass)
	if count.Op == plan.Const && count.Value.Num <= plan.MaxTurns {
		for i := range int(count.Value.Num) {
			list.add(at(m.b.Number(float64(i))))
		}
		return list
	}
	list.tail = []*segment{m.newSegment(count, at)}
	return list
}

func (m *machine) newSegment(count *plan.Expr, at func(i *plan.Expr) value) *segment {
	s := &segment{loops: []*plan.Loop{{Var: m.newVariable(), Count: count}}, where: m.b.True, safe: m.b.True, since: m.tick()}
	s.elem = at(m.b.Index(s.loops[0].Var))
	return s
}

// list returns what iterating over v yields.
func (m *machine) list(v value) *object {
	switch v := v.(type) {
	case *object:
		switch {
		case v.forward != nil:
			return m.list(v.forward)
		case v.isList():
			return v
		case v.class == mapClass:
			return m.contents(v, "entries")
		}
	case *cell:
		extended := m.newObject(arrayClass)
		extended.base = v
		return extended
	case *poison:
		panic(v.why)
	case *plan.Expr:
		if v.Type&prim.List != 0 {
			m.throwIf(m.b.Nullish(v), "TypeError: the list is missing")
			return m.rowList(v)
		}
		if v.Type&^prim.Nullish == prim.Text {
			return m.split(v, m.b.Text(""))
		}
	case *choice, *lookup:
		return m.chosenList(v)
	}
	m.throwIf(m.b.True, "TypeError: the value is not iterable; check the column's type")
	return m.newArray()
}

// rowList returns one of the row's own lists, the same object each time, so that sorting it in place holds.
func (m *machine) rowList(e *plan.Expr) *object {
	if m.rows != nil && m.rows.lists[e] != nil {
		return m.rows.lists[e]
	}
	if slices.Contains(m.changedLists, e.Shape) {
		refuse("an earlier loop changed each row's %q in place, which does not last; sort a copy there, as in [...list].sort(...)", e.Shape.Name)
	}
	list := m.newList(m.b.Length(e), func(i *plan.Expr) value { return m.b.Item(e, i) })
	if list.frozen = true; m.rows != nil {
		list.path = m.path[:m.rows.base]
		lists := m.rows.lists
		lists[e], m.undo = list, append(m.undo, func() { delete(lists, e) })
	}
	return list
}

// chosenList flattens a choice of lists, as in `r.tags || []`, into one.
func (m *machine) chosenList(v value) *object {
	result := m.newObject(arrayClass)
	m.cases(v, func(v value) value {
		part := m.list(v)
		if e, ok := v.(*plan.Expr); ok && e.Type&prim.List != 0 && result.tail == nil &&
			subset(m.path, append(slices.Clip(result.path), m.b.Truthy(e))) {
			result.tail = slices.Clone(part.tail) // a missing list has no items anyway
		} else {
			m.extend(result, part)
		}
		return nil
	})
	result.frozen = true
	return result
}

// plainItems returns the items of a list whose length is known.
func (m *machine) plainItems(list *object) ([]value, bool) {
	if list.tail != nil || list.base != nil || m.cellOf(list) != nil {
		return nil, false
	}
	m.noteRead(list)
	m.steps += len(list.items)
	items := make([]value, len(list.items))
	for i, item := range list.items {
		items[i] = m.read(item)
	}
	return items, true
}

// newArrayOf is an array literal, whose elements may be spreads.
func (m *machine) newArrayOf(values []value) *object {
	array := m.newObject(arrayClass)
	if len(values) == 1 {
		if only, ok := values[0].(spread); ok && only.list.base == nil && m.cellOf(only.list) == nil && only.list.items == nil {
			m.noteRead(only.list)
			array.tail, array.distinct, array.length = slices.Clone(only.list.tail), only.list.distinct, only.list.length
			return array
		}
	}
	m.pushAll(array, values)
	return array
}

func (m *machine) pushAll(list value, values []value) {
	for _, v := range values {
		if part, ok := v.(spread); ok {
			m.extend(list, part.list)
		} else {
			m.push(list, v)
		}
	}
}

// extend appends the items of part.
func (m *machine) extend(list value, part *object) {
	base := part.base
	if base == nil {
		base = m.cellOf(part)
	}
	if target, ok := list.(*object); ok && base != nil && target.base == nil && target.items == nil && target.tail == nil {
		if target.base = base; part.base == nil {
			return
		}
		part = &object{class: arrayClass, born: part.born, items: part.items, tail: part.tail}
	}
	m.each(part, false, func(item, _ value) { m.push(list, item) })
}

// push appends to an array, or adds to a Set, under whatever conditions and loops are open.
func (m *machine) push(list, v value) {
	o, ok := list.(*object)
	if !ok {
		m.record(&effect{kind: pushEffect, cell: list.(*cell), value: v})
		return
	}
	if m.checkMutable(o); m.isOuter(o.born) {
		m.push(m.makeDynamic(o), v)
		return
	}
	if o.distinct && o.class == arrayClass {
		m.resolveDistinct(o)
	}
	if o.length = nil; o.class == setClass {
		v = m.key(v)
	}
	e, _ := v.(*plan.Expr)
	if o.tail == nil && !m.conditional(o) && (o.class == arrayClass || e.Op == plan.Const) {
		if o.class == arrayClass || !slices.ContainsFunc(o.items, func(s *slot) bool { return s.value == v }) {
			o.add(v)
		}
		return
	}
	s := &segment{where: m.b.And(without(m.path, o.path)...), safe: m.b.True, elem: v, since: m.tick()}
	for _, loop := range slices.Backward(m.loops[min(o.depth, len(m.loops)):]) {
		s.loops, s.since = slices.Insert(s.loops, 0, loop.Loop), loop.start
		loop.grown = append(loop.grown, o)
	}
	m.setTail(o, o.items, append(slices.Clip(o.tail), s))
}

// setTail changes a list in a way that is taken back if an open loop starts again.
func (m *machine) setTail(o *object, items []*slot, tail []*segment) {
	oldItems, oldTail := o.items, o.tail
	m.undo = append(m.undo, func() { o.items, o.tail = oldItems, oldTail })
	o.items, o.tail = items, tail
}

// open returns a segment under other variables: those of like, or else new ones.
func (m *machine) open(s, like *segment) *segment {
	moved := map[int]int{}
	for i, variable := range s.variables() {
		if like != nil {
			moved[variable] = like.variables()[i]
		} else if variable != 0 {
			moved[variable] = m.newVariable()
		}
	}
	opened := (&copier{machine: m, since: s.since, frozen: true, rewrite: m.b.Rewriter(func(e *plan.Expr) *plan.Expr {
		to, ok := moved[e.Var]
		switch {
		case len(e.Free) == 0:
			return e
		case ok && e.Op == plan.Row:
			return m.b.Row(to)
		case ok && e.Op == plan.Index:
			return m.b.Index(to)
		case ok && e.Op == plan.State:
			return m.b.State(to, e.Slot, e.Type)
		}
		return nil
	})}).segment(s)
	opened.row = moved[s.row]
	for _, loop := range opened.loops {
		loop.Var = moved[loop.Var]
	}
	return opened
}

// each runs body for every item. The index is only worked out if it is wanted.
func (m *machine) each(list *object, indexed bool, body func(item, index value)) {
	if list.base != nil || m.cellOf(list) != nil {
		refuse(carried)
	}
	m.noteRead(list)
	if list.distinct && list.tail != nil {
		list = m.distinctItems(list)
	}
	if indexed && list.tail != nil && !list.isView() {
		if d := m.tryDense(list); d != nil {
			m.each(m.fromDense(d, func(i *plan.Expr) value { return m.newArray(d.at(i), i) }), false, func(pair, _ value) {
				body(pair.(*object).items[0].value, pair.(*object).items[1].value)
			})
			return
		}
	}
	for i, item := range list.items {
		m.step(nil)
		body(m.read(item), m.b.Number(float64(i)))
	}
	for _, s := range list.tail {
		if s.row != 0 {
			m.eachRow(s, len(list.tail) == 1 && list.items == nil, body)
			continue
		}
		if s.loops != nil {
			s = m.open(s, nil)
		}
		m.eachTurn(s, func() { body(s.elem, poisoned(positional)) })
	}
}

// eachTurn runs body within a segment's loops and under its condition.
func (m *machine) eachTurn(s *segment, body func()) {
	var within func(loops []*plan.Loop)
	within = func(loops []*plan.Loop) {
		if len(loops) == 0 {
			m.when(s.where, body)
		} else {
			m.runLoop(loops[0], func() { within(loops[1:]) })
		}
	}
	within(s.loops)
}

func (m *machine) length(list *object) *plan.Expr {
	switch m.noteRead(list); {
	case list.tail == nil && list.base == nil:
		if m.cellOf(list) != nil {
			m.rows.measured = append(m.rows.measured, list)
		}
		return m.b.Number(float64(len(list.items)))
	case list.base != nil || m.cellOf(list) != nil:
		refuse(carried)
	case list.length != nil:
		return list.length
	case list.isView():
		list.length = m.b.Number(m.viewLength(list))
		return list.length
	case list.distinct:
		return m.length(m.distinctItems(list))
	}
	s := list.tail[0]
	single := len(list.tail) == 1 && list.items == nil && len(s.loops) == 1
	if single && s.where == m.b.True {
		return s.loops[0].Count
	}
	count := m.newSlot(m.b.Number(0))
	m.each(list, false, func(_, _ value) { m.assign(count, m.plus(count.value.(*plan.Expr), 1)) })
	length := count.value.(*plan.Expr)
	if single {
		m.bounds[length] = s.loops[0].Count
	}
	return length
}

func (m *machine) join(list *object, separator *plan.Expr) *plan.Expr {
	if list.isView() && !list.distinct {
		m.refuseToShow(list)
	}
	m.checkOrdered(list)
	joined, started := m.newSlot(m.b.Text("")), m.newSlot(m.b.False)
	m.each(list, false, func(item, _ value) {
		part := m.b.Cond(m.nullish(item), m.b.Text(""), m.text(item))
		longer := m.b.Call("+", m.b.Call("+", joined.value.(*plan.Expr), separator), part)
		m.assign(joined, m.b.Cond(started.value.(*plan.Expr), longer, part))
		m.assign(started, m.b.True)
	})
	return joined.value.(*plan.Expr)
}

// checkOrdered refuses a list that one loop filled from two places, whose items are not kept in their order.
func (m *machine) checkOrdered(list *object) {
	for i, s := range list.tail[min(1, len(list.tail)):] {
		if before := list.tail[i]; s.loops != nil && before.loops != nil && s.loops[0].Var == before.loops[0].Var {
			refuse("the order of a list that one loop pushes to in two places is not kept; push once, with a conditional value")
		}
	}
}
