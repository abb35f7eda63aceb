package client

import (
	"context"
	"sync"
	"time"

	"github.com/liop/liop/shared/mesh"
)

const (
	dialTimeout = 5 * time.Second
	// retireGrace lets a leaving node finish the calls that it is running.
	retireGrace = 1500 * time.Millisecond
)

// links holds a node's sealed connections. A handshake binds a connection to a
// token, so there is one for each token in use.
type links struct {
	mu      sync.Mutex
	byToken map[string]*link
}

type link struct {
	ready chan struct{} // closed once conn or err is set
	conn  *mesh.Conn
	err   error
	close context.CancelFunc
}

func (l *link) failed() bool {
	select {
	case <-l.ready:
		return l.err != nil || l.conn.Broken()
	default:
		return false
	}
}

// connection returns the working connection to a node, dialling it if there is none.
func (c *Client) connection(ctx context.Context, n *node, p *profile, token string) (*mesh.Conn, error) {
	n.links.mu.Lock()
	l := n.links.byToken[token]
	if l == nil || l.failed() {
		if l != nil {
			time.AfterFunc(retireGrace, l.close)
		}
		if n.links.byToken == nil {
			n.links.byToken = map[string]*link{}
		}
		l = c.dial(p.manifest, token)
		n.links.byToken[token] = l
	}
	n.links.mu.Unlock()

	select {
	case <-l.ready:
		return l.conn, l.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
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

// retire makes later calls dial anew, and soon ends the calls that are running.
func (ls *links) retire() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byToken {
		time.AfterFunc(retireGrace, l.close)
	}
	ls.byToken = nil
}

// via names the way that calls take to the node, or is empty if none is open.
func (ls *links) via() string {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byToken {
		select {
		case <-l.ready:
			if !l.failed() {
				return l.conn.Via
			}
		default:
		}
	}
	return ""
}
