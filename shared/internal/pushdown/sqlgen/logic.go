package sqlgen

import (
	"math"
	"time"

	"github.com/liop/liop/shared/internal/prim"
)

func (g *generator) logic(name string, args []*term) *term {
	if len(args) == 2 {
		switch x, y := args[0], args[1]; name {
		case "and", "or":
			return g.connect(name == "or", g.truthy(x), g.truthy(y))
		case "<", "<=", "==", "===", "same":
			return g.compare(name, x, y)
		}
	}
	if len(args) != 1 {
		return nil
	}
	switch x := args[0]; name {
	case "truthy":
		return g.truthy(x)
	case "not":
		return &term{sql: "(NOT " + g.value(g.truthy(x)) + ")", kind: prim.Bool}
	case "nullish":
		return g.nullish(x)
	case "typeof":
		of := func(kind prim.Type) *term { return g.apply(name, g.constant(prim.Value{Type: kind})) }
		return g.orAbsent(x, of(x.kind), of(x.absent))
	case "Number.isNaN", "Number.isFinite", "Number.isInteger", "Number.isSafeInteger":
		return g.classify(name, x)
	}
	return nil
}

func (g *generator) connect(or bool, x, y *term) *term {
	if y.constant != nil {
		x, y = y, x
	}
	switch {
	case x.constant != nil && x.constant.Truthy() == or:
		return x
	case x.constant != nil:
		return y
	case or:
		return condition(x.sql + " OR " + y.sql)
	}
	return condition(x.sql + " AND " + y.sql)
}

func (g *generator) nullish(x *term) *term {
	if x.absent == 0 || x.kind == 0 {
		return g.truth(x.kind == 0)
	}
	return &term{sql: "(" + x.sql + " IS NULL)", kind: prim.Bool}
}

// orAbsent returns present, or otherwise where x is null or undefined.
func (g *generator) orAbsent(x, present, otherwise *term) *term {
	return g.choose(g.nullish(x).sql, otherwise, present)
}

func (g *generator) truthy(x *term) *term {
	switch {
	case x.constant != nil:
		return g.truth(x.constant.Truthy())
	case x.kind == prim.Bool:
		return &term{sql: x.sql, kind: prim.Bool, loose: x.loose || x.absent != 0}
	case x.kind == prim.Number:
		return condition("abs(" + g.comparable(g.toDouble(x)) + ") > 0")
	case x.time != "":
		return condition(x.time + " IS NOT NULL")
	}
	return condition(x.sql + " <> ''")
}

func (g *generator) classify(name string, x *term) *term {
	switch {
	case x.kind != prim.Number, name == "Number.isNaN" && !x.nan:
		return g.truth(false)
	case name == "Number.isNaN":
		return condition(g.isNaN(x.sql))
	case name == "Number.isFinite":
		return condition(g.let("abs(@a) < @INF", g.value(x)))
	case name == "Number.isInteger":
		return condition(g.let("abs(@a) < @INF AND @a = floor(@a)", g.value(x)))
	}
	return condition(g.let("abs(@a) < 9007199254740992 AND @a = floor(@a)", g.value(x)))
}

func (g *generator) isNaN(sql string) string {
	return fill(g.pick("@a = 'NaN'", "is_nan(@a)"), sql)
}

// comparable hides NaN, which PostgreSQL orders, and Trino's optimizer does not always keep out of order.
func (g *generator) comparable(x *term) string {
	if !x.nan {
		return x.sql
	}
	return g.let(g.pick("nullif(@a, 'NaN')", "CASE WHEN NOT is_nan(@a) THEN @a END"), x.sql)
}

func (g *generator) compare(name string, x, y *term) *term {
	ordered := name == "<" || name == "<="
	switch {
	case x.constant != nil || y.constant != nil:
		return g.compareConstant(name, x, y)
	case ordered && x.kind&y.kind == prim.Text:
		either := g.connect(true, g.nullish(x), g.nullish(y))
		return g.choose(either.sql, g.comparePresent(name, g.toNumber(x), g.toNumber(y)), g.comparePresent(name, x, y))
	case ordered:
		return g.comparePresent(name, g.toNumber(x), g.toNumber(y))
	}
	t := g.comparePresent(name, x, y)
	if x.absent != 0 && y.absent != 0 && (name == "==" || x.absent == y.absent) {
		return condition(t.sql + " OR " + g.nullish(x).sql + " AND " + g.nullish(y).sql)
	}
	return t
}

// compareConstant decides here what an absent value gives, and so leaves a column bare.
func (g *generator) compareConstant(name string, x, y *term) *term {
	varying, pair := x, []*term{g.constant(prim.Value{Type: x.absent}), y}
	if x.constant != nil {
		varying, pair = y, []*term{x, g.constant(prim.Value{Type: y.absent})}
	}
	t := g.comparePresent(name, x, y)
	if v, _ := evaluate(name, pair); varying.absent != 0 && v.Truthy() {
		return condition(t.sql + " OR " + g.nullish(varying).sql)
	}
	return t
}

// comparePresent does not hold where a value that varies is absent.
func (g *generator) comparePresent(name string, x, y *term) *term {
	operator, ordered := "=", name == "<" || name == "<="
	if ordered {
		operator = name
	}
	switch {
	case !ordered && (x.kind == 0 || y.kind == 0 || name != "==" && x.kind != y.kind):
		return g.truth(false)
	case x.kind&y.kind == prim.Text:
		return g.compareText(operator, x, y)
	case !ordered && x.kind&y.kind == prim.Bool:
		return condition(g.value(x) + " = " + g.value(y))
	}
	x, y = g.presentNumber(x), g.presentNumber(y)
	if name == "same" && x.nan && y.nan {
		return condition(g.let("@a = @b OR "+g.isNaN("@a")+" AND "+g.isNaN("@b"), x.sql, y.sql))
	}
	left, leftValid := g.operand(x, y)
	right, rightValid := g.operand(y, x)
	return condition(left + " " + operator + " " + right + leftValid + rightValid)
}

// operand returns one side of a comparison of numbers, and what else must hold of it.
func (g *generator) operand(x, other *term) (sql, valid string) {
	const exact = 1 << 53
	switch {
	case x.constant != nil && other.integer && x.whole && x.most < exact && !x.nan && !x.infinite:
		return g.binder.Bind(int64(x.constant.Num)), ""
	case x.raw != "":
		return x.raw, " AND " + x.valid
	case x.integer && x.most > exact && (other.constant == nil || other.most >= exact):
		return g.value(x), ""
	}
	return g.comparable(x), ""
}

func (g *generator) compareText(operator string, x, y *term) *term {
	isDay := func(t *term) bool {
		if t.constant == nil {
			return false
		}
		day, err := time.Parse(time.DateOnly, t.constant.Str)
		return err == nil && day.Year() > 0
	}
	switch {
	case x.raw != "" && isDay(y):
		return condition(x.raw + " " + operator + " CAST(" + y.sql + " AS date) AND " + x.valid)
	case y.raw != "" && isDay(x):
		return condition("CAST(" + x.sql + " AS date) " + operator + " " + y.raw + " AND " + y.valid)
	case operator == "=" && (x.constant != nil || y.constant != nil):
		return condition(x.sql + " = " + y.sql) // an index has the column's own collation
	}
	return condition(g.collated(x.sql) + " " + operator + " " + y.sql)
}

// presentNumber converts a value to a number, but leaves NULL as it is.
func (g *generator) presentNumber(x *term) *term {
	var t *term
	switch {
	case x.constant != nil:
		return g.constant(prim.OfNumber(x.constant.ToNumber()))
	case x.kind == prim.Number:
		return x
	case x.kind == prim.Bool:
		t = count("CAST(" + g.value(x) + " AS integer)")
		t.most = 1
	case x.time != "":
		t = number(g.let("CASE WHEN @a IS NOT NULL THEN @NAN END", x.time), spanOf(math.NaN()))
	default:
		t = g.parseNumber(g.trim(x.sql, true, true), "$", g.Double(0))
	}
	t.absent = x.absent
	return t
}

// toNumber is JavaScript's Number(x).
func (g *generator) toNumber(x *term) *term {
	switch x = g.presentNumber(x); x.absent {
	case prim.Null:
		t := number("coalesce("+x.sql+", 0)", x.span)
		t.integer = x.integer
		return t
	case prim.Undefined:
		return number(g.let("coalesce(@a, @NAN)", g.value(x)), x.or(spanOf(math.NaN())))
	}
	return x
}

func (g *generator) toDouble(x *term) *term {
	if x.integer {
		return number(g.value(x), x.span)
	}
	return x
}
