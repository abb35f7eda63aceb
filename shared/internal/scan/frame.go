// Package scan evaluates a checked view over a table, in batches and on all
// cores. Start at [Source.Frame].
//
// Expressions compile to terms, terms to nodes, and a machine on each core runs
// the nodes. Both sides of a branch run for every lane, and strategies follow
// from the plan and from whole columns (their cardinalities, whether they have
// nulls), never from what an expression returned.
//
// Nothing that a row holds makes a scan fail. So that no row can exhaust the
// memory either, a [Frame] does not hold its keys and values, which may be long
// strings, one for each row: [Frame.Key] and [Frame.Value] compute them on
// demand, past the first megabyte by reading one person's rows again.
// Ask only for those that may be released.
package scan

import "github.com/liop/liop/shared/internal/prim"

// A Form is how a [Frame] holds the value of each entry.
type Form uint8

const (
	// None leaves the value out.
	None Form = iota
	// Numbers is ToNumber of the value, with NaN and the infinities kept.
	Numbers
	// Values is a code for each value that differs by SameValueZero.
	Values
)

// A Frame is the entries of a view. Its methods serve one goroutine.
type Frame struct {
	// Groups is how many groups there are. With a domain they are exactly its keys,
	// in its order, and other entries are dropped. With no keys there is one.
	// Otherwise they are those that have an entry, in no order that may be shown.
	Groups int
	// First grows, for each group, with the position of its first entry, by row and
	// then by turn. It is comparable between frames of one table, and 0 for an empty group.
	First []uint64
	// Cardinality is how many values the entries have, in the form [Values].
	Cardinality int
	// Parts may be processed in parallel. A person's entries are adjacent, in one part.
	Parts []Part
	// Truncated says that a loop whose work is quadratic was cut short.
	// It depends on the rows, so a private table must not show it.
	Truncated bool

	key   func(group uint32) []prim.Value
	value func(code uint32) prim.Value
	free  func()
}

// A Part has one entry for each row or turn that passes the view's Where.
type Part struct {
	Group []uint32
	// Number or Code is the value, by the frame's [Form].
	Number []float64
	Code   []uint32
	// Person tells one person's entries from the next person's. It is nil when,
	// by the plan and the schema alone, each entry is a person of its own.
	Person []uint32
	// Weight is how many identical people the entry's person stands for. Nil means one.
	Weight []uint32
}

// Key returns a group's key, with one value for each of the view's keys.
func (f *Frame) Key(group uint32) []prim.Value { return f.key(group) }

// Value returns what a code stands for.
func (f *Frame) Value(code uint32) prim.Value { return f.value(code) }

// Free returns the frame's buffers. The frame must not be used afterwards.
func (f *Frame) Free() { f.free() }
