package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/protocol"
)

var callerKey, nodeKey = identity.Generate(), identity.Generate()

type toolFunc func(context.Context, protocol.Call) (*protocol.Result, error)

type service struct {
	protocol.Service
	tool toolFunc
}

func (s service) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	return s.tool(ctx, call)
}

func (service) GetPrompt(_ context.Context, name string, arguments map[string]string) (string, error) {
	return fmt.Sprint(name, arguments), nil
}

func (service) ReadResource(_ context.Context, uri string) (string, error) { return "at " + uri, nil }

func echo(_ context.Context, call protocol.Call) (*protocol.Result, error) {
	return &protocol.Result{Text: call.Tool + string(call.Arguments) + string(call.Nonce), Structured: call.Nonce != nil}, nil
}

type record struct {
	sync.Mutex
	data bytes.Buffer
}

func (r *record) Write(p []byte) (int, error) {
	r.Lock()
	defer r.Unlock()
	return r.data.Write(p)
}

func (r *record) String() string {
	r.Lock()
	defer r.Unlock()
	return r.data.String()
}

type dialFunc = func(context.Context) (net.Conn, error)

func listen(tb testing.TB, server *Server) dialFunc {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- server.Serve(listener) }()
	tb.Cleanup(func() {
		server.Stop(tb.Context())
		if err := <-served; err != nil {
			tb.Error(err)
		}
	})
	return func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	}
}

func mustDial(tb testing.TB, dial dialFunc, token string) *Client {
	tb.Helper()
	client, err := Dial(tb.Context(), dial, callerKey, nodeKey.ID(), token)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { client.Close() })
	return client
}

func publicNode(tool toolFunc, log *slog.Logger) *Server {
	return NewServer(service{tool: tool}, nodeKey, admin.Public(), log)
}

// tokenNode starts a node, and only then creates its token.
func tokenNode(tb testing.TB, tool toolFunc) (dial dialFunc, store *admin.Store, secret string, token admin.Token) {
	store, err := admin.Open(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { store.Close() })
	dial = listen(tb, NewServer(service{tool: tool}, nodeKey, store.Access("bank"), nil))
	if secret, token, err = store.CreateToken(tb.Context(), "bank", ""); err != nil {
		tb.Fatal(err)
	}
	return dial, store, secret, token
}

func TestBytesCrossUntouched(t *testing.T) {
	server := publicNode(echo, nil)
	for range 2 { // listeners
		client := mustDial(t, listen(t, server), "")
		var calls sync.WaitGroup
		for _, call := range []protocol.Call{
			{},
			{Tool: "t", Arguments: []byte(`{ "b":"<é>", "a":12345678901234567890}`), Nonce: []byte{0, 255}},
			{Arguments: bytes.Repeat([]byte("x"), maxMessageSize-12)},
		} {
			calls.Go(func() {
				want, _ := echo(t.Context(), call)
				if got, err := client.CallTool(t.Context(), call); err != nil || *got != *want {
					t.Errorf("%d bytes of arguments came back changed: %v", len(call.Arguments), err)
				}
			})
		}
		calls.Wait()
		if got, err := client.GetPrompt(t.Context(), "p", map[string]string{"a": "1", "b": ""}); got != "pmap[a:1 b:]" {
			t.Errorf("GetPrompt = %q, %v", got, err)
		}
		if got, err := client.ReadResource(t.Context(), "liop://x"); got != "at liop://x" {
			t.Errorf("ReadResource = %q, %v", got, err)
		}
	}
}

func TestFailuresLeaveTheConnectionWorking(t *testing.T) {
	refusal := protocol.Refuse(protocol.ErrThrown, "no column %q", "agee").At(3)
	var log record
	client := mustDial(t, listen(t, publicNode(func(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
		switch call.Tool {
		case "refusal":
			return nil, fmt.Errorf("private wrapping: %w", refusal)
		case "error":
			return nil, errors.New("private error")
		case "status":
			return nil, status.Error(codes.Unavailable, "private status")
		case "panic":
			panic("private panic")
		case "nothing":
			return nil, nil
		case "nil refusal":
			return nil, (*protocol.Refusal)(nil)
		case "huge":
			return &protocol.Result{Text: strings.Repeat("x", maxMessageSize)}, nil
		}
		return echo(ctx, call)
	}, slog.New(slog.NewTextHandler(&log, nil)))), "")

	for tool, want := range map[string]error{
		"refusal": protocol.ErrThrown, "error": errNodeFailed, "status": errNodeFailed, "panic": errNodeFailed,
		"nothing": errNodeFailed, "nil refusal": errNodeFailed,
		"huge": protocol.ErrLimit, strings.Repeat("x", maxMessageSize): protocol.ErrLimit,
	} {
		_, err := client.CallTool(t.Context(), protocol.Call{Tool: tool})
		if !errors.Is(err, want) || tool == "refusal" && err.Error() != refusal.Error() {
			t.Errorf("%.20s: %v", tool, err)
		}
		err = client.grpc.Invoke(t.Context(), "/"+serviceName+"/"+methodCallTool, &message{tool[:min(len(tool), 20)], "", ""}, new(message))
		if strings.Contains(fmt.Sprint(err), "private") {
			t.Errorf("%.20s: the wire carried %v", tool, err)
		}
	}
	for _, want := range []string{"private error", "private status", "private panic"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q", want)
		}
	}
	for _, method := range []string{methodCallTool, methodGetPrompt, methodReadResource} {
		if _, err := client.invoke(t.Context(), method, message{"a", "b"}); !errors.Is(err, protocol.ErrInvalid) {
			t.Errorf("%s with two fields: %v", method, err)
		}
	}
	if _, err := client.CallTool(t.Context(), protocol.Call{}); err != nil || client.Broken() {
		t.Errorf("afterwards: %v", err)
	}
}

func TestCallerAndRevocation(t *testing.T) {
	callers := make(chan protocol.Caller, 9)
	dial, store, secret, token := tokenNode(t, func(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
		caller, _ := protocol.CallerFrom(ctx)
		callers <- caller
		return echo(ctx, call)
	})
	first, second := mustDial(t, dial, secret), mustDial(t, dial, secret)
	for _, client := range []*Client{first, first, second} {
		if _, err := client.CallTool(t.Context(), protocol.Call{}); err != nil {
			t.Fatal(err)
		}
	}
	a, b, c := <-callers, <-callers, <-callers
	if a != b || a.Session == c.Session || a.PeerID != callerKey.ID() || a.TokenID != token.ID || a.Address != first.conn.LocalAddr().String() {
		t.Errorf("callers: %v, %v, %v", a, b, c)
	}

	if err := store.RevokeToken(t.Context(), token.ID); err != nil {
		t.Fatal(err)
	}
	_, toolErr := first.CallTool(t.Context(), protocol.Call{})
	_, promptErr := first.GetPrompt(t.Context(), "", nil)
	_, resourceErr := first.ReadResource(t.Context(), "")
	_, dialErr := Dial(t.Context(), dial, callerKey, nodeKey.ID(), secret)
	for i, err := range []error{toolErr, promptErr, resourceErr, dialErr} {
		if !errors.Is(err, protocol.ErrUnauthorized) {
			t.Errorf("attempt %d after revocation: %v", i, err)
		}
	}
	if len(callers) > 0 {
		t.Error("the tool ran after revocation")
	}
}

func TestDialFailures(t *testing.T) {
	closed := listen(t, NewServer(service{}, nodeKey, nil, nil))
	if _, err := Dial(t.Context(), closed, callerKey, nodeKey.ID(), ""); !errors.Is(err, protocol.ErrUnauthorized) {
		t.Errorf("nil access: %v", err)
	}
	if _, err := Dial(t.Context(), closed, callerKey, callerKey.ID(), ""); !errors.Is(err, protocol.ErrUnavailable) {
		t.Errorf("another peer: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(refusalReply(protocol.Refuse(protocol.ErrBusy, "wait")).encode())
	f.Add(message{replyObject, "{}"}.encode())
	f.Add([]byte{255, 255, 255, 255})
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := decode(data)
		if err == nil && !bytes.Equal(m.encode(), data) {
			t.Fatalf("%q encodes differently", m)
		}
		if result, err := parseReply(m); (result == nil) == (err == nil) {
			t.Fatalf("parseReply = %v, %v", result, err)
		}
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	dial, _, secret, _ := tokenNode(b, echo)
	call := protocol.Call{Tool: "analyze", Arguments: make([]byte, 1024), Nonce: make([]byte, 16)}
	for name, client := range map[string]*Client{"public": mustDial(b, listen(b, publicNode(echo, nil)), ""), "token": mustDial(b, dial, secret)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := client.CallTool(b.Context(), call); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkDial(b *testing.B) {
	dial, _, secret, _ := tokenNode(b, echo)
	for b.Loop() {
		mustDial(b, dial, secret).Close()
	}
}
