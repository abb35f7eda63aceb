package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/liop/liop/shared/internal/prim"
)

// digestVersion changes with the meaning of any operation, because released
// measurements are stored under their digests.
const digestVersion = 1

// Digest identifies a view with its constants and domain, and any values over
// it, in every process and whatever the program's spelling.
func (v View) Digest(values ...*Expr) [32]byte {
	out := appendInts(make([]byte, 0, 256), digestVersion, len(v.Loops), len(v.Keys), len(values), len(v.Domain))
	out = appendValues(out, prim.OfBool(v.People), prim.OfBool(v.Domain == nil))
	for _, loop := range v.Loops {
		out = appendInts(out, len(loop.States))
	}
	for _, e := range append(v.Exprs(), values...) {
		out = append(out, e.hash()[:]...)
	}
	for _, key := range v.Domain {
		out = appendValues(out, key...)
	}
	return sha256.Sum256(out)
}

func (e *Expr) hash() *[32]byte {
	if e == nil {
		return new([32]byte)
	}
	if e.digest == nil {
		out := appendInts(make([]byte, 0, 160), int(e.Op), e.Var, e.Slot, len(e.Args))
		out = appendValues(out, e.Value, prim.OfText(e.Name))
		for _, arg := range e.Args {
			out = append(out, arg.hash()[:]...)
		}
		if e.Table != nil {
			out = e.Table.appendTo(out)
		}
		e.digest = new(sha256.Sum256(out))
	}
	return e.digest
}

func (t *Table) appendTo(out []byte) []byte {
	return appendValues(appendValues(appendValues(out, t.Keys...), t.Values...), t.Otherwise)
}

func appendInts(out []byte, ints ...int) []byte {
	for _, n := range ints {
		out = binary.AppendVarint(out, int64(n))
	}
	return out
}

func appendValues(out []byte, values ...prim.Value) []byte {
	out = appendInts(out, len(values))
	for _, v := range values {
		out = binary.LittleEndian.AppendUint64(appendInts(out, int(v.Type), len(v.Str)), math.Float64bits(v.Num))
		out = append(out, v.Str...)
	}
	return out
}
