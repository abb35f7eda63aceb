package source

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on decompression. Ordinary data shrinks 3 to 50 times, and deflate's best is about 1,000.
const (
	freeBytes    = 64 << 20 // what any file may unpack to
	maxExpansion = 300      // and how many times its size beyond that
	maxHeldBytes = 2 << 30  // of what is unpacked whole: gzipped Parquet, and workbooks
)

// input is a file, which a format may read more than once, and how to read it.
type input struct {
	Options
	file    io.ReaderAt
	size    int64
	gzipped bool

	reporting sync.Mutex
	done      int64
}

func (in *input) unpackLimit() int64 { return freeBytes + maxExpansion*in.size }

// report passes on progress, which a second reading does not set back.
func (in *input) report(done, total int64) {
	in.reporting.Lock()
	defer in.reporting.Unlock()
	if in.Progress != nil && done > in.done {
		in.done = done
		in.Progress(min(done, total), total)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// text reads the file from its start, less any byte-order mark. Invalid UTF-8
// passes through, to be refused with its line instead of replaced in silence.
func (in *input) text() io.Reader {
	var done int64
	r := io.Reader(readerFunc(func(p []byte) (int, error) {
		n, err := io.NewSectionReader(in.file, done, in.size-done).Read(p)
		done += int64(n)
		in.report(done, in.size)
		return n, err
	}))
	if in.gzipped {
		r = gunzip(r, in.unpackLimit())
	}
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// whole returns the bytes of a format that is not read in order.
func (in *input) whole() (*io.SectionReader, error) {
	file := io.NewSectionReader(in.file, 0, in.size)
	if !in.gzipped {
		return file, nil
	}
	data, err := io.ReadAll(gunzip(file, min(in.unpackLimit(), maxHeldBytes)))
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), err
}

func gunzip(r io.Reader, limit int64) io.Reader {
	unpacked, err := gzip.NewReader(r)
	var total int64
	return readerFunc(func(p []byte) (n int, _ error) {
		if err == nil {
			n, err = unpacked.Read(p)
		}
		switch total += int64(n); {
		case total > limit:
			return 0, fmt.Errorf("unpacks to over %d MiB, the limit for its size; if that is right, gunzip it first", limit>>20)
		case err != nil && !errors.Is(err, io.EOF):
			return 0, damaged("gzip", err)
		}
		return n, err
	})
}
