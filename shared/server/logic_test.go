package server_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
	"github.com/liop/liop/shared/table"
)

type visit struct {
	Email string  `json:"email"`
	Ward  string  `json:"ward"`
	Days  float64 `json:"stay-days"`
}

func visits(tb testing.TB, n int) *table.Table {
	tb.Helper()
	rows := make([]visit, n)
	for i := range rows {
		rows[i] = visit{Email: "p" + strings.Repeat("x", i%7) + "@clinic.org", Ward: []string{"east", "west"}[i%2], Days: float64(i)}
	}
	return must(table.From(rows))(tb)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
		return value
	}
}

func serve(tb testing.TB, options *server.Options, rows *table.Table, tableOptions server.TableOptions) (*server.Server, *server.Dataset) {
	tb.Helper()
	s := server.New("test", options)
	tb.Cleanup(func() { s.Close() })
	return s, must(s.AddTable(tb.Context(), "t", rows, &tableOptions))(tb)
}

var open = server.TableOptions{Policy: server.Open}

// ask sends a payload, and checks the receipt as a client does.
func ask(ctx context.Context, s *server.Server, payload string) (protocol.Answer, error) {
	var answer protocol.Answer
	arguments, err := json.Marshal(protocol.LogicArguments{Payload: payload})
	if err != nil {
		return answer, err
	}
	result, err := receipt.Call(ctx, s.Signer(), protocol.Call{Tool: "analyze_t", Arguments: arguments}, s.CallTool)
	if err != nil {
		return answer, err
	}
	return answer, json.Unmarshal([]byte(result.Text), &answer)
}

func TestOpenTablesGiveV8sAnswers(t *testing.T) {
	for _, name := range []string{"patients", "accounts", "requests"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := corpus.MakeTable(t, name, 10_000)
			s, _ := serve(t, nil, must(source.Load(t.Context(), path))(t), open)
			v8 := corpus.Baseline(t, path)
			for _, program := range corpus.Analyst() {
				if program.Table != name {
					continue
				}
				answer, err := ask(t.Context(), s, "@LIOP{wasi_v1,"+program.ID+"}\n"+program.Code+"\n@END")
				if err == nil {
					err = corpus.Equal(answer.Result, must(v8.Run(program.Code))(t))
				}
				if err != nil {
					t.Errorf("%s: %v", program.ID, err)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	s, _ := serve(t, &server.Options{ForbiddenKeys: []string{"ward"}}, visits(t, 20), open)
	for _, c := range []struct {
		payload string
		reason  protocol.Reason
		text    string
	}{
		{"", protocol.ErrInvalid, "no payload"},
		{"@LIOP{wasi_v1}\nreturn 1", protocol.ErrInvalid, "@END"},
		{"Here:\n@LIOP{wasi_v1}\n\nreturn 1 +* 2\n@END", protocol.ErrInvalid, "line 4:"},
		{"@LIOP{wasi_v1}\nreturn process.env\n@END", protocol.ErrGuardian, "line 2:"},
		{"@LIOP{wasi_v1}\nlet a\nreturn a.b\n@END", protocol.ErrThrown, "line 3: TypeError"},
		{"return " + strings.Repeat("[", 10_000) + strings.Repeat("]", 10_000), protocol.ErrLimit, "200"},
		{"return 1 //" + strings.Repeat("x", 256<<10), protocol.ErrLimit, "256 KiB"},
		{"return records[0].email", protocol.ErrEgress, "Egress Security Violation"},
		{"return {[records[0].email]: NaN}", protocol.ErrEgress, "Egress Security Violation"},
		{"throw new Error('4111 1111 1111 1111')", protocol.ErrEgress, "Egress Security Violation"},
		{"return {Ward: 1}", protocol.ErrEgress, "Egress Security Violation"},
		{"return records[0].ward", protocol.ErrThrown, "hidden"},
	} {
		_, err := ask(t.Context(), s, c.payload)
		if !errors.Is(err, c.reason) || !strings.Contains(err.Error(), c.text) || strings.Contains(err.Error(), "clinic.org") {
			t.Errorf("%.60q\n got %v\nwant %s with %q", c.payload, err, c.reason, c.text)
		}
		if answer := must(ask(t.Context(), s, "return records.length"))(t); string(answer.Result) != "20" {
			t.Fatalf("the next call gave %s", answer.Result)
		}
	}
}

func TestAddTableRefusesWhatIsUnsafe(t *testing.T) {
	for want, options := range map[string]*server.TableOptions{
		"policy":       {Policy: "opne"},
		"not a column": {Policy: server.Open, Identifiers: []string{"Email"}},
	} {
		if _, err := server.New("test", nil).AddTable(t.Context(), "t", visits(t, 3), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHeapVariable(t *testing.T) {
	t.Setenv("LIOP_WORKER_MAX_HEAP_MB", "4")
	s, _ := serve(t, nil, visits(t, 3), open)
	if _, err := ask(t.Context(), s, "return new Uint8Array(8e6).length"); !errors.Is(err, protocol.ErrLimit) {
		t.Errorf("got %v, want the heap limit", err)
	}
	t.Setenv("LIOP_WORKER_MAX_HEAP_MB", "lots")
	if _, err := server.New("test", nil).AddTable(t.Context(), "t", visits(t, 3), &open); err == nil || !strings.Contains(err.Error(), "LIOP_WORKER_MAX_HEAP_MB") {
		t.Errorf("got %v", err)
	}
}

func TestPersonalColumnsAreListedUnlessHidden(t *testing.T) {
	for _, identifiers := range [][]string{nil, {"email"}} {
		var log bytes.Buffer
		serve(t, &server.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}, visits(t, 20),
			server.TableOptions{Policy: server.Open, Identifiers: identifiers})
		if strings.Contains(log.String(), "email") != (identifiers == nil) {
			t.Errorf("identifiers %v: the log is %q", identifiers, &log)
		}
	}
}

func TestReplaceUnderLoad(t *testing.T) {
	s, dataset := serve(t, nil, visits(t, 10), open)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for range 50 {
				if answer, err := ask(t.Context(), s, "return records.length % 10"); err != nil || string(answer.Result) != "0" {
					t.Errorf("got %s, %v", answer.Result, err)
				}
			}
		})
	}
	for n := 20; n <= 50; n += 10 {
		if err := dataset.Replace(t.Context(), visits(t, n)); err != nil {
			t.Error(err)
		}
	}
	callers.Wait()
	s.ClearCache()
	if answer := must(ask(t.Context(), s, "return records.length"))(t); string(answer.Result) != "50" {
		t.Errorf("got %s rows, want 50", answer.Result)
	}
	s.Close()
	if _, err := ask(t.Context(), s, "return 1"); !errors.Is(err, protocol.ErrUnavailable) {
		t.Errorf("after Close: %v", err)
	}
}

// Whatever teaches the envelope must show one that runs.
func TestExamplesRun(t *testing.T) {
	s, _ := serve(t, nil, visits(t, 20), open)
	if err := s.EnableBlindAnalyst(); err != nil {
		t.Fatal(err)
	}
	prompt := func(provider string) string {
		return must(s.GetPrompt(t.Context(), protocol.BlindAnalystPrompt, map[string]string{"provider": provider}))(t)
	}
	var forJSON struct {
		Example protocol.LogicArguments `json:"example_arguments"`
	}
	if err := json.Unmarshal([]byte(prompt("gemini")), &forJSON); err != nil || prompt("openai") != prompt("gemini") || !strings.HasPrefix(prompt("claude"), "<role>") {
		t.Fatalf("the prompt does not adapt: %v", err)
	}
	tool := s.Catalog(t.Context()).Tools[0]
	for _, text := range []string{tool.Compact, tool.Description, prompt("claude"), forJSON.Example.Payload, must(s.ReadResource(t.Context(), protocol.EnvelopeSpecURI))(t)} {
		if _, err := ask(t.Context(), s, regexp.MustCompile(`(?s)@LIOP.*?@END`).FindString(text)); err != nil {
			t.Errorf("%v in\n%s", err, text)
		}
	}
}

func TestOnlyTheDictionaryHoldsValues(t *testing.T) {
	s, _ := serve(t, nil, visits(t, 40), open)
	catalog := string(must(json.Marshal(s.Catalog(t.Context())))(t))
	dictionary := must(s.ReadResource(t.Context(), "liop://schema/t"))(t)
	if strings.Contains(catalog, `west`) || !strings.Contains(dictionary, `"west"`) || strings.Contains(dictionary, "clinic.org") {
		t.Errorf("catalog %s\ndictionary %s", catalog, dictionary)
	}
}
