package bridge

import (
	"context"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// sessions are the legacy sessions of a handler. The SDK has no bound on their
// number, and its timeout ends one whose client is waiting for notifications.
type sessions struct {
	life    context.Context
	limit   int
	timeout time.Duration

	mu   sync.Mutex
	byID map[string]*session
}

type session struct {
	id, tokenID string
	life        context.Context
	cancel      context.CancelFunc

	// The lock of sessions guards the rest.
	open      int // requests and streams
	idleSince time.Time
	expiry    *time.Timer
}

// add takes charge of a new session. Clients often leave without ending theirs, so
// at the limit the longest idle one makes room. With none idle, add reports false.
func (t *sessions) add(peer *mcp.ServerSession, tokenID string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byID) >= t.limit {
		var oldest *session
		for _, s := range t.byID {
			if s.open == 0 && (oldest == nil || s.idleSince.Before(oldest.idleSince)) {
				oldest = s
			}
		}
		if oldest == nil {
			return false
		}
		t.endLocked(oldest)
	}
	s := &session{id: peer.ID(), tokenID: tokenID, idleSince: time.Now()}
	s.life, s.cancel = context.WithCancel(t.life)
	s.expiry = time.AfterFunc(t.timeout, func() { t.end(s) })
	context.AfterFunc(s.life, func() {
		t.end(s)
		peer.Close()
	})
	t.byID[s.id] = s
	return true
}

// enter keeps a session from expiring until leave. It returns nil unless that token began it.
func (t *sessions) enter(id, tokenID string) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byID[id]
	if s == nil || s.tokenID != tokenID {
		return nil
	}
	s.open++
	s.expiry.Stop()
	return s
}

func (t *sessions) leave(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.open--; s.open == 0 && s.life.Err() == nil {
		s.idleSince = time.Now()
		s.expiry.Reset(t.timeout)
	}
}

func (t *sessions) end(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endLocked(s)
}

func (t *sessions) endLocked(s *session) {
	delete(t.byID, s.id)
	s.expiry.Stop()
	s.cancel()
}
