package tally

import (
	"context"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
)

// Slack shortens a clipped vector by more than the rounding error of a norm over a million cells.
const Slack = 1 - 1e-9

// batchSize entries and their cells fit in the first-level cache.
const batchSize = 512

// A batch holds what some whole people's entries add.
type batch struct {
	term  Term
	rowOf []int32
	// cells is negative for an entry that has no row. Amounts are from -1 to 1.
	cells   []int32
	amounts []float64
}

// each loads the part batch by batch.
func (b *batch) each(part *scan.Part, visit func(from, to int)) {
	for from := 0; from < len(part.Group); {
		to := personEnd(part, min(from+batchSize, len(part.Group))-1)
		b.load(part, from, to)
		visit(from, to)
		from = to
	}
}

func (b *batch) load(part *scan.Part, from, to int) {
	b.cells = slices.Grow(b.cells[:0], to-from)[:to-from]
	for len(b.amounts) < to-from {
		b.amounts = append(b.amounts, 1)
	}
	cells, rowOf, width := b.cells, b.rowOf, int32(b.term.Width())
	for i, group := range part.Group[from:to] {
		cells[i] = rowOf[group] * width
	}
	switch term := b.term; {
	case term.Bins != nil:
		term.Bins.addTo(cells, part.Number[from:to])
	case term.Within != nil:
		for i, x := range part.Number[from:to] {
			cells[i] += int32(term.Within.cell(x))
		}
	case term.Clamps != nil:
		for i, x := range part.Number[from:to] {
			if cells[i] >= 0 {
				b.amounts[i] = term.Clamps[cells[i]].amount(x)
			}
		}
	}
}

// amount is from -1 to 1, even under a clamp that makes no sense.
func (c *Clamp) amount(x float64) float64 {
	if math.IsNaN(x) {
		x = 0
	}
	if x < c.Low {
		x = c.Low
	} else if x > c.High {
		x = c.High
	}
	reach := c.High - c.Centre
	if other := c.Centre - c.Low; other > reach {
		reach = other
	}
	if x = (x - c.Centre) / reach; math.Abs(x) <= 1 {
		return x
	}
	return 0
}

// gather fills v with the batch's entries from start to end, and returns its L2 norm.
func (b *batch) gather(v *vector, start, end int) float64 {
	v.reset()
	for i := start; i < end; i++ {
		if b.cells[i] >= 0 {
			v.add(b.cells[i], b.amounts[i])
		}
	}
	squares := 0.0
	for _, cell := range v.cells {
		if b.term.Once {
			v.amounts[cell] = 1
		}
		squares += v.amounts[cell] * v.amounts[cell]
	}
	return math.Sqrt(squares)
}

func (r *reader) Clipped(ctx context.Context, term Term, norm float64) ([]int64, error) {
	rowOf, rows := r.rows(term)
	size := rows * term.Width()
	return r.sum(ctx, size, func(totals []int64) func(*scan.Part) {
		b := &batch{term: term, rowOf: rowOf}
		var v *vector
		return func(part *scan.Part) {
			if part.Person != nil && v == nil {
				v = newVector(size)
			}
			b.each(part, func(from, to int) {
				if part.Person == nil {
					for i, cell := range b.cells {
						if cell >= 0 {
							totals[cell] += alone(b.amounts[i], One/norm) * weight(part, from+i)
						}
					}
					return
				}
				for start, end := range people(part, from, to) {
					if i := start - from; end == start+1 && b.cells[i] >= 0 {
						totals[b.cells[i]] += alone(b.amounts[i], One/norm) * weight(part, start)
						continue
					}
					// Conversion rounds toward zero, so it cannot lengthen the vector.
					scale := Slack * One / max(norm, b.gather(v, start-from, end-from))
					for _, cell := range v.cells {
						totals[cell] += int64(v.amounts[cell]*scale) * weight(part, start)
					}
				}
			})
		}
	})
}

// alone clips a vector of one cell.
func alone(amount, scale float64) int64 { return min(max(int64(amount*scale), -One), One) }

func (r *reader) Norms(ctx context.Context, term Term) ([]int64, error) {
	rowOf, rows := r.rows(term)
	return r.sum(ctx, NormBins.Len(), func(totals []int64) func(*scan.Part) {
		b, v := &batch{term: term, rowOf: rowOf}, newVector(rows*term.Width())
		return func(part *scan.Part) {
			b.each(part, func(from, to int) {
				for start, end := range people(part, from, to) {
					if norm := b.gather(v, start-from, end-from); norm > 0 {
						totals[NormBins.Bin(norm)] += One * weight(part, start)
					}
				}
			})
		}
	})
}

func (r *reader) Keys(ctx context.Context, limit, minPeople int, sift Sift) ([]Weighted, error) {
	// Each group has two totals: its people and its weight.
	totals, err := r.sum(ctx, 2*r.frame.Groups, func(totals []int64) func(*scan.Part) {
		v := newVector(r.frame.Groups)
		return func(part *scan.Part) {
			if part.Person == nil && limit > 0 {
				for i, group := range part.Group {
					n := weight(part, i)
					totals[2*group] += n
					totals[2*group+1] += n * One
				}
				return
			}
			for start, end := range people(part, 0, len(part.Group)) {
				v.reset()
				for i := start; i < end && len(v.cells) < limit; i++ {
					v.add(int32(part.Group[i]), 1)
				}
				n, share := weight(part, start), int64(One/math.Sqrt(float64(len(v.cells))))
				for _, group := range v.cells {
					totals[2*group] += n
					totals[2*group+1] += n * share
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	type candidate struct {
		key   []prim.Value
		group uint32
	}
	var candidates []candidate
	for group := range uint32(r.frame.Groups) {
		if totals[2*group] >= int64(max(minPeople, 1)) {
			candidates = append(candidates, candidate{r.key(group), group})
		}
	}
	// The frame's order varies, and seeded noise should not.
	slices.SortFunc(candidates, func(a, b candidate) int { return slices.CompareFunc(a.key, b.key, prim.Compare) })
	var found []Weighted
	r.groups = nil
	for _, c := range candidates {
		if weight, ok := sift(totals[2*c.group+1]); ok {
			r.groups, found = append(r.groups, c.group), append(found, Weighted{c.key, weight})
		}
	}
	return found, nil
}

// key has one spelling of zero and of NaN, so that it does not tell whose entry came first.
func (r *reader) key(group uint32) []prim.Value {
	key := slices.Clone(r.frame.Key(group))
	for i, v := range key {
		if v.Num == 0 {
			key[i].Num = 0
		} else if math.IsNaN(v.Num) {
			key[i].Num = math.NaN()
		}
	}
	return key
}

// pairs calls visit with each person's weight and their first limit different
// pairs. A pair is a row times the frame's cardinality, plus a code.
func (r *reader) pairs(ctx context.Context, limit int, visit func(pairs []int, weight int64)) error {
	// Searching a list beats a map up to about this length.
	const short = 16
	rowOf, _ := r.rows(Term{})
	var pairs []int
	for p := 0; p < len(r.parts) && ctx.Err() == nil; p++ {
		part := &r.parts[p]
		for start, end := range people(part, 0, len(part.Group)) {
			var later map[int]bool
			pairs = pairs[:0]
			for i := start; i < end && len(pairs) < limit; i++ {
				pair := int(rowOf[part.Group[i]])*r.frame.Cardinality + int(part.Code[i])
				if pair < 0 || slices.Contains(pairs[:min(len(pairs), short)], pair) || later[pair] {
					continue
				}
				if pairs = append(pairs, pair); len(pairs) > short {
					if later == nil {
						later = map[int]bool{}
					}
					later[pair] = true
				}
			}
			if len(pairs) > 0 {
				visit(pairs, weight(part, start))
			}
		}
	}
	return ctx.Err()
}

func (r *reader) Variety(ctx context.Context) ([]int64, error) {
	totals := make([]int64, NormBins.Len())
	return totals, r.pairs(ctx, math.MaxInt, func(pairs []int, weight int64) {
		totals[NormBins.Bin(float64(len(pairs)))] += One * weight
	})
}

func (r *reader) Distinct(ctx context.Context, limit int) ([]int64, error) {
	totals := make([]int64, len(r.groups))
	// Most values belong to one group, so only their further groups need the map.
	firstRow, others := make([]int32, r.frame.Cardinality), map[int]bool{}
	return totals, r.pairs(ctx, limit, func(pairs []int, _ int64) {
		for _, pair := range pairs {
			row, code := pair/len(firstRow), pair%len(firstRow)
			switch first := &firstRow[code]; {
			case *first == 0:
				*first = int32(row + 1)
			case *first == int32(row+1) || others[pair]:
				continue
			default:
				others[pair] = true
			}
			totals[row] += One
		}
	})
}
