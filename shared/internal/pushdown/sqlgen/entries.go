package sqlgen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
)

// Entries is a SELECT with one row for each entry of a view, whatever its domain.
// Use SQL as a subquery, bind more values with Bind, and finish with Statement:
//
//	e.Statement("SELECT count(*) FROM (" + e.SQL + ") AS e WHERE v > " + e.Bind(1.5))
type Entries struct {
	*Binder
	SQL string
	// Person names the column that tells people apart, in which NULL is one person.
	// It is empty when each entry is a person of its own.
	Person string
	Keys   []Output
	// Value is nil in the form None. In the form Numbers it is a double that is
	// never NULL, and may be NaN or infinite.
	Value *Output
}

// An Output is a column of [Entries]. Two of a key's values, or of those in the form
// Values, are the same to a JavaScript Map exactly if GROUP BY puts them together.
type Output struct {
	// Name needs no quotes: k0, k1 and so on, or v.
	Name string
	// Type is Bool, Number or Text, for a boolean, a double or text that sorts by code point.
	// Only an identifier, which keeps all its digits, may be a Number of an integer type.
	Type prim.Type
	// Absent is what NULL stands for: Null, Undefined, or 0 if it cannot occur.
	Absent prim.Type
	// Tagged says that values of several types are coded as text, whose order means nothing.
	Tagged bool
	// Most bounds the size of a finite Number. NaN and Infinite say what else it may be.
	Most          float64
	NaN, Infinite bool

	g *generator
}

// Entries writes a view, and a value over it that is not read in the form None.
// An error is a refusal with a rewrite, and depends on the plan alone.
func (r Relation) Entries(schema *plan.Schema, view plan.View, value *plan.Expr, as scan.Form) (_ *Entries, err error) {
	defer plan.Catch(&err)
	g := newGenerator(r)
	g.schema, g.people = schema, view.People && schema.Person != ""
	entries := &Entries{Binder: g.binder}
	var joins string
	for _, loop := range view.Loops {
		joins += g.join(loop)
	}
	var columns []string
	if schema.Person != "" && (!view.People || len(view.Loops) > 0) {
		entries.Person, columns = "p", []string{g.person() + " AS p"}
	} else if len(view.Loops) > 0 {
		entries.Person, columns = "p", []string{"t.liop_row AS p"}
	}
	add := func(name string, t *term, identifier bool) Output {
		sql, out := g.output(t, identifier)
		out.Name, columns = name, append(columns, sql+" AS "+name)
		return out
	}
	for i, key := range view.Keys {
		entries.Keys = append(entries.Keys, add("k"+strconv.Itoa(i), g.expr(key), false))
	}
	switch as {
	case scan.Numbers:
		entries.Value = new(add("v", g.apply("Number", g.expr(value)), false))
	case scan.Values:
		entries.Value = new(add("v", g.expr(value), value.Identifier != ""))
	}
	if columns == nil {
		columns = []string{"1 AS one"}
	}
	if view.Where != nil && g.test(view.Where) != "true" {
		joins += " WHERE " + g.test(view.Where)
	}
	entries.SQL = "SELECT " + strings.Join(columns, ", ") + " FROM " + g.rows(schema.Person == "" && len(view.Loops) > 0) + " AS t" + joins
	g.checked(&term{sql: entries.SQL})
	return entries, nil
}

// person returns what is equal for the rows of one person.
func (g *generator) person() string {
	sql, kind := g.column(g.schema.Person)
	if kind.class == asInteger || kind.class == asDecimal {
		return sql // a double would merge long ids
	}
	return g.read(sql, kind, nil).sql
}

// rows returns the table, with the aggregates over each person's rows, or with its rows numbered.
func (g *generator) rows(numbered bool) string {
	from, columns, window, group := g.relation.From(), "t.*", "", ""
	switch {
	case numbered:
		columns += ", row_number() OVER () AS liop_row"
	case g.people:
		sql, _ := g.column(g.schema.Person)
		columns, group = sql, " GROUP BY "+sql
	case g.aggregates == nil:
		return from
	default:
		window = " OVER (PARTITION BY " + g.person() + ")"
	}
	for i, aggregate := range g.aggregates {
		columns += ", " + aggregate + window + " AS liop_a" + strconv.Itoa(i)
	}
	return "(SELECT " + columns + " FROM " + from + " AS t" + group + ")"
}

func (g *generator) output(t *term, identifier bool) (string, Output) {
	if t.fork != nil || t.kind == 0 {
		return g.collated(g.tagged(t).sql), Output{Type: prim.Text, Tagged: true, g: g}
	}
	sql := g.value(t)
	switch {
	case t.integer && identifier:
		sql = t.sql
	case t.kind == prim.Text:
		sql = g.collated(g.text(sql))
	case t.kind == prim.Number && !t.integer && g.Dialect == Trino:
		sql = "(" + sql + " + 0e0)" // Trino can tell -0 from 0
	}
	return sql, Output{Type: t.kind, Absent: t.absent, Most: t.most, NaN: t.nan, Infinite: t.infinite, g: g}
}

// tagged codes any value as text: a letter for a number or a string, and then its text.
func (g *generator) tagged(t *term) *term {
	return g.spread(func(args []*term) *term {
		t, sql := args[0], "NULL"
		switch t.kind {
		case prim.Number:
			sql = "'#' || " + g.text(g.value(t)+" + 0")
		case prim.Text:
			sql = "'s' || " + fill(g.pick("@a", "substr(@a, 1, 100000)"), t.sql) // Trino joins at most a megabyte
		case prim.Bool:
			sql = g.text(g.value(t))
		}
		return &term{kind: prim.Text, sql: g.text("coalesce(" + sql + ", '" + prim.Value{Type: t.absent}.ToString() + "')")}
	}, t)
}

// Bind returns a value as the column would hold it, or false if it cannot hold it.
// The result is NULL or NaN for such values, so compare with IS NOT DISTINCT FROM.
func (o Output) Bind(v prim.Value) (sql string, ok bool) {
	switch {
	case !isStorable(v.Str):
		return "", false
	case o.Tagged:
		o.g.work = 0 // a domain has a limit of its own
		return o.g.tagged(o.g.constant(v)).sql, true
	case v.Type == o.Absent && o.Type == prim.Bool:
		return "CAST(NULL AS boolean)", true
	case v.Type == o.Absent && o.Type == prim.Number:
		return o.g.double("NULL"), true
	case v.Type == o.Absent:
		return o.g.text("NULL"), true
	case v.Num == 0:
		v.Num = 0
	}
	return o.g.constant(v).sql, v.Type == o.Type
}

// Decode returns the value that a driver scanned from the column into an any.
func (o Output) Decode(scanned any) (prim.Value, error) {
	switch v := scanned.(type) {
	case nil:
		if o.Absent != 0 {
			return prim.Value{Type: o.Absent}, nil
		}
	case bool:
		return prim.OfBool(v), nil
	case int64:
		return prim.OfNumber(float64(v)), nil
	case float64:
		if v == 0 {
			v = 0
		}
		return prim.OfNumber(v), nil
	case []byte:
		return o.Decode(string(v))
	case string:
		if !o.Tagged {
			return prim.OfText(v), nil
		}
		if text, ok := strings.CutPrefix(v, "s"); ok {
			return prim.OfText(text), nil
		}
		if digits, ok := strings.CutPrefix(v, "#"); ok {
			return prim.OfNumber(prim.OfText(digits).ToNumber()), nil
		}
		if named, ok := namedValues[v]; ok {
			return named, nil
		}
	}
	return prim.Value{}, fmt.Errorf("the column %s holds an unexpected %T", o.Name, scanned)
}

var namedValues = map[string]prim.Value{"null": prim.NullValue, "undefined": prim.UndefinedValue, "true": prim.True, "false": prim.False}
