package sandbox

import (
	"context"
	"math"

	"github.com/liop/liop/shared/protocol"
)

// queuePerWorker bounds the wait: even behind runaway programs, about a minute and a half.
const queuePerWorker = 32

// A Pool bounds how many programs run at once, and how many wait.
type Pool struct {
	limits   Limits
	workers  chan struct{}
	admitted chan struct{}
	modules  moduleCache
}

// NewPool returns a pool with that many workers.
func NewPool(workers int, limits Limits) *Pool {
	return &Pool{
		limits:   limits,
		workers:  make(chan struct{}, workers),
		admitted: make(chan struct{}, workers*(1+queuePerWorker)),
	}
}

func (p *Pool) enter(ctx context.Context) error {
	select {
	case p.admitted <- struct{}{}:
	default:
		return protocol.Refuse(protocol.ErrBusy, "the node is busy; retry in %.0f s", math.Ceil(p.limits.Time.Seconds()))
	}
	select {
	case p.workers <- struct{}{}:
		return nil
	case <-ctx.Done():
		<-p.admitted
		return context.Cause(ctx)
	}
}

func (p *Pool) leave() {
	<-p.workers
	<-p.admitted
}
