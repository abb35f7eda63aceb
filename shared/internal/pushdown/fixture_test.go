package pushdown

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/pushdown/conn"
	"github.com/liop/liop/shared/internal/pushdown/enginetest"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/scan/scantest"
	"github.com/liop/liop/shared/internal/tally"
	"github.com/liop/liop/shared/table"
)

// A spy counts statements, and logs those that fail.
type spy struct {
	*conn.Conn
	t          *testing.T
	statements int
}

func (s *spy) Query(ctx context.Context, statement sqlgen.Statement, each func(func(...any) error) error) error {
	s.statements++
	err := s.Conn.Query(ctx, statement, each)
	if err != nil {
		s.t.Logf("%.400v\n%.3000s", err, statement.SQL)
	}
	return err
}

// A fixture holds the same rows in an engine and in memory.
type fixture struct {
	db   *spy
	rows *table.Table
}

func load(t *testing.T, e *enginetest.Engine, rows []scantest.Row) fixture {
	t.Helper()
	made := scantest.Table(t, rows)
	c, err := conn.Open(t.Context(), e.Load(t, made))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return fixture{&spy{Conn: c, t: t}, made}
}

func (f fixture) source(schema *plan.Schema) *Source {
	return NewSource(f.db, f.db.Relation(), schema, nil)
}

// twins are readers of one view, in the engine and in memory.
type twins struct {
	t         *testing.T
	got, want tally.Reader
	groups    int
}

func (f fixture) open(t *testing.T, schema *plan.Schema, view plan.View, value *plan.Expr, as scan.Form) (*twins, error) {
	t.Helper()
	got, err := f.source(schema).Open(t.Context(), view, value, as)
	if err != nil {
		return nil, err
	}
	want, err := tally.Scan(scan.New(f.rows, schema)).Open(t.Context(), view, value, as)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(want.Close)
	return &twins{t, got, want, len(got.(*reader).groups)}, nil
}

func both[T any](w *twins, ask func(tally.Reader) (T, error)) (got, want T) {
	w.t.Helper()
	got, err := ask(w.got)
	if err != nil {
		w.t.Fatal(err)
	}
	if want, err = ask(w.want); err != nil {
		w.t.Fatal(err)
	}
	return got, want
}

func agree[T any](w *twins, name string, same func(a, b T) bool, ask func(tally.Reader) ([]T, error)) []T {
	w.t.Helper()
	got, want := both(w, ask)
	if !slices.EqualFunc(got, want, same) {
		w.t.Fatalf("%s:\n got %.2000s\nwant %.2000s", name, fmt.Sprint(got), fmt.Sprint(want))
	}
	return got
}

// sorted puts a reader's groups in the order of their keys.
func sorted[T any](r tally.Reader, found []T, key func(T) []prim.Value) []T {
	places := make([]int, len(found))
	for i := range places {
		places[i] = i
	}
	slices.SortFunc(places, func(a, b int) int { return slices.CompareFunc(key(found[a]), key(found[b]), prim.Compare) })
	r.Keep(places)
	return pick(found, places)
}

func near(a, b, within float64) bool {
	return a == b || math.Abs(a-b) <= within && !math.IsInf(a-b, 0) || math.IsNaN(a) && math.IsNaN(b)
}

func sameValue(a, b prim.Value) bool {
	return a.Type == b.Type && a.Str == b.Str && near(a.Num, b.Num, 1e-12*math.Abs(b.Num))
}

func equal(a, b int64) bool { return a == b }

func everyKey(weight int64) (int64, bool) { return weight, true }

// exact compares a census, and the request that follows it.
func (w *twins) exact(minPeople int, measure plan.Measure) {
	w.t.Helper()
	ctx, open, least := w.t.Context(), w.got.(*reader).domain == nil, int64(minPeople)
	counts := agree(w, "Census", func(a, b tally.Headcount) bool {
		// Below the minimum it matters only whether there is anyone.
		return a.Entries == b.Entries && (a.People >= least) == (b.People >= least) && (a.People > 0) == (b.People > 0) &&
			(!open || scantest.SameTuple(a.Key, b.Key))
	}, func(r tally.Reader) ([]tally.Headcount, error) {
		found, err := r.Census(ctx, minPeople, measure)
		if open {
			found = sorted(r, found, func(c tally.Headcount) []prim.Value { return c.Key })
		}
		return found, err
	})
	w.groups = len(counts)
	switch measure {
	case plan.Sum:
		hidden := func(t tally.Total) bool { return t.TopTwo > tally.Dominance*t.Size || !(t.Size <= math.MaxFloat64) }
		got, want := both(w, func(r tally.Reader) ([]tally.Total, error) { return r.Totals(ctx) })
		for i := range want {
			if !near(got[i].Sum, want[i].Sum, 1e-9*want[i].Size+1e-290) || minPeople > 1 && counts[i].People >= least && hidden(got[i]) != hidden(want[i]) {
				w.t.Fatalf("Totals of %v: got %v, want %v", counts[i], got[i], want[i])
			}
		}
	case plan.Distinct:
		agree(w, "Distinct", equal, func(r tally.Reader) ([]int64, error) { return r.Distinct(ctx, math.MaxInt) })
	case plan.Min, plan.Rank:
		agree(w, "Extremes", func(a, b tally.Ends) bool {
			return a.Any == b.Any && sameValue(a.Low, b.Low) && sameValue(a.High, b.High)
		},
			func(r tally.Reader) ([]tally.Ends, error) { return r.Extremes(ctx, minPeople) })
	default:
	}
	if last := len(counts) - 1; measure == plan.Rank && last >= 0 {
		for _, place := range []int64{counts[last].Entries / 2, max(counts[last].Entries-1, 0)} {
			if got, want := both(w, func(r tally.Reader) (prim.Value, error) { return r.At(ctx, last, int(place)) }); !sameValue(got, want) {
				w.t.Fatalf("At %d: got %v, want %v", place, got, want)
			}
		}
	}
}

// keys compares Keys, with a limit that nobody reaches.
func (w *twins) keys(minPeople int) {
	w.t.Helper()
	w.groups = len(agree(w, "Keys", func(a, b tally.Weighted) bool { return a.Weight == b.Weight && scantest.SameTuple(a.Key, b.Key) },
		func(r tally.Reader) ([]tally.Weighted, error) {
			found, err := r.Keys(w.t.Context(), 1<<20, minPeople, everyKey)
			return sorted(r, found, func(k tally.Weighted) []prim.Value { return k.Key }), err
		}))
}

// clipped allows each person one unit of rounding.
func (w *twins) clipped(term tally.Term, norm float64, people int64) {
	w.t.Helper()
	agree(w, fmt.Sprintf("Clipped %+v", term), func(a, b int64) bool { return max(a-b, b-a) <= people },
		func(r tally.Reader) ([]int64, error) { return r.Clipped(w.t.Context(), term, norm) })
}

func (w *twins) norms(term tally.Term) {
	w.t.Helper()
	agree(w, fmt.Sprintf("Norms %+v", term), equal, func(r tally.Reader) ([]int64, error) { return r.Norms(w.t.Context(), term) })
}

func (w *twins) values() {
	w.t.Helper()
	agree(w, "Variety", equal, func(r tally.Reader) ([]int64, error) { return r.Variety(w.t.Context()) })
	agree(w, "Distinct", equal, func(r tally.Reader) ([]int64, error) { return r.Distinct(w.t.Context(), 1<<20) })
}
