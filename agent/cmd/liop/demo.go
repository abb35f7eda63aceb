package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/liop/liop/agent"
	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/demo"
	"github.com/liop/liop/shared/env"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/router"
)

type question struct {
	node          *demo.Node
	text, program string
}

var demoQuestions = []question{
	{demo.Vault, "Do smokers have a higher risk score?", `const mean = rows => rows.reduce((sum, r) => sum + r.riskScore, 0) / rows.length;
return {
  smokers: +mean(env.records.filter(r => r.smoker)).toFixed(3),
  others: +mean(env.records.filter(r => !r.smoker)).toFixed(3),
};`},
	{demo.Bank, "How many accounts of each type are overdrawn?", `const overdrawn = {};
for (const r of env.records) if (r.balance < 0) overdrawn[r.accountType] = (overdrawn[r.accountType] ?? 0) + 1;
return overdrawn;`},
	{demo.Oracle, "What is the last price of each ticker?", `const last = {};
for (const r of env.records) last[r.ticker] = r.price;
return last;`},
}

var demoExtraction = question{demo.Vault, "And what is the first patient's diagnosis?", `return env.records[0].condition;`}

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a mesh of four nodes with synthetic data, and ask it some questions",
		Args:  withUsage(cobra.NoArgs),
	}
	once := cmd.Flags().Bool("once", false, "exit after the questions")
	freePorts := cmd.Flags().Bool("free-ports", false, "take any free ports in place of 13000 to 13031")
	cmd.Annotations = serverAnnotations()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return runDemo(cmd, *once, *freePorts) }
	return cmd
}

func runDemo(cmd *cobra.Command, once, freePorts bool) error {
	ctx := cmd.Context()
	settings, err := agent.ReadSettings(nil)
	if err != nil {
		return err
	}
	if os.Getenv("LIOP_LOG_LEVEL") == "" {
		settings.Logger = onlyWhenDebugging(ctx, settings.Logger) // four nodes' logs would bury the story
	}
	var vars env.Reader
	options := &demo.MeshOptions{Scale: demo.ReadScale(&vars), FreePorts: freePorts, Logger: settings.Logger}
	if err := vars.Err(); err != nil {
		return err
	}
	if options.Home, err = identity.Home(); err != nil {
		return err
	}

	say(cmd, "Starting the demo mesh...\n")
	nodes, err := demo.StartMesh(ctx, options)
	if errors.Is(err, demo.ErrPortInUse) {
		return fmt.Errorf("%w. Is the demo already running? Stop it, or run: liop demo --free-ports", err)
	}
	if err != nil {
		return err
	}
	defer nodes.Close()
	settings.NexusURL = nodes[demo.Nexus].URL
	say(cmd, "  %-6s  %s/health\n", demo.Nexus.Name, settings.NexusURL)
	variables := map[string]string{"LIOP_NEXUS_URL": settings.NexusURL}
	for _, node := range demo.DataNodes() {
		say(cmd, "  %-6s  %s/health  %s, %d rows\n", node.Name, nodes[node].URL, node.Tool, nodes[node].Rows)
		say(cmd, "          its owner's console: %s\n", nodes[node].OwnerLink)
		if node.Token != "" {
			variables[admin.TokenVariable(node.Name)] = node.Token
		}
	}

	if err := askDemo(cmd, settings, variables); err != nil {
		return err
	}
	config, err := desktopConfig(options.Home, variables)
	if err != nil {
		return err
	}
	say(cmd, "\nTo let Claude Desktop ask while the demo runs, add this to claude_desktop_config.json:\n\n%s", config)
	if !once {
		say(cmd, "\nThe demo is running. Press Ctrl-C to stop it.\n")
		<-ctx.Done()
	}
	return nil
}

// askDemo puts the questions through the agent's router, holding the tokens in variables.
func askDemo(cmd *cobra.Command, settings *agent.Settings, variables map[string]string) error {
	options := settings.RouterOptions()
	options.QueryBudget = 0 // it is for the user's sessions
	options.Token = func(node string) string { return variables[admin.TokenVariable(node)] }
	routes := router.New(options)
	defer routes.Close()

	ask := func(q question) (*protocol.Result, error) {
		const joinTime = 30 * time.Second
		awaitTool(cmd.Context(), routes, q.node.Tool, joinTime)
		say(cmd, "\n%s: %s\n    %s\n", q.node.Name, q.text, strings.ReplaceAll(q.program, "\n", "\n    "))
		return routes.CallTool(cmd.Context(), protocol.Call{Tool: q.node.Tool, Arguments: logicArguments(q.program, nil)})
	}
	for _, q := range demoQuestions {
		result, err := ask(q)
		var answer protocol.Answer
		if err == nil {
			err = json.Unmarshal([]byte(result.Text), &answer)
		}
		if err != nil {
			return fmt.Errorf("%s gave no answer: %w", q.node.Name, err)
		}
		say(cmd, "  Verified answer: %s\n", answer.Result)
		if answer.Accuracy != nil {
			say(cmd, "  Accuracy: %s\n  Budget: %s\n", answer.Accuracy, answer.Budget)
		}
	}

	_, err := ask(demoExtraction)
	if err == nil {
		return errors.New("the Vault gave out its patients' names, which it must refuse")
	}
	if !errors.Is(err, protocol.ErrNotLifted) && !errors.Is(err, protocol.ErrColumn) {
		return fmt.Errorf("the Vault did not run the extraction: %w", err)
	}
	say(cmd, "  Refused: %s\n", oneLine(err.Error()))
	say(cmd, "  Vault and Bank are private: no row enters the engine, and only noisy aggregates come out. The Oracle is open.\n")
	return nil
}
