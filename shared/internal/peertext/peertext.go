// Package peertext makes what a peer wrote safe to show in a terminal or to an
// assistant. Start at [Line].
package peertext

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "..."

// Hidden reports whether a character, other than a tab or a line feed, can move
// the cursor, reorder text or carry text that a reader does not see.
func Hidden(r rune) bool {
	return r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// Block returns text as valid UTF-8 without [Hidden] characters, cut to limit bytes.
func Block(text string, limit int) string {
	text = strings.Map(func(r rune) rune {
		if Hidden(r) {
			return -1
		}
		return r
	}, text)
	if len(text) <= limit {
		return text
	}
	end := max(0, limit-len(ellipsis))
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis[:min(limit, len(ellipsis))]
}

// Line is [Block] on one line, with each run of white space as one space.
func Line(text string, limit int) string {
	return Block(strings.Join(strings.Fields(text), " "), limit)
}
