package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/liop/liop/shared/table"
)

// manyValues is how many distinct numbers a column keeps as text before it bets that it is numeric.
const manyValues = 1 << 14

// cellColumn finds the type of a column of untyped cells. It codes them as text,
// so that each distinct cell is examined and converted once.
type cellColumn struct {
	name     string
	options  *Options
	unit     string // of places: "line" or "row"
	verbatim bool   // the owner wants text

	builder       *table.ColumnBuilder
	shapes        []shape // by code
	seen          [shapes]sighting
	values        int // cells that are neither null nor placeholders
	totalLabels   int
	currency      string // the first seen
	otherCurrency sighting

	// Distinct numbers take four times the room as text, so a column of many
	// turns numeric early. If a later cell disagrees, the file is read again.
	mayBet, betting, lostBet bool

	kind         table.Kind
	dates        bool
	decimalComma bool
}

func newCellColumn(name, unit string, options *Options) *cellColumn {
	return &cellColumn{
		name: name, unit: unit, options: options, verbatim: slices.Contains(options.Text, name),
		builder: table.NewColumn(name), shapes: []shape{shapeNull},
	}
}

// sighting counts some cells, and keeps the first for an error message.
type sighting struct {
	count int
	line  int
	cell  string
}

func (c *cellColumn) note(shape shape, cell string, line int) {
	s := &c.seen[shape]
	if s.count++; s.count == 1 {
		s.line, s.cell = line, cell
	}
	if shape > shapePlaceholder {
		c.values++
	}
}

// examine returns the shape of a new cell, and notes its currency.
func (c *cellColumn) examine(cell string, line int) shape {
	switch _, currency := cutCurrency(cell); {
	case currency == "" || currency == c.currency:
	case c.currency == "":
		c.currency = currency
	case c.otherCurrency.count == 0:
		c.otherCurrency = sighting{1, line, cell}
	}
	return shapeOf(cell)
}

func (c *cellColumn) add(cell string, line int) {
	if cell == "" || !c.verbatim && isNull(cell) {
		c.builder.Null()
		return
	}
	if c.betting {
		shape := c.examine(cell, line)
		c.note(shape, cell, line)
		c.lostBet = c.lostBet || shape != shapePlaceholder && (shape < shapeInteger || shape > shapePointOrGroup)
		c.addNumber(cell, shape)
		return
	}
	if len(cell) <= len("grand totals:") && strings.IndexByte("TtSsGg", cell[0]) >= 0 && isTotalLabel(cell) {
		c.totalLabels++
	}
	c.builder.Text(cell)
	if c.verbatim || c.seen[shapeCode].count > 0 { // it is text, whatever follows
		c.values++
		return
	}
	code := int(c.builder.LastCode())
	if code == len(c.shapes) {
		c.shapes = append(c.shapes, c.examine(cell, line))
	}
	c.note(c.shapes[code], cell, line)
	if c.mayBet && code == manyValues {
		c.mayBet = false
		if c.sighted(shapeInteger, shapePointOrGroup).count == c.values {
			c.betting, c.kind = true, table.Number
			if text, err := c.builder.Finish(); err == nil {
				c.convert(text)
			}
		}
	}
}

// sighted sums a range of shapes.
func (c *cellColumn) sighted(first, last shape) sighting { return earliest(c.seen[first : last+1]...) }

func earliest(sightings ...sighting) (all sighting) {
	for _, s := range sightings {
		if s.count > 0 && (all.count == 0 || s.line < all.line) {
			all.line, all.cell = s.line, s.cell
		}
		all.count += s.count
	}
	return all
}

// besides sums the values outside a range of shapes.
func (c *cellColumn) besides(first, last shape) sighting {
	return earliest(c.sighted(shapeBool, first-1), c.sighted(last+1, shapeWords))
}

func (c *cellColumn) refuse(s sighting, cause string) error {
	return place{c.unit, s.line}.cellError(c.name, fmt.Sprintf("%.60q %s, or %s", s.cell, cause, textMend))
}

// settle chooses the type. Numbers with a few odd cells are refused, because as
// text they would be joined and sorted as text, with no error.
func (c *cellColumn) settle(separator rune) error {
	mostly := func(odd sighting) bool { return c.values >= 10*odd.count || odd.count == 1 && c.values > 3 }
	notNumbers, notBools := c.besides(shapeInteger, shapeDecorated), c.besides(shapeBool, shapeBool)
	notDates := c.besides(shapeISODate, shapeShortYear)
	c.kind = table.Text
	switch {
	case c.values == 0 || c.verbatim || c.seen[shapeCode].count > 0:
	case notDates.count == 0:
		return c.settleDates()
	case notBools.count == 0:
		c.kind = table.Bool
	case notNumbers.count == 0:
		return c.settleNumbers(separator)
	case mostly(notNumbers) && c.sighted(shapeInteger, shapeCommaOrGroup).count > 0:
		return c.refuse(notNumbers, "is not a number, unlike the rest of the column; correct it, leave it empty if it is missing, remove its row if that holds units")
	case mostly(notBools):
		return c.refuse(notBools, "is not true or false, unlike the rest of the column; correct it, leave it empty")
	case mostly(notDates) && c.sighted(shapeDate, shapeShortYear).count > 0:
		return c.refuse(notDates, "is not a date, unlike the rest of the column; correct it, leave it empty")
	}
	return nil
}

func (c *cellColumn) settleNumbers(separator rune) error {
	const mend = "; save numbers plainly, as in 1234.5 (in a spreadsheet, with the General format)"
	point, comma := c.seen[shapeDecimal], c.seen[shapeCommaDecimal]
	switch {
	case c.sighted(shapeInteger, shapeCommaOrGroup).count == 0: // such as phone numbers, or percentages
		return nil
	case c.otherCurrency.count > 0:
		return c.refuse(c.otherCurrency, "is not in "+c.currency+", unlike earlier amounts; put the currency in a column of its own")
	case c.seen[shapeDecorated].count > 0:
		return c.refuse(c.seen[shapeDecorated], "is a number with a sign that could be misread"+mend)
	case point.count > 0 && comma.count > 0:
		return c.refuse(comma, fmt.Sprintf("has a decimal comma, but %.60q on %s has a point%s", point.cell, place{c.unit, point.line}, mend))
	case point.count > 0 || comma.count > 0:
	case c.seen[shapeCommaOrGroup].count > 0:
		return c.refuse(c.seen[shapeCommaOrGroup], "could be a decimal or have a thousands mark"+mend)
	case c.seen[shapePointOrGroup].count > 0 && separator == ';':
		return c.refuse(c.seen[shapePointOrGroup], "could be a decimal or have a thousands mark, in a file split by semicolons; remove thousands marks, save the file with commas as separators")
	}
	c.kind, c.decimalComma = table.Number, comma.count > 0
	return nil
}

// settleDates finds whether the day or the month is first. Left as written,
// JavaScript's Date would take the month first without a word.
func (c *cellColumn) settleDates() error {
	const mend = "write dates as YYYY-MM-DD"
	day, month, either := c.seen[shapeDayFirst], c.seen[shapeMonthFirst], c.seen[shapeEitherFirst]
	switch o := c.options; {
	case c.seen[shapeShortYear].count > 0:
		return c.refuse(c.seen[shapeShortYear], "does not say its century; "+mend)
	case day.count > 0 && month.count > 0:
		return c.refuse(day, fmt.Sprintf("has the day first, but %q on %s has the month first; %s", month.cell, place{c.unit, month.line}, mend))
	case o.DayFirst && month.count > 0, o.MonthFirst && day.count > 0:
		return c.refuse(earliest(day, month), "is not in the order that `dates` gives; change `dates`, "+mend)
	case either.count > 0 && day.count+month.count == 0 && !o.DayFirst && !o.MonthFirst:
		return c.refuse(either, "could have the day or the month first; set `dates: day-first` or `dates: month-first`")
	}
	c.dates = c.seen[shapeISODate].count < c.values || c.seen[shapePlaceholder].count > 0
	return nil
}

// finish returns the column, once it is settled.
func (c *cellColumn) finish() (*table.Column, error) {
	column, err := c.builder.Finish()
	if err != nil || c.betting || c.kind == table.Text && !c.dates {
		return column, err
	}
	c.convert(column)
	return c.builder.Finish()
}

var dateName = regexp.MustCompile(`(?i:^(day|dob|birthday|birthdate)$|(^|[ _])date($|[ _]))|[a-z]Date$`)

// checkSerialDates refuses a column that is named as dates but holds a spreadsheet's day numbers, of 1927 to 2064.
func (c *cellColumn) checkSerialDates(column *table.Column) error {
	if c.kind != table.Number || !dateName.MatchString(c.name) {
		return nil
	}
	for i := range column.Len() {
		if day := column.Number(i); day < 10_000 || day > 60_000 {
			return nil
		}
	}
	return c.refuse(c.sighted(shapeInteger, shapeSpaced), "looks like a spreadsheet's number for a date; format the column as dates, rename it if it holds numbers")
}

// convert starts the builder again, with the cells so far in the column's type.
func (c *cellColumn) convert(text *table.Column) {
	dayFirst := c.options.DayFirst || c.seen[shapeDayFirst].count > 0
	c.builder = table.NewColumn(c.name)
	c.builder.Recode(text, func(code uint32) {
		switch cell, shape := text.TextOf(code), c.shapes[code]; {
		case c.kind == table.Number:
			c.addNumber(cell, shape)
		case shape <= shapePlaceholder:
			c.builder.Null()
		case c.kind == table.Bool:
			c.builder.Bool(strings.EqualFold(cell, "true"))
		default:
			date, _ := readDate(cell, dayFirst)
			c.builder.Text(date)
		}
	})
}

func (c *cellColumn) addNumber(cell string, shape shape) {
	if number, err := parseNumber(cell, c.decimalComma); err == nil && shape != shapePlaceholder {
		c.builder.Number(number)
	} else {
		c.builder.Null()
	}
}

// withISODates rewrites the columns of dates in a format that has types, but none for dates.
func withISODates(t *table.Table, options *Options) (*table.Table, error) {
	columns := t.Columns()
	for i, column := range columns {
		c := newCellColumn(column.Name(), "record", options)
		if column.Kind() != table.Text || c.verbatim || !c.surveyDates(column) {
			continue
		}
		err := c.settleDates()
		if err == nil && c.dates {
			c.convert(column)
			columns[i], err = c.builder.Finish()
		}
		if err != nil {
			return nil, err
		}
	}
	return table.Of(columns...)
}

// surveyDates reports whether a Text column holds dates and nothing else.
func (c *cellColumn) surveyDates(text *table.Column) bool {
	for row := range text.Len() {
		if int(text.Codes().At(row)) < len(c.shapes) { // codes are in first-seen order
			continue
		}
		shape := shapeOf(text.Text(row))
		if shape > shapePlaceholder && (shape < shapeISODate || shape > shapeShortYear) {
			return false
		}
		c.shapes = append(c.shapes, shape)
		c.note(max(shape, shapePlaceholder), text.Text(row), row+1)
	}
	return c.values > 0
}
