// Package casefile reads test programs that carry their expected refusal. Start at [Read].
//
// A line of "---" starts each program; what comes before the first is a description.
// A line that ends in " ### text" must be refused with that text. A program with no such line must pass.
package casefile

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/liop/liop/shared/protocol"
)

// A Case is a program, less its marker, and what should come of it.
type Case struct {
	Program string
	line    int
	want    string
}

// Read returns the cases of a file.
func Read(tb testing.TB, path string) []Case {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	var cases []Case
	for _, chunk := range strings.Split(string(data), "\n---\n")[1:] {
		var c Case
		lines := strings.Split(chunk, "\n")
		for i, line := range lines {
			if code, want, marked := strings.Cut(line, " ### "); marked {
				lines[i], c.line, c.want = code, i+1, want
			}
		}
		c.Program = strings.Join(lines, "\n")
		cases = append(cases, c)
	}
	if len(cases) == 0 {
		tb.Fatalf("%s has no cases", path)
	}
	return cases
}

// Check fails the test unless err is what c expects: nil, or a refusal for that reason.
func (c Case) Check(tb testing.TB, err error, reason protocol.Reason) {
	tb.Helper()
	var got *protocol.Refusal
	switch {
	case c.line == 0 && err != nil:
		tb.Errorf("%s\nrefused: %v", c.Program, err)
	case c.line == 0:
	case !errors.As(err, &got) || got.Reason != reason || got.Line != c.line || !strings.Contains(got.Message, c.want):
		tb.Errorf("%s\n got %v\nwant %s, line %d: %s", c.Program, err, reason, c.line, c.want)
	}
}
