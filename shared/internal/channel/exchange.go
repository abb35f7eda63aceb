package channel

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/cloudflare/circl/kem/xwing"
)

const (
	magic   = "LIOP"
	version = 1
	// Each end's first bytes.
	preamble = magic + string(rune(version))
	// The caller's and the node's labels for keys and signatures.
	callerRole = "liop channel 1 caller"
	nodeRole   = "liop channel 1 node"
)

var errVersion = errors.New("the peer speaks another version of the LIOP channel")

// A transcript is a hash of the handshake so far.
type transcript []byte

func (t transcript) with(parts ...[]byte) transcript {
	h := sha256.New()
	h.Write(t)
	for _, part := range parts {
		h.Write(binary.BigEndian.AppendUint32(nil, uint32(len(part))))
		h.Write(part)
	}
	return h.Sum(nil)
}

// exchangeAsCaller agrees on keys with a peer who has yet to prove who it is.
func exchangeAsCaller(raw net.Conn) (*Conn, transcript, error) {
	private, public, err := xwing.GenerateKeyPair(nil)
	if err != nil {
		return nil, nil, err
	}
	packed := make([]byte, xwing.PublicKeySize)
	public.Pack(packed)
	if err := writeHello(raw, packed); err != nil {
		return nil, nil, err
	}
	ciphertext, err := readHello(raw, xwing.CiphertextSize)
	if err != nil {
		return nil, nil, err
	}
	secret := make([]byte, xwing.SharedKeySize)
	private.DecapsulateTo(secret, ciphertext)
	return seal(raw, secret, packed, ciphertext, nodeRole, callerRole)
}

// exchangeAsNode is the other half of exchangeAsCaller.
func exchangeAsNode(raw net.Conn) (*Conn, transcript, error) {
	packed, err := readHello(raw, xwing.PublicKeySize)
	if errors.Is(err, errVersion) {
		_ = writeHello(raw, nil) // so that the caller can name the cause
	}
	if err != nil {
		return nil, nil, err
	}
	secret, ciphertext, err := xwing.Encapsulate(packed, nil)
	if err != nil {
		return nil, nil, fmt.Errorf("the caller's X-Wing key: %w", err)
	}
	if err := writeHello(raw, ciphertext); err != nil {
		return nil, nil, err
	}
	return seal(raw, secret, packed, ciphertext, callerRole, nodeRole)
}

func writeHello(w io.Writer, body []byte) error {
	_, err := w.Write(slices.Concat([]byte(preamble), body))
	return err
}

func readHello(r io.Reader, size int) ([]byte, error) {
	start := make([]byte, len(preamble))
	if _, err := io.ReadFull(r, start); err != nil {
		return nil, unexpected(err)
	}
	if string(start[:len(magic)]) != magic {
		return nil, errors.New("the peer does not speak the LIOP channel; check its address")
	}
	if theirs := start[len(magic)]; theirs != version {
		return nil, fmt.Errorf("%w (%d, and this is %d); upgrade the older end", errVersion, theirs, version)
	}
	body := make([]byte, size)
	_, err := io.ReadFull(r, body)
	return body, unexpected(err)
}

func seal(raw net.Conn, secret, publicKey, ciphertext []byte, theirRole, ourRole string) (*Conn, transcript, error) {
	t := transcript(nil).with([]byte(preamble), publicKey, ciphertext)
	in, inErr := newAEAD(secret, t, theirRole)
	out, outErr := newAEAD(secret, t, ourRole)
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, nil, err
	}
	return newConn(raw, in, out), t, nil
}

func newAEAD(secret []byte, t transcript, senderRole string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, secret, t, senderRole, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}
