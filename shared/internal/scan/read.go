package scan

import (
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/table"
)

// nowhere is the position of an item beyond its list.
const nowhere = math.MaxUint32

// A reference is a place in a term's column. That column is nil for a row, and for a person's rows.
type reference struct {
	// at is each lane's position. It is nil if the table has no such column.
	at *node
	// mayMiss says that a position can be nowhere.
	mayMiss bool
	// owner is the scope in which no two lanes have the same position.
	owner *scope
	// offsets are where each list starts. They are nil for the rows of a person who is one row.
	offsets []uint32
}

var kinds = map[table.Kind]prim.Type{
	table.Number: prim.Number, table.Bool: prim.Bool, table.Text: prim.Text, table.List: prim.List, table.Object: prim.Object,
}

func fits(column *table.Column, shape *plan.Shape) bool {
	return column != nil && shape != nil && kinds[column.Kind()] == shape.Type
}

func (c *compiler) field(object *term, name string, shape *plan.Shape) *term {
	var column *table.Column
	switch {
	case object.at == nil:
	case object.column == nil:
		if column = c.source.rows.Column(name); fits(column, shape) && !slices.Contains(c.read, column) {
			c.read = append(c.read, column)
		}
	default:
		fields := object.column.Fields()
		if i := slices.IndexFunc(fields, func(f *table.Column) bool { return f.Name() == name }); i >= 0 {
			column = fields[i]
		}
	}
	if !fits(column, shape) {
		return constant(prim.NullValue)
	}
	return c.load(column, object.reference, prim.NullValue)
}

// item returns an item of a list. inTurn says that the index is that of a loop over this list.
func (c *compiler) item(list, index *term, inTurn bool, shape *plan.Shape) *term {
	if list.at == nil {
		return constant(prim.UndefinedValue)
	}
	place := reference{mayMiss: !inTurn, owner: list.owner}
	if inTurn {
		if turns := index.at.scope; !turns.cut {
			place.owner = turns
		}
		place.at = compute(codes, func(out *vector, in []*vector, n int) {
			to, turn := out.code[:n], in[1].code[:n]
			for i, at := range in[0].code[:n] {
				to[i] = list.offsets[at] + turn[i]
			}
		}, list.at, index.at)
	} else {
		place.at = compute(codes, func(out *vector, in []*vector, n int) {
			for i, at := range in[0].code[:n] {
				start, end := list.span(at)
				out.code[i] = within(start, end, in[1], i)
			}
		}, list.at, index.flat())
	}
	switch {
	case list.column == nil:
		return c.rowAt(place)
	case fits(list.column.Items(), shape):
		return c.load(list.column.Items(), place, prim.UndefinedValue)
	}
	return computed(compute(prim.Nullish, func(out *vector, in []*vector, n int) {
		for i, at := range in[0].code[:n] {
			if out.set(i, prim.NullValue); at == nowhere {
				out.set(i, prim.UndefinedValue)
			}
		}
	}, place.at))
}

// within returns the position that lane i of index stands for, in the list from start to end.
func within(start, end uint32, index *vector, i int) uint32 {
	if x := index.num[i]; index.kind[i] == prim.Number && x >= 0 && x < float64(end-start) && x == math.Trunc(x) {
		return start + uint32(x)
	}
	return nowhere
}

// rowAt returns the row at a place in the order by person.
func (c *compiler) rowAt(place reference) *term {
	if c.source.repeats() {
		order := c.source.people().rows
		place.at = compute(codes, func(out *vector, in []*vector, n int) {
			readCodes(out.code, order, in[0].code[:n], nowhere)
		}, place.at)
	}
	return &term{typ: prim.Object, reference: place}
}

func (r *reference) span(at uint32) (start, end uint32) {
	switch {
	case at == nowhere:
		return 0, 0
	case r.offsets == nil:
		return at, at + 1
	}
	return r.offsets[at], r.offsets[at+1]
}

func length(list *term) *term {
	if list.at == nil {
		return constant(prim.OfNumber(0))
	}
	t := computed(compute(prim.Number, func(out *vector, in []*vector, n int) {
		for i, at := range in[0].code[:n] {
			start, end := list.span(at)
			out.num[i] = float64(end - start)
		}
	}, list.at))
	if list.offsets != nil {
		t.over = list
	}
	return t
}

func missing(t *term) *term {
	hasNulls := t.column != nil && t.column.HasNulls()
	if t.at == nil || !t.mayMiss && !hasNulls {
		return constant(prim.OfBool(t.at == nil))
	}
	return computed(compute(prim.Bool, func(out *vector, in []*vector, n int) {
		for i, at := range in[0].code[:n] {
			out.num[i] = truth(at == nowhere || hasNulls && t.column.IsNull(int(at)))
		}
	}, t.at))
}

// load returns what a column has at a place, and beyond where that is nowhere.
func (c *compiler) load(column *table.Column, place reference, beyond prim.Value) *term {
	t := &term{typ: kinds[column.Kind()], column: column}
	if t.typ&prim.Primitive == 0 {
		t.reference, t.offsets = place, column.Offsets()
		return t
	}
	if column.HasNulls() {
		t.typ |= prim.Null
	}
	if place.mayMiss {
		t.typ |= beyond.Type
	}
	if !column.Coded() {
		t.values = compute(t.typ, readNumbers(column.Numbers(), beyond), place.at)
		return t
	}
	stored, size, otherwise := column.Codes(), column.Cardinality(), table.NullCode
	if t.typ&prim.Undefined != 0 {
		size, otherwise = size+1, uint32(size)
	}
	t.dictionary = c.source.dictionary(column)
	t.digits = []*node{coder(size, func(out *vector, in []*vector, n int) {
		switch at := in[0].code[:n]; {
		case stored.U8 != nil:
			readCodes(out.code, stored.U8, at, otherwise)
		case stored.U16 != nil:
			readCodes(out.code, stored.U16, at, otherwise)
		default:
			readCodes(out.code, stored.U32, at, otherwise)
		}
	}, place.at)}
	return t
}

func readCodes[T uint8 | uint16 | uint32](to []uint32, from []T, at []uint32, otherwise uint32) {
	to = to[:len(at)]
	for i, j := range at {
		if uint(j) < uint(len(from)) {
			to[i] = uint32(from[j])
		} else {
			to[i] = otherwise
		}
	}
}

func readNumbers(numbers []float64, beyond prim.Value) kernel {
	return func(out *vector, in []*vector, n int) {
		if !out.mixed() {
			gather(out.num, numbers, in[0].code[:n])
			return
		}
		for i, at := range in[0].code[:n] {
			switch {
			case at == nowhere:
				out.set(i, beyond)
			case math.IsNaN(numbers[at]):
				out.set(i, prim.NullValue)
			default:
				out.num[i], out.kind[i] = numbers[at], prim.Number
			}
		}
	}
}

// columnEntry returns what a column's code stands for. The code after its last is undefined.
func columnEntry(column *table.Column, code uint32) prim.Value {
	switch {
	case code == table.NullCode:
		return prim.NullValue
	case int(code) == column.Cardinality():
		return prim.UndefinedValue
	case column.Kind() == table.Text:
		return prim.OfText(column.TextOf(code))
	case column.Kind() == table.Bool:
		return prim.OfBool(code == table.TrueCode)
	}
	return prim.OfNumber(column.NumberOf(code))
}

// dictionary returns a coded column's entries, or nil if they are too many.
func (s *Source) dictionary(column *table.Column) *vector {
	size := column.Cardinality() + 1
	if size > maxDictionary {
		return nil
	}
	known, ok := s.dictionaries.Load(column)
	if !ok {
		entries := new(vector).reset(kinds[column.Kind()]|prim.Nullish, size)
		for code := range size {
			entries.set(code, columnEntry(column, uint32(code)))
		}
		known, _ = s.dictionaries.LoadOrStore(column, entries)
	}
	return known.(*vector)
}
