package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
)

// casePrelude is the first line of each program, so that a case is its second.
const casePrelude = "const R = env.records, sum = xs => xs.reduce((a, b) => a + b, 0);\n"

// A liftCase is a line of testdata/lifted.txt, which explains the marks.
type liftCase struct {
	line                       int
	table, mark, message, code string
}

func readLiftCases(tb testing.TB) (cases []liftCase) {
	tb.Helper()
	syntax, table := regexp.MustCompile(`^(table|lifts|either|refused)(?:\[(.+?)\])? (.+)$`), ""
	for i, line := range strings.Split(string(must(os.ReadFile("testdata/lifted.txt"))(tb)), "\n") {
		switch parts := syntax.FindStringSubmatch(line); {
		case line == "" || line[0] == '#':
		case parts == nil || (parts[1] == "refused") != (parts[2] != ""):
			tb.Fatalf("lifted.txt:%d is not a case", i+1)
		case parts[1] == "table":
			table = parts[3]
		default:
			cases = append(cases, liftCase{i + 1, table, parts[1], parts[2], parts[3]})
		}
	}
	return cases
}

// serveEverything serves a file as an exact table that withholds nothing.
func serveEverything(tb testing.TB, path string) *server.Server {
	tb.Helper()
	s, _ := serve(tb, &server.Options{ThrowawayLedger: true}, must(source.Load(tb.Context(), path))(tb), server.TableOptions{Policy: server.Exact, MinGroup: 1})
	return s
}

// isFault reports whether an error is the lifter's own, and not a refusal of the program.
func isFault(err error) bool {
	_, refused := errors.AsType[*protocol.Refusal](err)
	return err != nil && (!refused || strings.Contains(err.Error(), "not supported (") || strings.Contains(err.Error(), "internal error"))
}

func (c liftCase) check(got json.RawMessage, err error, v8 *corpus.V8) error {
	// The baseline's rows are shared between calls, so each program gets a copy.
	want, thrown := v8.Run("env.records = JSON.parse(JSON.stringify(env.records));" + casePrelude + c.code)
	refusal, refused := errors.AsType[*protocol.Refusal](err)
	switch {
	case thrown != nil:
		return fmt.Errorf("the case fails in V8: %w", thrown)
	case isFault(err):
		return fmt.Errorf("fault: %w", err)
	case !refused:
		if err := corpus.Equal(got, want); err != nil {
			return fmt.Errorf("wrong answer: %.200w", err)
		} else if c.mark == "refused" {
			return errors.New("it lifts, and is marked as refused")
		}
	case refusal.Line == 0:
		return fmt.Errorf("refusal without a line: %w", err)
	case c.mark == "lifts" || refusal.Reason == protocol.ErrThrown || !strings.Contains(refusal.Message, c.message):
		return fmt.Errorf("unexpected refusal: %w", err)
	}
	return nil
}

func TestLanguageCasesLiftOrAreRefused(t *testing.T) {
	byTable := map[string][]liftCase{}
	for _, c := range readLiftCases(t) {
		byTable[c.table] = append(byTable[c.table], c)
	}
	for name, cases := range byTable {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := corpus.MakeTable(t, name, 2000)
			s, v8 := serveEverything(t, path), corpus.Baseline(t, path)
			for _, c := range cases {
				answer, err := ask(t.Context(), s, casePrelude+c.code)
				if err := c.check(answer.Result, err, v8); err != nil {
					t.Errorf("lifted.txt:%d: %v\n%s", c.line, err, c.code)
				}
			}
		})
	}
}

// rowGrammar gives expressions over a patient r that never throw: Numbers, Strings,
// Booleans, Lists of strings, and Any primitive. Each kind has leaves, then forms.
var rowGrammar = map[string][2]string{
	"N": {"r.age ; r.riskScore ; (r.bmi ?? 0) ; 0 ; 1 ; 2 ; (-3) ; 0.5 ; 50 ; r.medications.length",
		"(@N + @N) ; (@A - @N) ; (@N * @A) ; (@N / @N) ; (@N % @N) ; (-@A) ; (+@A) ; (@A | 0) ; (@N & @N) ; (@N >> 1) ; (@N >>> 28) ; (~@A) ; (@N ** 2) ; " +
			"Math.floor(@A) ; Math.round(@N) ; Math.ceil(@N) ; Math.trunc(@N) ; Math.abs(@A) ; Math.sign(@N) ; Math.sqrt(@N) ; Math.min(@A, @N) ; Math.max(@N, @A) ; " +
			"parseInt(@A) ; parseFloat(@S) ; @S.length ; @S.indexOf(@S) ; @S.charCodeAt(@N) ; @L.length ; @L.indexOf(@S) ; new Set(@L).size ; (@B ? @N : @N) ; " +
			"@L.reduce((a, x) => a + x.length, @N) ; @L.findIndex(x => x > @S) ; Math.max(...@L.map(x => x.length)) ; (@N || @N) ; (@N && @N)"},
	"S": {"r.sex ; r.condition ; r.bloodType ; r.lastVisit ; '' ; 'A' ; 'in' ; '12'",
		"(@S + @A) ; `${@A}-${@A}` ; String(@A) ; (typeof @A) ; @S.toLowerCase() ; @S.toUpperCase() ; @S.trim() ; @S.slice(@N) ; @S.slice(@N, @N) ; " +
			"@S.substring(@N, @N) ; @S.charAt(@N) ; @S.padStart(5, @S) ; @S.replace('a', @S) ; @S.replace(/[aeiou]/g, '') ; @N.toFixed(1) ; @L.join('/') ; " +
			"(@B ? @S : @S) ; (@S || @S) ; (@L[0] ?? @S)"},
	"B": {"r.smoker ; true ; false ; (r.age > 50) ; (r.bmi === null)",
		"(@A < @A) ; (@A >= @A) ; (@N <= @N) ; (@N > @N) ; (@A === @A) ; (@A == @A) ; (@A !== @A) ; (@A != null) ; (!@A) ; (@B && @B) ; (@B || @B) ; isNaN(@A) ; " +
			"Number.isInteger(@A) ; Number.isFinite(@A) ; @S.includes(@S) ; @S.startsWith(@S) ; @L.includes(@A) ; @L.some(x => x < @S) ; @L.every(x => x.length > @N)"},
	"L": {"r.medications ; r.medications ; r.condition.split(' ') ; ['b', 'A']",
		"@L.filter(x => x.length > @N) ; @L.filter((x, i) => i > 0) ; @L.map(x => x.slice(0, 2)) ; @L.map((x, i) => x + i) ; @L.slice(@N) ; @L.slice(0, @N) ; " +
			"@L.toSorted() ; @L.toSorted((a, b) => b.length - a.length) ; @L.toReversed() ; [...new Set(@L)] ; [@S, @S] ; @L.concat(@S) ; (@B ? @L : @L)"},
	"A": {"r.bmi ; r.bmi ; r.age ; r.sex ; r.smoker ; null ; undefined ; r.medications[1]",
		"@N ; @N ; @S ; @B ; (@A ?? @A) ; (@A || @A) ; (@A && @A) ; (@A + @A) ; (@B ? @A : @A) ; @L.at(@N) ; @L[@N] ; @L.find(x => x > @S) ; @S[@N] ; r.bmi?.toFixed(0)"},
}

var grammarSlot = regexp.MustCompile(`@[NSBLA]`)

func drawRowExpression(t *rapid.T, kind string, depth int) string {
	choices := rowGrammar[kind][min(depth, 1)]
	form := rapid.SampledFrom(strings.Split(choices, " ; ")).Draw(t, kind)
	return "(" + grammarSlot.ReplaceAllStringFunc(form, func(slot string) string {
		return drawRowExpression(t, slot[1:], max(0, depth-rapid.IntRange(1, 2).Draw(t, "shallower")))
	}) + ")"
}

func TestRowExpressionsAreTheSameUnderExactAndOpen(t *testing.T) {
	t.Parallel()
	path := corpus.MakeTable(t, "patients", 100)
	exact := serveEverything(t, path)
	plain, _ := serve(t, nil, must(source.Load(t.Context(), path))(t), open)
	programs := rapid.Custom(func(t *rapid.T) string {
		if rapid.Bool().Draw(t, "summed") {
			// Sums of whole numbers do not depend on their order.
			return "let s = 0; for (const r of env.records) { const x = " + drawRowExpression(t, "N", 3) + "; if (Math.abs(x) < 1e9) s += Math.round(x * 100) } return s"
		}
		key := drawRowExpression(t, rapid.SampledFrom([]string{"A", "S", "B", "N"}).Draw(t, "kind"), 3)
		return "const g = {}; for (const r of env.records) { const k = " + key + "; g[k] = (g[k] || 0) + 1 } return Object.entries(g)"
	})
	const runs = 400
	refused := 0
	for seed := range runs {
		code := programs.Example(seed)
		want := must(ask(t.Context(), plain, code))(t)
		got, err := ask(t.Context(), exact, code)
		if err == nil {
			err = corpus.Equal(got.Result, want.Result)
		} else if !isFault(err) {
			refused++
			t.Logf("seed %d: %v\n%s", seed, err, code)
			continue
		}
		if err != nil {
			t.Errorf("seed %d differs: %.200s\n%s", seed, err, code)
		}
	}
	if refused*10 > runs {
		t.Errorf("%d of %d expressions were refused, want at most a tenth", refused, runs)
	}
}

func FuzzNoProgramBreaksTheLifter(f *testing.F) {
	for i, c := range readLiftCases(f) {
		if c.table == "patients" && i%4 == 0 {
			f.Add(c.code)
		}
	}
	s := serveEverything(f, corpus.MakeTable(f, "patients", 50))
	f.Fuzz(func(t *testing.T, code string) {
		if _, err := ask(t.Context(), s, casePrelude+code); isFault(err) {
			t.Fatal(err)
		}
	})
}
