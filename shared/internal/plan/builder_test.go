package plan

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/liop/liop/shared/internal/prim"
)

var schema = &Schema{Columns: []*Shape{
	{Name: "n", Type: prim.Number},
	{Name: "s", Type: prim.Text},
	{Name: "ok", Type: prim.Bool},
	{Name: "id", Type: prim.Text, Identifier: true},
	{Name: "list", Type: prim.List, Items: &Shape{Type: prim.Number}},
}}

// A world gives a value to the row's scalar columns, and to each loop's turn and states.
type world struct {
	columns map[string]prim.Value
	turn    map[int]int
	states  map[int][]prim.Value
}

func (w world) eval(e *Expr) prim.Value {
	switch e.Op {
	case Const:
		return e.Value
	case Field:
		return w.columns[e.Name]
	case Index:
		return prim.OfNumber(float64(w.turn[e.Var]))
	case State:
		return w.states[e.Var][e.Slot]
	case Cond:
		if w.eval(e.Args[0]) == prim.True {
			return w.eval(e.Args[1])
		}
		return w.eval(e.Args[2])
	case Lookup:
		return lookUp(e.Table, w.eval(e.Args[0]))
	case Fold:
		// A built Fold's Slot is 0, and a written one's is the state that it reads.
		return w.run(e.Loop())[e.Slot]
	}
	return e.Eval(w.evalAll(e.Args))
}

func (w world) evalAll(exprs []*Expr) (values []prim.Value) {
	for _, e := range exprs {
		values = append(values, w.eval(e))
	}
	return values
}

func (w world) run(loop Loop) []prim.Value {
	var inits, steps []*Expr
	for _, state := range loop.States {
		inits, steps = append(inits, state.Init), append(steps, state.Step)
	}
	states := w.evalAll(inits)
	outerTurn, outerStates := w.turn[loop.Var], w.states[loop.Var]
	for turn := range int(w.eval(loop.Count).Num) {
		w.turn[loop.Var], w.states[loop.Var] = turn, states
		states = w.evalAll(steps)
	}
	w.turn[loop.Var], w.states[loop.Var] = outerTurn, outerStates
	return states
}

func lookUp(table *Table, key prim.Value) prim.Value {
	if i := slices.IndexFunc(table.Keys, func(v prim.Value) bool { return v.Key() == key.Key() }); i >= 0 {
		return table.Values[i]
	}
	return table.Otherwise
}

var (
	numbers   = []prim.Value{prim.OfNumber(0), prim.OfNumber(math.Copysign(0, -1)), prim.OfNumber(1), prim.OfNumber(math.NaN()), prim.NullValue}
	texts     = []prim.Value{prim.OfText(""), prim.OfText("1"), prim.OfText("a"), prim.NullValue}
	booleans  = []prim.Value{prim.True, prim.False, prim.NullValue}
	constants = slices.Concat(numbers, texts, booleans, []prim.Value{prim.UndefinedValue})
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// A twin is one expression twice: as the builder makes it, and as it was written.
type twin struct{ built, written *Expr }

// A writer makes random twins. It reuses earlier ones, since most simplifications need a repeated part.
type writer struct {
	*Builder
	r     *rand.Rand
	pool  []twin
	loops int
}

func newWriter(r *rand.Rand, columns ...string) *writer {
	w := &writer{Builder: NewBuilder(schema), r: r}
	for _, name := range columns {
		w.leaf(w.Field(w.Row(RowVar), name))
	}
	return w
}

func (w *writer) leaf(e *Expr) { w.pool = append(w.pool, twin{e, e}) }

func (w *writer) operand() twin {
	if w.r.IntN(5) == 0 {
		e := w.Const(pick(w.r, constants...))
		return twin{e, e}
	}
	return pick(w.r, pick(w.r, w.pool...), w.pool[len(w.pool)-1])
}

func writtenCall(name string, args ...*Expr) *Expr {
	eval, _ := prim.Find(name).Bind(make([]*prim.Value, len(args)))
	return &Expr{Op: Call, Name: name, Args: args, Eval: eval}
}

func (w *writer) step() (made twin) {
	x, y, z := w.operand(), w.operand(), w.operand()
	switch n := w.r.IntN(16); {
	case n < 4:
		name := pick(w.r, "truthy", "nullish", "not", "Number", "String", "typeof")
		made = twin{w.Call(name, x.built), writtenCall(name, x.written)}
	case n < 10:
		name := pick(w.r, "and", "or", "===", "same", "==", "+", "<")
		made = twin{w.Call(name, x.built, y.built), writtenCall(name, x.written, y.written)}
	case n < 14:
		made = twin{w.Cond(x.built, y.built, z.built), &Expr{Op: Cond, Args: []*Expr{writtenCall("truthy", x.written), y.written, z.written}}}
	case n == 14 || w.loops == 2:
		table := &Table{Keys: numbers[1:], Values: texts, Otherwise: pick(w.r, constants...)}
		made = twin{w.Lookup(x.built, table), &Expr{Op: Lookup, Args: []*Expr{x.written}, Table: table}}
	default:
		made = w.loop(x, y)
	}
	w.pool = append(w.pool, made)
	return made
}

func (w *writer) loop(first, second twin) twin {
	w.loops++
	outside, variable, count := len(w.pool), 10+w.loops, w.Number(float64(w.r.IntN(3)))
	w.leaf(w.Index(variable))
	w.leaf(w.State(variable, 0, prim.Primitive))
	w.leaf(w.State(variable, 1, prim.Primitive))
	x, y, slot := w.step(), w.step(), w.r.IntN(2)
	w.pool, w.loops = w.pool[:outside], w.loops-1
	written := Loop{variable, count, []Carried{{first.written, x.written}, {second.written, y.written}}}
	return twin{
		w.Fold(Loop{variable, count, []Carried{{first.built, x.built}, {second.built, y.built}}}, slot),
		&Expr{Op: Fold, Var: variable, Slot: slot, Args: View{Loops: []Loop{written}}.Exprs()},
	}
}

func TestSimplifyingKeepsMeaningAndTypes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 4000 {
		w := newWriter(r, "n", "s", "ok")
		for range 8 {
			e := w.step()
			outcomes, finite := Outcomes(e.built)
			terms := w.Conjuncts(nil, w.Truthy(e.built))
			for range 4 {
				in := world{map[string]prim.Value{"n": pick(r, numbers...), "s": pick(r, texts...), "ok": pick(r, booleans...)}, map[int]int{}, map[int][]prim.Value{}}
				got, want := in.eval(e.built), in.eval(e.written)
				if got.Key() != want.Key() || got.Num == 0 && math.Signbit(got.Num) != math.Signbit(want.Num) || got.Type&e.built.Type == 0 {
					t.Fatalf("round %d, row %v: got %v of type %b, want %v", round, in.columns, got, e.built.Type, want)
				}
				if finite && !slices.ContainsFunc(outcomes, func(v prim.Value) bool { return v.Key() == got.Key() }) {
					t.Fatalf("round %d: %v is not among the outcomes %v", round, got, outcomes)
				}
				if slices.Contains(in.evalAll(terms), prim.False) == want.Truthy() {
					t.Fatalf("round %d, row %v: the conjuncts disagree with %v", round, in.columns, want)
				}
			}
		}
	}
}
