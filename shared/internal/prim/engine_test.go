package prim

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/liop/liop/shared/internal/quickjs"
)

// reference is each function of the row language, in JavaScript.
const reference = `
const special = {
  neg: (x) => -x, typeof: (x) => typeof x, truthy: (x) => !!x, nullish: (x) => x == null, same: (x, y) => [x].includes(y),
  not: (x) => !x, and: (x, y) => !!(x && y), or: (x, y) => !!(x || y),
  "string.length": (s) => s.length, "string.index": (s, i) => s[i], "date.from": (x) => +new Date(x),
  "string.splitCount": (s, by) => Math.min(256, s.split(by).length), "string.splitAt": (s, by, i) => s.split(by)[i],
  "regexp.test": (s, p, f) => RegExp(p, f).test(s),
  "regexp.group": (s, p, f, i) => { const m = RegExp(p, f).exec(s); return m?.[i] ?? m?.groups?.[i]; },
  "regexp.replace": (s, p, f, to) => s.replace(RegExp(p, f), to),
  "regexp.splitCount": (s, p, f) => Math.min(256, s.split(RegExp(p, f)).length),
  "regexp.splitAt": (s, p, f, i) => s.split(RegExp(p, f))[i],
};
for (const op of "+ - * / % ** & | ^ << >> >>> < <= == ===".split(" ")) special[op] = Function("x", "y", "return x" + op + "y");
function call(name, ...args) {
  const [owner, method] = name.split(".");
  const receiver = {string: "string", regexp: "string", number: "number", date: "number"}[owner];
  if (receiver && typeof args[0] !== receiver && name !== "date.from" && name !== "regexp.test") return;
  if (special[name]) return special[name](...args);
  if (receiver) return (owner === "date" ? new Date(args[0]) : args[0])[method](...args.slice(1));
  return method ? globalThis[owner][method](...args) : globalThis[owner](...args);
}
function show(...args) {
  let v;
  try { v = call(...args); } catch (e) { if (e instanceof SyntaxError) v = "malformed"; }
  return JSON.stringify([typeof v, Object.is(v, -0) ? "-0" : String(v).toWellFormed()]);
}`

type engine struct{ vm *quickjs.VM }

func newEngine(tb testing.TB) engine {
	tb.Helper()
	vm, err := quickjs.New(tb.Context(), 256<<20)
	if err == nil {
		tb.Cleanup(func() { _ = vm.Close() })
		err = vm.Do(tb.Context(), func() { vm.Eval("reference", reference) })
	}
	if err != nil {
		tb.Fatal(err)
	}
	return engine{vm}
}

func literal(v Value) string {
	if v.Type == Text {
		quoted, _ := json.Marshal(v.Str)
		return string(quoted)
	}
	if v.Num == 0 && math.Signbit(v.Num) {
		return "-0"
	}
	return v.ToString()
}

func spell(name string, args []Value) string {
	source := fmt.Sprintf("show(%q", name)
	for _, v := range args {
		source += ", " + literal(v)
	}
	return source + ")"
}

func (e engine) call(tb testing.TB, name string, args []Value) Value {
	tb.Helper()
	var shown string
	if err := e.vm.Do(tb.Context(), func() { shown = e.vm.Text(e.vm.Eval("test", spell(name, args))) }); err != nil {
		tb.Fatal(spell(name, args), err)
	}
	var parts [2]string
	if err := json.Unmarshal([]byte(shown), &parts); err != nil {
		tb.Fatal(err)
	}
	return map[string]Value{
		"undefined": UndefinedValue, "object": NullValue, "boolean": OfBool(parts[1] == "true"),
		"number": OfNumber(OfText(parts[1]).ToNumber()), "string": OfText(parts[1]),
	}[parts[0]]
}

func bind(name string, args ...Value) (Eval, error) {
	constants := make([]*Value, len(args))
	for i := range args {
		constants[i] = &args[i]
	}
	return Find(name).Bind(constants)
}

// lastPlaces is how far a function that JavaScript does not define exactly may be from QuickJS's.
func lastPlaces(name string) float64 {
	switch name = strings.TrimPrefix(name, "Math."); {
	case slices.Contains(strings.Fields("** pow exp log log2 log10 cbrt expm1 log1p"), name):
		return 1
	case slices.Contains(strings.Fields("sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh hypot"), name):
		return 4
	}
	return 0
}

func agree(name string, args []Value, got, want Value) bool {
	switch first := math.Abs(number(args, 0)); {
	case literal(got) == literal(want):
		return true
	case name == "Math.acosh" && number(args, 0) < 1:
		// QuickJS's C library returns a number for some of these.
		return math.IsNaN(got.Num)
	case got.Type != want.Type:
		return false
	case got.Type == Text && len(want.Str) > MaxText:
		return strings.HasPrefix(want.Str, got.Str) && len(got.Str) > MaxText-utf8.UTFMax
	case name == "number.toString" && !isSafeInteger(first) && !slices.Contains([]int{2, 4, 8, 10, 16, 32}, integerOr(args, 1, 10)):
		// The last digits are the engine's choice.
		return math.Abs(readRadix(got.Str, integer(args, 1))-readRadix(want.Str, integer(args, 1))) <= first*1e-13+1e-300 || first > 1e308
	case slices.Contains([]string{"Math.sin", "Math.cos", "Math.tan"}, name) && first >= 1<<40:
		return math.Abs(got.Num-want.Num) < 1e-9*max(1, want.Num*want.Num)
	case name == "parseInt" && math.Abs(want.Num) > maxSafeInteger:
		return math.Abs(got.Num/want.Num-1) < 1e-15
	}
	size := math.Abs(want.Num)
	return got.Num != want.Num && math.Abs(got.Num-want.Num) <= lastPlaces(name)*(math.Nextafter(size, math.Inf(1))-size)
}

func readRadix(s string, radix int) float64 {
	sign, s := cutSign(s)
	whole, fraction, _ := strings.Cut(s, ".")
	x := 0.0
	for _, digit := range slices.Backward([]byte(fraction)) {
		x = (x + float64(digitValue(digit))) / float64(radix)
	}
	return sign * (parseInt(whole, radix) + x)
}

// check compares one call, and returns its value if the function takes such arguments.
func (e engine) check(tb testing.TB, name string, args ...Value) (got Value, bound bool) {
	tb.Helper()
	eval, err := bind(name, args...)
	if err != nil {
		return UndefinedValue, false
	}
	got = eval(args)
	types := make([]Type, len(args))
	for i, v := range args {
		types[i] = v.Type
	}
	for widened := range len(types) + 1 {
		if result := Find(name).Result(types); got.Type&result == 0 {
			tb.Errorf("%s is %s, outside the type %b for %b", spell(name, args), literal(got), result, types)
		}
		if widened < len(types) {
			types[widened] |= Null | Number | Text
		}
	}
	if len(got.Str) > room(args) || !utf8.ValidString(got.Str) {
		tb.Errorf("%s is too long, or not UTF-8", spell(name, args))
	}
	if want := e.call(tb, name, args); !agree(name, args, got, want) {
		tb.Errorf("%.200s is %.90s, want %.90s", spell(name, args), literal(got), literal(want))
	}
	return got, true
}

var (
	awkwardNumbers = []float64{
		math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1), 0.5, -0.5, 1.5, 2.5, -2.5, 0.125, 9.5, 25, 1250, 1.005, 0.49999999999999994,
		0.1, 1e-6, 1e-7, 5e-324, 1e21, 1e300, math.MaxFloat64, 1 << 31, 1 << 32, 1 << 53, -1 << 63, 10, 16, 36, 100, 101, 710, math.Pi, 0.9999999,
		1735689600000, -62198755200000, maxTime, maxTime + 1, 2024,
	}
	awkwardTexts = []string{
		"", " ", " 1 ", "0x10", "-0x10", "0b11", "0o8", "1e3", "1e", ".5", "5.", ".", "-0", "+1", "1_0", "Infinity", "-Infinityx", "inf", "12px", "1", "length",
		"\uFEFF7\u2028", "\u00857", "9007199254740993", "a", "b", "ab", "a,b,,c", ",", "aXbXa", "😀", "a😀b😀", "\uFF5E", "é", "e\u0301", "ΟΔΟΣ", "ß", "İ", "NFD", "NFKC",
		"$&$$", "$`|$'", "$1$0$<", "2024-02-29", "2024-02-29T23:59:59.999+05:30", "2024-03-01 10:20:30", "March 7, 2021 1:05 PM", "null",
	}
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func awkward(r *rand.Rand, kind Type) Value {
	switch n := r.IntN(10); {
	case kind == Text || kind != Number && n < 3:
		return OfText(pick(r, awkwardTexts))
	case kind != Number && n == 3:
		return pick(r, []Value{UndefinedValue, NullValue, True, False})
	}
	return OfNumber(pick(r, []float64{
		pick(r, awkwardNumbers), pick(r, awkwardNumbers), float64(r.IntN(9) - 3), float64(r.IntN(5)),
		float64(r.IntN(4000)-2000) / 16, r.NormFloat64() * math.Pow10(r.IntN(18)-4),
	}))
}

func TestRandomExpressionsAgreeWithQuickJS(t *testing.T) {
	e, r := newEngine(t), rand.New(rand.NewPCG(1, 2))
	// The sandbox replaces QuickJS's localeCompare.
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(functions)), func(name string) bool {
		return name == "string.localeCompare" || strings.HasPrefix(name, "regexp.")
	})
	var expression func(name string, depth int) Value
	expression = func(name string, depth int) Value {
		owner, _, _ := strings.Cut(name, ".")
		args := make([]Value, pick(r, []int{0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 7}))
		for i := range args {
			switch args[i] = awkward(r, Primitive); {
			case depth > 0 && r.IntN(5) == 0:
				args[i] = expression(pick(r, names), depth-1)
			case i == 0 && r.IntN(8) > 0:
				args[i] = awkward(r, map[string]Type{"string": Text, "number": Number, "date": Number}[owner])
			}
		}
		if slices.Contains([]string{"string.repeat", "string.padStart", "string.padEnd"}, name) && number(args, 1) > 5000 && isFinite(args[1].ToNumber()) {
			args[1] = OfNumber(5000)
		}
		if strings.HasPrefix(name, "string.pad") && number(args, 1) > 5000 {
			args[1] = OfNumber(20)
		}
		got, _ := e.check(t, name, args...)
		return got
	}
	for _, name := range names {
		for range 120 {
			expression(name, 2)
		}
	}
}

func jumble(r *rand.Rand, parts []string, most int) string {
	var out strings.Builder
	for range r.IntN(most + 1) {
		out.WriteString(pick(r, parts))
	}
	return out.String()
}

func (e engine) checkPattern(tb testing.TB, s, source, flags string) (accepted bool) {
	tb.Helper()
	args := []Value{OfText(s), OfText(source), OfText(flags)}
	if _, accepted = e.check(tb, "regexp.test", args...); accepted {
		e.check(tb, "regexp.replace", append(args, OfText("<$&|$1|$2|$<n>|$10>"))...)
		e.check(tb, "regexp.group", append(args, OfNumber(1))...)
		e.check(tb, "regexp.splitCount", args...)
		e.check(tb, "regexp.splitAt", append(args, OfNumber(1))...)
	}
	return accepted
}

func TestRandomPatternsAgreeWithQuickJS(t *testing.T) {
	e, r := newEngine(t), rand.New(rand.NewPCG(3, 4))
	parts := strings.Fields(`a a b b k é 😀 . . ^ $ | | * + ? *? {2} {1,2} {0,} ( ) (a|ab) (b*) (?:a|) (?<n>.) ((a)|b) (\s) [a-c] [^a] [^] [] [\w-]
		[\d-a] [😀] [^\W] \d \D \s \S \w \W \b \B \n \x41 \u00e9 \p{Lu} \. \- { ] - \cJ`)
	letters := []string{"a", "a", "b", "b", "A", "K", "\u212A", "ſ", "É", "1", " ", "\u00a0", "\n", "\r", "\u2028", "😀", "-", "."}
	accepted := 0
	for range 2500 {
		if e.checkPattern(t, jumble(r, letters, 6), jumble(r, parts, 5), pick(r, []string{"", "g", "g", "gi", "gm", "gs", "gu", "iu", "gmsu"})) {
			accepted++
		}
	}
	if accepted < 1000 {
		t.Errorf("only %d patterns were accepted", accepted)
	}
}

func TestRandomDatesAgreeWithQuickJS(t *testing.T) {
	e, r := newEngine(t), rand.New(rand.NewPCG(5, 6))
	starts := []string{"", "", "2024", "2024-02", "2023-02-31", "2024-12-01T10:20", "2024-01-05 23:59:59", "+012024-01-01", "1/2/2024", "Tue, 5 Mar 2024 "}
	parts := append(strings.Fields(`- - / , . : T Z +01:00 -0530 +02 00 01 7 12 13 31 32 99 1999 10:20 24:00 :30 .5 .123456 Jan march PM am GMT EST (a) ( x − é`), " ", " ", " ", " ")
	valid := 0
	for range 6000 {
		if got, _ := e.check(t, "Date.parse", OfText(pick(r, starts)+jumble(r, parts, 4))); isFinite(got.Num) {
			valid++
		}
	}
	if valid < 1000 {
		t.Errorf("only %d dates were valid", valid)
	}
}

func FuzzPattern(f *testing.F) {
	e := newEngine(f)
	f.Add("ab-12", `^(?<n>[a-z]+)\b-(\d{1,3})$`, "gi")
	f.Add("a😀\r\n", `[^\s\u0041]*?|.$`, "mu")
	f.Fuzz(func(t *testing.T, s, source, flags string) {
		// QuickJS backtracks, so it is asked only about short texts.
		if len(s) <= 12 && len(source) <= 40 && utf8.ValidString(s+" "+source) {
			e.checkPattern(t, s, source, flags)
		} else if p, err := translate(source, flags); err == nil {
			replacement{"$1", p.names, true}.apply(p.subject(s), p.find, nil)
		}
	})
}

func FuzzDate(f *testing.F) {
	e := newEngine(f)
	f.Add("2024-02-29T23:59:59.999+05:30")
	f.Add("Tue Mar 05 2024 1:02:03 PM GMT-0500 (EST)")
	f.Fuzz(func(t *testing.T, s string) { e.check(t, "Date.parse", OfText(strings.ToValidUTF8(s, "?"))) })
}
