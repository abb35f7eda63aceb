package syntax

import (
	"time"
	"unsafe"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/parser"
)

// parseDeadline leaves ample room: the largest payload takes 0.2 s on a busy core (BenchmarkParseLargest).
const parseDeadline = 2 * time.Second

// parseWithin runs goja's parser, and stops it at the deadline.
//
// The screen refuses the plain ways to make goja backtrack, but no screen short of a parser
// finds them all: after an error goja reads on, with its own idea of where brackets and
// strings end, and a few hundred bytes can then take years. It cannot be cancelled and calls
// nothing of ours as it works. So at the deadline its private copy of the text is blanked:
// it meets the end of the input and unwinds, and what it built is thrown away.
func parseWithin(deadline time.Duration, source string) (program *ast.Program, late bool, err error) {
	var files file.FileSet
	var timer *time.Timer
	defer func() {
		if timer != nil && !timer.Stop() {
			program, late = nil, true
		}
	}()
	// Options run after goja has put its copy in files, and before it reads it.
	arm := alsoCall(parser.WithDisableSourceMaps, func() {
		text := files.File(1).Source()
		timer = time.AfterFunc(deadline, func() { blank(text) })
	})
	// The conversion to bytes makes sure that the copy is not the caller's string.
	program, err = parser.ParseFile(&files, "", []byte(source), 0, arm)
	return program, false, err
}

// alsoCall extends an option, whose parameter has a type that goja does not export.
func alsoCall[T any](option func(*T), f func()) func(*T) {
	return func(options *T) {
		option(options)
		f()
	}
}

// blank races with the parser on purpose. It stores single bytes and no pointers,
// so the worst that the parser can see is text that is not JavaScript.
//
//go:norace
func blank(text string) {
	bytes := unsafe.Slice(unsafe.StringData(text), len(text))
	for i := range bytes {
		bytes[i] = ' '
	}
}
