package demo

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/liop/liop/shared/env"
	"github.com/liop/liop/shared/identity"
)

// ReadScale reads LIOP_DATASET_SCALE.
func ReadScale(vars *env.Reader) float64 {
	const maxScale = 1000 // a hundred million rows
	return vars.Positive("LIOP_DATASET_SCALE", 1, maxScale)
}

// Main is the whole program of a lone node: it serves as the environment says
// until SIGINT or SIGTERM, and returns the exit status. With the argument
// "health" it asks a node under the same environment for its /health instead.
func (n *Node) Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := n.run(ctx, os.Args[1:]); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (n *Node) run(ctx context.Context, args []string) error {
	options, err := optionsFromEnv()
	switch {
	case err != nil:
		return err
	case len(args) == 0:
		return n.serve(ctx, options)
	case slices.Equal(args, []string{"health"}):
		return probeHealth(ctx, options)
	}
	return fmt.Errorf("unknown arguments %q; give none to serve, or health to check a running node", args)
}

// probeHealth is a container's health check, since the image has no other HTTP client.
func probeHealth(ctx context.Context, options *Options) error {
	host := options.Host
	if !host.IsValid() || host.IsUnspecified() {
		host = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	url := "http://" + netip.AddrPortFrom(host, options.Ports.HTTP).String() + "/health"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	direct := http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{}} // never through HTTP_PROXY
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered with status %d", url, response.StatusCode)
	}
	return nil
}

func (n *Node) serve(ctx context.Context, options *Options) error {
	var err error
	if options.Home, err = identity.Home(); err != nil {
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
		NexusURL:     vars.NexusURL(NexusURL),
		Announce:     readList("LIOP_ANNOUNCE"),
		WAN:          vars.Bool("LIOP_WAN", false),
		AllowedHosts: readList("LIOP_ALLOWED_HOSTS"),
		Scale:        ReadScale(&vars),
		Logger:       env.NewLogger(os.Stderr, vars.LogLevel()),
	}
	return options, vars.Err()
}

// readList reads a variable whose items are parted by commas or spaces.
func readList(name string) []string {
	return strings.Fields(strings.ReplaceAll(os.Getenv(name), ",", " "))
}
