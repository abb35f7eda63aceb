// Package table holds an immutable, typed table in columns.
//
// Make one from Go values with [From], row by row with a [Builder], or
// column by column with [NewColumn] and [Of]; package
// source reads files. A [Column] gives its values one row at a time, or as flat
// slices for a scan. Those slices hold no pointers, so the garbage collector
// never walks a table, and they are the table's own storage: never write to them.
// A table is safe for concurrent use.
package table

import "slices"

// Table is a set of named columns of one length.
type Table struct {
	rows    int
	columns []*Column
}

// Len returns the number of rows.
func (t *Table) Len() int { return t.rows }

// Columns returns the columns in the order in which the source first named them.
func (t *Table) Columns() []*Column { return slices.Clone(t.columns) }

// Column returns the column of that exact name, or nil.
func (t *Table) Column(name string) *Column {
	for _, c := range t.columns {
		if c.name == name {
			return c
		}
	}
	return nil
}

// Without returns the table less the named top-level columns, sharing its
// storage. Names that it does not have are ignored.
func (t *Table) Without(names ...string) *Table {
	named := func(c *Column) bool { return slices.Contains(names, c.name) }
	return &Table{rows: t.rows, columns: slices.DeleteFunc(t.Columns(), named)}
}

// Row returns row i, with each value as [Column.Value] gives it.
func (t *Table) Row(i int) map[string]any { return object(t.columns, i) }

func object(fields []*Column, i int) map[string]any {
	values := make(map[string]any, len(fields))
	for _, f := range fields {
		values[f.name] = f.Value(i)
	}
	return values
}
