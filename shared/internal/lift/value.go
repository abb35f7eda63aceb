package lift

import (
	"slices"
	"strconv"

	"github.com/dop251/goja/ast"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/syntax"
	"github.com/liop/liop/shared/protocol"
)

// A value is a *plan.Expr (a primitive, or a reference into a row), an *object,
// a *closure, a builtin, a pattern, a *choice, a *lookup, a *cell or a *poison.
type value any

type (
	// A builtin is a global by its dotted name, such as "Math.floor".
	builtin string
	// A pattern is a regular expression.
	pattern struct{ source, flags string }

	closure struct {
		node  ast.Node // a function, or a loop that the engine hands over
		scope *scope
		born  int
	}

	// A choice is one of two values that are not both primitives.
	choice struct {
		when    *plan.Expr
		yes, no value
	}

	// A lookup is one of many, by a key. If otherwise is nil, the keys cover every case.
	lookup struct {
		key       *plan.Expr
		keys      []prim.Value
		values    []value
		otherwise value
	}

	// A poison may be passed around, and refuses the call when it is used.
	poison struct{ why *protocol.Refusal }

	// A spread is a list whose items are the arguments of a call.
	spread struct{ list *object }
)

func poisoned(why string) *poison { return &poison{refusal(protocol.ErrNotLifted, "%s", why)} }

// A slot holds a variable, a property or an item.
type slot struct {
	value value
	born  int
	// binding is set for a variable of the program.
	binding *syntax.Binding
}

func (m *machine) newSlot(v value) *slot { return &slot{value: v, born: m.tick()} }

type class uint8

const (
	plainClass class = iota
	arrayClass
	mapClass
	setClass
	dateClass // its one item is the time
)

type object struct {
	class class
	born  int
	// path and depth are the conditions and the number of open loops at its birth.
	path  []*plan.Expr
	depth int
	// frozen marks a copy for one turn of a loop, where a change would be lost,
	// and carried one that came from the turn before.
	frozen, carried bool

	// keys name the items of a plain object or a Map.
	keys  []prim.Value
	index map[prim.Key]int
	items []*slot
	proto *object
	// unsure says that some keys were added only under a condition.
	unsure bool
	// sparse marks Array(n) until it is filled, and whole a typed array that rounds what it is given.
	sparse, whole bool

	// tail follows the items of an array or a Set.
	tail []*segment
	// distinct says that repeats do not count, as in a Set.
	distinct bool
	// length is set where it is known without asking.
	length *plan.Expr

	// grouped holds the effects on an object whose keys are identifiers.
	grouped []*effect

	// An object built inside a row loop may stand for a cell, or extend one: {...cell, [key]: v}.
	forward, base *cell
	computed      []computed
}

type computed struct {
	key   *plan.Expr
	value value
}

func (m *machine) newObject(c class) *object {
	m.steps += objectSteps
	m.step(nil)
	return &object{class: c, born: m.tick(), path: m.path, depth: len(m.loops), distinct: c == setClass}
}

func (m *machine) newArray(items ...value) *object {
	array := m.newObject(arrayClass)
	for _, item := range items {
		array.add(item)
	}
	return array
}

func (m *machine) newDate(time *plan.Expr) *object {
	date := m.newObject(dateClass)
	date.add(time)
	return date
}

func (o *object) add(v value) *slot {
	o.items = append(o.items, &slot{value: v, born: o.born})
	return o.items[len(o.items)-1]
}

func (o *object) isList() bool { return o.class == arrayClass || o.class == setClass }

// isView reports whether the object's contents depend on the whole table.
func (o *object) isView() bool {
	return o.grouped != nil || slices.ContainsFunc(o.tail, func(s *segment) bool { return s.row != 0 })
}

// name returns a key as the object stores it.
func (o *object) name(key prim.Value) prim.Value {
	if o.class == mapClass {
		return key
	}
	return prim.OfText(key.ToString())
}

// find returns the slot under a key, or nil.
func (o *object) find(key prim.Value) *slot {
	if o.class == arrayClass {
		if i, ok := arrayIndex(key); ok && i < len(o.items) {
			return o.items[i]
		}
	} else if i, ok := o.index[o.name(key).Key()]; ok {
		return o.items[i]
	}
	return nil
}

// maxArray bounds an array that is filled by index.
const maxArray = 100_000

// create adds a slot under a key that find does not know.
func (m *machine) create(o *object, key prim.Value) *slot {
	if o.class == arrayClass {
		i, ok := arrayIndex(key)
		if !ok || i >= maxArray || o.tail != nil {
			refuse("an array is written at an index that is not a small whole number; use an object for such keys")
		}
		for len(o.items) <= i {
			m.step(nil)
			o.add(m.undefined)
		}
		return o.items[i]
	}
	if o.index == nil {
		o.index = map[prim.Key]int{}
	}
	o.index[o.name(key).Key()], o.keys = len(o.items), append(o.keys, o.name(key))
	return o.add(m.undefined)
}

// define sets a property of an object that is being built.
func (m *machine) define(o *object, key prim.Value, v value) {
	target := o.find(key)
	if target == nil {
		target = m.create(o, key)
	}
	target.value = v
}

func arrayIndex(key prim.Value) (int, bool) {
	if key.Type == prim.Text {
		i, err := strconv.Atoi(key.Str)
		return i, err == nil && i >= 0 && strconv.Itoa(i) == key.Str
	}
	return int(key.Num), key.Type == prim.Number && key.Num >= 0 && key.Num < 1<<32 && key.Num == float64(int(key.Num))
}

// orderedKeys lists the keys as JavaScript does: in an object, whole numbers come first.
func (o *object) orderedKeys() []prim.Value {
	if o.class == arrayClass {
		keys := make([]prim.Value, len(o.items))
		for i := range keys {
			keys[i] = prim.OfText(strconv.Itoa(i))
		}
		return keys
	}
	if o.class == mapClass {
		return o.keys
	}
	rank := func(key prim.Value) int64 {
		if i, ok := arrayIndex(key); ok {
			return int64(i) - 1<<62
		}
		return 0
	}
	return slices.SortedStableFunc(slices.Values(o.keys), func(a, b prim.Value) int { return int(max(-1, min(1, rank(a)-rank(b)))) })
}

// spellings returns the values of those types that select a key of the object.
func (o *object) spellings(key prim.Value, types prim.Type) []prim.Value {
	if o.class == mapClass {
		return []prim.Value{key}
	}
	var found []prim.Value
	for _, v := range []prim.Value{key, prim.OfNumber(key.ToNumber()), prim.True, prim.False, prim.NullValue, prim.UndefinedValue} {
		if v.Type&types != 0 && v.ToString() == key.Str {
			found = append(found, v)
		}
	}
	return found
}

// A copier copies the parts of values that were made since some moment, and rewrites their expressions.
type copier struct {
	*machine
	since   int
	rewrite func(*plan.Expr) *plan.Expr
	frozen  bool
	copies  map[*object]*object
}

func (c *copier) value(v value) value {
	c.step(nil)
	switch v := v.(type) {
	case *plan.Expr:
		return c.rewrite(v)
	case *choice:
		return c.merge(c.rewrite(v.when), c.value(v.yes), c.value(v.no))
	case *lookup:
		values := make([]value, len(v.values))
		for i := range values {
			values[i] = c.value(v.values[i])
		}
		return c.newLookup(c.rewrite(v.key), v.keys, values, c.value(v.otherwise))
	case *closure:
		if v.born > c.since {
			return poisoned("a function made for one row is kept beyond it; keep its result instead")
		}
	case *cell:
		return poisoned(carried)
	case *object:
		if v.born > c.since {
			return c.object(v)
		}
	}
	return v
}

func (c *copier) object(o *object) value {
	if known := c.copies[o]; known != nil {
		return known
	}
	if o.forward != nil || o.base != nil || o.computed != nil {
		return poisoned(carried)
	}
	made := c.newObject(o.class)
	if c.copies == nil {
		c.copies = map[*object]*object{}
	}
	c.copies[o] = made
	made.frozen, made.proto, made.unsure, made.distinct, made.grouped = c.frozen, o.proto, o.unsure, o.distinct, o.grouped
	made.length = c.rewrite(o.length)
	for i, item := range o.items {
		if o.keys != nil {
			c.define(made, o.keys[i], c.value(item.value))
		} else {
			made.add(c.value(item.value))
		}
	}
	for _, s := range o.tail {
		made.tail = append(made.tail, c.segment(s))
	}
	return made
}

func (c *copier) segment(s *segment) *segment {
	made := &segment{row: s.row, people: s.people, since: c.tick(), where: c.rewrite(s.where), safe: c.rewrite(s.safe)}
	for _, loop := range s.loops {
		made.loops = append(made.loops, new(loop.Map(c.rewrite)))
	}
	if s.order != nil {
		made.order = &ordering{c.rewrite(s.order.key), s.order.by, s.order.descending, s.order.sort}
	}
	// The element's own objects are copied again for each turn, so they must be younger than made.since.
	inner := &copier{machine: c.machine, since: min(c.since, s.since), rewrite: c.rewrite, frozen: c.frozen}
	made.elem = inner.value(s.elem)
	return made
}

func unchanged(e *plan.Expr) *plan.Expr { return e }
