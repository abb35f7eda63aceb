package source

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/liop/liop/shared/table"
)

const headerMend = "the first row must name the columns, so remove any title above it"

// readCSV reads the file twice, since a column's last cell can change its type
// and holding every cell as text until then would take several times the table's memory.
func readCSV(ctx context.Context, in input) (*table.Table, error) {
	separator, err := findSeparator(in)
	if err != nil {
		return nil, err
	}
	columns, err := surveyColumns(ctx, newRows(text(in), separator))
	if err != nil {
		return nil, err
	}
	b := table.NewBuilder()
	for _, c := range columns {
		if c.name != "" {
			c.builder = b.Column(c.name)
		}
	}
	rows := newRows(text(in), separator)
	if _, err := rows.next(); err != nil {
		return nil, err
	}
	err = rows.each(ctx, func(cells []string) error {
		if len(cells) != len(columns) {
			return errChanged
		}
		for i, cell := range cells {
			if err := columns[i].add(cell); err != nil {
				return err
			}
		}
		if err := b.EndRow(); err != nil {
			return atLine(rows.line, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return b.Table()
}

var errChanged = errors.New("the file changed while it was being read; try again")

// surveyColumns checks the file's shape, and finds each column's name and type.
func surveyColumns(ctx context.Context, rows *rows) ([]*csvColumn, error) {
	header, err := rows.next()
	if err != nil {
		return nil, err
	}
	header, headerLine := slices.Clone(header), rows.line
	if err := checkHeader(header); err != nil {
		return nil, atLine(headerLine, err)
	}
	columns := make([]*csvColumn, len(header))
	for i, name := range header {
		columns[i] = &csvColumn{name: name}
	}
	var last []string
	err = rows.each(ctx, func(cells []string) error {
		if len(cells) != len(header) {
			return fmt.Errorf("line %d: %d cells, but the header on line %d has %d; give each row one cell per column, put double quotes around a cell that holds %q, and remove any title or note",
				rows.line, len(cells), headerLine, len(header), rows.reader.Comma)
		}
		if len(header) > 1 && slices.Equal(cells, header) {
			return fmt.Errorf("line %d: repeats the header; remove it", rows.line)
		}
		for i, cell := range cells {
			columns[i].observe(cell, rows.line)
		}
		last = append(last[:0], cells...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := checkFooter(last, columns); err != nil {
		return nil, atLine(rows.line, err)
	}
	for i, c := range columns {
		switch {
		case c.name != "" || c.values == 0: // an empty, unnamed column is left out
		case i == 0 && !slices.Contains(header, "column1"): // as pandas and R write their row labels
			c.name = "column1"
		default:
			return nil, fmt.Errorf("line %d: column %d has values but no name; %s", headerLine, i+1, headerMend)
		}
		if err := c.settle(rows.reader.Comma); err != nil {
			return nil, err
		}
	}
	if lacksHeader(columns) {
		return nil, fmt.Errorf("line %d: looks like data, not column names; add a header row that names the columns in words", headerLine)
	}
	return columns, nil
}

func checkHeader(header []string) error {
	if len(header) > table.MaxColumns {
		return fmt.Errorf("%d columns, over the limit of %d; export fewer", len(header), table.MaxColumns)
	}
	for i, name := range header {
		switch {
		case !utf8.ValidString(name) || strings.ContainsRune(name, 0):
			return errors.New("not UTF-8 text; save the file as CSV UTF-8")
		case name != "" && slices.Contains(header[:i], name):
			return fmt.Errorf("two columns are named %.60q; rename one, or add a header row if there is none", name)
		}
	}
	return nil
}

var (
	totalLabel = regexp.MustCompile(`(?i)^(grand |sub)?(totals?|sum):?$`)
	noteLabel  = regexp.MustCompile(`(?i)^(#|\*|(source|notes?|total)\b.*:|(generated|exported|printed) )`)
	year       = regexp.MustCompile(`^(1[6-9]|2[01])\d\d$`)
)

// checkFooter refuses a last row that is a total or a note, which would count as one more record.
func checkFooter(last []string, columns []*csvColumn) error {
	i := slices.IndexFunc(last, isFilled)
	if i < 0 || len(last) == 1 {
		return nil
	}
	// A label that an earlier row has too is one of the column's categories.
	isTotal := totalLabel.MatchString(last[i]) && columns[i].totalLabels == 1
	isNote := noteLabel.MatchString(last[i]) && !slices.ContainsFunc(last[i+1:], isFilled)
	if isTotal || isNote {
		return fmt.Errorf("%.60q looks like a total or a note, not a record; remove the row", last[i])
	}
	return nil
}

// lacksHeader reports whether every numeric column is headed by a number, other than a run of years.
func lacksHeader(columns []*csvColumn) bool {
	suspect := false
	for _, c := range columns {
		if c.kind != table.Number {
			continue
		}
		if shape := shapeOf(c.name); shape == shapeWords || shape == shapeCode {
			return false
		}
		suspect = suspect || !year.MatchString(c.name)
	}
	return suspect
}

func isFilled(cell string) bool { return cell != "" }

// rows reads the rows that are not blank, with each cell trimmed.
type rows struct {
	reader *csv.Reader
	line   int // where the last row started
}

func newRows(r io.Reader, separator rune) *rows {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t' // with tabs it would swallow empty cells
	return &rows{reader: reader}
}

// next returns a row, which lasts until the next call, or errEmpty at the end.
func (r *rows) next() ([]string, error) {
	for {
		cells, err := r.reader.Read()
		if err != nil {
			return nil, explainCSV(err)
		}
		for i, cell := range cells {
			cells[i] = strings.TrimSpace(cell)
		}
		if slices.ContainsFunc(cells, isFilled) {
			r.line, _ = r.reader.FieldPos(0)
			return cells, nil
		}
	}
}

// each visits the remaining rows.
func (r *rows) each(ctx context.Context, visit func(cells []string) error) error {
	for ctx.Err() == nil {
		cells, err := r.next()
		if errors.Is(err, errEmpty) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(cells); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func explainCSV(err error) error {
	var parse *csv.ParseError
	switch {
	case errors.Is(err, io.EOF):
		return errEmpty
	case errors.As(err, &parse):
		return fmt.Errorf(`line %d: a double quote is stray or never closed; put quotes around the whole cell, and write a quote inside it as ""`, parse.StartLine)
	}
	return err
}
