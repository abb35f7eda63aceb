// Package guardian refuses programs that reach for the host or tamper with the built-ins,
// before they run. Start at [Guardian.Check].
//
// It reads names in the syntax tree, so it cannot see one that is computed at run time.
// It gives an early, clear refusal; the sandbox, which has no host to reach, is the boundary.
package guardian

import (
	"errors"
	"math"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/liop/liop/shared/internal/syntax"
	"github.com/liop/liop/shared/protocol"
)

// The cache's bounds. Bytes are of source text, of which a tree takes some tens of times as much.
const (
	maxEntries = 256
	maxBytes   = 512 << 10
)

// A Guardian checks programs, and remembers those that passed. It is safe for concurrent use.
type Guardian struct {
	maxNesting int

	mu     sync.Mutex
	passed *simplelru.LRU[string, *syntax.Tree]
	bytes  int
}

// New returns a Guardian that refuses nesting deeper than maxNesting (0: syntax.DefaultNesting).
func New(maxNesting int) *Guardian {
	g := &Guardian{maxNesting: maxNesting}
	// NewLRU fails only for a size below 1. Both bounds are kept by remember.
	g.passed, _ = simplelru.NewLRU(math.MaxInt, func(body string, _ *syntax.Tree) { g.bytes -= len(body) })
	return g
}

// Check returns the tree of a program that may run. Its error is a *protocol.Refusal
// that points at a line of body: ErrGuardian, or one of syntax.Parse.
func (g *Guardian) Check(body string) (*syntax.Tree, error) {
	g.mu.Lock()
	tree, ok := g.passed.Get(body)
	g.mu.Unlock()
	if ok {
		return tree, nil
	}
	// The copy keeps the cache from holding on to the whole payload.
	tree, err := syntax.Parse(strings.Clone(body), g.maxNesting)
	if err != nil {
		// An import never parses, but it is a reach for the host all the same.
		var refusal *protocol.Refusal
		if errors.As(err, &refusal) && refusal.Message == syntax.ImportMessage {
			return nil, protocol.Refuse(protocol.ErrGuardian, `"import" is forbidden: %s`, noModules).At(refusal.Line)
		}
		return nil, err
	}
	if err := inspect(tree); err != nil {
		return nil, err
	}
	g.remember(tree)
	return tree, nil
}

func (g *Guardian) remember(tree *syntax.Tree) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(tree.Source) > maxBytes || g.passed.Contains(tree.Source) {
		return
	}
	g.passed.Add(tree.Source, tree)
	g.bytes += len(tree.Source)
	for g.bytes > maxBytes || g.passed.Len() > maxEntries {
		g.passed.RemoveOldest()
	}
}

// Clear empties the cache.
func (g *Guardian) Clear() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passed.Purge()
}
