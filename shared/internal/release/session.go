package release

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/liop/liop/shared/internal/noise"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/tally"
	"github.com/liop/liop/shared/protocol"
)

const (
	// maxScans and maxWork bound one call. Work is estimated from plans and the number of people.
	maxScans = 2000
	maxWork  = 60 * time.Second
	// A scan whose time a row can steer by more than steerableFrom waits a random
	// time of up to delayFactor times that.
	steerableFrom = 20 * time.Microsecond
	delayFactor   = 1000
)

// A Session is the [plan.Oracle] of one call. It serves one goroutine.
type Session struct {
	// LineOffset is added to the line of each query in the report of [Session.End].
	LineOffset int

	table *Table
	terms Terms
	noise *noise.Source

	asked   map[question][]asked
	answers map[answerKey]*answer
	records map[[32]byte]record
	// fresh holds the records that the ledger does not have yet.
	fresh map[[32]byte][]byte
	// ranked holds the readers that an exact table keeps open for further places.
	ranked []*ranker

	// derived builds the queries that mechanisms ask of themselves, and adopt copies an expression into it.
	derived *plan.Builder
	adopt   func(*plan.Expr) *plan.Expr

	spent  float64
	scans  int
	work   time.Duration
	report report
}

// A question, with its view's expressions, recognises a repeated query without hashing it.
type question struct {
	measure       plan.Measure
	people, open  bool
	where, value  *plan.Expr
	domain        *[]prim.Value
	groups, loops int
}

type asked struct {
	exprs  []*plan.Expr
	answer *answer
}

type answerKey struct {
	measure plan.Measure
	digest  [32]byte
}

// An answer is all that a view releases for one measure.
type answer struct {
	keys [][]prim.Value
	// read gives a group's result. Only a Rank uses the place.
	read func(ctx context.Context, group, place int) (result, error)
	// results is what read gives, for a measure that needs no place.
	results []result
	// caveats hold for the whole answer, and kind is its name in the report.
	caveats caveat
	kind    string
	// norm is the noise of a private Count, in σ.
	norm  float64
	index map[[plan.MaxKeys]prim.Key]int
}

// A result is one group's aggregate, and what the report says of it.
type result struct {
	value prim.Value
	first uint64
	// margin covers 95% of the noise, and meanMargin that of a sum over its count.
	margin, meanMargin float64
	// bounds is what a sum's values were clamped to, if the code did not imply it.
	bounds  tally.Range
	caveats caveat
}

var withheld = result{value: prim.OfNumber(math.NaN()), caveats: isWithheld}

func listed(keys [][]prim.Value, results []result) *answer {
	return &answer{keys: keys, results: results, read: func(_ context.Context, group, _ int) (result, error) {
		return results[group], nil
	}}
}

func indexKey(key []prim.Value) (index [plan.MaxKeys]prim.Key) {
	for i, v := range key[:min(len(key), plan.MaxKeys)] {
		index[i] = v.Key()
	}
	return index
}

// find returns the place of a key among the answer's groups.
func (a *answer) find(key []prim.Value) (int, bool) {
	if a.index == nil {
		a.index = make(map[[plan.MaxKeys]prim.Key]int, len(a.keys))
		for i, key := range slices.Backward(a.keys) {
			a.index[indexKey(key)] = i
		}
	}
	at, ok := a.index[indexKey(key)]
	return at, ok
}

// Begin starts a call.
func (t *Table) Begin() *Session {
	return &Session{table: t, asked: map[question][]asked{}, answers: map[answerKey]*answer{}}
}

// Measure checks a query, and then recalls its answer, or pays for it and scans.
func (s *Session) Measure(ctx context.Context, q plan.Query) ([]plan.Group, error) {
	a, err := s.repeat(ctx, q)
	if err != nil {
		return nil, err
	}
	from, to := 0, len(a.keys)
	if q.Only != nil && len(q.Keys) > 0 {
		if at, ok := a.find(q.Only); ok {
			from, to = at, at+1
		} else {
			to = 0
		}
	}
	if a.kind == "" {
		a.kind = kindOf(q)
	}
	line := s.report.line(q.Line, a.kind)
	line.caveats |= a.caveats
	groups := make([]plan.Group, 0, to-from)
	for group := from; group < to; group++ {
		r, err := a.read(ctx, group, q.Place)
		if err != nil {
			return nil, err
		}
		line.add(r)
		groups = append(groups, plan.Group{Key: a.keys[group], Value: r.value, Withheld: r.caveats&isWithheld != 0, First: r.first})
	}
	return groups, nil
}

// repeat is answer, but quick for the very expressions of an earlier query.
func (s *Session) repeat(ctx context.Context, q plan.Query) (*answer, error) {
	key := question{q.Measure, q.People, q.Domain == nil, q.Where, q.Value, nil, len(q.Domain), len(q.Loops)}
	if len(q.Domain) > 0 {
		key.domain = &q.Domain[0]
	}
	exprs := q.Exprs()
	for _, earlier := range s.asked[key] {
		if q.Place >= 0 && slices.Equal(earlier.exprs, exprs) {
			return earlier.answer, nil
		}
	}
	a, err := s.answer(ctx, q)
	if err == nil {
		s.asked[key] = append(s.asked[key], asked{exprs, a})
	}
	return a, err
}

// answer is the way in for every query, also those that a mechanism derives.
func (s *Session) answer(ctx context.Context, q plan.Query) (a *answer, err error) {
	defer plan.Catch(&err)
	cost, err := plan.Check(q)
	if err != nil {
		return nil, err
	}
	for q.Measure == plan.Sum && q.Value.IsCall("Number") && len(q.Value.Args) == 1 {
		q.Value = q.Value.Args[0]
	}
	key := answerKey{q.Measure, q.Digest(q.Value)}
	if known, ok := s.answers[key]; ok {
		return known, nil
	}
	if s.terms == (Terms{}) {
		terms, err := s.table.Terms(ctx)
		if err != nil {
			return nil, err
		}
		s.terms = terms
	}
	m := &measurement{Session: s, query: q, asAsked: q.View, cost: cost, digest: key.digest}
	defer m.close()
	if s.table.options.Exact {
		a, err = m.exact(ctx)
	} else {
		a, err = m.private(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.answers[key] = a
	return a, nil
}

// End makes what was released durable, and returns the call's report. Either part
// is nil if there is nothing to say. Nothing may leave the node before it returns.
func (s *Session) End() (accuracy, budget json.RawMessage, err error) {
	for _, r := range s.ranked {
		r.close()
	}
	s.ranked = nil
	if len(s.fresh) > 0 {
		// A cancelled call has paid too, so its records are kept all the same.
		if err := s.table.options.Ledger.Remember(context.Background(), s.fresh); err != nil {
			return nil, nil, err
		}
		s.fresh = map[[32]byte][]byte{}
	}
	if account := s.table.options.Ledger; account != nil && !s.table.options.Exact && len(s.asked)+len(s.records) > 0 {
		spent, total := account.Balance()
		budget = budgetReport(s.spent, spent, total)
	}
	return s.report.render(s.LineOffset, s.table.options), budget, nil
}

// A measurement works out one answer. It scans when it first needs the rows, if ever.
type measurement struct {
	*Session
	query  plan.Query
	cost   plan.Cost
	digest [32]byte
	form   scan.Form
	reader tally.Reader
	// asAsked is the query's view before narrow.
	asAsked plan.View
	// firstRows says that a person counts for one row, and single for one entry.
	firstRows, single bool
}

// narrow makes released keys the domain of the view.
func (m *measurement) narrow(keys [][]prim.Value) {
	m.close()
	m.query.Domain = append([][]prim.Value{}, keys...)
	m.digest = m.query.Digest(m.query.Value)
}

func (m *measurement) close() {
	if m.reader != nil {
		m.reader.Close()
		m.reader = nil
	}
}

// admit counts a scan against the call's limits, and returns how long it may have to wait.
func (m *measurement) admit() (delay time.Duration, err error) {
	if steerable := time.Duration(m.cost.Steerable); steerable > steerableFrom && !m.table.options.Exact {
		delay = delayFactor * steerable
	}
	m.scans++
	m.work += delay + time.Duration(m.cost.PerRow)*time.Duration(m.terms.People)
	if m.scans > maxScans || m.work > maxWork {
		return 0, protocol.Refuse(protocol.ErrLimit, "the program goes over the rows too often, or does too much with each; "+
			"group by a key instead of filtering for each value, or split it into several calls")
	}
	return delay, nil
}

// open scans, unless the measurement has. It runs pay once the scan is within the limits.
func (m *measurement) open(ctx context.Context, pay func() error) error {
	if m.reader != nil {
		return pay()
	}
	delay, err := m.admit()
	if err != nil {
		return err
	}
	if err := pay(); err != nil {
		return err
	}
	if delay > 0 {
		select {
		case <-time.After(time.Duration(m.random().Below(uint64(delay)))): //nolint:gosec // under a second
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	view, value := m.query.View, m.query.Value
	view.People = view.People || m.firstRows
	if m.form == scan.None {
		value = nil
	}
	m.reader, err = m.table.source.Open(ctx, view, value, m.form)
	return err
}

func (s *Session) random() *noise.Source {
	if s.noise == nil {
		s.noise = s.table.newNoise()
	}
	return s.noise
}

// hasOpenKeys reports whether the rows decide which groups the view has.
func hasOpenKeys(view plan.View) bool { return len(view.Keys) > 0 && view.Domain == nil }

// publicKeys returns the groups of a view whose keys are not open.
func publicKeys(view plan.View) [][]prim.Value {
	if view.Domain == nil {
		return [][]prim.Value{{}}
	}
	return view.Domain
}

func compareKeys(a, b []prim.Value) int { return slices.CompareFunc(a, b, prim.Compare) }

var errNoLedger = errors.New("release: a private table needs a ledger")

// Spent returns the ρ that the session has been charged.
func (s *Session) Spent() float64 { return s.spent }
