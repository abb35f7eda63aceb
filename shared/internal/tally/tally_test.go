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
	"github.com/liop/liop/shared/table"
)

type row struct {
	Who   *int      `json:"who"`
	Kind  string    `json:"kind"`
	X     float64   `json:"x"`
	Items []float64 `json:"items"`
}

var columns = []*plan.Shape{
	{Name: "who", Type: prim.Number, Identifier: true},
	{Name: "kind", Type: prim.Text},
	{Name: "x", Type: prim.Number},
	{Name: "items", Type: prim.List, Items: &plan.Shape{Type: prim.Number}},
}

// A dice makes random tables, plans and requests.
type dice struct {
	*rand.Rand
	b     *plan.Builder
	loops int
}

func oneOf[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) number() float64 {
	return oneOf(d, 0, 1, -1, float64(d.IntN(9)), float64(d.IntN(9)), float64(d.IntN(90))/8, 1e300, -1e9, 5e-324)
}

func (d *dice) row(who *int, items int) row {
	r := row{Who: who, Kind: oneOf(d, "a", "b", "c", "7"), X: d.number(), Items: []float64{}}
	for range items {
		r.Items = append(r.Items, d.number())
	}
	return r
}

func (d *dice) expr(depth int) *plan.Expr {
	b, own := d.b, d.b.Row(plan.RowVar)
	items := b.Field(own, "items")
	if depth > 0 && d.IntN(3) > 0 {
		x, y := d.expr(depth-1), d.expr(depth-1)
		if d.IntN(5) == 0 {
			return b.Cond(d.expr(depth-1), x, y)
		}
		return b.Call(oneOf(d, "+", "-", "*", "/", "%", "<", "===", "Math.max"), x, y)
	}
	leaves := []*plan.Expr{b.Field(own, "x"), b.Field(own, "x"), b.Field(own, "kind"), b.Length(items), b.Length(b.Rows(own)), b.Number(d.number())}
	for v := 1; v <= d.loops; v++ {
		leaves = append(leaves, b.Item(items, b.Index(v)), b.Item(items, b.Index(v)), b.Index(v))
	}
	return oneOf(d, leaves...)
}

func (d *dice) view() plan.View {
	d.loops = oneOf(d, 0, 0, 1, 1, 2)
	view := plan.View{People: d.IntN(5) == 0, Where: oneOf(d, d.b.True, d.b.Truthy(d.expr(2)))}
	for v := 1; v <= d.loops; v++ {
		view.Loops = append(view.Loops, plan.Loop{Var: v, Count: d.b.Length(d.b.Field(d.b.Row(plan.RowVar), "items"))})
	}
	for range d.IntN(3) {
		view.Keys = append(view.Keys, d.expr(1))
	}
	return view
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

// neighbours returns a table without and with one more person, whose rows lie anywhere.
func (d *dice) neighbours(schema *plan.Schema) (sources [2]Source) {
	rows := []row{d.row(new(0), 1)}
	for range oneOf(d, 30, 30, 30, 300, 300, 5000) {
		rows = append(rows, d.row(new(d.IntN(len(rows))), d.IntN(3)))
	}
	more, who, own := slices.Clone(rows), oneOf(d, new(-1), nil), oneOf(d, 1, 2, 9, 100)
	if schema.Person == "" {
		own = 1
	}
	for range own {
		more = slices.Insert(more, d.IntN(len(more)+1), d.row(who, oneOf(d, 1, 3, 20)))
	}
	for i, rows := range [][]row{rows, more} {
		sources[i] = Scan(scan.New(must(table.From(rows)), schema))
	}
	return sources
}

func TestOnePersonMovesARequestByAtMostOne(t *testing.T) {
	nearLimit := map[string]int{}
	for seed := range uint64(700) {
		d := &dice{Rand: rand.New(rand.NewPCG(seed, 1))}
		schema := &plan.Schema{Columns: columns, Person: oneOf(d, "", "who", "who")}
		d.b = plan.NewBuilder(schema)
		sources, view := d.neighbours(schema), d.view()
		value := d.expr(2)
		must(plan.Check(plan.Query{View: view, Measure: plan.Sum, Value: value}))
		compare := func(name string, as scan.Form, ask func(Reader) ([]int64, error)) {
			var cells [2][]int64
			for i, source := range sources {
				reader := must(source.Open(t.Context(), view, value, as))
				cells[i] = must(ask(reader))
				reader.Close()
			}
			squares := 0.0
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
			weights := make([]int64, 1<<15)
			for _, found := range must(r.Keys(t.Context(), limit, 1)) {
				id := fmt.Sprint(found.Key)
				if _, ok := places[id]; !ok {
					places[id], domain = len(places), append(domain, found.Key)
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
	var rows []row
	for i := range 100 {
		rows = append(rows, row{new(i % 4), "few", 0, []float64{1}}, row{new(10 + i%5), "enough", 0, []float64{1}})
	}
	schema := &plan.Schema{Columns: columns, Person: "who"}
	b := plan.NewBuilder(schema)
	view := plan.View{Where: b.True, Keys: []*plan.Expr{b.Field(b.Row(plan.RowVar), "kind")}}
	reader := must(Scan(scan.New(must(table.From(rows)), schema)).Open(t.Context(), view, nil, scan.None))
	defer reader.Close()
	if found := must(reader.Keys(t.Context(), 64, 5)); len(found) != 1 || found[0].Key[0].Str != "enough" || found[0].Weight != 5*One {
		t.Errorf("got %v", found)
	}
}

func TestABinHoldsItsValues(t *testing.T) {
	d := &dice{Rand: rand.New(rand.NewPCG(1, 1))}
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
