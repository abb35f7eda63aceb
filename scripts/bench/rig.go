package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

const (
	viaStdio = "stdio"
	viaMesh  = "mesh"
	liopTool = "analyze_patients"
	loopback = "/ip4/127.0.0.1/tcp/0"
)

// target is one way to ask about the table.
type target struct {
	name string
	// ask returns a program's result, and the time that it took.
	ask     func(program) (any, time.Duration, error)
	front   *process  // takes the calls
	node    *process  // holds the table
	medians []float64 // in seconds, by program
	firsts  []float64 // the time of each program's first call
}

func mcpTarget(name, tool string, front, node *process) *target {
	ask := func(p program) (any, time.Duration, error) { return front.analyze(tool, p.Code) }
	return &target{name: name, ask: ask, front: front, node: node}
}

// rig is the servers of one table.
type rig struct {
	*workspace
	file, policy   string
	targets        []*target // the baseline first
	agentHandshake time.Duration
	closers        []func()
}

func (r *rig) start(ctx context.Context, s settings) error {
	err := r.startStdio(ctx, "v8-baseline", "analyze", "node", filepath.Join(r.root, "scripts/v8-baseline"), r.file)
	if err == nil && slices.Contains(s.via, viaStdio) {
		err = r.startStdio(ctx, viaStdio, liopTool, r.serve()...)
	}
	if err == nil && slices.Contains(s.via, viaMesh) {
		err = r.startMesh(ctx)
	}
	if err == nil && s.duckdb != "" {
		err = r.startDuckDB(ctx, s.duckdb)
	}
	return err
}

// serve is the command that serves the table.
func (r *rig) serve(flags ...string) []string {
	if r.policy == "private" {
		flags = append(flags, "--budget", "1e6") // it changes what can be paid for, and not the noise
	}
	return append([]string{r.liop, "serve", r.file, "--policy", r.policy}, flags...)
}

func (r *rig) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

// spawn starts a process with a home of its own.
func (r *rig) spawn(ctx context.Context, env []string, command ...string) (*process, error) {
	home, err := os.MkdirTemp(r.temp, "home")
	if err != nil {
		return nil, err
	}
	p, err := startProcess(ctx, append(env, "LIOP_HOME="+home, "LIOP_LOG_LEVEL=error", "LIOP_RATE_LIMIT=1000000"), command...)
	if err == nil {
		r.closers = append(r.closers, p.stop)
	}
	return p, err
}

func (r *rig) startStdio(ctx context.Context, name, tool string, command ...string) error {
	p, err := r.spawn(ctx, nil, command...)
	if err == nil {
		_, err = p.handshake()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	r.targets = append(r.targets, mcpTarget(name, tool, p, p))
	return nil
}

// startMesh runs a nexus in this process, and a node and an agent beside it.
func (r *rig) startMesh(ctx context.Context) error {
	nexus, err := mesh.Start(ctx, &mesh.Options{Listen: []string{loopback}})
	if err != nil {
		return fmt.Errorf("nexus: %w", err)
	}
	health := httptest.NewServer(mesh.HealthHandler(nexus, protocol.Info{Name: "nexus"}, nil))
	r.closers = append(r.closers, func() { nexus.Close() }, health.Close)
	env := []string{"LIOP_NEXUS_URL=" + health.URL}

	// The agent starts alone, so that its handshake does not compete with the table's loading.
	agent, err := r.spawn(ctx, env, r.liop)
	if err == nil {
		r.agentHandshake, err = agent.handshake()
	}
	if err != nil {
		return fmt.Errorf("agent: %w", err)
	}
	node, err := r.spawn(ctx, env, r.serve("--mesh", "--public", "--listen", loopback)...)
	if err != nil {
		return err
	}
	r.targets = append(r.targets, mcpTarget(viaMesh, liopTool, agent, node))
	return awaitTool(agent, node)
}

func awaitTool(agent, node *process) error {
	stopped := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, node.stdout) // returns when the node exits
		close(stopped)
	}()
	type tool struct{ Name string }
	for deadline := time.Now().Add(replyTimeout); time.Now().Before(deadline); {
		var list struct{ Tools []tool }
		if _, err := agent.request("tools/list", struct{}{}, &list); err != nil {
			return fmt.Errorf("agent: %w", err)
		}
		if slices.Contains(list.Tools, tool{liopTool}) {
			return nil
		}
		select {
		case <-stopped:
			return errors.New("the mesh node stopped before the agent found it")
		case <-time.After(100 * time.Millisecond):
		}
	}
	return fmt.Errorf("the agent did not find %s within %v", liopTool, replyTimeout)
}
