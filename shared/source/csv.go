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

func (d dialect) rows(text io.Reader) rowReader {
	sinceRow := 0
	reader := csv.NewReader(bufio.NewReaderSize(readerFunc(func(p []byte) (int, error) {
		n, err := text.Read(p)
		if sinceRow += n; sinceRow > maxRowBytes {
			return 0, errLongRow
		}
		if d.endsInCR {
			copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
		}
		return n, err
	}), 64<<10))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord, reader.LazyQuotes = d.separator, -1, true, d.bareQuotes
	reader.TrimLeadingSpace = d.separator != '\t' // with tabs it would swallow empty cells
	line := 0
	return func() (row, error) {
		cells, err := reader.Read()
		if err != nil {
			return row{}, explainCSV(err, line+1)
		}
		line, _ = reader.FieldPos(0)
		sinceRow = 0
		if d.declared && line == 1 {
			cells = nil
		}
		// Read leniently, a quote that is never closed would swallow the rows below it.
		if d.bareQuotes && slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") }) {
			return row{}, atLine(line, errQuote)
		}
		return row{cells, line}, nil
	}
}

var (
	errQuote   = errors.New(`a double quote is stray or never closed; put quotes around the whole cell, and write a quote inside it as ""`)
	errLongRow = fmt.Errorf("a row is over %d MiB long; close any open quote, and put each row on its own line", maxRowBytes>>20)
)

func explainCSV(err error, line int) error {
	switch parse, ok := errors.AsType[*csv.ParseError](err); {
	case errors.Is(err, csv.ErrBareQuote):
		return errBareQuote
	case ok:
		return atLine(parse.StartLine, errQuote)
	case errors.Is(err, errLongRow):
		return atLine(line, err)
	}
	return err
}
