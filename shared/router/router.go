// Package router presents a whole mesh as one [protocol.Service], for a bridge to
// serve to an assistant. Start at [New].
package router

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/protocol"
)

// Options configure a [Router].
type Options struct {
	client.Options
	// FullDescriptions lists each tool with its long description, not its compact one.
	FullDescriptions bool
	// QueryBudget, if positive, is how many logic calls the router makes in its
	// life, which for an agent is one client's session.
	QueryBudget int
}

// A Router offers the tools, prompts and resources of every live node, and two
// tools of its own: [StatusTool] and [CallTool]. It verifies receipts itself.
type Router struct {
	fullDescriptions bool
	budget           budget
	watchers         protocol.Watchers

	started chan struct{} // closed once client or err is set
	client  *client.Client
	err     error

	calls, failures, bytesSent, bytesReceived atomic.Int64
}

var _ protocol.Service = (*Router)(nil)

// New returns at once, and joins the mesh in the background. Methods that need
// the mesh wait for first discovery; [Router.AwaitDiscovery] reports a failure.
func New(opts *Options) *Router {
	opts = cmp.Or(opts, &Options{})
	r := &Router{fullDescriptions: opts.FullDescriptions, started: make(chan struct{})}
	r.budget.Limit = opts.QueryBudget
	clientOpts := opts.Options
	clientOpts.ReservedNames = slices.Concat(clientOpts.ReservedNames, []string{StatusTool, CallTool})
	go func() {
		defer close(r.started)
		var err error
		if r.client, err = client.Connect(context.Background(), &clientOpts); err != nil {
			r.err = protocol.Refuse(protocol.ErrUnavailable, "cannot join the mesh: %v", err)
			return
		}
		r.client.Watch(r.watchers.Notify)
	}()
	return r
}

// awaitClient needs no context, because starting does not wait for the network.
func (r *Router) awaitClient() (*client.Client, error) {
	<-r.started
	return r.client, r.err
}

// AwaitDiscovery is [client.Client.AwaitDiscovery]. It also reports bad options.
func (r *Router) AwaitDiscovery(ctx context.Context) error {
	c, err := r.awaitClient()
	if err != nil {
		return err
	}
	return c.AwaitDiscovery(ctx)
}

// Close ends running calls and leaves the mesh.
func (r *Router) Close() error {
	if c, _ := r.awaitClient(); c != nil {
		return c.Close()
	}
	return nil
}

// Info names the router.
func (r *Router) Info() protocol.Info { return protocol.Info{Name: "liop", Version: protocol.Version} }

// Watch calls changed when the catalog changes after first discovery.
func (r *Router) Watch(changed func()) (stop func()) { return r.watchers.Watch(changed) }

// Catalog lists what the mesh offers after first discovery, and then the router's
// own tools, so it is never empty.
func (r *Router) Catalog(ctx context.Context) protocol.Catalog {
	var catalog protocol.Catalog
	if c, err := r.awaitClient(); err == nil {
		catalog = c.Catalog(ctx)
	}
	catalog.Tools = slices.Concat(catalog.Tools, localTools)
	for i := range catalog.Tools {
		tool := &catalog.Tools[i]
		if !r.fullDescriptions {
			tool.Description = cmp.Or(tool.Compact, tool.Description)
		}
		tool.Compact = ""
	}
	return catalog
}

// CallTool runs one of the router's own tools, or a node's.
func (r *Router) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	if call.Tool == CallTool {
		var err error
		if call, err = unwrapCall(call); err != nil {
			return nil, err
		}
	}
	if call.Tool == StatusTool {
		return r.statusResult(ctx)
	}
	c, err := r.awaitClient()
	if err != nil {
		return nil, err
	}
	r.calls.Add(1)
	r.bytesSent.Add(int64(len(call.Arguments)))
	result, err := r.budget.callWithin(ctx, c, call)
	if err != nil {
		r.failures.Add(1)
		return nil, err
	}
	r.bytesReceived.Add(int64(len(result.Text)))
	return result, nil
}

// GetPrompt returns the text of one of the nodes' prompts.
func (r *Router) GetPrompt(ctx context.Context, name string, arguments map[string]string) (string, error) {
	c, err := r.awaitClient()
	if err != nil {
		return "", err
	}
	return c.GetPrompt(ctx, name, arguments)
}

// ReadResource returns the text of one of the nodes' resources.
func (r *Router) ReadResource(ctx context.Context, uri string) (string, error) {
	c, err := r.awaitClient()
	if err != nil {
		return "", err
	}
	return c.ReadResource(ctx, uri)
}
