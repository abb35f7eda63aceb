package main

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/liop/liop/shared/admin"
)

const (
	auditPage   = 1000
	followEvery = 250 * time.Millisecond
)

type auditFlags struct {
	node         string
	last         int
	follow, json bool
}

func auditCommand() *cobra.Command {
	var flags auditFlags
	cmd := &cobra.Command{
		Use:         "audit",
		Short:       "Show what your nodes were asked, and what they released",
		Example:     "  liop audit\n  liop audit --follow\n  liop audit --json > audit.jsonl\n  liop audit verify",
		Args:        withUsage(cobra.NoArgs),
		Annotations: serverAnnotations(),
		RunE:        withStore(flags.list),
	}
	set := cmd.Flags()
	set.StringVar(&flags.node, "node", "", "only the calls to the node of this `NAME`")
	set.IntVarP(&flags.last, "last", "n", 0, "only the last `N` calls, up to 1000 (default: 20, or all with --json)")
	set.BoolVarP(&flags.follow, "follow", "f", false, "go on showing calls as they come")
	set.BoolVar(&flags.json, "json", false, "export whole entries as JSON Lines")
	cmd.AddCommand(&cobra.Command{
		Use:   "verify",
		Short: "Check the audit log's hash chain",
		Args:  withUsage(cobra.NoArgs),
		RunE:  withStore(verifyAudit),
	})
	return cmd
}

func (f *auditFlags) list(cmd *cobra.Command, store *admin.Store, _ []string) error {
	if f.last < 0 || f.last > auditPage {
		return errors.New("--last takes 1 to 1000; for every entry, use --json without it")
	}
	query := admin.AuditQuery{Node: f.node, Limit: auditPage}
	if f.last > 0 {
		query.Limit, query.Newest = f.last, true
	} else if !f.json {
		query.Limit, query.Newest = 20, true
	}
	for {
		entries, err := store.Audit(cmd.Context(), query)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := f.show(cmd, entry); err != nil {
				return err
			}
			query.After = entry.Seq
		}
		query.Limit, query.Newest = auditPage, false
		switch {
		case len(entries) == auditPage:
		case f.follow:
			time.Sleep(followEvery)
		case query.After == 0:
			note(cmd, "No call has been logged yet.\n")
			return nil
		default:
			return nil
		}
	}
}

func (f *auditFlags) show(cmd *cobra.Command, e admin.Entry) error {
	if f.json {
		line, err := json.Marshal(e)
		if err != nil {
			return err
		}
		return sayExactly(cmd, string(line))
	}
	say(cmd, "#%d  %s  %s  %s  by %s  %s", e.Seq, e.Time.Local().Format(time.DateTime), excerpt(e.Node), excerpt(e.Tool), excerpt(e.Caller), excerpt(e.Outcome))
	if e.Total > 0 {
		say(cmd, "  cost %.2g, spent %.4g of %.4g", e.Cost, e.Spent, e.Total)
	}
	say(cmd, "\n")
	for _, part := range [][2]string{{"program", e.Program}, {"params", e.Params}, {"released", e.Released}} {
		if part[1] != "" && part != [2]string{"params", "{}"} {
			say(cmd, "    %-9s %s\n", part[0], excerpt(part[1]))
		}
	}
	return nil
}

// excerpt is the start of a text, safe for one line of a terminal.
func excerpt(text string) string {
	const width = 160
	runes := []rune(oneLine(text))
	if len(runes) > width {
		return string(runes[:width]) + "…"
	}
	return string(runes)
}

func verifyAudit(cmd *cobra.Command, store *admin.Store, _ []string) error {
	chain, err := store.VerifyAudit(cmd.Context())
	if err != nil {
		return err
	}
	if chain.Entries == 0 {
		say(cmd, "The audit log is empty.\n")
		return nil
	}
	last := chain.Pruned + chain.Entries
	say(cmd, "The chain is intact from entry %d to entry %d.\nHash of entry %d: %s\n", chain.Pruned+1, last, last, chain.Head)
	note(cmd, "Whoever can write the state file can still drop entries from either end, or rewrite the whole chain.\n"+
		"Keep this hash somewhere else, and compare it later with the one in `liop audit --json`.\n")
	return nil
}
