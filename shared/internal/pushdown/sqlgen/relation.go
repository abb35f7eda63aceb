package sqlgen

import (
	"math"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A Column is a column of a table.
type Column struct {
	Name string
	// Type is spelled as by Trino's information_schema or PostgreSQL's format_type. Any enum is "enum".
	Type string
}

// A Relation is a table or a view in an engine.
type Relation struct {
	Dialect Dialect
	// Name is qualified and not quoted.
	Name    []string
	Columns []Column
}

// From returns the relation's quoted name.
func (r Relation) From() string {
	parts := make([]string, len(r.Name))
	for i, part := range r.Name {
		parts[i] = r.Dialect.Quote(part)
	}
	return strings.Join(parts, ".")
}

// Shape says how a column reads in JavaScript, or false if its type is not served.
// Dates and timestamps are ISO text in UTC, and null outside the years 1 to 9999.
//
// A JSON column of PostgreSQL is an object with no fields. A schema may give it any
// other shape, and what does not fit that shape reads as null.
func (r Relation) Shape(c Column) (*plan.Shape, bool) {
	kind := r.Dialect.parseType(c.Type)
	if kind == nil || strings.Contains(c.Name, mark) {
		return nil, false
	}
	return kind.shape(c.Name), true
}

// Sample selects up to limit rows, each as the text of one JSON object, as programs
// would see it. It leaves out the columns that are not served.
func (r Relation) Sample(columns []Column, limit int) Statement {
	g := newGenerator(r)
	var names, values []string
	for _, c := range columns {
		if _, ok := r.Shape(c); ok {
			names, values = append(names, c.Name), append(values, g.json("t."+g.Quote(c.Name), g.parseType(c.Type)))
		}
	}
	from := " FROM " + r.From() + " AS t LIMIT " + strconv.Itoa(max(0, limit))
	if r.Dialect == Trino {
		return g.binder.Statement("SELECT json_format(" + g.jsonObject(names, values) + ")" + from)
	}
	for i, name := range names {
		values[i] += " AS " + g.Quote(name)
	}
	return g.binder.Statement("SELECT CAST(row_to_json(s.*) AS text) FROM (SELECT " + strings.Join(values, ", ") + from + ") AS s")
}

// json returns a stored value in a form that the engine writes as the JSON that programs see.
func (g *generator) json(sql string, kind *storage) string {
	switch kind.class {
	case asJSON:
		return sql
	case asArray:
		item := g.name()
		return fill(g.pick("CASE WHEN @a IS NOT NULL THEN ARRAY(SELECT @c FROM unnest(@a) AS @b) END", "CAST(transform(@a, @b -> @c) AS json)"),
			sql, item, g.json(item, kind.items))
	case asRow:
		values := make([]string, len(kind.names))
		for i := range values {
			values[i] = g.json(sql+"["+strconv.Itoa(i+1)+"]", kind.fields[i])
		}
		return fill("CASE WHEN @a IS NOT NULL THEN @b END", sql, g.jsonObject(kind.names, values))
	}
	return fill(g.pick("@a", "CAST(@a AS json)"), g.read(sql, kind, nil).sql)
}

func (g *generator) jsonObject(names, values []string) string {
	keys := make([]string, len(names))
	for i, name := range names {
		keys[i] = g.binder.Bind(name)
	}
	return fill("CAST(map(ARRAY[@a], ARRAY[@b]) AS json)", strings.Join(keys, ", "), strings.Join(values, ", "))
}

// A class is a family of column types that read alike.
type class uint8

const (
	asBool class = iota + 1
	asInteger
	asDouble
	asReal
	asDecimal
	asText
	asPadded
	asPrintable
	asDate
	asTimestamp
	asInstant
	asJSON
	asArray
	asRow
)

var classes = map[string]class{
	"boolean": asBool, "tinyint": asInteger, "smallint": asInteger, "integer": asInteger, "bigint": asInteger,
	"double": asDouble, "double precision": asDouble, "real": asReal, "numeric": asDecimal, "decimal": asDecimal,
	"text": asText, "varchar": asText, "character varying": asText, "char": asPadded, "character": asPadded, "bpchar": asPadded,
	"uuid": asPrintable, "enum": asPrintable, "user-defined": asPrintable, "citext": asPrintable, "name": asPrintable,
	"inet": asPrintable, "ipaddress": asPrintable, "time": asPrintable, "time without time zone": asPrintable,
	"date": asDate, "timestamp": asTimestamp, "timestamp without time zone": asTimestamp, "timestamp with time zone": asInstant,
	"json": asJSON, "jsonb": asJSON,
}

// A storage is a parsed column type.
type storage struct {
	class class
	// most and least bound the size of a number other than 0. They are 0 for a decimal of any size.
	most, least float64
	items       *storage
	names       []string
	fields      []*storage
}

// parseType returns nil for a type that is not served.
func (d Dialect) parseType(spelling string) *storage {
	if items, ok := strings.CutSuffix(spelling, "[]"); ok {
		return arrayOf(d.parseType(items))
	}
	name, inner := spelling, ""
	if open, end := strings.Index(spelling, "("), strings.LastIndex(spelling, ")"); open >= 0 && end > open {
		name, inner = spelling[:open]+spelling[end+1:], spelling[open+1:end]
	}
	name = strings.ToLower(name)
	kind := &storage{class: classes[name]}
	switch {
	case d == Trino && name == "array":
		return arrayOf(d.parseType(inner))
	case d == Trino && name == "row":
		return d.parseRow(inner)
	case kind.class == 0, d == Trino && kind.class == asJSON:
		return nil
	case name == "bigint":
		kind.most, kind.least = 1<<63, 1
	case kind.class == asInteger:
		kind.most, kind.least = 1<<31, 1
	case kind.class == asDecimal:
		before, after, _ := strings.Cut(inner, ",")
		precision, _ := strconv.Atoi(before) // 0 if it is not given
		scale, _ := strconv.Atoi(strings.TrimSpace(after))
		if precision > 0 && precision < 300 && scale >= 0 && scale < 300 {
			kind.most, kind.least = math.Pow10(precision-scale), math.Pow10(-scale)
		}
	}
	return kind
}

func arrayOf(items *storage) *storage {
	if items == nil {
		return nil
	}
	return &storage{class: asArray, items: items}
}

func (d Dialect) parseRow(fields string) *storage {
	row := &storage{class: asRow}
	start, gap, depth, quoted := 0, -1, 0, false
	for i, c := range fields + "," {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '(':
			depth++
		case c == ')':
			depth--
		case depth > 0:
		case c == ' ' && i == start:
			start++
		case c == ' ' && gap < start:
			gap = i
		case c == ',':
			if gap < start {
				return nil
			}
			name, kind := fields[start:gap], d.parseType(fields[gap+1:i])
			if kind == nil {
				return nil
			}
			if name[0] == '"' {
				name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
			}
			row.names, row.fields, start = append(row.names, name), append(row.fields, kind), i+1
		}
	}
	return row
}

// The lengths of the ISO forms.
const dayLength, instantLength = 10, 24

func (s *storage) shape(name string) *plan.Shape {
	shape := &plan.Shape{Name: name, Type: prim.Text}
	switch s.class {
	case asBool:
		shape.Type = prim.Bool
	case asInteger, asDouble, asReal, asDecimal:
		shape.Type = prim.Number
	case asDate:
		shape.Date = dayLength
	case asTimestamp, asInstant:
		shape.Date = instantLength
	case asArray:
		shape.Type, shape.Items = prim.List, s.items.shape("")
	case asJSON, asRow:
		shape.Type = prim.Object
		for i, field := range s.fields {
			shape.Fields = append(shape.Fields, field.shape(s.names[i]))
		}
	}
	return shape
}
