package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/liop/liop/shared/internal/peertext"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/receipt"
)

const (
	// searchTimeout bounds the search for a tool that is not in the directory.
	searchTimeout  = 3 * time.Second
	maxNamesListed = 50
)

// CallTool runs a tool on the node that provides it. The answer of a logic tool
// is returned only if its receipt is valid. A call is never repeated.
func (c *Client) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	r, err := c.find(ctx, offerKey{toolKind, call.Tool})
	if err != nil {
		return nil, err
	}
	return c.call(ctx, r, call)
}

// Tool describes the tool to which a call by that name would go, as its node offers it.
func (c *Client) Tool(ctx context.Context, name string) (protocol.Tool, error) {
	r, err := c.find(ctx, offerKey{toolKind, name})
	if err != nil {
		return protocol.Tool{}, err
	}
	return r.tool, nil
}

func (c *Client) call(ctx context.Context, r *route, call protocol.Call) (*protocol.Result, error) {
	call.Tool = r.name
	return send(ctx, c, r, func(conn *mesh.Conn) (*protocol.Result, error) {
		if r.tool.Logic {
			return receipt.Call(ctx, r.node.id, call, conn.CallTool)
		}
		return conn.CallTool(ctx, call)
	})
}

// Analyze runs a JavaScript payload with a logic tool and returns the verified
// answer. The program reads params, which may be nil, as env.params.
func (c *Client) Analyze(ctx context.Context, tool, payload string, params any) (*protocol.Answer, error) {
	arguments, err := json.Marshal(struct {
		Payload string `json:"payload"`
		Params  any    `json:"params,omitempty"`
	}{payload, params})
	if err != nil {
		return nil, protocol.Refuse(protocol.ErrInvalid, "params cannot be written as JSON: %v", err)
	}
	r, err := c.find(ctx, offerKey{toolKind, tool})
	if err != nil {
		return nil, err
	}
	if !r.tool.Logic {
		return nil, protocol.Refuse(protocol.ErrInvalid, "tool %q runs no logic and gives no receipt; use CallTool", tool)
	}
	result, err := c.call(ctx, r, protocol.Call{Arguments: arguments})
	if err != nil {
		return nil, err
	}
	var answer protocol.Answer
	if err := json.Unmarshal([]byte(result.Text), &answer); err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	return &answer, nil
}

// VerifyReceipt checks a kept answer, the text of a [protocol.Result]: that the
// node which now provides tool signed it, for this payload. To check one without
// a mesh, use [receipt.Verify].
func (c *Client) VerifyReceipt(ctx context.Context, tool, payload string, answer []byte) (*receipt.Journal, error) {
	if payload == "" { // receipt.Verify would leave it unchecked
		return nil, protocol.Refuse(protocol.ErrInvalid, "the payload is empty; give the program that was sent")
	}
	r, err := c.find(ctx, offerKey{toolKind, tool})
	if err != nil {
		return nil, err
	}
	return receipt.Verify(answer, receipt.Expected{Signer: r.node.id, Payload: payload})
}

// GetPrompt returns the text of one of the nodes' prompts.
func (c *Client) GetPrompt(ctx context.Context, name string, arguments map[string]string) (string, error) {
	return c.readText(ctx, offerKey{promptKind, name}, func(conn *mesh.Conn, name string) (string, error) {
		return conn.GetPrompt(ctx, name, arguments)
	})
}

// ReadResource returns the text of one of the nodes' resources.
func (c *Client) ReadResource(ctx context.Context, uri string) (string, error) {
	return c.readText(ctx, offerKey{resourceKind, uri}, func(conn *mesh.Conn, uri string) (string, error) {
		return conn.ReadResource(ctx, uri)
	})
}

func (c *Client) readText(ctx context.Context, key offerKey, read func(conn *mesh.Conn, name string) (string, error)) (string, error) {
	r, err := c.find(ctx, key)
	if err != nil {
		return "", err
	}
	text, err := send(ctx, c, r, func(conn *mesh.Conn) (string, error) { return read(conn, r.name) })
	return peertext.Block(text, maxText), err
}

// send makes one request over the connection to a route's node.
func send[Reply any](ctx context.Context, c *Client, r *route, request func(*mesh.Conn) (Reply, error)) (reply Reply, err error) {
	who := c.credential(ctx, r.profile)
	if who.token == "" && r.profile.manifest.TokenRequired {
		return reply, protocol.Refuse(protocol.ErrUnauthorized, "%s", r.profile.needsToken(ctx))
	}
	err = c.withConnection(ctx, r.node, r.profile, who, func(conn *mesh.Conn) (err error) {
		reply, err = request(conn)
		return err
	})
	return reply, c.explain(ctx, r, err)
}

// explain makes a node's refusal safe to show, and names the node where the fault is on the way to it.
func (c *Client) explain(ctx context.Context, r *route, err error) error {
	var refusal *protocol.Refusal
	if !errors.As(err, &refusal) {
		return err
	}
	shown := protocol.Refusal{
		Reason:  protocol.Reason(peertext.Line(string(refusal.Reason), maxNodeName)),
		Line:    refusal.Line,
		Message: peertext.Block(refusal.Message, maxMessage),
	}
	switch shown.Reason {
	case protocol.ErrUnauthorized:
		shown.Message = fmt.Sprintf("node %q: %s; check %s", r.profile.name, shown.Message, r.profile.tokenPlace(ctx))
	case protocol.ErrUnavailable:
		shown.Message = fmt.Sprintf("node %q: %s", r.profile.name, shown.Message)
		c.mu.Lock()
		c.check(r.node)
		c.mu.Unlock()
	}
	return &shown
}

// find returns the route for a name, after first discovery.
func (c *Client) find(ctx context.Context, key offerKey) (*route, error) {
	unreached := c.AwaitDiscovery(ctx)
	if c.ctx.Err() != nil {
		return nil, protocol.Refuse(protocol.ErrUnavailable, "the client is closed")
	}
	if c.directory.Load().routes[key] == nil && key.kind == toolKind {
		c.search(ctx, key)
	}
	d := c.directory.Load()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r := d.routes[key]; r != nil {
		return c.preferIssuer(ctx, r, d.claimants[key]), nil
	}
	if unreached != nil {
		return nil, unreached
	}
	return nil, d.missing(key)
}

// search looks in the DHT for a tool of which gossip has not told us, until it
// is found or there is nobody left to ask.
func (c *Client) search(ctx context.Context, key offerKey) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	go func() {
		defer cancel()
		var lookups sync.WaitGroup
		lookups.Go(func() { c.lookUp(ctx, mesh.ToolCapability(key.name), true) })
		c.lookUp(ctx, mesh.ManifestCapability, false) // its node may know it by another name
		lookups.Wait()
	}()
	for d := c.directory.Load(); d.routes[key] == nil; d = c.directory.Load() {
		select {
		case <-d.replaced:
		case <-ctx.Done():
			return
		}
	}
}

// missing says why a name leads nowhere, and lists those that work.
func (d *directory) missing(key offerKey) error {
	others := fmt.Sprintf("the mesh offers no %ss now", key.kind)
	if names := d.names(key.kind); len(names) > maxNamesListed {
		others = fmt.Sprintf("the mesh offers %s and %d more", strings.Join(names[:maxNamesListed], ", "), len(names)-maxNamesListed)
	} else if len(names) > 0 {
		others = "the mesh offers " + strings.Join(names, ", ")
	}
	for _, a := range d.absent {
		if kind(a.Kind) == key.kind && (a.Name == key.name || plainName(offerKey{key.kind, a.Name}) == key.name) {
			return protocol.Refuse(a.reason, "%s %q of node %q cannot be used: %s; %s", key.kind, a.Name, a.Node, a.Reason, others)
		}
	}
	return protocol.Refuse(protocol.ErrNotFound, "no %s %q; %s", key.kind, peertext.Line(key.name, maxRemoteName), others)
}
