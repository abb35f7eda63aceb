//go:build docker

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/router"
)

const (
	fullRows = 100_000
	// smallScale starts quickly, and still has rows enough for a private count.
	smallScale = "0.1"
	smallRows  = 10_000
	// countMargin allows for the noise in a private table's count.
	countMargin = 300
)

var demoTokens = []string{
	admin.TokenVariable(demo.Vault.Name) + "=" + demo.Vault.Token,
	admin.TokenVariable(demo.Bank.Name) + "=" + demo.Bank.Token,
}

// An assistant is an MCP client of an agent, or of the Nexus.
type assistant struct {
	t       *testing.T
	session *mcp.ClientSession
}

func connect(t *testing.T, transport mcp.Transport) *assistant {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "e2e", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return &assistant{t, session}
}

// hostCommand is liop on this host, with an empty home unless variables name one.
func hostCommand(t *testing.T, variables []string, args ...string) *exec.Cmd {
	cmd := exec.Command(liop, args...)
	cmd.Env = slices.Concat(os.Environ(), []string{"LIOP_HOME=" + t.TempDir()}, variables)
	return cmd
}

// startAgent runs an agent on this host, with the demo's tokens.
func startAgent(t *testing.T, variables ...string) *assistant {
	t.Helper()
	return connectCommand(t, hostCommand(t, slices.Concat(demoTokens, variables)))
}

func connectCommand(t *testing.T, cmd *exec.Cmd) *assistant {
	t.Helper()
	cmd.Stderr = logFile(t)
	return connect(t, &mcp.CommandTransport{Command: cmd})
}

// logFile takes a process's output, which is shown if the test fails.
func logFile(t *testing.T) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	t.Cleanup(func() {
		file.Close()
		if text, _ := os.ReadFile(file.Name()); t.Failed() {
			t.Logf("a process logged:\n%s", text)
		}
	})
	return file
}

// startProcess runs cmd until stop is called or the test ends.
func startProcess(t *testing.T, cmd *exec.Cmd) (stop func()) {
	t.Helper()
	cmd.Stderr = logFile(t)
	must(t, cmd.Start())
	stop = func() {
		_ = cmd.Process.Signal(os.Interrupt) // both fail if it has stopped already
		_ = cmd.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// call decodes a tool's text into reply. A refusal is an error, and a hang fails the test.
func (a *assistant) call(tool string, arguments, reply any) error {
	ctx, cancel := context.WithTimeout(a.t.Context(), patience)
	defer cancel()
	result, err := a.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			a.t.Errorf("%s hung", tool)
		}
		return err
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return errors.New(text)
	}
	return json.Unmarshal([]byte(text), reply)
}

// analyze returns a program's result as JSON.
func (a *assistant) analyze(tool, program string) (string, error) {
	var answer protocol.Answer
	err := a.call(tool, protocol.LogicArguments{Payload: program}, &answer)
	return string(answer.Result), err
}

// count has each node count its rows. A wrong answer fails the test, even where the caller would try again.
func (a *assistant) count(rows int, nodes ...*demo.Node) error {
	for _, node := range nodes {
		result, err := a.analyze(node.Tool, "return env.records.length")
		if err != nil {
			return err
		}
		margin := float64(countMargin)
		if node != demo.Vault && node != demo.Bank {
			margin = 0
		}
		if got, err := strconv.ParseFloat(result, 64); err != nil || math.Abs(got-float64(rows)) > margin {
			a.t.Errorf("%s counted %s rows, want %d", node.Name, result, rows)
		}
	}
	return nil
}

// lists says how the list of tools differs from what is wanted of each node.
func (a *assistant) lists(want bool, nodes ...*demo.Node) error {
	ctx, cancel := context.WithTimeout(a.t.Context(), patience)
	defer cancel()
	list, err := a.session.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == node.Tool }) != want {
			return fmt.Errorf("%s listed: %t", node.Tool, !want)
		}
	}
	return nil
}

// awaitAnswers waits until the nodes' tools are listed, and answer.
func (a *assistant) awaitAnswers(since time.Time, bound time.Duration, rows int, nodes ...*demo.Node) {
	a.t.Helper()
	for _, node := range nodes {
		within(a.t, since, bound, node.Name+" answers", func() error {
			if err := a.lists(true, node); err != nil {
				return err
			}
			return a.count(rows, node)
		})
	}
}

func (a *assistant) awaitGone(since time.Time, nodes ...*demo.Node) {
	a.t.Helper()
	within(a.t, since, leaveBound, "the tools leave the list", func() error { return a.lists(false, nodes...) })
}

func (a *assistant) status() router.Status {
	a.t.Helper()
	var status router.Status
	must(a.t, a.call(router.StatusTool, struct{}{}, &status))
	return status
}

// provider describes the peer that gets the calls to a node's tool.
func (a *assistant) provider(node *demo.Node) client.NodeStatus {
	a.t.Helper()
	status := a.status()
	for _, route := range status.Routes {
		for _, peer := range status.Nodes {
			if route.Tool == node.Tool && peer.PeerID == route.PeerID {
				return peer
			}
		}
	}
	a.t.Fatalf("no route to %s in %+v", node.Tool, status)
	return client.NodeStatus{}
}
