package admin

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/liop/liop/shared/internal/token"
)

// Access says who may call a node. Get one from [Store.Access], [FixedTokens]
// or [Public]. A nil Access admits nobody.
type Access interface {
	// Public reports whether a caller needs no token.
	Public() bool
	// Verifiers lists the tokens that work now. It is asked at each handshake.
	Verifiers(ctx context.Context) ([]token.Verifier, error)
	// Admits reports whether a token still works. It is asked at each call.
	Admits(ctx context.Context, tokenID string) (bool, error)
}

// Public admits every caller that brings no token. One that brings a token
// walks away, because the node cannot prove that it issued it.
func Public() Access { return fixedAccess{public: true} }

// FixedTokens admits the holders of the given secrets; blank ones are ignored.
// A peer that poses as the node can test guesses at a secret offline, so
// anything but a demo needs long random ones.
func FixedTokens(secrets ...string) Access {
	var access fixedAccess
	for _, secret := range secrets {
		if strings.TrimSpace(secret) != "" {
			access.verifiers = append(access.verifiers, token.Derive(secret).Verifier)
		}
	}
	return access
}

type fixedAccess struct {
	public    bool
	verifiers []token.Verifier
}

func (a fixedAccess) Public() bool { return a.public }

func (a fixedAccess) Verifiers(context.Context) ([]token.Verifier, error) { return a.verifiers, nil }

func (a fixedAccess) Admits(_ context.Context, tokenID string) (bool, error) {
	return slices.ContainsFunc(a.verifiers, func(v token.Verifier) bool { return v.ID == tokenID }), nil
}

// Access admits the holders of the named node's tokens, as the store has them at each call.
func (s *Store) Access(node string) Access { return storeAccess{store: s, slug: Slug(node)} }

type storeAccess struct {
	store *Store
	slug  string
}

func (storeAccess) Public() bool { return false }

func (a storeAccess) Verifiers(ctx context.Context) ([]token.Verifier, error) {
	return queryTokens(ctx, a.store.db, func(rows *sql.Rows) (token.Verifier, error) {
		var v token.Verifier
		err := rows.Scan(&v.ID, (*[]byte)(&v.PublicKey), &v.IssuerKey)
		return v, err
	}, `SELECT id, public_key, issuer_key FROM tokens WHERE slug = ? AND revoked IS NULL`, a.slug)
}

func (a storeAccess) Admits(ctx context.Context, tokenID string) (bool, error) {
	// A WAL read waits for no writer, and watching for cancellation would cost goroutines.
	var live bool
	err := a.store.isLive.QueryRowContext(context.WithoutCancel(ctx), tokenID, a.slug).Scan(&live)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return live, err
}
