package router

import (
	"context"
	"errors"
	"sync"

	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/protocol"
)

// QueryBudget is the state of [Options.QueryBudget].
type QueryBudget struct {
	Limit int `json:"limit"`
	Used  int `json:"used"`
}

type budget struct {
	mu sync.Mutex
	QueryBudget
}

// callWithin makes a call, and charges it if it runs logic.
func (b *budget) callWithin(ctx context.Context, c *client.Client, call protocol.Call) (*protocol.Result, error) {
	if b.Limit <= 0 {
		return c.CallTool(ctx, call)
	}
	tool, err := c.Tool(ctx, call.Tool)
	if err != nil {
		return nil, err
	}
	if !tool.Logic {
		return c.CallTool(ctx, call)
	}
	if !b.charge(1) {
		return nil, protocol.Refuse(protocol.ErrLimit,
			"this session has used its query budget of %d logic calls; start a new session, or raise LIOP_QUERY_BUDGET in the agent's settings", b.Limit)
	}
	result, err := c.CallTool(ctx, call)
	if errors.Is(err, protocol.ErrUnauthorized) || errors.Is(err, protocol.ErrBusy) {
		b.charge(-1) // the node did not take the call
	}
	return result, err
}

func (b *budget) charge(calls int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.Used+calls > b.Limit {
		return false
	}
	b.Used += calls
	return true
}

func (b *budget) status() QueryBudget {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.QueryBudget
}
