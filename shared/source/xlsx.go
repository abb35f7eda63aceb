package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/liop/liop/shared/table"
)

func readWorkbook(ctx context.Context, in *input) (_ *table.Table, err error) {
	defer catchPanic("xlsx", &err)
	file, err := in.whole()
	if err != nil {
		return nil, err
	}
	// With equal limits, no part of the workbook is written to a temporary file.
	limit := min(in.unpackLimit(), maxHeldBytes)
	book, err := excelize.OpenReader(file, excelize.Options{UnzipSizeLimit: limit, UnzipXMLSizeLimit: limit})
	if err != nil {
		return nil, fmt.Errorf("%w, with no password, or as CSV", damaged("xlsx", err))
	}
	defer book.Close()
	if err := plainFormats(book); err != nil {
		return nil, damaged("xlsx", err)
	}
	sheet, err := chooseSheet(book, in.Sheet)
	if err != nil {
		return nil, err
	}
	rows := countRows(book, sheet)
	g := grid{options: &in.Options, unit: "row", open: func() rowReader {
		next := sheetRows(book, sheet)
		return func() (row, error) {
			r, err := next()
			in.report(int64(r.line), rows)
			return r, err
		}
	}}
	t, err := g.read(ctx)
	if err != nil {
		return nil, fmt.Errorf("sheet %q: %w", sheet, err)
	}
	return t, nil
}

func countRows(book *excelize.File, sheet string) (n int64) {
	if rows, err := book.Rows(sheet); err == nil {
		defer rows.Close()
		for rows.Next() {
			n++
		}
	}
	return n
}

// chooseSheet returns the named sheet, or else the only visible one that has a table.
func chooseSheet(book *excelize.File, name string) (string, error) {
	sheets := book.GetSheetList()
	if name != "" {
		if i := slices.IndexFunc(sheets, func(sheet string) bool { return strings.EqualFold(sheet, name) }); i >= 0 {
			return sheets[i], nil
		}
		return "", fmt.Errorf("no sheet is named %.60q; set `sheet` to one of %q", name, sheets)
	}
	var filled, tables []string
	for _, sheet := range sheets {
		rows, err := sheetRows(book, sheet).sample()
		if visible, _ := book.GetSheetVisible(sheet); !visible || len(rows) == 0 && errors.Is(err, io.EOF) {
			continue
		}
		filled = append(filled, sheet)
		// A cover or a page of notes has one cell to a row.
		if slices.ContainsFunc(rows, func(r row) bool { return countFilled(r.cells) > 1 }) || len(rows) == sampleRows {
			tables = append(tables, sheet)
		}
	}
	if len(tables) == 0 {
		tables = filled
	}
	switch len(tables) {
	case 0:
		return "", errEmpty
	case 1:
		return tables[0], nil
	}
	return "", fmt.Errorf("the sheets %q all have data; set `sheet` to one of them", tables)
}

// sheetRows streams a sheet. A long whole number comes formatted to 15 digits,
// so a second reader follows, only as far as needed, for the digits as stored.
func sheetRows(book *excelize.File, sheet string) rowReader {
	shown, shownErr := book.Rows(sheet)
	stored, storedErr := book.Rows(sheet)
	var line, storedLine int
	isRounded := func(cell string) bool { return strings.Contains(cell, "E+") }
	return func() (row, error) {
		if err := errors.Join(shownErr, storedErr); err != nil {
			return row{}, damaged("xlsx", err)
		}
		if !shown.Next() {
			if err := shown.Error(); err != nil {
				return row{}, damaged("xlsx", err)
			}
			return row{}, io.EOF
		}
		line++
		cells, err := shown.Columns()
		if err == nil && slices.ContainsFunc(cells, isRounded) {
			for ; storedLine < line; storedLine++ {
				stored.Next()
			}
			var digits []string
			digits, err = stored.Columns(excelize.Options{RawCellValue: true})
			for i := range min(len(cells), len(digits)) {
				if isRounded(cells[i]) {
					cells[i] = digits[i]
				}
			}
		}
		if err != nil {
			return row{}, place{"row", line}.explain(damaged("xlsx", err))
		}
		return row{cells, line}, nil
	}
}

var (
	formatLiteral = regexp.MustCompile(`"[^"]*"|[\\_*].|\[[^\]]*\]|general`)
	paddedFormat  = regexp.MustCompile(`^00[-0\\ ]*$`)
	elapsedFormat = regexp.MustCompile(`\[(h+|m+|s+)\]`)
)

// plainFormats replaces each number format, in memory, by one that shows the
// value whole: dates in ISO, and numbers with no rounding, grouping or currency.
func plainFormats(book *excelize.File) error {
	if _, err := book.GetStyle(0); err != nil || book.Styles.CellXfs == nil {
		return nil //nolint:nilerr // a workbook need not have styles
	}
	ids := map[string]*int{"": nil}
	for i := range len(book.Styles.CellXfs.Xf) {
		style, err := book.GetStyle(i)
		if err != nil {
			return err
		}
		format := plainFormat(style)
		if _, known := ids[format]; !known {
			added, err := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
			if err != nil {
				return err
			}
			ids[format] = book.Styles.CellXfs.Xf[added].NumFmtID
		}
		book.Styles.CellXfs.Xf[i].NumFmtID = ids[format]
	}
	return nil
}

func plainFormat(style *excelize.Style) string {
	const date, clock, elapsed = "yyyy-mm-dd", "hh:mm:ss", "[h]:mm:ss"
	if style.CustomNumFmt == nil {
		switch id := style.NumFmt; { // ECMA-376 numbers the built-in formats
		case id == 22:
			return date + " " + clock
		case id == 46:
			return elapsed
		case id >= 18 && id <= 21, id == 32, id == 33, id == 45, id == 47:
			return clock
		case id >= 14 && id <= 17, id >= 27 && id <= 36, id >= 50 && id <= 58:
			return date
		}
		return ""
	}
	custom := strings.ToLower(*style.CustomNumFmt)
	code := formatLiteral.ReplaceAllString(custom, "")
	switch hasDate, hasClock := strings.ContainsAny(code, "yd"), strings.ContainsAny(code, "hs"); {
	case paddedFormat.MatchString(custom): // a postcode's zeros
		return custom
	case elapsedFormat.MatchString(custom):
		return elapsed
	case hasDate && hasClock:
		return date + " " + clock
	case hasClock:
		return clock
	case hasDate || strings.Contains(code, "m"):
		return date
	}
	return ""
}
