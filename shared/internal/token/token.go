// Package token lets a caller prove that it holds a token, and a node that it
// issued it, without either sending it. Start at [Derive].
//
// A secret yields a signing key and an issuer key. The node keeps the issuer key
// and the public half of the signing key, which are not enough to call it.
package token

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// ClaimSize is the length of a claim: a hint at the token, then a signature.
const ClaimSize = sha256.Size + ed25519.SignatureSize

const domain = "liop token 1 "

// NewSecret returns a token of 256 random bits.
func NewSecret() string {
	var random [32]byte
	rand.Read(random[:])
	return "liop1_" + hex.EncodeToString(random[:])
}

// A Verifier is what a node keeps of a token.
type Verifier struct {
	// ID names the token to its owner. It is not secret.
	ID        string
	PublicKey ed25519.PublicKey
	IssuerKey []byte
}

// A Holder is the caller's side of a token.
type Holder struct {
	Verifier Verifier
	signer   ed25519.PrivateKey
}

// Derive returns the keys of a secret.
func Derive(secret string) *Holder {
	root := mac([]byte(domain), "root", []byte(secret))
	signer := ed25519.NewKeyFromSeed(mac(root, "signing key", nil))
	public := signer.Public().(ed25519.PublicKey)
	return &Holder{signer: signer, Verifier: Verifier{
		ID:        hex.EncodeToString(mac(public, "id", nil)[:6]),
		PublicKey: public,
		IssuerKey: mac(root, "issuer key", nil),
	}}
}

// Claim proves that the holder is a party to the transcript. To anyone without
// the verifier, two claims of one token look unrelated.
func (h *Holder) Claim(transcript []byte) []byte {
	return append(h.Verifier.hint(transcript), ed25519.Sign(h.signer, claimMessage(transcript))...)
}

// Match returns the verifier of the token that made a claim.
func Match(verifiers []Verifier, transcript, claim []byte) (Verifier, bool) {
	if len(claim) != ClaimSize {
		return Verifier{}, false
	}
	hint, signature := claim[:sha256.Size], claim[sha256.Size:]
	for _, v := range verifiers {
		if hmac.Equal(hint, v.hint(transcript)) && ed25519.Verify(v.PublicKey, claimMessage(transcript), signature) {
			return v, true
		}
	}
	return Verifier{}, false
}

// IssuerProof proves that the token's issuer is a party to the transcript.
func (v Verifier) IssuerProof(transcript []byte) []byte {
	return mac(v.IssuerKey, "issuer proof", transcript)
}

// hint lets a node find the token at the cost of one HMAC for each that it has.
func (v Verifier) hint(transcript []byte) []byte {
	return mac(v.IssuerKey, "hint", transcript)
}

func claimMessage(transcript []byte) []byte {
	return slices.Concat([]byte(domain+"claim\x00"), transcript)
}

func mac(key []byte, purpose string, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(domain + purpose + "\x00"))
	h.Write(data)
	return h.Sum(nil)
}
