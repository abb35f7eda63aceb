// Package meshtest builds small meshes on loopback for tests. Start at [Nexus] and [Join].
package meshtest

import (
	"context"
	"encoding/json"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/envelope"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
)

// Loopback is a multiaddr on which any number of nodes can listen.
const Loopback = "/ip4/127.0.0.1/tcp/0"

// A Service answers every call with "NAME/TOOL", under a receipt.
type Service struct {
	protocol.Watchers
	Name string
	Key  *identity.Key
	// Intercept, if set before the service joins, may replace each result.
	Intercept func(context.Context, *protocol.Result) (*protocol.Result, error)
	// Calls counts the calls to its tools.
	Calls atomic.Int64

	catalog atomic.Pointer[protocol.Catalog]
}

// NewService returns a service with logic tools of the given names.
func NewService(name string, tools ...string) *Service {
	s := &Service{Name: name, Key: identity.Generate()}
	s.SetCatalog(Catalog(tools...))
	return s
}

// Catalog returns a catalog of logic tools.
func Catalog(tools ...string) protocol.Catalog {
	var catalog protocol.Catalog
	for _, name := range tools {
		catalog.Tools = append(catalog.Tools, protocol.Tool{
			Name: name, Description: "long", Compact: "short", InputSchema: json.RawMessage(`{"type":"object"}`), Logic: true,
		})
	}
	return catalog
}

// SetCatalog changes what the service offers.
func (s *Service) SetCatalog(catalog protocol.Catalog) {
	s.catalog.Store(&catalog)
	s.Notify()
}

// Info implements [protocol.Service].
func (s *Service) Info() protocol.Info { return protocol.Info{Name: s.Name, Version: "1"} }

// Catalog implements [protocol.Service].
func (s *Service) Catalog(context.Context) protocol.Catalog { return *s.catalog.Load() }

// CallTool implements [protocol.Service].
func (s *Service) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	s.Calls.Add(1)
	var arguments protocol.LogicArguments
	if err := json.Unmarshal(call.Arguments, &arguments); err != nil {
		return nil, protocol.Refuse(protocol.ErrInvalid, "%v", err)
	}
	program, err := envelope.Parse(arguments.Payload)
	if err != nil {
		return nil, err
	}
	value, err := json.Marshal(s.Name + "/" + call.Tool)
	if err != nil {
		return nil, err
	}
	result := receipt.Sign(s.Key, protocol.Answer{Result: value, ImageID: program.ImageID()},
		receipt.Statement{Params: arguments.Params, Nonce: call.Nonce, Snapshot: "test", Policy: "open"})
	if s.Intercept != nil {
		return s.Intercept(ctx, result)
	}
	return result, nil
}

// GetPrompt implements [protocol.Service].
func (s *Service) GetPrompt(_ context.Context, name string, arguments map[string]string) (string, error) {
	return s.Name + "/" + name + arguments["suffix"], nil
}

// ReadResource implements [protocol.Service].
func (s *Service) ReadResource(_ context.Context, uri string) (string, error) {
	return s.Name + "/" + uri, nil
}

// Start starts a node that closes with the test.
func Start(tb testing.TB, opts mesh.Options) *mesh.Node {
	tb.Helper()
	node, err := mesh.Start(tb.Context(), &opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = node.Close() })
	return node
}

// Nexus starts a bootstrap node.
func Nexus(tb testing.TB) *mesh.Node {
	tb.Helper()
	return Start(tb, mesh.Options{Listen: []string{Loopback}})
}

// Serve offers a service on a new node, under the service's key.
func Serve(tb testing.TB, opts mesh.Options, service *Service, access admin.Access) *mesh.Node {
	tb.Helper()
	opts.Key = service.Key
	node := Start(tb, opts)
	if err := node.Serve(tb.Context(), service, access); err != nil {
		tb.Fatal(err)
	}
	return node
}

// Join offers a service on a new node, with a gRPC port, that bootstraps from nexus.
func Join(tb testing.TB, nexus *mesh.Node, service *Service, access admin.Access) *mesh.Node {
	tb.Helper()
	return Serve(tb, mesh.Options{Listen: []string{Loopback}, Bootstrap: nexus.Multiaddrs(), GRPCAddr: "127.0.0.1:0"}, service, access)
}

// Listen returns a loopback socket, closed with the test, that accepts connections and never answers.
func Listen(tb testing.TB) net.Listener {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = listener.Close() })
	return listener
}

// Eventually fails the test unless done becomes true. Its limit only ends a hang.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}
