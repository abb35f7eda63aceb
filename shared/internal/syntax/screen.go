package syntax

import "strings"

// Limits on what costs goja more than linear time.
const (
	// It reads an arrow's parameters twice, so each arrow in a default value doubles the work.
	maxArrowsInParameters = 3
	// At a yield with no operand it reads ahead to the next statement keyword, and goes back.
	maxYields = 64
	// A BigInt is converted in quadratic time.
	maxNumberLength = 1000
)

// A level is an open bracket, or the top of the program.
type level struct {
	opener   lexeme
	depth    int // of the bracket itself
	chain    int // constructs open inside it that nest without brackets
	prefixes int // prefix operators that wait for their operand
	arrows   int // the deepest nesting of arrow parameter lists inside it
}

// A screener checks brackets, literals and nesting in one pass, before the recursive parser runs.
type screener struct {
	levels []level
	closed level // the bracket closed last
	yields int
}

func screen(text string, maxNesting int) *fault {
	s := scanner{text: text, open: make([]bracket, 0, 8)}
	c := screener{levels: make([]level, 1, 8)}
	for {
		last := s.last
		l := s.next()
		if l.kind == endOfText {
			if opener := c.top().opener; len(c.levels) > 1 {
				return invalid(opener.start, "this %q is never closed; add the missing %q", opener.opens(), closerOf(opener))
			}
			return nil
		}
		if f := c.check(text, last, l); f != nil {
			return f
		}
		if f := c.brackets(text, l); f != nil {
			return f
		}
		if c.top().nesting() > maxNesting {
			return tooDeep(l.start, maxNesting)
		}
	}
}

func (c *screener) top() *level { return &c.levels[len(c.levels)-1] }

func (v *level) nesting() int { return v.depth + v.chain + v.prefixes }

func (c *screener) check(text string, last, l lexeme) *fault {
	switch rest := text[l.start:]; {
	case l.kind == unclosed:
		return unclosedFault(l)
	case l.kind == number && len(l.text) > maxNumberLength:
		return limit(l.start, "a number is longer than %d characters; shorten it", maxNumberLength)
	case strings.HasPrefix(rest, "<!--"), strings.HasPrefix(rest, "-->") && (l.newline || l.start == 0):
		return invalid(l.start, "an HTML comment is not allowed; use // for comments")
	case l.is("yield"):
		if c.yields++; c.yields > maxYields {
			return limit(l.start, "the program has more than %d yields; use a loop or an array", maxYields)
		}
	case l.is("=>") && last.kind != word && !last.is(")"):
		return invalid(l.start, `"=>" needs parameters before it; write x => or (a, b) =>, or >= to compare`)
	case l.is("=>") && last.is(")"):
		if c.closed.arrows >= maxArrowsInParameters {
			return limit(l.start, "arrow functions nest more than %d deep in default parameters; declare them first", maxArrowsInParameters)
		}
		c.top().arrows = max(c.top().arrows, c.closed.arrows+1)
	}
	c.top().count(last, l)
	return nil
}

// count follows nesting that has no brackets. It may count too few, never many too many:
// the resolver measures the finished tree.
func (v *level) count(last, l lexeme) {
	statement := l.kind == word && (last.is("}") || l.newline && last.value)
	if statement || l.is(",") || l.is(";") || l.is("case") {
		v.chain = 0
	}
	if l.value || l.member {
		v.prefixes = 0
	}
	if l.member {
		return
	}
	switch l.text {
	case "!", "~", "+", "-", "++", "--", "typeof", "void", "delete", "await", "new":
		if !last.value {
			v.prefixes++
		}
	case ":":
		if l.statement {
			v.chain++
		}
	case "?", "=>", "=", "**", "if", "for", "while", "do", "with", "yield", "extends":
		v.chain++
	}
}

func (c *screener) brackets(text string, l lexeme) *fault {
	if closer := l.text[:1]; closer == ")" || closer == "]" || closer == "}" {
		if len(c.levels) == 1 {
			return invalid(l.start, "this %q closes nothing; remove it, or add the bracket that opens it", closer)
		}
		c.closed, c.levels = *c.top(), c.levels[:len(c.levels)-1]
		if opener := c.closed.opener; closerOf(opener) != closer {
			return invalid(l.start, "found %q where the %q of %s needs its %q; balance the brackets",
				closer, opener.opens(), linesAbove(text, opener.start, l.start), closerOf(opener))
		}
		c.top().arrows = max(c.top().arrows, c.closed.arrows)
		c.top().prefixes = 0
	}
	if closerOf(l) != "" {
		c.levels = append(c.levels, level{opener: l, depth: c.top().nesting() + 1})
	}
	return nil
}

// opens returns the bracket that l ends in.
func (l lexeme) opens() string {
	if l.kind == templatePart {
		return "${"
	}
	return l.text
}

func closerOf(l lexeme) string {
	switch l.opens() {
	case "(":
		return ")"
	case "[":
		return "]"
	case "{", "${":
		return "}"
	}
	return ""
}
