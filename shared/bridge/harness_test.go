package bridge

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/liop/liop/shared/protocol"
)

// patience is how long a test waits for something that should come at once.
const patience = 10 * time.Second

const (
	initializeLine = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	modernMeta     = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"}}`
)

func request(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, params)
}

func tool(name string) protocol.Tool {
	return protocol.Tool{Name: name, Description: "about " + name, InputSchema: json.RawMessage(`{"type":"object"}`)}
}

// A fake is a service whose one tool, echo, returns its arguments unless call is set.
type fake struct {
	protocol.Watchers
	call func(context.Context, protocol.Call) (*protocol.Result, error)
	// discovered, if set, holds up Catalog until it is closed.
	discovered chan struct{}

	mu      sync.Mutex
	catalog protocol.Catalog
}

func newFake() *fake {
	return &fake{catalog: protocol.Catalog{
		Tools:     []protocol.Tool{tool("echo")},
		Prompts:   []protocol.Prompt{{Name: "greet", Arguments: []protocol.PromptArgument{{Name: "who", Required: true}}}},
		Resources: []protocol.Resource{{URI: "liop://note", Name: "note", MIMEType: "text/markdown"}},
	}}
}

func (f *fake) Info() protocol.Info { return protocol.Info{Name: "fake", Version: "1.2"} }

func (f *fake) Catalog(ctx context.Context) protocol.Catalog {
	if f.discovered != nil {
		select {
		case <-f.discovered:
		case <-ctx.Done():
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.catalog
}

func (f *fake) change(edit func(*protocol.Catalog)) {
	f.mu.Lock()
	edit(&f.catalog)
	f.mu.Unlock()
	f.Notify()
}

func (f *fake) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	switch {
	case call.Tool != "echo":
		return nil, protocol.Refuse(protocol.ErrNotFound, "no tool %q", call.Tool)
	case f.call != nil:
		return f.call(ctx, call)
	}
	return &protocol.Result{Text: string(call.Arguments), Structured: true}, nil
}

func (f *fake) GetPrompt(_ context.Context, name string, arguments map[string]string) (string, error) {
	if name != "greet" {
		return "", protocol.Refuse(protocol.ErrNotFound, "no prompt %q", name)
	}
	return "hello " + arguments["who"], nil
}

func (f *fake) ReadResource(_ context.Context, uri string) (string, error) {
	if uri != "liop://note" {
		return "", protocol.Refuse(protocol.ErrNotFound, "no resource %q", uri)
	}
	return "# Note", nil
}

// A pipeClient talks to a bridge over operating system pipes.
type pipeClient struct {
	tb       testing.TB
	in, out  *os.File
	lines    *bufio.Reader
	cancel   context.CancelFunc
	returned chan error
}

func start(tb testing.TB, service protocol.Service) *pipeClient {
	tb.Helper()
	serverIn, in, err := os.Pipe()
	if err != nil {
		tb.Fatal(err)
	}
	out, serverOut, err := os.Pipe()
	if err != nil {
		tb.Fatal(err)
	}
	ctx, cancel := context.WithCancel(tb.Context())
	c := &pipeClient{tb: tb, in: in, out: out, lines: bufio.NewReader(out), cancel: cancel, returned: make(chan error, 1)}
	go func() {
		c.returned <- ServeStdio(ctx, service, &Options{In: serverIn, Out: serverOut})
		serverIn.Close()
		serverOut.Close()
	}()
	tb.Cleanup(func() { in.Close(); out.Close() })
	return c
}

// startLegacy also completes the legacy handshake.
func startLegacy(tb testing.TB, service protocol.Service) *pipeClient {
	tb.Helper()
	c := start(tb, service)
	c.ask(initializeLine)
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *pipeClient) send(line string) {
	c.tb.Helper()
	if _, err := io.WriteString(c.in, line+"\n"); err != nil {
		c.tb.Fatal(err)
	}
}

func (c *pipeClient) receive() string {
	c.tb.Helper()
	_ = c.out.SetReadDeadline(time.Now().Add(patience)) // not every system's pipes have deadlines
	line, err := c.lines.ReadString('\n')
	if err != nil {
		c.tb.Fatalf("no reply: %v", err)
	}
	return line[:len(line)-1]
}

func (c *pipeClient) ask(line string) string {
	c.tb.Helper()
	c.send(line)
	return c.receive()
}

// awaitReturn fails unless ServeStdio returns nil within the 2 s that clients allow.
func (c *pipeClient) awaitReturn() {
	c.tb.Helper()
	select {
	case err := <-c.returned:
		if err != nil {
			c.tb.Fatal(err)
		}
	case <-time.After(2 * time.Second):
		c.tb.Fatal("ServeStdio is still running")
	}
}

func cancelLine(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id)
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			tb.Fatalf("never happened: %s", what)
		}
	}
}
