// Package client calls the tools of a mesh and verifies their receipts. Start at
// [Connect], then [Client.DiscoverTools] and [Client.Analyze].
package client

import (
	"cmp"
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

// DefaultDiscoveryTimeout is used when [Options.DiscoveryTimeout] is zero.
const DefaultDiscoveryTimeout = 8 * time.Second

// Options configure a [Client]. Mesh must name a Nexus or a bootstrap peer.
type Options struct {
	Mesh mesh.Options
	// Token returns the token for the node of that name, or "". It runs for each
	// call. Nil reads the variable LIOP_TOKEN_<SLUG>. See also [WithTokens].
	Token func(nodeName string) string
	// ExpectedProviders is how many nodes first discovery waits for. The default is 1.
	ExpectedProviders int
	// DiscoveryTimeout ends first discovery whatever it has found. Discovery then
	// goes on in the background.
	DiscoveryTimeout time.Duration
	// ReservedNames are tool names that no node may have.
	ReservedNames []string
}

// A Client follows the live nodes of a mesh. It is safe for concurrent use.
type Client struct {
	opts Options
	mesh *mesh.Node

	// directory is replaced whole, so that a call takes no lock to find its way.
	directory atomic.Pointer[directory]
	watchers  protocol.Watchers

	discovered   context.Context // ends with first discovery
	endDiscovery context.CancelFunc
	endSoon      func()
	lookAgain    chan struct{}

	ctx  context.Context // ends at Close
	stop context.CancelFunc
	work sync.WaitGroup

	mu       sync.Mutex
	nodes    map[string]*node // by peer id
	arrivals uint64           // orders the claims made after first discovery
}

// Connect joins a mesh without waiting for the network; the methods that need
// nodes wait for first discovery. The client outlives ctx; call [Client.Close].
func Connect(ctx context.Context, opts *Options) (*Client, error) {
	c := &Client{opts: *cmp.Or(opts, &Options{}), nodes: map[string]*node{}, lookAgain: make(chan struct{}, 1)}
	if c.opts.Token == nil {
		c.opts.Token = func(nodeName string) string { return os.Getenv(admin.TokenVariable(nodeName)) }
	}
	var err error
	if c.mesh, err = mesh.Start(ctx, &c.opts.Mesh); err != nil {
		return nil, err
	}
	c.directory.Store(newDirectory(nil, nil))
	c.ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.discovered, c.endDiscovery = context.WithTimeout(c.ctx, cmp.Or(c.opts.DiscoveryTimeout, DefaultDiscoveryTimeout))
	c.endSoon = sync.OnceFunc(func() { time.AfterFunc(stragglerWait, c.endDiscovery) })
	c.mesh.Watch(c.onEvent)
	c.work.Go(c.keepLooking)
	c.work.Go(c.keepChecking)
	return c, nil
}

// Close ends running calls and leaves the mesh.
func (c *Client) Close() error {
	c.mu.Lock()
	c.stop() // under the lock, so that no check starts once we wait
	c.mu.Unlock()
	c.work.Wait()
	return c.mesh.Close()
}

// AwaitDiscovery waits for first discovery. That ends within a second of finding
// the expected number of nodes, at the timeout, or as soon as every bootstrap peer
// has failed. The error says why the mesh cannot be reached, if so.
func (c *Client) AwaitDiscovery(ctx context.Context) error {
	select {
	case <-c.discovered.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.directory.Load().answering > 0 {
		return nil
	}
	return c.mesh.BootstrapError()
}

// DiscoverTools returns the live nodes' tools, after first discovery, under the
// names by which they are called. The caller must not change them.
func (c *Client) DiscoverTools(ctx context.Context) ([]protocol.Tool, error) {
	err := c.AwaitDiscovery(ctx)
	return c.directory.Load().catalog.Tools, err
}

// Catalog is [Client.DiscoverTools] with the nodes' prompts and resources.
func (c *Client) Catalog(ctx context.Context) protocol.Catalog {
	_ = c.AwaitDiscovery(ctx) // a mesh out of reach offers nothing
	return c.directory.Load().catalog
}

// Watch calls changed, which must not block, when the catalog changes after first discovery.
func (c *Client) Watch(changed func()) (stop func()) { return c.watchers.Watch(changed) }
