package demo

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// postMCP returns the text of the response, or of the failure, and the session that it began.
func postMCP(t *testing.T, url, method, params string, headers ...string) (text, session string) {
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`, method, params)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/mcp", strings.NewReader(body))
	if err != nil {
		return err.Error(), ""
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"*/*"}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error(), ""
	}
	defer response.Body.Close()
	all, _ := io.ReadAll(response.Body)
	return string(all), response.Header.Get("Mcp-Session-Id")
}

const initializeParams = `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}`

func TestGatewayLendsNoToken(t *testing.T) {
	t.Setenv("LIOP_TOKEN_VAULT", Vault.Token)
	t.Setenv("LIOP_TOKEN_BANK", Bank.Token)
	nodes, err := StartMesh(t.Context(), &MeshOptions{Scale: 0.01, FreePorts: true})
	if err != nil {
		t.Fatal(err)
	}
	defer nodes.Close()
	url := nodes[Nexus].URL
	named, bearer := "LIOP-Token-Vault: "+Vault.Token, "Authorization: Bearer "+Bank.Token
	begin := func() string {
		_, session := postMCP(t, url, "initialize", initializeParams, named, bearer)
		return "Mcp-Session-Id: " + session
	}
	for end, session := time.Now().Add(30*time.Second), begin(); ; time.Sleep(20 * time.Millisecond) {
		listed, _ := postMCP(t, url, "tools/list", "", session)
		if strings.Contains(listed, Vault.Tool) && strings.Contains(listed, Bank.Tool) && strings.Contains(listed, Oracle.Tool) {
			break
		}
		if time.Now().After(end) {
			t.Fatalf("a tool is missing: %s", listed)
		}
	}

	// Each caller without the right token comes straight after one with it, in a session begun with both.
	steps := []struct {
		node     *Node
		headers  []string
		answered bool
	}{
		{Vault, []string{named}, true},
		{Vault, nil, false},
		{Vault, []string{bearer}, false},
		{Vault, []string{"LIOP-Token-Vault: wrong"}, false},
		{Bank, []string{bearer}, true},
		{Bank, nil, false},
		{Bank, []string{named}, false},
		{Oracle, []string{named, bearer}, true},
		{Oracle, nil, true},
	}
	const modernMeta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	var callers sync.WaitGroup
	for meta, era := range map[string]string{"": begin(), modernMeta: "Mcp-Protocol-Version: 2026-07-28"} {
		callers.Go(func() {
			for _, step := range steps {
				params := fmt.Sprintf(`"name":%q,"arguments":{"payload":"return env.records.length"}%s`, step.node.Tool, meta)
				headers := append([]string{era, "Mcp-Method: tools/call", "Mcp-Name: " + step.node.Tool}, step.headers...)
				text, _ := postMCP(t, url, "tools/call", params, headers...)
				refused := strings.Contains(text, `"isError":true`) && strings.Contains(text, "token")
				if strings.Contains(text, "zk_receipt") != step.answered || refused == step.answered {
					t.Errorf("%q: %s", headers, text)
				}
			}
		})
	}
	callers.Wait()
}

func TestGatewayHostsComeFromTheEnvironment(t *testing.T) {
	t.Setenv("LIOP_ALLOWED_HOSTS", "nexus, mesh.test")
	options, err := optionsFromEnv()
	if err != nil {
		t.Fatal(err)
	}
	nexus, err := Nexus.Start(t.Context(), &Options{AllowedHosts: options.AllowedHosts})
	if err != nil {
		t.Fatal(err)
	}
	defer nexus.Close()
	for host, want := range map[string]string{"nexus:3000": "serverInfo", "mesh.test": "serverInfo", "other.test": "LIOP_ALLOWED_HOSTS"} {
		if text, _ := postMCP(t, nexus.URL, "initialize", initializeParams, "Host: "+host); !strings.Contains(text, want) {
			t.Errorf("%s: %s", host, text)
		}
	}
}
