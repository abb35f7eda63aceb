package syntax

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dop251/goja/ast"
	"pgregory.net/rapid"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/syntax/casefile"
	"github.com/liop/liop/shared/protocol"
)

func validPrograms(tb testing.TB) []string {
	modern, err := os.ReadFile("testdata/modern.txt")
	if err != nil {
		tb.Fatal(err)
	}
	programs := strings.Split(string(modern), "\n")
	for _, set := range [][]corpus.Program{corpus.Analyst(), corpus.Disclosure(), corpus.Speed()} {
		for _, p := range set {
			programs = append(programs, p.Code)
		}
	}
	return programs
}

func TestErrors(t *testing.T) {
	for _, c := range casefile.Read(t, "testdata/errors.txt") {
		_, err := Parse(c.Program, 0)
		c.Check(t, err, protocol.ErrInvalid)
	}
}

// Reflection finds every variable in the tree, so a child that Walk forgets shows up.
func TestWalkVisitsEveryVariableInOrder(t *testing.T) {
	for _, program := range validPrograms(t) {
		tree, err := Parse(program, 0)
		if err != nil {
			t.Errorf("%s\n%v", program, err)
			continue
		}
		seen, last := 0, -1
		Walk(tree.Body, func(n ast.Node) bool {
			if id, ok := n.(*ast.Identifier); ok {
				if tree.Offset(id.Idx) <= last {
					t.Errorf("%s\n%s is out of order", program, id.Name)
				}
				seen, last = seen+1, tree.Offset(id.Idx)
			}
			return true
		})
		if want := countVariables(reflect.ValueOf(tree.Body)); seen != want {
			t.Errorf("%s\nvisited %d variables of %d", program, seen, want)
		}
	}
}

func countVariables(v reflect.Value) (n int) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return countVariables(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			n += countVariables(v.Index(i))
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[ast.Identifier]() {
			return 1
		}
		for i := range v.NumField() {
			switch v.Type().Field(i).Name {
			case "DeclarationList", "Label", "Identifier", "Meta", "Property":
			default:
				n += countVariables(v.Field(i))
			}
		}
	}
	return n
}

// In these programs x‹1› and x‹2› are two variables, x‹0› is free, and a ! marks one that is reassigned.
func TestBindings(t *testing.T) {
	mark := regexp.MustCompile(`(\w+)‹(\d)(!?)›`)
	for _, marked := range []string{
		`x‹1›; { var x‹1› = 1; } y‹0›;`,
		`f‹1›(); function f‹1›() { f‹1›; }`,
		`{ f‹1›; function f‹1›() {} } f‹0›;`,
		`let x‹1›; { x‹2›; let x‹2›; } x‹1›;`,
		`for (let i‹1!› = 0; i‹1!› < 1; i‹1!›++) { let i‹2›; } i‹0›;`,
		`let x‹1›; for (const x‹2› of x‹2›) x‹2›; x‹1›;`,
		`for (var k‹1!› in o‹0›); for (var i‹2› = 0;;) { var t‹3!› = 1; }`,
		`try {} catch (e‹1!›) { var e‹1!› = 1; } e‹2›;`,
		`try {} catch ({ a‹1›, b: [c‹2› = a‹1›] }) { c‹2›; } a‹0›;`,
		`let x‹1›; switch (x‹1›) { case x‹2›: break; default: let x‹2›; }`,
		`(function f‹1›() { f‹1›; }); (function f‹2›() { var f‹3›; f‹3›; }); f‹0›;`,
		`class A‹1› extends B‹0› { m() { A‹2›; } [A‹2›] = A‹2›; } A‹1›;`,
		`(class A‹1› { static { var v‹2›; A‹1›; } }); A‹0›; v‹0›;`,
		`let y‹1›; function f(a‹2›, g = () => a‹2› + y‹1›) { var a‹3!›, y‹4›; a‹3!›; }`,
		`function f(a‹1›, b‹2!›) { var a‹1›, b‹2!› = 1; }`,
		`function f‹1!›() {} function f‹1!›() {} var g‹2!› = 1; function g‹2!›() {}`,
		`arguments‹1›; () => arguments‹1›; function f(a = arguments‹2›) { arguments‹2›; }`,
		`let a‹1!›, b‹2!›, c‹3›, r‹4!›; ({ a‹1!›, [c‹3›]: [b‹2!› = c‹3›], ...r‹4!› } = o‹0›); c‹3›.p = 1;`,
		`let a‹1›; x‹0›: ({ a‹1›, a‹0›: 1 }).a‹0›;`,
		`let a‹1!›; for (a‹1!› of []); ((b‹2›, { c‹3› }, ...d‹4›) => b‹2› + c‹3› + d‹4›);`,
		`env‹1›; var env‹1›; (env‹2› => env‹2›);`,
	} {
		tree, err := Parse(mark.ReplaceAllString(marked, "$1"), 0)
		if err != nil {
			t.Errorf("%s\n%v", marked, err)
			continue
		}
		found := map[int]*Binding{}
		Walk(tree.Body, func(n ast.Node) bool {
			if id, ok := n.(*ast.Identifier); ok {
				found[tree.Offset(id.Idx)] = tree.Binding(id)
			}
			return true
		})
		byLabel, labelOf := map[string]*Binding{"0": nil}, map[*Binding]string{nil: "0"}
		for _, m := range mark.FindAllStringSubmatchIndex(marked, -1) {
			b, label := found[len(mark.ReplaceAllString(marked[:m[0]], "$1"))], marked[m[4]:m[5]]
			if _, known := byLabel[label]; !known && labelOf[b] == "" {
				byLabel[label], labelOf[b] = b, label
			}
			if labelOf[b] != label || b != nil && b.Reassigned != (m[7] > m[6]) {
				t.Errorf("%s\n%s is %+v", marked[:m[1]], marked[m[0]:m[1]], b)
			}
		}
	}
}

func TestKindsAndPositions(t *testing.T) {
	tree, err := Parse("var v; let l; const c = 1;\nfunction f() {} class k {}\ntry {} catch (e) {} env; arguments;", 0)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	Walk(tree.Body, func(n ast.Node) bool {
		if id, ok := n.(*ast.Identifier); ok {
			b := tree.Binding(id)
			got = append(got, fmt.Sprint(b.Name, b.Kind, tree.Line(b.Pos), b.Scope == tree.Function))
		}
		return true
	})
	want := []string{
		fmt.Sprint("v", Var, 1, true), fmt.Sprint("l", Let, 1, true), fmt.Sprint("c", Const, 1, true),
		fmt.Sprint("f", Function, 2, true), fmt.Sprint("k", Class, 2, true), fmt.Sprint("e", Catch, 3, false),
		fmt.Sprint("env", Param, 1, true), fmt.Sprint("arguments", Arguments, 1, true),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const largest = 256 << 10

func fill(unit string) string { return strings.Repeat(unit, largest/len(unit)) }

func nestedArrows(depth int) string {
	return strings.Repeat("(a=", depth) + "1" + strings.Repeat(")=>1", depth)
}

func TestDeepProgramsAreRefused(t *testing.T) {
	for _, unit := range []string{
		"(", "[", "{", "`${", "!", "- ", "typeof ", "new ", "a?b:", "a?", "x=>", "a=", "a**", "if(a)", "if(a)\n",
		"if(a)b;else ", "for(;;)", "do ", "l:", "class extends ", "a+", "a.", "a()+", "f(yield);", "9",
	} {
		_, err := Parse(fill(unit)+"a", 0)
		if !errors.Is(err, protocol.ErrLimit) || strings.Contains(err.Error(), "too long to parse") {
			t.Errorf("%q repeated: %v", unit, err)
		}
	}
	if _, err := Parse(nestedArrows(40), 0); err == nil || !strings.Contains(err.Error(), "default parameters") {
		t.Errorf("nested arrow parameters: %v", err)
	}
}

func TestLongFlatProgramsPass(t *testing.T) {
	for _, unit := range []string{
		"a=1;", "a=1\n", "if(a){}", "if(a)b()\n", "a=b?c:d\n", "f(x=>x)\n", "a.b=-1\n", "for(;;){}\n", "++a\n",
		`"(((";`, "/*{{{*/", "//[[[\n", "`(((`;", "x=/[(]/;",
	} {
		if _, err := Parse(strings.Repeat(unit, 2000), 0); err != nil {
			t.Errorf("%q repeated: %v", unit, err)
		}
	}
}

func TestNestingLimitIsExactForBrackets(t *testing.T) {
	pairs := [][2]string{{"(", ")"}, {"[", "]"}, {"f(')',", ")"}, {"`(${", "}`"}, {"[/[(]/,/*(*/", "]"}}
	rapid.Check(t, func(t *rapid.T) {
		nest := rapid.SliceOfN(rapid.SampledFrom(pairs), 2, 200).Draw(t, "nest")
		program := "1"
		for _, pair := range nest {
			program = pair[0] + program + pair[1]
		}
		if _, err := Parse(program, len(nest)); err != nil {
			t.Fatal(err)
		}
		if _, err := Parse(program, len(nest)-1); !errors.Is(err, protocol.ErrLimit) {
			t.Fatalf("one too deep: %v", err)
		}
	})
}

// Without the deadline this parse takes 2⁶⁰ steps.
func TestDeadlineStopsBacktracking(t *testing.T) {
	source := nestedArrows(60)
	if _, late, _ := parseWithin(10*time.Millisecond, source); !late || source != nestedArrows(60) {
		t.Errorf("late = %v, and the caller's text is %q", late, source)
	}
}

// The screen is passed by, since it can mistake a division for a regular expression and miss brackets.
func TestWrapperCannotBeClosed(t *testing.T) {
	for _, body := range []string{"}); x(); (function(){", "}, function(){", "})(function(){", "}.call(function(){"} {
		if f := (&Tree{Source: body}).parse(DefaultNesting); f == nil {
			t.Errorf("%q was accepted", body)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, program := range validPrograms(f)[:40] {
		f.Add(program)
	}
	f.Fuzz(func(t *testing.T, body string) {
		tree, err := Parse(body, 0)
		if err != nil {
			var refusal *protocol.Refusal
			if !errors.As(err, &refusal) || refusal.Line < 1 || refusal.Line > LineAt(body, len(body)) {
				t.Fatalf("bad refusal: %v", err)
			}
			return
		}
		Walk(tree.Body, func(n ast.Node) bool {
			if id, ok := n.(*ast.Identifier); ok {
				if b := tree.Binding(id); b != nil && b.Name != id.Name.String() {
					t.Fatalf("%s is bound to %s", id.Name, b.Name)
				}
			}
			return true
		})
	})
}

func benchmarkParse(b *testing.B, program string) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(program, 0); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkParseThreeLines(b *testing.B) {
	benchmarkParse(b, `const records = env.records;
const total = records.reduce((sum, p) => sum + p.age, 0);
return { count: records.length, mean: Number((total / records.length).toFixed(1)) };`)
}

func BenchmarkParseLargest(b *testing.B) { benchmarkParse(b, fill("f((a)=>a+1);")) }
