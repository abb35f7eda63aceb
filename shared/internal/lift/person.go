package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

// Keys that are identifiers are never released. An object filled under them keeps
// its effects. If the key is the person, what it holds for one person is a loop
// over that person's rows, and its values are a view with one entry a person.

// groupByIdentifier leaves an effect on each object that it fills under an identifier.
func (m *machine) groupByIdentifier(e *effect) {
	m.at = e.at
	at := slices.IndexFunc(e.cell.keys, isIdentifier)
	holder := &cell{slot: e.cell.slot, object: e.cell.object, keys: e.cell.keys[:at]}
	for _, t := range m.targets(holder) {
		o, ok := t.slot.value.(*object)
		if !ok || e.kind == copyEffect {
			continue
		}
		if o.items != nil || o.isList() {
			panic(plan.IdentifierRefusal(e.cell.keys[at].Identifier))
		}
		kept, before := *e, o.grouped
		kept.cell = &cell{keys: e.cell.keys[at:]}
		kept.guard = append(slices.Clip(e.guard), m.keyed(symbolic(holder.keys), t.key)...)
		o.grouped, m.undo = append(slices.Clip(before), &kept), append(m.undo, func() { o.grouped = before })
	}
}

// rowOfPerson returns the row whose person a key is, or nil.
func (m *machine) rowOfPerson(key *plan.Expr) *plan.Expr {
	if key.IsCall("String") {
		key = key.Args[0]
	}
	if key.Op == plan.Field && key.Name == m.schema.Person && key.Args[0].Shape == m.b.Row(0).Shape {
		return key.Args[0]
	}
	return nil
}

func (m *machine) checkPerson(key *plan.Expr) {
	if m.rowOfPerson(key) != nil {
		return
	}
	mend := "count them with Object.keys(groups).length or a Set's size"
	if m.schema.Person != "" {
		mend += ", or group by r." + m.schema.Person + " alone, which gives one entry for each person"
	}
	panic(refusal(protocol.ErrColumn, "groups keyed by the identifier %q can be counted but not gone through; %s, or ask the table's owner for --expose", key.Identifier, mend))
}

// personOf returns the same key for another row.
func (m *machine) personOf(key, row *plan.Expr) *plan.Expr {
	return m.replace(map[*plan.Expr]*plan.Expr{m.rowOfPerson(key): row})(key)
}

// peopleView returns a view with an entry for each person who is present.
func (m *machine) peopleView(of func(row *plan.Expr) (present *plan.Expr, entry value)) *object {
	path, loops, rows, thrown := m.path, m.loops, m.rows, m.thrown
	m.path, m.loops, m.rows, m.thrown = nil, nil, nil, nil
	s := &segment{row: m.newVariable(), people: true, safe: m.b.True, since: m.tick()}
	s.where, s.elem = of(m.b.Row(s.row))
	m.path, m.loops, m.rows, m.thrown = path, loops, rows, thrown
	return m.viewOf(s)
}

// within returns the entries of a view that belong to a row's person, as a list within that row.
func (m *machine) within(s *segment, row *plan.Expr) *object {
	var outer []*plan.Loop
	if !s.people {
		rows := m.b.Rows(row)
		outer = []*plan.Loop{{Var: m.newVariable(), Count: m.b.Length(rows)}}
		row = m.b.Item(rows, m.b.Index(outer[0].Var))
	}
	own := (&copier{machine: m, since: s.since, rewrite: m.replace(map[*plan.Expr]*plan.Expr{m.b.Row(s.row): row})}).segment(s)
	own.row, own.people, own.loops = 0, false, append(outer, own.loops...)
	own.where, own.safe = m.b.And(own.where, own.safe), m.b.True
	order := own.order
	own.order = nil
	list := m.viewOf(own)
	if order != nil && order.key == nil {
		refuse(unknownComparison)
	} else if order != nil && len(own.loops) == 1 {
		// The rows were sorted before they were grouped.
		d, keys := m.dense(list), *own
		keys.elem = order.key
		variable := m.newVariable()
		byKey := &ordering{m.primitive(m.dense(m.viewOf(&keys)).at(m.b.Index(variable))), order.by, order.descending, order.sort}
		return m.fromDense(d, m.sortedBy(d, d.at, variable, byKey))
	}
	return list
}

// exists returns whether a row's person has any entry in a view.
func (m *machine) exists(s *segment, row *plan.Expr) *plan.Expr {
	if s.loops == nil && s.where == m.b.True && s.safe == m.b.True {
		return m.b.True
	}
	unsorted := *s
	unsorted.order, unsorted.elem = nil, m.undefined
	return m.b.Call("<", m.b.Number(0), m.length(m.within(&unsorted, row)))
}

// groupOf reads an object that is keyed by the person.
func (m *machine) groupOf(o *object, key *plan.Expr) value {
	if m.checkPerson(o.grouped[0].cell.keys[0]); m.rowOfPerson(key) == nil {
		m.refuseToShow(o)
	}
	m.noteRead(o)
	present, content := m.groupFor(o, m.rowOfPerson(key))
	if held, ok := content.(*object); ok {
		held.frozen = true
	}
	return m.merge(present, content, m.undefined)
}

// groupFor replays an object's effects for one person.
func (m *machine) groupFor(o *object, row *plan.Expr) (present *plan.Expr, content value) {
	group := m.newSlot(m.undefined)
	present = m.b.False
	effects := slices.SortedStableFunc(slices.Values(o.grouped), func(a, b *effect) int {
		return min(int(a.kind), int(addEffect))*plan.MaxKeys + len(a.cell.keys) - min(int(b.kind), int(addEffect))*plan.MaxKeys - len(b.cell.keys)
	})
	for _, e := range effects {
		m.at = e.at
		m.checkPerson(e.cell.keys[0])
		entries := m.entries(e)
		if len(symbolic(e.cell.keys)) > 1 {
			refuse("each person's groups are keyed by their data; keep a Set or a list for each person, or fixed totals such as { orders: 0, errors: 0 }")
		}
		target := m.locate(&cell{slot: group, keys: e.cell.keys[1:]}, nil, nil, e.kind <= setEffect)
		if e.kind != pushEffect {
			entries.order = nil
		}
		switch {
		case target == nil:
		case e.kind <= setEffect:
			m.keysOfContent(e)
			first := (&copier{machine: m, since: e.since, rewrite: m.replace(map[*plan.Expr]*plan.Expr{m.b.Row(e.source.row): row})}).value(e.value)
			if target == group {
				present = m.b.Or(present, m.exists(entries, row))
			}
			if e.kind == setEffect && target != group {
				target.value = m.merge(m.exists(entries, row), first, target.value)
			} else if target.value == m.undefined {
				target.value = first
			}
		case e.kind == pushEffect:
			for _, s := range m.within(entries, row).tail {
				m.appendSegment(target, e, s)
			}
		case e.kind == addEffect:
			target.value = m.b.Call("+", m.number(target.value), m.totalFor(e, m.within(entries, row)))
		default:
			best := m.newSlot(target.value)
			m.each(m.within(entries, row), false, func(x, _ value) { m.improve(best, e, x.(*plan.Expr), false) })
			target.value = best.value
		}
	}
	return present, group.value
}

func (m *machine) totalFor(e *effect, entries *object) *plan.Expr {
	var total *plan.Expr
	if entries.distinct = e.distinct; e.value == nil || e.distinct {
		total = m.length(entries)
	} else {
		sum := m.newSlot(m.b.Number(0))
		m.each(entries, false, func(x, _ value) { m.assign(sum, m.b.Call("+", sum.value.(*plan.Expr), m.number(x))) })
		total = sum.value.(*plan.Expr)
	}
	if e.scale == 1 {
		return total
	}
	return m.b.Call("*", m.b.Number(e.scale), total)
}

// groupedContents returns the keys, values or entries of an object that is keyed by identifiers.
func (m *machine) groupedContents(o *object, what string) *object {
	key := o.grouped[0].cell.keys[0]
	if what == "keys" || m.rowOfPerson(key) == nil {
		// Of values that are not the person's, only the number can be had, and that is the keys'.
		keys := m.newObject(arrayClass)
		keys.distinct = true
		for _, e := range o.grouped {
			if s := m.entries(e); e.kind <= setEffect && len(e.cell.keys) == 1 {
				s.elem, s.order = e.cell.keys[0], nil
				keys.tail = append(keys.tail, s)
			}
		}
		return keys
	}
	return m.peopleView(func(row *plan.Expr) (*plan.Expr, value) {
		present, content := m.groupFor(o, row)
		if what == "entries" {
			content = m.newArray(m.personOf(key, row), content)
		}
		return present, content
	})
}

// contents returns the keys, values or entries of an object, a Map or a row.
func (m *machine) contents(v value, what string) *object {
	o, _ := v.(*object)
	if o != nil && o.grouped != nil && m.cellOf(o) == nil {
		m.noteRead(o)
		return m.groupedContents(o, what)
	}
	if o != nil && o.isView() {
		refuse(positional)
	}
	list := m.newArray()
	for _, name := range m.ownKeys(v) {
		key := m.b.Const(name)
		read := func() value {
			if o != nil {
				return m.entry(o, key)
			}
			return m.get(v, key)
		}
		switch what {
		case "keys":
			list.add(key)
		case "values":
			list.add(read())
		default:
			list.add(m.newArray(key, read()))
		}
	}
	return list
}

// includes returns whether a list has an item that is the same as x.
func (m *machine) includes(list *object, x value) *plan.Expr {
	if c := m.cellOf(list); c != nil {
		return m.has(c, m.key(x))
	}
	m.noteRead(list)
	if e, ok := x.(*plan.Expr); ok && list.isView() && e.Op != plan.Const {
		s := m.unify(list)
		if key := m.key(s.elem); isIdentifier(key) {
			if m.checkPerson(key); m.rowOfPerson(e) == nil {
				m.refuseToShow(list)
			}
			return m.exists(s, m.rowOfPerson(e))
		}
		list = m.releasedItems(list)
	}
	if items, ok := m.plainItems(list); ok && len(items) > 4 {
		var keys []prim.Value
		for _, item := range items {
			if e, ok := item.(*plan.Expr); ok && e.Op == plan.Const {
				keys = append(keys, e.Value)
			}
		}
		if len(keys) == len(items) {
			return m.among(m.key(x), keys)
		}
	}
	all := &object{class: arrayClass, born: list.born, items: list.items, tail: list.tail, base: list.base}
	return m.search(all, false, func(item, _ value) *plan.Expr { return m.equal("same", item, x) }, nil)
}
