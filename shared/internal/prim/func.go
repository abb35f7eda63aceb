package prim

import "math"

// MaxText bounds, in bytes, a string that a function makes longer than its
// arguments. A longer result is cut short, so that it is still Text.
const MaxText = 4096

// An Eval computes a function. It is pure and total: it returns undefined where
// JavaScript would throw. It is safe for concurrent use, and does not keep its arguments.
type Eval func(args []Value) Value

// A Func is an operator or a built-in function of the row language.
type Func struct {
	Name string
	// Result gives every type that the function may return for arguments of these types.
	Result func(args []Type) Type
	// Bind prepares a call. It is given each argument that is a constant, and nil
	// for the others. Its error says to the program's author what is not supported.
	Bind func(constants []*Value) (Eval, error)
	// Cost is roughly the nanoseconds of one call, and CostPerByte what each byte of text adds.
	Cost, CostPerByte int
}

var functions = map[string]*Func{}

// Find returns the function of that name, or nil. The names are:
//
//   - Operators: + - * / % ** & | ^ << >> >>> < <= == ===, and neg, typeof.
//   - Logic: truthy, nullish, same (SameValueZero); not, and, or, on booleans.
//   - Globals as JavaScript spells them: Number, String, parseInt, parseFloat,
//     Number.isFinite, Number.isInteger, Number.isNaN, Math.floor and the rest of Math
//     but random, Date.parse, Date.UTC.
//   - Methods, with the receiver first, and undefined for a receiver of another type:
//     number.toFixed, string.slice and so on; string.length; string.index (s[i]).
//   - date.getFullYear, date.toISOString and so on, on milliseconds, in UTC;
//     date.from is the time of new Date(x), and date.toString that of String(date).
//   - string.splitCount (s, separator) and string.splitAt (s, separator, i).
//   - With a constant source and flags after the string: regexp.test, regexp.group (and a
//     group's number; undefined if there is no match), regexp.replace (and a replacement),
//     regexp.splitCount and regexp.splitAt (and i). Only regexp.replace heeds the flag g,
//     and only regexp.test converts what is not a string. A group may be given by name.
func Find(name string) *Func { return functions[name] }

// define adds a function that needs no preparation.
func define(name string, cost, costPerByte int, result func([]Type) Type, eval Eval) {
	functions[name] = &Func{name, result, func([]*Value) (Eval, error) { return eval, nil }, cost, costPerByte}
}

func always(result Type) func([]Type) Type { return func([]Type) Type { return result } }

// on types a method, which is undefined for a receiver of another type.
func on(receiver, result Type) func([]Type) Type {
	return func(args []Type) Type {
		switch kind := typeAt(args, 0); {
		case kind&receiver == 0:
			return Undefined
		case kind != receiver:
			return result | Undefined
		}
		return result
	}
}

// withOption types a method that is undefined only for a wrong receiver, or a wrong first argument.
func withOption(receiver, result Type) func([]Type) Type {
	return func(args []Type) Type {
		if typeAt(args, 1) == Undefined {
			return on(receiver, result&^Undefined)(args)
		}
		return on(receiver, result)(args)
	}
}

func typeAt(args []Type, i int) Type {
	if i < len(args) {
		return args[i]
	}
	return Undefined
}

// arg returns an argument, which must not be changed.
func arg(args []Value, i int) *Value {
	if i < len(args) {
		return &args[i]
	}
	return &UndefinedValue
}

func number(args []Value, i int) float64 {
	if i < len(args) && args[i].Type == Number {
		return args[i].Num
	}
	return arg(args, i).ToNumber()
}

func text(args []Value, i int) string { return arg(args, i).ToString() }

func given(args []Value, i int) bool { return arg(args, i).Type != Undefined }

// integer is JavaScript's ToIntegerOrInfinity, within a range wider than any string.
func integer(args []Value, i int) int {
	const far = 1 << 30
	if x := number(args, i); !math.IsNaN(x) {
		return int(max(-far, min(x, far)))
	}
	return 0
}
