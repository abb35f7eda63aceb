package mesh

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/protocol/ping"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/multiformats/go-multistream"
)

// probeTimeout leaves a returning node time to be callable within 2 s.
const probeTimeout = 750 * time.Millisecond

// dropDeadConnections runs for each new connection. A peer that was cut off comes
// back before its old connection has timed out, and libp2p would go on sending
// its gossip and circuits there.
func dropDeadConnections(swarm network.Network, fresh network.Conn) {
	if fresh.Stat().Direction != network.DirInbound {
		return
	}
	for _, old := range swarm.ConnsToPeer(fresh.RemotePeer()) {
		// Two peers that dial each other at once have two connections of one age.
		if fresh.Stat().Opened.Sub(old.Stat().Opened) > probeTimeout {
			go closeUnlessAnswering(old)
		}
	}
}

func closeUnlessAnswering(conn network.Conn) {
	hangUp := time.AfterFunc(probeTimeout, func() { _ = conn.Close() })
	defer hangUp.Stop()
	if stream, err := conn.NewStream(context.Background()); err == nil {
		_ = multistream.SelectProtoOrFail(ping.ID, stream) // any answer will do
		_ = stream.Reset()
	}
}

// reach connects to a peer, asking the DHT for its addresses if none is known.
func (n *Node) reach(ctx context.Context, id peer.ID) error {
	target := peer.AddrInfo{ID: id}
	if n.host.Network().Connectedness(id) == network.Connected {
		return nil
	}
	if target = n.withLocation(ctx, target); len(target.Addrs)+len(n.host.Peerstore().Addrs(id)) == 0 {
		var err error
		if target, err = n.dht.FindPeer(ctx, id); err != nil {
			return fmt.Errorf("no address is known for it: %w", err)
		}
	}
	return n.connect(ctx, target)
}

func (n *Node) locate(ctx context.Context, id peer.ID) Location {
	if n.opts.Locate == nil {
		return Location{}
	}
	return n.opts.Locate(ctx, id.String())
}

// withLocation adds the peer's published address, if it has one.
func (n *Node) withLocation(ctx context.Context, target peer.AddrInfo) peer.AddrInfo {
	if published := n.locate(ctx, target.ID).Libp2p; published.IsValid() {
		if addr, err := manet.FromNetAddr(net.TCPAddrFromAddrPort(published)); err == nil {
			target.Addrs = append(slices.Clip(target.Addrs), addr)
		}
	}
	return target
}

// grpcAddress returns where a peer that takes calls on port can be dialled, if
// anywhere: at its published port, or at the far end of a connection that crosses no relay.
func (n *Node) grpcAddress(ctx context.Context, id peer.ID, port uint16) (netip.AddrPort, bool) {
	if port == 0 {
		return netip.AddrPort{}, false
	}
	if published := n.locate(ctx, id).GRPC; published.IsValid() {
		return published, true
	}
	for _, conn := range n.host.Network().ConnsToPeer(id) {
		if addr := conn.RemoteMultiaddr(); !isCircuit(addr) && n.gate.InterceptAddrDial(id, addr) {
			ip, ok := ipOf(addr)
			return netip.AddrPortFrom(ip, port), ok
		}
	}
	return netip.AddrPort{}, false
}
