package prim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A class is a set of characters, as ranges.
type class [][2]rune

var (
	digitClass = class{{'0', '9'}}
	wordClass  = class{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}}
	lineEnds   = class{{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}
	spaceClass = slices.Concat(classOf(unicode.Zs), lineEnds, class{{'\t', '\r'}, {0xFEFF, 0xFEFF}})
)

func single(r rune) class { return class{{r, r}} }

func classOf(table *unicode.RangeTable) (c class) {
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			c = append(c, [2]rune{lo, hi})
			return
		}
		for r := lo; r <= hi; r += stride {
			c = append(c, [2]rune{r, r})
		}
	}
	for _, r := range table.R16 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	for _, r := range table.R32 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	return c
}

func (c class) has(r rune) bool {
	return slices.ContainsFunc(c, func(span [2]rune) bool { return span[0] <= r && r <= span[1] })
}

// complement is sorted, and has no ranges that touch.
func (c class) complement() (rest class) {
	next := rune(0)
	for _, span := range slices.SortedFunc(slices.Values(c), func(x, y [2]rune) int { return cmp.Compare(x[0], y[0]) }) {
		if span[0] > next {
			rest = append(rest, [2]rune{next, span[0] - 1})
		}
		next = max(next, span[1]+1)
	}
	if next <= unicode.MaxRune {
		rest = append(rest, [2]rune{next, unicode.MaxRune})
	}
	return rest
}

func (c class) tidy() class { return c.complement().complement() }

// casedRunes lists, in order, the characters that have another case.
var casedRunes = sync.OnceValue(func() (all []rune) {
	for _, span := range unicode.CaseRanges {
		for r := rune(span.Lo); r <= rune(span.Hi); r++ {
			all = append(all, r, unicode.SimpleFold(r))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
})

// upperUnit is what the flag i compares without the flag u.
func upperUnit(r rune) rune {
	if upper := unicode.ToUpper(r); r <= lastUnit && (r <= unicode.MaxASCII || upper > unicode.MaxASCII) && !unicode.IsTitle(upper) {
		return upper
	}
	return r
}

func (c class) withOtherCases(byUnits bool) class {
	all, cased := c.tidy(), casedRunes()
	for _, span := range all {
		for i, _ := slices.BinarySearch(cased, span[0]); i < len(cased) && cased[i] <= span[1]; i++ {
			for other := unicode.SimpleFold(cased[i]); other != cased[i]; other = unicode.SimpleFold(other) {
				if (other < span[0] || other > span[1]) && (!byUnits || upperUnit(other) == upperUnit(cased[i])) {
					all = append(all, [2]rune{other, other})
				}
			}
		}
	}
	return all
}

// syntax spells the class for Go, over the characters of a [subject].
func (c class) syntax(byUnits bool) string {
	var out strings.Builder
	for _, span := range c.tidy() {
		put := func(lo, hi, shift rune) {
			if lo, hi = max(lo, span[0]), min(hi, span[1]); lo <= hi {
				fmt.Fprintf(&out, `\x{%x}-\x{%x}`, lo+shift, hi+shift)
			}
		}
		put(0, firstSurrogate-1, 0)
		if byUnits {
			put(firstSurrogate, lastSurrogate, surrogateShift)
			put(lastSurrogate+1, lastUnit, 0)
		} else {
			put(lastSurrogate+1, unicode.MaxRune, 0)
		}
	}
	return "[" + cmp.Or(out.String(), `^\s\S`) + "]"
}
