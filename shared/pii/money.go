package pii

import (
	"slices"
	"strconv"
	"strings"
)

// issuers lists the ranges of a card's first four digits, and the lengths in use for each.
var issuers = []struct {
	first, last int
	lengths     []int
}{
	{4000, 4999, []int{13, 16, 19}},     // Visa
	{5100, 5599, []int{16}},             // Mastercard
	{2221, 2720, []int{16}},             // Mastercard
	{3400, 3499, []int{15}},             // American Express
	{3700, 3799, []int{15}},             // American Express
	{6011, 6011, []int{16, 19}},         // Discover
	{6440, 6599, []int{16, 19}},         // Discover
	{6200, 6299, []int{16, 17, 18, 19}}, // UnionPay
	{3528, 3589, []int{16, 19}},         // JCB
	{3000, 3059, []int{14, 16}},         // Diners Club
	{3600, 3699, []int{14}},             // Diners Club
	{3800, 3999, []int{14}},             // Diners Club
	{2200, 2204, []int{16}},             // Mir
	{6759, 6763, []int{16, 18, 19}},     // Maestro
}

const shortestCard = 13

// cardLayouts are the ways in which a card's digits are grouped in print.
var cardLayouts = [][]int{{4, 4, 4, 4, 3}, {4, 4, 4, 4}, {4, 6, 5}, {4, 6, 4}, {4, 4, 4, 3}}

func isCard(digits []byte) bool {
	if len(digits) < shortestCard {
		return false
	}
	prefix := valueOf(digits[:4])
	for _, issuer := range issuers {
		if issuer.first <= prefix && prefix <= issuer.last {
			return slices.Contains(issuer.lengths, len(digits)) && passesLuhn(digits)
		}
	}
	return false
}

// isCardInteger leaves out Visa's old 13 digits, or one in ten totals of four trillion would match.
func isCardInteger(number []byte) bool {
	return len(number) > shortestCard && number[0] != '-' && isCard(number)
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, b := range digits {
		d := int(b - '0')
		if (len(digits)-i)%2 == 0 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}

func hasCard(c *chain) bool {
	if c.digits < shortestCard {
		return false
	}
	for i, g := range c.groups {
		if isCard(c.group(i)) && !c.inDecimal(g) && !c.inHex(g) {
			return true
		}
	}
	return hasGroupedCard(c)
}

// hasGroupedCard matches a chain made of cards and at most two strays, such as
// an expiry date. A chain with more is a list of numbers.
func hasGroupedCard(c *chain) bool {
	found, strays := false, 0
	for rest := c.groups; len(rest) > 0; {
		if n := c.cardGroups(rest); n > 0 {
			found, rest = true, rest[n:]
			continue
		}
		stray := c.text[rest[0].start:rest[0].end]
		if strays++; strays > 2 || len(stray) == 4 && string(stray[:2]) != "20" {
			return false
		}
		rest = rest[1:]
	}
	return found
}

// cardGroups returns how many of the first groups make a card, or 0.
func (c *chain) cardGroups(groups []span) int {
	for _, layout := range cardLayouts {
		if !startsWithWidths(groups, layout) {
			continue
		}
		digits := make([]byte, 0, 19)
		for _, g := range groups[:len(layout)] {
			digits = append(digits, c.text[g.start:g.end]...)
		}
		if isCard(digits) {
			return len(layout)
		}
	}
	return 0
}

// inDecimal reports whether g is a fraction, or has one other than a spreadsheet's ".0".
func (c *chain) inDecimal(g span) bool {
	if c.at(g.start-1) == '.' && !isLetter(c.at(g.start-2)) {
		return true
	}
	if c.at(g.end) != '.' {
		return false
	}
	fraction := string(c.text[g.end+1 : digitsEnd(c.text, g.end+1)])
	return fraction != "" && fraction != "0"
}

// inHex reports whether g lies in a hash: a word with 16 more hex digits around it.
func (c *chain) inHex(g span) bool {
	const enough = 16
	isHex := func(b byte) bool { return isDigit(b) || (b|0x20)-'a' < 6 }
	before, after := 0, 0
	for before < enough && isHex(c.at(g.start-1-before)) {
		before++
	}
	for after < enough && isHex(c.at(g.end+after)) {
		after++
	}
	return before+after >= enough
}

// ibanLengths gives the length of an IBAN by its country.
var ibanLengths = func() map[[2]byte]int {
	lengths := make(map[[2]byte]int)
	for entry := range strings.FieldsSeq(`
		AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27
		DK18 DO28 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28
		IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22
		MK19 MN20 MR27 MT31 MU30 NI28 NL18 NO15 OM23 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24
		SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20 YE30`) {
		lengths[[2]byte{entry[0], entry[1]}], _ = strconv.Atoi(entry[2:])
	}
	return lengths
}()

// isIBAN reports whether the chain starts with the check digits of an IBAN.
func isIBAN(c *chain) bool {
	start := c.start - 2
	if !isLetter(c.at(start+1)) || !isLetter(c.at(start)) || isAlphanumeric(c.at(start-1)) || c.groups[0].len() < 2 {
		return false
	}
	length := ibanLengths[[2]byte{c.text[start] &^ 0x20, c.text[start+1] &^ 0x20}]
	if length == 0 {
		return false
	}
	separator := byte(' ')
	if c.at(start+4) == '-' {
		separator = '-'
	}
	iban, i := make([]byte, 0, 40), start
	for ; len(iban) < length; i++ {
		if c.at(i) == separator {
			i++
		}
		if !isAlphanumeric(c.at(i)) {
			return false
		}
		iban = append(iban, c.text[i])
	}
	remainder := 0
	for _, b := range append(iban, iban[:4]...)[4:] {
		if isLetter(b) {
			remainder *= 10
		}
		remainder = (remainder*10 + base36(b)) % 97
	}
	return remainder == 1 && !isAlphanumeric(c.at(i))
}

// base36 gives a digit its value, a letter 10 to 35, and anything else 0.
func base36(b byte) int {
	switch {
	case isDigit(b):
		return int(b - '0')
	case isLetter(b):
		return int((b|0x20)-'a') + 10
	}
	return 0
}
