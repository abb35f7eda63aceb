package meter

const (
	opBlock      = 0x02
	opLoop       = 0x03
	opIf         = 0x04
	opEnd        = 0x0b
	opBrTable    = 0x0e
	opCall       = 0x10
	opSelectType = 0x1c
	opGlobalGet  = 0x23
	opGlobalSet  = 0x24
	opI32Const   = 0x41
	opI32LessS   = 0x48
	opI32Sub     = 0x6b
	opI32ShiftRU = 0x76
	opRefFunc    = 0xd2
	opPrefixed   = 0xfc
	blockEmpty   = 0x40

	// A few bytes can declare billions of locals, and the compiler allocates for each.
	maxLocals = 1 << 20
	// The compiler cannot be stopped within a function.
	maxBody = 512 << 10
	// Filling or copying 2^bulkShift bytes takes about as long as one turn of a loop.
	bulkShift = 5
)

func (w *rewriter) code(r *reader) []byte {
	var bodies vector
	var out []byte
	for range r.count() {
		body := &reader{data: r.sized()}
		if len(body.data) > maxBody {
			body.fail("over %d KiB of code", maxBody>>10)
		}
		for range body.count() {
			if w.locals += uint64(body.uint32()); w.locals > maxLocals {
				body.fail("over %d locals", maxLocals)
			}
			body.byte()
		}
		out = append(out[:0], body.since(0)...)
		if w.ChargeCalls {
			out = w.charge(out, opI32Const, 1)
		}
		out = w.expression(out, body)
		if err := body.finish(); err != nil {
			r.fail("function %d: %v", bodies.count, err)
			break
		}
		bodies.add(appendSized(nil, out))
	}
	return bodies.bytes()
}

// expression copies instructions from r up to the end of the outermost block.
func (w *rewriter) expression(out []byte, r *reader) []byte {
	for depth := 1; depth > 0 && r.err == nil; {
		from := r.offset
		op := r.byte()
		switch op {
		case opBlock, opLoop, opIf:
			depth++
			r.skipInteger()
		case opEnd:
			depth--
		case opCall, opRefFunc:
			out = appendUint(append(out, op), w.function(r, r.uint32()))
			continue
		case opGlobalGet, opGlobalSet:
			if index := r.uint32(); index >= w.counter {
				r.fail("global %d does not exist", index)
			}
		case opPrefixed:
			if skipPrefixed(r) {
				out = w.chargeLength(out)
			}
		default:
			skipImmediates(op, r)
		}
		out = append(out, r.since(from)...)
		if op == opLoop {
			out = w.charge(out, opI32Const, 1)
		}
	}
	return out
}

// charge takes the value that amount computes from the counter, and calls the host below zero.
func (w *rewriter) charge(out []byte, amount ...byte) []byte {
	get, set := appendUint([]byte{opGlobalGet}, w.counter), appendUint([]byte{opGlobalSet}, w.counter)
	for _, part := range [][]byte{
		get, amount, {opI32Sub}, set,
		get, {opI32Const, 0, opI32LessS, opIf, blockEmpty},
		get, appendUint([]byte{opCall}, w.tick), set, {opEnd},
	} {
		out = append(out, part...)
	}
	return out
}

// chargeLength charges for the length on top of the stack, and leaves it there.
func (w *rewriter) chargeLength(out []byte) []byte {
	length := appendUint([]byte{opGlobalGet}, w.counter+1)
	out = append(appendUint(append(out, opGlobalSet), w.counter+1), length...)
	return w.charge(out, append(length, opI32Const, bulkShift, opI32ShiftRU)...)
}

// skipPrefixed reads an 0xfc instruction, and reports whether its last operand is a length.
func skipPrefixed(r *reader) (bulk bool) {
	switch op := r.uint32(); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating conversions
	case 9, 13, 15, 16: // data.drop, elem.drop, table.grow, table.size
		r.skipInteger()
	case 11, 17: // memory.fill, table.fill
		r.skipInteger()
		return true
	case 8, 10, 12, 14: // memory.init, memory.copy, table.init, table.copy
		r.skipInteger()
		r.skipInteger()
		return true
	default:
		r.fail("instruction 0xfc %d is not supported", op)
	}
	return false
}

func skipImmediates(op byte, r *reader) {
	switch {
	case op <= 0x01, op == 0x05, op == 0x0f, op == 0x1a, op == 0x1b, op >= 0x45 && op <= 0xc4, op == 0xd1:
	case op == 0x0c, op == 0x0d, op >= 0x20 && op <= 0x26, op >= 0x3f && op <= 0x42, op == 0xd0:
		r.skipInteger()
	case op == 0x11, op >= 0x28 && op <= 0x3e: // call_indirect, loads and stores
		r.skipInteger()
		r.skipInteger()
	case op == opBrTable:
		for range r.count() + 1 {
			r.skipInteger()
		}
	case op == opSelectType:
		r.sized()
	case op == 0x43:
		r.bytes(4)
	case op == 0x44:
		r.bytes(8)
	default:
		r.fail("instruction %#02x is not supported; build without SIMD, threads, exceptions and tail calls", op)
	}
}
