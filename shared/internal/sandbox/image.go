package sandbox

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"sync"

	"github.com/liop/liop/shared/internal/quickjs"
	"github.com/liop/liop/shared/table"
)

//go:embed js/*.js
var scripts embed.FS

// keptGrowth is how far a VM may outgrow a small snapshot and still be reused.
// WebAssembly memory cannot shrink, and a restore has to wipe all of it.
const keptGrowth = 2 << 20

// An Image is the engine's memory with a table in it, from which every call starts.
type Image struct {
	pool          *Pool
	snapshot      *quickjs.Snapshot
	start, finish quickjs.Value
	fuel          int64
	// rows and hidden are the input of a caller's module.
	rows   *table.Table
	hidden func(path, name string) bool

	mu     sync.Mutex
	idle   []*quickjs.VM
	closed bool
}

// Load prepares an image in which env.records holds the table's rows. A column
// or nested field for which hidden is true stays outside, and reading it throws.
func (p *Pool) Load(ctx context.Context, rows *table.Table, hidden func(path, name string) bool) (*Image, error) {
	img, err := p.prepare(ctx, func(vm *quickjs.VM, kit quickjs.Value) { loadRows(vm, kit, rows, hidden) })
	if errors.Is(err, quickjs.ErrHeap) {
		return nil, fmt.Errorf("%d rows of %d columns do not fit the engine's 2 GB, less %d MB of heap; serve fewer rows or columns",
			rows.Len(), len(rows.Columns()), p.limits.HeapBytes>>20)
	} else if err != nil {
		return nil, err
	}
	img.rows, img.hidden = rows, hidden
	img.fuel += p.limits.FuelPerRow * int64(rows.Len())
	return img, nil
}

// prepare snapshots the runtime after fill has set kit.records.
func (p *Pool) prepare(ctx context.Context, fill func(vm *quickjs.VM, kit quickjs.Value)) (*Image, error) {
	vm, err := quickjs.New(ctx, quickjs.MaxMemory-p.limits.HeapBytes)
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	img := &Image{pool: p, fuel: p.limits.Fuel}
	err = vm.Do(ctx, func() {
		makeKit := fmt.Sprintf("(host) => ({host, maxResult: %d, maxNesting: %d})", p.limits.ResultBytes, p.limits.Nesting)
		kit := vm.Call(vm.Eval("kit", makeKit), vm.HostFunction())
		install(vm, kit, "runtime.js", "encode.js", "locale.js")
		fill(vm, kit)
		img.start, img.finish = vm.Get(kit, "start"), vm.Get(kit, "finish")
	})
	if err != nil {
		return nil, err
	}
	img.snapshot = vm.Snapshot()
	return img, nil
}

func install(vm *quickjs.VM, kit quickjs.Value, names ...string) {
	for _, name := range names {
		source, err := scripts.ReadFile("js/" + name)
		if err != nil {
			panic(err)
		}
		vm.Call(vm.Eval(name, string(source)), vm.Copy(kit))
	}
}

func (img *Image) acquire(ctx context.Context) (*quickjs.VM, error) {
	if err := img.pool.enter(ctx); err != nil {
		return nil, err
	}
	img.mu.Lock()
	if last := len(img.idle) - 1; last >= 0 {
		defer img.mu.Unlock()
		vm := img.idle[last]
		img.idle = img.idle[:last]
		return vm, nil
	}
	img.mu.Unlock()
	vm, err := img.snapshot.Start(ctx, img.pool.limits.HeapBytes)
	if err != nil {
		img.pool.leave()
	}
	return vm, err
}

// release restores the VM while the answer is already on its way.
func (img *Image) release(vm *quickjs.VM) {
	go func() {
		defer img.pool.leave()
		size := img.snapshot.Size()
		reusable := vm.Size() <= size+max(size, keptGrowth)
		if reusable {
			img.snapshot.Restore(vm)
		}
		img.mu.Lock()
		defer img.mu.Unlock()
		if reusable && !img.closed {
			img.idle = append(img.idle, vm)
		} else {
			vm.Close()
		}
	}()
}

// Close frees the image's workers. A call that already holds the image still gets its answer.
func (img *Image) Close() {
	img.mu.Lock()
	defer img.mu.Unlock()
	for _, vm := range img.idle {
		vm.Close()
	}
	img.idle, img.closed = nil, true
}
