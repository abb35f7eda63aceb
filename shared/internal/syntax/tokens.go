package syntax

import (
	"slices"

	"github.com/dop251/goja/file"
)

// Tokens finds the punctuation that goja's tree does not record, such as where a loop's head ends.
type Tokens struct {
	list []placed
}

type placed struct {
	text  string
	at    file.Idx
	depth int // of the brackets around it; a closing bracket counts as inside
}

// Tokens reads the source once more.
func (t *Tree) Tokens() Tokens {
	var tokens Tokens
	for s := (scanner{text: t.Source}); ; {
		depth := len(s.open)
		l := s.next()
		if l.kind == endOfText {
			return tokens
		}
		if l.kind == punctuator || l.is("of") || l.is("in") {
			tokens.list = append(tokens.list, placed{l.text, file.Idx(l.start + 1 + len(wrapperOpen)), depth})
		}
	}
}

// Next returns the first of the marks at or after a position that is not inside
// brackets opened since, and its text. Without one it returns the position and "".
func (t Tokens) Next(from file.Idx, marks ...string) (file.Idx, string) {
	first, _ := slices.BinarySearchFunc(t.list, from, func(p placed, at file.Idx) int { return int(p.at - at) })
	for _, token := range t.list[first:] {
		if token.depth <= t.list[first].depth && slices.Contains(marks, token.text) {
			return token.at, token.text
		}
	}
	return from, ""
}
