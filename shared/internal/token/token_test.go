package token

import (
	"bytes"
	"crypto/ed25519"
	"testing"
)

func TestClaimFitsOneTokenAndOneTranscript(t *testing.T) {
	holder, other := Derive(NewSecret()), Derive(NewSecret())
	both := []Verifier{other.Verifier, holder.Verifier}
	here, there := []byte("here"), []byte("there")
	claim := holder.Claim(here)
	if v, ok := Match(both, here, claim); !ok || v.ID != holder.Verifier.ID {
		t.Fatalf("Match = %q, %v", v.ID, ok)
	}
	if _, ok := Match(both, there, claim); ok {
		t.Error("a claim passed on another transcript")
	}
	if _, ok := Match(both[:1], here, claim); ok {
		t.Error("a claim passed for another token")
	}
	for i := range claim {
		changed := bytes.Clone(claim)
		changed[i] ^= 1
		_, changedOK := Match(both, here, changed)
		if _, shortOK := Match(both, here, claim[:i]); changedOK || shortOK {
			t.Errorf("a claim spoilt at byte %d passed", i)
		}
	}
	if proof := holder.Verifier.IssuerProof(here); bytes.Contains(claim, proof) || bytes.Equal(proof, holder.Verifier.IssuerProof(there)) {
		t.Error("the issuer's proof can be copied from a claim or from another transcript")
	}
}

func TestVerifierCannotMakeAClaim(t *testing.T) {
	v := Derive(NewSecret()).Verifier
	for _, seed := range [][]byte{v.IssuerKey, v.PublicKey} {
		for _, holder := range []*Holder{{Verifier: v, signer: ed25519.NewKeyFromSeed(seed)}, Derive(string(seed))} {
			if _, ok := Match([]Verifier{v}, nil, holder.Claim(nil)); ok {
				t.Error("what the node stores was enough to call it")
			}
		}
	}
}
