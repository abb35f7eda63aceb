package scan

import (
	"context"
	"slices"
	"sync"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A scan is a compiled view. Its root scope has a lane for each person, or for each cohort.
type scan struct {
	program
	root *scope
	// roots is how many such lanes there are.
	roots   int
	cohorts *cohorts
	// byPerson says that lanes come by person, and so not in table order.
	byPerson bool
	// lane counts the root's lanes across batches, and start is the person or row of each.
	lane, start *node
	// loops lead from the root to the scope of the entries, which the other nodes are in.
	loops []*loop

	where, rootLane, row, number *node
	// ordinal counts the lanes of each row. It is nil if a row has one.
	ordinal      *node
	keys, values *classifier
	// alone says that each entry is a person of its own.
	alone bool
}

func (s *Source) compile(view plan.View, value *plan.Expr, as Form, steerable int) *scan {
	root := &scope{}
	root.base = root
	sc := &scan{root: root, roots: s.rows.Len(), lane: &node{scope: root}, byPerson: s.repeats()}
	c := &compiler{source: s, root: root, steerable: steerable, textBytes: 1 + steerable, usesRow: map[*plan.Expr]bool{}}
	sc.start = &node{scope: root}
	c.rows = &term{typ: prim.List, reference: reference{at: sc.start, owner: root}}
	in := &binding{variable: plan.RowVar, scope: root}
	if c.row = (&term{typ: prim.Object, reference: c.rows.reference}); sc.byPerson {
		c.rows.offsets = s.people().offsets
		sc.roots = len(c.rows.offsets) - 1
		if view.People {
			c.row = c.item(c.rows, constant(prim.OfNumber(0)), false, nil)
			c.row.mayMiss = false
		} else {
			rows := newLoop(root, length(c.rows), true)
			sc.loops, in.scope, c.row = []*loop{rows}, rows.scope, c.item(c.rows, rows.index, true, nil)
		}
	}
	for _, source := range view.Loops {
		l := c.loop(in.scope, source.Count, in)
		inner := l.bind(source.Var, in)
		if len(source.States) > 0 {
			for _, before := range c.carry(l, source, in).before {
				inner.states = append(inner.states, computed(before))
			}
		}
		sc.loops, in = append(sc.loops, l), inner
	}
	sc.compileEntries(c, view, value, as, in)
	// This goes by the schema, so that a frame's form does not tell whether an id repeats.
	sc.alone = len(view.Loops) == 0 && (view.People || s.schema.Person == "")
	sc.width = max(minWidth, min(maxWidth, maxCells/len(sc.nodes), maxTextBytes/c.textBytes))
	if !sc.byPerson {
		if sc.cohorts = s.cohortsOf(c.read); sc.cohorts != nil {
			sc.roots = len(sc.cohorts.rows)
		}
	}
	return sc
}

func (s *scan) compileEntries(c *compiler, view plan.View, value *plan.Expr, as Form, in *binding) {
	entries, rows := in.scope, c.source.rows.Len()
	if where := c.term(view.Where, in); !where.isConstant() || !where.entry(0).Truthy() {
		s.where = entries.lift(where.flat())
	}
	keys := make([]*term, len(view.Keys))
	for i, key := range view.Keys {
		keys[i] = c.term(key, in)
	}
	domain := view.Domain
	if len(keys) == 0 && domain == nil {
		domain = [][]prim.Value{{}}
	}
	s.keys = newClassifier(keys, domain, entries, rows)
	s.schedule(append(s.keys.nodes, s.keys.dense)...)
	switch as {
	case Numbers:
		s.number = entries.lift(c.toNumber(c.term(value, in)).flat())
	case Values:
		s.values = newClassifier([]*term{c.term(value, in)}, nil, entries, rows)
		s.schedule(s.values.nodes[0], s.values.dense)
	}
	s.rootLane, s.row = entries.lift(s.lane), entries.lift(c.row.at)
	if len(view.Loops) > 0 {
		s.ordinal = &node{scope: entries}
	}
	s.schedule(s.start, s.where, s.number, s.rootLane, s.row, s.ordinal)
	for _, l := range s.loops {
		s.schedule(l.needs()...)
	}
}

// A worker takes some of a scan's root lanes through to their entries.
type worker struct {
	*machine
	*scan
	lastRow, nextOrdinal uint32
}

// visit calls done for each batch of the entries' scope, before Where.
func (s *scan) visit(ctx context.Context, from, to int, done func(w *worker, n int)) (truncated bool, err error) {
	w := &worker{machine: s.newMachine(ctx), scan: s, lastRow: nowhere}
	defer w.stop()
	for ; from < to && w.err == nil; from += s.width {
		n := min(s.width, to-from)
		starts := countFrom(from, w.of(s.lane).code[:n])
		if s.cohorts != nil {
			starts = s.cohorts.rows[from:][:n]
		}
		if copy(w.of(s.start).code, starts); w.run(s.root, n) {
			w.descend(s.loops, n, done)
		}
	}
	return w.truncated, w.err
}

func (w *worker) descend(loops []*loop, n int, done func(w *worker, n int)) {
	if len(loops) > 0 {
		loops[0].each(w.machine, n, func(n int) { w.descend(loops[1:], n, done) })
		return
	}
	if w.ordinal != nil {
		ordinals, last, next := w.of(w.ordinal).code, w.lastRow, w.nextOrdinal
		for i, row := range w.of(w.row).code[:n] {
			next *= bit(truth(row == last))
			ordinals[i], last, next = next, row, next+1
		}
		w.lastRow, w.nextOrdinal = last, next
	}
	done(w, n)
}

// position grows with a lane's row and then its turn, from 1.
func (w *worker) position(lane uint32) uint64 {
	at := uint64(w.of(w.row).code[lane])<<32 + 1
	if w.ordinal != nil {
		at += uint64(w.of(w.ordinal).code[lane])
	}
	return at
}

func (w *worker) rootOf(lane uint32) uint32 { return w.of(w.rootLane).code[lane] }

// replay computes the tuple of a class again, from its first entry.
func (s *scan) replay(by *classifier, c class) (tuple []prim.Value) {
	ctx, found := context.WithCancel(context.Background())
	defer found()
	// The only error is that of stopping early.
	_, _ = s.visit(ctx, int(c.root), int(c.root)+1, func(w *worker, n int) {
		if i := slices.IndexFunc(everyLane[:n], func(lane uint32) bool { return w.position(lane) == c.first }); i >= 0 {
			tuple = by.appendTuple(nil, w.machine, uint32(i))
			found()
		}
	})
	return tuple
}

// A share is what one core collects.
type share struct {
	Part
	keys, values *numbering
	// seen counts the lanes before Where. The buffers grow by it, so that no entry tips them into a copy.
	seen      int
	passed    [maxWidth]uint32
	truncated bool
	err       error
}

var shares = sync.Pool{New: func() any { return new(share) }}

func (s *scan) collect(ctx context.Context, from, to int) *share {
	h := shares.Get().(*share)
	h.Part = Part{h.Group[:0], h.Number[:0], h.Code[:0], h.Person[:0], h.Weight[:0]}
	if h.keys, h.seen = s.keys.start(), 0; s.values != nil {
		h.values = s.values.start()
	}
	h.truncated, h.err = s.visit(ctx, from, to, func(w *worker, n int) {
		h.seen += n
		h.add(w, n, max(h.seen, to-from))
	})
	return h
}

func (h *share) add(w *worker, n, room int) {
	lanes := everyLane[:n]
	if w.where != nil {
		count := uint32(0)
		for i, x := range w.of(w.where).num[:n] {
			h.passed[count%maxWidth] = uint32(i)
			count += bit(x)
		}
		lanes = h.passed[:count]
	}
	lanes = h.group(w, lanes, room)
	if w.number != nil {
		gather(extend(&h.Number, len(lanes), room), w.of(w.number).num, lanes)
	}
	if h.values != nil {
		h.values.number(w, lanes, extend(&h.Code, len(lanes), room))
	}
	if !w.alone {
		gather(extend(&h.Person, len(lanes), room), w.of(w.rootLane).code, lanes)
	}
	if w.cohorts != nil {
		weights := extend(&h.Weight, len(lanes), room)
		gather(weights, w.of(w.rootLane).code, lanes)
		gather(weights, w.cohorts.weights, weights)
	}
}

// group adds the lanes' groups, and returns the lanes that have one.
func (h *share) group(w *worker, lanes []uint32, room int) []uint32 {
	ids, keys := extend(&h.Group, len(lanes), room), h.keys
	if len(keys.terms) == 0 && len(keys.domain) > 0 && !w.byPerson {
		keys.number(w, lanes[:min(1, len(lanes))], ids)
		clear(ids)
		return lanes
	}
	if keys.number(w, lanes, ids); keys.domain == nil {
		return lanes
	}
	count := 0
	for i, id := range ids {
		ids[count], h.passed[count] = id, lanes[i]
		count += int(bit(truth(id != nowhere)))
	}
	h.Group = h.Group[:len(h.Group)-len(ids)+count]
	return h.passed[:count]
}

// extend lengthens *s by n, with room for at least that many in all, and returns the new part.
func extend[T any](s *[]T, n, room int) []T {
	old := len(*s)
	if cap(*s) < room {
		*s = append(make([]T, 0, max(room, 2*cap(*s))), *s...)
	}
	*s = (*s)[:old+n]
	return (*s)[old:]
}

// part returns the buffers that the scan has filled.
func (h *share) part(s *scan) Part {
	return Part{h.Group, only(s.number != nil, h.Number), only(s.values != nil, h.Code), only(!s.alone, h.Person), only(s.cohorts != nil, h.Weight)}
}

func only[T any](wanted bool, s []T) []T {
	if !wanted {
		return nil
	} else if s == nil {
		return []T{}
	}
	return s
}

func (h *share) free() {
	h.keys, h.values = nil, nil
	shares.Put(h)
}
