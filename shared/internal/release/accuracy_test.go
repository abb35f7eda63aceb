package release

import (
	"cmp"
	"flag"
	"math"
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

var trials = flag.Int("trials", 12, "how many fresh ledgers each accuracy figure is measured on")

// A goal is a question, and how near to the truth nine in ten of its answers must be.
type goal struct {
	name string
	ask  func(*Session) map[string]result
	// within is absolute, and share is relative. They add up.
	within, share float64
}

// judge compares private answers with exact ones, and checks that the margins cover the truth.
func (f *fixture) judge(goals ...goal) {
	f.tb.Helper()
	type score struct {
		n, near, covered, units, squares float64
		report                           string
	}
	scores, truths := make([]score, len(goals)), make([]map[string]result, len(goals))
	for i, g := range goals {
		s := f.exact(1).Begin()
		truths[i] = g.ask(s)
		f.end(s)
	}
	for seed := range uint64(*trials) {
		table := f.private(seed, 10)
		for i, g := range goals {
			s, sc := table.Begin(), &scores[i]
			for key, got := range g.ask(s) {
				want := numberOf(truths[i][key].value)
				off := math.Abs(numberOf(got.value) - want)
				sc.n++
				sc.near += bit(off <= g.within+g.share*math.Abs(want))
				sc.covered += bit(off <= got.margin || got.caveats&(cutAbove|cutBelow|notExtreme|rareValues|isWithheld) != 0)
				sc.squares += off * off
			}
			sc.units += s.spent / s.terms.UnitRho
			sc.report, _ = f.end(s)
		}
	}
	var n, covered float64
	for i, sc := range scores {
		f.tb.Logf("%s: near %.2f, covered %.2f, rms %.3g, %.1f units\n\t%s", goals[i].name,
			sc.near/sc.n, sc.covered/sc.n, math.Sqrt(sc.squares/sc.n), sc.units/float64(*trials), sc.report)
		if sc.n == 0 || sc.near < 0.9*sc.n-1 || sc.covered < 0.85*sc.n-1 || len(sc.report) > 600 {
			f.tb.Errorf("%s: of %v answers, %v are near and %v within their margin", goals[i].name, sc.n, sc.near, sc.covered)
		}
		n, covered = n+sc.n, covered+sc.covered
	}
	if covered < 0.92*n {
		f.tb.Errorf("the margins cover %v of %v answers", covered, n)
	}
}

// numberOf reads a date as days.
func numberOf(v prim.Value) float64 {
	if v.Type != prim.Text {
		return v.Num
	}
	parse, _ := prim.Find("Date.parse").Bind([]*prim.Value{nil})
	return parse([]prim.Value{v}).Num / dayMillis
}

func (f *fixture) asks(q plan.Query, fraction ...float64) func(*Session) map[string]result {
	return func(s *Session) map[string]result { return f.results(s, q, cmp.Or(fraction...)) }
}

func (f *fixture) asksMean(view plan.View, value *plan.Expr) func(*Session) map[string]result {
	return func(s *Session) map[string]result { return f.means(s, view, value) }
}

// asksDeviation computes it in one pass, or in two with a lookup of the means. It has no margin.
func (f *fixture) asksDeviation(view plan.View, x *plan.Expr, twoPasses bool) func(*Session) map[string]result {
	return func(s *Session) map[string]result {
		means, centred := f.means(s, view, x), x
		if twoPasses {
			lookup := &plan.Table{Otherwise: prim.UndefinedValue}
			for _, group := range f.measure(s, count(view)) {
				lookup.Keys, lookup.Values = append(lookup.Keys, group.Key[0]), append(lookup.Values, means[name(group.Key)].value)
			}
			centred = f.Call("-", x, f.Lookup(view.Keys[0], lookup))
		}
		squares := f.means(s, view, f.Call("**", centred, f.Number(2)))
		for key, r := range squares {
			mean := means[key].value.Num * bit(!twoPasses)
			squares[key] = result{value: prim.OfNumber(math.Sqrt(r.value.Num - mean*mean)), margin: math.Inf(1)}
		}
		return squares
	}
}

func TestAdult(t *testing.T) {
	t.Parallel()
	f := load(t, corpus.DataFile(t, "adult.csv"), "")
	age, gain := f.col("age"), f.col("capital-gain")
	f.judge(
		goal{"count by race", f.asks(count(f.by("race"))), 100, 0},
		goal{"count by education", f.asks(count(f.by("education"))), 100, 0},
		goal{"men's mean age", f.asksMean(f.view("", f.is("sex", "Male")), age), 0.5, 0},
		goal{"mean hours by sex", f.asksMean(f.by("sex"), f.col("hours-per-week")), 0.7, 0},
		goal{"mean age by country", f.asksMean(f.by("native-country"), age), 20, 0},
		goal{"mean capital gain", f.asksMean(f.by(), gain), 0, 0.2},
		goal{"median capital gain", f.asks(query(f.by(), plan.Rank, gain), 0.5), 0, 0},
		goal{"median hours", f.asks(query(f.by("sex"), plan.Rank, f.col("hours-per-week")), 0.5), 0, 0},
		goal{"median age", f.asks(query(f.by("sex"), plan.Rank, age), 0.5), 1, 0},
		goal{"deviation of age", f.asksDeviation(f.by("sex"), age, false), 0, 0.05},
		goal{"sum of a condition", f.asks(query(f.by("race"), plan.Sum, f.Cond(f.atLeast("age", 40), f.Number(1), f.Number(0)))), 60, 0},
		goal{"races", f.asks(query(f.by(), plan.Distinct, f.col("race"))), 0, 0},
	)
	for seed := range uint64(*trials) {
		table := f.private(seed, 1)
		if races, err := table.Categories(t.Context(), "race"); len(races) != 5 {
			t.Errorf("races: %v, %v", races, err)
		}
		if _, shown := f.results(table.Begin(), count(f.by("native-country")), 0)["Holand-Netherlands"]; shown {
			t.Error("a country of one person is shown")
		}
	}
}

func TestRandhie(t *testing.T) {
	t.Parallel()
	f := load(t, corpus.DataFile(t, "randhie.csv"), "zper")
	f.judge(
		goal{"rows", f.asks(count(f.by())), 250, 0},
		goal{"rows by site", f.asks(count(f.by("site"))), 250, 0},
		goal{"people", f.asks(query(f.by(), plan.Distinct, f.col("zper"))), 30, 0},
		goal{"people by year", f.asks(query(f.by("year"), plan.Distinct, f.col("zper"))), 100, 0},
		goal{"mean visits", f.asksMean(f.by("female"), f.col("mdvis")), 0, 0.12},
		goal{"mean spending", f.asksMean(f.by(), f.col("meddol")), 0, 0.25},
		goal{"median income", f.asks(query(f.by(), plan.Rank, f.col("income")), 0.5), 0, 0.05},
	)
}

func TestAccounts(t *testing.T) {
	t.Parallel()
	f := load(t, corpus.MakeTable(t, "accounts", 100_000), "id")
	balance, year, amount := f.col("balance"), f.col("openedYear"), f.col("transactions.amount")
	items := f.view("transactions", f.True)
	debits := f.view("transactions", f.Call("<", amount, f.Number(0)), "transactions.description")
	f.judge(
		goal{"count, with a unique id", f.asks(count(f.by("currency"))), 110, 0},
		goal{"mean balance by type", f.asksMean(f.by("accountType"), balance), 0, 0.05},
		goal{"mean balance by currency", f.asksMean(f.by("currency"), balance), 0, 0.1},
		goal{"spending", f.asks(query(debits, plan.Sum, f.Call("Math.abs", amount))), 0, 0.05},
		goal{"transactions", f.asks(count(items)), 0, 0.005},
		goal{"mean year", f.asksMean(f.by(), year), 0.05, 0},
		goal{"first year", f.asks(query(f.by(), plan.Min, year)), 0, 0},
		goal{"last year", f.asks(query(f.by(), plan.Max, year)), 0, 0},
		goal{"median balance", f.asks(query(f.by("accountType"), plan.Rank, balance), 0.5), 0, 0.05},
		goal{"deviation of balance", f.asksDeviation(f.by("accountType"), balance, true), 0, 0.25},
		goal{"first date", f.asks(query(items, plan.Min, f.col("transactions.date"))), 2, 0},
		goal{"holders", f.asks(query(f.by(), plan.Distinct, f.col("accountHolder"))), 130, 0},
	)
}

func TestRequests(t *testing.T) {
	t.Parallel()
	f := load(t, corpus.MakeTable(t, "requests", 100_000), "userId")
	latency := f.col("latencyMs")
	f.judge(
		goal{"p95 by path", f.asks(query(f.by("path"), plan.Rank, latency), 0.95), 0, 0.1},
		goal{"mean latency", f.asksMean(f.by("service"), latency), 0, 0.05},
		goal{"errors", f.asks(count(f.view("", f.atLeast("status", 500), "path"))), 250, 0},
		goal{"p90 status", f.asks(query(f.by(), plan.Rank, f.col("status")), 0.9), 0, 0},
		goal{"addresses", f.asks(query(f.by(), plan.Distinct, f.col("ip"))), 130, 0},
		goal{"last time", f.asks(query(f.by(), plan.Max, f.col("timestamp"))), 0.5, 0},
	)
}

func TestPatients(t *testing.T) {
	t.Parallel()
	f := load(t, corpus.MakeTable(t, "patients", 10_000), "id")
	age, risk := f.col("age"), f.col("riskScore")
	f.judge(
		goal{"mean risk", f.asksMean(f.by("condition"), risk), 0.05, 0},
		goal{"mean bmi with nulls", f.asksMean(f.by(), f.col("bmi")), 0.3, 0},
		goal{"median risk", f.asks(query(f.by(), plan.Rank, risk), 0.5), 0.01, 0},
		goal{"age times risk", f.asks(query(f.by(), plan.Sum, f.Call("*", age, risk))), 0, 0.02},
		goal{"deviation in two passes", f.asksDeviation(f.by("sex"), age, true), 0, 0.04},
		goal{"medications", f.asks(count(f.view("medications", f.True, "medications."))), 90, 0},
		goal{"a small view", f.asksMean(f.view("", f.atLeast("age", 88)), risk), 0.25, 0},
	)
}
