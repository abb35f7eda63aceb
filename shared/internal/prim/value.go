// Package prim is JavaScript's primitive values, and the pure functions of the
// row language over them. Start at [Value] and [Find].
package prim

import "math"

// A Type is a set of kinds of value. A [Value] has exactly one.
type Type uint8

// The kinds of value. No [Value] is a List or an Object: they type a plan's references into a row.
const (
	Undefined Type = 1 << iota
	Null
	Bool
	Number
	Text
	List
	Object

	Nullish   = Undefined | Null
	Primitive = Nullish | Bool | Number | Text
)

// A Value is a JavaScript primitive.
type Value struct {
	// Str holds Text, in UTF-8.
	Str string
	// Num holds a Number, or a Bool as 0 or 1.
	Num  float64
	Type Type
}

// The values that have names.
var (
	UndefinedValue = Value{Type: Undefined}
	NullValue      = Value{Type: Null}
	False          = Value{Type: Bool}
	True           = Value{Type: Bool, Num: 1}
)

// OfNumber returns a Number.
func OfNumber(x float64) Value { return Value{Type: Number, Num: x} }

// OfText returns a Text.
func OfText(s string) Value { return Value{Type: Text, Str: s} }

// OfBool returns a Bool.
func OfBool(b bool) Value {
	if b {
		return True
	}
	return False
}

// Truthy is JavaScript's ToBoolean.
func (v Value) Truthy() bool { return v.Str != "" || v.Num != 0 && !math.IsNaN(v.Num) }

// A Key stands for a value in a Go map. Keys are equal as a JavaScript Map's are (SameValueZero).
type Key struct {
	str  string
	bits uint64
	kind Type
}

// Key returns the value's key.
func (v Value) Key() Key {
	switch {
	case math.IsNaN(v.Num):
		v.Num = math.NaN()
	case v.Num == 0:
		v.Num = 0
	}
	return Key{v.Str, math.Float64bits(v.Num), v.Type}
}
