package client

import (
	"cmp"
	"slices"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/mesh"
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
	// TokenVariable is set if the node needs a token.
	TokenVariable string `json:"tokenVariable,omitempty"`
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

// Status reports what the client knows now. It neither waits nor sends anything.
func (c *Client) Status() Status {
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
			status.Nodes = append(status.Nodes, n.status())
		}
	}
	slices.SortFunc(status.Nodes, func(a, b NodeStatus) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.PeerID, b.PeerID))
	})
	return status
}

func (n *node) status() NodeStatus {
	status := NodeStatus{PeerID: n.id, State: n.state, Proven: n.provenToken != "", Via: n.links.via(), Problem: n.problem}
	if n.profile == nil {
		return status
	}
	status.Name, status.Version = n.profile.name, n.profile.version
	if n.profile.manifest.TokenRequired {
		status.TokenVariable = admin.TokenVariable(n.profile.name)
		if n.state == Live && !status.Proven {
			status.Problem = n.profile.needsToken()
		}
	}
	return status
}
