package admin

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/liop/liop/shared/internal/token"
	"github.com/liop/liop/shared/protocol"
)

const maxTextLength = 200

// A Token describes a token without giving away its secret.
type Token struct {
	ID      string    `json:"id"`
	Node    string    `json:"node"`
	Label   string    `json:"label,omitempty"`
	Created time.Time `json:"created"`
	// Revoked is zero while the token works.
	Revoked time.Time `json:"revoked,omitzero"`
}

// Slug is a node's name as it appears in a variable: "my-data" gives "MY_DATA".
// Names with the same slug share their tokens.
func Slug(nodeName string) string {
	return strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
			return unicode.ToUpper(r)
		}
		return '_'
	}, nodeName)
}

// TokenVariable is the environment variable in which a caller keeps its token for a node.
func TokenVariable(nodeName string) string { return "LIOP_TOKEN_" + Slug(nodeName) }

// CreateToken issues a token for the named node, which accepts it at once. The
// secret is not stored, and cannot be shown again.
func (s *Store) CreateToken(ctx context.Context, node, label string) (secret string, created Token, err error) {
	if strings.Trim(Slug(node), "_") == "" {
		return "", Token{}, protocol.Refuse(protocol.ErrInvalid, "the node name %.40q has no ASCII letter or digit; give the name that the node serves under", node)
	}
	if !isPlainLine(node) || !isPlainLine(label) {
		return "", Token{}, protocol.Refuse(protocol.ErrInvalid, "a token's node name and label must each be one line of at most %d printable characters", maxTextLength)
	}
	secret = token.NewSecret()
	verifier := token.Derive(secret).Verifier
	now := time.Now().Unix()
	_, err = s.db.ExecContext(ctx,
		`INSERT INTO tokens (id, node, slug, label, public_key, issuer_key, created) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		verifier.ID, node, Slug(node), label, []byte(verifier.PublicKey), verifier.IssuerKey, now)
	if err != nil {
		return "", Token{}, fmt.Errorf("creating a token: %w", err)
	}
	return secret, Token{ID: verifier.ID, Node: node, Label: label, Created: time.Unix(now, 0).UTC()}, nil
}

func isPlainLine(text string) bool {
	return utf8.ValidString(text) && utf8.RuneCountInString(text) <= maxTextLength &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

// Tokens lists a node's tokens, or every node's if node is empty: oldest first, revoked ones too.
func (s *Store) Tokens(ctx context.Context, node string) ([]Token, error) {
	return queryTokens(ctx, s.db, func(rows *sql.Rows) (Token, error) {
		var t Token
		var created int64
		var revoked sql.NullInt64
		err := rows.Scan(&t.ID, &t.Node, &t.Label, &created, &revoked)
		t.Created = time.Unix(created, 0).UTC()
		if revoked.Valid {
			t.Revoked = time.Unix(revoked.Int64, 0).UTC()
		}
		return t, err
	}, `SELECT id, node, label, created, revoked FROM tokens WHERE ? IN ('', slug) ORDER BY rowid`, Slug(node))
}

// RevokeToken refuses every later call with the token, in any process and on
// open connections too. Revoking twice is harmless; an unknown id is [protocol.ErrNotFound].
func (s *Store) RevokeToken(ctx context.Context, id string) error {
	result, err := s.db.ExecContext(ctx, `UPDATE tokens SET revoked = coalesce(revoked, ?) WHERE id = ?`, time.Now().Unix(), id)
	if err != nil {
		return fmt.Errorf("revoking a token: %w", err)
	}
	if changed, err := result.RowsAffected(); err != nil || changed > 0 {
		return err
	}
	// The id is not quoted, because people paste the secret here.
	return protocol.Refuse(protocol.ErrNotFound, "no token has that id; `liop token list` shows the ids")
}

func queryTokens[T any](ctx context.Context, db *sql.DB, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, fmt.Errorf("reading tokens: %w", err)
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		one, err := scan(rows)
		if err != nil {
			return nil, fmt.Errorf("reading tokens: %w", err)
		}
		all = append(all, one)
	}
	return all, rows.Err()
}
