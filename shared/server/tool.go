package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/protocol"
)

type tool struct {
	name     string
	describe func() protocol.Tool
	// call adds to the audit entry what only the tool knows.
	call func(context.Context, protocol.Call, *admin.Entry) (*protocol.Result, error)
}

// maxToolName leaves room for the prefixes that MCP clients add, within their limit of 64.
const maxToolName = 48

var unfitForName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func toolName(text string) string {
	name := unfitForName.ReplaceAllString(text, "_")
	return name[:min(len(name), maxToolName)]
}

func (s *Server) addTool(t tool) error {
	if t.name == "" || t.name != toolName(t.name) {
		return fmt.Errorf("%q cannot name a tool; use 1 to %d letters, digits, _ and -", t.name, maxToolName)
	}
	if slices.ContainsFunc(s.tools, func(other tool) bool { return other.name == t.name }) {
		return fmt.Errorf("there are two tools named %q; rename one", t.name)
	}
	s.tools = append(s.tools, t)
	return nil
}

// CallTool runs a tool, and answers only once the call is in the audit log.
// Use receipt.Call around it to check a logic tool's answer.
func (s *Server) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	began, entry := time.Now(), &admin.Entry{Tool: call.Tool}
	if !s.enter() {
		return nil, s.record(ctx, unknownTool, entry, began, errClosed)
	}
	defer s.leave()
	var result *protocol.Result
	t, err := find(s, &s.tools, "tool", call.Tool, func(t tool) string { return t.name })
	// A call over the rate limit is logged without its arguments, so that a flood takes little room.
	if limited := s.callers.admit(ctx); limited != nil {
		err = limited
	} else if entry.Params = string(call.Arguments); err == nil {
		result, err = s.runTool(ctx, t, call, entry)
	}
	if err := s.record(ctx, cmp.Or(t.name, unknownTool), entry, began, err); err != nil {
		return nil, err
	}
	return result, nil
}

func (s *Server) runTool(ctx context.Context, t tool, call protocol.Call, entry *admin.Entry) (result *protocol.Result, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			s.log.Error("a tool panicked", "tool", t.name, "panic", failure)
			result, err = nil, protocol.Refuse(protocol.ErrThrown, "the tool failed; its owner's log says why")
		}
	}()
	return t.call(ctx, call, entry)
}

// AddTool adds a tool written in Go. Its schema comes from the struct In, where
// a `jsonschema` tag describes a field and omitempty makes it optional, and
// arguments are checked against it. A string Out is sent as text and any other as
// JSON. Both, and an error's text, must pass the Shield.
func AddTool[In, Out any](s *Server, name, description string, handler func(context.Context, In) (Out, error)) error {
	schema, validator, err := schemaFor[In]()
	if err != nil {
		return fmt.Errorf("tool %s: %w", name, err)
	}
	call := func(ctx context.Context, call protocol.Call, entry *admin.Entry) (*protocol.Result, error) {
		var in In
		if err := s.decodeArguments(call.Arguments, validator, &in); err != nil {
			return nil, protocol.Refuse(protocol.ErrInvalid, "%v; pass arguments that fit the schema of %s", err, name)
		}
		out, err := handler(ctx, in)
		if err != nil {
			return nil, s.handlerError(err)
		}
		result, err := s.plainResult(out)
		if err == nil {
			entry.Released = result.Text
		}
		return result, err
	}
	describe := func() protocol.Tool { return protocol.Tool{Name: name, Description: description, InputSchema: schema} }
	return s.update(func() error { return s.addTool(tool{name: name, describe: describe, call: call}) })
}

func schemaFor[In any]() (json.RawMessage, *jsonschema.Resolved, error) {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		return nil, nil, err
	}
	if dropNullTypes(schema); schema.Type != "object" {
		return nil, nil, errors.New("its arguments are not an object; use a struct or a map")
	}
	validator, err := schema.Resolve(nil)
	if err != nil {
		return nil, nil, err
	}
	text, err := json.Marshal(schema)
	return text, validator, err
}

// dropNullTypes turns ["null", T], which pointers and slices get and some clients reject, into T.
func dropNullTypes(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if len(schema.Types) > 0 {
		schema.Type, schema.Types = schema.Types[len(schema.Types)-1], nil
	}
	dropNullTypes(schema.Items)
	dropNullTypes(schema.AdditionalProperties)
	for _, property := range schema.Properties {
		dropNullTypes(property)
	}
}

func (s *Server) decodeArguments(raw json.RawMessage, validator *jsonschema.Resolved, in any) error {
	if len(raw) == 0 || string(raw) == "null" {
		raw = json.RawMessage("{}")
	}
	if len(raw) > s.limits.PayloadBytes {
		return fmt.Errorf("the arguments are over %d KiB", s.limits.PayloadBytes>>10)
	}
	var generic any
	if err := json.Unmarshal(raw, &generic); err != nil {
		return err
	}
	if err := validator.Validate(generic); err != nil {
		return err
	}
	return json.Unmarshal(raw, in)
}

func (s *Server) handlerError(err error) error {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return s.shieldError(refusal)
	}
	return s.shieldError(protocol.Refuse(protocol.ErrThrown, "%v", err))
}

func (s *Server) plainResult(out any) (*protocol.Result, error) {
	text, isText := out.(string)
	if !isText {
		encoded, err := json.Marshal(out)
		if err != nil {
			return nil, s.handlerError(err)
		}
		text = string(encoded)
	}
	if len(text) > s.limits.ResultBytes {
		return nil, protocol.Refuse(protocol.ErrLimit, "the result is over %d KiB; ask for less", s.limits.ResultBytes>>10)
	}
	var violation error
	if isText {
		violation = s.shield.CheckText(text)
	} else {
		violation = s.shield.CheckJSON([]byte(text))
	}
	if violation != nil {
		return nil, violation
	}
	return &protocol.Result{Text: text, Structured: !isText && text[0] == '{'}, nil
}
