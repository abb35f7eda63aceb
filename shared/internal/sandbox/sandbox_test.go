package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/syntax"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/source"
	"github.com/liop/liop/shared/table"
)

var testLimits = Limits{Time: time.Minute, Fuel: 30e6, FuelPerRow: 1e4, HeapBytes: 32 << 20, ResultBytes: 256 << 10, Nesting: 200}

func hideSecret(_, name string) bool { return name == "secret" }

func load(tb testing.TB, limits Limits, rows *table.Table) *Image {
	tb.Helper()
	img, err := NewPool(1, limits).Load(tb.Context(), rows, hideSecret)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(img.Close)
	return img
}

func smallImage(tb testing.TB, limits Limits) *Image {
	tb.Helper()
	b := table.NewBuilder()
	for _, row := range []string{
		`{"n":2,"text":"a\u0000é😀","tags":["x",null],"at":{"k":1,"secret":"s"},"secret":"s","__proto__":1}`,
		`{"n":null,"tags":null,"at":null}`,
	} {
		if err := b.AppendJSON([]byte(row)); err != nil {
			tb.Fatal(err)
		}
	}
	rows, err := b.Table()
	if err != nil {
		tb.Fatal(err)
	}
	return load(tb, limits, rows)
}

func run(ctx context.Context, img *Image, code string) (Output, error) {
	tree, err := syntax.Parse(code, 0)
	if err != nil {
		return Output{}, err
	}
	return img.Run(ctx, Job{Program: tree, Params: json.RawMessage(`{"k":3}`), Now: time.UnixMilli(1700000000123)})
}

func TestResults(t *testing.T) {
	img := smallImage(t, testLimits)
	for code, want := range map[string]string{
		`return env.records`: `[{"n":2,"text":"a\u0000é😀","tags":["x",null],"at":{"k":1},"__proto__":1},` +
			`{"n":null,"text":null,"tags":null,"at":null,"__proto__":null}]`,
		`function liop_main(env) { return -records.length * env.params.k }`:                                                  `-6`,
		`const records = 1; console.log("x"); return records // end`:                                                         `1`,
		`async function liop_main() { return await 7 }`:                                                                      `7`,
		`const t = Date.now(); for (let i = 0; i < 1e5; i++); return [t, +new Date() - t]`:                                   `[1700000000123,0]`,
		`return [new Date(2020, 5, 1).toISOString(), new Date(0).getHours()]`:                                                `["2020-06-01T00:00:00.000Z",0]`,
		`const f = n => n ? 1 + f(n - 1) : 0; return f(2000)`:                                                                `2000`,
		`return [2n ** 64n, new Set([1]), new Map([["a", 1]]), new Map([[1, 1], ["1", 2]]), new Int8Array(1), [3].values()]`: `["18446744073709551616",[1],{"a":1},[[1,1],["1",2]],[0],[3]]`,
		`return {a: [0, 0 / 0], "b c": 1 / 0}`:                                                                               `{"a":[0,null],"b c":null}` + "|result.a[1] was NaN and is null|" + `result["b c"] was Infinity and is null`,
		`const xs = Array.from({length: 7e4}, (_, i) => i), ys = [], {min} = Math; ys.push(...xs)
		 return [Math.max(-1, ...xs,), min(...xs), Math.max.apply(null, xs), ys.length, [].concat(...xs).length, Math?.max(...[1])]`: `[69999,0,69999,70000,70000,1]`,
		`return [typeof setTimeout, typeof std, typeof os, typeof kit, typeof host]`: `["undefined","undefined","undefined","undefined","undefined"]`,
	} {
		out, err := run(t.Context(), img, code)
		if got := strings.Join(append([]string{string(out.JSON)}, out.Notes...), "|"); err != nil || got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", code, got, err, want)
		}
	}
}

func TestRefusalsLeaveTheWorkerUsable(t *testing.T) {
	img := smallImage(t, testLimits)
	for _, c := range []struct {
		code   string
		reason protocol.Reason
		text   string
	}{
		{"\n\nreturn env.records[1].at.k", protocol.ErrThrown, "line 3: TypeError: cannot read property 'k' of null"},
		{"\nreturn nope", protocol.ErrThrown, "line 2: ReferenceError"},
		{"return env.records[0].secret", protocol.ErrThrown, `line 1: Error: the column "secret" is hidden`},
		{"return env.records[0].at.secret", protocol.ErrThrown, `"secret" is hidden`},
		{"throw null", protocol.ErrThrown, "null"},
		{"throw {toString() { throw 1 }}", protocol.ErrThrown, "threw"},
		{"async function liop_main() { throw new Error('late') }", protocol.ErrThrown, "late"},
		{"return new Promise(() => {})", protocol.ErrThrown, "not settled"},
		{"const a = 1", protocol.ErrThrown, "returned nothing"},
		{"const a = {}; a.a = a; return a", protocol.ErrThrown, "contains itself"},
		{"return (1).toLocaleString('de-DE')", protocol.ErrThrown, "not supported"},
		{"while (1) try { while (1) {} } catch {}", protocol.ErrLimit, "fuel"},
		{`return /^(a+)+$/.test("a".repeat(40) + "!")`, protocol.ErrLimit, "fuel"},
		{`return new Array(1e9) + ""`, protocol.ErrLimit, ""},
		{"const a = new Uint8Array(1e7); for (;;) a.copyWithin(1, 0)", protocol.ErrLimit, "fuel"},
		{"const a = []; for (;;) a.push(new Array(1e5).fill(0))", protocol.ErrLimit, "32 MB"},
		{"return new ArrayBuffer(2e9)", protocol.ErrLimit, "32 MB"},
		{"const f = () => f() + 1; f()", protocol.ErrLimit, "too deep"},
		{`return JSON.parse("[".repeat(1e5) + "]".repeat(1e5))`, protocol.ErrLimit, "nesting"},
		{`return "x".repeat(3e5)`, protocol.ErrLimit, "256 KiB"},
		{`return new Array(1e9)`, protocol.ErrLimit, "256 KiB"},
	} {
		if _, err := run(t.Context(), img, c.code); !errors.Is(err, c.reason) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s\n got %v\nwant %s with %q", c.code, err, c.reason, c.text)
		}
		if out, err := run(t.Context(), img, "return records.length"); err != nil || string(out.JSON) != "2" {
			t.Fatalf("after %s: %s, %v", c.code, out.JSON, err)
		}
	}
}

func TestTimeAndCancellation(t *testing.T) {
	limits := testLimits
	limits.Time, limits.Fuel = 20*time.Millisecond, 1e15
	if _, err := run(t.Context(), smallImage(t, limits), "for (;;);"); !errors.Is(err, protocol.ErrLimit) || !strings.Contains(err.Error(), "20ms") {
		t.Errorf("got %v, want the time limit", err)
	}
	limits.Time = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	img := smallImage(t, limits)
	results := make(chan error)
	var callers sync.WaitGroup
	for range queuePerWorker + 2 {
		callers.Go(func() {
			_, err := run(ctx, img, "for (;;);")
			results <- err
		})
	}
	if err := <-results; !errors.Is(err, protocol.ErrBusy) {
		t.Errorf("past the queue: got %v, want busy", err)
	}
	cancel()
	for range queuePerWorker + 1 {
		if err := <-results; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want cancellation", err)
		}
	}
	callers.Wait()
}

func TestNothingSurvivesACall(t *testing.T) {
	img := smallImage(t, testLimits)
	const code = `const seen = [records[0].n, records.length, Math.mark ?? 0];
		records[0].n = 9; records.pop(); Math.mark = 1; return [seen, Math.random()]`
	replies := map[string]bool{}
	for range 3 {
		out, err := run(t.Context(), img, code)
		if err != nil || !strings.HasPrefix(string(out.JSON), "[[2,2,0],0.") || replies[string(out.JSON)] {
			t.Fatalf("got %s, %v after %v", out.JSON, err, replies)
		}
		replies[string(out.JSON)] = true
	}
}

func TestLocalesAgreeWithV8(t *testing.T) {
	img, v8 := smallImage(t, testLimits), corpus.Baseline(t, corpus.MakeTable(t, "patients", 1))
	for _, code := range []string{
		`const options = [undefined, {maximumFractionDigits: 0}, {minimumFractionDigits: 2}, {maximumFractionDigits: 2}, {useGrouping: false},
		   {style: "percent"}, {style: "percent", maximumFractionDigits: 1}, {style: "currency", currency: "USD"},
		   {style: "currency", currency: "JPY"}, {style: "currency", currency: "EUR", maximumFractionDigits: 0}];
		 const xs = [1234567.891, 0, -0, 1.005, 2.5, -0.0001, 999.9996, 1e21, 1e-7, NaN, -Infinity, 12345678901234567890n];
		 for (let i = 1; i < 60; i++) xs.push(Math.round(Math.sin(i) * 1e9) / 10 ** (i % 12));
		 return options.map(o => xs.map(x => x.toLocaleString("en-US", o) + new Intl.NumberFormat("en", o).format(x)))`,
		`const d = new Date("2025-03-09T23:00:00Z");
		 return [[1e4, null].toLocaleString("en-US"), d.toLocaleDateString("en-US"), [{month: "long"}, {weekday: "short"}, {year: "numeric"}, {day: "numeric"},
		   {month: "short", year: "numeric"}, {month: "long", day: "numeric"}, {weekday: "long", month: "short", day: "numeric", year: "numeric", timeZone: "UTC"}].map(o => d.toLocaleString("en-US", o))]`,
		`const words = ["b", "B", "a", "A", "é", "e", "Z", "a b", "a-b", "ab", "a_b", "10", "9", "item10", "item9", "<=50K", ">50K", "O+", "O-", "/api", "", "Zoë", "$1", "2025-01-02"];
		 for (let c = 32; c < 127; c++) words.push(String.fromCharCode(c));
		 return [undefined, {numeric: true}, {sensitivity: "base"}].map(o => words.toSorted((a, b) => a.localeCompare(b, "en", o)))`,
	} {
		want, err := v8.Run(code)
		if err != nil {
			t.Fatal(err)
		}
		out, err := run(t.Context(), img, code)
		if err == nil {
			err = corpus.Equal(out.JSON, want)
		}
		if err != nil {
			t.Errorf("%.50s: %v", code, err)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	rows, err := source.Load(b.Context(), corpus.MakeTable(b, "patients", 10_000))
	if err != nil {
		b.Fatal(err)
	}
	img := load(b, testLimits, rows)
	for _, program := range append(corpus.Speed(), corpus.Program{ID: "empty", Code: "return 1"}) {
		b.Run(program.ID, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if _, err := run(b.Context(), img, strings.ReplaceAll(program.Code, "$K", fmt.Sprint(20+i%40))); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
