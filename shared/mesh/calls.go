package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/libp2p/go-libp2p/p2p/net/gostream"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/internal/rpc"
	"github.com/liop/liop/shared/protocol"
)

const (
	callProtocol = "/liop/grpc/1.0.0"
	// directTimeout is what a gRPC port that accepts and never answers costs before a stream is tried.
	directTimeout = time.Second
	// drainTimeout is how long running calls may delay Close.
	drainTimeout = time.Second
)

// Serve offers a service, until Close, to the callers that access admits: on
// [Options.GRPCAddr] and on libp2p streams. It returns once it is listening, and
// announces the service in the background, again whenever its catalog changes.
func (n *Node) Serve(ctx context.Context, service protocol.Service, access admin.Access) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed || n.serving {
		return errors.New("this mesh node is closed or already has a service; start another")
	}
	listeners, port, err := n.listenForCalls()
	if err != nil {
		return err
	}
	describe := func(ctx context.Context) error {
		defer n.reannounce.send()
		return n.setManifest(Manifest{
			Info:          service.Info(),
			Catalog:       service.Catalog(ctx),
			TokenRequired: access == nil || !access.Public(),
			GRPCPort:      port,
		})
	}
	changed := newSignal()
	stopWatching := service.Watch(changed.send)
	if err := describe(ctx); err != nil {
		stopWatching()
		for _, listener := range listeners {
			_ = listener.Close()
		}
		return err
	}

	server := rpc.NewServer(service, n.key, access, n.log)
	for _, listener := range listeners {
		n.work.Go(func() {
			if err := server.Serve(listener); err != nil && n.ctx.Err() == nil {
				n.log.Error("stopped taking calls", "address", listener.Addr().String(), "error", err)
			}
		})
	}
	n.work.Go(func() {
		defer stopWatching()
		for changed.wait(n.ctx, announceInterval) {
			if err := describe(n.ctx); err != nil {
				n.log.Error("the mesh keeps the earlier catalog", "error", err)
			}
		}
	})
	n.serving = true
	n.closers = append(n.closers, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		server.Stop(ctx)
		return nil
	})
	return nil
}

func (n *Node) listenForCalls() (listeners []net.Listener, port uint16, err error) {
	if n.opts.GRPCAddr != "" {
		direct, err := net.Listen("tcp", n.opts.GRPCAddr)
		if err != nil {
			return nil, 0, fmt.Errorf("take gRPC calls: %w; give a free host:port", err)
		}
		listeners, port = append(listeners, direct), direct.Addr().(*net.TCPAddr).AddrPort().Port()
	}
	streams, err := gostream.Listen(n.host, callProtocol)
	return append(listeners, streamListener{streams}), port, err
}

// A Conn is a sealed connection to one node, with CallTool, GetPrompt,
// ReadResource, Broken and Close. It does not check receipts.
type Conn struct {
	*rpc.Client
	// Via is the gRPC address in use, or "libp2p" for a stream.
	Via string
}

// Dial connects to the node that a manifest describes: to its gRPC port, where
// [Options.Locate] puts it or at the IP address through which we reach the peer,
// or else over a libp2p stream. Given a token,
// the node must prove that it issued it, or the error is
// [protocol.ErrUnauthorized]; the token itself is never sent.
func (n *Node) Dial(ctx context.Context, manifest *Manifest, token string) (*Conn, error) {
	id, err := decodePeerID(manifest.PeerID)
	if err != nil {
		return nil, err
	}
	if err := n.reach(ctx, id); err != nil {
		return nil, protocol.Refuse(protocol.ErrUnavailable, "cannot connect: %v", err)
	}
	if port, ok := n.grpcAddress(ctx, id, manifest.GRPCPort); ok {
		address := port.String()
		direct, cancel := context.WithTimeout(ctx, directTimeout)
		defer cancel()
		client, err := rpc.Dial(direct, func(ctx context.Context) (net.Conn, error) {
			return (&net.Dialer{Timeout: directHeadStart}).DialContext(ctx, "tcp", address)
		}, n.key, manifest.PeerID, token)
		if err == nil {
			return &Conn{client, address}, nil
		}
		// Behind a port mapping, even a refusal may come from another node.
		n.log.Debug("trying a libp2p stream instead of the gRPC port", "address", address, "error", err)
	}
	client, err := rpc.Dial(ctx, func(ctx context.Context) (net.Conn, error) {
		return gostream.Dial(ctx, n.host, id, callProtocol)
	}, n.key, manifest.PeerID, token)
	if err != nil {
		return nil, err
	}
	return &Conn{client, "libp2p"}, nil
}
