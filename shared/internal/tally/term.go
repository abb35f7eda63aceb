package tally

import "math"

// A Term says what each entry adds to its person's vector, and in which cell.
// The cells form one row for each group. By default a row has one cell, and an entry adds 1.
type Term struct {
	// Pool puts all groups in one row. Otherwise Only, if not nil, lists the groups that have one.
	Pool bool
	Only []int

	// At most one of the following is set.

	// Once counts a person once in each row.
	Once bool
	// Clamps makes an entry add its value, under the clamp of its row.
	Clamps []Clamp
	// Bins gives a row a cell for each bin, and a last one for NaN.
	Bins *Bins
	// Within gives a row the cells [Below] to [Missing].
	Within *Range
}

// The cells of a row under [Term.Within].
const (
	Below = iota
	Above
	Whole      // within the range, and a whole number
	Fractional // within the range, and not one
	Missing    // NaN
)

// Width returns how many cells a row has.
func (t Term) Width() int {
	switch {
	case t.Bins != nil:
		return t.Bins.Len() + 1
	case t.Within != nil:
		return Missing + 1
	}
	return 1
}

// A Range includes both its ends.
type Range struct{ Low, High float64 }

// A Clamp takes NaN for 0, forces a value into a range, subtracts Centre and divides by Reach.
type Clamp struct {
	Range
	Centre float64
}

// Reach is the distance from the centre to the farther end.
func (c Clamp) Reach() float64 { return max(c.High-c.Centre, c.Centre-c.Low) }

// Bins divide the numbers into intervals, which have consecutive indexes.
//
// With a Step, index i is from (i-1)·Step, exclusive, to i·Step. Otherwise they
// are geometric: 0 holds zero alone, 1 reaches up to 2^Least, each octave above
// that has 2^Bits equal parts, and negative indexes mirror the positive ones.
type Bins struct {
	Step        float64
	Least, Bits int
	// Indexes beyond First and Last count as those.
	First, Last int
	// Each bin merges 2^Merge indexes, starting at First.
	Merge int
}

// NormBins end at 1/64 and so on to 1, 1.5, 2, 3, 4, 6 and so on to 65,536.
var NormBins = Bins{Least: -6, Bits: 1, First: 1, Last: 45}

// Len returns the number of bins.
func (b *Bins) Len() int { return (b.Last-b.First)>>b.Merge + 1 }

const fractionBits, exponentBias = 52, 1023

// Index returns the index of x, which must not be NaN, whatever First and Last are.
func (b *Bins) Index(x float64) int {
	if b.Step != 0 {
		const far = 1 << 60
		return int(min(max(math.Ceil(x/b.Step), -far), far))
	}
	if x == 0 {
		return 0
	}
	// The bits of a float grow with its magnitude, by octave and then evenly.
	raw := int64(math.Float64bits(x)) //nolint:gosec // the sign is wanted
	size := max(int((raw&math.MaxInt64-1)>>((fractionBits-b.Bits)&63))-(exponentBias+b.Least)<<(b.Bits&63)+2, 1)
	sign := int(raw >> 63)
	return size ^ sign - sign
}

// Bin returns the bin of x, from 0. It must not be NaN.
func (b *Bins) Bin(x float64) int {
	return (min(max(b.Index(x), b.First), b.Last) - b.First) >> (b.Merge & 63)
}

// Span returns the ends of an index.
func (b *Bins) Span(index int) Range {
	switch {
	case b.Step != 0:
		return Range{float64(index-1) * b.Step, float64(index) * b.Step}
	case index < 0:
		return Range{-b.edge(-index), 0 - b.edge(-index-1)}
	}
	return Range{b.edge(index - 1), b.edge(index)}
}

func (b *Bins) edge(index int) float64 {
	if index <= 0 {
		return 0
	}
	parts := 1 << b.Bits
	return math.Ldexp(1+float64((index-1)%parts)/float64(parts), b.Least+(index-1)/parts)
}

// cell returns where x lies in a row under [Term.Within].
func (r *Range) cell(x float64) int {
	switch {
	case x < r.Low:
		return Below
	case x > r.High:
		return Above
	case math.IsNaN(x):
		return Missing
	case x == math.Floor(x):
		return Whole
	}
	return Fractional
}

// addTo adds the bin of each value to its cell.
func (b *Bins) addTo(cells []int32, values []float64) {
	missing := b.Len()
	for i, x := range values {
		bin := missing
		if !math.IsNaN(x) {
			bin = b.Bin(x)
		}
		cells[i] += int32(bin)
	}
}
