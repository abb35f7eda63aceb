package prim

import (
	"math"
	"math/bits"
	"unicode/utf8"
)

func init() {
	arithmetic := func(name string, cost int, eval Eval) { define(name, cost, 2, always(Number), eval) }
	define("+", 8, 2, sumType, add)
	arithmetic("-", 6, func(a []Value) Value { return OfNumber(number(a, 0) - number(a, 1)) })
	arithmetic("*", 6, func(a []Value) Value { return OfNumber(number(a, 0) * number(a, 1)) })
	arithmetic("/", 6, func(a []Value) Value { return OfNumber(number(a, 0) / number(a, 1)) })
	arithmetic("%", 20, func(a []Value) Value { return OfNumber(remainder(number(a, 0), number(a, 1))) })
	arithmetic("**", 100, func(a []Value) Value { return OfNumber(pow(number(a, 0), number(a, 1))) })
	arithmetic("neg", 4, func(a []Value) Value { return OfNumber(-number(a, 0)) })
	for name, f := range map[string]func(x, y int32) float64{
		"&":         func(x, y int32) float64 { return float64(x & y) },
		"|":         func(x, y int32) float64 { return float64(x | y) },
		"^":         func(x, y int32) float64 { return float64(x ^ y) },
		"<<":        func(x, y int32) float64 { return float64(x << (y & 31)) },
		">>":        func(x, y int32) float64 { return float64(x >> (y & 31)) },
		">>>":       func(x, y int32) float64 { return float64(uint32(x) >> (y & 31)) },
		"Math.imul": func(x, y int32) float64 { return float64(x * y) },
	} {
		arithmetic(name, 12, func(a []Value) Value { return OfNumber(f(toInt32(number(a, 0)), toInt32(number(a, 1)))) })
	}

	test := func(name string, costPerByte int, eval Eval) { define(name, 6, costPerByte, always(Bool), eval) }
	test("<", 2, func(a []Value) Value {
		if arg(a, 0).Type&arg(a, 1).Type == Text {
			return OfBool(CompareText(a[0].Str, a[1].Str) < 0)
		}
		return OfBool(number(a, 0) < number(a, 1))
	})
	test("<=", 2, func(a []Value) Value {
		if arg(a, 0).Type&arg(a, 1).Type == Text {
			return OfBool(CompareText(a[0].Str, a[1].Str) <= 0)
		}
		return OfBool(number(a, 0) <= number(a, 1))
	})
	test("==", 2, func(a []Value) Value { return OfBool(looselyEqual(arg(a, 0), arg(a, 1))) })
	test("===", 0, func(a []Value) Value { return OfBool(*arg(a, 0) == *arg(a, 1)) })
	test("same", 0, func(a []Value) Value {
		x, y := arg(a, 0), arg(a, 1)
		return OfBool(*x == *y || math.IsNaN(x.Num) && math.IsNaN(y.Num))
	})
	test("truthy", 0, func(a []Value) Value { return OfBool(arg(a, 0).Truthy()) })
	test("nullish", 0, func(a []Value) Value { return OfBool(arg(a, 0).Type&Nullish != 0) })
	test("not", 0, func(a []Value) Value { return OfBool(!arg(a, 0).Truthy()) })
	test("and", 0, func(a []Value) Value { return OfBool(arg(a, 0).Truthy() && arg(a, 1).Truthy()) })
	test("or", 0, func(a []Value) Value { return OfBool(arg(a, 0).Truthy() || arg(a, 1).Truthy()) })
	define("typeof", 4, 0, always(Text), func(a []Value) Value { return OfText(typeOf(arg(a, 0).Type)) })
}

func typeOf(kind Type) string {
	switch kind {
	case Null:
		return "object"
	case Bool:
		return "boolean"
	case Number:
		return "number"
	case Text:
		return "string"
	}
	return "undefined"
}

func sumType(args []Type) Type {
	x, y := typeAt(args, 0), typeAt(args, 1)
	if x == Text || y == Text {
		return Text
	}
	return Number | (x|y)&Text
}

func add(a []Value) Value {
	if (arg(a, 0).Type|arg(a, 1).Type)&Text == 0 {
		return OfNumber(number(a, 0) + number(a, 1))
	}
	return bounded(text(a, 0)+text(a, 1), a)
}

// room is how long the result of a call with these arguments may be.
func room(args []Value) int {
	most := MaxText
	for i := range args {
		most = max(most, len(args[i].Str))
	}
	return most
}

// bounded cuts a result to its room, between characters.
func bounded(s string, args []Value) Value {
	if n := room(args); len(s) > n {
		for n > 0 && !utf8.RuneStart(s[n]) {
			n--
		}
		s = s[:n]
	}
	return OfText(s)
}

func looselyEqual(x, y *Value) bool {
	switch {
	case x.Type == y.Type:
		return *x == *y
	case (x.Type|y.Type)&Nullish != 0:
		return x.Type|y.Type == Nullish
	}
	return x.ToNumber() == y.ToNumber()
}

// remainder is math.Mod, but 63 bits at a time, so that its operands can hardly steer its time.
func remainder(x, y float64) float64 {
	switch {
	case !isFinite(x) || math.IsNaN(y) || y == 0:
		return math.NaN()
	case math.Abs(x) < math.Abs(y):
		return x
	case isSafeInteger(x) && isSafeInteger(y):
		return math.Copysign(float64(int64(x)%int64(y)), x)
	}
	top, topExponent := math.Frexp(math.Abs(x))
	bottom, exponent := math.Frexp(math.Abs(y))
	divisor := uint64(bottom * (1 << 53))
	rest := uint64(top*(1<<53)) % divisor
	for shift := topExponent - exponent; shift > 0; shift -= 63 {
		hi, lo := bits.Mul64(rest, 1<<min(shift, 63))
		_, rest = bits.Div64(hi, lo, divisor)
	}
	return math.Copysign(math.Ldexp(float64(rest), exponent-53), x)
}
