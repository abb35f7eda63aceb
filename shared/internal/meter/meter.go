// Package meter rewrites a WebAssembly module so that it reports its own work.
// Start at [Rewrite].
//
// The rewritten module counts down a new global at each loop head and bulk
// operation, and calls the host when the count runs out. That costs QuickJS
// about a tenth of its speed, where wazero's WithCloseOnContextDone makes it
// six to ten times slower.
package meter

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// The names that a rewritten module gains.
const (
	// HostModule.HostTick is imported as (i32) -> i32. It is given the count,
	// now negative, and returns the next one or traps.
	HostModule = "liop"
	HostTick   = "tick"
	// Counter is the exported global that holds the count. It starts at zero.
	Counter = "liop.counter"
	// StackPointer is the module's first global, exported under [Options.Emscripten].
	StackPointer = "liop.stack"
)

// Options adjust a rewrite.
type Options struct {
	// ChargeCalls also counts each function entry, for code that may recurse without looping.
	ChargeCalls bool
	// Emscripten turns the imported memory into the module's own, because a
	// wazero host module cannot export one, and exports the stack pointer.
	Emscripten bool
	// MinPages is the first size of that memory.
	MinPages uint32
}

const (
	sectionCustom    = 0
	sectionType      = 1
	sectionImport    = 2
	sectionTable     = 4
	sectionMemory    = 5
	sectionGlobal    = 6
	sectionExport    = 7
	sectionStart     = 8
	sectionElement   = 9
	sectionCode      = 10
	sectionDataCount = 12

	kindFunc   = 0
	kindMemory = 2
	kindGlobal = 3

	typeI32 = 0x7f
)

var (
	header       = []byte("\x00asm\x01\x00\x00\x00")
	sectionOrder = []byte{1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 10, 11}
)

type rewriter struct {
	Options
	sections map[byte][]byte
	// tick is the index of the new import; the module's own functions move up by one.
	tick uint32
	// counter is the index of the first new global. The next one is scratch space.
	counter uint32
	locals  uint64
}

// Rewrite returns a metered copy of module, without its custom sections. It
// accepts WebAssembly 2.0 without SIMD, and leaves validation to the runtime,
// except that the module cannot name the counter or the host function.
func Rewrite(module []byte, options Options) ([]byte, error) {
	w := &rewriter{Options: options}
	if err := w.split(module); err != nil {
		return nil, err
	}
	steps := []struct {
		section byte
		rewrite func(*reader) []byte
	}{
		{sectionImport, w.imports}, {sectionTable, w.tables}, {sectionGlobal, w.globals}, {sectionExport, w.exports},
		{sectionStart, w.start}, {sectionElement, w.elements}, {sectionCode, w.code},
	}
	for _, step := range steps {
		if content, ok := w.sections[step.section]; ok {
			r := &reader{data: content}
			w.sections[step.section] = step.rewrite(r)
			if err := r.finish(); err != nil {
				return nil, fmt.Errorf("section %d: %w", step.section, err)
			}
		}
	}
	out := slices.Clone(header)
	for _, id := range sectionOrder {
		if content, ok := w.sections[id]; ok {
			out = appendSized(append(out, id), content)
		}
	}
	return out, nil
}

func (w *rewriter) split(module []byte) error {
	if !bytes.HasPrefix(module, header) {
		return errors.New("not a WebAssembly module")
	}
	found := map[byte][]byte{}
	r := &reader{data: module[len(header):]}
	for r.more() {
		id, content := r.byte(), r.sized()
		if _, twice := found[id]; twice || id != sectionCustom && !slices.Contains(sectionOrder, id) {
			r.fail("unexpected section %d", id)
		} else if id != sectionCustom {
			found[id] = content
			// The runtime allocates for the length that a section declares.
			if section := (&reader{data: content}); id != sectionStart && id != sectionDataCount && section.count() == 0 && section.err != nil {
				r.fail("section %d is cut short", id)
			}
		}
	}
	empty := []byte{0}
	w.sections = map[byte][]byte{sectionType: empty, sectionImport: empty, sectionGlobal: empty, sectionExport: empty}
	maps.Copy(w.sections, found)
	return r.finish()
}

func (w *rewriter) imports(r *reader) []byte {
	var entries vector
	for range r.count() {
		from := r.offset
		r.sized()
		r.sized()
		switch kind := r.byte(); {
		case kind == kindFunc:
			r.uint32()
			w.tick++
		case kind == kindMemory && w.Emscripten:
			_, maximum := r.limits()
			w.sections[sectionMemory] = appendUint(appendUint([]byte{1, 1}, w.MinPages), maximum)
			continue
		default:
			r.fail("only functions can be imported")
		}
		entries.add(r.since(from))
	}
	types := &reader{data: w.sections[sectionType]}
	signatures := vector{count: types.count()}
	signatures.data = slices.Clone(types.rest())
	tick := appendSized(appendSized(nil, []byte(HostModule)), []byte(HostTick))
	entries.add(appendUint(append(tick, kindFunc), signatures.count))
	signatures.add([]byte{0x60, 1, typeI32, 1, typeI32})
	w.sections[sectionType] = signatures.bytes()
	if types.err != nil {
		r.fail("the types are cut short")
	}
	return entries.bytes()
}

// maxTableSize bounds the host memory that a module's tables take, which no page limit covers.
const maxTableSize = 1 << 18

func (w *rewriter) tables(r *reader) []byte {
	var tables vector
	var total uint64
	for range r.count() {
		elementType := r.byte()
		size, _ := r.limits()
		if total += uint64(size); total > maxTableSize {
			r.fail("its tables hold over %d entries", maxTableSize)
		}
		tables.add(appendUint(appendUint([]byte{elementType, 1}, size), size)) // never grows
	}
	return tables.bytes()
}

func (w *rewriter) globals(r *reader) []byte {
	var globals vector
	for range r.count() {
		globals.add(w.expression(slices.Clone(r.bytes(2)), r))
	}
	w.counter = globals.count
	for range 2 {
		globals.add([]byte{typeI32, 1, opI32Const, 0, opEnd})
	}
	return globals.bytes()
}

func (w *rewriter) exports(r *reader) []byte {
	var exports vector
	export := func(name []byte, kind byte, index uint32) {
		exports.add(appendUint(append(appendSized(nil, name), kind), index))
	}
	for range r.count() {
		name, kind, index := r.sized(), r.byte(), r.uint32()
		if kind == kindFunc {
			index = w.function(r, index)
		}
		export(name, kind, index)
	}
	export([]byte(Counter), kindGlobal, w.counter)
	if w.Emscripten {
		export([]byte(StackPointer), kindGlobal, 0)
	}
	return exports.bytes()
}

func (w *rewriter) start(r *reader) []byte {
	return appendUint(nil, w.function(r, r.uint32()))
}

func (w *rewriter) elements(r *reader) []byte {
	const passive, explicit, expressions = 1, 2, 4
	var segments vector
	for range r.count() {
		flags := r.byte()
		out := []byte{flags}
		if flags > 7 {
			r.fail("unknown kind of element segment")
		}
		if flags&(passive|explicit) == explicit {
			out = appendUint(out, r.uint32())
		}
		if flags&passive == 0 {
			out = w.expression(out, r)
		}
		if flags&(passive|explicit) != 0 {
			out = append(out, r.byte())
		}
		n := r.count()
		out = appendUint(out, n)
		for range n {
			if flags&expressions != 0 {
				out = w.expression(out, r)
			} else {
				out = appendUint(out, w.function(r, r.uint32()))
			}
		}
		segments.add(out)
	}
	return segments.bytes()
}

// function gives the index that a function has after the rewrite.
func (w *rewriter) function(r *reader, index uint32) uint32 {
	if index >= 1<<31 {
		r.fail("function %d does not exist", index)
	}
	if index >= w.tick {
		return index + 1
	}
	return index
}
