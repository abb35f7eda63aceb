package server_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
)

func TestRateLimitFollowsTheTokenOrTheAddress(t *testing.T) {
	s, _ := serve(t, &server.Options{Limits: server.Limits{CallsPerSecond: 0.01}}, visits(t, 3), open)
	for _, c := range []struct {
		caller   protocol.Caller
		admitted bool
	}{
		{protocol.Caller{PeerID: "a", TokenID: "one", Address: "127.0.0.1:1"}, true},
		{protocol.Caller{PeerID: "b", TokenID: "one", Address: "127.0.0.2:1"}, false},
		{protocol.Caller{PeerID: "a", TokenID: "two", Address: "127.0.0.1:1"}, true},
		{protocol.Caller{PeerID: "c", Address: "127.0.0.3:1"}, true},
		{protocol.Caller{PeerID: "d", Address: "127.0.0.3:2"}, false},
	} {
		_, err := ask(protocol.WithCaller(t.Context(), c.caller), s, "return 1")
		if c.admitted != (err == nil) || err != nil && (!errors.Is(err, protocol.ErrBusy) || !strings.Contains(err.Error(), "retry in ")) {
			t.Errorf("%+v: %v", c.caller, err)
		}
	}
	for range 3 {
		must(ask(t.Context(), s, "return 1"))(t) // a local caller has no limit
	}
}

func TestQueryBudgetIsPerSession(t *testing.T) {
	t.Setenv("LIOP_QUERY_BUDGET", "2")
	s, _ := serve(t, nil, visits(t, 3), open)
	for i, session := range []string{"a", "a", "b", "a"} {
		_, err := ask(protocol.WithCaller(t.Context(), protocol.Caller{Session: session}), s, "return 1")
		if errors.Is(err, protocol.ErrLimit) != (i == 3) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}
