package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/liop/liop/shared/demo"
)

// TestMain puts the test binary on PATH as liop.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"liop": main})
}

// patience is how long a test waits for something that should come soon, on a busy machine.
var patience = 60 * time.Second

// outerEnv is the environment less the developer's own settings. The rest is kept
// so that a node finds the engine.
func outerEnv() []string {
	kept := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "LIOP_") && !strings.HasPrefix(v, "LIOP_ENGINE_WASM=")
	})
	return append(kept, "GORACE=atexit_sleep_ms=0")
}

// startMesh runs a small demo mesh in the test's own process.
func startMesh(t *testing.T) demo.Mesh {
	t.Helper()
	nodes, err := demo.StartMesh(t.Context(), &demo.MeshOptions{Scale: 0.002, FreePorts: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(nodes.Close)
	return nodes
}

// A shell runs liop under one set of variables.
type shell struct {
	t   *testing.T
	env []string
}

// newShell has an empty home, and a Nexus URL that no test may fall back from.
func newShell(t *testing.T, nexusURL string) shell {
	return shell{t, append(outerEnv(), "LIOP_HOME="+filepath.Join(t.TempDir(), "my home"), "LIOP_NEXUS_URL="+nexusURL)}
}

func (s shell) with(variables ...string) shell { return shell{s.t, slices.Concat(s.env, variables)} }

func (s shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), "liop", args...)
	cmd.Env = s.env
	return cmd
}

// run returns the output of a command that must succeed.
func (s shell) run(args ...string) string {
	s.t.Helper()
	cmd, stderr := s.command(args...), &bytes.Buffer{}
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("liop %v: %v\n%s", args, err, stderr)
	}
	return string(out)
}

func (s shell) start(args ...string) *process { return startProcess(s.t, s.command(args...)) }

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// A process is a running liop, which the test may talk to as an MCP client.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	lines  chan string
	stderr lockedBuffer
	exited chan struct{}

	lastID   int
	notified []string
}

func startProcess(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, lines: make(chan string, 1000), exited: make(chan struct{})}
	cmd.Stderr = &p.stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		p.stdin, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		lines := bufio.NewScanner(stdout)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			p.lines <- lines.Text()
		}
		close(p.lines)
		_ = cmd.Wait() // the status is in ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() { <-p.exited }) // the test's context kills it
	return p
}

func (p *process) line() string {
	p.t.Helper()
	select {
	case line, ok := <-p.lines:
		if ok {
			return line
		}
	case <-time.After(patience):
	}
	p.t.Fatalf("no more output; stderr:\n%s", p.stderr.String())
	return ""
}

func (p *process) awaitLog(text string) {
	p.t.Helper()
	for end := time.Now().Add(patience); !strings.Contains(p.stderr.String(), text); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			p.t.Fatalf("no %q on stderr:\n%s", text, p.stderr.String())
		}
	}
}

// awaitExit wants status 0 within the 2 s that desktop clients allow.
func (p *process) awaitExit() {
	p.t.Helper()
	select {
	case <-p.exited:
		if !p.cmd.ProcessState.Success() {
			p.t.Fatalf("%v; stderr:\n%s", p.cmd.ProcessState, p.stderr.String())
		}
	case <-time.After(2 * time.Second):
		p.t.Fatal("still running after 2 s")
	}
}

type message struct {
	Version string `json:"jsonrpc"`
	ID      int
	Method  string
	Result  json.RawMessage
	Error   json.RawMessage
}

// decode fails on any line of stdout that is not JSON-RPC.
func (p *process) decode(line string) message {
	p.t.Helper()
	var m message
	if err := json.Unmarshal([]byte(line), &m); err != nil || m.Version != "2.0" {
		p.t.Fatalf("not JSON-RPC on stdout: %s", line)
	}
	if m.Method != "" {
		p.notified = append(p.notified, m.Method)
	}
	return m
}

func (p *process) send(method string, params map[string]any) {
	p.t.Helper()
	p.lastID++
	if err := json.NewEncoder(p.stdin).Encode(map[string]any{"jsonrpc": "2.0", "id": p.lastID, "method": method, "params": params}); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) ask(method string, params map[string]any) string {
	p.t.Helper()
	p.send(method, params)
	for {
		if m := p.decode(p.line()); m.ID == p.lastID {
			if m.Error != nil {
				p.t.Fatalf("%s: %s\n%s", method, m.Error, p.stderr.String())
			}
			return string(m.Result)
		}
	}
}

func (p *process) initialize() *process {
	p.t.Helper()
	p.ask("initialize", map[string]any{"protocolVersion": "2025-11-25", "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "test", "version": "1"}})
	fmt.Fprintln(p.stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return p
}

// awaitTool lists the tools again after each list_changed, as a client does, until name is there.
func (p *process) awaitTool(name string) {
	p.t.Helper()
	for p.notified = nil; !strings.Contains(p.ask("tools/list", nil), `"name":"`+name+`"`); p.notified = nil {
		for !slices.Contains(p.notified, "notifications/tools/list_changed") {
			p.decode(p.line())
		}
	}
}

func logicCall(tool, program string) map[string]any {
	return map[string]any{"name": tool, "arguments": map[string]string{"payload": program}}
}

// analyze returns a program's result, or its refusal after "refused: ".
func (p *process) analyze(tool, program string) string {
	p.t.Helper()
	var result struct {
		Content           []struct{ Text string }
		IsError           bool
		StructuredContent struct {
			Result json.RawMessage `json:"computation_result"`
		}
	}
	if err := json.Unmarshal([]byte(p.ask("tools/call", logicCall(tool, program))), &result); err != nil {
		p.t.Fatal(err)
	}
	if result.IsError {
		return "refused: " + result.Content[0].Text
	}
	return string(result.StructuredContent.Result)
}

func wantIn(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("want %q in:\n%s", part, got)
		}
	}
}

func wantEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}
