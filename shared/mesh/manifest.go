package mesh

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/protocol"
)

const (
	manifestProtocol = "/liop/manifest/1.0.0"
	manifestFormat   = 1
	// manifestDomain keeps a manifest's signature from passing for any other by the same key.
	manifestDomain   = "liop/manifest/1\x00"
	maxManifestBytes = 1 << 20
	manifestTimeout  = 4 * time.Second
	// announceInterval renews records, which the DHT never does by itself.
	announceInterval = 10 * time.Minute
	spreadWindow     = 10 * time.Second
)

// A Manifest is a node's public, signed description of itself. The signature
// shows which peer wrote it, not that it is true: any peer can claim any name.
type Manifest struct {
	protocol.Info
	// PeerID and Instance are filled in by the node that announces.
	PeerID string `json:"peerId"`
	// Instance is different each time that the node starts.
	Instance string           `json:"instance"`
	Catalog  protocol.Catalog `json:"catalog"`
	// TokenRequired says that calls need a token which the node issued.
	TokenRequired bool `json:"tokenRequired"`
	// GRPCPort is where the node takes calls, or 0 if only over libp2p streams.
	GRPCPort uint16 `json:"grpcPort,omitempty"`
}

type signedManifest struct {
	Format    int    `json:"format"`
	Manifest  []byte `json:"manifest"` // JSON, as it was signed
	Signature []byte `json:"signature"`
}

// An announcement is what a node tells the mesh at present.
type announcement struct {
	signed       []byte
	capabilities []string
}

func signManifest(key *identity.Key, manifest Manifest) ([]byte, error) {
	body, err := json.Marshal(manifest)
	if err != nil {
		return nil, fmt.Errorf("encode the manifest: %w", err)
	}
	signed, err := json.Marshal(signedManifest{manifestFormat, body, key.Sign(append([]byte(manifestDomain), body...))})
	if len(signed) > maxManifestBytes {
		return nil, fmt.Errorf("the manifest is %d bytes and the limit is %d; offer fewer tools or shorter descriptions", len(signed), maxManifestBytes)
	}
	return signed, err
}

func openManifest(data []byte, peerID string) (*Manifest, error) {
	if len(data) > maxManifestBytes {
		return nil, fmt.Errorf("its manifest is over the limit of %d bytes", maxManifestBytes)
	}
	var signed signedManifest
	if err := json.Unmarshal(data, &signed); err != nil {
		return nil, errors.New("its manifest is malformed")
	}
	if signed.Format != manifestFormat {
		return nil, fmt.Errorf("its manifest has format %d and this release reads %d; upgrade the older side", signed.Format, manifestFormat)
	}
	if err := identity.Verify(peerID, append([]byte(manifestDomain), signed.Manifest...), signed.Signature); err != nil {
		return nil, errors.New("its manifest does not bear its signature")
	}
	var manifest Manifest
	if err := json.Unmarshal(signed.Manifest, &manifest); err != nil || manifest.PeerID != peerID {
		return nil, errors.New("its manifest is malformed")
	}
	return &manifest, nil
}

// AnnounceManifest serves a manifest in place of any earlier one, and tells the
// peers that are connected now; the rest of the DHT follows within seconds. The
// node repeats that whenever it reaches a bootstrap peer.
// [Node.Serve] does all this for a service.
func (n *Node) AnnounceManifest(ctx context.Context, manifest Manifest) error {
	if err := n.setManifest(manifest); err != nil {
		return err
	}
	n.announce(ctx)
	n.reannounce.send() // for the rest of the mesh
	return ctx.Err()
}

func (n *Node) setManifest(manifest Manifest) error {
	manifest.PeerID, manifest.Instance = n.PeerID(), n.instance
	signed, err := signManifest(n.key, manifest)
	if err != nil {
		return err
	}
	next := &announcement{signed: signed, capabilities: []string{ManifestCapability}}
	for _, tool := range manifest.Catalog.Tools {
		next.capabilities = append(next.capabilities, ToolCapability(tool.Name))
	}
	if n.announced.Swap(next) == nil {
		n.host.SetStreamHandler(manifestProtocol, n.sendManifest)
	}
	return nil
}

func (n *Node) announce(ctx context.Context) {
	current := n.announced.Load()
	if current == nil {
		return
	}
	var gossip sync.WaitGroup
	gossip.Go(func() { n.publishChanged(ctx) })
	n.provideNearby(ctx, current.capabilities)
	gossip.Wait()
}

// spread puts our records across the DHT after a random pause. The walk dials many
// peers, and nodes that start together would otherwise all take it at once.
func (n *Node) spread(ctx context.Context) {
	if !signal(nil).wait(ctx, rand.N(spreadWindow)) {
		return
	}
	if current := n.announced.Load(); current != nil {
		n.provideWidely(ctx, current.capabilities)
	}
}

// keepAnnouncing abandons a round when a new one is due, so that a slow peer cannot delay news.
func (n *Node) keepAnnouncing() {
	for due := n.reannounce.wait(n.ctx, announceInterval); due; {
		round, abandon := context.WithCancel(n.ctx)
		n.work.Go(func() { n.announce(round) })
		n.work.Go(func() { n.echoChanged(round) })
		n.work.Go(func() { n.spread(round) })
		due = n.reannounce.wait(n.ctx, announceInterval)
		abandon()
	}
}

func (n *Node) sendManifest(stream network.Stream) {
	current := n.announced.Load()
	if current == nil {
		_ = stream.Reset()
		return
	}
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(manifestTimeout))
	if _, err := stream.Write(current.signed); err != nil {
		_ = stream.Reset()
	}
}

// QueryManifest fetches a peer's manifest from the peer itself and checks its
// signature. The text in it is as the peer wrote it.
func (n *Node) QueryManifest(ctx context.Context, peerID string) (*Manifest, error) {
	id, err := decodePeerID(peerID)
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, manifestTimeout)
	defer cancel()
	data, err := n.fetchManifest(limited, id)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		_ = n.host.Network().ClosePeer(id) // the connection may be half open; the next query dials anew
		return nil, fmt.Errorf("it did not answer within %v", manifestTimeout)
	}
	if err != nil {
		return nil, err
	}
	return openManifest(data, id.String())
}

func (n *Node) fetchManifest(ctx context.Context, id peer.ID) ([]byte, error) {
	if err := n.reach(ctx, id); err != nil {
		return nil, err
	}
	stream, err := n.host.NewStream(ctx, id, manifestProtocol)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	if err := stream.Scope().ReserveMemory(maxManifestBytes, network.ReservationPriorityAlways); err != nil {
		return nil, err
	}
	defer stream.Scope().ReleaseMemory(maxManifestBytes)
	return io.ReadAll(io.LimitReader(stream, maxManifestBytes+1))
}

func decodePeerID(text string) (peer.ID, error) {
	id, err := peer.Decode(text)
	if err != nil {
		return "", fmt.Errorf("%q is not a peer id; one looks like 12D3KooW followed by 44 letters and digits", text)
	}
	return id, nil
}
