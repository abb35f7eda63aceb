package admin

import (
	"context"

	"github.com/liop/liop/shared/internal/ledger"
)

// A Budget is the privacy budget of one table, which all its callers share.
type Budget struct {
	// Names are those under which the table has been served.
	Names []string
	// Spent and Total are amounts of ρ. Spent includes the little that a busy node holds ahead.
	Spent, Total float64
}

// Budgets lists the budgets of the private tables that have been served from this home.
func (s *Store) Budgets(ctx context.Context) ([]Budget, error) {
	statements, err := ledger.Statements(ctx, s.db)
	var budgets []Budget
	for _, statement := range statements {
		budgets = append(budgets, Budget(statement))
	}
	return budgets, err
}

// AddBudget adds rho to a table's budget, and so weakens its guarantee. A running node can spend it at once.
func (s *Store) AddBudget(ctx context.Context, table string, rho float64) error {
	return ledger.Add(ctx, s.db, table, rho)
}

// Relearn lets a private table take its columns, their roles and its number of
// people from its rows again, when its node next starts. What it has spent stays spent.
func (s *Store) Relearn(ctx context.Context, table string) error {
	return ledger.Forget(ctx, s.db, table)
}
