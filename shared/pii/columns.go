package pii

import (
	"fmt"
	"regexp"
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
	KindUniqueText = "unique text" // free text, or a code of some unknown kind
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
// table's order, with one finding for each. It is a guess from English headers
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
	sample           []string
}

func profileOf(c *table.Column) profile {
	p := profile{text: c.Kind() == table.Text, filled: filled(c)}
	p.distinct = p.filled // an uncoded column has too many values to be a category
	if c.Coded() {
		p.distinct = c.Cardinality() - 1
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

func kindByContent(p profile, name string) (kind string, share float64) {
	if !p.text {
		// One number in ten passes the Luhn check by chance, so ask for most.
		if share := p.share(func(v string) bool { return !strings.Contains(v, ".") && isCardInteger([]byte(v)) }); share >= 0.8 {
			return KindCard, share
		}
		return "", 0
	}
	matching := func(rule Rule) func(string) bool {
		shield, c := NewShield([]Rule{rule}, nil), &chain{key: []byte(name)}
		return func(value string) bool { return shield.checkText([]byte(value), c) != nil }
	}
	for _, test := range []struct {
		kind   string
		enough float64
		match  func(string) bool
	}{
		{KindEmail, 0.1, func(v string) bool { return mailbox.MatchString(v) || hasEmail([]byte(v)) }},
		{KindIBAN, 0.1, matching(IBAN)},
		{KindCard, 0.25, matching(CreditCard)},
		{KindNationalID, 0.1, matching(SSN)},
		{KindNationalID, 0.1, matching(PassportMRZ)},
		{KindPhone, 0.1, matching(Phone)},
		{KindIP, 0.1, matching(IPAddress)},
		{KindAddress, 0.25, streetAddress.MatchString},
		{KindName, 0.25, isPersonName},
	} {
		if share := p.share(test.match); share >= test.enough {
			return test.kind, share
		}
	}
	return "", 0
}

const (
	monthPattern = `(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`
	dayPattern   = `(?:\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)|(?:19|20)\d\d[01]\d[0-3]\d|` +
		`(?:[a-z]{3,9},? )?(?:\d\d?[-/ ]` + monthPattern + `[-/ ]|` + monthPattern + ` +\d\d?,? )\d{2,4})`
	clockPattern = `\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?[-+]\d\d(?::?\d\d)?)?(?: ?[a-z]{1,4})?`
)

var (
	dateOrMeasure = regexp.MustCompile(`(?i)^(?:` + dayPattern + `(?:[T :,]+` + clockPattern + `)?|` + clockPattern +
		`|[-+]?(?:\p{Sc} ?[\d,.]+|[\d,]*\.\d+ ?[%\p{Sc}]?))$`)
	// mailbox includes the example domains that the Shield lets pass.
	mailbox       = regexp.MustCompile(`^[^\s@]+@[^\s@]+\.\pL{2,}$`)
	streetAddress = regexp.MustCompile(`(?i)^\d{1,6}[a-z]?,? (?:(?:[\pL\d.'-]+ ){1,4}(?:st|street|ave|avenue|rd|road|blvd|boulevard|ln|lane|dr|drive|way|ct|court|pl|place|terrace|pkwy|parkway|hwy|highway|square)\b|rue |avenue )` +
		`|^(?:calle|avenida|rua|via) [\pL ]+,? \d|(?:stra(?:ss|ß)e|str\.|straat|weg|gatan) \d`)
	nameShape = regexp.MustCompile(`^\pL[\pL'-]*(?:,? \pL[\pL.'-]*){0,3}$`)
)

// isPersonName needs a common given name, because "Heart Disease" has a name's shape too.
func isPersonName(value string) bool {
	if !nameShape.MatchString(value) {
		return false
	}
	if _, given, inverted := strings.Cut(value, ", "); inverted {
		value = given
	}
	first, _, _ := strings.Cut(strings.ToLower(value), " ")
	return givenNames[first]
}

var givenNames = setOf(`aaron adam ahmed aisha alan albert alejandro alex alexander ali alice amanda amy ana andrea andrew
	angela ann anna anne anthony antonio ashley barbara ben benjamin betty bob brandon brenda brian carlos carmen carol
	catherine charles chris christina christine christopher cynthia daniel david deborah dennis diana diego donald donna
	dorothy edward elena elizabeth emily emma eric eva fatima francisco frank gary george giulia grace gregory hannah hans
	heather helen henry hiroshi isabel ivan jack jacob james jane janet jason javier jean jeffrey jennifer jessica john
	jonathan jorge jose josé joseph joshua juan julia julie justin karen katherine kathleen kelly kenneth kevin kimberly
	larry laura lauren liam linda lisa luca lucas luis manuel marco margaret maria maría marie mark martin mary matthew
	megan melissa michael michelle miguel mohamed mohammed muhammad nancy nicholas nicole noah olga oliver olivia omar
	pamela patricia patrick paul pedro peter pierre priya rachel rahul raymond rebecca richard robert ronald ruth ryan
	samantha samuel sandra sara sarah scott sharon sofia sophia stephanie stephen steven susan thomas timothy tom tyler
	wei william yuki`)
