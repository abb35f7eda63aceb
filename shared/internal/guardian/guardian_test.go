package guardian

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/syntax/casefile"
	"github.com/liop/liop/shared/protocol"
)

func TestCases(t *testing.T) {
	g := New(0)
	for _, c := range casefile.Read(t, "testdata/cases.txt") {
		for range 2 { // the cache must not change a verdict
			_, err := g.Check(c.Program)
			c.Check(t, err, protocol.ErrGuardian)
		}
	}
}

func TestCorpusPasses(t *testing.T) {
	for _, p := range append(corpus.Analyst(), corpus.Speed()...) {
		if _, err := New(0).Check(p.Code); err != nil {
			t.Errorf("%s: %v", p.ID, err)
		}
	}
}

func TestNestingLimit(t *testing.T) {
	if _, err := New(2).Check("return [[[1]]];"); !errors.Is(err, protocol.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestCacheKeepsTreesUntilCleared(t *testing.T) {
	g := New(0)
	first, _ := g.Check("return 1;")
	if again, _ := g.Check("return 1;"); again != first {
		t.Error("the tree was not kept")
	}
	g.Clear()
	if again, _ := g.Check("return 1;"); again == first || g.bytes != len("return 1;") {
		t.Errorf("Clear left the tree, or the count of %d bytes", g.bytes)
	}
}

func TestCacheIsBounded(t *testing.T) {
	for _, padding := range []int{0, 8 << 10} {
		g := New(0)
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for i := range maxEntries + 50 {
					if _, err := g.Check(fmt.Sprintf("return %d;%*s", i, padding, "")); err != nil {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
		held := len(strings.Join(g.passed.Keys(), ""))
		if held == 0 || held != g.bytes || held > maxBytes || g.passed.Len() > maxEntries {
			t.Errorf("%d entries hold %d bytes, counted as %d", g.passed.Len(), held, g.bytes)
		}
	}
}

// Whatever passes must stop passing once it also reaches for the host.
func FuzzCheck(f *testing.F) {
	for _, c := range casefile.Read(f, "testdata/cases.txt") {
		f.Add(c.Program)
	}
	g := New(0)
	f.Fuzz(func(t *testing.T, body string) {
		if _, err := g.Check(body); err != nil {
			return
		}
		if _, err := g.Check(body + "\n;eval;"); err == nil {
			t.Fatal("eval passed")
		}
	})
}

func BenchmarkCheckUncached(b *testing.B) {
	g, program := New(0), corpus.Analyst()[1].Code
	for b.Loop() {
		g.Clear()
		if _, err := g.Check(program); err != nil {
			b.Fatal(err)
		}
	}
}
