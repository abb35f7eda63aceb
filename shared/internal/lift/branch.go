package lift

import (
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

// A change is a slot with a value: in the trail, the one that it had before.
type change struct {
	slot  *slot
	value value
}

func (m *machine) assign(s *slot, v value) {
	m.trail = append(m.trail, change{s, s.value})
	s.value = v
}

// rewind undoes the assignments past a point of the trail to slots older than
// start, and returns the values that they had reached.
func (m *machine) rewind(point, start int) []change {
	var reached []change
	for _, c := range slices.Backward(m.trail[point:]) {
		if c.slot.born < start {
			if m.step(nil); findChange(reached, c.slot) < 0 {
				reached = append(reached, change{c.slot, c.slot.value})
			}
			c.slot.value = c.value
		}
	}
	m.trail = m.trail[:point]
	return reached
}

func findChange(changes []change, s *slot) int {
	return slices.IndexFunc(changes, func(c change) bool { return c.slot == s })
}

// branch runs both sides of a condition, and merges what they assign and return. A side may be nil.
func (m *machine) branch(when *plan.Expr, yes, no func() value) value {
	run := func(side func() value) value {
		if side == nil {
			return nil
		}
		return side()
	}
	switch when = m.decide(m.b.Truthy(when), 0); when {
	case m.b.True:
		return run(yes)
	case m.b.False:
		return run(no)
	}
	if m.step(nil); len(m.path) > maxPath {
		panic(errTooLarge)
	}
	start, path := m.tick(), m.path
	under := func(condition *plan.Expr, side func() value) (value, []change) {
		point := len(m.trail)
		m.path = m.b.Conjuncts(slices.Clip(path), condition)
		result := run(side)
		m.path = path
		return result, m.rewind(point, start)
	}
	ifYes, yesChanges := under(when, yes)
	ifNo, noChanges := under(m.b.Not(when), no)
	for _, c := range yesChanges {
		other := c.slot.value
		if i := findChange(noChanges, c.slot); i >= 0 {
			other = noChanges[i].value
			noChanges = slices.Delete(noChanges, i, i+1)
		}
		m.assign(c.slot, m.merge(when, c.value, other))
	}
	for _, c := range noChanges {
		m.assign(c.slot, m.merge(when, c.slot.value, c.value))
	}
	return m.merge(when, ifYes, ifNo)
}

// when runs body under a condition.
func (m *machine) when(condition *plan.Expr, body func()) {
	m.branch(condition, func() value { body(); return nil }, nil)
}

// decide simplifies a condition by what the path already says.
func (m *machine) decide(e *plan.Expr, depth int) *plan.Expr {
	if e.Op == plan.Const || len(m.path) == 0 {
		return e
	}
	for _, known := range m.path {
		if known == e {
			return m.b.True
		} else if contradict(known, e) {
			return m.b.False
		}
	}
	switch {
	case depth > 3:
	case e.IsCall("not"):
		return m.b.Not(m.decide(e.Args[0], depth+1))
	case e.IsCall("and") || e.IsCall("or"):
		return m.b.Call(e.Name, m.decide(e.Args[0], depth+1), m.decide(e.Args[1], depth+1))
	}
	return e
}

func contradict(x, y *plan.Expr) bool {
	if x.IsCall("not") && x.Args[0] == y || y.IsCall("not") && y.Args[0] == x {
		return true
	}
	xKey, xValue, ok := equality(x)
	yKey, yValue, both := equality(y)
	return ok && both && xKey == yKey && xValue.Key() != yValue.Key()
}

// equality reads a condition of the form key === constant.
func equality(e *plan.Expr) (key *plan.Expr, constant prim.Value, ok bool) {
	if (e.IsCall("===") || e.IsCall("same")) && e.Args[1].Op == plan.Const {
		return e.Args[0], e.Args[1].Value, true
	}
	return nil, constant, false
}

// exclusive reports whether two lists of conditions plainly cannot both hold.
func (m *machine) exclusive(x, y []*plan.Expr) bool {
	denies := func(term *plan.Expr, others []*plan.Expr) bool {
		if term.IsCall("not") && term.Args[0].IsCall("and") {
			return subset(m.b.Conjuncts(nil, term.Args[0]), others)
		}
		return slices.ContainsFunc(others, func(other *plan.Expr) bool { return contradict(term, other) })
	}
	return slices.ContainsFunc(x, func(term *plan.Expr) bool { return denies(term, y) }) ||
		slices.ContainsFunc(y, func(term *plan.Expr) bool { return denies(term, x) })
}

func without(terms, others []*plan.Expr) []*plan.Expr {
	return slices.DeleteFunc(slices.Clone(terms), func(e *plan.Expr) bool { return slices.Contains(others, e) })
}

func subset(terms, others []*plan.Expr) bool { return len(without(terms, others)) == 0 }

// merge returns the value that is yes when the condition holds, and no otherwise. Nil stands for no value at all.
func (m *machine) merge(when *plan.Expr, yes, no value) value {
	switch {
	case no == nil || yes == no || when == m.b.True && yes != nil:
		return yes
	case yes == nil || when == m.b.False:
		return no
	case when.IsCall("not"):
		return m.merge(when.Args[0], no, yes)
	}
	if withDefault := m.mergeDefault(when, yes, no); withDefault != nil {
		return withDefault
	}
	x, ok := yes.(*plan.Expr)
	y, both := no.(*plan.Expr)
	if ok && both && !x.IsReference() && !y.IsReference() {
		return m.b.Cond(when, x, y)
	}
	return &choice{when, yes, no}
}

func (m *machine) newLookup(key *plan.Expr, keys []prim.Value, values []value, otherwise value) value {
	if key.Op == plan.Const {
		if i := slices.IndexFunc(keys, func(k prim.Value) bool { return k.Key() == key.Value.Key() }); i >= 0 {
			return values[i]
		}
	}
	if key.Op == plan.Const || len(keys) == 0 {
		if otherwise == nil {
			return m.undefined
		}
		return otherwise
	}
	last := otherwise
	if last == nil {
		last = values[0]
	}
	table := &plan.Table{Keys: keys}
	for _, v := range append(slices.Clip(values), last) {
		e, ok := v.(*plan.Expr)
		if !ok || e.Op != plan.Const {
			return &lookup{key, keys, values, otherwise}
		}
		table.Values = append(table.Values, e.Value)
	}
	table.Values, table.Otherwise = table.Values[:len(keys)], table.Values[len(keys)]
	if !slices.ContainsFunc(table.Values, func(v prim.Value) bool { return v != table.Otherwise }) {
		return last
	}
	return m.b.Lookup(key, table)
}

// among returns whether key is one of the constants.
func (m *machine) among(key *plan.Expr, keys []prim.Value) *plan.Expr {
	return m.b.Lookup(key, &plan.Table{Keys: keys, Values: slices.Repeat([]prim.Value{prim.True}, len(keys)), Otherwise: prim.False})
}

// cases calls f on each plain value that v may be, under its condition, and merges the results.
func (m *machine) cases(v value, f func(value) value) value {
	switch v := v.(type) {
	case *choice:
		return m.branch(v.when, func() value { return m.cases(v.yes, f) }, func() value { return m.cases(v.no, f) })
	case *lookup:
		var keys []prim.Value
		var results []value
		for i, key := range v.keys {
			m.step(nil)
			if result := m.branch(m.b.Call("same", v.key, m.b.Const(key)), func() value { return m.cases(v.values[i], f) }, nil); result != nil {
				keys, results = append(keys, key), append(results, result)
			}
		}
		var otherwise value
		if v.otherwise != nil {
			otherwise = m.branch(m.among(v.key, v.keys), nil, func() value { return m.cases(v.otherwise, f) })
		}
		if results == nil {
			return otherwise
		}
		return m.newLookup(v.key, keys, results, otherwise)
	case *poison:
		panic(v.why)
	case *object:
		if v.forward != nil {
			return f(v.forward)
		}
	}
	return f(v)
}

// exprCases is cases for a function that returns a primitive.
func (m *machine) exprCases(v value, f func(value) *plan.Expr) *plan.Expr {
	if e, ok := v.(*plan.Expr); ok {
		return f(e)
	}
	return m.flatten(m.cases(v, func(v value) value { return f(v) }))
}

// flatten turns a selection among primitives into one expression.
func (m *machine) flatten(v value) *plan.Expr {
	m.step(nil)
	switch v := v.(type) {
	case *choice:
		return m.b.Cond(v.when, m.flatten(v.yes), m.flatten(v.no))
	case *lookup:
		result := m.flatten(v.values[0])
		if v.otherwise != nil {
			result = m.flatten(v.otherwise)
		}
		for i, key := range v.keys {
			result = m.b.Cond(m.b.Call("same", v.key, m.b.Const(key)), m.flatten(v.values[i]), result)
		}
		return result
	case *plan.Expr:
		return v
	}
	return m.undefined
}

// throwIf notes that JavaScript would throw when a condition holds. Such a row
// adds nothing. If every row would, the program has a fault and is told so.
func (m *machine) throwIf(when *plan.Expr, format string, args ...any) {
	switch when = m.decide(when, 0); {
	case when == m.b.False:
	case when == m.b.True && (m.rows == nil || len(m.path) == m.rows.base):
		panic(refusal(protocol.ErrThrown, format, args...))
	case m.thrown != nil:
		m.assign(m.thrown, m.b.Or(m.thrown.value.(*plan.Expr), when))
	}
}
