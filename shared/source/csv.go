package source

import (
	"bufio"
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/liop/liop/shared/table"
)

// sampleBytes is how much of a file's start decides its dialect.
const sampleBytes = 256 << 10

// dialect is how a file of delimited text is written.
type dialect struct {
	separator  rune
	declared   bool // the first line is Excel's "sep=;"
	endsInCR   bool
	bareQuotes bool // as in 5" disk
}

var (
	separatorLine = regexp.MustCompile(`^"?sep=([,;\t|])"?[\r\n]`)
	errBareQuote  = errors.New("a quote in a cell that is not quoted")
)

func readCSV(ctx context.Context, in *input) (*table.Table, error) {
	d, err := findDialect(in)
	if err != nil {
		return nil, err
	}
	g := grid{options: &in.Options, unit: "line", separator: d.separator, open: func() rowReader { return d.rows(in.text()) }}
	t, err := g.read(ctx)
	if errors.Is(err, errBareQuote) {
		d.bareQuotes = true
		return g.read(ctx)
	}
	return t, err
}

// findDialect picks the separator that splits a header, and the most rows like it.
func findDialect(in *input) (dialect, error) {
	sample, err := io.ReadAll(io.LimitReader(in.text(), sampleBytes))
	if err != nil {
		return dialect{}, err
	}
	d := dialect{separator: ',', endsInCR: bytes.Count(sample, []byte("\r")) > 2*bytes.Count(sample, []byte("\n"))}
	if line := separatorLine.FindSubmatch(sample); line != nil {
		d.separator, d.declared = rune(line[1][0]), true
		return d, nil
	}
	var best int
	var tie error
	for _, separator := range ",;\t|" {
		trial := dialect{separator: separator, endsInCR: d.endsInCR}
		rows, err := trial.rows(bytes.NewReader(sample)).sample()
		if trial.bareQuotes = errors.Is(err, errBareQuote); trial.bareQuotes {
			rows, _ = trial.rows(bytes.NewReader(sample)).sample() // the full read explains an error
		}
		if len(rows) == 0 {
			continue
		}
		rows = rows[findHeader(rows):]
		header := rows[0]
		fitting := len(slices.DeleteFunc(rows, func(r row) bool { return len(r.cells) != len(header.cells) }))
		switch {
		case len(header.cells) < 2:
		case fitting > best:
			best, d.separator, tie = fitting, separator, nil
		case fitting == best:
			tie = fmt.Errorf("line %d: either %q or %q could be the separator; add a first line that names it, such as sep=%c", header.line, d.separator, separator, d.separator)
		}
	}
	return d, tie
}

// csvRows reads rows with encoding/csv, but splits runs of lines that have no
// quote itself, with one allocation for the run.
type csvRows struct {
	dialect
	buffer *bufio.Reader // which quoted reads with no buffer of its own
	quoted *csv.Reader
	plain  string // whole lines, taken from buffer
	cells  []string

	plainLines, quotedLines int
	rowBytes                int // read since the last quoted row or run of lines
}

func (d dialect) rows(text io.Reader) rowReader {
	r := &csvRows{dialect: d}
	r.buffer = bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		n, err := text.Read(p)
		if r.rowBytes += n; r.rowBytes > maxRowBytes {
			return 0, errLongRow
		}
		if d.endsInCR {
			copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
		}
		return n, err
	}), 64<<10)
	r.quoted = csv.NewReader(r.buffer)
	r.quoted.Comma, r.quoted.FieldsPerRecord, r.quoted.ReuseRecord, r.quoted.LazyQuotes = d.separator, -1, true, d.bareQuotes
	r.quoted.TrimLeadingSpace = d.separator != '\t' // with tabs it would swallow empty cells
	if d.declared {
		_, _ = r.next() // findDialect has read this line
	}
	return r.next
}

func (r *csvRows) next() (row, error) {
	if r.plain == "" {
		ahead, _ := r.buffer.Peek(r.buffer.Buffered())
		ahead, _, _ = bytes.Cut(ahead, []byte(`"`))
		r.plain, r.rowBytes = string(ahead[:bytes.LastIndexByte(ahead, '\n')+1]), 0
		if n, _ := r.buffer.Discard(len(r.plain)); n == 0 {
			return r.nextQuoted()
		}
	}
	line, rest, _ := strings.Cut(r.plain, "\n")
	cells, start, separator := r.cells[:0], 0, byte(r.separator)
	for i := range len(line) {
		if line[i] == separator {
			cells, start = append(cells, line[start:i]), i+1
		}
	}
	cells = append(cells, line[start:])
	r.cells, r.plain = cells, rest
	r.plainLines++
	return row{r.cells, r.plainLines + r.quotedLines}, nil
}

func (r *csvRows) nextQuoted() (row, error) {
	cells, err := r.quoted.Read()
	switch parse, isParse := errors.AsType[*csv.ParseError](err); {
	case errors.Is(err, csv.ErrBareQuote):
		return row{}, errBareQuote
	case isParse:
		return row{}, atLine(r.plainLines+parse.StartLine, errQuote)
	case errors.Is(err, errLongRow):
		return row{}, atLine(r.plainLines+r.quotedLines+1, err)
	case err != nil:
		return row{}, err
	}
	first, _ := r.quoted.FieldPos(0)
	last, _ := r.quoted.FieldPos(len(cells) - 1)
	r.quotedLines = last + strings.Count(cells[len(cells)-1], "\n")
	// Read leniently, a quote that is never closed would swallow the rows below it.
	if r.bareQuotes && r.quotedLines > first {
		return row{}, atLine(r.plainLines+first, errQuote)
	}
	return row{cells, r.plainLines + first}, nil
}

var (
	errQuote   = errors.New(`a double quote is stray or never closed; put quotes around the whole cell, and write a quote inside it as ""`)
	errLongRow = fmt.Errorf("a row is over %d MiB long; close any open quote, and put each row on its own line", maxRowBytes>>20)
)
