// Package enginetest gives tests the real PostgreSQL and Trino that scripts/engines starts. Start at [Each].
package enginetest

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/pushdown/conn"
	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
	"github.com/liop/liop/shared/table"
)

// An Engine is a database in which a test may make tables.
type Engine struct {
	URL     string
	Dialect sqlgen.Dialect
	db      *sql.DB
}

// URL returns the address in a variable. Without one the test is skipped, or fails under CI=true.
func URL(tb testing.TB, variable string) string {
	tb.Helper()
	url := os.Getenv(variable)
	if url == "" && os.Getenv("CI") == "true" {
		tb.Fatalf("%s is not set; scripts/engines starts the engine", variable)
	} else if url == "" {
		tb.Skipf("%s is not set; scripts/engines starts the engine", variable)
	}
	return url
}

// Each runs a subtest on each engine.
func Each(t *testing.T, test func(t *testing.T, e *Engine)) {
	for _, name := range []string{"postgres", "trino"} {
		t.Run(name, func(t *testing.T) {
			e := &Engine{URL: URL(t, "LIOP_TEST_"+strings.ToUpper(name))}
			var err error
			if e.db, e.Dialect, err = conn.Connect(e.URL, true); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { e.db.Close() })
			test(t, e)
		})
	}
}

// Exec runs a statement. It also works in a test's clean-up.
func (e *Engine) Exec(tb testing.TB, statement string, args ...any) {
	tb.Helper()
	if _, err := e.db.ExecContext(context.WithoutCancel(tb.Context()), statement, args...); err != nil {
		tb.Fatalf("%.300s: %.500v", statement, err)
	}
}

// batchBytes keeps a statement within Trino's limit of a million characters.
const batchBytes = 700_000

// Load copies rows into a new table, which lasts as long as the test, and returns its URL.
func (e *Engine) Load(tb testing.TB, rows *table.Table) string {
	tb.Helper()
	name, columns := "t_"+strings.ToLower(rand.Text()), e.fields(rows.Columns())
	e.Exec(tb, fmt.Sprintf("create table %s (%s)", name, columns))
	tb.Cleanup(func() { e.Exec(tb, "drop table if exists "+name) })
	insert := fmt.Sprintf("insert into %s select * from jsonb_populate_recordset(null::%[1]s, $1::text::jsonb)", name)
	if e.Dialect == sqlgen.Trino {
		insert = fmt.Sprintf("insert into %s select * from unnest(cast(json_parse(?) as array(row(%s))))", name, columns)
	}
	var batch []byte
	for i := range rows.Len() {
		row, err := json.Marshal(e.object(rows.Columns(), i))
		if err != nil {
			tb.Fatal(err)
		}
		if batch = append(append(batch, ','), row...); len(batch) > batchBytes || i == rows.Len()-1 {
			e.Exec(tb, insert, "["+string(batch[1:])+"]")
			batch = nil
		}
	}
	if e.Dialect == sqlgen.Postgres {
		e.Exec(tb, "analyze "+name)
	}
	return e.URL + "?table=" + name
}

func (e *Engine) fields(columns []*table.Column) string {
	var fields []string
	for _, column := range columns {
		fields = append(fields, e.Dialect.Quote(column.Name())+" "+e.typeOf(column))
	}
	return strings.Join(fields, ", ")
}

func (e *Engine) typeOf(column *table.Column) string {
	switch kind, trino := column.Kind(), e.Dialect == sqlgen.Trino; {
	case kind == table.Number:
		return "double precision"
	case kind == table.Bool:
		return "boolean"
	case kind == table.Text && trino:
		return "varchar"
	case kind == table.Text:
		return "text"
	case kind == table.List && trino:
		return "array(" + e.typeOf(column.Items()) + ")"
	case trino:
		return "row(" + e.fields(column.Fields()) + ")"
	case kind == table.List && column.Items().Kind() < table.List:
		return e.typeOf(column.Items()) + "[]"
	}
	return "jsonb"
}

// object is a row as the engine casts it from JSON: by name in PostgreSQL, and by position in Trino.
func (e *Engine) object(columns []*table.Column, i int) any {
	named, ordered := map[string]any{}, []any{}
	for _, column := range columns {
		named[column.Name()] = e.value(column, i)
		ordered = append(ordered, named[column.Name()])
	}
	if e.Dialect == sqlgen.Trino {
		return ordered
	}
	return named
}

func (e *Engine) value(column *table.Column, i int) any {
	switch {
	case column.IsNull(i):
		return nil
	case column.Kind() == table.Object:
		return e.object(column.Fields(), i)
	case column.Kind() == table.List:
		items := []any{}
		for item := column.Offsets()[i]; item < column.Offsets()[i+1]; item++ {
			items = append(items, e.value(column.Items(), int(item)))
		}
		return items
	}
	return column.Value(i)
}
