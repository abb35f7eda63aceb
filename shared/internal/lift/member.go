package lift

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

const dynamicKey = "an object made for one row is filled under keys that depend on the row; " +
	"add to an object declared before the loop, or total each known key with filter and reduce"

// get reads owner[key].
func (m *machine) get(owner value, key *plan.Expr) value {
	return m.cases(owner, func(owner value) value {
		name := ""
		if key.Op == plan.Const && key.Type == prim.Text {
			name = key.Value.Str
		}
		switch o := owner.(type) {
		case *plan.Expr:
			return m.getOfExpr(o, key, name)
		case *cell:
			c := m.child(o, key)
			if (name == "length" || name == "size") && m.targets(c) == nil &&
				!slices.ContainsFunc(m.rows.effects, func(e *effect) bool { return e.leaf(c, &slot{value: e.value}) != nil }) {
				refuse(carried) // it is a list's own, which grows from row to row
			}
			return c
		case *object:
			return m.getOfObject(o, key, name)
		case builtin:
			return m.global(string(o) + "." + m.constant(key, "a built-in's name").ToString())
		}
		refuse("a property of a function or regular expression is read on a row; use a plain value")
		return nil
	})
}

func (m *machine) getOfExpr(e, key *plan.Expr, name string) value {
	m.throwIf(m.b.Nullish(e), "TypeError: cannot read property %q of null or undefined; check the name before it", name)
	switch {
	case e.Type&^prim.Nullish == 0:
	case e.Type&prim.Object != 0:
		return m.column(e, key)
	case e.Type&prim.List != 0:
		return m.getOfObject(m.list(e), key, name)
	case name == "length":
		return m.b.Call("string.length", e)
	case e.Type&prim.Text != 0 && key.Type&prim.Text == 0:
		return m.b.Call("string.index", e, key)
	case e.Op != plan.Const && !e.HasHole:
		refuse("%q is read from a value that is not an object; check the column's type", name)
	}
	return m.undefined
}

// column reads a field of a row, or of an object within one.
func (m *machine) column(row, key *plan.Expr) value {
	keys, finite := plan.Outcomes(key)
	if !finite {
		refuse("a column is chosen by a row's own data; name it, as in r.age")
	}
	var values []value
	for _, k := range keys {
		name := k.ToString()
		if m.schema.AnyCase && row.Shape.Field(name) == nil {
			name = strings.ToLower(name)
		}
		if row.Shape.Field(name) == nil {
			panic(unknownColumn(row.Shape, k.ToString()))
		}
		values = append(values, m.b.Field(row, name))
	}
	return m.newLookup(key, keys, values, nil)
}

func unknownColumn(shape *plan.Shape, name string) *protocol.Refusal {
	name = name[:min(len(name), 80)]
	var names []string
	nearest, least := "", max(2, len(name)/3)+1
	for _, field := range shape.Fields {
		names = append(names, field.Name)
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(field.Name)); distance < least {
			nearest, least = field.Name, distance
		}
	}
	if nearest != "" {
		return refusal(protocol.ErrColumn, "no column %q; did you mean %q?", name, nearest)
	}
	return refusal(protocol.ErrColumn, "no column %q; use one of %q", name, names[:min(len(names), 40)])
}

func (m *machine) getOfObject(o *object, key *plan.Expr, name string) value {
	switch {
	case o.class == plainClass, o.class == arrayClass && name == "" && o.tail == nil && o.base == nil:
		return m.entry(o, key)
	case o.class == arrayClass && name == "length", o.class == setClass && name == "size":
		return m.length(o)
	case o.class == mapClass && name == "size":
		return m.length(m.contents(o, "keys"))
	case o.class == arrayClass:
		if i, isIndex := arrayIndex(prim.OfText(name)); isIndex {
			return m.item(o, m.b.Number(float64(i)))
		} else if name == "" {
			return m.item(o, key)
		}
	}
	refuse("the property %.40q of an array, Map, Set or Date cannot be read here; call the method, or use an index", name)
	return nil
}

// entry reads what an object, a Map or a plain array holds under a key.
func (m *machine) entry(o *object, key *plan.Expr) value {
	if c := m.cellOf(o); c != nil {
		return m.child(c, key)
	}
	if o.grouped != nil {
		return m.groupOf(o, key)
	}
	if o.base != nil || o.computed != nil {
		refuse(dynamicKey)
	}
	m.noteRead(o)
	at := func(key prim.Value) value {
		for holder := o; holder != nil; holder = holder.proto {
			if found := holder.find(key); found != nil {
				return m.read(found)
			}
		}
		if lower := prim.OfText(strings.ToLower(key.Str)); m.schema.AnyCase && o.class == plainClass && o.find(lower) != nil && m.b.Row(0).Shape.Field(lower.Str) != nil {
			return m.read(o.find(lower)) // a copy of a row
		}
		return m.undefined
	}
	if key.Op == plan.Const {
		return at(key.Value)
	}
	keys, finite := plan.Outcomes(key)
	var otherwise value
	if !finite {
		keys, otherwise = m.selectors(o, key.Type), m.undefined
	}
	values := make([]value, len(keys))
	for i, k := range keys {
		m.step(nil)
		values[i] = at(k)
	}
	return m.newLookup(key, keys, values, otherwise)
}

// selectors returns the values of those types under which an object holds something.
func (m *machine) selectors(o *object, types prim.Type) []prim.Value {
	if o.proto != nil {
		refuse("an object with inherited keys is read by a row's data; use a plain object")
	}
	var keys []prim.Value
	for _, key := range o.orderedKeys() {
		keys = append(keys, o.spellings(key, types)...)
	}
	return keys
}

// set writes owner[key].
func (m *machine) set(owner value, key *plan.Expr, v value) {
	m.cases(owner, func(owner value) value {
		switch o := owner.(type) {
		case *cell:
			for _, e := range m.rows.effects {
				if first, ok := e.value.(*object); ok && e.kind == initEffect && e.cell.samePlace(o) && first.class > arrayClass {
					refuse("a property is set on a Map, Set or Date; use its methods")
				}
			}
			m.store(m.child(o, key), v)
		case *object:
			if o.class != plainClass && o.class != arrayClass {
				refuse("a property is set on a Map, Set or Date; use its methods")
			}
			m.setEntry(o, key, v)
		case *plan.Expr:
			if o.IsReference() {
				refuse(changesRow)
			}
			m.throwIf(m.b.True, "TypeError: a property is set on something that is not an object; create the object first")
		default:
			refuse("a property is set on a function or a built-in; use a plain object")
		}
		return nil
	})
}

func (m *machine) setEntry(o *object, key *plan.Expr, v value) {
	m.checkMutable(o)
	var target *slot
	if key.Op == plan.Const {
		target = o.find(key.Value)
	}
	if m.isOuter(o.born) && (target == nil || m.cellOf(o) != nil) {
		m.store(m.child(m.makeDynamic(o), key), v)
		return
	}
	if key.Op == plan.Const {
		if target == nil {
			o.unsure = o.unsure || m.conditional(o)
			target = m.create(o, key.Value)
		}
		m.write(target, v)
		return
	}
	keys, finite := plan.Outcomes(key)
	if !finite {
		if keys = m.selectors(o, key.Type); m.decide(m.among(key, keys), 0) != m.b.True {
			refuse(dynamicKey)
		}
	}
	for _, k := range keys {
		m.when(m.b.Call("same", key, m.b.Const(k)), func() { m.setEntry(o, m.b.Const(k), v) })
	}
}

func (m *machine) checkMutable(o *object) {
	if o.carried {
		refuse("an object is kept from one item of a list to the next, and changed; keep plain numbers in variables, such as start and end")
	}
	if o.frozen || o.born < m.began {
		refuse(changesRow)
	}
}

// conditional reports whether the current code runs under a condition or loop that began after the object's birth.
func (m *machine) conditional(o *object) bool {
	return len(m.loops) > o.depth || !subset(m.path, o.path)
}

// has computes `key in owner`, and a Map's has.
func (m *machine) has(owner value, key *plan.Expr) *plan.Expr {
	return m.exprCases(owner, func(owner value) *plan.Expr {
		if o, ok := owner.(*object); ok && (o.grouped != nil || m.cellOf(o) != nil) {
			return m.b.Not(m.nullish(m.entry(o, key)))
		} else if ok && o.class == mapClass && !o.unsure {
			m.noteRead(o)
			return m.among(key, o.keys)
		}
		if c, ok := owner.(*cell); ok {
			return m.b.Not(m.nullish(m.child(c, key)))
		}
		if o, ok := owner.(*object); ok && o.proto != nil {
			m.selectors(o, key.Type)
		}
		var keys []prim.Value
		for _, name := range m.ownKeys(owner) {
			keys = append(keys, (&object{}).spellings(name, key.Type)...)
		}
		return m.among(key, keys)
	})
}

// ownKeys lists the keys of a row, or of an object whose keys are known.
func (m *machine) ownKeys(v value) []prim.Value {
	switch v := v.(type) {
	case *plan.Expr:
		if v.Type&prim.Object != 0 {
			var keys []prim.Value
			for _, field := range v.Shape.Fields {
				keys = append(keys, prim.OfText(field.Name))
			}
			return keys
		}
	case *object:
		if m.cellOf(v) != nil || v.forward != nil {
			refuse(carried)
		}
		if m.noteRead(v); !v.unsure && v.tail == nil && v.grouped == nil && v.base == nil && v.computed == nil {
			return slices.Clone(v.orderedKeys())
		}
	case *poison:
		panic(v.why)
	}
	refuse("the keys of this value depend on the row, so they cannot be listed; name the properties that you need")
	return nil
}

// copyProperties is {...source}.
func (m *machine) copyProperties(target *object, source value) {
	m.cases(source, func(source value) value {
		if o, ok := source.(*object); ok && m.cellOf(o) != nil {
			source = m.cellOf(o)
		}
		if c, ok := source.(*cell); ok {
			if target.base = c; len(target.items) > 0 || m.conditional(target) {
				refuse(carried)
			}
			return nil
		}
		if e, ok := source.(*plan.Expr); ok && !e.IsReference() && e.Type&prim.Text == 0 {
			return nil
		}
		for _, key := range m.ownKeys(source) {
			m.setEntry(target, m.b.Const(key), m.get(source, m.b.Const(key)))
		}
		return nil
	})
}
