// Package quickjs runs the pinned WebAssembly build of QuickJS on wazero. Start
// at [New], and at [VM.Snapshot] for starting each call from the same memory.
//
// The module's names are minified and a few addresses below are its own. Both
// hold because its hash is checked on every load.
package quickjs

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/liop/liop/shared/internal/meter"
)

// ErrHeap stops a program that asks for more memory than its limit.
var ErrHeap = errors.New("out of memory")

var errAborted = errors.New("the engine aborted")

type engine struct {
	runtime wazero.Runtime
	module  wazero.CompiledModule
}

// compiled is shared by the process: compiling takes 0.2 s, and code holds no state.
var compiled struct {
	sync.Mutex
	*engine
}

func loadEngine(ctx context.Context) (*engine, error) {
	compiled.Lock()
	defer compiled.Unlock()
	if compiled.engine != nil {
		return compiled.engine, nil
	}
	wasm, err := locate(ctx)
	if err != nil {
		return nil, err
	}
	wasm, err = meter.Rewrite(wasm, meter.Options{Emscripten: true, MinPages: heapBase/pageSize + 1})
	if err != nil {
		return nil, fmt.Errorf("metering the engine: %w", err)
	}
	e := &engine{runtime: wazero.NewRuntime(ctx)}
	e.module, err = e.runtime.CompileModule(experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0)), wasm)
	if err == nil {
		err = errors.Join(meter.Instantiate(ctx, e.runtime), e.instantiateImports(ctx))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("compiling the engine: %w", err), e.runtime.Close(ctx))
	}
	compiled.engine = e
	return e, nil
}

type vmKey struct{}

// imports is all that the engine can reach. Every other import (files, timers,
// modules, exit) traps.
var imports = map[string]func(vm *VM, stack []uint64){
	"e": func(_ *VM, stack []uint64) { stack[0] = 0 }, // environ_get
	"f": func(vm *VM, stack []uint64) { // environ_sizes_get
		vm.putWords(uint32(stack[0]), 0)
		vm.putWords(uint32(stack[1]), 0)
		stack[0] = 0
	},
	"k": func(vm *VM, stack []uint64) { // emscripten_resize_heap
		vm.grow(uint64(uint32(stack[0])) + growthStep)
		stack[0] = 1
	},
	// localtime and tzset. QuickJS reads only the offset from UTC, which stays zero.
	"m": func(vm *VM, stack []uint64) { vm.putWords(uint32(stack[1])+32, 0, 0) },
	"n": func(*VM, []uint64) {},
	"p": func(vm *VM, stack []uint64) { stack[0] = api.EncodeF64(float64(vm.Now.UnixMilli())) },
	"s": func(vm *VM, stack []uint64) { stack[0] = vm.callHost(uint32(stack[2]), stack[3]) },
	"t": func(*VM, []uint64) {}, // a host reference was freed
}

func (e *engine) instantiateImports(ctx context.Context) error {
	const emscripten = "a"
	builder := e.runtime.NewHostModuleBuilder(emscripten)
	for _, function := range e.module.ImportedFunctions() {
		module, name, _ := function.Import()
		if module != emscripten {
			continue
		}
		serve, ok := imports[name]
		if !ok {
			serve = func(*VM, []uint64) { panic(errAborted) }
		}
		builder.NewFunctionBuilder().WithGoFunction(api.GoFunc(func(ctx context.Context, stack []uint64) {
			serve(ctx.Value(vmKey{}).(*VM), stack)
		}), function.ParamTypes(), function.ResultTypes()).Export(name)
	}
	_, err := builder.Instantiate(ctx)
	return err
}

// An export is a function of the module.
type export int

const (
	construct export = iota
	malloc
	free
	newRuntime
	setMaxStack
	newContext
	eval
	call
	getUndefined
	getProp
	newString
	getString
	freeString
	newBuffer
	newFunction
	dupValue
	freeValue
	exception
	runJobs
	exportCount
)

var exportNames = [exportCount]string{
	construct: "u", malloc: "v", free: "M", newRuntime: "K", setMaxStack: "D", newContext: "N",
	eval: "pa", call: "ma", getUndefined: "E", getProp: "ha",
	newString: "_", getString: "$", freeString: "S", newBuffer: "X", newFunction: "Da",
	dupValue: "T", freeValue: "P", exception: "na", runJobs: "ga",
}
