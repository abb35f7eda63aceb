package source

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"

	"github.com/liop/liop/shared/internal/corpus"
)

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, content)
	_ = w.Close()
	return packed.String()
}

func wantRows(t *testing.T, o Options, path, want string) {
	t.Helper()
	got, err := o.Load(t.Context(), path)
	if err == nil {
		err = corpus.Equal(encode(got), json.RawMessage(want))
	}
	if err != nil {
		t.Error(err)
	}
}

func wantError(t *testing.T, o Options, path, want string) {
	t.Helper()
	if _, err := o.Load(t.Context(), path); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestOptions(t *testing.T) {
	dates := write(t, "a.csv", "d\n01/02/2024")
	wantRows(t, Options{DayFirst: true}, dates, `[{"d":"2024-02-01"}]`)
	wantRows(t, Options{MonthFirst: true}, dates, `[{"d":"2024-01-02"}]`)
	wantRows(t, Options{Text: []string{"d"}}, dates, `[{"d":"01/02/2024"}]`)
	wantError(t, Options{MonthFirst: true}, write(t, "a.csv", "d\n31/01/2024"), "not in the order")
	wantRows(t, Options{Text: []string{"land"}}, write(t, "a.csv", "land\nNA"), `[{"land":"NA"}]`)
	wantError(t, Options{Text: []string{"lnd"}}, write(t, "a.csv", "land\nNA"), `"lnd", which is not a column`)
	mixed := write(t, "a.json", `[{"a":{"zip":90210}},{"a":{"zip":"02134"}}]`)
	wantError(t, Options{}, mixed, "under `text`")
	wantRows(t, Options{Text: []string{"a.zip"}}, mixed, `[{"a":{"zip":"90210"}},{"a":{"zip":"02134"}}]`)
}

func TestLastCellCanChangeALongColumn(t *testing.T) {
	var file strings.Builder
	file.WriteString("a,b\n")
	for i := range 5 * manyValues {
		fmt.Fprintf(&file, "%d,%[1]d.50\n", i)
	}
	var share float64
	o := Options{Progress: func(done, total int64) { share = float64(done) / float64(total) }}
	for last, want := range map[string][2]any{"?,1": {7.0, 7.5}, "007,1": {"7", 7.5}, "1,A1": {7.0, "7.50"}} {
		got, err := o.Load(t.Context(), write(t, "a.csv", file.String()+last))
		if err != nil {
			t.Fatal(err)
		}
		if row := got.Row(7); got.Len() != 5*manyValues+1 || [2]any{row["a"], row["b"]} != want || share != 1 {
			t.Errorf("ending in %s: %d rows, such as %v, and progress %v", last, got.Len(), row, share)
		}
	}
}

func TestGunzipIsBounded(t *testing.T) {
	_, err := io.ReadAll(gunzip(strings.NewReader(gzipped(strings.Repeat("x", 2<<20))), 1<<20))
	if err == nil || !strings.Contains(err.Error(), "over 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func parquetSample(tb testing.TB) string {
	tb.Helper()
	type visit struct {
		Code  *string `parquet:"code,optional,dict"`
		Doses []int32 `parquet:"doses,list"`
	}
	type record struct {
		ID     int64     `parquet:"id,dict"`
		Day    int32     `parquet:"day,date"`
		At     time.Time `parquet:"at,timestamp(millisecond)"`
		Price  int64     `parquet:"price,decimal(2:18)"`
		Score  float32   `parquet:"score"`
		Last   *visit    `parquet:"last,optional"`
		Visits []visit   `parquet:"visits,list"`
	}
	at, code := time.Date(2024, 1, 31, 9, 5, 0, 0, time.UTC), "007"
	var file bytes.Buffer
	err := parquet.Write(&file, []record{
		{7, 19753, at, -1999, 0.1, nil, []visit{{&code, []int32{1, 2}}, {}, {&code, []int32{3}}}},
		{1<<53 + 1, -1, at, 5, 2, &visit{Code: &code}, nil},
		{7, 0, at, 0, 2, nil, nil},
	}, parquet.MaxRowsPerRowGroup(2))
	if err != nil {
		tb.Fatal(err)
	}
	return file.String()
}

func TestParquet(t *testing.T) {
	const want = `[
		{"id":"7","day":"2024-01-31","at":"2024-01-31T09:05:00Z","price":-19.99,"score":0.1,"last":null,
			"visits":[{"code":"007","doses":[1,2]},{"code":null,"doses":[]},{"code":"007","doses":[3]}]},
		{"id":"9007199254740993","day":"1969-12-31","at":"2024-01-31T09:05:00Z","price":0.05,"score":2,"last":{"code":"007","doses":[]},"visits":[]},
		{"id":"7","day":"1970-01-01","at":"2024-01-31T09:05:00Z","price":0,"score":2,"last":null,"visits":[]}]`
	wantRows(t, Options{}, write(t, "a.parquet", parquetSample(t)), want)
	wantRows(t, Options{}, write(t, "a.parquet.gz", gzipped(parquetSample(t))), want)
}

func TestWorkbook(t *testing.T) {
	book, path := excelize.NewFile(), filepath.Join(t.TempDir(), "a.xlsx")
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	add := func(sheet string, rows ...[]any) {
		_, err := book.NewSheet(sheet)
		check(err)
		for i := range rows {
			check(book.SetSheetRow(sheet, fmt.Sprint("A", i+1), &rows[i]))
		}
	}
	add("Notes", []any{"Read me"})
	add("Data", []any{"Title"}, nil, []any{"day", "at", "zip", "share", "id", "ok", "note"},
		[]any{45322, 45322.5, 2134, 0.12345, int64(1234567890123456789), true})
	for cell, format := range map[string]string{"A4": "d/m/yy", "B4": "mmm d h:mm AM/PM", "C4": "00000", "D4": "0%"} {
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
		check(err)
		check(book.SetCellStyle("Data", cell, cell, style))
	}
	check(book.SaveAs(path))
	wantRows(t, Options{}, path,
		`[{"day":"2024-01-31","at":"2024-01-31T12:00:00","zip":"02134","share":0.12345,"id":"1234567890123456789","ok":true,"note":null}]`)

	add("More", []any{"a", "b"}, []any{1, "x"})
	check(book.SaveAs(path))
	wantError(t, Options{}, path, `["Data" "More"] all have data`)
	wantError(t, Options{Sheet: "Less"}, path, `no sheet is named "Less"`)
	wantRows(t, Options{Sheet: "More"}, path, `[{"a":1,"b":"x"}]`)
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"n":[1],"rows":[{"a":1,"d":"1 Jan 2024"},{"a":9007199254740993,"l":[{}]}]}`)
	f.Fuzz(func(t *testing.T, content string) {
		if got, err := readJSON(t.Context(), inputOf(content)); err == nil && !json.Valid(encode(got)) {
			t.Fatal("the table does not encode as JSON")
		}
	})
}

func FuzzParquet(f *testing.F) {
	f.Add(parquetSample(f))
	f.Fuzz(func(t *testing.T, content string) {
		if got, err := readParquet(t.Context(), inputOf(content)); err == nil && !json.Valid(encode(got)) {
			t.Fatal("the table does not encode as JSON")
		}
	})
}

// BenchmarkLoadAgainstDuckDB reports a million-row load as a multiple of DuckDB's, with which it takes turns.
func BenchmarkLoadAgainstDuckDB(b *testing.B) {
	if _, err := exec.LookPath("duckdb"); err != nil {
		b.Skip("no duckdb on PATH")
	}
	dir := b.TempDir()
	duckdb := func(b *testing.B, sql string) time.Duration {
		b.Helper()
		command, start := exec.CommandContext(b.Context(), "duckdb", "-c", sql), time.Now()
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, output)
		}
		return time.Since(start)
	}
	if err := os.Symlink(corpus.MakeTable(b, "patients", 1_000_000), filepath.Join(dir, "t.jsonl")); err != nil {
		b.Fatal(err)
	}
	duckdb(b, "create table t as from 't.jsonl'; copy t to 't.parquet'; copy (select * exclude medications from t) to 't.csv'")
	for _, format := range []string{"csv", "parquet"} {
		b.Run(format, func(b *testing.B) {
			var theirs time.Duration
			for b.Loop() {
				if _, err := Load(b.Context(), filepath.Join(dir, "t."+format)); err != nil {
					b.Fatal(err)
				}
				b.StopTimer()
				theirs += duckdb(b, "create table t as from 't."+format+"'")
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(theirs), "x-duckdb")
		})
	}
}

func FuzzCell(f *testing.F) {
	for _, cell := range []string{"−$1,234.5", "$$5", "1\u2003234", "1.234,5 €", "Jan 31st, 2024 1:05 PM", "2024/1/31"} {
		f.Add(cell)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		switch shape := shapeOf(cell); {
		case shape >= shapeInteger && shape <= shapeSpaced && len(cell) < 300:
			if _, err := parseNumber(cell, shape == shapeCommaDecimal); err != nil {
				t.Fatal(err)
			}
		case shape >= shapeISODate && shape <= shapeEitherFirst:
			if date, _ := readDate(cell, false); !isISO(date) {
				t.Fatalf("read as %q", date)
			}
		}
	})
}
