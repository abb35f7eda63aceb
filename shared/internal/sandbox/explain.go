package sandbox

import (
	"errors"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/internal/meter"
	"github.com/liop/liop/shared/internal/quickjs"
	"github.com/liop/liop/shared/protocol"
)

const programName = "program"

var (
	errTime       = errors.New("out of time")
	errResultSize = errors.New("result too large")
	errNotJSON    = protocol.Refuse(protocol.ErrThrown, "the result could not be encoded; leave the built-in objects as they are")
)

// explain turns what stopped a program into a refusal. Other errors pass unchanged.
func explain(err error, limits Limits) error {
	const lessWork = "look for an endless loop, and avoid a pass over the rows for each row"
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal
	}
	if thrown, ok := errors.AsType[*quickjs.Thrown](err); ok {
		return explainThrown(thrown, limits)
	}
	switch {
	case errors.Is(err, errTime):
		return protocol.Refuse(protocol.ErrLimit, "the program ran for over %s; %s", limits.Time, lessWork)
	case errors.Is(err, meter.ErrFuel):
		return protocol.Refuse(protocol.ErrLimit, "the program ran out of fuel; %s", lessWork)
	case errors.Is(err, quickjs.ErrHeap):
		return protocol.Refuse(protocol.ErrLimit,
			"the program needs over %d MB of memory; keep running totals and not copies of the rows", limits.HeapBytes>>20)
	case errors.Is(err, errResultSize):
		return protocol.Refuse(protocol.ErrLimit,
			"the result is over %d KiB; return aggregates, or only the top few groups", limits.ResultBytes>>10)
	case strings.HasPrefix(err.Error(), "wasm error:"), strings.HasPrefix(err.Error(), "stack overflow"): // wazero exports no type for traps
		return protocol.Refuse(protocol.ErrLimit, "the program crashed its engine; use less nesting and recursion")
	}
	return err
}

func explainThrown(thrown *quickjs.Thrown, limits Limits) error {
	refusal := protocol.Refuse(protocol.ErrThrown, "%s", strings.ReplaceAll(thrown.Message, "$liopLength", "length"))
	switch kind, cause, _ := strings.Cut(thrown.Message, ": "); {
	case len(thrown.Message) > limits.ResultBytes:
		refusal.Message = "the program threw an error too long to show; throw a short message"
	case cause == "stack overflow":
		refusal = protocol.Refuse(protocol.ErrLimit, "the recursion or nesting is too deep; give it an end, or use a loop")
	case kind == "InternalError" && (cause == "out of memory" || cause == "string too long"):
		return explain(quickjs.ErrHeap, limits)
	case kind == "SyntaxError":
		refusal.Message += "; correct the syntax"
	case kind == "ReferenceError":
		refusal.Message += "; declare it before its use (the rows are env.records, and only standard JavaScript is present)"
	case kind == "TypeError" && strings.HasPrefix(cause, "cannot read property"):
		refusal.Message += "; check the column's name in the tool's description, and guard missing values with ?. or != null"
	case kind == "TypeError":
		refusal.Message += "; check the types of the values on that line"
	case strings.HasPrefix(cause, "too many arguments"):
		refusal.Message += "; pass the array itself and do not spread it"
	}
	return refusal.At(lineOf(thrown.Stack))
}

// lineOf returns the program's innermost line in a stack trace, or 0.
func lineOf(stack string) int {
	_, rest, _ := strings.Cut(stack, programName+":")
	digits, _, _ := strings.Cut(rest, ":")
	line, _ := strconv.Atoi(digits)
	return line
}
