package scan

import "github.com/liop/liop/shared/internal/prim"

const (
	// maxDictionary holds any coded column of numbers, and the code of undefined.
	maxDictionary = 1<<16 + 1
	// maxTabulated bounds the entries of all of a program's dictionaries.
	maxTabulated = 1 << 20
	// maxCheapProduct is where a table stops being faster than a tight kernel.
	maxCheapProduct = 1024
	// maxTextBytes bounds the long strings of a program's dictionaries, and those of a batch.
	maxTextBytes = 32 << 20
	// maxSteered bounds, in nanoseconds, the work on long strings that a table may repeat for one row's value.
	maxSteered = 100_000
)

// apply returns the result of a kernel, computed for each combination of codes if
// those are few, and otherwise for each lane.
func (c *compiler) apply(typ prim.Type, k kernel, tight bool, args []*term) *term {
	made := c.tabulate(typ, k, tight, args)
	if made == nil && !tight {
		made = c.tabulate(typ, k, tight, narrowed(args))
	}
	if made == nil {
		made = perLane(typ, k, args)
	}
	return made
}

func perLane(typ prim.Type, k kernel, args []*term) *term {
	nodes := make([]*node, len(args))
	for i, arg := range args {
		nodes[i] = arg.flat()
	}
	return computed(compute(typ, k, nodes...))
}

// room returns how many entries the next dictionary may have.
func (c *compiler) room() int {
	return min(maxDictionary, min(maxTabulated, maxTextBytes/c.textBytes)-c.tabulated)
}

// tabulate returns nil if the table would be too large.
func (c *compiler) tabulate(typ prim.Type, k kernel, tight bool, args []*term) *term {
	digits, size := digitsOf(args, min(c.source.rows.Len()/2, c.room()))
	if size == 0 || len(digits) > 1 && (size*c.steerable > maxSteered || tight && size > maxCheapProduct) {
		return nil
	}
	in := make([]*vector, len(args))
	for i, arg := range args {
		in[i] = arg.expand(digits, size)
	}
	out := new(vector).reset(typ, size)
	if k(out, in, size); digits == nil {
		return constant(out.value(0))
	}
	c.tabulated += size
	return &term{typ: typ, digits: digits, dictionary: out}
}

// cond returns yes where when holds, and no elsewhere.
func (c *compiler) cond(typ prim.Type, when, yes, no *term) *term {
	args := []*term{when, yes, no}
	if made := c.tabulate(typ, choose, true, args); made != nil {
		return made
	}
	if typ&prim.Text == 0 || yes.dictionary == nil || no.dictionary == nil {
		return perLane(typ, choose, args)
	}
	// Joining the dictionaries keeps labels coded, whatever chooses between them.
	split := yes.codes().size
	size := split + no.codes().size
	if size > c.room() {
		return perLane(typ, choose, args)
	}
	c.tabulated += size
	joined := new(vector).reset(typ, size)
	for i := range split {
		joined.set(i, yes.entry(uint32(i)))
	}
	for i := split; i < size; i++ {
		joined.set(i, no.entry(uint32(i-split)))
	}
	digit := coder(size, func(out *vector, in []*vector, n int) {
		to, first, second := out.code[:n], in[1].code[:n], in[2].code[:n]
		for i, x := range in[0].num[:n] {
			to[i] = [2]uint32{uint32(split) + second[i], first[i]}[bit(x)]
		}
	}, when.flat(), yes.codes(), no.codes())
	return &term{typ: typ, digits: []*node{digit}, dictionary: joined}
}
