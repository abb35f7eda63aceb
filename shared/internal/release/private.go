package release

import (
	"context"

	"github.com/liop/liop/shared/protocol"
)

func (m *measurement) private(context.Context) (*answer, error) {
	return nil, protocol.Refuse(protocol.ErrBudget, "this table releases nothing under the private policy")
}

func keyThreshold(sigma float64, _ int) float64 { return 5 + 6*sigma }
