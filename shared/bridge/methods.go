package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
)

// A reply is the result of any method that the bridge answers itself. The SDK's
// own types would rewrite <, > and & in structured content, which a receipt
// covers, and would send the modern era's fields to legacy clients.
type reply struct {
	mcp.ResultBase
	ResultType string `json:"resultType,omitzero"`
	TTLMs      *int   `json:"ttlMs,omitzero"`
	CacheScope string `json:"cacheScope,omitzero"`
	cacheable  bool

	Content           []textContent   `json:"content,omitzero"`
	StructuredContent json.RawMessage `json:"structuredContent,omitzero"`
	IsError           bool            `json:"isError,omitzero"`

	Messages []promptMessage `json:"messages,omitzero"`
	Contents []resourceText  `json:"contents,omitzero"`

	Tools             []listedTool           `json:"tools,omitzero"`
	Prompts           []protocol.Prompt      `json:"prompts,omitzero"`
	Resources         []protocol.Resource    `json:"resources,omitzero"`
	ResourceTemplates []mcp.ResourceTemplate `json:"resourceTemplates,omitzero"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type promptMessage struct {
	Role    string      `json:"role"`
	Content textContent `json:"content"`
}

type resourceText struct {
	URI      string `json:"uri"`
	MIMEType string `json:"mimeType,omitzero"`
	Text     string `json:"text"`
}

func (r *reply) addModernFields() {
	r.ResultType = "complete"
	if r.cacheable {
		// Nodes come and go, and what they show depends on the caller's tokens.
		r.TTLMs, r.CacheScope = new(0), "private"
	}
}

func (b *bridge) callTool(ctx context.Context, params *mcp.CallToolParamsRaw) (*reply, error) {
	result, err := b.verifiedCall(ctx, protocol.Call{Tool: params.Name, Arguments: params.Arguments})
	if errors.Is(err, protocol.ErrNotFound) {
		// MCP makes an unknown tool a protocol error. Whatever a known tool
		// could not find is for the assistant to read.
		if _, known := b.findTool(ctx, params.Name); !known {
			return nil, err
		}
	}
	if err != nil {
		return &reply{Content: []textContent{{"text", b.explain("tools/call", err)}}, IsError: true}, nil
	}
	answer := &reply{Content: []textContent{{"text", result.Text}}}
	if result.Structured && strings.HasPrefix(result.Text, "{") {
		// The SDK sends nothing at all for a result that it cannot encode.
		if raw := json.RawMessage(result.Text); json.Valid(raw) {
			answer.StructuredContent = raw
		}
	}
	return answer, nil
}

// verifiedCall checks the receipt of an origin's logic tool. Any other service
// has already checked those of the origins behind it.
func (b *bridge) verifiedCall(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	if origin, ok := b.service.(protocol.Origin); ok {
		if tool, _ := b.findTool(ctx, call.Tool); tool.Logic {
			return receipt.Call(ctx, origin.Signer(), call, origin.CallTool)
		}
	}
	return b.service.CallTool(ctx, call)
}

func (b *bridge) findTool(ctx context.Context, name string) (protocol.Tool, bool) {
	for _, tool := range b.service.Catalog(ctx).Tools {
		if tool.Name == name {
			return tool, true
		}
	}
	return protocol.Tool{}, false
}

func (b *bridge) getPrompt(ctx context.Context, params *mcp.GetPromptParams, client *mcp.Implementation) (*reply, error) {
	arguments := map[string]string{}
	maps.Copy(arguments, params.Arguments)
	if strings.HasPrefix(params.Name, protocol.BlindAnalystPrompt) && arguments["provider"] == "" && client != nil {
		arguments["provider"] = client.Name // the prompt adapts to the client's family of models
	}
	text, err := b.service.GetPrompt(ctx, params.Name, arguments)
	if err != nil {
		return nil, err
	}
	return &reply{Messages: []promptMessage{{"user", textContent{"text", text}}}}, nil
}

func (b *bridge) readResource(ctx context.Context, params *mcp.ReadResourceParams) (*reply, error) {
	text, err := b.service.ReadResource(ctx, params.URI)
	if errors.Is(err, protocol.ErrNotFound) {
		return nil, mcp.ResourceNotFoundError(params.URI)
	}
	if err != nil {
		return nil, err
	}
	contents := resourceText{URI: params.URI, Text: text}
	resources := b.service.Catalog(ctx).Resources
	if i := slices.IndexFunc(resources, func(r protocol.Resource) bool { return r.URI == params.URI }); i >= 0 {
		contents.MIMEType = resources[i].MIMEType
	}
	return &reply{Contents: []resourceText{contents}, cacheable: true}, nil
}
