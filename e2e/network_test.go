//go:build docker

package e2e

import (
	"os/exec"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	tcnetwork "github.com/testcontainers/testcontainers-go/network"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/liop/liop/shared/demo"
)

const nexusInside = "http://nexus:3000"

// A network is one test's own Docker network.
type network struct {
	t    *testing.T
	name string
}

func newNetwork(t *testing.T) network {
	t.Helper()
	created, err := tcnetwork.New(t.Context())
	must(t, err)
	testcontainers.CleanupNetwork(t, created)
	return network{t, created.Name}
}

// A box is the container of a demo node.
type box struct {
	testcontainers.Container
	t *testing.T
}

// create returns a node's container, not yet started.
func (n network) create(node *demo.Node, scale string) box {
	n.t.Helper()
	c, err := testcontainers.Run(n.t.Context(), image,
		testcontainers.WithNoStart(),
		testcontainers.WithCmd(service(node)),
		testcontainers.WithEnv(map[string]string{"LIOP_NEXUS_URL": nexusInside, "LIOP_DATASET_SCALE": scale}),
		tcnetwork.WithNetworkName([]string{service(node)}, n.name),
		testcontainers.WithWaitStrategy(wait.ForExec([]string{service(node), "health"}).WithPollInterval(20*time.Millisecond)))
	testcontainers.CleanupContainer(n.t, c)
	must(n.t, err)
	n.t.Cleanup(func() {
		if n.t.Failed() {
			logs, _ := exec.Command("docker", "logs", "--tail", "20", c.ID).CombinedOutput()
			n.t.Logf("%s logged:\n%s", node.Name, logs)
		}
	})
	return box{c, n.t}
}

// run starts a node with a small table.
func (n network) run(node *demo.Node) box {
	n.t.Helper()
	b := n.create(node, smallScale)
	b.start()
	return b
}

// start returns the time at which the node passed its health check.
func (b box) start() time.Time {
	b.t.Helper()
	must(b.t, b.Start(b.t.Context()))
	return time.Now()
}

// kill gives the node no chance to say that it is leaving.
func (b box) kill() time.Time {
	b.t.Helper()
	at := time.Now()
	docker(b.t, "kill", b.GetContainerID())
	return at
}

// startAgent runs an agent in a container, as a desktop client would start it.
func (n network) startAgent() *assistant {
	n.t.Helper()
	args := []string{"create", "--interactive", "--network", n.name, "--env", "LIOP_NEXUS_URL=" + nexusInside}
	for _, token := range demoTokens {
		args = append(args, "--env", token)
	}
	id := docker(n.t, append(args, image, "liop")...)
	n.t.Cleanup(func() { docker(n.t, "rm", "--force", id) })
	return connectCommand(n.t, exec.Command("docker", "start", "--interactive", id))
}
