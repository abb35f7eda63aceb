package scan

import (
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A loop within a loop is cut short unless it runs over a list of the outer
// loop's own item. That keeps the work near-linear in one person's data.
const (
	maxQuadraticTurns = 1000
	// maxCubicTurns is for a loop within one that is cut.
	maxCubicTurns = 32
)

// A loop has a lane for each turn of each lane of the scope around it, in order.
type loop struct {
	*scope
	count, turn *node
	limit       int
	index       *term
}

// newLoop returns a loop of count turns. overList says that the plan gives the count as a Length.
func newLoop(outer *scope, count *term, overList bool) *loop {
	l := &loop{scope: outer.inner(), count: outer.lift(count.flat()), limit: plan.MaxTurns}
	l.turn = &node{scope: l.scope}
	l.index = computed(compute(prim.Number, func(out *vector, in []*vector, n int) {
		for i, turn := range in[0].code[:n] {
			out.num[i] = float64(turn)
		}
	}, l.turn))
	if l.index.at = l.turn; !overList || count.over == nil {
		return l
	}
	switch l.base, l.index.over = l.scope, count.over; {
	case count.over.owner == outer.base:
		l.limit = math.MaxInt32
	case outer.cut:
		l.limit = maxCubicTurns
	default:
		l.limit, l.cut = maxQuadraticTurns, true
	}
	return l
}

func (c *compiler) loop(outer *scope, count *plan.Expr, in *binding) *loop {
	return newLoop(outer, c.toNumber(c.term(count, in)), count.Op == plan.Length)
}

func (l *loop) bind(variable int, outer *binding) *binding {
	return &binding{outer: outer, variable: variable, scope: l.scope, index: l.index}
}

// needs returns the nodes that running the loop takes, and more.
func (l *loop) needs(more ...*node) []*node {
	return append([]*node{l.count, l.parent, l.turn}, more...)
}

// turns returns how often the loop runs for a count.
func (l *loop) turns(m *machine, count float64) int {
	if count >= 0 && count <= float64(l.limit) {
		return int(count)
	} else if count > 0 {
		m.truncated = true
		return l.limit
	}
	return 0
}

// each runs the loop for n lanes of the outer scope, and calls done after each batch.
func (l *loop) each(m *machine, n int, done func(n int)) {
	// Writing a few lanes ahead spares short lists a branch that cannot be predicted.
	const ahead = 8
	parents, turns, filled := m.of(l.parent).code, m.of(l.turn).code, 0
	for lane, count := range m.of(l.count).num[:n] {
		total, p := l.turns(m, count), uint32(lane)
		if total <= ahead && filled+ahead < len(parents) {
			to := (*[ahead]uint32)(parents[filled:])
			to[0], to[1], to[2], to[3], to[4], to[5], to[6], to[7] = p, p, p, p, p, p, p, p
			*(*[ahead]uint32)(turns[filled:]) = [ahead]uint32(everyLane)
			filled += total
			continue
		}
		for turn := range total {
			parents[filled], turns[filled] = p, uint32(turn)
			if filled++; filled == len(parents) {
				if !m.run(l.scope, filled) {
					return
				}
				done(filled)
				filled = 0
			}
		}
	}
	if filled > 0 && m.run(l.scope, filled) {
		done(filled)
	}
}

// A carrier takes a loop's states from turn to turn. What does not depend on
// them is computed for a whole batch of turns; the rest is computed in a scope
// that has one lane for each list in the batch, and steps through them together.
type carrier struct {
	*node // advances the states over a batch
	loop  *loop
	step  *scope
	// Each state is held for each outer lane, current and next in each step, and
	// before each turn of the batch.
	held, current, next, before []*node
	owners                      *node
}

func (c *compiler) carry(l *loop, source plan.Loop, outer *binding) *carrier {
	k := &carrier{loop: l, step: l.inner()}
	k.node = &node{scope: l.scope, run: k.advance}
	k.owners = &node{scope: k.step}
	in := l.bind(source.Var, outer)
	in.scope = k.step
	for _, state := range source.States {
		typ := state.Init.Type | state.Step.Type
		first := l.outer.lift(c.term(state.Init, outer).flat())
		k.held = append(k.held, &node{typ: typ, scope: l.outer, args: []*node{first}, run: copyLanes})
		k.before = append(k.before, &node{typ: typ, scope: l.scope, args: []*node{k.node}})
		current := &node{typ: typ, scope: k.step}
		k.current, in.states = append(k.current, current), append(in.states, computed(current))
	}
	for _, state := range source.States {
		k.next = append(k.next, k.step.lift(c.term(state.Step, in).flat()))
	}
	k.args = append(append(append([]*node{k.step.parent, k.owners}, k.held...), k.current...), k.next...)
	return k
}

func copyLanes(_ *machine, out *vector, in []*vector, n int) { out.gather(in[0], everyLane[:n]) }

func (k *carrier) advance(m *machine, _ *vector, _ []*vector, n int) {
	parents, active := m.of(k.loop.parent).code[:n], m.of(k.step.parent).code
	count, last := 0, uint32(nowhere)
	for lane, parent := range parents {
		active[count] = uint32(lane)
		count, last = count+int(bit(truth(parent != last))), parent
	}
	for count > 0 {
		lanes, owners := active[:count], m.of(k.owners).code[:count]
		gather(owners, parents, lanes)
		for i, current := range k.current {
			if m.of(current).gather(m.of(k.held[i]), owners); k.before[i].slot != 0 {
				m.of(k.before[i]).scatter(m.of(current), lanes)
			}
		}
		if !m.run(k.step, count) {
			return
		}
		for i, next := range k.next {
			m.of(k.held[i]).scatter(m.of(next), owners)
		}
		count = 0
		for i, lane := range lanes {
			if active[count] = lane + 1; int(lane+1) < n {
				count += int(bit(truth(parents[lane+1] == owners[i])))
			}
		}
	}
}

func (c *compiler) fold(e *plan.Expr, in *binding) *term {
	source := e.Loop()
	l := c.loop(c.home(in, e), source.Count, in)
	k := c.carry(l, source, in)
	if k.next[0] == k.current[0] {
		return c.term(source.States[0].Init, in)
	}
	return computed(&node{typ: k.held[0].typ, scope: l.outer, args: append([]*node{k.held[0]}, l.needs(k.node)...),
		run: func(m *machine, out *vector, in []*vector, n int) {
			l.each(m, n, func(int) {})
			copyLanes(m, out, in, n)
		}})
}
