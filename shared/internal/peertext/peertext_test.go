package peertext

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestExamples(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{Block("a\x1b[2J\u202eb\r\n\tc", 99), "a[2Jb\n\tc"},
		{Block("ééééé", 8), "éé..."},
		{Line(" a\n\tb ", 99), "a b"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add("a\xff\x00\n\u2028é", uint8(5))
	f.Add("abc", uint8(1))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		line := Line(text, int(limit))
		if len(line) > int(limit) || !utf8.ValidString(line) || strings.ContainsFunc(line, Hidden) || strings.Contains(line, "\n") {
			t.Errorf("Line(%q, %d) = %q", text, limit, line)
		}
	})
}
