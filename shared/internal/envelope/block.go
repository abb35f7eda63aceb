package envelope

import (
	"regexp"
	"strings"

	"github.com/liop/liop/shared/internal/syntax"
)

// markInProse is what matters in the prose after a fenced block.
var markInProse = regexp.MustCompile("(?m)@END\\b|@LIOP[ \\t]*\\{|```")

// A block is a stretch of code, and the mark that follows it.
type block struct {
	start, end int
	inFence    bool
	mark       string // openMark, closeMark, a further fence, or "" at the end of the payload
	next       int    // where mark is
}

// block reads the code that starts at from or, if a fence opens before any other mark, in that fence.
func (t text) block(from int) block {
	b := t.code(from)
	if b.mark != fence {
		return b
	}
	inner := t.code(b.next + len(openingFence.FindString(string(t[b.next:]))))
	if inner.mark != fence && inner.mark != openMark && t.blank(inner.start, inner.end) && !t.blank(b.start, b.end) {
		b.mark, b.next = inner.mark, inner.next // the fence closes the code before it
		return b
	}
	inner.inFence = true
	if inner.mark == fence {
		after := len(t) - len(strings.TrimLeft(string(t[inner.end:]), "`"))
		inner.mark, inner.next = "", len(t)
		if found := markInProse.FindStringIndex(string(t[after:])); found != nil {
			inner.next = after + found[0]
			inner.mark = strings.TrimRight(string(t[inner.next:after+found[1]]), " \t{")
		}
	}
	return inner
}

// code reads JavaScript up to the first mark that is not in a string or comment.
func (t text) code(from int) block {
	length, mark := syntax.Find(string(t[from:]), closeMark, openMark, fence)
	return block{start: from, end: from + length, mark: mark, next: from + length}
}
