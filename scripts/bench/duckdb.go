package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"
)

const (
	duckDB = "DuckDB"
	// endOfRows is printed after each statement, since a result may have any number of lines.
	endOfRows = "end-of-rows"
)

// startDuckDB loads the table into the memory of one process, which then answers every query.
func (r *rig) startDuckDB(ctx context.Context, command string) error {
	p, err := r.spawn(ctx, nil, command, "-no-init", "-batch", "-bail", "-csv", "-noheader")
	if err == nil {
		_, _, err = p.query(fmt.Sprintf("create table t as from read_json('%s')", strings.ReplaceAll(r.file, "'", "''")))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", duckDB, err)
	}
	ask := func(twin program) (any, time.Duration, error) {
		rows, elapsed, err := p.query(twin.SQL)
		if err == nil && len(rows) == 0 {
			err = fmt.Errorf("no rows for %s", twin.SQL)
		}
		return rows, elapsed, err
	}
	r.targets = append(r.targets, &target{name: duckDB, ask: ask, front: p, node: p})
	return nil
}

// query returns a statement's rows, and the time from writing it to reading the last of them.
func (p *process) query(sql string) (rows []string, elapsed time.Duration, err error) {
	defer time.AfterFunc(replyTimeout, p.cancel).Stop()
	start := time.Now()
	if _, err := io.WriteString(p.stdin, sql+";\n.print "+endOfRows+"\n"); err != nil {
		return nil, 0, err
	}
	for {
		line, err := p.stdout.ReadString('\n')
		if err != nil {
			return nil, 0, fmt.Errorf("it stopped before it answered %s: %w", sql, err)
		}
		if line = strings.TrimSpace(line); line == endOfRows {
			return rows, time.Since(start), nil
		}
		rows = append(rows, line)
	}
}
