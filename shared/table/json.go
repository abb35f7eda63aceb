package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// From makes a table of structs or maps, which may nest. A row reads as its JSON
// encoding does: `json` tags name and omit fields, a time.Time is RFC 3339 text,
// a nil slice is an empty list, and a map's keys come in sorted order. A float64
// or float32 that is NaN or infinite is null.
func From[T any](rows []T) (*Table, error) {
	options := json.JoinOptions(
		json.Deterministic(true),
		json.WithMarshalers(json.JoinMarshalers(json.MarshalToFunc(nullIfNotFinite[float64]), json.MarshalToFunc(nullIfNotFinite[float32]))),
	)
	b := NewBuilder()
	var encoded bytes.Buffer
	for i := range rows {
		encoded.Reset()
		if err := json.MarshalWrite(&encoded, &rows[i], options); err != nil {
			return nil, fmt.Errorf("row %d: %w; a row may hold only what JSON can", i+1, err)
		}
		if err := b.AppendJSON(encoded.Bytes()); err != nil {
			return nil, err
		}
	}
	return b.Table()
}

func nullIfNotFinite[F float32 | float64](e *jsontext.Encoder, value F) error {
	if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
		return e.WriteToken(jsontext.Null)
	}
	return errors.ErrUnsupported // asks for the default encoding
}

// The builder finds a repeated name at no cost, so the decoder need not.
var decoding = jsontext.AllowDuplicateNames(true)

// AppendJSON adds one JSON object as a row, and returns the builder's first
// error. A whole number that a float64 would change, such as a long id, makes its column text.
func (b *Builder) AppendJSON(row []byte) error {
	if b.err != nil {
		return b.err
	}
	b.input = *bytes.NewBuffer(row) // the decoder reads a bytes.Buffer in place
	b.decoder.Reset(&b.input, decoding)
	if b.decoder.PeekKind() != '{' {
		b.root.fail(`is not an object; write each row as {"column": value, ...}`)
		return b.err
	}
	err := b.readFields(b.root)
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		b.root.fail("the JSON object is not closed; write each row whole, on one line")
	case isSyntax:
		b.root.fail("bad JSON at byte %d: %v; correct or remove the row", syntax.ByteOffset+1, syntax.Err)
	case err != nil:
		b.root.fail("%v", err)
	case len(bytes.Trim(row[b.decoder.InputOffset():], " \t\r\n")) > 0:
		b.root.fail("has more after the JSON object; write one object to a line, with no comma")
	}
	return b.EndRow()
}

func (b *Builder) readFields(c *ColumnBuilder) error {
	if _, err := b.decoder.ReadToken(); err != nil {
		return err
	}
	for i := 0; b.decoder.PeekKind() != '}'; i++ {
		quoted, err := b.decoder.ReadValue()
		if err != nil {
			return err
		}
		name := b.unquote(quoted)
		var field *ColumnBuilder
		if i < len(c.fields) && c.fields[i].name == string(name) { // keys mostly keep their order
			field = c.fields[i]
		} else if field = c.byName[string(name)]; field == nil {
			field = c.Field(string(name))
		}
		if err := b.readValue(field); err != nil {
			return err
		}
	}
	_, err := b.decoder.ReadToken()
	return err
}

func (b *Builder) readItems(c *ColumnBuilder) error {
	if _, err := b.decoder.ReadToken(); err != nil {
		return err
	}
	for b.decoder.PeekKind() != ']' {
		if err := b.readValue(c.Items()); err != nil {
			return err
		}
	}
	_, err := b.decoder.ReadToken()
	return err
}

func (b *Builder) readValue(c *ColumnBuilder) error {
	if b.err != nil { // which also bounds this recursion at MaxDepth
		return b.err
	}
	switch b.decoder.PeekKind() {
	case '{':
		if err := b.readFields(c); err != nil {
			return err
		}
		c.EndObject()
		return nil
	case '[':
		if err := b.readItems(c); err != nil {
			return err
		}
		c.EndList()
		return nil
	}
	value, err := b.decoder.ReadValue()
	if err != nil {
		return err
	}
	switch value[0] {
	case 'n':
		c.Null()
	case 't', 'f':
		c.Bool(value[0] == 't')
	case '"':
		c.TextBytes(b.unquote(value))
	default:
		number, _ := strconv.ParseFloat(string(value), 64) // valid; out of range it is infinite, so null
		if losesDigits(value, number) {
			c.KeepText()
		}
		if c.keepsText {
			c.TextBytes(value)
		} else {
			c.Number(number)
		}
	}
	return nil
}

func losesDigits(literal []byte, number float64) bool {
	return math.Abs(number) >= 1<<53 && !bytes.ContainsAny(literal, ".eE") &&
		spell(number) != string(literal)
}

// unquote returns the text of a string that the decoder has validated. It lasts until the next read.
func (b *Builder) unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	b.unquoted, _ = jsontext.AppendUnquote(b.unquoted[:0], quoted)
	return b.unquoted
}
