package source

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/liop/liop/shared/table"
)

// shape is what one cell looks like, before the rest of its column is known.
type shape int

const (
	shapeNull         shape = iota
	shapeBool               // true, FALSE
	shapeInteger            // -12
	shapeDecimal            // 1.5, 2e3
	shapePointOrGroup       // 1.234: a decimal, but a thousand and more in much of Europe
	shapeCommaDecimal       // 1,5
	shapeCommaOrGroup       // 1,234
	shapeGrouped            // 1,234.5 and 1 234
	shapeDecorated          // $5, 12%, (3)
	shapeSymbol             // ?, -
	shapeCode               // 02134, A17, or more digits than a float64 keeps
	shapeWords
	shapes
)

// exactDigits is how many decimal digits a float64 always keeps.
const exactDigits = 15

var (
	grouped   = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([,.'’ \x{a0}\x{202f}]\d{2,3})*[,.'’ \x{a0}\x{202f}]\d{3}([.,]\d+)?$`)
	decorated = regexp.MustCompile(`^[-+−('\p{Sc}\p{Zs}]*\d[\d,.'’\p{Zs}]*[-)%\p{Sc}]*$`)
)

func isNull(cell string) bool {
	switch cell {
	case "", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", `\N`:
		return true
	}
	return false
}

func shapeOf(cell string) shape {
	if isNull(cell) {
		return shapeNull
	}
	if strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false") {
		return shapeBool
	}
	if shape, ok := numberShape(cell); ok {
		return shape
	}
	letters, digits := strings.ContainsFunc(cell, unicode.IsLetter), strings.ContainsAny(cell, "0123456789")
	switch {
	case letters && digits && !strings.ContainsAny(cell, " #"):
		return shapeCode
	case letters:
		return shapeWords
	case !digits:
		return shapeSymbol
	case grouped.MatchString(cell):
		return shapeGrouped
	case decorated.MatchString(cell):
		return shapeDecorated
	}
	return shapeWords
}

// numberShape recognizes a sign, digits, one point or comma, and an exponent.
func numberShape(cell string) (shape, bool) {
	whole, rest := cutDigits(cutSign(cell))
	var mark byte
	var fraction string
	if rest != "" && (rest[0] == '.' || rest[0] == ',') {
		mark = rest[0]
		fraction, rest = cutDigits(rest[1:])
	}
	hasExponent := len(rest) > 1 && (rest[0] == 'e' || rest[0] == 'E')
	if hasExponent {
		if exponent, after := cutDigits(cutSign(rest[1:])); exponent == "" || after != "" {
			return 0, false
		}
	}
	if whole == "" && fraction == "" || rest != "" && !hasExponent {
		return 0, false
	}
	isInteger := mark == 0 && !hasExponent
	isPhone := cell[0] == '+' && len(whole) >= 8
	couldGroup := len(fraction) == 3 && !hasExponent && len(whole) <= 3 && whole != "" && whole != "0"
	switch {
	case len(whole) > 1 && whole[0] == '0', isInteger && (len(whole) > exactDigits || isPhone):
		return shapeCode, true
	case isInteger:
		return shapeInteger, true
	case hasExponent && !inRange(cell):
		return shapeCode, true
	case mark == ',' && couldGroup:
		return shapeCommaOrGroup, true
	case mark == ',':
		return shapeCommaDecimal, true
	case couldGroup:
		return shapePointOrGroup, true
	}
	return shapeDecimal, true
}

func cutSign(s string) string {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		return s[1:]
	}
	return s
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return s[:i], s[i:]
}

func parseNumber(cell string) (float64, error) {
	return strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
}

func inRange(cell string) bool {
	_, err := parseNumber(cell)
	return err == nil
}

// csvColumn observes a column's cells, settles on a type, then adds them to a table.
type csvColumn struct {
	name        string
	values      int // cells that are not null
	totalLabels int
	seen        [shapes]sighting
	kind        table.Kind
	builder     *table.ColumnBuilder // nil if the column is left out
}

// sighting counts some cells, and keeps the first for an error message.
type sighting struct {
	count int
	line  int
	cell  string
}

func (c *csvColumn) observe(cell string, line int) {
	if isNull(cell) {
		return
	}
	c.values++
	if strings.IndexByte("TtSsGg", cell[0]) >= 0 && totalLabel.MatchString(cell) { // the first test spares most cells the second
		c.totalLabels++
	}
	if c.seen[shapeCode].count > 0 {
		return // it is text, whatever follows
	}
	s := &c.seen[shapeOf(cell)]
	if s.count++; s.count == 1 {
		s.line, s.cell = line, cell
	}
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
	case c.values == 0 || c.seen[shapeCode].count > 0:
	case c.seen[shapeBool].count == c.values:
		c.kind = table.Bool
	case plain == c.values && separator == ';' && points.count > 0 && c.seen[shapeDecimal].count == 0:
		return refuse(points, "could be a decimal or have a thousands mark, in a file split by semicolons; remove thousands marks, or save the file with commas as separators")
	case plain == c.values, decimalComma && plain+commas.count == c.values:
		c.kind = table.Number
	case others.count == 0 && (plain > 0 || numeric == c.values):
		return refuse(formatted, "is a number with a separator or sign that could be misread; "+plainly)
	case numeric > 0 && (others.count == c.seen[shapeSymbol].count || numeric >= 9*(c.values-numeric)):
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
