package plan

import (
	"slices"

	"github.com/liop/liop/shared/internal/prim"
)

// Index returns the turn of a loop.
func (b *Builder) Index(variable int) *Expr {
	return b.intern(Expr{Op: Index, Var: variable, Free: []int{variable}, Type: prim.Number})
}

// State returns a loop's state. Its type must cover the state's first value and its steps.
func (b *Builder) State(variable, slot int, kind prim.Type) *Expr {
	return b.intern(Expr{Op: State, Var: variable, Slot: slot, Free: []int{variable}, Type: kind & prim.Primitive})
}

// Fold returns the last value of one of a loop's states.
func (b *Builder) Fold(loop Loop, slot int) *Expr {
	kept := liveSlots(loop, []int{slot})
	var steps []*Expr
	for _, slot := range kept {
		steps = append(steps, loop.States[slot].Step)
	}
	return b.fold(b.renamed(loop, kept, unusedBinder(steps...)))
}

func (b *Builder) fold(loop Loop) *Expr {
	first := loop.States[0]
	if first.Step.Op == State && first.Step.Var == loop.Var && first.Step.Slot == 0 || loop.Count == b.Number(0) {
		return first.Init
	}
	args := []*Expr{scalar(loop.Count)}
	for _, state := range loop.States {
		args = append(args, scalar(state.Init), scalar(state.Step))
	}
	return b.intern(Expr{Op: Fold, Var: loop.Var, Args: args, Type: first.Init.Type | first.Step.Type, binders: -loop.Var})
}

// Order returns the turn that comes at a place, when count turns of a loop are sorted by a key.
func (b *Builder) Order(variable int, count, key *Expr, by string, descending bool, place *Expr) *Expr {
	bound := unusedBinder(key)
	e := Expr{Op: Order, Var: bound, Name: by}
	if descending {
		e.Slot = 1
	}
	return b.rebuild(&e, []*Expr{count, b.Renamer(variable, bound, nil)(key), place})
}

// unusedBinder depends only on the nesting within, so loops that differ only in their variable are equal.
func unusedBinder(within ...*Expr) int {
	most := 0
	for _, e := range within {
		most = max(most, e.binders)
	}
	return -most - 1
}

// liveSlots adds to slots those that their steps, or the other expressions, read.
func liveSlots(loop Loop, slots []int, others ...*Expr) []int {
	visit := func(e *Expr) bool {
		if e.Op == State && e.Var == loop.Var && !slices.Contains(slots, e.Slot) {
			slots = append(slots, e.Slot)
		}
		return e.Uses(loop.Var)
	}
	Walk(visit, others...)
	for done := 0; done != len(slots); done++ { // each step may add more
		Walk(visit, loop.States[slots[done]].Step)
	}
	return slots
}

// renamed returns the loop under another variable, with only those states.
func (b *Builder) renamed(loop Loop, slots []int, variable int) Loop {
	rename := b.Renamer(loop.Var, variable, slots)
	result := Loop{Var: variable, Count: loop.Count}
	for _, slot := range slots {
		result.States = append(result.States, Carried{loop.States[slot].Init, rename(loop.States[slot].Step)})
	}
	return result
}

// Renamer returns a function that moves expressions from one variable to another.
// If slots is not nil, the state slots[i] becomes the state i.
func (b *Builder) Renamer(from, to int, slots []int) func(*Expr) *Expr {
	return b.Rewriter(func(e *Expr) *Expr {
		switch {
		case !e.Uses(from):
			return e
		case e.Op == Row:
			return b.Row(to)
		case e.Op == Index:
			return b.Index(to)
		case e.Op == State && slots != nil:
			return b.State(to, slices.Index(slots, e.Slot), e.Type)
		case e.Op == State:
			return b.State(to, e.Slot, e.Type)
		}
		return nil
	})
}

// Rewriter returns a function that rebuilds expressions from the top down. Where
// replace returns nil it goes on into the arguments. It visits each node once.
func (b *Builder) Rewriter(replace func(*Expr) *Expr) func(*Expr) *Expr {
	var done map[*Expr]*Expr
	var rewrite func(*Expr) *Expr
	rewrite = func(e *Expr) *Expr {
		if e == nil {
			return nil
		}
		if result, ok := done[e]; ok {
			return result
		}
		result := replace(e)
		if result == e || result == nil && len(e.Args) == 0 {
			return e
		}
		if result == nil {
			args := make([]*Expr, len(e.Args))
			for i, arg := range e.Args {
				args[i] = rewrite(arg)
			}
			if result = e; !slices.Equal(args, e.Args) {
				result = b.rebuild(e, args)
			}
		}
		if done == nil {
			done = map[*Expr]*Expr{}
		}
		done[e] = result
		return result
	}
	return rewrite
}

func (b *Builder) rebuild(e *Expr, args []*Expr) *Expr {
	switch e.Op {
	case Rows:
		return b.Rows(args[0])
	case Field:
		return b.Field(args[0], e.Name)
	case Item:
		return b.Item(args[0], args[1])
	case Length:
		return b.Length(args[0])
	case Missing:
		return b.Nullish(args[0])
	case Cond:
		return b.Cond(args[0], args[1], args[2])
	case Lookup:
		return b.Lookup(args[0], e.Table)
	case Fold:
		return b.fold((&Expr{Var: e.Var, Args: args}).Loop())
	case Order:
		args = []*Expr{scalar(args[0]), scalar(args[1]), scalar(args[2])}
		return b.intern(Expr{Op: Order, Var: e.Var, Name: e.Name, Slot: e.Slot, Args: args, Type: prim.Number, binders: -e.Var})
	}
	return b.Call(e.Name, args...)
}

// Normalize returns loops with the variables 1, 2 and so on and without the states
// that the expressions do not need, and the expressions in their terms. The
// variable row becomes [RowVar]. No other free variable may be that small.
func (b *Builder) Normalize(row int, loops []Loop, exprs []*Expr) ([]Loop, []*Expr) {
	loops, exprs = slices.Clone(loops), slices.Clone(exprs)
	apply := func(rename func(*Expr) *Expr, inner []Loop) {
		for i := range exprs {
			exprs[i] = rename(exprs[i])
		}
		for i := range inner {
			inner[i] = inner[i].Map(rename)
		}
	}
	for i, loop := range slices.Backward(loops) {
		slots := liveSlots(loop, []int{}, append(View{Loops: loops[i+1:]}.Exprs(), exprs...)...)
		loops[i] = b.renamed(loop, slots, i+1)
		apply(b.Renamer(loop.Var, i+1, slots), loops[i+1:])
	}
	apply(b.Renamer(row, RowVar, nil), loops)
	return loops, exprs
}

// Map returns the loop with f applied to each of its expressions.
func (l Loop) Map(f func(*Expr) *Expr) Loop {
	result := Loop{Var: l.Var, Count: f(l.Count)}
	for _, state := range l.States {
		result.States = append(result.States, Carried{f(state.Init), f(state.Step)})
	}
	return result
}
