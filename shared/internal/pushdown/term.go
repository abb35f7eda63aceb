package pushdown

import (
	"fmt"
	"math"

	"github.com/liop/liop/shared/internal/tally"
)

// Amounts below tiny count as 0, so that no product of their sums underflows, at
// which PostgreSQL would fail. Fixed point could not hold them anyway.
const tiny = 0x1p-100

// place is the place of an entry's group, in a selection from [reader.among].
func (s selection) place() string {
	if s.by == "" {
		return "0"
	}
	return s.by
}

// vectors selects each person's cells c and their finite amounts a, and says how many cells there are.
func (r *reader) vectors(term tally.Term) (sql string, size int) {
	from, rows := r.all(), 1
	if term.Pool {
		if r.domain != nil {
			from = r.among(r.domain)
		}
		from.by = ""
	} else {
		keys := keysOf(r.groups)
		if term.Only != nil {
			keys = pick(keys, term.Only)
		}
		from, rows = r.among(keys), len(keys)
	}
	sql = from.sql
	cell, amount := from.place(), r.Double(1)
	first := fmt.Sprintf("CAST(%s AS bigint) * %d + ", cell, term.Width())
	switch {
	case term.Bins != nil:
		cell = first + r.bin(term.Bins, "v")
	case term.Within != nil:
		cell = first + r.within(*term.Within)
	case term.Clamps != nil && rows > 0:
		sql, amount = r.clamped(from, term.Clamps[:rows])
	}
	if sql = selectFrom(sql, r.person, cell+" AS c", amount+" AS a"); r.person != "" {
		total := "sum(a)"
		if term.Once {
			total = r.Double(1)
		}
		sql = selectFrom(sql, "p", "c", total+" AS a") + " GROUP BY p, c"
	}
	return sql, rows * term.Width()
}

// clamped returns the entries with their clamps, and the amount of each, from -1 to 1.
func (r *reader) clamped(from selection, clamps []tally.Clamp) (sql, amount string) {
	var columns [5][]float64
	same := true
	for _, c := range clamps {
		if reach := c.Reach(); !(c.Low <= c.High && reach > 0 && reach <= math.MaxFloat64) {
			c = tally.Clamp{} // every value comes to 0
		}
		for i, x := range [...]float64{c.Low, c.High, c.Centre, c.Reach(), c.Reach() * tiny} {
			columns[i] = append(columns[i], x)
			same = same && x == columns[i][0]
		}
	}
	sql, names := from.sql, []string{"low", "high", "centre", "reach", "negligible"}
	if same {
		names = mapped(columns[:], func(column []float64) string { return r.Double(column[0]) })
	} else {
		sql = selectFrom(sql, "s.*", list(names...)) + fmt.Sprintf(" JOIN (SELECT * FROM unnest(%s) WITH ORDINALITY AS u (%s, i)) AS u ON u.i - 1 = s.g",
			list(mapped(columns[:], r.doubles)...), list(names...))
	}
	offset := fmt.Sprintf("(least(greatest(CASE WHEN %s THEN 0 ELSE v END, %s), %s) - %s)", r.isNaN("v"), names[0], names[1], names[2])
	return sql, fmt.Sprintf("CASE WHEN abs(%s) > %s THEN %[1]s / %[3]s ELSE 0 END", offset, names[4], names[3])
}

func (r *reader) within(bounds tally.Range) string {
	// PostgreSQL takes NaN for the largest number.
	low := bounds.Low
	if math.IsNaN(low) {
		low = math.Inf(-1)
	}
	return fmt.Sprintf("CASE WHEN %s THEN %d WHEN v < %s THEN %d WHEN v > %s THEN %d WHEN v = floor(v) THEN %d ELSE %d END",
		r.isNaN("v"), tally.Missing, r.Double(low), tally.Below, r.Double(bounds.High), tally.Above, tally.Whole, tally.Fractional)
}

// bin returns the cell of x. The engine only compares it with edges that Bins itself
// decides, so there is no arithmetic that could fail or round another way.
func (r *reader) bin(bins *tally.Bins, x string) string {
	var edges []float64
	for bin := 1; bin <= bins.Bin(math.MaxFloat64); bin++ {
		edges = append(edges, leastWith(func(x float64) bool { return bins.Bin(x) >= bin }))
	}
	finite := "0"
	if edges != nil {
		finite = "width_bucket(" + x + ", " + r.doubles(edges) + ")"
	}
	return fmt.Sprintf("CASE WHEN abs(%s) < %s THEN %s WHEN %s THEN %d WHEN %[1]s > 0 THEN %[6]d ELSE %d END",
		x, r.Double(math.Inf(1)), finite, r.isNaN(x), bins.Len(), bins.Bin(math.Inf(1)), bins.Bin(math.Inf(-1)))
}

// leastWith returns the least finite number that passes a test which all larger ones pass too.
func leastWith(passes func(float64) bool) float64 {
	// The bits of a float grow with its magnitude.
	const finite = 0x7FF << 52
	first := func(holds func(float64) bool) uint64 {
		low, high := uint64(0), uint64(finite)
		for low < high {
			if middle := (low + high) / 2; holds(math.Float64frombits(middle)) {
				high = middle
			} else {
				low = middle + 1
			}
		}
		return low
	}
	if !passes(0) {
		return math.Float64frombits(first(passes))
	}
	return 0 - math.Float64frombits(first(func(x float64) bool { return !passes(-x) })-1)
}
