package table

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"
	"unsafe"
)

// ColumnBuilder takes the values of one column, of one field of an object, or
// of a list's items. The first value that is not null sets its kind.
type ColumnBuilder struct {
	builder  *Builder
	parent   *ColumnBuilder // the object that this is a field of; nil for items and for the root
	name     string
	path     string
	depth    int
	kind     Kind // 0 while every value is null
	rows     int
	hasNulls bool

	keepsText bool

	codes      Codes
	dictionary *dictionary // of text, or of numbers' bits; nil once numbers are stored plainly
	numbers    []float64
	offsets    []uint32
	present    []bool
	items      *ColumnBuilder
	fields     []*ColumnBuilder
	byName     map[string]*ColumnBuilder
}

// Null adds a null.
func (c *ColumnBuilder) Null() {
	if c.ready() {
		c.padTo(c.rows + 1)
	}
}

// Bool adds a boolean.
func (c *ColumnBuilder) Bool(value bool) {
	if c.keepsText {
		c.Text(strconv.FormatBool(value))
		return
	}
	if !c.begin(Bool) {
		return
	}
	code := FalseCode
	if value {
		code = TrueCode
	}
	c.codes.add(code)
	c.rows++
}

// Number adds a number. NaN and the infinities are added as null.
func (c *ColumnBuilder) Number(value float64) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		if c.keepsText || c.begin(Number) {
			c.Null()
		}
		return
	}
	if c.keepsText {
		c.Text(spell(value))
		return
	}
	if !c.begin(Number) {
		return
	}
	if value == 0 {
		value = 0 // -0 equals 0, so they must share a code
	}
	if c.dictionary != nil {
		var key [8]byte
		binary.LittleEndian.PutUint64(key[:], math.Float64bits(value))
		if code := c.dictionary.intern(key[:]); code <= math.MaxUint16 {
			c.codes.add(code)
			c.rows++
			return
		}
		c.dropCodes()
	}
	c.numbers = append(c.numbers, value)
	c.rows++
}

// Text adds a string, which must be valid UTF-8.
func (c *ColumnBuilder) Text(value string) {
	c.TextBytes(unsafe.Slice(unsafe.StringData(value), len(value))) // only read
}

// TextBytes is [ColumnBuilder.Text] for a buffer, which the caller may then reuse.
func (c *ColumnBuilder) TextBytes(value []byte) {
	if !c.begin(Text) {
		return
	}
	if uint64(len(c.dictionary.arena))+uint64(len(value)) > maxTextBytes {
		c.fail("holds over 4 GiB of distinct text; leave the column out or split the table")
		return
	}
	fresh := c.dictionary.size()
	code := c.dictionary.intern(value)
	if code == fresh && !utf8.Valid(value) {
		c.fail("the text is not valid UTF-8; convert it to UTF-8")
		return
	}
	c.codes.add(code)
	c.rows++
}

// Items returns the builder of this list column's items. Add a row's items to
// it, then call [ColumnBuilder.EndList].
func (c *ColumnBuilder) Items() *ColumnBuilder {
	if c.items == nil {
		c.become(List)
		c.items = c.child(c.name, c.path+"[]")
	}
	return c.items
}

// EndList adds a list of the items added since the last one.
func (c *ColumnBuilder) EndList() {
	items := c.Items()
	if c.begin(List) {
		c.offsets = append(c.offsets, uint32(items.rows))
		c.present = append(c.present, true)
		c.rows++
	}
}

// Field returns the builder of a field of this object column, adding it if it
// is new. Give each field at most one value, then call [ColumnBuilder.EndObject].
func (c *ColumnBuilder) Field(name string) *ColumnBuilder {
	if field, ok := c.byName[name]; ok {
		return field
	}
	c.become(Object)
	path := name
	if c.depth > 0 {
		path = c.path + "." + name
	}
	field := c.child(name, path)
	field.parent = c
	if !utf8.ValidString(name) {
		field.fail("the name is not valid UTF-8; convert it to UTF-8")
	}
	field.keepsText = field.keepsText || slices.Contains(c.builder.Text, path)
	if c.byName == nil {
		c.byName = map[string]*ColumnBuilder{}
	}
	c.byName[name] = field
	c.fields = append(c.fields, field)
	return field
}

// EndObject adds an object of the fields given since the last one.
func (c *ColumnBuilder) EndObject() {
	if c.begin(Object) {
		c.present = append(c.present, true)
		c.rows++
	}
}

func (c *ColumnBuilder) child(name, path string) *ColumnBuilder {
	child := &ColumnBuilder{builder: c.builder, name: name, path: path, depth: c.depth + 1, keepsText: c.keepsText}
	if c.builder.columns++; c.builder.columns > MaxColumns {
		child.fail("a table has at most %d columns and nested fields; if keys hold data, write them as a list of objects", MaxColumns)
	}
	if c.depth > MaxDepth {
		c.fail("nests over %d deep; flatten it", MaxDepth)
	}
	return child
}

// begin reports whether a value of this kind may be appended now.
func (c *ColumnBuilder) begin(kind Kind) bool {
	if c.kind != kind {
		c.become(kind)
	}
	return c.ready()
}

// ready fills the rows that a field skipped, and reports whether it may take a value.
func (c *ColumnBuilder) ready() bool {
	if c.builder.err != nil {
		return false
	}
	switch {
	case c.parent == nil:
		if c.rows == maxRows {
			c.fail("has over %d values; split the table", maxRows)
		}
	case !c.parent.ready():
	case c.rows < c.parent.rows:
		c.padTo(c.parent.rows)
	case c.rows > c.parent.rows:
		c.fail("has two values in one row; remove or rename one")
	}
	return c.builder.err == nil
}

// become sets the kind, and stores the nulls that were only counted until then.
func (c *ColumnBuilder) become(kind Kind) {
	if c.kind != 0 {
		if c.kind != kind {
			c.fail("this value is of type %s but earlier ones are of type %s; give them all one type, and write a missing one as null", kind, c.kind)
			if row, ok := c.builder.err.(*RowError); ok { //nolint:errorlint // fail does not wrap
				row.MixedScalars = max(kind, c.kind) <= Text
			}
		}
		return
	}
	c.kind = kind
	switch kind {
	case Number, Text:
		c.codes.U8, c.dictionary = []uint8{}, newDictionary()
	case Bool:
		c.codes.U8 = []uint8{}
	case List:
		c.offsets = []uint32{0}
	}
	nulls := c.rows
	c.rows = 0
	c.padTo(nulls)
}

// padTo appends nulls up to a length.
func (c *ColumnBuilder) padTo(rows int) {
	for ; c.rows < rows; c.rows++ {
		c.hasNulls = true
		switch {
		case c.kind == Bool || c.dictionary != nil:
			c.codes.add(NullCode)
		case c.kind == Number:
			c.numbers = append(c.numbers, math.NaN())
		case c.kind == List:
			c.offsets = append(c.offsets, c.offsets[c.rows])
			c.present = append(c.present, false)
		case c.kind == Object:
			c.present = append(c.present, false)
		}
	}
}

// numbersByCode decodes a Number column's dictionary.
func (c *ColumnBuilder) numbersByCode() []float64 {
	numbers := make([]float64, c.dictionary.size())
	numbers[NullCode] = math.NaN()
	for code := uint32(1); code < c.dictionary.size(); code++ {
		numbers[code] = math.Float64frombits(binary.LittleEndian.Uint64(c.dictionary.entry(code)))
	}
	return numbers
}

// dropCodes turns to plain numbers, once a dictionary would save too little to repay its look-ups.
func (c *ColumnBuilder) dropCodes() {
	byCode := c.numbersByCode()
	c.numbers = make([]float64, c.rows)
	for i := range c.numbers {
		c.numbers[i] = byCode[c.codes.At(i)]
	}
	c.codes, c.dictionary = Codes{}, nil
}

// finish moves the storage into a Column.
func (c *ColumnBuilder) finish() *Column {
	if c.kind == 0 {
		c.become(Text)
	}
	if c.parent != nil {
		c.padTo(c.parent.rows)
		if c.rows > c.parent.rows {
			c.fail("has a value in a row that was not ended; call EndRow or EndObject")
		}
	}
	column := &Column{
		name: c.name, kind: c.kind, rows: c.rows, hasNulls: c.hasNulls,
		coded:   c.kind == Bool || c.dictionary != nil,
		codes:   Codes{slices.Clip(c.codes.U8), slices.Clip(c.codes.U16), slices.Clip(c.codes.U32)},
		numbers: slices.Clip(c.numbers),
		offsets: slices.Clip(c.offsets),
	}
	if c.hasNulls {
		column.present = c.present
	}
	switch {
	case c.kind == Text:
		// The builder drops the arena below, so nothing writes to it again.
		column.arena = unsafe.String(unsafe.SliceData(c.dictionary.arena), len(c.dictionary.arena))
		column.offsets = c.dictionary.offsets
	case c.kind == Number && column.coded:
		column.numbers = c.numbersByCode()
	case c.kind == List:
		column.items = c.Items().finish()
		if column.items.rows != int(c.offsets[c.rows]) {
			c.fail("has items in a list that was not ended; call EndList")
		}
	}
	for _, field := range c.fields {
		column.fields = append(column.fields, field.finish())
	}
	c.dictionary, c.present = nil, nil
	return column
}

func (c *ColumnBuilder) fail(format string, args ...any) {
	if b := c.builder; b.err == nil {
		b.err = &RowError{Row: b.root.rows + 1, Column: c.path, Reason: fmt.Sprintf(format, args...)}
	}
}
