// Liop is the desktop agent, and the command with which to serve tables, call
// them and check their answers. Run `liop help`, or read docs/agent.md.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/liop/liop/agent"
	"github.com/liop/liop/shared/protocol"
)

// stopTime bounds the way out after a signal. Desktop clients kill a server
// after 2 s; a mesh node has no such client, and first finishes its calls.
func stopTime(args []string) time.Duration {
	if slices.Contains(args, "--mesh") {
		return 8 * time.Second
	}
	return 1500 * time.Millisecond
}

func main() {
	os.Exit(run())
}

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	root := rootCommand()
	command, _, _ := root.Find(os.Args[1:])
	done := make(chan error, 1)
	go func() { done <- root.ExecuteContext(ctx) }()

	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(stopTime(os.Args)): // such as a read of the terminal, which nothing interrupts
			err = ctx.Err()
		}
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() == nil:
		fmt.Fprintln(os.Stderr, "liop:", printable(err.Error()))
	case command.Annotations[endsBySignal] != "":
		return 0
	}
	return 1
}

// endsBySignal marks a server, for which a signal is the ordinary way to stop, even while it starts.
const endsBySignal = "endsBySignal"

func serverAnnotations() map[string]string { return map[string]string{endsBySignal: "true"} }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "liop [MULTIADDR...]",
		Short: "Send an assistant's logic to the data, and get a verified result back",
		Long: `With no command, liop is the agent: an MCP server on stdio that offers the tools
of a mesh. It joins the peers given as arguments, or the Nexus at LIOP_NEXUS_URL,
or else the local demo. To see it work, run: liop demo`,
		Version:                    protocol.Version,
		Annotations:                serverAnnotations(),
		SilenceUsage:               true,
		SilenceErrors:              true,
		SuggestionsMinimumDistance: 2,
		Args:                       multiaddrsOnly,
		RunE: func(cmd *cobra.Command, bootstrap []string) error {
			settings, err := agent.ReadSettings(bootstrap)
			if err != nil {
				return err
			}
			return agent.Run(cmd.Context(), settings)
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.AddCommand(demoCommand(), serveCommand(), inspectCommand(), callCommand(), toolsCommand(), statusCommand(), verifyCommand(), tokenCommand(), budgetCommand(), auditCommand())
	root.AddCommand(installCommand())
	root.InitDefaultCompletionCmd()
	addHelp(root)
	return root
}

// multiaddrsOnly tells a mistyped command from a peer's address.
func multiaddrsOnly(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "/") {
		return nil
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
	}
	return fmt.Errorf("unknown command %q; see liop --help", args[0])
}

// withUsage adds the command's usage line to a complaint about its arguments.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
		}
		return nil
	}
}

func bootstrapFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringArray("bootstrap", nil, "join the mesh through the peer at this `MULTIADDR` (repeatable)")
}
