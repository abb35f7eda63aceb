package table

import (
	"math"
	"slices"
	"strings"
)

// Kind is the type of a column's values, any of which may also be null.
type Kind uint8

// The kinds of column. Dates are ISO text, and a column of only nulls is Text.
const (
	Number Kind = iota + 1
	Bool
	Text
	List
	Object
)

// String returns "number", "boolean", "string", "list" or "object".
func (k Kind) String() string {
	if k < Number || k > Object {
		return "unknown"
	}
	return [...]string{Number: "number", Bool: "boolean", Text: "string", List: "list", Object: "object"}[k]
}

// The codes of null, in any coded column, and of a Bool column's two values.
const (
	NullCode  uint32 = 0
	FalseCode uint32 = 1
	TrueCode  uint32 = 2
)

// Column is a sequence of values of one [Kind].
//
// Scalars are coded: each row holds an index into a dictionary of the distinct
// values in first-seen order, so a predicate can be decided once per code. Only
// a Number column of 65,536 or more distinct values is stored plainly.
// Numbers are finite, and zero has no sign.
//
// A method that names a kind may panic on a column of another.
type Column struct {
	name     string
	kind     Kind
	rows     int
	hasNulls bool

	codes   Codes
	coded   bool
	arena   string    // Text: the dictionary's entries, end to end
	offsets []uint32  // Text: by code, into arena. List: by row, into items
	numbers []float64 // Number: by code if coded, else by row
	present []bool    // List and Object: by row; nil if there are no nulls
	items   *Column
	fields  []*Column
}

// Name returns the column's name. A list's items have the name of the list.
func (c *Column) Name() string { return c.name }

// Kind returns the kind of the column's values.
func (c *Column) Kind() Kind { return c.kind }

// Len returns the number of rows.
func (c *Column) Len() int { return c.rows }

// HasNulls reports whether any row is null.
func (c *Column) HasNulls() bool { return c.hasNulls }

// IsNull reports whether row i is null. A key that a row lacked is null.
func (c *Column) IsNull(i int) bool {
	switch {
	case !c.hasNulls:
		return false
	case c.coded:
		return c.codes.At(i) == NullCode
	case c.kind == Number:
		return math.IsNaN(c.numbers[i])
	}
	return !c.present[i]
}

// Type describes the column in full, as in "list of {date: string, amount: number}".
func (c *Column) Type() string {
	switch c.kind {
	case List:
		return "list of " + c.items.Type()
	case Object:
		parts := make([]string, len(c.fields))
		for i, f := range c.fields {
			parts[i] = f.name + ": " + f.Type()
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return c.kind.String()
}

// Value returns row i as nil, a float64, a bool, a string, a []any or a map[string]any.
func (c *Column) Value(i int) any {
	if c.IsNull(i) {
		return nil
	}
	switch c.kind {
	case Number:
		return c.Number(i)
	case Bool:
		return c.Bool(i)
	case Text:
		return c.Text(i)
	case List:
		values := make([]any, c.offsets[i+1]-c.offsets[i])
		for j := range values {
			values[j] = c.items.Value(int(c.offsets[i]) + j)
		}
		return values
	}
	return object(c.fields, i)
}

// Text returns row i of a Text column, or "" for null.
func (c *Column) Text(i int) string { return c.TextOf(c.codes.At(i)) }

// Bool returns row i of a Bool column, or false for null.
func (c *Column) Bool(i int) bool { return c.codes.At(i) == TrueCode }

// Number returns row i of a Number column, or NaN for null.
func (c *Column) Number(i int) float64 {
	if c.coded {
		return c.numbers[c.codes.At(i)]
	}
	return c.numbers[i]
}

// Coded reports whether the column has [Column.Codes]. Text and Bool always do.
func (c *Column) Coded() bool { return c.coded }

// Codes returns each row's code in a coded column.
func (c *Column) Codes() Codes { return c.codes }

// Cardinality returns the size of the dictionary, with null's entry whether or
// not a row uses it: every code is below it. It is 0 if the column is not coded.
func (c *Column) Cardinality() int {
	switch {
	case !c.coded:
		return 0
	case c.kind == Bool:
		return int(TrueCode) + 1
	case c.kind == Number:
		return len(c.numbers)
	}
	return len(c.offsets) - 1
}

// TextOf returns what a code of a Text column stands for, without copying it; "" for null.
func (c *Column) TextOf(code uint32) string { return c.arena[c.offsets[code]:c.offsets[code+1]] }

// NumberOf returns what a code of a coded Number column stands for; NaN for null.
func (c *Column) NumberOf(code uint32) float64 { return c.numbers[code] }

// Numbers returns each row of a Number column that is not coded, with NaN for
// null. It is nil for any other column.
func (c *Column) Numbers() []float64 {
	if c.coded {
		return nil
	}
	return c.numbers
}

// Offsets returns Len()+1 positions in a List column's [Column.Items]: row i
// holds those from Offsets()[i] up to Offsets()[i+1], and a null row holds none.
// It is nil for any other column.
func (c *Column) Offsets() []uint32 {
	if c.kind != List {
		return nil
	}
	return c.offsets
}

// Items returns the items of all rows of a List column, end to end, or nil for any other.
func (c *Column) Items() *Column { return c.items }

// Fields returns the fields of an Object column, or nil for any other. Each is
// as long as the column, and is null where the object is.
func (c *Column) Fields() []*Column { return slices.Clone(c.fields) }
