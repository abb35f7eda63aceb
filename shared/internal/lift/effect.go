package lift

import (
	"slices"

	"github.com/dop251/goja/file"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

type effectKind uint8

const (
	initEffect effectKind = iota // give an absent cell its first content
	setEffect                    // overwrite it, with the same value on every row
	addEffect
	minEffect
	maxEffect
	pushEffect
	copyEffect // replace an object with a copy, as {...old} does
)

// An effect is something that each row, or each turn of loops within it, does to a cell.
type effect struct {
	kind effectKind
	cell *cell
	// value is what is stored, compared or pushed. An add effect adds scale times
	// its value, or else scale alone; with distinct, once for each different value.
	value    value
	scale    float64
	distinct bool

	source *segment
	loops  []*plan.Loop
	guard  []*plan.Expr
	safe   *plan.Expr
	since  int
	at     file.Idx

	// falsy says that the program takes 0 and "" for absent too, and date that it stores a Date.
	falsy, date bool
	// keepsNaN says that one NaN makes an extreme NaN, as in Math.max, and negated that one would start it again.
	keepsNaN, negated bool
	// zeroResets says that an extreme which reaches 0 starts again, as in `best[k] || Infinity`.
	zeroResets bool
	// first is the init effect that the same assignment has on an absent cell.
	first *effect
	// asked are the cells whose absence an init effect depends on.
	asked []*cell
	// fromDefault marks the init effect of `const e = g[k] || {…}; …; g[k] = e`.
	fromDefault bool
}

func (m *machine) record(e *effect) *effect { return m.recordUnder(m.path, e) }

func (m *machine) recordUnder(guard []*plan.Expr, e *effect) *effect {
	if slices.Contains(guard, m.b.False) {
		return e
	}
	e.guard, e.source, e.since, e.at, e.loops = guard, m.rows.segment, m.rows.start, m.at, nil
	for _, loop := range m.loops {
		e.loops = append(e.loops, loop.Loop)
	}
	m.rows.effects = append(m.rows.effects, e)
	return e
}

// store works out which effect an assignment to a cell has.
func (m *machine) store(c *cell, v value) {
	if m.rows.stale {
		return
	}
	if selection, ok := v.(*lookup); ok && !slices.ContainsFunc(selection.values, isObject) {
		v = m.primitive(v)
	}
	m.cases(v, func(v value) value {
		switch v := v.(type) {
		case *cell:
			if !v.samePlace(c) {
				refuse(carried)
			}
			if fallback := m.place(c).fallback; v.present && fallback != nil {
				m.record(&effect{kind: initEffect, cell: c, value: m.snapshot(fallback), fromDefault: true})
			}
		case *object:
			m.storeObject(c, v)
		case *plan.Expr:
			if v.IsReference() {
				refuse(oneRow)
			}
			m.storeExpr(c, v, false)
		default:
			refuse("a function is stored for each row; store numbers")
		}
		return nil
	})
}

// A presence splits the current path by whether a cell is there.
type presence struct {
	// asked are the cells, with c's keys or the first of them, that the code tests.
	asked []*cell
	falsy bool
	// ifAbsent and ifPresent decide those tests in an expression.
	ifAbsent, ifPresent func(*plan.Expr) *plan.Expr
	// absentPath and presentPath are the path in each case.
	absentPath, presentPath []*plan.Expr
}

func (m *machine) presenceOf(c *cell) *presence {
	p := &presence{}
	decide := func(as *plan.Expr) func(*plan.Expr) *plan.Expr {
		return m.b.Rewriter(func(e *plan.Expr) *plan.Expr {
			if asked := m.tested(e); asked != nil && c.under(asked) && (asked.sameRoot(c) || len(asked.keys) > 0 || c.keys == nil) {
				p.asked, p.falsy = append(p.asked, asked), p.falsy || m.holeOf(e, falsyHole) != nil
				return as
			} else if !e.HasHole {
				return e
			}
			return nil
		})
	}
	p.ifAbsent, p.ifPresent = decide(m.b.True), decide(m.b.False)
	for _, term := range m.path {
		if term.IsCall("not") && m.tested(term.Args[0]) != nil && !m.tested(term.Args[0]).samePlace(c) {
			// Something else is known to be there. Which rows that leaves is worked out later.
			p.absentPath, p.presentPath = append(p.absentPath, term), append(p.presentPath, term)
			continue
		}
		p.absentPath, p.presentPath = m.b.Conjuncts(p.absentPath, p.ifAbsent(term)), m.b.Conjuncts(p.presentPath, p.ifPresent(term))
	}
	return p
}

func (m *machine) storeExpr(c *cell, e *plan.Expr, date bool) {
	if e.HasHole {
		e = m.b.Rewriter(func(e *plan.Expr) *plan.Expr {
			if !e.HasHole {
				return e
			} else if e.Op == plan.Cond && m.decide(e.Args[0], 0).Op == plan.Const {
				return m.assume(e)
			}
			return nil
		})(e)
	}
	p := m.presenceOf(c)
	first, later := p.ifAbsent(e), p.ifPresent(e)
	if p.asked == nil {
		m.accumulate(m.path, effect{cell: c, date: date}, e)
		return
	}
	if first.Type == prim.Bool && first.Op != plan.Const && p.falsy {
		// any = any || test
		p.absentPath, first = m.b.Conjuncts(p.absentPath, first), m.b.True
	}
	var content value = first
	if date {
		content = m.newDate(first)
	}
	there := m.b.Not(m.absent(c, absentHole))
	if there == m.b.True {
		there = m.b.Not(m.absent(c, falsyHole))
	}
	init := m.recordUnder(p.absentPath, &effect{kind: initEffect, cell: c, value: content, falsy: p.falsy, asked: p.asked})
	if !slices.Contains(p.presentPath, m.b.False) {
		if init.source == nil {
			init = nil
		}
		m.accumulate(m.b.Conjuncts(p.presentPath, there), effect{cell: c, date: date, falsy: p.falsy, first: init}, later)
	}
}

// assume takes the sides of conditions that the path has decided.
func (m *machine) assume(e *plan.Expr) *plan.Expr {
	for e.Op == plan.Cond {
		switch m.decide(e.Args[0], 0) {
		case m.b.True:
			e = e.Args[1]
		case m.b.False:
			e = e.Args[2]
		default:
			return e
		}
	}
	return e
}

func (m *machine) storeObject(c *cell, o *object) {
	if o.class == dateClass {
		m.storeExpr(c, m.timeOf(o), true)
		return
	}
	if p := m.presenceOf(c); slices.Contains(p.presentPath, m.b.False) {
		if m.isOuter(o.born) {
			refuse("one object is stored for many groups; make a new one for each, as in groups[k] ??= { n: 0 }")
		}
		m.recordUnder(p.absentPath, &effect{kind: initEffect, cell: c, value: m.snapshot(o), falsy: p.falsy, asked: p.asked})
		m.forward(o, c)
		return
	}
	// The new object takes the place of the old one, and is made from it.
	if o.base != nil && !o.base.samePlace(c) || m.isOuter(o.born) || o.class == mapClass || o.unsure {
		refuse(carried)
	}
	content := m.place(c).fallback
	if content == nil {
		content = m.newObject(o.class)
	}
	m.record(&effect{kind: initEffect, cell: c, value: m.snapshot(content)})
	if copying := m.record(&effect{kind: copyEffect, cell: c}); o.base == nil {
		copying.value = o
	}
	if o.isList() && o.base != nil {
		m.extend(c, &object{class: arrayClass, born: o.born, items: o.items, tail: o.tail})
		return
	} else if o.tail != nil || len(o.items)+len(o.computed) == 0 && o.base == nil {
		refuse(carried)
	}
	for _, key := range o.orderedKeys() {
		m.store(m.child(c, m.b.Const(key)), o.find(key).value)
	}
	for _, property := range o.computed {
		m.store(m.child(c, property.key), property.value)
	}
}

// accumulate records that a cell that is there becomes e.
func (m *machine) accumulate(guard []*plan.Expr, draft effect, e *plan.Expr) {
	if slices.Contains(guard, m.b.False) {
		return
	}
	isOld := func(e *plan.Expr) bool {
		for e.IsCall("Number") || e.IsCall("date.from") {
			e = e.Args[0]
		}
		old := m.holeOf(e, currentHole)
		if old == nil || !old.samePlace(draft.cell) {
			return false
		}
		if old.depth != len(m.loops) {
			refuse(carried)
		}
		for _, since := range m.rows.effects[min(old.seen, len(m.rows.effects)):] {
			if since.kind > initEffect && since.kind < copyEffect && since.cell.mayBe(old) && !m.exclusive(since.guard, guard) {
				refuse("a total is changed twice from one reading of it; use += each time")
			}
		}
		return true
	}
	switch {
	case isOld(e):
	case e.Op == plan.Cond && e.HasHole:
		m.accumulate(m.b.Conjuncts(slices.Clip(guard), e.Args[0]), draft, e.Args[1])
		m.accumulate(m.b.Conjuncts(slices.Clip(guard), m.b.Not(e.Args[0])), draft, e.Args[2])
	case !e.HasHole:
		draft.kind, draft.value = setEffect, e
		for i, term := range guard {
			if kind, ok := beats(term, e, isOld); ok {
				draft.negated = term.IsCall("not")
				draft.kind, guard = kind, slices.Delete(slices.Clone(guard), i, i+1)
				break
			}
		}
		m.recordUnder(guard, &draft)
	case e.IsCall("Math.min") || e.IsCall("Math.max"):
		others := slices.DeleteFunc(slices.Clone(e.Args), isOld)
		if len(others) != len(e.Args)-1 {
			m.refuseHoles(e)
		}
		draft.kind, draft.value = map[string]effectKind{"Math.min": minEffect, "Math.max": maxEffect}[e.Name], m.b.Call(e.Name, others...)
		if draft.keepsNaN = true; len(others) == 1 {
			draft.value = m.number(others[0])
		}
		m.recordUnder(guard, &draft)
	default:
		for _, t := range m.terms(m.increment(e, isOld), 1) {
			add := draft
			add.kind, add.value, add.scale = addEffect, t.value, t.scale
			m.recordUnder(m.b.Conjuncts(slices.Clip(guard), t.when), &add)
		}
	}
}

// beats reads a condition that compares x with the cell, as in `if (x > best) best = x`.
func beats(term, x *plan.Expr, isOld func(*plan.Expr) bool) (effectKind, bool) {
	ifLeft, ifRight := minEffect, maxEffect
	if term.IsCall("not") {
		term, ifLeft, ifRight = term.Args[0], ifRight, ifLeft
	}
	isX := func(e *plan.Expr) bool {
		return e == x || e.IsCall("Number") && e.Args[0] == x && x.Type&prim.Text == 0 ||
			e.IsCall("date.from") && e.Args[0] == x && x.Shape != nil && x.Shape.Date > 0 // ISO dates sort as their times do
	}
	switch {
	case !term.IsCall("<") && !term.IsCall("<="):
	case isX(term.Args[0]) && isOld(term.Args[1]):
		return ifLeft, true
	case isX(term.Args[1]) && isOld(term.Args[0]):
		return ifRight, true
	}
	return 0, false
}

// increment returns e less its base, for e a sum with one base in it; nil if they are equal.
func (m *machine) increment(e *plan.Expr, isBase func(*plan.Expr) bool) *plan.Expr {
	if isBase(e) {
		return nil
	}
	if e.IsCall("+") || e.IsCall("-") {
		inner, other := e.Args[0], e.Args[1]
		if other.HasHole && e.Name == "+" {
			inner, other = other, inner
		}
		if !other.HasHole {
			if other.Type&prim.Text != 0 && e.Name == "+" {
				refuse("text is joined across rows, or added to a total; convert it with Number(), or count by it as a key")
			}
			switch rest := m.increment(inner, isBase); {
			case rest != nil:
				return m.b.Call(e.Name, rest, other)
			case e.Name == "-":
				return m.b.Call("neg", other)
			}
			return other
		}
	}
	m.refuseHoles(e)
	return nil
}

// A term is scale times a value, or scale alone, under a condition.
type term struct {
	when  *plan.Expr
	value value
	scale float64
}

// terms splits an increment so that whatever is really a count is asked as one.
func (m *machine) terms(e *plan.Expr, scale float64) []term {
	isSimple := func(e *plan.Expr) bool { return e.Op == plan.Const }
	under := func(when *plan.Expr, terms []term) []term {
		for i := range terms {
			terms[i].when = m.b.And(when, terms[i].when)
		}
		return terms
	}
	switch {
	case e == nil || e.Op == plan.Const && e.Value.ToNumber() == 0:
		return nil
	case e.Op == plan.Const:
		return []term{{m.b.True, nil, scale * e.Value.ToNumber()}}
	case e.Type == prim.Bool:
		return []term{{e, nil, scale}}
	case e.IsCall("Number"):
		return m.terms(e.Args[0], scale)
	case e.IsCall("neg"):
		return m.terms(e.Args[0], -scale)
	case e.Op == plan.Cond && isSimple(e.Args[1]) && isSimple(e.Args[2]),
		e.Op == plan.Cond && slices.Contains(e.Args[1:], m.b.Number(0)) && !e.Args[0].IsCall("truthy") && !e.Args[0].IsCall("nullish"):
		return append(under(e.Args[0], m.terms(e.Args[1], scale)), under(m.b.Not(e.Args[0]), m.terms(e.Args[2], scale))...)
	}
	return []term{{m.b.True, e, scale}}
}

// refuseHoles explains why an expression depends on the order of the rows.
func (m *machine) refuseHoles(exprs ...*plan.Expr) {
	plan.Walk(func(e *plan.Expr) bool {
		if e.Op == plan.Hole && m.holes[e.Slot].kind == positionHole {
			refuse(positional)
		}
		return e.HasHole
	}, exprs...)
	refuse(carried)
}
