package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

// The limits of a query. All are judged from the plan alone, so no row can decide a refusal.
const (
	MaxKeys      = 8
	MaxDomain    = 50_000
	MaxLoopDepth = 3
	// MaxTurns bounds a loop whose count is a constant, and the pieces of a split.
	MaxTurns = 256

	maxNodes = 5000
	// maxCopies bounds the entries, and so the memory, that a view makes of a row beyond the items that it has.
	maxCopies = 32
	// patternCost is the most that a byte of text costs for each byte of a pattern, with its repeats written out.
	patternCost = 15
	// maxCost is in nanoseconds for a usual row: one with lists of usualTurns and texts of usualText bytes.
	maxCost    = 200_000
	usualTurns = 4
	usualText  = 32
)

// A Cost estimates a query's work on one row, in nanoseconds.
type Cost struct {
	PerRow int
	// Steerable is the part that a program can make depend on what the row holds,
	// by choosing between short and long strings.
	Steerable int
}

// Check returns the cost of a query that is well formed, within the limits, and
// does nothing with an identifier but count it. Otherwise it refuses.
func Check(q Query) (cost Cost, err error) {
	defer Catch(&err)
	if q.Where == nil || q.Where.Type != prim.Bool || (q.Value == nil) != (q.Measure == Count) || q.Measure > Rank || q.Place < 0 || slices.Contains(q.Exprs(), nil) {
		refuse("the query is malformed")
	}
	if len(q.Keys) > MaxKeys || len(q.Domain) > MaxDomain {
		refuse("there are over %d levels of grouping or %d groups; ask for coarser groups", MaxKeys, MaxDomain)
	}
	for _, key := range q.Domain {
		if len(key) != len(q.Keys) {
			refuse("the query's domain does not fit its keys")
		}
	}
	for _, e := range q.Exprs() {
		checkIdentifier(cmp.Or(e.Misused, e.Identifier))
	}
	c := &checker{seen: map[visit]int{}, scopes: map[visit]*scope{}}
	scope := &scope{variable: RowVar, turns: 1}
	copies := 1
	for i, loop := range q.Loops {
		if loop.Var != i+1 {
			refuse("the query's loops are not numbered in order")
		}
		scope = c.loop(loop, scope)
		if loop.Count.Op != Length {
			copies *= scope.turns / scope.outer.turns
		}
	}
	if q.Only != nil && len(q.Only) != len(q.Keys) {
		refuse("the query's group does not fit its keys")
	}
	for _, e := range append([]*Expr{q.Where}, q.Keys...) {
		c.expr(scalar(e), scope)
	}
	if q.Value != nil {
		if checkIdentifier(q.Value.Misused); q.Measure != Distinct {
			checkIdentifier(q.Value.Identifier)
		}
		c.expr(scalar(q.Value), scope)
	}
	if copies > maxCopies {
		refuse("each row is counted over %d times; add up within the row first, or count by a key", maxCopies)
	}
	return c.cost, nil
}

func checkIdentifier(name string) {
	if name != "" {
		panic(IdentifierRefusal(name))
	}
}

// IdentifierRefusal explains the misuse of an identifier column.
func IdentifierRefusal(name string) *protocol.Refusal {
	return protocol.Refuse(protocol.ErrColumn, "%q is an identifier, so it can be counted and never shown or tested; "+
		"count it with new Set(rows.map(r => r[%[1]q])).size, or ask the table's owner to serve it with --expose", name)
}

type scope struct {
	variable     int
	states       []Carried
	depth, turns int
	// steered says that a program can choose, row by row, how many turns there are.
	steered bool
	outer   *scope
}

type visit struct {
	e  *Expr
	in *scope
	// variable is set in the key of a loop.
	variable int
}

type checker struct {
	seen   map[visit]int
	scopes map[visit]*scope
	cost   Cost
}

func (c *checker) loop(loop Loop, outer *scope) *scope {
	stateless := visit{loop.Count, outer, loop.Var}
	if known := c.scopes[stateless]; known != nil && loop.States == nil {
		return known
	}
	inner := &scope{variable: loop.Var, states: loop.States, depth: outer.depth + 1, turns: outer.turns * usualTurns, steered: outer.steered, outer: outer}
	switch count := loop.Count; {
	case count.Op == Const && count.Type == prim.Number && count.Value.Num >= 0 && count.Value.Num <= MaxTurns:
		inner.turns = outer.turns * max(1, int(count.Value.Num))
	case count.Op == Call && strings.HasSuffix(count.Name, ".splitCount"):
		if count.Args[0].Shape == nil {
			inner.turns = outer.turns * min(MaxTurns, 1+c.expr(count.Args[0], outer)/2)
		}
		inner.steered = inner.steered || count.Args[0].Shape == nil
	case count.Op != Length:
		refuse("a loop within a row must run over one of its lists, or at most %d times", MaxTurns)
	}
	if inner.depth > MaxLoopDepth {
		refuse("loops within a row nest over %d deep; do less with each row's lists", MaxLoopDepth)
	}
	if c.expr(loop.Count, outer); loop.States == nil {
		c.scopes[stateless] = inner
	}
	for _, state := range loop.States {
		c.expr(state.Init, outer)
		c.expr(state.Step, inner)
	}
	return inner
}

// expr charges for e in the innermost scope that it needs, and returns how long its text can usually be.
func (c *checker) expr(e *Expr, in *scope) (length int) {
	for in.outer != nil && !e.Uses(in.variable) {
		in = in.outer
	}
	if length, ok := c.seen[visit{e: e, in: in}]; ok {
		return length
	}
	work, longest, total := 1, 0, 0
	switch e.Op {
	case Hole:
		refuse("the query is not complete")
	case Row, Index, State:
		checkVariable(e, in)
		longest = prim.MaxText / 8
	case Fold:
		c.loop(e.Loop(), in)
		longest = prim.MaxText / 8
	case Order:
		// One sort serves every place, so it belongs to the scope that its count and key need.
		home := in
		for home.outer != nil && !e.Args[0].Uses(home.variable) && (home.variable == e.Var || !e.Args[1].Uses(home.variable)) {
			home = home.outer
		}
		c.expr(e.Args[1], c.loop(Loop{Var: e.Var, Count: e.Args[0]}, home))
		c.expr(e.Args[2], in)
		work = 50
	default:
		for _, arg := range e.Args {
			n := c.expr(arg, in)
			longest, total = max(longest, n), total+n
		}
	}
	if e.Op == Call {
		f := prim.Find(e.Name)
		if work = f.Cost + f.CostPerByte*total; total > 2*usualText {
			c.cost.Steerable += f.CostPerByte * total * in.turns
		}
		if strings.HasPrefix(e.Name, "regexp.") && len(e.Args) > 1 {
			worst := patternWork(e, max(usualText, c.expr(e.Args[0], in)))
			work, c.cost.Steerable = max(work, worst/16), c.cost.Steerable+worst*in.turns/4
		}
	}
	if c.cost.PerRow += work * in.turns; in.steered {
		c.cost.Steerable += work * in.turns
	}
	if len(c.seen) > maxNodes || c.cost.PerRow > maxCost {
		refuse("the work on each row is too large; split it into simpler questions")
	}
	length = min(textLength(e, longest, total), prim.MaxText)
	c.seen[visit{e: e, in: in}] = length
	return length
}

// patternWork bounds a regular expression's work on a text of that length.
func patternWork(e *Expr, length int) int {
	size := len(e.Args[1].Value.Str)
	for _, repeat := range repeats.FindAllStringSubmatch(e.Args[1].Value.Str, -1) {
		times, _ := strconv.Atoi(repeat[1]) // too large a number comes back as the largest
		size = min(size+min(times, 500)*2, 1000)
	}
	if e.Name != "regexp.test" && e.Name != "regexp.group" {
		length *= 1 + length/usualText // each match starts a new search
	}
	return patternCost * size * length
}

var repeats = regexp.MustCompile(`(\d+),?\}`)

func checkVariable(e *Expr, in *scope) {
	switch {
	case e.Var != in.variable || (e.Op == Row) != (in.outer == nil):
		refuse("the query reads a row or an item that is not its own")
	case e.Op == State && (e.Slot < 0 || e.Slot >= len(in.states) || (in.states[e.Slot].Init.Type|in.states[e.Slot].Step.Type)&^e.Type != 0):
		refuse("a loop's state does not have the type that it claims")
	}
}

func textLength(e *Expr, longest, total int) int {
	switch {
	case e.Type&prim.Text == 0:
		return 0
	case e.Op == Const:
		return len(e.Value.Str)
	case e.Shape != nil:
		return usualText
	case e.Op == Lookup:
		longest = len(e.Table.Otherwise.Str)
		for _, v := range e.Table.Values {
			longest = max(longest, len(v.Str))
		}
	case e.Op == Call && (e.Name == "string.repeat" || strings.Contains(e.Name, ".replace")):
		if last := e.Args[len(e.Args)-1]; last.Op == Const && last.Type == prim.Text && !strings.Contains(last.Value.Str, "$") {
			return longest * max(1, len(last.Value.Str))
		}
		return prim.MaxText
	case e.Op == Call && strings.HasPrefix(e.Name, "string.pad"):
		if len(e.Args) < 2 || e.Args[1].Op != Const || e.Args[1].Type != prim.Number || e.Args[1].Value.Num > usualText {
			return prim.MaxText
		}
		return max(usualText, longest*usualTurns)
	case e.Op == Call:
		return max(total, usualText)
	}
	return longest
}
