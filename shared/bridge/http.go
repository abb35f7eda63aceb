package bridge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/protocol"
)

const (
	revisionHeader = "Mcp-Protocol-Version"
	sessionHeader  = "Mcp-Session-Id"

	// bodyTime is how long a client has to send its request's body.
	bodyTime = 30 * time.Second
	// maxListenBytes is small because a stream holds its request for hours.
	maxListenBytes = 16 << 10
)

// HandlerOptions adjust [NewHandler]. The zero value answers server/discover and admits nobody.
type HandlerOptions struct {
	// Access says whose bearer tokens are accepted. [admin.Public] lets everyone
	// use the service, and with it any credential that the service holds.
	Access admin.Access
	// AllowedHosts are the names and IP addresses, besides those of loopback,
	// that the Host and Origin headers may give, with any port.
	AllowedHosts []string
	// MaxBodyBytes bounds one request. The default is 4 MiB.
	MaxBodyBytes int64
	// MaxRequests bounds the requests in flight. The default is 256.
	MaxRequests int
	// MaxSessions bounds legacy sessions, and apart from them the streams that
	// wait for notifications. The default is 1,024.
	MaxSessions int
	// SessionTimeout ends a legacy session that has had no request or stream for so long. The default is 30 minutes.
	SessionTimeout time.Duration
	Logger         *slog.Logger
}

// A Handler serves MCP over Streamable HTTP, at whatever path it is given.
type Handler struct {
	bridge       *bridge
	stop         context.CancelFunc
	access       admin.Access
	hosts        hosts
	maxBodyBytes int64

	// The SDK speaks the modern revision only without sessions, and legacy
	// notifications and cancellation need them.
	modern, legacy    http.Handler
	sessions          *sessions
	requests, streams slots
}

// NewHandler returns a handler for service, which must be closed. If service is a
// [protocol.Origin], every receipt is verified before its answer is passed on.
//
// The service gets the context of the HTTP request that it is answering, so the
// values that middleware has put there, and a [protocol.Caller].
func NewHandler(service protocol.Service, options *HandlerOptions) (*Handler, error) {
	o := *cmp.Or(options, &HandlerOptions{})
	if o.MaxBodyBytes < 0 || o.MaxRequests < 0 || o.MaxSessions < 0 || o.SessionTimeout < 0 {
		return nil, errors.New("a limit of the MCP handler is negative; give a positive one, or zero for the default")
	}
	allowed, err := parseHosts(o.AllowedHosts)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	maxSessions := cmp.Or(o.MaxSessions, 1024)
	h := &Handler{
		bridge: newBridge(life, service, cmp.Or(o.Logger, slog.New(slog.DiscardHandler))), stop: stop,
		access: cmp.Or(o.Access, admin.FixedTokens()), hosts: allowed, maxBodyBytes: cmp.Or(o.MaxBodyBytes, 4<<20),
		sessions: &sessions{life: life, limit: maxSessions, timeout: cmp.Or(o.SessionTimeout, 30*time.Minute), byID: map[string]*session{}},
		requests: make(slots, cmp.Or(o.MaxRequests, 256)), streams: make(slots, maxSessions),
	}
	exchanges := &exchanges{sessions: h.sessions}
	h.bridge.server.AddReceivingMiddleware(exchanges.rejoin)
	transport := func(stateless bool) http.Handler {
		return exchanges.track(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return h.bridge.server }, &mcp.StreamableHTTPOptions{
			Stateless: stateless, PropagateRequestCancellation: true, MaxRequestBodyBytes: h.maxBodyBytes,
			DisableLocalhostProtection: true, // it is off behind a Docker port, and knows nothing of AllowedHosts
		}))
	}
	h.modern, h.legacy = transport(true), transport(false)
	return h, nil
}

// Close cancels every call, and ends every session and stream.
func (h *Handler) Close() error {
	h.stop()
	return nil
}

// An httpError refuses a request before the SDK has seen it.
type httpError struct {
	status int
	id     jsonrpc.ID
	cause  *jsonrpc.Error
}

func refuse(status int, format string, args ...any) *httpError {
	return &httpError{status: status, cause: invalidRequest(format, args...)}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refusal := h.serve(w, r)
	if refusal == nil {
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch refusal.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(refusal.status)
	_, _ = w.Write(encodeError(refusal.id, refusal.cause)) // a client that has gone needs no refusal
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) *httpError {
	if refusal := h.hosts.check(r); refusal != nil {
		return refusal
	}
	if h.bridge.life.Err() != nil {
		return refuse(http.StatusServiceUnavailable, "the server is stopping; retry when it is back")
	}
	release, refusal := h.requests.take("requests")
	if refusal != nil {
		return refusal
	}
	defer func() { release() }()

	request := &jsonrpc.Request{}
	if r.Method == http.MethodPost {
		if request, refusal = h.readRequest(w, r); refusal != nil {
			return refusal
		}
	}
	caller := protocol.Caller{Address: r.RemoteAddr}
	if request.Method != "server/discover" {
		if caller.TokenID, refusal = h.authenticate(r); refusal != nil {
			return refusal
		}
	}
	if r.Method == http.MethodGet || request.Method == "subscriptions/listen" {
		releaseStream, refusal := h.streams.take("streams")
		if refusal != nil {
			return refusal
		}
		release()
		release = releaseStream
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(h.bridge.life, cancel)()
	transport := h.legacy
	switch id := r.Header.Get(sessionHeader); {
	case isModern(r, request):
		transport = h.modern
	case id != "":
		s := h.sessions.enter(id, caller.TokenID)
		if s == nil {
			return refuse(http.StatusNotFound, "the session has ended or never was; send initialize to start another")
		}
		defer h.sessions.leave(s)
		if r.Method == http.MethodDelete {
			h.sessions.end(s)
			w.WriteHeader(http.StatusNoContent)
			return nil
		}
		defer context.AfterFunc(s.life, cancel)()
		caller.Session = id
	case r.Method == http.MethodPost && request.Method != "initialize":
		refusal := refuse(http.StatusBadRequest, "the request has no %s header; send initialize first, or speak revision %s", sessionHeader, firstModernRevision)
		refusal.id = request.ID
		return refusal
	}
	transport.ServeHTTP(w, r.WithContext(protocol.WithCaller(ctx, caller)))
	return nil
}

// readRequest decodes the body, and leaves it for the SDK to read again. A response gives an empty request.
func (h *Handler) readRequest(w http.ResponseWriter, r *http.Request) (*jsonrpc.Request, *httpError) {
	// net/http lifts the deadline at the end of the body. Not every writer has one.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTime))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the message is over %d bytes; send a smaller one", h.maxBodyBytes)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body did not arrive whole within %v; send it again", bodyTime)
	}
	request, id, refusal := decodeRequest(body)
	if refusal != nil {
		return nil, &httpError{http.StatusBadRequest, id, refusal}
	}
	request = cmp.Or(request, &jsonrpc.Request{})
	if request.Method == "subscriptions/listen" && len(body) > maxListenBytes {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the subscription is over %d bytes; send a smaller one", maxListenBytes)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return request, nil
}

// isModern also takes a modern request that lacks its header, so that the error is about the header.
func isModern(r *http.Request, request *jsonrpc.Request) bool {
	if r.Header.Get(revisionHeader) >= firstModernRevision {
		return true
	}
	var params struct {
		Meta map[string]json.RawMessage `json:"_meta"`
	}
	return r.Header.Get(sessionHeader) == "" && request.Method != "initialize" &&
		json.Unmarshal(request.Params, &params) == nil && params.Meta[mcp.MetaKeyProtocolVersion] != nil
}

// slots bound how many of something are open at once.
type slots chan struct{}

func (s slots) take(what string) (release func(), refusal *httpError) {
	select {
	case s <- struct{}{}:
		return func() { <-s }, nil
	default:
		return nil, refuse(http.StatusServiceUnavailable, "busy: %d %s are open; retry in 1 s", cap(s), what)
	}
}
