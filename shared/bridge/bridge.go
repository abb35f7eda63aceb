// Package bridge presents any [protocol.Service] as an MCP server, to clients
// of the 2026-07-28 revision and of the earlier ones. Start at [ServeStdio],
// or at [NewHandler] for HTTP.
package bridge

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/liop/liop/shared/protocol"
)

// MCP revisions are dates, so they compare as text.
const (
	firstModernRevision = "2026-07-28"
	lastLegacyRevision  = "2025-11-25"
)

// A bridge answers MCP requests from a service. It knows nothing of transports.
type bridge struct {
	service protocol.Service
	server  *mcp.Server
	self    *mcp.Implementation
	log     *slog.Logger
	// life ends every request in flight, which the SDK does only when its reader fails.
	life    context.Context
	changes changes
}

// newBridge returns a bridge whose MCP server follows service until ctx ends.
//
// The SDK keeps the handshake, subscriptions and cancellation. Its registry of
// tools stays unused: it would have to be filled before the first request, and
// it panics on a schema that it dislikes.
func newBridge(ctx context.Context, service protocol.Service, log *slog.Logger) *bridge {
	options := &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{
		Tools:     &mcp.ToolCapabilities{ListChanged: true},
		Prompts:   &mcp.PromptCapabilities{ListChanged: true},
		Resources: &mcp.ResourceCapabilities{ListChanged: true},
	}}
	if log.Enabled(ctx, slog.LevelDebug) {
		options.Logger = log // the SDK reports every step of a session at level info
	}
	info := service.Info()
	b := &bridge{service: service, self: &mcp.Implementation{Name: info.Name, Version: info.Version}, log: log, life: ctx}
	b.server = mcp.NewServer(b.self, options)
	b.changes.server = b.server
	b.server.AddReceivingMiddleware(b.intercept)
	b.watch(ctx)
	return b
}

func (b *bridge) intercept(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (_ mcp.Result, err error) {
		defer b.recoverAs(&err, method)
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(b.life, cancel)()

		var answer *reply
		switch params := request.GetParams().(type) {
		case *mcp.CallToolParamsRaw:
			defer reportProgress(ctx, request.GetSession().(*mcp.ServerSession), params.GetProgressToken())()
			answer, err = b.callTool(ctx, params)
		case *mcp.GetPromptParams:
			answer, err = b.getPrompt(ctx, params, request.(*mcp.GetPromptRequest).ClientInfo())
		case *mcp.ReadResourceParams:
			answer, err = b.readResource(ctx, params)
		case *mcp.ListToolsParams:
			answer = &reply{Tools: b.list(ctx).tools, cacheable: true}
		case *mcp.ListPromptsParams:
			answer = &reply{Prompts: b.list(ctx).prompts, cacheable: true}
		case *mcp.ListResourcesParams:
			answer = &reply{Resources: b.list(ctx).resources, cacheable: true}
		case *mcp.ListResourceTemplatesParams:
			answer = &reply{ResourceTemplates: b.list(ctx).templates(), cacheable: true}
		case *mcp.InitializeParams:
			// Whoever sends initialize gets a legacy session, but the SDK would
			// judge its era by the revision asked for, and never notify it.
			params.ProtocolVersion = min(params.ProtocolVersion, lastLegacyRevision)
			return next(ctx, method, request)
		default:
			return next(ctx, method, request)
		}
		if err != nil {
			return nil, b.wireError(method, err)
		}
		if request.(interface{ ProtocolVersion() string }).ProtocolVersion() >= firstModernRevision {
			answer.addModernFields()
		}
		return answer, nil
	}
}

// faultMessage stands in for an error that was not written for the caller, and may quote anything.
const faultMessage = "the server failed to handle this request; its log gives the cause"

// explain returns what the caller may be told about err.
func (b *bridge) explain(method string, err error) string {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal.Error()
	}
	if errors.Is(err, context.Canceled) {
		return "the request was cancelled before it finished"
	}
	b.log.Error("request failed", "method", method, "error", err)
	return faultMessage
}

func (b *bridge) wireError(method string, err error) error {
	if wire, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return wire
	}
	code := int64(jsonrpc.CodeInternalError)
	if errors.Is(err, protocol.ErrNotFound) || errors.Is(err, protocol.ErrInvalid) {
		code = jsonrpc.CodeInvalidParams
	}
	return &jsonrpc.Error{Code: code, Message: b.explain(method, err)}
}

// recoverAs, when deferred, turns a panic into an internal error. The SDK never recovers.
func (b *bridge) recoverAs(err *error, during string) {
	if cause := recover(); cause != nil {
		b.log.Error("the service panicked", "during", during, "panic", cause, "stack", string(debug.Stack()))
		*err = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: faultMessage}
	}
}
