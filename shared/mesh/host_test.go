package mesh

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	ma "github.com/multiformats/go-multiaddr"
)

var onLoopback = []string{"/ip4/127.0.0.1/tcp/0"}

func startNode(t *testing.T, opts Options) *Node {
	t.Helper()
	n, err := Start(t.Context(), &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() })
	if err := n.AwaitBootstrap(t.Context()); err != nil {
		t.Fatal(err)
	}
	return n
}

// Loopback is exempt from these limits, so the test asks the resource manager and opens no socket.
func TestConnectionsFromOneAddress(t *testing.T) {
	resources, admitted := startNode(t, Options{Listen: onLoopback}).host.Network().ResourceManager(), 0
	for range 2 * maxConnectionsPerAddress {
		if scope, err := resources.OpenConnection(network.DirInbound, true, ma.StringCast("/ip4/192.0.2.1/tcp/1")); err == nil {
			t.Cleanup(scope.Done)
			admitted++
		}
	}
	if admitted != maxConnectionsPerAddress {
		t.Errorf("admitted %d", admitted)
	}
}

func TestTheRelayBoundsReservationsButNotCalls(t *testing.T) {
	nexus := startNode(t, Options{Listen: onLoopback, Relay: true})
	for i := range maxReservationsPerAddress + 1 {
		node := startNode(t, Options{Bootstrap: nexus.Multiaddrs()})
		slot, err := circuit.Reserve(t.Context(), node.host, peer.AddrInfo{ID: nexus.host.ID()})
		if (err == nil) != (i < maxReservationsPerAddress) || err == nil && (slot.LimitDuration != 0 || slot.LimitData != 0) {
			t.Fatalf("reservation %d: got %+v, %v", i, slot, err)
		}
	}
}

func TestTheRelayBoundsCircuits(t *testing.T) {
	nexus := startNode(t, Options{Listen: onLoopback, Relay: true})
	node := startNode(t, Options{Bootstrap: nexus.Multiaddrs(), Relay: true})
	for i := range maxCircuitsPerPeer + 1 {
		agent := startNode(t, Options{Bootstrap: nexus.Multiaddrs()})
		err := agent.connect(t.Context(), peer.AddrInfo{ID: node.host.ID(), Addrs: node.host.Addrs()})
		if (err == nil) != (i < maxCircuitsPerPeer) {
			t.Fatalf("circuit %d: got %v", i, err)
		}
	}
}

func TestOptionsReachLibp2p(t *testing.T) {
	for _, on := range []bool{false, true} {
		n := startNode(t, Options{Listen: onLoopback, AutoNAT: on, Relay: on, WAN: on})
		for _, name := range []string{"/libp2p/autonat/1.0.0", "/libp2p/autonat/2/dial-request", "/libp2p/circuit/relay/0.2.0/hop"} {
			serves := func() bool {
				for _, id := range n.host.Mux().Protocols() {
					if string(id) == name {
						return true
					}
				}
				return false
			}
			for deadline := time.Now().Add(5 * time.Second); on && !serves() && time.Now().Before(deadline); {
				time.Sleep(5 * time.Millisecond) // AutoNAT starts in the background
			}
			if serves() != on {
				t.Errorf("with the options %v, serves %s: %v", on, name, !on)
			}
		}
		if n.host.Network().CanDial("", ma.StringCast("/ip4/1.2.3.4/tcp/4000")) != on { // dials nothing
			t.Errorf("WAN %v is not obeyed", on)
		}
	}
}

func TestALANAddressIsNotRewritten(t *testing.T) {
	n := startNode(t, Options{Listen: onLoopback})
	lan := []ma.Multiaddr{ma.StringCast("/ip4/172.17.0.2/tcp/4000"), ma.StringCast("/ip4/192.168.1.7/tcp/4000")}
	if got := n.withLocation(t.Context(), peer.AddrInfo{Addrs: lan}).Addrs; !slices.EqualFunc(got, lan, ma.Multiaddr.Equal) {
		t.Errorf("got %v", got)
	}
}

func TestAnnounce(t *testing.T) {
	const published = "/ip4/192.0.2.1/tcp/13001"
	if n := startNode(t, Options{Listen: onLoopback, Announce: []string{published}}); !slices.Contains(n.Multiaddrs(), published+"/p2p/"+n.PeerID()) {
		t.Errorf("got %q", n.Multiaddrs())
	}
	if _, err := Start(t.Context(), &Options{Announce: []string{"13001"}}); err == nil || !strings.Contains(err.Error(), "give a multiaddr") {
		t.Errorf("got %v", err)
	}
}
