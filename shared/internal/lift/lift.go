// Package lift turns ordinary JavaScript over rows into plans. Start at [Prepare]
// and [Session.Serve].
//
// The program runs in QuickJS, where env.records is a view with no rows in it.
// When the program loops over a view, the engine sends the loop's captured
// values here. The loop's body then runs once, symbolically, for an unknown row:
//
//	eval, exec   interpret the syntax tree, with both sides of each branch
//	each         runs a body over a list, as a plan's loop if its length is unknown
//	rowLoop      records what a body does to anything older than the loop, as effects
//	settle       asks for those effects as aggregates, and applies the released numbers
//
// Nothing here sees a row, so a fault can give a wrong answer and never a leak.
// Whatever cannot be honoured exactly is refused.
package lift

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

const (
	// maxSteps bounds the lifter's work, and with it its memory, in one call: about a second.
	maxSteps = 3_000_000
	// objectSteps makes an object, at about 300 bytes, count for its memory.
	objectSteps = 16
	maxCalls    = 64
	// maxPath bounds how deeply conditions nest, and with it the lifter's own recursion.
	maxPath = 1000
	// maxRequest bounds what a loop captures, as JSON.
	maxRequest = 4 << 20
)

// A Session lifts the loops of one run of a program.
type Session struct {
	program *Program
	schema  *plan.Schema
	oracle  plan.Oracle
	now     time.Time
	b       *plan.Builder

	// views are the objects that the engine holds only by number. The first is env.records.
	views       []*object
	viewNumbers map[*object]int
	// poisons are the refusals behind the values that the engine holds but may not use.
	poisons []*protocol.Refusal
	// released remembers the groups found so far, so that related questions share a measurement.
	released releasedKeys
	// bounds gives, for the length of a filtered list, the length of the list that it came from.
	bounds map[*plan.Expr]*plan.Expr
	holes  []hole
	// changedLists are the columns whose lists a loop has sorted or shortened in place, which no later loop could see.
	changedLists []*plan.Shape

	clock, variables, steps, ranks int
	undefined                      *plan.Expr
}

// Start begins a run whose questions go to oracle.
func (p *Program) Start(oracle plan.Oracle, now time.Time) *Session {
	s := &Session{program: p, schema: p.schema, oracle: oracle, now: now, b: plan.NewBuilder(p.schema), variables: firstVariable}
	s.undefined, s.bounds = s.b.Const(prim.UndefinedValue), map[*plan.Expr]*plan.Expr{}
	row := s.newVariable()
	s.views = []*object{{class: arrayClass, tail: []*segment{{row: row, where: s.b.True, safe: s.b.True, elem: s.b.Row(row)}}}}
	s.viewNumbers = map[*object]int{s.views[0]: 0}
	return s
}

// firstVariable leaves the small numbers to normalized plans.
const firstVariable = 100

func (s *Session) newVariable() int {
	s.variables++
	return s.variables
}

// tick orders the births of slots and objects against the starts of branches and loops.
func (s *Session) tick() int {
	s.clock++
	return s.clock
}

// A machine serves one request of the engine.
type machine struct {
	*Session
	ctx context.Context
	// began is the clock at the request's start. Anything older is a copy that the engine does not share.
	began int
	// at is the node being run, and line the engine's line, for when there is none.
	at    file.Idx
	line  int
	calls int

	// path holds the conditions under which the current code runs.
	path []*plan.Expr
	// loops are the open loops within the row, outermost first.
	loops []*listLoop
	rows  *rowLoop
	// thrown holds whether JavaScript would have thrown on this row.
	thrown *slot
	trail  []change
	undo   []func()
}

// Serve answers one request from js/views.js, made on a line of the program.
// Its error is the oracle's, or a refusal.
func (s *Session) Serve(ctx context.Context, text string, line int) (reply string, err error) {
	m := &machine{Session: s, ctx: ctx, began: s.tick(), line: line}
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case *protocol.Refusal:
			err = failure.At(cmp.Or(failure.Line, m.currentLine()))
		case runtime.Error: // the engine is not trusted to send what views.js would
			err = protocol.Refuse(protocol.ErrNotLifted, "this use of the rows is not supported (%v); write it as a plain loop that adds to totals", failure).At(m.currentLine())
		case error:
			err = failure
		default:
			panic(failure)
		}
	}()
	request := m.decode(text)
	return m.encode(request, m.serve(request)), nil
}

func (m *machine) serve(r *request) value {
	switch r.op {
	case "get":
		return m.get(r.args[0], m.primitive(r.args[1]))
	case "method":
		return m.callMethod(r.args[0], r.name, r.args[1:])
	case "builtin":
		return m.call(builtin(r.name), nil, r.args)
	case "array":
		return m.newArrayOf(r.args)
	case "loop":
		m.runSite(r.args[0].(*closure), r.args[1])
		return m.undefined
	case "show":
		if p, ok := r.args[0].(*poison); ok {
			panic(p.why)
		}
		m.refuseToShow(r.args[0].(*object))
	case "range":
		refuse(positional)
	}
	panic(refusal(protocol.ErrNotLifted, "a list of rows is used where it cannot be (%.60s); use filter, map, flatMap, reduce, sort, new Set or for...of on it", r.name))
}

func (m *machine) currentLine() int {
	if m.at != 0 {
		return m.program.tree.Line(m.at)
	}
	if statements := m.program.tree.Body.List; m.line == 0 { // the result is being encoded
		return m.program.tree.Line(statements[len(statements)-1].Idx0())
	}
	return m.line
}

// step accounts for one unit of work at a node.
func (m *machine) step(node ast.Node) {
	if node != nil {
		m.at = node.Idx0()
	}
	if m.steps++; m.steps > maxSteps {
		panic(errTooLarge)
	}
	if m.ctx.Err() != nil {
		panic(fmt.Errorf("lifting: %w", context.Cause(m.ctx)))
	}
}

var errTooLarge = refusal(protocol.ErrLimit, "the work on each row, or what it refers to, is too large; move what does not depend on the row out of the loop")

func refusal(reason protocol.Reason, format string, args ...any) *protocol.Refusal {
	return protocol.Refuse(reason, format, args...)
}

// refuse stops the call. Its message gives the cause, and a rewrite that lifts.
func refuse(format string, args ...any) { panic(refusal(protocol.ErrNotLifted, format, args...)) }

// The refusals that many places share.
const (
	oneRow = "a single row cannot be read, because this table gives only aggregates; " +
		"use rows.filter(test).length, a sum, Math.max(...rows.map(r => r.x)), or sort a mapped column and index it"
	carried = "a value is carried from one row to the next, so the result would depend on their order; " +
		"only add to totals, take a min or max, or push, and work out the rest after the loop " +
		"(for a variance, get the mean first and then sum (x - mean) ** 2)"
	positional = "the result depends on a row's position, which this table does not reveal; " +
		"for a quantile, sort a mapped column and index it, and for a share of the top, slice it and sum"
	changesRow = "rows cannot be changed; make new ones with rows.map(r => ({ ...r, x: ... }))"
)
