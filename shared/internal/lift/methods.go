package lift

import (
	"regexp"
	"slices"
	"strings"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

// callMethod is owner.name(...args).
func (m *machine) callMethod(owner value, name string, args []value) value {
	if selection, ok := owner.(*choice); ok && m.isChoiceOfLists(selection) && !slices.Contains([]string{"push", "sort", "reverse", "fill", "pop", "shift"}, name) {
		owner = m.list(selection)
	}
	return m.cases(owner, func(owner value) value {
		switch o := owner.(type) {
		case *cell:
			return m.callOnCell(o, name, args)
		case *plan.Expr:
			return m.callOnExpr(o, name, args)
		case *object:
			return m.callOnObject(o, name, args)
		case pattern:
			if name == "test" && !strings.ContainsAny(o.flags, "gy") {
				return m.matching("regexp.test", m.text(m.arg(args, 0)), o)
			} else if name == "exec" {
				return m.match(m.text(m.arg(args, 0)), o)
			}
			refuse("a regular expression on a row may use test or exec, without the g or y flag; drop the flag")
		case builtin:
			if name != "call" && name != "apply" {
				return m.callBuiltin(string(o)+"."+name, args)
			}
		}
		switch rest := args[min(1, len(args)):]; {
		case owner == builtin("Object.prototype.hasOwnProperty") && name == "call":
			return m.callBuiltin("Object.hasOwn", args)
		case name == "call":
			return m.call(owner, m.arg(args, 0), rest)
		case name == "apply":
			return m.call(owner, m.arg(args, 0), m.spreadOut(m.arg(rest, 0)))
		}
		refuse("%.40s cannot be used on a function here; call the function directly", name)
		return nil
	})
}

// isChoiceOfLists recognises `r.tags || []`.
func (m *machine) isChoiceOfLists(c *choice) bool {
	isList := func(v value) bool {
		e, isExpr := v.(*plan.Expr)
		o, isObject := v.(*object)
		return isExpr && e.Type&prim.List != 0 || isObject && o.class == arrayClass && o.forward == nil && o.base == nil
	}
	return isList(c.yes) && isList(c.no)
}

func (m *machine) callOnObject(o *object, name string, args []value) value {
	switch {
	case o.class == arrayClass:
		return m.callOnArray(o, name, args)
	case o.class == dateClass:
		return m.callOnDate(o, name, args)
	case o.class != plainClass:
		return m.callOnCollection(o, name, args)
	case name == "hasOwnProperty":
		return m.has(o, m.primitive(m.arg(args, 0)))
	}
	return m.call(m.entry(o, m.b.Text(name)), o, args)
}

func (m *machine) callOnExpr(e *plan.Expr, name string, args []value) value {
	m.throwIf(m.b.Nullish(e), "TypeError: cannot call %.40s on null or undefined; check the name before it", name)
	switch {
	case e.Type&prim.List != 0:
		return m.callOnArray(m.list(e), name, args)
	case e.Type&prim.Object != 0 && name == "hasOwnProperty":
		return m.has(e, m.primitive(m.arg(args, 0)))
	case e.Type&^prim.Nullish == 0:
		return m.undefined
	case name == "valueOf":
		return e
	case name == "toString" && len(args) == 0:
		return m.text(e)
	}
	name = strings.Replace(name, "toLocaleLowerCase", "toLowerCase", 1)
	name = strings.Replace(name, "toLocaleUpperCase", "toUpperCase", 1)
	kind, function := prim.Text, "string."+name
	if prim.Find("number."+name) != nil && e.Type&prim.Number != 0 {
		kind, function = prim.Number, "number."+name
	}
	if e.Type&kind == 0 || prim.Find(function) == nil && name != "split" && name != "match" {
		panic(refusal(protocol.ErrNotLifted, "%.40s cannot be called on this value of a row; check the column's type, and format results after the loop", name))
	}
	if e.Type&^(kind|prim.Nullish) != 0 {
		m.throwIf(m.b.Not(m.b.Call("===", m.typeOf(e), m.b.Text(map[prim.Type]string{prim.Text: "string", prim.Number: "number"}[kind]))), "TypeError: not a function")
	}
	expression, isPattern := m.arg(args, 0).(pattern)
	switch {
	case name == "split":
		parts := m.split(e, m.arg(args, 0))
		if m.arg(args, 1) == m.undefined {
			return parts
		}
		return m.slice(parts, m.undefined, m.b.Call(">>>", m.primitive(args[1]), m.b.Number(0)))
	case name == "match":
		if !isPattern {
			expression.source = m.constant(m.arg(args, 0), "a pattern").ToString()
		}
		return m.match(e, expression)
	case isPattern && strings.HasPrefix(name, "replace"):
		return m.matching("regexp.replace", e, expression, m.text(m.arg(args, 1)))
	case name == "localeCompare" && len(args) > 1:
		refuse("localeCompare takes no locale or options on a row; leave them out")
	}
	return m.b.Call(function, append([]*plan.Expr{e}, m.primitives(args)...)...)
}

func (m *machine) primitives(args []value) []*plan.Expr {
	exprs := make([]*plan.Expr, len(args))
	for i, arg := range args {
		exprs[i] = m.primitive(arg)
	}
	return exprs
}

func (m *machine) matching(function string, text *plan.Expr, p pattern, more ...*plan.Expr) *plan.Expr {
	return m.b.Call(function, append([]*plan.Expr{text, m.b.Text(p.source), m.b.Text(p.flags)}, more...)...)
}

// capturingGroup matches what in a pattern opens a group, or could be mistaken for that.
var capturingGroup = regexp.MustCompile(`\\.|\[(?:\\.|[^\]\\])*\]|\(\?<\w+>|\(\?|\(`)

func (m *machine) match(text *plan.Expr, p pattern) value {
	if strings.ContainsAny(p.flags, "gy") {
		refuse("match with the g flag cannot be used on a row; use split, or match one group")
	}
	groups := m.newArray(m.matching("regexp.group", text, p, m.b.Number(0)))
	for _, token := range capturingGroup.FindAllString(p.source, -1) {
		if token == "(" || strings.HasPrefix(token, "(?<") {
			groups.add(m.matching("regexp.group", text, p, m.b.Number(float64(len(groups.items)))))
		}
	}
	return m.merge(m.matching("regexp.test", text, p), groups, m.b.Const(prim.NullValue))
}

func (m *machine) split(text *plan.Expr, separator value) *object {
	call := func(name string, more ...*plan.Expr) *plan.Expr {
		if p, ok := separator.(pattern); ok {
			return m.matching("regexp."+name, text, p, more...)
		}
		return m.b.Call("string."+name, append([]*plan.Expr{text, m.primitive(separator)}, more...)...)
	}
	return m.newList(call("splitCount"), func(i *plan.Expr) value { return call("splitAt", i) })
}

func (m *machine) timeOf(date *object) *plan.Expr { return m.primitive(m.read(date.items[0])) }

// dateParts are the arguments of Date.UTC, in order.
var dateParts = []string{"FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"}

func (m *machine) callOnDate(date *object, name string, args []value) value {
	time := m.timeOf(date)
	if part := slices.Index(dateParts, strings.TrimPrefix(strings.TrimPrefix(name, "set"), "UTC")); part >= 0 || name == "setTime" {
		m.checkMutable(date)
		changed := m.b.Call("date.from", m.number(m.arg(args, 0)))
		if part >= 0 {
			var parts []*plan.Expr
			for i, other := range dateParts {
				if parts = append(parts, m.b.Call("date.get"+other, time)); i >= part && i-part < len(args) {
					parts[i] = m.primitive(args[i-part])
				}
			}
			changed = m.b.Call("Date.UTC", parts...)
		}
		m.write(date.items[0], changed)
		return changed
	}
	switch name {
	case "getTime", "valueOf":
		return time
	case "toISOString", "toJSON":
		m.throwIf(m.b.Call("Number.isNaN", time), "RangeError: the date is not valid; check what it is made from")
		return m.b.Call("date.toISOString", time)
	case "toLocaleDateString", "toLocaleString":
		return m.dateName(time, args)
	}
	return m.b.Call("date."+name, time)
}

// dateName gives the English name of a date's month or weekday.
func (m *machine) dateName(time *plan.Expr, args []value) value {
	names := map[string]struct{ getter, list string }{
		"month":   {"date.getMonth", "January February March April May June July August September October November December"},
		"weekday": {"date.getDay", "Sunday Monday Tuesday Wednesday Thursday Friday Saturday"},
	}
	if options, ok := m.arg(args, 1).(*object); ok && slices.Contains([]string{"undefined", "en", "en-US", "default"}, m.constant(args[0], "a locale").ToString()) {
		option := func(key prim.Value) string { return m.constant(m.entry(options, m.b.Const(key)), "an option").Str }
		keys := slices.DeleteFunc(m.ownKeys(options), func(key prim.Value) bool { return key.Str == "timeZone" && option(key) == "UTC" })
		if len(keys) == 1 && names[keys[0].Str].list != "" && (option(keys[0]) == "long" || option(keys[0]) == "short") {
			table := &plan.Table{Otherwise: prim.OfText("Invalid Date")}
			for i, name := range strings.Fields(names[keys[0].Str].list) {
				if option(keys[0]) == "short" {
					name = name[:3]
				}
				table.Keys, table.Values = append(table.Keys, prim.OfNumber(float64(i))), append(table.Values, prim.OfText(name))
			}
			return m.b.Lookup(m.b.Call(names[keys[0].Str].getter, time), table)
		}
	}
	refuse("on a row, a date can be localised only to its month or weekday in en-US; use toISOString().slice(0, 10), getMonth or getDay")
	return nil
}
