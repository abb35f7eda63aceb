package sqlgen

import (
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// read returns a stored value as JavaScript sees it. Only JSON needs a shape.
func (g *generator) read(sql string, kind *storage, shape *plan.Shape) *term {
	t := &term{sql: sql, kind: kind.shape("").Type, absent: prim.Null, stored: kind}
	switch kind.class {
	case asInteger:
		t.integer, t.span = true, span{most: kind.most, least: 1, whole: true}
	case asDouble, asReal:
		t.span = finite
		if t.raw, t.valid = sql, fill(g.pick("abs(@a) < 'Infinity'", "is_finite(@a)"), sql); kind.class == asReal {
			// The digits that the engine shows are the ones that were meant.
			t.raw, t.span = g.double(g.text(sql)), span{most: 1e39, least: 1e-46}
		}
		t.sql = fill("CASE WHEN @a THEN @b END", t.valid, t.raw)
	case asDecimal:
		t.sql, t.span = g.double(fill(g.pick("nullif(@a, 'NaN')", "@a"), sql)), span{most: kind.most, least: kind.least, whole: kind.least == 1}
		if kind.most == 0 {
			t.sql, t.span = g.fromNumeric(sql, "NULL"), finite
		}
	case asPadded:
		t.sql = "rtrim(" + g.text(sql) + ", ' ')"
	case asPrintable:
		t.sql = g.text(sql)
	case asDate, asTimestamp, asInstant:
		g.readTime(t, kind.class)
	case asJSON:
		return g.readJSON("CAST("+sql+" AS jsonb)", kind, shape)
	}
	return t
}

// fromNumeric casts one of PostgreSQL's numerics, which fails outside the range of a double.
func (g *generator) fromNumeric(sql, tooLarge string) string {
	return g.let("CASE WHEN abs(@a) < 2.5e-324 THEN 0 WHEN abs(@a) < 1.7976931348623158e308 THEN CAST(@a AS float8) ELSE "+tooLarge+" END", sql)
}

var finite = span{most: math.MaxFloat64, least: math.SmallestNonzeroFloat64}

func (g *generator) readJSON(sql string, kind *storage, shape *plan.Shape) *term {
	t := &term{kind: prim.Object, absent: prim.Null, stored: kind}
	if shape != nil {
		t.kind = shape.Type
	}
	name, value := "object", sql
	switch t.kind {
	case prim.Bool:
		name, value = "boolean", "CAST("+sql+" AS boolean)"
	case prim.Number:
		name, value, t.span = "number", g.fromNumeric("CAST("+sql+" AS numeric)", "NULL"), finite
	case prim.Text:
		name, value = "string", sql+" #>> '{}'"
	case prim.List:
		name = "array"
	}
	t.sql = fill("CASE WHEN jsonb_typeof(@a) = '@b' THEN @c END", sql, name, value)
	return t
}

func (g *generator) readTime(t *term, class class) {
	stored := t.sql
	t.valid = fill("@a >= DATE '0001-01-01' AND @a <= DATE '9999-12-31'", stored)
	if class == asDate {
		t.raw, t.ascii = stored, true
		t.time = fill("CASE WHEN @a THEN CAST(@b AS timestamp) END", t.valid, stored)
		t.sql = fill(g.pick("to_char(@a, 'YYYY-MM-DD')", "CASE WHEN @b THEN CAST(@c AS varchar) END"), t.time, t.valid, stored)
		return
	}
	zone, utc := "", stored
	if class == asInstant {
		zone, utc = g.pick("+00", " UTC"), stored+" AT TIME ZONE 'UTC'"
	}
	t.valid = fill("@a BETWEEN @b'0001-01-01 00:00:00@c' AND @b'9999-12-31 23:59:59.999999@c'", stored, g.pick("", "TIMESTAMP "), zone)
	t.time = fill("CASE WHEN @a THEN CAST(date_trunc('millisecond', @b) AS timestamp(3)) END", t.valid, utc)
	t.sql, t.ascii = g.isoText(t.time), true
}

func (g *generator) isoText(time string) string {
	return fill(g.pick(`to_char(@a, 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`, `format_datetime(@a, 'yyyy-MM-dd''T''HH:mm:ss.SSS''Z''')`), time)
}
