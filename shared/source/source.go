// Package source reads a data file into a table. Start at [Load].
//
// The extension names the format: CSV, TSV, JSON, JSON Lines, Parquet or xlsx,
// each perhaps gzipped. A file that could be read in two ways is refused, with
// the line and the mend; [Options] holds the mends that leave the file as it is.
// docs/data.md says how types, dates and missing values are found.
package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/liop/liop/shared/table"
)

var formats = map[string]func(context.Context, *input) (*table.Table, error){
	".csv":     readCSV,
	".tsv":     readCSV,
	".json":    readJSON,
	".jsonl":   readJSONLines,
	".ndjson":  readJSONLines,
	".parquet": readParquet,
	".xlsx":    readWorkbook,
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
	t, err := o.load(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Name returns the name of the table in a file: the file's name less its extensions.
func Name(path string) string {
	name, _, _ := splitName(path)
	return name
}

func splitName(path string) (name, format string, gzipped bool) {
	name = filepath.Base(path)
	if gzipped = strings.EqualFold(filepath.Ext(name), ".gz"); gzipped {
		name = name[:len(name)-len(".gz")]
	}
	format = filepath.Ext(name)
	return strings.TrimSuffix(name, format), strings.ToLower(format), gzipped
}

func (o Options) load(ctx context.Context, path string) (*table.Table, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check the path", errors.Unwrap(err))
	}
	extensions := strings.Join(slices.Sorted(maps.Keys(formats)), ", ")
	_, format, gzipped := splitName(path)
	read, known := formats[format]
	switch {
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("not a regular file; name a file that ends in one of %s", extensions)
	case !known:
		return nil, fmt.Errorf("unknown format; export it to a file that ends in one of %s", extensions)
	case info.Size() == 0:
		return nil, errEmpty
	case o.DayFirst && o.MonthFirst:
		return nil, errors.New("`dates` is both day-first and month-first; choose one")
	case o.Sheet != "" && format != ".xlsx":
		return nil, errors.New("only a workbook has sheets; remove `sheet`")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%w; check who may read it", errors.Unwrap(err))
	}
	defer file.Close()
	t, err := read(ctx, &input{Options: o, file: file, size: info.Size(), gzipped: gzipped})
	if err != nil {
		return nil, err
	}
	if len(t.Columns()) == 0 {
		return nil, errEmpty
	}
	for _, name := range o.Text {
		if !hasPath(t.Columns(), "", name) {
			return nil, fmt.Errorf("`text` lists %.60q, which is not a column; spell it as the file does", name)
		}
	}
	return t, nil
}

// hasPath reports whether a path such as "visits[].code" names a column or a field.
func hasPath(columns []*table.Column, prefix, path string) bool {
	return slices.ContainsFunc(columns, func(c *table.Column) bool {
		own := prefix + c.Name()
		if own == path {
			return true
		}
		for ; c.Kind() == table.List; c = c.Items() {
			own += "[]"
		}
		return hasPath(c.Fields(), own+".", path)
	})
}

var errEmpty = errors.New("the file holds no data; export it again")

const textMend = "list the column under `text` to keep it as written"

// place says where in a file something is, as in "line 3".
type place struct {
	unit string
	n    int
}

func (p place) String() string { return fmt.Sprintf("%s %d", p.unit, p.n) }

// explain restates an error, a builder's too, by its place in the file.
func (p place) explain(err error) error {
	row, ok := errors.AsType[*table.RowError](err)
	switch {
	case !ok:
		return fmt.Errorf("%s: %w", p, err)
	case row.Column == "":
		return fmt.Errorf("%s: %s", p, row.Reason)
	case row.MixedScalars:
		return p.cellError(row.Column, row.Reason+", or "+textMend)
	}
	return p.cellError(row.Column, row.Reason)
}

func (p place) cellError(column, reason string) error {
	return fmt.Errorf("%s, column %.60q: %s", p, column, reason)
}

func atLine(line int, err error) error { return place{"line", line}.explain(err) }

// catchPanic is deferred around a library that may panic on a damaged file.
func catchPanic(format string, err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(format, cause)
	}
}

func damaged(format string, cause any) error {
	return fmt.Errorf("not readable as %s (%.200q); check that the extension is right and the copy complete, or export it again", format, fmt.Sprint(cause))
}
