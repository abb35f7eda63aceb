package plan_test

import (
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A caller who makes one row slow could read it from the latency. Such work
// must be refused, or be reported so that release hides it behind a delay.
func TestWorkThatOneRowCanSteerIsReported(t *testing.T) {
	b := plan.NewBuilder(&plan.Schema{Columns: []*plan.Shape{{Name: "balance", Type: prim.Number}, {Name: "kind", Type: prim.Text}}})
	balance, kind := b.Field(b.Row(plan.RowVar), "balance"), b.Field(b.Row(plan.RowVar), "kind")
	chosen := b.Cond(b.Call("<", b.Number(5e4), balance), b.Text(strings.Repeat("a,", 2000)), b.Text(""))
	cost := func(where *plan.Expr) (plan.Cost, error) {
		return plan.Check(plan.Query{View: plan.View{Where: b.Truthy(where)}})
	}

	if plain, err := cost(b.Call("string.startsWith", kind, b.Text("S"))); err != nil || plain.Steerable != 0 {
		t.Errorf("a plain test: %+v, %v", plain, err)
	}
	for name, where := range map[string]*plan.Expr{
		"a pattern": b.Call("regexp.test", chosen, b.Text(".{0,40}b"), b.Text("")),
		"collation": b.Call("string.localeCompare", chosen, kind),
		"a repeat":  b.Call("regexp.test", b.Call("string.repeat", kind, balance), b.Text("a+b"), b.Text("")),
	} {
		if got, err := cost(where); err == nil && got.Steerable < 20_000 {
			t.Errorf("%s: only %d ns are reported as steerable", name, got.Steerable)
		}
	}
}
