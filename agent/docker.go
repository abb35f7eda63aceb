package agent

import (
	"context"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/mesh"
)

// healthTimeout is what a frozen container can add to the dial of another peer.
const healthTimeout = 500 * time.Millisecond

// A dockerMap holds the ports at which containers are published on this host.
type dockerMap []demo.Ports

var demoContainers = dockerMap{demo.Nexus.Ports, demo.Vault.Ports, demo.Bank.Ports, demo.Oracle.Ports}

// locate is a [mesh.Options.Locate]. Containers all listen on the same ports, and
// their addresses look like any LAN's, so it asks each published /health who is
// there. A peer that is not behind one of them keeps its addresses.
func (m dockerMap) locate(ctx context.Context, peerID string) mesh.Location {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	answers := make(chan mesh.Location, len(m))
	for _, ports := range m {
		go func() {
			var found mesh.Location
			if id, err := mesh.PeerIDAt(ctx, loopback(ports.HTTP).String()); err == nil && id == peerID {
				found = mesh.Location{Libp2p: loopback(ports.Libp2p), GRPC: loopback(ports.GRPC)}
			}
			answers <- found
		}()
	}
	for range m {
		if found := <-answers; found != (mesh.Location{}) {
			return found
		}
	}
	return mesh.Location{}
}

func loopback(port uint16) netip.AddrPort {
	if port == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
}

// isLocalDemo reports whether a Nexus URL names one of the demo Nexus's ports on this host.
func isLocalDemo(nexusURL string) bool {
	if u, err := url.Parse(nexusURL); err == nil && u.Host != "" {
		nexusURL = u.Host
	}
	address, err := netip.ParseAddrPort(strings.Replace(strings.TrimRight(nexusURL, "/"), "localhost:", "127.0.0.1:", 1))
	return err == nil && address.Addr().IsLoopback() &&
		(address.Port() == demo.Nexus.Ports.HTTP || address.Port() == demo.Nexus.Ports.Libp2p)
}
