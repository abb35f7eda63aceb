package client_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/client"
	"github.com/liop/liop/shared/internal/meshtest"
	"github.com/liop/liop/shared/protocol"
)

func asCaller(t *testing.T, session string, tokens client.Tokens) context.Context {
	return client.WithTokens(protocol.WithCaller(t.Context(), protocol.Caller{Session: session}), tokens)
}

func TestEachCallBringsItsTokens(t *testing.T) {
	t.Setenv("LIOP_TOKEN_BANK", "b") // the client's own, which it must not lend
	t.Setenv("LIOP_TOKEN_VAULT", "")
	nexus := meshtest.Nexus(t)
	meshtest.Join(t, nexus, meshtest.NewService("Bank", "bank"), admin.FixedTokens("b"))
	meshtest.Join(t, nexus, meshtest.NewService("Vault", "vault"), admin.FixedTokens("v"))
	meshtest.Join(t, nexus, meshtest.NewService("Oracle", "oracle"), admin.Public())
	c := connect(t, nexus, 3)
	for _, test := range []struct {
		tokens client.Tokens
		opens  string
	}{
		{client.Tokens{ByName: map[string]string{"BANK": "wrong", "VAULT": "b"}}, "oracle"},
		{client.Tokens{ByName: map[string]string{"BANK": "b", "VAULT": "v"}}, "bank vault oracle"},
		{client.Tokens{}, "oracle"},
		{client.Tokens{Bearer: "v"}, "vault oracle"},
		{client.Tokens{Bearer: "v", ByName: map[string]string{"BANK": "b"}}, "bank vault oracle"},
	} {
		for _, tool := range []string{"bank", "vault", "oracle"} {
			_, err := c.Analyze(asCaller(t, "one", test.tokens), tool, "return 1", nil)
			refused := errors.Is(err, protocol.ErrUnauthorized) && strings.Contains(err.Error(), "header LIOP-Token-") && !strings.Contains(err.Error(), "LIOP_TOKEN")
			if opens := strings.Contains(test.opens, tool); opens && err != nil || !opens && !refused {
				t.Errorf("%s with %v: got %v", tool, test.tokens, err)
			}
		}
		if names := toolNames(t, c); len(names) != 3 {
			t.Errorf("%v left only %q", test.tokens, names)
		}
	}

	nodes := c.Status(asCaller(t, "one", client.Tokens{ByName: map[string]string{"VAULT": "v"}})).Nodes
	if bank := nodes[0]; bank.Proven || bank.TokenVariable != "" || bank.TokenHeader != "LIOP-Token-Bank" || !strings.Contains(bank.Problem, bank.TokenHeader) {
		t.Errorf("got %+v", bank)
	}
	if vault := nodes[2]; !vault.Proven || vault.Problem != "" {
		t.Errorf("got %+v", vault)
	}
}

func TestCallersShareNoConnection(t *testing.T) {
	nexus, service := meshtest.Nexus(t), meshtest.NewService("a", "sum")
	var connections sync.Map
	service.Intercept = func(ctx context.Context, r *protocol.Result) (*protocol.Result, error) {
		caller, _ := protocol.CallerFrom(ctx)
		connections.Store(caller.Session, nil)
		return r, nil
	}
	meshtest.Join(t, nexus, service, admin.Public())
	c := connect(t, nexus, 1)
	for _, session := range []string{"one", "two", "one"} {
		if _, err := c.Analyze(asCaller(t, session, client.Tokens{}), "sum", "return 1", nil); err != nil {
			t.Fatal(err)
		}
	}
	count := 0
	for range connections.Range {
		count++
	}
	if count != 2 {
		t.Errorf("two callers used %d connections", count)
	}
}

func TestACallersTokenFindsItsIssuer(t *testing.T) {
	t.Setenv("LIOP_TOKEN_BANK", "")
	nexus, namesake := meshtest.Nexus(t), meshtest.NewService("bank", "sum")
	meshtest.Join(t, nexus, namesake, admin.Public())
	c := connect(t, nexus, 1)
	awaitTools(t, c, 1)
	meshtest.Join(t, nexus, meshtest.NewService("bank", "sum"), admin.FixedTokens("b"))
	awaitTools(t, c, 2)
	for _, tokens := range []client.Tokens{{Bearer: "b"}, {ByName: map[string]string{"BANK": "b"}}} {
		if _, err := c.Analyze(asCaller(t, "one", tokens), "sum", "return 1", nil); err != nil || namesake.Calls.Load() > 0 {
			t.Errorf("%v: got %v, and the namesake had %d calls", tokens, err, namesake.Calls.Load())
		}
	}
}
