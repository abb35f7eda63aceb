package server

import (
	"cmp"
	"context"
	"math"
	"net"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/liop/liop/shared/protocol"
)

// rememberedCallers bounds the memory that strangers can make a node spend on them.
const rememberedCallers = 1 << 14

// callers enforces the limits that span calls.
type callers struct {
	limits Limits

	mu       sync.Mutex
	rates    *simplelru.LRU[string, *rate.Limiter]
	sessions *simplelru.LRU[string, int]
}

func newCallers(limits Limits) *callers {
	c := &callers{limits: limits}
	c.rates, _ = simplelru.NewLRU[string, *rate.Limiter](rememberedCallers, nil) // fails only for a size below 1
	c.sessions, _ = simplelru.NewLRU[string, int](rememberedCallers, nil)
	return c
}

// account names whom a call counts against. A peer id would not do: anyone can make another.
func account(caller protocol.Caller) string {
	host, _, _ := net.SplitHostPort(caller.Address)
	return cmp.Or(caller.TokenID, host, caller.Address, caller.PeerID)
}

// admit applies the rate limit. A local call has no caller, and no limit.
func (c *callers) admit(ctx context.Context) error {
	caller, remote := protocol.CallerFrom(ctx)
	if !remote {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	perSecond := c.limits.CallsPerSecond
	limiter, ok := c.rates.Get(account(caller))
	if !ok {
		limiter = rate.NewLimiter(rate.Limit(perSecond), int(math.Ceil(2*perSecond)))
		c.rates.Add(account(caller), limiter)
	}
	if limiter.Allow() {
		return nil
	}
	return protocol.Refuse(protocol.ErrBusy, "you are over this node's rate limit of %g calls a second; retry in %.0f s",
		perSecond, max(1, math.Ceil((1-limiter.Tokens())/perSecond)))
}

// countLogicCall applies the session's query budget.
func (c *callers) countLogicCall(ctx context.Context) error {
	if c.limits.SessionCalls == 0 {
		return nil
	}
	caller, _ := protocol.CallerFrom(ctx)
	session := cmp.Or(caller.Session, account(caller))
	c.mu.Lock()
	defer c.mu.Unlock()
	made, _ := c.sessions.Get(session)
	if made >= c.limits.SessionCalls {
		return protocol.Refuse(protocol.ErrLimit,
			"this session has made its %d logic calls; start a new one, or ask the node's owner to raise LIOP_QUERY_BUDGET", made)
	}
	c.sessions.Add(session, made+1)
	return nil
}
