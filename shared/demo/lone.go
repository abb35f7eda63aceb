package demo

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"syscall"

	"github.com/liop/liop/shared/env"
	"github.com/liop/liop/shared/identity"
)

// ReadScale reads LIOP_DATASET_SCALE.
func ReadScale(vars *env.Reader) float64 {
	const maxScale = 1000 // a hundred million rows
	return vars.Positive("LIOP_DATASET_SCALE", 1, maxScale)
}

// Main is the whole program of a lone node: it serves as the environment says
// until SIGINT or SIGTERM, and returns the exit status.
func (n *Node) Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := n.run(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (n *Node) run(ctx context.Context) error {
	options, err := optionsFromEnv()
	if err != nil {
		return err
	}
	running, err := n.Start(ctx, options)
	if errors.Is(err, ErrPortInUse) {
		return fmt.Errorf("%w; choose another with LIOP_HTTP_PORT, LIOP_LIBP2P_PORT or LIOP_GRPC_PORT", err)
	}
	if err != nil {
		return err
	}
	defer running.Close()
	options.Logger.Info(n.Name+" is up", "health", running.URL+"/health", "peer", running.PeerID)
	<-ctx.Done()
	return nil
}

func optionsFromEnv() (*Options, error) {
	var vars env.Reader
	options := &Options{
		Host: vars.IP("LIOP_LISTEN_HOST", netip.Addr{}),
		Ports: Ports{
			HTTP:   vars.Port("LIOP_HTTP_PORT", 3000),
			Libp2p: vars.Port("LIOP_LIBP2P_PORT", 4000),
			GRPC:   vars.Port("LIOP_GRPC_PORT", 50051),
		},
		NexusURL: vars.NexusURL(NexusURL),
		Scale:    ReadScale(&vars),
		Logger:   env.NewLogger(os.Stderr, vars.LogLevel()),
	}
	err := vars.Err()
	if err == nil {
		options.Home, err = identity.Home()
	}
	return options, err
}
