package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A listLoop is an open loop over one of the row's lists.
type listLoop struct {
	*plan.Loop
	start int
	// A list that the loop both reads and grows would be state that no plan can hold.
	read, grown []*object
}

// A carriedSlot is a slot that the loop's body changes. Its value travels from
// turn to turn as the loop's states, from number first on.
type carriedSlot struct {
	slot  *slot
	form  *form
	first int
}

// runLoop runs body as one unknown turn of a loop. It learns what the body
// changes by running it, and starts again until there is nothing new.
func (m *machine) runLoop(loop *plan.Loop, body func()) {
	var slots []*carriedSlot
	for inherited := len(loop.States); ; {
		open := &listLoop{Loop: loop, start: m.tick()}
		point, back := len(m.trail), m.checkpoint()
		loop.States = loop.States[:inherited:inherited]
		for _, c := range slots {
			c.first = len(loop.States)
			for _, initial := range m.leaves(c.form, c.slot.value) {
				loop.States = append(loop.States, plan.Carried{Init: initial})
			}
			m.assign(c.slot, m.assemble(c, func(i int, kind prim.Type) *plan.Expr { return m.b.State(loop.Var, i, kind) }))
		}
		m.loops = append(slices.Clip(m.loops), open)
		body()
		m.loops = m.loops[:len(m.loops)-1]

		changes, settled := m.rewind(point, open.start), true
		for _, change := range changes {
			i := slices.IndexFunc(slots, func(c *carriedSlot) bool { return c.slot == change.slot })
			if i < 0 {
				i, slots, settled = len(slots), append(slots, &carriedSlot{slot: change.slot, form: &form{}}), false
				m.widen(slots[i].form, change.slot.value, loop.Var)
			}
			settled = !m.widen(slots[i].form, change.value, loop.Var) && settled
		}
		if !settled {
			back()
			continue
		}
		if slices.ContainsFunc(open.grown, func(o *object) bool { return slices.Contains(open.read, o) }) {
			refuse("a list is read in the same loop that fills it; fill it first, and for distinct items use new Set(list)")
		}
		for _, c := range slots {
			for i, step := range m.leaves(c.form, changes[findChange(changes, c.slot)].value) {
				loop.States[c.first+i].Step = step
			}
		}
		for _, c := range slots {
			m.assign(c.slot, m.assemble(c, func(i int, _ prim.Type) *plan.Expr { return m.b.Fold(*loop, i) }))
		}
		return
	}
}

// checkpoint returns a function that takes back the effects and the changes to lists made since.
func (m *machine) checkpoint() func() {
	undo, effects := len(m.undo), 0
	if m.rows != nil {
		effects = len(m.rows.effects)
	}
	return func() {
		for _, step := range slices.Backward(m.undo[undo:]) {
			step()
		}
		if m.undo = m.undo[:undo]; m.rows != nil {
			m.rows.effects = m.rows.effects[:effects]
		}
	}
}

// A form describes the values that a carried slot may hold: primitives, and
// either items of one list or records with the same keys.
type form struct {
	primitive prim.Type
	list      *plan.Expr
	record    *object
	fields    []*form
	// lost marks a slot whose values fit no form. It may still be used within a turn.
	lost bool
}

func (f *form) structured() bool { return f.list != nil || f.record != nil }

// widen makes a form cover v, and reports whether it had to change.
func (m *machine) widen(f *form, v value, variable int) (changed bool) {
	m.step(nil)
	if f.lost || v == nil {
		return false
	}
	switch v := v.(type) {
	case *choice:
		changed = m.widen(f, v.yes, variable)
		return m.widen(f, v.no, variable) || changed
	case *plan.Expr:
		if !v.IsReference() && !v.HasHole {
			changed = v.Type&^f.primitive != 0
			f.primitive |= v.Type
			return changed
		}
		if v.Op == plan.Item && !v.Args[0].Uses(variable) && f.record == nil && (f.list == nil || f.list == v.Args[0]) {
			changed, f.list = f.list == nil, v.Args[0]
			return changed
		}
	case *object:
		if f.list != nil || v.tail != nil || v.isView() || v.unsure || v.forward != nil || v.base != nil || v.computed != nil ||
			v.proto != nil || v.class == mapClass || v.class == setClass || m.calls > maxCalls {
			break
		}
		if f.record == nil {
			changed, f.record = true, v
			for range v.items {
				f.fields = append(f.fields, &form{})
			}
		}
		if f.record.class == v.class && len(f.fields) == len(v.items) && slices.Equal(f.record.keys, v.keys) {
			m.calls++ // an object may contain itself
			for i, item := range v.items {
				changed = m.widen(f.fields[i], item.value, variable) || changed
			}
			m.calls--
			return changed
		}
	}
	f.lost = true
	return true
}

// leaves takes a value apart: whether it is structured, its primitive, then its index or its fields.
func (m *machine) leaves(f *form, v value) []*plan.Expr {
	if m.step(nil); f.lost {
		return nil
	}
	if c, ok := v.(*choice); ok {
		yes, no := m.leaves(f, c.yes), m.leaves(f, c.no)
		for i := range yes {
			yes[i] = m.b.Cond(c.when, yes[i], no[i])
		}
		return yes
	}
	e, _ := v.(*plan.Expr)
	o, _ := v.(*object)
	isItem := e != nil && e.IsReference()
	var all []*plan.Expr
	if f.structured() && f.primitive != 0 {
		all = append(all, m.b.Const(prim.OfBool(isItem || o != nil)))
	}
	if f.primitive != 0 {
		if e != nil && !isItem {
			all = append(all, e)
		} else {
			all = append(all, m.b.Const(prim.Value{Type: f.primitive & -f.primitive}))
		}
	}
	if isItem {
		all = append(all, m.number(e.Args[1]))
	} else if f.list != nil {
		all = append(all, m.b.Number(-1))
	}
	for i, field := range f.fields {
		var inner value
		if o != nil {
			inner = o.items[i].value
		}
		all = append(all, m.leaves(field, inner)...)
	}
	return all
}

// assemble is the inverse of leaves.
func (m *machine) assemble(c *carriedSlot, state func(i int, kind prim.Type) *plan.Expr) value {
	i := c.first - 1
	next := func(kind prim.Type) *plan.Expr { i++; return state(i, kind) }
	var build func(f *form) value
	build = func(f *form) value {
		if f.lost {
			return poisoned("a list or a changing object is carried through a loop over a row's list; keep plain numbers or strings in variables")
		}
		isStructured := m.b.True
		var primitive, structured value
		if f.structured() && f.primitive != 0 {
			isStructured = next(prim.Bool)
		}
		if f.primitive != 0 {
			primitive = next(f.primitive)
		}
		if f.list != nil {
			structured = m.b.Item(f.list, next(prim.Number))
		} else if f.record != nil {
			record := m.newObject(f.record.class)
			for _, field := range f.fields {
				record.add(build(field))
			}
			record.keys, record.index, record.frozen, record.carried, structured = f.record.keys, f.record.index, true, true, record
		}
		return m.merge(isStructured, structured, primitive)
	}
	return build(c.form)
}
