package channel

import (
	"bytes"
	"crypto/cipher"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// A script is a connection that reads fixed bytes and records each write.
type script struct {
	net.Conn
	input  io.Reader
	writes [][]byte
}

func playing(input ...[]byte) *script {
	return &script{input: bytes.NewReader(slices.Concat(input...))}
}

func (s *script) Read(p []byte) (int, error)       { return s.input.Read(p) }
func (s *script) Close() error                     { return nil }
func (s *script) SetWriteDeadline(time.Time) error { return nil }
func (s *script) Write(p []byte) (int, error) {
	s.writes = append(s.writes, bytes.Clone(p))
	return len(p), nil
}

func fixedKey(role string) cipher.AEAD {
	aead, err := newAEAD(make([]byte, 32), nil, role)
	if err != nil {
		panic(err)
	}
	return aead
}

func sender(raw net.Conn) *Conn   { return newConn(raw, fixedKey(nodeRole), fixedKey(callerRole)) }
func receiver(raw net.Conn) *Conn { return newConn(raw, fixedKey(callerRole), fixedKey(nodeRole)) }

// framesOf returns the frames that carry the chunks and then close.
func framesOf(chunks ...string) [][]byte {
	wire := playing()
	c := sender(wire)
	for _, chunk := range chunks {
		_, _ = io.WriteString(c, chunk)
	}
	c.Close()
	return wire.writes
}

func TestAnyWritesArriveWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.OneOf(rapid.IntRange(0, 99), rapid.IntRange(maxData-2, maxData+2), rapid.IntRange(0, 3*maxData))
		var chunks []string
		var want []byte
		for _, size := range rapid.SliceOfN(sizes, 0, 5).Draw(t, "sizes") {
			for range size {
				want = append(want, byte(len(want)%251))
			}
			chunks = append(chunks, string(want[len(want)-size:]))
		}
		if got, err := io.ReadAll(receiver(playing(framesOf(chunks...)...))); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("read %d of %d bytes: %v", len(got), len(want), err)
		}
	})
}

func TestDisturbedFramesFail(t *testing.T) {
	f := framesOf("one", "two")
	for name, c := range map[string]struct {
		conn *Conn
		want string
	}{
		"replayed":  {receiver(playing(f[0], f[0], f[1], f[2])), "one"},
		"reordered": {receiver(playing(f[1], f[0], f[2])), ""},
		"dropped":   {receiver(playing(f[0], f[2])), "one"},
		"reflected": {sender(playing(f...)), ""},
		"oversize":  {receiver(playing([]byte{255, 255, 255, 255})), ""},
	} {
		if got, err := io.ReadAll(c.conn); !errors.Is(err, errFrame) || string(got) != c.want {
			t.Errorf("%s: read %q, %v", name, got, err)
		}
		if _, err := c.conn.Read(make([]byte, 1)); !errors.Is(err, errFrame) {
			t.Errorf("%s: the next read gave %v", name, err)
		}
	}
	wire, sent := slices.Concat(f...), []byte("onetwo")
	for i := range wire {
		if _, err := io.ReadAll(receiver(playing(wire[:i]))); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at byte %d: %v", i, err)
		}
		if got, err := io.ReadAll(receiver(playing(wire[:i], []byte{wire[i] ^ 1}, wire[i+1:]))); err == nil || !bytes.HasPrefix(sent, got) {
			t.Errorf("changed at byte %d: read %q, %v", i, got, err)
		}
	}
}

func TestReadResumesAfterDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		wire := slices.Concat(framesOf("one")...)
		go func() {
			_, _ = far.Write(wire[:9])
			time.Sleep(2 * time.Second)
			_, _ = far.Write(wire[9:])
		}()
		c := receiver(near)
		_ = c.SetReadDeadline(time.Now().Add(time.Second))
		if _, err := io.ReadAll(c); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error(err)
		}
		_ = c.SetReadDeadline(time.Time{})
		if got, err := io.ReadAll(c); string(got) != "one" || err != nil {
			t.Errorf("read %q, %v", got, err)
		}
	})
}

func FuzzFrames(f *testing.F) {
	honest, sent := slices.Concat(framesOf("one", "two")...), []byte("onetwo")
	f.Add(honest)
	f.Add(honest[:30])
	f.Fuzz(func(t *testing.T, wire []byte) {
		got, err := io.ReadAll(receiver(playing(wire)))
		if !bytes.HasPrefix(sent, got) || (err == nil) != bytes.HasPrefix(wire, honest) {
			t.Fatalf("read %q, %v", got, err)
		}
	})
}
