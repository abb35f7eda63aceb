// Package audit keeps the hash-chained record of calls in the state file.
// Start at [Open] to write it, and at [Read] and [Verify] to look at it.
package audit

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// Answered is the outcome of a call that was not refused.
const Answered = "answered"

// An Entry records one call. Most of its text was chosen by the caller.
type Entry struct {
	// Seq counts the entries of all the nodes of a home, from 1.
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	Tool string    `json:"tool"`
	// Caller is a token's id, a peer id, an address, or "local".
	Caller  string `json:"caller"`
	Program string `json:"program,omitempty"`
	// Params are a program's params, or the arguments of any other call.
	Params string `json:"params,omitempty"`
	// Outcome is "answered", or the refusal's reason.
	Outcome string `json:"outcome"`
	// Released is the result, or the refusal's text.
	Released string `json:"released,omitempty"`
	Accuracy string `json:"accuracy,omitempty"`
	Receipt  string `json:"receipt,omitempty"`
	// Cost is the ρ of this call; Spent and Total are its table's, after it.
	Cost  float64 `json:"cost"`
	Spent float64 `json:"spent"`
	Total float64 `json:"total"`
	// Hash covers this entry and all those before it.
	Hash string `json:"hash,omitempty"`
}

// bounded cuts each text to its limit.
func (e Entry) bounded() Entry {
	e.Node, e.Tool, e.Caller, e.Outcome = cut(e.Node, 256), cut(e.Tool, 256), cut(e.Caller, 256), cut(e.Outcome, 256)
	e.Program, e.Params = cut(e.Program, 16<<10), cut(e.Params, 4<<10)
	e.Released, e.Accuracy, e.Receipt = cut(e.Released, 32<<10), cut(e.Accuracy, 8<<10), cut(e.Receipt, 4<<10)
	return e
}

// cut leaves a digest of the whole, so that a copy found elsewhere can be matched to the entry.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… [cut from %d bytes, SHA-256 %x]", strings.ToValidUTF8(text[:limit], ""), len(text), sha256.Sum256([]byte(text)))
}

const hashVersion = "v1:"

// chain returns the hash of the entry whose JSON is body.
func chain(previous, body string) string {
	return fmt.Sprintf("%s%x", hashVersion, sha256.Sum256([]byte("liop-audit-"+hashVersion+previous+"\n"+body)))
}
