package syntax

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/dop251/goja/parser"

	"github.com/liop/liop/shared/protocol"
)

// A fault is a refusal at a byte offset.
type fault struct {
	reason  protocol.Reason
	offset  int
	message string
	// exact is set where the program is JavaScript, so no other language should be guessed.
	exact bool
}

func invalid(offset int, format string, args ...any) *fault {
	return &fault{reason: protocol.ErrInvalid, offset: offset, message: fmt.Sprintf(format, args...)}
}

func limit(offset int, format string, args ...any) *fault {
	return &fault{reason: protocol.ErrLimit, offset: offset, message: fmt.Sprintf(format, args...)}
}

func tooDeep(offset, maxNesting int) *fault {
	return limit(offset, "the program nests more than %d deep; split it into shorter statements", maxNesting)
}

func unclosedFault(l lexeme) *fault {
	switch {
	case strings.HasPrefix(l.text, "/*"):
		return invalid(l.start, `this comment is never closed; end it with */`)
	case l.text[0] == '/':
		return invalid(l.start, "this regular expression is never closed; end it with / on the same line")
	case l.text[0] == '"' || l.text[0] == '\'':
		return invalid(l.start, "this string is never closed; end it with %c on the same line", l.text[0])
	}
	return invalid(l.start, "this template is never closed; end it with a backtick")
}

// linesAbove names an earlier line by its distance, which is the same in the body and in the payload.
func linesAbove(text string, from, to int) string {
	switch n := strings.Count(text[from:to], "\n"); n {
	case 0:
		return "this line"
	case 1:
		return "the line above"
	default:
		return fmt.Sprintf("%d lines above", n)
	}
}

// explain restates goja's first error; the rest come from its attempts to go on.
func (t *Tree) explain(err error, maxNesting int) *fault {
	var list parser.ErrorList
	if !errors.As(err, &list) {
		return invalid(0, "%v; send plain JavaScript", err)
	}
	first := list[0]
	offset := max(first.Offset-len(wrapperOpen), 0)
	if first.Message == "Maximum nesting depth exceeded" {
		return tooDeep(min(offset, len(t.Source)), maxNesting)
	}
	if offset >= len(t.Source) {
		return invalid(len(strings.TrimSpace(t.Source)), "the program ends too early; finish its last statement")
	}
	if !strings.HasPrefix(first.Message, "Unexpected") {
		return invalid(offset, "%.200s; correct this statement", first.Message)
	}
	s := scanner{text: t.Source[offset:]}
	return invalid(offset, "unexpected %.40q; look for a missing or extra comma, operator or name just before it", s.next().text)
}

// ImportMessage is the message of the refusal of an import, static or dynamic.
const ImportMessage = "syntax error: import is not available; the program has no modules, so use env and the JavaScript built-ins"

// habits are what assistants write in place of a plain function body.
// Each is matched against the line at fault, less its literals and comments.
var habits = []struct {
	pattern *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^\s*(def \w+\(|elif\b|from [\w.]+ import\b|import [\w.]+ as\b|import (pandas|numpy|json|math|statistics)\s*$|#(\s|$)|(if|for|while) [^(].*:\s*$)|\blambda\b[\w ,]*:|\S for [\w, ]+ in \w`),
		`syntax error: this looks like Python; send JavaScript, such as "return env.records.length;"`},
	{regexp.MustCompile(`(?i)^\s*select\s+[\w*]`),
		`syntax error: this looks like SQL; send JavaScript, such as "return env.records.length;"`},
	{regexp.MustCompile(`(^|[^.\w$])import\b\s*[^:\s]`), ImportMessage},
	{regexp.MustCompile(`(^|[^.\w$])export\s+[\w{*]`),
		`syntax error: the program is not a module; remove "export", and return the result or declare liop_main(env)`},
	{regexp.MustCompile(`^\s*(interface|enum|type) \w+\s*[{=<]|\b(const|let|var) [\w$]+\s*:|\(\s*[\w$]+\??\s*:|\)\s*:\s*[\w<>\[\], ]+(=>|\{)|\w\s*:\s*(number|string|boolean|any|unknown)\b|[\w)\]}] as [\w{]|\w<[\w, \[\]]+>\(|[\w)\]]!\.`),
		"syntax error: this looks like TypeScript; remove the types and send plain JavaScript"},
	{regexp.MustCompile(`(^|[^.\w$])await\s+[\w$(\[]`),
		`syntax error: "await" works only in an async function; env.records is already loaded, so remove it`},
	{regexp.MustCompile(`[“”‘’]`), `syntax error: curly quotes do not make a string; use " or '`},
}

func (f *fault) refusal(text string) *protocol.Refusal {
	line := LineAt(text, f.offset)
	if f.reason != protocol.ErrInvalid {
		return protocol.Refuse(f.reason, "%s", f.message).At(line)
	}
	if !f.exact {
		code := codeOfLine(text, f.offset)
		for _, habit := range habits {
			if habit.pattern.MatchString(code) {
				return protocol.Refuse(f.reason, "%s", habit.message).At(line)
			}
		}
	}
	return protocol.Refuse(f.reason, "syntax error: %s", f.message).At(line)
}

// codeOfLine returns the part of a line that is near offset, with each literal as 0 and no comments.
func codeOfLine(text string, offset int) string {
	const reach = 200
	start := max(strings.LastIndexByte(text[:offset], '\n')+1, offset-reach)
	line, _, _ := strings.Cut(text[start:min(offset+reach, len(text))], "\n")
	var code strings.Builder
	s := scanner{text: line}
	end := 0
	for l := s.next(); l.kind != endOfText; l = s.next() {
		if l.start > end {
			code.WriteByte(' ')
		}
		end = l.start + len(l.text)
		if l.kind == word || l.kind == punctuator {
			code.WriteString(l.text)
		} else {
			code.WriteByte('0')
		}
	}
	return code.String()
}
