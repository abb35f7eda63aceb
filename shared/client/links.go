package client

import (
	"context"
	"sync"
	"time"

	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

const (
	dialTimeout = 5 * time.Second
	// retireGrace lets a leaving node finish the calls that it is running.
	retireGrace = 1500 * time.Millisecond
	// maxLinks, for each node, is half of what a node takes from one address.
	maxLinks = 128
	maxIdle  = 5 * time.Minute
)

// links holds a node's sealed connections. A handshake binds a connection to a
// token, so there is one for each credential in use.
type links struct {
	mu   sync.Mutex
	open map[credential]*link
}

type link struct {
	ready chan struct{} // closed once conn or err is set
	conn  *mesh.Conn
	err   error
	close context.CancelFunc

	// links.mu guards these.
	users    int
	lastUsed time.Time
}

func (l *link) settled() bool {
	select {
	case <-l.ready:
		return true
	default:
		return false
	}
}

func (l *link) failed() bool { return l.settled() && (l.err != nil || l.conn.Broken()) }

// withConnection runs use on the working connection to a node, dialling it if there is none.
func (c *Client) withConnection(ctx context.Context, n *node, p *profile, who credential, use func(*mesh.Conn) error) error {
	l := n.links.acquire(who, func() *link { return c.dial(p.manifest, who.token) })
	if l == nil {
		return protocol.Refuse(protocol.ErrBusy, "%d other callers are using node %q through this client; retry in 1 s", maxLinks, p.name)
	}
	defer n.links.release(l)
	select {
	case <-l.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.err != nil {
		return l.err
	}
	return use(l.conn)
}

// prove has a node show that it issued a token.
func (c *Client) prove(ctx context.Context, n *node, p *profile, who credential) error {
	return c.withConnection(ctx, n, p, who, func(*mesh.Conn) error { return nil })
}

// dial runs apart from any one caller, whose cancellation must not fail the others.
func (c *Client) dial(manifest *mesh.Manifest, token string) *link {
	life, end := context.WithCancel(c.ctx)
	l := &link{ready: make(chan struct{}), close: end}
	go func() {
		ctx, cancel := context.WithTimeout(life, dialTimeout)
		defer cancel()
		if l.conn, l.err = c.mesh.Dial(ctx, manifest, token); l.err == nil {
			context.AfterFunc(life, func() { _ = l.conn.Close() })
		}
		close(l.ready)
	}()
	return l
}

// acquire returns a link to release afterwards, or nil if every place is in use.
func (ls *links) acquire(who credential, dial func() *link) *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.open[who]
	if l == nil || l.failed() {
		if l != nil {
			time.AfterFunc(retireGrace, l.close)
		} else if len(ls.open) >= maxLinks && !ls.evictOne() {
			return nil
		}
		if ls.open == nil {
			ls.open = map[credential]*link{}
		}
		l = dial()
		ls.open[who] = l
	}
	l.users++
	return l
}

func (ls *links) release(l *link) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.users--
	l.lastUsed = time.Now()
}

// evictOne closes an unused link: a failed one, so that wrong tokens do not push
// out right ones, or else the one that has been idle longest.
func (ls *links) evictOne() bool {
	var victim credential
	var oldest *link
	for who, l := range ls.open {
		if l.users == 0 && (oldest == nil || l.failed() || !oldest.failed() && l.lastUsed.Before(oldest.lastUsed)) {
			victim, oldest = who, l
		}
	}
	if oldest != nil {
		oldest.close()
		delete(ls.open, victim)
	}
	return oldest != nil
}

// expire closes the links that have been idle for too long, and forgets their tokens.
func (ls *links) expire(now time.Time) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for who, l := range ls.open {
		if l.users == 0 && (l.failed() || now.Sub(l.lastUsed) > maxIdle) {
			l.close()
			delete(ls.open, who)
		}
	}
}

// retire makes later calls dial anew, and soon ends the calls that are running.
func (ls *links) retire() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.open {
		time.AfterFunc(retireGrace, l.close)
	}
	ls.open = nil
}

// via names the way that calls with a token take to the node, or is empty if none is open.
func (ls *links) via(token string) string {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for who, l := range ls.open {
		if who.token == token && l.settled() && !l.failed() {
			return l.conn.Via
		}
	}
	return ""
}
