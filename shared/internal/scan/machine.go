package scan

import (
	"context"
	"sync"

	"github.com/liop/liop/shared/internal/prim"
)

const (
	// maxWidth lanes of a few vectors fit the first-level cache.
	maxWidth = 1024
	minWidth = 64
	// maxCells narrows the batches of a large program.
	maxCells = 1 << 18
)

// A node computes one vector for each batch of its scope.
type node struct {
	typ prim.Type
	// size bounds a node's dictionary codes.
	size int
	// scope is nil for a constant, which is computed once.
	scope *scope
	// args are computed first.
	args []*node
	// run is nil if a loop fills the vector.
	run  func(m *machine, out *vector, in []*vector, n int)
	slot int // from 1, once scheduled
}

// A scope says what lanes stand for: people, rows, or the turns of a loop.
type scope struct {
	outer *scope
	depth int
	// parent is the lane of the outer scope that each lane belongs to.
	parent *node
	// base is the innermost scope around this one whose lanes multiply with the data.
	base *scope
	// cut says that this loop, or one around it, is quadratic.
	cut    bool
	steps  []*node
	lifted map[*node]*node
}

func (s *scope) inner() *scope {
	inner := &scope{outer: s, depth: s.depth + 1, base: s.base, cut: s.cut}
	inner.parent = &node{scope: inner}
	return inner
}

// lift returns a node of an outer scope as seen from the lanes of s.
func (s *scope) lift(from *node) *node {
	if from.scope == nil || from.scope == s {
		return from
	}
	if s.lifted == nil {
		s.lifted = map[*node]*node{}
	}
	if s.lifted[from] == nil {
		s.lifted[from] = &node{typ: from.typ, size: from.size, scope: s, args: []*node{s.outer.lift(from), s.parent},
			run: func(_ *machine, out *vector, in []*vector, n int) { out.gather(in[0], in[1].code[:n]) }}
	}
	return s.lifted[from]
}

// compute returns a node in the outermost scope that has all its arguments.
func compute(typ prim.Type, k kernel, args ...*node) *node {
	made := &node{typ: typ, run: func(_ *machine, out *vector, in []*vector, n int) { k(out, in, n) }}
	for _, arg := range args {
		if made.scope == nil || arg.scope != nil && arg.scope.depth > made.scope.depth {
			made.scope = arg.scope
		}
	}
	for _, arg := range args {
		made.args = append(made.args, made.scope.lift(arg))
	}
	return made
}

// A program is the nodes that a frame needs, each after its arguments.
type program struct {
	nodes []*node
	width int
}

// schedule adds nodes to the program. Each then runs for every lane of its
// scope, needed or not, so that no row decides how much work is done.
func (p *program) schedule(nodes ...*node) {
	for _, n := range nodes {
		if n == nil || n.slot != 0 {
			continue
		}
		p.schedule(n.args...)
		p.nodes = append(p.nodes, n)
		if n.slot = len(p.nodes); n.scope != nil && n.run != nil {
			n.scope.steps = append(n.scope.steps, n)
		}
	}
}

// A machine runs a program on one core.
type machine struct {
	ctx       context.Context
	err       error
	truncated bool
	width     int
	vectors   []*vector   // by slot
	inputs    [][]*vector // by slot
}

var machines = sync.Pool{New: func() any { return new(machine) }}

// everyLane is 0, 1, 2 and so on.
var everyLane = countFrom(0, make([]uint32, maxWidth))

func (p *program) newMachine(ctx context.Context) *machine {
	m := machines.Get().(*machine)
	m.ctx, m.err, m.truncated, m.width = ctx, nil, false, p.width
	for len(m.vectors) <= len(p.nodes) {
		m.vectors, m.inputs = append(m.vectors, new(vector)), append(m.inputs, nil)
	}
	for _, n := range p.nodes {
		in := m.inputs[n.slot][:0]
		for _, arg := range n.args {
			in = append(in, m.of(arg))
		}
		m.inputs[n.slot] = in
		if out := m.of(n).reset(n.typ, m.width); n.scope == nil {
			n.run(m, out, in, m.width)
		}
	}
	return m
}

func (m *machine) stop() {
	for _, v := range m.vectors {
		clear(v.str)
		v.str = v.str[:0]
	}
	m.ctx = nil
	machines.Put(m)
}

func (m *machine) of(n *node) *vector { return m.vectors[n.slot] }

// run computes a batch of n lanes, and reports whether the scan goes on.
func (m *machine) run(s *scope, n int) bool {
	m.err = m.ctx.Err()
	for _, step := range s.steps {
		if m.err != nil {
			break
		}
		step.run(m, m.of(step), m.inputs[step.slot], n)
	}
	return m.err == nil
}
