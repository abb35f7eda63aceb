package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/liop/liop/shared/internal/peertext"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

// Bounds on what one node can put before an assistant. Sizes are in bytes.
const (
	maxOffersPerKind   = 256
	maxPromptArguments = 32
	maxNodeName        = 64
	maxRemoteName      = 512
	maxProblem         = 400
	maxMessage         = 8 << 10
	maxDescription     = 32 << 10
	maxSchema          = 64 << 10
	maxSchemaNesting   = 64
	maxText            = 1 << 20
)

// A kind is one of the three name spaces of a catalog.
type kind string

const (
	toolKind     kind = "tool"
	promptKind   kind = "prompt"
	resourceKind kind = "resource"
)

type offerKey struct {
	kind kind
	name string // for a resource, its URI
}

// An offer is one valid entry of a node's catalog. The field of its kind is set.
type offer struct {
	offerKey
	tool     protocol.Tool
	prompt   protocol.Prompt
	resource protocol.Resource
}

// A profile is a manifest with its text made safe and its bad entries set aside. It never changes.
type profile struct {
	manifest      *mesh.Manifest
	name, version string
	offers        []offer
	hidden        []Hidden
}

func newProfile(manifest *mesh.Manifest) *profile {
	p := &profile{
		manifest: manifest,
		name:     cmp.Or(peertext.Line(manifest.Name, maxNodeName), "unnamed"),
		version:  peertext.Line(manifest.Version, maxNodeName),
	}
	addOffers(p, toolKind, manifest.Catalog.Tools, toolOffer)
	addOffers(p, promptKind, manifest.Catalog.Prompts, promptOffer)
	addOffers(p, resourceKind, manifest.Catalog.Resources, resourceOffer)
	return p
}

func addOffers[Entry any](p *profile, k kind, entries []Entry, check func(Entry) (offer, error)) {
	seen := map[string]bool{}
	for _, entry := range entries[:min(len(entries), maxOffersPerKind)] {
		o, err := check(entry)
		if err = cmp.Or(checkName(o.name), err); err == nil && seen[o.name] {
			err = errors.New("the node lists it twice")
		}
		if err != nil {
			p.hidden = append(p.hidden, p.hide(o.offerKey, err.Error()))
			continue
		}
		seen[o.name] = true
		p.offers = append(p.offers, o)
	}
	if over := len(entries) - maxOffersPerKind; over > 0 {
		p.hidden = append(p.hidden, p.hide(offerKey{k, fmt.Sprintf("(%d more)", over)}, fmt.Sprintf("a node may offer at most %d", maxOffersPerKind)))
	}
}

func (p *profile) hide(key offerKey, reason string) Hidden {
	return Hidden{
		Kind:   string(key.kind),
		Name:   peertext.Line(key.name, maxRemoteName),
		Node:   p.name,
		PeerID: p.manifest.PeerID,
		Reason: peertext.Line(reason, maxProblem),
	}
}

func checkName(name string) error {
	if name == "" || name != peertext.Line(name, maxRemoteName) {
		return fmt.Errorf("its name must be 1 to %d bytes of plain text on one line", maxRemoteName)
	}
	return nil
}

func toolOffer(tool protocol.Tool) (offer, error) {
	tool.Description = peertext.Block(tool.Description, maxDescription)
	tool.Compact = peertext.Block(tool.Compact, maxDescription)
	return offer{offerKey: offerKey{toolKind, tool.Name}, tool: tool}, checkSchema(tool.InputSchema)
}

func promptOffer(prompt protocol.Prompt) (offer, error) {
	o := offer{offerKey: offerKey{promptKind, prompt.Name}}
	if len(prompt.Arguments) > maxPromptArguments {
		return o, fmt.Errorf("it has more than %d arguments", maxPromptArguments)
	}
	o.prompt.Description = peertext.Block(prompt.Description, maxDescription)
	for _, argument := range prompt.Arguments {
		if err := checkName(argument.Name); err != nil {
			return o, fmt.Errorf("an argument is not valid: %w", err)
		}
		argument.Description = peertext.Block(argument.Description, maxDescription)
		o.prompt.Arguments = append(o.prompt.Arguments, argument)
	}
	return o, nil
}

func resourceOffer(resource protocol.Resource) (offer, error) {
	resource.Name = peertext.Line(resource.Name, maxRemoteName)
	resource.Description = peertext.Block(resource.Description, maxDescription)
	resource.MIMEType = peertext.Line(resource.MIMEType, maxNodeName)
	o := offer{offerKey: offerKey{resourceKind, resource.URI}, resource: resource}
	if uri, err := url.Parse(resource.URI); err != nil || !uri.IsAbs() {
		return o, errors.New("its URI is not a valid absolute one")
	}
	return o, nil
}

// checkSchema refuses an input schema that would make an MCP server panic, or a
// client reject the whole list of tools.
func checkSchema(raw json.RawMessage) error {
	if len(raw) > maxSchema {
		return fmt.Errorf("its input schema is over %d bytes", maxSchema)
	}
	if err := checkSchemaText(raw); err != nil {
		return fmt.Errorf("its input schema %w", err)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(raw, &schema); err != nil {
		return fmt.Errorf("its input schema is not a JSON Schema: %w", err)
	}
	var exact map[string]any // a struct would also take "Type" for "type"
	if json.Unmarshal(raw, &exact) != nil || exact["type"] != "object" {
		return errors.New(`its input schema must have the type "object"`)
	}
	if schema.OneOf != nil || schema.AnyOf != nil || schema.AllOf != nil {
		return errors.New("its input schema has oneOf, anyOf or allOf at the root, which assistants refuse")
	}
	// With no loader, a reference to another document is an error and not a download.
	if _, err := schema.Resolve(nil); err != nil {
		return fmt.Errorf("its input schema is not valid: %w", err)
	}
	return nil
}

// checkSchemaText bounds nesting before a recursive parser sees the schema.
func checkSchemaText(raw json.RawMessage) error {
	tokens := json.NewDecoder(bytes.NewReader(raw))
	tokens.UseNumber()
	for depth := 0; ; {
		token, err := tokens.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errors.New("is not JSON")
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			if depth++; depth > maxSchemaNesting {
				return fmt.Errorf("nests deeper than %d", maxSchemaNesting)
			}
		case json.Delim('}'), json.Delim(']'):
			depth--
		case "x-mcp-header":
			return errors.New("asks for HTTP headers, which do not cross the mesh")
		}
		if text, ok := token.(string); ok && strings.ContainsFunc(text, peertext.Hidden) {
			return errors.New("has control characters")
		}
	}
}
