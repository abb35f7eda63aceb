package envelope

import (
	"encoding/base64"
	"strings"

	"github.com/liop/liop/shared/protocol"
)

const base64Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=\r\n"

// modulePrefix is WebAssembly's magic number and version, in base64.
const modulePrefix = "AGFzbQEAAA"

// MayHoldModule reports whether a payload starts like a module, and has no code
// after that for [Parse] to spend time on.
func MayHoldModule(payload string) bool {
	at := strings.Index(payload[:min(len(payload), 256)], modulePrefix)
	return at >= 0 && len(strings.TrimLeft(payload[at:], base64Alphabet)) < 256
}

// IsModule reports whether the body is a WebAssembly module in base64, and not JavaScript.
func (p Program) IsModule() bool { return strings.HasPrefix(p.Body, modulePrefix) }

// Module decodes the body.
func (p Program) Module() ([]byte, error) {
	wasm, err := base64.StdEncoding.DecodeString(p.Body)
	if err != nil {
		return nil, protocol.Refuse(protocol.ErrInvalid, "the module cannot be decoded (%v); send it in standard base64, with padding", err)
	}
	return wasm, nil
}
