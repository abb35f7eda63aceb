package server

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/ledger"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/release"
	"github.com/liop/liop/shared/internal/sandbox"
	"github.com/liop/liop/shared/internal/state"
	"github.com/liop/liop/shared/protocol"
)

// fewestPeople is the size below which a private table's answers are mostly noise.
const fewestPeople = 1000

// A guard stands between the rows of a private or exact table and its programs.
type guard struct {
	schema  *plan.Schema
	table   *release.Table
	account *ledger.Account // nil under exact
	// undecided refuses every call to a small table, until its owner names a policy.
	undecided error
}

// loadGuarded makes a version whose engine holds no rows.
func (d *Dataset) loadGuarded(ctx context.Context, from *origin, v *version) (err error) {
	g := &guard{}
	v.guard = g
	if d.options.policy() == Private {
		db, err := d.server.ledgerDB()
		if err != nil {
			return err
		}
		g.account, err = ledger.Open(ctx, db, ledger.Identity{Name: d.name, Fingerprint: from.fingerprint(), Budget: d.options.Budget})
		if err != nil {
			return err
		}
		v.id = g.account.Snapshot()
	}
	if g.schema, err = d.freeze(ctx, from, g.account); err != nil {
		return err
	}
	if v.image, err = d.server.opaqueImage(ctx); err != nil {
		return err
	}
	g.table = release.Over(from.source(g.schema), g.schema,
		release.Options{Exact: g.account == nil, MinGroup: d.options.MinGroup, Ledger: g.account})
	v.fields = d.describeShapes("", g.schema.Columns)

	first := d.current.Load() == nil
	if first {
		d.reportRoles(g.schema)
	}
	if g.account == nil {
		return nil
	}
	// The noisy number of people decides, so that the refusal tells nothing more than it does.
	terms, err := g.table.Terms(ctx)
	if err != nil {
		return err
	}
	spent, total := g.account.Balance()
	if d.options.Policy == "" && terms.People < fewestPeople {
		g.undecided = d.askForPolicy()
		d.server.log.Warn(g.undecided.Error())
	} else if first {
		d.server.log.Info(fmt.Sprintf("counts are within %.0f, and groups of under about %.0f people are withheld", terms.Margin, terms.SmallestGroup),
			"table", d.name, "spent", spent, "budget", total)
	}
	return nil
}

func (d *Dataset) askForPolicy() error {
	anything := "open"
	if d.options.Freshness != 0 {
		anything = "exact --min-group 1" // a database's rows stay there
	}
	return protocol.Refuse(protocol.ErrUnavailable, "the table %s has under about %d people, so private answers would be mostly noise, "+
		"and nothing is released until its owner restarts it with a policy. "+
		"If it is about nobody: `liop serve %[3]s --policy %[4]s`. "+
		"For true aggregates, to callers who are trusted: `liop serve %[3]s --policy exact`. "+
		"For noisy ones all the same: `liop serve %[3]s --policy private`",
		d.name, fewestPeople, shellWord(d.options.Source), anything)
}

var plainWord = regexp.MustCompile(`^\w[\w.-]*$`)

// shellWord quotes a word of a command that the owner may paste.
func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// A report is what a call to a guarded table says beside its result.
type report struct {
	accuracy, budget json.RawMessage
	// cost is in ρ, for the audit log.
	cost float64
}

// run gives a job the schema and a session to ask, and ends the session whatever the job does.
func (g *guard) run(ctx context.Context, image *sandbox.Image, job sandbox.Job, firstLine int) (out sandbox.Output, r report, err error) {
	if g.undecided != nil {
		return out, r, g.undecided
	}
	session := g.table.Begin()
	session.LineOffset = firstLine - 1
	defer func() {
		var failure error
		if r.accuracy, r.budget, failure = session.End(); failure != nil {
			out, r, err = sandbox.Output{}, report{}, failure
		}
		r.cost = session.Spent()
	}()
	job.Schema, job.Oracle = g.schema, session
	out, err = image.Run(ctx, job)
	return out, r, err
}

// balance is zero for a table with no budget.
func (v *version) balance() (spent, total float64) {
	if v.guard == nil || v.guard.account == nil {
		return 0, 0
	}
	return v.guard.account.Balance()
}

// after adds to a refusal what the call had spent by then.
func (r report) after(err error) error {
	refusal, ok := errors.AsType[*protocol.Refusal](err)
	if !ok || r.budget == nil {
		return err
	}
	told := *refusal
	told.Message += "\nBudget: " + string(r.budget)
	return &told
}

// opaqueImage returns the engine that all guarded tables share, since it holds nothing of any.
func (s *Server) opaqueImage(ctx context.Context) (image *sandbox.Image, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.opaque == nil {
		s.opaque, err = s.pool.LoadOpaque(ctx)
	}
	return s.opaque, err
}

// ledgerDB opens the state for the first private table, so that a server with none writes no file.
func (s *Server) ledgerDB() (db *sql.DB, err error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	switch {
	case s.ledgers != nil:
	case s.throwaway:
		s.ledgers, err = state.Memory()
	case s.store != nil:
		s.ledgers, err = state.Open(s.store.Home())
	default:
		var home string
		if home, err = identity.Home(); err == nil {
			s.ledgers, err = state.Open(home)
		}
		if err == nil {
			s.auditor.moveTo(home)
		}
	}
	return s.ledgers, err
}

// closeShared frees what the guarded tables shared.
func (s *Server) closeShared() error {
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.opaque != nil {
		s.opaque.Close()
	}
	if s.ledgers != nil {
		return s.ledgers.Close()
	}
	return nil
}
