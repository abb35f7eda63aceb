package server_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/internal/state"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
)

// echoNode logs in home, and has one tool that runs handle.
func echoNode(tb testing.TB, home string, handle func()) (call func() error, s *server.Server, store *admin.Store) {
	tb.Helper()
	store = must(admin.Open(home))(tb)
	s = server.New("test", &server.Options{Store: store})
	tb.Cleanup(func() { s.Close(); store.Close() })
	reply := strings.Repeat("some words ", 100)
	if err := server.AddTool(s, "echo", "", func(context.Context, struct{}) (string, error) { handle(); return reply, nil }); err != nil {
		tb.Fatal(err)
	}
	return func() error {
		_, err := s.CallTool(tb.Context(), protocol.Call{Tool: "echo"})
		return err
	}, s, store
}

func TestCallsAreLoggedAndCounted(t *testing.T) {
	var logged bytes.Buffer
	s, _ := serve(t, &server.Options{
		ThrowawayLedger: true, Limits: server.Limits{CallsPerSecond: 0.01},
		Logger: slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}, demo.Patients(2000, 1), server.TableOptions{})
	const program = "return env.records.filter(r => r.age > 40).length // chosen"
	remote := protocol.WithCaller(t.Context(), protocol.Caller{TokenID: "tok"})
	answer := must(ask(remote, s, program))(t)
	_, _ = ask(remote, s, program)
	_, _ = s.CallTool(t.Context(), protocol.Call{Tool: "chosen"})

	entries := must(s.Audit(t.Context(), admin.AuditQuery{}))(t)
	if len(entries) != 3 {
		t.Fatalf("got %+v", entries)
	}
	if e := entries[0]; e.Caller != "tok" || e.Program != program || e.Outcome != "answered" || e.Released != string(answer.Result) ||
		e.Receipt != answer.Receipt || e.Cost <= 0 || e.Cost > e.Spent*1.05 || math.Abs(e.Total-1) > 1e-6 {
		t.Errorf("the answer: %+v", e)
	}
	if entries[1].Outcome != "busy" || entries[2].Outcome != "not found" || entries[2].Caller != "local" {
		t.Errorf("the refusals: %+v", entries[1:])
	}

	page := httptest.NewRecorder()
	s.Metrics().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), "GET", "/metrics", nil))
	told := page.Body.String() + logged.String()
	for _, want := range []string{
		`liop_calls_total{outcome="answered",tool="analyze_t"} 1`, `liop_calls_total{outcome="not found",tool="(unknown)"} 1`,
		`liop_budget_total_rho{tool="analyze_t"} 1`, "liop_calls_in_flight 0", "go_goroutines", "msg=call tool=analyze_t caller=tok outcome=busy",
	} {
		if !strings.Contains(told, want) {
			t.Errorf("the metrics and the log lack %s", want)
		}
	}
	if strings.Contains(told, "chosen") {
		t.Error("a caller's text is in the metrics or the log")
	}
}

func TestAnUnwritableLogRefuses(t *testing.T) {
	home := t.TempDir()
	call, _, _ := echoNode(t, home, func() {})
	if err := call(); err != nil {
		t.Fatal(err)
	}
	db := must(state.Open(home))(t)
	defer db.Close()
	must(db.Exec(`CREATE TRIGGER no_room BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'disk full'); END`))(t)
	if err := call(); !errors.Is(err, protocol.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	must(db.Exec(`DROP TRIGGER no_room`))(t)
	if err := call(); err != nil {
		t.Errorf("with room again: %v", err)
	}
}

func TestAnsweredCallsOutliveAKill(t *testing.T) {
	const homeVariable, answers = "AUDIT_TEST_HOME", 200
	if home := os.Getenv(homeVariable); home != "" {
		for call, _, _ := echoNode(t, home, func() {}); call() == nil; {
			fmt.Println("answered")
		}
		return
	}
	home := t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), homeVariable+"="+home)
	lines := bufio.NewScanner(must(child.StdoutPipe())(t))
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	var seen int64
	for lines.Scan() {
		if seen++; seen == answers {
			_ = child.Process.Kill()
		}
	}
	_ = child.Wait()
	_, _, store := echoNode(t, home, nil)
	if chain := must(store.VerifyAudit(t.Context()))(t); seen < answers || chain.Entries < seen {
		t.Errorf("%d answers, and %d entries", seen, chain.Entries)
	}
}

func TestCloseFinishesCallsInFlight(t *testing.T) {
	started, finish, answered := make(chan struct{}), make(chan struct{}), make(chan error)
	call, s, store := echoNode(t, t.TempDir(), func() { close(started); <-finish })
	go func() { answered <- call() }()
	<-started
	go s.Close()
	for err := error(nil); !errors.Is(err, protocol.ErrUnavailable); {
		_, err = s.CallTool(t.Context(), protocol.Call{Tool: "other"})
	}
	close(finish)
	if err := <-answered; err != nil {
		t.Fatal(err)
	}
	if last := must(store.Audit(t.Context(), admin.AuditQuery{Newest: true, Limit: 1}))(t); last[0].Outcome != "answered" {
		t.Errorf("got %+v", last)
	}
}

// BenchmarkAuditedCall times the durable log and the metrics alone, with an entry of 1 KB and no tool to run.
func BenchmarkAuditedCall(b *testing.B) {
	_, s, _ := echoNode(b, b.TempDir(), nil)
	refused := protocol.Call{Tool: "none", Arguments: bytes.Repeat([]byte("x"), 1000)}
	for b.Loop() {
		if _, err := s.CallTool(b.Context(), refused); !errors.Is(err, protocol.ErrNotFound) {
			b.Fatal(err)
		}
	}
}
