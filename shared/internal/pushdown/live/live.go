// Package live learns, at start-up, what a node must know of a table in a database.
// Start at [Survey].
package live

import (
	"context"
	"fmt"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/pushdown/conn"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/table"
)

// sampleRows is enough to tell what a column holds.
const sampleRows = 2000

// A Table is what the public database.Table embeds. Its connection is reached
// through this package's functions, so that it is no part of the public API.
type Table struct {
	conn     *conn.Conn
	location string
}

// New returns a table, whose location holds no secret.
func New(c *conn.Conn, location string) Table { return Table{c, location} }

// String says where the table is, without any secret.
func (t Table) String() string { return t.location }

// Close closes the connections.
func (t Table) Close() error { return t.conn.Close() }

// Conn returns a table's connection.
func Conn(t Table) *conn.Conn { return t.conn }

// A Look is a table's columns, and some rows from which to tell their roles.
type Look struct {
	Shapes []*plan.Shape
	Sample *table.Table
	// Skipped are the columns of types that are not served.
	Skipped []string
}

// Survey reads the first rows of a table. They are the only ones that ever reach the node.
func Survey(ctx context.Context, t Table) (*Look, error) {
	relation, look, rows := t.conn.Relation(), &Look{}, table.NewBuilder()
	for _, column := range relation.Columns {
		if shape, ok := relation.Shape(column); ok {
			look.Shapes = append(look.Shapes, shape)
			rows.Column(column.Name)
		} else {
			look.Skipped = append(look.Skipped, column.Name+" "+column.Type)
		}
	}
	err := t.conn.Query(ctx, relation.Sample(relation.Columns, sampleRows), func(scan func(...any) error) error {
		var row string
		if err := scan(&row); err != nil {
			return err
		}
		return rows.AppendJSON([]byte(row))
	})
	if err == nil {
		look.Sample, err = rows.Table()
	}
	if err != nil {
		return nil, fmt.Errorf("reading its first rows: %w", err)
	}
	return look, nil
}

// Repeats reports whether two rows of the whole table have the same value in a column.
func Repeats(ctx context.Context, t Table, column string) (repeats bool, err error) {
	relation := t.conn.Relation()
	statement := fmt.Sprintf("select count(%s) > count(distinct %[1]s) from %s", relation.Dialect.Quote(column), relation.From())
	err = t.conn.Query(ctx, sqlgen.Statement{SQL: statement}, func(scan func(...any) error) error { return scan(&repeats) })
	return repeats, err
}

// Keys returns the columns that PostgreSQL itself keeps unique and not null. Trino promises none.
func Keys(ctx context.Context, t Table) (keys []string, err error) {
	relation := t.conn.Relation()
	if relation.Dialect != sqlgen.Postgres {
		return nil, nil
	}
	// An index does not cover the rows of a table that inherits from this one.
	err = t.conn.Query(ctx, sqlgen.Statement{Args: []any{relation.From()}, SQL: `
		select a.attname from pg_index i
		join pg_class c on c.oid = i.indrelid join pg_attribute a on a.attrelid = c.oid and a.attnum = i.indkey[0]
		where c.oid = to_regclass($1) and not c.relhassubclass and i.indisunique and i.indisvalid and i.indnkeyatts = 1 and i.indpred is null and a.attnotnull`},
		func(scan func(...any) error) error {
			keys = append(keys, "")
			return scan(&keys[len(keys)-1])
		})
	return keys, err
}
