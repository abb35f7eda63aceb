package channel

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/token"
	"github.com/liop/liop/shared/protocol"
)

// HandshakeTimeout bounds a handshake, whatever its context allows.
const HandshakeTimeout = 10 * time.Second

// The node's verdict.
const (
	admitted = "admitted"
	refused  = "refused"
)

// Access is the part of admin.Access that a handshake needs.
type Access interface {
	Public() bool
	Verifiers(ctx context.Context) ([]token.Verifier, error)
}

// Client seals raw as a caller of the node peerID, or closes it. If secret is not
// empty the node must prove that it issued that token. A token that is missing
// or not proved gives [protocol.ErrUnauthorized].
func Client(ctx context.Context, raw net.Conn, key *identity.Key, peerID, secret string) (*Conn, error) {
	return handshake(ctx, raw, func(context.Context) (*Conn, error) {
		c, t, err := exchangeAsCaller(raw)
		if err != nil {
			return nil, err
		}
		if t, err = c.readIdentity(t, nodeRole); err != nil {
			return nil, err
		}
		if c.peerID != peerID {
			return nil, fmt.Errorf("peer %q answered in place of %q; check the address", c.peerID, peerID)
		}
		if t, err = c.writeIdentity(t, callerRole, key); err != nil {
			return nil, err
		}
		return c, c.claimToken(t, secret)
	})
}

// Server seals raw as a node, or closes it. A nil access admits nobody.
func Server(ctx context.Context, raw net.Conn, key *identity.Key, access Access) (*Conn, error) {
	return handshake(ctx, raw, func(ctx context.Context) (*Conn, error) {
		c, t, err := exchangeAsNode(raw)
		if err != nil {
			return nil, err
		}
		if t, err = c.writeIdentity(t, nodeRole, key); err != nil {
			return nil, err
		}
		if t, err = c.readIdentity(t, callerRole); err != nil {
			return nil, err
		}
		return c, c.judgeClaim(ctx, t, access)
	})
}

// handshake runs steps, and closes raw if they fail or take too long.
func handshake(ctx context.Context, raw net.Conn, steps func(context.Context) (*Conn, error)) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { raw.Close() })
	c, err := steps(ctx)
	if !stop() {
		err = fmt.Errorf("the handshake did not finish: %w", ctx.Err())
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) writeIdentity(t transcript, role string, key *identity.Key) (transcript, error) {
	id := []byte(key.ID())
	t = t.with([]byte(role), id)
	return t, c.writeFields(id, key.Sign(signedMessage(role, t)))
}

func (c *Conn) readIdentity(t transcript, role string) (transcript, error) {
	fields, err := c.readFields(2)
	if err != nil {
		return nil, err
	}
	id, signature := fields[0], fields[1]
	t = t.with([]byte(role), id)
	if identity.Verify(string(id), signedMessage(role, t), signature) != nil {
		return nil, errors.New("the peer did not prove its identity; something may be intercepting the connection")
	}
	c.peerID = string(id)
	return t, nil
}

// signedMessage begins with the role, so that it cannot pass for anything else that the key signs.
func signedMessage(role string, t transcript) []byte {
	return slices.Concat([]byte(role), []byte{0}, t)
}

func (c *Conn) claimToken(t transcript, secret string) error {
	var claim, wantProof []byte
	if secret != "" {
		holder := token.Derive(secret)
		claim, wantProof, c.tokenID = holder.Claim(t), holder.Verifier.IssuerProof(t), holder.Verifier.ID
	}
	if err := c.writeFields(claim); err != nil {
		return err
	}
	fields, err := c.readFields(2)
	switch {
	case err != nil:
		return err
	case string(fields[0]) == admitted && hmac.Equal(fields[1], wantProof):
		return nil
	case secret == "":
		return protocol.Refuse(protocol.ErrUnauthorized, "the node needs a token; ask its owner for one")
	default:
		return protocol.Refuse(protocol.ErrUnauthorized, "the node did not prove that it issued this token: the token is wrong or revoked, "+
			"or the node is not the one it claims to be; ask its owner for a new token, or use none if the node is public")
	}
}

func (c *Conn) judgeClaim(ctx context.Context, t transcript, access Access) error {
	fields, err := c.readFields(1)
	if err != nil {
		return err
	}
	switch claim := fields[0]; {
	case access == nil:
	case len(claim) == 0:
		if access.Public() {
			return c.writeFields([]byte(admitted), nil)
		}
	default:
		verifiers, err := access.Verifiers(ctx)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrAccess, err)
		}
		if verifier, ok := token.Match(verifiers, t, claim); ok {
			c.tokenID = verifier.ID
			return c.writeFields([]byte(admitted), verifier.IssuerProof(t))
		}
	}
	_ = c.writeFields([]byte(refused), nil) // the refusal matters more than its delivery
	return protocol.Refuse(protocol.ErrUnauthorized, "caller %s has no valid token", c.peerID)
}

// ErrAccess marks a handshake that failed through the node's own fault.
var ErrAccess = errors.New("cannot check the caller's token")

// writeFields sends a handshake message. Each field is under 256 bytes, and follows its length.
func (c *Conn) writeFields(fields ...[]byte) error {
	var message []byte
	for _, field := range fields {
		message = append(append(message, byte(len(field))), field...)
	}
	_, err := c.Write(message)
	return err
}

func (c *Conn) readFields(count int) ([][]byte, error) {
	fields := make([][]byte, count)
	for i := range fields {
		var size [1]byte
		if _, err := io.ReadFull(c, size[:]); err != nil {
			return nil, unexpected(err)
		}
		fields[i] = make([]byte, size[0])
		if _, err := io.ReadFull(c, fields[i]); err != nil {
			return nil, unexpected(err)
		}
	}
	return fields, nil
}
