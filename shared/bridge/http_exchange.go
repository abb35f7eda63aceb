package bridge

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/liop/liop/shared/protocol"
)

const (
	// exchangeHeader never leaves the process. Headers are all that the SDK passes on from a request.
	exchangeHeader = "Liop-Exchange"
	// writeTime frees the other clients, whose notifications queue behind one that has stopped reading.
	writeTime = 10 * time.Second
)

// exchanges give each MCP request the context of the HTTP request that brought it.
// The SDK would give it that of the session's first, with that request's tokens.
type exchanges struct {
	sessions *sessions
	open     sync.Map // value of exchangeHeader to *exchange
}

// An exchange is one HTTP request, and the writer of its response.
type exchange struct {
	http.ResponseWriter
	ctx       context.Context
	control   *http.ResponseController
	cancelled atomic.Bool
}

// track serves each request through sdk, which sees none of its context's values.
func (x *exchanges) track(sdk http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e := &exchange{ResponseWriter: w, ctx: r.Context(), control: http.NewResponseController(w)}
		key := rand.Text()
		x.open.Store(key, e)
		defer x.open.Delete(key)

		bare, cancel := context.WithCancel(context.Background())
		defer cancel()
		defer context.AfterFunc(e.ctx, cancel)()
		r = r.Clone(bare)
		r.Header.Set(exchangeHeader, key)
		w.Header().Set("Content-Type", "text/event-stream") // for a response that stays empty
		sdk.ServeHTTP(e, r)
		e.limitWrite() // for the end of the response, which net/http writes
	})
}

// rejoin is the MCP middleware that undoes track.
func (x *exchanges) rejoin(next mcp.MethodHandler) mcp.MethodHandler {
	return func(sdk context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if strings.HasPrefix(method, "notifications/") {
			return next(sdk, method, request) // its exchange ended with the acknowledgement
		}
		found, ok := x.open.Load(request.GetExtra().Header.Get(exchangeHeader))
		if !ok {
			return nil, context.Canceled // the client has gone
		}
		e := found.(*exchange)
		ctx, cancel := context.WithCancel(withValues{sdk, e.ctx})
		defer cancel()
		defer context.AfterFunc(e.ctx, cancel)() // no reply can be resumed, so nobody would get this one

		peer := request.GetSession().(*mcp.ServerSession)
		if caller, _ := protocol.CallerFrom(ctx); method == "initialize" && peer.ID() != "" && caller.Session == "" {
			if !x.sessions.add(peer, caller.TokenID) {
				return nil, invalidRequest("busy: %d sessions are in use; retry when one has ended", x.sessions.limit)
			}
		}
		result, err := next(ctx, method, request)
		if sdk.Err() != nil && e.ctx.Err() == nil {
			e.cancelled.Store(true) // by notifications/cancelled
		}
		return result, err
	}
}

// withValues is a context that also has the values of another.
type withValues struct {
	context.Context
	other context.Context
}

func (c withValues) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.other.Value(key)
}

// Write drops the reply to a cancelled request.
func (e *exchange) Write(data []byte) (int, error) {
	if e.cancelled.Load() {
		return len(data), nil
	}
	defer e.limitWrite()()
	return e.ResponseWriter.Write(data)
}

// FlushError is what [http.ResponseController.Flush] calls.
func (e *exchange) FlushError() error {
	defer e.limitWrite()()
	return e.control.Flush()
}

// limitWrite replaces the server's WriteTimeout, which no long call or stream could meet.
func (e *exchange) limitWrite() (lift func()) {
	_ = e.control.SetWriteDeadline(time.Now().Add(writeTime)) // not every writer has deadlines
	return func() { _ = e.control.SetWriteDeadline(time.Time{}) }
}
