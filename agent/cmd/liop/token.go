package main

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/identity"
)

func tokenCommand() *cobra.Command {
	create := &cobra.Command{
		Use:     "create NODE",
		Short:   "Issue a token for one of your nodes, and print the variable that a caller sets",
		Example: "  export $(liop token create adult)",
		Args:    withUsage(cobra.ExactArgs(1)),
		RunE:    withStore(createToken),
	}
	create.Flags().String("label", "", "who or what the token is for")

	token := &cobra.Command{
		Use:   "token",
		Short: "Say who may call your nodes",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	token.AddCommand(create, &cobra.Command{
		Use:   "list [NODE]",
		Short: "List tokens, without their secrets",
		Args:  withUsage(cobra.MaximumNArgs(1)),
		RunE:  withStore(listTokens),
	}, &cobra.Command{
		Use:   "revoke ID",
		Short: "Stop a token from working, at once",
		Args:  withUsage(cobra.ExactArgs(1)),
		RunE:  withStore(revokeToken),
	})
	return token
}

func withStore(run func(*cobra.Command, *admin.Store, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		home, err := identity.Home()
		if err != nil {
			return err
		}
		store, err := admin.Open(home)
		if err != nil {
			return err
		}
		defer store.Close()
		return run(cmd, store, args)
	}
}

func createToken(cmd *cobra.Command, store *admin.Store, args []string) error {
	label, err := cmd.Flags().GetString("label")
	if err != nil {
		return err
	}
	secret, token, err := store.CreateToken(cmd.Context(), args[0], label)
	if err != nil {
		return err
	}
	say(cmd, "%s=%s\n", admin.TokenVariable(args[0]), secret)
	note(cmd, "Set this variable where the caller's agent runs. It cannot be shown again.\nTo revoke it: liop token revoke %s\n", token.ID)
	return nil
}

func listTokens(cmd *cobra.Command, store *admin.Store, args []string) error {
	node := ""
	if len(args) > 0 {
		node = args[0]
	}
	tokens, err := store.Tokens(cmd.Context(), node)
	if err != nil {
		return err
	}
	if len(tokens) == 0 {
		note(cmd, "No tokens. To issue one: liop token create NODE\n")
		return nil
	}
	columns := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "ID\tNODE\tCREATED\tSTATE\tLABEL")
	for _, token := range tokens {
		state := "active"
		if !token.Revoked.IsZero() {
			state = "revoked"
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\n", token.ID, oneLine(token.Node), token.Created.UTC().Format(time.RFC3339), state, oneLine(token.Label))
	}
	return columns.Flush()
}

func revokeToken(cmd *cobra.Command, store *admin.Store, args []string) error {
	if err := store.RevokeToken(cmd.Context(), args[0]); err != nil {
		return err
	}
	say(cmd, "Revoked %s.\n", args[0])
	return nil
}
