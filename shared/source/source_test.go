package source

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/table"
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, path string) *table.Table {
	t.Helper()
	loaded, err := Load(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func encode(t *table.Table) json.RawMessage {
	rows := make([]map[string]any, t.Len())
	for i := range rows {
		rows[i] = t.Row(i)
	}
	encoded, _ := json.Marshal(rows)
	return encoded
}

func TestLoad(t *testing.T) {
	const ab = `[{"a":1,"b":"x"}]`
	for _, c := range []struct{ name, content, want string }{
		{"bom-crlf.CSV", "\ufeffa,b\r\n1,x\r\n", ab},
		{"utf16.csv", "\xff\xfea\x00,\x00b\x00\n\x001\x00,\x00x\x00", ab},
		{"semicolon.csv", "a;b\n1;x", ab},
		{"bar.csv", "a|b\n1|x", ab},
		{"blanks.csv", "\n,\na , b\n\n , \n 1, \"x\"\n\n", ab},
		{"trailing-separator.csv", "a,b,\n1,x,\n", ab},
		{"tabs.tsv", "a\tb, c\td\n1\t\tx", `[{"a":1,"b, c":null,"d":"x"}]`},
		{"quotes.csv", "a,b\n\"x,\n\"\"y\"\"\",2", `[{"a":"x,\n\"y\"","b":2}]`},
		{"nulls.csv", "a,b,c\nNA,,1\n-2.5e1,TRUE,NaN\n.5,false,3", `[{"a":null,"b":null,"c":1},{"a":-25,"b":true,"c":null},{"a":0.5,"b":false,"c":3}]`},
		{"postcodes.csv", "zip\n90210\n02134", `[{"zip":"90210"},{"zip":"02134"}]`},
		{"ids.csv", "id,phone\n7,+14155550100\n9007199254740993,", `[{"id":"7","phone":"+14155550100"},{"id":"9007199254740993","phone":null}]`},
		{"codes.csv", "a,ip,v\n12,192.168.100.200,1.2\nC13,10.0.0.1,1.2.3", `[{"a":"12","ip":"192.168.100.200","v":"1.2"},{"a":"C13","ip":"10.0.0.1","v":"1.2.3"}]`},
		{"categories.csv", "doors\n2\nmore", `[{"doors":"2"},{"doors":"more"}]`},
		{"decimal-comma.csv", "a;b\n1,5;x\n1,234;y", `[{"a":1.5,"b":"x"},{"a":1.234,"b":"y"}]`},
		{"row-labels.csv", ",a\n0,5", `[{"column1":0,"a":5}]`},
		{"years.csv", "land,2019\nx,5", `[{"land":"x","2019":5}]`},
		{"total-category.csv", "a,b\nTotal,1\nTotal,2", `[{"a":"Total","b":1},{"a":"Total","b":2}]`},
		{"day-first.csv", "d\n1.2.2024\n31.01.2024 9:05", `[{"d":"2024-02-01"},{"d":"2024-01-31T09:05"}]`},
		{"month-first.csv", "d\n1/2/2024\n1/31/2024", `[{"d":"2024-01-02"},{"d":"2024-01-31"}]`},
		{"title.csv", "Report\na;b\n1;x", ab},
		{"padded-title.csv", "Report,\na,b\n1,x", ab},
		{"details.csv", "Exported:,2024-01-31\nRows,1\n\na,b\n1,x", ab},
		{"sep.csv", "sep=;\na;b\n1;x", ab},
		{"cr.csv", "a,b\r1,x\r", ab},
		{"inches.tsv", "a\tb\n1\t5\" disk", `[{"a":1,"b":"5\" disk"}]`},
		{"thousands.csv", "a,b\n\"1,000\",−1\n\"1,234.5\",2", `[{"a":1000,"b":-1},{"a":1234.5,"b":2}]`},
		{"thousands-points.csv", "a;b\n1.000;x\n1.234,5;y", `[{"a":1000,"b":"x"},{"a":1234.5,"b":"y"}]`},
		{"placeholder.csv", "a,b\n1,x\n?,?", `[{"a":1,"b":"x"},{"a":null,"b":"?"}]`},
		{"dates.csv", "a,b,c,d\n31 Jan 2024,2024/01/31,\"January 31st, 2024 1:05 PM\",2024-01-31 09:05:00+01",
			`[{"a":"2024-01-31","b":"2024-01-31","c":"2024-01-31T13:05","d":"2024-01-31T09:05:00+01:00"}]`},
		{"prices.csv", "a,b\n\"$1,234.50\",5 €\n-$2,6 €", `[{"a":1234.5,"b":5},{"a":-2,"b":6}]`},
		{"array.json", "[\n{\"a\": 1,\n\"b\": \"x\"}\n]", ab},
		{"wrapped.json", `{"meta":{"tags":[{}]},"rows":[{"a":1,"b":"x"}],"count":1}`, ab},
		{"lines.json", "{\"a\":1}\n{\"a\":2}", `[{"a":1},{"a":2}]`},
		{"cr.jsonl", "{\"a\":1}\r{\"a\":2}\r", `[{"a":1},{"a":2}]`},
		{"ids.json", `[{"id":7},{},{"id":9007199254740993},{"id":8}]`, `[{"id":"7"},{"id":null},{"id":"9007199254740993"},{"id":"8"}]`},
		{"dates.json", `[{"d":"31/01/2024"},{"d":""}]`, `[{"d":"2024-01-31"},{"d":null}]`},
		{"a.csv.gz", gzipped("a,b\n1,x"), ab},
		{"a.json.GZ", gzipped(ab), ab},
		{"header-only.csv", "a,b\n", `[]`},
		{"bom-crlf.jsonl", "\ufeff{\"a\":1,\"b\":\"x\"}\r\n \r\n", ab},
		{"sparse.ndjson", "{\"a\":[1]}\n{\"b\":\"NA\"}", `[{"a":[1],"b":null},{"a":null,"b":"NA"}]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := corpus.Equal(encode(mustLoad(t, write(t, c.name, c.content))), json.RawMessage(c.want)); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestBadFiles(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"book.pdf", "x", "unknown format"},
		{"empty.csv", "\n", "no data"},
		{"empty.jsonl", "", "no data"},
		{"ragged.csv", "a,b\n\n\"1\n\",2\n3", "line 5: 1 cells"},
		{"quote.csv", "a,b\n1,\"x\n2,y", "line 2: a double quote"},
		{"latin1.csv", "\ufeffa\ncaf\xe9", `line 2, column "a": the text is not valid UTF-8`},
		{"binary.csv", "PK\x03\x04\x00", "line 1: not UTF-8"},
		{"twice.csv", "a,a\n1,2", `line 1: two columns are named "a"`},
		{"no-header.csv", "x,39\ny,50", "line 1: looks like data"},
		{"joined.csv", "a,b\n1,2\na,b", "line 3: repeats the header"},
		{"total.csv", "a,b\nx,2\nTotal,2\n\n", `line 3: "Total"`},
		{"note.csv", "a,b\nx,2\nSource: census,", `line 3: "Source: census"`},
		{"separator.csv", "a,b;c\n1,2;3", "line 1: either ',' or ';'"},
		{"comma.csv", "a;b\n1,234;x", `line 2, column "a": "1,234"`},
		{"point.csv", "a;b\n1.234;x", `line 2, column "a": "1.234"`},
		{"word.csv", "a\n" + strings.Repeat("1\n", 20) + "unknown", `line 22, column "a": "unknown"`},
		{"maybe.csv", "a\n" + strings.Repeat("true\n", 20) + "maybe", `line 22, column "a": "maybe"`},
		{"date.csv", "d\n01/02/2024", `line 2, column "d": "01/02/2024" could have`},
		{"dates.csv", "d\n31/01/2024\n01/31/2024", "on line 3 has the month first"},
		{"currencies.csv", "a\n$1\n€2", `line 3, column "a": "€2" is not in $`},
		{"serial.csv", "visit_date\n45322", "number for a date"},
		{"late-ragged.csv", "a,b\n1,x\n2,\"y\n\"\n\n3,z\n4,\"w\"\n5\n", "line 8: 1 cells"},
		{"century.csv", "d\n1/31/24", "does not say its century"},
		{"units.csv", "a,b\nkg,\n1,x\n2,y\n3,z", `line 2, column "a": "kg"`},
		{"short-header.csv", "a,b\nx,y,z\nu,v,w", "line 2: 3 cells"},
		{"two.json", `{"a":[{"x":1}],"b":[{"x":1}]}`, `either "a" or "b"`},
		{"syntax.json", "[\n{\"a\":1},\n{\"a\":}]", "line 3: bad JSON"},
		{"kinds.json", "[\n{\"a\":1},\n{\"a\":\"x\"}]", `line 3, column "a"`},
		{"deep.json", `[{"a":` + strings.Repeat("[", 1e6), "line 1: bad JSON"},
		{"cut.csv.gz", gzipped("a,b\n1,x")[:20], "not readable as gzip"},
		{"cut.parquet", "PAR1", "not readable as Parquet"},
		{"cut.xlsx", "PK", "not readable as xlsx"},
		{"kinds.jsonl", "{\"a\":1}\n\n{\"a\":\"x\"}", `line 3, column "a": this value is of type string`},
		{"syntax.jsonl", "{\"a\":1}\n{\"a\":}", "line 2: bad JSON"},
		{"pretty.jsonl", "{\n\"a\":1}", "line 1: the JSON object is not closed"},
		{"long.jsonl", strings.Repeat(" ", maxRowBytes+1), "line 1: over 16 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := write(t, c.name, c.content)
			_, err := Load(t.Context(), path)
			if err == nil || !strings.HasPrefix(err.Error(), path+": ") || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "; ") {
				t.Errorf("got %v, want the path, %q and a mend", err, c.want)
			}
		})
	}
}

func TestLoadKeepsCauses(t *testing.T) {
	if _, err := Load(t.Context(), filepath.Join(t.TempDir(), "absent.csv")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent file: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, content := range map[string]string{"a.csv": "a\n1", "a.jsonl": `{"a":1}`} {
		if _, err := Load(ctx, write(t, name, content)); !errors.Is(err, context.Canceled) {
			t.Errorf("%s, cancelled: %v", name, err)
		}
	}
}

func TestName(t *testing.T) {
	if got := Name("data/my.table.csv.gz"); got != "my.table" {
		t.Errorf("got %q", got)
	}
}

func TestCSVRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.SliceOfN(rapid.Float64Range(-1e12, 1e12), 1, 20).Draw(t, "numbers")
		texts := rapid.SliceOfN(rapid.StringMatching(`x[a-zé,;|"\t\n ]*x`), len(numbers), len(numbers)).Draw(t, "texts")
		var file strings.Builder
		w := csv.NewWriter(&file)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator"), rapid.Bool().Draw(t, "crlf")
		records := [][]string{{"n", "s"}}
		for i, n := range numbers {
			records = append(records, []string{strconv.FormatFloat(n, 'e', -1, 64), texts[i]})
		}
		if err := w.WriteAll(records); err != nil {
			t.Fatal(err)
		}
		got, err := readCSV(context.Background(), inputOf(file.String()))
		if err != nil {
			t.Fatal(err)
		}
		for i, n := range numbers {
			if row := got.Row(i); row["n"] != n || row["s"] != texts[i] {
				t.Fatalf("row %d is %v", i, row)
			}
		}
	})
}

func FuzzCSV(f *testing.F) {
	f.Add("a,b\n1.5,\"x\"\nNA,true\n")
	f.Add("a;b;\n1,5;31/01/2024;\n-2e3;;\n")
	f.Fuzz(func(t *testing.T, content string) {
		got, err := readCSV(t.Context(), inputOf(content))
		if err == nil && !json.Valid(encode(got)) {
			t.Fatal("the table does not encode as JSON")
		}
	})
}

// meanBy returns the count of rows and the mean of a column, less its nulls, for each value of another.
func meanBy(t *table.Table, group, value string) (counts map[any]int, means map[any]float64) {
	counts, means = map[any]int{}, map[any]float64{}
	known := map[any]float64{}
	groups, values := t.Column(group), t.Column(value)
	for i := range t.Len() {
		key := groups.Value(i)
		counts[key]++
		if !values.IsNull(i) {
			known[key]++
			means[key] += (values.Number(i) - means[key]) / known[key]
		}
	}
	return counts, means
}

func wantFigure(t *testing.T, name string, got, want, unit float64) {
	t.Helper()
	if !(math.Abs(got-want) <= unit/2) {
		t.Errorf("%s: got %v, want %v", name, got, want)
	}
}

func TestAdult(t *testing.T) {
	adult := mustLoad(t, corpus.DataFile(t, "adult.csv"))
	wantFigure(t, "rows", float64(adult.Len()), 32561, 0)
	races, _ := meanBy(adult, "race", "age")
	for race, want := range map[string]float64{"White": 27816, "Black": 3124, "Asian-Pac-Islander": 1039, "Amer-Indian-Eskimo": 311, "Other": 271} {
		wantFigure(t, race, float64(races[race]), want, 0)
	}
	_, ages := meanBy(adult, "sex", "age")
	wantFigure(t, "men's age", ages["Male"], 39.4, 0.1)
	education, _ := meanBy(adult, "education", "age")
	wantFigure(t, "bachelors", 100*float64(education["Bachelors"])/float64(adult.Len()), 16.4, 0.1)
	countries, _ := meanBy(adult, "native-country", "age")
	wantFigure(t, "Holand-Netherlands", float64(countries["Holand-Netherlands"]), 1, 0)
}

func TestPenguins(t *testing.T) {
	counts, masses := meanBy(mustLoad(t, corpus.DataFile(t, "penguins.csv")), "species", "body_mass_g")
	for species, want := range map[string][2]float64{"Adelie": {152, 3701}, "Chinstrap": {68, 3733}, "Gentoo": {124, 5076}} {
		wantFigure(t, species, float64(counts[species]), want[0], 0)
		wantFigure(t, species+" mass", masses[species], want[1], 1)
	}
}

func TestRandHIE(t *testing.T) {
	hie := mustLoad(t, corpus.DataFile(t, "randhie.csv"))
	counts, means := meanBy(hie, "zper", "mdvis")
	visits := 0.0
	for person, mean := range means {
		visits += mean * float64(counts[person])
	}
	wantFigure(t, "rows", float64(hie.Len()), 20190, 0)
	wantFigure(t, "people", float64(len(counts)), 5912, 0)
	wantFigure(t, "mdvis", visits/float64(hie.Len()), 2.860, 0.001)
}

func TestJSONLinesReadsAsV8Does(t *testing.T) {
	for _, name := range []string{"patients", "accounts", "requests"} {
		path := corpus.MakeTable(t, name, 300)
		want, err := corpus.Baseline(t, path).Run("return env.records")
		if err != nil {
			t.Fatal(err)
		}
		if err := corpus.Equal(encode(mustLoad(t, path)), want); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func BenchmarkLoadJSONLines(b *testing.B) {
	path := corpus.MakeTable(b, "patients", 100_000)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Load(b.Context(), path); err != nil {
			b.Fatal(err)
		}
	}
}

func inputOf(content string) *input {
	return &input{file: strings.NewReader(content), size: int64(len(content))}
}
