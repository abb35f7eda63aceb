package protocol

import "fmt"

// A Reason is a kind of refusal. Test for one with errors.Is(err, protocol.ErrLimit).
// Its text is its name on the wire.
type Reason string

func (r Reason) Error() string { return string(r) }

// The reasons for a refusal.
const (
	ErrNotFound     Reason = "not found"         // no such tool, prompt or resource
	ErrInvalid      Reason = "invalid input"     // bad arguments, envelope or syntax
	ErrGuardian     Reason = "forbidden code"    // the program reaches for the host
	ErrThrown       Reason = "program failed"    // the program, or a plain tool, threw
	ErrLimit        Reason = "limit exceeded"    // fuel, time, memory or size
	ErrNotLifted    Reason = "not an aggregate"  // a private or exact table cannot answer this use of its rows
	ErrColumn       Reason = "bad column"        // no such column, or an identifier used as data
	ErrBudget       Reason = "budget spent"      // the table's privacy budget cannot pay for the call
	ErrEgress       Reason = "egress violation"  // the PII Shield stopped the result
	ErrBusy         Reason = "busy"              // try again later
	ErrUnauthorized Reason = "unauthorized"      // no token, a wrong one or a revoked one
	ErrUnavailable  Reason = "unavailable"       // the node cannot be reached
	ErrReceipt      Reason = "receipt not valid" // the answer does not match its receipt
)

// A Refusal tells the caller why there is no result, and what to do about it.
type Refusal struct {
	Reason Reason `json:"reason"`
	// Line is the line of the payload at fault, from 1, or 0 if there is none.
	Line int `json:"line,omitempty"`
	// Message gives the cause and then the mend.
	Message string `json:"message"`
}

// Refuse returns a refusal with a formatted message.
func Refuse(reason Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// At returns a copy of r that points at a line.
func (r *Refusal) At(line int) *Refusal {
	return &Refusal{Reason: r.Reason, Line: line, Message: r.Message}
}

func (r *Refusal) Error() string {
	if r.Line > 0 {
		return fmt.Sprintf("line %d: %s", r.Line, r.Message)
	}
	return r.Message
}

func (r *Refusal) Unwrap() error { return r.Reason }
