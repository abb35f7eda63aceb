package client

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/protocol"
)

// proofTimeout bounds the search, among nodes that claim one name, for the one that issued a caller's token.
const proofTimeout = 2 * time.Second

// Tokens are what one caller of a gateway brings.
type Tokens struct {
	// ByName holds tokens by the [admin.Slug] of a node's name.
	ByName map[string]string
	// Bearer is tried on any node that needs a token and has none in ByName.
	// A node that did not issue it does not learn it.
	Bearer string
}

type tokensKey struct{}

// WithTokens returns a context whose calls use these tokens and never those of
// [Options.Token]. They have no effect on what the client lists, or on other calls.
func WithTokens(ctx context.Context, tokens Tokens) context.Context {
	return context.WithValue(ctx, tokensKey{}, tokens)
}

// A credential is who speaks on a connection.
type credential struct {
	token string
	// caller keeps apart a gateway's callers, whom a node tells apart by connection.
	caller string
}

func (c *Client) credential(ctx context.Context, p *profile) credential {
	caller, _ := protocol.CallerFrom(ctx)
	who := credential{caller: cmp.Or(caller.Session, caller.Address)}
	tokens, brought := ctx.Value(tokensKey{}).(Tokens)
	if !brought {
		who.token = c.opts.Token(p.name)
	} else if who.token = tokens.ByName[admin.Slug(p.name)]; who.token == "" && p.manifest.TokenRequired {
		who.token = tokens.Bearer
	}
	return who
}

// preferIssuer does for one call what the directory does for the client's own
// tokens: of several nodes that claim a name, one that proves the token gets it.
func (c *Client) preferIssuer(ctx context.Context, holder *route, claimants []*route) *route {
	if len(claimants) < 2 || ctx.Value(tokensKey{}) == nil {
		return holder
	}
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	for _, r := range claimants {
		if who := c.credential(ctx, r.profile); who.token != "" && ctx.Err() == nil && c.prove(ctx, r.node, r.profile, who) == nil {
			return r
		}
	}
	return holder
}

// tokenHeader is the HTTP header in which a gateway's caller sends its token for the node.
func (p *profile) tokenHeader() string { return "LIOP-Token-" + safeName(p.name) }

// tokenPlace says where the caller in ctx puts its token for the node.
func (p *profile) tokenPlace(ctx context.Context) string {
	if _, remote := protocol.CallerFrom(ctx); remote {
		return "the header " + p.tokenHeader() + " or Authorization: Bearer"
	}
	return admin.TokenVariable(p.name)
}

func (p *profile) needsToken(ctx context.Context) string {
	return fmt.Sprintf("node %q needs a token; ask its owner for one and set %s", p.name, p.tokenPlace(ctx))
}
