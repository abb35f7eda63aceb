package pushdown

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/pushdown/enginetest"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/internal/release"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/scan/scantest"
	"github.com/liop/liop/shared/internal/tally"
	"github.com/liop/liop/shared/protocol"
)

func oneOf[T any](r *rand.Rand, all ...T) T { return all[r.IntN(len(all))] }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func clamp(low, high, centre float64) tally.Clamp {
	return tally.Clamp{Range: tally.Range{Low: low, High: high}, Centre: centre}
}

func randomTerm(r *rand.Rand, groups int) tally.Term {
	term := tally.Term{Pool: r.IntN(4) == 0}
	if term.Pool {
		groups = 1
	} else if r.IntN(3) == 0 {
		term.Only = r.Perm(groups)[:groups/2]
	}
	switch r.IntN(6) {
	case 0:
		term.Once = true
	case 1:
		term.Bins = &tally.Bins{Step: oneOf(r, 0, 0.5, 1), Least: -3, Bits: r.IntN(3), First: -9, Last: 20, Merge: r.IntN(3)}
	case 2:
		term.Within = &tally.Range{Low: -1, High: 30}
	case 3, 4:
		for range groups {
			term.Clamps = append(term.Clamps, clamp(oneOf(r, 0.0, -8), oneOf(r, 8.0, 64), 0))
		}
	}
	return term
}

func TestRandomViewsAgreeWithAScan(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		rows := scantest.Rows(rand.New(rand.NewPCG(3, 1)), 60)
		// These columns are not of the type that the schema says, which a database rules out.
		misfit := func(name string) bool { return name == "absent" || strings.HasPrefix(name, "misfit") }
		f, wanted, ran := load(t, e, rows), map[sqlgen.Dialect]int{sqlgen.Postgres: 120, sqlgen.Trino: 4}[e.Dialect], 0
		for seed := uint64(0); ran < wanted; seed++ {
			if seed > 100*uint64(wanted) {
				t.Fatalf("only %d views are served", ran)
			}
			r := rand.New(rand.NewPCG(seed, 2))
			schema := scantest.Schema(oneOf(r, "", scantest.Person, scantest.Person))
			q := scantest.Query(r, schema)
			if slices.ContainsFunc(append(q.Exprs(), q.Value), func(e *plan.Expr) bool { return reads(e, misfit) }) {
				continue
			}
			as := oneOf(r, scan.Numbers, scan.Numbers, scan.Values)
			if _, err := f.source(schema).Open(t.Context(), q.View, q.Value, as); errors.Is(err, protocol.ErrNotLifted) {
				continue
			}
			ran++
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				f.db.t = t
				w := must(f.open(t, schema, q.View, q.Value, as))
				if as == scan.Values {
					w.exact(oneOf(r, 1, 3), plan.Distinct)
					w.values()
					return
				}
				w.exact(oneOf(r, 1, 3), oneOf(r, plan.Count, plan.Sum, plan.Sum, plan.Min, plan.Rank))
				if len(q.Keys) > 0 && q.Domain == nil {
					w.keys(oneOf(r, 1, 2))
				}
				w.clipped(randomTerm(r, w.groups), oneOf(r, 1.0/64, 1, 1.5, 12), int64(len(rows)))
				w.norms(tally.Term{Once: r.IntN(2) == 0})
			})
		}
	})
}

func reads(e *plan.Expr, field func(name string) bool) bool {
	return e != nil && (field(e.Name) || slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool { return reads(arg, field) }))
}

// flat has a value that is top over bottom, so that it can be NaN or infinite.
type flat struct {
	*plan.Builder
	schema               *plan.Schema
	label, top, quotient *plan.Expr
}

func newFlat(person string) flat {
	schema := &plan.Schema{Person: person, Columns: []*plan.Shape{
		{Name: "id", Type: prim.Text}, {Name: "label", Type: prim.Text}, {Name: "top", Type: prim.Number}, {Name: "bottom", Type: prim.Number},
	}}
	b := plan.NewBuilder(schema)
	field := func(name string) *plan.Expr { return b.Field(b.Row(plan.RowVar), name) }
	return flat{b, schema, field("label"), field("top"), b.Call("/", field("top"), field("bottom"))}
}

func (f flat) by(keys ...*plan.Expr) plan.View { return plan.View{Where: f.True, Keys: keys} }

func row(id, label any, top, bottom float64) scantest.Row {
	return scantest.Row{"id": id, "label": label, "top": top, "bottom": bottom}
}

func hostileRows() (rows []scantest.Row) {
	for i := range 12 {
		id, x := fmt.Sprint("p", i/2), float64(i)
		rows = append(rows,
			row(id, "plain", x, 1), row(id, "overflows", 1.7e308, 1), row(id, "huge", 1e300*(x+1), 1),
			row(id, "tiny", 5e-324*x, 1), row(id, "tiny", 1e-170, 1), row(id, "tiny", 1, 1),
			row(id, "wild", x-3, 0), row(id, nil, -x, 4), row(id, "", 0, -1), row(id, `N"U\L',}`, 1, 1),
			row(id, "two dominate", 1+1000*float64(max(4-i, 0)/3)+500*float64(i/11), 1),
			row(id, "one is large", 1+12*float64(i/11), 1),
			row(nil, "no ids", x, 1), row(fmt.Sprint("q", i%2), "two people", x, 1))
	}
	return rows
}

func TestHostileValues(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		f, people := load(t, e, hostileRows()), []string{"id", ""}
		if e.Dialect == sqlgen.Trino {
			people = people[:1]
		}
		for _, person := range people {
			b := newFlat(person)
			w := must(f.open(t, b.schema, b.by(b.label), b.quotient, scan.Numbers))
			w.exact(1, plan.Sum)
			w.exact(3, plan.Rank)
			w.exact(3, plan.Sum)
			odd := []tally.Clamp{clamp(0, 1e-300, 0), clamp(-1e308, 1e308, 0), clamp(-1.7e308, 1.7e308, 1e308), clamp(0, 0, 0), clamp(0, 8, math.NaN()), clamp(0, 1, 0)}
			for _, term := range []tally.Term{
				{Clamps: slices.Repeat(odd, w.groups)[:w.groups]},
				{Clamps: slices.Repeat(odd[5:], w.groups)},
				{Bins: &tally.Bins{Least: -20, First: -150, Last: 150}},
				{Bins: &tally.Bins{Step: 1e300, First: -2, Last: 9}, Pool: true},
				{Within: &tally.Range{Low: 0, High: 5}},
			} {
				w.clipped(term, 1.5, 200)
			}
			w.norms(tally.Term{Clamps: slices.Repeat(odd[5:], w.groups)})

			// NaN, the infinities, -0 and null are keys and values too.
			w = must(f.open(t, b.schema, b.by(b.label, b.quotient), b.quotient, scan.Values))
			w.keys(1)
			w.values()
			w = must(f.open(t, b.schema, b.by(), b.quotient, scan.Values))
			w.exact(3, plan.Distinct)
			w = must(f.open(t, b.schema, b.by(), b.label, scan.Values))
			w.exact(3, plan.Rank)
		}
	})
}

func TestOnePersonMovesARequestByAtMostOne(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		var rows, own []scantest.Row
		for i := range 60 {
			rows = append(rows, row(fmt.Sprint("p", i%7), fmt.Sprint("g", i%6), float64(i), 1))
			own = append(own, row(nil, fmt.Sprint("g", i%6), 1e300+1e290*float64(i), 1))
		}
		b, ctx := newFlat("id"), t.Context()
		sources := []*Source{load(t, e, rows).source(b.schema), load(t, e, append(own, rows...)).source(b.schema)}
		public := b.by(b.label)
		for i := range 6 {
			public.Domain = append(public.Domain, []prim.Value{prim.OfText(fmt.Sprint("g", i))})
		}
		public.Domain = append(public.Domain, public.Domain[0])
		compare := func(name string, view plan.View, as scan.Form, least float64, ask func(tally.Reader) ([]int64, error)) {
			cells := mapped(sources, func(s *Source) []int64 { return must(ask(must(s.Open(ctx, view, b.top, as)))) })
			var squares float64
			for i := range cells[0] {
				squares += math.Pow(float64(cells[1][i]-cells[0][i]), 2)
			}
			if moved := math.Sqrt(squares) / tally.One; moved > 1 || moved < least {
				t.Errorf("one person moves %s by %v", name, moved)
			}
		}
		compare("Keys", b.by(b.label), scan.None, 0.99, func(r tally.Reader) ([]int64, error) {
			found, err := r.Keys(ctx, 3, 1, everyKey)
			weights := make([]int64, 6)
			for _, k := range found {
				weights[k.Key[0].Str[1]-'0'] = k.Weight
			}
			return weights, err
		})
		compare("Clipped", public, scan.Numbers, 0.99, func(r tally.Reader) ([]int64, error) {
			return r.Clipped(ctx, tally.Term{Clamps: slices.Repeat([]tally.Clamp{clamp(0, 70, 3)}, 7)}, 1.5)
		})
		compare("Distinct", public, scan.Values, 0.49, func(r tally.Reader) ([]int64, error) {
			cells, err := r.Distinct(ctx, 4)
			return mapped(cells, func(cell int64) int64 { return cell / 4 }), err
		})
	})
}

func TestAMeanIsOneStatement(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		var rows []scantest.Row
		for i := range 100 {
			rows = append(rows, row(fmt.Sprint(i), "a", float64(i), 1))
		}
		f, b := load(t, e, rows), newFlat("id")
		for _, unique := range []bool{false, true} {
			source := f.source(b.schema)
			source.UniquePerson = unique
			table := release.Over(source, b.schema, release.Options{Exact: true})
			must(table.People(t.Context()))
			session, before := table.Begin(), f.db.statements
			sum := must(session.Measure(t.Context(), plan.Query{View: b.by(b.label), Measure: plan.Sum, Value: b.top}))
			count := must(session.Measure(t.Context(), plan.Query{View: b.by(b.label)}))
			if n := f.db.statements - before; sum[0].Value.Num != 4950 || count[0].Value.Num != 100 || n != 1 {
				t.Errorf("got %v and %v in %d statements", sum, count, n)
			}
		}
	})
}

func TestFailuresKeepTheirTextToThemselves(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *enginetest.Engine) {
		f, b := load(t, e, []scantest.Row{row("a", "b", 1, 1)}), newFlat("id")
		relation := f.db.Relation()
		relation.Name = append(slices.Clone(relation.Name[:len(relation.Name)-1]), "dropped_secret")
		var log bytes.Buffer
		r := must(NewSource(f.db.Conn, relation, b.schema, slog.New(slog.NewTextHandler(&log, nil))).Open(t.Context(), b.by(), nil, scan.None))
		_, err := r.Census(t.Context(), 1, plan.Count)
		code := dialect{e.Dialect}.pick("42P01", "TABLE_NOT_FOUND")
		if !errors.Is(err, protocol.ErrUnavailable) || strings.Contains(err.Error()+log.String(), "secret") || !strings.Contains(log.String(), code) {
			t.Errorf("got %v, and logged %s", err, &log)
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := r.Census(ended, 1, plan.Count); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled request gives %v", err)
		}
	})
}
