// Package identity holds the Ed25519 keys that name agents and nodes. Start at
// [LoadAgent] or [LoadNode] for a lasting key, or [Generate] for a passing one.
package identity

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
)

// A Key is an Ed25519 private key. It is safe for concurrent use.
type Key struct {
	private crypto.PrivKey
	id      string
}

// Generate returns a new key that is stored nowhere.
func Generate() *Key {
	private, _, err := crypto.GenerateEd25519Key(rand.Reader)
	if err != nil {
		panic(err) // crypto/rand does not fail
	}
	key, err := newKey(private)
	if err != nil {
		panic(err) // every Ed25519 key has a peer id
	}
	return key
}

func newKey(private crypto.PrivKey) (*Key, error) {
	if private.Type() != crypto.Ed25519 {
		return nil, fmt.Errorf("the key is %s, not Ed25519", private.Type())
	}
	id, err := peer.IDFromPrivateKey(private)
	if err != nil {
		return nil, err
	}
	return &Key{private: private, id: id.String()}, nil
}

// ID returns the key's libp2p peer id, which contains the public key.
func (k *Key) ID() string { return k.id }

// String returns the peer id, so that printing a key does not show its secret.
func (k *Key) String() string { return k.id }

// Libp2p returns the key in the form that a libp2p host takes.
func (k *Key) Libp2p() crypto.PrivKey { return k.private }

// Sign returns the 64-byte signature of msg. One key serves several protocols,
// so msg must start with a string that is unique to its purpose.
func (k *Key) Sign(msg []byte) []byte {
	sig, err := k.private.Sign(msg)
	if err != nil {
		panic(err) // Ed25519 signing does not fail
	}
	return sig
}

// Verify checks that the holder of the peer id signed msg.
func Verify(id string, msg, sig []byte) error {
	signer, err := peer.Decode(id)
	if err != nil {
		return fmt.Errorf("%.64q is not a peer id", id)
	}
	public, err := signer.ExtractPublicKey()
	if err != nil || public.Type() != crypto.Ed25519 {
		return fmt.Errorf("peer id %s does not hold an Ed25519 key", signer)
	}
	if ok, err := public.Verify(msg, sig); err != nil || !ok {
		return errors.New("the signature does not match")
	}
	return nil
}
