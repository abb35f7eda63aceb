package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A dense is a list within a row that can be read by position.
type dense struct {
	// bound is a loop's count that is at least length.
	bound, length *plan.Expr
	at            func(i *plan.Expr) value
}

// asLoop returns a list within a row as one segment with one loop, or nil.
func (m *machine) asLoop(list *object) *segment {
	if list.distinct && list.tail != nil {
		list = m.distinctItems(list)
	}
	if m.noteRead(list); list.isView() || list.base != nil || m.cellOf(list) != nil {
		return nil
	}
	if len(list.tail) == 1 && list.items == nil && len(list.tail[0].loops) == 1 {
		return list.tail[0]
	}
	var keys []prim.Value
	var elems, present []value
	add := func(elem value, where *plan.Expr) {
		keys, elems, present = append(keys, prim.OfNumber(float64(len(keys)))), append(elems, elem), append(present, where)
	}
	for _, item := range list.items {
		add(m.read(item), m.b.True)
	}
	for _, s := range list.tail {
		if s.loops != nil {
			return nil
		}
		add(s.elem, s.where)
	}
	s := m.newSegment(m.b.Number(float64(len(keys))), func(i *plan.Expr) value { return m.newLookup(i, keys, elems, nil) })
	s.where = m.b.Truthy(m.flatten(m.newLookup(m.b.Index(s.loops[0].Var), keys, present, nil)))
	return s
}

// turn returns a copier that gives a segment's values at one turn of its loop.
func (m *machine) turn(s *segment, i *plan.Expr) *copier {
	variable := s.loops[0].Var
	return &copier{machine: m, since: s.since, frozen: true, rewrite: m.b.Rewriter(func(e *plan.Expr) *plan.Expr {
		switch {
		case !e.Uses(variable):
			return e
		case e.Op == plan.Index:
			return i
		case e.Op == plan.State:
			refuse("a list of running values is sorted or indexed; work out what you need inside the loop that makes it")
		}
		return nil
	})}
}

func (m *machine) tryDense(list *object) *dense {
	s := m.asLoop(list)
	if s == nil {
		return nil
	}
	loop := s.loops[0]
	d := &dense{bound: loop.Count, length: loop.Count, at: func(i *plan.Expr) value { return m.turn(s, i).value(s.elem) }}
	switch w := s.where; {
	case w == m.b.True:
	case w.IsCall("<") && w.Args[0] == m.b.Index(loop.Var) && m.bounds[w.Args[1]] == loop.Count:
		d.length = w.Args[1]
	default:
		// Sorting by absence brings the items that are there to the front, in their order.
		d.length = m.length(&object{class: arrayClass, born: m.tick(), tail: []*segment{s}})
		absent := m.turn(s, m.b.Index(loop.Var)).rewrite(m.b.Not(w))
		d.at = func(i *plan.Expr) value {
			return m.turn(s, m.b.Order(loop.Var, loop.Count, absent, plan.ByNumber, false, i)).value(s.elem)
		}
	}
	return d
}

func (m *machine) dense(list *object) *dense {
	d := m.tryDense(list)
	if d == nil {
		refuse("a list made from several lists of a row is sorted or indexed; use one list, or only loop over it")
	}
	return d
}

// fromDense returns the list of at(0) to at(d.length - 1).
func (m *machine) fromDense(d *dense, at func(i *plan.Expr) value) *object {
	if d.length.Op == plan.Const {
		return m.newList(d.length, at)
	}
	list, s := m.newObject(arrayClass), m.newSegment(d.bound, at)
	if list.tail, list.length = []*segment{s}, d.length; d.length != d.bound {
		m.bounds[d.length] = d.bound
		s.where = m.b.Call("<", m.b.Index(s.loops[0].Var), d.length)
	}
	return list
}

// item is list[i].
func (m *machine) item(list *object, i *plan.Expr) value {
	switch {
	case list.isView():
		return m.viewItem(list, i)
	case list.class == arrayClass && list.tail == nil && list.base == nil:
		return m.entry(list, i)
	}
	d := m.dense(list)
	if i.Type&^(prim.Number|prim.Undefined) != 0 {
		i = m.number(m.text(i))
	}
	i = m.number(i)
	found := d.at(i)
	if e, ok := found.(*plan.Expr); ok && e.Op == plan.Item && d.length == m.b.Length(e.Args[0]) && (e.Args[1] == i || e.Args[1].Op == plan.Order && e.Args[1].Args[2] == i) {
		return e // already undefined past the end
	}
	inside := m.b.And(m.b.Call("<=", m.b.Number(0), i), m.b.Call("<", i, d.length), m.b.Call("Number.isInteger", i))
	return m.merge(inside, found, m.undefined)
}

// position resolves an argument of slice or at, where a negative one counts from the end.
func (m *machine) position(v value, length, fallback *plan.Expr) *plan.Expr {
	if v == m.undefined {
		return fallback
	}
	i := m.b.Call("Math.trunc", m.primitive(v))
	i = m.b.Cond(i, i, m.b.Number(0))
	return m.b.Cond(m.b.Call("<", i, m.b.Number(0)), m.b.Call("+", length, i), i)
}

func (m *machine) slice(list *object, from, to value) *object {
	zero := m.b.Number(0)
	if (from == m.undefined || from == zero) && to == m.undefined {
		return m.newArrayOf(m.spreadOut(list))
	}
	length := m.length(list)
	clamp := func(v value, fallback *plan.Expr) *plan.Expr {
		return m.b.Call("Math.max", zero, m.b.Call("Math.min", length, m.position(v, length, fallback)))
	}
	first, end := clamp(from, zero), clamp(to, length)
	if list.isView() {
		return m.viewSlice(list, m.constant(first, "a slice of the rows").Num, m.constant(end, "a slice of the rows").Num, length.Value.Num)
	}
	d := m.dense(list)
	part := &dense{bound: d.bound, length: m.b.Call("Math.max", zero, m.b.Call("-", end, first))}
	return m.fromDense(part, func(i *plan.Expr) value { return d.at(m.b.Call("+", first, i)) })
}

// reorder gives a list the items of another.
func (m *machine) reorder(list, ordered *object) {
	if m.isOuter(list.born) && !list.isView() {
		if before, ok := m.plainItems(list); ok && slices.EqualFunc(before, ordered.items, func(v value, s *slot) bool { return v == s.value }) {
			return
		}
		refuse("a list from outside the loop is reordered for each row; sort it once before the loop, or use toSorted")
	}
	if list.frozen && m.rows != nil {
		m.rows.reordered = true
	}
	if m.conditional(list) && !list.isView() {
		when, before, after := m.b.And(without(m.path, list.path)...), m.dense(list), m.dense(ordered)
		ordered = m.fromDense(before, func(i *plan.Expr) value { return m.mergeItems(when, after.at(i), before.at(i)) })
	}
	for _, item := range ordered.items {
		item.born = list.born
	}
	m.setTail(list, ordered.items, ordered.tail)
	list.distinct = ordered.distinct
}

// mergeItems keeps a choice between two items of one list an item of that list.
func (m *machine) mergeItems(when *plan.Expr, yes, no value) value {
	x, ok := yes.(*plan.Expr)
	y, both := no.(*plan.Expr)
	if ok && both && x.Op == plan.Item && y.Op == plan.Item && x.Args[0] == y.Args[0] {
		return m.b.Item(x.Args[0], m.b.Cond(when, x.Args[1], y.Args[1]))
	}
	return m.merge(when, yes, no)
}

func (m *machine) reversed(list *object) *object {
	if list.isView() {
		return m.reversedView(list)
	}
	d := m.dense(list)
	return m.fromDense(d, func(i *plan.Expr) value { return d.at(m.b.Call("-", m.plus(d.length, -1), i)) })
}

// sorted returns a sorted copy.
func (m *machine) sorted(list *object, compare value) *object {
	if list.isView() {
		return m.sortedView(list, compare)
	}
	if items, ok := m.plainItems(list); ok && m.sortConstants(items, compare) {
		return m.newArray(items...)
	} else if ok && slices.ContainsFunc(items, func(v value) bool {
		e, isExpr := v.(*plan.Expr)
		return isExpr && e.Type&prim.Undefined != 0 && e.Op == plan.Item && e.Args[1].Op == plan.Const
	}) {
		refuse("a list that may hold undefined is sorted; give its items defaults with ??")
	}
	d := m.dense(list)
	at := d.at
	keysAt := func(variable int) []*ordering {
		other := m.newVariable()
		orders := m.orderings(compare, at(m.b.Index(variable)), at(m.b.Index(other)), []int{variable}, []int{other})
		if orders == nil {
			refuse(unknownComparison)
		}
		return orders
	}
	for level := len(keysAt(m.newVariable())) - 1; level >= 0; level-- { // stable sorts, the least significant key first
		variable := m.newVariable()
		at = m.sortedBy(d, at, variable, keysAt(variable)[level])
	}
	return m.fromDense(d, at)
}

// sortedBy returns the items of d in the order of a key of the loop variable.
func (m *machine) sortedBy(d *dense, at func(*plan.Expr) value, variable int, o *ordering) func(*plan.Expr) value {
	return func(i *plan.Expr) value {
		if d.length != d.bound {
			// The turns past the end are sorted too, so a second sort moves them back there.
			place := m.newVariable()
			past := m.b.Call("<=", d.length, m.b.Order(variable, d.bound, o.key, o.by, o.descending, m.b.Index(place)))
			i = m.b.Order(place, d.bound, past, plan.ByNumber, false, i)
		}
		return at(m.b.Order(variable, d.bound, o.key, o.by, o.descending, i))
	}
}

// sortConstants sorts items in place, unless a comparison depends on the row.
func (m *machine) sortConstants(items []value, compare value) bool {
	constant := true
	slices.SortStableFunc(items, func(x, y value) int {
		if !constant {
			return 0
		}
		order := m.comparison(compare, x, y)
		constant = order.Op == plan.Const
		return sign(order.Value.ToNumber())
	})
	return constant
}

func sign(x float64) int {
	if x < 0 {
		return -1
	} else if x > 0 {
		return 1
	}
	return 0
}

// distinctItems returns a Set's items as a plain list.
func (m *machine) distinctItems(set *object) *object {
	all := &object{class: arrayClass, born: m.tick(), items: set.items, tail: set.tail}
	if set.isView() {
		return m.releasedItems(all)
	}
	// In sorted order an item is new if it differs from the one before; the result is then put back in order.
	d := m.dense(all)
	variable := m.newVariable()
	itemAt := func(i *plan.Expr) *plan.Expr { return m.key(d.at(i)) }
	if kind := itemAt(m.b.Index(variable)).Type; kind&prim.Text != 0 && kind&(prim.Number|prim.Bool) != 0 {
		refuse("a Set within a row mixes text with numbers; convert them all with String()")
	}
	there := func(i *plan.Expr) *plan.Expr {
		if d.length == d.bound {
			return m.b.True
		}
		return m.b.Call("<", i, d.length)
	}
	turnAt := func(place *plan.Expr) *plan.Expr {
		return m.b.Order(variable, d.bound, itemAt(m.b.Index(variable)), plan.ByText, false, place)
	}
	s := m.newSegment(d.bound, func(i *plan.Expr) value { return itemAt(i) })
	i, inverse := m.b.Index(s.loops[0].Var), m.newVariable()
	place := m.b.Order(inverse, d.bound, turnAt(m.b.Index(inverse)), plan.ByNumber, false, i)
	repeats := m.b.And(m.b.Call("<", m.b.Number(0), place), m.b.Call("same", itemAt(turnAt(m.plus(place, -1))), itemAt(i)))
	s.where = m.b.And(there(i), m.b.Not(repeats))
	list := m.newObject(arrayClass)
	list.tail = []*segment{s}
	return list
}

// resolveDistinct turns an array that was spread from a Set into an ordinary one.
func (m *machine) resolveDistinct(list *object) {
	if list.tail != nil {
		items := m.distinctItems(list)
		m.setTail(list, items.items, items.tail)
	}
	list.distinct = list.class == setClass
}
