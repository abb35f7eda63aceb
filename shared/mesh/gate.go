package mesh

import (
	"net/netip"
	"sync"

	"github.com/libp2p/go-libp2p/core/control"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// sharedAddressSpace is RFC 6598's range, which overlay networks use as a private one.
var sharedAddressSpace = netip.MustParsePrefix("100.64.0.0/10")

// A gate decides which addresses may be dialled, since any peer can suggest one.
// libp2p asks it after resolving names.
type gate struct {
	wan   bool
	named sync.Map // netip.Addr to nothing: the hosts that the options name
}

func (g *gate) allow(ip netip.Addr) { g.named.Store(ip.Unmap(), nil) }

func (g *gate) InterceptAddrDial(_ peer.ID, addr ma.Multiaddr) bool {
	ip, ok := ipOf(addr)
	if !ok {
		return false
	}
	_, named := g.named.Load(ip)
	return named || ip.IsLoopback() || ip.IsPrivate() || sharedAddressSpace.Contains(ip) || g.wan && ip.IsGlobalUnicast()
}

func (*gate) InterceptPeerDial(peer.ID) bool { return true }

func (*gate) InterceptAccept(network.ConnMultiaddrs) bool { return true }

func (*gate) InterceptSecured(network.Direction, peer.ID, network.ConnMultiaddrs) bool { return true }

func (*gate) InterceptUpgraded(network.Conn) (bool, control.DisconnectReason) { return true, 0 }

func ipOf(addr ma.Multiaddr) (netip.Addr, bool) {
	raw, err := manet.ToIP(addr)
	if err != nil {
		return netip.Addr{}, false
	}
	ip, ok := netip.AddrFromSlice(raw)
	return ip.Unmap(), ok
}

func isCircuit(addr ma.Multiaddr) bool {
	_, err := addr.ValueForProtocol(ma.P_CIRCUIT)
	return err == nil
}
