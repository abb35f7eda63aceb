// Package conn reaches one table in PostgreSQL or Trino. Start at [Open].
package conn

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
)

const (
	connectTime = 10 * time.Second
	queryTime   = 2 * time.Minute
	// maxQueries bounds the load that a node puts on its database.
	maxQueries = 8
)

// A Conn runs read-only statements. It is safe for concurrent use.
type Conn struct {
	db       *sql.DB
	relation sqlgen.Relation
}

// Open connects, and reads the columns of the table that the URL's `table` option names.
func Open(ctx context.Context, source string) (*Conn, error) {
	u, err := parse(source)
	if err != nil {
		return nil, err
	}
	table := u.Query().Get("table")
	if table == "" {
		return nil, errors.New("the URL names no table; add ?table=NAME")
	}
	db, dialect, err := Connect(source, false)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxQueries)
	db.SetMaxIdleConns(maxQueries)
	c := &Conn{db: db, relation: sqlgen.Relation{Dialect: dialect, Name: strings.Split(table, ".")}}
	if dialect == sqlgen.Trino {
		err = c.describeTrino(ctx, strings.FieldsFunc(u.Path, func(r rune) bool { return r == '/' }))
	} else {
		err = c.describePostgres(ctx)
	}
	if err == nil && c.relation.Columns == nil {
		err = fmt.Errorf("there is no table %q that this user may read; check its name and letter case, and write another schema's as SCHEMA.TABLE", table)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return c, nil
}

func (c *Conn) describePostgres(ctx context.Context) error {
	var quoted []string
	for _, part := range c.relation.Name {
		quoted = append(quoted, c.relation.Dialect.Quote(part))
	}
	// A domain reads as the type under it, and an enum as text.
	return c.describe(ctx, sqlgen.Statement{Args: []any{strings.Join(quoted, ".")}, SQL: `
		select a.attname, case t.typtype when 'e' then 'enum' when 'd' then format_type(t.typbasetype, t.typtypmod) else format_type(a.atttypid, a.atttypmod) end
		from pg_attribute a join pg_type t on t.oid = a.atttypid
		where a.attrelid = to_regclass($1) and a.attnum > 0 and not a.attisdropped and has_column_privilege(a.attrelid, a.attnum, 'select')
		order by a.attnum`})
}

func (c *Conn) describeTrino(ctx context.Context, path []string) error {
	missing := 3 - len(c.relation.Name)
	if missing < 0 || missing > len(path) {
		return errors.New("the URL does not say where the table is; write trino://HOST:PORT/CATALOG/SCHEMA?table=T, or ?table=CATALOG.SCHEMA.T")
	}
	name := slices.Concat(path[:missing], c.relation.Name)
	c.relation.Name = name
	return c.describe(ctx, sqlgen.Statement{
		SQL: "select column_name, data_type from " + c.relation.Dialect.Quote(name[0]) +
			".information_schema.columns where table_schema = ? and table_name = ? order by ordinal_position",
		Args: []any{strings.ToLower(name[1]), strings.ToLower(name[2])},
	})
}

func (c *Conn) describe(ctx context.Context, statement sqlgen.Statement) error {
	return c.Query(ctx, statement, func(scan func(...any) error) error {
		var column sqlgen.Column
		err := scan(&column.Name, &column.Type)
		c.relation.Columns = append(c.relation.Columns, column)
		return err
	})
}

// Relation describes the table.
func (c *Conn) Relation() sqlgen.Relation { return c.relation }

// Query runs a statement for at most two minutes, and calls each for every row.
// Ending ctx cancels it in the engine. The error may quote data: it is not for a caller.
func (c *Conn) Query(ctx context.Context, statement sqlgen.Statement, each func(scan func(dest ...any) error) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTime)
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
	}()
	rows, err := c.db.QueryContext(ctx, statement.SQL, statement.Args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows.Scan); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Close closes the connections.
func (c *Conn) Close() error { return c.db.Close() }
