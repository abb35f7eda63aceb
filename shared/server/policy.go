package server

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/liop/liop/shared/internal/ledger"
)

// A Policy says what a table's callers may learn. The zero value is [Private],
// except that it releases nothing of a table too small for useful answers.
type Policy string

const (
	// Private keeps the rows out of the engine, and gives callers noisy aggregates
	// from a budget: differential privacy for each person.
	Private Policy = "private"
	// Exact keeps the rows out of the engine, and gives callers true aggregates of
	// large enough groups. It stops accidents, and not a caller who subtracts two answers.
	Exact Policy = "exact"
	// Open gives programs the rows, and callers exact answers. It is for data about
	// nobody: a caller can read any column that the owner does not hide.
	Open Policy = "open"
)

// ParsePolicy returns the policy of that name. No name gives the zero value.
func ParsePolicy(name string) (Policy, error) {
	switch policy := Policy(name); policy {
	case "", Private, Exact, Open:
		return policy, nil
	}
	return "", fmt.Errorf("there is no policy %q; name %s, %s or %s", name, Private, Exact, Open)
}

func (o TableOptions) policy() Policy { return cmp.Or(o.Policy, Private) }

// check refuses an option that the policy would ignore, since its owner expects it to protect something.
func (o TableOptions) check() error {
	switch _, err := ParsePolicy(string(o.Policy)); {
	case err != nil:
		return err
	case !(o.Budget >= 0 && o.Budget <= ledger.MaxBudget):
		return fmt.Errorf("a budget of %v is out of range; give a ρ above 0 and up to %g", o.Budget, ledger.MaxBudget)
	case o.MinGroup < 0:
		return errors.New("the smallest group is negative; give 1 or more people")
	case o.Budget != 0 && o.policy() != Private:
		return errors.New("only a private table has a budget; leave out --budget, or the policy")
	case o.MinGroup != 0 && o.Policy != Exact:
		return errors.New("only an exact table has a smallest group; leave out --min-group, or add --policy exact")
	case o.Policy == Open && (o.Person != "" || len(o.Expose) > 0):
		return errors.New("an open table protects no person, and exposes all but its identifiers; leave out --person and --expose, or the policy")
	}
	return nil
}
