package router_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/internal/meshtest"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/router"
)

func start(t *testing.T, opts *router.Options) *router.Router {
	r := router.New(opts)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func through(nexus *mesh.Node, expected int) *router.Options {
	return &router.Options{Options: client.Options{Mesh: mesh.Options{Bootstrap: nexus.Multiaddrs()}, ExpectedProviders: expected, DiscoveryTimeout: time.Minute}}
}

func call(t *testing.T, r *router.Router, tool, arguments string) (*protocol.Result, error) {
	return r.CallTool(t.Context(), protocol.Call{Tool: tool, Arguments: json.RawMessage(arguments)})
}

func status(t *testing.T, r *router.Router) (s router.Status) {
	t.Helper()
	result, err := call(t, r, "LiopMeshStatus", "")
	if err != nil || !result.Structured || json.Unmarshal([]byte(result.Text), &s) != nil {
		t.Fatal(result, err)
	}
	return s
}

func TestDescriptionsAndStatus(t *testing.T) {
	nexus := meshtest.Nexus(t)
	meshtest.Join(t, nexus, meshtest.NewService("a", "sum", "LiopMeshStatus"), admin.Public())
	full := through(nexus, 1)
	full.FullDescriptions = true
	for want, opts := range map[string]*router.Options{"short": through(nexus, 1), "long": full} {
		r := start(t, opts)
		tools := r.Catalog(t.Context()).Tools
		if len(tools) != 4 || !strings.HasPrefix(tools[0].Name, "LiopMeshStatus_a_") || tools[1].Description != want {
			t.Fatalf("got %+v", tools)
		}
		if _, err := call(t, r, "sum", `{"payload":"return 1"}`); err != nil {
			t.Fatal(err)
		}
		s := status(t, r)
		if !s.Bootstraps[0].Connected || s.Nodes[0].State != client.Live || s.Nodes[0].Via == "" || len(s.Routes) != 2 ||
			s.DHT.RoutingTable == 0 || s.Calls != 1 || s.Tokens.Arguments != 6 || s.Tokens.Results == 0 || s.Tokens.ToolList == 0 {
			t.Errorf("got %+v", s)
		}
	}
}

func TestLiopCallReachesALateNode(t *testing.T) {
	nexus := meshtest.Nexus(t)
	meshtest.Join(t, nexus, meshtest.NewService("a", "sum"), admin.Public())
	r := start(t, through(nexus, 1))
	r.Catalog(t.Context())
	var changed atomic.Bool
	defer r.Watch(func() { changed.Store(true) })()

	late := meshtest.Join(t, nexus, meshtest.NewService("late", "mean"), admin.Public())
	meshtest.Eventually(t, "the DHT has the tool", func() bool {
		ids, _ := nexus.FindProviders(t.Context(), "tool:mean")
		return slices.Contains(ids, late.PeerID())
	})
	if result, err := call(t, r, "LiopCall", `{"tool":"mean","arguments": {"payload":"return 1"}}`); err != nil || !strings.Contains(result.Text, "late/mean") {
		t.Fatal(result, err)
	}
	meshtest.Eventually(t, "the change is reported", changed.Load)
}

func TestLiopCallRefusesBadArguments(t *testing.T) {
	r := start(t, nil)
	for _, arguments := range []string{``, `[]`, `{}`, `{"tool":3}`, `{"tool":"LiopCall"}`, `{"tool":"a","payload":"1"}`, `{"tool":"a","arguments":"{}"}`} {
		if _, err := call(t, r, "LiopCall", arguments); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("%s: got %v", arguments, err)
		}
	}
}

func TestPromptsAndResources(t *testing.T) {
	nexus := meshtest.Nexus(t)
	for name, access := range map[string]admin.Access{"a-locked": nil, "b": admin.Public(), "c": admin.Public()} {
		service := meshtest.NewService(name)
		service.SetCatalog(protocol.Catalog{
			Prompts:   []protocol.Prompt{{Name: protocol.BlindAnalystPrompt}},
			Resources: []protocol.Resource{{URI: protocol.EnvelopeSpecURI}, {URI: "liop://schema/t"}, {URI: "%"}},
		})
		meshtest.Join(t, nexus, service, access)
	}
	r := start(t, through(nexus, 3))
	if text, err := r.GetPrompt(t.Context(), protocol.BlindAnalystPrompt, map[string]string{"suffix": "!\x1b"}); text != "b/liop_blind_analyst!" {
		t.Errorf("got %q, %v", text, err)
	}
	var texts []string
	for _, resource := range r.Catalog(t.Context()).Resources {
		text, err := r.ReadResource(t.Context(), resource.URI)
		if errors.Is(err, protocol.ErrUnauthorized) {
			text = "locked"
		}
		texts = append(texts, text)
	}
	slices.Sort(texts)
	if want := []string{"b/liop://protocol/envelope-spec", "b/liop://schema/t", "c/liop://schema/t", "locked"}; !slices.Equal(texts, want) {
		t.Errorf("got %q", texts)
	}
}

func TestWithoutAMesh(t *testing.T) {
	for want, opts := range map[string]mesh.Options{
		"no mesh to join": {},
		"not a multiaddr": {Bootstrap: []string{"nexus"}},
		"no answer yet":   {NexusURL: meshtest.Listen(t).Addr().String()},
	} {
		r := start(t, &router.Options{Options: client.Options{Mesh: opts, DiscoveryTimeout: 50 * time.Millisecond}})
		if tools := r.Catalog(t.Context()).Tools; len(tools) != 2 {
			t.Errorf("got %+v", tools)
		}
		_, callErr := call(t, r, "sum", "")
		for _, err := range []error{callErr, r.AwaitDiscovery(t.Context())} {
			if !errors.Is(err, protocol.ErrUnavailable) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		if problem := status(t, r).Problem; !strings.Contains(problem, want) {
			t.Errorf("got %q, want %q", problem, want)
		}
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		r := router.New(nil)
		b.StopTimer()
		_ = r.Close()
		b.StartTimer()
	}
}

func TestQueryBudget(t *testing.T) {
	t.Setenv("LIOP_TOKEN_B", "")
	nexus, service := meshtest.Nexus(t), meshtest.NewService("a")
	catalog := meshtest.Catalog("sum", "plain")
	catalog.Tools[1].Logic = false
	service.SetCatalog(catalog)
	meshtest.Join(t, nexus, service, admin.Public())
	meshtest.Join(t, nexus, meshtest.NewService("b", "locked"), nil)
	opts := through(nexus, 2)
	opts.QueryBudget = 2
	r := start(t, opts)
	const payload = `{"payload":"return 1"}`
	for i, step := range []struct {
		tool, arguments string
		want            error
	}{
		{"locked", payload, protocol.ErrUnauthorized},
		{"summ", payload, protocol.ErrNotFound},
		{"sum", payload, nil},
		{"LiopCall", `{"tool":"sum","arguments":` + payload + `}`, nil},
		{"sum", payload, protocol.ErrLimit},
		{"plain", payload, nil},
	} {
		_, err := call(t, r, step.tool, step.arguments)
		if !errors.Is(err, step.want) || errors.Is(err, protocol.ErrLimit) && !strings.Contains(err.Error(), "LIOP_QUERY_BUDGET") {
			t.Errorf("call %d: got %v, want %v", i, err, step.want)
		}
	}
	if got := status(t, r).QueryBudget; got != (router.QueryBudget{Limit: 2, Used: 2}) || service.Calls.Load() != 3 {
		t.Errorf("got %+v after %d calls", got, service.Calls.Load())
	}
}
