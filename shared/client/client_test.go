package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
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
)

func connectWith(tb testing.TB, opts client.Options) *client.Client {
	tb.Helper()
	c, err := client.Connect(tb.Context(), &opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = c.Close() })
	return c
}

func connect(tb testing.TB, nexus *mesh.Node, expected int) *client.Client {
	tb.Helper()
	return connectWith(tb, client.Options{Mesh: mesh.Options{Bootstrap: nexus.Multiaddrs()}, ExpectedProviders: expected, DiscoveryTimeout: time.Minute})
}

func toolNames(tb testing.TB, c *client.Client) []string {
	var names []string
	for _, tool := range c.Catalog(tb.Context()).Tools {
		names = append(names, tool.Name)
	}
	return names
}

func awaitTools(t *testing.T, c *client.Client, count int) {
	t.Helper()
	meshtest.Eventually(t, fmt.Sprint(count, " tools are listed"), func() bool { return len(toolNames(t, c)) == count })
}

// answerer returns "NODE/TOOL" for whoever answers a call.
func answerer(tb testing.TB, c *client.Client, tool string) (who string) {
	tb.Helper()
	answer, err := c.Analyze(tb.Context(), tool, "return 1", map[string]int{"n": 1})
	if err != nil || json.Unmarshal(answer.Result, &who) != nil {
		tb.Fatalf("%s: %v", tool, err)
	}
	return who
}

func wantAnswer(t *testing.T, c *client.Client, tool, want string) {
	t.Helper()
	if got := answerer(t, c, tool); got != want {
		t.Errorf("%s was answered by %s, want %s", tool, got, want)
	}
}

func wantRefusal(t *testing.T, c *client.Client, tool string, reason protocol.Reason, text string) {
	t.Helper()
	if _, err := c.Analyze(t.Context(), tool, "return 1", nil); !errors.Is(err, reason) || !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got %v, want %q with %q", tool, err, reason, text)
	}
}

func TestCallAndVerifyLater(t *testing.T) {
	nexus, service := meshtest.Nexus(t), meshtest.NewService("a", "sum")
	meshtest.Join(t, nexus, service, admin.Public())
	c := connect(t, nexus, 1)
	result, err := c.CallTool(t.Context(), protocol.Call{Tool: "sum", Arguments: json.RawMessage(`{"payload":"return 1"}`)})
	if err != nil {
		t.Fatal(err)
	}
	if journal, err := c.VerifyReceipt(t.Context(), "sum", "return 1", []byte(result.Text)); err != nil || journal.Signer != service.Key.ID() {
		t.Errorf("got %v, %v", journal, err)
	}
	for _, payload := range []string{"return 2", ""} {
		if _, err := c.VerifyReceipt(t.Context(), "sum", payload, []byte(result.Text)); err == nil {
			t.Errorf("the receipt passed for %q", payload)
		}
	}
	wantRefusal(t, c, "summ", protocol.ErrNotFound, "the mesh offers sum")
	_ = c.Close()
	wantRefusal(t, c, "sum", protocol.ErrUnavailable, "closed")
}

func TestBadAnswersAreRefused(t *testing.T) {
	nexus := meshtest.Nexus(t)
	var first atomic.Pointer[protocol.Result]
	for name, intercept := range map[string]func(context.Context, *protocol.Result) (*protocol.Result, error){
		"changed": func(_ context.Context, r *protocol.Result) (*protocol.Result, error) {
			return &protocol.Result{Text: strings.Replace(r.Text, "changed/", "", 1)}, nil
		},
		"stale": func(_ context.Context, r *protocol.Result) (*protocol.Result, error) {
			first.CompareAndSwap(nil, r)
			return first.Load(), nil
		},
		"noisy": func(context.Context, *protocol.Result) (*protocol.Result, error) {
			return nil, protocol.Refuse(protocol.ErrThrown, "a\u202eb").At(3)
		},
	} {
		service := meshtest.NewService(name, name)
		service.Intercept = intercept
		meshtest.Join(t, nexus, service, admin.Public())
	}
	c := connect(t, nexus, 3)
	wantRefusal(t, c, "changed", protocol.ErrReceipt, "")
	if _, err := c.Analyze(t.Context(), "stale", "return 1", nil); err != nil {
		t.Fatal(err)
	}
	wantRefusal(t, c, "stale", protocol.ErrReceipt, "")
	wantRefusal(t, c, "noisy", protocol.ErrThrown, "line 3: ab")
}

func TestNamesAreDistinctStableAndRouted(t *testing.T) {
	nexus, long := meshtest.Nexus(t), strings.Repeat("x", 99)
	meshtest.Join(t, nexus, meshtest.NewService("a", "bank.query", "bank query", "bank_query", long+"1", long+"2"), admin.Public())
	meshtest.Join(t, nexus, meshtest.NewService("b", "bank_query"), admin.Public())
	c := connect(t, nexus, 2)
	var answerers []string
	for _, name := range toolNames(t, c) {
		if !regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`).MatchString(name) {
			t.Errorf("bad name %q", name)
		}
		answerers = append(answerers, answerer(t, c, name))
	}
	slices.Sort(answerers)
	if want := []string{"a/bank query", "a/bank.query", "a/bank_query", "a/" + long + "1", "a/" + long + "2", "b/bank_query"}; !slices.Equal(answerers, want) {
		t.Errorf("got %q", answerers)
	}
	if again := toolNames(t, connect(t, nexus, 2)); !slices.Equal(again, toolNames(t, c)) {
		t.Errorf("another client got %q", again)
	}
	wantAnswer(t, c, "bank.query", "a/bank.query")
}

func TestANameStaysWithItsLiveProvider(t *testing.T) {
	nexus, old := meshtest.Nexus(t), meshtest.NewService("a-old", "other")
	meshtest.Join(t, nexus, old, admin.Public())
	holder := meshtest.Join(t, nexus, meshtest.NewService("z", "sum"), admin.Public())
	c := connect(t, nexus, 2)
	awaitTools(t, c, 2)
	var changes atomic.Int64
	defer c.Watch(func() { changes.Add(1) })()

	old.SetCatalog(meshtest.Catalog("other", "sum"))
	awaitTools(t, c, 3)
	qualified := toolNames(t, c)[2]
	meshtest.Join(t, nexus, meshtest.NewService("a-new", "sum"), admin.Public())
	awaitTools(t, c, 4)
	wantAnswer(t, c, "sum", "z/sum")

	_ = holder.Close()
	awaitTools(t, c, 3)
	wantAnswer(t, c, "sum", "a-old/sum")
	wantAnswer(t, c, qualified, "a-old/sum")
	meshtest.Eventually(t, "each change is reported", func() bool { return changes.Load() == 3 })
}

func TestTokens(t *testing.T) {
	t.Setenv("LIOP_TOKEN_BANK", "right")
	t.Setenv("LIOP_TOKEN_VAULT", "")
	nexus := meshtest.Nexus(t)
	namesakes := []*meshtest.Service{meshtest.NewService("bank", "sum", "only"), meshtest.NewService("Bank", "sum")}
	meshtest.Join(t, nexus, namesakes[0], admin.Public())
	meshtest.Join(t, nexus, namesakes[1], admin.FixedTokens("other"))
	meshtest.Join(t, nexus, meshtest.NewService("early", "sum"), admin.Public())
	meshtest.Join(t, nexus, meshtest.NewService("vault", "locked"), admin.FixedTokens("secret"))
	c := connect(t, nexus, 4)
	if names := toolNames(t, c); !slices.Equal(names, []string{"locked", "sum"}) {
		t.Errorf("got %q", names)
	}
	wantRefusal(t, c, "locked", protocol.ErrUnauthorized, "set LIOP_TOKEN_VAULT")
	wantRefusal(t, c, "only", protocol.ErrUnauthorized, "check LIOP_TOKEN_BANK")
	wantAnswer(t, c, "sum", "early/sum")

	meshtest.Join(t, nexus, meshtest.NewService("bank", "sum"), admin.FixedTokens("right"))
	awaitTools(t, c, 3)
	wantAnswer(t, c, "sum", "bank/sum")
	for _, namesake := range namesakes {
		if namesake.Calls.Load() > 0 {
			t.Errorf("%s got a call without proof", namesake.Name)
		}
	}
}

func TestABadToolIsHiddenAlone(t *testing.T) {
	nexus, service := meshtest.Nexus(t), meshtest.NewService("a\x1b[2J\nb")
	catalog := meshtest.Catalog("good", "bad", "bell\a", "good")
	catalog.Tools[0].Description = "\x1b" + strings.Repeat("x", 100_000)
	catalog.Tools[1].InputSchema = json.RawMessage(`{"type":["object","null"]}`)
	service.SetCatalog(catalog)
	meshtest.Join(t, nexus, service, admin.Public())
	c := connect(t, nexus, 1)
	if tools, err := c.DiscoverTools(t.Context()); err != nil || len(tools) != 1 || len(tools[0].Description) > 32<<10 || tools[0].Description[0] != 'x' {
		t.Errorf("got %d tools, %v", len(tools), err)
	}
	wantRefusal(t, c, "bad", protocol.ErrNotFound, `type "object"`)
	if status := c.Status(t.Context()); len(status.Hidden) != 3 || status.Nodes[0].Name != "a[2J b" {
		t.Errorf("got %+v", status)
	}
}

// A nexusURL serves the /health of whichever Nexus it holds.
type nexusURL struct {
	*httptest.Server
	nexus atomic.Pointer[mesh.Node]
}

func newNexusURL(t *testing.T) *nexusURL {
	web := &nexusURL{}
	web.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if node := web.nexus.Load(); node != nil {
			mesh.HealthHandler(node, protocol.Info{}, nil).ServeHTTP(w, r)
		}
	}))
	t.Cleanup(web.Close)
	return web
}

func TestEveryStartOrder(t *testing.T) {
	for _, order := range []string{"xna", "xan", "nxa", "nax", "axn", "anx"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			web := newNexusURL(t)
			nexus := &web.nexus
			var c *client.Client
			for _, part := range order {
				switch part {
				case 'x':
					nexus.Store(meshtest.Nexus(t))
				case 'n':
					node := meshtest.Serve(t, mesh.Options{NexusURL: web.URL, Listen: []string{meshtest.Loopback}}, meshtest.NewService("a", "sum"), admin.Public())
					_ = node.AwaitBootstrap(t.Context())
				case 'a':
					c = connectWith(t, client.Options{Mesh: mesh.Options{NexusURL: web.URL}, DiscoveryTimeout: 50 * time.Millisecond})
					_ = c.AwaitDiscovery(t.Context())
				}
			}
			awaitTools(t, c, 1)
			_ = nexus.Load().Close()
			wantAnswer(t, c, "sum", "a/sum")

			nexus.Store(meshtest.Nexus(t)) // a new identity and port behind the same URL
			meshtest.Join(t, nexus.Load(), meshtest.NewService("b", "mean"), admin.Public())
			awaitTools(t, c, 2)
			wantAnswer(t, c, "mean", "b/mean")
		})
	}
}

func TestANodeLeavesMidCallAndReturns(t *testing.T) {
	t.Parallel()
	nexus, service := meshtest.Nexus(t), meshtest.NewService("a", "sum")
	service.Intercept = func(ctx context.Context, r *protocol.Result) (*protocol.Result, error) {
		if service.Calls.Load() == 1 {
			<-ctx.Done()
			return nil, protocol.Refuse(protocol.ErrUnavailable, "stopped")
		}
		return r, nil
	}
	node := meshtest.Join(t, nexus, service, admin.Public())
	c := connect(t, nexus, 1)
	failed := make(chan error)
	go func() {
		_, err := c.Analyze(t.Context(), "sum", "return 1", nil)
		failed <- err
	}()
	meshtest.Eventually(t, "the call arrives", func() bool { return service.Calls.Load() == 1 })
	_ = node.Close()
	if err := <-failed; !errors.Is(err, protocol.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	awaitTools(t, c, 0)
	wantRefusal(t, c, "sum", protocol.ErrUnavailable, "the node is gone")

	meshtest.Join(t, nexus, service, admin.Public())
	awaitTools(t, c, 1)
	wantAnswer(t, c, "sum", "a/sum")
}

func TestDiscoveryEndsEarlyWhenRefused(t *testing.T) {
	closed := meshtest.Listen(t)
	_ = closed.Close()
	c := connectWith(t, client.Options{Mesh: mesh.Options{NexusURL: closed.Addr().String()}, DiscoveryTimeout: time.Hour})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if _, err := c.DiscoverTools(ctx); !errors.Is(err, protocol.ErrUnavailable) || !strings.Contains(err.Error(), "refused") {
		t.Errorf("got %v", err)
	}
	wantRefusal(t, c, "sum", protocol.ErrUnavailable, closed.Addr().String())
}
