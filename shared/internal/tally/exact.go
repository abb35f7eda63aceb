package tally

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/protocol"
)

func (r *reader) Census(ctx context.Context, minPeople int, _ plan.Measure) ([]Headcount, error) {
	if r.frame.Truncated {
		return nil, protocol.Refuse(protocol.ErrLimit, "a row's list is too long for loops within loops; go over each list once")
	}
	// Each group has two totals: its entries and its people.
	totals, err := r.sum(ctx, 2*r.frame.Groups, func(totals []int64) func(*scan.Part) {
		v := newVector(r.frame.Groups)
		return func(part *scan.Part) {
			if part.Person == nil {
				for i, group := range part.Group {
					totals[2*group] += weight(part, i)
					totals[2*group+1] += weight(part, i)
				}
				return
			}
			for start, end := range people(part, 0, len(part.Group)) {
				v.reset()
				for _, group := range part.Group[start:end] {
					v.add(int32(group), 1)
				}
				for _, group := range v.cells {
					totals[2*group] += int64(v.amounts[group]) * weight(part, start)
					totals[2*group+1] += weight(part, start)
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	var found []Headcount
	r.groups = nil
	for group := range uint32(r.frame.Groups) {
		if !r.open || totals[2*group+1] >= int64(minPeople) {
			r.groups = append(r.groups, group)
			count := Headcount{Entries: totals[2*group], People: totals[2*group+1], First: r.frame.First[group]}
			if r.open {
				count.Key = r.key(group)
			}
			found = append(found, count)
		}
	}
	return found, nil
}

func (r *reader) Totals(ctx context.Context) ([]Total, error) {
	rowOf, rows := r.rows(Term{})
	totals, largest, v := make([]Total, rows), make([][2]float64, rows), newVector(rows)
	for p := 0; p < len(r.parts) && ctx.Err() == nil; p++ {
		part := &r.parts[p]
		for start, end := range people(part, 0, len(part.Group)) {
			v.reset()
			for i := start; i < end; i++ {
				if row := rowOf[part.Group[i]]; row >= 0 {
					v.add(row, part.Number[i])
				}
			}
			for _, row := range v.cells {
				n, size, top := weight(part, start), math.Abs(v.amounts[row]), &largest[row]
				totals[row].Sum += float64(n) * v.amounts[row]
				totals[row].Size += float64(n) * size
				for ; n > 0 && size > top[1]; n-- {
					top[0], top[1] = max(top[0], size), min(top[0], size)
				}
			}
		}
	}
	for row, top := range largest {
		totals[row].TopTwo = top[0] + top[1]
	}
	return totals, ctx.Err()
}

// An ordering turns values into numbers that sort as they do.
type ordering struct {
	// For text, sorted holds the values, and rank each code's place among them.
	sorted []prim.Value
	rank   []float64
	// runs holds each group's entries, once At has needed them, and ready says which are in order.
	runs  [][]run
	ready []bool
}

// A run is some entries of one value. In a list that is in order, n counts the earlier entries too.
type run struct {
	value float64
	n     int64
}

func (r *reader) ordering() *ordering {
	if r.order != nil {
		return r.order
	}
	r.order = &ordering{}
	if r.form != scan.Values {
		return r.order
	}
	values, codes := make([]prim.Value, r.frame.Cardinality), make([]int, r.frame.Cardinality)
	for code := range values {
		values[code], codes[code] = r.frame.Value(uint32(code)), code
	}
	slices.SortFunc(codes, func(a, b int) int { return CompareAsText(values[a], values[b]) })
	r.order.rank = make([]float64, len(codes))
	for place, code := range codes {
		r.order.sorted, r.order.rank[code] = append(r.order.sorted, values[code]), float64(place)
	}
	return r.order
}

// CompareAsText orders text and nullish values as Array.prototype.sort does:
// null as the text "null", and undefined last.
func CompareAsText(a, b prim.Value) int {
	if a.Type == prim.Undefined || b.Type == prim.Undefined {
		return cmp.Compare(a.Type&prim.Undefined, b.Type&prim.Undefined)
	}
	if a.Type == prim.Null {
		a.Str = "null"
	}
	if b.Type == prim.Null {
		b.Str = "null"
	}
	return prim.CompareText(a.Str, b.Str)
}

func (o *ordering) number(part *scan.Part, i int) float64 {
	if o.rank != nil {
		return o.rank[part.Code[i]]
	}
	return part.Number[i]
}

func (o *ordering) value(x float64) prim.Value {
	if o.rank != nil {
		return o.sorted[int(x)]
	}
	return prim.OfNumber(x)
}

// lowest keeps the smallest numbers that it is offered, in order.
type lowest []float64

func (l *lowest) offer(x float64, times int64, depth int) {
	for ; times > 0 && (len(*l) < depth || x < (*l)[depth-1]); times-- {
		at, _ := slices.BinarySearch(*l, x)
		*l = slices.Insert((*l)[:min(len(*l), depth-1)], at, x)
	}
}

func (r *reader) Extremes(ctx context.Context, depth int) ([]Ends, error) {
	rowOf, rows := r.rows(Term{})
	order, v, own := r.ordering(), newVector(rows), make([]Range, rows)
	lows, negatedHighs := make([]lowest, rows), make([]lowest, rows)
	for p := 0; p < len(r.parts) && ctx.Err() == nil; p++ {
		part := &r.parts[p]
		for start, end := range people(part, 0, len(part.Group)) {
			v.reset()
			for i := start; i < end; i++ {
				row, x := rowOf[part.Group[i]], order.number(part, i)
				if row < 0 || math.IsNaN(x) || order.value(x).Type&prim.Nullish != 0 {
					continue
				}
				if v.inUse[row] {
					own[row] = Range{min(own[row].Low, x), max(own[row].High, x)}
				} else {
					own[row] = Range{x, x}
				}
				v.add(row, 1)
			}
			for _, row := range v.cells {
				lows[row].offer(own[row].Low, weight(part, start), depth)
				negatedHighs[row].offer(-own[row].High, weight(part, start), depth)
			}
		}
	}
	ends := make([]Ends, rows)
	for row := range ends {
		ends[row] = Ends{prim.UndefinedValue, prim.UndefinedValue, len(lows[row]) > 0}
		if len(lows[row]) == depth {
			ends[row].Low, ends[row].High = order.value(lows[row][depth-1]), order.value(-negatedHighs[row][depth-1])
		}
	}
	return ends, ctx.Err()
}

func (r *reader) At(ctx context.Context, group, place int) (prim.Value, error) {
	order := r.ordering()
	if order.runs == nil {
		rowOf, rows := r.rows(Term{})
		order.runs, order.ready = make([][]run, rows), make([]bool, rows)
		for p := range r.parts {
			part := &r.parts[p]
			for i, g := range part.Group {
				if row := rowOf[g]; row >= 0 {
					order.runs[row] = append(order.runs[row], run{order.number(part, i), weight(part, i)})
				}
			}
		}
	}
	runs := order.runs[group]
	if !order.ready[group] {
		// Compare puts NaN first, so comparing the negations in reverse puts it last.
		slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(-b.value, -a.value) })
		for i := 1; i < len(runs); i++ {
			runs[i].n += runs[i-1].n
		}
		order.ready[group] = true
	}
	at, _ := slices.BinarySearchFunc(runs, int64(place)+1, func(r run, n int64) int { return cmp.Compare(r.n, n) })
	if at == len(runs) {
		return prim.UndefinedValue, ctx.Err()
	}
	return order.value(runs[at].value), ctx.Err()
}
