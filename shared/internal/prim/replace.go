package prim

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	firstSurrogate, lastSurrogate, lastUnit = 0xD800, 0xDFFF, 0xFFFF
	// surrogateShift moves a surrogate to a private character, which UTF-8 can hold.
	surrogateShift = 0x100000
)

// A subject is a text as a search sees it.
type subject struct {
	probe string
	// units and unitAt are nil if probe is the text itself. Otherwise unitAt maps probe's offsets into units.
	units  []uint16
	unitAt []int
}

// newSubject can spell a surrogate pair as two characters, and every line's end as \n.
func newSubject(s string, byUnits, byLines bool) subject {
	splits := func(r rune) bool { return byUnits && r > lastUnit }
	endsLine := func(r rune) bool { return byLines && r != '\n' && lineEnds.has(r) }
	if !byLines && asciiPrefix(s) == len(s) || !strings.ContainsFunc(s, func(r rune) bool { return splits(r) || endsLine(r) }) {
		return subject{probe: s}
	}
	var out subject
	var probe []byte
	put := func(r rune, unit int) {
		for probe = utf8.AppendRune(probe, r); len(out.unitAt) < len(probe); {
			out.unitAt = append(out.unitAt, unit)
		}
	}
	for _, r := range s {
		at := len(out.units)
		switch out.units = utf16.AppendRune(out.units, r); {
		case splits(r):
			put(rune(out.units[at])+surrogateShift, at)
			put(rune(out.units[at+1])+surrogateShift, at+1)
		case endsLine(r):
			put('\n', at)
		default:
			put(r, at)
		}
	}
	out.probe, out.unitAt = string(probe), append(out.unitAt, len(out.units))
	return out
}

// piece returns the text between two offsets of the probe; undefined for a group that took no part.
func (s subject) piece(from, to int) Value {
	switch {
	case from < 0:
		return UndefinedValue
	case s.units == nil:
		return OfText(s.probe[from:to])
	}
	return OfText(string(utf16.Decode(s.units[s.unitAt[from]:s.unitAt[to]])))
}

// A finder returns the first match at or after an offset, as pairs of offsets: the match, then its groups.
type finder func(probe string, from int) []int

// matches yields the matches as JavaScript finds them, which may be empty and right after another.
func (s subject) matches(find finder) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for from := 0; from <= len(s.probe); {
			match := find(s.probe, from)
			if match == nil || !yield(match) {
				return
			}
			if from = match[1]; match[0] == from {
				_, size := utf8.DecodeRuneInString(s.probe[from:])
				from += max(1, size)
			}
		}
	}
}

// A replacement is a template with $ patterns, for groups of these names, if any has one.
type replacement struct {
	template string
	names    []string
	all      bool
}

func (r replacement) apply(s subject, find finder, args []Value) Value {
	var out []byte
	done, most := 0, room(args)
	for match := range s.matches(find) {
		out = append(out, s.piece(done, match[0]).Str...)
		for rest := r.template; rest != "" && len(out) <= most; {
			part, used := r.expand(rest, s, match)
			out, rest = append(out, part...), rest[used:]
		}
		if done = match[1]; !r.all || len(out) > most {
			break
		}
	}
	return bounded(string(out)+s.piece(done, len(s.probe)).Str, args)
}

// expand returns what the start of a template stands for, and how long that start is.
func (r replacement) expand(template string, s subject, match []int) (part string, used int) {
	if plain, _, _ := strings.Cut(template, "$"); plain != "" {
		return plain, len(plain)
	}
	group := func(i int) string { return s.piece(match[2*i], match[2*i+1]).Str }
	switch template[1:min(2, len(template))] {
	case "$":
		return "$", 2
	case "&":
		return group(0), 2
	case "`":
		return s.piece(0, match[0]).Str, 2
	case "'":
		return s.piece(match[1], len(s.probe)).Str, 2
	case "<":
		if name, _, closed := strings.Cut(template[2:], ">"); closed && r.names != nil {
			if i := slices.Index(r.names, name); i > 0 && name != "" {
				part = group(i)
			}
			return part, len(name) + len("$<>")
		}
	}
	for end := min(3, len(template)); end > 1; end-- {
		if i, digits := parseDigits(template[1:end], 10); i >= 1 && int(i) < len(match)/2 {
			return group(int(i)), 1 + digits
		}
	}
	return "$", 1
}

func init() {
	for name, all := range map[string]bool{"replace": false, "replaceAll": true} {
		stringMethod(name, 150, 9, Text, func(s string, a []Value) Value {
			part := text(a, 1)
			if !strings.Contains(s, part) {
				return OfText(s)
			}
			var match [2]int
			find := func(probe string, from int) []int {
				at := strings.Index(probe[from:], part)
				if at < 0 {
					return nil
				}
				match = [2]int{from + at, from + at + len(part)}
				return match[:]
			}
			return replacement{template: text(a, 2), all: all}.apply(newSubject(s, part == "", false), find, a)
		})
	}
}
