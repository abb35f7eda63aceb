package mesh

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	manet "github.com/multiformats/go-multiaddr/net"
)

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
