// Package release answers a program's queries under a table's policy: with noise
// and a budget, or exactly for groups that are large enough. Start at
// [Session.Measure]. docs/privacy.md gives the mechanisms and what they guarantee.
//
// Under the private policy, what a [tally.Reader] returns goes straight to
// measurement.noisy. Every other decision is made from plans and released numbers.
package release

import (
	"context"
	"math"
	"strings"
	"sync/atomic"

	"github.com/liop/liop/shared/internal/ledger"
	"github.com/liop/liop/shared/internal/noise"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/tally"
)

const (
	// DefaultMinGroup is the fewest people in an exact aggregate, unless the owner says otherwise.
	DefaultMinGroup = 10
	// leastSigma is the noise on a count in a small table, and on the number of people.
	leastSigma = 10
	// z95 standard deviations either way cover 95% of the noise.
	z95 = 1.96
)

// Options choose a table's policy.
type Options struct {
	// Exact releases true aggregates, with no noise and no budget.
	Exact bool
	// MinGroup is the fewest people in an exact aggregate. Zero means [DefaultMinGroup].
	MinGroup int
	// Ledger pays for a private table's measurements and keeps them. Without one it refuses every query.
	Ledger *ledger.Account
}

// A Table is a source under a policy. It is safe for concurrent use.
type Table struct {
	source   tally.Source
	schema   *plan.Schema
	options  Options
	newNoise func() *noise.Source
	people   atomic.Pointer[float64]
	// oneRowEach is nil until a session has learnt it.
	oneRowEach atomic.Pointer[bool]
}

// New returns a table whose rows are in memory.
func New(source *scan.Source, schema *plan.Schema, options Options) *Table {
	return Over(tally.Scan(source), schema, options)
}

// Over returns a table over any engine that answers tally's requests.
func Over(source tally.Source, schema *plan.Schema, options Options) *Table {
	if options.MinGroup <= 0 {
		options.MinGroup = DefaultMinGroup
	}
	return &Table{source: source, schema: schema, options: options, newNoise: noise.New}
}

// People returns the number of people. For a private table it is noisy, and is
// measured and charged only once in the life of its ledger.
func (t *Table) People(ctx context.Context) (float64, error) {
	if known := t.people.Load(); known != nil {
		return *known, nil
	}
	count := t.noisyPeople
	if t.options.Exact {
		count = t.truePeople
	}
	n, err := count(ctx)
	if err != nil {
		return 0, err
	}
	t.people.Store(&n)
	return n, nil
}

func (t *Table) truePeople(ctx context.Context) (float64, error) {
	reader, err := t.source.Open(ctx, plan.View{People: true, Where: plan.NewBuilder(t.schema).True}, nil, scan.None)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	cells, err := reader.Clipped(ctx, tally.Term{}, 1)
	if err != nil {
		return 0, err
	}
	return float64(cells[0] / tally.One), nil
}

func (t *Table) noisyPeople(ctx context.Context) (float64, error) {
	if t.options.Ledger == nil {
		return 0, errNoLedger
	}
	stored, err := t.options.Ledger.Fact(ctx, "people", func() ([]byte, error) {
		if err := t.options.Ledger.Charge(ctx, unitRho(leastSigma)); err != nil {
			return nil, err
		}
		n, err := t.truePeople(ctx)
		return record{numbers: []float64{max(0, n+float64(t.newNoise().Gaussian(leastSigma)))}}.encode(), err
	})
	if err != nil {
		return 0, err
	}
	fact, err := decode(stored)
	if err != nil || len(fact.numbers) != 1 {
		return 0, errRecord
	}
	return fact.numbers[0], nil
}

// Terms say what a caller can expect of a table. An exact table has only People and SmallestGroup.
type Terms struct {
	People float64
	// Sigma is the standard deviation of a count, and UnitRho its price.
	Sigma, UnitRho float64
	// Margin covers 95% of the noise on a count of people.
	Margin float64
	// SmallestGroup is the number of people at which a group's key shows half of the time.
	SmallestGroup float64
}

// Terms returns the table's terms.
func (t *Table) Terms(ctx context.Context) (Terms, error) {
	n, err := t.People(ctx)
	if err != nil || t.options.Exact {
		return Terms{People: n, SmallestGroup: float64(t.options.MinGroup)}, err
	}
	sigma := max(leastSigma, math.Sqrt(n)/6)
	return Terms{n, sigma, unitRho(sigma), math.Round(z95 * sigma), math.Ceil(keyThreshold(sigma, 1))}, nil
}

func unitRho(sigma float64) float64 { return 1 / (2 * sigma * sigma) }

// Categories returns the released values of a text column, in order. The path may
// lead into objects and lists, as "transactions[].description" and "medications" do.
// It is charged once, and a program that counts the same values pays nothing more.
func (t *Table) Categories(ctx context.Context, path string) (values []string, err error) {
	defer plan.Catch(&err)
	b := plan.NewBuilder(t.schema)
	view, value := plan.View{Where: b.True}, b.Row(plan.RowVar)
	names := []string{path}
	if value.Shape.Field(path) == nil {
		names = strings.Split(strings.ReplaceAll(path, "[]", ""), ".")
	}
	for _, name := range names {
		for value = b.Field(value, name); value.Type&prim.List != 0; value = b.Item(value, b.Index(len(view.Loops))) {
			view.Loops = append(view.Loops, plan.Loop{Var: len(view.Loops) + 1, Count: b.Length(value)})
		}
	}
	view.Keys = []*plan.Expr{value}
	session := t.Begin()
	groups, err := session.Measure(ctx, plan.Query{View: view})
	if _, _, endErr := session.End(); endErr != nil {
		return nil, endErr
	}
	for _, group := range groups {
		if group.Key[0].Type == prim.Text {
			values = append(values, group.Key[0].Str)
		}
	}
	return values, err
}
