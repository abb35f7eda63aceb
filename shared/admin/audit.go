package admin

import (
	"context"

	"github.com/liop/liop/shared/internal/audit"
)

type (
	// An Entry records one call: who, when, the program, what was released and what it cost.
	Entry = audit.Entry
	// An AuditQuery picks entries by Node, After, Limit and Newest. They always come oldest first.
	AuditQuery = audit.Query
	// An AuditChain describes an intact log: its Entries, how many were Pruned, and its Head hash.
	AuditChain = audit.Chain
)

// Audit reads the audit log that the nodes of this home share.
func (s *Store) Audit(ctx context.Context, query AuditQuery) ([]Entry, error) {
	return audit.Read(ctx, s.db, query)
}

// VerifyAudit checks the log's hash chain. It cannot tell if the newest entries
// were removed, or the whole chain rewritten: only a head hash kept elsewhere can.
func (s *Store) VerifyAudit(ctx context.Context) (AuditChain, error) {
	return audit.Verify(ctx, s.db)
}
