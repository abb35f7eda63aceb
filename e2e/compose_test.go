//go:build docker

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/liop/liop/shared/demo"
)

var allNodes = append(demo.DataNodes(), demo.Nexus)

// privateIdleBytes bounds a node with a private table of 100,000 rows.
const privateIdleBytes = 100_000_000

// composeArgs name a project of the tests' own, to spare the developer's volumes.
func composeArgs(args ...string) []string {
	return append([]string{"compose", "--file", "../docker-compose.yml", "--project-name", "liop-e2e"}, args...)
}

func compose(t *testing.T, args ...string) string {
	t.Helper()
	return docker(t, composeArgs(args...)...)
}

func composeUp(t *testing.T) {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose(t, "logs", "--tail", "20"))
		}
		compose(t, "down", "--volumes")
	})
	compose(t, "up", "--detach")
}

func service(node *demo.Node) string { return strings.ToLower(node.Name) }

// A place is where a node's /health says that it is on the mesh.
type place struct {
	PeerID     string
	Multiaddrs []string
}

// askHealth asks a node on its demo port.
func askHealth(node *demo.Node) (place, error) {
	web := http.Client{Timeout: time.Second}
	response, err := web.Get(fmt.Sprintf("http://127.0.0.1:%d/health", node.Ports.HTTP))
	if err != nil {
		return place{}, err
	}
	defer response.Body.Close()
	var health struct{ Mesh place }
	err = json.NewDecoder(response.Body).Decode(&health)
	return health.Mesh, err
}

// awaitHealth returns the four peer ids once each node is up.
func awaitHealth(t *testing.T) []string {
	t.Helper()
	ids := make([]string, len(allNodes))
	for i, node := range allNodes {
		within(t, time.Now(), patience, node.Name+" is healthy", func() error {
			found, err := askHealth(node)
			ids[i] = found.PeerID
			return err
		})
	}
	return ids
}

func TestCompose(t *testing.T) {
	began := time.Now()
	composeUp(t)
	first := startAgent(t)
	// Most of this is Docker and the host, so the time is logged and not asserted.
	within(t, began, patience, "from images built to the first answer", func() error { return first.count(fullRows, demo.Oracle) })
	first.awaitAnswers(began, patience, fullRows, demo.DataNodes()...)
	compose(t, "up", "--detach", "--wait") // for Docker's own health checks
	for _, node := range allNodes {
		processes := strings.Fields(docker(t, "top", compose(t, "ps", "--quiet", service(node)), "-o", "pid,rss"))
		kilobytes, err := strconv.Atoi(processes[3]) // after the heading and the node's pid
		must(t, err)
		t.Logf("%s holds %d MB when idle", node.Name, kilobytes*1024/1e6)
		if (node == demo.Vault || node == demo.Bank) && kilobytes*1024 > privateIdleBytes {
			t.Errorf("%s holds over %d MB", node.Name, privateIdleBytes/1_000_000)
		}
	}

	for _, variable := range []string{"LIOP_DOCKER_MAP", "LIOP_DEV_MODE"} {
		t.Run(variable, func(t *testing.T) {
			agent := startAgent(t, variable+"=true", "LIOP_NEXUS_URL=http://localhost:13000")
			agent.awaitAnswers(time.Now(), firstAnswerBound, fullRows, demo.DataNodes()...)
			for _, node := range demo.DataNodes() {
				if got, want := agent.provider(node).Via, fmt.Sprintf("127.0.0.1:%d", node.Ports.GRPC); got != want {
					t.Errorf("calls to %s go by %q, want the published port %s", node.Name, got, want)
				}
			}
		})
	}
	t.Run("no mapping unless asked", func(t *testing.T) {
		for _, node := range demo.DataNodes() {
			if via := first.provider(node).Via; via == "" || strings.HasPrefix(via, "127.") {
				t.Errorf("calls to %s go by %q", node.Name, via)
			}
		}
	})
	t.Run("the Nexus announces its published port", func(t *testing.T) {
		nexus, err := askHealth(demo.Nexus)
		must(t, err)
		published := fmt.Sprintf("/ip4/127.0.0.1/tcp/%d/p2p/%s", demo.Nexus.Ports.Libp2p, nexus.PeerID)
		if !slices.Contains(nexus.Multiaddrs, published) {
			t.Fatalf("no %s in %v", published, nexus.Multiaddrs)
		}
		agent := connectCommand(t, hostCommand(t, demoTokens, published))
		agent.awaitAnswers(time.Now(), firstAnswerBound, fullRows, demo.DataNodes()...)
	})
	t.Run("relay", testRelay)
	t.Run("mcp", testNexusMCP)
	t.Run("hardening", testHardening)
	t.Run("thirty agents", testThirtyAgents)
	t.Run("identities outlive the containers", func(t *testing.T) {
		before := awaitHealth(t)
		compose(t, "down")
		compose(t, "up", "--detach")
		if after := awaitHealth(t); !slices.Equal(before, after) {
			t.Errorf("peer ids went from %v to %v", before, after)
		}
	})
}

// testRelay puts the agent where only the Nexus can be reached. A Linux host can reach every container.
func testRelay(t *testing.T) {
	outside := newNetwork(t)
	nexus := compose(t, "ps", "--quiet", "nexus")
	docker(t, "network", "connect", "--alias", "nexus", outside.name, nexus)
	t.Cleanup(func() { docker(t, "network", "disconnect", outside.name, nexus) })

	agent := outside.startAgent()
	agent.awaitAnswers(time.Now(), firstAnswerBound, fullRows, demo.DataNodes()...)
	for _, node := range demo.DataNodes() {
		if via := agent.provider(node).Via; via != "libp2p" {
			t.Errorf("calls to %s go by %q, want a stream through the Nexus", node.Name, via)
		}
	}

	// An owner's node on this host's loopback, which no container can dial.
	table := filepath.Join(t.TempDir(), "birds.csv")
	must(t, os.WriteFile(table, []byte("mass\n3\n4\n"), 0o600))
	startProcess(t, hostCommand(t, nil, "serve", table, "--policy", "open", "--mesh", "--public", "--relay"))
	agent.awaitAnswers(time.Now(), patience, 2, &demo.Node{Name: "birds", Tool: "analyze_birds"})
}

// headers is a transport that adds itself to each request.
type headers map[string]string

func (h headers) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	if host := h["Host"]; host != "" {
		request.Host = host
	}
	return http.DefaultTransport.RoundTrip(request)
}

func testNexusMCP(t *testing.T) {
	const endpoint = "http://localhost:13000/mcp"
	caller := func(h headers) *assistant {
		return connect(t, &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: h}})
	}
	both := caller(headers{"LIOP-Token-Vault": demo.Vault.Token, "LIOP-Token-Bank": demo.Bank.Token})
	must(t, both.count(fullRows, demo.DataNodes()...))

	bearer := caller(headers{"Authorization": "Bearer " + demo.Bank.Token})
	must(t, bearer.count(fullRows, demo.Bank, demo.Oracle))
	wantError(t, bearer.count(fullRows, demo.Vault), "token")

	// After the others, so that a token or connection that the Nexus kept would show.
	stranger := caller(nil)
	must(t, stranger.count(fullRows, demo.Oracle))
	wantError(t, stranger.count(fullRows, demo.Vault), "token")
	wantError(t, stranger.count(fullRows, demo.Bank), "token")

	for _, foreign := range []headers{{"Host": "rebound.example:13000"}, {"Origin": "http://page.example"}} {
		web := http.Client{Transport: foreign}
		response, err := web.Post(endpoint, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
		must(t, err)
		response.Body.Close()
		if response.StatusCode != http.StatusForbidden {
			t.Errorf("%v: status %d, want 403", foreign, response.StatusCode)
		}
	}
}

func testHardening(t *testing.T) {
	for _, node := range allNodes {
		id := compose(t, "ps", "--quiet", service(node))
		var c container.InspectResponse
		must(t, json.Unmarshal([]byte(docker(t, "inspect", "--format", "{{json .}}", id)), &c))
		var published []string
		for _, bindings := range c.NetworkSettings.Ports {
			for _, binding := range bindings {
				published = append(published, binding.HostIP.String()+":"+binding.HostPort)
			}
		}
		var demoPorts []string
		for _, port := range []uint16{node.Ports.HTTP, node.Ports.Libp2p, node.Ports.GRPC} {
			if port != 0 {
				demoPorts = append(demoPorts, fmt.Sprintf("127.0.0.1:%d", port))
			}
		}
		slices.Sort(published)
		slices.Sort(demoPorts)
		for claim, holds := range map[string]bool{
			"is healthy":                        c.State.Health.Status == container.Healthy,
			"is not root":                       c.Config.User == "65532:65532",
			"has no capabilities":               slices.Equal(c.HostConfig.CapDrop, []string{"ALL"}) && len(c.HostConfig.CapAdd) == 0 && !c.HostConfig.Privileged,
			"gains no privileges":               slices.Contains(c.HostConfig.SecurityOpt, "no-new-privileges:true"),
			"publishes its ports, on 127.0.0.1": slices.Equal(published, demoPorts),
		} {
			if !holds {
				t.Errorf("%s fails the claim that it %s", node.Name, claim)
			}
		}
		_, err := output("docker", "exec", "--env", "LIOP_HOME=/home", id, "liop", "token", "create", "probe")
		wantError(t, err, "read-only file system")
		docker(t, "exec", "--env", "LIOP_HOME=/tmp/probe", id, "liop", "token", "create", "probe") // SQLite has somewhere to write
	}

	nexus := compose(t, "ps", "--quiet", "nexus")
	_, err := output("docker", "exec", nexus, "/bin/sh", "-c", "true")
	wantError(t, err, "no such file")
	_, err = output("docker", "exec", "--env", "LIOP_HTTP_PORT=3001", nexus, "nexus", "health") // the check can fail
	wantError(t, err, "connection refused")
	if licence := docker(t, "cp", nexus+":/app/quickjs.LICENSE", "-"); !strings.Contains(licence, "Bellard") {
		t.Error("the engine's licence is not beside it")
	}
}

// To a container, everything from this host has the address of the network's gateway.
func testThirtyAgents(t *testing.T) {
	agents := make([]*assistant, 30)
	for i := range agents {
		agents[i] = startAgent(t, "LIOP_DOCKER_MAP=true")
	}
	for _, agent := range agents {
		must(t, agent.count(fullRows, demo.Oracle))
	}
	within(t, time.Now(), leaveBound, "each agent lists every tool", func() (err error) {
		for _, agent := range agents {
			err = errors.Join(err, agent.lists(true, demo.DataNodes()...))
		}
		return err
	})
	for i, agent := range agents {
		if nexus := agent.status().Bootstraps[0]; !nexus.Connected {
			t.Errorf("agent %d is not connected to the Nexus: %s", i, nexus.Error)
		}
	}
}

// The nodes' identities and addresses change under an agent that keeps running.
func TestFromDemoToCompose(t *testing.T) {
	t.Setenv("LIOP_DATASET_SCALE", smallScale)
	home := "LIOP_HOME=" + t.TempDir()
	stopDemo := startProcess(t, hostCommand(t, []string{home}, "demo"))
	awaitHealth(t)
	agents := []*assistant{startAgent(t, home), startAgent(t, home, "LIOP_DEV_MODE=true")}
	for _, agent := range agents {
		agent.awaitAnswers(time.Now(), patience, smallRows, demo.DataNodes()...)
	}

	stopDemo()
	composeUp(t)
	ids := awaitHealth(t)
	healthy := time.Now()
	for _, agent := range agents {
		agent.awaitAnswers(healthy, joinBound, smallRows, demo.DataNodes()...)
		for i, node := range demo.DataNodes() {
			if got := agent.provider(node).PeerID; got != ids[i] {
				t.Errorf("calls to %s go to %s, want the container %s", node.Name, got, ids[i])
			}
		}
	}
}
