package table

import (
	"fmt"
	"slices"
	"strconv"
)

// NewColumn returns the builder of a column that stands alone, so that each
// column of a table can be built on its own goroutine. See [Of].
func NewColumn(name string) *ColumnBuilder {
	b := NewBuilder()
	b.root = b.root.child(name, name)
	return b.root
}

// Err returns the first error in building the column or its table.
func (c *ColumnBuilder) Err() error { return c.builder.err }

// Finish returns the column of a builder from [NewColumn]. It can be called once.
func (c *ColumnBuilder) Finish() (*Column, error) {
	b := c.builder
	if b.err != nil {
		return nil, b.err
	}
	column := c.finish()
	if b.err != nil {
		return nil, b.err
	}
	b.err = errFinished
	return column, nil
}

// Of makes a table of columns that have one length and distinct names.
func Of(columns ...*Column) (*Table, error) {
	t := &Table{}
	for i, c := range columns {
		switch {
		case t.Column(c.name) != nil:
			return nil, fmt.Errorf("two columns are named %.60q; rename one", c.name)
		case i > 0 && c.rows != t.rows:
			return nil, fmt.Errorf("column %.60q has %d rows, not %d; give all columns one length", c.name, c.rows, t.rows)
		}
		t.rows, t.columns = c.rows, append(t.columns, c)
	}
	return t, nil
}

// Len returns the number of values added, with the nulls between them.
func (c *ColumnBuilder) Len() int { return c.rows }

// Repeat adds the scalar of an earlier row again, without looking it up.
func (c *ColumnBuilder) Repeat(row int) {
	switch {
	case c.kind == 0:
		c.Null()
	case !c.ready():
	case c.kind == Number && c.dictionary == nil:
		c.numbers = append(c.numbers, c.numbers[row])
		c.rows++
	default:
		c.codes.add(c.codes.At(row))
		c.rows++
	}
}

// Recode adds every row of a coded column, converted. For each code other than
// null's, add is called once, at the code's first row, and must add one scalar.
func (c *ColumnBuilder) Recode(from *Column, add func(code uint32)) {
	seenAt := slices.Repeat([]int32{-1}, from.Cardinality())
	for i := 0; i < from.rows && c.builder.err == nil; i++ {
		switch code := from.codes.At(i); {
		case code == NullCode:
			c.Null()
		case seenAt[code] < 0:
			add(code)
			seenAt[code] = int32(c.rows - 1)
		default:
			c.Repeat(int(seenAt[code]))
		}
	}
}

// KeepText makes this a Text column that spells out the numbers and booleans
// it is given. Numbers that it holds already become text too.
func (c *ColumnBuilder) KeepText() {
	c.keepsText = true
	if c.kind != Number {
		return
	}
	if c.dictionary != nil {
		c.dropCodes()
	}
	numbers, parent := c.numbers, c.parent
	c.kind, c.rows, c.numbers, c.parent = 0, 0, nil, nil // with no parent, rows are not padded
	for _, number := range numbers {
		c.Number(number)
	}
	c.parent = parent
}

func spell(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// LastCode returns the code of the text just added, or null's after an error. Codes count up in first-seen order.
func (c *ColumnBuilder) LastCode() uint32 {
	if c.builder.err != nil {
		return NullCode
	}
	return c.codes.At(c.rows - 1)
}
