package lift

import (
	"strings"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// callOnArray runs an array's method. The same code serves a constant array, a list within a row, and a view.
func (m *machine) callOnArray(list *object, name string, args []value) value {
	f := m.arg(args, 0)
	apply := func(item, index value) value { return m.call(f, m.arg(args, 1), []value{item, index, list}) }
	test := func(item, index value) *plan.Expr { return m.truthy(apply(item, index)) }
	collect := func(body func(out *object, item, index value)) value {
		out := m.newArray()
		m.each(list, takes(f, 1), func(item, index value) { body(out, item, index) })
		return out
	}
	if len(args) > 1 && (name == "includes" || strings.HasSuffix(name, "ndexOf")) || name == "reduceRight" && takes(f, 2) {
		refuse("%s cannot be given a position here; slice or reverse the list first", name)
	}
	if list.sparse = list.sparse && name != "fill"; list.sparse {
		refuse("Array(n) has holes, which its methods skip; fill it first, or use Array.from({ length: n })")
	}
	switch name {
	case "forEach":
		m.each(list, takes(f, 1), func(item, index value) { apply(item, index) })
		return m.undefined
	case "map":
		return collect(func(out *object, item, index value) { m.push(out, apply(item, index)) })
	case "filter":
		return collect(func(out *object, item, index value) { m.when(test(item, index), func() { m.push(out, item) }) })
	case "flatMap":
		return collect(func(out *object, item, index value) { m.pushFlat(out, apply(item, index), 1) })
	case "flat":
		depth := 1.0
		if len(args) > 0 {
			depth = m.constant(f, "flat's depth").ToNumber()
		}
		return collect(func(out *object, item, _ value) { m.pushFlat(out, item, min(depth, plan.MaxLoopDepth)) })
	case "entries":
		out := m.newArray()
		m.each(list, true, func(item, index value) { m.push(out, m.newArray(index, item)) })
		return out
	case "reduce":
		return m.reduce(list, args)
	case "reduceRight":
		return m.reduce(m.reversed(list), args)
	case "some":
		return m.search(list, takes(f, 1), test, nil)
	case "every":
		return m.b.Not(m.search(list, takes(f, 1), func(item, index value) *plan.Expr { return m.b.Not(test(item, index)) }, nil))
	case "includes":
		return m.includes(list, f)
	case "find", "findLast", "findIndex", "findLastIndex", "indexOf", "lastIndexOf":
		return m.find(list, name, f, test)
	case "at":
		return m.item(list, m.position(m.arg(args, 0), m.length(list), m.b.Number(0)))
	case "slice":
		return m.slice(list, f, m.arg(args, 1))
	case "values":
		return list
	case "concat":
		return m.concat(m.newArrayOf(m.spreadOut(list)), args)
	case "join", "toString":
		if f == m.undefined || name == "toString" {
			f = m.b.Text(",")
		}
		return m.join(list, m.text(f))
	case "toSorted":
		return m.sorted(list, f)
	case "toReversed":
		return m.reversed(list)
	case "sort":
		m.reorder(list, m.sorted(list, f))
		return list
	case "reverse":
		m.reorder(list, m.reversed(list))
		return list
	case "push":
		if m.pushAll(list, args); list.tail == nil && m.cellOf(list) == nil {
			return m.length(list)
		}
		return poisoned("the length that push returns is not known here; read .length after the loop")
	case "pop", "shift":
		return m.take(list, name)
	case "fill":
		if list.tail == nil && len(args) == 1 {
			for i := range list.items {
				m.setEntry(list, m.b.Number(float64(i)), f)
			}
			return list
		}
	}
	refuse("the array method %.40s cannot be used on rows; use filter, map, flatMap, reduce, some, sort or a loop", name)
	return nil
}

// take is pop or shift. The rest of a list of unknown length cannot be used afterwards.
func (m *machine) take(list *object, name string) value {
	if m.isOuter(list.born) {
		refuse(carried)
	}
	at, from, to := m.b.Number(0), value(m.b.Number(1)), value(m.undefined)
	if name == "pop" {
		at, from, to = m.plus(m.length(list), -1), m.b.Number(0), m.b.Number(-1)
	}
	taken := m.item(list, at)
	if list.isView() || m.conditional(list) {
		gone := poisoned("a list is used after " + name + "; use at(-1), [0] or slice instead")
		m.setTail(list, nil, []*segment{{where: m.b.True, safe: m.b.True, elem: gone, loops: []*plan.Loop{{Var: m.newVariable(), Count: m.newHole(hole{kind: positionHole})}}}})
	} else {
		rest := m.slice(list, from, to)
		m.setTail(list, rest.items, rest.tail)
	}
	list.length = nil
	return taken
}

func (m *machine) pushFlat(out *object, v value, depth float64) {
	m.cases(v, func(v value) value {
		if e, ok := v.(*plan.Expr); ok && e.Type&prim.List != 0 && depth >= 1 {
			// A missing list adds nothing, where JavaScript would add one null.
			v = m.rowList(e)
		}
		if list, ok := v.(*object); ok && list.class == arrayClass && depth >= 1 {
			m.each(list, false, func(item, _ value) { m.pushFlat(out, item, depth-1) })
		} else {
			m.push(out, v)
		}
		return nil
	})
}

func (m *machine) concat(out *object, args []value) value {
	for _, arg := range args {
		if many, ok := arg.(spread); ok {
			m.each(many.list, false, func(item, _ value) { m.pushFlat(out, item, 1) })
		} else {
			m.pushFlat(out, arg, 1)
		}
	}
	return out
}

func (m *machine) reduce(list *object, args []value) value {
	f, total := m.arg(args, 0), m.newSlot(m.arg(args, 1))
	m.each(list, takes(f, 2), func(item, index value) {
		old := m.read(total)
		step := func() value { return m.call(f, m.undefined, []value{old, item, index, list}) }
		if len(args) > 1 {
			m.write(total, step())
		} else {
			m.write(total, m.branch(m.equal("===", old, m.undefined), func() value { return item }, step))
		}
	})
	return total.value
}

// search returns whether any item passes a test, and calls found for the first that does.
func (m *machine) search(list *object, indexed bool, test func(item, index value) *plan.Expr, found func(item, index value)) *plan.Expr {
	done := m.newSlot(m.b.False)
	m.each(list, indexed, func(item, index value) {
		m.when(m.b.Not(done.value.(*plan.Expr)), func() {
			effects := 0
			if m.rows != nil {
				effects = len(m.rows.effects)
			}
			passes := test(item, index)
			if m.isOuter(done.born) && len(m.rows.effects) > effects {
				refuse(leavesEarly)
			}
			m.when(passes, func() {
				if m.write(done, m.b.True); found != nil {
					found(item, index)
				}
			})
		})
	})
	return done.value.(*plan.Expr)
}

func (m *machine) find(list *object, name string, x value, test func(item, index value) *plan.Expr) value {
	if list.distinct {
		list = m.distinctItems(list)
	}
	if list.isView() {
		refuse(oneRow)
	}
	m.checkOrdered(list)
	indexed := takes(x, 1) || name != "find" && name != "findLast"
	if name == "indexOf" || name == "lastIndexOf" {
		test = func(item, _ value) *plan.Expr { return m.equal("===", item, x) }
	}
	result := m.newSlot(m.undefined)
	keep := func(item, _ value) { m.assign(result, item) }
	if name != "find" && name != "findLast" {
		result.value, keep = m.b.Number(-1), func(_, index value) { m.assign(result, index) }
	}
	if name == "find" || name == "findIndex" || name == "indexOf" {
		m.search(list, indexed, test, keep)
	} else {
		m.each(list, indexed, func(item, index value) { m.when(test(item, index), func() { keep(item, index) }) })
	}
	return result.value
}

func (m *machine) callOnCollection(o *object, name string, args []value) value {
	first, isSet := m.arg(args, 0), o.class == setClass
	switch {
	case isSet && name == "add":
		m.push(o, m.key(first))
		return o
	case isSet && name == "has":
		return m.includes(o, first)
	case isSet && (name == "values" || name == "keys"):
		return m.newArrayOf(m.spreadOut(o))
	case isSet && name == "forEach":
		m.each(o, false, func(item, _ value) { m.call(first, m.arg(args, 1), []value{item, item, o}) })
		return m.undefined
	case isSet:
	case name == "get":
		return m.entry(o, m.key(first))
	case name == "has":
		return m.has(o, m.key(first))
	case name == "set":
		m.setEntry(o, m.key(first), m.arg(args, 1))
		return o
	case name == "keys" || name == "values" || name == "entries":
		return m.contents(o, name)
	case name == "forEach":
		m.each(m.contents(o, "entries"), false, func(entry, _ value) {
			m.call(first, m.arg(args, 1), []value{m.get(entry, m.b.Number(1)), m.get(entry, m.b.Number(0)), o})
		})
		return m.undefined
	}
	refuse("%.40s cannot be used on a Map or Set here; use add, has, get, set, size or a loop", name)
	return nil
}
