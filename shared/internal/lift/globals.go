package lift

import (
	"math"
	"strings"

	"github.com/dop251/goja/token"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

var constants = map[string]float64{
	"NaN": math.NaN(), "Infinity": math.Inf(1),
	"Math.PI": math.Pi, "Math.E": math.E, "Math.LN2": math.Ln2, "Math.LN10": math.Ln10, "Math.LOG2E": math.Log2E,
	"Math.LOG10E": math.Log10E, "Math.SQRT2": math.Sqrt2, "Math.SQRT1_2": math.Sqrt2 / 2,
	"Number.NaN": math.NaN(), "Number.POSITIVE_INFINITY": math.Inf(1), "Number.NEGATIVE_INFINITY": math.Inf(-1),
	"Number.MAX_VALUE": math.MaxFloat64, "Number.MIN_VALUE": math.SmallestNonzeroFloat64, "Number.EPSILON": 0x1p-52,
	"Number.MAX_SAFE_INTEGER": 1<<53 - 1, "Number.MIN_SAFE_INTEGER": -(1<<53 - 1),
}

const globalNames = " Array Boolean Date Error JSON Map Math Number Object RegExp Set String console isFinite isNaN parseFloat parseInt "

func (m *machine) global(name string) value {
	root, _, _ := strings.Cut(name, ".")
	if x, ok := constants[name]; ok {
		return m.b.Number(x)
	} else if name == "undefined" {
		return m.undefined
	} else if !strings.Contains(globalNames, " "+root+" ") {
		panic(refusal(protocol.ErrNotLifted, "%.40s is not defined, or cannot be used on a row; declare it, or use it after the loop", root))
	}
	return builtin(name)
}

func (m *machine) callBuiltin(name string, args []value) value {
	first := m.arg(args, 0)
	switch name {
	case "Math.min", "Math.max":
		return m.extremeOf(name, args)
	case "Math.random":
		refuse("Math.random cannot be used on a row; the whole table is fast enough that no sample is needed")
	case "Number":
		if len(args) == 0 {
			return m.b.Number(0)
		}
		return m.number(first)
	case "String":
		if len(args) == 0 {
			return m.b.Text("")
		}
		return m.text(first)
	case "Boolean":
		return m.truthy(first)
	case "isNaN", "isFinite":
		return m.b.Call("Number."+name, m.number(first))
	case "parseFloat", "Number.parseFloat":
		return m.b.Call("parseFloat", m.primitive(first))
	case "parseInt", "Number.parseInt":
		return m.b.Call("parseInt", m.primitives(args[:min(2, len(args))])...)
	case "Date.now":
		return m.b.Number(float64(m.now.UnixMilli()))
	case "Array", "RegExp", "new Set":
		return m.construct(builtin(strings.TrimPrefix(name, "new ")), args)
	case "Array.isArray":
		return m.instanceOf(first, builtin("Array"))
	case "Array.of":
		return m.newArrayOf(args)
	case "Array.from":
		return m.arrayFrom(first, args[min(1, len(args)):])
	case "Object.keys", "Object.values", "Object.entries":
		return m.cases(first, func(v value) value { return m.contents(v, strings.TrimPrefix(name, "Object.")) })
	case "Object.hasOwn":
		return m.has(first, m.primitive(m.arg(args, 1)))
	case "Object.create":
		if first == m.b.Const(prim.NullValue) {
			return m.newObject(plainClass)
		}
	case "Object.assign":
		m.throwIf(m.nullish(first), "TypeError: Object.assign needs an object; pass {} first")
		for _, source := range args[min(1, len(args)):] {
			m.cases(first, func(target value) value { m.copyProperties(m.asObject(target), source); return nil })
		}
		return first
	case "Object.fromEntries":
		return m.fill(m.newObject(plainClass), first)
	case "Object.groupBy":
		return m.groupBy(m.newObject(plainClass), first, m.arg(args, 1))
	case "Map.groupBy":
		return m.groupBy(m.newObject(mapClass), first, m.arg(args, 1))
	}
	if strings.HasPrefix(name, "console.") {
		return m.undefined
	}
	if prim.Find(name) == nil || !strings.Contains(name, ".") {
		refuse("%.40s cannot be used on a row; use arithmetic, Math, Date, and the common string and array methods", name)
	}
	if !strings.HasSuffix(name, "pow") && !strings.HasSuffix(name, "atan2") && !strings.HasSuffix(name, "hypot") && !strings.HasSuffix(name, "imul") && name != "Date.UTC" {
		args = args[:min(1, len(args))] // map(Math.abs) also passes an index and the list
	}
	return m.b.Call(name, m.primitives(args)...)
}

func (m *machine) asObject(v value) *object {
	o, ok := v.(*object)
	if !ok {
		refuse(changesRow)
	}
	return o
}

func (m *machine) extremeOf(name string, args []value) value {
	var plain []*plan.Expr
	for _, arg := range args {
		many, ok := arg.(spread)
		if !ok {
			plain = append(plain, m.primitive(arg))
			continue
		}
		best := m.newSlot(m.b.Call(name))
		all := &object{class: arrayClass, born: many.list.born, items: many.list.items, tail: many.list.tail, base: many.list.base}
		if many.list.distinct && many.list.isView() && isIdentifier(m.key(m.unify(many.list).elem)) || m.cellOf(many.list) != nil {
			all = many.list
		}
		m.each(all, false, func(item, _ value) { m.write(best, m.b.Call(name, m.primitive(m.read(best)), m.primitive(item))) })
		plain = append(plain, m.primitive(best.value))
	}
	if len(plain) == 1 {
		return m.number(plain[0])
	}
	return m.b.Call(name, plain...)
}

func (m *machine) construct(class value, args []value) value {
	first := m.arg(args, 0)
	switch class {
	case builtin("Date"):
		switch len(args) {
		case 0:
			return m.newDate(m.b.Number(float64(m.now.UnixMilli())))
		case 1:
			return m.newDate(m.b.Call("date.from", m.primitive(first)))
		}
		return m.newDate(m.b.Call("Date.UTC", m.primitives(args)...))
	case builtin("Set"):
		set := m.newObject(setClass)
		m.when(m.b.Not(m.nullish(first)), func() { m.extend(set, m.list(first)) })
		return set
	case builtin("Map"):
		if first == m.undefined {
			return m.newObject(mapClass)
		}
		return m.fill(m.newObject(mapClass), first)
	case builtin("Array"):
		if e, ok := first.(*plan.Expr); !ok || len(args) != 1 || e.Type&prim.Number == 0 {
			return m.newArrayOf(args)
		}
		holes := m.blanks(first)
		holes.sparse = true
		return holes
	case builtin("RegExp"):
		p := pattern{source: m.constant(first, "a pattern").ToString()}
		if len(args) > 1 {
			p.flags = m.constant(args[1], "a pattern's flags").ToString()
		}
		return p
	}
	refuse("new cannot make this for each row; use a plain object, an array, a Set, a Map or a Date")
	return nil
}

func (m *machine) blanks(length value) *object {
	array := m.newArray()
	if n := m.constant(length, "an array's length").ToNumber(); n >= 1 {
		m.create(array, prim.OfNumber(math.Floor(n)-1))
	}
	return array
}

func (m *machine) arrayFrom(source value, mapping []value) value {
	if o, ok := source.(*object); ok && o.class == plainClass && o.forward == nil {
		source = m.blanks(m.entry(o, m.b.Text("length")))
	}
	if len(mapping) > 0 {
		return m.callOnArray(m.list(source), "map", mapping)
	}
	return m.newArrayOf(m.spreadOut(source))
}

// fill stores a list of [key, value] pairs.
func (m *machine) fill(o *object, pairs value) *object {
	m.each(m.list(pairs), false, func(pair, _ value) {
		m.setEntry(o, m.key(m.get(pair, m.b.Number(0))), m.get(pair, m.b.Number(1)))
	})
	return o
}

func (m *machine) groupBy(groups *object, items, keyOf value) *object {
	m.each(m.list(items), takes(keyOf, 1), func(item, index value) {
		key := m.call(keyOf, m.undefined, []value{item, index})
		if groups.class == plainClass {
			key = m.toPrimitive(key, true)
		}
		group := m.logical(token.COALESCE, m.entry(groups, m.key(key)), func() value {
			list := m.newArray()
			m.setEntry(groups, m.key(key), list)
			return list
		})
		m.callMethod(group, "push", []value{item})
	})
	return groups
}
