package pii

import (
	"bytes"
	"slices"
)

// A chain is a longest run of digit groups joined by one kind of separator, as
// in 123-45-6789. Judging whole chains is what lets a list of numbers, a date or
// a long decimal pass although a part of it looks personal.
type chain struct {
	text []byte
	// key is the JSON key or the column that text belongs to, if any.
	key        []byte
	start, end int
	groups     []span
	separator  byte // ' ', '-' or '.'; 0 for a single group
	digits     int
}

type span struct{ start, end int }

func (s span) len() int { return s.end - s.start }

func (c *chain) reset(text []byte) {
	c.text, c.end, c.groups = text, 0, c.groups[:0]
}

// next moves to the next chain. Two chains share a group where the separator changes.
func (c *chain) next() bool {
	text, i := c.text, c.end
	if len(c.groups) > 1 && c.joins(i) {
		i = c.groups[len(c.groups)-1].start
	}
	for i < len(text) && !isDigit(text[i]) {
		i++
	}
	if i == len(text) {
		return false
	}
	c.start, c.groups, c.separator, c.digits = i, c.groups[:0], 0, 0
	for {
		c.end = digitsEnd(text, i)
		c.groups = append(c.groups, span{i, c.end})
		c.digits += c.end - i
		if !c.joins(c.end) || c.separator != 0 && text[c.end] != c.separator {
			return true
		}
		c.separator, i = text[c.end], c.end+1
	}
}

// joins reports whether a separator and a digit come at i.
func (c *chain) joins(i int) bool {
	b := c.at(i)
	return (b == ' ' || b == '-' || b == '.') && isDigit(c.at(i+1))
}

// at returns the byte at i, or 0 outside the text.
func (c *chain) at(i int) byte {
	if i < 0 || i >= len(c.text) {
		return 0
	}
	return c.text[i]
}

func (c *chain) group(i int) []byte { return c.text[c.groups[i].start:c.groups[i].end] }

// is reports whether the chain's groups have exactly these widths.
func (c *chain) is(widths ...int) bool {
	return len(c.groups) == len(widths) && startsWithWidths(c.groups, widths)
}

func startsWithWidths(groups []span, widths []int) bool {
	return len(groups) >= len(widths) &&
		slices.EqualFunc(groups[:len(widths)], widths, func(g span, width int) bool { return g.len() == width })
}

// standsAlone reports whether the chain is no part of a word or of a longer figure.
func (c *chain) standsAlone() bool {
	attached := func(near, far byte) bool {
		return isLetter(near) || isDigit(far) && bytes.IndexByte([]byte(".,:/-"), near) >= 0
	}
	return !attached(c.at(c.start-1), c.at(c.start-2)) && !attached(c.at(c.end), c.at(c.end+1))
}

// labelled reports whether the words before the chain, or else its key, end in one of labels.
func (c *chain) labelled(labels ...string) bool {
	const reach = 32
	before := c.text[max(0, c.start-reach):c.start]
	if !slices.ContainsFunc(before, isAlphanumeric) {
		before = c.key[max(0, len(c.key)-reach):]
	}
	var buffer [reach]byte
	folded := foldKey(buffer[:0], before)
	for _, filler := range []string{"is", "number", "num", "no"} {
		folded = bytes.TrimSuffix(folded, []byte(filler))
	}
	return slices.ContainsFunc(labels, func(label string) bool { return bytes.HasSuffix(folded, []byte(label)) })
}

func digitsEnd(text []byte, i int) int {
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return i
}

// valueOf reads a few decimal digits.
func valueOf(digits []byte) int {
	n := 0
	for _, b := range digits {
		n = n*10 + int(b-'0')
	}
	return n
}

func isDigit(b byte) bool        { return b-'0' < 10 }
func isLetter(b byte) bool       { return (b|0x20)-'a' < 26 }
func isAlphanumeric(b byte) bool { return isDigit(b) || isLetter(b) }
