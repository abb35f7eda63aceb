package main

import (
	"context"
	"io"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/liop/liop/shared/bridge"
	"github.com/liop/liop/shared/protocol"
)

// serveWhileLoading answers the MCP handshake at once, and all else when load has
// succeeded. If load fails, that ends it. It gives load a context that ends with it.
func serveWhileLoading(ctx context.Context, node protocol.Origin, load func(context.Context) error, log *slog.Logger) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ready, loaded := make(chan struct{}), make(chan error, 1)
	go func() {
		err := load(ctx)
		if loaded <- err; err != nil {
			stop()
			return
		}
		close(ready)
	}()
	in := &heardReader{Reader: os.Stdin}
	if err := bridge.ServeStdio(ctx, loadingNode{node, ready}, &bridge.Options{In: in, Logger: log}); err != nil {
		return err
	}
	// A client that hangs up expects a quick exit. With no client, the load's outcome is all there is to tell.
	if in.heard.Load() && len(loaded) == 0 {
		return nil
	}
	return <-loaded
}

type heardReader struct {
	io.Reader
	heard atomic.Bool
}

func (r *heardReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if n > 0 {
		r.heard.Store(true)
	}
	return n, err
}

// A loadingNode holds back whatever depends on its tables until ready is closed.
type loadingNode struct {
	protocol.Origin
	ready <-chan struct{}
}

func (n loadingNode) await(ctx context.Context) error {
	select {
	case <-n.ready:
		return nil
	case <-ctx.Done():
		return protocol.Refuse(protocol.ErrUnavailable, "the node has not loaded its tables; its log says why")
	}
}

func (n loadingNode) Catalog(ctx context.Context) protocol.Catalog {
	if n.await(ctx) != nil {
		return protocol.Catalog{}
	}
	return n.Origin.Catalog(ctx)
}

func (n loadingNode) CallTool(ctx context.Context, call protocol.Call) (*protocol.Result, error) {
	if err := n.await(ctx); err != nil {
		return nil, err
	}
	return n.Origin.CallTool(ctx, call)
}

func (n loadingNode) GetPrompt(ctx context.Context, name string, arguments map[string]string) (string, error) {
	if err := n.await(ctx); err != nil {
		return "", err
	}
	return n.Origin.GetPrompt(ctx, name, arguments)
}

func (n loadingNode) ReadResource(ctx context.Context, uri string) (string, error) {
	if err := n.await(ctx); err != nil {
		return "", err
	}
	return n.Origin.ReadResource(ctx, uri)
}
