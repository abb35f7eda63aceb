package scan

import (
	"slices"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/table"
)

const (
	// maxCombinations bounds the counters that each core needs to find cohorts, at 4 MB.
	maxCombinations = 1 << 20
	maxCohortBytes  = 32 << 20
	maxCohortSets   = 256
)

// A cohorts lists the rows that differ in some columns, in table order, and how
// many rows are like each. It indexes the data, and holds no answer.
type cohorts struct{ rows, weights []uint32 }

func (c *cohorts) bytes() int {
	if c == nil {
		return 0
	}
	return 4 * (cap(c.rows) + cap(c.weights))
}

// cohortsOf returns nil unless the cohorts are at most half as many as the rows.
func (s *Source) cohortsOf(columns []*table.Column) *cohorts {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = strconv.Quote(column.Name())
	}
	slices.Sort(names)
	key := strings.Join(names, "")
	found, ok := s.cohorts.Get(key)
	if !ok {
		found = s.findCohorts(columns)
		s.cohorts.Add(key, found)
		total := 0
		for _, kept := range s.cohorts.Values() {
			total += kept.bytes()
		}
		for total > maxCohortBytes && s.cohorts.Len() > 1 {
			_, oldest, _ := s.cohorts.RemoveOldest()
			total -= oldest.bytes()
		}
	}
	return found
}

func (s *Source) findCohorts(columns []*table.Column) *cohorts {
	n, size := s.rows.Len(), 1
	codings := make([]coding, len(columns))
	for i, column := range columns {
		codings[i] = s.coding(column)
		if size *= codings[i].size; size == 0 || size > min(2*n, maxCombinations) {
			return nil
		}
	}
	counted := make([]census, coresFor(4*n))
	inParallel(len(counted), n, func(i, from, to int) { counted[i].take(codings, size, from, to) })
	all := &counted[0]
	for _, other := range counted[1:] {
		for i, code := range other.codes {
			if all.counts[code] == 0 {
				all.codes, all.rows = append(all.codes, code), append(all.rows, other.rows[i])
			}
			all.counts[code] += other.counts[code]
		}
	}
	if len(all.rows) > n/2 {
		return nil
	}
	gather(all.codes, all.counts, all.codes)
	return &cohorts{rows: all.rows, weights: all.codes}
}

// A census counts the combinations of codes in some rows, and lists them with their first rows.
type census struct{ counts, codes, rows []uint32 }

func (c *census) take(codings []coding, size, from, to int) {
	most := min(size, to-from) + 1
	counts, codes, rows, found := make([]uint32, size), make([]uint32, most), make([]uint32, most), 0
	var buffer [maxWidth]uint32
	for ; from < to; from += maxWidth {
		batch := buffer[:min(maxWidth, to-from)]
		clear(batch)
		for _, column := range codings {
			switch radix := uint32(column.size); {
			case column.U8 != nil:
				appendDigit(batch, radix, column.U8[from:])
			case column.U16 != nil:
				appendDigit(batch, radix, column.U16[from:])
			default:
				appendDigit(batch, radix, column.U32[from:])
			}
		}
		for i, code := range batch {
			count := counts[code]
			counts[code], codes[found], rows[found] = count+1, code, uint32(from+i)
			if count == 0 {
				found++
			}
		}
	}
	*c = census{counts, codes[:found], rows[:found]}
}

func appendDigit[T uint8 | uint16 | uint32](numbers []uint32, radix uint32, digits []T) {
	for i, digit := range digits[:len(numbers)] {
		numbers[i] = numbers[i]*radix + uint32(digit)
	}
}

// A coding gives equal codes, below size, to exactly the rows that are equal. Its size is 0 if there is none.
type coding struct {
	table.Codes
	size int
}

func (s *Source) coding(column *table.Column) coding {
	if column.Kind() != table.List || !column.Items().Coded() {
		return coding{column.Codes(), column.Cardinality()}
	}
	known, ok := s.listCodings.Load(column)
	if !ok {
		var made coding
		if items := column.Items().Codes(); items.U16 != nil {
			made = codeLists(column, items.U16)
		} else if items.U32 == nil {
			made = codeLists(column, items.U8)
		}
		known, _ = s.listCodings.LoadOrStore(column, made)
	}
	return known.(coding)
}

// codeLists codes each list as its node in a trie. Node 0 is null, and node 1 the empty list.
func codeLists[T uint8 | uint16](column *table.Column, items []T) coding {
	radix, offsets, hasNulls := column.Items().Cardinality(), column.Offsets(), column.HasNulls()
	limit := min(1<<16, maxCombinations/radix)
	lists, next, nodes := make([]uint16, column.Len()), make([]uint16, 2*radix), 2
	for row := range lists {
		if hasNulls && column.IsNull(row) {
			continue
		}
		at := 1
		for _, item := range items[offsets[row]:offsets[row+1]] {
			edge := at*radix + int(item)
			if next[edge] == 0 {
				if nodes == limit {
					return coding{}
				}
				next = append(next, make([]uint16, radix)...)
				next[edge], nodes = uint16(nodes), nodes+1
			}
			at = int(next[edge])
		}
		lists[row] = uint16(at)
	}
	return coding{table.Codes{U16: lists}, nodes}
}
