package source

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// shape is what one cell looks like, before the rest of its column is known.
type shape uint8

const (
	shapeNull         shape = iota
	shapePlaceholder        // ?, -
	shapeBool               // true, FALSE
	shapeInteger            // -12
	shapeDecimal            // 1.5, 2e3, 1,234.5
	shapePointOrGroup       // 1.234: a decimal, but a thousand and more in much of Europe
	shapeCommaDecimal       // 1,5 and 1.234,5
	shapeCommaOrGroup       // 1,234
	shapeSpaced             // 1 234, or a phone number
	shapeDecorated          // 5-, 12%, (3)
	shapeISODate            // 2024-01-31
	shapeDate               // 2024/01/31, 31 Jan 2024
	shapeDayFirst           // 31/01/2024
	shapeMonthFirst         // 01/31/2024
	shapeEitherFirst        // 01/02/2024
	shapeShortYear          // 1/2/24
	shapeCode               // 02134, A17, or more digits than a float64 keeps
	shapeWords
	shapes
)

// exactDigits is how many decimal digits a float64 always keeps.
const exactDigits = 15

var (
	spaced       = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(['’ \x{a0}\x{202f}\x{2009}]\d{3}){1,4}([.,]\d+)?$`)
	commaGrouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{2,3}){0,3},\d{3}(\.\d+)?$`)
	pointGrouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}((\.\d{3}){1,4},\d+|(\.\d{3}){2})$`)
	decorated    = regexp.MustCompile(`^[-+('\p{Sc}\p{Zs}]*\d[\d,.'’\p{Zs}]*[-)%\p{Sc}]*$`)

	// By decimal mark, what turns a number into one that strconv reads.
	fromPoint = strings.NewReplacer("'", "", "’", "", " ", "", "\u00a0", "", "\u202f", "", "\u2009", "", ",", "")
	fromComma = strings.NewReplacer(".", "", ",", ".")
)

// isNull reports whether a cell is a missing value in a column of any type.
func isNull(cell string) bool {
	switch cell {
	case "", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", `\N`:
		return true
	}
	return false
}

// isPlaceholder reports whether a cell is a missing value among numbers,
// booleans or dates. Among text it may well be a category.
func isPlaceholder(cell string) bool {
	switch strings.ToLower(cell) {
	case "?", "-", "--", "–", "—", ".", "..", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "none", "nil", "missing",
		"inf", "-inf", "+inf", "infinity", "-infinity", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!":
		return true
	}
	return false
}

func shapeOf(cell string) shape {
	if isNull(cell) {
		return shapeNull
	}
	if shape, ok := numberShape(cell); ok {
		return shape
	}
	if rest, ok := strings.CutPrefix(cell, "−"); ok && rest != "" {
		return shapeOf("-" + rest)
	}
	if amount, currency := cutCurrency(cell); currency != "" && !strings.ContainsFunc(amount, isCurrency) && !strings.Contains(amount, "−") {
		if shape := shapeOf(amount); shape >= shapeInteger && shape <= shapeSpaced {
			return shape
		}
	}
	if shape, ok := dateShape(cell); ok {
		return shape
	}
	letters, digits := strings.ContainsFunc(cell, unicode.IsLetter), strings.ContainsAny(cell, "0123456789")
	switch {
	case strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false"):
		return shapeBool
	case len(cell) < 10 && isPlaceholder(cell):
		return shapePlaceholder
	case letters && digits && !strings.ContainsAny(cell, " #"):
		return shapeCode
	case letters || !digits:
		return shapeWords
	case commaGrouped.MatchString(cell):
		return shapeDecimal
	case pointGrouped.MatchString(cell):
		return shapeCommaDecimal
	case spaced.MatchString(cell):
		return spacedShape(cell)
	case strings.Count(cell, ".") > 1: // a version or an address
		return shapeCode
	case decorated.MatchString(cell):
		return shapeDecorated
	}
	return shapeWords
}

func isCurrency(r rune) bool { return r == '$' || r > unicode.MaxASCII && unicode.Is(unicode.Sc, r) }

// cutCurrency parts -$5 or 5 € into the amount and the sign of its currency.
func cutCurrency(cell string) (amount, currency string) {
	unsigned := cutSign(cell)
	if r, n := utf8.DecodeRuneInString(unsigned); isCurrency(r) {
		return cell[:len(cell)-len(unsigned)] + strings.TrimSpace(unsigned[n:]), unsigned[:n]
	}
	if r, n := utf8.DecodeLastRuneInString(cell); isCurrency(r) {
		return strings.TrimSpace(cell[:len(cell)-n]), cell[len(cell)-n:]
	}
	return cell, ""
}

func spacedShape(cell string) shape {
	switch {
	case strings.Contains(cell, ","):
		return shapeCommaDecimal
	case strings.Contains(cell, "."):
		return shapeDecimal
	}
	return shapeSpaced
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

// parseNumber reads a cell that has the shape of a number.
func parseNumber(cell string, decimalComma bool) (float64, error) {
	cell, _ = cutCurrency(strings.Replace(cell, "−", "-", 1))
	if decimalComma {
		cell = fromComma.Replace(cell)
	}
	if number, err := strconv.ParseFloat(cell, 64); err == nil {
		return number, nil
	}
	return strconv.ParseFloat(fromPoint.Replace(cell), 64)
}

func inRange(cell string) bool {
	_, err := parseNumber(cell, strings.Contains(cell, ","))
	return err == nil
}
