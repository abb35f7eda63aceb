package sandbox

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/liop/liop/shared/internal/lift"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/quickjs"
	"github.com/liop/liop/shared/internal/syntax"
	"github.com/liop/liop/shared/protocol"
)

// rehearsalShare is the part of a call's fuel that its rehearsal gets.
const rehearsalShare = 10

// LoadOpaque prepares an image with no rows, in which env.records is a view of a job's oracle.
func (p *Pool) LoadOpaque(ctx context.Context) (*Image, error) {
	return p.prepare(ctx, func(vm *quickjs.VM, kit quickjs.Value) { install(vm, kit, "messages.js", "views.js") })
}

func (img *Image) runLifted(ctx context.Context, job Job, edits *syntax.Edits) (Output, error) {
	program := lift.Prepare(job.Program, job.Schema, edits)
	source := wrap(job.Program, edits)
	if program.NeedsRehearsal() {
		_, err := img.run(ctx, job, source, img.fuel/rehearsalShare, func(*stopwatch) *lift.Session { return program.Start(lift.Rehearsal{}, job.Now) })
		if errors.Is(err, protocol.ErrColumn) && !strings.Contains(err.Error(), lift.MadeUpText) {
			return Output{}, err
		}
	}
	return img.run(ctx, job, source, img.fuel, func(watch *stopwatch) *lift.Session { return program.Start(untimed{job.Oracle, watch}, job.Now) })
}

func serveLifter(ctx context.Context, session *lift.Session) func([]string) (string, error) {
	return func(arguments []string) (string, error) {
		if len(arguments) == 3 && arguments[0] == "lift" {
			return session.Serve(ctx, arguments[1], lineOf(arguments[2]))
		}
		return serveHost(arguments)
	}
}

// untimed stops the program's clock during a scan, so that no row can decide a time-out.
type untimed struct {
	oracle plan.Oracle
	watch  *stopwatch
}

func (u untimed) Measure(ctx context.Context, query plan.Query) ([]plan.Group, error) {
	defer u.watch.pause()()
	return u.oracle.Measure(ctx, query)
}

// A stopwatch ends a context with errTime.
type stopwatch struct {
	timer    *time.Timer
	deadline time.Time
	cancel   context.CancelCauseFunc
}

func startStopwatch(ctx context.Context, limit time.Duration) (context.Context, *stopwatch) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, &stopwatch{time.AfterFunc(limit, func() { cancel(errTime) }), time.Now().Add(limit), cancel}
}

func (w *stopwatch) pause() (resume func()) {
	w.timer.Stop()
	left := time.Until(w.deadline)
	return func() {
		w.deadline = time.Now().Add(left)
		w.timer.Reset(left)
	}
}

func (w *stopwatch) stop() {
	w.timer.Stop()
	w.cancel(nil)
}
