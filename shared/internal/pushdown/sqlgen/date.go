package sqlgen

import (
	"math"
	"strings"

	"github.com/liop/liop/shared/internal/prim"
)

const epoch = "TIMESTAMP '1970-01-01 00:00:00.000'"

// cycle is the milliseconds of 400 years, after which the calendar repeats.
const cycle = "12622780800000"

var anyTime = span{most: 8.64e15, least: 1, whole: true, nan: true}

func (g *generator) date(name string, args []*term) *term {
	x := args[0]
	switch {
	case name == "Date.parse" && x.time == "":
		if x.kind != prim.Text {
			return nil
		}
		return g.parseDate(x)
	case name == "date.from" && x.time == "" && x.kind == prim.Text:
		return g.orAbsent(x, g.parseDate(x), g.apply(name, g.constant(prim.Value{Type: x.absent})))
	case name == "date.from" && x.time == "":
		return number(g.clip(g.toDouble(g.toNumber(x))), anyTime)
	case name == "Date.parse" && x.kind == prim.Text, name == "date.from":
		time := x.time
		if name == "date.from" && x.absent == prim.Null {
			time = "coalesce(" + time + ", " + epoch + ")"
		}
		t := number(g.let("coalesce(@a, @NAN)", g.milliseconds(time)), anyTime)
		t.time, t.nan = time, time == x.time
		return t
	}
	name, ok := strings.CutPrefix(name, "date.")
	if name = strings.Replace(name, "UTC", "", 1); !ok || fields[name] == [2]string{} && name != "getTime" && name != "valueOf" && name != "toISOString" {
		return nil
	}
	return g.receive(x, prim.Number, func(x *term) *term { return g.getter(name, g.toDouble(x)) })
}

func (g *generator) clip(x *term) string {
	return g.let("CASE WHEN abs(@a) <= 8.64e15 THEN @b + 0 ELSE @NAN END", x.sql, g.unary("Math.trunc", x).sql)
}

func (g *generator) milliseconds(time string) string {
	return fill(g.pick("round(date_part('epoch', @a) * 1000)", "CAST(date_diff('millisecond', @b, @a) AS double)"), time, epoch)
}

// fields has each getter for PostgreSQL and for Trino.
var fields = map[string][2]string{
	"getFullYear":     {"date_part('year', @a)", "year(@a)"},
	"getMonth":        {"date_part('month', @a) - 1", "month(@a) - 1"},
	"getDate":         {"date_part('day', @a)", "day(@a)"},
	"getDay":          {"date_part('dow', @a)", "day_of_week(@a) % 7"},
	"getHours":        {"date_part('hour', @a)", "hour(@a)"},
	"getMinutes":      {"date_part('minute', @a)", "minute(@a)"},
	"getSeconds":      {"floor(date_part('second', @a))", "second(@a)"},
	"getMilliseconds": {"CAST(date_part('milliseconds', @a) AS integer) % 1000", "millisecond(@a)"},
}

func (g *generator) getter(name string, x *term) *term {
	if name == "getTime" || name == "valueOf" {
		if x.time != "" {
			return x
		}
		return number(g.clip(x), anyTime)
	}
	field := g.double(fields[name][g.Dialect])
	template, arg := field, x.time
	if name == "toISOString" {
		template = g.isoText("@a")
	}
	if x.time == "" {
		// JavaScript's years outrun the engines', so the time is moved by whole cycles.
		const whole, within = "CAST(@a AS bigint)", "((CAST(@a AS bigint) % " + cycle + " + " + cycle + ") % " + cycle + ")"
		time := fill(g.pick("(@b + @a / 1000 * INTERVAL '1 second' + @a % 1000 * INTERVAL '1 millisecond')",
			"date_add('millisecond', @a % 86400000, date_add('day', @a / 86400000, @b))"), within, epoch)
		year := "(CAST(" + fill(fields["getFullYear"][g.Dialect], time) + " AS bigint) + (" + whole + " - " + within + ") / " + cycle + " * 400)"
		switch name {
		case "getFullYear":
			template = g.double(year)
		case "toISOString":
			template = fill("CASE WHEN @a < 0 THEN '-' || lpad(@b, 6, '0') WHEN @a > 9999 THEN '+' || lpad(@b, 6, '0') ELSE lpad(@b, 4, '0') END || substr(@c, 5)",
				year, g.text("abs("+year+")"), g.isoText(time))
		default:
			template = fill(field, time)
		}
		template, arg = "CASE WHEN abs(@a) <= 8.64e15 THEN "+template+" END", g.unary("Math.trunc", x).sql
	}
	if name == "toISOString" {
		return &term{sql: g.let(template, arg), kind: prim.Text, absent: prim.Undefined, ascii: true}
	}
	s := span{most: 3e5, whole: true, nan: x.time == "" || x.nan}
	if s.nan {
		template = "coalesce(" + template + ", @NAN)"
	}
	return number(g.let(template, arg), s)
}

// isoDate is the ISO 8601 forms that a table's dates have. Like JavaScript, it lets a day run over its month.
const isoDate = `^[0-9]{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12][0-9]|3[01])([T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,9})?)?` +
	`(Z|[+-]([01][0-9]|2[0-3]):?[0-5][0-9])?)?)?)?`

// parseDate casts only digits that the pattern has vouched for, and adds them up.
func (g *generator) parseDate(x *term) *term {
	digits := func(sql, otherwise string) string {
		return "coalesce(CAST(nullif(" + sql + ", '') AS integer), " + otherwise + ")"
	}
	after := func(pattern string) string {
		return fill(g.pick("substring(@a FROM '@b')", "regexp_extract(@a, '@b', 1)"), "@a", pattern)
	}
	// The year is moved by five cycles, because PostgreSQL has no year 0.
	month := fill(g.pick("CAST(make_date(@a + 2000, @b, 1) - DATE '1970-01-01' AS bigint)",
		"date_diff('day', DATE '1970-01-01', date_add('month', (@a + 30) * 12 + @b - 1, DATE '1970-01-01'))"),
		digits("substr(@a, 1, 4)", "0"), digits("substr(@a, 6, 2)", "1"))
	day := "(" + month + " + " + digits("substr(@a, 9, 2)", "1") + " - 730486) * 86400000"
	zone := "CASE WHEN strpos(substr(@a, 17), '-') > 0 THEN -1 ELSE 1 END * (" +
		digits(after("^.{16,}[+-](..)"), "0") + " * 60 + " + digits(after("^.{16,}[+-].*(..)$"), "0") + ")"
	clock := "(" + digits("substr(@a, 12, 2)", "0") + " * 60 + " + digits("substr(@a, 15, 2)", "0") + " - " + zone + ") * 60000 + " +
		digits(after("^.{16}:(..)"), "0") + " * 1000 + " + digits("rpad("+after(`\.([0-9]+)`)+", 3, '0')", "0")
	valid := fill(g.pick("@a ~ '@b'", "regexp_like(@a, '@b')"), "@a", isoDate+g.anchor("$"))
	template := "CASE WHEN " + valid + " THEN " + g.double(day+" + CASE WHEN length(@a) > 10 THEN "+clock+" ELSE 0 END") + " ELSE @b END"
	return number(g.let(template, g.collated(x.sql), g.Double(math.NaN())), anyTime)
}
