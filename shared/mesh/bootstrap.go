package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/ping"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/liop/liop/shared/internal/peertext"
	"github.com/liop/liop/shared/protocol"
)

const (
	minRetry = 50 * time.Millisecond
	// maxRetry is how long a returning Nexus may wait for its peers.
	maxRetry         = time.Second
	bootstrapTimeout = 5 * time.Second
	pingInterval     = 5 * time.Second
	bootstrapTag     = "liop-bootstrap"
)

// BootstrapStatus describes the connection to one bootstrap peer or Nexus.
type BootstrapStatus struct {
	// Address is the multiaddr or URL from the options.
	Address   string `json:"address"`
	PeerID    string `json:"peerId,omitempty"`
	Connected bool   `json:"connected"`
	Error     string `json:"error,omitempty"`
}

// A bootstrap is a peer to stay connected to.
type bootstrap struct {
	address string
	// resolve finds the peer's present identity and addresses, and opens the gate to its host.
	resolve func(context.Context, *gate) (peer.AddrInfo, error)
	lost    signal
	link    atomic.Pointer[link]
}

// A link is the outcome of the latest attempt: zero before the first one ends.
type link struct {
	peer    peer.ID      // while connected
	circuit ma.Multiaddr // our address through this peer, while it relays for us
	err     error
}

func (b *bootstrap) status() BootstrapStatus {
	link := b.link.Load()
	status := BootstrapStatus{Address: b.address, PeerID: link.peer.String(), Connected: link.peer != ""}
	if link.err != nil {
		status.Error = peertext.Line(link.err.Error(), maxErrorText)
	}
	return status
}

const maxErrorText = 400

func parseBootstraps(opts *Options) ([]*bootstrap, error) {
	var all []*bootstrap
	add := func(address string, resolve func(context.Context, *gate) (peer.AddrInfo, error)) {
		b := &bootstrap{address: address, resolve: resolve, lost: newSignal()}
		b.link.Store(&link{})
		all = append(all, b)
	}
	for _, text := range opts.Bootstrap {
		target, err := peer.AddrInfoFromString(text)
		if err != nil || len(target.Addrs) == 0 {
			return nil, fmt.Errorf("bootstrap address %q is not a multiaddr with a peer id; write it like /ip4/127.0.0.1/tcp/13001/p2p/12D3KooW..., as the peer's /health shows it", text)
		}
		add(text, func(ctx context.Context, g *gate) (peer.AddrInfo, error) {
			_, err := allowHost(ctx, g, target.Addrs[0][0].Value())
			return *target, err
		})
	}
	if opts.NexusURL != "" {
		health, err := healthURL(opts.NexusURL)
		if err != nil {
			return nil, err
		}
		add(strings.TrimSuffix(health.Redacted(), healthPath), func(ctx context.Context, g *gate) (peer.AddrInfo, error) {
			return resolveNexus(ctx, g, health)
		})
	}
	return all, nil
}

// allowHost opens the gate to a host name or IP address, and returns its addresses.
func allowHost(ctx context.Context, g *gate, host string) ([]netip.Addr, error) {
	ips, err := lookUpHost(ctx, host)
	for _, ip := range ips {
		g.allow(ip)
	}
	return ips, err
}

// lookUpHost asks again while earlier questions are open, and takes the first
// reply. Docker passes an absent container's name to outside servers, which may
// stay silent for long after the container has started.
func lookUpHost(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type reply struct {
		ips []netip.Addr
		err error
	}
	first := make(chan reply, 1)
	for {
		go func() {
			// A resolver of its own, since one resolver merges questions for the same name.
			ips, err := new(net.Resolver).LookupNetIP(ctx, "ip", host)
			select {
			case first <- reply{ips, err}:
			default:
			}
		}()
		select {
		case r := <-first:
			return r.ips, r.err
		case <-time.After(maxRetry):
		}
	}
}

// AwaitBootstrap waits until a bootstrap peer is connected or each has failed
// once, and then returns [Node.BootstrapError].
func (n *Node) AwaitBootstrap(ctx context.Context) error {
	if len(n.bootstraps) > 0 {
		select {
		case <-n.joined:
		case <-n.ctx.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return n.BootstrapError()
}

// BootstrapError says why no bootstrap peer is connected now. It is nil if one
// is, and for a node that has none and listens for others.
func (n *Node) BootstrapError() error {
	if len(n.bootstraps) == 0 {
		if n.listens() {
			return nil
		}
		return protocol.Refuse(protocol.ErrUnavailable, "no mesh to join; give the URL of a Nexus or the multiaddr of a peer")
	}
	var causes []string
	for _, b := range n.bootstraps {
		switch status := b.status(); {
		case status.Connected:
			return nil
		case status.Error == "":
			causes = append(causes, status.Address+" (no answer yet)")
		default:
			causes = append(causes, status.Address+" ("+status.Error+")")
		}
	}
	return protocol.Refuse(protocol.ErrUnavailable, "cannot reach the mesh at %s; check the address and that the Nexus is running", strings.Join(causes, " or "))
}

// keepConnected dials b, holds the connection, and starts over when it fails, until Close.
func (n *Node) keepConnected(b *bootstrap) {
	for delay := minRetry; ; delay = min(2*delay, maxRetry) {
		id, err := n.dialBootstrap(b)
		if err == nil {
			began := time.Now()
			err = n.hold(b, id)
			if time.Since(began) > maxRetry {
				delay = minRetry
			}
		}
		if n.ctx.Err() != nil {
			return
		}
		if previous := b.link.Swap(&link{err: err}); previous.err == nil {
			n.log.Info("cannot reach a bootstrap peer; retrying", "address", b.address, "error", b.status().Error)
		}
		n.noteAttempt()
		if !signal(nil).wait(n.ctx, delay) {
			return
		}
	}
}

func (n *Node) dialBootstrap(b *bootstrap) (peer.ID, error) {
	ctx, cancel := context.WithTimeout(n.ctx, bootstrapTimeout)
	defer cancel()
	target, err := b.resolve(ctx, n.gate)
	if err != nil {
		return "", err
	}
	return target.ID, n.connect(ctx, n.withLocation(ctx, target))
}

// hold watches over a new connection to a bootstrap peer, and returns why it ended.
func (n *Node) hold(b *bootstrap, id peer.ID) error {
	n.host.ConnManager().Protect(id, bootstrapTag)
	defer n.host.ConnManager().Unprotect(id, bootstrapTag)

	n.addToRoutingTable(id)
	b.link.Store(&link{peer: id, circuit: n.reserveCircuit(id)})
	reserved := time.Now()
	n.log.Info("joined the mesh", "address", b.address, "peer", id.String())
	n.noteAttempt()
	n.reannounce.send() // a restarted peer has lost our records
	n.emit(Event{Kind: Joined, PeerID: id.String()})

	// The DHT may redial a restarted peer before we notice, so follow the connection, not the peer.
	conns := n.host.Network().ConnsToPeer(id)
	for len(conns) > 0 && !conns[0].IsClosed() && b.lost.wait(n.ctx, pingInterval) && !conns[0].IsClosed() {
		if err := n.ping(id); err != nil {
			_ = n.host.Network().ClosePeer(id)
			return fmt.Errorf("the peer stopped answering: %w", err)
		}
		n.addToRoutingTable(id)                                                                    // one failed query evicts it
		if had := b.link.Load().circuit; had == nil || time.Since(reserved) > reservationRenewal { // a full relay may have room now
			circuit := n.reserveCircuit(id)
			b.link.Store(&link{peer: id, circuit: circuit})
			reserved = time.Now()
			if had == nil && circuit != nil {
				n.reannounce.send()
			}
		}
	}
	return errors.New("the connection was closed")
}

func (n *Node) ping(id peer.ID) error {
	ctx, cancel := context.WithTimeout(network.WithNoDial(n.ctx, "ping"), bootstrapTimeout)
	defer cancel()
	result, ok := <-ping.Ping(ctx, n.host, id)
	if !ok {
		return ctx.Err()
	}
	return result.Error
}

// noteAttempt ends the wait in AwaitBootstrap once its answer is known.
func (n *Node) noteAttempt() {
	connected, pending := false, false
	for _, b := range n.bootstraps {
		link := b.link.Load()
		connected = connected || link.peer != ""
		pending = pending || link.peer == "" && link.err == nil
	}
	if connected || !pending {
		n.joinOnce.Do(func() { close(n.joined) })
	}
}

func (n *Node) connectedBootstraps() []peer.ID {
	var ids []peer.ID
	for _, b := range n.bootstraps {
		if id := b.link.Load().peer; id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}
