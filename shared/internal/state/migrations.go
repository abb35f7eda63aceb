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
}
