package sqlgen

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/liop/liop/shared/internal/prim"
)

// method writes the methods of strings.
func (g *generator) method(name string, args []*term) *term {
	if name == "regexp.test" {
		return g.matches(g.toString(args[0]), args[1].constant.Str, args[2].constant.Str)
	}
	name, ok := strings.CutPrefix(name, "string.")
	if !ok {
		return nil
	}
	return g.receive(args[0], prim.Text, func(s *term) *term {
		t := g.search(name, s, args[1:])
		if t == nil {
			t = g.edit(name, s, args[1:])
		}
		if t == nil {
			g.refuse("a string's "+name+" in this way", "use slice, split, includes, startsWith, trim or toLowerCase, with constant positions")
		}
		return t
	})
}

func (g *generator) search(name string, s *term, args []*term) *term {
	if name == "length" {
		return count(g.length(s))
	}
	if len(args) == 0 || args[0].absent == prim.Undefined && strings.HasPrefix(name, "split") {
		return nil
	}
	text, part := g.collated(s.sql), g.toString(args[0])
	separates := part.constant != nil && part.constant.Str != ""
	if name == "splitAt" && len(args) == 2 && separates && args[1].constant != nil && args[1].kind == prim.Number {
		return g.piece(s, part, args[1].constant.Num)
	}
	switch {
	case len(args) == 2 && name == "replaceAll" && separates && args[1].constant != nil && !strings.Contains(args[1].constant.Str, "$") &&
		len(args[1].constant.ToString()) <= len(part.constant.Str):
		return &term{sql: fill("replace(@a, @b, @c)", text, part.sql, g.toString(args[1]).sql), kind: prim.Text}
	case len(args) != 1:
	case name == "includes":
		return condition(fill("strpos(@a, @b) > 0", text, part.sql))
	case name == "startsWith":
		return condition(fill("starts_with(@a, @b)", text, part.sql))
	case name == "endsWith":
		return condition(fill("starts_with(reverse(@a), reverse(@b))", text, part.sql))
	case name == "indexOf":
		before := &term{sql: g.let("substr(@a, 1, greatest(strpos(@a, @b) - 1, 0))", text, part.sql), ascii: s.ascii}
		return count(fill("CASE WHEN strpos(@a, @b) > 0 THEN @c ELSE -1 END", text, part.sql, g.length(before)))
	case name == "splitCount" && separates:
		return count(g.let("least(256, 1 + (length(@a) - length(replace(@a, @b, ''))) / length(@b))", text, part.sql))
	}
	return nil
}

func (g *generator) piece(s, separator *term, i float64) *term {
	if i < 0 || i > 1<<20 || i != math.Trunc(i) {
		return g.constant(prim.UndefinedValue)
	}
	t := &term{kind: prim.Text, absent: prim.Undefined, ascii: s.ascii}
	template := g.pick("(string_to_array(@a, @b))[@c]", "split_part(@a, @b, @c)")
	if i == 0 {
		template, t.absent = "split_part(@a, @b, 1)", 0
	}
	t.sql = fill(template, g.collated(s.sql), separator.sql, g.place(int(i)+1))
	return t
}

// place binds a position in a text.
func (g *generator) place(i int) string { return "CAST(" + g.binder.Bind(int64(i)) + " AS integer)" }

// integers returns constant arguments as JavaScript takes positions, up to the first that is undefined.
func integers(args []*term) (values []int, ok bool) {
	const far = 1 << 29
	for i, arg := range args {
		if arg.constant == nil {
			return nil, false
		}
		if arg.absent == prim.Undefined {
			return values, i == len(args)-1
		}
		x := arg.constant.ToNumber()
		if math.IsNaN(x) {
			x = 0
		}
		values = append(values, int(max(-far, min(x, far))))
	}
	return values, true
}

func (g *generator) edit(name string, s *term, args []*term) *term {
	same := func(sql string) *term { return &term{sql: sql, kind: prim.Text, ascii: s.ascii} }
	switch name {
	case "toString", "valueOf":
		return s
	case "trim", "trimStart", "trimEnd":
		return same(g.trim(s.sql, name != "trimEnd", name != "trimStart"))
	case "toLowerCase", "toUpperCase":
		return same(g.changeCase(s, name == "toUpperCase"))
	case "padStart", "padEnd":
		return g.pad(name == "padStart", s, args)
	}
	at, ok := integers(args)
	if !ok {
		return nil
	}
	const end = 1 << 29
	from, to := append(at, 0)[0], append(at, end, end)[1]
	switch name {
	case "slice":
		return same(g.cut(s, from, to))
	case "substring":
		return same(g.cut(s, max(0, min(from, to)), max(0, from, to)))
	case "substr":
		return same(g.cut(same(g.cut(s, from, end)), 0, max(0, to)))
	case "charAt":
		return same(g.cut(s, max(0, from), max(0, from+1)))
	case "index", "at":
		if name == "index" && (len(at) != 1 || from < 0 || *args[0].constant != prim.OfNumber(float64(from))) {
			return nil
		}
		if to = from + 1; to == 0 {
			to = end
		}
		t := same("nullif(" + g.cut(s, from, to) + ", '')")
		t.absent = prim.Undefined
		return t
	}
	return nil
}

func (g *generator) pad(start bool, s *term, args []*term) *term {
	width, ok := integers(args[:min(1, len(args))])
	filler := g.constant(prim.OfText(" "))
	if len(args) > 1 {
		filler = args[1]
	}
	if !ok || len(width) == 0 || width[0] > 100 || filler.constant == nil || !filler.ascii || filler.constant.Str == "" {
		return nil
	}
	padding := &term{sql: fill("rpad('', CAST(greatest(@a - @b, 0) AS integer), @c)", g.place(width[0]), g.length(s), filler.sql), ascii: true}
	if start {
		return g.concat(padding, s)
	}
	return g.concat(s, padding)
}

// spaces are what JavaScript trims.
const spaces = "\t\n\v\f\r \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"

func (g *generator) trim(sql string, start, end bool) string {
	name := g.pick("btrim", "trim")
	if !start {
		name = "rtrim"
	} else if !end {
		name = "ltrim"
	}
	return name + "(" + sql + ", " + g.binder.Bind(spaces) + ")"
}

// ifASCII chooses between templates on @a.
func (g *generator) ifASCII(s *term, quick, full string) string {
	if s.ascii {
		return quick
	}
	return "CASE WHEN " + g.pick("octet_length(@a)", "length(to_utf8(@a))") + " = length(@a) THEN " + quick + " ELSE " + full + " END"
}

// secondHalf follows each character that takes two of JavaScript's code units. It is no character of Unicode's.
const secondHalf = "\U0010FFFF"

// units is a template for @a with one character for each code unit.
func (g *generator) units() string {
	return fill("regexp_replace(@c, @a, @b"+g.pick(", 'g')", ")"),
		g.binder.Bind("([\U00010000-\U0010FFFF])"), g.binder.Bind(g.pick(`\1`, "$1")+secondHalf), "@a")
}

func (g *generator) length(s *term) string {
	return g.let(g.ifASCII(s, "length(@a)", "length("+g.units()+")"), g.collated(s.sql))
}

// cut is slice: a negative position counts from the end.
func (g *generator) cut(s *term, from, to int) string {
	part := func(of string) string {
		position := func(i int) string {
			if i < 0 {
				return "greatest(length(" + of + ") + " + g.place(i) + ", 0)"
			}
			return g.place(i)
		}
		if from >= 0 && to >= 0 {
			return fill("substr(@a, @b, @c)", of, g.place(from+1), g.place(max(0, to-from)))
		}
		return fill("substr(@a, @b + 1, greatest(@c - @b, 0))", of, position(from), position(to))
	}
	halves := g.binder.Bind("^" + secondHalf + "|[\U00010000-\U0010FFFE]" + g.anchor("$"))
	mended := fill("replace(regexp_replace(@a, @b, @c"+g.pick(", 'g'", "")+"), @d, '')", part(g.units()), halves, g.binder.Bind("\uFFFD"), g.binder.Bind(secondHalf))
	return g.let(g.ifASCII(s, part("@a"), mended), g.collated(s.sql))
}

func (g *generator) changeCase(s *term, upper bool) string {
	name := "lower"
	if upper {
		name = "upper"
	}
	var full string
	switch {
	case g.Dialect == Postgres:
		full = g.collated(name + `(@a COLLATE "und-x-icu")`)
	case upper:
		// Trino maps one character to one.
		full = fill("reduce(split(@a, ' '), @e, (@b, @c) -> replace(@b, substr(@c, 1, 1), substr(@c, 2)), @b -> upper(@b))",
			g.binder.Bind(longCapitals()), g.name(), g.name(), "", g.text("@a"))
	default:
		full = fill("lower(replace(regexp_replace(@e, @a, @b), @c, @d))",
			g.binder.Bind(`(?<=[\p{Lu}\p{Ll}])Σ(?![\p{Lu}\p{Ll}])`), g.binder.Bind("ς"), g.binder.Bind("İ"), g.binder.Bind("i\u0307"), "@a")
	}
	return g.let(g.ifASCII(s, name+"(@a)", full), g.collated(s.sql))
}

// longCapitals lists each letter whose capital is several letters, followed by them.
var longCapitals = sync.OnceValue(func() string {
	upper, _ := prim.Find("string.toUpperCase").Bind(nil) // it takes no constants
	var all []string
	for r := rune(0x80); r <= 0xFB17; r++ {
		if r == 0x2000 {
			r = 0xFB00
		}
		if capital := upper([]prim.Value{prim.OfText(string(r))}).Str; utf8.RuneCountInString(capital) > 1 {
			all = append(all, fmt.Sprintf("%c%s", r, capital))
		}
	}
	return strings.Join(all, " ")
})
