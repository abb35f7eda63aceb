package main

import (
	"strings"

	"github.com/spf13/cobra"
)

// examples are for the commands that bring none of their own. One that has none here shows its parent's.
var examples = map[string]string{
	"liop":                "  liop demo\n  liop install claude --serve adult.csv\n  LIOP_NEXUS_URL=http://10.0.0.5:3000 liop",
	"liop demo":           "  liop demo\n  liop demo --once --free-ports",
	"liop tools":          "  liop tools --json",
	"liop token":          "  export $(liop token create adult)\n  liop token list",
	"liop token list":     "  liop token list adult",
	"liop token revoke":   "  liop token list    # shows each ID\n  liop token revoke ID",
	"liop budget":         "  liop budget\n  liop budget adult",
	"liop budget relearn": "  liop budget relearn adult",
	"liop completion":     "  source <(liop completion bash)\n  liop completion fish > ~/.config/fish/completions/liop.fish",
}

// flagChoices are the flags that take one of a few words.
var flagChoices = map[string][]string{
	"policy": {"private", "exact", "open"},
	"dates":  {"day-first", "month-first"},
}

// addHelp gives cmd and the commands under it their examples and completions,
// none of which asks the mesh.
func addHelp(cmd *cobra.Command) {
	if cmd.Example == "" {
		cmd.Example = examples[cmd.CommandPath()]
	}
	if cmd.Example == "" && cmd.HasParent() {
		cmd.Example = cmd.Parent().Example
	}
	for name, choices := range flagChoices {
		// It fails only for a command without that flag.
		_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
	}
	if cmd.ValidArgs == nil && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeFiles
	}
	for _, sub := range cmd.Commands() {
		addHelp(sub)
	}
}

// completeFiles has the shell offer files where the usage line asks for one.
func completeFiles(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	wanted := strings.Fields(cmd.Use)[1:]
	if strings.HasSuffix(cmd.Use, "SOURCE...") || len(args) < len(wanted) && strings.Contains(wanted[len(args)], "FILE") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return nil, cobra.ShellCompDirectiveNoFileComp
}
