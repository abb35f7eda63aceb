package mesh_test

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/env"
	"github.com/liop/liop/shared/internal/meshtest"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

func TestCallerAddressOnEachWay(t *testing.T) {
	const ws = meshtest.Loopback + "/ws"
	for name, opts := range map[string]mesh.Options{
		"gRPC":      {Listen: []string{meshtest.Loopback}, GRPCAddr: "127.0.0.1:0"},
		"TCP":       {Listen: []string{meshtest.Loopback}},
		"WebSocket": {Listen: []string{ws}},
		"relay":     {Relay: true},
	} {
		nexus, service := meshtest.Start(t, mesh.Options{Listen: []string{ws}, Relay: true}), meshtest.NewService("a", "sum")
		addresses := make(chan string, 1)
		service.Intercept = func(ctx context.Context, r *protocol.Result) (*protocol.Result, error) {
			caller, _ := protocol.CallerFrom(ctx)
			addresses <- caller.Address
			return r, nil
		}
		opts.Bootstrap = nexus.Multiaddrs()
		node := meshtest.Serve(t, opts, service, admin.Public())
		agent := meshtest.Start(t, mesh.Options{Bootstrap: nexus.Multiaddrs()})
		callVia(t, agent, awaitProvider(t, agent, node, "tool:sum"), "return 1")
		want := "127.0.0.1:"
		if opts.Relay {
			want = "12D3KooW"
		}
		if got := <-addresses; !strings.HasPrefix(got, want) {
			t.Errorf("%s: the caller's address is %q", name, got)
		}
	}
}

func TestLocateLeadsToPublishedPorts(t *testing.T) {
	node := meshtest.Serve(t, mesh.Options{Listen: []string{meshtest.Loopback}, GRPCAddr: "127.0.0.1:0"}, meshtest.NewService("a", "sum"), admin.Public())
	published := mesh.Location{Libp2p: netip.MustParseAddrPort(meshtest.Libp2pAddress(node))}
	inside := meshtest.Listen(t)
	_ = inside.Close()
	opts := mesh.Options{Bootstrap: []string{meshtest.Multiaddr(inside) + "/p2p/" + node.PeerID()}}
	if meshtest.Start(t, opts).AwaitBootstrap(t.Context()) == nil {
		t.Fatal("it was reached with no mapping")
	}

	manifest := awaitProvider(t, meshtest.Start(t, mesh.Options{Bootstrap: node.Multiaddrs()}), node, "tool:sum")
	published.GRPC = netip.AddrPortFrom(published.Libp2p.Addr(), manifest.GRPCPort)
	manifest.GRPCPort = netip.MustParseAddrPort(inside.Addr().String()).Port()
	opts.Locate = func(context.Context, string) mesh.Location { return published }
	if err := meshtest.Start(t, opts).AwaitBootstrap(t.Context()); err != nil {
		t.Error(err)
	}
	if via := callVia(t, meshtest.Start(t, mesh.Options{Locate: opts.Locate}), manifest, "return 1"); via != published.GRPC.String() {
		t.Errorf("went via %s", via)
	}
}

// The logs belong to the process, so each level needs one of its own.
func TestLibp2pLogsOnlyAtDebugLevel(t *testing.T) {
	const child = "MESH_TEST_CHILD"
	if os.Getenv(child) != "" {
		opts := mesh.Options{Listen: []string{meshtest.Loopback}, Relay: true, AutoNAT: true}
		opts.Logger = slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{Level: new(env.Reader).LogLevel()}))
		opts.Bootstrap = meshtest.Start(t, opts).Multiaddrs()
		node := meshtest.Serve(t, opts, meshtest.NewService("a", "sum"), admin.Public())
		awaitProvider(t, meshtest.Start(t, opts), node, "tool:sum")
		return
	}
	for level, wantLogs := range map[string]bool{"silent": false, "debug": true} {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env, cmd.Stderr = append(os.Environ(), child+"=1", "LIOP_LOG_LEVEL="+level, "GOLOG_LOG_LEVEL=debug"), &stderr
		if err := cmd.Run(); err != nil || (stderr.Len() > 0) != wantLogs {
			t.Errorf("%s: got %v and %.500q", level, err, stderr.String())
		}
	}
}
