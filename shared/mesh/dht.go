package mesh

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/ipfs/go-cid"
	dht "github.com/libp2p/go-libp2p-kad-dht"
	dhtpb "github.com/libp2p/go-libp2p-kad-dht/pb"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/peerstore"
	"github.com/multiformats/go-multihash"
)

// ManifestCapability is provided by every node that has a manifest.
const ManifestCapability = "liop:manifest"

// ToolCapability returns the capability that the providers of a tool announce.
func ToolCapability(tool string) string { return "tool:" + tool }

const (
	dhtPrefix   = "/liop"
	dhtProtocol = dhtPrefix + "/kad/1.0.0"
	// bucketSize is also how many peers hold a record, and so how many each
	// announcement dials. Kademlia's usual 20 is meant for networks of strangers.
	bucketSize = 8
	// walkConcurrency is the Kademlia paper's; each query in flight may cost a new connection.
	walkConcurrency = 3
	// lookupTimeout stops a peer that accepts and never answers from holding up a lookup.
	lookupTimeout = 3 * time.Second
)

func (n *Node) startDHT() (err error) {
	// The automatic mode never serves on a private address.
	mode := dht.ModeClient
	if n.listens() {
		mode = dht.ModeServer
	}
	n.dht, err = dht.New(n.host, dht.Mode(mode), dht.ProtocolPrefix(dhtPrefix), dht.BucketSize(bucketSize), dht.DisableValues(),
		dht.Concurrency(walkConcurrency),
		dht.DisableAutoRefresh()) // announcements and lookups keep the routing table fresh
	if err != nil {
		return fmt.Errorf("start the DHT: %w", err)
	}
	n.closers = append(n.closers, n.dht.Close)
	n.messenger, err = dhtpb.NewProtocolMessenger(n.dht.MessageSender())
	return err
}

// addToRoutingTable makes a peer usable for lookups at once; the DHT would add it only later.
func (n *Node) addToRoutingTable(id peer.ID) {
	if served, _ := n.host.Peerstore().FirstSupportedProtocol(id, dhtProtocol); served != "" {
		_, _ = n.dht.RoutingTable().TryAddPeer(id, true, false) // a full bucket has other peers to ask
	}
}

func capabilityKey(capability string) cid.Cid {
	hash, _ := multihash.Sum([]byte(capability), multihash.SHA2_256, -1) // fails only for an unknown function
	return cid.NewCidV1(cid.Raw, hash)
}

// FindProviders returns the ids of the other peers that announced a capability.
// A record outlives its node by up to two days: only [Node.QueryManifest] shows life.
func (n *Node) FindProviders(ctx context.Context, capability string) ([]string, error) {
	unreached := n.AwaitBootstrap(ctx)
	ids := slices.Sorted(n.Providers(ctx, capability))
	if len(ids) == 0 && unreached != nil {
		return nil, unreached
	}
	return ids, ctx.Err()
}

// Providers is [Node.FindProviders] over the peers connected now, yielding each id as it is found.
func (n *Node) Providers(ctx context.Context, capability string) iter.Seq[string] {
	return func(yield func(string) bool) {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		seen := map[peer.ID]bool{n.host.ID(): true}
		for provider := range n.lookUp(ctx, capabilityKey(capability)) {
			n.host.Peerstore().AddAddrs(provider.ID, provider.Addrs[:min(len(provider.Addrs), maxAddrs)], peerstore.TempAddrTTL)
			if seen[provider.ID] {
				continue
			}
			seen[provider.ID] = true
			if !yield(provider.ID.String()) {
				return
			}
		}
	}
}

// lookUp walks the DHT, and also asks the bootstrap peers, which get every
// record: while a mesh grows, the peers closest to a key keep changing.
func (n *Node) lookUp(ctx context.Context, key cid.Cid) <-chan peer.AddrInfo {
	found := make(chan peer.AddrInfo)
	report := func(provider peer.AddrInfo) {
		select {
		case found <- provider:
		case <-ctx.Done():
		}
	}
	var lookups sync.WaitGroup
	lookups.Go(func() {
		for provider := range n.dht.FindProvidersAsync(ctx, key, 0) {
			report(provider)
		}
	})
	for _, id := range n.connectedBootstraps() {
		lookups.Go(func() {
			providers, _, _ := n.messenger.GetProviders(ctx, id, key.Hash()) // the walk makes up for a failure
			for _, provider := range providers {
				report(*provider)
			}
		})
	}
	go func() {
		lookups.Wait()
		close(found)
	}()
	return found
}

// provideNearby stores records for the capabilities here and with the bootstrap
// peers, which opens no connection.
func (n *Node) provideNearby(ctx context.Context, capabilities []string) {
	n.putEach(ctx, capabilities, func(ctx context.Context, key cid.Cid) error { return n.dht.Provide(ctx, key, false) })
	self := peer.AddrInfo{ID: n.host.ID(), Addrs: n.host.Addrs()}
	for _, id := range n.connectedBootstraps() {
		n.putEach(ctx, capabilities, func(ctx context.Context, key cid.Cid) error {
			return n.messenger.PutProviderAddrs(ctx, id, key.Hash(), self)
		})
	}
}

// provideWidely stores them with the peers closest to each key, where they outlive a Nexus.
func (n *Node) provideWidely(ctx context.Context, capabilities []string) {
	n.putEach(ctx, capabilities, func(ctx context.Context, key cid.Cid) error { return n.dht.Provide(ctx, key, true) })
}

// putEach only logs a failure. The protocol does not acknowledge a record, so
// announcements are repeated rather than checked.
func (n *Node) putEach(ctx context.Context, capabilities []string, put func(context.Context, cid.Cid) error) {
	for _, capability := range capabilities {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		if err := put(ctx, capabilityKey(capability)); err != nil {
			n.log.Debug("cannot announce", "capability", capability, "error", err)
		}
		cancel()
	}
}
