package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
)

func TestPlainTools(t *testing.T) {
	type arguments struct {
		Say   string   `json:"say" jsonschema:"what to repeat"`
		Times *int     `json:"times,omitempty"`
		Tags  []string `json:"tags,omitempty"`
	}
	s := server.New("test", nil)
	echo := func(_ context.Context, in arguments) (map[string]string, error) {
		if cause, ok := strings.CutPrefix(in.Say, "fail "); ok {
			return nil, errors.New(cause)
		}
		return map[string]string{"said": in.Say, "first": in.Say[:1]}, nil
	}
	if err := server.AddTool(s, "echo", "Repeats.", echo); err != nil {
		t.Fatal(err)
	}
	if server.AddTool(s, "echo", "", echo) == nil || server.AddTool(s, "two words", "", echo) == nil {
		t.Error("a taken or unfit name was accepted")
	}
	if schema := string(s.Catalog(t.Context()).Tools[0].InputSchema); strings.Contains(schema, `"type":[`) || !strings.Contains(schema, "what to repeat") {
		t.Errorf("schema %s", schema)
	}
	call := func(arguments string) (*protocol.Result, error) {
		return s.CallTool(t.Context(), protocol.Call{Tool: "echo", Arguments: json.RawMessage(arguments)})
	}
	for arguments, want := range map[string]protocol.Reason{
		`{}`:                           protocol.ErrInvalid,
		`{"say": 1}`:                   protocol.ErrInvalid,
		`{"say": "a", "loud": true}`:   protocol.ErrInvalid,
		`{"say": ""}`:                  protocol.ErrThrown, // the handler panics
		`{"say": "fail early"}`:        protocol.ErrThrown,
		`{"say": "a@clinic.org"}`:      protocol.ErrEgress,
		`{"say": "fail a@clinic.org"}`: protocol.ErrEgress,
	} {
		if _, err := call(arguments); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %s", arguments, err, want)
		}
	}
	if result := must(call(`{"say": "hi"}`))(t); result.Text != `{"first":"h","said":"hi"}` || !result.Structured {
		t.Errorf("got %+v", result)
	}
}

func TestPromptsAndResources(t *testing.T) {
	s := server.New("test", nil)
	changes := 0
	defer s.Watch(func() { changes++ })()
	err := errors.Join(
		s.AddResource(protocol.Resource{URI: "liop://docs/guide", Name: "guide"}, "old"),
		s.AddResource(protocol.Resource{URI: "liop://docs/guide", Name: "guide"}, "new"),
		s.AddPrompt(protocol.Prompt{Name: "greet", Arguments: []protocol.PromptArgument{{Name: "who", Required: true}}},
			func(_ context.Context, arguments map[string]string) (string, error) {
				return "hello " + arguments["who"], nil
			}),
	)
	if err != nil || changes != 3 {
		t.Fatalf("%d changes, %v", changes, err)
	}
	if text := must(s.ReadResource(t.Context(), "liop://docs/guide"))(t); text != "new" {
		t.Errorf("resource %q", text)
	}
	if text := must(s.GetPrompt(t.Context(), "greet", map[string]string{"who": "you"}))(t); text != "hello you" {
		t.Errorf("prompt %q", text)
	}
	if _, err := s.GetPrompt(t.Context(), "greet", nil); !errors.Is(err, protocol.ErrInvalid) {
		t.Errorf("without its argument: %v", err)
	}
	if _, err := s.ReadResource(t.Context(), "liop://docs/none"); !errors.Is(err, protocol.ErrNotFound) {
		t.Errorf("unknown resource: %v", err)
	}
}
