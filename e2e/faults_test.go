//go:build docker

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/demo"
)

func TestEveryStartOrder(t *testing.T) {
	for _, order := range []string{
		"nexus,node,agent", "nexus,agent,node", "node,nexus,agent", "node,agent,nexus", "agent,nexus,node", "agent,node,nexus",
	} {
		t.Run(order, func(t *testing.T) {
			n := newNetwork(t)
			var agent *assistant
			for part := range strings.SplitSeq(order, ",") {
				switch part {
				case "nexus":
					n.run(demo.Nexus)
				case "node":
					n.run(demo.Bank)
				case "agent":
					agent = n.startAgent()
				}
			}
			agent.awaitAnswers(time.Now(), joinBound, smallRows, demo.Bank)
		})
	}
}

// interruptCall applies a fault while the Oracle runs a program, and returns when it did so.
// The Oracle needs its full table, whose fuel lasts until the time limit of 3 s.
func interruptCall(t *testing.T, agent *assistant, bound time.Duration, fault func()) time.Time {
	t.Helper()
	ended := make(chan error, 1)
	go func() {
		_, err := agent.analyze(demo.Oracle.Tool, "while (true) {}")
		ended <- err
	}()
	select {
	case err := <-ended:
		t.Fatalf("the call ended before the fault: %v", err)
	case <-time.After(200 * time.Millisecond):
	}
	at := time.Now()
	fault()
	err := <-ended
	wantError(t, err, `node "Oracle"`)
	took := time.Since(at).Round(time.Millisecond)
	t.Logf("after %v the caller read: %v", took, err)
	if took > bound {
		t.Errorf("the error took %v, want at most %v", took, bound)
	}
	return at
}

func TestNodeFaults(t *testing.T) {
	n := newNetwork(t)
	n.run(demo.Nexus)
	n.run(demo.Vault)
	oracle := n.create(demo.Oracle, "1")
	oracle.start()
	agent := n.startAgent()
	agent.awaitAnswers(time.Now(), joinBound, fullRows, demo.Oracle)

	outage := func(bound time.Duration, fault func()) {
		t.Helper()
		agent.awaitGone(interruptCall(t, agent, bound, fault), demo.Oracle)
		asked := time.Now()
		wantError(t, agent.count(fullRows, demo.Oracle), "gone")
		if took := time.Since(asked); took > 5*time.Second {
			t.Errorf("a call to the dead node took %v to fail", took)
		}
		must(t, agent.count(smallRows, demo.Vault))
	}

	t.Log("killed, and started again")
	outage(2*time.Second, func() { oracle.kill() })
	agent.awaitAnswers(oracle.start(), joinBound, fullRows, demo.Oracle)

	t.Log("cut off, and reconnected")
	outage(leaveBound, func() { docker(t, "network", "disconnect", n.name, oracle.GetContainerID()) })
	docker(t, "network", "connect", n.name, oracle.GetContainerID())
	agent.awaitAnswers(time.Now(), joinBound, fullRows, demo.Oracle)
}

func TestNexusFaults(t *testing.T) {
	n := newNetwork(t)
	nexus := n.run(demo.Nexus)
	n.run(demo.Oracle)
	agent := n.startAgent()
	agent.awaitAnswers(time.Now(), joinBound, smallRows, demo.Oracle)

	t.Log("restarted: it has lost every record, and must learn of old and new nodes")
	nexus.kill()
	must(t, agent.count(smallRows, demo.Oracle))
	nexus.start()
	n.run(demo.Bank)
	agent.awaitAnswers(time.Now(), joinBound, smallRows, demo.Bank, demo.Oracle)
	newcomer := n.startAgent()
	newcomer.awaitAnswers(time.Now(), joinBound, smallRows, demo.Bank, demo.Oracle)

	t.Log("gone for good: known nodes answer for longer than a dead one stays listed")
	for gone := nexus.kill(); time.Since(gone) < leaveBound; time.Sleep(time.Second) {
		must(t, agent.lists(true, demo.Bank, demo.Oracle))
		must(t, agent.count(smallRows, demo.Oracle))
	}
	must(t, agent.count(smallRows, demo.Bank))
	if agent.status().Bootstraps[0].Connected {
		t.Error("the status says that the Nexus is connected")
	}
	late := n.startAgent()
	asked := time.Now()
	wantError(t, late.count(smallRows, demo.Oracle), "cannot reach the mesh at "+nexusInside)
	if took := time.Since(asked); took > leaveBound {
		t.Errorf("a new agent took %v to say so", took)
	}
}
