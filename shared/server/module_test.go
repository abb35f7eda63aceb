package server_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
	"github.com/liop/liop/shared/server"
)

func TestModules(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "logic.wasm")
	build := exec.Command("go", "build", "-o", path, "./testdata/module")
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	wasm := must(os.ReadFile(path))(t)
	s, _ := serve(t, &server.Options{Limits: server.Limits{Time: 2 * time.Second, Fuel: 50e6}}, visits(t, 500),
		server.TableOptions{Policy: server.Open, Identifiers: []string{"email"}})
	call := func(payload, action string) (*protocol.Result, error) {
		arguments := must(json.Marshal(protocol.LogicArguments{Payload: payload, Params: json.RawMessage(`{"do":"` + action + `"}`)}))(t)
		return receipt.Call(t.Context(), s.Signer(), protocol.Call{Tool: "analyze_t", Arguments: arguments}, s.CallTool)
	}
	payload := protocol.ModulePayload(wasm)
	for _, c := range []struct {
		payload, action string
		reason          protocol.Reason
		text            string
	}{
		{payload, "leak", protocol.ErrEgress, "Egress"},
		{payload, "chat", protocol.ErrThrown, "not JSON"},
		{payload, "fail", protocol.ErrThrown, "no luck"},
		{payload, "flood", protocol.ErrLimit, "256 KiB"},
		{payload, "hoard", protocol.ErrThrown, "64 MB"},
		{payload, "spin", protocol.ErrLimit, "endless loop"},
		{payload, "random", protocol.ErrLimit, "endless loop"},
		{payload[:1001], "count", protocol.ErrInvalid, "base64"},
		{payload[:1000], "count", protocol.ErrInvalid, "cut short"},
		{protocol.ModulePayload(bytes.Replace(wasm, []byte("sched_yield"), []byte("sock_accept"), 1)), "count", protocol.ErrInvalid, "sock_accept, which is not allowed"},
	} {
		if _, err := call(c.payload, c.action); !errors.Is(err, c.reason) || !strings.Contains(err.Error(), c.text) {
			t.Errorf("%s: got %v, want %s with %q", c.action, err, c.reason, c.text)
		}
	}
	result := must(call("@LIOP{wasi_v1,Count}\n"+payload+"\n@END", "count"))(t)
	if want := `[500,{"ward":"west","stay-days":499}]`; !strings.Contains(result.Text, want) {
		t.Errorf("got %s, want %s", result.Text, want)
	}
}
