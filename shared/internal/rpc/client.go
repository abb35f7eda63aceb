package rpc

import (
	"context"
	"errors"
	"net"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/channel"
	"github.com/liop/liop/shared/protocol"
)

var errNodeFailed = errors.New("the node failed to answer; its owner can find the cause in its log")

// A Client is one connection to a node, safe for concurrent use. It never
// reconnects, and never repeats a call that may have run. It checks no receipts.
type Client struct {
	conn *channel.Conn
	grpc *grpc.ClientConn
}

// Dial connects to the node peerID; ctx bounds only that. With a token, the
// node must prove that it issued it. The error is a refusal:
// [protocol.ErrUnauthorized] for the token, otherwise [protocol.ErrUnavailable].
func Dial(ctx context.Context, dial func(context.Context) (net.Conn, error), key *identity.Key, peerID, token string) (*Client, error) {
	client, err := connect(ctx, dial, key, peerID, token)
	if err != nil && !errors.Is(err, protocol.ErrUnauthorized) {
		return nil, protocol.Refuse(protocol.ErrUnavailable, "cannot connect to the node: %v", err)
	}
	return client, err
}

func connect(ctx context.Context, dial func(context.Context) (net.Conn, error), key *identity.Key, peerID, token string) (*Client, error) {
	raw, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, channel.HandshakeTimeout)
	defer cancel()
	conn, err := channel.Client(ctx, raw, key, peerID, token)
	if err != nil {
		return nil, err
	}
	conn.KeepAlive(heartbeat)

	var used atomic.Bool
	c := &Client{conn: conn}
	c.grpc, err = grpc.NewClient("passthrough:///liop",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, net.ErrClosed
			}
			return conn, nil
		}),
		grpc.WithTransportCredentials(sealed{}),
		grpc.WithDisableRetry(),
		grpc.WithIdleTimeout(0),
		grpc.WithMaxHeaderListSize(maxHeaderSize),
		grpc.WithStaticStreamWindowSize(windowSize),
		grpc.WithStaticConnWindowSize(windowSize),
		grpc.WithReadBufferSize(0), // the channel has one
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(maxMessageSize)),
	)
	if err != nil {
		conn.Close()
		return nil, err
	}
	if err := c.awaitReady(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Client) awaitReady(ctx context.Context) error {
	for {
		c.grpc.Connect()
		switch state := c.grpc.GetState(); {
		case state == connectivity.Ready:
			return nil
		case state == connectivity.TransientFailure:
			return errors.New("it hung up after the handshake")
		case !c.grpc.WaitForStateChange(ctx, state):
			return ctx.Err()
		}
	}
}

// Broken reports whether the client can start no more calls. Close it and dial again.
func (c *Client) Broken() bool {
	select {
	case <-c.conn.Closed():
		return true
	default:
		return c.grpc.GetState() != connectivity.Ready
	}
}

// Close ends the connection and the calls on it.
func (c *Client) Close() error {
	// Either may be closed already, and the channel goes first so that gRPC does not wait on a dead peer.
	c.conn.Close()
	c.grpc.Close()
	return nil
}

// CallTool is [protocol.Service.CallTool]. A broken link is [protocol.ErrUnavailable].
func (c *Client) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	return c.invoke(ctx, methodCallTool, message{call.Tool, string(call.Arguments), string(call.Nonce)})
}

// GetPrompt is [protocol.Service.GetPrompt].
func (c *Client) GetPrompt(ctx context.Context, name string, arguments map[string]string) (string, error) {
	request := message{name}
	for key, value := range arguments {
		request = append(request, key, value)
	}
	return textOf(c.invoke(ctx, methodGetPrompt, request))
}

// ReadResource is [protocol.Service.ReadResource].
func (c *Client) ReadResource(ctx context.Context, uri string) (string, error) {
	return textOf(c.invoke(ctx, methodReadResource, message{uri}))
}

func textOf(result *protocol.Result, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return result.Text, nil
}

func (c *Client) invoke(ctx context.Context, method string, request message) (*protocol.Result, error) {
	if refusal := request.checkLimits("request"); refusal != nil {
		return nil, refusal
	}
	var reply message
	err := c.grpc.Invoke(ctx, "/"+serviceName+"/"+method, &request, &reply)
	if err == nil {
		return parseReply(reply)
	}
	_, hasDeadline := ctx.Deadline()
	switch code := status.Code(err); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case code == codes.DeadlineExceeded && hasDeadline: // the node's timer fired first
		return nil, context.DeadlineExceeded
	case code == codes.Unavailable, code == codes.Canceled, c.Broken():
		return nil, protocol.Refuse(protocol.ErrUnavailable, "the connection to the node broke, and the call may or may not have run; try again")
	default:
		return nil, errNodeFailed
	}
}
