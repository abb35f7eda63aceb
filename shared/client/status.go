package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
)

// Status is what a client knows of its mesh.
type Status struct {
	mesh.Status
	// Discovering is true until first discovery ends.
	Discovering bool `json:"discovering"`
	// Problem says why no bootstrap peer is connected, if none is.
	Problem string       `json:"problem,omitempty"`
	Nodes   []NodeStatus `json:"nodes"`
	Routes  []Route      `json:"routes"`
	Hidden  []Hidden     `json:"hidden,omitempty"`
}

// A NodeState says whether a node gets calls.
type NodeState string

// The states of a node.
const (
	Live     NodeState = "live"     // it serves a signed manifest
	Rejected NodeState = "rejected" // it did not prove the token that we hold for its name
	Gone     NodeState = "gone"     // it has left, or does not answer
)

// NodeStatus describes one node.
type NodeStatus struct {
	// Name is empty if the node never answered.
	Name    string    `json:"name,omitempty"`
	Version string    `json:"version,omitempty"`
	PeerID  string    `json:"peerId"`
	State   NodeState `json:"state"`
	// TokenVariable is set if the node needs a token, or TokenHeader for a gateway's caller.
	TokenVariable string `json:"tokenVariable,omitempty"`
	TokenHeader   string `json:"tokenHeader,omitempty"`
	// Proven says that the node proved to have issued our token.
	Proven bool `json:"proven"`
	// Via is the [mesh.Conn.Via] of the open connection, if there is one.
	Via string `json:"via,omitempty"`
	// Problem says why the node cannot be called.
	Problem string `json:"problem,omitempty"`
}

// A Route says where the calls to one tool go.
type Route struct {
	Tool       string `json:"tool"`
	RemoteName string `json:"remoteName"`
	Node       string `json:"node"`
	PeerID     string `json:"peerId"`
}

// Hidden says why a node's tool, prompt or resource is not listed.
type Hidden struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Node   string `json:"node"`
	PeerID string `json:"peerId"`
	Reason string `json:"reason"`
}

// Status reports what the client knows now, as it concerns the caller in ctx. It
// neither waits nor sends anything.
func (c *Client) Status(ctx context.Context) Status {
	status := Status{Status: c.mesh.Status(), Discovering: c.discovered.Err() == nil, Nodes: []NodeStatus{}}
	if err := c.mesh.BootstrapError(); err != nil {
		status.Problem = err.Error()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.directory.Load()
	status.Routes = append([]Route{}, d.listed...)
	for _, a := range d.absent {
		status.Hidden = append(status.Hidden, a.Hidden)
	}
	for _, n := range c.nodes {
		if n.state != "" {
			status.Nodes = append(status.Nodes, c.nodeStatus(ctx, n))
		}
	}
	slices.SortFunc(status.Nodes, func(a, b NodeStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.PeerID, b.PeerID))
	})
	return status
}

func (c *Client) nodeStatus(ctx context.Context, n *node) NodeStatus {
	status := NodeStatus{PeerID: n.id, State: n.state, Problem: n.problem}
	p := n.profile
	if p == nil {
		return status
	}
	token := c.credential(ctx, p).token
	status.Name, status.Version, status.Via = p.name, p.version, n.links.via(token)
	status.Proven = token != "" && (token == n.provenToken || status.Via != "")
	if !p.manifest.TokenRequired {
		return status
	}
	if _, remote := protocol.CallerFrom(ctx); remote {
		status.TokenHeader = p.tokenHeader()
	} else {
		status.TokenVariable = admin.TokenVariable(p.name)
	}
	if n.state == Live && token == "" {
		status.Problem = p.needsToken(ctx)
	}
	return status
}
