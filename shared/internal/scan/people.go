package scan

import (
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/table"
)

// A people brings each person's rows together, in table order.
type people struct {
	// Person i has rows[offsets[i]:offsets[i+1]].
	offsets, rows []uint32
}

// repeats reports whether any person has several rows. If not, rows can be scanned as they lie.
func (s *Source) repeats() bool {
	if s.schema.Person == "" {
		return false
	}
	if column := s.personColumn(); column != nil && column.Kind() == table.Text && column.Cardinality() > column.Len() {
		return false
	}
	return len(s.people().offsets) <= s.rows.Len()
}

// personColumn is nil if the table has lost it.
func (s *Source) personColumn() *table.Column {
	if column := s.rows.Column(s.schema.Person); fits(column, (&plan.Shape{Fields: s.schema.Columns}).Field(s.schema.Person)) {
		return column
	}
	return nil
}

func (s *Source) findPeople() people {
	ids, count := s.personIDs()
	next := make([]uint32, count)
	for _, id := range ids {
		next[id]++
	}
	p := people{offsets: []uint32{0}, rows: make([]uint32, len(ids))}
	for id, rows := range next {
		if next[id] = p.offsets[len(p.offsets)-1]; rows > 0 {
			p.offsets = append(p.offsets, next[id]+rows)
		}
	}
	for row, id := range ids {
		p.rows[next[id]] = uint32(row)
		next[id]++
	}
	return p
}

// personIDs returns a number below count for the person of each row.
func (s *Source) personIDs() (ids []uint32, count int) {
	ids = make([]uint32, s.rows.Len())
	column := s.personColumn()
	if column == nil {
		return ids, 1
	}
	if column.Coded() {
		stored := column.Codes()
		for row := range ids {
			ids[row] = stored.At(row)
		}
		return ids, column.Cardinality()
	}
	known := map[float64]uint32{}
	for row, x := range column.Numbers() {
		if ids[row] = known[x]; ids[row] == 0 && !math.IsNaN(x) {
			ids[row] = uint32(len(known) + 1)
			known[x] = ids[row]
		}
	}
	return ids, len(known) + 1
}
