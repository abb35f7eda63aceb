package syntax

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endOfText tokenKind = iota
	word
	number
	literal      // a string, a regular expression, or the last part of a template
	templatePart // a part of a template that ends in "${"
	punctuator
	unclosed // a literal or comment with no end
)

type lexeme struct {
	kind      tokenKind
	text      string
	start     int
	newline   bool // a line ends between it and the lexeme before
	member    bool // a word after a dot, and so never a keyword
	value     bool // it ends an operand: a slash after it divides
	statement bool // a statement may follow, so a "{" after it opens a block
}

func (l lexeme) is(text string) bool { return l.text == text && !l.member }

// A scanner splits JavaScript into lexemes without recursion. It tells a regular
// expression from a division by the lexemes before it, where a parser uses the grammar.
type scanner struct {
	text  string
	pos   int
	last  lexeme
	inner bracket   // the innermost open bracket; at first, the program itself
	open  []bracket // those around inner
}

type bracket struct {
	template  bool // "${"
	value     bool // its closer ends an operand, unlike that of a block or of "if ("
	operands  bool // it holds expressions, not statements
	questions int  // "?" in it that wait for their ":"
	function  bool // a function or class expression in it waits for its body
}

// Find returns the offset of the first of marks that starts a token of the code in text,
// outside strings, comments, templates and regular expressions, and which mark it is.
// Without one it returns len(text) and "".
func Find(text string, marks ...string) (offset int, mark string) {
	s := scanner{text: text}
	for l := s.next(); l.kind != endOfText; l = s.next() {
		for _, mark := range marks {
			if strings.HasPrefix(text[l.start:], mark) {
				return l.start, mark
			}
		}
	}
	return len(text), ""
}

func (s *scanner) next() lexeme {
	l := lexeme{newline: s.skipSpace()}
	l.start = s.pos
	l.kind = s.read()
	l.text = s.text[l.start:s.pos]
	switch l.kind {
	case word:
		l.member = s.last.is(".") || s.last.is("?.")
		l.value = l.member || !precedesOperand(l.text) || l.text == "of" && !s.last.value
		l.statement = l.is("do") || l.is("else") || l.is("async") && s.startsStatement(l)
		if l.is("function") || l.is("class") {
			s.inner.function = !s.startsStatement(l)
		}
	case number, literal:
		l.value = true
	case templatePart:
		s.push(bracket{template: true, operands: true})
	case punctuator:
		s.track(&l)
	}
	s.last = l
	return l
}

// startsStatement reports whether l, the lexeme being read, is the first of a statement.
func (s *scanner) startsStatement(l lexeme) bool {
	return !s.inner.operands && (s.last.kind == endOfText || s.last.statement || s.last.value && l.newline)
}

// track follows the brackets, and works out what may come after the punctuator l.
func (s *scanner) track(l *lexeme) {
	switch last := s.last; l.text {
	case "(":
		head := last.is("if") || last.is("while") || last.is("for") || last.is("with")
		s.push(bracket{value: !head, operands: true})
	case "[":
		s.push(bracket{value: true, operands: true})
	case "{":
		object := !last.value && !last.is("=>") && !s.startsStatement(*l)
		body := s.inner.function
		s.inner.function = false
		s.push(bracket{value: object || body, operands: object})
		l.statement = !object
	case ")", "]", "}":
		l.value = s.pop().value
		l.statement = !l.value
	case "++", "--":
		l.value = last.value && !l.newline
	case ";":
		l.statement = true
	case "?":
		s.inner.questions++
	case ":":
		l.statement = s.inner.questions == 0 && !s.inner.operands
		s.inner.questions = max(s.inner.questions-1, 0)
		s.inner.function = false // the word was a property's name
	}
}

func (s *scanner) push(b bracket) { s.open, s.inner = append(s.open, s.inner), b }

func (s *scanner) pop() bracket {
	closed := s.inner
	if n := len(s.open); n > 0 {
		s.open, s.inner = s.open[:n-1], s.open[n-1]
	}
	return closed
}

func precedesOperand(word string) bool {
	switch word {
	case "return", "typeof", "instanceof", "in", "of", "new", "delete", "void", "throw",
		"case", "do", "else", "yield", "await", "extends", "const", "let", "var":
		return true
	}
	return false
}

const lineEnds = "\n\r\u2028\u2029"

// skipSpace passes white space and comments, and reports whether they held a line end.
func (s *scanner) skipSpace() (newline bool) {
	for s.pos < len(s.text) {
		rest := s.text[s.pos:]
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == ' ':
		case unicode.IsSpace(r) || r == '\ufeff':
			newline = newline || strings.ContainsRune(lineEnds, r)
		case strings.HasPrefix(rest, "//"):
			if size = strings.IndexAny(rest, lineEnds); size < 0 {
				size = len(rest)
			}
		case strings.HasPrefix(rest, "/*"):
			comment, _, closed := strings.Cut(rest[2:], "*/")
			if !closed {
				return newline
			}
			newline = newline || strings.ContainsAny(comment, lineEnds)
			size = len(comment) + len("/**/")
		default:
			return newline
		}
		s.pos += size
	}
	return newline
}

// read passes one lexeme. Only the operators that matter to nesting are read whole.
func (s *scanner) read() tokenKind {
	rest := s.text[s.pos:]
	if rest == "" {
		return endOfText
	}
	switch c := rest[0]; {
	case '0' <= c && c <= '9':
		s.skipWhile(func(r rune) bool { return r == '.' || inWord(r) })
		return number
	case strings.HasPrefix(rest, "/*"):
		s.pos = len(s.text)
		return unclosed
	case c == '"' || c == '\'' || c == '/' && !s.last.value:
		return s.quoted(c)
	case c == '`':
		return s.template()
	case c == '}' && s.inner.template:
		s.pop()
		return s.template()
	case s.skipWhile(inWord):
		return word
	case strings.IndexByte("=.?+-*<>!", c) >= 0:
		for _, op := range [...]string{"=>", "===", "==", "!==", "!=", "...", "??", "?.", "++", "--", "**", "<<", "<=", ">="} {
			if op[0] == c && strings.HasPrefix(rest, op) && !isConditionalFraction(rest) {
				s.pos += len(op)
				return punctuator
			}
		}
	}
	_, size := utf8.DecodeRuneInString(rest)
	s.pos += size
	return punctuator
}

// isConditionalFraction tells the "?." of a?.5:1 from an optional chain.
func isConditionalFraction(s string) bool {
	return len(s) > 2 && s[:2] == "?." && '0' <= s[2] && s[2] <= '9'
}

func inWord(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '$' || r == '\\'
	}
	return unicode.In(r, unicode.L, unicode.M, unicode.N, unicode.Pc, unicode.Other_ID_Start) || r == '\u200c' || r == '\u200d'
}

func (s *scanner) skipWhile(match func(rune) bool) (moved bool) {
	rest := strings.TrimLeftFunc(s.text[s.pos:], match)
	moved = len(rest) < len(s.text)-s.pos
	s.pos = len(s.text) - len(rest)
	return moved
}

// quoted passes a string or a regular expression. One with no end stops at its line's.
func (s *scanner) quoted(quote byte) tokenKind {
	inClass := false
	for s.pos++; s.pos < len(s.text); s.pos++ {
		switch c := s.text[s.pos]; {
		case c == '\n' || c == '\r':
			return unclosed
		case c == '\\' && strings.HasPrefix(s.text[s.pos+1:], "\r\n"):
			s.pos += 2
		case c == '\\':
			s.pos++
		case quote == '/' && (c == '[' || c == ']'):
			inClass = c == '['
		case c == quote && !inClass:
			s.pos++
			return literal
		}
	}
	s.pos = len(s.text)
	return unclosed
}

func (s *scanner) template() tokenKind {
	for s.pos++; s.pos < len(s.text); s.pos++ {
		switch c := s.text[s.pos]; {
		case c == '\\':
			s.pos++
		case c == '`':
			s.pos++
			return literal
		case c == '$' && strings.HasPrefix(s.text[s.pos+1:], "{"):
			s.pos += 2
			return templatePart
		}
	}
	s.pos = len(s.text)
	return unclosed
}
