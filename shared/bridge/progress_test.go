package bridge

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/protocol"
)

var (
	legacyProgressCall = request(1, "tools/call", `"name":"echo","_meta":{"progressToken":"p"}`)
	modernProgressCall = request(1, "tools/call", `"name":"echo",`+strings.Replace(modernMeta, "{", `{"progressToken":"p",`, 1))
)

const firstProgress = `"progressToken":"p","message":"running for 1s","progress":1`

// endless returns a service whose call runs until it is cancelled, and a check that it was.
func endless(t *testing.T) (service *fake, awaitStop func()) {
	stopped := make(chan struct{})
	service, _ = stuck(func(ctx context.Context) {
		<-ctx.Done()
		close(stopped)
	})
	return service, func() {
		t.Helper()
		select {
		case <-stopped:
		case <-time.After(patience):
			t.Fatal("the call is still running")
		}
	}
}

func TestProgressThenCancellation(t *testing.T) {
	t.Parallel()
	// A session's first request goes through the SDK, and later calls go round it.
	for name, call := range map[string]string{"stdio legacy": legacyProgressCall, "stdio modern": modernProgressCall} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service, awaitStop := endless(t)
			c := start(t, service)
			if call == legacyProgressCall {
				c.ask(initializeLine)
			}
			wantIn(t, c.ask(call), firstProgress)
			wantIn(t, c.receive(), `"progress":2`)
			c.send(cancelLine(1))
			awaitStop()
			c.in.Close()
			if rest, _ := c.lines.ReadString(0); strings.Contains(rest, `"id"`) {
				t.Errorf("a cancelled call got %s", rest)
			}
		})
	}
	t.Run("HTTP legacy", func(t *testing.T) {
		t.Parallel()
		service, awaitStop := endless(t)
		c := serveHTTP(t, service, public())
		session := c.legacy()
		response := session.open(http.MethodPost, legacyProgressCall)
		wantIn(t, response.next(), firstProgress)
		c.legacy().post(202, cancelLine(1)) // another session's request 1
		wantIn(t, response.next(), `"progress":2`)
		session.post(202, cancelLine(1))
		awaitStop()
		if rest := response.rest(); strings.Contains(rest, `"id"`) {
			t.Errorf("a cancelled call got %s", rest)
		}
		session.post(200, pingLine)
	})
	t.Run("HTTP modern", func(t *testing.T) {
		t.Parallel()
		service, awaitStop := endless(t)
		c := serveHTTP(t, service, &HandlerOptions{Access: admin.Public(), MaxRequests: 1})
		response := c.modern("tools/call", "echo").open(http.MethodPost, modernProgressCall)
		wantIn(t, response.next(), firstProgress)
		wantIn(t, c.post(503, initializeLine), "busy: 1 requests")
		_ = response.hangUp()
		awaitStop()
	})
}

func TestNoProgressUnaskedOrAfterTheReply(t *testing.T) {
	t.Parallel()
	service := newFake()
	service.call = func(_ context.Context, call protocol.Call) (*protocol.Result, error) {
		if call.Arguments != nil {
			time.Sleep(progressPeriod * 3 / 2)
		}
		return &protocol.Result{Text: "done"}, nil
	}
	c := startLegacy(t, service)
	wantIn(t, c.ask(legacyProgressCall), `"id":1`, "done")
	wantIn(t, c.ask(request(2, "tools/call", `"name":"echo","arguments":{}`)), `"id":2`, "done")
}
