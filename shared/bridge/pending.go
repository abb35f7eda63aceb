package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxPending bounds the goroutines and payloads that one client can make us hold.
const maxPending = 1024

// pending tracks the requests whose replies have not been written yet.
type pending struct {
	mu      sync.Mutex
	ids     map[jsonrpc.ID]pendingRequest
	writing int // replies whose ids are free, but which are still on their way out
}

type pendingRequest struct {
	cancel    context.CancelFunc // nil where the SDK does the cancelling
	cancelled bool               // by the client, which then wants no reply
	lasting   bool               // a subscription: nobody waits for its reply
}

// add admits a request, or returns why not and the id to say it under.
func (p *pending) add(id jsonrpc.ID, lasting bool) (jsonrpc.ID, *jsonrpc.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch _, used := p.ids[id]; {
	case used:
		// Under its own id, the error would pass for the first request's reply.
		return jsonrpc.ID{}, invalidRequest("request id %v is still in use; give each request its own", id.Raw())
	case len(p.ids) >= maxPending:
		return id, invalidRequest("busy: %d requests are in flight; retry when one has been answered", maxPending)
	case p.ids == nil:
		p.ids = map[jsonrpc.ID]pendingRequest{}
	}
	p.ids[id] = pendingRequest{lasting: lasting}
	return id, nil
}

// release frees id, and says whether to send its reply. Call written after that.
func (p *pending) release(id jsonrpc.ID) (wanted bool, written func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	wanted = !p.ids[id].cancelled
	delete(p.ids, id)
	p.writing++
	return wanted, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.writing--
	}
}

func (p *pending) onCancel(id jsonrpc.ID, cancel context.CancelFunc) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ids[id] = pendingRequest{cancel: cancel}
}

func (p *pending) cancel(id jsonrpc.ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	request, ok := p.ids[id]
	if !ok {
		return
	}
	request.cancelled = true
	p.ids[id] = request
	if request.cancel != nil {
		request.cancel()
	}
}

// abandon cancels and forgets the requests of a session that has ended.
func (p *pending) abandon() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, request := range p.ids {
		if request.cancel != nil {
			request.cancel()
		}
	}
	clear(p.ids)
}

func (p *pending) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	due := p.writing
	for _, request := range p.ids {
		if !request.lasting {
			due++
		}
	}
	return due
}

// wait returns when every reply is out, ctx ends or limit has passed. It runs
// once a session, so it polls rather than have every call signal.
func (p *pending) wait(ctx context.Context, limit time.Duration) {
	for end := time.Now().Add(limit); p.count() > 0 && ctx.Err() == nil && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
}
