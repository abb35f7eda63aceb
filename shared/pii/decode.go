package pii

import (
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"
)

// decode takes off one layer of JSON and URL escapes, and makes look-alike
// characters plain. It allocates only if that changes the text.
func decode(text []byte) (decoded []byte, changed bool) {
	copied := 0
	for i := 0; i < len(text); {
		if b := text[i]; b != '\\' && b != '%' && b < utf8.RuneSelf {
			i++
			continue
		}
		r, size, differs := decodeRune(text[i:])
		if differs {
			if !changed {
				decoded, changed = make([]byte, 0, len(text)), true
			}
			decoded = append(decoded, text[copied:i]...)
			if r != invisible {
				decoded = utf8.AppendRune(decoded, r)
			}
			copied = i + size
		}
		i += size
	}
	if !changed {
		return text, false
	}
	return append(decoded, text[copied:]...), true
}

// decodeRune reads one escape or character, and reports whether r differs from how it is written.
func decodeRune(text []byte) (r rune, size int, differs bool) {
	var code [2]byte
	switch {
	case text[0] == '%' && len(text) >= 3:
		// Only punctuation: URLs do not escape letters or digits, and "50%30" is no escape.
		if _, err := hex.Decode(code[:], text[1:3]); err == nil && code[0] >= ' ' && code[0] <= '@' && !isDigit(code[0]) {
			return rune(code[0]), 3, true
		}
	case text[0] == '\\' && len(text) >= 6 && text[1] == 'u':
		if _, err := hex.Decode(code[:], text[2:6]); err == nil {
			return rune(code[0])<<8 | rune(code[1]), 6, true
		}
	case text[0] == '\\' && len(text) >= 2:
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2, true
		}
	}
	written, size := utf8.DecodeRune(text)
	r = plainRune(written)
	return r, size, r != written
}

// invisible stands for a character that takes no room, such as a zero-width space.
const invisible rune = -1

// plainRune maps full-width forms, spaces and hyphens to ASCII.
func plainRune(r rune) rune {
	switch {
	case r < utf8.RuneSelf:
		return r
	case '！' <= r && r <= '～':
		return r - '！' + '!'
	case '\u2010' <= r && r <= '\u2013', r == '\u2212':
		return '-'
	case unicode.Is(unicode.Zs, r):
		return ' '
	case unicode.Is(unicode.Cf, r):
		return invisible
	}
	return r
}
