package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// replyTimeout leaves room for a server to load a large table before its first reply.
const replyTimeout = 5 * time.Minute

// process is a child that speaks MCP on stdio. Raw lines keep a client library's cost out of the figures.
type process struct {
	cmd     *exec.Cmd
	cancel  context.CancelFunc
	stdin   io.Writer
	stdout  *bufio.Reader
	started time.Time
	lastID  int
}

// startProcess runs a command with none of our own LIOP_ settings that could lead it to another mesh.
func startProcess(ctx context.Context, env []string, command ...string) (*process, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "LIOP_") || strings.HasPrefix(variable, "LIOP_ENGINE_WASM=") || strings.HasPrefix(variable, "LIOP_WORKER_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, env...)
	cmd.Stderr, cmd.WaitDelay = os.Stderr, 3*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	started := time.Now()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		cancel()
		return nil, err
	}
	return &process{cmd: cmd, cancel: cancel, stdin: stdin, stdout: bufio.NewReader(stdout), started: started}, nil
}

func (p *process) stop() {
	p.cancel()
	_ = p.cmd.Wait() // reports the signal
}

// handshake returns how long after its start the process answered.
func (p *process) handshake() (time.Duration, error) {
	params := json.RawMessage(`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	if _, err := p.request("initialize", params, &struct{}{}); err != nil {
		return 0, err
	}
	elapsed := time.Since(p.started)
	_, err := io.WriteString(p.stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n")
	return elapsed, err
}

// request decodes the reply into result, and returns the time from writing one line to reading the other.
func (p *process) request(method string, params, result any) (time.Duration, error) {
	p.lastID++
	line, err := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": p.lastID, "method": method, "params": params})
	if err != nil {
		return 0, err
	}
	line = append(line, '\n')
	defer time.AfterFunc(replyTimeout, p.cancel).Stop()
	start := time.Now()
	if _, err := p.stdin.Write(line); err != nil {
		return 0, fmt.Errorf("sending %s: %w", method, err)
	}
	for {
		line, err := p.stdout.ReadBytes('\n')
		elapsed := time.Since(start)
		if err != nil {
			return 0, fmt.Errorf("the server stopped before it answered %s: %w", method, err)
		}
		var reply struct {
			ID            int
			Result, Error json.RawMessage
		}
		switch err := json.Unmarshal(line, &reply); {
		case err != nil:
			return 0, fmt.Errorf("%.200q is not JSON-RPC: %w", line, err)
		case reply.Error != nil:
			return 0, fmt.Errorf("%s: %s", method, reply.Error)
		case reply.ID == p.lastID:
			return elapsed, json.Unmarshal(reply.Result, result)
		}
	}
}

// analyze runs a program, and returns its result and the time that it took.
func (p *process) analyze(tool, code string) (any, time.Duration, error) {
	var reply struct {
		Content [1]struct{ Text string }
		IsError bool
	}
	arguments := map[string]string{"payload": "@LIOP{wasi_v1,Bench}\n" + code + "\n@END"}
	elapsed, err := p.request("tools/call", map[string]any{"name": tool, "arguments": arguments}, &reply)
	if err != nil {
		return nil, 0, err
	}
	var answer struct {
		Result any `json:"computation_result"`
	}
	if text := reply.Content[0].Text; reply.IsError || json.Unmarshal([]byte(text), &answer) != nil || answer.Result == nil {
		return nil, 0, fmt.Errorf("no result: %q", text)
	}
	return answer.Result, elapsed, nil
}

// peakRSS is the most memory that the process has held, where /proc tells it.
func (p *process) peakRSS() string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	if _, err := fmt.Sscan(value, &kibibytes); err != nil {
		return "unknown"
	}
	return fmt.Sprintf("%.0f MB", kibibytes*1024/1e6)
}
