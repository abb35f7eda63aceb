package release

import (
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/plan"
)

// BenchmarkCall times the queries of the speed corpus, scan and ledger included, with no answer recalled.
func BenchmarkCall(b *testing.B) {
	for _, size := range []struct {
		name string
		rows int
	}{{"10k", 10_000}, {"1M", 1_000_000}} {
		b.Run(size.name, func(b *testing.B) {
			f := load(b, corpus.MakeTable(b, "patients", size.rows), "")
			for _, name := range []string{"count", "group", "mean", "median", "nested"} {
				b.Run(name, func(b *testing.B) {
					table, age := f.private(1, 1e6), 30.0
					table.newNoise = New(nil, nil, Options{}).newNoise
					for b.Loop() {
						age += 1e-6
						f.Builder = plan.NewBuilder(f.schema)
						s, where := table.Begin(), f.atLeast("age", age)
						view := f.view("", where)
						switch name {
						case "group":
							view = f.view("", where, "condition")
						case "mean":
							f.measure(s, query(view, plan.Sum, f.col("riskScore")))
						case "median":
							f.measure(s, query(view, plan.Rank, f.col("riskScore")))
						case "nested":
							view = f.view("medications", where, "medications.")
						}
						f.measure(s, count(view))
						f.end(s)
					}
				})
			}
		})
	}
}
