// Package server is a LIOP data node: it holds tables, runs callers' programs on
// them, and lets only checked and signed results out.
//
// Make one with [New], give it a table with [Server.AddTable], then serve it with
// package bridge or [Server.JoinMesh]. The way of a call is Dataset.analyze, in logic.go.
package server

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/guardian"
	"github.com/liop/liop/shared/internal/sandbox"
	"github.com/liop/liop/shared/mesh"
	"github.com/liop/liop/shared/pii"
	"github.com/liop/liop/shared/protocol"
)

// Options configure a server. The zero value is safe.
type Options struct {
	// Version is the node's own version. It defaults to LIOP's.
	Version string
	// Key signs receipts and is the node's identity on a mesh. Nil makes a new one.
	Key *identity.Key
	// Rules are what the Shield looks for. Nil means [pii.GlobalStrict].
	Rules []pii.Rule
	// ForbiddenKeys refuse any result that has one, and hide the columns of those names.
	ForbiddenKeys []string
	Limits        Limits
	// Store keeps the audit log, and the budgets of private tables. Nil means the one in
	// LIOP_HOME, or else ~/.liop, once there is a private table; until then the log is in memory.
	Store *admin.Store
	// ThrowawayLedger keeps them in memory instead, so that each start refills them.
	// That voids the guarantee: it is for synthetic data and tests.
	ThrowawayLedger bool
	// Logger tells the owner what the node does. Nil discards.
	Logger *slog.Logger
}

// A Server is a [protocol.Origin]. It is safe for concurrent use.
type Server struct {
	info     protocol.Info
	key      *identity.Key
	log      *slog.Logger
	limits   Limits
	guardian *guardian.Guardian
	pool     *sandbox.Pool
	shield   *pii.Shield
	callers  *callers
	auditor  *auditor
	metrics  metrics
	running  sync.WaitGroup // the calls in flight
	watchers protocol.Watchers
	// invalid is a fault in the options, which adding a table reports.
	invalid error

	store     *admin.Store
	throwaway bool
	loading   sync.Mutex
	ledgers   *sql.DB
	opaque    *sandbox.Image

	mu        sync.RWMutex
	tools     []tool
	prompts   []prompt
	resources []resource
	datasets  []*Dataset
	closers   []io.Closer
	closed    bool
}

var _ protocol.Origin = (*Server)(nil)

var errClosed = protocol.Refuse(protocol.ErrUnavailable, "the node has stopped; try again when it is back")

// New returns a server with nothing on offer. Options may be nil.
func New(name string, options *Options) *Server {
	o := cmp.Or(options, &Options{})
	limits, invalid := o.Limits.withDefaults()
	auditor, badRetention := newAuditor(o.Store)
	s := &Server{
		info:      protocol.Info{Name: name, Version: cmp.Or(o.Version, protocol.Version)},
		key:       o.Key,
		log:       cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		limits:    limits,
		guardian:  guardian.New(limits.Nesting),
		pool:      sandbox.NewPool(limits.Workers, limits.sandbox()),
		shield:    pii.NewShield(o.Rules, o.ForbiddenKeys),
		callers:   newCallers(limits),
		auditor:   auditor,
		metrics:   newMetrics(),
		invalid:   errors.Join(invalid, badRetention),
		store:     o.Store,
		throwaway: o.ThrowawayLedger,
	}
	if s.key == nil {
		s.key = identity.Generate()
	}
	return s
}

// Info returns the server's name and version.
func (s *Server) Info() protocol.Info { return s.info }

// Signer returns the peer id that signs the server's receipts.
func (s *Server) Signer() string { return s.key.ID() }

// Watch calls changed whenever the catalog may have changed, until stop is called.
func (s *Server) Watch(changed func()) (stop func()) { return s.watchers.Watch(changed) }

// ClearCache forgets the programs that the Guardian has already checked.
func (s *Server) ClearCache() { s.guardian.Clear() }

// JoinMesh announces the server on a mesh under its own key, and answers the
// callers that access admits, until [Server.Close].
func (s *Server) JoinMesh(ctx context.Context, options *mesh.Options, access admin.Access) (*mesh.Node, error) {
	o := *cmp.Or(options, &mesh.Options{})
	o.Key, o.Logger = s.key, cmp.Or(o.Logger, s.log)
	node, err := mesh.Start(ctx, &o)
	if err != nil {
		return nil, err
	}
	if access != nil {
		access = auditedAccess{access, s}
	}
	if err = node.Serve(ctx, s, access); err == nil {
		err = s.update(func() error {
			s.closers = append(s.closers, node)
			return nil
		})
	}
	if err != nil {
		return nil, errors.Join(err, node.Close())
	}
	return node, nil
}

// drainTime is above a program's default time limit.
const drainTime = 5 * time.Second

// Close refuses new calls and gives those in flight 5 s to finish. Then it leaves any mesh and frees the workers.
func (s *Server) Close() error {
	s.mu.Lock()
	closers, datasets := s.closers, s.datasets
	s.closers, s.closed = nil, true
	s.mu.Unlock()
	s.drain()
	var err error
	for _, closer := range slices.Backward(closers) {
		err = errors.Join(err, closer.Close())
	}
	for _, dataset := range datasets {
		err = errors.Join(err, dataset.close())
	}
	err = errors.Join(err, s.auditor.close(), s.closeShared())
	s.pool.Close()
	return err
}

// enter counts a call as in flight until leave, unless the server is closed.
func (s *Server) enter() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.closed {
		s.running.Add(1)
		s.metrics.inFlight.Inc()
	}
	return !s.closed
}

func (s *Server) leave() {
	s.metrics.inFlight.Dec()
	s.running.Done()
}

func (s *Server) drain() {
	drained := make(chan struct{})
	go func() {
		s.running.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-time.After(drainTime):
		s.log.Warn("stopping with calls still in flight")
	}
}

// update changes what is on offer, and tells the watchers.
func (s *Server) update(change func() error) error {
	s.mu.Lock()
	err := error(errClosed)
	if !s.closed {
		err = change()
	}
	s.mu.Unlock()
	if err == nil {
		s.watchers.Notify()
	}
	return err
}
