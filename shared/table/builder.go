package table

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits of a table.
const (
	// MaxColumns counts nested fields too. Every column takes room in every row,
	// so data that uses its values as keys would otherwise fill the memory.
	MaxColumns = 4096
	// MaxDepth is how deep lists and objects may nest.
	MaxDepth = 32

	maxRows      = 1<<31 - 1 // of a table, or items of a list column
	maxTextBytes = 1<<32 - 1 // of one column's distinct text: offsets are 32 bits
)

var errFinished = errors.New("the builder has made its table; start another with NewBuilder")

// Builder makes a table row by row, and allocates nothing per value.
//
// Give each column at most one value, then call [Builder.EndRow]; a column that
// got none is null in that row. The first error stops the builder, and EndRow
// and [Builder.Table] return it. A Builder is not safe for concurrent use.
type Builder struct {
	// Text lists the columns, by a path such as "address.zip", that get
	// [ColumnBuilder.KeepText]. Set it before the first row.
	Text []string

	root    *ColumnBuilder
	columns int
	err     error

	decoder  jsontext.Decoder // reused by AppendJSON
	input    bytes.Buffer
	unquoted []byte
}

// NewBuilder returns a builder with no rows and no columns.
func NewBuilder() *Builder {
	b := &Builder{}
	b.root = &ColumnBuilder{builder: b, kind: Object}
	return b
}

// Column returns the builder of the named column, adding it if it is new.
// It stays valid from row to row.
func (b *Builder) Column(name string) *ColumnBuilder { return b.root.Field(name) }

// EndRow completes a row, and returns the builder's first error.
func (b *Builder) EndRow() error {
	b.root.EndObject()
	return b.err
}

// Table returns the table, or the builder's first error. It can be called once.
func (b *Builder) Table() (*Table, error) {
	root, err := b.root.Finish()
	if err != nil {
		return nil, err
	}
	return &Table{rows: root.rows, columns: root.fields}, nil
}

// RowError says why a row does not fit a table.
type RowError struct {
	Row    int    // counted from 1
	Column string // a path such as "transactions[].amount"; empty if the whole row is at fault
	Reason string // the cause and the mend

	MixedScalars bool // the column mixes numbers, booleans and strings, which [Builder.Text] allows
}

// Error returns the row, the column and the reason.
func (e *RowError) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("row %d: %s", e.Row, e.Reason)
	}
	return fmt.Sprintf("row %d, column %q: %s", e.Row, e.Column, e.Reason)
}
