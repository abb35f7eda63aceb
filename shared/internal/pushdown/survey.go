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

// A rough survey groups by buckets of people, which costs far less than grouping by
// person. It can only understate People and Size, and overstate TopTwo.
const buckets = 251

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
	case "double", "real":
		person = r.hash("p + 0") // -0 is spelt unlike 0
	default:
		person = r.hash("p")
	}
	return fmt.Sprintf("(%s %% %d)", person, buckets)
}

// sumScale is a power of two by which values are shrunk so that no sum overflows,
// at which PostgreSQL would fail. That changes no digit of a value above 1e-292.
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
	// PostgreSQL also fails when a product underflows to zero.
	return fmt.Sprintf("CASE WHEN abs(v) < %s THEN 0 ELSE v * %s END", r.Double(math.SmallestNonzeroFloat64/scale), r.Double(scale))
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
	} else if rough && who != "" {
		who = r.bucket()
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
	switch s.measure {
	case plan.Distinct:
		if measures = []string{countDistinct("v")}; who != "" {
			people, who = countDistinct(who), ""
		}
	case plan.Sum:
		own("t", "sum", r.summand())
		measures = []string{"coalesce(sum(t), 0)", "coalesce(sum(abs(t)), 0)", "coalesce(sum(abs(t)) FILTER (WHERE i <= 2), 0)"}
		switch {
		case s.people == 1:
			measures = measures[:1]
		case rough:
			own("a", "sum", "abs("+r.summand()+")")
			measures[2] = "coalesce(2 * max(a), 0)"
		default:
			places = []string{placeBy(from.by, "abs(t) DESC") + " AS i"}
		}
	case plan.Min:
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
