package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A cell is whatever earlier rows have left at a place: under some keys, which
// may depend on the row, below an older slot or object.
type cell struct {
	slot   *slot
	object *object
	keys   []*plan.Expr
	// seen is how many effects there were when it was read.
	seen int
	// depth is how many loops within the row were open then.
	depth int
	// present is set once a default stands in for it, as in `groups[k] || []`.
	present bool
}

func (m *machine) child(c *cell, key *plan.Expr) *cell {
	if len(c.keys) >= plan.MaxKeys {
		refuse("groups nest over %d deep; use one key, such as `${a}|${b}`", plan.MaxKeys)
	}
	return &cell{slot: c.slot, object: c.object, keys: append(slices.Clip(c.keys), key), seen: len(m.rows.effects), depth: len(m.loops)}
}

func (c *cell) sameRoot(d *cell) bool { return c.slot == d.slot && c.object == d.object }

func (c *cell) samePlace(d *cell) bool { return c.sameRoot(d) && slices.Equal(c.keys, d.keys) }

// under reports whether c's keys start with d's.
func (c *cell) under(d *cell) bool {
	return len(d.keys) <= len(c.keys) && slices.Equal(c.keys[:len(d.keys)], d.keys)
}

// mayBe reports whether two cells could be one place, for some rows.
func (c *cell) mayBe(d *cell) bool {
	return c.sameRoot(d) && slices.EqualFunc(c.keys, d.keys, func(x, y *plan.Expr) bool {
		return x.Op != plan.Const || y.Op != plan.Const || x.Value.ToString() == y.Value.ToString()
	})
}

type holeKind uint8

const (
	currentHole  holeKind = iota // a cell's value
	absentHole                   // whether a cell is null or undefined
	falsyHole                    // the same, asked by a test of its truth
	positionHole                 // a row's index in a view
)

// A hole is something that depends on the order of the rows. All must cancel out before a query is asked.
type hole struct {
	kind    holeKind
	cell    *cell
	segment *segment
}

func (m *machine) newHole(h hole) *plan.Expr {
	m.holes = append(m.holes, h)
	kinds := [...]prim.Type{currentHole: prim.Number | prim.Text, absentHole: prim.Bool, falsyHole: prim.Bool, positionHole: prim.Number}
	return m.b.Hole(len(m.holes)-1, kinds[h.kind])
}

// holeOf returns the cell of a hole of one of those kinds, or nil.
func (m *machine) holeOf(e *plan.Expr, kinds ...holeKind) *cell {
	if e.Op == plan.Hole && slices.Contains(kinds, m.holes[e.Slot].kind) {
		return m.holes[e.Slot].cell
	}
	return nil
}

func (m *machine) tested(e *plan.Expr) *cell { return m.holeOf(e, absentHole, falsyHole) }

type placeKey struct {
	slot   *slot
	object *object
	keys   [plan.MaxKeys]*plan.Expr
}

// A place is what one run knows of a cell.
type place struct {
	tests    [falsyHole + 1]*plan.Expr
	fallback value
}

func (m *machine) place(c *cell) *place {
	key := placeKey{slot: c.slot, object: c.object}
	copy(key.keys[:], c.keys)
	if m.rows.places[key] == nil {
		m.rows.places[key] = &place{}
	}
	return m.rows.places[key]
}

func (m *machine) current(c *cell) *plan.Expr { return m.newHole(hole{kind: currentHole, cell: c}) }

func (m *machine) absent(c *cell, kind holeKind) *plan.Expr {
	if c.present || c.keys == nil && (c.slot == nil || isObject(c.slot.value) || kind == absentHole && m.nullish(c.slot.value) == m.b.False) {
		return m.b.False
	}
	for _, e := range m.rows.effects {
		if m.step(nil); e.makesPresent(c, kind) && subset(e.guard, m.path) && len(e.loops) <= len(m.loops) {
			return m.b.False
		}
	}
	test := &m.place(c).tests[kind]
	if *test == nil {
		*test = m.newHole(hole{kind: kind, cell: c})
	}
	return *test
}

// makesPresent reports whether, on a row that has the effect, a test of the cell can only find it there.
func (e *effect) makesPresent(c *cell, test holeKind) bool {
	if e.kind == pushEffect {
		return e.creates(c) && c.under(e.cell) && e.value == c.keys[len(c.keys)-1]
	}
	x, isExpr := e.value.(*plan.Expr)
	return e.kind <= setEffect && e.cell.samePlace(c) && (!isExpr || x.Value.Truthy() || test == absentHole && x.Type&prim.Nullish == 0)
}

// mergeDefault merges `cell || {…}` into the cell, and returns nil for any other merge.
func (m *machine) mergeDefault(when *plan.Expr, ifAbsent, ifPresent value) value {
	asked := m.tested(when)
	c, ok := ifPresent.(*cell)
	if asked == nil || !ok || !c.samePlace(asked) {
		return nil
	}
	present := &cell{slot: c.slot, object: c.object, keys: c.keys, seen: c.seen, depth: c.depth, present: true}
	switch other := ifAbsent.(type) {
	case *cell:
		if other.samePlace(c) {
			return present
		}
	case *object:
		if other.forward == nil && other.class != dateClass {
			m.place(c).fallback = m.snapshot(other)
			m.forward(other, present)
			return present
		} else if other.forward != nil && other.forward.samePlace(c) {
			return present
		}
	}
	return nil
}

// snapshot copies a value whole, as the first content of a cell.
func (m *machine) snapshot(v value) value { return (&copier{machine: m, rewrite: unchanged}).value(v) }

// forward makes an object that was built for an absent cell stand for the cell from now on.
func (m *machine) forward(o *object, c *cell) {
	if m.isOuter(o.born) || o.forward != nil || o.class == dateClass {
		return
	}
	if !slices.ContainsFunc(o.path, func(term *plan.Expr) bool { return term.HasHole }) {
		o.frozen = true // it was built for every row, and only the first row's is kept
		return
	}
	o.forward = &cell{slot: c.slot, object: c.object, keys: c.keys, present: true}
	for i, key := range o.keys {
		if inner, ok := o.items[i].value.(*object); ok {
			m.forward(inner, m.child(c, m.b.Const(key)))
		}
	}
}

func (m *machine) callOnCell(c *cell, name string, args []value) value {
	switch name {
	case "get":
		return m.child(c, m.key(m.arg(args, 0)))
	case "has", "includes", "hasOwnProperty":
		return m.has(c, m.key(m.arg(args, 0)))
	case "set":
		m.store(m.child(c, m.key(m.arg(args, 0))), m.arg(args, 1))
		return c
	case "add":
		m.push(c, m.key(m.arg(args, 0)))
		return c
	case "push":
		m.pushAll(c, args)
		return poisoned(carried)
	case "concat":
		return m.concat(m.list(c), args)
	case "getTime", "valueOf":
		return m.current(c)
	}
	refuse(carried)
	return nil
}
