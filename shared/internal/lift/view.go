package lift

import (
	"cmp"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

const (
	// maxRanks bounds the places of sorted views that one call reads.
	maxRanks = 2000
	// A slice of up to smallSlice places is read one by one; a longer one is a filter between two of them.
	smallSlice = 32
	maxTies    = 20_000
)

func (m *machine) count(s *segment) float64 { return m.askOne(question{segment: s}).Value.Num }

func (m *machine) viewLength(list *object) float64 {
	if list.distinct && list.items != nil {
		return m.length(m.distinctItems(list)).Value.Num
	}
	if list.distinct {
		s := m.unify(list)
		if e, ok := s.elem.(*plan.Expr); ok && e.Op == plan.Row {
			return m.count(s)
		}
		return m.askOne(question{segment: s, measure: plan.Distinct, value: m.key(s.elem)}).Value.Num
	}
	length := float64(len(list.items))
	for _, s := range list.tail {
		if s.row != 0 {
			length += m.count(s)
		} else {
			length += m.constant(m.length(&object{class: arrayClass, born: m.tick(), tail: []*segment{s}}), "a list's length").Num
		}
	}
	return length
}

// unify returns a view as one segment, where several that run over the same rows take turns.
func (m *machine) unify(list *object) *segment {
	first := list.tail[0]
	if len(list.tail) == 1 && list.items == nil {
		return first
	}
	var turns []prim.Value
	var elems, present []value
	first = m.open(first, nil)
	for i, s := range list.tail {
		alike := s.row != 0 && s.people == first.people && len(s.loops) == len(first.loops) && list.items == nil
		if alike {
			s = m.open(s, first)
			alike = slices.EqualFunc(s.loops, first.loops, func(a, b *plan.Loop) bool { return a.Count == b.Count && slices.Equal(a.States, b.States) })
		}
		if !alike {
			refuse("a list that mixes rows with other things is sorted, or has its distinct values counted; build it with one map or flatMap")
		}
		turns, elems, present = append(turns, prim.OfNumber(float64(i))), append(elems, s.elem), append(present, m.b.And(s.where, s.safe))
	}
	turn := &plan.Loop{Var: m.newVariable(), Count: m.b.Number(float64(len(turns)))}
	i := m.b.Index(turn.Var)
	united := &segment{row: first.row, people: first.people, loops: append(first.loops, turn), safe: m.b.True, since: first.since}
	united.where, united.elem = m.b.Truthy(m.flatten(m.newLookup(i, turns, present, nil))), m.newLookup(i, turns, elems, nil)
	if !slices.ContainsFunc(elems, func(v value) bool { return v != elems[0] }) {
		united.elem = elems[0]
	}
	return united
}

// releasedItems returns the different values of a view: the released ones, or for the person, a view of people.
func (m *machine) releasedItems(list *object) *object {
	if slices.ContainsFunc(list.tail, func(s *segment) bool { return isIdentifier(m.key(s.elem)) }) {
		s := m.unify(list)
		key := m.key(s.elem)
		m.checkPerson(key)
		return m.peopleView(func(row *plan.Expr) (*plan.Expr, value) { return m.exists(s, row), m.personOf(key, row) })
	}
	items, seen := m.newArray(), map[value]bool{}
	add := func(v value) {
		if !seen[v] {
			seen[v] = true
			items.add(v)
		}
	}
	for _, item := range list.items {
		add(item.value)
	}
	var met []appearance
	for i, s := range list.tail {
		if s.row == 0 {
			add(m.b.Const(m.constant(s.elem, "an item added to a Set of rows' values")))
			continue
		}
		q := question{segment: s, keys: []*plan.Expr{m.key(s.elem)}}
		q.domain = publicDomain(q.keys)
		if met = append(met, m.appearances(q, m.ask(q))...); i+1 < len(list.tail) && list.tail[i+1].row == s.row {
			continue // one loop added both
		}
		slices.SortStableFunc(met, appearance.compare)
		for _, group := range met {
			if group.Value.Num > 0 {
				add(m.b.Const(group.Key[0]))
			}
		}
		met = nil
	}
	return items
}

func (o *ordering) compare(a, b prim.Value) int {
	if o.descending {
		a, b = b, a
	}
	if o.by == plan.ByNumber {
		return cmp.Compare(a.ToNumber(), b.ToNumber())
	}
	return prim.CompareText(a.ToString(), b.ToString())
}

func (m *machine) viewOf(s *segment) *object {
	view := m.newObject(arrayClass)
	view.tail = []*segment{s}
	return view
}

func (m *machine) sortedView(list *object, compare value) *object {
	if list.distinct {
		return m.sorted(m.distinctItems(list), compare)
	}
	x := m.open(m.unify(list), nil)
	y := m.open(x, nil)
	x.order = &ordering{}
	if orders := m.orderings(compare, x.elem, y.elem, x.variables(), y.variables()); orders != nil {
		x.order, orders[0].sort = orders[0], m.tick() // the later keys only break ties, which no aggregate can tell apart
	}
	return m.viewOf(x)
}

func (m *machine) reversedView(list *object) *object {
	if list.distinct {
		return m.reversed(m.distinctItems(list))
	}
	s := *m.unify(list)
	if s.order == nil {
		s.order = &ordering{} // reversed, it does not line up with its source
	} else {
		s.order = &ordering{s.order.key, s.order.by, !s.order.descending, m.tick()}
	}
	return m.viewOf(&s)
}

// viewItem is view[i]: a quantile of a sorted view, or the same row's item in a loop over a view that lines up with it.
func (m *machine) viewItem(list *object, i *plan.Expr) value {
	if list.distinct {
		return m.item(m.distinctItems(list), i)
	}
	s := m.unify(list)
	if i.Op == plan.Hole && m.holes[i.Slot].kind == positionHole {
		return m.alignedItem(s, m.holes[i.Slot].segment)
	} else if i.Op != plan.Const {
		refuse(positional)
	}
	if s.order == nil {
		m.knownParts(s, nil) // refuses a bare value before anything is spent
	}
	n := m.length(list).Value.Num
	place, whole := arrayIndex(i.Value)
	switch {
	case s.order == nil && whole && !(float64(place) >= n):
		return m.knownParts(s, nil) // enough for Object.keys(rows[0])
	case math.IsNaN(n) && s.order != nil:
		return m.knownParts(s, map[*plan.Expr]*plan.Expr{m.rankKey(s): m.notANumber()})
	case !whole || float64(place) >= n:
		return m.undefined
	}
	return m.knownParts(s, m.knownFromKey(s, m.rank(s, place, int(n))))
}

func (m *machine) alignedItem(s, current *segment) value {
	alike := s.people == current.people && len(s.loops) == len(current.loops) && (s.order == nil) == (current.order == nil)
	if alike {
		s = m.open(s, current)
		alike = s.where == current.where && (s.order == nil || s.order.key != nil && *s.order == *current.order) &&
			slices.EqualFunc(s.loops, current.loops, func(a, b *plan.Loop) bool { return a.Count == b.Count && a.States == nil })
	}
	if !alike {
		refuse("two lists of rows are read by the same index, but were not filtered and sorted alike; map each row to a pair [x, y] in one list")
	}
	m.throwIf(m.b.Not(s.safe), "TypeError: a value is missing")
	return s.elem
}

// rankKey returns the value whose order statistics are a sorted view's.
func (m *machine) rankKey(s *segment) *plan.Expr {
	key := s.order.key
	if key == nil {
		refuse(unknownComparison)
	}
	isDate := func(e *plan.Expr) bool { return e.Shape != nil && e.Shape.Date > 0 }
	switch {
	case (key.IsCall("date.from") || key.IsCall("Date.parse")) && isDate(key.Args[0]),
		key.IsCall("String") && key.Args[0].Type&^prim.Nullish == prim.Text:
		return key.Args[0]
	case s.order.by == plan.ByLocale && !isDate(key):
		refuse("rows sorted by localeCompare cannot be indexed; use sort() with no comparison, or count by the value as a key")
	case s.order.by == plan.ByNumber && key.Type&prim.Text != 0:
		return m.number(key)
	}
	return key
}

// rank returns the key at a place of a sorted view of n entries.
func (m *machine) rank(s *segment, place, n int) *plan.Expr {
	if m.ranks++; m.ranks > maxRanks {
		refuse("a sorted view is read at over %d places; read a few quantiles, or loop over it with for...of", maxRanks)
	}
	if s.order.descending {
		place = n - 1 - place
	}
	found := m.askOne(question{segment: s, measure: plan.Rank, value: m.rankKey(s), place: place})
	if found.First != 0 {
		return m.b.Const(m.original(s, m.rankKey(s), found.Value))
	}
	return m.b.Const(found.Value)
}

// knownFromKey says what is known of an entry whose key is x.
func (m *machine) knownFromKey(s *segment, x *plan.Expr) map[*plan.Expr]*plan.Expr {
	key := m.rankKey(s)
	known := map[*plan.Expr]*plan.Expr{key: x}
	if key.IsCall("String") && key.Args[0].Type&^prim.Nullish == prim.Number {
		known[key.Args[0]] = m.number(x)
	}
	return known
}

// knownParts returns an entry of a view with only those parts that follow from what is known.
func (m *machine) knownParts(s *segment, known map[*plan.Expr]*plan.Expr) value {
	replace := m.replace(known)
	var reveal func(v value) value
	reveal = func(v value) value {
		m.step(nil)
		e, isExpr := v.(*plan.Expr)
		o, isObject := v.(*object)
		switch {
		case isExpr && e.Type&prim.Object != 0, isObject && o.class == plainClass && !o.unsure:
			row := m.newObject(plainClass)
			for _, key := range m.ownKeys(v) {
				if isExpr {
					m.define(row, key, reveal(m.b.Field(e, key.Str)))
				} else {
					m.define(row, key, reveal(o.find(key).value))
				}
			}
			return row
		case isObject && o.tail == nil && (o.class == arrayClass || o.class == dateClass):
			list := m.newObject(o.class)
			for _, item := range o.items {
				if part, ok := list.add(reveal(item.value)).value.(*poison); ok && o.class == dateClass {
					return part
				}
			}
			return list
		case isExpr && replace(e).Op == plan.Const:
			return replace(e)
		case isExpr && isIdentifier(e):
			return &poison{plan.IdentifierRefusal(e.Identifier)}
		}
		return poisoned(oneRow)
	}
	entry := reveal(s.elem)
	if p, ok := entry.(*poison); ok {
		panic(p.why)
	}
	return entry
}

// viewSlice returns the places from first up to end of a sorted view of n entries.
func (m *machine) viewSlice(list *object, first, end, n float64) *object {
	if list.distinct {
		return m.slice(m.distinctItems(list), m.b.Number(first), m.b.Number(end))
	}
	s, part := m.unify(list), m.newArray()
	switch {
	case first == 0 && end == n:
		return m.viewOf(s)
	case s.order == nil:
		refuse(positional)
	case !(first < end):
		return part
	case end-first <= smallSlice:
		for i := first; i < end; i++ {
			part.add(m.viewItem(list, m.b.Number(i)))
		}
		return part
	}
	// The entries strictly between the two ends are a filter. Those that tie with an end are all alike.
	key, inner := m.rankKey(s), *s
	before := func(x, y *plan.Expr) *plan.Expr {
		if s.order.descending {
			x, y = y, x
		}
		return m.b.Call("<", x, y)
	}
	room := end - first
	edge := func(place float64, beyond func(x *plan.Expr) *plan.Expr, outside func(x *plan.Expr) *plan.Expr, excluded float64) []*segment {
		x := m.rank(s, int(place), int(n))
		if m.countWhere(s, outside(x)) >= excluded { // no tie is cut
			inner.where = m.b.And(inner.where, m.b.Not(outside(x)))
			return nil
		}
		inner.where = m.b.And(inner.where, beyond(x))
		ties := max(0, min(room, m.countWhere(s, m.b.Not(beyond(x)))-excluded))
		if room -= ties; !(ties <= maxTies) {
			refuse("too many rows tie at the end of this slice; filter by a threshold instead")
		}
		tie := &segment{where: m.b.True, safe: m.b.True, since: m.tick(), elem: m.knownParts(s, m.knownFromKey(s, x))}
		return slices.Repeat([]*segment{tie}, int(ties))
	}
	var low, high []*segment
	after := func(x *plan.Expr) *plan.Expr { return before(x, key) }
	ahead := func(x *plan.Expr) *plan.Expr { return before(key, x) }
	if first > 0 {
		low = edge(first, after, ahead, first)
	}
	if end < n {
		high = edge(end-1, ahead, after, n-end)
	}
	part.tail, part.length = slices.Concat(low, []*segment{&inner}, high), m.b.Number(end-first)
	return part
}

// refuseToShow explains why a view cannot be returned or printed.
func (m *machine) refuseToShow(view *object) {
	if view.grouped != nil {
		panic(plan.IdentifierRefusal(view.grouped[0].cell.keys[0].Identifier))
	}
	for _, s := range view.tail {
		if e, ok := s.elem.(*plan.Expr); ok && isIdentifier(e) {
			panic(plan.IdentifierRefusal(e.Identifier))
		}
	}
	refuse("a list with an entry for each row cannot be shown; return its length, a total, counts by group, or [...new Set(list)] for its categories")
}
