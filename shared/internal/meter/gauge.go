package meter

import (
	"context"
	"errors"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

// ErrFuel stops a module that has done all the work it was allowed.
var ErrFuel = errors.New("out of fuel")

// period is the work between two checks, about half a millisecond of QuickJS.
// Each check also lets Go's collector stop the thread.
const period = 100_000

type fuelKey struct{}

// WithFuel returns a context under which a metered module may do this much
// work. The module also stops, with the context's cause, when the context ends.
func WithFuel(ctx context.Context, fuel int64) context.Context {
	return context.WithValue(ctx, fuelKey{}, &fuel)
}

// Instantiate gives a runtime the host function that metered modules import.
func Instantiate(ctx context.Context, runtime wazero.Runtime) error {
	i32 := []api.ValueType{api.ValueTypeI32}
	_, err := runtime.NewHostModuleBuilder(HostModule).
		NewFunctionBuilder().WithGoFunction(api.GoFunc(tick), i32, i32).Export(HostTick).
		Instantiate(ctx)
	return err
}

// tick traps by panicking: wazero returns the value as the call's error.
func tick(ctx context.Context, stack []uint64) {
	if ctx.Err() != nil {
		panic(context.Cause(ctx))
	}
	grant := int64(period)
	if fuel, ok := ctx.Value(fuelKey{}).(*int64); ok {
		*fuel += int64(api.DecodeI32(stack[0]))
		if *fuel < 0 {
			panic(ErrFuel)
		}
		grant = min(grant, *fuel)
		*fuel -= grant
	}
	stack[0] = uint64(grant)
}
