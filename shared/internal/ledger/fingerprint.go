package ledger

import (
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/liop/liop/shared/table"
)

const (
	// sampleSize rows estimate an overlap to within about a tenth.
	sampleSize = 128
	// sameTable is the overlap from which two sets of rows share a budget.
	sameTable = 0.25
	// chunkRows keeps the hashes at work in the processor's cache.
	chunkRows = 2048
)

// A Fingerprint recognises a table's rows, in any order. It depends on them, so it
// must never reach a caller. The hashes are stored: changing them takes a migration.
type Fingerprint struct {
	// digest changes with any value or column name.
	digest [16]byte
	// sample is the smallest hashes of rows, ascending. They ignore the columns' names and order.
	sample []uint64
}

// FingerprintOf returns the fingerprint of rows.
func FingerprintOf(rows *table.Table) Fingerprint {
	var f Fingerprint
	var sums [2]uint64
	columns := newHashers(rows.Columns())
	cells, named, bare := make([]uint64, chunkRows), make([]uint64, chunkRows), make([]uint64, chunkRows)
	for start := 0; start < rows.Len(); start += chunkRows {
		n := min(chunkRows, rows.Len()-start)
		clear(named)
		clear(bare)
		for _, column := range columns {
			column.hash(start, cells[:n])
			for i, cell := range cells[:n] {
				bare[i] += cell
				named[i] += cell * column.name
			}
		}
		for i := range n {
			sums[0] += mix(named[i])
			sums[1] += mix(named[i] ^ mix(bare[i]))
			f.offer(mix(bare[i]))
		}
	}
	binary.BigEndian.PutUint64(f.digest[:], sums[0])
	binary.BigEndian.PutUint64(f.digest[8:], sums[1])
	return f
}

// FingerprintOfLive stands for a table in a database during one period. Its
// location takes the place of its rows, which the node does not have.
func FingerprintOfLive(location string, period time.Time) Fingerprint {
	f := Fingerprint{sample: []uint64{xxhash.Sum64String(location)}}
	binary.BigEndian.PutUint64(f.digest[:], f.sample[0])
	binary.BigEndian.PutUint64(f.digest[8:], uint64(period.Unix()))
	return f
}

func (f *Fingerprint) offer(hash uint64) {
	if len(f.sample) == sampleSize && hash >= f.sample[sampleSize-1] {
		return
	}
	if i, found := slices.BinarySearch(f.sample, hash); !found {
		f.sample = slices.Insert(f.sample, i, hash)
		f.sample = f.sample[:min(len(f.sample), sampleSize)]
	}
}

func (f Fingerprint) encodedSample() (encoded []byte) {
	for _, hash := range f.sample {
		encoded = binary.BigEndian.AppendUint64(encoded, hash)
	}
	return encoded
}

// overlap estimates the share of two tables' rows that both have, from the smallest hashes of their union.
func (f Fingerprint) overlap(encoded []byte) float64 {
	union := Fingerprint{sample: slices.Clone(f.sample)}
	var other []uint64
	for ; len(encoded) >= 8; encoded = encoded[8:] {
		other = append(other, binary.BigEndian.Uint64(encoded))
		union.offer(other[len(other)-1])
	}
	both := 0
	for _, hash := range union.sample {
		if slices.Contains(f.sample, hash) && slices.Contains(other, hash) {
			both++
		}
	}
	return float64(both) / float64(max(1, len(union.sample)))
}

// mix is the finaliser of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// A hasher hashes the cells of one column. Null is 0, so an empty column changes nothing.
type hasher struct {
	column  *table.Column
	name    uint64   // odd
	byCode  []uint64 // for a small dictionary
	inner   []*hasher
	scratch []uint64
}

func newHashers(columns []*table.Column) []*hasher {
	var all []*hasher
	for _, column := range columns {
		h := &hasher{column: column, name: xxhash.Sum64String(column.Name()) | 1, inner: newHashers(column.Fields())}
		if column.Kind() == table.List {
			h.inner = newHashers([]*table.Column{column.Items()})
		}
		if column.Coded() && column.Codes().U32 == nil {
			for code := range uint32(column.Cardinality()) {
				h.byCode = append(h.byCode, h.ofCode(code))
			}
		}
		all = append(all, h)
	}
	return all
}

func (h *hasher) ofCode(code uint32) uint64 {
	switch {
	case code == table.NullCode:
		return 0
	case h.column.Kind() == table.Text:
		return xxhash.Sum64String(h.column.TextOf(code))
	case h.column.Kind() == table.Number:
		return ofNumber(h.column.NumberOf(code))
	}
	return mix(uint64(code))
}

func ofNumber(x float64) uint64 {
	if math.IsNaN(x) {
		return 0
	}
	return mix(math.Float64bits(x))
}

// hash fills out with the hashes of the cells from start on.
func (h *hasher) hash(start int, out []uint64) {
	switch column := h.column; {
	case column.Coded():
		h.hashCodes(start, out)
	case column.Kind() == table.Number:
		for i, x := range column.Numbers()[start:][:len(out)] {
			out[i] = ofNumber(x)
		}
	case column.Kind() == table.List:
		offsets := column.Offsets()[start:][:len(out)+1]
		items := h.hashInner(h.inner[0], int(offsets[0]), int(offsets[len(out)]-offsets[0]))
		for i := range out {
			out[i] = 0
			for _, item := range items[offsets[i]-offsets[0] : offsets[i+1]-offsets[0]] {
				out[i] = mix(out[i] + item)
			}
		}
	default:
		clear(out)
		for _, field := range h.inner {
			for i, cell := range h.hashInner(field, start, len(out)) {
				out[i] += cell * field.name
			}
		}
	}
}

func (h *hasher) hashInner(inner *hasher, start, n int) []uint64 {
	h.scratch = slices.Grow(h.scratch[:0], n)[:n]
	inner.hash(start, h.scratch)
	return h.scratch
}

func (h *hasher) hashCodes(start int, out []uint64) {
	switch codes := h.column.Codes(); {
	case codes.U8 != nil:
		gather(out, codes.U8[start:], h.byCode)
	case codes.U16 != nil:
		gather(out, codes.U16[start:], h.byCode)
	default:
		for i := range out {
			out[i] = h.ofCode(codes.U32[start+i])
		}
	}
}

func gather[Code uint8 | uint16](out []uint64, codes []Code, byCode []uint64) {
	for i := range out {
		out[i] = byCode[codes[i]]
	}
}
