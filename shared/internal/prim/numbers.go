package prim

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

func init() {
	method := func(name string, cost int, result Type, f func(x float64, a []Value) Value) {
		define("number."+name, cost, 2, withOption(Number, result), func(a []Value) Value {
			if arg(a, 0).Type != Number {
				return UndefinedValue
			}
			return f(a[0].Num, a)
		})
	}
	method("valueOf", 5, Number, func(x float64, _ []Value) Value { return OfNumber(x) })
	method("toFixed", 200, Text|Undefined, func(x float64, a []Value) Value {
		switch decimals := integer(a, 1); {
		case decimals < 0 || decimals > maxDigits:
			return UndefinedValue
		case !(math.Abs(x) < 1e21):
			return OfText(formatNumber(x))
		default:
			return signed(x, toFixed(math.Abs(x), decimals))
		}
	})
	method("toPrecision", 300, Text|Undefined, func(x float64, a []Value) Value {
		switch precision := integer(a, 1); {
		case !given(a, 1) || !isFinite(x):
			return OfText(formatNumber(x))
		case precision < 1 || precision > maxDigits:
			return UndefinedValue
		default:
			return signed(x, toPrecision(math.Abs(x), precision))
		}
	})
	method("toString", 150, Text|Undefined, func(x float64, a []Value) Value {
		switch radix := integerOr(a, 1, 10); {
		case radix < 2 || radix > 36:
			return UndefinedValue
		case radix == 10 || !isFinite(x):
			return OfText(formatNumber(x))
		default:
			return signed(x, toRadix(math.Abs(x), radix))
		}
	})
}

const maxDigits = 100

func signed(x float64, digits string) Value {
	if x < 0 {
		return OfText("-" + digits)
	}
	return OfText(digits)
}

// isTie reports whether x lies exactly halfway when rounded to some decimals.
// JavaScript then rounds up, and strconv to even.
func isTie(x float64, decimals int) bool {
	if decimals >= 0 {
		return remainder(math.Ldexp(x, decimals+1), 2) == 1
	}
	const exactPowers = 22
	unit := math.Pow10(-decimals)
	return -decimals <= exactPowers && remainder(x, unit) == unit/2
}

func toFixed(x float64, decimals int) string {
	if decimals == 0 {
		x = math.Round(x)
	}
	if !isTie(x, decimals) {
		return strconv.FormatFloat(x, 'f', decimals, 64)
	}
	return roundTie(strconv.FormatFloat(x, 'f', decimals+1, 64))
}

// roundTie drops the last digit of a binary fraction. That ends in 25 or 75, so nothing carries.
func roundTie(exact string) string {
	digits := []byte(strings.TrimSuffix(exact[:len(exact)-1], "."))
	digits[len(digits)-1]++
	return string(digits)
}

func scientific(x float64, precision int) (mantissa string, exponent int) {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(x, 'e', precision-1, 64), "e")
	exponent, _ = strconv.Atoi(power)
	return mantissa, exponent
}

func toPrecision(x float64, precision int) string {
	mantissa, exponent := scientific(x, precision+1)
	switch decimals := precision - 1 - exponent; {
	case !strings.HasSuffix(mantissa, "5") || !isTie(x, decimals):
		mantissa, exponent = scientific(x, precision)
	case decimals <= 0:
		mantissa, exponent = scientific(math.Nextafter(x, math.Inf(1)), precision)
	default:
		mantissa = roundTie(mantissa)
	}
	digits := strings.Replace(mantissa, ".", "", 1)
	switch {
	case exponent < -6:
		return mantissa + "e" + strconv.Itoa(exponent)
	case exponent >= precision:
		return mantissa + "e+" + strconv.Itoa(exponent)
	case exponent < 0:
		return "0." + strings.Repeat("0", -exponent-1) + digits
	}
	return strings.TrimSuffix(digits[:exponent+1]+"."+digits[exponent+1:], ".")
}

// toRadix writes digits until they tell x from its neighbours. JavaScript leaves
// the last ones to the engine, unless they are exact.
func toRadix(x float64, radix int) string {
	if isSafeInteger(x) {
		return strconv.FormatInt(int64(x), radix)
	}
	whole, fraction := math.Modf(x)
	integral, _ := big.NewFloat(whole).Int(nil)
	out := append(integral.Append(nil, radix), '.')
	for doubt := (math.Nextafter(x, math.Inf(1)) - x) / 2; fraction > doubt && len(out) < MaxText/2; doubt *= float64(radix) {
		whole, fraction = math.Modf(fraction * float64(radix))
		out = strconv.AppendInt(out, int64(whole), radix)
	}
	return strings.TrimSuffix(string(out), ".")
}
