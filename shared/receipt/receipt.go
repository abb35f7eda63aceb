// Package receipt signs and checks the answers of logic tools. Start at [Call]
// for a live call, [Verify] for a saved answer, and [Sign] in a node.
//
// A receipt binds an answer to a program, its parameters, the caller's nonce
// and the node's key. It is a signed statement and not a zero-knowledge proof:
// a dishonest node can sign a lie.
package receipt

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/internal/envelope"
	"github.com/liop/liop/shared/protocol"
)

// nonceSize puts the chance that a given old answer fits a new call at 2^-96.
const nonceSize = 12

// A Statement is what a node says about an answer, beyond the answer itself.
type Statement struct {
	// Params are the call's parameters. Absent, null and {} are alike.
	Params json.RawMessage
	Nonce  []byte
	// Snapshot and Policy go into the receipt whole, so keep them short.
	Snapshot, Policy string
	// Time is kept to the second. Zero means now.
	Time time.Time
}

// Sign fills in the answer's receipt and status, and encodes it. The bytes of
// Result, Accuracy and Budget must be valid JSON, and are copied as they are.
func Sign(key *identity.Key, answer protocol.Answer, s Statement) *protocol.Result {
	if s.Time.IsZero() {
		s.Time = time.Now()
	}
	m := membersOf(answer)
	head := encodeHead(key, s)
	m[memberReceipt] = quote(encoding.EncodeToString(append(head, key.Sign(signedMessage(head, m))...)))
	return &protocol.Result{Text: m.encode(), Structured: true}
}

// Expected is what the caller knows of an answer. An empty field is not
// checked: without Signer, a receipt made with anyone's key passes.
type Expected struct {
	// Signer is the node's peer id; Payload is the program, bare or in its envelope.
	Signer, Payload string
	// Params is {} to require that there were none.
	Params json.RawMessage
	Nonce  []byte
}

// Verify checks an answer against its receipt, and the receipt against want.
// The answer's white space and string escapes may differ from those that were
// signed; nothing else may. Every error is a [protocol.ErrReceipt] refusal.
func Verify(answer []byte, want Expected) (*Journal, error) {
	m, err := parseMembers(answer)
	if err != nil {
		return nil, err
	}
	journal, head, signature, err := decodeReceipt(unquote(m[memberReceipt]))
	if err != nil {
		return nil, err
	}
	if identity.Verify(journal.Signer, signedMessage(head, m), signature) != nil {
		return nil, refuse("the answer or its receipt was changed after it was signed")
	}
	journal.ImageID = unquote(m[memberImageID])
	if err := want.check(journal); err != nil {
		return nil, err
	}
	return journal, nil
}

func (want Expected) check(j *Journal) error {
	switch {
	case want.Signer != "" && want.Signer != j.Signer:
		return refuse("it was signed by %s, not by %.64q", j.Signer, want.Signer)
	case len(want.Nonce) > 0 && !bytes.Equal(want.Nonce, j.Nonce):
		return refuse("it answers another call (the nonce differs)")
	case len(want.Params) > 0 && !bytes.Equal(hashParams(want.Params), j.ParamsHash):
		return refuse("it was computed with other parameters")
	case want.Payload == "":
		return nil
	}
	program, err := envelope.Parse(want.Payload)
	if err != nil {
		return refuse("the expected program cannot be read (%v)", err)
	}
	if program.ImageID() != j.ImageID {
		return refuse("it was computed by another program")
	}
	return nil
}

// Call sends a call to a logic tool with a fresh nonce, in place of any that it
// has, and returns the result only if signer's receipt binds it to this very
// call. An error from send is returned as it is.
func Call(ctx context.Context, signer string, call protocol.Call, send func(context.Context, protocol.Call) (*protocol.Result, error)) (*protocol.Result, error) {
	if signer == "" {
		return nil, refuse("the node's peer id is not known")
	}
	call.Nonce = make([]byte, nonceSize)
	rand.Read(call.Nonce)
	// Bad arguments are sent too: the node's refusal says best what is wrong with them.
	result, err := send(ctx, call)
	if err != nil {
		return nil, err
	}
	var args protocol.LogicArguments
	if json.Unmarshal(call.Arguments, &args) != nil || args.Payload == "" {
		return nil, refuse("the node answered a call that holds no program")
	}
	if result == nil {
		return nil, refuse("the node sent no answer")
	}
	if len(args.Params) == 0 {
		args.Params = json.RawMessage("{}")
	}
	want := Expected{Signer: signer, Payload: args.Payload, Params: args.Params, Nonce: call.Nonce}
	if _, err := Verify([]byte(result.Text), want); err != nil {
		return nil, err
	}
	return result, nil
}

func refuse(cause string, args ...any) error {
	return protocol.Refuse(protocol.ErrReceipt, "the receipt is not valid: "+cause+"; do not rely on this answer, ask the node again", args...)
}
