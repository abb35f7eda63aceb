package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"regexp"
	"runtime/debug"
	"slices"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/spf13/cobra"

	"github.com/liop/liop/agent"
	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/env"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/server"
)

type serveFlags struct {
	name, listen        string
	console             string
	tables              *tableFlags
	bootstrap           *[]string
	mesh, public, relay bool
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve SOURCE...",
		Short: "Serve your own tables, on stdio or on a mesh",
		Long: `Serve each source as the tool analyze_<name>. A source is a CSV, TSV, JSON, JSON Lines,
Parquet or xlsx file, which is reloaded when it changes, or the URL of a table:
  postgres://USER@HOST/DATABASE?table=NAME
  trino://USER@HOST:PORT/CATALOG/SCHEMA?table=NAME

Policies:
  private  The default. Callers get noisy aggregates, paid for from a budget that
           outlives the node (see liop budget). No row enters the engine.
  exact    True aggregates of at least --min-group people. No row enters the engine,
           but a caller who subtracts two answers can learn about one person.
  open     A program reads the rows, and may return any of them that passes the
           PII Shield. For data about nobody.`,
		Example:     "  liop serve adult.csv\n  liop serve randhie.csv --person zper --mesh\n  liop serve penguins.csv --policy open\n  liop serve --config liop.yaml",
		Annotations: serverAnnotations(),
		RunE: func(cmd *cobra.Command, sources []string) error {
			for _, name := range []string{"listen", "public", "relay", "bootstrap"} {
				if cmd.Flags().Changed(name) && !flags.mesh {
					return fmt.Errorf("--%s is for a node on a mesh; add --mesh", name)
				}
			}
			specs, err := flags.tables.specs(cmd, sources)
			if err != nil {
				return err
			}
			return serve(cmd.Context(), specs, &flags)
		},
	}
	set := cmd.Flags()
	flags.tables = addTableFlags(cmd)
	set.BoolVar(&flags.mesh, "mesh", false, "join the mesh at LIOP_NEXUS_URL, or the local demo, in place of stdio")
	set.StringVar(&flags.name, "name", "", "the node's `NAME`, which gives its key and LIOP_TOKEN_<NAME> (default: the first table's)")
	set.StringVar(&flags.listen, "listen", "127.0.0.1", "the `ADDRESS` for peers to dial: IP, IP:PORT or a multiaddr")
	set.BoolVar(&flags.public, "public", false, "take calls from any peer, with no token")
	set.BoolVar(&flags.relay, "relay", false, "also take calls through the Nexus, from peers that cannot reach this node")
	set.StringVar(&flags.console, "console", "", "serve the owner's page and /metrics at a loopback `ADDRESS`, such as 127.0.0.1:13100")
	flags.bootstrap = bootstrapFlag(cmd)
	return cmd
}

func serve(ctx context.Context, specs []tableSpec, flags *serveFlags) error {
	settings, err := agent.ReadSettings(*flags.bootstrap)
	if err != nil {
		return err
	}
	join := settings.MeshOptions()
	join.Relay = flags.relay
	if err := setListeners(join, flags.listen); err != nil {
		return err
	}
	home, err := identity.Home()
	if err != nil {
		return err
	}
	name := cmp.Or(flags.name, specs[0].name)
	key, err := identity.LoadNode(home, name)
	if err != nil {
		return err
	}

	store, err := admin.Open(home)
	if err != nil {
		return err
	}
	defer store.Close()
	access := admin.Public()
	if flags.mesh && !flags.public {
		if err := remindOfTokens(ctx, store, name, settings.Logger); err != nil {
			return err
		}
		access = store.Access(name)
	}

	node := server.New(name, &server.Options{Key: key, Store: store, Logger: settings.Logger})
	defer node.Close()
	if err := node.EnableBlindAnalyst(); err != nil {
		return err
	}
	if flags.console != "" {
		stopConsole, err := serveConsole(flags.console, node, settings.Logger)
		if err != nil {
			return err
		}
		defer stopConsole()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	load := func(ctx context.Context) error { return addTables(ctx, node, specs, flags.tables, settings.Logger) }

	if !flags.mesh {
		settings.Logger.Info("serving MCP on stdio", "name", name, "signer", key.ID())
		return serveWhileLoading(ctx, node, load, settings.Logger)
	}
	// A signal stops a load, but once they are loaded the tables outlast the calls in flight.
	tables, dropTables := context.WithCancel(context.WithoutCancel(ctx))
	defer dropTables()
	keepTables := context.AfterFunc(ctx, dropTables)
	if err := load(tables); err != nil {
		return err
	}
	keepTables()
	peer, err := node.JoinMesh(ctx, join, access)
	if err != nil {
		return err
	}
	settings.Logger.Info("serving on the mesh", "name", name, "signer", key.ID(), "public", flags.public,
		"nexus", settings.NexusURL, "addresses", peer.Multiaddrs())
	<-ctx.Done()
	return node.Close()
}

// addTables gives node its tables, and keeps them current and connected until ctx ends.
func addTables(ctx context.Context, node *server.Server, specs []tableSpec, flags *tableFlags, log *slog.Logger) error {
	tables, err := openTables(ctx, specs, flags, log)
	context.AfterFunc(ctx, func() { closeTables(tables) })
	if err != nil {
		return err
	}
	for _, t := range tables {
		dataset, err := t.addTo(ctx, node, log)
		if err != nil {
			return err
		}
		if t.rows != nil {
			t.rows = nil // so that a reload frees them
			go watchFile(ctx, t.source.text, t.stamp, func(version stamp) { t.reload(ctx, dataset, version, log) })
		}
	}
	debug.FreeOSMemory() // reading a file takes more than holding its table
	return nil
}

// setListeners puts libp2p at address, and gRPC on the same host.
func setListeners(join *mesh.Options, address string) error {
	listen, err := ma.NewMultiaddr(address)
	if ip, ipErr := netip.ParseAddr(address); ipErr == nil {
		address = netip.AddrPortFrom(ip, 0).String()
	}
	if endpoint, endpointErr := netip.ParseAddrPort(address); endpointErr == nil {
		listen, err = manet.FromNetAddr(net.TCPAddrFromAddrPort(endpoint))
	}
	var ip net.IP
	if err == nil {
		ip, err = manet.ToIP(listen)
	}
	if err != nil {
		return fmt.Errorf("--listen %q is not an address; write 0.0.0.0, 0.0.0.0:4001 or /ip4/0.0.0.0/tcp/4001", address)
	}
	// A free port by default, so that several nodes share a host: the manifest tells callers which.
	var vars env.Reader
	join.Listen = []string{listen.String()}
	join.GRPCAddr = (&net.TCPAddr{IP: ip, Port: int(vars.Port("LIOP_GRPC_PORT", 0))}).String()
	return vars.Err()
}

var plainWord = regexp.MustCompile(`^\w[\w.-]*$`)

func remindOfTokens(ctx context.Context, store *admin.Store, name string, log *slog.Logger) error {
	tokens, err := store.Tokens(ctx, name)
	if err != nil || slices.ContainsFunc(tokens, func(t admin.Token) bool { return t.Revoked.IsZero() }) {
		return err
	}
	if !plainWord.MatchString(name) {
		name = admin.Slug(name) // means the same node, and needs no quotes in any shell
	}
	log.Warn("nobody can call this node yet; to issue a token, run: liop token create " + name)
	return nil
}
