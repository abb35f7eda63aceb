package client

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/liop/liop/shared/protocol"
)

// maxName leaves a desktop client room for its own prefix within a model's 64 characters.
const (
	maxName      = 48
	maxNodeLabel = 12
)

// plainName is what an offer is called if no other node has a better claim.
func plainName(key offerKey) string {
	if key.kind == resourceKind || len(key.name) <= maxName && key.name == safeName(key.name) {
		return key.name
	}
	return withSuffix(key.name, "_"+digest(key.name))
}

// qualifiedName always names this node's offer, whichever nodes come and go.
func qualifiedName(key offerKey, p *profile) string {
	if key.kind == resourceKind {
		separator := "?"
		if strings.Contains(key.name, "?") {
			separator = "&"
		}
		return key.name + separator + "node=" + p.manifest.PeerID
	}
	label := safeName(p.name)
	return withSuffix(key.name, "_"+label[:min(len(label), maxNodeLabel)]+"_"+digest(p.manifest.PeerID+"\x00"+key.name))
}

// sameEverywhere reports whether every node's copy is the same, so that listing one is enough.
func sameEverywhere(key offerKey) bool {
	return key == offerKey{resourceKind, protocol.EnvelopeSpecURI}
}

func withSuffix(name, suffix string) string {
	name = safeName(name)
	return name[:min(len(name), maxName-len(suffix))] + suffix
}

func safeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, name)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:4])
}
