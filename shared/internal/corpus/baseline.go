package corpus

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"
)

// V8 is a running scripts/v8-baseline. It is safe for concurrent use.
type V8 struct {
	mu       sync.Mutex
	requests *json.Encoder
	replies  *json.Decoder
}

// Baseline starts scripts/v8-baseline on a JSON Lines file, and stops it when tb ends.
func Baseline(tb testing.TB, jsonlPath string) *V8 {
	tb.Helper()
	cmd := exec.Command("node", inModule(tb, "scripts/v8-baseline"), jsonlPath)
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		tb.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		tb.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		tb.Fatalf("scripts/v8-baseline needs node: %v", err)
	}
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // reports the kill
	})
	return &V8{requests: json.NewEncoder(stdin), replies: json.NewDecoder(stdout)}
}

// Run returns a program's result, null if it has none, or what it threw as an error.
// The rows are not copied: a program that changes one changes it for later calls.
func (v *V8) Run(code string) (json.RawMessage, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	params := map[string]any{"name": "analyze", "arguments": map[string]string{"payload": code}}
	if err := v.requests.Encode(map[string]any{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}); err != nil {
		return nil, fmt.Errorf("writing to v8-baseline: %w", err)
	}
	var reply struct {
		Result struct {
			Content [1]struct{ Text string }
			IsError bool
		}
	}
	if err := v.replies.Decode(&reply); err != nil {
		return nil, fmt.Errorf("reading from v8-baseline: %w", err)
	}
	text := reply.Result.Content[0].Text
	if reply.Result.IsError {
		return nil, errors.New(text)
	}
	answer := struct {
		Result json.RawMessage `json:"computation_result"`
	}{json.RawMessage("null")}
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		return nil, fmt.Errorf("reading v8-baseline's answer: %w", err)
	}
	return answer.Result, nil
}
