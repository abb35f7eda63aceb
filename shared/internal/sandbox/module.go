package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"github.com/tetratelabs/wazero/sys"

	"github.com/liop/liop/shared/internal/meter"
	"github.com/liop/liop/shared/protocol"
)

// allowedImports are what the runtimes of Go, Rust and C need for stdin and stdout.
// None can open a file or a socket, and a sleep returns at once.
var allowedImports = strings.Fields(`args_get args_sizes_get environ_get environ_sizes_get clock_res_get clock_time_get
	fd_close fd_fdstat_get fd_fdstat_set_flags fd_filestat_get fd_prestat_get fd_prestat_dir_name fd_read fd_seek fd_write
	poll_oneoff proc_exit random_get sched_yield`)

// compileTime bounds compiling, which takes about a second for each MB and is not the program's time.
const compileTime = 30 * time.Second

// A ModuleJob is one call of a caller's own WASI command.
type ModuleJob struct {
	Wasm   []byte
	Params json.RawMessage
	Now    time.Time
}

// RunModule runs a module on the image's rows, under the limits of a program.
func (img *Image) RunModule(ctx context.Context, job ModuleJob) (Output, error) {
	if err := img.pool.enter(ctx); err != nil {
		return Output{}, err
	}
	defer img.pool.leave()
	limits := img.pool.limits
	compiled, err := img.pool.modules.acquire(ctx, job.Wasm, limits)
	if err != nil {
		return Output{}, err
	}
	defer img.pool.modules.release(compiled)

	ctx, cancel := context.WithTimeoutCause(ctx, limits.Time, errTime)
	defer cancel()
	stdout, stderr := &boundedWriter{room: limits.ResultBytes}, &boundedWriter{room: limits.ResultBytes}
	config := wazero.NewModuleConfig().WithName("").WithArgs("logic", string(job.Params)).
		WithStdin(&rowReader{rows: img.rows, hidden: img.hidden}).WithStdout(stdout).WithStderr(stderr).WithRandSource(rand.Reader).
		WithWalltime(func() (int64, int32) { return job.Now.Unix(), int32(job.Now.Nanosecond()) }, 1)
	instance, err := compiled.runtime.InstantiateModule(meter.WithFuel(ctx, img.fuel), compiled.module, config)
	if err == nil {
		err = instance.Close(ctx)
	}
	if ctx.Err() != nil || errors.Is(err, meter.ErrFuel) || errors.Is(err, errResultSize) {
		return Output{}, explain(errors.Join(context.Cause(ctx), err), limits)
	}
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		if exit, ok := errors.AsType[*sys.ExitError](err); ok {
			cause = exit.Error()
		}
		said, _, _ := strings.Cut(strings.ToValidUTF8(stderr.text.String(), ""), "\n")
		return Output{}, protocol.Refuse(protocol.ErrThrown, "the module failed (%s) and said %q; it has %d MB of memory, and must exit with 0",
			cause, said, limits.HeapBytes>>20)
	}
	var result bytes.Buffer
	if json.Compact(&result, stdout.text.Bytes()) != nil {
		return Output{}, protocol.Refuse(protocol.ErrThrown, "the module's output is not JSON; write one JSON value to stdout")
	}
	return decode(result.String(), limits)
}

// compileModule gives the module a runtime of its own, so that closing it frees everything.
func compileModule(ctx context.Context, wasm []byte, limits Limits) (_ *compiledModule, err error) {
	ctx, cancel := context.WithTimeout(ctx, compileTime)
	defer cancel()
	c := &compiledModule{runtime: wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithMemoryLimitPages(uint32(limits.HeapBytes>>16)))}
	defer func() {
		if err != nil {
			c.runtime.Close(ctx)
			err = protocol.Refuse(protocol.ErrInvalid, "the module cannot be run: %.300s; send a WASI preview 1 command that uses only stdin and stdout", err)
		}
	}()
	if wasm, err = meter.Rewrite(wasm, meter.Options{ChargeCalls: true}); err != nil {
		return nil, err
	}
	// With several workers, wazero heeds the context between functions.
	if c.module, err = c.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, 2), wasm); err != nil {
		return nil, err
	}
	imports := c.module.ImportedFunctions()
	for _, function := range imports[:len(imports)-1] { // the last is the meter's
		if from, name, _ := function.Import(); from != wasi_snapshot_preview1.ModuleName || !slices.Contains(allowedImports, name) {
			return nil, errors.New("it imports " + from + "." + name + ", which is not allowed")
		}
	}
	if c.module.ExportedFunctions()["_start"] == nil {
		return nil, errors.New("it exports no _start")
	}
	_, err = wasi_snapshot_preview1.Instantiate(experimental.WithFunctionListenerFactory(ctx, stopWhenLate{}), c.runtime)
	return c, errors.Join(err, meter.Instantiate(ctx, c.runtime))
}

// stopWhenLate checks the deadline at each WASI call, whose work the meter does not see.
type stopWhenLate struct{}

func (stopWhenLate) NewFunctionListener(api.FunctionDefinition) experimental.FunctionListener {
	return experimental.FunctionListenerFunc(func(ctx context.Context, _ api.Module, _ api.FunctionDefinition, _ []uint64, _ experimental.StackIterator) {
		if ctx.Err() != nil {
			panic(context.Cause(ctx))
		}
	})
}

// A boundedWriter traps the module that writes too much.
type boundedWriter struct {
	text bytes.Buffer
	room int
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	if w.room -= len(p); w.room < 0 {
		panic(errResultSize)
	}
	return w.text.Write(p)
}
