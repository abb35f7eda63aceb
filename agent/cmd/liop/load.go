package main

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/liop/liop/shared/database"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/table"
)

// progressEvery is how long a load may take in silence.
const progressEvery = time.Second

// An openTable has either a file's rows or a connection to a database.
type openTable struct {
	tableSpec
	rows *table.Table
	// stamp is the file as it was before the rows were read.
	stamp    stamp
	database *database.Table
}

// openTables returns those that it opened even with an error, for [closeTables].
func openTables(ctx context.Context, specs []tableSpec, flags *tableFlags, log *slog.Logger) (tables []*openTable, err error) {
	for _, spec := range specs {
		t := &openTable{tableSpec: spec}
		if spec.source.isURL() {
			done := showProgress(log, spec.name, func() string { return "connecting" })
			t.database, err = database.Open(ctx, spec.source.text)
			done()
		} else {
			t.stamp = stampOf(spec.source.text)
			t.rows, err = spec.readFile(ctx, log)
		}
		if err != nil {
			return tables, spec.source.hidden(err)
		}
		tables = append(tables, t)
	}
	return tables, flags.assignRoles(tables)
}

func closeTables(tables []*openTable) {
	for _, t := range tables {
		if t.database != nil {
			t.database.Close()
		}
	}
}

// has leaves a database's columns for the server to check, which knows how the engine spells them.
func (t *openTable) has(column string) bool {
	return t.database != nil || t.rows.Column(column) != nil
}

func (t *openTable) addTo(ctx context.Context, node *server.Server, log *slog.Logger) (dataset *server.Dataset, err error) {
	defer showProgress(log, t.name, func() string { return "preparing" })()
	if t.database != nil {
		dataset, err = node.AddDatabase(ctx, t.name, t.database, &t.options)
	} else {
		dataset, err = node.AddTable(ctx, t.name, t.rows, &t.options)
	}
	return dataset, t.failure(err)
}

// failure says which source an error of the server is about.
func (s tableSpec) failure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.source, s.source.hidden(err))
}

func (s tableSpec) readFile(ctx context.Context, log *slog.Logger) (*table.Table, error) {
	var percent atomic.Int64
	s.reading.Progress = func(done, total int64) { percent.Store(100 * done / max(1, total)) }
	defer showProgress(log, s.name, func() string { return fmt.Sprintf("%d%% read", percent.Load()) })()
	return s.reading.Load(ctx, s.source.text)
}

// showProgress logs how a load stands until done is called, and so nothing of a quick one.
func showProgress(log *slog.Logger, name string, state func() string) (done func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(progressEvery); ; {
			select {
			case <-ticks:
				log.Info("loading: "+state(), "table", name)
			case <-stop:
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

func (t *openTable) inspect(ctx context.Context, log *slog.Logger) (inspection *server.Inspection, err error) {
	defer showProgress(log, t.name, func() string { return "preparing" })()
	if t.database != nil {
		inspection, err = server.InspectDatabase(ctx, t.name, t.database, &t.options)
	} else {
		inspection, err = server.Inspect(ctx, t.name, t.rows, &t.options)
	}
	return inspection, t.failure(err)
}
