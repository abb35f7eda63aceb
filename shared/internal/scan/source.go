package scan

import (
	"context"
	"errors"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/table"
)

// A Source is a table under its schema. It is safe for concurrent use.
type Source struct {
	rows   *table.Table
	schema *plan.Schema
}

// New returns a source. Rows with no id in the schema's person column are one person.
func New(rows *table.Table, schema *plan.Schema) *Source { return &Source{rows, schema} }

// Frame evaluates a view that has passed [plan.Check], and a value over it, which may be nil.
func (s *Source) Frame(ctx context.Context, view plan.View, value *plan.Expr, as Form) (*Frame, error) {
	return nil, errors.ErrUnsupported
}
