package scantest

import (
	"cmp"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/collation"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// An Entry is a row, or a turn within one, that passes a view's Where and is in its domain.
type Entry struct {
	// Person is the number of the person's first row.
	Person int
	Key    []prim.Value
	Value  prim.Value
}

// SameTuple compares by SameValueZero.
func SameTuple(a, b []prim.Value) bool {
	return slices.EqualFunc(a, b, func(x, y prim.Value) bool { return x.Key() == y.Key() })
}

// Entries evaluates a view and a value, which may be nil, one row at a time and
// in table order. It cuts no loop short.
func Entries(rows []Row, schema *plan.Schema, view plan.View, value *plan.Expr) []Entry {
	own, first := map[any][]any{}, map[any]int{}
	id := func(i int) any {
		if schema.Person == "" {
			return i
		}
		return fit(rows[i][schema.Person], (&plan.Shape{Fields: schema.Columns}).Field(schema.Person))
	}
	for i, row := range rows {
		if own[id(i)] = append(own[id(i)], row); len(own[id(i)]) == 1 {
			first[id(i)] = i
		}
	}
	var entries []Entry
	var visit func(person int, in *context, loops []plan.Loop)
	visit = func(person int, in *context, loops []plan.Loop) {
		if len(loops) > 0 {
			in.loop(loops[0], func(turn *context) { visit(person, turn, loops[1:]) })
			return
		}
		entry := Entry{Person: person}
		for _, key := range view.Keys {
			entry.Key = append(entry.Key, in.value(key))
		}
		if value != nil {
			entry.Value = in.value(value)
		}
		inDomain := view.Domain == nil || slices.ContainsFunc(view.Domain, func(key []prim.Value) bool { return SameTuple(key, entry.Key) })
		if inDomain && in.value(view.Where).Truthy() {
			entries = append(entries, entry)
		}
	}
	for i, row := range rows {
		if !view.People || first[id(i)] == i {
			visit(first[id(i)], &context{row: row, rows: own[id(i)]}, view.Loops)
		}
	}
	return entries
}

// A context is a row, or a turn of a loop within one.
type context struct {
	row            Row
	rows           []any
	variable, turn int
	states         []prim.Value
	outer          *context
}

type undefined struct{}

// fit returns nil for a value that does not have the shape's type.
func fit(v any, shape *plan.Shape) any {
	var typ prim.Type
	switch v.(type) {
	case []any:
		typ = prim.List
	case Row:
		typ = prim.Object
	default:
		typ = primitive(v).Type
	}
	if typ != shape.Type {
		return nil
	}
	return v
}

func primitive(v any) prim.Value {
	switch v := v.(type) {
	case float64:
		return prim.OfNumber(v)
	case bool:
		return prim.OfBool(v)
	case string:
		return prim.OfText(v)
	case undefined:
		return prim.UndefinedValue
	}
	return prim.NullValue
}

func (c *context) read(e *plan.Expr) any {
	switch e.Op {
	case plan.Row:
		return c.row
	case plan.Rows:
		return c.rows
	case plan.Field:
		object, _ := c.read(e.Args[0]).(Row)
		return fit(object[e.Name], e.Shape)
	}
	list, _ := c.read(e.Args[0]).([]any)
	if i, ok := whole(c.value(e.Args[1]), len(list)); ok {
		return fit(list[i], e.Shape)
	}
	return undefined{}
}

func whole(v prim.Value, below int) (int, bool) {
	return int(v.Num), v.Type == prim.Number && v.Num >= 0 && v.Num < float64(below) && v.Num == math.Floor(v.Num)
}

func (c *context) value(e *plan.Expr) prim.Value {
	switch e.Op {
	case plan.Const:
		return e.Value
	case plan.Field, plan.Item:
		return primitive(c.read(e))
	case plan.Length:
		list, _ := c.read(e.Args[0]).([]any)
		return prim.OfNumber(float64(len(list)))
	case plan.Missing:
		v := c.read(e.Args[0])
		_, beyond := v.(undefined)
		return prim.OfBool(v == nil || beyond)
	case plan.Index, plan.State:
		for c.variable != e.Var {
			c = c.outer
		}
		if e.Op == plan.State {
			return c.states[e.Slot]
		}
		return prim.OfNumber(float64(c.turn))
	case plan.Fold:
		return c.loop(e.Loop(), func(*context) {})[0]
	case plan.Order:
		return c.order(e)
	case plan.Cond:
		if c.value(e.Args[0]).Truthy() {
			return c.value(e.Args[1])
		}
		return c.value(e.Args[2])
	case plan.Lookup:
		key := c.value(e.Args[0]).Key()
		if i := slices.IndexFunc(e.Table.Keys, func(k prim.Value) bool { return k.Key() == key }); i >= 0 {
			return e.Table.Values[i]
		}
		return e.Table.Otherwise
	}
	args := make([]prim.Value, len(e.Args))
	for i, arg := range e.Args {
		args[i] = c.value(arg)
	}
	return e.Eval(args)
}

// loop visits each turn, and returns the last states.
func (c *context) loop(loop plan.Loop, visit func(*context)) (states []prim.Value) {
	for _, state := range loop.States {
		states = append(states, c.value(state.Init))
	}
	for turn := range int(c.value(loop.Count).Num) {
		in := &context{row: c.row, rows: c.rows, variable: loop.Var, turn: turn, states: states, outer: c}
		visit(in)
		states = nil
		for _, state := range loop.States {
			states = append(states, in.value(state.Step))
		}
	}
	return states
}

func (c *context) order(e *plan.Expr) prim.Value {
	var keys []prim.Value
	var turns []int
	c.loop(plan.Loop{Var: e.Var, Count: e.Args[0]}, func(in *context) {
		keys, turns = append(keys, in.value(e.Args[1])), append(turns, in.turn)
	})
	sign := 1 - 2*e.Slot
	slices.SortStableFunc(turns, func(i, j int) int {
		x, y := keys[i].ToNumber(), keys[j].ToNumber()
		switch {
		case e.Name == plan.ByText:
			return sign * prim.CompareText(keys[i].ToString(), keys[j].ToString())
		case e.Name == plan.ByLocale:
			return sign * collation.Compare(keys[i].ToString(), keys[j].ToString(), 0)
		case math.IsNaN(x) || math.IsNaN(y):
			return cmp.Compare(prim.OfBool(math.IsNaN(x)).Num, prim.OfBool(math.IsNaN(y)).Num)
		}
		return sign * cmp.Compare(x, y)
	})
	if i, ok := whole(c.value(e.Args[2]), len(turns)); ok {
		return prim.OfNumber(float64(turns[i]))
	}
	return prim.OfNumber(-1)
}
