// Package mesh joins a peer-to-peer network in which nodes announce signed
// manifests and take calls. Start at [Start]; a data node then calls
// [Node.Serve]. To call tools, use package client, which is built on this one.
package mesh

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	dht "github.com/libp2p/go-libp2p-kad-dht"
	dhtpb "github.com/libp2p/go-libp2p-kad-dht/pb"
	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/liop/liop/shared/identity"
)

// Options configure a [Node]. The zero value gives a node that neither listens nor dials.
type Options struct {
	// Key is the node's identity. Nil gives a new one that lasts until Close.
	Key *identity.Key
	// Listen holds multiaddrs, such as /ip4/0.0.0.0/tcp/4000 or /ip4/0.0.0.0/tcp/4001/ws.
	// A node without any only dials, and does not serve the DHT.
	Listen []string
	// Announce holds more multiaddrs at which others reach the node, such as a published port.
	Announce []string
	// Bootstrap holds the multiaddrs, ending in /p2p/ID, of peers to stay connected to.
	Bootstrap []string
	// NexusURL names one more such peer by the HTTP address that serves its /health.
	NexusURL string
	// GRPCAddr is the host:port on which [Node.Serve] takes calls besides libp2p streams.
	GRPCAddr string
	// WAN allows dialling any public address. Without it, the only public hosts
	// dialled are those named by Bootstrap and NexusURL.
	WAN bool
	// AutoNAT tells other peers, when they ask, whether they can be reached.
	AutoNAT bool
	// Relay makes the node reachable through its bootstrap peers and, if it listens,
	// a relay for others. Dialling through a relay needs no option.
	Relay bool
	// Locate, if set, says before each dial where a peer is found besides the
	// addresses that it gives. Without it no address is rewritten.
	Locate func(ctx context.Context, peerID string) Location
	// Logger is nil to discard. libp2p logs to stderr for the whole process, and
	// is silenced unless this is at debug level.
	Logger *slog.Logger
}

// A Location is where a peer's ports are published, such as by Docker. A field is
// zero if nothing is known. Whoever answers there must still prove to be the peer.
type Location struct {
	Libp2p, GRPC netip.AddrPort
}

// A Node is one member of a mesh. It is safe for concurrent use.
type Node struct {
	opts     Options
	key      *identity.Key
	log      *slog.Logger
	instance string

	host       host.Host
	gate       *gate
	dht        *dht.IpfsDHT
	messenger  *dhtpb.ProtocolMessenger
	topic      *pubsub.Topic
	bootstraps []*bootstrap
	published  []ma.Multiaddr // Options.Announce

	announced  atomic.Pointer[announcement]
	reannounce signal
	watchers   sync.Map // *func(Event) to nothing

	joinOnce sync.Once
	joined   chan struct{} // closed when a bootstrap is reached, or each has failed

	ctx  context.Context // ends at Close
	stop context.CancelFunc
	work sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	serving bool
	closers []func() error // run in reverse
}

// Start returns a running node without waiting for the network: bootstrap peers
// are dialled in the background, again and again if need be. The node outlives
// ctx; call [Node.Close].
func Start(ctx context.Context, opts *Options) (*Node, error) {
	opts = cmp.Or(opts, &Options{})
	n := &Node{
		opts:       *opts,
		key:        opts.Key,
		log:        cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		instance:   rand.Text(),
		gate:       &gate{wan: opts.WAN},
		reannounce: newSignal(),
		joined:     make(chan struct{}),
	}
	if n.key == nil {
		n.key = identity.Generate()
	}
	var err error
	if n.bootstraps, err = parseBootstraps(opts); err != nil {
		return nil, err
	}
	n.ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	for _, start := range []func() error{n.startHost, n.startRelay, n.startDHT, n.startGossip} {
		if err := start(); err != nil {
			return nil, errors.Join(err, n.Close())
		}
	}
	n.host.Network().Notify(&network.NotifyBundle{ConnectedF: dropDeadConnections, DisconnectedF: n.disconnected})
	n.work.Go(n.keepAnnouncing)
	for _, b := range n.bootstraps {
		n.work.Go(func() { n.keepConnected(b) })
	}
	return n, nil
}

// Close tells the mesh that the node is leaving, lets running calls finish for a
// moment, and closes every connection.
func (n *Node) Close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil
	}
	n.closed = true
	n.leave()
	n.stop()
	var errs []error
	for i := len(n.closers) - 1; i >= 0; i-- {
		errs = append(errs, n.closers[i]())
	}
	n.work.Wait()
	return errors.Join(errs...)
}

// PeerID returns the node's identity on the mesh.
func (n *Node) PeerID() string { return n.key.ID() }

// Multiaddrs returns the node's addresses, each fit for another's [Options.Bootstrap].
func (n *Node) Multiaddrs() []string {
	addrs := []string{}
	for _, addr := range n.host.Addrs() {
		addrs = append(addrs, addr.String()+"/p2p/"+n.PeerID())
	}
	return addrs
}

// Status is a node's view of the network.
type Status struct {
	PeerID     string            `json:"peerId"`
	Multiaddrs []string          `json:"multiaddrs,omitempty"`
	Bootstraps []BootstrapStatus `json:"bootstraps"`
	DHT        DHTStatus         `json:"dht"`
}

// DHTStatus describes a node's part in the DHT.
type DHTStatus struct {
	// Mode is "server" or "client".
	Mode           string `json:"mode"`
	RoutingTable   int    `json:"routingTable"`
	ConnectedPeers int    `json:"connectedPeers"`
}

// Status reports what the node knows now. It sends nothing.
func (n *Node) Status() Status {
	status := Status{
		PeerID:     n.PeerID(),
		Multiaddrs: n.Multiaddrs(),
		Bootstraps: []BootstrapStatus{},
		DHT: DHTStatus{
			Mode:           "client",
			RoutingTable:   n.dht.RoutingTable().Size(),
			ConnectedPeers: len(n.host.Network().Peers()),
		},
	}
	if n.listens() {
		status.DHT.Mode = "server"
	}
	for _, b := range n.bootstraps {
		status.Bootstraps = append(status.Bootstraps, b.status())
	}
	return status
}

func (n *Node) listens() bool { return len(n.opts.Listen) > 0 }

// connect reaches a peer now, whatever became of earlier attempts: libp2p's own
// backoff grows to five minutes. Its error fits on a line.
func (n *Node) connect(ctx context.Context, target peer.AddrInfo) error {
	if s, ok := n.host.Network().(*swarm.Swarm); ok {
		s.Backoff().Clear(target.ID)
	}
	err := n.host.Connect(ctx, target)
	var failed *swarm.DialError
	if !errors.As(err, &failed) || len(failed.DialErrors) == 0 {
		return err
	}
	for _, attempt := range failed.DialErrors {
		if !errors.Is(attempt.Cause, swarm.ErrGaterDisallowedConnection) {
			return attempt.Cause
		}
	}
	return fmt.Errorf("%s is not a private address; turn on the WAN option to dial public hosts", failed.DialErrors[0].Address)
}

// disconnected runs when any connection ends.
func (n *Node) disconnected(net network.Network, conn network.Conn) {
	id := conn.RemotePeer()
	if net.Connectedness(id) == network.Connected {
		return
	}
	for _, b := range n.bootstraps {
		if b.link.Load().peer == id {
			b.lost.send()
		}
	}
	n.emit(Event{Kind: Disconnected, PeerID: id.String()})
}

// A signal wakes one waiter. Sends that come while it is busy count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns after a send or the timeout, and reports whether ctx is still live.
// A nil signal only sleeps.
func (s signal) wait(ctx context.Context, timeout time.Duration) bool {
	select {
	case <-s:
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
