package release

import (
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/plan"
)

// fits runs a program as the first call on a default budget, where a refusal fails the test.
func (f *fixture) fits(name string, program func(*Session)) {
	f.tb.Helper()
	for seed := range uint64(3) {
		s := f.private(seed, 1).Begin()
		program(s)
		accuracy, _ := f.end(s)
		f.tb.Logf("%s: %.0f of %.0f units, and a report of %d bytes", name, s.spent/s.terms.UnitRho, callShare/s.terms.UnitRho, len(accuracy))
	}
}

func TestLargeProgramsFitInOneCall(t *testing.T) {
	t.Parallel()
	f := load(t, corpus.MakeTable(t, "patients", 10_000), "")
	columns := []*plan.Expr{f.col("age"), f.col("bmi"), f.col("riskScore"), f.Length(f.col("medications"))}
	f.fits("correlations", func(s *Session) {
		view := f.view("", f.atLeast("bmi", 1))
		centred := func(x *plan.Expr) *plan.Expr { return f.Call("-", x, f.Const(f.means(s, view, x)[""].value)) }
		for _, x := range columns {
			for _, y := range columns {
				f.measure(s, query(view, plan.Sum, f.Call("*", centred(x), centred(y))))
			}
			f.measure(s, query(view, plan.Sum, f.Call("**", centred(x), f.Number(2))))
		}
	})
	f.fits("normal equations", func(s *Session) {
		terms := []*plan.Expr{f.Number(1), columns[0], columns[1], columns[2], f.Cond(f.col("smoker"), f.Number(1), f.Number(0))}
		for _, x := range terms {
			for _, y := range terms {
				f.measure(s, query(f.view("", f.atLeast("bmi", 1)), plan.Sum, f.Call("*", x, y)))
			}
		}
	})

	f = load(t, corpus.MakeTable(t, "requests", 40_000), "userId")
	f.fits("health overview", func(s *Session) {
		f.measure(s, query(f.by(), plan.Rank, f.col("timestamp")))
		f.measure(s, query(f.by(), plan.Distinct, f.col("userId")))
		for _, view := range []plan.View{f.by(), f.by("service"), f.by("path")} {
			f.measure(s, query(view, plan.Rank, f.col("latencyMs")))
			if view.Keys != nil {
				for _, group := range f.measure(s, count(view)) {
					view.Domain = append(view.Domain, group.Key)
				}
			}
			for _, status := range []float64{400, 500} {
				view.Where = f.atLeast("status", status)
				f.measure(s, count(view))
			}
		}
	})
}
