package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/liop/liop/shared/protocol"
)

var badLines = map[string]string{
	`{bad`:       `"id":null,"error":{"code":-32700`,
	`{} {}`:      `"id":null,"error":{"code":-32700`,
	"\x00\xff":   `"id":null,"error":{"code":-32700`,
	`[]`:         `"id":null,"error":{"code":-32600`,
	`[{"id":1}]`: `"id":null,"error":{"code":-32600`,
	`null`:       `"id":null,"error":{"code":-32600`,
	`7`:          `"id":null,"error":{"code":-32600`,
	`{"id":5}`:   `"id":5,"error":{"code":-32600`,

	`{"jsonrpc":"1.0","id":5,"method":"ping"}`:                    `"id":5,"error":{"code":-32600`,
	`{"jsonrpc":"2.0","id":5,"method":7}`:                         `"id":5,"error":{"code":-32600`,
	`{"jsonrpc":"2.0","id":{},"method":"ping"}`:                   `"id":null,"error":{"code":-32600`,
	`{"jsonrpc":"2.0","id":1.5,"method":"ping"}`:                  `"id":null,"error":{"code":-32600`,
	`{"jsonrpc":"2.0","id":5,"method":"tools/call"}`:              `"id":5,"error":{"code":-32600`,
	`{"jsonrpc":"2.0","id":5,"method":"tools/call","params":[1]}`: `"id":5,"error":{"code":-32602`,
}

func TestBadLineGetsAnErrorAndTheNextRequestWorks(t *testing.T) {
	c := startLegacy(t, newFake())
	check := func(line, want string) {
		t.Helper()
		wantIn(t, c.ask(line), want)
		wantIn(t, c.ask(request(9, "tools/list", "")), `"id":9`, `"echo"`)
	}
	for line, want := range badLines {
		check(line, want)
	}
	check(strings.Repeat("[", 100_000), `"code":-32700`)
	check(request(1, "ping", `"x":"`+strings.Repeat("x", maxLineBytes)+`"`), "over 16 MiB")
}

func TestLinesThatNeedNoReply(t *testing.T) {
	c := startLegacy(t, newFake())
	for _, line := range []string{"", " \r", `{"jsonrpc":"2.0","id":3,"result":{}}`, `{"jsonrpc":"2.0","method":"notifications/unheard_of"}`} {
		c.send(line)
	}
	wantIn(t, c.ask(request(1, "ping", "")+"\r"), `"id":1,"result"`)
}

func TestLongLine(t *testing.T) {
	text := strings.Repeat("0123456789", 30_000)
	wantIn(t, startLegacy(t, newFake()).ask(request(1, "tools/call", `"name":"echo","arguments":{"t":"`+text+`"}`)), `{"t":"`+text+`"}`)
}

func TestRepliesAreWrittenAfterEOF(t *testing.T) {
	service := newFake()
	service.call = func(ctx context.Context, _ protocol.Call) (*protocol.Result, error) {
		time.Sleep(50 * time.Millisecond)
		return &protocol.Result{Text: "late"}, ctx.Err()
	}
	var out strings.Builder
	in := initializeLine + "\n" + request(1, "tools/call", `"name":"echo"`) + "\n" + request(2, "tools/call", `"name":"echo"`)
	if err := ServeStdio(t.Context(), service, &Options{In: strings.NewReader(in), Out: &out}); err != nil {
		t.Fatal(err)
	}
	if strings.Count(out.String(), `"text":"late"`) != 2 {
		t.Errorf("got %s", out.String())
	}
}

// stuck returns a service whose calls say that they began, and then wait for release.
func stuck(release func(context.Context)) (*fake, chan struct{}) {
	service, began := newFake(), make(chan struct{}, maxPending)
	service.call = func(ctx context.Context, _ protocol.Call) (*protocol.Result, error) {
		began <- struct{}{}
		release(ctx)
		return nil, context.Canceled
	}
	return service, began
}

func untilCancelled(ctx context.Context) { <-ctx.Done() }

func TestStopsMidCall(t *testing.T) {
	for name, stop := range map[string]func(*pipeClient){
		"EOF":    func(c *pipeClient) { c.in.Close() },
		"signal": func(c *pipeClient) { c.cancel() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			service, began := stuck(untilCancelled)
			c := startLegacy(t, service)
			c.send(request(1, "tools/call", `"name":"echo"`))
			<-began
			stop(c)
			c.awaitReturn()
			wantIn(t, c.receive(), "cancelled", `"isError":true`)
		})
		t.Run(name+" with a call that ignores it", func(t *testing.T) {
			t.Parallel()
			service, began := stuck(func(context.Context) { <-t.Context().Done() })
			c := startLegacy(t, service)
			c.send(request(1, "tools/call", `"name":"echo"`))
			<-began
			stop(c)
			c.awaitReturn()
		})
	}
}

func TestRequestsInFlight(t *testing.T) {
	service, began := stuck(untilCancelled)
	c := startLegacy(t, service)
	for id := 1; id <= maxPending; id++ {
		c.send(request(id, "tools/call", `"name":"echo"`))
		<-began
	}
	wantIn(t, c.ask(request(1, "ping", "")), `"id":null`, "still in use")
	wantIn(t, c.ask(request(5000, "ping", "")), `"id":5000`, "busy")
	c.send(cancelLine(2))
	eventually(t, "the cancelled call frees its place", func() bool {
		return strings.Contains(c.ask(request(5000, "ping", "")), `"id":5000,"result"`)
	})
}

func TestBrokenStreamsAreErrors(t *testing.T) {
	broken := errors.New("broken")
	if err := ServeStdio(t.Context(), newFake(), &Options{In: iotest.ErrReader(broken), Out: io.Discard}); !errors.Is(err, broken) {
		t.Errorf("input: got %v", err)
	}
	reader, out := io.Pipe()
	reader.CloseWithError(broken)
	silence, _ := io.Pipe()
	defer silence.Close()
	in := io.MultiReader(strings.NewReader(initializeLine+"\n"), silence)
	if err := ServeStdio(t.Context(), newFake(), &Options{In: in, Out: out}); !errors.Is(err, broken) {
		t.Errorf("output: got %v", err)
	}
}

func FuzzDecodeRequest(f *testing.F) {
	f.Add([]byte(initializeLine))
	for line := range badLines {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		request, id, refusal := decodeRequest(line)
		if request != nil && (refusal != nil || !json.Valid(line) || request.Params != nil && !json.Valid(request.Params)) {
			t.Fatalf("accepted as %+v", request)
		}
		if refusal != nil {
			if reply := encodeError(id, refusal); !json.Valid(reply) || strings.Contains(string(reply), "\n") {
				t.Fatalf("the reply is not one line of JSON: %s", reply)
			}
		}
	})
}

// A session's first request always goes through the SDK, and a later call does not.
func TestDirectCallAnswersAsTheSDKDoes(t *testing.T) {
	service := newFake()
	service.call = func(_ context.Context, call protocol.Call) (*protocol.Result, error) {
		switch string(call.Arguments) {
		case "":
			return nil, protocol.Refuse(protocol.ErrInvalid, "no arguments")
		case "0":
			panic("zero")
		}
		return &protocol.Result{Text: string(call.Arguments), Structured: true}, nil
	}
	for _, params := range []string{
		`"name":"echo","arguments":{"b":"<\u00e9>", "a":1e400},` + modernMeta,
		`"name":"echo","arguments":0,` + modernMeta,
		`"name":"echo",` + modernMeta,
		`"name":"gone",` + modernMeta,
		`"name":7,` + modernMeta,
		`"name":"echo",` + strings.Replace(modernMeta, "2026-07-28", "2099-01-01", 1),
		`"name":"echo",` + strings.Replace(modernMeta, "clientCapabilities", "other", 1),
	} {
		line := request(1, "tools/call", params)
		bySDK := start(t, service).ask(line)
		c := start(t, service)
		c.ask(request(0, "server/discover", modernMeta))
		if direct := c.ask(line); direct != bySDK {
			t.Errorf("%s\ndirect: %s\nby SDK: %s", params, direct, bySDK)
		}
	}
	wantIn(t, start(t, service).ask(request(1, "tools/call", `"name":"echo"`)), `"code":-32600`, "initialization")
}
