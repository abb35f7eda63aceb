package pii

import "regexp"

// A Rule recognises one kind of personal value. Use the built-in ones, or make
// one with [NewRule]. The zero Rule matches nothing.
type Rule struct {
	name string
	// A rule sets those of these that it needs. inText sees a whole text, inDigits
	// each chain of digits in it, and inInteger a JSON number that has no fraction.
	inText    func(text []byte) bool
	inDigits  func(c *chain) bool
	inInteger func(digits []byte) bool
}

// Name returns the name by which a refusal refers to the rule.
func (r Rule) Name() string { return r.name }

// The built-in rules. Where personal data and an honest figure look the same,
// as nine bare digits do, they match only after a label such as "ssn".
var (
	// Email matches e-mail addresses, but for those at example.com and test.com.
	Email = Rule{name: "EMAIL", inText: hasEmail}
	// CreditCard matches numbers with an issuer's prefix, its length and a Luhn
	// check digit. A whole number of 14 to 19 digits can meet all three by chance.
	CreditCard = Rule{name: "CREDIT_CARD", inDigits: hasCard, inInteger: isCardInteger}
	// IPAddress matches IPv4 addresses, but for loopback, masks, networks and labelled versions.
	IPAddress = Rule{name: "IP_ADDRESS", inDigits: isIPAddress}
	// Phone matches international numbers, and national ones that are written as such.
	Phone = Rule{name: "PHONE", inDigits: isPhone}
	// SSN matches US Social Security numbers that could have been issued.
	SSN = Rule{name: "SSN", inDigits: isSSN}
	// IBAN matches account numbers of their country's length that pass the mod 97 check.
	IBAN = Rule{name: "IBAN", inDigits: isIBAN}
	// PassportMRZ matches either 44-character line of a passport's machine-readable zone.
	PassportMRZ = Rule{name: "PASSPORT_MRZ", inText: hasMRZ}
)

// GlobalStrict returns all seven built-in rules.
func GlobalStrict() []Rule {
	return []Rule{Email, CreditCard, IPAddress, Phone, SSN, IBAN, PassportMRZ}
}

// USCompliant returns the built-in rules without [IBAN].
func USCompliant() []Rule { return []Rule{Email, CreditCard, IPAddress, Phone, SSN, PassportMRZ} }

// EUGDPR returns the built-in rules without [SSN].
func EUGDPR() []Rule { return []Rule{Email, CreditCard, IPAddress, Phone, IBAN, PassportMRZ} }

// NewRule returns a rule that matches where pattern does and valid, unless it is
// nil, accepts the matched text. It applies to keys, text and whole numbers.
func NewRule(name string, pattern *regexp.Regexp, valid func(match string) bool) Rule {
	matches := pattern.Match
	if valid != nil {
		matches = func(text []byte) bool {
			for _, match := range pattern.FindAll(text, -1) {
				if valid(string(match)) {
					return true
				}
			}
			return false
		}
	}
	return Rule{name: name, inText: matches, inInteger: matches}
}
