package prim

import (
	"math"
	"math/bits"
)

func init() {
	for cost, group := range map[int]map[string]func(float64) float64{
		8: {
			"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "trunc": math.Trunc, "sqrt": math.Sqrt, "round": round, "sign": sign,
			"fround": func(x float64) float64 { return float64(float32(x)) },
			"clz32":  func(x float64) float64 { return float64(bits.LeadingZeros32(uint32(toInt32(x)))) },
		},
		50: {
			"cbrt": math.Cbrt, "expm1": math.Expm1, "log1p": math.Log1p, "atan": math.Atan,
			"tanh": math.Tanh, "asinh": math.Asinh, "acosh": math.Acosh, "atanh": math.Atanh, "sinh": sinh, "cosh": cosh,
			"exp":   func(x float64) float64 { return exp(wide{x, 0}) },
			"log":   logarithm(wide{1, 0}),
			"log2":  logarithm(wide{1, 0}.over(ln2)),
			"log10": logarithm(wide{1, 0}.over(ln10)),
			"sin":   func(x float64) float64 { return sine(x, 0) },
			"cos":   func(x float64) float64 { return sine(x, 1) },
			"tan":   func(x float64) float64 { return sine(x, 0) / sine(x, 1) },
			// Go's Asin and Acos lose most of their digits near 1.
			"asin": func(x float64) float64 { return math.Atan2(x, math.Sqrt((1-x)*(1+x))) },
			"acos": func(x float64) float64 { return math.Atan2(math.Sqrt((1-x)*(1+x)), x) },
		},
	} {
		for name, f := range group {
			define("Math."+name, cost, 2, always(Number), func(a []Value) Value { return OfNumber(f(number(a, 0))) })
		}
	}
	define("Math.pow", 100, 2, always(Number), func(a []Value) Value { return OfNumber(pow(number(a, 0), number(a, 1))) })
	define("Math.atan2", 30, 2, always(Number), func(a []Value) Value {
		y := number(a, 0)
		return OfNumber(math.Copysign(math.Atan2(y, number(a, 1)), y))
	})
	define("Math.hypot", 50, 2, always(Number), hypot)
	define("Math.min", 10, 2, always(Number), func(a []Value) Value {
		least := math.Inf(1)
		for i := range a {
			least = min(least, number(a, i))
		}
		return OfNumber(least)
	})
	define("Math.max", 10, 2, always(Number), func(a []Value) Value {
		most := math.Inf(-1)
		for i := range a {
			most = max(most, number(a, i))
		}
		return OfNumber(most)
	})
}

// round takes halves upwards.
func round(x float64) float64 {
	whole := math.Floor(x)
	if x-whole >= 0.5 {
		whole++
	}
	return math.Copysign(whole, x)
}

func sign(x float64) float64 {
	if x == 0 || math.IsNaN(x) {
		return x
	}
	return math.Copysign(1, x)
}

func hypot(a []Value) Value {
	largest := 0.0
	for i := range a {
		if x := math.Abs(number(a, i)); x > largest {
			largest = x
		}
	}
	if math.IsInf(largest, 0) {
		return OfNumber(largest)
	}
	// Scaling by a power of two is exact, so whole distances stay whole.
	_, scale := math.Frexp(largest)
	sum := 0.0
	for i := range a {
		x := math.Ldexp(number(a, i), -scale)
		sum = math.FMA(x, x, sum)
	}
	return OfNumber(math.Ldexp(math.Sqrt(sum), scale))
}

// sine is the sine of x and some quarter turns. It keeps the digits that Go's loses near multiples of π/2.
func sine(x float64, quarters int) float64 {
	if size := math.Abs(x); size > math.Pi/4 && size < 1<<40 {
		turns := math.Round(x / (math.Pi / 2))
		x = math.FMA(-turns, halfPi.lo, math.FMA(-turns, halfPi.hi, x))
		quarters += int(int64(turns) & 3)
	}
	direction := float64(1 - quarters&2)
	if quarters&1 == 0 {
		return direction * math.Sin(x)
	}
	return direction * math.Cos(x)
}

// Go's Sinh and Cosh overflow before their results do.
const largeExponent = 21

func sinh(x float64) float64 {
	if math.Abs(x) > largeExponent {
		return math.Copysign(cosh(x), x)
	}
	return math.Sinh(x)
}

func cosh(x float64) float64 {
	if x = math.Abs(x); x > largeExponent && isFinite(x) {
		return exp(wide{x, 0}.minus(ln2))
	}
	return math.Cosh(x)
}

// logarithm returns the natural logarithm times a factor. It is exact at the powers of the base.
func logarithm(factor wide) func(float64) float64 {
	return func(x float64) float64 {
		if x <= 0 || !isFinite(x) {
			return math.Log(x)
		}
		return log(x).times(factor).hi
	}
}

func pow(x, y float64) float64 {
	switch {
	case y == 2:
		return x * x
	case math.Abs(x) == 1 && !isFinite(y), x < 0 && isFinite(x) && isFinite(y) && !isInteger(y):
		return math.NaN()
	case x == 0 || math.Abs(x) == 1 || !isFinite(x) || !(math.Abs(y) < 1e300):
		return math.Pow(x, y)
	}
	result := exp(log(math.Abs(x)).times(wide{y, 0}))
	if x < 0 && !isInteger(y/2) {
		return -result
	}
	return result
}
