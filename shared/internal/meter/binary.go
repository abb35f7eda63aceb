package meter

import (
	"encoding/binary"
	"fmt"
	"math"
)

// A reader walks the binary format. After its first error it returns only zeros.
type reader struct {
	data   []byte
	offset int
	err    error
}

func (r *reader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	r.offset = len(r.data)
}

func (r *reader) more() bool            { return r.offset < len(r.data) }
func (r *reader) rest() []byte          { return r.data[r.offset:] }
func (r *reader) since(from int) []byte { return r.data[from:r.offset] }

func (r *reader) finish() error {
	if r.more() {
		r.fail("%d stray bytes", len(r.rest()))
	}
	return r.err
}

func (r *reader) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest())) {
		r.fail("cut short")
		return nil
	}
	r.offset += int(n)
	return r.since(r.offset - int(n))
}

func (r *reader) byte() byte {
	if b := r.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint32() uint32 {
	v, n := binary.Uvarint(r.rest())
	if n <= 0 || n > binary.MaxVarintLen32 || v > math.MaxUint32 {
		r.fail("malformed integer")
		return 0
	}
	r.offset += n
	return uint32(v)
}

// count reads the length of a vector, whose items take at least a byte each.
func (r *reader) count() uint32 {
	n := r.uint32()
	if uint64(n) > uint64(len(r.rest())) {
		r.fail("cut short")
		return 0
	}
	return n
}

func (r *reader) sized() []byte { return r.bytes(r.uint32()) }

func (r *reader) skipInteger() {
	for r.byte() >= 0x80 {
		continue
	}
}

func (r *reader) limits() (minimum, maximum uint32) {
	switch r.byte() {
	case 0:
		return r.uint32(), 0
	case 1:
		return r.uint32(), r.uint32()
	}
	r.fail("unknown kind of limits")
	return 0, 0
}

// A vector collects encoded items.
type vector struct {
	count uint32
	data  []byte
}

func (v *vector) add(item []byte) {
	v.count++
	v.data = append(v.data, item...)
}

func (v *vector) bytes() []byte { return append(appendUint(nil, v.count), v.data...) }

func appendUint(out []byte, v uint32) []byte { return binary.AppendUvarint(out, uint64(v)) }

func appendSized(out, content []byte) []byte {
	return append(appendUint(out, uint32(len(content))), content...)
}
