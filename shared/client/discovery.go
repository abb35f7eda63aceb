package client

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/internal/peertext"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

const (
	// Polling makes up for lost gossip. It slows down from minPoll, and stays
	// quick while callers wait for first discovery.
	minPoll      = 25 * time.Millisecond
	maxFirstPoll = 200 * time.Millisecond
	maxPoll      = 5 * time.Second
	roundWait    = 500 * time.Millisecond
	// stragglerWait is how long peers that do not answer can prolong first
	// discovery, once the expected nodes have.
	stragglerWait = time.Second
	// checkInterval and two manifest timeouts of 4 s drop a silent node within 13 s.
	checkInterval = 5 * time.Second
	// recheckPause bounds the fetches that one peer's gossip can cause.
	recheckPause = 20 * time.Millisecond
	// The DHT lists a dead node for two days, so it is tried less and less often.
	minBackoff = 100 * time.Millisecond
	maxBackoff = 30 * time.Second
	// forgetAfter is how long a dead node that nobody mentions stays in the status.
	forgetAfter = 10 * time.Minute
	maxNodes    = 1024
)

// A node is a peer that has, or was said to have, a manifest. Client.mu guards
// all but id and links.
type node struct {
	id    string
	links links

	state   NodeState // empty until the first check ends
	problem string    // why it is not live
	profile *profile  // from its latest manifest, or nil
	// provenToken is the token that it proved to have issued, or "".
	provenToken string
	// since gives the turn at which it claimed each name.
	since map[offerKey]uint64

	checking  chan struct{} // closed when the running check ends; nil if there is none
	recheck   bool
	abandon   context.CancelFunc // ends the latest examination
	backoff   time.Duration
	retryAt   time.Time
	mentioned time.Time
}

func (n *node) answering() bool { return n.state == Live || n.state == Rejected }

// keepLooking runs rounds of DHT lookups until Close, and ends first discovery.
func (c *Client) keepLooking() {
	if c.mesh.AwaitBootstrap(c.discovered) != nil {
		c.endDiscovery()
	}
	for delay := minPoll; ; delay = min(2*delay, maxPoll) {
		c.runRound()
		if c.discovered.Err() == nil {
			delay = min(delay, maxFirstPoll)
		}
		select {
		case <-time.After(delay):
		case <-c.lookAgain:
			delay = minPoll
		case <-c.ctx.Done():
			return
		}
	}
}

// runRound looks for nodes. It returns early from a round that a silent peer
// holds up, so that the next can find those that have joined since.
func (c *Client) runRound() {
	finished := make(chan struct{})
	c.work.Go(func() {
		defer close(finished)
		if c.lookUp(c.ctx, mesh.ManifestCapability, false); c.foundExpected() {
			c.endDiscovery()
		}
	})
	select {
	case <-finished:
	case <-time.After(roundWait):
	}
}

func (c *Client) foundExpected() bool {
	return c.directory.Load().answering >= max(1, c.opts.ExpectedProviders)
}

// lookUp checks the providers of a capability, and waits for the outcomes. Unless
// it is urgent, it skips those that answer already or failed a short while ago.
func (c *Client) lookUp(ctx context.Context, capability string, urgent bool) {
	var checks []<-chan struct{}
	for id := range c.mesh.Providers(ctx, capability) {
		c.mu.Lock()
		switch n := c.mention(id); {
		case n == nil:
		case urgent || n.checking == nil && !n.answering() && time.Now().After(n.retryAt):
			checks = append(checks, c.check(n))
		case n.state == "" && n.checking != nil:
			checks = append(checks, n.checking)
		}
		c.mu.Unlock()
	}
	for _, done := range checks {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// keepChecking asks each node for its manifest now and then, since nothing else shows life.
func (c *Client) keepChecking() {
	for {
		select {
		case <-time.After(checkInterval):
		case <-c.ctx.Done():
			return
		}
		c.mu.Lock()
		for id, n := range c.nodes {
			n.links.expire(time.Now())
			switch {
			case n.checking != nil:
			case n.answering():
				c.check(n)
			case time.Since(n.mentioned) > forgetAfter:
				delete(c.nodes, id)
			}
		}
		c.mu.Unlock()
	}
}

func (c *Client) onEvent(event mesh.Event) {
	c.update(func() bool {
		known := c.nodes[event.PeerID]
		switch {
		case event.Kind == mesh.Joined:
			select {
			case c.lookAgain <- struct{}{}:
			default:
			}
		case event.Kind == mesh.Changed:
			if n := c.mention(event.PeerID); n != nil {
				if n.state == Gone && n.abandon != nil {
					n.abandon() // it is back, and a dial of its former self may hang
				}
				c.check(n)
			}
		case known == nil || !known.answering():
		case event.Kind == mesh.Leaving:
			return known.lose(errors.New("it left the mesh"))
		default:
			c.check(known)
		}
		return false
	})
}

// mention returns the node with that id, which is new if need be, or nil if there
// is no room even after forgetting a dead one. The caller holds mu.
func (c *Client) mention(id string) *node {
	n := c.nodes[id]
	if n == nil {
		if len(c.nodes) >= maxNodes && !c.forgetOne() {
			return nil
		}
		n = &node{id: id}
		c.nodes[id] = n
	}
	n.mentioned = time.Now()
	return n
}

func (c *Client) forgetOne() bool {
	for id, n := range c.nodes {
		if n.state == Gone && n.checking == nil {
			delete(c.nodes, id)
			return true
		}
	}
	return false
}

// check examines a node in the background, after any examination that is under
// way, and returns a channel that closes afterwards. The caller holds mu.
func (c *Client) check(n *node) <-chan struct{} {
	if c.ctx.Err() != nil {
		return c.ctx.Done()
	}
	if n.checking != nil {
		n.recheck = true
		return n.checking
	}
	n.checking = make(chan struct{})
	c.work.Go(func() {
		c.examine(n)
		for c.needsRecheck(n) {
			time.Sleep(recheckPause)
			c.examine(n)
		}
	})
	return n.checking
}

// needsRecheck ends the node's check unless another was asked for meanwhile.
func (c *Client) needsRecheck(n *node) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n.recheck && c.ctx.Err() == nil {
		n.recheck = false
		return true
	}
	close(n.checking)
	n.checking = nil
	return false
}

// examine fetches a node's manifest, has it prove any token that we hold for its
// name, and records the outcome.
func (c *Client) examine(n *node) {
	ctx, abandon := context.WithCancel(c.ctx)
	defer abandon()
	c.mu.Lock()
	n.abandon = abandon
	wasAnswering, known, provenToken := n.answering(), n.profile, n.provenToken
	c.mu.Unlock()

	manifest, err := c.mesh.QueryManifest(ctx, n.id)
	if err != nil && wasAnswering {
		manifest, err = c.mesh.QueryManifest(ctx, n.id) // one broken connection is not death
	}
	if err != nil {
		c.update(func() bool { return n.lose(err) })
		return
	}
	latest := known
	if known == nil || !reflect.DeepEqual(manifest, known.manifest) {
		latest = newProfile(manifest)
	}
	if known != nil && known.manifest.Instance != manifest.Instance {
		n.links.retire()
	}
	state, problem, token := Live, "", c.opts.Token(latest.name)
	if token != "" && token != provenToken {
		if err := c.prove(ctx, n, latest, credential{token: token}); errors.Is(err, protocol.ErrUnauthorized) {
			state, problem, token = Rejected, err.Error()+"; check "+admin.TokenVariable(latest.name), ""
		} else if err != nil {
			c.update(func() bool { return n.lose(err) })
			return
		}
	}
	c.update(func() bool {
		if n.state == state && n.profile == latest && n.provenToken == token {
			return false
		}
		n.state, n.problem, n.profile, n.provenToken, n.backoff = state, problem, latest, token, 0
		c.stampClaims(n)
		return true
	})
}

// lose records that a node does not answer, and reports whether that is news.
func (n *node) lose(cause error) bool {
	n.backoff = min(max(minBackoff, 2*n.backoff), maxBackoff)
	n.retryAt = time.Now().Add(n.backoff)
	if n.state == Gone {
		return false
	}
	n.state, n.problem, n.since = Gone, peertext.Line(cause.Error(), maxProblem), nil
	n.links.retire()
	return true
}

// stampClaims gives a turn to each name that is new on this node. All that first
// discovery finds share one turn, so that a race does not decide who is called what.
func (c *Client) stampClaims(n *node) {
	earlier := n.since
	n.since = map[offerKey]uint64{}
	if n.state != Live {
		return
	}
	if c.discovered.Err() != nil {
		c.arrivals++
	}
	for _, offer := range n.profile.offers {
		turn, claimed := earlier[offer.offerKey]
		if !claimed {
			turn = c.arrivals
		}
		n.since[offer.offerKey] = turn
	}
}

// update runs change under mu and, if it reports a change, publishes a new directory.
func (c *Client) update(change func() bool) {
	c.mu.Lock()
	if c.ctx.Err() != nil || !change() {
		c.mu.Unlock()
		return
	}
	next := newDirectory(c.nodes, c.opts.ReservedNames)
	previous := c.directory.Swap(next)
	c.mu.Unlock()

	close(previous.replaced)
	if c.foundExpected() {
		c.endSoon()
	}
	if c.discovered.Err() != nil && !reflect.DeepEqual(previous.catalog, next.catalog) {
		c.watchers.Notify()
	}
}
