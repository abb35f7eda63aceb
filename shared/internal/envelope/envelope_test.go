package envelope

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/protocol"
)

// ticks lets a raw string hold backticks, as ~.
func ticks(s string) string { return strings.ReplaceAll(s, "~", "`") }

// wrappings are the ways in which a payload may surround BODY.
var wrappings = []string{
	"BODY",
	"\ufeff\n\n  BODY\n",
	"@LIOP{wasi_v1}\nBODY\n@END",
	"@LIOP{wasi_v1,Task}\r\nBODY\r\n@END\r\n",
	"  @LIOP { wasi_v1 , Task }\n    BODY\n  @END",
	"@LIOP{wasi_v1,Task}BODY @END",
	"Here's the code:\n@LIOP{wasi_v1}\nBODY\n@END\nThat's all.",
	"It's @LIOP{wasi_v1} BODY @END isn't it",
	"I use @LIOP{wasi_v1} and so on:\n\n@LIOP{wasi_v1,Task}\nBODY\n@END",
	"~~~\n@LIOP{wasi_v1}\nBODY\n@END\n~~~",
	"Run this:\n~~~javascript\n@LIOP{wasi_v1}\nBODY\n@END\n~~~\nIt's done.",
	"@LIOP{wasi_v1}\n~~~js\nBODY\n~~~\n@END",
	"~~~\n@LIOP{wasi_v1}\nBODY\n~~~\n@END",
	"@LIOP{wasi_v1}\nHere's the code:\n~~~js\r\nBODY\r\n~~~\nIt's short.\n@END",
	"~~~js\nBODY\n~~~",
	"Here's the code:\n\n~~~~\nBODY\n~~~~\nIt's done.",
}

var awkwardBodies = []string{
	`return "@END";`,
	`return '@LIOP{wasi_v1}' + "@END";`,
	"// @END\nreturn 1;",
	"/*\n@END\n@LIOP{wasi_v1}\n*/ return 1;",
	ticks("return ~\n@LIOP{wasi_v1}\n${1}\n@END\n~;"),
	`return /@END'/.test("a") / 2;`,
	ticks(`return "~~~js";`),
}

func checkWrapping(t rapid.TB, wrapping, body string) {
	before, after, _ := strings.Cut(ticks(wrapping), "BODY")
	want := Program{Body: body, Line: 1 + strings.Count(before, "\n")}
	if strings.Contains(before, "Task") {
		want.Name = "Task"
	}
	if got, err := Parse(before + body + after); err != nil || got != want {
		t.Errorf("%q\n got %+v, %v\nwant %+v", before+body+after, got, err, want)
	}
}

func TestMarksInStringsAndComments(t *testing.T) {
	for _, wrapping := range wrappings {
		for _, body := range awkwardBodies {
			checkWrapping(t, wrapping, body)
		}
	}
}

func TestAnyWrappingGivesTheSameBody(t *testing.T) {
	programs := corpus.Analyst()
	rapid.Check(t, func(t *rapid.T) {
		code := rapid.SampledFrom(programs).Draw(t, "program").Code
		checkWrapping(t, rapid.SampledFrom(wrappings).Draw(t, "wrapping"), strings.TrimSpace(code))
	})
}

// A broken program is still found, so that the caller hears of the syntax error.
func TestHiddenEnd(t *testing.T) {
	checkWrapping(t, "@LIOP{wasi_v1} BODY @END", "return 1; // one")
	checkWrapping(t, "@LIOP{wasi_v1} BODY @END", `return "a;`)
	checkWrapping(t, "@LIOP{wasi_v1}\nBODY\n@END", "return `a;")
	checkWrapping(t, "BODY", `return "@LIOP{wasi_v1}" +;`)
	checkWrapping(t, "~@LIOP{wasi_v1} BODY @END~", "return 1;")
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ payload, want string }{
		{"", "line 1: the program is empty"},
		{"\n@LIOP{wasi_v1}\n \n@END", "line 2: the program is empty"},
		{"~~~js\n~~~", "line 2: the program is empty"},
		{"\n@LIOP{wasi_v1}\nreturn 1;", "line 2: the envelope has no @END; add"},
		{"@LIOP{wasi_v1}\nreturn '@END';", "line 1: the envelope has no @END"},
		{"@LIOP{wasi_v1}\nreturn ~\n@END\n~;", "line 1: the envelope has no @END"},
		{"~~~\n@LIOP{wasi_v1}\nreturn 1;\n~~~", "line 2: the envelope has no @END"},
		{"@LIOP{python,A}\nreturn 1\n@END", `line 1: unknown target "python"; write @LIOP{wasi_v1`},
		{"@LIOP{wasi_v1\nreturn 1\n@END", "line 1: the header is malformed"},
		{"@LIOP\nreturn 1\n@END", "line 1: the header is malformed"},
		{"return 1;\n@END", "line 2: @END has no header"},
		{"@LIOP{wasi_v1}\n1\n@END\n@LIOP{wasi_v1}\n2\n@END", "line 4: the payload has two envelopes"},
		{"@LIOP{wasi_v1}\n1\n@LIOP{wasi_v1}\n2\n@END", "line 3: the payload has two envelopes"},
		{"a @LIOP{wasi_v1} 1 @END\n@LIOP{wasi_v1} 2 @END", "line 2: the payload has two envelopes"},
		{"~~~js\n1\n~~~\nor\n~~~js\n2\n~~~", "line 5: the payload has two code blocks"},
		{"const a = 1;\n@LIOP{wasi_v1}\n@END", "line 2: the program is empty"},
	} {
		_, err := Parse(ticks(c.payload))
		if !errors.Is(err, protocol.ErrInvalid) || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q\n got %v\nwant %s", c.payload, err, c.want)
		}
	}
}

func TestImageID(t *testing.T) {
	// The SHA-256 of "abc", from FIPS 180.
	const want = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	if p, err := Parse("@LIOP{wasi_v1,Task}\n abc \n@END"); err != nil || p.ImageID() != want {
		t.Errorf("got %s, %v", p.ImageID(), err)
	}
}

func FuzzParse(f *testing.F) {
	for i, wrapping := range wrappings {
		f.Add(strings.Replace(ticks(wrapping), "BODY", awkwardBodies[i%len(awkwardBodies)], 1))
	}
	f.Fuzz(func(t *testing.T, payload string) {
		lines := strings.SplitAfter(payload, "\n")
		p, err := Parse(payload)
		if err != nil {
			var refusal *protocol.Refusal
			if !errors.As(err, &refusal) || refusal.Line < 1 || refusal.Line > len(lines) {
				t.Fatalf("bad refusal: %v", err)
			}
			return
		}
		at := strings.Index(strings.Join(lines[p.Line-1:], ""), p.Body)
		if p.Body == "" || p.Body != strings.TrimSpace(p.Body) || at < 0 || at >= len(lines[p.Line-1]) {
			t.Fatalf("body %q does not start on line %d", p.Body, p.Line)
		}
	})
}
