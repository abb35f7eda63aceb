package sqlgen

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/liop/liop/shared/internal/prim"
)

// A term is an expression in SQL that needs no brackets around it.
type term struct {
	sql string
	// kind is the type of a value that is not NULL, or 0 if there is none.
	kind prim.Type
	// absent is what NULL stands for: Null, Undefined, or 0 if it cannot occur.
	absent prim.Type
	// loose marks a boolean whose NULL is false, so that conditions stay fit for an index.
	loose    bool
	constant *prim.Value

	span
	// integer marks a number of an integer type. Any other is a double.
	integer bool
	// ascii marks text that is short and has only ASCII in it.
	ascii bool
	// time is the timestamp that a text or a number stands for, or NULL if it is absent or NaN.
	time string
	// raw is the stored double or date, which counts where valid holds.
	raw, valid string
	stored     *storage

	// fork replaces all of the above in a value that no one SQL type can hold.
	fork *fork
}

// A fork is yes where the condition holds, and no elsewhere.
type fork struct {
	when    string
	yes, no *term
}

// A span is what is known of a number. It decides which guards are needed.
type span struct {
	// most and least bound the size of the finite values other than 0.
	most, least float64
	// whole says that the finite values are whole.
	whole, nan, infinite bool
}

var anyNumber = span{most: math.MaxFloat64, least: math.SmallestNonzeroFloat64, nan: true, infinite: true}

func spanOf(x float64) span {
	s := span{least: math.MaxFloat64, whole: true, nan: math.IsNaN(x), infinite: math.IsInf(x, 0)}
	if x != 0 && !s.nan && !s.infinite {
		s.most, s.least, s.whole = math.Abs(x), math.Abs(x), x == math.Trunc(x)
	}
	return s
}

func (s span) or(o span) span {
	return span{max(s.most, o.most), min(s.least, o.least), s.whole && o.whole, s.nan || o.nan, s.infinite || o.infinite}
}

func number(sql string, s span) *term {
	s.infinite = s.infinite || s.most > math.MaxFloat64
	s.most, s.least = min(s.most, math.MaxFloat64), min(max(s.least, math.SmallestNonzeroFloat64), math.MaxFloat64)
	if s.whole {
		s.least = max(s.least, 1)
	}
	return &term{sql: sql, kind: prim.Number, span: s}
}

// count is a whole number of an integer type that fits 32 bits.
func count(sql string) *term {
	return &term{sql: sql, kind: prim.Number, integer: true, span: span{most: 1 << 31, least: 1, whole: true}}
}

func condition(sql string) *term { return &term{sql: "(" + sql + ")", kind: prim.Bool, loose: true} }

func (g *generator) constant(v prim.Value) *term {
	t := &term{kind: v.Type, constant: &v, span: spanOf(v.Num)}
	switch v.Type {
	case prim.Number:
		t.sql = g.binder.Bind(v.Num)
	case prim.Text:
		if !isStorable(v.Str) {
			g.refuse("text with a NUL or a broken character", "take that character out of the program's strings")
		}
		t.sql, t.ascii = g.binder.Bind(v.Str), len(v.Str) < 100 && isASCII(v.Str)
	case prim.Bool:
		t.sql = v.ToString()
	default:
		t.sql, t.kind, t.absent = "NULL", 0, v.Type
	}
	return t
}

func isStorable(s string) bool { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }

func isASCII(s string) bool { return utf8.RuneCountInString(s) == len(s) }

func (g *generator) truth(b bool) *term { return g.constant(prim.OfBool(b)) }

func (g *generator) double(sql string) string {
	return "CAST(" + sql + g.pick(" AS float8)", " AS double)")
}

func (g *generator) text(sql string) string {
	return "CAST(" + sql + g.pick(" AS text)", " AS varchar)")
}

// collated makes text compare by code point.
func (g *generator) collated(sql string) string {
	return fill(g.pick(`(@a COLLATE "C")`, "@a"), sql)
}

// value returns a term's SQL with NULL only for what is absent, and any number as a double.
func (g *generator) value(t *term) string {
	switch {
	case t.loose:
		return "coalesce(" + t.sql + ", false)"
	case t.integer:
		return g.double(t.sql)
	}
	return t.sql
}

// choose returns yes where a condition holds, and no elsewhere.
func (g *generator) choose(when string, yes, no *term) *term {
	switch {
	case when == "true":
		return yes
	case when == "false":
		return no
	case yes.sql == "true" && no.sql == "false":
		return condition(when)
	case yes.fork != nil || no.fork != nil || differ(yes.kind, no.kind) || differ(yes.absent, no.absent):
		return &term{fork: &fork{when, yes, no}}
	case yes.sql == no.sql && yes.loose == no.loose && yes.absent == no.absent:
		return yes
	}
	t := &term{kind: yes.kind | no.kind, absent: yes.absent | no.absent, span: yes.or(no.span), ascii: yes.ascii && no.ascii}
	t.stored = yes.stored
	t.sql = fill("CASE WHEN @a THEN @b ELSE @c END", when, g.value(yes), g.value(no))
	if when == "("+no.sql+" IS NULL)" {
		t.absent = yes.absent
		t.sql = fill("coalesce(@a, @b)", g.value(no), g.value(yes))
	}
	return g.checked(t)
}

func differ(a, b prim.Type) bool { return a != 0 && b != 0 && a != b }

// spread applies f to each combination of the sides of the arguments' forks.
func (g *generator) spread(f func([]*term) *term, args ...*term) *term {
	for i, arg := range args {
		if arg.fork != nil {
			side := func(t *term) *term {
				others := append([]*term(nil), args...)
				others[i] = t
				return g.spread(f, others...)
			}
			return g.choose(arg.fork.when, side(arg.fork.yes), side(arg.fork.no))
		}
	}
	return g.checked(f(args))
}

// fill replaces @a, @b and so on, once, so that nothing in an argument is read as one.
func fill(template string, args ...string) string {
	var pairs []string
	for i, arg := range args {
		pairs = append(pairs, slot(i), arg)
	}
	return strings.NewReplacer(pairs...).Replace(template)
}

func slot(i int) string { return "@" + string(rune('a'+i)) }

// maxRepeated is how much text is repeated rather than named. Naming costs PostgreSQL
// a subquery for each row, and its parallel plan; repeating costs Trino time to plan.
var maxRepeated = [...]int{Postgres: 1500, Trino: 300}

// let is fill, but computes once any long argument that the template repeats.
// It also knows @INF and @NAN.
func (g *generator) let(template string, args ...string) string {
	template = strings.NewReplacer("@INF", g.Double(math.Inf(1)), "@NAN", g.Double(math.NaN())).Replace(template)
	for i, arg := range args {
		if (strings.Count(template, slot(i))-1)*len(arg) > maxRepeated[g.Dialect] && len(arg) > 100 {
			name, others := g.name(), append([]string(nil), args...)
			others[i] = name + g.pick(".v", "")
			return fill(g.pick("(SELECT @c FROM (SELECT @a AS v OFFSET 0) AS @b)", "transform(ARRAY[@a], @b -> @c)[1]"), arg, name, g.let(template, others...))
		}
	}
	return fill(template, args...)
}
