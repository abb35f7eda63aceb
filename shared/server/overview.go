package server

import (
	"context"
	"fmt"
	"slices"
)

// Tables reports the roles and terms of the tables being served, for their owner.
// It reads no rows, so it leaves out each column's Why, which [Inspect] gives.
func (s *Server) Tables(ctx context.Context) ([]Inspection, error) {
	s.mu.RLock()
	datasets := slices.Clone(s.datasets)
	s.mu.RUnlock()

	tables := make([]Inspection, len(datasets))
	for i, d := range datasets {
		in, v, person := &tables[i], d.current.Load(), ""
		in.Tool, in.Policy = d.options.Tool, d.options.policy()
		if v.guard != nil {
			person = v.guard.schema.Person
			if err := in.addTerms(ctx, v.guard); err != nil {
				return nil, fmt.Errorf("table %s: %w", d.name, err)
			}
		}
		in.Columns = d.inspectFields(v.fields, person, nil)
		for j := range in.Columns {
			in.Columns[j].Why = ""
		}
	}
	return tables, nil
}
