package client_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/internal/meshtest"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
)

// The difference between the two is what the mesh adds to a warm, verified call.
func BenchmarkCall(b *testing.B) {
	b.Setenv("LIOP_TOKEN_A", "secret")
	nexus, service := meshtest.Nexus(b), meshtest.NewService("a", "sum")
	meshtest.Join(b, nexus, service, admin.FixedTokens("secret"))
	c := connect(b, nexus, 1)
	answerer(b, c, "sum")
	call := protocol.Call{Tool: "sum", Arguments: json.RawMessage(`{"payload":"return 1"}`)}
	b.Run("local", func(b *testing.B) {
		for b.Loop() {
			if _, err := receipt.Call(b.Context(), service.Key.ID(), call, service.CallTool); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("mesh", func(b *testing.B) {
		for b.Loop() {
			if _, err := c.CallTool(b.Context(), call); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func joinMany(tb testing.TB, nexus *mesh.Node, count int) (nodes []*mesh.Node) {
	for i := range count {
		nodes = append(nodes, meshtest.Join(tb, nexus, meshtest.NewService(fmt.Sprint("node", i), fmt.Sprint("tool", i)), admin.Public()))
	}
	return nodes
}

// The work of a one-shot command that is not told how many nodes there are.
func BenchmarkConnectCallClose(b *testing.B) {
	nexus := meshtest.Nexus(b)
	joinMany(b, nexus, 3)
	toolNames(b, connect(b, nexus, 3))
	for b.Loop() {
		c := connect(b, nexus, 0)
		if names := toolNames(b, c); len(names) != 3 {
			b.Fatalf("saw only %q", names)
		}
		answerer(b, c, "tool2")
		_ = c.Close()
	}
}

func BenchmarkStartAndDiscover50Nodes(b *testing.B) {
	for b.Loop() {
		nexus := meshtest.Nexus(b)
		nodes := joinMany(b, nexus, 50)
		c := connect(b, nexus, len(nodes))
		if names := toolNames(b, c); len(names) != len(nodes) {
			b.Fatalf("saw %d tools", len(names))
		}
		b.StopTimer()
		_ = c.Close()
		for _, node := range append(nodes, nexus) {
			_ = node.Close()
		}
		b.StartTimer()
	}
}
