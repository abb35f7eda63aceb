package router

import (
	"bytes"
	"encoding/json"

	"github.com/liop/liop/shared/protocol"
)

// The names of the router's own tools.
const (
	// StatusTool returns [Status].
	StatusTool = "LiopMeshStatus"
	// CallTool reaches any tool by name, for clients that list tools only once.
	CallTool = "LiopCall"
)

var localTools = []protocol.Tool{
	{
		Name: StatusTool,
		Description: "Report on the LIOP mesh: its connection, its nodes, the tools that they offer now, " +
			"why a tool is missing, and estimates of token use. Call it when a tool is absent or fails.",
		InputSchema: json.RawMessage(`{"type":"object","properties":{}}`),
	},
	{
		Name: CallTool,
		Description: "Call any tool of the LIOP mesh by name, such as one that joined after your tools were listed. " +
			StatusTool + ` gives the names. A tool that analyses a table takes {"payload": "<JavaScript>"}, ` +
			"for example: return env.records.length",
		InputSchema: json.RawMessage(`{"type":"object","properties":{` +
			`"tool":{"type":"string","description":"The tool's name."},` +
			`"arguments":{"type":"object","description":"The tool's own arguments."}},` +
			`"required":["tool"],"additionalProperties":false}`),
	},
}

// unwrapCall returns the call that a call to CallTool stands for.
func unwrapCall(outer protocol.Call) (protocol.Call, error) {
	var inner struct {
		Tool      string          `json:"tool"`
		Arguments json.RawMessage `json:"arguments"`
	}
	decoder := json.NewDecoder(bytes.NewReader(outer.Arguments))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&inner)
	if string(inner.Arguments) == "null" {
		inner.Arguments = nil
	}
	if err != nil || inner.Tool == "" || inner.Tool == CallTool || len(inner.Arguments) > 0 && inner.Arguments[0] != '{' {
		return protocol.Call{}, protocol.Refuse(protocol.ErrInvalid,
			`%s takes another tool's name and an object of its arguments, such as {"tool": "analyze_sales", "arguments": {"payload": "return env.records.length"}}`, CallTool)
	}
	outer.Tool, outer.Arguments = inner.Tool, inner.Arguments
	return outer, nil
}
