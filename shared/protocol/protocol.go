// Package protocol holds the types that every part of LIOP exchanges. Start at
// [Service]: a data node, a connection to one, and a whole mesh all implement it.
package protocol

import (
	"context"
	"encoding/json"
)

// Version is the release of LIOP.
const Version = "0.1.0"

// A Service offers tools, prompts and resources. It is safe for concurrent use.
//
// A refusal is returned as a [*Refusal], which is written for the caller. Any
// other error is a fault of the service or of the way to it.
type Service interface {
	Info() Info
	// Catalog lists what is on offer now. The caller must not change it.
	Catalog(ctx context.Context) Catalog
	CallTool(ctx context.Context, call Call) (*Result, error)
	GetPrompt(ctx context.Context, name string, arguments map[string]string) (string, error)
	ReadResource(ctx context.Context, uri string) (string, error)
	// Watch calls changed, which must not block, whenever the catalog may have changed.
	Watch(changed func()) (stop func())
}

// An Origin is a Service that runs logic itself and signs the receipts.
type Origin interface {
	Service
	// Signer is the peer id of the key that signs.
	Signer() string
}

// Info names a service.
type Info struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// A Catalog is public: it holds names, types and descriptions, never a table's values.
type Catalog struct {
	Tools     []Tool     `json:"tools,omitempty"`
	Prompts   []Prompt   `json:"prompts,omitempty"`
	Resources []Resource `json:"resources,omitempty"`
}

// A Tool is something to call.
type Tool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Compact is a shorter Description that is still enough for a right call. It may be empty.
	Compact     string          `json:"compact,omitempty"`
	InputSchema json.RawMessage `json:"inputSchema"`
	// Logic marks a tool that takes [LogicArguments] and returns an [Answer] with a receipt.
	Logic bool `json:"logic,omitempty"`
}

// A Prompt is a template for one user message.
type Prompt struct {
	Name        string           `json:"name"`
	Description string           `json:"description,omitempty"`
	Arguments   []PromptArgument `json:"arguments,omitempty"`
}

// A PromptArgument is one input of a [Prompt].
type PromptArgument struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required,omitempty"`
}

// A Resource is a text that can be read by its URI.
type Resource struct {
	URI         string `json:"uri"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	MIMEType    string `json:"mimeType,omitempty"`
}

// A Call asks for one run of a tool.
type Call struct {
	Tool string
	// Arguments is a JSON object, or empty.
	Arguments json.RawMessage
	// Nonce goes into the receipt, so that an old answer cannot pass for this one.
	Nonce []byte
}

// A Result is what a tool returned.
type Result struct {
	// Text is passed on byte for byte, because a receipt covers it.
	Text string
	// Structured says that Text is a JSON object.
	Structured bool
}
