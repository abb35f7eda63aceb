package bridge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// directCall returns a function that answers a plainly valid tools/call on a
// session that is under way. For anything else it returns nil, and the SDK judges.
//
// On its way to the same callTool, the SDK would pass the request through two
// more goroutines and allocate 70 to 150 KB.
func (l *link) directCall(request *jsonrpc.Request) (run func()) {
	session := l.session.Load()
	if request.Method != "tools/call" || !request.IsCall() || session == nil {
		return nil
	}
	var params struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Meta      struct {
			Revision     string              `json:"io.modelcontextprotocol/protocolVersion"`
			Capabilities *struct{}           `json:"io.modelcontextprotocol/clientCapabilities"`
			Client       *mcp.Implementation `json:"io.modelcontextprotocol/clientInfo"`
			Progress     any                 `json:"progressToken"`
		} `json:"_meta"`
	}
	handshake := session.InitializeParams()
	if handshake == nil || jsonv2.Unmarshal(request.Params, &params, lenient) != nil || params.Name == "" {
		return nil
	}
	if meta := params.Meta; meta.Revision != "" && (meta.Revision != firstModernRevision || meta.Capabilities == nil) {
		return nil
	}
	modern := cmp.Or(params.Meta.Revision, handshake.ProtocolVersion) >= firstModernRevision

	ctx, cancel := context.WithCancel(l.bridge.life)
	l.pending.onCancel(request.ID, cancel)
	return func() {
		defer cancel()
		call := &mcp.CallToolParamsRaw{Name: params.Name, Arguments: json.RawMessage(params.Arguments)}
		stopProgress := reportProgress(ctx, session, params.Meta.Progress)
		result, err := l.bridge.encodedCall(ctx, call, modern)
		stopProgress()
		if err := l.Write(ctx, &jsonrpc.Response{ID: request.ID, Result: result, Error: err}); err != nil {
			l.end(err)
		}
	}
}

func (b *bridge) encodedCall(ctx context.Context, call *mcp.CallToolParamsRaw, modern bool) (_ []byte, err error) {
	defer b.recoverAs(&err, "tools/call")
	answer, err := b.callTool(ctx, call)
	if err != nil {
		return nil, b.wireError("tools/call", err)
	}
	if modern {
		answer.addModernFields()
		answer.Meta = mcp.Meta{mcp.MetaKeyServerInfo: b.self}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(answer)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// noteCancellation acts on notifications/cancelled. The SDK stops only the calls
// that it has seen, and would still answer them.
func (l *link) noteCancellation(notification *jsonrpc.Request) {
	var params mcp.CancelledParams
	if notification.Method != "notifications/cancelled" || json.Unmarshal(notification.Params, &params) != nil {
		return
	}
	if id, err := jsonrpc.MakeID(params.RequestID); err == nil {
		l.pending.cancel(id)
	}
}
