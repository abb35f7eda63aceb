// Package sqlgen writes plans as SQL for PostgreSQL and Trino. Start at
// [Relation.Entries].
//
// The SQL has JavaScript's meaning, and no row can make it fail. What cannot be
// written so is refused, from the plan alone. The meaning differs from package
// prim's in these corners: text is ordered by code point; text is a date only in
// the ISO 8601 forms with a year of four digits, and a number only in decimal;
// joined text is cut at another place beyond [prim.MaxText]; and powers,
// logarithms and sums may differ in their last digit.
package sqlgen

import (
	"math"
	"strconv"
	"strings"
)

// A Dialect is an engine's SQL.
type Dialect uint8

// The dialects.
const (
	Postgres Dialect = iota
	Trino
)

// String returns the engine's name.
func (d Dialect) String() string { return d.pick("PostgreSQL", "Trino") }

// Quote returns a name as an identifier.
func (Dialect) Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Double returns a double precision literal. It is for a statement's own constants: bind a program's.
func (d Dialect) Double(x float64) string {
	digits := strconv.FormatFloat(x, 'g', -1, 64)
	if math.IsInf(x, 0) {
		digits = strings.TrimPrefix(digits, "+") + "inity"
	}
	return d.pick("float8 '", "DOUBLE '") + digits + "'"
}

func (d Dialect) pick(postgres, trino string) string {
	if d == Postgres {
		return postgres
	}
	return trino
}

// A Statement is SQL in an engine's own form, with its bound values.
type Statement struct {
	SQL  string
	Args []any
}

// A Binder collects the values of a statement that is being written. Text with
// its placeholders may be joined, repeated and left out freely, until
// [Binder.Statement] finishes it. It serves one goroutine.
type Binder struct {
	Dialect Dialect

	values []any
	places map[any]int
}

// mark encloses a placeholder's number. No served name contains it.
const mark = "\x00"

// Bind returns a typed placeholder for a float64, an int64, an int, a bool or a string without NUL.
func (b *Binder) Bind(value any) string {
	switch value.(type) {
	case float64:
		return b.bindAs(value, b.Dialect.pick("float8", "double"))
	case string:
		return b.bindAs(value, b.Dialect.pick("text", "varchar"))
	case bool:
		return b.bindAs(value, "boolean")
	}
	return b.bindAs(value, "bigint")
}

func (b *Binder) bindAs(value any, kind string) string {
	key := [2]any{value, kind}
	if x, ok := value.(float64); ok {
		key[0] = math.Float64bits(x)
	}
	place, ok := b.places[key]
	if !ok {
		if b.places == nil {
			b.places = map[any]int{}
		}
		place = len(b.values)
		b.places[key], b.values = place, append(b.values, value)
	}
	return "CAST(" + mark + strconv.Itoa(place) + mark + " AS " + kind + ")"
}

// Statement numbers the placeholders in a whole statement, and lists the values that it uses.
func (b *Binder) Statement(sql string) Statement {
	var args []any
	numbers := map[int]int{}
	parts := strings.Split(sql, mark)
	for i := 1; i < len(parts); i += 2 {
		place, _ := strconv.Atoi(parts[i]) // Bind wrote it
		if numbers[place] == 0 || b.Dialect == Trino {
			args = append(args, b.values[place])
			numbers[place] = len(args)
		}
		parts[i] = b.Dialect.pick("$"+strconv.Itoa(numbers[place]), "?")
	}
	return Statement{strings.Join(parts, ""), args}
}
