package meter

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
)

// module has two functions () -> i32: "run" with that body, and one that returns
// 7, which is also entry 0 of a table. It has 16 pages of memory.
func module(body ...byte) []byte {
	section := func(id byte, content ...byte) []byte { return appendSized([]byte{id}, content) }
	run := appendSized(nil, slices.Concat([]byte{0}, body, []byte{opEnd}))
	return slices.Concat(header,
		section(sectionType, 1, 0x60, 0, 1, typeI32),
		section(3, 2, 0, 0),
		section(sectionTable, 1, 0x70, 0, 1),
		section(sectionMemory, 1, 0, 16),
		section(sectionExport, 1, 3, 'r', 'u', 'n', kindFunc, 0),
		section(sectionElement, 1, 0, opI32Const, 0, opEnd, 1, 1),
		section(sectionCode, slices.Concat([]byte{2}, run, []byte{4, 0, opI32Const, 7, opEnd})...),
	)
}

func execute(ctx context.Context, wasm []byte) (uint64, error) {
	wasm, err := Rewrite(wasm, Options{ChargeCalls: true})
	if err != nil {
		return 0, err
	}
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithMemoryLimitPages(64))
	defer runtime.Close(ctx)
	if err := Instantiate(ctx, runtime); err != nil {
		return 0, err
	}
	ctx = WithFuel(ctx, 5000)
	instance, err := runtime.Instantiate(ctx, wasm)
	if err != nil {
		return 0, err
	}
	results, err := instance.ExportedFunction("run").Call(ctx)
	if err != nil {
		return 0, err
	}
	return results[0], nil
}

var (
	calls     = module(opCall, 1, opI32Const, 0, 0x11, 0, 0, 0x6a)
	loops     = module(opLoop, blockEmpty, 0x0c, 0, opEnd, opI32Const, 0)
	recurses  = module(opCall, 0)
	fillsOnce = module(opI32Const, 0, opI32Const, 0, opI32Const, 0x80, 0x80, 0x20, opPrefixed, 11, 0, opI32Const, 0)
)

func TestCallsKeepTheirTargets(t *testing.T) {
	if got, err := execute(t.Context(), calls); got != 14 || err != nil {
		t.Errorf("got %d, %v; want 14", got, err)
	}
}

func TestWorkIsCharged(t *testing.T) {
	for name, wasm := range map[string][]byte{"loop": loops, "recursion": recurses, "bulk fill": fillsOnce} {
		if _, err := execute(t.Context(), wasm); !errors.Is(err, ErrFuel) {
			t.Errorf("%s: got %v, want ErrFuel", name, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, wasm := range map[string][]byte{
		"not a WebAssembly module": []byte("return 1"),
		"cut short":                calls[:len(calls)-1],
		"global 0 does not exist":  module(opI32Const, 1, opGlobalSet, 0, opI32Const, 0),
		"function 4294967295":      module(opCall, 0xff, 0xff, 0xff, 0xff, 0x0f),
		"SIMD":                     module(0xfd, 0),
	} {
		if _, err := Rewrite(wasm, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// What Rewrite writes, it can read.
func FuzzRewrite(f *testing.F) {
	for _, seed := range [][]byte{calls, loops, recurses, fillsOnce} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		once, err := Rewrite(wasm, Options{ChargeCalls: true})
		if err != nil {
			return
		}
		if _, err := Rewrite(once, Options{}); err != nil && !strings.Contains(err.Error(), "does not exist") {
			t.Errorf("second rewrite: %v", err)
		}
	})
}
