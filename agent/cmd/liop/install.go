package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/liop/liop/agent"
	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/server"
)

func installCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "install claude|claude-code|cursor",
		Short: "Add LIOP to an assistant's configuration",
		Long: `Add the agent to the client's configuration as "liop", with this shell's LIOP_NEXUS_URL
and LIOP_TOKEN_<NAME> variables, or else for the local demo. With --serve, add a server
for your own table as "liop-<table>"; it takes the flags for tables that liop serve does.
Everything else in the file stays, and the old file is kept beside it.`,
		Example:   "  liop install claude\n  liop install cursor --print\n  liop install claude-code --serve visits.csv --person patient",
		ValidArgs: []string{"claude", "claude-code", "cursor"},
		Args:      withUsage(cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs)),
	}
	onlyPrint := cmd.Flags().Bool("print", false, "show the entry, and leave the client's file alone")
	source := cmd.Flags().String("serve", "", "serve the table in this `FILE` to the client")
	file := cmd.Flags().String("file", "", "the `PATH` of the client's configuration, if it is not in the usual place")
	flags := addTableFlags(new(cobra.Command)) // without --config, whose variables the client would lack
	cmd.Flags().AddFlagSet(flags.set)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if *file == "" {
			if *file, err = clientConfigPath(args[0]); err != nil {
				return err
			}
		}
		var start launch
		switch given := givenFlags(flags.set); {
		case cmd.Flags().Changed("serve"):
			start, err = tableLaunch(cmd, *source, flags, *onlyPrint)
		case len(given) > 0:
			err = fmt.Errorf("%s is for your own table; add --serve FILE", given[0])
		default:
			start, err = agentLaunch()
		}
		if err != nil {
			return err
		}
		if !*onlyPrint {
			return install(cmd, start, *file)
		}
		text, _, err := start.addTo(nil)
		if err != nil {
			return err
		}
		note(cmd, "Add this to %s:\n", *file)
		return sayExactly(cmd, strings.TrimSpace(string(text)))
	}
	return cmd
}

func clientConfigPath(client string) (string, error) {
	if client == "claude" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "Claude", "claude_desktop_config.json"), err
	}
	home, err := os.UserHomeDir()
	if client == "cursor" {
		return filepath.Join(home, ".cursor", "mcp.json"), err
	}
	return filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), home), ".claude.json"), err
}

// givenFlags returns the arguments that would set the same flags again.
func givenFlags(set *pflag.FlagSet) (args []string) {
	set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name+"="+value)
		}
	})
	return args
}

// agentLaunch joins the mesh that this shell would, with the same tokens.
func agentLaunch() (launch, error) {
	settings, err := agent.ReadSettings(nil)
	if err != nil {
		return launch{}, err
	}
	home, err := identity.Home()
	if err != nil {
		return launch{}, err
	}
	variables := map[string]string{"LIOP_NEXUS_URL": settings.NexusURL}
	for _, node := range demo.DataNodes() {
		if node.Token != "" && settings.NexusURL == demo.NexusURL {
			variables[admin.TokenVariable(node.Name)] = node.Token
		}
	}
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "LIOP_TOKEN_") && value != "" {
			variables[name] = value
		}
	}
	return newLaunch(home, variables)
}

// tableLaunch meets here, where the owner can read them, the errors that the client would bury in a log.
func tableLaunch(cmd *cobra.Command, source string, flags *tableFlags, quiet bool) (launch, error) {
	if source == "" || (location{text: source}).isURL() {
		return launch{}, errors.New("--serve takes a file; for a database, run liop serve --mesh and install the agent")
	}
	source, err := filepath.Abs(source)
	if err != nil {
		return launch{}, err
	}
	specs, err := flags.specs(cmd, []string{source})
	if err != nil {
		return launch{}, err
	}
	settings, err := agent.ReadSettings(nil)
	if err != nil {
		return launch{}, err
	}
	tables, err := openTables(cmd.Context(), specs, flags, settings.Logger)
	defer closeTables(tables)
	if err != nil {
		return launch{}, err
	}
	engine, err := server.FetchEngine(cmd.Context())
	if err != nil {
		return launch{}, err
	}
	inspection, err := tables[0].inspect(cmd.Context(), settings.Logger)
	if err != nil {
		return launch{}, err
	}
	if !quiet {
		if err := sayInspection(cmd, tables[0], inspection); err != nil {
			return launch{}, err
		}
		say(cmd, "\n")
	}
	home, err := identity.Home()
	if err != nil {
		return launch{}, err
	}
	start, err := newLaunch(home, map[string]string{"LIOP_ENGINE_WASM": engine})
	start.name += "-" + strings.ToLower(admin.Slug(specs[0].name))
	start.args = append([]string{"serve", source}, givenFlags(flags.set)...)
	return start, err
}
