package conn

import (
	"cmp"
	"database/sql"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/trinodb/trino-go-client/trino"

	"github.com/liop/liop/shared/internal/pushdown/sqlgen"
)

// IsURL reports whether a source names a database, and not a file.
func IsURL(source string) bool {
	scheme, _, found := strings.Cut(source, "://")
	return found && slices.Contains([]string{"postgres", "postgresql", "trino"}, strings.ToLower(scheme))
}

// errURL never quotes the URL, as url.Parse's errors do.
var errURL = errors.New("the database's URL is malformed; write postgres://USER@HOST/DATABASE?table=T or " +
	"trino://USER@HOST:PORT/CATALOG/SCHEMA?table=T, with any special character of a password percent-encoded")

func parse(source string) (*url.URL, error) {
	u, err := url.Parse(source)
	// An @ past the host is a password that ended the authority early.
	if err != nil || !IsURL(source) || u.Fragment != "" || strings.Contains(u.Path, "@") || strings.Contains(u.RawQuery, "@") {
		return nil, errURL
	}
	return u, nil
}

// Redact returns where a URL points, without its user, password or options.
func Redact(source string) string {
	u, err := parse(source)
	if err != nil {
		scheme, _, _ := strings.Cut(source, "://")
		return scheme + "://…"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawQuery: url.Values{"table": {u.Query().Get("table")}}.Encode()}).String()
}

// Connect returns a pool for the database that a URL names. Only tests ask for a writable one.
func Connect(source string, writable bool) (*sql.DB, sqlgen.Dialect, error) {
	u, err := parse(source)
	if err != nil {
		return nil, sqlgen.Postgres, err
	}
	options := u.Query()
	options.Del("table")
	u.RawQuery = options.Encode()
	if u.Scheme == "trino" {
		db, err := connectTrino(u, options)
		return db, sqlgen.Trino, err
	}
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, sqlgen.Postgres, errURL
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTime)
	// Each statement has its own shape, so none is worth preparing twice.
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	// By default pgx only hangs up, and the server goes on working.
	config.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: c, DeadlineDelay: time.Second}
	}
	config.RuntimeParams["timezone"], config.RuntimeParams["application_name"] = "UTC", "liop"
	config.RuntimeParams["jit"] = "off" // compiling our guards takes longer than running them
	if !writable {
		config.RuntimeParams["default_transaction_read_only"] = "on"
		config.RuntimeParams["statement_timeout"] = "125s" // in case the node dies before it can cancel
	}
	return stdlib.OpenDB(*config), sqlgen.Postgres, nil
}

// connectTrino takes the driver's options, and tls=true. A password is only ever sent over TLS.
func connectTrino(u *url.URL, options url.Values) (*sql.DB, error) {
	_, hasPassword := u.User.Password()
	server := &url.URL{Scheme: "http", Host: u.Host, User: cmp.Or(u.User, url.User("liop"))}
	if hasPassword || options.Get("tls") == "true" || options.Has("accessToken") {
		server.Scheme = "https"
	}
	options.Del("tls")
	server.RawQuery = options.Encode()
	config, err := trino.ParseDSN(server.String())
	if err != nil {
		return nil, errURL
	}
	config.Catalog, config.Schema, _ = strings.Cut(strings.Trim(u.Path, "/"), "/")
	// A prepared statement travels in a header, where a long one does not fit.
	config.Source, config.TimeZone, config.DisableExplicitPrepare = "liop", "UTC", true
	config.RequestRetryTimeout = new(connectTime)
	connector, err := trino.NewConnector(config)
	if err != nil {
		return nil, errURL
	}
	return sql.OpenDB(connector), nil
}
