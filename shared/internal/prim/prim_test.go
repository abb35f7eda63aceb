package prim

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/liop/liop/shared/internal/collation"
)

func call(tb testing.TB, name string, args ...Value) Value {
	tb.Helper()
	eval, err := bind(name, args...)
	if err != nil {
		tb.Fatal(err)
	}
	return eval(args)
}

func TestPowersAndTheirLogarithmsAreExact(t *testing.T) {
	for n := -300; n <= 308; n++ {
		power, _ := strconv.ParseFloat("1e"+strconv.Itoa(n), 64)
		if got := call(t, "Math.log10", OfNumber(power)); got != ofInt(n) {
			t.Errorf("log10(1e%d) is %v", n, got.Num)
		}
		// 1e23 lies exactly between two numbers.
		if got := call(t, "**", ofInt(10), ofInt(n)); got.Num != power && n != 23 {
			t.Errorf("10 ** %d is %v", n, got.Num)
		}
	}
	for n := -1074; n <= 1023; n++ {
		if power := call(t, "**", ofInt(2), ofInt(n)); power.Num != math.Ldexp(1, n) || call(t, "Math.log2", power) != ofInt(n) {
			t.Errorf("2 ** %d is %v", n, power.Num)
		}
	}
}

func TestResultTypesAreTight(t *testing.T) {
	for _, c := range []struct {
		name string
		args []Type
		want Type
	}{
		{"+", []Type{Number | Null, Number}, Number},
		{"+", []Type{Primitive, Text}, Text},
		{"+", []Type{Text | Null, Number}, Text | Number},
		{"string.slice", []Type{Text, Number}, Text},
		{"string.slice", []Type{Text | Null}, Text | Undefined},
		{"string.slice", []Type{Number}, Undefined},
		{"string.index", []Type{Text, Number}, Text | Undefined},
		{"number.toString", []Type{Number}, Text},
	} {
		if got := Find(c.name).Result(c.args); got != c.want {
			t.Errorf("%s of %b is %b, want %b", c.name, c.args, got, c.want)
		}
	}
}

func TestEveryFunctionIsTotalAndBounded(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	extremes := []Value{OfText(strings.Repeat("ß", 3000)), OfText(strings.Repeat("$'", 500)), OfText("a\xff\xf0\x9f"), OfText(""), OfNumber(1e18), OfNumber(-1e18)}
	for name := range functions {
		for range 60 {
			args := make([]Value, r.IntN(5))
			for i := range args {
				args[i] = pick(r, []Value{pick(r, extremes), awkward(r, Primitive)})
			}
			if eval, err := bind(name, args...); err == nil && (len(eval(args).Str) > room(args) || eval(nil).Type == 0) {
				t.Errorf("%.100s is too long", spell(name, args))
			}
		}
	}
	if got := call(t, "string.splitCount", extremes[0], OfText("ß")); got != ofInt(maxPieces) {
		t.Errorf("a long split has %v pieces", got.Num)
	}
}

func TestOrders(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	for range 5000 {
		a, b := awkward(r, Primitive), awkward(r, Primitive)
		if got := Compare(a, b); got != -Compare(b, a) || (got == 0) != (a.Key() == b.Key()) {
			t.Fatalf("Compare(%v, %v) is %d", a, b, got)
		}
		if got := CompareText(a.Str, b.Str); got != slices.Compare(utf16.Encode([]rune(a.Str)), utf16.Encode([]rune(b.Str))) {
			t.Fatalf("CompareText(%q, %q) is %d", a.Str, b.Str, got)
		}
	}
	a, b := OfText("item10"), OfText("Item9")
	if call(t, "string.localeCompare", a, b) != ofInt(-1) || call(t, "string.localeCompare", a, b, ofInt(int(collation.Numeric))) != ofInt(1) {
		t.Error("localeCompare does not heed its options")
	}
}

func TestRefusedPatternsSayWhatToWrite(t *testing.T) {
	for source, want := range map[string]string{
		`(a)\1`: "compare them", `(?<n>a)\k<n>`: "compare them", `a(?=b)`: "separate tests", `(?<!a)b`: "separate tests",
		`(a{30}){30}`: "smaller counts", strings.Repeat("(", 2000): "smaller counts", `(a`: "malformed", `(a*)*`: "(a+)?", `((a)|b)+`: "(?:...)",
	} {
		if _, err := bind("regexp.group", OfText(""), OfText(source), OfText("")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", source, err, want)
		}
	}
	if _, err := Find("regexp.test").Bind(make([]*Value, 3)); err == nil {
		t.Error("a pattern from a row was accepted")
	}
}

func TestBindDoesNotAllocate(t *testing.T) {
	constants := make([]*Value, 2)
	for name, f := range functions {
		if !strings.HasPrefix(name, "regexp.") && testing.AllocsPerRun(5, func() { _, _ = f.Bind(constants) }) > 0 {
			t.Errorf("%s allocates", name)
		}
	}
}

// BenchmarkCall reports each call's time beside the estimate that its Func gives.
func BenchmarkCall(b *testing.B) {
	x, y, s := OfNumber(1234.56), ofInt(2), OfText("The quick brown fox, 1234 times.")
	for name, args := range map[string][]Value{
		"+": {x, y}, "<": {x, y}, "===": {s, s}, "%": {x, y}, "**": {x, OfNumber(1.5)}, "Math.floor": {x}, "Math.log10": {x}, "Math.sin": {x}, "String": {x},
		"number.toFixed": {x, y}, "string.slice": {s, y, ofInt(7)}, "string.includes": {s, OfText("fox")}, "string.toLowerCase": {s},
		"string.splitAt": {s, OfText(" "), y}, "string.replaceAll": {s, OfText(" "), OfText("-")}, "string.localeCompare": {s, OfText("The quick")},
		"Date.parse": {OfText("2024-02-29T23:59:59.999Z")}, "date.getMonth": {x}, "date.toISOString": {x},
		"regexp.test": {s, OfText(`\d+ t`)}, "regexp.replace": {s, OfText(`\s+`), OfText("g"), OfText("-")},
	} {
		b.Run(name, func(b *testing.B) {
			eval, _ := bind(name, args...)
			for b.Loop() {
				eval(args)
			}
			estimate := Find(name).Cost
			for _, v := range args {
				estimate += Find(name).CostPerByte * len(v.Str)
			}
			b.ReportMetric(float64(estimate), "estimate")
		})
	}
}
