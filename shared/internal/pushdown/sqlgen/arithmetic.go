package sqlgen

import (
	"math"
	"sort"
	"strings"

	"github.com/liop/liop/shared/internal/prim"
)

// Trino's doubles are JavaScript's. PostgreSQL's raise an error on overflow, on
// underflow to 0 and on division by 0, so each operation there has guards, unless
// the spans of its operands rule them out. A guard tests each operand by itself
// first, because PostgreSQL computes the constant parts of any branch that it cannot drop.

func (g *generator) arithmetic(name string, args []*term) *term {
	operand := func(i int) *term { return g.toDouble(g.toNumber(args[i])) }
	switch {
	case name == "Math.min" || name == "Math.max":
		t := operand(0)
		for i := 1; i < len(args); i++ {
			t = g.checked(g.extreme(name == "Math.max", t, operand(i)))
		}
		return t
	case len(args) == 1 && name == "Number":
		return g.toNumber(args[0])
	case len(args) == 1 && (name == "neg" || strings.HasPrefix(name, "Math.")):
		return g.unary(name, operand(0))
	case len(args) != 2:
		return nil
	}
	switch name {
	case "+", "-":
		if name == "+" && (args[0].kind|args[1].kind)&prim.Text != 0 {
			return nil
		}
		return g.add(name, operand(0), operand(1))
	case "*":
		return g.multiply(operand(0), operand(1))
	case "/":
		return g.divide(operand(0), operand(1))
	case "%":
		return g.remainder(operand(0), operand(1))
	case "**", "Math.pow":
		return g.power(operand(0), operand(1))
	}
	return nil
}

func (g *generator) add(operator string, x, y *term) *term {
	s := x.or(y.span)
	// A sum is a multiple of the last digit of its smaller part.
	s.most, s.least, s.nan = x.most+y.most, s.least*0x1p-53, s.nan || x.infinite && y.infinite
	template := "(@a ± @b)"
	if g.Dialect == Postgres && s.most > math.MaxFloat64 {
		template = "CASE WHEN abs(@a) < 9e291 OR abs(@b) < 9e291 THEN @a ± @b WHEN abs(@a / 2 ± @b / 2) >= " + g.Double(0x1p1023) +
			" THEN (@a / 2 ± @b / 2) * @INF ELSE @a ± @b END"
	}
	return number(g.let(strings.ReplaceAll(template, "±", operator), x.sql, y.sql), s)
}

// isOrdinary reports whether x is a finite constant other than 0.
func isOrdinary(x *term) bool { return x.constant != nil && x.most > 0 }

func (g *generator) multiply(x, y *term) *term {
	if isOrdinary(x) {
		x, y = y, x
	}
	s := x.or(y.span)
	s.most, s.least = x.most*y.most, x.least*y.least
	s.nan = s.nan || s.infinite && !isOrdinary(y)
	switch {
	case g.Dialect == Trino || s.most <= math.MaxFloat64 && s.least > 0:
		return number("("+x.sql+" * "+y.sql+")", s)
	case isOrdinary(y):
		return g.scale("*", x, y, s, func(size float64) float64 { return size * y.most })
	}
	return number(g.let(fill("CASE WHEN abs(@a) > 1 AND abs(@b) > 1 THEN CASE WHEN abs(@a) * @c * (abs(@b) * @c) >= 1 THEN @a * @INF * @b ELSE @a * @b END"+
		" WHEN abs(@a) < 1 AND abs(@b) < 1 THEN CASE WHEN least(abs(@a), abs(@b)) * @d * greatest(abs(@a), abs(@b), 1e-180) <= @e THEN @a * 0 * @b ELSE @a * @b END"+
		" ELSE @a * @b END", "@a", "@b", g.Double(0x1p-512), g.Double(0x1p1000), g.Double(0x1p-75)), x.sql, y.sql), s)
}

// scale multiplies or divides by a constant, with the one guard that this needs.
func (g *generator) scale(operator string, x, by *term, s span, result func(size float64) float64) *term {
	first := func(holds func(float64) bool) string {
		return g.binder.Bind(math.Float64frombits(firstBits(holds)))
	}
	if s.most > math.MaxFloat64 {
		limit := first(func(size float64) bool { return math.IsInf(result(size), 0) })
		return number(g.let("(CASE WHEN abs(@a) >= @c THEN @a * @INF ELSE @a END "+operator+" @b)", x.sql, by.sql, limit), s)
	}
	limit := first(func(size float64) bool { return result(size) > 0 })
	return number(g.let("(CASE WHEN abs(@a) < @c THEN @a * 0 ELSE @a END "+operator+" @b)", x.sql, by.sql, limit), s)
}

// firstBits finds the least double from 0 on for which a rising test holds.
func firstBits(holds func(float64) bool) uint64 {
	at := func(bits uint64) bool {
		return bits >= math.Float64bits(math.Inf(1)) || holds(math.Float64frombits(bits))
	}
	var bits uint64
	for shift := 48; shift >= 0; shift -= 16 {
		rest := uint64(1)<<shift - 1
		bits |= uint64(sort.Search(1<<16, func(i int) bool { return at(bits | uint64(i)<<shift | rest) })) << shift
	}
	return bits
}

func (g *generator) divide(x, y *term) *term {
	s := span{most: x.most / y.least, least: x.least / y.most, nan: x.nan, infinite: x.infinite}
	safe := s.most <= math.MaxFloat64 && s.least > 0
	if !isOrdinary(y) {
		s.nan, s.infinite = true, true
	}
	switch {
	case g.Dialect == Trino || safe && isOrdinary(y):
		return number("("+x.sql+" / "+y.sql+")", s)
	case isOrdinary(y):
		return g.scale("/", x, y, s, func(size float64) float64 { return size / y.most })
	}
	// atan2 has the sign of a zero.
	template := "CASE WHEN @b = 0 THEN @a * @INF * atan2(@b, -1)"
	if s.most > math.MaxFloat64 {
		template += " WHEN CASE WHEN abs(@b) < 1 THEN abs(@a) >= abs(@b) * " + g.Double(0x1p1023) + " * 2 END THEN @a * @INF / @b"
	}
	if s.least == 0 {
		template += " WHEN CASE WHEN abs(@a) < " + g.Double(0x1p-51) + " THEN abs(@a) * " + g.Double(0x1p1000) + " * " + g.Double(0x1p75) + " <= abs(@b) END THEN @a * 0 / @b"
	}
	return number(g.let(template+" ELSE @a / @b END", x.sql, y.sql), s)
}

func (g *generator) remainder(x, y *term) *term {
	s := span{most: x.most, least: min(x.least, y.least) * 0x1p-53, whole: x.whole && y.whole, nan: x.nan || x.infinite || !isOrdinary(y)}
	if !y.infinite {
		s.most = min(x.most, y.most)
	}
	if g.Dialect == Trino {
		return number("mod("+x.sql+", "+y.sql+")", s)
	}
	template := "CASE WHEN @b = 0 OR @b = 'NaN' OR abs(@a) >= @INF THEN @NAN WHEN abs(@a) < abs(@b) THEN @a"
	const small = "sign(@a) * (CAST(floor(abs(@a)) AS bigint) % CAST(@b AS bigint) + (abs(@a) - floor(abs(@a))))"
	if y.whole && x.most < 9e18 && y.most < 1<<53 && !y.infinite {
		return number(g.let(template+" ELSE "+small+" END", x.sql, y.sql), s)
	}
	// PostgreSQL has no remainder of doubles, so the rest is done on their exact mantissas and exponents.
	bits := func(of string) string {
		return "CAST(CAST('x' || encode(float8send(abs(" + of + ")), 'hex') AS bit(64)) AS bigint)"
	}
	exponent := func(of string) string { return "greatest(" + bits(of) + " >> 52, 1)" }
	mantissa := func(of string) string { return "(" + bits(of) + " - ((" + exponent(of) + " - 1) << 52))" }
	template += " WHEN abs(@a) < 9e18 AND abs(@b) < 9e15 AND @b = floor(@b) THEN " + small +
		" ELSE sign(@a) * CAST(mod(" + mantissa("@a") + " * power(2.0, " + exponent("@a") + " - " + exponent("@b") + "), " + mantissa("@b") + ") AS float8)" +
		" * power(float8 '2', least(" + exponent("@b") + ", 2046) - 1075) END"
	return number(g.let(template, x.sql, y.sql), s)
}

func (g *generator) power(x, y *term) *term {
	// The margins keep the engine's own rounding clear of its errors.
	const logMost, logLeast = 709.78271289, -744.4
	switch {
	case y.constant != nil && y.constant.Num == 2:
		return g.multiply(x, x)
	case y.constant != nil && y.constant.Num == 1:
		return x
	case y.constant != nil && y.constant.Num == 0:
		return g.constant(prim.OfNumber(1))
	case isOrdinary(x) && x.constant.Num > 0 && x.constant.Num != 1:
		log := math.Log(x.constant.Num)
		size := fill("(@a * @b)", y.sql, g.Double(math.Copysign(1, log)))
		return number(g.let("CASE WHEN @c >= @d THEN @c * @INF WHEN @c < @e THEN 0 ELSE power(@a, @b) END",
			x.sql, y.sql, size, g.binder.Bind(logMost/math.Abs(log)), g.binder.Bind(logLeast/math.Abs(log))), anyNumber)
	case !isOrdinary(y) || y.most > 1000:
		return nil
	}
	n := y.constant.Num
	template, sign := "CASE WHEN "+g.isNaN("@a")+" THEN @NAN", ""
	if !y.whole {
		template += " WHEN @a < 0 AND @a > -@INF THEN @NAN"
	} else if math.Mod(n, 2) != 0 {
		sign = " * sign(atan2(@a, -1))"
	}
	low, high, below, above := math.Exp(logLeast/n), math.Exp(logMost/n), g.Double(0), "@INF"
	if n < 0 {
		low, high, below, above = high, low, above, below
	}
	template += " ELSE CASE WHEN abs(@a) <= @c THEN " + below + " WHEN abs(@a) >= @d THEN " + above + " ELSE power(abs(@a), @b) END" + sign + " END"
	s := anyNumber
	s.whole = x.whole && y.whole && n > 0
	return number(g.let(template, x.sql, y.sql, g.binder.Bind(low), g.binder.Bind(high)), s)
}

func (g *generator) extreme(largest bool, x, y *term) *term {
	template := "least(@a, @b)"
	if largest {
		template = "greatest(@a, @b)"
	}
	// Adding the zeros, or their opposites, picks between 0 and -0.
	zero := "-(-@a - @b)"
	if largest {
		zero = "@a + @b"
	}
	guards := " WHEN @a = 0 AND @b = 0 THEN " + zero
	if isOrdinary(x) || isOrdinary(y) {
		guards = ""
	}
	if x.nan || y.nan {
		guards += " WHEN " + g.isNaN("@a") + " OR " + g.isNaN("@b") + " THEN @NAN"
	}
	if guards != "" {
		template = "CASE" + guards + " ELSE " + template + " END"
	}
	return number(g.let(template, x.sql, y.sql), x.or(y.span))
}

func (g *generator) unary(name string, x *term) *term {
	s, template := x.span, ""
	switch name {
	case "neg":
		template = "(-@a)"
	case "Math.abs":
		template = "abs(@a)"
	case "Math.sign":
		template, s = "CASE WHEN @a = 0 OR "+g.isNaN("@a")+" THEN @a ELSE sign(@a) END", span{most: 1, whole: true, nan: x.nan}
	case "Math.floor", "Math.ceil", "Math.trunc", "Math.round":
		if x.whole {
			return x
		}
		s.whole, s.most, s.least = true, x.most+1, 1
		template = map[string]string{
			"Math.floor": "floor(@a)", "Math.ceil": "ceil(@a)", "Math.trunc": g.pick("trunc(@a)", "CASE WHEN @a < 0 THEN ceil(@a) ELSE floor(@a) END"),
			"Math.round": "CASE WHEN @a - floor(@a) >= 0.5 THEN ceil(@a) ELSE floor(@a) END",
		}[name]
	case "Math.sqrt":
		template = g.pick("CASE WHEN @a < 0 THEN @NAN ELSE sqrt(@a) END", "sqrt(@a)")
		s = span{most: math.Sqrt(x.most), least: math.Sqrt(x.least), nan: true, infinite: x.infinite}
	case "Math.log", "Math.log10":
		template = strings.Replace(strings.TrimPrefix(name, "Math.")+"(@a)", "log(", "ln(", 1)
		template = g.pick("CASE WHEN @a < 0 THEN @NAN WHEN @a = 0 THEN -@INF ELSE "+template+" END", template)
		s = span{most: 750, least: 1e-17, nan: true, infinite: true}
	case "Math.exp":
		template, s = g.pick("CASE WHEN @a > 709.782712893384 THEN @a * @INF WHEN @a < -745.13 THEN 0 ELSE exp(@a) END", "exp(@a)"), anyNumber
	default:
		return nil
	}
	return number(g.let(template, x.sql), s)
}
