package mesh

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/net/swarm"
	circuit "github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/client"
	"github.com/libp2p/go-libp2p/p2p/protocol/circuitv2/relay"
	ma "github.com/multiformats/go-multiaddr"
)

const (
	maxReservations = 256
	// libp2p's 8 would be shared by all the nodes behind one NAT.
	maxReservationsPerAddress = 64
	// maxCircuitsPerPeer is also the most that libp2p's resource limits let through.
	maxCircuitsPerPeer = 64
	// reservationRenewal is well inside the hour for which a relay keeps a slot.
	reservationRenewal = 20 * time.Minute
	// directHeadStart is what a direct address that never answers costs before
	// the next way is tried. It is RFC 8305's delay.
	directHeadStart = 250 * time.Millisecond
)

func relayResources() relay.Resources {
	resources := relay.DefaultResources()
	resources.Limit = nil // by default a circuit ends after 2 minutes or 128 KiB, less than one result
	resources.MaxReservations = maxReservations
	resources.MaxReservationsPerIP = maxReservationsPerAddress
	resources.MaxReservationsPerASN = maxReservationsPerAddress
	resources.MaxCircuits = maxCircuitsPerPeer
	return resources
}

func (n *Node) startRelay() error {
	if !n.opts.Relay || !n.listens() {
		return nil
	}
	service, err := relay.New(n.host, relay.WithResources(relayResources()))
	if err != nil {
		return fmt.Errorf("start the relay: %w", err)
	}
	n.closers = append(n.closers, service.Close)
	return nil
}

// reserveCircuit asks a peer to relay for us, and returns our address through it, or nil.
func (n *Node) reserveCircuit(id peer.ID) ma.Multiaddr {
	conns := n.host.Network().ConnsToPeer(id)
	if !n.opts.Relay || len(conns) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(n.ctx, bootstrapTimeout)
	defer cancel()
	if _, err := circuit.Reserve(ctx, n.host, peer.AddrInfo{ID: id}); err != nil {
		n.log.Debug("a bootstrap peer does not relay", "peer", id.String(), "error", err)
		return nil
	}
	return conns[0].RemoteMultiaddr().Encapsulate(ma.StringCast("/p2p/" + id.String() + "/p2p-circuit"))
}

// advertise adds [Options.Announce] and the circuits through bootstrap peers.
// libp2p's AutoRelay would leave out a relay that has only private addresses.
func (n *Node) advertise(addrs []ma.Multiaddr) []ma.Multiaddr {
	addrs = slices.Concat(addrs, n.published)
	for _, b := range n.bootstraps {
		if circuit := b.link.Load().circuit; circuit != nil {
			addrs = append(addrs, circuit)
		}
	}
	return addrs
}

// rankAddrs gives private addresses a head start on a relay, as libp2p does only
// for public ones, so that a node in reach does not depend on the Nexus.
func rankAddrs(addrs []ma.Multiaddr) []network.AddrDelay {
	anyDirect := slices.ContainsFunc(addrs, func(addr ma.Multiaddr) bool { return !isCircuit(addr) })
	ranked := swarm.DefaultDialRanker(addrs)
	for i := range ranked {
		if anyDirect && isCircuit(ranked[i].Addr) {
			ranked[i].Delay = max(ranked[i].Delay, directHeadStart)
		}
	}
	return ranked
}
