package main

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestStatistics(t *testing.T) {
	if odd, even, mean := median([]float64{9, 1, 2}), median([]float64{9, 1, 2, 4}), geometricMean([]float64{1, 100}); odd != 2 || even != 3 || math.Abs(mean-10) > 1e-9 {
		t.Errorf("got %v, %v and %v; want 2, 3 and 10", odd, even, mean)
	}
}

func TestThresholdsDiffer(t *testing.T) {
	seen := map[string]bool{}
	for round := range 100_000 {
		seen[threshold(round)] = true
	}
	if len(seen) != 100_000 {
		t.Errorf("only %d thresholds", len(seen))
	}
}

func TestBadFlags(t *testing.T) {
	for _, args := range [][]string{{"-rows", "10k"}, {"-via", "http"}, {"-calls", "0"}, {"-policy", "shut"}, {"stray"}} {
		if _, err := parseFlags(args); err == nil {
			t.Errorf("accepted %q", args)
		}
	}
}

func TestMeasureChecksAnswers(t *testing.T) {
	r := &rig{workspace: &workspace{temp: t.TempDir()}}
	defer r.close()
	for _, age := range []string{"70", "80"} {
		file := filepath.Join(r.temp, age+".jsonl")
		if err := os.WriteFile(file, []byte(`{"age":`+age+`}`), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := r.startStdio(t.Context(), age, "analyze", "node", "../v8-baseline", file); err != nil {
			t.Fatal(err)
		}
	}
	s := settings{policy: "open", calls: 3, limit: time.Minute}
	agreed := program{ID: "count", Code: "return env.records.filter(r => r.age > $K).length"}
	if err := measure(r.targets, agreed, s); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := report(&out, []program{agreed}, r.targets); err != nil || !strings.Contains(out.String(), " 1.00x") {
		t.Errorf("%v\n%s", err, &out)
	}
	for code, want := range map[string]string{"return env.records[0].age": "answered 80 and V8 70", "throw 'boom'": "boom"} {
		if err := measure(r.targets, program{Code: code}, s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", code, err, want)
		}
	}
}
