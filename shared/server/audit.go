package server

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/env"
	"github.com/liop/liop/shared/internal/audit"
	"github.com/liop/liop/shared/protocol"
)

const memoryAuditBytes = 4 << 20

var errUnlogged = protocol.Refuse(protocol.ErrUnavailable, "the node cannot write its audit log, so it releases nothing; its owner's log says why")

// An auditor opens a server's audit log when it is first needed.
type auditor struct {
	keep audit.Retention

	mu     sync.Mutex
	home   string // empty while the log is in memory
	log    *audit.Log
	closed bool
}

func newAuditor(store *admin.Store) (*auditor, error) {
	var vars env.Reader
	a := &auditor{keep: audit.Retention{
		Age:   time.Duration(vars.Int("LIOP_AUDIT_DAYS", 90, 1, 36500)) * 24 * time.Hour,
		Bytes: int64(vars.Int("LIOP_AUDIT_MB", 256, 1, 1<<20)) << 20,
	}}
	if store != nil {
		a.home = store.Home()
	}
	return a, vars.Err()
}

func (a *auditor) open() (log *audit.Log, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, errClosed
	}
	if a.log == nil {
		keep := a.keep
		if a.home == "" {
			keep.Bytes = min(keep.Bytes, memoryAuditBytes)
		}
		a.log, err = audit.Open(a.home, keep)
	}
	return a.log, err
}

// moveTo keeps later entries in a home, beside a private table's ledger.
func (a *auditor) moveTo(home string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.log != nil {
		_ = a.log.Close() // it is in memory
	}
	a.home, a.log = home, nil
}

func (a *auditor) append(entry admin.Entry) error {
	log, err := a.open()
	if err != nil {
		return err
	}
	return log.Append(entry)
}

func (a *auditor) close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	log := a.log
	if a.closed, a.log = true, nil; log == nil {
		return nil
	}
	return log.Close()
}

// Audit reads this node's entries in the audit log, whatever node the query names.
func (s *Server) Audit(ctx context.Context, query admin.AuditQuery) ([]admin.Entry, error) {
	log, err := s.auditor.open()
	if err != nil {
		return nil, err
	}
	query.Node = s.info.Name
	return audit.Read(ctx, log.DB(), query)
}

// record logs and counts a call that ended with err, and returns the error for
// its caller. The label is the tool's name only if the node has such a tool.
func (s *Server) record(ctx context.Context, label string, entry *admin.Entry, began time.Time, err error) error {
	caller, _ := protocol.CallerFrom(ctx)
	entry.Node, entry.Caller = s.info.Name, cmp.Or(caller.TokenID, caller.PeerID, caller.Address, "local")
	if entry.Outcome = outcome(err); err != nil {
		entry.Released = err.Error()
	}
	if failure := s.auditor.append(*entry); errors.Is(failure, errClosed) {
		entry.Outcome, err = outcome(errClosed), errClosed
	} else if failure != nil {
		s.log.Error("calls are refused, because the audit log cannot be written", "error", failure)
		entry.Outcome, err = outcome(errUnlogged), errUnlogged
	}
	s.metrics.calls.WithLabelValues(label, entry.Outcome).Inc()
	s.metrics.latency.WithLabelValues(label).Observe(time.Since(began).Seconds())
	// The line has no duration, which can depend on the rows.
	s.log.DebugContext(ctx, "call", "tool", label, "caller", entry.Caller, "outcome", entry.Outcome, "cost", entry.Cost)
	return err
}

func outcome(err error) string {
	if err == nil {
		return audit.Answered
	}
	if reason, ok := errors.AsType[protocol.Reason](err); ok {
		return string(reason)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return "cancelled"
	}
	return "node failed"
}

// auditedAccess records the calls that come with a revoked token, which never reach CallTool.
type auditedAccess struct {
	admin.Access
	server *Server
}

func (a auditedAccess) Admits(ctx context.Context, tokenID string) (bool, error) {
	admitted, err := a.Access.Admits(ctx, tokenID)
	if !admitted && err == nil {
		ctx = protocol.WithCaller(ctx, protocol.Caller{TokenID: tokenID})
		if a.server.callers.admit(ctx) == nil { // or a former caller could flush the log
			_ = a.server.record(ctx, unknownTool, &admin.Entry{}, time.Now(), protocol.Refuse(protocol.ErrUnauthorized, "the token was revoked"))
		}
	}
	return admitted, err
}
