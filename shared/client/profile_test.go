package client

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"pgregory.net/rapid"

	"github.com/liop/liop/shared/internal/meshtest"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

var badSchemas = map[string]string{
	``:                                     "not a JSON Schema",
	`null`:                                 `type "object"`,
	`true`:                                 `type "object"`,
	`{"Type":"object"}`:                    `type "object"`,
	`{"type":"object","oneOf":[{}]}`:       "oneOf",
	`{"type":"object","properties":3}`:     "not a JSON Schema",
	`{"type":"object","pattern":"("}`:      "not valid",
	`{"type":"object","$ref":"#/$defs/x"}`: "not valid",
	`{"type":"object","title":"\u001b"}`:   "control",
	`{"type":"object","properties":{"a":{"x-mcp-header":""}}}`: "headers",
	strings.Repeat(`{"not":`, 100):                             "nests",
	strings.Repeat(" ", maxSchema+1):                           "bytes",
}

func TestCheckSchema(t *testing.T) {
	for schema, want := range badSchemas {
		if err := checkSchema(json.RawMessage(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", schema, err, want)
		}
	}
}

// The MCP library panics on a schema that it does not like.
func FuzzCheckSchema(f *testing.F) {
	f.Add(`{"type":"object","properties":{"a":{"type":["null","array"],"items":{"$ref":"#"}}},"required":["a"]}`)
	for schema := range badSchemas {
		f.Add(schema[:min(len(schema), 1000)])
	}
	f.Fuzz(func(_ *testing.T, schema string) {
		if checkSchema(json.RawMessage(schema)) == nil {
			mcp.NewServer(&mcp.Implementation{}, nil).AddTool(&mcp.Tool{Name: "t", InputSchema: json.RawMessage(schema)},
				func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, nil })
		}
	})
}

func TestEveryToolGetsItsOwnValidName(t *testing.T) {
	valid := regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`)
	toolNames := rapid.SliceOfNDistinct(rapid.StringMatching(`(x{47})?[a._é]{1,3}`), 0, 6, rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		nodes, offered := map[string]*node{}, 0
		for i := range rapid.IntRange(1, 4).Draw(t, "nodes") {
			id, names := fmt.Sprint(i), toolNames.Draw(t, "tools")
			manifest := &mesh.Manifest{Info: protocol.Info{Name: rapid.String().Draw(t, "name")}, PeerID: id, Catalog: meshtest.Catalog(names...)}
			nodes[id] = &node{id: id, state: Live, profile: newProfile(manifest)}
			offered += len(names)
		}
		d := newDirectory(nodes, []string{"a"})
		if len(d.listed) != offered {
			t.Fatalf("%d of %d tools are listed", len(d.listed), offered)
		}
		for _, listed := range d.listed {
			r := d.routes[offerKey{toolKind, listed.Tool}]
			if !valid.MatchString(listed.Tool) || listed.Tool == "a" || r.node.id != listed.PeerID || r.name != listed.RemoteName {
				t.Fatalf("%+v leads to %s on %s", listed, r.name, r.node.id)
			}
		}
	})
}
