package pushdown

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/internal/tally"
)

// A survey is a census together with one exact measure, in which Min stands for both extremes.
type survey struct {
	measure plan.Measure
	// people is the census's minimum, and the depth of the extremes.
	people int
}

// A rough survey sorts people into buckets, a bit for each, and is a plain GROUP BY:
// grouping by person took PostgreSQL six times as long on a million rows.
// It can only understate People and Size, and overstate TopTwo.
const buckets = 61

// PostgreSQL computes a subquery's column anew for each use, unless OFFSET fences it in.
// The fence doubles the time of a plain sum, so only SQL beyond this length gets one.
const longEntries = 800

// settles reports whether a thorough survey would decide the same of a group as the rough one.
func (s survey) settles(g *group) bool {
	if g.Entries < int64(s.people) {
		return true
	}
	return g.People >= int64(s.people) && (g.total.TopTwo <= tally.Dominance*g.total.Size || math.IsNaN(g.total.Size))
}

// bucket returns what is equal for one person's entries, and takes few values.
func (r *reader) bucket() string {
	name, columns := r.source.schema.Person, r.source.relation.Columns
	kind := "bigint" // a row's number
	if i := slices.IndexFunc(columns, func(c sqlgen.Column) bool { return c.Name == name }); i >= 0 {
		kind = columns[i].Type
	}
	person := "p"
	switch kind {
	case "bigint", "integer", "smallint":
	case "text":
		person = r.pick("hashtext(p)", r.hash("p"))
	case "double", "real":
		person = r.hash("p + 0") // -0 is spelt unlike 0
	default:
		person = r.hash("p")
	}
	return fmt.Sprintf("CAST(abs(%s %% %d) AS integer)", person, buckets)
}

// sumScale is a power of two by which values are shrunk so that no sum overflows,
// at which PostgreSQL would fail. That changes no digit of a value above 1e-270.
func (r *reader) sumScale() float64 {
	const scale = 0x1p-50
	if r.entries.Value.Most < math.MaxFloat64*scale {
		return 1
	}
	return scale
}

func (r *reader) summand() string {
	scale := r.sumScale()
	if scale == 1 {
		return "v"
	}
	// PostgreSQL also fails when a product underflows to zero. Adding and taking
	// away 2^-968 leaves a multiple of 2^-1021, which cannot.
	return fmt.Sprintf("((v + %s - %[1]s) * %s)", r.Double(0x1p-968), r.Double(scale))
}

// ordered is the value, or NULL for one that extremes skip.
func (r *reader) ordered() string {
	switch value := r.entries.Value; {
	case value.Tagged:
		return "CASE WHEN v LIKE 's%' THEN v END"
	case value.Type == prim.Number && value.NaN:
		return "CASE WHEN NOT " + r.isNaN("v") + " THEN v END"
	}
	return "v"
}

// surveySQL selects each group, its entries, its people and then the measure's columns.
// If open, it leaves out the groups that surely have too few people.
func (r *reader) surveySQL(s survey, from selection, rough, open bool) string {
	who := r.person
	if s.people == 1 {
		who = ""
	}
	// own adds a column to a subquery that has a row for each person in each group.
	var owned []string
	own := func(name, aggregate, x string) {
		if who != "" {
			x = aggregate + "(" + x + ")"
		}
		owned = append(owned, x+" AS "+name)
	}
	var places, measures []string
	entries, people, depth := "count(*)", "count(*)", strconv.Itoa(s.people)
	inBuckets := rough && who != ""
	if inBuckets {
		who, owned = "", []string{r.bucket() + " AS b"}
		people = r.pick("bit_count(CAST(coalesce(bit_or(int8 '1' << b), 0) AS bit(64)))",
			"bit_count(coalesce(bitwise_or_agg(bitwise_left_shift(BIGINT '1', b)), 0), 64)")
	}
	switch s.measure {
	case plan.Distinct:
		if inBuckets {
			own("v", "", "v")
		}
		if measures = []string{countDistinct("v")}; who != "" {
			people, who = countDistinct(who), ""
		}
	case plan.Sum:
		own("t", "sum", r.summand())
		measures = []string{"coalesce(sum(t), 0)", "coalesce(sum(abs(t)), 0)", "coalesce(sum(abs(t)) FILTER (WHERE i <= 2), 0)"}
		switch {
		case s.people == 1:
			measures = measures[:1]
		case inBuckets:
			// Two people cannot be in all three thirds of the buckets.
			var thirds [3]string
			for i := range thirds {
				thirds[i] = fmt.Sprintf("coalesce(sum(abs(t)) FILTER (WHERE b %% 3 = %d), 0)", i)
			}
			measures[1] = "abs(" + measures[0] + ")"
			measures[2] = fmt.Sprintf("greatest(%s + %s, %[1]s + %[3]s, %[2]s + %[3]s)", thirds[0], thirds[1], thirds[2])
		case rough:
			measures[2] = "coalesce(2 * max(abs(t)), 0)"
		default:
			places = []string{placeBy(from.by, "abs(t) DESC") + " AS i"}
		}
	case plan.Min:
		if who == "" && s.people > 1 {
			// Each entry is a person, so equal values can be counted together before they are sorted.
			from.sql = selectFrom(selectFrom(from.sql, from.by, r.ordered()+" AS v"), from.by, "v", "count(*) AS n") + clause("GROUP BY", from.by, "v")
			running := "sum(n) OVER (" + clause("PARTITION BY", from.by) + " ORDER BY v "
			places = []string{running + "NULLS LAST) AS i", running + "DESC NULLS LAST) AS j"}
			measures = []string{"min(v) FILTER (WHERE i >= " + depth + ")", "max(v) FILTER (WHERE j >= " + depth + ")", asBigint("sum(n) FILTER (WHERE v IS NOT NULL)")}
			entries, people = asBigint("sum(n)"), asBigint("sum(n)")
			break
		}
		own("lo", "min", r.ordered())
		own("hi", "max", r.ordered())
		if measures = []string{"min(lo)", "max(hi)", "count(lo)"}; s.people > 1 {
			places = []string{placeBy(from.by, "lo NULLS LAST") + " AS i", placeBy(from.by, "hi DESC NULLS LAST") + " AS j"}
			measures = []string{"min(lo) FILTER (WHERE i = " + depth + ")", "max(hi) FILTER (WHERE j = " + depth + ")", "count(lo)"}
		}
	default:
	}
	sql := from.sql
	if who != "" {
		sql, entries = selectFrom(sql, from.by, "count(*) AS n", list(owned...))+clause("GROUP BY", from.by, who), asBigint("sum(n)")
	} else if owned != nil {
		sql = selectFrom(sql, from.by, list(owned...))
		if len(measures) > 1 && len(r.entries.SQL) > longEntries {
			sql += r.pick(" OFFSET 0", "")
		}
	}
	if places != nil {
		sql = selectFrom(sql, "s.*", list(places...))
	}
	sql = selectFrom(sql, from.by, entries, "least("+people+", "+depth+")", list(measures...)) + clause("GROUP BY", from.by)
	if !open {
		return sql
	}
	if rough {
		people = entries
	}
	return sql + fmt.Sprintf(" HAVING %s >= %s LIMIT %d", people, depth, plan.MaxDomain+1)
}

// countDistinct counts NULL as a value.
func countDistinct(x string) string {
	return fmt.Sprintf("(count(DISTINCT %s) + least(count(*) - count(%[1]s), 1))", x)
}
