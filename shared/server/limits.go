package server

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"time"

	"github.com/liop/liop/shared/env"
	"github.com/liop/liop/shared/internal/sandbox"
)

// Limits bound each call. A zero field takes its default.
type Limits struct {
	// PayloadBytes bounds a program, and also its params. Default 256 KiB.
	PayloadBytes int
	// ModuleBytes bounds a caller's WASI module. Default 8 MiB.
	ModuleBytes int
	// ResultBytes bounds a result. Default 256 KiB.
	ResultBytes int
	// Nesting bounds the depth of a program and of its result. Default 200.
	Nesting int
	// Time bounds a program's run. Default 3 s.
	Time time.Duration
	// HeapMB is a program's memory beyond its table. Default LIOP_WORKER_MAX_HEAP_MB, else 64.
	HeapMB int
	// Fuel bounds a program's work, at one unit or more for each JavaScript
	// operation. An open table adds FuelPerRow for each row. Defaults 200 million and 10,000.
	Fuel, FuelPerRow int64
	// Workers is how many programs run at once. Default one for each core.
	Workers int
	// CallsPerSecond bounds each remote caller, who may burst to twice as many.
	// Default LIOP_RATE_LIMIT, else 100.
	CallsPerSecond float64
	// SessionCalls bounds the logic calls of one session. Default LIOP_QUERY_BUDGET, else no bound.
	SessionCalls int
}

// maxHeapMB leaves a quarter of the engine's 2 GB for a table.
const maxHeapMB = 1536

// withDefaults returns usable limits even beside an error.
func (l Limits) withDefaults() (Limits, error) {
	var invalid error
	if min(l.PayloadBytes, l.ModuleBytes, l.ResultBytes, l.Nesting, l.HeapMB, l.Workers, l.SessionCalls) < 0 ||
		min(int64(l.Time), l.Fuel, l.FuelPerRow) < 0 || l.CallsPerSecond < 0 || l.HeapMB > maxHeapMB {
		l, invalid = Limits{}, fmt.Errorf("a limit is negative, or the heap is over %d MB; leave it zero for its default", maxHeapMB)
	}
	var vars env.Reader
	l = Limits{
		PayloadBytes:   cmp.Or(l.PayloadBytes, 256<<10),
		ModuleBytes:    cmp.Or(l.ModuleBytes, 8<<20),
		ResultBytes:    cmp.Or(l.ResultBytes, 256<<10),
		Nesting:        cmp.Or(l.Nesting, 200),
		Time:           cmp.Or(l.Time, 3*time.Second),
		HeapMB:         cmp.Or(l.HeapMB, vars.Int("LIOP_WORKER_MAX_HEAP_MB", 64, 1, maxHeapMB)),
		Fuel:           cmp.Or(l.Fuel, 200e6),
		FuelPerRow:     cmp.Or(l.FuelPerRow, 10e3),
		Workers:        cmp.Or(l.Workers, runtime.GOMAXPROCS(0)),
		CallsPerSecond: cmp.Or(l.CallsPerSecond, vars.Positive("LIOP_RATE_LIMIT", 100, 1e9)),
		SessionCalls:   cmp.Or(l.SessionCalls, vars.Int("LIOP_QUERY_BUDGET", 0, 1, math.MaxInt32)),
	}
	return l, errors.Join(invalid, vars.Err())
}

func (l Limits) sandbox() sandbox.Limits {
	return sandbox.Limits{
		Time: l.Time, Fuel: l.Fuel, FuelPerRow: l.FuelPerRow,
		HeapBytes: l.HeapMB << 20, ResultBytes: l.ResultBytes, Nesting: l.Nesting,
	}
}
