// Package envelope finds the program in a logic tool's payload. Start at [Parse].
//
//	@LIOP{wasi_v1,TaskName}
//	return { total: env.records.length };
//	@END
//
// The name is optional, and so is the whole envelope. Prose and Markdown fences,
// around it or inside it, are left out.
package envelope

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"unicode"

	"github.com/liop/liop/shared/internal/syntax"
	"github.com/liop/liop/shared/protocol"
)

const (
	openMark  = "@LIOP"
	closeMark = "@END"
	fence     = "```"
	target    = "wasi_v1"
)

var (
	header = regexp.MustCompile(`^@LIOP[ \t]*\{([^,{}\n]*)(?:,([^{}\n]*))?\}`)
	// opening is a header, well formed or not, where a bare @LIOP may be a word of prose.
	opening         = regexp.MustCompile(`@LIOP[ \t]*\{`)
	openingOfLine   = regexp.MustCompile(`(?m)^[ \t]*@LIOP[ \t]*\{`)
	closeEndingLine = regexp.MustCompile(`(?m)@END[ \t\r]*$`)
	openingFence    = regexp.MustCompile("^`{3,}" + `(?:[ \t]*[\w+-]*[ \t\r]*\n|(?i:javascript|js)\b)?`)
)

// A Program is the code that a payload carries.
type Program struct {
	// Name is the caller's label for the task, or empty.
	Name string
	// Body is the code, trimmed of white space.
	Body string
	// Line is the line of the payload, from 1, on which Body starts.
	Line int
}

// ImageID returns the hex SHA-256 of the body, which names the program in a receipt.
func (p Program) ImageID() string {
	sum := sha256.Sum256([]byte(p.Body))
	return hex.EncodeToString(sum[:])
}

// Parse returns the program in payload. Its error is a *protocol.Refusal,
// ErrInvalid, that points at a line of payload.
func Parse(payload string) (Program, error) {
	t := text(payload)
	start := t.findHeader()
	if start < 0 {
		return t.bare()
	}
	return t.enveloped(start)
}

// text is a payload; its methods take and return byte offsets in it.
type text string

func (t text) refuse(at int, format string, args ...any) (Program, error) {
	return Program{}, protocol.Refuse(protocol.ErrInvalid, format, args...).At(syntax.LineAt(string(t), at))
}

// findHeader returns where the envelope starts, or -1 for bare code.
func (t text) findHeader() int {
	s := string(t)
	first := strings.Index(s, openMark)
	if first < 0 || t.blank(0, first) && header.MatchString(s[first:]) {
		return first
	}
	if t.quotesMarks() {
		return -1
	}
	found := opening.FindStringIndex(s)
	if found == nil {
		return -1
	}
	// Prose may cite a header before the real one, which starts a line.
	own := openingOfLine.FindStringIndex(s)
	if own != nil && own[0] > found[0] && t.code(found[1]).mark != closeMark && !strings.Contains(s[found[0]:own[0]], closeMark) {
		return own[0] + strings.Index(s[own[0]:], openMark)
	}
	return found[0]
}

// quotesMarks reports whether t is bare code with @LIOP only in its strings and comments.
// Prose has stray quotes too, so it takes a parse to be sure.
func (t text) quotesMarks() bool {
	b := t.block(0)
	if b.mark != "" {
		return false
	}
	code := strings.TrimSpace(string(t[b.start:b.end]))
	if b.inFence {
		return !opening.MatchString(string(t[:b.start])) && !opening.MatchString(string(t[b.end:]))
	}
	return !strings.HasPrefix(code, "`"+openMark) && (parses(code) || !strings.Contains(code, closeMark))
}

func parses(code string) bool {
	_, err := syntax.Parse(code, 0)
	return err == nil
}

func (t text) bare() (Program, error) {
	b := t.block(0)
	switch b.mark {
	case closeMark:
		return t.refuse(b.next, "@END has no header before it; start the program with @LIOP{%s}", target)
	case openMark:
		return t.badHeader(b.next)
	}
	return t.program("", b)
}

func (t text) badHeader(at int) (Program, error) {
	return t.refuse(at, "the header is malformed; write @LIOP{%s} or @LIOP{%s,TaskName}", target, target)
}

func (t text) enveloped(start int) (Program, error) {
	parts := header.FindStringSubmatch(string(t[start:]))
	if parts == nil {
		return t.badHeader(start)
	}
	if got := strings.TrimSpace(parts[1]); got != target {
		return t.refuse(start, "unknown target %.40q; write @LIOP{%s,TaskName}", got, target)
	}
	b := t.block(start + len(parts[0]))
	if b.mark == "" && !t.findHiddenClose(&b, start) {
		return t.refuse(start, "the envelope has no @END; add it on a line after the program")
	}
	if second := opening.FindStringIndex(string(t[b.next:])); second != nil && b.mark != fence {
		return t.refuse(b.next+second[0], "the payload has two envelopes; send one program in each call")
	}
	if b.mark == openMark {
		return t.refuse(b.next, "@LIOP stands inside the program; remove it")
	}
	return t.program(strings.TrimSpace(parts[2]), b)
}

// findHiddenClose ends b at an @END that the code hides: behind a // comment in a one-line
// envelope, or in an unclosed string, which the syntax check will then report.
func (t text) findHiddenClose(b *block, headerAt int) bool {
	all := closeEndingLine.FindAllStringIndex(string(t[b.start:b.end]), -1)
	if all == nil {
		return false
	}
	at := b.start + all[len(all)-1][0]
	oneLine := !strings.Contains(string(t[headerAt:at]), "\n") && t.blank(at+len(closeMark), b.end)
	if !oneLine && parses(string(t[b.start:b.end])) {
		return false
	}
	b.end, b.next, b.mark = at, at, closeMark
	return true
}

func (t text) program(name string, b block) (Program, error) {
	if b.mark == fence {
		return t.refuse(b.next, "the payload has two code blocks; send one program in each call")
	}
	code := strings.TrimLeftFunc(string(t[b.start:b.end]), isSpace)
	if code == "" {
		return t.refuse(b.start, `the program is empty; send JavaScript, such as "return env.records.length;"`)
	}
	line := syntax.LineAt(string(t), b.end-len(code))
	return Program{Name: name, Body: strings.TrimRightFunc(code, isSpace), Line: line}, nil
}

// isSpace counts the byte order mark, as JavaScript's trim does.
func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

func (t text) blank(from, to int) bool {
	return strings.TrimLeftFunc(string(t[from:to]), isSpace) == ""
}
