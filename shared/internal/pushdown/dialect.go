package pushdown

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
)

// A dialect spells the few things in which the engines' aggregates differ.
type dialect struct{ sqlgen.Dialect }

func (d dialect) pick(postgres, trino string) string {
	if d.Dialect == sqlgen.Postgres {
		return postgres
	}
	return trino
}

func (d dialect) isNaN(x string) string { return d.pick("("+x+" = float8 'NaN')", "is_nan("+x+")") }

func (d dialect) asDouble(x string) string {
	return "CAST(" + x + d.pick(" AS float8)", " AS double)")
}

// whole rounds toward zero, which cannot lengthen a vector. x must fit in 32 bits.
func (d dialect) whole(x string) string {
	return "CAST(" + d.pick("trunc(", "truncate(") + x + ") AS integer)"
}

// doubles returns an array of finite numbers. Trino's ARRAY[] takes only 254.
func (d dialect) doubles(numbers []float64) string {
	digits := make([]string, len(numbers))
	for i, x := range numbers {
		digits[i] = strconv.FormatFloat(x, 'g', -1, 64)
	}
	all := strings.Join(digits, ",")
	return d.pick("CAST('{"+all+"}' AS float8[])", "CAST(split('"+all+"', ',') AS array(double))")
}

var escapeItem = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// texts binds an array of text, in which nil is NULL, as one value.
func (d dialect) texts(binder *sqlgen.Binder, all []*string) string {
	if d.Dialect == sqlgen.Trino {
		encoded, _ := json.Marshal(all) //nolint:errchkjson // strings cannot fail
		return "CAST(json_parse(" + binder.Bind(string(encoded)) + ") AS array(varchar))"
	}
	items := mapped(all, func(text *string) string {
		if text == nil {
			return "NULL"
		}
		return `"` + escapeItem.Replace(*text) + `"`
	})
	return "CAST(" + binder.Bind("{"+strings.Join(items, ",")+"}") + " AS text[])"
}

// hash returns an integer that depends on the columns alone.
func (d dialect) hash(columns ...string) string {
	if d.Dialect == sqlgen.Postgres {
		return "hash_record(ROW(" + list(columns...) + "))"
	}
	var parts []string
	for _, column := range columns {
		if column != "" {
			parts = append(parts, "xxhash64(to_utf8(coalesce(CAST("+column+" AS varchar), '')))")
		}
	}
	return "from_big_endian_64(xxhash64(" + strings.Join(parts, " || ") + "))"
}

// list joins the parts that are not empty.
func list(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), ", ")
}

// clause is empty if all its parts are.
func clause(keyword string, parts ...string) string {
	if all := list(parts...); all != "" {
		return " " + keyword + " " + all
	}
	return ""
}

func selectFrom(subquery string, columns ...string) string {
	return "SELECT " + list(columns...) + " FROM (" + subquery + ") AS s"
}

// placeBy numbers the rows of each partition from 1.
func placeBy(partition, order string) string {
	return "row_number() OVER (" + clause("PARTITION BY", partition) + " ORDER BY " + order + ")"
}

func asBigint(x string) string { return "CAST(coalesce(" + x + ", 0) AS bigint)" }
