// Package rpc carries a [protocol.Service]'s calls as gRPC in the sealed
// channel. Start at [NewServer] and [Dial]; docs/protocol.md lists the messages.
package rpc

import (
	"encoding/binary"
	"errors"
	"strconv"
	"time"

	"google.golang.org/grpc/mem"

	"github.com/liop/liop/shared/protocol"
)

const (
	serviceName        = "liop.v1.Node"
	methodCallTool     = "CallTool"
	methodGetPrompt    = "GetPrompt"
	methodReadResource = "ReadResource"

	maxMessageSize = 16 << 20
	maxFields      = 1024
	// A fixed window spares each call gRPC's bandwidth probe.
	windowSize = 1 << 20
	// A silent peer is dropped after 8 to 10 s. gRPC's own client cannot ping more often than every 10 s.
	heartbeat = 2 * time.Second
)

// The first field of a reply.
const (
	replyText    = "text"
	replyObject  = "object"
	replyRefusal = "refusal"
)

var errMalformed = errors.New("malformed message")

// A message is a list of byte strings, each sent after its big-endian 32-bit length.
type message []string

func (m message) size() int {
	size := 4 * len(m)
	for _, field := range m {
		size += len(field)
	}
	return size
}

// checkLimits refuses a message that the other end would not read.
func (m message) checkLimits(what string) *protocol.Refusal {
	if m.size() > maxMessageSize || len(m) > maxFields {
		return protocol.Refuse(protocol.ErrLimit, "the %s is over the mesh's limit of %d MiB or %d fields; make it smaller", what, maxMessageSize>>20, maxFields)
	}
	return nil
}

func (m message) encode() []byte {
	data := make([]byte, 0, m.size())
	for _, field := range m {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(field))), field...)
	}
	return data
}

func decode(data []byte) (message, error) {
	m := make(message, 0, 4)
	for len(data) > 0 {
		if len(data) < 4 || len(m) == maxFields {
			return nil, errMalformed
		}
		size, rest := binary.BigEndian.Uint32(data), data[4:]
		if uint64(size) > uint64(len(rest)) {
			return nil, errMalformed
		}
		m, data = append(m, string(rest[:size])), rest[size:]
	}
	return m, nil
}

func resultReply(result *protocol.Result) message {
	if result.Structured {
		return message{replyObject, result.Text}
	}
	return message{replyText, result.Text}
}

func refusalReply(refusal *protocol.Refusal) message {
	return message{replyRefusal, string(refusal.Reason), strconv.Itoa(refusal.Line), refusal.Message}
}

func parseReply(m message) (*protocol.Result, error) {
	switch {
	case len(m) == 2 && (m[0] == replyText || m[0] == replyObject):
		return &protocol.Result{Text: m[1], Structured: m[0] == replyObject}, nil
	case len(m) == 4 && m[0] == replyRefusal:
		if line, err := strconv.Atoi(m[2]); err == nil {
			return nil, &protocol.Refusal{Reason: protocol.Reason(m[1]), Line: line, Message: m[3]}
		}
	}
	return nil, errMalformed
}

// codec lets gRPC carry a *message.
type codec struct{}

func (codec) Name() string { return "liop" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.(*message).encode())}, nil
}

func (codec) Unmarshal(data mem.BufferSlice, v any) (err error) {
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	*v.(*message), err = decode(buffer.ReadOnlyData())
	return err
}
