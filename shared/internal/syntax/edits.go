package syntax

import (
	"slices"
	"strings"

	"github.com/dop251/goja/file"
)

// Edits collects changes to a tree's source. Their ranges must not overlap.
type Edits struct {
	tree *Tree
	list []edit
}

type edit struct {
	from, to int
	text     string
}

// Edits starts a rewrite of the source. The tree itself does not change.
func (t *Tree) Edits() *Edits { return &Edits{tree: t} }

// Insert adds text before a position, after what was already inserted there.
func (e *Edits) Insert(at file.Idx, text string) { e.Replace(at, at, text) }

// Replace puts text in place of a range.
func (e *Edits) Replace(from, to file.Idx, text string) {
	e.list = append(e.list, edit{e.tree.Offset(from), e.tree.Offset(to), text})
}

// Apply returns the changed source.
func (e *Edits) Apply() string {
	slices.SortStableFunc(e.list, func(a, b edit) int {
		if a.from != b.from {
			return a.from - b.from
		}
		return a.to - b.to
	})
	var out strings.Builder
	done := 0
	for _, edit := range e.list {
		out.WriteString(e.tree.Source[done:edit.from])
		out.WriteString(edit.text)
		done = edit.to
	}
	out.WriteString(e.tree.Source[done:])
	return out.String()
}
