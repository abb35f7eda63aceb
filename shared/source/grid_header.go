package source

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/liop/liop/shared/table"
)

const (
	sampleRows = 50 // how many rows decide the separator and the header
	headerMend = "name every column in one header row, and remove any title above it"
)

// findHeader returns the index of the header among a grid's first rows. Rows are
// passed over only if they are plainly a title or notes; in doubt it is the first.
func findHeader(rows []row) int {
	for i, r := range rows {
		below := rows[i+1:]
		if !namesAll(r, below[:min(len(below), 5)]) {
			continue
		}
		if i == 0 {
			break
		}
		names, gap := countFilled(r.cells), r.line > rows[i-1].line+1
		typed := len(below) > 0 && slices.ContainsFunc(below[0].cells, isValue)
		isRecord := func(above row) bool {
			switch filled := countFilled(above.cells); {
			case filled >= names:
				return !gap || !typed || names > 2
			case filled == 1:
				return !gap && !typed && names == 2 && len(above.cells) == 1
			}
			return !gap && !typed
		}
		if slices.ContainsFunc(rows[:i], isRecord) {
			break
		}
		return i
	}
	return 0
}

// namesAll reports whether a row could name every column of the rows below, but for row labels.
func namesAll(header row, below []row) bool {
	isNotName := func(cell string) bool { return isValue(cell) && !year.MatchString(cell) }
	if slices.ContainsFunc(header.cells, isNotName) || len(header.cells) < 2 || strings.HasSuffix(header.cells[0], ":") {
		return false
	}
	for _, r := range below {
		for i, cell := range r.cells {
			if i > 0 && cell != "" && (i >= len(header.cells) || header.cells[i] == "") {
				return false
			}
		}
	}
	return true
}

// isValue reports whether a cell is a number, a boolean or a date.
func isValue(cell string) bool {
	shape := shapeOf(cell)
	return shape > shapePlaceholder && shape < shapeCode
}

func countFilled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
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
	noteLabel = regexp.MustCompile(`(?i)^(#|\*|(source|notes?|total)\b.*:|(generated|exported|printed) )`)
	year      = regexp.MustCompile(`^(1[6-9]|2[01])\d\d$`)
)

// checkFooter refuses a last row that is a total or a note, which would count as one more record.
func checkFooter(last []string, columns []*cellColumn) error {
	i := slices.IndexFunc(last, isFilled)
	if i < 0 || len(last) == 1 {
		return nil
	}
	// A label that an earlier row has too is one of the column's categories.
	isTotal := isTotalLabel(last[i]) && columns[i].totalLabels <= 1
	isNote := noteLabel.MatchString(last[i]) && !slices.ContainsFunc(last[i+1:], isFilled)
	if isTotal || isNote {
		return fmt.Errorf("%.60q looks like a total or a note, not a record; remove the row", last[i])
	}
	return nil
}

// lacksHeader reports whether every numeric column is headed by a number, other than a run of years.
func lacksHeader(columns []*cellColumn) bool {
	suspect := false
	for _, c := range columns {
		if c.kind != table.Number || c.name == "" {
			continue
		}
		if shape := shapeOf(c.name); shape >= shapeCode || shape <= shapePlaceholder {
			return false
		}
		suspect = suspect || !year.MatchString(c.name)
	}
	return suspect
}

func isFilled(cell string) bool { return cell != "" }

var totalLabels = []string{"total", "totals", "sum", "subtotal", "subtotals", "grand total", "grand totals"}

func isTotalLabel(cell string) bool {
	cell = strings.TrimSuffix(cell, ":")
	return slices.ContainsFunc(totalLabels, func(label string) bool { return len(label) == len(cell) && strings.EqualFold(label, cell) })
}
