package server

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/liop/liop/shared/internal/sandbox"
)

// Limits bound each call. A zero field takes its default.
type Limits struct {
	// PayloadBytes bounds a program, and also its params. Default 256 KiB.
	PayloadBytes int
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
}

const (
	heapVariable = "LIOP_WORKER_MAX_HEAP_MB"
	maxHeapMB    = 1536 // leaves a quarter of the engine's 2 GB for a table
)

func defaultLimits() Limits {
	return Limits{
		PayloadBytes: 256 << 10, ResultBytes: 256 << 10, Nesting: 200, Time: 3 * time.Second,
		HeapMB: 64, Fuel: 200e6, FuelPerRow: 10e3, Workers: runtime.GOMAXPROCS(0),
	}
}

// withDefaults returns usable limits even beside an error.
func (l Limits) withDefaults() (Limits, error) {
	d := defaultLimits()
	if text := os.Getenv(heapVariable); text != "" && l.HeapMB == 0 {
		var err error
		if l.HeapMB, err = strconv.Atoi(text); err != nil || l.HeapMB < 1 || l.HeapMB > maxHeapMB {
			return d, fmt.Errorf("%s is %q; set it to a number of megabytes from 1 to %d", heapVariable, text, maxHeapMB)
		}
	}
	if min(l.PayloadBytes, l.ResultBytes, l.Nesting, l.HeapMB, l.Workers) < 0 || min(int64(l.Time), l.Fuel, l.FuelPerRow) < 0 || l.HeapMB > maxHeapMB {
		return d, fmt.Errorf("a limit is negative, or the heap is over %d MB; leave it zero for its default", maxHeapMB)
	}
	return Limits{
		PayloadBytes: cmp.Or(l.PayloadBytes, d.PayloadBytes), ResultBytes: cmp.Or(l.ResultBytes, d.ResultBytes),
		Nesting: cmp.Or(l.Nesting, d.Nesting), Time: cmp.Or(l.Time, d.Time), HeapMB: cmp.Or(l.HeapMB, d.HeapMB),
		Fuel: cmp.Or(l.Fuel, d.Fuel), FuelPerRow: cmp.Or(l.FuelPerRow, d.FuelPerRow), Workers: cmp.Or(l.Workers, d.Workers),
	}, nil
}

func (l Limits) sandbox() sandbox.Limits {
	return sandbox.Limits{
		Time: l.Time, Fuel: l.Fuel, FuelPerRow: l.FuelPerRow,
		HeapBytes: l.HeapMB << 20, ResultBytes: l.ResultBytes, Nesting: l.Nesting,
	}
}
