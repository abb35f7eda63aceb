package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/protocol"
)

// A rowLoop is an open loop over the table. Its body may change what is older
// than the loop only in ways that do not depend on the order of the rows.
type rowLoop struct {
	*marks
	segment *segment
	start   int
	// base is the length of the path that every row of the view has.
	base    int
	outer   *rowLoop
	effects []*effect
	places  map[placeKey]*place
	lists   map[*plan.Expr]*object

	// read holds the older slots and objects that this run took for constants.
	// If one of them turns out to change, the run is stale and starts again.
	read  map[any]bool
	stale bool
	// measured are arrays whose length was read, and reordered says that a row's list was sorted in place.
	measured  []*object
	reordered bool
}

// marks are what earlier runs of a body have learnt.
type marks struct {
	// changing holds the slots and objects that read as cells.
	changing map[any]bool
	// scratch are outer variables that each turn writes before it reads them.
	scratch []*slot
}

// eachRow runs body for one unknown row of a segment, and applies its effects for all of them.
func (m *machine) eachRow(s *segment, whole bool, body func(item, index value)) {
	learnt := &marks{changing: map[any]bool{}}
	loop := m.tryRow(s, whole, learnt, body)
	for loop.stale {
		loop = m.tryRow(s, whole, learnt, body)
	}
	if loop.reordered && loop.effects == nil {
		refuse("a row's list is sorted in one loop for the sake of another; sort it in the loop that reads it")
	}
	for e, list := range loop.lists {
		if len(list.tail) != 1 || list.tail[0].elem != m.b.Item(e, m.b.Index(list.tail[0].loops[0].Var)) || list.tail[0].where != m.b.True {
			m.changedLists = append(m.changedLists, e.Shape)
		}
	}
	at := m.at
	m.settle(m.simplify(loop))
	m.at = at
	for _, variable := range loop.scratch {
		m.assign(variable, poisoned(oneRow))
	}
}

func (m *machine) tryRow(s *segment, whole bool, learnt *marks, body func(item, index value)) (loop *rowLoop) {
	path, loops, thrown, calls, at, point := m.path, m.loops, m.thrown, m.calls, m.at, len(m.trail)
	loop = &rowLoop{marks: learnt, start: m.tick(), outer: m.rows, places: map[placeKey]*place{}, lists: map[*plan.Expr]*object{}, read: map[any]bool{}}
	defer func() {
		if loop.stale {
			// What a stale run was refused for may only have come of its wrong constants.
			if failure := recover(); failure != nil {
				if _, ok := failure.(*protocol.Refusal); !ok || m.steps > maxSteps {
					panic(failure)
				}
			}
		}
		m.rewind(point, loop.start)
		if m.path, m.loops, m.thrown, m.calls, m.rows = path, loops, thrown, calls, loop.outer; loop.stale {
			m.at = at
		}
	}()
	m.path, m.loops, m.rows = nil, nil, loop
	loop.segment = m.open(s, nil)
	for _, variable := range learnt.scratch {
		m.assign(variable, poisoned(carried))
	}
	m.thrown = m.newSlot(m.b.False)
	rowThrown, safe := m.thrown, loop.segment.safe
	var index value = poisoned(positional)
	if whole {
		index = m.newHole(hole{kind: positionHole, segment: loop.segment})
	}
	m.eachTurn(loop.segment, func() {
		// Each entry of the view answers for itself, even where several share a row.
		m.thrown, loop.base = m.newSlot(m.b.False), len(m.path)
		body(loop.segment.elem, index)
		for _, e := range loop.effects {
			e.safe = m.b.And(safe, m.b.Not(m.thrown.value.(*plan.Expr)))
		}
		m.thrown = rowThrown
	})
	return loop
}

// isOuter reports whether something born then is older than the open loop over the table.
func (m *machine) isOuter(born int) bool { return m.rows != nil && born < m.rows.start }

func (m *machine) read(s *slot) value {
	if !m.isOuter(s.born) || slices.Contains(m.rows.scratch, s) {
		return s.value
	}
	if m.rows.changing[s] {
		return &cell{slot: s, seen: len(m.rows.effects), depth: len(m.loops)}
	}
	m.noteConstant(s)
	return s.value
}

func (m *machine) noteConstant(slotOrObject any) {
	for loop := m.rows; loop != nil; loop = loop.outer {
		if loop.read[slotOrObject] = true; loop != m.rows && loop.changing[slotOrObject] {
			refuse(carried)
		}
	}
}

// noteRead records that code has looked at which items an object has.
func (m *machine) noteRead(o *object) {
	if m.isOuter(o.born) && !m.rows.changing[o] {
		m.noteConstant(o)
	}
	for _, loop := range m.loops {
		if o.born < loop.start {
			loop.read = append(loop.read, o)
		}
	}
}

func (m *machine) write(s *slot, v value) {
	loop := m.rows
	switch {
	case !m.isOuter(s.born) || slices.Contains(loop.scratch, s):
		m.assign(s, v)
	case s.binding != nil && m.program.isTemporary(s.binding):
		loop.scratch, loop.stale = append(loop.scratch, s), true
		m.assign(s, v)
	case loop.changing[s] || v != s.value || !isObject(v):
		m.markChanging(s, s.born)
		m.store(&cell{slot: s}, v)
	}
}

func isObject(v value) bool {
	_, ok := v.(*object)
	return ok
}

func (m *machine) markChanging(slotOrObject any, born int) {
	if outer := m.rows.outer; outer != nil && born < outer.start {
		refuse(rowForEachRow)
	}
	m.rows.stale = m.rows.stale || m.rows.read[slotOrObject] && !m.rows.changing[slotOrObject]
	m.rows.changing[slotOrObject] = true
}

const rowForEachRow = "all rows are gone through again for each row; first work out the totals for each group in one loop, then look them up in a second"

// makeDynamic turns an older object, and all that it holds, into cells.
func (m *machine) makeDynamic(o *object) *cell {
	if !m.rows.changing[o] {
		m.markChanging(o, o.born)
		for _, item := range o.items {
			m.step(nil)
			m.markChanging(item, item.born)
			if inner, ok := item.value.(*object); ok && inner.class != dateClass {
				m.makeDynamic(inner)
			}
		}
	}
	return m.cellOf(o)
}

// cellOf returns the cell that stands for an object whose items the loop changes, or nil.
func (m *machine) cellOf(o *object) *cell {
	if m.isOuter(o.born) && m.rows.changing[o] {
		return &cell{object: o, seen: len(m.rows.effects)}
	}
	return nil
}
