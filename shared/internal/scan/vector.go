package scan

import (
	"math"

	"github.com/liop/liop/shared/internal/prim"
)

// codes is the type of a vector of dictionary codes, positions or lanes.
const codes prim.Type = 0

// A vector holds one value, or one code, for each lane.
type vector struct {
	typ  prim.Type
	code []uint32
	kind []prim.Type
	// num is ToNumber of each lane that is not text, so arithmetic need not read kind.
	num []float64
	str []string
}

// reset makes room for n lanes of a type, and returns v.
func (v *vector) reset(typ prim.Type, n int) *vector {
	if v.typ = typ; typ == codes {
		v.code = sized(v.code, n)
		return v
	}
	v.kind, v.num = sized(v.kind, n), sized(v.num, n)
	if fill(v.kind, typ&-typ); v.hasText() {
		v.str = sized(v.str, n)
	}
	return v
}

func sized[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n)
	}
	return s[:n]
}

func fill[T any](s []T, x T) {
	if len(s) > 0 {
		s[0] = x
	}
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

func (v *vector) hasText() bool { return v.typ&prim.Text != 0 }

// mixed reports whether the lanes can differ in kind. If not, reset has set every kind.
func (v *vector) mixed() bool { return v.typ&(v.typ-1) != 0 }

func (v *vector) value(i int) prim.Value {
	switch kind := v.kind[i]; kind {
	case prim.Text:
		return prim.Value{Type: kind, Str: v.str[i]}
	case prim.Number, prim.Bool:
		return prim.Value{Type: kind, Num: v.num[i]}
	default:
		return prim.Value{Type: kind}
	}
}

func (v *vector) set(i int, x prim.Value) {
	if v.num[i] = x.Num; x.Type == prim.Undefined {
		v.num[i] = math.NaN()
	}
	if v.mixed() {
		v.kind[i] = x.Type
	}
	if v.hasText() {
		v.str[i] = x.Str
	}
}

// gather sets lane i to lane at[i] of from.
func (v *vector) gather(from *vector, at []uint32) {
	if v.typ == codes {
		gather(v.code, from.code, at)
		return
	}
	if v.typ != prim.Text {
		gather(v.num, from.num, at)
	}
	if v.mixed() {
		gather(v.kind, from.kind, at)
	}
	if v.hasText() && from.hasText() {
		gather(v.str, from.str, at)
	}
}

// scatter sets lane at[i] to lane i of from.
func (v *vector) scatter(from *vector, at []uint32) {
	if scatter(v.num, from.num, at); v.mixed() {
		scatter(v.kind, from.kind, at)
	}
	if v.hasText() && from.hasText() {
		scatter(v.str, from.str, at)
	}
}

func gather[T any](to, from []T, at []uint32) {
	to = to[:len(at)]
	for i, j := range at {
		to[i] = from[j]
	}
}

func scatter[T any](to, from []T, at []uint32) {
	from = from[:len(at)]
	for i, j := range at {
		to[j] = from[i]
	}
}

// countFrom sets s to first, first+1 and so on, and returns it.
func countFrom(first int, s []uint32) []uint32 {
	for i := range s {
		s[i] = uint32(first + i)
	}
	return s
}

// truth turns a Go bool into a lane's, without a branch.
func truth(b bool) float64 {
	var bits uint64
	if b {
		bits = 0x3FF << 52
	}
	return math.Float64frombits(bits)
}

// bit turns a lane's bool into 0 or 1, without a branch.
func bit(x float64) uint32 { return uint32(math.Float64bits(x)>>61) & 1 }
