package scan

import (
	"math"

	"github.com/liop/liop/shared/internal/prim"
)

// A kernel computes the first n lanes of out from those of its arguments.
type kernel func(out *vector, in []*vector, n int)

// laneByLane is the kernel of any function.
func laneByLane(eval prim.Eval) kernel {
	return func(out *vector, in []*vector, n int) {
		args := make([]prim.Value, len(in))
		for i := range n {
			for j, arg := range in {
				args[j] = arg.value(i)
			}
			out.set(i, eval(args))
		}
	}
}

// tightKernel returns a kernel that reads only numbers, or nil if the call needs more.
func tightKernel(name string, types []prim.Type) kernel {
	var all prim.Type
	for _, typ := range types {
		all |= typ
	}
	switch name {
	case "nullish":
		return nullish
	case "===", "Number.isFinite", "Number.isNaN": // these do not convert their arguments
		if all != prim.Number {
			return nil
		}
	}
	if f := unary[name]; f != nil && len(types) == 1 && all&prim.Text == 0 {
		return func(out *vector, in []*vector, n int) { f(out.num, in[0].num[:n]) }
	}
	if f := binary[name]; f != nil && len(types) == 2 && all&prim.Text == 0 {
		return func(out *vector, in []*vector, n int) { f(out.num, in[0].num[:n], in[1].num) }
	}
	return nil
}

func nullish(out *vector, in []*vector, n int) {
	for i, kind := range in[0].kind[:n] {
		out.num[i] = truth(kind&prim.Nullish != 0)
	}
}

func choose(out *vector, in []*vector, n int) {
	when, yes, no := in[0].num[:n], in[1], in[2]
	if out.hasText() {
		for i, x := range when {
			out.set(i, in[2-bit(x)].value(i))
		}
		return
	}
	if pick(out.num, when, yes.num, no.num); out.mixed() {
		pick(out.kind, when, yes.kind, no.kind)
	}
}

func pick[T any](out []T, when []float64, yes, no []T) {
	for i, x := range when {
		out[i] = [2]T{no[i], yes[i]}[bit(x)]
	}
}

// Each function has a loop of its own, because a call for each lane would cost more than the work.
var unary = map[string]func(out, xs []float64){
	"neg": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = -x
		}
	},
	"Number": func(out, xs []float64) {
		copy(out, xs)
	},
	"not": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = 1 - x
		}
	},
	"truthy": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = truth(math.Abs(x) > 0)
		}
	},
	"Math.abs": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = math.Abs(x)
		}
	},
	"Math.floor": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = math.Floor(x)
		}
	},
	"Math.ceil": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = math.Ceil(x)
		}
	},
	"Math.trunc": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = math.Trunc(x)
		}
	},
	"Math.sqrt": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = math.Sqrt(x)
		}
	},
	"Number.isFinite": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = truth(x-x == 0)
		}
	},
	"Number.isNaN": func(out, xs []float64) {
		for i, x := range xs {
			out[i] = truth(math.IsNaN(x))
		}
	},
}

var binary = map[string]func(out, xs, y []float64){
	"+": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = x + y[i]
		}
	},
	"-": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = x - y[i]
		}
	},
	"*": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = x * y[i]
		}
	},
	"/": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = x / y[i]
		}
	},
	"<": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = truth(x < y[i])
		}
	},
	"<=": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = truth(x <= y[i])
		}
	},
	"===": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = truth(x == y[i])
		}
	},
	"and": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = x * y[i]
		}
	},
	"or": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = truth(x+y[i] != 0)
		}
	},
	"Math.min": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = min(x, y[i])
		}
	},
	"Math.max": func(out, xs, y []float64) {
		for i, x := range xs {
			out[i] = max(x, y[i])
		}
	},
}
