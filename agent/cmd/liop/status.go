package main

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/router"
	"github.com/liop/liop/shared/server"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the mesh's nodes and routes, and what is wrong",
		Example: "  liop status\n  LIOP_NEXUS_URL=http://10.0.0.5:3000 liop status --json",
		Args:    withUsage(cobra.NoArgs),
	}
	asJSON := cmd.Flags().Bool("json", false, "print the report that "+router.StatusTool+" gives")
	return withRouter(cmd, func(routes *router.Router, _ []string) error {
		unreachable := awaitMesh(cmd.Context(), routes)
		status := routes.Status(cmd.Context())
		show, tell := func() error { return sayStatus(cmd, status) }, say
		if *asJSON {
			show, tell = func() error { return sayJSON(cmd, status) }, note
		}
		if err := show(); err != nil {
			return err
		}
		if err := server.CheckEngine(); err != nil {
			tell(cmd, "Problem with serving from this host (the agent needs no engine): %s\n", oneLine(err.Error()))
		}
		nexusURL := os.Getenv("LIOP_NEXUS_URL")
		if nexusURL == "" && !cmd.Flags().Changed("bootstrap") {
			nexusURL = demo.NexusURL
		}
		if unreachable != nil && nexusURL != "" {
			tell(cmd, "Problem with the Nexus: %s\n", oneLine(diagnoseNexus(cmd.Context(), nexusURL)))
		}
		return unreachable
	})
}

// diagnoseNexus says why the mesh cannot be joined through nexusURL, and what to do.
func diagnoseNexus(ctx context.Context, nexusURL string) string {
	const probeTime = 2 * time.Second
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	at, err := url.Parse(nexusURL)
	if err != nil || at.Host == "" {
		return "its address is no URL; set LIOP_NEXUS_URL to one such as " + demo.NexusURL
	}
	port := at.Port()
	if port == "" {
		port = at.Scheme // which the dialer takes for a service's name
	}
	local := at.Hostname() == "localhost" || net.ParseIP(at.Hostname()).IsLoopback()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(at.Hostname(), port))
	switch {
	case err != nil && local:
		return "nothing listens at " + at.Host + "; start a mesh with liop demo, or set LIOP_NEXUS_URL to a running Nexus"
	case err != nil:
		return at.Host + " cannot be reached; check LIOP_NEXUS_URL, that the Nexus runs, and any firewall between"
	}
	conn.Close()
	_, err = mesh.PeerIDAt(ctx, nexusURL)
	switch {
	case err == nil:
		return at.Host + " answers, but its libp2p port does not; open the port that its /health lists, or for the demo in Docker set LIOP_DOCKER_MAP=true"
	case local:
		return "port " + port + " is in use by something that does not answer as a Nexus; stop that program, or run liop demo --free-ports and set LIOP_NEXUS_URL to the address that it prints"
	}
	return at.Host + " does not answer as a Nexus; set LIOP_NEXUS_URL to the Nexus's HTTP address"
}

func sayStatus(cmd *cobra.Command, status router.Status) error {
	columns := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	row := func(kind, name, state, detail string) {
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", kind, oneLine(name), oneLine(state), oneLine(detail))
	}
	for _, bootstrap := range status.Bootstraps {
		state := "unreachable"
		if bootstrap.Connected {
			state = "connected"
		}
		row("bootstrap", bootstrap.Address, state, bootstrap.PeerID)
	}
	for _, node := range status.Nodes {
		row("node", node.Name, string(node.State), node.PeerID)
	}
	for _, route := range status.Routes {
		row("tool", route.Tool, "on", route.Node)
	}
	for _, hidden := range status.Hidden {
		row(hidden.Kind, hidden.Name, "hidden", hidden.Node+": "+hidden.Reason)
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	for _, node := range status.Nodes {
		if node.Problem != "" {
			say(cmd, "%s\n", oneLine("Problem with "+node.Name+": "+node.Problem))
		}
		if node.State != client.Gone && node.TokenVariable != "" && node.Problem != "" && plainWord.MatchString(node.Name) {
			say(cmd, "  Its owner issues a token with: liop token create %s\n", node.Name)
			for _, known := range demo.DataNodes() {
				if known.Name == node.Name && known.Token != "" {
					say(cmd, "  If it is the demo's, set %s=%s\n", node.TokenVariable, known.Token)
				}
			}
		}
	}
	return nil
}
