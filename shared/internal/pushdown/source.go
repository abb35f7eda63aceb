// Package pushdown answers package tally's requests inside PostgreSQL or Trino.
// Start at [NewSource].
//
// Each person is totalled and clipped in the engine, within one statement, so a
// request keeps its bounds even while the rows change. Only aggregates come back.
package pushdown

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/trinodb/trino-go-client/trino"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/tally"
	"github.com/liop/liop/shared/protocol"
)

// A Querier runs a statement, and calls each for every row.
type Querier interface {
	Query(ctx context.Context, statement sqlgen.Statement, each func(scan func(dest ...any) error) error) error
}

// A Source is a [tally.Source] over a table in an engine.
type Source struct {
	// UniquePerson says that constraints keep the person column unique and not NULL,
	// which spares grouping by it. Privacy rests on that being true. Set it before use.
	UniquePerson bool

	db       Querier
	relation sqlgen.Relation
	schema   *plan.Schema
	log      *slog.Logger
}

// NewSource returns a source over a relation. The log, which may be nil, gets the code of each failure.
func NewSource(db Querier, relation sqlgen.Relation, schema *plan.Schema, log *slog.Logger) *Source {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &Source{db: db, relation: relation, schema: schema, log: log}
}

// Open writes the view as SQL, or refuses it. It runs nothing.
func (s *Source) Open(_ context.Context, view plan.View, value *plan.Expr, as scan.Form) (tally.Reader, error) {
	entries, err := s.relation.Entries(s.schema, view, value, as)
	if err != nil {
		return nil, err
	}
	r := &reader{source: s, dialect: dialect{s.relation.Dialect}, entries: entries, person: entries.Person, domain: view.Domain}
	if s.UniquePerson && len(view.Loops) == 0 {
		r.person = ""
	}
	if len(view.Keys) == 0 && view.Domain == nil {
		r.domain = [][]prim.Value{{}}
	}
	r.groups = groupsOf(r.domain)
	return r, nil
}

// A statement stays below what PostgreSQL can bind and Trino will parse.
const maxArgs, maxBytes = 60_000, 900_000

var (
	errFailed  = protocol.Refuse(protocol.ErrUnavailable, "the table's database could not answer; try again later, or tell the node's owner")
	errTooSlow = protocol.Refuse(protocol.ErrLimit, "the table's database took too long; ask about fewer rows, or do less with each")
	errGroups  = protocol.Refuse(protocol.ErrLimit, "there are too many groups for a table in a database; ask for coarser groups")
)

// query scans each row of a statement into dest, and then calls each.
func (r *reader) query(ctx context.Context, sql string, dest []any, each func() error) error {
	statement := r.entries.Statement(sql)
	size := len(statement.SQL)
	for _, arg := range statement.Args {
		if text, ok := arg.(string); ok {
			size += len(text)
		}
	}
	if len(statement.Args) > maxArgs || size > maxBytes {
		return errGroups
	}
	err := r.source.db.Query(ctx, statement, func(scan func(...any) error) error {
		if err := scan(dest...); err != nil {
			return err
		}
		return each()
	})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errGroups):
		return errGroups
	}
	code := codeOf(err)
	r.source.log.WarnContext(ctx, "a statement failed", "engine", r.String(), "code", code)
	if errors.Is(err, context.DeadlineExceeded) || code == "57014" || code == "EXCEEDED_TIME_LIMIT" {
		return errTooSlow
	}
	return errFailed
}

// codeOf names an error without its text, which may quote a row.
func codeOf(err error) string {
	var postgres interface{ SQLState() string }
	if errors.As(err, &postgres) {
		return postgres.SQLState()
	}
	if failure, ok := errors.AsType[*trino.ErrTrino](err); ok {
		return failure.ErrorName
	}
	return fmt.Sprintf("%T", err)
}
