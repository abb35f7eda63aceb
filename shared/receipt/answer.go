package receipt

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/liop/liop/shared/protocol"
)

// The members of a [protocol.Answer], in the order in which they are written and sealed.
const (
	memberResult = iota
	memberNotes
	memberAccuracy
	memberBudget
	memberImageID
	memberReceipt
	memberStatus
	memberCount
)

var memberNames = [memberCount]string{"computation_result", "notes", "accuracy", "budget", "image_id", "zk_receipt", "status"}

// members holds the JSON text of each member of an answer; an absent one is empty.
type members [memberCount][]byte

func membersOf(a protocol.Answer) *members {
	m := &members{
		memberResult:   a.Result,
		memberAccuracy: a.Accuracy,
		memberBudget:   a.Budget,
		memberImageID:  quote(a.ImageID),
		memberStatus:   quote(protocol.StatusSuccess),
	}
	if len(a.Result) == 0 {
		m[memberResult] = []byte("null")
	}
	if len(a.Notes) > 0 {
		notes := make([][]byte, len(a.Notes))
		for i, note := range a.Notes {
			notes[i] = quote(note)
		}
		m[memberNotes] = slices.Concat([]byte("["), bytes.Join(notes, []byte(",")), []byte("]"))
	}
	return m
}

func (m *members) encode() string {
	var text strings.Builder
	text.Grow(len(m[memberResult]) + 512)
	before := `{"`
	for i, value := range m {
		if len(value) > 0 {
			text.WriteString(before + memberNames[i] + `":`)
			text.Write(value)
			before = `,"`
		}
	}
	text.WriteByte('}')
	return text.String()
}

// parseMembers refuses unknown and repeated names, because another reader
// might take their values for the signed ones.
func parseMembers(answer []byte) (*members, error) {
	notObject := func() error { return refuse("the answer is not one whole JSON object") }
	// A result may hold lone surrogates, as JavaScript's strings do.
	d := jsontext.NewDecoder(bytes.NewBuffer(answer), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, notObject()
	}
	var m members
	for {
		token, err := d.ReadToken()
		if err != nil {
			return nil, notObject()
		}
		if token.Kind() == '}' {
			break
		}
		name := token.String()
		i := slices.Index(memberNames[:], name)
		if i < 0 || m[i] != nil {
			return nil, refuse("the answer has an unknown or repeated key, %.40q", name)
		}
		value, err := d.ReadValue()
		if err != nil {
			return nil, notObject()
		}
		m[i] = value.Clone()
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, notObject()
	}
	return &m, nil
}

// normalize undoes what a pretty-printer does: white space and optional escapes.
// Key order and the digits of numbers are kept.
func normalize(value []byte) []byte {
	if len(value) == 0 {
		return nil
	}
	if text, err := jsontext.AppendFormat(nil, value); err == nil {
		return text
	}
	// Rewriting would make different lone surrogates equal, so such a value keeps its escapes.
	text := jsontext.Value(value).Clone()
	_ = text.Compact() // on an error, text is as it was
	return text
}

// quote replaces invalid UTF-8, which is all that its error would report.
func quote(s string) []byte {
	text, _ := jsontext.AppendQuote(nil, s)
	return text
}

// unquote returns "" for anything but a well-formed JSON string.
func unquote(value []byte) string {
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return ""
	}
	return string(text)
}
