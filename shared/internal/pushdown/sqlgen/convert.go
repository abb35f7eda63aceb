package sqlgen

import (
	"math"

	"github.com/liop/liop/shared/internal/prim"
)

// conversion writes the functions that turn numbers into text and back.
func (g *generator) conversion(name string, args []*term) *term {
	decimal := len(args) == 1 || len(args) == 2 && args[1].constant != nil && *args[1].constant == prim.OfNumber(10)
	switch x := args[0]; {
	case name == "String":
		return g.toString(x)
	case name == "+" && len(args) == 2:
		return g.plus(x, args[1])
	case name == "string.concat":
		return g.receive(x, prim.Text, func(t *term) *term {
			for _, arg := range args[1:] {
				t = g.checked(g.concat(t, g.toString(arg)))
			}
			return t
		})
	case name == "number.toString" && decimal:
		return g.receive(x, prim.Number, g.toString)
	case name == "number.toFixed":
		return g.toFixed(x, args[1:])
	case name == "parseFloat" && x.kind == prim.Number:
		return g.orAbsent(x, number("("+g.value(x)+" + 0)", x.span), g.constant(prim.OfNumber(math.NaN())))
	case name == "parseFloat":
		return g.parseNumber(g.trim(g.toString(x).sql, true, false), "", "@NAN")
	case name == "parseInt" && decimal:
		digits := g.extract(g.trim(g.toString(x).sql, true, false), "^[+-]?[0-9]+")
		t := g.parseNumber("coalesce("+digits+", '')", "", "@NAN")
		t.whole, t.least = true, 1
		return t
	}
	return nil
}

// receive applies a method to a receiver of its kind. It is undefined for any other.
func (g *generator) receive(x *term, kind prim.Type, method func(*term) *term) *term {
	undefined := g.constant(prim.UndefinedValue)
	if x.kind != kind {
		return undefined
	}
	return g.orAbsent(x, method(present(x)), undefined)
}

// present returns a term for use where it is known not to be absent.
func present(x *term) *term {
	t := *x
	t.absent = 0
	return &t
}

// plus adds two values of which one is text, unless it is absent.
func (g *generator) plus(x, y *term) *term {
	isText := func(t *term) *term {
		if t.kind != prim.Text {
			return g.truth(false)
		}
		return g.apply("not", g.nullish(t))
	}
	joined, when := g.concat(g.toString(x), g.toString(y)), g.connect(true, isText(x), isText(y))
	if when.constant != nil {
		return joined
	}
	addend := func(t *term) *term {
		if t.kind == prim.Text {
			return g.constant(prim.Value{Type: t.absent})
		}
		return t
	}
	return g.choose(when.sql, joined, g.apply("+", addend(x), addend(y)))
}

// concat bounds its parts, because the engines fail on text beyond some length.
func (g *generator) concat(x, y *term) *term {
	part := func(t *term) string {
		if t.ascii {
			return t.sql
		}
		return "substr(" + t.sql + ", 1, 4096)"
	}
	return &term{sql: "(" + part(x) + " || " + part(y) + ")", kind: prim.Text, ascii: x.ascii && y.ascii && len(x.sql)+len(y.sql) < 4096}
}

// toString is JavaScript's String(x).
func (g *generator) toString(x *term) *term {
	t := &term{sql: x.sql, kind: prim.Text, ascii: x.ascii || x.kind != prim.Text}
	switch {
	case x.constant != nil:
		return g.constant(prim.OfText(x.constant.ToString()))
	case x.kind == prim.Bool, x.integer && x.most < 1<<53:
		t.sql = g.text(g.pickValue(x))
	case x.kind == prim.Number:
		t.sql = g.formatNumber(g.toDouble(x))
	case x.absent == 0:
		return x
	}
	if x.absent != 0 {
		t.sql = "coalesce(" + t.sql + ", '" + prim.Value{Type: x.absent}.ToString() + "')"
	}
	return t
}

// pickValue is value, but leaves an integer as it is.
func (g *generator) pickValue(x *term) string {
	if x.integer {
		return x.sql
	}
	return g.value(x)
}

func (g *generator) formatNumber(x *term) string {
	whole := g.text("CAST(@a AS bigint)")
	if x.whole && x.most < 9e15 && !x.nan && !x.infinite {
		return fill(whole, x.sql)
	}
	// Both engines write the shortest digits, but choose other forms for them.
	plain := g.pick("CAST(CAST(CAST(@a AS text) AS numeric) AS text)", "rtrim(rtrim(format('%.25f', @a), '0'), '.')")
	return g.let("CASE WHEN abs(@a) < 9e15 AND @a = floor(@a) THEN "+whole+" WHEN abs(@a) >= 1e-6 AND abs(@a) < 1e21 THEN "+plain+
		" WHEN @a IS NOT NULL THEN "+g.exponential()+" END", x.sql)
}

// exponential is a template for a number that is very large, very small or not finite.
func (g *generator) exponential() string {
	// Java gives two digits even where one is enough.
	const digits = "format(CASE WHEN try_cast(format('%.0e', @a) AS double) = @a THEN '%.0e' ELSE '%.17e' END, @a)"
	return g.pick("replace(CAST(@a AS text), 'e-0', 'e-')", "regexp_replace("+digits+`, '\.?0*e([+-])0?', 'e$1')`)
}

// toFixed rounds the exact value of a double, as JavaScript does, and not its shortest digits.
func (g *generator) toFixed(x *term, options []*term) *term {
	given, ok := integers(options)
	decimals := append(given, 0)[0]
	if !ok || decimals < 0 || decimals > 6 {
		return nil
	}
	return g.receive(x, prim.Number, func(x *term) *term {
		x = g.toDouble(x)
		scale, one := g.Double(math.Pow10(decimals)), math.Pow10(decimals)
		// The fraction's two halves have exact products, whose sum is on the right side of any tie.
		const fraction, high = "(abs(@a) - floor(abs(@a)))", "(floor((abs(@a) - floor(abs(@a))) * 1073741824) / 1073741824)"
		below := "floor(" + fraction + " * @b)"
		units := "(" + below + " + CASE WHEN " + high + " * @b - " + below + " - 0.5 >= (" + high + " - " + fraction + ") * @b THEN 1 ELSE 0 END)"
		whole := "floor(abs(@a)) + floor(@c / @b)"
		digits := g.text("CAST(" + whole + " AS bigint)")
		if decimals > 0 {
			digits += " || '.' || substr(" + g.text("CAST(@c + "+g.Double(one*2)+" AS bigint)") + ", 2)"
		}
		small := g.let("CASE WHEN @a < 0 THEN '-' ELSE '' END || "+digits, x.sql, scale, g.let(units, x.sql, scale))
		large := g.text("CAST(CAST(floor(@a / 1048576) AS bigint) AS decimal(25, 0)) * 1048576 + CAST(@a - floor(@a / 1048576) * 1048576 AS bigint)")
		sql := g.let("CASE WHEN abs(@a) < 9e15 THEN @b WHEN abs(@a) < 1e21 THEN "+large+" || @c WHEN @a IS NOT NULL THEN "+g.exponential()+" END",
			x.sql, small, g.constant(prim.OfText(".000000"[:decimals+min(1, decimals)])).sql)
		return &term{sql: sql, kind: prim.Text, ascii: true}
	})
}

// parseNumber reads the decimal number that starts a text and is followed by the pattern end.
func (g *generator) parseNumber(sql, end, empty string) *term {
	literal := g.extract("@a", `^[+-]?(?:Infinity|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)`+g.anchor(end))
	cast := "try_cast(" + literal + " AS double)"
	if g.Dialect == Postgres {
		// Even a numeric has limits, so a long exponent is replaced by one that is as good.
		exact := `CAST(regexp_replace(` + literal + `, '([eE][+-]?)0*[1-9][0-9]{4,}$', '\19999') AS numeric)`
		cast = `CASE WHEN @a ~ '^[0-9]{1,15}$' THEN CAST(@a AS float8) WHEN length(@a) < 4000 THEN (SELECT ` +
			g.fromNumeric("n", "CAST(sign(n) AS float8) * @INF") + ` * CASE WHEN n = 0 AND @a LIKE '-%' THEN -1 ELSE 1 END FROM (SELECT ` + exact + ` AS n OFFSET 0) AS n) END`
	}
	return number(g.let("CASE WHEN @a = '' THEN "+empty+" WHEN @a IS NOT NULL THEN coalesce("+cast+", @NAN) END", g.collated(sql)), anyNumber)
}

// extract returns the first match of a pattern that has no capturing group, or NULL.
func (g *generator) extract(sql, pattern string) string {
	return fill(g.pick("substring(@a FROM '@b')", "regexp_extract(@a, '@b')"), g.collated(sql), pattern)
}

// anchor spells a pattern that is empty or $ for the engine.
func (g *generator) anchor(end string) string {
	if end == "" {
		return ""
	}
	return g.pick("$", `\z`)
}
