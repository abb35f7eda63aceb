package table_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/liop/liop/shared/table"
)

func fromJSON(rows ...string) (*table.Table, error) {
	b := table.NewBuilder()
	for _, row := range rows {
		if err := b.AppendJSON([]byte(row)); err != nil {
			return nil, err
		}
	}
	return b.Table()
}

func ExampleFrom() {
	type payment struct {
		Date   time.Time `json:"date"`
		Amount float64   `json:"amount"`
	}
	type account struct {
		Kind     string    `json:"kind"`
		PIN      int       `json:"-"`
		Payments []payment `json:"payments"`
	}
	day := time.Date(2025, 1, 2, 0, 0, 0, 0, time.UTC)
	accounts, err := table.From([]account{{"Savings", 1, []payment{{day, 9.5}, {day, math.NaN()}}}, {Kind: "Checking"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(accounts.Column("payments").Type())
	fmt.Println(accounts.Row(0))
	fmt.Println(accounts.Row(1))
	// Output:
	// list of {date: string, amount: number}
	// map[kind:Savings payments:[map[amount:9.5 date:2025-01-02T00:00:00Z] map[amount:<nil> date:2025-01-02T00:00:00Z]]]
	// map[kind:Checking payments:[]]
}

func TestFromMaps(t *testing.T) {
	got, err := table.From([]map[string]any{{"b": math.Inf(1), "a": 1}, {"b": 2.5}})
	if err != nil {
		t.Fatal(err)
	}
	if s := fmt.Sprint(got.Columns()[0].Name(), got.Row(0), got.Row(1)); s != "amap[a:1 b:<nil>] map[a:<nil> b:2.5]" {
		t.Error(s)
	}
	if _, err := table.From([]any{map[string]any{}, make(chan int)}); err == nil || !strings.HasPrefix(err.Error(), "row 2") {
		t.Errorf("a channel gave %v", err)
	}
}

func TestStorage(t *testing.T) {
	got, err := fromJSON(`{"s":"b","n":-0.0,"t":true,"z":null,"l":[1,2]}`, `{"s":"","n":0}`, `{"s":"b","n":1e999,"t":false,"l":[3]}`)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"s": "string [1 2 1] 3 false", "n": "number [1 1 0] 2 true", "t": "boolean [2 0 1] 3 true", "z": "string [0 0 0] 1 true"} {
		c := got.Column(name)
		if s := fmt.Sprintf("%v %d %d %v", c.Kind(), c.Codes().U8, c.Cardinality(), c.HasNulls()); s != want {
			t.Errorf("%s: got %s, want %s", name, s, want)
		}
	}
	if list := got.Column("l"); !slices.Equal(list.Offsets(), []uint32{0, 2, 2, 3}) || !list.IsNull(1) || list.Coded() {
		t.Errorf("list offsets %v", list.Offsets())
	}
	if rest := got.Without("s", "other"); rest.Column("s") != nil || rest.Column("n") != got.Column("n") || rest.Len() != 3 || len(got.Columns()) != 5 {
		t.Error("Without must drop one column, share the rest and leave the original whole")
	}
}

func TestCodesAreNarrowest(t *testing.T) {
	for distinct, width := range map[int]int{255: 1, 256: 2, 65535: 2, 65536: 4} {
		b := table.NewBuilder()
		text, number := b.Column("text"), b.Column("number")
		_ = b.EndRow() // a null, before the kinds are known
		for i := range 2 * distinct {
			text.Text(strconv.Itoa(i % distinct))
			number.Number(float64(i % distinct))
			_ = b.EndRow()
		}
		_ = b.EndRow()
		got, err := b.Table()
		if err != nil {
			t.Fatal(err)
		}
		texts, numbers := got.Column("text"), got.Column("number")
		if c := texts.Codes(); len(c.U8)+2*len(c.U16)+4*len(c.U32) != width*got.Len() || texts.Cardinality() != distinct+1 {
			t.Errorf("%d values: want %d-byte codes, and got cardinality %d", distinct, width, texts.Cardinality())
		}
		if coded := width < 4; numbers.Coded() != coded || (numbers.Numbers() == nil) != coded {
			t.Errorf("%d numbers: coded is %v", distinct, numbers.Coded())
		}
		if !numbers.IsNull(0) || !math.IsNaN(numbers.Number(got.Len()-1)) {
			t.Errorf("%d numbers: lost a null", distinct)
		}
		for i := range 2 * distinct {
			if texts.Text(i+1) != strconv.Itoa(i%distinct) || numbers.Number(i+1) != float64(i%distinct) {
				t.Fatalf("%d values: row %d is %v", distinct, i+1, got.Row(i+1))
			}
		}
	}
}

func TestBadRows(t *testing.T) {
	wide := make([]string, table.MaxColumns+1)
	for i := range wide {
		wide[i] = fmt.Sprintf(`"k%d":1`, i)
	}
	for _, c := range []struct{ second, want string }{
		{`{"a":"x"}`, `row 2, column "a": this value is of type string but earlier ones are of type number`},
		{`{"a":{"b":1}}`, `column "a": this value is of type object`},
		{`{"a":[]}`, `column "a": this value is of type list`},
		{`{"l":[{"x":1},{"x":true}]}`, `column "l[].x"`},
		{`{"a":1,"\u0061":null}`, "two values"},
		{`{"o":{"x":1},"o":{"x":2}}`, "two values"},
		{`{"a":1} {}`, "more after"},
		{`{"a":1,}`, "bad JSON"},
		{`{"a":`, "not closed"},
		{`[1]`, "not an object"},
		{`{"d":` + strings.Repeat("[", 1e6), "nests over"},
		{strings.Repeat(`{"d":`, 1e5), "nests over"},
		{"{" + strings.Join(wide, ",") + "}", "at most 4096 columns"},
	} {
		_, err := fromJSON(`{"a":100000000000000000000}`, c.second)
		var row *table.RowError
		if !errors.As(err, &row) || row.Row != 2 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40s: got %v, want %q", c.second, err, c.want)
		}
	}
}

func TestBuilderMisuse(t *testing.T) {
	for want, misuse := range map[string]func(*table.Builder){
		"call EndRow":    func(b *table.Builder) { b.Column("a").Number(1) },
		"call EndList":   func(b *table.Builder) { b.Column("a").Items().Number(1); _ = b.EndRow() },
		"UTF-8":          func(b *table.Builder) { b.Column("a").Text("\xff") },
		"made its table": func(b *table.Builder) { _, _ = b.Table() },
	} {
		b := table.NewBuilder()
		misuse(b)
		if _, err := b.Table(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAppendJSONDoesNotAllocate(t *testing.T) {
	b, row := table.NewBuilder(), []byte(`{"s":"a\nb","n":1.25,"l":[{"ok":true}],"z":null}`)
	if n := testing.AllocsPerRun(1000, func() { _ = b.AppendJSON(row) }); n != 0 {
		t.Errorf("%v allocations a row", n)
	}
}

// values draws a type, and returns a generator of its values and nulls.
func values(t *rapid.T, depth int) *rapid.Generator[any] {
	var g *rapid.Generator[any]
	switch rapid.IntRange(0, 2+2*min(depth, 1)).Draw(t, "kind") {
	case 0:
		g = rapid.Float64().AsAny()
	case 1:
		g = rapid.Bool().AsAny()
	case 2:
		g = rapid.String().AsAny()
	case 3:
		g = rapid.SliceOfN(values(t, depth-1), 0, 3).AsAny()
	default:
		g = objects(t, depth-1).AsAny()
	}
	return rapid.OneOf(g, g, rapid.Just[any](nil))
}

func objects(t *rapid.T, depth int) *rapid.Generator[map[string]any] {
	a, b := values(t, depth), values(t, depth)
	return rapid.Custom(func(t *rapid.T) map[string]any {
		return withoutNulls(map[string]any{"a": a.Draw(t, "a"), "b": b.Draw(t, "b")}).(map[string]any)
	})
}

// withoutNulls drops null keys, which a table does not tell from missing ones.
func withoutNulls(value any) any {
	switch v := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for key, field := range v {
			if field != nil {
				kept[key] = withoutNulls(field)
			}
		}
		return kept
	case []any:
		items := []any{}
		for _, item := range v {
			items = append(items, withoutNulls(item))
		}
		return items
	}
	return value
}

func TestRowsSurvive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(objects(t, 3), 0, 12).Draw(t, "rows")
		got, err := table.From(rows)
		if err != nil || got.Len() != len(rows) {
			t.Fatal(got, err)
		}
		for i, want := range rows {
			if row := withoutNulls(got.Row(i)); !reflect.DeepEqual(row, want) {
				t.Fatalf("row %d: got %v, want %v", i, row, want)
			}
		}
	})
}

func FuzzAppendJSON(f *testing.F) {
	f.Add(`{"a":[{"b":1.5},null],"c":"\u00e9"}`, `{"c":null,"d":{"e":true}}`)
	f.Fuzz(func(t *testing.T, first, second string) {
		got, err := fromJSON(first, second)
		if err != nil {
			return
		}
		for i, row := range []string{first, second} {
			var want any
			var outOfRange *json.UnmarshalTypeError
			if err := json.Unmarshal([]byte(row), &want); errors.As(err, &outOfRange) {
				continue
			} else if err != nil {
				t.Fatalf("accepted %q: %v", row, err)
			}
			if !reflect.DeepEqual(withoutNulls(got.Row(i)), withoutNulls(want)) {
				t.Fatalf("%q reads as %v", row, got.Row(i))
			}
		}
	})
}
