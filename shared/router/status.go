package router

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/protocol"
)

// bytesPerToken is the usual rule of thumb for English and code.
const bytesPerToken = 4

// Status is the report of [StatusTool].
type Status struct {
	client.Status
	// Calls counts the calls meant for nodes, and Failures those that gave no result.
	Calls       int64          `json:"calls"`
	Failures    int64          `json:"failures"`
	Tokens      TokenEstimates `json:"tokenEstimates"`
	QueryBudget QueryBudget    `json:"queryBudget,omitzero"`
}

// TokenEstimates are an assistant's costs in model tokens, at four bytes to a token.
type TokenEstimates struct {
	// ToolList is the cost of the present tools' names, descriptions and schemas.
	ToolList int64 `json:"toolList"`
	// Arguments and Results are totals over all calls.
	Arguments int64 `json:"arguments"`
	Results   int64 `json:"results"`
}

// Status reports on the mesh after first discovery, or sooner if ctx ends. It sends nothing.
func (r *Router) Status(ctx context.Context) Status {
	var listed int64
	for _, tool := range r.Catalog(ctx).Tools {
		listed += int64(len(tool.Name) + len(tool.Description) + len(tool.InputSchema))
	}
	status := Status{
		Calls:       r.calls.Load(),
		QueryBudget: r.budget.status(),
		Failures:    r.failures.Load(),
		Tokens:      TokenEstimates{tokens(listed), tokens(r.bytesSent.Load()), tokens(r.bytesReceived.Load())},
	}
	if c, err := r.awaitClient(); err != nil {
		status.Problem = err.Error()
	} else {
		status.Status = c.Status(ctx)
	}
	return status
}

func tokens(bytes int64) int64 { return (bytes + bytesPerToken - 1) / bytesPerToken }

func (r *Router) statusResult(ctx context.Context) (*protocol.Result, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(r.Status(ctx)); err != nil {
		return nil, err
	}
	return &protocol.Result{Text: strings.TrimSpace(text.String()), Structured: true}, nil
}
