package scan

import (
	"cmp"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/collation"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

// A sorting is an Order without its place. All its places share one sort.
type sorting struct {
	count, key *plan.Expr
	variable   int
	by         string
	descending bool
}

func (c *compiler) order(e *plan.Expr, in *binding) *term {
	place := c.term(e.Args[2], in)
	s := sorting{e.Args[0], e.Args[1], e.Var, e.Name, e.Slot == 1}
	for in.outer != nil && !s.count.Uses(in.variable) && (in.variable == s.variable || !s.key.Uses(in.variable)) {
		in = in.outer
	}
	if in.sorts == nil {
		in.sorts = map[sorting]*node{}
	}
	if in.sorts[s] == nil {
		in.sorts[s] = c.sort(s, in)
	}
	sorted := in.sorts[s]
	lane := &node{scope: sorted.scope, args: []*node{sorted}, run: func(_ *machine, out *vector, _ []*vector, _ int) { copy(out.code, everyLane) }}
	turn := compute(prim.Number, nil, lane, place.flat())
	turn.run = func(m *machine, out *vector, in []*vector, n int) {
		turns := m.of(sorted).code
		for i, lane := range in[0].code[:n] {
			out.num[i] = -1
			if at := within(turns[lane], turns[lane+1], in[1], i); at != nowhere {
				out.num[i] = float64(turns[at])
			}
		}
	}
	return computed(turn)
}

// sort returns a node whose vector has, for n lanes, n+1 offsets into itself, and then each lane's turns in order.
func (c *compiler) sort(s sorting, in *binding) *node {
	l := c.loop(c.home(in, s.count, s.key), s.count, in)
	key := c.term(s.key, l.bind(s.variable, in))
	if s.by == plan.ByNumber {
		key = c.toNumber(key)
	} else if key.typ != prim.Text {
		key = c.call("String", builtin("String", 1), key)
	}
	keys, compare := l.lift(key.flat()), s.comparison()
	return &node{scope: l.outer, args: l.needs(keys), run: func(m *machine, out *vector, _ []*vector, n int) {
		turns := sized(out.code, n+1)
		turns[0] = uint32(n + 1)
		for i, count := range m.of(l.count).num[:n] {
			turns[i+1] = turns[i] + uint32(l.turns(m, count))
		}
		var list []sortKey
		parents, values := m.of(l.parent).code, m.of(keys)
		l.each(m, n, func(n int) {
			for i, parent := range parents[:n] {
				item := sortKey{num: values.num[i], turn: uint32(len(list))}
				if values.hasText() {
					item.str = values.str[i]
				}
				if list = append(list, item); item.turn+1 == turns[parent+1]-turns[parent] {
					slices.SortStableFunc(list, compare)
					for _, item := range list {
						turns = append(turns, item.turn)
					}
					list = list[:0]
				}
			}
		})
		out.code = turns
	}}
}

type sortKey struct {
	str  string
	num  float64
	turn uint32
}

func (s sorting) comparison() func(a, b sortKey) int {
	sign := 1
	if s.descending {
		sign = -1
	}
	switch s.by {
	case plan.ByText:
		return func(a, b sortKey) int { return sign * prim.CompareText(a.str, b.str) }
	case plan.ByLocale:
		return func(a, b sortKey) int { return sign * collation.Compare(a.str, b.str, 0) }
	}
	return func(a, b sortKey) int {
		if math.IsNaN(a.num) || math.IsNaN(b.num) {
			return cmp.Compare(b.num, a.num) // NaN comes last in both directions
		}
		return sign * cmp.Compare(a.num, b.num)
	}
}
