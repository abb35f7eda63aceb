package protocol

import (
	"encoding/base64"
	"encoding/json"
)

// Names that assistants and their authors rely on.
const (
	BlindAnalystPrompt = "liop_blind_analyst"
	EnvelopeSpecURI    = "liop://protocol/envelope-spec"
	// SchemaURIPrefix, followed by a table's name, is the URI of its data dictionary.
	SchemaURIPrefix = "liop://schema/"
)

// LogicArguments are the arguments of a logic tool.
type LogicArguments struct {
	// Payload is JavaScript, bare or in an @LIOP envelope.
	Payload string `json:"payload"`
	// Params is a JSON object that the program reads as env.params.
	Params json.RawMessage `json:"params,omitempty"`
}

// StatusSuccess is the status of every [Answer]; a failure is a [Refusal].
const StatusSuccess = "success"

// An Answer is the result of a logic tool.
type Answer struct {
	Result json.RawMessage `json:"computation_result"`
	// Notes say where the JSON encoding changed a value, such as NaN to null.
	Notes []string `json:"notes,omitempty"`
	// Accuracy and Budget are present where the table's policy altered or charged anything.
	Accuracy json.RawMessage `json:"accuracy,omitempty"`
	Budget   json.RawMessage `json:"budget,omitempty"`
	// ImageID is the hex SHA-256 of the program's trimmed body.
	ImageID string `json:"image_id"`
	Receipt string `json:"zk_receipt"`
	Status  string `json:"status"`
}

// ModulePayload returns the payload that carries a WASI command module, for an
// open table. The module reads the rows as JSON Lines on stdin and the params as
// its first argument, and writes one JSON value to stdout.
func ModulePayload(wasm []byte) string { return base64.StdEncoding.EncodeToString(wasm) }
