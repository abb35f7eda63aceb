package pii

import (
	"regexp"
	"strings"
)

// minProseWords is the fewest words that make a value a sentence rather than a label.
const minProseWords = 5

// kindByContent judges a column by its values, and returns the share of the sample that speaks for the kind.
func kindByContent(p profile, name string) (kind string, share float64) {
	matching := func(rule Rule) func(string) bool {
		shield, c := NewShield([]Rule{rule}, nil), &chain{key: []byte(name)}
		return func(value string) bool { return shield.checkText([]byte(value), c) != nil }
	}
	// Bare digits are as often a measure, so they count only where the header names none.
	bare := saysNothing(name) && p.distinct >= minUniqueRows
	// A list of labels repeats each of them, and what people type does not.
	typed := p.text && p.lone >= minUniqueRows/2 && p.lone*2 >= p.distinct
	manyPairs := p.text && p.distinct > maxCategories && !namesThing(name) && p.share(nameShape.MatchString) >= 0.9
	for _, test := range []struct {
		kind    string
		applies bool
		enough  float64
		match   func(string) bool
	}{
		// One number in ten passes the Luhn check by chance, so ask for most.
		{KindCard, !p.text, 0.8, func(v string) bool { return !strings.Contains(v, ".") && isCardInteger([]byte(v)) }},
		{KindAddress, p.text, 0.25, streetAddress.MatchString},
		{KindFreeText, typed, 0.4, isProse},
		{KindEmail, p.text, 0.1, func(v string) bool { return mailbox.MatchString(v) || hasEmail([]byte(v)) }},
		{KindIBAN, p.text, 0.1, matching(IBAN)},
		{KindCard, p.text, 0.25, matching(CreditCard)},
		{KindNationalID, p.text, 0.1, matching(SSN)},
		{KindNationalID, p.text, 0.1, matching(PassportMRZ)},
		{KindNationalID, p.text, 0.8, nationalID.MatchString},
		{KindNationalID, bare, 0.95, bareSSN.MatchString},
		{KindPhone, p.text, 0.1, matching(Phone)},
		{KindPhone, p.text, 0.8, spacedPhone.MatchString},
		{KindPhone, bare, 0.95, barePhone.MatchString},
		{KindIP, p.text, 0.1, matching(IPAddress)},
		{KindName, p.text, 0.25, isPersonName},
		{KindName, p.text && !namesThing(name), 0.4, hasFamilyName},
		// The lists know only the commonest names, so a few among many of the same shape are enough.
		{KindName, manyPairs, 0.1, func(v string) bool { return strings.Contains(v, " ") && (isPersonName(v) || hasFamilyName(v)) }},
	} {
		if !test.applies {
			continue
		}
		if share := p.share(test.match); share >= test.enough {
			return test.kind, share
		}
	}
	return "", 0
}

func isProse(value string) bool {
	return len(strings.Fields(value)) >= minProseWords && !dateOrMeasure.MatchString(value)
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
	streetAddress = regexp.MustCompile(`(?i)^(?:(?:flat|apt|apartment|unit|suite)\.? ?#?\w+,? )?\d{1,6}[a-z]?(?:[-/]\d+)?,? (?:(?:[\pL\d.'-]+ ){1,4}` +
		`(?:st|street|ave|avenue|rd|road|blvd|boulevard|ln|lane|dr|drive|way|ct|court|pl|place|terrace|pkwy|parkway|hwy|highway|square|` +
		`close|crescent|gardens|grove|mews|circle|cir|trail|plaza|alley|apt|suite)\b|(?:rue|avenue|boulevard|chemin|allée|impasse) )` +
		`|^(?:calle|avenida|rua|via|viale|piazza) [\pL ]+,? \d|(?:stra(?:ss|ß)e|str\.|straat|weg|gatan|gasse|platz|allee|laan) \d|^p\.? ?o\.? box \d`)
	nationalID = regexp.MustCompile(`(?i)^(?:` + strings.Join([]string{
		`\d{3}[- ]\d\d[- ]\d{4}`,                    // United States
		`[a-z]{2} ?\d\d ?\d\d ?\d\d ?[a-d]`,         // United Kingdom
		`\d{3}-\d{3}-\d{3}`,                         // Canada
		`[\dxyz]\d{7}-?[a-z]`,                       // Spain
		`[a-z]{6}\d\d[a-z]\d\d[a-z]\d{3}[a-z]`,      // Italy
		`(?:19|20)?\d\d[01]\d[0-3]\d-\d{4}`,         // Sweden
		`\d{3}\.\d{3}\.\d{3}-\d\d`,                  // Brazil
		`[2-9]\d{3} \d{4} \d{4}|[a-z]{5}\d{4}[a-z]`, // India
		`\d{6}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dx]`,   // China
	}, "|") + `)$`)
	// spacedPhone holds the forms that one value cannot be told by, and a whole column can.
	spacedPhone = regexp.MustCompile(`^(?:\(?\d{3}\)? \d{3} \d{4}|\(0\d{1,4}\) ?\d{3,4}[ -]?\d{3,4}|0[1-9]\d{8,9})$`)
	barePhone   = regexp.MustCompile(`^1?[2-9]\d\d[2-9]\d{6}$`)
	bareSSN     = regexp.MustCompile(`^[0-8]\d{8}$`)
)
