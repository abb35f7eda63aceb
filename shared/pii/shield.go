// Package pii keeps personal data from leaving a node by accident. Start at
// [NewShield], which checks what a tool returns, or [Columns], which finds the
// columns of a table that look personal.
//
// The Shield recognises values by their form. It does not stop a program that
// disguises them on purpose: that is the job of the table's policy.
package pii

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/liop/liop/shared/protocol"
)

// maxDecodings bounds the passes over one text. JSON nested in strings doubles
// its backslashes at each level, so 20 levels take a megabyte.
const maxDecodings = 20

// A Shield refuses output that holds personal data. It is safe for concurrent use.
type Shield struct {
	rules []Rule
	// forbidden maps each key's folded form to the owner's spelling.
	forbidden map[string]string
}

// NewShield returns a Shield with the given rules and forbidden keys. Nil rules
// mean [GlobalStrict]; an empty slice means none.
func NewShield(rules []Rule, forbiddenKeys []string) *Shield {
	if rules == nil {
		rules = GlobalStrict()
	}
	s := &Shield{rules: slices.Clone(rules), forbidden: make(map[string]string)}
	for _, key := range forbiddenKeys {
		s.forbidden[string(foldKey(nil, []byte(key)))] = key
	}
	return s
}

// Forbids reports whether key, as a whole, is a forbidden key. Letter case and
// separators do not count: "user_id" forbids "userId", and "id" does not.
func (s *Shield) Forbids(key string) bool { return s.checkKey([]byte(key)) != nil }

// CheckText returns a [protocol.ErrEgress] refusal if text holds a match, or JSON
// with a forbidden key. The refusal names the rule and never quotes the match.
func (s *Shield) CheckText(text string) error {
	return s.checkText([]byte(text), new(chain))
}

// CheckJSON is [Shield.CheckText] for each key, string and number of a JSON
// value. Anything that is not JSON is checked as text.
func (s *Shield) CheckJSON(data []byte) error {
	c := new(chain)
	if !jsontext.Value(data).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return s.checkText(data, c)
	}
	for i := 0; i < len(data); {
		var err error
		end := i + 1
		switch b := data[i]; {
		case b == '"':
			end = stringEnd(data, i)
			text := data[i+1 : end-1]
			if bytes.IndexByte(text, '\\') >= 0 {
				// The only possible error is invalid UTF-8, which is replaced.
				text, _ = jsontext.AppendUnquote(nil, data[i:end])
			}
			if !startsWithColon(data[end:]) {
				err = s.checkText(text, c)
				break
			}
			c.key = nil
			if err = s.checkText(text, c); err == nil {
				err = s.checkKey(text)
			}
			c.key = text
		case b == '-' || isDigit(b):
			for end < len(data) && data[end] > ' ' && data[end] != ',' && data[end] != ']' && data[end] != '}' {
				end++
			}
			err = s.checkNumber(data[i:end])
		case b == '}':
			c.key = nil
		}
		if err != nil {
			return err
		}
		i = end
	}
	return nil
}

// stringEnd returns the offset after the valid JSON string that opens at start.
func stringEnd(data []byte, start int) int {
	i := start + 1
	for ; data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i + 1
}

func startsWithColon(text []byte) bool {
	for _, b := range text {
		if b > ' ' {
			return b == ':'
		}
	}
	return false
}

func (s *Shield) checkNumber(number []byte) error {
	if digitsEnd(number, 1) < len(number) {
		// 4.1e15 and 41.0 are whole numbers too; parse only what can be one.
		if number[len(number)-1] != '0' && bytes.IndexByte(number, 'e') < 0 && bytes.IndexByte(number, 'E') < 0 {
			return nil
		}
		value, err := strconv.ParseFloat(string(number), 64)
		if whole := err == nil && value == math.Trunc(value) && math.Abs(value) < 1e19; !whole {
			return nil
		}
		number = strconv.AppendFloat(nil, value, 'f', 0, 64)
	}
	for i := range s.rules {
		if rule := &s.rules[i]; rule.inInteger != nil && rule.inInteger(number) {
			return violation("a number matches the %s rule. If it is an honest total, round it or give it in larger units", rule.name)
		}
	}
	return nil
}

// checkText checks text as it is, and again under each layer of escapes.
func (s *Shield) checkText(text []byte, c *chain) error {
	for range maxDecodings {
		if rule := s.match(text, c); rule != nil {
			return violation("the output holds a value that matches the %s rule. Return aggregates such as counts and means, with no personal value as a key, as a value or in an error", rule.name)
		}
		if err := s.checkQuotedKeys(text); err != nil {
			return err
		}
		decoded, changed := decode(text)
		if !changed {
			return nil
		}
		text = decoded
	}
	return violation("a text is escaped %d or more levels deep, and cannot be checked. Return plain values", maxDecodings)
}

// match returns a rule that matches text, or nil. c is scratch space, and carries the text's key.
func (s *Shield) match(text []byte, c *chain) *Rule {
	for i := range s.rules {
		if rule := &s.rules[i]; rule.inText != nil && rule.inText(text) {
			return rule
		}
	}
	if len(text) < len("1.1.1.1") {
		return nil // too short for any rule that reads chains
	}
	for c.reset(text); c.next(); {
		for i := range s.rules {
			if rule := &s.rules[i]; rule.inDigits != nil && rule.inDigits(c) {
				return rule
			}
		}
	}
	return nil
}

// checkQuotedKeys checks each "key": in text, which may be JSON or prose around it.
func (s *Shield) checkQuotedKeys(text []byte) error {
	if len(s.forbidden) == 0 {
		return nil
	}
	_, rest, found := bytes.Cut(text, []byte(`"`))
	for found {
		var quoted []byte
		if quoted, rest, found = bytes.Cut(rest, []byte(`"`)); found && startsWithColon(rest) {
			if err := s.checkKey(quoted); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Shield) checkKey(key []byte) error {
	if len(s.forbidden) == 0 {
		return nil
	}
	var buffer [64]byte
	if name, ok := s.forbidden[string(foldKey(buffer[:0], key))]; ok {
		return violation("the output has the forbidden key %q. Leave that field out", name)
	}
	return nil
}

// foldKey keeps a key's letters, in lower case, and digits. A key with neither is kept whole.
func foldKey(dst, key []byte) []byte {
	for _, r := range string(key) {
		if r = plainRune(r); unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
			dst = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r)))
		}
	}
	if len(dst) == 0 {
		return append(dst, key...)
	}
	return dst
}

func violation(format string, args ...any) error {
	return protocol.Refuse(protocol.ErrEgress, "Egress Security Violation: "+format+".", args...)
}
