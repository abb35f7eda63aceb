// Package sandbox runs a checked program in QuickJS under limits. Start at
// [Pool.Load], which prepares a table once, and [Image.Run], which gives each
// call a pristine copy of it.
//
// A program has no files, network, environment or running clock.
package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/liop/liop/shared/internal/collation"
	"github.com/liop/liop/shared/internal/lift"
	"github.com/liop/liop/shared/internal/meter"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/syntax"
)

// Limits bound one call. Every field must be positive.
type Limits struct {
	Time time.Duration
	// Fuel counts turns of WebAssembly loops, at least one for each JavaScript operation.
	Fuel, FuelPerRow int64
	// HeapBytes is the memory that a program may take beyond its table.
	HeapBytes   int
	ResultBytes int
	Nesting     int
}

// A Job is one call.
type Job struct {
	Program *syntax.Tree
	// Params is a JSON object.
	Params json.RawMessage
	// Now is where the program's clock stands.
	Now time.Time
	// Schema and Oracle stand in for the rows in an image from [Pool.LoadOpaque].
	Schema *plan.Schema
	Oracle plan.Oracle
}

// Output is what a program returned.
type Output struct {
	JSON json.RawMessage
	// Notes name the values that JSON could not hold.
	Notes []string
}

// Run waits for a worker and runs the job. A refusal's line is a line of the program.
func (img *Image) Run(ctx context.Context, job Job) (Output, error) {
	edits := job.Program.Edits()
	if job.Oracle != nil {
		return img.runLifted(ctx, job, edits)
	}
	return img.run(ctx, job, wrap(job.Program, edits), img.fuel, nil)
}

// run runs the job's wrapped source. Its loops over views go to the lifter that begin returns, if there is one.
func (img *Image) run(ctx context.Context, job Job, source string, fuel int64, begin func(*stopwatch) *lift.Session) (Output, error) {
	vm, err := img.acquire(ctx)
	if err != nil {
		return Output{}, err
	}
	defer img.release(vm)

	limits := img.pool.limits
	ctx, watch := startStopwatch(ctx, limits.Time)
	defer watch.stop()
	vm.Now, vm.Host = job.Now, serveHost
	if begin != nil {
		vm.Host = serveLifter(ctx, begin(watch))
	}
	var reply string
	err = vm.Do(meter.WithFuel(ctx, fuel), func() {
		seed := fmt.Sprintf("[%d,%d,%d]", rand.Int32(), rand.Int32(), rand.Int32())
		program := vm.Eval(programName, source)
		if reply = vm.Text(vm.Call(img.start, program, vm.String(string(job.Params)), vm.String(seed))); reply == "" {
			vm.RunJobs()
			reply = vm.Text(vm.Call(img.finish))
		}
	})
	if err == nil {
		var out Output
		if out, err = decode(reply, limits); err == nil {
			return out, nil
		}
	}
	return Output{}, explain(err, limits)
}

// decode trusts nothing: a program can replace what encode.js calls.
func decode(reply string, limits Limits) (Output, error) {
	if len(reply) > limits.ResultBytes {
		return Output{}, errResultSize
	}
	lines := strings.Split(strings.ToValidUTF8(reply, "\uFFFD"), "\n")
	out := Output{JSON: json.RawMessage(lines[0]), Notes: lines[1:]}
	if !json.Valid(out.JSON) {
		return Output{}, errNotJSON
	}
	return out, nil
}

func serveHost(arguments []string) (string, error) {
	switch {
	case len(arguments) == 4 && arguments[0] == "compare":
		options, err := strconv.ParseUint(arguments[3], 10, 8)
		return strconv.Itoa(collation.Compare(arguments[1], arguments[2], collation.Options(options))), err
	case len(arguments) == 1 && arguments[0] == "result too large":
		return "", errResultSize
	}
	return "", errNotJSON
}
