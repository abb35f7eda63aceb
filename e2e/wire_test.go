//go:build docker

package e2e

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudflare/circl/kem/xwing"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
)

// A bank has the Bank's name and tool, runs in this process, and counts the calls that reach it.
type bank struct {
	protocol.Service
	peer  *mesh.Node
	calls atomic.Int64
}

func (b *bank) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	b.calls.Add(1)
	return b.Service.CallTool(ctx, call)
}

func startBank(t *testing.T, nexusURL, grpcAddr string, access admin.Access) *bank {
	t.Helper()
	key := identity.Generate()
	node := server.New(demo.Bank.Name, &server.Options{Key: key})
	t.Cleanup(func() { _ = node.Close() })
	_, err := node.AddTable(t.Context(), "accounts", demo.Accounts(10, 1), &server.TableOptions{Policy: server.Open, Tool: demo.Bank.Tool})
	must(t, err)
	b := &bank{Service: node}
	b.peer, err = mesh.Start(t.Context(), &mesh.Options{Key: key, Listen: []string{"/ip4/127.0.0.1/tcp/0"}, NexusURL: nexusURL, GRPCAddr: grpcAddr})
	must(t, err)
	t.Cleanup(func() { _ = b.peer.Close() })
	must(t, b.peer.Serve(t.Context(), b, access))
	return b
}

func startLocal(t *testing.T, node *demo.Node, nexusURL string) *demo.Running {
	t.Helper()
	running, err := node.Start(t.Context(), &demo.Options{NexusURL: nexusURL, Scale: float64(smallRows) / fullRows})
	must(t, err)
	t.Cleanup(running.Close)
	return running
}

func TestImpostorGetsNothing(t *testing.T) {
	nexus := startLocal(t, demo.Nexus, "")
	// They come first: one admits anybody, and the other has a token of its own.
	impostors := []*bank{
		startBank(t, nexus.URL, "127.0.0.1:0", admin.Public()),
		startBank(t, nexus.URL, "127.0.0.1:0", admin.FixedTokens("another-local-test-token")),
	}
	agent := startAgent(t, "LIOP_NEXUS_URL="+nexus.URL)
	awaitRejection := func() {
		within(t, time.Now(), leaveBound, "each impostor is rejected", func() error {
			rejected := slices.DeleteFunc(agent.status().Nodes, func(n client.NodeStatus) bool { return n.State != client.Rejected })
			if len(rejected) != len(impostors) {
				return errors.New("the status does not say so")
			}
			return nil
		})
	}
	awaitRejection()
	must(t, agent.lists(false, demo.Bank))
	wantError(t, agent.count(smallRows, demo.Bank), "did not prove")

	genuine := startLocal(t, demo.Bank, nexus.URL)
	agent.awaitAnswers(time.Now(), joinBound, smallRows, demo.Bank)
	impostors = append(impostors, startBank(t, nexus.URL, "127.0.0.1:0", admin.Public()))
	awaitRejection()
	must(t, agent.count(smallRows, demo.Bank))

	genuine.Close()
	agent.awaitGone(time.Now(), demo.Bank)
	wantError(t, agent.count(smallRows, demo.Bank), demo.Bank.Tool)
	for i, impostor := range impostors {
		if calls := impostor.calls.Load(); calls != 0 {
			t.Errorf("impostor %d got %d calls", i, calls)
		}
	}
}

// largeFrame is more than any frame holds, unless it carries the test's program or result.
const largeFrame = 2000

// A proxy stands between an agent and a node's gRPC port. See docs/protocol.md for the frames.
type proxy struct {
	net.Listener
	node           string
	calls, replies lane
	ended          atomic.Int64 // connections
}

// A lane is one direction of a proxy.
type lane struct {
	mu       sync.Mutex
	recorded []byte
	edit     func(frame []byte) []byte // applied once, to the next large frame
}

func (l *lane) arm(edit func([]byte) []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.edit = edit
}

func (l *lane) recording() []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.recorded)
}

func (l *lane) pass(frame []byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recorded = append(l.recorded, frame...)
	if l.edit != nil && len(frame) > largeFrame {
		frame, l.edit = l.edit(frame), nil
	}
	return frame
}

// carry forwards the hello, whose key material has the given size, and then whole frames.
func (l *lane) carry(to, from net.Conn, keySize int) {
	defer to.Close()
	const magicAndVersion, lengthSize = 5, 4
	var header []byte
	for size := magicAndVersion + keySize; ; size = int(binary.BigEndian.Uint32(header)) {
		body := make([]byte, size)
		if _, err := io.ReadFull(from, body); err != nil {
			return
		}
		if _, err := to.Write(l.pass(append(header, body...))); err != nil {
			return
		}
		header = make([]byte, lengthSize)
		if _, err := io.ReadFull(from, header); err != nil {
			return
		}
	}
}

func (p *proxy) serve() {
	for {
		agent, err := p.Accept()
		if err != nil {
			return
		}
		node, err := net.Dial("tcp", p.node)
		if err != nil {
			agent.Close()
			continue
		}
		go p.calls.carry(node, agent, xwing.PublicKeySize)
		go func() {
			p.replies.carry(agent, node, xwing.CiphertextSize)
			p.ended.Add(1)
		}()
	}
}

// startProxiedBank returns a bank whose manifest sends callers to a proxy.
func startProxiedBank(t *testing.T, nexusURL string) (*bank, *proxy) {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{node: free.Addr().String()}
	p.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { p.Close() })
	go p.serve()

	free.Close()
	b := startBank(t, nexusURL, p.node, admin.FixedTokens(demo.Bank.Token))
	must(t, b.peer.AnnounceManifest(t.Context(), mesh.Manifest{
		Info: b.Info(), Catalog: b.Catalog(t.Context()), TokenRequired: true, GRPCPort: p.Addr().(*net.TCPAddr).AddrPort().Port(),
	}))
	return b, p
}

func TestRecordingProxy(t *testing.T) {
	nexus := startLocal(t, demo.Nexus, "")
	node, p := startProxiedBank(t, nexus.URL)
	agent := startAgent(t, "LIOP_NEXUS_URL="+nexus.URL)

	words := strings.Repeat("a quiet word ", largeFrame/10)
	program, result := `return "`+words+`".toUpperCase()`, `"`+strings.ToUpper(words)+`"`
	ask := func() error {
		got, err := agent.analyze(demo.Bank.Tool, program)
		if err == nil && got != result {
			t.Errorf("wrong answer: %s", got)
		}
		return err
	}
	must(t, ask())
	calls, replies := p.calls.recording(), p.replies.recording()
	if len(calls) < xwing.PublicKeySize+len(program) || len(replies) < xwing.CiphertextSize+len(result) {
		t.Fatalf("the call went around the proxy, which saw %d and %d bytes", len(calls), len(replies))
	}
	for _, secret := range []string{"quiet word", "QUIET WORD", demo.Bank.Token, demo.Bank.Tool, "computation_result"} {
		if bytes.Contains(calls, []byte(secret)) || bytes.Contains(replies, []byte(secret)) {
			t.Errorf("the proxy read %q", secret)
		}
	}

	change := func(frame []byte) []byte { frame[len(frame)/2] ^= 1; return frame }
	repeat := func(frame []byte) []byte { return slices.Concat(frame, frame) }
	for _, fault := range []struct {
		name      string
		lane      *lane
		edit      func([]byte) []byte
		mayAnswer bool // from the first copy of a frame, which is sound
		mostRuns  int64
	}{
		{"a changed call", &p.calls, change, false, 0},
		{"a changed reply", &p.replies, change, false, 1},
		{"a replayed call", &p.calls, repeat, true, 1},
		{"a replayed reply", &p.replies, repeat, true, 1},
	} {
		runs, ended := node.calls.Load(), p.ended.Load()
		fault.lane.arm(fault.edit)
		if err := ask(); !fault.mayAnswer {
			wantError(t, err, `node "Bank"`)
		}
		within(t, time.Now(), time.Second, fault.name+" ends the connection", func() error {
			if p.ended.Load() == ended {
				return errors.New("it is open")
			}
			return nil
		})
		if got := node.calls.Load() - runs; got > fault.mostRuns {
			t.Errorf("%s ran %d times", fault.name, got)
		}
		within(t, time.Now(), joinBound, "the next call works", ask)
	}

	runs := node.calls.Load()
	replay, err := net.Dial("tcp", p.node)
	must(t, err)
	defer replay.Close()
	must(t, replay.SetDeadline(time.Now().Add(5*time.Second)))
	_, err = replay.Write(calls)
	must(t, err)
	var failure net.Error
	if _, err := io.Copy(io.Discard, replay); errors.As(err, &failure) && failure.Timeout() || node.calls.Load() != runs {
		t.Error("the node accepted a replay of the whole connection")
	}
}
