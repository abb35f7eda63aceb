package rpc

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/test/bufconn"

	"github.com/liop/liop/shared/protocol"
)

// A link is a proxy that records what it carries, and can lose it all in silence.
type link struct {
	seen record
	cut  atomic.Bool
}

func (l *link) through(dial dialFunc) dialFunc {
	return func(ctx context.Context) (net.Conn, error) {
		node, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		caller, proxy := net.Pipe()
		go l.carry(node, proxy)
		go l.carry(proxy, node)
		return caller, nil
	}
}

func (l *link) carry(to io.WriteCloser, from io.Reader) {
	buffer := make([]byte, 4096)
	for {
		n, err := from.Read(buffer)
		if !l.cut.Load() {
			_, _ = io.MultiWriter(&l.seen, to).Write(buffer[:n])
			if err != nil {
				to.Close()
			}
		}
		if err != nil {
			return
		}
	}
}

func TestRecordingProxySeesNothing(t *testing.T) {
	dial, _, secret, token := tokenNode(t, echo)
	var proxy link
	call := protocol.Call{Tool: "analyze_accounts", Arguments: []byte("return env.records.length")}
	if _, err := mustDial(t, proxy.through(dial), secret).CallTool(t.Context(), call); err != nil {
		t.Fatal(err)
	}
	seen := proxy.seen.String()
	if !strings.HasPrefix(seen, "LIOP") {
		t.Fatal("the proxy recorded nothing")
	}
	for _, private := range []string{secret, token.ID, call.Tool, string(call.Arguments), callerKey.ID(), nodeKey.ID(), "HTTP/2"} {
		if strings.Contains(seen, private) {
			t.Errorf("the proxy saw %q", private)
		}
	}
}

// A slowNode takes an hour over each call, on synctest's clock.
type slowNode struct {
	server          *Server
	client          *Client
	dial            dialFunc
	link            link
	started, active atomic.Int32
	sawDeadline     atomic.Bool
}

func withSlowNode(t *testing.T, test func(*testing.T, *slowNode)) {
	synctest.Test(t, func(t *testing.T) {
		n := new(slowNode)
		n.server = publicNode(func(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
			n.started.Add(1)
			n.active.Add(1)
			defer n.active.Add(-1)
			_, hasDeadline := ctx.Deadline()
			n.sawDeadline.Store(hasDeadline)
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(time.Hour):
				return echo(ctx, call)
			}
		}, nil)
		listener := bufconn.Listen(1 << 16)
		go func() { _ = n.server.Serve(listener) }()
		n.dial = listener.DialContext
		n.client = mustDial(t, n.link.through(n.dial), "")
		defer n.server.Stop(t.Context())
		defer n.client.Close()
		test(t, n)
	})
}

// expect makes one call, and checks how it ends on both sides.
func (n *slowNode) expect(ctx context.Context, t *testing.T, want error, within time.Duration, broken bool) {
	t.Helper()
	start := time.Now()
	if _, err := n.client.CallTool(ctx, protocol.Call{}); !errors.Is(err, want) || time.Since(start) > within {
		t.Errorf("after %v: %v; want %v within %v", time.Since(start), err, want, within)
	}
	time.Sleep(within - time.Since(start))
	synctest.Wait()
	if n.started.Load() != 1 || n.active.Load() != 0 || n.client.Broken() != broken {
		t.Errorf("%d runs, %d still active, broken: %v", n.started.Load(), n.active.Load(), n.client.Broken())
	}
}

func TestLongCallOutlivesKeepAlive(t *testing.T) {
	withSlowNode(t, func(t *testing.T, n *slowNode) { n.expect(t.Context(), t, nil, time.Hour, false) })
}

func TestCancellationCrosses(t *testing.T) {
	withSlowNode(t, func(t *testing.T, n *slowNode) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		n.expect(ctx, t, context.Canceled, time.Second, false)
	})
}

func TestDeadlineCrosses(t *testing.T) {
	withSlowNode(t, func(t *testing.T, n *slowNode) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		n.expect(ctx, t, context.DeadlineExceeded, time.Second, false)
		if !n.sawDeadline.Load() {
			t.Error("the tool saw no deadline")
		}
	})
}

func TestSilentCutIsNoticedMidCall(t *testing.T) {
	withSlowNode(t, func(t *testing.T, n *slowNode) {
		const cutAt = heartbeat + time.Millisecond // just after a beat is the worst case
		time.AfterFunc(cutAt, func() { n.link.cut.Store(true) })
		n.expect(t.Context(), t, protocol.ErrUnavailable, cutAt+10*time.Second, true)
		n.link.cut.Store(false)
		n.expect(t.Context(), t, protocol.ErrUnavailable, 0, true)
	})
}

func TestStopLetsACallFinish(t *testing.T) {
	withSlowNode(t, func(t *testing.T, n *slowNode) {
		time.AfterFunc(time.Second, func() { n.server.Stop(t.Context()) })
		n.expect(t.Context(), t, nil, time.Hour, true)
	})
}

func TestStopCancelsACallWhenTimeIsUp(t *testing.T) {
	withSlowNode(t, func(t *testing.T, n *slowNode) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		time.AfterFunc(time.Second, func() { n.server.Stop(ctx) })
		n.expect(t.Context(), t, protocol.ErrUnavailable, 2*time.Second, true)
	})
}

func TestStopDoesNotWaitForIdlePeers(t *testing.T) {
	withSlowNode(t, func(t *testing.T, n *slowNode) {
		silent, err := n.dial(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
		synctest.Wait()
		start := time.Now()
		if n.server.Stop(t.Context()); time.Since(start) > time.Second {
			t.Errorf("Stop took %v", time.Since(start))
		}
	})
}
