package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
	"github.com/spf13/cobra"

	"github.com/liop/liop/agent"
	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/bridge"
	"github.com/liop/liop/shared/env"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
	"github.com/liop/liop/shared/table"
)

type serveFlags struct {
	policy, name, listen         string
	identifiers, expose, persons []string
	minGroup                     int
	budget                       float64
	bootstrap                    *[]string
	mesh, public, relay          bool
}

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve SOURCE...",
		Short: "Serve your own tables, on stdio or on a mesh",
		Long: `Serve each CSV or JSON Lines file as the tool analyze_<stem>.

Policies:
  private  The default. Callers get noisy aggregates, paid for from a budget that
           outlives the node (see liop budget). No row enters the engine.
  exact    True aggregates of at least --min-group people. No row enters the engine,
           but a caller who subtracts two answers can learn about one person.
  open     A program reads the rows, and may return any of them that passes the
           PII Shield. For data about nobody.`,
		Example:     "  liop serve adult.csv\n  liop serve randhie.csv --person zper --mesh\n  liop serve penguins.csv --policy open",
		Annotations: serverAnnotations(),
		Args:        withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, sources []string) error {
			for _, name := range []string{"listen", "public", "relay", "bootstrap"} {
				if cmd.Flags().Changed(name) && !flags.mesh {
					return fmt.Errorf("--%s is for a node on a mesh; add --mesh", name)
				}
			}
			if cmd.Flags().Changed("budget") && flags.budget == 0 || cmd.Flags().Changed("min-group") && flags.minGroup == 0 {
				return errors.New("--budget and --min-group must be above 0; leave one out for its default")
			}
			return serve(cmd.Context(), sources, &flags)
		},
	}
	set := cmd.Flags()
	set.StringVar(&flags.policy, "policy", "", "what callers may learn: the `POLICY` private, exact or open (default private)")
	set.StringArrayVar(&flags.identifiers, "identifier", nil, "never show this `COLUMN`, beside those that look personal (repeatable)")
	set.StringArrayVar(&flags.expose, "expose", nil, "treat this `COLUMN` as data, though it looks personal (repeatable)")
	set.StringArrayVar(&flags.persons, "person", nil, "the `COLUMN` that says whose row it is, or - if each row is another person (default: the id that repeats)")
	set.IntVar(&flags.minGroup, "min-group", 0, "under exact, withhold an aggregate of fewer than `N` people (default 10)")
	set.Float64Var(&flags.budget, "budget", 0, "under private, the table's whole budget `RHO`, which is kept (at first 1)")
	set.BoolVar(&flags.mesh, "mesh", false, "join the mesh at LIOP_NEXUS_URL, or the local demo, in place of stdio")
	set.StringVar(&flags.name, "name", "", "the node's `NAME`, which gives its key and LIOP_TOKEN_<NAME> (default: the first table's)")
	set.StringVar(&flags.listen, "listen", "127.0.0.1", "the `ADDRESS` for peers to dial: IP, IP:PORT or a multiaddr")
	set.BoolVar(&flags.public, "public", false, "take calls from any peer, with no token")
	set.BoolVar(&flags.relay, "relay", false, "also take calls through the Nexus, from peers that cannot reach this node")
	flags.bootstrap = bootstrapFlag(cmd)
	return cmd
}

func serve(ctx context.Context, sources []string, flags *serveFlags) error {
	settings, err := agent.ReadSettings(*flags.bootstrap)
	if err != nil {
		return err
	}
	join := settings.MeshOptions()
	join.Relay = flags.relay
	if err := setListeners(join, flags.listen); err != nil {
		return err
	}
	tables, err := loadTables(ctx, sources, flags)
	if err != nil {
		return err
	}
	home, err := identity.Home()
	if err != nil {
		return err
	}
	name := cmp.Or(flags.name, tables[0].name)
	key, err := identity.LoadNode(home, name)
	if err != nil {
		return err
	}

	access := admin.Public()
	if flags.mesh && !flags.public {
		store, err := admin.Open(home)
		if err != nil {
			return err
		}
		defer store.Close()
		if err := remindOfTokens(ctx, store, name, settings.Logger); err != nil {
			return err
		}
		access = store.Access(name)
	}

	node := server.New(name, &server.Options{Key: key, Logger: settings.Logger})
	defer node.Close()
	for _, t := range tables {
		if _, err := node.AddTable(ctx, t.name, t.table, &t.options); err != nil {
			return fmt.Errorf("%s: %w", t.source, err)
		}
	}
	if err := node.EnableBlindAnalyst(); err != nil {
		return err
	}

	debug.FreeOSMemory() // reading a file takes more than holding its table

	if !flags.mesh {
		settings.Logger.Info("serving MCP on stdio", "name", name, "signer", key.ID())
		return bridge.ServeStdio(ctx, node, &bridge.Options{Logger: settings.Logger})
	}
	peer, err := node.JoinMesh(ctx, join, access)
	if err != nil {
		return err
	}
	settings.Logger.Info("serving on the mesh", "name", name, "signer", key.ID(), "public", flags.public,
		"nexus", settings.NexusURL, "addresses", peer.Multiaddrs())
	<-ctx.Done()
	return nil
}

type loadedTable struct {
	source, name string
	table        *table.Table
	options      server.TableOptions
}

// loadTables gives each table the columns that the flags name and it has. One that
// no table has is an error, because a slip of the pen would leave the real column exposed.
func loadTables(ctx context.Context, sources []string, flags *serveFlags) ([]loadedTable, error) {
	policy, err := server.ParsePolicy(flags.policy)
	if err != nil {
		return nil, err
	}
	var tables []loadedTable
	found := map[string]bool{}
	for _, path := range sources {
		t, err := source.Load(ctx, path)
		if err != nil {
			return nil, err
		}
		own := func(columns []string) (present []string) {
			for _, column := range columns {
				top, _, _ := strings.Cut(column, ".") // the server checks the rest of a nested field's path
				if t.Column(column) != nil || t.Column(top) != nil || column == server.EachRow {
					present, found[column] = append(present, column), true
				}
			}
			return present
		}
		options := server.TableOptions{
			Policy: policy, Identifiers: own(flags.identifiers), Expose: own(flags.expose),
			Budget: flags.budget, MinGroup: flags.minGroup, Source: filepath.Base(path),
		}
		if persons := own(flags.persons); len(persons) > 1 {
			return nil, fmt.Errorf("%s: --person names %q; keep the one that says whose row it is", path, persons)
		} else if len(persons) == 1 {
			options.Person = persons[0]
		}
		tables = append(tables, loadedTable{path, source.Name(path), t, options})
	}
	for flag, columns := range map[string][]string{"identifier": flags.identifiers, "expose": flags.expose, "person": flags.persons} {
		for _, column := range columns {
			if !found[column] {
				return nil, fmt.Errorf("--%s %q names no column of %s; spell it as the file does", flag, column, strings.Join(sources, " or "))
			}
		}
	}
	return tables, nil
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
