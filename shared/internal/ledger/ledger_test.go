package ledger

import (
	"errors"
	"testing"

	"github.com/liop/liop/shared/protocol"
)

func TestTheWholeBudgetIsUsable(t *testing.T) {
	for _, c := range []struct {
		price float64
		units int
	}{{1.0 / 200, 200}, {18.0 / 10_000, 555}, {18.0 / 100_000, 5555}} {
		a, err := Fresh(t.Context(), 0)
		if err != nil {
			t.Fatal(err)
		}
		paid := 0
		for ; err == nil; paid++ {
			err = a.Charge(t.Context(), c.price)
		}
		if !errors.Is(err, protocol.ErrBudget) || paid-1 != c.units {
			t.Errorf("paid for %d units, want %d: %v", paid-1, c.units, err)
		}
		if err := a.Close(); err != nil {
			t.Error(err)
		}
	}
}
