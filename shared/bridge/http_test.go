package bridge

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/protocol"
)

var (
	pingLine     = request(1, "ping", "")
	echoLine     = request(1, "tools/call", `"name":"echo"`)
	discoverLine = request(1, "server/discover", modernMeta)
	listenLine   = request(9, "subscriptions/listen", `"notifications":{"toolsListChanged":true},`+modernMeta)
)

func TestHTTPPassesResultsOnExactly(t *testing.T) {
	c := serveHTTP(t, newFake(), public())
	const value = `{"z":9007199254740993,"a":"<&>"}`
	call := `"name":"echo","arguments":` + value
	wantIn(t, c.modern("tools/call", "echo").post(200, request(1, "tools/call", call+","+modernMeta)), `"structuredContent":`+value, `"resultType":"complete"`)

	legacy := c.legacy()
	replies := legacy.post(200, request(1, "tools/call", call)) + legacy.post(200, request(2, "tools/list", ""))
	wantIn(t, replies, `"structuredContent":`+value, `"tools":[`)
	for _, field := range []string{"resultType", "ttlMs", "cacheScope", "_meta"} {
		if strings.Contains(replies, field) {
			t.Errorf("a legacy client got %s: %s", field, replies)
		}
	}
}

func TestHostAndOrigin(t *testing.T) {
	handler, err := NewHandler(newFake(), &HandlerOptions{Access: admin.Public(), AllowedHosts: []string{"Nexus.test", "[2001:db8::1]"}})
	if err != nil {
		t.Fatal(err)
	}
	defer handler.Close()
	for _, c := range []struct {
		host, origin string
		status       int
	}{
		{"localhost:13000", "", 200}, {"127.0.0.1", "http://localhost:6274", 200}, {"[::1]:1", "", 200},
		{"nexus.TEST:3000", "https://nexus.test", 200}, {"[2001:db8:0::1]:80", "", 200},
		{"other.test", "", 403}, {"other.test", "http://other.test", 403}, {"localhost.other.test", "", 403},
		{"192.0.2.2:3000", "", 403}, {"", "", 403}, {"localhost", "null", 403},
		{"localhost", "http://other.test", 403}, {"localhost", "http://localhost@other.test", 403},
	} {
		// Neither end of the connection is loopback, as behind a Docker port.
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 2), Port: 3000})
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/mcp", strings.NewReader(initializeLine))
		r.Host, r.Header = c.host, http.Header{"Content-Type": {"application/json"}, "Accept": {"*/*"}}
		if c.origin != "" {
			r.Header.Set("Origin", c.origin)
		}
		w := httptest.NewRecorder()
		if handler.ServeHTTP(w, r); w.Code != c.status {
			t.Errorf("%+v: got %d %s", c, w.Code, w.Body)
		}
	}
	for _, bad := range []string{"", "*", "http://nexus", "nexus:3000"} {
		if _, err := NewHandler(newFake(), &HandlerOptions{AllowedHosts: []string{bad}}); err == nil {
			t.Errorf("accepted the host %q", bad)
		}
	}
}

func TestHTTPAccess(t *testing.T) {
	closed := serveHTTP(t, newFake(), nil)
	wantIn(t, closed.modern("server/discover", "").post(200, discoverLine), firstModernRevision)
	closed.post(401, initializeLine)
	closed.with("Authorization", "Bearer any").post(401, initializeLine)
	closed.modern("server/discover", "").post(401, request(1, "tools/list", modernMeta))

	store, err := admin.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	c := serveHTTP(t, newFake(), &HandlerOptions{Access: store.Access("fake")})
	issue := func(node string) (header, id string) {
		secret, created, err := store.CreateToken(t.Context(), node, "")
		if err != nil {
			t.Fatal(err)
		}
		return "Bearer " + secret, created.ID
	}
	first, firstID := issue("fake")
	second, _ := issue("fake")
	foreign, _ := issue("other")
	session := c.with("Authorization", first).legacy()
	session.post(200, echoLine)
	session.with("Authorization", "").post(401, echoLine)
	session.with("Authorization", foreign).post(401, echoLine)
	session.with("Authorization", second).post(404, echoLine)
	if err := store.RevokeToken(t.Context(), firstID); err != nil {
		t.Fatal(err)
	}
	session.post(401, echoLine)
}

func TestEachCallHasItsOwnRequestsContext(t *testing.T) {
	service := newFake()
	service.call = func(ctx context.Context, _ protocol.Call) (*protocol.Result, error) {
		caller, remote := protocol.CallerFrom(ctx)
		return &protocol.Result{Text: fmt.Sprintf("mark=%v remote=%v session=%s address=%s", ctx.Value(markKey{}), remote, caller.Session, caller.Address)}, nil
	}
	c := serveHTTP(t, service, public()).with("Mark", "first")
	session := c.legacy()
	wantIn(t, session.with("Mark", "second").post(200, echoLine), "mark=second remote=true session="+session.headers[sessionHeader]+" address=127.0.0.1:")
	wantIn(t, session.with("Mark", "").post(200, echoLine), "mark=<nil>")
	modern := c.modern("tools/call", "echo").with(sessionHeader, "made-up")
	wantIn(t, modern.post(200, request(1, "tools/call", `"name":"echo",`+modernMeta)), "mark=first remote=true session= address=127.0.0.1:")
	wantIn(t, startLegacy(t, service).ask(echoLine), "remote=false")
}

func TestBadHTTPRequests(t *testing.T) {
	c := serveHTTP(t, newFake(), &HandlerOptions{Access: admin.Public(), MaxBodyBytes: 1000})
	wantIn(t, c.post(400, pingLine), "send initialize")
	c.with(sessionHeader, "made-up").post(404, pingLine)
	session := c.legacy()
	wantIn(t, session.post(400, "{bad"), "-32700")
	wantIn(t, session.post(400, "["+pingLine+"]"), "batch")
	wantIn(t, session.post(413, pingLine+strings.Repeat(" ", 1000)), "over 1000 bytes")
	session.post(200, pingLine)
}

func TestSessionsAreBounded(t *testing.T) {
	c := serveHTTP(t, newFake(), &HandlerOptions{Access: admin.Public(), MaxSessions: 2})
	listening := c.legacy()
	stream := listening.open(http.MethodGet, "")
	idle := c.legacy()
	c.legacy().open(http.MethodGet, "")
	idle.post(404, pingLine)
	listening.post(200, pingLine)
	wantIn(t, c.post(200, initializeLine), "busy: 2 sessions")
	wantIn(t, c.modern("subscriptions/listen", "").post(503, listenLine), "busy: 2 streams")

	if status := listening.open(http.MethodDelete, "").status; status != http.StatusNoContent {
		t.Errorf("DELETE gave %d", status)
	}
	stream.rest()
	listening.post(404, pingLine)
	c.handler.Close()
	c.post(503, initializeLine)
	eventually(t, "the SDK forgets every session", func() bool { return slices.Collect(c.handler.bridge.server.Sessions()) == nil })
}

func TestIdleSessionsExpire(t *testing.T) {
	t.Parallel()
	c := serveHTTP(t, newFake(), &HandlerOptions{Access: admin.Public(), SessionTimeout: time.Second})
	listening := c.legacy()
	listening.open(http.MethodGet, "")
	idle := c.legacy()
	eventually(t, "a session expires", func() bool { return len(slices.Collect(c.handler.bridge.server.Sessions())) == 1 })
	idle.post(404, pingLine)
	listening.post(200, pingLine)
}

func TestHTTPListChanged(t *testing.T) {
	t.Parallel()
	service := newFake()
	c := serveHTTP(t, service, public())
	legacy := c.legacy().open(http.MethodGet, "")
	modern := c.modern("subscriptions/listen", "").open(http.MethodPost, listenLine)
	wantIn(t, modern.next(), "subscriptions/acknowledged")
	time.Sleep(serverTimeout * 3 / 2)
	service.change(func(c *protocol.Catalog) { c.Tools = nil })
	wantIn(t, legacy.next(), "tools/list_changed")
	wantIn(t, modern.next(), "tools/list_changed", "subscriptionId")
}

func TestSchemaTemplate(t *testing.T) {
	service := newFake()
	service.catalog.Resources = []protocol.Resource{{URI: protocol.SchemaURIPrefix + "sales", Name: "sales"}}
	wantIn(t, startLegacy(t, service).ask(request(1, "resources/templates/list", "")), `"uriTemplate":"liop://schema/{table}"`)
}
