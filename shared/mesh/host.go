package mesh

import (
	"fmt"
	"log/slog"
	"net/netip"
	"sync"

	golog "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/gologshim"
	rcmgr "github.com/libp2p/go-libp2p/p2p/host/resource-manager"
	"github.com/libp2p/go-libp2p/p2p/muxer/yamux"
	"github.com/libp2p/go-libp2p/p2p/net/connmgr"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/libp2p/go-libp2p/p2p/transport/websocket"
	"github.com/libp2p/go-libp2p/x/rate"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/protocol"
)

const (
	maxConnections = 1024
	// libp2p allows one address 8 connections, and a new one every 5 s, but every
	// agent behind a NAT or a published Docker port has the same address.
	maxConnectionsPerAddress = 256
	newConnectionsPerSecond  = 32
)

// silenceLibp2p turns off both of the process-wide logs that libp2p writes to.
var silenceLibp2p = sync.OnceFunc(func() {
	gologshim.SetDefaultHandler(slog.DiscardHandler)
	golog.SetupLogging(golog.Config{Level: golog.LevelFatal})
})

func (n *Node) debugging() bool { return n.log.Enabled(n.ctx, slog.LevelDebug) }

func (n *Node) startHost() error {
	if !n.debugging() {
		silenceLibp2p()
	}
	for _, text := range n.opts.Announce {
		addr := parseAddrs([]string{text})
		if len(addr) == 0 {
			return fmt.Errorf("cannot announce %q; give a multiaddr such as /ip4/127.0.0.1/tcp/13001", text)
		}
		n.published = append(n.published, addr...)
	}
	resources, err := newResourceManager()
	if err != nil {
		return err
	}
	connections, err := connmgr.NewConnManager(maxConnections/2, maxConnections*3/4)
	if err != nil {
		return err
	}
	hostKey := n.key
	if !n.listens() && !n.opts.Relay {
		// libp2p gives one peer id eight connections, and gossips to only one of
		// them, but every agent on a home has the same identity. Nobody dials such
		// a node, and its calls prove the identity in the sealed channel.
		hostKey = identity.Generate()
	}
	options := []libp2p.Option{
		libp2p.Identity(hostKey.Libp2p()),
		libp2p.UserAgent("liop/" + protocol.Version),
		// With reuseport, two nodes would bind one port in silence.
		libp2p.Transport(tcp.NewTCPTransport, tcp.DisableReuseport()),
		libp2p.Transport(websocket.New),
		libp2p.Security(noise.ID, noise.New),
		libp2p.Muxer(yamux.ID, yamux.DefaultTransport),
		libp2p.EnableRelay(),
		libp2p.NoListenAddrs,
		libp2p.AddrsFactory(n.advertise),
		libp2p.SwarmOpts(swarm.WithDialRanker(rankAddrs)),
		libp2p.ConnectionGater(n.gate),
		libp2p.ResourceManager(resources),
		libp2p.ConnectionManager(connections),
		libp2p.DisableMetrics(),
	}
	if n.opts.AutoNAT {
		options = append(options, libp2p.EnableNATService(), libp2p.EnableAutoNATv2())
	}
	if n.host, err = libp2p.New(options...); err != nil {
		return fmt.Errorf("start libp2p: %w", err)
	}
	n.closers = append(n.closers, n.host.Close)

	// One at a time, because libp2p is content if any one of several succeeds.
	for _, text := range n.opts.Listen {
		addr, err := ma.NewMultiaddr(text)
		if err == nil {
			err = n.host.Network().Listen(addr)
		}
		if err != nil {
			return fmt.Errorf("listen on %q: %w; give a free address such as /ip4/127.0.0.1/tcp/0", text, err)
		}
	}
	return nil
}

func newResourceManager() (network.ResourceManager, error) {
	limits := rcmgr.DefaultLimits
	libp2p.SetDefaultServiceLimits(&limits)
	// After a restart, every peer of a Nexus comes back in the same moment.
	for _, limit := range []*rcmgr.BaseLimit{&limits.SystemBaseLimit, &limits.TransientBaseLimit} {
		limit.Conns, limit.ConnsInbound, limit.ConnsOutbound = maxConnections, maxConnections, maxConnections
		limit.Streams, limit.StreamsInbound, limit.StreamsOutbound = 8*maxConnections, 8*maxConnections, 8*maxConnections
		limit.FD = maxConnections
	}
	perAddress := rate.Limit{RPS: newConnectionsPerSecond, Burst: maxConnectionsPerAddress}
	return rcmgr.NewResourceManager(rcmgr.NewFixedLimiter(limits.AutoScale()),
		rcmgr.WithMetricsDisabled(),
		rcmgr.WithLimitPerSubnet(
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 32, ConnCount: maxConnectionsPerAddress}},
			[]rcmgr.ConnLimitPerSubnet{{PrefixLength: 56, ConnCount: maxConnectionsPerAddress}}),
		rcmgr.WithConnRateLimiters(&rate.Limiter{
			NetworkPrefixLimits: []rate.PrefixLimit{ // no limit on loopback
				{Prefix: netip.MustParsePrefix("127.0.0.0/8")},
				{Prefix: netip.MustParsePrefix("::1/128")},
			},
			SubnetRateLimiter: rate.SubnetLimiter{
				IPv4SubnetLimits: []rate.SubnetLimit{{PrefixLength: 32, Limit: perAddress}},
				IPv6SubnetLimits: []rate.SubnetLimit{{PrefixLength: 56, Limit: perAddress}},
			},
		}))
}
