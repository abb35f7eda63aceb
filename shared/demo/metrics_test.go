package demo

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// checkPages wants metrics from every node, and the owner's page from a data node.
func checkPages(t *testing.T, node *Node, running *Running) {
	t.Helper()
	pages := map[string]string{running.URL + "/metrics": "liop_", running.OwnerLink: "Audit log"}
	if node == Nexus {
		pages = map[string]string{running.URL + "/metrics": "\nliop_peers "}
	}
	for address, want := range pages {
		response, err := http.Get(address)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		if err != nil || !strings.Contains(string(body), want) {
			t.Errorf("%s: no %q at %s: %v", node.Name, want, address, err)
		}
	}
}
