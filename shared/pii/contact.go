package pii

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

func hasEmail(text []byte) bool {
	for {
		at := bytes.IndexByte(text, '@')
		if at < 0 {
			return false
		}
		if at > 0 && endsMailbox(text[at-1]) && isMailDomain(text[at+1:]) {
			return true
		}
		text = text[at+1:]
	}
}

func endsMailbox(b byte) bool {
	return isAlphanumeric(b) || b >= utf8.RuneSelf || strings.IndexByte(`_-+.'"=~!#$&`, b) >= 0
}

// isMailDomain reports whether text starts with a domain that can hold a real mailbox.
func isMailDomain(text []byte) bool {
	isNameLetter := func(b byte) bool { return isLetter(b) || b >= utf8.RuneSelf }
	end, named := 0, false
	for ; end < len(text) && (isNameLetter(text[end]) || isDigit(text[end]) || text[end] == '-' || text[end] == '.'); end++ {
		// A later label must start with two letters, which lodash@4.17.21 lacks.
		named = named || end > 2 && text[end-2] == '.' && isNameLetter(text[end-1]) && isNameLetter(text[end])
	}
	domain := bytes.TrimRight(text[:end], ".-")
	scaledImage := len(domain) == len("2x.png") && isDigit(domain[0]) && string(domain[1:]) == "x.png"
	return named && !scaledImage && !bytes.EqualFold(domain, []byte("example.com")) && !bytes.EqualFold(domain, []byte("test.com"))
}

func isIPAddress(c *chain) bool {
	if c.separator != '.' || len(c.groups) != 4 {
		return false
	}
	var octets [4]int
	for i := range octets {
		digits := c.group(i)
		if len(digits) > 3 || len(digits) > 1 && digits[0] == '0' || valueOf(digits) > 255 {
			return false
		}
		octets[i] = valueOf(digits)
	}
	network := octets[3] == 0 && (c.at(c.end) == '/' || octets[1] == 0 && octets[2] == 0)
	if network || octets[0] == 0 || octets[0] == 127 || octets[0] == 255 {
		return false
	}
	// The v of a version starts a word; the n of an escaped line break is no part of one.
	prefixed := c.at(c.start-1)|0x20 == 'v' && (!isLetter(c.at(c.start-2)) || c.at(c.start-3) == '\\')
	version := prefixed || c.labelled("version", "versions", "build", "release", "firmware")
	return !version && !c.besideCurrency()
}

// besideCurrency recognises money with dots between its thousands, as in 1.200.150.100,50 €.
func (c *chain) besideCurrency() bool {
	const reach = 8
	before := bytes.TrimRight(c.text[max(0, c.start-reach):c.start], " ")
	after := bytes.TrimLeft(c.text[c.end:min(len(c.text), c.end+reach)], ",0123456789 ")
	return startsWithWidths(c.groups[1:], []int{3, 3, 3}) && slices.ContainsFunc([]string{"€", "$", "£", "EUR"}, func(sign string) bool {
		return bytes.HasSuffix(before, []byte(sign)) || bytes.HasPrefix(after, []byte(sign))
	})
}

func isPhone(c *chain) bool {
	if c.at(c.start-1) == '+' && c.at(c.start) != '0' {
		before := c.at(c.start - 2)
		arithmetic := isDigit(before) || before|0x20 == 'e' && isDigit(c.at(c.start-3))
		if !arithmetic && isDialled(c, true) {
			return true
		}
	}
	if c.digits < 3 {
		return false
	}
	return isNorthAmerican(c) || hasTrunkPrefix(c) || isDialled(c, false) && c.labelled("phone", "fax", "msisdn")
}

// isDialled reports whether 10 to 15 digits, punctuated as a phone number may
// be, start at the chain. An international number starts with its country code.
func isDialled(c *chain, international bool) bool {
	first := c.groups[0].len()
	if startsWithWidths(c.groups, []int{4, 2, 2}) || c.separator == '.' && len(c.groups) == 2 {
		return false // a date or a decimal
	}
	fewest := 10
	if international && (first > 3 || c.separator == '.' || c.at(c.start) == '1' || c.at(c.start) == '7') {
		fewest = 11 // also spares a gain of some billions
	}
	for i, digits := c.start, 0; isDigit(c.at(i)); {
		end := digitsEnd(c.text, i)
		digits += end - i
		if digits > 15 || c.separator != '.' && c.at(end) == '.' && isDigit(c.at(end+1)) {
			return false
		}
		if digits >= fewest {
			return !international || c.at(c.start) != '1' || digits == 11
		}
		for i = end; i < end+2 && (strings.IndexByte(" -()", c.at(i)) >= 0 || c.at(i) == c.separator); {
			i++
		}
	}
	return false
}

// isNorthAmerican matches 415-555-0132, 1.415.555.0132 and (415) 555-0132.
func isNorthAmerican(c *chain) bool {
	if c.is(3, 3, 4) || c.is(1, 3, 3, 4) && c.at(c.start) == '1' {
		return c.separator != ' ' && !c.isRoundRange()
	}
	if !c.is(3, 4) {
		return false
	}
	i := c.start - 1
	if c.at(i) == ' ' || c.at(i) == '-' {
		i--
	}
	return c.at(i) == ')' && c.at(i-4) == '(' && digitsEnd(c.text, i-3) == i && c.separator != '.' && !c.isRoundRange()
}

// isRoundRange reports whether the chain ends like 250-1000.
func (c *chain) isRoundRange() bool {
	last := len(c.groups) - 1
	return valueOf(c.group(last-1))%50 == 0 && valueOf(c.group(last))%50 == 0
}

// hasTrunkPrefix matches 020 7946 0958 and 06.12.34.56.78: no honest figure starts with a zero.
func hasTrunkPrefix(c *chain) bool {
	if c.digits < 10 || c.digits > 12 || len(c.groups) < 2 || c.at(c.start) != '0' || c.at(c.start+1) == '0' || !c.standsAlone() {
		return false
	}
	if len(c.groups) == 2 && c.separator == '.' {
		return false
	}
	// Padded ranges and lists, such as 05000-10000 and 01 02 03 04 05, rise at one width.
	padded := true
	for i, g := range c.groups {
		if g.len() < 2 {
			return false
		}
		padded = padded && (i == 0 || g.len() == c.groups[0].len() && bytes.Compare(c.group(i-1), c.group(i)) < 0)
	}
	return !padded && !c.is(2, 2, 4, 2) && !c.is(2, 2, 4, 4) // a date and a time
}
