package server

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/liop/liop/shared/protocol"
)

const analystRole = "You analyse data that you cannot see. Send a small program to the tool that holds the data, " +
	"and report what comes back. Never guess a figure, and never ask for a row. " +
	"Where a reply has accuracy, give each figure with its margin."

// prefersJSON matches the models, and the clients, that follow a JSON schema better than XML.
var prefersJSON = regexp.MustCompile(`(?i)openai|gpt|codex|gemini|google`)

// EnableBlindAnalyst adds the prompt liop_blind_analyst, which teaches a model to
// use the server's tables: in XML for Claude, as JSON schemas for OpenAI and Gemini.
func (s *Server) EnableBlindAnalyst() error {
	return s.AddPrompt(protocol.Prompt{
		Name:        protocol.BlindAnalystPrompt,
		Description: "Answer questions about data without seeing it, by sending JavaScript to where it is kept.",
		Arguments: []protocol.PromptArgument{
			{Name: "provider", Description: "claude, openai or gemini; by default, whichever the client is"},
			{Name: "question", Description: "what to find out"},
		},
	}, func(_ context.Context, arguments map[string]string) (string, error) {
		tools := slices.DeleteFunc(s.Catalog(context.Background()).Tools, func(t protocol.Tool) bool { return !t.Logic })
		if prefersJSON.MatchString(arguments["provider"]) {
			return s.analystJSON(tools, arguments["question"]), nil
		}
		return s.analystXML(tools, arguments["question"]), nil
	})
}

// xmlText keeps text from closing a tag, and leaves code such as `a => b && c` as a model must write it.
var xmlText = strings.NewReplacer("<", "&lt;").Replace

func (s *Server) analystXML(tools []protocol.Tool, question string) string {
	var b strings.Builder
	element := func(tag, text string) { fmt.Fprintf(&b, "<%s>\n%s\n</%[1]s>\n", tag, xmlText(text)) }
	element("role", analystRole)
	element("envelope", example(nil))
	element("rules", bullets(slices.Concat(rules, details(s.limits))))
	for _, tool := range tools {
		element("tool", "Call "+tool.Name+" with the argument payload.\n"+tool.Compact)
	}
	if question != "" {
		element("question", question)
	}
	return b.String()
}

func (s *Server) analystJSON(tools []protocol.Tool, question string) string {
	type function struct {
		Name        string `json:"name"`
		Description string `json:"description"`
		Parameters  any    `json:"parameters"`
	}
	var functions []function
	for _, tool := range tools {
		functions = append(functions, function{tool.Name, tool.Compact, tool.InputSchema})
	}
	return indentedJSON(struct {
		Role      string                  `json:"role"`
		Rules     []string                `json:"rules"`
		Example   protocol.LogicArguments `json:"example_arguments"`
		Functions []function              `json:"functions"`
		Question  string                  `json:"question,omitempty"`
	}{analystRole, slices.Concat(rules, details(s.limits)), protocol.LogicArguments{Payload: example(nil)}, functions, question})
}
