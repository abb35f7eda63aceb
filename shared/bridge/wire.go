package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// lenient accepts what JSON.stringify can write, such as half of a surrogate pair.
var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// decodeRequest reads one message. It returns a request; or an error and the id, if
// any, to send it under; or nothing for a response, since we never ask anything.
//
// The SDK's decoder gives no id with its errors, and allocates 64 KiB a message.
func decodeRequest(line []byte) (*jsonrpc.Request, jsonrpc.ID, *jsonrpc.Error) {
	var wire struct {
		Version any            `json:"jsonrpc"`
		ID      any            `json:"id"`
		Method  any            `json:"method"`
		Params  jsontext.Value `json:"params"`
		Result  jsontext.Value `json:"result"`
		Error   jsontext.Value `json:"error"`
	}
	var none jsonrpc.ID
	if err := jsonv2.Unmarshal(line, &wire, lenient); err != nil {
		if jsontext.Value(line).IsValid(lenient) {
			return nil, none, invalidRequest("a message must be one JSON-RPC object; send the parts of a batch one by one")
		}
		return nil, none, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the message is not JSON; send one JSON-RPC object in each line or request"}
	}
	if wire.Method == nil && (wire.Result != nil || wire.Error != nil) {
		return nil, none, nil
	}
	id, err := jsonrpc.MakeID(wire.ID)
	if n, ok := wire.ID.(float64); err != nil || ok && (n != math.Trunc(n) || math.Abs(n) >= 1<<53) {
		return nil, none, invalidRequest(`"id" must be a string, or a whole number below 2^53`)
	}
	method, ok := wire.Method.(string)
	if !ok || wire.Version != "2.0" {
		return nil, id, invalidRequest(`a request needs "jsonrpc": "2.0" and a string "method"`)
	}
	return &jsonrpc.Request{ID: id, Method: method, Params: json.RawMessage(wire.Params)}, id, nil
}

func invalidRequest(format string, args ...any) *jsonrpc.Error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf(format, args...)}
}

func encodeMessage(message jsonrpc.Message) ([]byte, error) {
	response, ok := message.(*jsonrpc.Response)
	if !ok {
		return jsonrpc.EncodeMessage(message)
	}
	if response.Error == nil {
		return encodeResponse(response.ID, "result", response.Result), nil
	}
	// The SDK's complaints about the order of requests have no code.
	failure := invalidRequest("%v", response.Error)
	if coded, ok := errors.AsType[*jsonrpc.Error](response.Error); ok {
		failure.Code, failure.Data = coded.Code, coded.Data
	}
	return encodeError(response.ID, failure), nil
}

func encodeError(id jsonrpc.ID, failure *jsonrpc.Error) []byte {
	value, _ := json.Marshal(failure) // a code, a string, and data that the SDK has encoded
	return encodeResponse(id, "error", value)
}

// encodeResponse wraps value, which is compact JSON, without scanning it again.
func encodeResponse(id jsonrpc.ID, member string, value []byte) []byte {
	encodedID, _ := json.Marshal(id.Raw()) // nil, an integer or a string
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"%s":%s}`, encodedID, member, value)
}
