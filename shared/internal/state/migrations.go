package state

// migrations[i] takes the file from version i to version i+1. Only ever append.
var migrations = []string{
	`CREATE TABLE tokens (
		id         TEXT PRIMARY KEY,
		node       TEXT NOT NULL,
		slug       TEXT NOT NULL,
		label      TEXT NOT NULL,
		public_key BLOB NOT NULL CHECK (length(public_key) = 32),
		issuer_key BLOB NOT NULL CHECK (length(issuer_key) = 32),
		created    INTEGER NOT NULL,
		revoked    INTEGER
	) STRICT;
	CREATE INDEX tokens_by_slug ON tokens (slug);`,

	`CREATE TABLE accounts (
		id      TEXT PRIMARY KEY,
		granted INTEGER NOT NULL,
		added   INTEGER NOT NULL,
		spent   INTEGER NOT NULL,
		seal    INTEGER NOT NULL
	) STRICT;
	CREATE TABLE account_names (
		name    TEXT PRIMARY KEY,
		account TEXT NOT NULL REFERENCES accounts
	) STRICT;
	CREATE TABLE facts (
		account TEXT NOT NULL REFERENCES accounts,
		name    TEXT NOT NULL,
		value   BLOB NOT NULL,
		seal    INTEGER NOT NULL,
		PRIMARY KEY (account, name)
	) STRICT;
	CREATE TABLE snapshots (
		id      TEXT PRIMARY KEY,
		account TEXT NOT NULL REFERENCES accounts,
		digest  BLOB NOT NULL,
		sample  BLOB NOT NULL,
		UNIQUE (account, digest)
	) STRICT;
	CREATE TABLE measurements (
		id       INTEGER PRIMARY KEY AUTOINCREMENT,
		account  TEXT NOT NULL REFERENCES accounts,
		snapshot TEXT NOT NULL,
		seal     INTEGER NOT NULL,
		batch    BLOB NOT NULL
	) STRICT;`,

	`CREATE TABLE audit (
		seq      INTEGER PRIMARY KEY,
		position INTEGER NOT NULL,
		time     INTEGER NOT NULL,
		node     TEXT NOT NULL,
		hash     TEXT NOT NULL,
		body     TEXT NOT NULL
	) STRICT;
	CREATE TABLE audit_start (
		seq  INTEGER NOT NULL,
		hash TEXT NOT NULL
	) STRICT;
	INSERT INTO audit_start VALUES (0, '');`,
}
