// Package channel seals a connection between a caller and a node, and proves
// their identities and the caller's token. Start at [Client] and [Server];
// docs/protocol.md describes the wire.
package channel

import (
	"bufio"
	"crypto/cipher"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A frame is a big-endian length, then a kind and its data, sealed.
const (
	headerSize = 4
	minSealed  = 1 + 16   // the kind and GCM's tag
	maxData    = 32 << 10 // gRPC's write buffer, so one flush is one frame

	kindData      = 0
	kindHeartbeat = 1
	kindClose     = 2
)

const (
	closeWait   = 100 * time.Millisecond
	missedBeats = 4
)

var errFrame = errors.New("a frame was changed, replayed or reordered on the way")

// A Conn is a sealed connection. Read returns io.EOF only if the peer closed
// it, and io.ErrUnexpectedEOF if it was cut.
type Conn struct {
	raw     net.Conn
	peerID  string
	tokenID string

	readMu  sync.Mutex
	reader  *bufio.Reader
	in      direction
	unread  []byte // points into reader's buffer
	readErr error
	heard   atomic.Bool

	writeMu  sync.Mutex
	out      direction
	frame    []byte
	writeErr error

	closeOnce sync.Once
	closed    chan struct{}
}

// A direction numbers its frames, so each opens once, and only in its place.
type direction struct {
	aead    cipher.AEAD
	counter uint64
	nonce   [12]byte
}

func (d *direction) nextNonce() []byte {
	binary.BigEndian.PutUint64(d.nonce[4:], d.counter)
	d.counter++
	return d.nonce[:]
}

func newConn(raw net.Conn, in, out cipher.AEAD) *Conn {
	return &Conn{
		raw:    raw,
		reader: bufio.NewReaderSize(raw, headerSize+minSealed+maxData),
		in:     direction{aead: in},
		out:    direction{aead: out},
		closed: make(chan struct{}),
	}
}

// PeerID is the identity that the other end proved.
func (c *Conn) PeerID() string { return c.peerID }

// TokenID names the token that both ends proved. It is empty if there was none.
func (c *Conn) TokenID() string { return c.tokenID }

// Closed is closed when this end is, by Close or by KeepAlive.
func (c *Conn) Closed() <-chan struct{} { return c.closed }

func (c *Conn) Read(p []byte) (int, error) {
	c.readMu.Lock()
	defer c.readMu.Unlock()
	for len(c.unread) == 0 && len(p) > 0 {
		if c.readErr != nil {
			return 0, c.readErr
		}
		var err error
		if c.unread, err = c.readFrame(); errors.Is(err, os.ErrDeadlineExceeded) {
			return 0, err // nothing was consumed, so a later Read can go on
		}
		c.readErr = err
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// readFrame returns the next frame's data, which is valid until the next call.
func (c *Conn) readFrame() ([]byte, error) {
	header, err := c.reader.Peek(headerSize)
	if err != nil {
		return nil, unexpected(err)
	}
	size := binary.BigEndian.Uint32(header)
	if size < minSealed || size > minSealed+maxData {
		return nil, errFrame
	}
	frame, err := c.reader.Peek(headerSize + int(size))
	if err != nil {
		return nil, unexpected(err)
	}
	_, _ = c.reader.Discard(len(frame)) // cannot fail after Peek
	sealed := frame[headerSize:]
	plain, err := c.in.aead.Open(sealed[:0], c.in.nextNonce(), sealed, frame[:headerSize])
	if err != nil {
		return nil, errFrame
	}
	c.heard.Store(true)
	switch plain[0] {
	case kindData:
		return plain[1:], nil
	case kindHeartbeat:
		return nil, nil
	case kindClose:
		return nil, io.EOF
	}
	return nil, errFrame
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Write seals and sends p. Once it has failed, even by a deadline, it always fails.
func (c *Conn) Write(p []byte) (int, error) {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	for sent := 0; sent < len(p); sent += maxData {
		if err := c.writeFrame(kindData, p[sent:min(sent+maxData, len(p))]); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}

func (c *Conn) writeFrame(kind byte, data []byte) error {
	if c.writeErr != nil {
		return c.writeErr
	}
	size := minSealed + len(data)
	if cap(c.frame) < headerSize+size {
		c.frame = make([]byte, max(headerSize+size, 2*cap(c.frame)))
	}
	header := binary.BigEndian.AppendUint32(c.frame[:0], uint32(size))
	plain := append(append(header[headerSize:], kind), data...)
	c.out.aead.Seal(plain[:0], c.out.nextNonce(), plain, header)
	_, c.writeErr = c.raw.Write(c.frame[:headerSize+size])
	return c.writeErr
}

// KeepAlive sends a heartbeat at each interval, and closes the connection after
// four intervals without a frame. Both ends must call it, and keep reading.
func (c *Conn) KeepAlive(interval time.Duration) {
	// Two goroutines, because a write to a dead peer can block.
	go c.every(interval, func() {
		c.writeMu.Lock()
		defer c.writeMu.Unlock()
		_ = c.writeFrame(kindHeartbeat, nil) // the next Write reports it
	})
	missed := 0
	go c.every(interval, func() {
		if c.heard.Swap(false) {
			missed = 0
		} else if missed++; missed == missedBeats {
			c.Close()
		}
	})
}

func (c *Conn) every(interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-c.closed:
			return
		}
	}
}

// Close tells the peer, unless a write is in progress, and closes the connection.
func (c *Conn) Close() error {
	err := net.ErrClosed
	c.closeOnce.Do(func() {
		close(c.closed)
		if c.writeMu.TryLock() {
			if c.raw.SetWriteDeadline(time.Now().Add(closeWait)) == nil {
				_ = c.writeFrame(kindClose, nil) // the peer may be gone
			}
			c.writeErr = net.ErrClosed
			c.writeMu.Unlock()
		}
		err = c.raw.Close()
	})
	return err
}

// LocalAddr implements [net.Conn].
func (c *Conn) LocalAddr() net.Addr { return c.raw.LocalAddr() }

// RemoteAddr implements [net.Conn].
func (c *Conn) RemoteAddr() net.Addr { return c.raw.RemoteAddr() }

// SetDeadline implements [net.Conn].
func (c *Conn) SetDeadline(t time.Time) error { return c.raw.SetDeadline(t) }

// SetReadDeadline implements [net.Conn].
func (c *Conn) SetReadDeadline(t time.Time) error { return c.raw.SetReadDeadline(t) }

// SetWriteDeadline implements [net.Conn].
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.raw.SetWriteDeadline(t) }
