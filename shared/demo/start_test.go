package demo

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

func TestMesh(t *testing.T) {
	defer func(period time.Duration) { marketPeriod = period }(marketPeriod)
	marketPeriod = 100 * time.Millisecond
	nodes, err := StartMesh(t.Context(), &MeshOptions{Scale: 0.0025, FreePorts: true})
	if err != nil {
		t.Fatal(err)
	}
	defer nodes.Close()
	connect := func(tokens map[string]string) *client.Client {
		c, err := client.Connect(t.Context(), &client.Options{
			Mesh: mesh.Options{NexusURL: nodes[Nexus].URL}, ExpectedProviders: 3, DiscoveryTimeout: time.Minute,
			Token: func(name string) string { return tokens[name] },
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		return c
	}
	holder, stranger := connect(map[string]string{"Vault": Vault.Token, "Bank": Bank.Token}), connect(nil)
	analyze := func(node *Node, program string) string {
		t.Helper()
		answer, err := holder.Analyze(t.Context(), node.Tool, program, nil)
		if err != nil {
			t.Fatal(err)
		}
		return string(answer.Result)
	}

	for node, running := range nodes {
		checkHealth(t, node, running)
		checkPages(t, node, running)
	}
	for _, node := range DataNodes() {
		if rows := analyze(node, "return Math.abs(env.records.length - 250) < 70"); rows != "true" {
			t.Errorf("%s does not have about 250 rows", node.Name)
		}
		if _, err := stranger.Analyze(t.Context(), node.Tool, "return 1", nil); errors.Is(err, protocol.ErrUnauthorized) == (node == Oracle) {
			t.Errorf("%s without a token: %v", node.Name, err)
		}
	}
	for node, columns := range map[*Node][]string{Vault: {"id", "name", "email"}, Bank: {"id", "accountHolder"}} {
		for _, column := range columns {
			if _, err := holder.Analyze(t.Context(), node.Tool, "return env.records.filter(r => r."+column+".length > 9).length", nil); !errors.Is(err, protocol.ErrColumn) {
				t.Errorf("%s.%s: %v", node.Name, column, err)
			}
		}
	}
	for uri, want := range map[string]string{"patients": "body mass index", "accounts": "overdrawn", "ticks": "shares traded"} {
		if text, err := holder.ReadResource(t.Context(), protocol.SchemaURIPrefix+uri); !strings.Contains(text, want) {
			t.Errorf("dictionary of %s: %q, %v", uri, text, err)
		}
	}

	const oldest = "return env.records[0].timestamp"
	for first, end := analyze(Oracle, oldest), time.Now().Add(time.Minute); analyze(Oracle, oldest) == first; time.Sleep(marketPeriod) {
		if time.Now().After(end) {
			t.Fatal("the market's window stands still")
		}
	}
}

func checkHealth(t *testing.T, node *Node, running *Running) {
	t.Helper()
	response, err := http.Get(running.URL + "/health")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var health struct {
		Status string
		Node   struct{ Name string }
		Mesh   struct{ PeerID string }
		Tools  []string
	}
	if err := json.NewDecoder(response.Body).Decode(&health); err != nil {
		t.Fatal(err)
	}
	if health.Status != "healthy" || health.Node.Name != node.Name || health.Mesh.PeerID != running.PeerID ||
		!slices.Equal(health.Tools, strings.Fields(node.Tool)) {
		t.Errorf("%s: %+v", node.Name, health)
	}
}

func TestKeyOutlivesTheNode(t *testing.T) {
	options := &Options{Home: t.TempDir()}
	var ids []string
	for range 2 {
		running, err := Nexus.Start(t.Context(), options)
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, running.PeerID)
		running.Close()
	}
	if ids[0] != ids[1] {
		t.Errorf("got %v", ids)
	}
}

func TestPortInUse(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).AddrPort().Port()
	for _, ports := range []Ports{{HTTP: port}, {Libp2p: port}, {GRPC: port}} {
		_, err := Vault.Start(t.Context(), &Options{Ports: ports})
		if !errors.Is(err, ErrPortInUse) || !strings.HasPrefix(err.Error(), fmt.Sprintf("Vault: cannot listen on 127.0.0.1:%d", port)) {
			t.Errorf("%+v: got %v", ports, err)
		}
	}
}

func TestOptionsOfALoneNode(t *testing.T) {
	t.Setenv("LIOP_HOME", t.TempDir())
	for name, value := range map[string]string{
		"LIOP_LISTEN_HOST": "", "LIOP_HTTP_PORT": "", "LIOP_LIBP2P_PORT": "", "LIOP_NEXUS_URL": "",
		"LIOP_GRPC_PORT": "7", "LIOP_DATASET_SCALE": "0.5",
	} {
		t.Setenv(name, value)
	}
	o, err := optionsFromEnv()
	if err != nil || o.Ports != (Ports{3000, 4000, 7}) || o.Host.IsValid() || o.Scale != 0.5 || o.NexusURL != NexusURL {
		t.Errorf("got %+v, %v", o, err)
	}
	t.Setenv("LIOP_DATASET_SCALE", "0")
	if _, err := optionsFromEnv(); err == nil {
		t.Error("a scale of 0 passed")
	}
}
