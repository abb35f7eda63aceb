package mesh_test

import (
	"encoding/json"
	"errors"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/meshtest"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

func awaitProvider(t *testing.T, from, provider *mesh.Node, capability string) *mesh.Manifest {
	t.Helper()
	meshtest.Eventually(t, capability+" is provided", func() bool {
		ids, _ := from.FindProviders(t.Context(), capability)
		return slices.Contains(ids, provider.PeerID())
	})
	manifest, err := from.QueryManifest(t.Context(), provider.PeerID())
	if err != nil {
		t.Fatal(err)
	}
	return manifest
}

// callVia makes a call, and returns the way that it took.
func callVia(t *testing.T, from *mesh.Node, manifest *mesh.Manifest, payload string) string {
	t.Helper()
	conn, err := from.Dial(t.Context(), manifest, "")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	arguments, _ := json.Marshal(protocol.LogicArguments{Payload: payload})
	result, err := conn.CallTool(t.Context(), protocol.Call{Tool: "sum", Arguments: arguments})
	if err != nil || !strings.Contains(result.Text, manifest.Name+"/sum") {
		t.Fatal(result, err)
	}
	return conn.Via
}

func TestAnnounceFindQuery(t *testing.T) {
	for _, listen := range []string{meshtest.Loopback, meshtest.Loopback + "/ws"} {
		nexus := meshtest.Start(t, mesh.Options{Listen: []string{listen}, AutoNAT: true})
		node := meshtest.Start(t, mesh.Options{Listen: []string{listen}, Bootstrap: nexus.Multiaddrs()})
		if err := node.AnnounceManifest(t.Context(), mesh.Manifest{Catalog: meshtest.Catalog("sum")}); err != nil {
			t.Fatal(err)
		}
		agent := meshtest.Start(t, mesh.Options{Bootstrap: nexus.Multiaddrs()})
		awaitProvider(t, agent, node, "liop:manifest")
		if manifest := awaitProvider(t, agent, node, "tool:sum"); manifest.PeerID != node.PeerID() || manifest.Catalog.Tools[0].Name != "sum" {
			t.Errorf("got %+v", manifest)
		}
		if ids, err := agent.FindProviders(t.Context(), "tool:other"); len(ids) > 0 || err != nil {
			t.Errorf("got %v, %v", ids, err)
		}
		if a, n := agent.Status(), node.Status(); a.DHT.Mode != "client" || n.DHT.Mode != "server" || len(a.Multiaddrs) > 0 || !a.Bootstraps[0].Connected {
			t.Errorf("got %+v and %+v", a, n)
		}
	}
}

func TestCallsUseThePortElseAStream(t *testing.T) {
	nexus := meshtest.Nexus(t)
	agent := meshtest.Start(t, mesh.Options{Bootstrap: nexus.Multiaddrs()})
	a := awaitProvider(t, agent, meshtest.Join(t, nexus, meshtest.NewService("a", "sum"), admin.Public()), "tool:sum")
	b := awaitProvider(t, agent, meshtest.Join(t, nexus, meshtest.NewService("b", "sum"), admin.Public()), "tool:sum")
	if via := callVia(t, agent, a, "return 1"); !strings.HasPrefix(via, "127.0.0.1:") {
		t.Errorf("went via %s", via)
	}
	for _, a.GRPCPort = range []uint16{0, b.GRPCPort} {
		if via := callVia(t, agent, a, "return 1"); via != "libp2p" {
			t.Errorf("went via %s", via)
		}
	}
}

func TestNodeWithoutAPortAnswersThroughTheRelay(t *testing.T) {
	nexus := meshtest.Start(t, mesh.Options{Listen: []string{meshtest.Loopback}, Relay: true})
	node := meshtest.Serve(t, mesh.Options{Bootstrap: nexus.Multiaddrs(), Relay: true}, meshtest.NewService("a", "sum"), admin.Public())
	agent := meshtest.Start(t, mesh.Options{Bootstrap: nexus.Multiaddrs()})
	overDefaultCircuitLimit := "return 1 //" + strings.Repeat("x", 200<<10)
	if via := callVia(t, agent, awaitProvider(t, agent, node, "tool:sum"), overDefaultCircuitLimit); via != "libp2p" {
		t.Errorf("went via %s", via)
	}
}

func TestGossipCrossesTheNexus(t *testing.T) {
	nexus := meshtest.Nexus(t)
	agent := meshtest.Start(t, mesh.Options{Bootstrap: nexus.Multiaddrs()})
	var heard sync.Map
	defer agent.Watch(func(e mesh.Event) { heard.Store(e, nil) })()
	service := meshtest.NewService("a", "sum")
	node := meshtest.Join(t, nexus, service, nil)
	hasHeard := func(kind mesh.EventKind) bool {
		_, ok := heard.Load(mesh.Event{Kind: kind, PeerID: node.PeerID()})
		return ok
	}
	service.SetCatalog(meshtest.Catalog("mean"))
	meshtest.Eventually(t, "the change is heard", func() bool { return hasHeard(mesh.Changed) })
	if manifest := awaitProvider(t, agent, node, "tool:mean"); !manifest.TokenRequired {
		t.Error("a node that admits nobody says that it is public")
	}
	if err := node.Close(); err != nil {
		t.Fatal(err)
	}
	meshtest.Eventually(t, "its leaving is heard", func() bool { return hasHeard(mesh.Leaving) })
}

func TestNexusURLWithAHostName(t *testing.T) {
	nexus := meshtest.Nexus(t)
	web := httptest.NewServer(mesh.HealthHandler(nexus, protocol.Info{Name: "nexus"}, nil))
	defer web.Close()
	agent := meshtest.Start(t, mesh.Options{NexusURL: strings.Replace(web.URL, "127.0.0.1", "localhost", 1) + "/"})
	if err := agent.AwaitBootstrap(t.Context()); err != nil || agent.Status().Bootstraps[0].PeerID != nexus.PeerID() {
		t.Errorf("got %v, %+v", err, agent.Status())
	}
	recorded := httptest.NewRecorder()
	web.Config.Handler.ServeHTTP(recorded, httptest.NewRequest("GET", "/health", nil))
	for _, want := range []string{`"status":"healthy"`, `"node":{"name":"nexus"`, `"tools":[]`, `"timestamp":"`} {
		if !strings.Contains(recorded.Body.String(), want) {
			t.Errorf("no %s in %s", want, recorded.Body)
		}
	}
}

func TestAnnouncementsFollowANexusRestart(t *testing.T) {
	opts := mesh.Options{Key: identity.Generate(), Listen: []string{meshtest.Loopback}}
	nexus := meshtest.Start(t, opts)
	address := nexus.Multiaddrs()
	node := meshtest.Join(t, nexus, meshtest.NewService("a", "sum"), admin.Public())
	awaitProvider(t, nexus, node, "tool:sum")
	_ = nexus.Close()
	meshtest.Eventually(t, "the loss is noticed", func() bool { return errors.Is(node.BootstrapError(), protocol.ErrUnavailable) })

	opts.Listen[0], _, _ = strings.Cut(address[0], "/p2p/")
	meshtest.Start(t, opts)
	awaitProvider(t, meshtest.Start(t, mesh.Options{Bootstrap: address}), node, "tool:sum")
}

func TestBadOptions(t *testing.T) {
	taken, _, _ := strings.Cut(meshtest.Nexus(t).Multiaddrs()[0], "/p2p/")
	for want, opts := range map[string]*mesh.Options{
		"with a peer id":      {Bootstrap: []string{taken}},
		"not an HTTP address": {NexusURL: "ftp://"},
		`listen on "4000"`:    {Listen: []string{"4000"}},
		"already in use":      {Listen: []string{meshtest.Loopback, taken}},
	} {
		if _, err := mesh.Start(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	node := meshtest.Start(t, mesh.Options{GRPCAddr: meshtest.Listen(t).Addr().String()})
	if err := node.Serve(t.Context(), meshtest.NewService("a"), nil); err == nil || !strings.Contains(err.Error(), "already in use") {
		t.Errorf("got %v", err)
	}
}
