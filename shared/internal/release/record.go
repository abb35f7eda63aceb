package release

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/liop/liop/shared/internal/prim"
)

// recordVersion changes with the encoding, and with the meaning of any record's numbers.
const recordVersion = 1

var errRecord = errors.New("release: a stored measurement is damaged, or from another version")

// A record is one charged measurement, after noise. The ledger keeps it, so that a repeat is free.
type record struct {
	keys    [][]prim.Value
	numbers []float64
}

func (r record) encode() []byte {
	out := append(make([]byte, 0, 16+2*len(r.numbers)), recordVersion)
	out = appendNumber(out, float64(len(r.keys)))
	for _, key := range r.keys {
		out = appendNumber(out, float64(len(key)))
		for _, v := range key {
			out = appendNumber(appendNumber(appendNumber(out, float64(v.Type)), v.Num), float64(len(v.Str)))
			out = append(out, v.Str...)
		}
	}
	for _, x := range r.numbers {
		out = appendNumber(out, x)
	}
	return out
}

// appendNumber writes a whole number as an even varint, and any other as 1 and its bits.
func appendNumber(out []byte, x float64) []byte {
	if x == math.Trunc(x) && math.Abs(x) < 1<<53 {
		return binary.AppendVarint(out, 2*int64(x))
	}
	return binary.LittleEndian.AppendUint64(binary.AppendVarint(out, 1), math.Float64bits(x))
}

type decoder struct {
	rest   []byte
	broken bool
}

func (d *decoder) number() float64 {
	n, size := binary.Varint(d.rest)
	switch {
	case size > 0 && n%2 == 0:
		d.rest = d.rest[size:]
		return float64(n / 2)
	case size > 0 && len(d.rest) >= size+8:
		x := math.Float64frombits(binary.LittleEndian.Uint64(d.rest[size:]))
		d.rest = d.rest[size+8:]
		return x
	}
	d.rest, d.broken = nil, true
	return 0
}

// length reads how many things follow, each of at least one byte.
func (d *decoder) length() int {
	if n := d.number(); n >= 0 && n <= float64(len(d.rest)) {
		return int(n)
	}
	d.rest, d.broken = nil, true
	return 0
}

func decode(stored []byte) (record, error) {
	if len(stored) == 0 || stored[0] != recordVersion {
		return record{}, errRecord
	}
	d := &decoder{rest: stored[1:]}
	r := record{keys: make([][]prim.Value, d.length())}
	for i := range r.keys {
		r.keys[i] = make([]prim.Value, d.length())
		for j := range r.keys[i] {
			v := prim.Value{Type: prim.Type(d.number()), Num: d.number()}
			n := d.length()
			v.Str, d.rest = string(d.rest[:n]), d.rest[n:]
			r.keys[i][j] = v
		}
	}
	for len(d.rest) > 0 {
		r.numbers = append(r.numbers, d.number())
	}
	if d.broken {
		return record{}, errRecord
	}
	return r, nil
}
