package protocol

import "context"

// A Caller is who made a call that came over the mesh.
type Caller struct {
	// PeerID is proved, but anyone can make a new one.
	PeerID string
	// TokenID names the token that the caller proved it holds. It is empty on a public node.
	TokenID string
	// Session is the same for every call on one connection, and for no other.
	Session string
	// Address is the far end of the connection: ip:port, or a peer id for a relayed one.
	Address string
}

type callerKey struct{}

// WithCaller returns a context that carries the caller.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerFrom returns the caller in ctx. A local call has none.
func CallerFrom(ctx context.Context) (Caller, bool) {
	caller, ok := ctx.Value(callerKey{}).(Caller)
	return caller, ok
}
