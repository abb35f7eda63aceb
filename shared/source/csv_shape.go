package source

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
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
	case strings.Count(cell, ".") > 1: // a version or an address
		return shapeCode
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
