package lift

import (
	"context"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// Rehearsal is an oracle that makes its answers up. A run against it costs no
// budget, and finds the unknown columns and the misuse of identifiers that lie
// past the program's first question.
type Rehearsal struct{}

// Measure checks a query, and answers with one plausible group.
func (Rehearsal) Measure(_ context.Context, q plan.Query) ([]plan.Group, error) {
	if _, err := plan.Check(q); err != nil {
		return nil, err
	}
	value := prim.OfNumber(1000)
	if q.Measure >= plan.Min {
		value = plausible(q.Value)
	}
	keys := q.Domain
	if q.Only != nil {
		keys = [][]prim.Value{q.Only}
	} else if keys == nil {
		keys = [][]prim.Value{nil}
		for _, key := range q.Keys {
			keys[0] = append(keys[0], plausible(key))
		}
	}
	var groups []plan.Group
	for _, key := range keys {
		groups = append(groups, plan.Group{Key: key, Value: value})
	}
	return groups, nil
}

// MadeUpText is the text of every key in a rehearsal. A refusal that quotes it is not the program's fault.
const MadeUpText = "2001-02-03"

func plausible(e *plan.Expr) prim.Value {
	switch {
	case e.Op == plan.Const:
		return e.Value
	case e.Type&prim.Text != 0:
		return prim.OfText(MadeUpText)
	case e.Type&prim.Bool != 0:
		return prim.True
	}
	return prim.OfNumber(1)
}
