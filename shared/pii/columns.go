package pii

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/table"
)

// The kinds of [Finding].
const (
	KindPersonID   = "person id" // names a person or an account, as userId does
	KindID         = "id"        // names a row, or something that the header leaves open
	KindName       = "name"
	KindEmail      = "e-mail address"
	KindPhone      = "phone number"
	KindAddress    = "street address"
	KindNationalID = "national id"
	KindCard       = "card number"
	KindIBAN       = "bank account"
	KindIP         = "IP address"
	KindFreeText   = "free text"
	KindUniqueText = "unique text" // a code of some unknown kind
)

const (
	// sampleSize values, spread evenly, are read from each column.
	sampleSize = 256
	// minUniqueRows is the fewest values from which uniqueness says anything.
	minUniqueRows = 20
	// maxCategories is the most values that a category may have under a doubtful header.
	maxCategories = 50
)

// A Finding is a column that looks personal.
type Finding struct {
	// Column is the column's name, or a dotted path for a nested field.
	Column string
	// Kind is one of the Kind constants.
	Kind string
	// Why gives the evidence, and never quotes a value.
	Why string
}

// Columns returns the columns and nested fields of t that look personal, in the
// table's order, with one finding for each. It is a guess from the headers
// and a sample of the values, so the owner should review it.
func Columns(t *table.Table) []Finding {
	var findings []Finding
	var visit func(c *table.Column, path, parent, name string)
	visit = func(c *table.Column, path, parent, name string) {
		switch c.Kind() {
		case table.List:
			visit(c.Items(), path, parent, name)
		case table.Object:
			for _, field := range c.Fields() {
				visit(field, path+"."+field.Name(), name, field.Name())
			}
		case table.Text, table.Number:
			if kind, why := judge(profileOf(c), parent, name); kind != "" {
				findings = append(findings, Finding{Column: path, Kind: kind, Why: why})
			}
		}
	}
	for _, c := range t.Columns() {
		visit(c, c.Name(), "", c.Name())
	}
	return findings
}

// A profile sums up the values of a column.
type profile struct {
	text             bool
	filled, distinct int
	lone             int // the values of a text column that only one row has
	sample           []string
}

func profileOf(c *table.Column) profile {
	p := profile{text: c.Kind() == table.Text, filled: filled(c)}
	p.distinct = p.filled // an uncoded column has too many values to be a category
	if c.Coded() {
		p.distinct = c.Cardinality() - 1
	}
	if p.text {
		p.lone = loneValues(c)
	}
	add := func(number float64) { p.sample = append(p.sample, strconv.FormatFloat(number, 'f', -1, 64)) }
	if !c.Coded() {
		for i := 0; i < c.Len(); i += c.Len()/sampleSize + 1 {
			if !c.IsNull(i) {
				add(c.Number(i))
			}
		}
		return p
	}
	// Sampling the dictionary finds values that a common filler such as "n/a" would crowd out.
	for code := 1; code <= p.distinct; code += p.distinct/sampleSize + 1 {
		if p.text {
			const longest = 1024
			text := c.TextOf(uint32(code))
			p.sample = append(p.sample, strings.TrimSpace(text[:min(len(text), longest)]))
		} else {
			add(c.NumberOf(uint32(code)))
		}
	}
	return p
}

func loneValues(c *table.Column) (lone int) {
	seen := make([]uint8, c.Cardinality())
	for i := range c.Len() {
		code := c.Codes().At(i)
		seen[code] = min(seen[code]+1, 2)
	}
	for _, times := range seen[1:] {
		if times == 1 {
			lone++
		}
	}
	return lone
}

// share returns the part of the sample that passes test.
func (p profile) share(test func(string) bool) float64 {
	n := 0
	for _, value := range p.sample {
		if test(value) {
			n++
		}
	}
	return float64(n) / float64(max(1, len(p.sample)))
}

// isCategory reports whether the column repeats at most that many values.
func (p profile) isCategory(most int) bool { return p.distinct <= most && p.distinct*2 <= p.filled }

func judge(p profile, parent, name string) (kind, why string) {
	kind = kindByHeader(p, parent, name)
	if kind != "" && kind != KindID {
		return kind, "its header says so"
	}
	// Content is more telling than a bare "id".
	if byContent, share := kindByContent(p, name); byContent != "" {
		return byContent, fmt.Sprintf("%.0f%% of the sampled values look like one", share*100)
	}
	if kind != "" {
		return kind, "its header says so"
	}
	if p.text && p.filled >= minUniqueRows && p.distinct*10 >= p.filled*9 && p.share(dateOrMeasure.MatchString) < 0.8 {
		return KindUniqueText, "nearly every row has its own value"
	}
	return "", ""
}
