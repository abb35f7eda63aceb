package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/liop/liop/agent"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/router"
)

// withRouter makes cmd a command that joins the mesh for one piece of work. It
// does so under a key of its own, so that it never disturbs a running agent.
func withRouter(cmd *cobra.Command, run func(routes *router.Router, args []string) error) *cobra.Command {
	bootstrap := bootstrapFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		settings, err := agent.ReadSettings(*bootstrap)
		if err != nil {
			return err
		}
		settings.Logger = onlyWhenDebugging(cmd.Context(), settings.Logger)
		routes := router.New(settings.RouterOptions())
		defer routes.Close()
		return run(routes, args)
	}
	return cmd
}

// onlyWhenDebugging is for commands whose output and errors already say what the log would.
func onlyWhenDebugging(ctx context.Context, log *slog.Logger) *slog.Logger {
	if log.Enabled(ctx, slog.LevelDebug) {
		return log
	}
	return slog.New(slog.DiscardHandler)
}

func awaitMesh(ctx context.Context, routes *router.Router) error {
	if err := routes.AwaitDiscovery(ctx); err != nil {
		return fmt.Errorf("%w\nStart a local mesh with liop demo, or set LIOP_NEXUS_URL", err)
	}
	return nil
}

// awaitTool gives a node that has only just started some time to appear. It
// returns the zero Tool if none does; calling it then says what is on offer.
func awaitTool(ctx context.Context, routes *router.Router, name string, limit time.Duration) protocol.Tool {
	const poll = 20 * time.Millisecond
	for end := time.Now().Add(limit); ; time.Sleep(poll) {
		tools := routes.Catalog(ctx).Tools
		if i := slices.IndexFunc(tools, func(t protocol.Tool) bool { return t.Name == name }); i >= 0 {
			return tools[i]
		}
		if ctx.Err() != nil || time.Now().After(end) {
			return protocol.Tool{}
		}
	}
}

// payloadOf takes a file for JavaScript, unless it is a WebAssembly module.
func payloadOf(file []byte) string {
	if bytes.HasPrefix(file, []byte("\x00asm")) {
		return protocol.ModulePayload(file)
	}
	return string(file)
}

func logicArguments(program string, params json.RawMessage) json.RawMessage {
	arguments, _ := json.Marshal(protocol.LogicArguments{Payload: program, Params: params}) // params is checked JSON
	return arguments
}

func callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call TOOL FILE",
		Short: "Run a program on a tool of the mesh, and print the verified result",
		Long: `Run the JavaScript or WASI module in FILE (- for standard input) with a logic
tool. For any other tool, FILE holds the arguments as a JSON object. A refusal exits with 1.`,
		Example: "  echo 'return env.records.length' | liop call Analyze_HFT_Market_Data -",
		Args:    withUsage(cobra.ExactArgs(2)),
	}
	paramsText := cmd.Flags().String("params", "", "a `JSON` object that the program reads as env.params")
	asJSON := cmd.Flags().Bool("json", false, "print the whole result object, which liop verify can check")

	return withRouter(cmd, func(routes *router.Router, args []string) error {
		ctx, name := cmd.Context(), args[0]
		params, err := jsonObject("--params", *paramsText)
		if err != nil {
			return err
		}
		input, err := readInput(cmd, args[1])
		if err != nil {
			return err
		}
		if err := awaitMesh(ctx, routes); err != nil {
			return err
		}
		call := protocol.Call{Tool: name}
		tool := awaitTool(ctx, routes, name, time.Second)
		switch {
		case tool.Logic || tool.Name == "":
			call.Arguments = logicArguments(payloadOf(input), params)
		case params != nil:
			return fmt.Errorf("%s runs no program, so it takes no --params; put its arguments in FILE", name)
		default:
			if call.Arguments, err = jsonObject("the arguments of "+name, string(input)); err != nil {
				return err
			}
		}
		result, err := routes.CallTool(ctx, call)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return sayExactly(cmd, result.Text)
		case !tool.Logic:
			say(cmd, "%s\n", indented([]byte(result.Text)))
			return nil
		}
		return sayAnswer(cmd, result.Text)
	})
}

func sayAnswer(cmd *cobra.Command, text string) error {
	var answer protocol.Answer
	if err := json.Unmarshal([]byte(text), &answer); err != nil {
		return errors.New("the node's answer has an unknown form; see it with --json")
	}
	say(cmd, "%s\n", indented(answer.Result))
	for _, remark := range answer.Notes {
		note(cmd, "Note: %s\n", oneLine(remark))
	}
	if answer.Accuracy != nil {
		note(cmd, "Accuracy: %s\n", indented(answer.Accuracy))
	}
	if answer.Budget != nil {
		note(cmd, "Budget: %s\n", oneLine(string(answer.Budget)))
	}
	return nil
}

func toolsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tools", Short: "List the tools that the agent would offer", Args: withUsage(cobra.NoArgs)}
	asJSON := cmd.Flags().Bool("json", false, "print the tools as JSON, with their schemas")
	return withRouter(cmd, func(routes *router.Router, _ []string) error {
		if err := awaitMesh(cmd.Context(), routes); err != nil {
			return err
		}
		tools := routes.Catalog(cmd.Context()).Tools
		if *asJSON {
			return sayJSON(cmd, tools)
		}
		for _, tool := range tools {
			// Indented, a description cannot pass for another tool.
			say(cmd, "%s\n    %s\n\n", tool.Name, strings.ReplaceAll(strings.TrimSpace(tool.Description), "\n", "\n    "))
		}
		return nil
	})
}
