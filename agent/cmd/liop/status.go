package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/liop/liop/shared/router"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the mesh's nodes and routes, and what is wrong", Args: withUsage(cobra.NoArgs)}
	asJSON := cmd.Flags().Bool("json", false, "print the report that "+router.StatusTool+" gives")
	return withRouter(cmd, func(routes *router.Router, _ []string) error {
		unreachable := awaitMesh(cmd.Context(), routes)
		status := routes.Status(cmd.Context())
		show := func() error { return sayStatus(cmd, status) }
		if *asJSON {
			show = func() error { return sayJSON(cmd, status) }
		}
		if err := show(); err != nil {
			return err
		}
		return unreachable
	})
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
	}
	return nil
}
