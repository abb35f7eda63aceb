package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/liop/liop/shared/table"
)

const maxRowBytes = 16 << 20

func (in *input) lines() *bufio.Scanner {
	lines := bufio.NewScanner(in.text())
	lines.Buffer(make([]byte, 64<<10), maxRowBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if line == nil {
			line = data
		}
		if i := bytes.Index(line, []byte("}\r{")); i >= 0 { // lines that end in CR alone
			return i + 2, line[:i+1], nil
		}
		if advance == 0 {
			return 0, nil, err
		}
		return advance, line, err
	})
	return lines
}

func readJSONLines(ctx context.Context, in *input) (*table.Table, error) {
	b := table.NewBuilder()
	b.Text = in.Text
	lines, line := in.lines(), 1
	for ; lines.Scan() && lines.Err() == nil; line++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := b.AppendJSON(lines.Bytes()); err != nil {
			return nil, atLine(line, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d: over %d MiB long; write one object to a line", line, maxRowBytes>>20)
	} else if err != nil {
		return nil, err
	}
	return finishJSON(b, in)
}

func finishJSON(b *table.Builder, in *input) (*table.Table, error) {
	t, err := b.Table()
	if err != nil {
		return nil, err
	}
	return withISODates(t, &in.Options)
}

// readJSON reads an array of objects, or an object that has one such array.
func readJSON(ctx context.Context, in *input) (*table.Table, error) {
	if first := in.lines(); first.Scan() && isObject(first.Bytes()) && first.Scan() && isObject(first.Bytes()) {
		return readJSONLines(ctx, in) // which pandas and Spark also name .json
	}
	d := document{Decoder: jsontext.NewDecoder(in.text(), jsontext.AllowDuplicateNames(true)), rows: table.NewBuilder()}
	d.rows.Text = in.Text
	err := d.read(ctx)
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isSyntax:
		return nil, fmt.Errorf("line %d: bad JSON: %w; correct it, or export the file again", in.lineOf(syntax.ByteOffset), syntax.Err)
	case errors.Is(err, io.EOF):
		return nil, errEmpty
	case err != nil:
		return nil, atLine(in.lineOf(d.start), err)
	}
	return finishJSON(d.rows, in)
}

func isObject(line jsontext.Value) bool { return line.Kind() == '{' && line.IsValid() }

// lineOf reads the text again to find the line of an offset, which only an error needs.
func (in *input) lineOf(offset int64) int {
	line, text, buffer := 1, io.LimitReader(in.text(), offset), make([]byte, 64<<10)
	for {
		n, err := text.Read(buffer)
		line += bytes.Count(buffer[:n], []byte("\n"))
		if err != nil {
			return line
		}
	}
}

// document is a JSON file being read.
type document struct {
	*jsontext.Decoder
	rows  *table.Builder
	start int64 // of what was read last
}

const documentMend = `write the file as [{"column": value, ...}, ...]`

func (d *document) read(ctx context.Context) error {
	first, err := d.ReadToken()
	switch {
	case err != nil:
	case first.Kind() == '[':
		err = d.readRows(ctx)
	case first.Kind() == '{':
		err = d.readWrapper(ctx)
	default:
		err = errors.New("not an array of objects; " + documentMend)
	}
	if err != nil {
		return err
	}
	_, err = d.ReadToken()
	d.start = d.InputOffset()
	if err == nil {
		return errors.New("more follows the JSON value; " + documentMend)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// readRows reads the rest of an array.
func (d *document) readRows(ctx context.Context) error {
	for ctx.Err() == nil && d.PeekKind() != ']' {
		value, err := d.ReadValue()
		if err != nil {
			return err
		}
		d.start = d.InputOffset() - int64(len(value))
		if err := d.rows.AppendJSON(value); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

// readWrapper reads the rest of an object, whose keys beside the rows' are notes such as a count.
func (d *document) readWrapper(ctx context.Context) error {
	var found []string
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return err
		}
		key, depth := token.String(), d.StackDepth()
		d.start = d.InputOffset()
		if token, err = d.ReadToken(); err == nil && token.Kind() == '[' && d.PeekKind() == '{' {
			if found = append(found, key); len(found) > 1 {
				return fmt.Errorf("either %.60q or %.60q could hold the rows; save each in a file of its own", found[0], key)
			}
			err = d.readRows(ctx)
		}
		for err == nil && d.StackDepth() > depth {
			_, err = d.ReadToken()
		}
		if err != nil {
			return err
		}
	}
	if found == nil {
		d.start = 0
		return errors.New("no key holds an array of objects; " + documentMend)
	}
	_, err := d.ReadToken()
	return err
}
