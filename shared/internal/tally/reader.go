package tally

import (
	"context"
	"iter"
	"runtime"
	"sync"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/scan"
)

// parallelFrom is the number of entries from which a second core pays for its start.
const parallelFrom = 16_000

// Scan returns a source that answers from a table in memory. A reader scans once, when it is opened.
func Scan(rows *scan.Source) Source { return scanned{rows} }

type scanned struct{ rows *scan.Source }

func (s scanned) Open(ctx context.Context, view plan.View, value *plan.Expr, as scan.Form) (Reader, error) {
	frame, err := s.rows.Frame(ctx, view, value, as)
	if err != nil {
		return nil, err
	}
	r := &reader{frame: frame, parts: frame.Parts, form: as, open: len(view.Keys) > 0 && view.Domain == nil}
	if as == scan.Numbers {
		r.parts = merged(r.parts)
	}
	if !r.open {
		r.groups = make([]uint32, frame.Groups)
		for i := range r.groups {
			r.groups[i] = uint32(i)
		}
	}
	return r, nil
}

type reader struct {
	frame *scan.Frame
	parts []scan.Part
	form  scan.Form
	// open says that the rows decide which groups there are.
	open bool
	// groups holds the frame's number for each of the reader's groups.
	groups []uint32
	order  *ordering
}

func (r *reader) Close() { r.frame.Free() }

func (r *reader) Keep(places []int) { r.groups = pick(r.groups, places) }

func pick(groups []uint32, places []int) []uint32 {
	kept := make([]uint32, len(places))
	for i, place := range places {
		kept[i] = groups[place]
	}
	return kept
}

// rows returns the row of each of the frame's groups, or -1, and how many rows there are.
func (r *reader) rows(term Term) (rowOf []int32, n int) {
	rowOf = make([]int32, r.frame.Groups)
	if term.Pool {
		return rowOf, 1
	}
	for i := range rowOf {
		rowOf[i] = -1
	}
	groups := r.groups
	if term.Only != nil {
		groups = pick(groups, term.Only)
	}
	for row, group := range groups {
		rowOf[group] = int32(row)
	}
	return rowOf, len(groups)
}

// sum shares the parts among workers, and adds up the size integers that each one fills.
func (r *reader) sum(ctx context.Context, size int, start func(totals []int64) func(*scan.Part)) ([]int64, error) {
	parts, entries := r.parts, 0
	for i := range parts {
		entries += len(parts[i].Group)
	}
	workers := max(1, min(runtime.GOMAXPROCS(0), len(parts), entries/max(parallelFrom/2, size)))
	totals := make([][]int64, workers)
	work := func(worker int) {
		// The spare capacity keeps two workers' totals out of one cache line.
		totals[worker] = make([]int64, size, size+16)
		add := start(totals[worker])
		for i := worker; i < len(parts) && ctx.Err() == nil; i += workers {
			add(&parts[i])
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < workers; worker++ {
		others.Go(func() { work(worker) })
	}
	work(0)
	others.Wait()
	for _, more := range totals[1:] {
		for i, n := range more {
			totals[0][i] += n
		}
	}
	return totals[0], ctx.Err()
}

// people yields where each person's entries start and end, between from and to.
func people(part *scan.Part, from, to int) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := from; start < to; {
			end := personEnd(part, start)
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// personEnd returns the place after the last entry of the person of entry i.
func personEnd(part *scan.Part, i int) int {
	end := i + 1
	for end < len(part.Person) && part.Person[end] == part.Person[i] {
		end++
	}
	return end
}

func weight(part *scan.Part, i int) int64 {
	if part.Weight == nil {
		return 1
	}
	return int64(part.Weight[i])
}

// A vector holds one person's cells, of which few are in use.
type vector struct {
	amounts []float64
	inUse   []bool
	// cells lists those in use, in the order of their first entries.
	cells []int32
}

func newVector(size int) *vector {
	return &vector{amounts: make([]float64, size), inUse: make([]bool, size)}
}

func (v *vector) add(cell int32, amount float64) {
	if !v.inUse[cell] {
		v.inUse[cell], v.amounts[cell], v.cells = true, 0, append(v.cells, cell)
	}
	v.amounts[cell] += amount
}

func (v *vector) reset() {
	for _, cell := range v.cells {
		v.inUse[cell] = false
	}
	v.cells = v.cells[:0]
}
