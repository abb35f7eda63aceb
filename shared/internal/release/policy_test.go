package release

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/tally"
	"github.com/liop/liop/shared/pii"
	"github.com/liop/liop/shared/protocol"
)

type visit struct {
	Who   int     `json:"who"`
	Ward  string  `json:"ward"`
	Cost  float64 `json:"cost"`
	Label string  `json:"label"`
}

// visits has 30 people in ward b, one person 50 times in a, and 12 people in c of whom one pays nearly all.
func visits() (rows []visit) {
	for i := range 30 {
		rows = append(rows, visit{i, "b", float64(i + 1), fmt.Sprintf("t%02d", i)})
	}
	for range 50 {
		rows = append(rows, visit{100, "a", 7, "secret"})
	}
	for i := range 12 {
		rows = append(rows, visit{200 + i, "c", 1 + 1000*bit(i == 0), "u"})
	}
	return rows
}

func show(groups []plan.Group) string {
	var parts []string
	for _, g := range groups {
		parts = append(parts, name(g.Key)+"="+g.Value.ToString()+strings.Repeat("!", int(bit(g.Withheld))))
	}
	return strings.Join(parts, " ")
}

func texts(values ...string) (keys [][]prim.Value) {
	for _, v := range values {
		keys = append(keys, []prim.Value{prim.OfText(v)})
	}
	return keys
}

func TestExact(t *testing.T) {
	f := of(t, visits(), "who")
	wards, listed, cost := f.by("ward"), f.by("ward"), f.col("cost")
	listed.Domain = texts("z", "a", "b")
	rank := func(value *plan.Expr, place int) plan.Query {
		return plan.Query{View: wards, Measure: plan.Rank, Value: value, Place: place, Only: texts("b")[0]}
	}
	for _, c := range []struct {
		q        plan.Query
		all, ten string
	}{
		{count(wards), "a=50 b=30 c=12", "b=30 c=12"},
		{count(listed), "z=0 a=50 b=30", "z=0 a=NaN! b=30"},
		{plan.Query{View: wards, Only: texts("a")[0]}, "a=50", ""},
		{query(wards, plan.Sum, cost), "a=350 b=465 c=1012", "b=465 c=NaN!"},
		{query(listed, plan.Sum, cost), "z=0 a=350 b=465", "z=0 a=NaN! b=465"},
		{query(wards, plan.Sum, f.Call("/", f.Number(1), f.Call("-", cost, f.Number(7)))), "a=Infinity b=Infinity c=-1.8323272971160296", "b=NaN! c=-1.8323272971160296"},
		{query(f.by(), plan.Sum, f.col("label")), "=NaN", "=NaN!"},
		{query(wards, plan.Distinct, f.col("who")), "a=1 b=30 c=12", "b=30 c=12"},
		{query(listed, plan.Max, cost), "z=undefined a=7 b=30", "z=undefined a=NaN! b=21"},
		{query(wards, plan.Min, f.col("label")), "a=secret b=t00 c=u", "b=t09 c=u"},
		{rank(cost, 0), "b=1", "b=10"},
		{rank(cost, 14), "b=15", "b=15"},
		{rank(f.col("label"), 29), "b=t29", "b=t20"},
	} {
		for minGroup, want := range map[int]string{1: c.all, 10: c.ten} {
			s := f.exact(minGroup).Begin()
			groups := f.measure(s, c.q)
			accuracy, budget := f.end(s)
			if got := show(groups); got != want {
				t.Errorf("min-group %d: got %s, want %s", minGroup, got, want)
			}
			if budget != "" || minGroup == 1 && accuracy != "" || strings.Contains(want, "!") != strings.Contains(accuracy, "withheld") {
				t.Errorf("min-group %d, %s: the report is %s %s", minGroup, want, accuracy, budget)
			}
		}
	}
	if groups := f.measure(f.exact(1).Begin(), count(wards)); groups[1].First >= groups[0].First || groups[0].First >= groups[2].First {
		t.Errorf("First does not follow the rows: %v", groups)
	}
	if groups := f.measure(f.exact(10).Begin(), count(wards)); groups[1].First != 0 {
		t.Errorf("First shows the order of the rows: %v", groups)
	}
}

func TestExactRanksOutliveTheirReaders(t *testing.T) {
	f := of(t, visits(), "who")
	s := f.exact(1).Begin()
	for place := range 2 {
		for shift := range 2 * maxRanked {
			q := query(f.view("", f.is("ward", "b")), plan.Rank, f.Call("+", f.col("cost"), f.Number(float64(shift))))
			q.Place = place
			if got := f.measure(s, q)[0].Value.Num; got != float64(1+place+shift) {
				t.Errorf("place %d, shift %d: got %v", place, shift, got)
			}
		}
	}
	f.end(s)
}

// crowd has 3,000 people with a row each, in three wards.
func crowd() (rows []visit) {
	for i := range 3000 {
		rows = append(rows, visit{i, string(rune('a' + i%3)), float64(i % 50), "t" + fmt.Sprint(i%4)})
	}
	return rows
}

func (f *fixture) everyMeasure(view plan.View) []plan.Query {
	cost := f.col("cost")
	return []plan.Query{
		count(view), query(view, plan.Sum, cost), query(view, plan.Sum, f.Call("*", cost, cost)), query(view, plan.Distinct, f.col("label")),
		query(view, plan.Min, cost), query(view, plan.Max, f.col("label")), {View: view, Measure: plan.Rank, Value: cost, Place: 400},
	}
}

func TestRepeatsAreFreeAndEqual(t *testing.T) {
	f := of(t, append(crowd(), crowd()[:1000]...), "who")
	table := f.private(1, 10)
	ask := func(table *Table) (all []string, accuracy, budget string) {
		f.Builder = plan.NewBuilder(f.schema)
		s := table.Begin()
		for _, q := range append(f.everyMeasure(f.by()), f.everyMeasure(f.by("ward"))...) {
			all = append(all, show(f.measure(s, q)))
		}
		accuracy, budget = f.end(s)
		return all, accuracy, budget
	}
	first, firstAccuracy, _ := ask(table)
	before, _ := table.options.Ledger.Balance()
	again, accuracy, budget := ask(New(f.rows, f.schema, table.options))
	after, _ := table.options.Ledger.Balance()
	if !slices.Equal(first, again) || accuracy != firstAccuracy || before != after || !strings.Contains(budget, "was free") {
		t.Errorf("first %v\nagain %v\n%s, from %v to %v", first, again, budget, before, after)
	}
}

func TestPlacesShareOneCharge(t *testing.T) {
	f := of(t, crowd(), "")
	s, q := f.private(1, 1).Begin(), query(f.by("ward"), plan.Rank, f.col("cost"))
	f.measure(s, q)
	spent, last := s.spent, 0.0
	for q.Place = 0; q.Place < 1000; q.Place += 7 {
		q.Only = texts("b")[0]
		value := f.measure(s, q)[0].Value.Num
		if value < last || value != math.Floor(value) {
			t.Fatalf("place %d has %v, after %v", q.Place, value, last)
		}
		last = value
	}
	f.measure(s, query(q.View, plan.Min, q.Value))
	if f.measure(s, query(q.View, plan.Max, q.Value)); s.spent != spent {
		t.Errorf("further places cost %v", s.spent-spent)
	}
}

func TestBudget(t *testing.T) {
	f := of(t, crowd(), "")
	table, paid, refusals := f.private(1, 1), 0, []string{}
	for range 6 {
		s, err := table.Begin(), error(nil)
		for ; err == nil; paid++ {
			_, err = s.Measure(t.Context(), count(f.view("", f.atLeast("cost", float64(paid)))))
		}
		paid--
		if f.end(s); !errors.Is(err, protocol.ErrBudget) || s.spent > 0.2001 || !strings.Contains(err.Error(), "is left") {
			t.Fatalf("after spending %v: %v", s.spent, err)
		}
		refusals = append(refusals, err.Error())
	}
	// The budget has 200 units, of which the number of people took one.
	if paid < 198 || paid > 199 || !strings.Contains(refusals[0], "a fifth") || !strings.Contains(refusals[5], "cannot pay") {
		t.Errorf("%d counts, then %q", paid, refusals)
	}
	f.measure(table.Begin(), count(f.view("", f.atLeast("cost", 0))))
}

func TestRefusalsCostNothing(t *testing.T) {
	f := of(t, crowd(), "who")
	table := f.private(1, 1)
	_, err := table.Begin().Measure(t.Context(), query(f.by(), plan.Sum, f.col("who")))
	if spent, _ := table.options.Ledger.Balance(); !errors.Is(err, protocol.ErrColumn) || spent != 0 {
		t.Errorf("spent %v: %v", spent, err)
	}
	if _, err := New(f.rows, f.schema, Options{}).Begin().Measure(t.Context(), count(f.by())); err == nil {
		t.Error("a private table with no ledger answered")
	}
	s, err := f.exact(1).Begin(), error(nil)
	for i := 0; err == nil && i <= maxScans; i++ {
		_, err = s.Measure(t.Context(), count(f.view("", f.atLeast("cost", float64(i)))))
	}
	if !errors.Is(err, protocol.ErrLimit) {
		t.Errorf("past the limit of scans: %v", err)
	}
}

func TestOnePersonNeverShows(t *testing.T) {
	rows := crowd()
	for range 5000 {
		rows = append(rows, visit{-1, "secret", 987654, "zsecret"})
	}
	f := of(t, rows, "who")
	for seed := range uint64(10) {
		s := f.private(seed, 10).Begin()
		for _, view := range []plan.View{f.by(), f.by("ward"), f.by("cost"), f.view("", f.is("ward", "secret"))} {
			for _, q := range f.everyMeasure(view) {
				if got := show(f.measure(s, q)); strings.Contains(got, "secret") || strings.Contains(got, "987654") {
					t.Fatalf("seed %d: %s", seed, got)
				}
			}
		}
	}
}

func TestKeysHaveOneSpelling(t *testing.T) {
	f := of(t, crowd(), "")
	view := f.by()
	view.Keys = []*plan.Expr{f.Call("*", f.Call("-", f.col("cost"), f.Number(0.5)), f.Number(0))}
	if groups := f.measure(f.private(1, 1).Begin(), count(view)); len(groups) != 1 || math.Signbit(groups[0].Key[0].Num) {
		t.Errorf("the first row's -0 shows: %v", groups)
	}
}

func TestOddValuesGiveNumbersOrAreWithheld(t *testing.T) {
	f := of(t, crowd(), "")
	cost := f.col("cost")
	times := func(x float64) *plan.Expr { return f.Call("+", f.Call("*", cost, f.Number(x)), f.Number(0)) }
	nowhere, empty := f.by("ward"), f.by("ward")
	nowhere.Domain, empty.Domain = texts("z", "a"), [][]prim.Value{}
	for i, value := range []*plan.Expr{
		times(0), times(1e300), times(-1e300), times(1e-300), times(-1), times(math.Inf(1)), times(math.NaN()), f.Number(3), f.Number(math.Inf(1)),
		f.Call("+", times(0), f.Number(0.3)), f.Call("+", times(0), f.Number(-7)), f.Call("+", cost, f.Number(1e15)), f.Call("Number", f.col("label")),
	} {
		for _, view := range []plan.View{f.by(), f.by("ward"), nowhere, empty, f.view("", f.False, "ward")} {
			s := f.private(uint64(i), 10).Begin()
			for _, measure := range []plan.Measure{plan.Sum, plan.Distinct, plan.Min, plan.Max, plan.Rank} {
				for _, g := range f.measure(s, query(view, measure, value)) {
					if isFinite(g.Value.Num) == g.Withheld {
						t.Errorf("value %d, measure %d: %+v", i, measure, g)
					}
				}
			}
			if accuracy, _ := f.end(s); strings.Contains(accuracy, "±NaN") || strings.Contains(accuracy, "Inf") {
				t.Errorf("value %d: %s", i, accuracy)
			}
		}
	}
}

func TestACutTailIsReported(t *testing.T) {
	rows := crowd()
	for i := range 80 {
		rows[i].Cost = math.Ldexp(1, 16+i%40)
	}
	f := of(t, rows, "")
	for factor, want := range map[float64]string{1: "at least", -1: "at most"} {
		s := f.private(1, 1).Begin()
		s.LineOffset = 2
		f.measure(s, query(f.by(), plan.Sum, f.Call("*", f.col("cost"), f.Number(factor))))
		if accuracy, _ := f.end(s); !strings.Contains(accuracy, want) || !strings.Contains(accuracy, "line 3: ") {
			t.Errorf("want %q in %s", want, accuracy)
		}
	}
}

func TestSmallGroupsKeepTheirMeansWithinBounds(t *testing.T) {
	f := of(t, crowd(), "")
	view := f.by("cost")
	for i := range 60 {
		view.Domain = append(view.Domain, []prim.Value{prim.OfNumber(float64(i))})
	}
	s := f.private(1, 1).Begin()
	counts := f.measure(s, count(view))
	for i, sum := range f.measure(s, query(view, plan.Sum, f.is("ward", "a"))) {
		if n := counts[i].Value.Num; sum.Value.Num < 0 || sum.Value.Num > n || n != math.Floor(n) {
			t.Errorf("%v of %v", sum.Value.Num, n)
		}
	}
	spent := s.spent
	if sums := f.measure(s, query(view, plan.Sum, f.Number(2))); sums[0].Value.Num != 2*counts[0].Value.Num || s.spent != spent {
		t.Errorf("the sum of a constant is %v, for a count of %v", sums[0].Value, counts[0].Value)
	}
}

func TestReportsPassTheShield(t *testing.T) {
	shield := pii.NewShield(pii.GlobalStrict(), nil)
	for x := 1e-9; x < 1e20; x *= 1.37 {
		var r report
		for line := range 40 {
			l := r.line(100+line*111, "sum")
			l.add(result{margin: x, meanMargin: x / 7, bounds: tally.Range{Low: -x, High: 3 * x}, caveats: cutAbove})
			l.add(result{margin: x * float64(line%20+1)})
		}
		for _, text := range [][]byte{r.render(0, Options{}), budgetReport(1/x, 0.3, 1)} {
			if err := shield.CheckJSON(text); err != nil {
				t.Fatalf("%s: %v", text, err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	sample := record{[][]prim.Value{{prim.OfText("é"), prim.OfNumber(-0.5), prim.NullValue, prim.True}}, []float64{-3, 0.1, 1e300}}
	if got, err := decode(sample.encode()); err != nil || !reflect.DeepEqual(got, sample) {
		f.Fatalf("got %v, %v", got, err)
	}
	f.Add(sample.encode())
	f.Fuzz(func(t *testing.T, stored []byte) {
		if r, err := decode(stored); err == nil {
			if again, err := decode(r.encode()); err != nil || len(again.numbers) != len(r.numbers) || len(again.keys) != len(r.keys) {
				t.Errorf("%v became %v, %v", r, again, err)
			}
		}
	})
}
