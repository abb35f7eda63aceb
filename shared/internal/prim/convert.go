package prim

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"
)

// ToNumber is JavaScript's Number(v).
func (v Value) ToNumber() float64 {
	if v.Type&(Null|Bool|Number) != 0 {
		return v.Num
	}
	return parseNumber(v.Str, v.Type)
}

// ToString is JavaScript's String(v).
func (v Value) ToString() string {
	switch v.Type {
	case Text:
		return v.Str
	case Number:
		return formatNumber(v.Num)
	case Bool:
		return strconv.FormatBool(v.Num != 0)
	case Null:
		return "null"
	}
	return "undefined"
}

// CompareText returns -1, 0 or 1, in the order of UTF-16 code units, as JavaScript's < does.
func CompareText(a, b string) int {
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(byteRank(a[i]), byteRank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

// byteRank puts U+E000 to U+FFFF last, because surrogates come before them.
func byteRank(b byte) int {
	if b == 0xEE || b == 0xEF {
		return int(b) + 256
	}
	return int(b)
}

// Compare is a total order: by type, then by value, with NaN first among numbers.
// It returns 0 exactly for values with the same [Key].
func Compare(a, b Value) int {
	return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Num, b.Num), CompareText(a.Str, b.Str))
}

func isSpace(r rune) bool { return r == 0xFEFF || r != 0x85 && unicode.IsSpace(r) }

func isDigit(b byte) bool { return b-'0' < 10 }

func parseNumber(s string, kind Type) float64 {
	if kind != Text {
		return math.NaN()
	}
	if s = strings.TrimFunc(s, isSpace); s == "" {
		return 0
	}
	x, n := parseDecimal(s)
	if radix := radixOf(s); radix != 0 {
		s = s[2:]
		x, n = parseDigits(s, radix)
	}
	if n != len(s) {
		return math.NaN()
	}
	return x
}

// radixOf returns the radix that a prefix such as 0x asks for, or 0.
func radixOf(s string) int {
	if len(s) >= 2 && s[0] == '0' {
		switch s[1] | 0x20 {
		case 'x':
			return 16
		case 'o':
			return 8
		case 'b':
			return 2
		}
	}
	return 0
}

func cutSign(s string) (sign float64, rest string) {
	if rest, ok := strings.CutPrefix(s, "-"); ok {
		return -1, rest
	}
	return 1, strings.TrimPrefix(s, "+")
}

func skipDigits(s string) string {
	for s != "" && isDigit(s[0]) {
		s = s[1:]
	}
	return s
}

// parseDecimal reads the longest decimal literal at the start of s, and says how long that is.
func parseDecimal(s string) (x float64, length int) {
	sign, body := cutSign(s)
	if rest, ok := strings.CutPrefix(body, "Infinity"); ok {
		return math.Inf(int(sign)), len(s) - len(rest)
	}
	rest := skipDigits(strings.TrimPrefix(skipDigits(body), "."))
	if mantissa := body[:len(body)-len(rest)]; mantissa == "" || mantissa == "." {
		return math.NaN(), 0
	}
	if rest != "" && rest[0]|0x20 == 'e' {
		if _, exponent := cutSign(rest[1:]); exponent != "" && isDigit(exponent[0]) {
			rest = skipDigits(exponent)
		}
	}
	length = len(s) - len(rest)
	x, _ = strconv.ParseFloat(s[:length], 64) // The one error left is overflow, for which x is infinite.
	return x, length
}

func digitValue(b byte) int {
	switch {
	case isDigit(b):
		return int(b - '0')
	case (b|0x20)-'a' < 26:
		return int((b|0x20)-'a') + 10
	}
	return 36
}

// parseDigits reads the digits at the start of s, and says how many there are.
func parseDigits(s string, radix int) (x float64, length int) {
	for ; length < len(s) && digitValue(s[length]) < radix; length++ {
		x = x*float64(radix) + float64(digitValue(s[length]))
	}
	switch {
	case length == 0:
		return math.NaN(), 0
	case x > maxSafeInteger && !math.IsInf(x, 0):
		exact, _ := new(big.Int).SetString(strings.TrimLeft(s[:length], "0"), radix)
		x, _ = exact.Float64()
	}
	return x, length
}

func parseInt(s string, radix int) float64 {
	sign, s := cutSign(strings.TrimLeftFunc(s, isSpace))
	if (radix == 0 || radix == 16) && radixOf(s) == 16 {
		s, radix = s[2:], 16
	}
	if radix = cmp.Or(radix, 10); radix < 2 || radix > 36 {
		return math.NaN()
	}
	x, _ := parseDigits(s, radix)
	return sign * x
}

const maxSafeInteger = 1<<53 - 1

func isFinite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func isInteger(x float64) bool { return isFinite(x) && x == math.Trunc(x) }

func isSafeInteger(x float64) bool { return math.Abs(x) <= maxSafeInteger && x == float64(int64(x)) }

func toInt32(x float64) int32 {
	if !isFinite(x) {
		return 0
	}
	if math.Abs(x) > maxSafeInteger {
		x = remainder(x, 1<<32)
	}
	return int32(int64(x))
}

func formatNumber(x float64) string {
	switch size := math.Abs(x); {
	case isSafeInteger(x):
		return strconv.FormatInt(int64(x), 10)
	case math.IsNaN(x):
		return "NaN"
	case math.IsInf(x, 1):
		return "Infinity"
	case math.IsInf(x, -1):
		return "-Infinity"
	case size >= 1e-6 && size < 1e21:
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return trimExponent(strconv.FormatFloat(x, 'e', -1, 64))
}

// trimExponent turns Go's 1e-07 into JavaScript's 1e-7.
func trimExponent(s string) string {
	if n := len(s); s[n-4] == 'e' && s[n-2] == '0' {
		return s[:n-2] + s[n-1:]
	}
	return s
}

func init() {
	define("Number", 4, 2, always(Number), func(a []Value) Value {
		if len(a) == 0 {
			return OfNumber(0)
		}
		return OfNumber(number(a, 0))
	})
	define("String", 100, 0, always(Text), func(a []Value) Value {
		if len(a) == 0 {
			return OfText("")
		}
		return OfText(text(a, 0))
	})
	define("parseInt", 60, 4, always(Number), func(a []Value) Value {
		return OfNumber(parseInt(text(a, 0), int(toInt32(number(a, 1)))))
	})
	define("parseFloat", 50, 2, always(Number), func(a []Value) Value {
		if v := arg(a, 0); v.Type == Number && v.Num != 0 {
			return *v
		}
		x, _ := parseDecimal(strings.TrimLeftFunc(text(a, 0), isSpace))
		return OfNumber(x)
	})
	for name, test := range map[string]func(float64) bool{
		"isFinite": isFinite, "isInteger": isInteger, "isSafeInteger": isSafeInteger, "isNaN": math.IsNaN,
	} {
		define("Number."+name, 5, 0, always(Bool), func(a []Value) Value { return OfBool(arg(a, 0).Type == Number && test(a[0].Num)) })
	}
}
