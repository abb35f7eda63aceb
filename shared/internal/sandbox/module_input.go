package sandbox

import (
	"bytes"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/liop/liop/shared/table"
)

// A rowReader yields a table as JSON Lines, without its hidden columns.
type rowReader struct {
	rows    *table.Table
	hidden  func(path, name string) bool
	next    int
	pending bytes.Buffer
}

func (r *rowReader) Read(p []byte) (int, error) {
	for ; r.pending.Len() < len(p) && r.next < r.rows.Len(); r.next++ {
		r.pending.Write(append(r.appendObject(r.pending.AvailableBuffer(), "", r.rows.Columns(), r.next), '\n'))
	}
	if r.pending.Len() == 0 {
		return 0, io.EOF
	}
	return r.pending.Read(p)
}

func (r *rowReader) appendObject(out []byte, prefix string, columns []*table.Column, row int) []byte {
	out = append(out, '{')
	for _, column := range columns {
		if path := prefix + column.Name(); !r.hidden(path, column.Name()) {
			out = append(r.appendValue(append(appendText(out, column.Name()), ':'), path, column, row), ',')
		}
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

func (r *rowReader) appendValue(out []byte, path string, column *table.Column, row int) []byte {
	switch kind := column.Kind(); {
	case column.IsNull(row):
		return append(out, "null"...)
	case kind == table.Object:
		return r.appendObject(out, path+".", column.Fields(), row)
	case kind == table.List:
		out = append(out, '[')
		for item := column.Offsets()[row]; item < column.Offsets()[row+1]; item++ {
			out = append(r.appendValue(out, path, column.Items(), int(item)), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case kind == table.Number:
		return jsontext.AppendFloat(out, column.Number(row), 64)
	case kind == table.Bool:
		return append(out, jsontext.Bool(column.Bool(row)).String()...)
	}
	return appendText(out, column.Text(row))
}

func appendText(out []byte, text string) []byte {
	out, _ = jsontext.AppendQuote(out, text) // fails only on invalid UTF-8, which no table holds
	return out
}
