package sqlgen

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// maxLookup bounds the keys of a table of constants.
const maxLookup = 5000

func (g *generator) lookup(key *term, table *plan.Table) *term {
	if len(table.Keys) > maxLookup {
		g.refuse("a lookup with over "+strconv.Itoa(maxLookup)+" keys", "group by the column itself, and look its keys up afterwards")
	}
	find := func(v prim.Value) *term {
		for i, k := range table.Keys {
			if k.Key() == v.Key() {
				return g.constant(table.Values[i])
			}
		}
		return g.constant(table.Otherwise)
	}
	if key.constant != nil {
		return find(*key.constant)
	}
	result := g.constant(table.Otherwise)
	for _, kind := range []prim.Type{prim.Undefined, prim.Null, prim.Bool, prim.Number, prim.Text} {
		var keys, values []prim.Value
		seen := map[prim.Key]bool{}
		for i, k := range table.Keys {
			if k.Type == key.kind && !seen[k.Key()] && !math.IsNaN(k.Num) && isStorable(k.Str) && table.Values[i].Type == kind {
				keys, values = append(keys, k), append(values, table.Values[i])
			}
			seen[k.Key()] = true
		}
		if keys != nil {
			result = g.pickFrom(key, keys, values, result)
		}
	}
	if key.nan {
		result = g.choose(g.classify("Number.isNaN", key).sql, find(prim.OfNumber(math.NaN())), result)
	}
	if absent := find(prim.Value{Type: key.absent}); key.absent != 0 && *absent.constant != table.Otherwise {
		result = g.orAbsent(key, result, absent)
	}
	return result
}

// pickFrom finds a key among constants whose values have one type.
func (g *generator) pickFrom(key *term, keys, values []prim.Value, otherwise *term) *term {
	sql, alike := g.value(key), true
	if key.kind == prim.Number {
		sql = "(" + g.comparable(g.toDouble(key)) + " + 0)"
	}
	found := *g.constant(values[0])
	for _, v := range values {
		alike, found.span = alike && v == values[0], found.or(spanOf(v.Num))
	}
	for i := range keys {
		if keys[i].Num == 0 {
			keys[i].Num = 0 // and not -0
		}
	}
	if alike || found.kind == 0 {
		return g.choose(fill(g.pick("(@b = ANY (@a))", "contains(@a, @b)"), g.array(keys), sql), &found, otherwise)
	}
	place := fill(g.pick("array_position(@a, @b)", "nullif(array_position(@a, @b), 0)"), g.array(keys), sql)
	found.constant, found.ascii = nil, false
	found.sql = fill(g.pick("(@a)[@b]", "element_at(@a, @b)"), g.array(values), place)
	return g.choose("("+place+" IS NOT NULL)", &found, otherwise)
}

// array binds constants of one type as one value, since a statement can have only so many.
func (g *generator) array(values []prim.Value) string {
	items := make([]string, len(values))
	for i, v := range values {
		items[i] = g.constant(prim.OfText(v.ToString())).constant.Str
		if v.Type == prim.Number && v.Num == 0 && math.Signbit(v.Num) {
			items[i] = "-0"
		}
	}
	kind := map[prim.Type]string{prim.Bool: "boolean", prim.Number: "double precision", prim.Text: g.pick("text", "varchar")}[values[0].Type]
	if g.Dialect == Trino {
		list, _ := json.Marshal(items) // strings cannot fail
		return fill("CAST(CAST(json_parse(@a) AS array(varchar)) AS array(@b))", g.binder.Bind(string(list)), kind)
	}
	for i, item := range items {
		items[i] = `"` + arrayEscapes.Replace(item) + `"`
	}
	return g.binder.bindAs("{"+strings.Join(items, ",")+"}", kind+"[]")
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
