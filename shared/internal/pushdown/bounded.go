package pushdown

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/tally"
)

var errNorm = errors.New("pushdown: a norm is out of range")

// cells runs a statement whose rows are a cell and its total, which it multiplies by unit.
func (r *reader) cells(ctx context.Context, sql string, size int, unit int64) ([]int64, error) {
	totals := make([]int64, size)
	if size == 0 {
		return totals, nil
	}
	var cell, total int64
	err := r.query(ctx, sql, []any{&cell, &total}, func() error {
		if cell < 0 || cell >= int64(size) {
			return errFailed
		}
		totals[cell] = total * unit
		return nil
	})
	if err != nil {
		return nil, err
	}
	return totals, nil
}

func (r *reader) Clipped(ctx context.Context, term tally.Term, norm float64) ([]int64, error) {
	if !(norm >= tiny && norm <= 1/tiny) {
		return nil, errNorm
	}
	sql, size := r.vectors(term)
	clipped := fmt.Sprintf("least(greatest(a * %s, %d), %d)", r.Double(tally.One/norm), -tally.One, tally.One)
	if r.person != "" && size > 1 {
		sql = selectFrom(sql, "c", "a", "sqrt(sum(a * a) OVER (PARTITION BY p)) AS norm")
		clipped = fmt.Sprintf("a * (%s / greatest(norm, %s))", r.Double(tally.Slack*tally.One), r.Double(norm))
	}
	return r.cells(ctx, selectFrom(sql, "c", "sum("+r.whole(clipped)+")")+" GROUP BY c", size, 1)
}

func (r *reader) Norms(ctx context.Context, term tally.Term) ([]int64, error) {
	sql, _ := r.vectors(term)
	if r.person == "" {
		return r.normBins(ctx, selectFrom(sql, "abs(a) AS norm"))
	}
	return r.normBins(ctx, selectFrom(sql, "sqrt(sum(a * a)) AS norm")+" GROUP BY p")
}

// normBins counts the people of a SELECT that has a row, with a norm, for each.
func (r *reader) normBins(ctx context.Context, people string) ([]int64, error) {
	sql := selectFrom(people, r.bin(&tally.NormBins, "norm"), "count(*)") + " WHERE norm > 0 GROUP BY 1"
	return r.cells(ctx, sql, tally.NormBins.Len(), tally.One)
}

// pairs selects each person's different pairs of group g and value v.
func (r *reader) pairs() string {
	from := r.among(keysOf(r.groups))
	sql := selectFrom(from.sql, r.person, from.place()+" AS g", "v")
	if r.person != "" {
		sql += clause("GROUP BY", "p", from.by, "v")
	}
	return sql
}

func (r *reader) Variety(ctx context.Context) ([]int64, error) {
	if r.person == "" {
		return r.normBins(ctx, selectFrom(r.pairs(), r.Double(1)+" AS norm"))
	}
	return r.normBins(ctx, selectFrom(r.pairs(), r.asDouble("count(*)")+" AS norm")+" GROUP BY p")
}

func (r *reader) Distinct(ctx context.Context, limit int) ([]int64, error) {
	if limit == math.MaxInt || r.person == "" && limit > 0 {
		err := r.need(ctx, survey{plan.Distinct, 1})
		return mapped(r.groups, func(g group) int64 { return g.distinct * tally.One }), err
	}
	if limit <= 0 {
		return make([]int64, len(r.groups)), nil
	}
	// With the id in the hash, people favour different values. A row's number depends on other rows.
	id := "p"
	if r.source.schema.Person == "" {
		id = ""
	}
	placed := selectFrom(r.pairs(), "g", "v", placeBy("p", list(r.hash(id, "g", "v"), "g", "v"))+" AS i")
	return r.cells(ctx, selectFrom(placed, "g", countDistinct("v"))+fmt.Sprintf(" WHERE i <= %d GROUP BY g", limit), len(r.groups), tally.One)
}

// Keys sifts the candidates as they arrive. To cut their list short in the engine
// would let one person decide whether another's group is in it.
func (r *reader) Keys(ctx context.Context, limit, minPeople int, sift tally.Sift) ([]tally.Weighted, error) {
	if r.groups, r.known = nil, (survey{}); limit <= 0 {
		return nil, nil
	}
	from := r.all()
	if r.domain != nil {
		from.sql = r.among(r.domain).sql
	}
	sql, weight := from.sql, fmt.Sprintf("count(*) * %d", tally.One)
	if r.person != "" {
		share := r.whole(fmt.Sprintf("%s / sqrt(%s)", r.Double(tally.One), r.asDouble(fmt.Sprintf("least(count(*) OVER (PARTITION BY p), %d)", limit))))
		sql = selectFrom(sql, from.by, placeBy("p", list(from.by, "p"))+" AS i", share+" AS share") + clause("GROUP BY", "p", from.by)
		sql, weight = selectFrom(sql, "s.*")+fmt.Sprintf(" WHERE i <= %d", limit), "sum(share)"
	}
	sql = selectFrom(sql, from.by, weight) + clause("GROUP BY", from.by) + fmt.Sprintf(" HAVING count(*) >= %d", max(minPeople, 1))
	var found []tally.Weighted
	var total int64
	dest, readKey := r.keyScanner()
	err := r.query(ctx, sql, append(dest, &total), func() error {
		reported, ok := sift(total)
		if !ok {
			return nil
		}
		key, err := readKey()
		found = append(found, tally.Weighted{Key: key, Weight: reported})
		return err
	})
	if err != nil {
		return nil, err
	}
	r.groups = mapped(found, func(w tally.Weighted) group { return group{Headcount: tally.Headcount{Key: w.Key}} })
	return found, nil
}
