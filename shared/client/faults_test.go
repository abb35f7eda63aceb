package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/meshtest"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

func relayingNexus(t *testing.T) *mesh.Node {
	t.Helper()
	return meshtest.Start(t, mesh.Options{Listen: []string{meshtest.Loopback}, Relay: true})
}

// vanish stops a node with no word to its peers. Left running, it would find a way around the wire.
func vanish(node *mesh.Node, wire *meshtest.Wire) {
	wire.Freeze()
	_ = node.Close()
}

// within checks one of the deadlines that the manual promises.
func within(t *testing.T, limit time.Duration, what string, do func()) {
	t.Helper()
	began := time.Now()
	do()
	took := time.Since(began)
	t.Logf("%s took %v", what, took)
	if took > limit {
		t.Errorf("%s took over %v", what, limit)
	}
}

func TestAFailedNodesToolsLeaveAndReturn(t *testing.T) {
	t.Parallel()
	for name, hangsUp := range map[string]bool{"dead": true, "frozen": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nexus, service := relayingNexus(t), meshtest.NewService("a", "sum")
			wire := meshtest.NewWire(t, nexus)
			arrived := make(chan struct{})
			service.Intercept = func(ctx context.Context, r *protocol.Result) (*protocol.Result, error) {
				if service.Calls.Load() == 1 {
					arrived <- struct{}{}
					<-ctx.Done()
				}
				return r, nil
			}
			node := meshtest.Serve(t, mesh.Options{Bootstrap: wire.Multiaddrs, Relay: true}, service, admin.Public())
			go func() {
				<-arrived
				if vanish(node, wire); hangsUp {
					wire.Cut()
				}
			}()
			c := connect(t, nexus, 1)
			awaitTools(t, c, 1)
			within(t, 15*time.Second, "dropping the node", func() {
				wantRefusal(t, c, "sum", protocol.ErrUnavailable, "may or may not have run")
				awaitTools(t, c, 0)
			})
			meshtest.Join(t, nexus, service, admin.Public())
			within(t, 2*time.Second, "calling it again", func() {
				awaitTools(t, c, 1)
				wantAnswer(t, c, "sum", "a/sum")
			})
		})
	}
}

func TestANewNodeIsCallableAtOnce(t *testing.T) {
	nexus := meshtest.Nexus(t)
	meshtest.Join(t, nexus, meshtest.NewService("a", "sum"), admin.Public())
	c := connect(t, nexus, 1)
	awaitTools(t, c, 1)
	meshtest.Join(t, nexus, meshtest.NewService("b", "mean"), admin.Public())
	within(t, 2*time.Second, "calling a new node", func() {
		awaitTools(t, c, 2)
		wantAnswer(t, c, "mean", "b/mean")
	})
}

func TestSilentAddressesHoldNothingUp(t *testing.T) {
	nexus := relayingNexus(t)
	silent := []string{meshtest.Multiaddr(meshtest.Listen(t))}
	wire := meshtest.NewWire(t, nexus)
	dead := meshtest.Serve(t, mesh.Options{Bootstrap: wire.Multiaddrs, Relay: true, Announce: silent}, meshtest.NewService("dead", "mean"), admin.Public())
	awaitTools(t, connect(t, nexus, 1), 1)
	vanish(dead, wire)
	wire.Cut() // its record stays in the DHT

	meshtest.Serve(t, mesh.Options{Bootstrap: nexus.Multiaddrs(), Relay: true, Announce: silent, GRPCAddr: "127.0.0.1:0"}, meshtest.NewService("a", "sum"), admin.Public())
	c := connect(t, nexus, 1)
	within(t, 3500*time.Millisecond, "the first answer", func() { wantAnswer(t, c, "sum", "a/sum") })
	for _, node := range c.Status(t.Context()).Nodes {
		if node.Name == "a" && node.Via != "libp2p" {
			t.Errorf("went via %q", node.Via)
		}
	}
}

func TestKnownNodesOutliveTheNexus(t *testing.T) {
	t.Parallel()
	nexus := relayingNexus(t)
	opts := mesh.Options{Listen: []string{meshtest.Loopback}, Bootstrap: nexus.Multiaddrs(), Relay: true}
	meshtest.Serve(t, opts, meshtest.NewService("a", "sum"), admin.Public())
	c := connect(t, nexus, 1)
	wantAnswer(t, c, "sum", "a/sum")
	_ = nexus.Close()
	time.Sleep(6 * time.Second) // past a round of checks
	wantAnswer(t, c, "sum", "a/sum")
	if status := c.Status(t.Context()); !strings.Contains(status.Problem, "cannot reach the mesh") || len(status.Routes) != 1 {
		t.Errorf("got %+v", status)
	}
}

func TestAWholeMeshIsReplacedBehindOneURL(t *testing.T) {
	web := newNexusURL(t)
	c := connectWith(t, client.Options{Mesh: mesh.Options{NexusURL: web.URL}, Token: func(string) string { return "secret" }})
	for range 2 {
		nexus, service := meshtest.Nexus(t), meshtest.NewService("bank", "sum")
		web.nexus.Store(nexus)
		node := meshtest.Join(t, nexus, service, admin.FixedTokens("secret"))
		awaitTools(t, c, 1)
		wantAnswer(t, c, "sum", "bank/sum")
		if service.Calls.Load() != 1 {
			t.Error("the call went elsewhere")
		}
		if err := errors.Join(nexus.Close(), node.Close()); err != nil {
			t.Fatal(err)
		}
		awaitTools(t, c, 0)
	}
}

func TestFiftyNodesAreDiscovered(t *testing.T) {
	nexus := meshtest.Nexus(t)
	joinMany(t, nexus, 50)
	c := connect(t, nexus, 50)
	if names := toolNames(t, c); len(names) != 50 {
		t.Errorf("saw %d tools", len(names))
	}
	wantAnswer(t, c, "tool49", "node49/tool49")
}

func TestManyAgentsShareOneIdentity(t *testing.T) {
	nexus, key := meshtest.Nexus(t), identity.Generate()
	meshtest.Join(t, nexus, meshtest.NewService("a", "sum"), admin.Public())
	agents := make([]*client.Client, 12)
	for i := range agents {
		agents[i] = connectWith(t, client.Options{Mesh: mesh.Options{Key: key, Bootstrap: nexus.Multiaddrs()}, DiscoveryTimeout: time.Minute})
		wantAnswer(t, agents[i], "sum", "a/sum")
	}
	meshtest.Join(t, nexus, meshtest.NewService("b", "mean"), admin.Public())
	for _, c := range agents {
		awaitTools(t, c, 2)
		wantAnswer(t, c, "mean", "b/mean")
	}
}

func TestANodeReturnsBeforeTheNexusMissesIt(t *testing.T) {
	t.Parallel()
	nexus, service := relayingNexus(t), meshtest.NewService("a", "sum")
	wire := meshtest.NewWire(t, nexus)
	node := meshtest.Serve(t, mesh.Options{Bootstrap: wire.Multiaddrs, Relay: true}, service, admin.Public())
	wantAnswer(t, connect(t, nexus, 1), "sum", "a/sum")
	vanish(node, wire)
	time.Sleep(time.Second) // a younger connection would pass for a simultaneous dial

	meshtest.Serve(t, mesh.Options{Bootstrap: nexus.Multiaddrs(), Relay: true}, service, admin.Public())
	within(t, 2*time.Second, "calling it again", func() { wantAnswer(t, connect(t, nexus, 1), "sum", "a/sum") })
}
