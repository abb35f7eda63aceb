package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/netip"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-chi/chi/v5"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/console"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
)

const rowsAtScaleOne = 100_000

// ErrPortInUse says that another program holds a port that a node needs.
var ErrPortInUse = errors.New("the port is in use")

// Options adjust [Node.Start]. The zero value listens on free loopback ports, with a key that is not kept.
type Options struct {
	// Home is the folder that keeps the node's key.
	Home  string
	Host  netip.Addr
	Ports Ports
	// NexusURL is the mesh that a data node joins.
	NexusURL string
	// Announce and WAN are as in [mesh.Options].
	Announce []string
	WAN      bool
	// Scale times 100,000 is the number of rows. Zero means 1.
	Scale float64
	// AllowedHosts are the names, besides those of loopback, under which the Nexus serves /mcp.
	AllowedHosts []string
	Logger       *slog.Logger
}

// A Running node serves until it is closed.
type Running struct {
	// URL is the root of the node's HTTP server, which has the console, /health, /metrics and, on the Nexus, /mcp.
	URL    string
	PeerID string
	Rows   int
	// OwnerLink opens a data node's console. It holds a secret.
	OwnerLink string

	cleanups []func()
}

// Close stops the node and frees its ports.
func (r *Running) Close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	r.cleanups = nil
}

func (r *Running) onClose(cleanup func()) { r.cleanups = append(r.cleanups, cleanup) }

// Start loads the node's table and opens its ports. It does not wait for the
// Nexus. When ctx ends the node stops working, but it must still be closed.
func (n *Node) Start(ctx context.Context, options *Options) (*Running, error) {
	o := *cmp.Or(options, &Options{})
	o.Host = cmp.Or(o.Host, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)).With("demo", n.Name)

	running := &Running{}
	if err := n.start(ctx, o, running); err != nil {
		running.Close()
		return nil, fmt.Errorf("%s: %w", n.Name, err)
	}
	return running, nil
}

func (n *Node) start(ctx context.Context, o Options, running *Running) error {
	if n.load == nil {
		o.Ports.GRPC, o.NexusURL = 0, "" // the Nexus takes no calls, and joins nobody
	}
	web, err := claimPorts(o.Host, o.Ports)
	if err != nil {
		return err
	}
	running.onClose(func() { web.Close() })

	key := identity.Generate()
	if o.Home != "" {
		// The prefix keeps it apart from the key of an owner's own table called vault.
		if key, err = identity.LoadNode(o.Home, "demo-"+strings.ToLower(n.Name)); err != nil {
			return err
		}
	}
	listen, err := manet.FromNetAddr(net.TCPAddrFromAddrPort(netip.AddrPortFrom(o.Host, o.Ports.Libp2p)))
	if err != nil {
		return err
	}
	join := &mesh.Options{
		Key: key, Listen: []string{listen.String()}, Announce: o.Announce, NexusURL: o.NexusURL, WAN: o.WAN, Logger: o.Logger,
		Relay: true, // the Nexus relays, and the others can be reached through it
	}

	running.URL, running.PeerID = "http://"+web.Addr().String(), key.ID()
	routes := chi.NewRouter()
	var peer *mesh.Node
	tools := []string{}
	if n.load == nil {
		if peer, err = mesh.Start(ctx, join); err != nil {
			return err
		}
		running.onClose(func() { peer.Close() })
	} else {
		if peer, err = n.serveTable(ctx, o, join, routes, running); err != nil {
			return err
		}
		tools = append(tools, n.Tool)
	}

	info := protocol.Info{Name: n.Name, Version: protocol.Version}
	routes.Method(http.MethodGet, "/health", mesh.HealthHandler(peer, info, func() []string { return tools }))
	if n.load == nil {
		gateway, err := startGateway(web.Addr().(*net.TCPAddr).AddrPort(), o, running)
		if err != nil {
			return err
		}
		routes.Handle("/mcp", gateway)
		routes.Method(http.MethodGet, "/metrics", nexusMetrics(peer))
		routes.Method(http.MethodGet, "/*", console.Mesh())
	}
	httpServer := &http.Server{
		Handler:     routes,
		ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       slog.NewLogLogger(o.Logger.Handler(), slog.LevelDebug),
	}
	running.onClose(func() { httpServer.Close() })
	go func() {
		if err := httpServer.Serve(web); !errors.Is(err, http.ErrServerClosed) {
			o.Logger.Error("the HTTP server has stopped", "error", err)
		}
	}()
	return nil
}

func (n *Node) serveTable(ctx context.Context, o Options, join *mesh.Options, routes chi.Router, running *Running) (*mesh.Node, error) {
	// The rows are nobody's, so each start may bring a full budget.
	s := server.New(n.Name, &server.Options{Key: join.Key, ThrowawayLedger: true, Logger: o.Logger})
	running.onClose(func() { s.Close() })
	loading, stop := context.WithCancel(ctx)
	running.onClose(stop)

	running.Rows = max(1, int(math.Round(rowsAtScaleOne*cmp.Or(o.Scale, 1))))
	if err := n.load(loading, s, n.Tool, running.Rows, o.Logger); err != nil {
		return nil, err
	}
	if err := s.EnableBlindAnalyst(); err != nil {
		return nil, err
	}
	debug.FreeOSMemory() // making a table takes more than holding it

	// A browser cannot be relied on to dial the address that means every interface.
	root := strings.NewReplacer("//[::]:", "//localhost:", "//0.0.0.0:", "//localhost:").Replace(running.URL)
	page, link := console.Owner(s, root)
	routes.Method(http.MethodGet, "/*", page)
	running.OwnerLink = link
	o.Logger.Info("the console is open to whoever has this link", "link", link)

	access := admin.Public()
	if n.Token != "" {
		access = admin.FixedTokens(n.Token)
	}
	join.GRPCAddr = netip.AddrPortFrom(o.Host, o.Ports.GRPC).String()
	return s.JoinMesh(ctx, join, access)
}

// claimPorts returns the HTTP listener. It tries the other two ports as well, so
// that a clash is reported in plain words, and before the table is built.
func claimPorts(host netip.Addr, ports Ports) (net.Listener, error) {
	listen := func(port uint16) (net.Listener, error) {
		address := netip.AddrPortFrom(host, port).String()
		listener, err := net.Listen("tcp", address)
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("cannot listen on %s: %w", address, ErrPortInUse)
		}
		return listener, err
	}
	web, err := listen(ports.HTTP)
	if err != nil {
		return nil, err
	}
	for _, port := range []uint16{ports.Libp2p, ports.GRPC} {
		trial, err := listen(port)
		if err != nil {
			web.Close()
			return nil, err
		}
		trial.Close()
	}
	return web, nil
}
