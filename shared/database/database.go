// Package database opens a table that stays in PostgreSQL or Trino, for
// server.AddDatabase. Start at [Open].
package database

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/liop/liop/shared/internal/pushdown/conn"
	"github.com/liop/liop/shared/internal/pushdown/live"
)

// A Table is a connection to one table or view. It is only ever read.
type Table struct {
	live.Table
	name string
}

// IsURL reports whether a source names a database, and not a file.
func IsURL(source string) bool { return conn.IsURL(source) }

// Redact returns where a URL points, without its user, password or options.
func Redact(url string) string { return conn.Redact(url) }

// Open connects to postgres://USER@HOST/DATABASE?table=T or
// trino://USER@HOST:PORT/CATALOG/SCHEMA?table=T. No error holds the password.
func Open(ctx context.Context, source string) (*Table, error) {
	c, err := conn.Open(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Redact(source), withoutSecrets(err, source))
	}
	name := c.Relation().Name
	return &Table{live.New(c, Redact(source)), name[len(name)-1]}, nil
}

func withoutSecrets(err error, source string) error {
	u, malformed := url.Parse(source)
	if malformed != nil {
		return err
	}
	password, _ := u.User.Password()
	text := err.Error()
	for _, secret := range []string{password, u.Query().Get("password"), u.Query().Get("accessToken")} {
		if secret != "" {
			text = strings.NewReplacer(secret, "…", url.QueryEscape(secret), "…").Replace(text)
		}
	}
	return errors.New(text)
}

// Columns returns the names of the columns.
func (t *Table) Columns() []string {
	var names []string
	for _, column := range live.Conn(t.Table).Relation().Columns {
		names = append(names, column.Name)
	}
	return names
}

// Name returns the table's own name, without its schema.
func (t *Table) Name() string { return t.name }
