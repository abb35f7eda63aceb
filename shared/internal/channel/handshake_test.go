package channel

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/protocol"
)

const secret = "a-token-for-tests"

var callerKey, nodeKey, otherKey = identity.Generate(), identity.Generate(), identity.Generate()

type outcome struct {
	conn *Conn
	err  error
}

// startNode runs a node's handshake, and returns the caller's end of its connection.
func startNode(tb testing.TB, key *identity.Key, access Access) (net.Conn, <-chan outcome) {
	near, far := net.Pipe()
	done := make(chan outcome, 1)
	go func() {
		conn, err := Server(tb.Context(), far, key, access)
		done <- outcome{conn, err}
	}()
	return near, done
}

func TestWhoGetsIn(t *testing.T) {
	for name, c := range map[string]struct {
		access admin.Access
		secret string
		ok     bool
	}{
		"right token":          {admin.FixedTokens("other", secret), secret, true},
		"public":               {admin.Public(), "", true},
		"wrong token":          {admin.FixedTokens("other"), secret, false},
		"no token":             {admin.FixedTokens(secret), "", false},
		"token to public node": {admin.Public(), secret, false},
		"nil access":           {nil, "", false},
		"nil access and token": {nil, secret, false},
	} {
		raw, done := startNode(t, nodeKey, c.access)
		conn, err := Client(t.Context(), raw, callerKey, nodeKey.ID(), c.secret)
		node := <-done
		switch {
		case !c.ok:
			if !errors.Is(err, protocol.ErrUnauthorized) || !errors.Is(node.err, protocol.ErrUnauthorized) {
				t.Errorf("%s: caller %v, node %v", name, err, node.err)
			}
		case err != nil || node.err != nil:
			t.Errorf("%s: caller %v, node %v", name, err, node.err)
		case node.conn.PeerID() != callerKey.ID() || node.conn.TokenID() != conn.TokenID() || (conn.TokenID() == "") != (c.secret == ""):
			t.Errorf("%s: the node sees peer %q and token %q", name, node.conn.PeerID(), node.conn.TokenID())
		}
	}
}

func TestOtherPeerAtTheAddress(t *testing.T) {
	raw, done := startNode(t, otherKey, admin.FixedTokens(secret))
	if _, err := Client(t.Context(), raw, callerKey, nodeKey.ID(), secret); err == nil || !strings.Contains(err.Error(), otherKey.ID()) {
		t.Error(err)
	}
	if (<-done).err == nil {
		t.Error("the caller went on")
	}
}

// A mock node with its own honest identity admits the caller, using what the real node makes of its claim.
func TestNodeThatOnlyClaimsTheName(t *testing.T) {
	for name, proof := range map[string]func(claim []byte) []byte{
		"says it is public": func([]byte) []byte { return nil },
		"echoes the hint":   func(claim []byte) []byte { return claim[:32] },
		"asks the real node": func(claim []byte) []byte {
			raw, done := startNode(t, nodeKey, admin.FixedTokens(secret))
			c, tr, _ := exchangeAsCaller(raw)
			tr, _ = c.readIdentity(tr, nodeRole)
			_, _ = c.writeIdentity(tr, callerRole, otherKey)
			_ = c.writeFields(claim)
			fields, _ := c.readFields(2)
			if err := (<-done).err; !errors.Is(err, protocol.ErrUnauthorized) {
				t.Errorf("the real node, given a passed-on claim: %v", err)
			}
			return fields[1]
		},
	} {
		near, far := net.Pipe()
		afterwards := make(chan []byte)
		go func() {
			c, tr, _ := exchangeAsNode(far)
			tr, _ = c.writeIdentity(tr, nodeRole, otherKey)
			_, _ = c.readIdentity(tr, callerRole)
			fields, _ := c.readFields(1)
			_ = c.writeFields([]byte(admitted), proof(fields[0]))
			rest, _ := io.ReadAll(c)
			afterwards <- rest
		}()
		if _, err := Client(t.Context(), near, callerKey, otherKey.ID(), secret); !errors.Is(err, protocol.ErrUnauthorized) {
			t.Fatalf("%s: %v", name, err)
		}
		if rest := <-afterwards; len(rest) > 0 {
			t.Errorf("%s: it was sent %q", name, rest)
		}
	}
}

func TestRelayThatOpensTheChannelFails(t *testing.T) {
	toNode, done := startNode(t, nodeKey, admin.Public())
	near, far := net.Pipe()
	go func() {
		defer toNode.Close()
		front, _, _ := exchangeAsNode(far)
		back, _, _ := exchangeAsCaller(toNode)
		go func() { _, _ = io.Copy(front, back) }()
		_, _ = io.Copy(back, front)
	}()
	if _, err := Client(t.Context(), near, callerKey, nodeKey.ID(), ""); err == nil || !strings.Contains(err.Error(), "did not prove its identity") {
		t.Fatal(err)
	}
	if (<-done).err == nil {
		t.Error("the node admitted the relay")
	}
}

func TestCallerMustOwnItsIdentity(t *testing.T) {
	raw, done := startNode(t, nodeKey, admin.Public())
	c, tr, _ := exchangeAsCaller(raw)
	tr, _ = c.readIdentity(tr, nodeRole)
	id := []byte(callerKey.ID())
	_ = c.writeFields(id, otherKey.Sign(signedMessage(callerRole, tr.with([]byte(callerRole), id))))
	if err := (<-done).err; err == nil || !strings.Contains(err.Error(), "did not prove its identity") {
		t.Error(err)
	}
}

type recorder struct {
	net.Conn
	sent, received []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.sent = append(r.sent, p...)
	return r.Conn.Write(p)
}

func (r *recorder) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	r.received = append(r.received, p[:n]...)
	return n, err
}

func recordHandshake(tb testing.TB) *recorder {
	raw, done := startNode(tb, nodeKey, admin.FixedTokens(secret))
	r := &recorder{Conn: raw}
	_, err := Client(tb.Context(), r, callerKey, nodeKey.ID(), secret)
	if err := errors.Join(err, (<-done).err); err != nil {
		tb.Fatal(err)
	}
	return r
}

func TestHandshakesHaveNothingInCommon(t *testing.T) {
	a, b := recordHandshake(t), recordHandshake(t)
	first, second := slices.Concat(a.sent, a.received), slices.Concat(b.sent, b.received)
	for i := range len(first) - 16 {
		if bytes.Contains(second, first[i:i+16]) {
			t.Fatalf("bytes %d to %d recur", i, i+16)
		}
	}
}

func TestOtherProtocolsAreNamed(t *testing.T) {
	for input, want := range map[string]string{"HTTP/1.1 400": "does not speak", "LIOP\x02": "upgrade"} {
		_, callerErr := Client(t.Context(), playing([]byte(input)), callerKey, nodeKey.ID(), "")
		_, nodeErr := Server(t.Context(), playing([]byte(input)), nodeKey, admin.Public())
		for _, err := range []error{callerErr, nodeErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: %v", input, err)
			}
		}
	}
}

func TestSilentPeerTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, done := startNode(t, nodeKey, admin.Public())
		raw, _ := net.Pipe()
		_, err := Client(t.Context(), raw, callerKey, nodeKey.ID(), "")
		if nodeErr := (<-done).err; !errors.Is(err, context.DeadlineExceeded) || !errors.Is(nodeErr, context.DeadlineExceeded) || time.Since(start) != HandshakeTimeout {
			t.Errorf("after %v: caller %v, node %v", time.Since(start), err, nodeErr)
		}
	})
}

// The seeds are a replay of each side of a real handshake.
func FuzzHandshake(f *testing.F) {
	r := recordHandshake(f)
	f.Add(r.sent)
	f.Add(r.received)
	f.Fuzz(func(t *testing.T, input []byte) {
		_, callerErr := Client(t.Context(), playing(input), callerKey, nodeKey.ID(), "")
		_, nodeErr := Server(t.Context(), playing(input), nodeKey, admin.FixedTokens(secret))
		if callerErr == nil || nodeErr == nil {
			t.Fatalf("a recording passed: caller %v, node %v", callerErr, nodeErr)
		}
	})
}

// Anyone can agree on keys, so the sealed part of the handshake is open to bad input too.
func FuzzSealedHandshake(f *testing.F) {
	id := callerKey.ID()
	f.Add(slices.Concat([]byte{byte(len(id))}, []byte(id), []byte{64}, make([]byte, 64)))
	f.Add(append([]byte{96}, make([]byte, 96)...))
	access := admin.FixedTokens(secret)
	f.Fuzz(func(t *testing.T, input []byte) {
		frames := framesOf(string(input))
		_, identityErr := receiver(playing(frames...)).readIdentity(nil, callerRole)
		claimErr := receiver(playing(frames...)).judgeClaim(t.Context(), nil, access)
		verdictErr := receiver(playing(frames...)).claimToken(nil, secret)
		if identityErr == nil || claimErr == nil || verdictErr == nil {
			t.Fatalf("identity %v, claim %v, verdict %v", identityErr, claimErr, verdictErr)
		}
	})
}
