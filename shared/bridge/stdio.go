package bridge

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/liop/liop/shared/protocol"
)

// Desktop clients kill a server that is still there 2 s after they closed its input.
const (
	finishTime = time.Second            // for requests in flight to finish
	cancelTime = 200 * time.Millisecond // for cancelled requests to say so
)

// Options adjust [ServeStdio]. The zero value uses the process's standard streams and logs nothing.
type Options struct {
	In     io.Reader
	Out    io.Writer
	Logger *slog.Logger
}

// ServeStdio serves one MCP client, one JSON-RPC message a line, and returns nil
// when the input or ctx ends. If service is a [protocol.Origin], every receipt
// is verified before its answer is passed on.
//
// A bad line gets an error, and the session goes on. At the end of the input,
// requests in flight have a second to finish. When ctx ends they are cancelled
// at once, and a read of In that is under way is abandoned.
func ServeStdio(ctx context.Context, service protocol.Service, options *Options) error {
	o := *cmp.Or(options, &Options{})
	life, cancel := context.WithCancel(ctx)
	defer cancel()

	b := newBridge(life, service, cmp.Or(o.Logger, slog.New(slog.DiscardHandler)))
	link := newLink(b, cmp.Or[io.Reader](o.In, os.Stdin), cmp.Or[io.Writer](o.Out, os.Stdout))
	defer link.shut()
	go link.runSessions()
	go link.pump()

	var err error
	select {
	case err = <-link.ended:
		link.pending.wait(life, finishTime)
	case <-ctx.Done():
	}
	cancel()
	link.pending.wait(context.WithoutCancel(ctx), cancelTime)
	return err
}
