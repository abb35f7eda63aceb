// Bench times the corpus's speed programs on liop and on scripts/v8-baseline, and
// their SQL twins on DuckDB.
//
//	go run ./scripts/bench -rows 1000,10000 -via stdio,mesh
//	go run ./scripts/bench -rows 10000,1000000 -policy private -duckdb PATH
//
// Each figure is the median of warm calls over MCP stdio. The servers take turns
// call by call, so a busy machine slows them alike, and no program is sent to a
// server twice, so no cache can answer. Under the open policy every answer must
// equal V8's. Under private only the budget and the rate limit are raised. It
// needs go, node and python3, and takes duckdb from PATH if it is there.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type settings struct {
	rows   []int
	policy string
	duckdb string
	via    []string
	calls  int
	limit  time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	s, err := parseFlags(os.Args[1:])
	if err != nil {
		return err
	}
	w, err := newWorkspace(ctx)
	if err != nil {
		return err
	}
	defer os.RemoveAll(w.temp)
	programs, err := w.programs()
	if err != nil {
		return err
	}
	for _, rows := range s.rows {
		if err := benchTable(ctx, w, s, programs, rows); err != nil {
			return fmt.Errorf("%d rows: %w", rows, err)
		}
	}
	return nil
}

func parseFlags(args []string) (settings, error) {
	var s settings
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	rows := flags.String("rows", "1000,10000,100000", "table sizes, separated by commas")
	via := flags.String("via", "stdio", "routes to the table: stdio, mesh or stdio,mesh")
	flags.StringVar(&s.policy, "policy", "open", "the table's policy: private, exact or open")
	onPath, _ := exec.LookPath("duckdb")
	flags.StringVar(&s.duckdb, "duckdb", onPath, "DuckDB's command-line program; empty leaves it out")
	flags.IntVar(&s.calls, "calls", 200, "timed calls per program")
	flags.DurationVar(&s.limit, "time", 5*time.Second, fmt.Sprintf("stop timing a program after this long, given %d calls", minCalls))
	_ = flags.Parse(args) // exits on an error
	for size := range strings.SplitSeq(*rows, ",") {
		n, err := strconv.Atoi(size)
		if err != nil || n < 1 {
			return s, fmt.Errorf("-rows: %q is not a number of rows; write sizes like 1000,10000", size)
		}
		s.rows = append(s.rows, n)
	}
	s.via = strings.Split(*via, ",")
	switch {
	case slices.ContainsFunc(s.via, func(route string) bool { return route != viaStdio && route != viaMesh }):
		return s, fmt.Errorf("-via: %q is not a route; write stdio, mesh or stdio,mesh", *via)
	case !slices.Contains([]string{"private", "exact", "open"}, s.policy):
		return s, fmt.Errorf("-policy: %q is not a policy; write private, exact or open", s.policy)
	case s.calls < 1:
		return s, errors.New("-calls must be at least 1")
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	return s, nil
}

func benchTable(ctx context.Context, w *workspace, s settings, programs []program, rows int) error {
	file, err := w.patients(ctx, rows)
	if err != nil {
		return err
	}
	r := &rig{workspace: w, file: file, policy: s.policy}
	defer r.close()
	if err := r.start(ctx, s); err != nil {
		return err
	}
	for _, p := range programs {
		if err := measure(r.targets, p, s); err != nil {
			return fmt.Errorf("program %s: %w", p.ID, err)
		}
	}
	fmt.Printf("\n%d rows, policy %s\n", rows, s.policy)
	if err := report(os.Stdout, programs, r.targets); err != nil {
		return err
	}
	if r.agentHandshake > 0 {
		fmt.Printf("The agent answered its handshake %s after it was started.\n", milliseconds(r.agentHandshake.Seconds()))
	}
	return nil
}
