package pushdown

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/internal/tally"
)

type reader struct {
	source *Source
	dialect
	entries *sqlgen.Entries
	// person is the column p, or empty if each entry is a person of its own.
	person string
	// domain is nil if the rows decide which groups there are.
	domain [][]prim.Value
	groups []group
	// known is the survey that filled in the groups, if any.
	known survey
}

// A group is a key, and what is known of it.
type group struct {
	tally.Headcount
	total    tally.Total
	ends     tally.Ends
	distinct int64
	at       map[int]prim.Value
}

func groupsOf(keys [][]prim.Value) []group {
	groups := make([]group, len(keys))
	for i, key := range keys {
		groups[i].Key, groups[i].ends = key, tally.Ends{Low: prim.UndefinedValue, High: prim.UndefinedValue}
	}
	return groups
}

func keysOf(groups []group) [][]prim.Value {
	return mapped(groups, func(g group) []prim.Value { return g.Key })
}

func mapped[From, To any](all []From, f func(From) To) []To {
	out := make([]To, len(all))
	for i, one := range all {
		out[i] = f(one)
	}
	return out
}

func pick[T any](all []T, places []int) []T {
	return mapped(places, func(place int) T { return all[place] })
}

func (r *reader) Keep(places []int) { r.groups = pick(r.groups, places) }

func (r *reader) Close() {}

// A selection is a SELECT of entries, with the columns p and v where there are such.
type selection struct {
	sql string
	// by lists the columns that tell its groups apart. It is empty if there is only one.
	by string
}

// all selects every entry, by its keys.
func (r *reader) all() selection {
	return selection{r.entries.SQL, list(mapped(r.entries.Keys, func(key sqlgen.Output) string { return key.Name })...)}
}

// among selects the entries that have one of the keys, by its place g.
func (r *reader) among(keys [][]prim.Value) selection {
	if len(r.entries.Keys) == 0 && len(keys) > 0 {
		return r.all()
	}
	table := r.table(keys)
	if table == "" {
		return selection{selectFrom(r.entries.SQL, "s.*", "0 AS g") + " WHERE false", "g"}
	}
	var parts, named, equal []string
	for _, column := range r.entries.Keys {
		own := r.comparable(column, "s."+column.Name)
		for i, part := range r.comparable(column, column.Name) {
			name := "m" + strconv.Itoa(len(parts))
			parts, named, equal = append(parts, part), append(named, part+" AS "+name), append(equal, own[i]+" = d."+name)
		}
	}
	// Grouping the keys makes sure that no entry is joined to two of them.
	domain := fmt.Sprintf("SELECT min(g) AS g, %s FROM (%s) AS d (g, %s) GROUP BY %s", list(named...), table, r.all().by, list(parts...))
	return selection{selectFrom(r.entries.SQL, "s.*", "d.g") + " JOIN (" + domain + ") AS d ON " + strings.Join(equal, " AND "), "g"}
}

// table selects the place and the columns of each key that an entry could have. It is empty if there is none.
func (r *reader) table(keys [][]prim.Value) string {
	var rows []string
	texts := make([][]*string, 1+len(r.entries.Keys))
	for place, key := range keys {
		row, held := []string{strconv.Itoa(place)}, true
		for i, column := range r.entries.Keys {
			sql, ok := column.Bind(key[i])
			row, held = append(row, sql), held && ok
		}
		if !held {
			continue
		}
		rows = append(rows, "("+list(row...)+")")
		for i, v := range append([]prim.Value{prim.OfNumber(float64(place))}, key...) {
			var text *string
			if v.Type&prim.Nullish == 0 {
				text = new(v.ToString())
			}
			texts[i] = append(texts[i], text)
		}
	}
	if rows == nil {
		return ""
	}
	// Trino plans a long VALUES slowly, but only sqlgen can spell a tagged key.
	if slices.ContainsFunc(r.entries.Keys, func(key sqlgen.Output) bool { return key.Tagged }) {
		return "VALUES " + list(rows...)
	}
	columns := []string{"CAST(g AS integer)"}
	for _, key := range r.entries.Keys {
		switch key.Type {
		case prim.Number:
			columns = append(columns, r.asDouble(key.Name))
		case prim.Bool:
			columns = append(columns, "CAST("+key.Name+" AS boolean)")
		default:
			columns = append(columns, key.Name)
		}
	}
	arrays := mapped(texts, func(column []*string) string { return r.texts(r.entries.Binder, column) })
	return fmt.Sprintf("SELECT %s FROM unnest(%s) AS u (g, %s)", list(columns...), list(arrays...), r.all().by)
}

// comparable splits a key into parts that are neither NULL nor NaN, on which an engine can hash a join.
func (r *reader) comparable(column sqlgen.Output, x string) []string {
	switch {
	case column.Type == prim.Number && (column.NaN || column.Absent != 0):
		return []string{
			fmt.Sprintf("CASE WHEN %s IS NULL THEN 1 WHEN %s THEN 2 ELSE 0 END", x, r.isNaN(x)),
			fmt.Sprintf("CASE WHEN NOT %s THEN %s ELSE 0 END", r.isNaN(x), x),
		}
	case column.Absent == 0:
		return []string{x}
	case column.Type == prim.Bool:
		return []string{"(" + x + " IS NULL)", "coalesce(" + x + ", false)"}
	}
	return []string{"(" + x + " IS NULL)", "coalesce(" + x + ", '')"}
}

// keyScanner returns where to scan the columns of the keys, and how to read them then.
func (r *reader) keyScanner() (dest []any, read func() ([]prim.Value, error)) {
	raw := make([]any, len(r.entries.Keys))
	for i := range raw {
		dest = append(dest, &raw[i])
	}
	return dest, func() (key []prim.Value, err error) {
		key = make([]prim.Value, len(raw))
		for i := 0; i < len(raw) && err == nil; i++ {
			key[i], err = r.entries.Keys[i].Decode(raw[i])
		}
		return key, err
	}
}
