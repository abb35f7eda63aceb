package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/liop/liop/shared/table"
)

// batchCells is how many cells are handed over at once: few enough to stay in the processor's cache.
const batchCells = 1 << 15

// row is a row of a grid. Its cells last until the next is read.
type row struct {
	cells []string
	line  int
}

// rowReader returns the next row, or io.EOF.
type rowReader func() (row, error)

// filled returns the next row that is not blank, with each cell trimmed.
func (next rowReader) filled() (row, error) {
	for {
		r, err := next()
		if err != nil {
			return r, err
		}
		for i, cell := range r.cells {
			if cell != "" && (cell[0]-'!' > '~'-'!' || cell[len(cell)-1]-'!' > '~'-'!') { // an end is not visible ASCII
				r.cells[i] = strings.TrimSpace(cell)
			}
		}
		if slices.ContainsFunc(r.cells, isFilled) {
			return r, nil
		}
	}
}

// sample returns the first rows, and what cut them short.
func (next rowReader) sample() (rows []row, _ error) {
	for len(rows) < sampleRows {
		r, err := next.filled()
		if err != nil {
			return rows, err
		}
		rows = append(rows, row{slices.Clone(r.cells), r.line})
	}
	return rows, nil
}

// grid is untyped cells under a header: delimited text, or a sheet.
type grid struct {
	options   *Options
	open      func() rowReader
	unit      string // of places: "line" or "row"
	separator rune   // 0 in a sheet, whose rows end at their last value

	header  row
	last    row
	columns []*cellColumn
}

func (g *grid) at(r row) place { return place{g.unit, r.line} }

func (g *grid) read(ctx context.Context) (*table.Table, error) {
	err := g.scan(ctx, true)
	if err == nil && slices.ContainsFunc(g.columns, func(c *cellColumn) bool { return c.lostBet }) {
		err = g.scan(ctx, false)
	}
	if err != nil {
		return nil, err
	}
	if err := g.settle(); err != nil {
		return nil, err
	}
	named := slices.DeleteFunc(g.columns, func(c *cellColumn) bool { return c.name == "" })
	columns := make([]*table.Column, len(named))
	err = inParallel(len(named), func(i int) (err error) {
		if columns[i], err = named[i].finish(); err != nil {
			return err
		}
		return named[i].checkSerialDates(columns[i])
	})
	if err != nil {
		return nil, err
	}
	return table.Of(columns...)
}

// inParallel runs n jobs on all cores, and returns the error of the first that failed.
func inParallel(n int, job func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	errs := make([]error, n)
	for i := range n {
		group.Go(func() error {
			errs[i] = job(i)
			return errs[i]
		})
	}
	if group.Wait() == nil {
		return nil
	}
	return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
}

// batch is some rows' cells, end to end.
type batch struct {
	cells []string
	lines []int
}

// scan reads every cell into its column. One batch is parsed while another is coded.
func (g *grid) scan(ctx context.Context, mayBet bool) error {
	next := g.open()
	ahead, err := next.sample()
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case len(ahead) == 0:
		return errEmpty
	}
	ahead = ahead[findHeader(ahead):]
	if err := g.start(ahead[0], mayBet); err != nil {
		return err
	}
	ahead = ahead[1:]
	body := func() (r row, err error) {
		if len(ahead) == 0 {
			return next.filled()
		}
		r, ahead = ahead[0], ahead[1:]
		return r, nil
	}
	parsed, coded := new(batch), new(batch)
	for more := true; ; parsed, coded = coded, parsed {
		var coding errgroup.Group
		coding.Go(func() error { return inParallel(len(g.columns), func(i int) error { return g.code(coded, i) }) })
		parsed.cells, parsed.lines = parsed.cells[:0], parsed.lines[:0]
		if err = ctx.Err(); err == nil && more {
			more, err = g.fill(parsed, body)
		}
		if err := coding.Wait(); err != nil {
			return err
		}
		if err != nil || len(parsed.lines) == 0 {
			return err
		}
	}
}

func (g *grid) start(header row, mayBet bool) error {
	if err := checkHeader(header.cells); err != nil {
		return g.at(header).explain(err)
	}
	g.header, g.columns = header, nil
	for i, name := range header.cells {
		if i == 0 && name == "" && !slices.Contains(header.cells, rowLabels) {
			name = rowLabels
		}
		c := newCellColumn(name, g.unit, g.options)
		c.mayBet = mayBet
		g.columns = append(g.columns, c)
	}
	return nil
}

// rowLabels names a first column that has no name, as pandas and R write it.
const rowLabels = "column1"

// fill adds rows to a batch, and reports whether more follow.
func (g *grid) fill(b *batch, next rowReader) (more bool, _ error) {
	header := g.header.cells
	for len(b.cells) < batchCells {
		r, err := next()
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		if len(r.cells) != len(header) {
			if err := g.checkWidth(r); err != nil {
				return false, g.at(r).explain(err)
			}
			r.cells = append(r.cells, make([]string, max(0, len(header)-len(r.cells)))...)[:len(header)]
		}
		if len(header) > 1 && slices.Equal(r.cells, header) {
			return false, fmt.Errorf("%s: repeats the header; remove it", g.at(r))
		}
		b.cells, b.lines = append(b.cells, r.cells...), append(b.lines, r.line)
		g.last = row{b.cells[len(b.cells)-len(header):], r.line}
	}
	return true, nil
}

// checkWidth refuses a row that differs from the header by more than empty cells at the end.
func (g *grid) checkWidth(r row) error {
	header := g.header.cells
	shared := min(len(r.cells), len(header))
	switch extra := slices.ContainsFunc(r.cells[shared:], isFilled); {
	case g.separator == 0 && extra:
		return fmt.Errorf("has a value to the right of the header on %s; name its column, or remove it", g.at(g.header))
	case g.separator != 0 && (extra || slices.ContainsFunc(header[shared:], isFilled)):
		return fmt.Errorf("%d cells, but the header on %s has %d; give each row one cell per column, put double quotes around a cell that holds %q, and remove any title or note",
			len(r.cells), g.at(g.header), len(header), g.separator)
	}
	return nil
}

func (g *grid) code(b *batch, column int) error {
	c := g.columns[column]
	for i, line := range b.lines {
		c.add(b.cells[i*len(g.columns)+column], line)
		if err := c.builder.Err(); err != nil {
			return place{g.unit, line}.explain(err)
		}
	}
	return nil
}

// settle checks the first and last rows, and chooses each column's type.
func (g *grid) settle() error {
	if err := checkFooter(g.last.cells, g.columns); err != nil {
		return g.at(g.last).explain(err)
	}
	for i, c := range g.columns {
		switch {
		case g.header.cells[i] == "" && c.values == 0: // an empty, unnamed column is left out
			c.name = ""
		case c.name == "":
			return fmt.Errorf("%s: column %d has values but no name; %s", g.at(g.header), i+1, headerMend)
		}
		if err := c.settle(g.separator); err != nil {
			return err
		}
	}
	if lacksHeader(g.columns) {
		return fmt.Errorf("%s: looks like data, not column names; add a header row that names the columns in words", g.at(g.header))
	}
	return nil
}
