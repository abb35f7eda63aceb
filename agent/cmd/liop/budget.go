package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/liop/liop/shared/admin"
)

func budgetCommand() *cobra.Command {
	budget := &cobra.Command{
		Use:   "budget [TABLE]",
		Short: "Show what your private tables have spent of their privacy budgets",
		Args:  withUsage(cobra.MaximumNArgs(1)),
		RunE:  withStore(showBudgets),
	}
	budget.AddCommand(&cobra.Command{
		Use:     "add TABLE RHO",
		Short:   "Add to a table's budget: callers can ask more, and learn more about each person",
		Example: "  liop budget add adult 0.5",
		Args:    withUsage(cobra.ExactArgs(2)),
		RunE:    withStore(addBudget),
	}, &cobra.Command{
		Use:   "relearn TABLE",
		Short: "Take a table's columns, roles and size from its rows again; what it has spent stays spent",
		Args:  withUsage(cobra.ExactArgs(1)),
		RunE: withStore(func(cmd *cobra.Command, store *admin.Store, args []string) error {
			if err := store.Relearn(cmd.Context(), args[0]); err != nil {
				return err
			}
			note(cmd, "Restart the table's node, and give --person and --identifier again if it had them.\n")
			return nil
		}),
	})
	return budget
}

func showBudgets(cmd *cobra.Command, store *admin.Store, args []string) error {
	budgets, err := store.Budgets(cmd.Context())
	if err != nil {
		return err
	}
	if len(args) > 0 {
		budgets = slices.DeleteFunc(budgets, func(b admin.Budget) bool { return !slices.Contains(b.Names, args[0]) })
		if len(budgets) == 0 {
			return fmt.Errorf("no private table named %q has been served; `liop budget` lists those that have", args[0])
		}
	}
	if len(budgets) == 0 {
		note(cmd, "No private table has been served yet. To serve one: liop serve FILE\n")
		return nil
	}
	columns := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "TABLE\tSPENT\tBUDGET\tLEFT")
	for _, b := range budgets {
		fmt.Fprintf(columns, "%s\t%.6g\t%.6g\t%.1f%%\n", oneLine(strings.Join(b.Names, ", ")), b.Spent, b.Total, 100*max(0, 1-b.Spent/b.Total))
	}
	return columns.Flush()
}

func addBudget(cmd *cobra.Command, store *admin.Store, args []string) error {
	rho, err := strconv.ParseFloat(args[1], 64)
	if err != nil || !(rho > 0) {
		return fmt.Errorf("%q is not an amount to add; give a ρ above 0, such as 0.5 (a table starts with 1)", args[1])
	}
	if err := store.AddBudget(cmd.Context(), args[0], rho); err != nil {
		return err
	}
	return showBudgets(cmd, store, args[:1])
}
