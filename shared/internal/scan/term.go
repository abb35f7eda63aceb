package scan

import (
	"slices"

	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/table"
)

// A term is a compiled expression. A scalar is either computed for each lane, or
// coded: read from a dictionary at a number whose digits are computed for each
// lane. A constant is coded with no digits.
//
// Dictionaries keep their duplicates. Their sizes, and so every choice of
// strategy, then follow from the plan and the columns' cardinalities alone.
type term struct {
	typ    prim.Type
	values *node // made on first use if the term is coded

	digits []*node
	code   *node // made on first use
	// dictionary is nil for a column with too many texts to copy.
	dictionary *vector
	column     *table.Column

	reference
	// over is the list of a Length, or of a loop's Index.
	over *term
}

func computed(values *node) *term { return &term{typ: values.typ, values: values} }

func constant(v prim.Value) *term {
	t := &term{typ: v.Type, dictionary: new(vector).reset(v.Type, 1)}
	t.dictionary.set(0, v)
	return t
}

func (t *term) isCoded() bool    { return t.dictionary != nil || t.digits != nil }
func (t *term) isConstant() bool { return t.dictionary != nil && t.digits == nil }

// entry returns what a code stands for.
func (t *term) entry(code uint32) prim.Value {
	if t.dictionary == nil {
		return columnEntry(t.column, code)
	}
	return t.dictionary.value(int(code))
}

func (t *term) decode(out *vector, at []uint32) {
	if t.dictionary != nil {
		out.gather(t.dictionary, at)
		return
	}
	for i, code := range at {
		out.set(i, columnEntry(t.column, code))
	}
	// Reading a byte of each text overlaps their cache misses. Nothing reads a text's num.
	for i, s := range out.str[:len(at)] {
		if s != "" {
			out.num[i] = float64(s[0])
		}
	}
}

// flat returns the node of the term's values.
func (t *term) flat() *node {
	if t.values == nil {
		t.values = compute(t.typ, func(out *vector, in []*vector, n int) { t.decode(out, in[0].code[:n]) }, t.codes())
	}
	return t.values
}

// codes returns the node of a coded term's places in its dictionary.
func (t *term) codes() *node {
	if t.code == nil {
		t.code = combine(t.digits)
	}
	return t.code
}

// combine returns the number with those digits, the last one varying fastest.
func combine(digits []*node) *node {
	if len(digits) == 0 {
		return coder(1, func(out *vector, _ []*vector, _ int) { clear(out.code) })
	}
	number := digits[0]
	for _, digit := range digits[1:] {
		radix := uint32(digit.size)
		number = coder(number.size*digit.size, func(out *vector, in []*vector, n int) {
			to, low := out.code[:n], in[1].code[:n]
			for i, high := range in[0].code[:n] {
				to[i] = high*radix + low[i]
			}
		}, number, digit)
	}
	return number
}

// coder returns a node of codes below size.
func coder(size int, k kernel, args ...*node) *node {
	made := compute(codes, k, args...)
	made.size = size
	return made
}

// digitsOf returns the digits of all the terms, and how many numbers they make.
// That is 0 if it is over limit, or if a term is not coded.
func digitsOf(terms []*term, limit int) (digits []*node, size int) {
	size = 1
	for _, t := range terms {
		if !t.isCoded() {
			return nil, 0
		}
		for _, digit := range t.digits {
			if slices.Contains(digits, digit) {
				continue
			}
			if digits, size = append(digits, digit), size*digit.size; size > limit {
				return nil, 0
			}
		}
	}
	return digits, size
}

// expand returns a coded term's value for each number that the digits make.
func (t *term) expand(digits []*node, size int) *vector {
	if t.dictionary != nil && slices.Equal(t.digits, digits) {
		return t.dictionary
	}
	at := make([]uint32, 1, size)
	for _, digit := range slices.Backward(digits) {
		stride := 0
		if i := slices.Index(t.digits, digit); i >= 0 {
			stride = 1
			for _, lower := range t.digits[i+1:] {
				stride *= lower.size
			}
		}
		block := at
		for d := 1; d < digit.size; d++ {
			for _, code := range block {
				at = append(at, code+uint32(d*stride))
			}
		}
	}
	out := new(vector).reset(t.typ, size)
	t.decode(out, at)
	return out
}

var booleans = &vector{typ: prim.Bool, kind: []prim.Type{prim.Bool, prim.Bool}, num: []float64{0, 1}}

// narrowed returns the terms, with each boolean coded by one digit of two values.
func narrowed(terms []*term) []*term {
	terms = slices.Clone(terms)
	for i, t := range terms {
		if t.typ == prim.Bool && !t.isConstant() {
			terms[i] = &term{typ: prim.Bool, values: t.flat(), dictionary: booleans, digits: []*node{coder(2, bits, t.flat())}}
		}
	}
	return terms
}

func bits(out *vector, in []*vector, n int) {
	for i, x := range in[0].num[:n] {
		out.code[i] = bit(x)
	}
}
