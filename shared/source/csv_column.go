package source

import (
	"strings"

	"github.com/liop/liop/shared/table"
)

// csvColumn observes a column's cells, settles on a type, then adds them to a table.
type csvColumn struct {
	name        string
	values      int // cells that are not null
	totalLabels int
	seen        [shapes]sighting
	dates       dateOrder
	kind        table.Kind
	builder     *table.ColumnBuilder // nil if the column is left out
}

// sighting counts some cells, and keeps the first for an error message.
type sighting struct {
	count int
	line  int
	cell  string
}

func (s *sighting) note(cell string, line int) {
	if s.count++; s.count == 1 {
		s.line, s.cell = line, cell
	}
}

func (c *csvColumn) observe(cell string, line int) {
	if isNull(cell) {
		return
	}
	c.values++
	if strings.IndexByte("TtSsGg", cell[0]) >= 0 && totalLabel.MatchString(cell) { // the first test spares most cells the second
		c.totalLabels++
	}
	c.dates.observe(cell, line)
	if c.seen[shapeCode].count > 0 {
		return // it is text, whatever follows
	}
	c.seen[shapeOf(cell)].note(cell, line)
}

func (c *csvColumn) sighted(shapes ...shape) sighting {
	var all sighting
	for _, shape := range shapes {
		s := c.seen[shape]
		if s.count > 0 && (all.count == 0 || s.line < all.line) {
			all.line, all.cell = s.line, s.cell
		}
		all.count += s.count
	}
	return all
}

// settle chooses the type. Numbers with a few odd cells are refused, because as
// text they would be joined and sorted as text, with no error.
func (c *csvColumn) settle(separator rune) error {
	const plainly = "write numbers plainly, as in 1234.5"
	var (
		points    = c.sighted(shapeDecimal, shapePointOrGroup)
		commas    = c.sighted(shapeCommaDecimal, shapeCommaOrGroup)
		plain     = points.count + c.seen[shapeInteger].count
		formatted = c.sighted(shapeCommaDecimal, shapeCommaOrGroup, shapeGrouped, shapeDecorated)
		others    = c.sighted(shapeBool, shapeSymbol, shapeWords)
		numeric   = c.values - others.count - c.seen[shapeDecorated].count
		// Only a comma that cannot be grouping thousands shows that it is the decimal mark.
		decimalComma = separator != ',' && points.count == 0 && c.seen[shapeCommaDecimal].count > 0
	)
	refuse := func(s sighting, cause string) error { return cellError(s.line, c.name, "%.60q %s", s.cell, cause) }
	c.kind = table.Text
	switch {
	case c.values == 0:
	case !c.dates.notDates:
		return c.dates.settle(c.name)
	case c.seen[shapeCode].count > 0:
	case c.seen[shapeBool].count == c.values:
		c.kind = table.Bool
	case plain == c.values && separator == ';' && points.count > 0 && c.seen[shapeDecimal].count == 0:
		return refuse(points, "could be a decimal or have a thousands mark, in a file split by semicolons; remove thousands marks, or save the file with commas as separators")
	case plain == c.values, decimalComma && plain+commas.count == c.values:
		c.kind = table.Number
	case others.count == 0 && (plain > 0 || numeric == c.values):
		return refuse(formatted, "is a number with a separator or sign that could be misread; "+plainly)
	case numeric > 0 && others.count > 0 && (others.count == c.seen[shapeSymbol].count || numeric >= 9*(c.values-numeric)):
		return refuse(others, "is not a number, unlike the rest of the column; leave a missing value empty or write NA, or use JSON Lines if the column is text")
	case c.seen[shapeBool].count >= 9*(c.values-c.seen[shapeBool].count):
		odd := c.sighted(shapeInteger, shapeDecimal, shapePointOrGroup, shapeCommaDecimal, shapeCommaOrGroup, shapeGrouped, shapeDecorated, shapeSymbol, shapeWords)
		return refuse(odd, "is not true or false, unlike the rest of the column; correct it, or leave it empty")
	}
	return nil
}

func (c *csvColumn) add(cell string) error {
	switch {
	case c.builder == nil:
	case isNull(cell):
		c.builder.Null()
	case !c.dates.notDates:
		c.builder.Text(c.dates.iso(cell))
	case c.kind == table.Text:
		c.builder.Text(cell)
	case c.kind == table.Bool:
		c.builder.Bool(strings.EqualFold(cell, "true"))
	default:
		number, err := parseNumber(cell)
		if err != nil {
			return errChanged
		}
		c.builder.Number(number)
	}
	return nil
}
