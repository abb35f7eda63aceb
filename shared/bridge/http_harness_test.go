package bridge

import (
	"bufio"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/protocol"
)

type headers = map[string]string

// markKey holds a request's Mark header, as a gateway's middleware holds its tokens.
type markKey struct{}

// serverTimeout is the test server's ReadTimeout and WriteTimeout, which calls and streams must outlast.
const serverTimeout = 700 * time.Millisecond

// A webClient talks to a handler, with the same headers in every request.
type webClient struct {
	t       *testing.T
	url     string
	handler *Handler
	headers headers
}

func public() *HandlerOptions { return &HandlerOptions{Access: admin.Public()} }

func serveHTTP(t *testing.T, service protocol.Service, options *HandlerOptions) webClient {
	t.Helper()
	handler, err := NewHandler(service, options)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if mark := r.Header.Get("Mark"); mark != "" {
			r = r.WithContext(context.WithValue(r.Context(), markKey{}, mark))
		}
		handler.ServeHTTP(w, r)
	}))
	server.Config.ReadTimeout, server.Config.WriteTimeout = serverTimeout, serverTimeout
	server.Start()
	t.Cleanup(func() { handler.Close(); server.Close() })
	return webClient{t, server.URL, handler, headers{"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}}
}

func (c webClient) with(name, value string) webClient {
	c.headers = maps.Clone(c.headers)
	c.headers[name] = value
	return c
}

func (c webClient) modern(method, name string) webClient {
	return c.with(revisionHeader, firstModernRevision).with("Mcp-Method", method).with("Mcp-Name", name)
}

// legacy starts a session.
func (c webClient) legacy() webClient {
	c.t.Helper()
	response := c.open(http.MethodPost, initializeLine)
	wantIn(c.t, response.rest(), `"protocolVersion":"2025-11-25"`)
	c = c.with(sessionHeader, response.header.Get(sessionHeader)).with(revisionHeader, lastLegacyRevision)
	c.post(http.StatusAccepted, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

type webResponse struct {
	t      *testing.T
	status int
	header http.Header
	body   *bufio.Reader
	hangUp func() error
}

func (c webClient) open(method, body string) webResponse {
	c.t.Helper()
	r, err := http.NewRequestWithContext(c.t.Context(), method, c.url, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	for name, value := range c.headers {
		r.Header.Set(name, value)
	}
	r.Host = c.headers["Host"]
	response, err := (&http.Client{Timeout: patience}).Do(r) //nolint:bodyclose // the test's context closes it
	if err != nil {
		c.t.Fatal(err)
	}
	return webResponse{c.t, response.StatusCode, response.Header, bufio.NewReader(response.Body), response.Body.Close}
}

func (c webClient) post(status int, body string) string {
	c.t.Helper()
	response := c.open(http.MethodPost, body)
	text := response.rest()
	if response.status != status {
		c.t.Errorf("%v: got status %d, want %d: %s", c.headers, response.status, status, text)
	}
	return text
}

// next returns the data of the next event.
func (r webResponse) next() string {
	r.t.Helper()
	for {
		line, err := r.body.ReadString('\n')
		if err != nil {
			r.t.Fatalf("no event: %v", err)
		}
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			return data
		}
	}
}

func (r webResponse) rest() string {
	r.t.Helper()
	text, err := io.ReadAll(r.body)
	if err != nil {
		r.t.Fatal(err)
	}
	return string(text)
}
