package release

import (
	"math"
	"slices"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/tally"
)

// TestAudit asks the same questions of two tables that differ by one person, who
// has many rows with a huge cost. Under ρ-zCDP the answers' means lie at most √(2ρ)
// standard deviations apart. A small σ makes that distance large enough to measure.
func TestAudit(t *testing.T) {
	t.Parallel()
	const runs, sigma = 1000, 1.5
	for _, rowsEach := range []int{1, 3} {
		var rows, own []visit
		for i := range 120 * rowsEach {
			rows = append(rows, visit{i / rowsEach, string(rune('a' + i%2)), float64(i % 50), "t"})
		}
		for i := range 40 {
			own = append(own, visit{-1, "a", 1e9, string(rune('A' + i))})
		}
		tables := [2]*fixture{of(t, rows, "who"), of(t, slices.Concat(rows, own), "who")}
		for name, c := range map[string]struct {
			ask func(*fixture) plan.Query
			// units is the price of the requests that the person can move much, which is at most the call's.
			units float64
		}{
			"count":  {func(f *fixture) plan.Query { return count(f.by()) }, 1},
			"keys":   {func(f *fixture) plan.Query { return count(f.by("ward")) }, keyUnits},
			"marked": {func(f *fixture) plan.Query { return query(f.by(), plan.Sum, f.atLeast("cost", 1e8)) }, 2},
			"sum":    {func(f *fixture) plan.Query { return query(f.by("ward"), plan.Sum, f.col("cost")) }, keyUnits + 3},
			"distinct": {func(f *fixture) plan.Query {
				return query(f.by(), plan.Distinct, f.Call("+", f.col("who"), f.col("label")))
			}, 1},
			"max": {func(f *fixture) plan.Query { return query(f.by(), plan.Max, f.col("cost")) }, 4},
		} {
			var answers [2][]float64
			for side, f := range tables {
				table := f.private(uint64(side), 1e6)
				for range runs {
					// No session ends, so the ledger has nothing to recall.
					table.oneRowEach.Store(nil)
					s := table.Begin()
					s.terms = Terms{People: 120, Sigma: sigma, UnitRho: unitRho(sigma)}
					answers[side] = append(answers[side], f.measure(s, c.ask(f))[0].Value.Num)
					if s.spent < c.units*unitRho(sigma) {
						t.Fatalf("%s was charged only %v", name, s.spent)
					}
				}
			}
			got, limit := separation(answers), math.Sqrt(2*c.units*unitRho(sigma))
			t.Logf("%d rows each, %s: %.2f apart, of %.2f", rowsEach, name, got, limit)
			// The estimate has a standard error of about 0.05.
			if got > limit+0.2 || name == "count" && got < limit/2 {
				t.Errorf("%d rows each, %s: the tables are %.2f apart, and ρ allows %.2f", rowsEach, name, got, limit)
			}
		}
	}
}

// separation returns the distance of two unit normals that are as easy to rank as the two samples.
func separation(samples [2][]float64) float64 {
	slices.Sort(samples[0])
	wins := 0.0
	for _, x := range samples[1] {
		below, _ := slices.BinarySearch(samples[0], x)
		upTo, _ := slices.BinarySearch(samples[0], math.Nextafter(x, math.Inf(1)))
		wins += float64(below+upTo) / 2
	}
	return math.Abs(2 * math.Erfinv(2*wins/float64(len(samples[0])*len(samples[1]))-1))
}

// TestNoiseMatchesTheCharge checks each request's noise against what the ledger took for it.
func TestNoiseMatchesTheCharge(t *testing.T) {
	f := of(t, crowd(), "")
	for _, units := range []float64{1, 2, 16} {
		table := f.private(1, 10)
		terms, _ := table.Terms(t.Context())
		before, _ := table.options.Ledger.Balance()
		view := f.view("", f.False, "cost")
		for i := range 20_000 {
			view.Domain = append(view.Domain, []prim.Value{prim.OfNumber(float64(i))})
		}
		m := &measurement{Session: table.Begin(), query: count(view)}
		m.terms = terms
		const norm = 8
		cells, err := m.clipped(t.Context(), tally.Term{}, norm, units)
		if m.close(); err != nil {
			t.Fatal(err)
		}
		variance := 0.0
		for _, cell := range cells {
			variance += cell * cell / float64(len(cells))
		}
		after, _ := table.options.Ledger.Balance()
		if rho := norm * norm / (2 * variance); math.Abs(rho/(after-before)-1) > 0.04 {
			t.Errorf("%v units: the noise is that of ρ %v, and the charge %v", units, rho, after-before)
		}
	}
}

func TestKeyThresholdSpendsItsDelta(t *testing.T) {
	for _, sigma := range []float64{10, 30, 167, maxSigma} {
		for _, limit := range []int{1, maxOwnKeys} {
			z := (keyThreshold(sigma, limit) - keyPeople) / (sigma / math.Sqrt(keyUnits))
			if share := float64(limit) * math.Erfc(z/math.Sqrt2) / 2 / (1e-6 * keyUnits * unitRho(sigma)); share > 1 || share < 0.98 {
				t.Errorf("σ %v, limit %d: a request spends %v of its δ", sigma, limit, share)
			}
		}
	}
}
