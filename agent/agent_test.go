package agent

import (
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

// readWith reads the settings under just these NAME=VALUE pairs, and returns what was logged.
func readWith(t *testing.T, variables string) (s *Settings, logged string, err error) {
	t.Helper()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "LIOP_") {
			t.Setenv(name, "")
		}
	}
	for pair := range strings.FieldsSeq(variables) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = log
	s, err = ReadSettings(nil)
	text, _ := os.ReadFile(log.Name())
	return s, string(text), err
}

func TestDefaultsAndVariables(t *testing.T) {
	s, logged, err := readWith(t, "")
	if err != nil || logged != "" {
		t.Fatal(logged, err)
	}
	if o := s.RouterOptions(); o.Mesh.NexusURL != "http://127.0.0.1:13000" || o.ExpectedProviders != 1 || o.DiscoveryTimeout != 8*time.Second ||
		o.FullDescriptions || o.QueryBudget != 0 || o.Mesh.WAN {
		t.Errorf("got %+v", o)
	}
	s, _, err = readWith(t, "LIOP_NEXUS_URL=http://nexus:3000 LIOP_EXPECTED_PROVIDERS=3 LIOP_INITIAL_DISCOVERY_TIMEOUT_MS=50 "+
		"LIOP_MCP_COMPACT_TOOL_DESCRIPTIONS=0 LIOP_QUERY_BUDGET=7 LIOP_WAN=true")
	if err != nil {
		t.Fatal(err)
	}
	if o := s.RouterOptions(); o.Mesh.NexusURL != "http://nexus:3000" || o.ExpectedProviders != 3 || o.DiscoveryTimeout != 50*time.Millisecond ||
		!o.FullDescriptions || o.QueryBudget != 7 || !o.Mesh.WAN {
		t.Errorf("got %+v", o)
	}
	for _, name := range []string{"LIOP_QUERY_BUDGET", "LIOP_DOCKER_MAP", "LIOP_DEV_MODE", "LIOP_WAN", "LIOP_LOG_LEVEL", "LIOP_EXPECTED_PROVIDERS"} {
		if _, _, err := readWith(t, name+"=-1"); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestBootstrapFileWarning(t *testing.T) {
	for level, want := range map[string]bool{"info": true, "silent": false} {
		if _, logged, err := readWith(t, "LIOP_BOOTSTRAP_FILE=peers LIOP_LOG_LEVEL="+level); err != nil || strings.Contains(logged, "set LIOP_NEXUS_URL") != want {
			t.Errorf("%s: got %q, %v", level, logged, err)
		}
	}
}

func TestWhenAddressesAreMapped(t *testing.T) {
	const dev = "LIOP_DEV_MODE=true LIOP_NEXUS_URL="
	for variables, want := range map[string]bool{
		"":                                      false,
		"LIOP_NEXUS_URL=http://localhost:13000": false,
		"LIOP_DOCKER_MAP=true LIOP_NEXUS_URL=http://nexus:3000": true,
		dev:                                true,
		dev + "http://localhost:13000/":    true,
		dev + "http://[::1]:13001":         true,
		dev + "http://127.0.0.1:3000":      false,
		dev + "http://192.168.1.7:13000":   false,
		dev + "http://notlocalhost:13000":  false,
		dev + "http://127.0.0.1/x?a=13000": false,
	} {
		if s, _, err := readWith(t, variables); err != nil || (s.MeshOptions().Locate != nil) != want {
			t.Errorf("%q: got %+v, %v", variables, s, err)
		}
	}
}

func TestOnlyPublishedPeersAreMapped(t *testing.T) {
	var containers dockerMap
	want := map[string]mesh.Location{"a peer on the LAN": {}}
	for _, ports := range []demo.Ports{{Libp2p: 1}, {Libp2p: 2, GRPC: 3}} {
		node, err := mesh.Start(t.Context(), &mesh.Options{Listen: []string{"/ip4/127.0.0.1/tcp/0"}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = node.Close() })
		web := httptest.NewServer(mesh.HealthHandler(node, protocol.Info{Name: "Bank"}, nil))
		t.Cleanup(web.Close)
		ports.HTTP = netip.MustParseAddrPort(web.Listener.Addr().String()).Port()
		containers = append(containers, ports)
		want[node.PeerID()] = mesh.Location{Libp2p: loopback(ports.Libp2p), GRPC: loopback(ports.GRPC)}
	}
	frozen := httptest.NewUnstartedServer(nil)
	defer frozen.Close()
	containers = append(dockerMap{{HTTP: netip.MustParseAddrPort(frozen.Listener.Addr().String()).Port()}}, containers...)
	for peerID, location := range want {
		if got := containers.locate(t.Context(), peerID); got != location {
			t.Errorf("%s: got %v, want %v", peerID, got, location)
		}
	}
}
