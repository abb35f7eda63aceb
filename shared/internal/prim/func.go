package prim

// MaxText bounds, in bytes, a string that a function makes longer than its
// arguments. A longer result is undefined.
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
//     regexp.splitCount and regexp.splitAt (and i).
func Find(name string) *Func { return functions[name] }
