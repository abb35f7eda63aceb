package quickjs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/edsrzf/mmap-go"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/liop/liop/shared/internal/meter"
)

const (
	pageSize   = 1 << 16
	growthStep = 2 * pageSize
	// MaxMemory is all that the engine can address, less a step of growth.
	MaxMemory = 2<<30 - 2*growthStep

	// The build lays out static data, 5 MiB of stack, then the heap. We move the
	// heap down, so that a restore can overwrite every byte in about 40 µs.
	dataEnd         = 90208
	builtInHeapBase = dataEnd + 5<<20
	stackSize       = 1 << 20
	heapBase        = dataEnd + stackSize
	// stackReserve is for C code that runs between two of QuickJS's own checks.
	stackReserve = 64 << 10

	// Fields of JSRuntime.
	allocatedOffset   = 20
	gcThresholdOffset = 108
)

// A region is linear memory outside Go's heap: it grows without copying, and
// the system backs only the pages that are touched.
type region struct{ mmap.MMap }

func (r *region) Reallocate(size uint64) []byte {
	if size > uint64(len(r.MMap)) {
		return nil
	}
	return r.MMap[:size]
}

func (r *region) Free() { _ = r.Unmap() } // fails only for a mapping that is already gone

// instantiate returns a VM whose memory may grow to limit bytes.
func (e *engine) instantiate(ctx context.Context, limit int) (*VM, error) {
	mapping, err := mmap.MapRegion(nil, limit+2*growthStep, mmap.COPY, mmap.ANON, 0)
	if err != nil {
		return nil, fmt.Errorf("reserving %d MB for the engine: %w", limit>>20, err)
	}
	memory := &region{mapping}
	ctx = experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(
		func(_, _ uint64) experimental.LinearMemory { return memory }))
	module, err := e.runtime.InstantiateModule(ctx, e.module, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err != nil {
		memory.Free()
		return nil, err
	}
	vm := &VM{
		engine: e, module: module, memory: module.Memory(),
		stackPointer: module.ExportedGlobal(meter.StackPointer).(api.MutableGlobal),
		counter:      module.ExportedGlobal(meter.Counter).(api.MutableGlobal),
	}
	vm.stackPointer.Set(heapBase)
	return vm, nil
}

// lowerHeap moves the allocator's break, the one word of static data that holds the heap's base.
func (vm *VM) lowerHeap() {
	at := bytes.Index(vm.bytes()[:dataEnd], binary.LittleEndian.AppendUint32(nil, builtInHeapBase))
	vm.putWords(uint32(at), heapBase)
}

func (vm *VM) bytes() []byte {
	all, _ := vm.memory.Read(0, vm.memory.Size())
	return all
}

// Size is the memory that the VM has taken, in bytes.
func (vm *VM) Size() int { return int(vm.memory.Size()) }

func (vm *VM) grow(size uint64) {
	pages := (size + pageSize - 1) / pageSize
	if have := uint64(vm.Size() / pageSize); pages > have {
		if _, ok := vm.memory.Grow(uint32(pages - have)); !ok {
			panic(ErrHeap)
		}
	}
}

func (vm *VM) putWords(at uint32, words ...uint32) {
	for i, word := range words {
		binary.LittleEndian.PutUint32(vm.bytes()[int(at)+4*i:], word)
	}
}

// pauseCollector keeps QuickJS from walking a table again and again while it is built.
func (vm *VM) pauseCollector() { vm.putWords(uint32(vm.runtime)+gcThresholdOffset, math.MaxUint32) }

// resumeCollector sets the threshold as it would be just after a collection, so
// that no snapshot starts each call with one.
func (vm *VM) resumeCollector() {
	allocated := binary.LittleEndian.Uint32(vm.bytes()[vm.runtime+allocatedOffset:])
	vm.putWords(uint32(vm.runtime)+gcThresholdOffset, allocated+max(allocated/2, 256<<10))
}

// A Snapshot is the whole state of a VM. It is immutable.
type Snapshot struct {
	engine *engine
	handles
	memory []byte
}

// Snapshot copies the VM's state. Values that it has returned stay valid in every restored VM.
func (vm *VM) Snapshot() *Snapshot {
	vm.resumeCollector()
	return &Snapshot{engine: vm.engine, handles: vm.handles, memory: bytes.Clone(vm.bytes())}
}

// Size is the snapshot's size in bytes.
func (s *Snapshot) Size() int { return len(s.memory) }

// Start returns a VM in the snapshot's state, which may take heap more bytes.
func (s *Snapshot) Start(ctx context.Context, heap int) (*VM, error) {
	vm, err := s.engine.instantiate(ctx, s.Size()+heap)
	if err != nil {
		return nil, err
	}
	if _, ok := vm.memory.Grow(uint32((s.Size() - vm.Size()) / pageSize)); !ok {
		return nil, errors.Join(ErrHeap, vm.Close())
	}
	s.Restore(vm)
	return vm, nil
}

// Restore returns a VM that s started to the snapshot's state. It overwrites
// every byte of memory and every global that the engine reads, even after a trap.
func (s *Snapshot) Restore(vm *VM) {
	memory := vm.bytes()
	clear(memory[copy(memory, s.memory):])
	vm.stackPointer.Set(heapBase)
	vm.counter.Set(0)
	vm.handles, vm.Host = s.handles, nil
}
