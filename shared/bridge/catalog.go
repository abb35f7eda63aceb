package bridge

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/liop/liop/shared/protocol"
)

// A listing is a catalog as a client sees it. No list is nil, because MCP has no null list.
type listing struct {
	tools     []listedTool
	prompts   []protocol.Prompt
	resources []protocol.Resource
}

type listedTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"inputSchema"`
}

// templates offers the dictionaries by table name, if there are any.
func (l *listing) templates() []mcp.ResourceTemplate {
	for _, resource := range l.resources {
		if strings.HasPrefix(resource.URI, protocol.SchemaURIPrefix) {
			return []mcp.ResourceTemplate{{
				URITemplate: protocol.SchemaURIPrefix + "{table}", Name: "data dictionary", MIMEType: resource.MIMEType,
				Description: "The columns of a table, with their types and meanings. resources/list names the tables.",
			}}
		}
	}
	return []mcp.ResourceTemplate{}
}

// list reads the catalog, and tells the clients if it has changed.
func (b *bridge) list(ctx context.Context) *listing {
	catalog := b.service.Catalog(ctx)
	current := &listing{
		tools:     make([]listedTool, 0, len(catalog.Tools)),
		prompts:   append([]protocol.Prompt{}, catalog.Prompts...),
		resources: append([]protocol.Resource{}, catalog.Resources...),
	}
	for _, tool := range catalog.Tools {
		// Clients drop the whole list over one bad schema.
		var schema map[string]any
		if json.Unmarshal(tool.InputSchema, &schema) != nil || schema["type"] != "object" {
			b.log.Warn(`tool hidden: its input schema must be a JSON object with "type": "object"`, "tool", tool.Name)
			continue
		}
		current.tools = append(current.tools, listedTool{tool.Name, tool.Description, tool.InputSchema})
	}
	if ctx.Err() == nil { // a catalog that was cut short says nothing about change
		b.changes.observe(current)
	}
	return current
}

// watch lists the catalog in the background, at once and after every possible change.
func (b *bridge) watch(ctx context.Context) {
	stale := make(chan struct{}, 1)
	stale <- struct{}{}
	stop := b.service.Watch(func() {
		select {
		case stale <- struct{}{}:
		default:
		}
	})
	refresh := func() {
		defer b.recoverAs(new(error), "Catalog")
		b.list(ctx)
	}
	go func() {
		defer stop()
		for {
			select {
			case <-stale:
				refresh()
			case <-ctx.Done():
				return
			}
		}
	}()
}

// changes sends list_changed for each list that differs from the last one seen.
type changes struct {
	server *mcp.Server
	mu     sync.Mutex
	last   *listing
}

func (c *changes) observe(current *listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.last
	c.last = current
	if last == nil {
		return
	}
	// The SDK notifies, in the right way for each era, only when something is
	// added to its registry. Nobody sees these markers: intercept answers first.
	const marker = "changed"
	if !reflect.DeepEqual(last.tools, current.tools) {
		c.server.AddTool(&mcp.Tool{Name: marker, InputSchema: map[string]any{"type": "object"}}, nil)
	}
	if !reflect.DeepEqual(last.prompts, current.prompts) {
		c.server.AddPrompt(&mcp.Prompt{Name: marker}, nil)
	}
	if !reflect.DeepEqual(last.resources, current.resources) {
		c.server.AddResource(&mcp.Resource{URI: marker}, nil)
	}
}
