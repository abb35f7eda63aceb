package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/liop/liop/agent"
	"github.com/liop/liop/shared/server"
)

func inspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect SOURCE...",
		Short: "Show a table's columns and roles, and what a caller would get",
		Long: `Show what liop serve would do with the same sources and flags, or the same --config.
It spends no budget and changes nothing.`,
		Example: "  liop inspect adult.csv\n  liop inspect visits.parquet --person patient --policy exact",
	}
	flags := addTableFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, sources []string) error {
		specs, err := flags.specs(cmd, sources)
		if err != nil {
			return err
		}
		settings, err := agent.ReadSettings(nil)
		if err != nil {
			return err
		}
		tables, err := openTables(cmd.Context(), specs, flags, settings.Logger)
		defer closeTables(tables)
		if err != nil {
			return err
		}
		for i, t := range tables {
			inspection, err := t.inspect(cmd.Context(), settings.Logger)
			if err != nil {
				return err
			}
			if i > 0 {
				say(cmd, "\n")
			}
			if err := sayInspection(cmd, t, inspection); err != nil {
				return err
			}
		}
		return nil
	}
	return cmd
}

func sayInspection(cmd *cobra.Command, t *openTable, in *server.Inspection) error {
	from := t.source.String()
	if t.rows != nil {
		from += fmt.Sprintf(", %d rows", t.rows.Len())
	}
	say(cmd, "%s (%s) would be the tool %s\n\n", oneLine(t.name), oneLine(from), in.Tool)
	columns := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "COLUMN\tTYPE\tROLE\tWHY")
	for _, c := range in.Columns {
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", oneLine(c.Path), c.Type, c.Role, c.Why)
	}
	if err := columns.Flush(); err != nil {
		return err
	}

	say(cmd, "\nUnder the %s policy:\n", in.Policy)
	switch in.Policy {
	case server.Open:
		say(cmd, "  A caller can read every row, and every column but the identifiers. It is for data about nobody.\n")
	case server.Exact:
		say(cmd, "  People             %.0f\n  Margin on a count  none\n  Smallest group     %.0f people\n  Questions          any number\n", in.People, in.SmallestGroup)
	default:
		say(cmd, "  People             about %.0f, with noise\n  Margin on a count  ±%.0f, 95%% of the time\n  Smallest group     about %.0f people\n", in.People, in.Margin, in.SmallestGroup)
		say(cmd, "  Questions          about %d new ones, from ρ = %.4g left of %.4g; a repeat is free\n", in.Questions, in.Left, in.Budget)
	}
	for _, remark := range in.Notes {
		say(cmd, "Note: %s\n", oneLine(remark))
	}
	return nil
}
