package scan

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/table"
)

// workPerCore is the lanes times nodes, about 100 µs, that make it worth waking another core.
const workPerCore = 150_000

// A Source is a table under its schema. It is safe for concurrent use.
type Source struct {
	rows   *table.Table
	schema *plan.Schema

	// These index the data, and are built on first use.
	people       func() people
	cohorts      *lru.Cache[string, *cohorts]
	dictionaries sync.Map // *table.Column to *vector
	listCodings  sync.Map // *table.Column to coding
}

// New returns a source. Rows with no id in the schema's person column are one person.
// A column that the table lacks, or has with another kind than the schema's, reads as null.
func New(rows *table.Table, schema *plan.Schema) *Source {
	s := &Source{rows: rows, schema: schema}
	s.people = sync.OnceValue(s.findPeople)
	s.cohorts, _ = lru.New[string, *cohorts](maxCohortSets) // fails only for a size below 1
	return s
}

// Frame evaluates a view, and a value over it, which is not read for the form [None].
// It fails only if [plan.Check] refuses them, or if ctx ends.
func (s *Source) Frame(ctx context.Context, view plan.View, value *plan.Expr, as Form) (*Frame, error) {
	query := plan.Query{View: view}
	if as != None {
		query.Measure, query.Value = plan.Distinct, value
	}
	cost, err := plan.Check(query)
	if err != nil {
		return nil, err
	}
	sc := s.compile(view, value, as, cost.Steerable)
	lanes := sc.roots
	if sc.byPerson {
		lanes = s.rows.Len()
	}
	collected := make([]*share, coresFor(lanes*max(len(sc.nodes), cost.PerRow)))
	inParallel(len(collected), sc.roots, func(i, from, to int) { collected[i] = sc.collect(ctx, from, to) })
	return sc.merge(collected)
}

func (s *scan) merge(collected []*share) (*Frame, error) {
	f := &Frame{free: sync.OnceFunc(func() {
		for _, h := range collected {
			h.free()
		}
	})}
	var err error
	for _, h := range collected {
		f.Parts, f.Truncated, err = append(f.Parts, h.part(s)), f.Truncated || h.truncated, cmp.Or(err, h.err)
	}
	if err != nil {
		f.Free()
		return nil, err
	}
	keys, values := collected[0].keys, collected[0].values
	for _, h := range collected[1:] {
		if keys.absorb(h.keys, h.Group); values != nil {
			values.absorb(h.values, h.Code)
		}
	}
	f.Groups, f.First = len(keys.classes), make([]uint64, len(keys.classes))
	for i, c := range keys.classes {
		f.First[i] = c.first
	}
	f.key = func(group uint32) []prim.Value { return keys.tupleOf(s, group) }
	if values != nil {
		f.Cardinality = len(values.classes)
		f.value = func(code uint32) prim.Value { return values.tupleOf(s, code)[0] }
	}
	return f, nil
}

// coresFor is a variable so that tests can split small tables.
var coresFor = func(work int) int { return max(1, min(runtime.GOMAXPROCS(0), work/workPerCore)) }

// inParallel splits 0 to n into that many ranges, and works on them at once.
func inParallel(parts, n int, work func(i, from, to int)) {
	var others sync.WaitGroup
	for i := 1; i < parts; i++ {
		others.Go(func() { work(i, i*n/parts, (i+1)*n/parts) })
	}
	work(0, 0, n/parts)
	others.Wait()
}
