package prim

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// JavaScript counts in UTF-16 code units. Text is UTF-8, in which half of a
// surrogate pair can only be written as this.
const halfPair = "\uFFFD"

func asciiPrefix(s string) int {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return i
		}
	}
	return len(s)
}

func unitCount(s string) int {
	n := asciiPrefix(s)
	for _, r := range s[n:] {
		n += utf16.RuneLen(r)
	}
	return n
}

// locate returns the offset of the character that holds a unit, or len(s), and
// whether the unit is that character's second.
func locate(s string, unit int) (offset int, second bool) {
	plain := asciiPrefix(s[:min(unit, len(s))])
	unit -= plain
	for i, r := range s[plain:] {
		if unit < utf16.RuneLen(r) {
			return plain + i, unit == 1
		}
		unit -= utf16.RuneLen(r)
	}
	return len(s), false
}

// cut returns the units from one index, which is not negative, up to another.
func cut(s string, from, to int) string {
	if from >= to {
		return ""
	}
	var head, tail string
	start, split := locate(s, from)
	if split {
		head, start, from = halfPair, start+utf8.UTFMax, from+1
	}
	length, split := locate(s[start:], to-from)
	if split {
		tail = halfPair
	}
	return head + s[start:start+length] + tail
}

// unitAt is s[i].
func unitAt(s string, i int) Value {
	if i >= 0 {
		if unit := cut(s, i, i+1); unit != "" {
			return OfText(unit)
		}
	}
	return UndefinedValue
}

// codePointAt returns -1 outside the text.
func codePointAt(s string, i int) rune {
	if i < 0 {
		return -1
	}
	offset, second := locate(s, i)
	r, size := utf8.DecodeRuneInString(s[offset:])
	if size == 0 {
		return -1
	}
	if second {
		_, r = utf16.EncodeRune(r)
	}
	return r
}

func indexOf(s, part string, from int) int {
	if part == "" {
		return min(from, unitCount(s))
	}
	start, split := locate(s, from)
	if split {
		start += utf8.UTFMax
	}
	if at := strings.Index(s[start:], part); at >= 0 {
		return unitCount(s[:start+at])
	}
	return -1
}

func lastIndexOf(s, part string, from int) int {
	if part == "" {
		return min(from, unitCount(s))
	}
	start, _ := locate(s, from)
	if at := strings.LastIndex(s[:min(len(s), start+len(part))], part); at >= 0 {
		return unitCount(s[:at])
	}
	return -1
}
