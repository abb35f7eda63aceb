package prim

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"unicode/utf8"

	lru "github.com/hashicorp/golang-lru/v2"
)

// A pattern is a JavaScript regular expression that Go's linear-time engine can run.
type pattern struct {
	// first searches a text from its start. later, if the pattern looks at what
	// comes before a position, skips one character that it is given for that.
	first, later *regexp.Regexp
	// names is nil, or has the name of each group from 1.
	names                    []string
	global, byUnits, byLines bool
	// ambiguous is set if the engines agree on whether it matches, and maybe not on what.
	ambiguous error
}

var patterns, _ = lru.New[[2]string, *pattern](64) // It fails only for a size below 1.

func bindPattern(constants []*Value) (*pattern, error) {
	constant := func(i int) bool { return i < len(constants) && constants[i] != nil }
	if !constant(1) || constants[1].Type != Text || len(constants) > 2 && (!constant(2) || constants[2].Type&(Text|Undefined) == 0) {
		return nil, errors.New("a regular expression cannot be made from a row; write a literal such as /^a/, or use includes or startsWith")
	}
	key := [2]string{constants[1].Str}
	if constant(2) {
		key[1] = constants[2].Str
	}
	p, ok := patterns.Get(key)
	if !ok {
		var err error
		if p, err = translate(key[0], key[1]); err != nil {
			return nil, err
		}
		patterns.Add(key, p)
	}
	return p, nil
}

func (p *pattern) subject(s string) subject { return newSubject(s, p.byUnits, p.byLines) }

func (p *pattern) find(probe string, from int) []int {
	var match []int
	if from == 0 || p.later == nil {
		match = p.first.FindStringSubmatchIndex(probe[from:])
	} else {
		_, size := utf8.DecodeLastRuneInString(probe[:from])
		from -= size
		if match = p.later.FindStringSubmatchIndex(probe[from:]); match != nil {
			match = match[2:]
		}
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += from
		}
	}
	return match
}

// split yields the pieces between matches, and each match's groups.
func (p *pattern) split(text string) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		s, done := p.subject(text), 0
		for match := range s.matches(p.find) {
			if text == "" {
				return
			}
			if match[1] == done || match[0] == len(s.probe) {
				continue
			}
			if !yield(s.piece(done, match[0])) {
				return
			}
			for group := range slices.Chunk(match[2:], 2) {
				if !yield(s.piece(group[0], group[1])) {
					return
				}
			}
			done = match[1]
		}
		yield(s.piece(done, len(s.probe)))
	}
}

func (p *pattern) group(a []Value) Value {
	s, i := p.subject(a[0].Str), arrayIndex(arg(a, 3))
	if name := arg(a, 3).Str; i < 0 && name != "" {
		i = slices.Index(p.names, name)
	}
	if match := p.find(s.probe, 0); i >= 0 && i < len(match)/2 {
		return s.piece(match[2*i], match[2*i+1])
	}
	return UndefinedValue
}

func init() {
	functions["regexp.test"] = &Func{"regexp.test", always(Bool), func(constants []*Value) (Eval, error) {
		p, err := bindPattern(constants)
		if err != nil {
			return nil, err
		}
		return func(a []Value) Value { return OfBool(p.first.MatchString(p.subject(text(a, 0)).probe)) }, nil
	}, 100, 20}
	method := func(name string, costPerByte int, result Type, f func(*pattern, []Value) Value) {
		functions[name] = &Func{name, on(Text, result), func(constants []*Value) (Eval, error) {
			p, err := bindPattern(constants)
			if err != nil {
				return nil, err
			}
			if p.ambiguous != nil {
				return nil, p.ambiguous
			}
			return func(a []Value) Value {
				if arg(a, 0).Type != Text {
					return UndefinedValue
				}
				return f(p, a)
			}, nil
		}, 200, costPerByte}
	}
	method("regexp.group", 20, Text|Undefined, (*pattern).group)
	method("regexp.replace", 50, Text, func(p *pattern, a []Value) Value {
		return replacement{text(a, 3), p.names, p.global}.apply(p.subject(a[0].Str), p.find, a)
	})
	method("regexp.splitCount", 50, Number, func(p *pattern, a []Value) Value {
		n := 0
		for range p.split(a[0].Str) {
			if n++; n == maxPieces {
				break
			}
		}
		return ofInt(n)
	})
	method("regexp.splitAt", 50, Text|Undefined, func(p *pattern, a []Value) Value {
		i := arrayIndex(arg(a, 3))
		for piece := range p.split(a[0].Str) {
			if i--; i == -1 {
				return piece
			}
		}
		return UndefinedValue
	})
}

func patternError(source, problem string) error {
	return fmt.Errorf("the regular expression %.60q %s", source, problem)
}
