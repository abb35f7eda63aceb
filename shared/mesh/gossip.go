package mesh

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	pubsub "github.com/libp2p/go-libp2p-pubsub"
	"github.com/libp2p/go-libp2p/core/peerstore"
)

const (
	gossipTopic    = "/liop/announcements/1.0.0"
	maxGossipBytes = 64 << 10
	// gossipHeartbeat is how long a new subscriber may wait to be passed messages.
	gossipHeartbeat = 500 * time.Millisecond
	// gossipFlush lets the last message out: publishing only queues it.
	gossipFlush = 20 * time.Millisecond
)

// An EventKind says what happened to a peer.
type EventKind string

// The kinds of [Event].
const (
	Changed      EventKind = "changed"      // it has a new manifest, or is new itself
	Leaving      EventKind = "leaving"      // it is shutting down
	Disconnected EventKind = "disconnected" // our last connection to it ended
	Joined       EventKind = "joined"       // it is a bootstrap peer, and was just reached
)

// An Event is a hint to look at a peer again. Gossip can be lost or late.
type Event struct {
	Kind   EventKind
	PeerID string
}

// Watch calls handle, which must not block, with each event until stop is called.
func (n *Node) Watch(handle func(Event)) (stop func()) {
	n.watchers.Store(&handle, nil)
	return func() { n.watchers.Delete(&handle) }
}

func (n *Node) emit(event Event) {
	for key := range n.watchers.Range {
		(*key.(*func(Event)))(event)
	}
}

// A notice is a gossip message. GossipSub signs it, so it speaks for its author alone.
type notice struct {
	Kind       EventKind `json:"kind"`
	Multiaddrs []string  `json:"multiaddrs,omitempty"`
}

func (n *Node) startGossip() error {
	log := slog.New(slog.DiscardHandler)
	if n.debugging() {
		log = slog.New(warningsOnly{n.log.Handler()})
	}
	params := pubsub.DefaultGossipSubParams()
	params.HeartbeatInterval = gossipHeartbeat
	gossip, err := pubsub.NewGossipSub(n.ctx, n.host, pubsub.WithGossipSubParams(params),
		pubsub.WithFloodPublish(true), pubsub.WithMaxMessageSize(maxGossipBytes), pubsub.WithLogger(log))
	if err != nil {
		return fmt.Errorf("start GossipSub: %w", err)
	}
	if n.topic, err = gossip.Join(gossipTopic); err != nil {
		return err
	}
	// Every node subscribes, because only subscribers pass messages on.
	subscription, err := n.topic.Subscribe(pubsub.WithBufferSize(256))
	if err != nil {
		return err
	}
	n.work.Go(func() {
		for {
			message, err := subscription.Next(n.ctx)
			if err != nil {
				return
			}
			n.hear(message)
		}
	})
	return nil
}

// warningsOnly drops GossipSub's several debug lines for each heartbeat.
type warningsOnly struct{ slog.Handler }

func (warningsOnly) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

func (n *Node) hear(message *pubsub.Message) {
	var heard notice
	author := message.GetFrom()
	if author == n.host.ID() || json.Unmarshal(message.Data, &heard) != nil || heard.Kind != Changed && heard.Kind != Leaving {
		return
	}
	n.host.Peerstore().AddAddrs(author, parseAddrs(heard.Multiaddrs), peerstore.TempAddrTTL)
	n.emit(Event{Kind: heard.Kind, PeerID: author.String()})
}

func (n *Node) publish(ctx context.Context, said notice) {
	data, err := json.Marshal(said)
	if err == nil {
		err = n.topic.Publish(ctx, data)
	}
	if err != nil {
		n.log.Debug("cannot gossip", "kind", said.Kind, "error", err)
	}
}

// publishChanged first gives a new connection a moment to subscribe.
func (n *Node) publishChanged(ctx context.Context) {
	const poll = 10 * time.Millisecond
	for waited := time.Duration(0); waited < time.Second && len(n.topic.ListPeers()) == 0; waited += poll {
		if len(n.host.Network().Peers()) == 0 || !signal(nil).wait(ctx, poll) {
			return
		}
	}
	n.publish(ctx, notice{Kind: Changed, Multiaddrs: n.Multiaddrs()})
}

// echoChanged repeats the news: GossipSub passes nothing to a peer that subscribed
// since its last heartbeat, and does not make up for that afterwards.
func (n *Node) echoChanged(ctx context.Context) {
	if signal(nil).wait(ctx, 2*gossipHeartbeat) && n.announced.Load() != nil {
		n.publishChanged(ctx)
	}
}

// leave withdraws the manifest, if there is one, and says so.
func (n *Node) leave() {
	if n.announced.Swap(nil) == nil || len(n.topic.ListPeers()) == 0 {
		return
	}
	n.publish(n.ctx, notice{Kind: Leaving})
	time.Sleep(gossipFlush)
}
