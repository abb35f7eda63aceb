package bridge

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
)

func wantIn(tb testing.TB, got string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			tb.Fatalf("got  %.600s\nwant %s in it", got, part)
		}
	}
}

func TestLegacyTranscript(t *testing.T) {
	c := start(t, newFake())
	wantIn(t, c.ask(initializeLine), `"protocolVersion":"2025-11-25"`, `"name":"fake"`,
		`"tools":{"listChanged":true}`, `"prompts":{"listChanged":true}`, `"resources":{"listChanged":true}`)
	for _, step := range []struct{ method, params, want string }{
		{"tools/list", ``, `"result":{"tools":[{"name":"echo","description":"about echo","inputSchema":{"type":"object"}}]}`},
		{"tools/call", `"name":"echo","arguments":{"a":1}`, `"result":{"content":[{"type":"text","text":"{\"a\":1}"}],"structuredContent":{"a":1}}`},
		{"tools/call", `"name":"gone"`, `"error":{"code":-32602,"message":"no tool \"gone\""}`},
		{"prompts/list", ``, `"result":{"prompts":[{"name":"greet","arguments":[{"name":"who","required":true}]}]}`},
		{"prompts/get", `"name":"greet","arguments":{"who":"you"}`, `"result":{"messages":[{"role":"user","content":{"type":"text","text":"hello you"}}]}`},
		{"prompts/get", `"name":"gone"`, `"error":{"code":-32602,"message":"no prompt \"gone\""}`},
		{"resources/list", ``, `"result":{"resources":[{"uri":"liop://note","name":"note","mimeType":"text/markdown"}]}`},
		{"resources/read", `"uri":"liop://note"`, `"result":{"contents":[{"uri":"liop://note","mimeType":"text/markdown","text":"# Note"}]}`},
		{"resources/read", `"uri":"liop://gone"`, `"error":{"code":-32602,"message":"Resource not found","data":{"uri":"liop://gone"}}`},
		{"resources/templates/list", ``, `"result":{"resourceTemplates":[]}`},
		{"ping", ``, `"result":{}`},
	} {
		if got, want := c.ask(request(1, step.method, step.params)), `{"jsonrpc":"2.0","id":1,`+step.want+`}`; got != want {
			t.Errorf("%s\n got %s\nwant %s", step.method, got, want)
		}
	}
	wantIn(t, c.ask(`{"jsonrpc":"2.0","id":"no params","method":"tools/list"}`), `"id":"no params"`, `"echo"`)
	wantIn(t, c.ask(request(2, "no/such", "")), `"code":-32601`)
}

func TestModernTranscript(t *testing.T) {
	c := start(t, newFake())
	wantIn(t, c.ask(request(1, "server/discover", modernMeta)), `"2026-07-28"`, `"resultType":"complete"`)
	for _, method := range []string{"tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"} {
		wantIn(t, c.ask(request(2, method, `"uri":"liop://note",`+modernMeta)), `"resultType":"complete","ttlMs":0,"cacheScope":"private"`)
	}
	wantIn(t, c.ask(request(3, "tools/call", `"name":"echo","arguments":{},`+modernMeta)), `"resultType":"complete"`, `serverInfo`)
	wantIn(t, c.ask(request(4, "prompts/get", `"name":"greet",`+modernMeta)), `"resultType":"complete"`)
}

func TestSDKClient(t *testing.T) {
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	returned := make(chan error, 1)
	go func() { returned <- ServeStdio(t.Context(), newFake(), &Options{In: serverIn, Out: serverOut}) }()

	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
		Connect(t.Context(), &mcp.IOTransport{Reader: clientIn, Writer: clientOut}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := session.InitializeResult().ProtocolVersion; got != firstModernRevision {
		t.Errorf("negotiated %s", got)
	}
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "echo", Arguments: map[string]int{"a": 1}})
	if err != nil || result.Content[0].(*mcp.TextContent).Text != `{"a":1}` {
		t.Fatalf("got %+v, %v", result, err)
	}
	session.Close()
	if err := <-returned; err != nil {
		t.Fatal(err)
	}
}

func TestResultIsKeptByteForByte(t *testing.T) {
	const result = `{"z":12345678901234567890,"a":1.0e+2,"html":"<b>&</b>","escaped":"\u00e9\ud800","raw":"é` + "\u2028" + `"}`
	var got struct {
		Result struct {
			Content           []textContent
			StructuredContent json.RawMessage
		}
	}
	line := startLegacy(t, newFake()).ask(request(1, "tools/call", `"name":"echo","arguments":`+result))
	if err := json.Unmarshal([]byte(line), &got); err != nil {
		t.Fatal(err)
	}
	if got.Result.Content[0].Text != result || string(got.Result.StructuredContent) != result {
		t.Errorf("got %s", line)
	}
}

func TestFailuresOfTheService(t *testing.T) {
	service := newFake()
	service.call = func(_ context.Context, call protocol.Call) (*protocol.Result, error) {
		switch string(call.Arguments) {
		case `"refuse"`:
			return nil, protocol.Refuse(protocol.ErrThrown, "no column").At(3)
		case `"missing"`:
			return nil, protocol.Refuse(protocol.ErrNotFound, "no such mesh tool")
		case `"fault"`:
			return nil, errors.New("row 7 is secret")
		case `"panic"`:
			panic("row 7 is secret")
		}
		return &protocol.Result{Text: "{not JSON", Structured: true}, nil
	}
	c := startLegacy(t, service)
	for _, step := range [][2]string{
		{"refuse", `"text":"line 3: no column"}],"isError":true}`},
		{"missing", `"text":"no such mesh tool"}],"isError":true}`},
		{"fault", `"isError":true`},
		{"panic", `"code":-32603`},
		{"garble", `"result":{"content":[{"type":"text","text":"{not JSON"}]}`},
	} {
		got := c.ask(request(1, "tools/call", `"name":"echo","arguments":"`+step[0]+`"`))
		wantIn(t, got, step[1])
		if strings.Contains(got, "secret") {
			t.Errorf("a fault's text reached the caller: %s", got)
		}
	}
}

func TestBadSchemaHidesOnlyItsTool(t *testing.T) {
	service := newFake()
	for _, schema := range []string{``, `{`, `null`, `[]`, `{"type":["object"]}`, `{"type":"string"}`} {
		service.catalog.Tools = append(service.catalog.Tools, protocol.Tool{Name: "bad", InputSchema: json.RawMessage(schema)})
	}
	got := startLegacy(t, service).ask(request(1, "tools/list", ""))
	if !strings.Contains(got, `"echo"`) || strings.Contains(got, `"bad"`) {
		t.Errorf("got %s", got)
	}
}

func TestHandshakeDoesNotWaitForTheCatalog(t *testing.T) {
	service := newFake()
	service.discovered = make(chan struct{})
	wantIn(t, start(t, service).ask(request(1, "server/discover", modernMeta)), `"supportedVersions"`)
	c := startLegacy(t, service)
	c.send(request(1, "tools/list", ""))
	wantIn(t, c.ask(request(2, "ping", "")), `"id":2`)
	close(service.discovered)
	wantIn(t, c.receive(), `"id":1`, `"echo"`)
}

// settle outlasts the 10 ms for which the SDK holds a notification back.
func settle() { time.Sleep(60 * time.Millisecond) }

func TestListChangedOnlyWhenItDid(t *testing.T) {
	service := newFake()
	c := startLegacy(t, service)
	c.ask(request(1, "tools/list", ""))

	service.change(func(catalog *protocol.Catalog) { catalog.Tools = []protocol.Tool{tool("echo")} })
	settle()
	service.change(func(catalog *protocol.Catalog) { catalog.Prompts = nil })
	wantIn(t, c.receive(), "notifications/prompts/list_changed")
	wantIn(t, c.ask(request(2, "prompts/list", "")), `"result":{"prompts":[]}`)
	service.change(func(catalog *protocol.Catalog) { catalog.Resources = nil })
	wantIn(t, c.receive(), "notifications/resources/list_changed")
	for _, name := range []string{"second", "third"} {
		service.change(func(catalog *protocol.Catalog) { catalog.Tools = []protocol.Tool{tool(name)} })
		wantIn(t, c.receive(), "notifications/tools/list_changed")
		wantIn(t, c.ask(request(3, "tools/list", "")), `"tools":[{"name":"`+name+`","description":"about `+name+`","inputSchema":{"type":"object"}}]`)
	}
}

func TestNoNotificationBeforeTheHandshake(t *testing.T) {
	service := newFake()
	c := start(t, service)
	settle()
	service.change(func(catalog *protocol.Catalog) { catalog.Tools = nil })
	settle()
	wantIn(t, c.ask(initializeLine), `"id":0`)
}

func TestSubscription(t *testing.T) {
	service := newFake()
	c := start(t, service)
	c.ask(request(1, "tools/list", modernMeta))
	wantIn(t, c.ask(request(7, "subscriptions/listen", `"notifications":{"toolsListChanged":true},`+modernMeta)), "acknowledged")
	service.change(func(catalog *protocol.Catalog) { catalog.Tools = nil })
	wantIn(t, c.receive(), "notifications/tools/list_changed", `subscriptionId":7`)
	c.in.Close()
	c.awaitReturn()
}

func TestInitializeAfterDiscover(t *testing.T) {
	service := newFake()
	c := start(t, service)
	c.send(request(1, "server/discover", modernMeta))
	c.send(strings.Replace(initializeLine, "2025-11-25", "2026-07-28", 1))
	wantIn(t, c.receive(), `"supportedVersions"`)
	wantIn(t, c.receive(), `"id":0`, `"protocolVersion":"2025-11-25"`)
	wantIn(t, c.ask(request(2, "tools/list", "")), `"result":{"tools":[`)
	service.change(func(catalog *protocol.Catalog) { catalog.Tools = nil })
	wantIn(t, c.receive(), "notifications/tools/list_changed")
}

// A fakeOrigin signs the answer 42 to any program, and lets a test tamper with it.
type fakeOrigin struct {
	*fake
	key *identity.Key
}

func (o fakeOrigin) Signer() string { return o.key.ID() }

const program = "return 42"

func newOrigin(tamper func(string) string) fakeOrigin {
	origin := fakeOrigin{newFake(), identity.Generate()}
	origin.catalog.Tools[0].Logic = true
	image := sha256.Sum256([]byte(program))
	origin.call = func(_ context.Context, call protocol.Call) (*protocol.Result, error) {
		result := receipt.Sign(origin.key,
			protocol.Answer{Result: json.RawMessage(`{"n":42}`), ImageID: hex.EncodeToString(image[:])},
			receipt.Statement{Nonce: call.Nonce, Snapshot: "s", Policy: "open", Time: time.Now()})
		result.Text = tamper(result.Text)
		return result, nil
	}
	return origin
}

const logicCall = `"name":"echo","arguments":{"payload":"` + program + `"}`

func TestReceiptsOfAnOriginAreVerified(t *testing.T) {
	first := ""
	replay := func(text string) string {
		if first == "" {
			first = text
		}
		return first
	}
	c := startLegacy(t, newOrigin(replay))
	wantIn(t, c.ask(request(1, "tools/call", logicCall)), `"structuredContent":{"computation_result":{"n":42}`)
	wantIn(t, c.ask(request(2, "tools/call", logicCall)), `"isError":true`)

	c = startLegacy(t, newOrigin(func(text string) string { return strings.Replace(text, `"n":42`, `"n":43`, 1) }))
	wantIn(t, c.ask(request(1, "tools/call", logicCall)), `"isError":true`)
}

// BenchmarkCall times a round trip over pipes to a service that does no work.
// The program and the result are of a usual size.
func BenchmarkCall(b *testing.B) {
	service := newFake()
	result := &protocol.Result{Structured: true, Text: `{"computation_result":{"n":42},"zk_receipt":"` + strings.Repeat("A", 700) + `"}`}
	service.call = func(context.Context, protocol.Call) (*protocol.Result, error) { return result, nil }
	call := `"name":"echo","arguments":{"payload":"` + strings.Repeat(`const n = env.records.length;\n`, 10) + `"}`
	for _, c := range []struct {
		name, params string
		service      protocol.Service
	}{
		{"legacy", call, service},
		{"modern", call + "," + modernMeta, service},
		{"signed and verified", logicCall, newOrigin(func(text string) string { return text })},
	} {
		b.Run(c.name, func(b *testing.B) {
			client, line := startLegacy(b, c.service), request(1, "tools/call", c.params)
			wantIn(b, client.ask(line), "structuredContent")
			b.ReportAllocs()
			for b.Loop() {
				client.ask(line)
			}
		})
	}
}
