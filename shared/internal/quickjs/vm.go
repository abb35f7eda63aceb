package quickjs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/tetratelabs/wazero/api"
)

// A Value is a handle to a JavaScript value in a VM.
type Value uint32

// A Thrown is a JavaScript exception.
type Thrown struct {
	// Message is the exception as a string, such as "TypeError: not a function".
	Message string
	Stack   string
}

func (t *Thrown) Error() string { return t.Message }

// A VM is one JavaScript realm in its own linear memory. It serves one goroutine at a time.
type VM struct {
	// Now is what Date reads.
	Now time.Time
	// Host answers the function that [VM.HostFunction] made. An error stops the
	// program: it cannot be caught.
	Host func(arguments []string) (string, error)

	handles
	engine                *engine
	module                api.Module
	memory                api.Memory
	stackPointer, counter api.MutableGlobal
	functions             [exportCount]api.Function
	ctx                   context.Context // of the call in progress
}

// handles are addresses in a VM's memory.
type handles struct{ runtime, context, undefined uint64 }

// New returns an empty realm, in which a snapshot of up to limit bytes can be prepared.
func New(ctx context.Context, limit int) (*VM, error) {
	e, err := loadEngine(ctx)
	if err != nil {
		return nil, err
	}
	vm, err := e.instantiate(ctx, limit)
	if err != nil {
		return nil, err
	}
	err = vm.Do(ctx, func() {
		vm.lowerHeap()
		vm.invoke(construct)
		vm.runtime = vm.invoke(newRuntime)
		vm.invoke(setMaxStack, vm.runtime, stackSize-stackReserve)
		vm.pauseCollector()
		vm.context = vm.invoke(newContext, vm.runtime, 0)
		vm.undefined = vm.invoke(getUndefined)
	})
	if err != nil {
		return nil, errors.Join(err, vm.Close())
	}
	return vm, nil
}

// Close frees the VM's memory.
func (vm *VM) Close() error { return vm.module.Close(context.Background()) }

// Do runs work, which may call the methods below. They panic at the first
// exception or trap, and Do returns it; the VM must then be restored or closed.
func (vm *VM) Do(ctx context.Context, work func()) (err error) {
	vm.ctx = context.WithValue(ctx, vmKey{}, vm)
	defer func() {
		vm.ctx = nil
		switch failure := recover().(type) {
		case nil:
		case runtime.Error:
			err = fmt.Errorf("%w: %w", errAborted, failure)
		case error:
			err = failure
		default:
			panic(failure)
		}
	}()
	work()
	return nil
}

// Eval runs a script in strict mode. Its name appears in stack traces.
func (vm *VM) Eval(name, source string) Value {
	const strict = 1 << 3
	text := vm.write(source + "\x00" + name)
	defer vm.release(text)
	return vm.checked(vm.invoke(eval, vm.context, text, uint64(len(source)), text+uint64(len(source))+1, 0, strict))
}

// Call calls a function, and frees the arguments.
func (vm *VM) Call(function Value, arguments ...Value) Value {
	var pointers []byte
	for _, argument := range arguments {
		pointers = binary.LittleEndian.AppendUint32(pointers, uint32(argument))
	}
	argv := vm.write(string(pointers))
	result := vm.checked(vm.invoke(call, vm.context, uint64(function), vm.undefined, uint64(len(arguments)), argv))
	vm.release(argv)
	for _, argument := range arguments {
		vm.Free(argument)
	}
	return result
}

// Get reads a property.
func (vm *VM) Get(object Value, name string) Value {
	return Value(vm.invoke(getProp, vm.context, uint64(object), uint64(vm.String(name))))
}

// RunJobs settles promises until none is pending.
func (vm *VM) RunJobs() {
	const all = 1<<32 - 1
	vm.invoke(runJobs, vm.runtime, all, vm.write("ctx"))
}

// String makes a string, which ends at its first NUL: pass JSON for arbitrary text.
func (vm *VM) String(s string) Value {
	text := vm.write(s)
	defer vm.release(text)
	return Value(vm.invoke(newString, vm.context, text))
}

// Buffer makes an ArrayBuffer with a copy of data.
func (vm *VM) Buffer(data []byte) Value {
	return Value(vm.invoke(newBuffer, vm.context, vm.write(string(data)), uint64(len(data))))
}

// HostFunction makes a function from strings to a string, which [VM.Host] answers.
func (vm *VM) HostFunction() Value {
	return Value(vm.invoke(newFunction, vm.context, vm.write("host"), 0, 0, 1))
}

// Text converts a value to a string, up to its first NUL.
func (vm *VM) Text(v Value) string {
	pointer := vm.invoke(getString, vm.context, uint64(v))
	if pointer == 0 {
		return ""
	}
	text, _, _ := bytes.Cut(vm.bytes()[pointer:], []byte{0})
	s := string(text)
	vm.invoke(freeString, vm.context, pointer)
	return s
}

// Copy returns a second handle, to pass where the first must stay valid.
func (vm *VM) Copy(v Value) Value { return Value(vm.invoke(dupValue, vm.context, uint64(v))) }

// Free releases a value. Only a VM that will be snapshotted gains by it.
func (vm *VM) Free(v Value) { vm.invoke(freeValue, vm.context, uint64(v)) }

func (vm *VM) checked(result uint64) Value {
	if thrown := Value(vm.invoke(exception, vm.context, result)); thrown != 0 {
		panic(&Thrown{Message: cmp.Or(vm.Text(thrown), "the program threw a value with no text"), Stack: vm.Text(vm.Get(thrown, "stack"))})
	}
	return Value(result)
}

func (vm *VM) callHost(count uint32, argv uint64) uint64 {
	const valueSize = 8
	arguments := make([]string, min(count, 8))
	for i := range arguments {
		arguments[i] = vm.Text(Value(uint32(argv) + valueSize*uint32(i)))
	}
	reply, err := vm.Host(arguments)
	if err != nil {
		panic(err)
	}
	return uint64(vm.String(reply))
}

// write copies s and a closing NUL into the VM's heap.
func (vm *VM) write(s string) uint64 {
	pointer := vm.invoke(malloc, uint64(len(s))+1)
	if pointer == 0 {
		panic(ErrHeap)
	}
	target := vm.bytes()[pointer:]
	target[copy(target, s)] = 0
	return pointer
}

func (vm *VM) release(pointer uint64) { vm.invoke(free, pointer) }

func (vm *VM) invoke(function export, arguments ...uint64) uint64 {
	// An api.Function is not re-entrant, and the host may be called from within any of them.
	callable := vm.functions[function]
	if callable == nil {
		callable = vm.module.ExportedFunction(exportNames[function])
	}
	vm.functions[function] = nil
	stack := append(make([]uint64, 0, 6), arguments...)[:max(len(arguments), 1)]
	if err := callable.CallWithStack(vm.ctx, stack); err != nil {
		panic(err)
	}
	vm.functions[function] = callable
	return uint64(uint32(stack[0]))
}
