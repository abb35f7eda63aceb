// Package source reads a data file into a table. Start at [Load].
//
// The extension names the format: .csv and .tsv for delimited text, .jsonl and
// .ndjson for JSON Lines. Files are UTF-8, or UTF-16 with a byte-order mark. A
// file that could be read in two ways is refused, with the line and the mend.
//
// In delimited text the first row names the columns, and the separator is a
// comma, semicolon, tab or bar. Space around a cell is dropped, and so are
// blank rows. An empty cell, NA, N/A, #N/A, NULL, NaN and \N are null. A column
// is boolean if all its values are true or false, numeric if all are numbers,
// and otherwise text. Digits that a number would change, as in 02134 or an id
// of over 15 digits, make their column text. A column of dates such as
// 31/01/2024 becomes ISO text, provided that some day above 12 shows their order.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/liop/liop/shared/table"
)

var formats = map[string]func(context.Context, input) (*table.Table, error){
	".csv":    readCSV,
	".tsv":    readCSV,
	".jsonl":  readJSONLines,
	".ndjson": readJSONLines,
}

// Load reads the file at path, streaming it. An error starts with the path and,
// where it has one, the line. It may quote a cell, so it is for the file's owner.
func Load(ctx context.Context, path string) (*table.Table, error) {
	return Options{}.Load(ctx, path)
}

// Options settles what a file leaves open. The zero value works.
type Options struct {
	// Sheet names a workbook's sheet. Empty, it is the only one that has data.
	Sheet string
	// Text names the columns to keep as text, whatever their values look like.
	Text []string
	// DayFirst and MonthFirst give the order of dates such as 01/02/2024. Set one at most.
	DayFirst, MonthFirst bool
	// Progress is told how far the load is, as a share of total. Calls never
	// overlap, may come from any goroutine, and should return quickly.
	Progress func(done, total int64)
}

// Load is the package's [Load] with these options.
func (o Options) Load(ctx context.Context, path string) (*table.Table, error) {
	t, err := load(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Name returns the name of the table in a file: the file's name less its extension.
func Name(path string) string {
	name := filepath.Base(path)
	if strings.EqualFold(filepath.Ext(name), ".gz") {
		name = name[:len(name)-len(".gz")]
	}
	return strings.TrimSuffix(name, filepath.Ext(name))
}

func load(ctx context.Context, path string) (*table.Table, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path", errors.Unwrap(err))
	}
	extensions := strings.Join(slices.Sorted(maps.Keys(formats)), ", ")
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("not a regular file; name a file that ends in one of %s", extensions)
	}
	read, ok := formats[strings.ToLower(filepath.Ext(path))]
	if !ok {
		return nil, fmt.Errorf("unknown format; export it to a file that ends in one of %s", extensions)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check who may read it", errors.Unwrap(err))
	}
	defer file.Close()
	t, err := read(ctx, io.NewSectionReader(file, 0, info.Size()))
	if err == nil && len(t.Columns()) == 0 {
		return nil, errEmpty
	}
	return t, err
}

var errEmpty = errors.New("the file holds no data; export it again")

// input is a file's bytes, which a format may read more than once.
type input interface {
	io.ReaderAt
	Size() int64
}

// text reads in from its start, less any byte-order mark. Invalid UTF-8 passes
// through, to be refused with its line instead of replaced in silence.
func text(in input) io.Reader {
	return transform.NewReader(io.NewSectionReader(in, 0, in.Size()), unicode.BOMOverride(transform.Nop))
}

// atLine restates a builder's error by line of the file, which is what an editor shows.
func atLine(line int, err error) error {
	var row *table.RowError
	switch {
	case !errors.As(err, &row):
		return fmt.Errorf("line %d: %w", line, err)
	case row.Column == "":
		return fmt.Errorf("line %d: %s", line, row.Reason)
	}
	return cellError(line, row.Column, "%s", row.Reason)
}

func cellError(line int, column, format string, args ...any) error {
	return fmt.Errorf("line %d, column %.60q: %s", line, column, fmt.Sprintf(format, args...))
}
