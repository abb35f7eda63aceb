package tally

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/scan/scantest"
)

// A dice makes random tables and requests.
type dice struct{ *rand.Rand }

func oneOf[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) number() float64 {
	return oneOf(d, 0, 1, -1, float64(d.IntN(9)), float64(d.IntN(9)), float64(d.IntN(90))/8, 1e300, -1e9, 5e-324)
}

func (d *dice) term(groups int) Term {
	term := Term{Pool: d.IntN(4) == 0}
	if term.Pool {
		groups = 1
	} else if d.IntN(3) == 0 {
		term.Only = d.Perm(groups)[:groups/2]
	}
	switch d.IntN(6) {
	case 0:
		term.Once = true
	case 1:
		term.Bins = &Bins{Step: oneOf(d, 0, 0.5, 1), Least: -3, Bits: d.IntN(3), First: -9, Last: 20, Merge: d.IntN(3)}
	case 2:
		term.Within = &Range{d.number(), d.number()}
	case 3, 4:
		for range groups {
			term.Clamps = append(term.Clamps, Clamp{Range{oneOf(d, 0, d.number()), oneOf(d, 8, d.number(), math.Inf(1))}, oneOf(d, d.number(), math.NaN(), 4)})
		}
	}
	return term
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func all(weight int64) (int64, bool) { return weight, true }

// neighbours returns a table without and with one more person, whose rows lie anywhere.
func (d *dice) neighbours(t *testing.T, schema *plan.Schema) (sources [2]Source) {
	rows := scantest.Rows(d.Rand, oneOf(d, 30, 30, 30, 30, 30, 200, 200, 2500))
	who := oneOf[any](d, "new", nil)
	rows = slices.DeleteFunc(rows, func(row scantest.Row) bool { return row[scantest.Person] == who })
	more, own := slices.Clone(rows), oneOf(d, 1, 2, 9, 60)
	if schema.Person == "" {
		own = 1
	}
	for _, row := range scantest.Rows(d.Rand, own) {
		row[scantest.Person], row["amount"] = who, d.number()
		more = slices.Insert(more, d.IntN(len(more)+1), row)
	}
	for i, rows := range [][]scantest.Row{rows, more} {
		sources[i] = Scan(scan.New(scantest.Table(t, rows), schema))
	}
	return sources
}

func TestOnePersonMovesARequestByAtMostOne(t *testing.T) {
	nearLimit := map[string]int{}
	for seed := range uint64(200) {
		d := &dice{rand.New(rand.NewPCG(seed, 1))}
		schema := scantest.Schema(oneOf(d, "", scantest.Person, scantest.Person))
		sources, query := d.neighbours(t, schema), scantest.Query(d.Rand, schema)
		view, value := query.View, query.Value
		compare := func(name string, as scan.Form, ask func(Reader) ([]int64, error)) {
			var cells [2][]int64
			for i, source := range sources {
				reader := must(source.Open(t.Context(), view, value, as))
				cells[i] = must(ask(reader))
				reader.Close()
			}
			squares := 0.0
			cells[0] = append(cells[0], make([]int64, len(cells[1])-len(cells[0]))...)
			for i := range cells[0] {
				squares += math.Pow(float64(cells[1][i]-cells[0][i]), 2)
			}
			if squares > One*One {
				t.Fatalf("seed %d: one person moves %s by %v", seed, name, math.Sqrt(squares)/One)
			}
			if squares > 0.99*One*One {
				nearLimit[name]++
			}
		}

		limit, places, groups := oneOf(d, 1, 2, 3, 64), map[string]int{}, 1
		var domain [][]prim.Value
		compare("Keys", scan.None, func(r Reader) ([]int64, error) {
			weights := make([]int64, len(places))
			for _, found := range must(r.Keys(t.Context(), limit, 1, all)) {
				id := fmt.Sprintf("%#v", found.Key)
				if _, ok := places[id]; !ok {
					places[id], domain = len(places), append(domain, found.Key)
					weights = append(weights, 0)
				}
				weights[places[id]] = found.Weight
			}
			return weights, nil
		})
		if len(view.Keys) > 0 {
			view.Domain = append([][]prim.Value{}, domain[len(domain)/4:]...)
			groups = len(view.Domain)
		}
		for range 3 {
			term, norm := d.term(groups), oneOf(d, 1.0/64, 1, 1, 1.5, 12)
			compare("Clipped", scan.Numbers, func(r Reader) ([]int64, error) { return r.Clipped(t.Context(), term, norm) })
			compare("Norms", scan.Numbers, func(r Reader) ([]int64, error) { return r.Norms(t.Context(), term) })
		}
		compare("Variety", scan.Values, func(r Reader) ([]int64, error) { return r.Variety(t.Context()) })
		compare("Distinct", scan.Values, func(r Reader) ([]int64, error) {
			cells, err := r.Distinct(t.Context(), limit)
			for i := range cells {
				cells[i] = cells[i] / One * (One / int64(limit))
			}
			return cells, err
		})
	}
	for _, name := range []string{"Keys", "Clipped", "Norms", "Variety", "Distinct"} {
		if nearLimit[name] == 0 {
			t.Errorf("no case comes near the bound of %s, so it is not put to the test", name)
		}
	}
}

func TestKeysNeedPeopleNotEntries(t *testing.T) {
	var rows []scantest.Row
	for i := range 100 {
		rows = append(rows, scantest.Row{scantest.Person: fmt.Sprint(i % 4), "label": "few"}, scantest.Row{scantest.Person: fmt.Sprint(10 + i%5), "label": "enough"})
	}
	schema := scantest.Schema(scantest.Person)
	b := plan.NewBuilder(schema)
	view := plan.View{Where: b.True, Keys: []*plan.Expr{b.Field(b.Row(plan.RowVar), "label")}}
	reader := must(Scan(scan.New(scantest.Table(t, rows), schema)).Open(t.Context(), view, nil, scan.None))
	defer reader.Close()
	if found := must(reader.Keys(t.Context(), 64, 5, all)); len(found) != 1 || found[0].Key[0].Str != "enough" || found[0].Weight != 5*One {
		t.Errorf("got %v", found)
	}
}

func TestABinHoldsItsValues(t *testing.T) {
	d := &dice{rand.New(rand.NewPCG(1, 1))}
	for range 20_000 {
		bins := Bins{Step: oneOf(d, 0, 0, 0.25, 64), Least: d.IntN(20) - 10, Bits: d.IntN(5)}
		x := math.Ldexp(oneOf(d, 0, 1, -1, 1.5, d.NormFloat64()), d.IntN(60)-30)
		index := bins.Index(x)
		span := bins.Span(index)
		if x < span.Low || x > span.High || x > 0 && x == span.Low || span.High != bins.Span(index+1).Low {
			t.Fatalf("%+v puts %v in %v", bins, x, span)
		}
	}
}
