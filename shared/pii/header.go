package pii

import (
	"slices"
	"strings"
	"unicode"
)

// people are the words for someone whom a column may identify.
const people = `user patient customer cust client person people employee emp member account acct holder owner subject
	student participant respondent subscriber visitor buyer seller driver passenger guest author contact doctor
	physician applicant borrower citizen household device payer payee sender recipient beneficiary player staff manager`

var (
	personWords = setOf(people)
	idWords     = setOf(`id ids uid uuid guid identifier`)
	// thingWords, before "id", make it a category.
	thingWords = setOf(`product category store shop item type status region country state city site plan drug medication
		brand department dept group class channel campaign currency language model service zone`)
	// measureWords, at the start of a header, make it a count or a flag.
	measureWords = setOf(`has is num n count total avg mean max min days`)
	// doubtfulWords are as often the header of a category: a card's brand, a kind of device.
	doubtfulWords = setOf(`card creditcard mobile cell mail pan sin tin`)
	// qualifiers say which of someone's details a column holds, before or after the detail: "Phone (home)".
	qualifiers = setOf(`home work office business personal private primary secondary main alt alternate other emergency
		billing shipping delivery mailing postal residential current previous daytime evening day night mobile optional`)

	// headerKinds maps the last words of a header, joined, to what they announce.
	headerKinds = func() map[string]string {
		kinds := make(map[string]string)
		add := func(kind, stems, endings string) {
			for stem := range strings.FieldsSeq(stems) {
				for ending := range strings.SplitSeq(endings, "|") {
					kinds[stem+ending] = kind
				}
			}
		}
		const numbered = "|s|number|num|no|nr"
		add(KindPersonID, people, "id|ids|uid|uuid|guid|identifier|key|number|num|no|nr|ref")
		add(KindName, "first last full given family sur middle maiden nick fore legal display real f l mother father spouse "+
			strings.ReplaceAll(people, "device", ""), "name|names")
		add(KindName, "accountholder cardholder policyholder nextofkin", "")
		add(KindName, "name", "first|last|middle|full|given|family")
		add(KindName, "forename vorname nachname nombre apellido apellidos nom prenom prénom cognome sobrenome voornaam achternaam", "")
		add(KindFreeText, "note comment remark feedback message narrative freetext complaint bio", "|s|text")
		add(KindPersonID, "username mrn medicalrecordnumber", "")
		add(KindEmail, "email mail correo courriel", "|s|address|addr|id")
		add(KindPhone, "phone telephone tel mobile cell cellphone mobilephone fax msisdn telefon telefono teléfono telefone téléphone whatsapp", numbered)
		add(KindPhone, "contact ph mob", "number|num|no")
		add(KindAddress, "address addr street streetaddress homeaddress addressline addrline streetname adresse anschrift strasse straße direccion dirección indirizzo", "")
		add(KindNationalID, "ssn socialsecurity nationalid taxid passport nationalinsurance nino sin tin dni cpf aadhaar driverslicense driverlicense drivinglicence "+
			"driverslicence drivinglicense nationalidentity nationalidentification socialinsurance idcard bsn pesel personnummer codicefiscale", numbered+"|id")
		add(KindNationalID, "nhs ni ss", "number|num|no")
		add(KindCard, "card creditcard debitcard pan", "|number|num|no|nr")
		add(KindCard, "cc", "number|num|no")
		add(KindIBAN, "iban bankaccount", numbered)
		add(KindIP, "ip ipv clientip remoteip sourceip srcip", "|address|addr")
		add(KindIP, "remoteaddr", "")
		return kinds
	}()
)

// kindByHeader judges a column by its name, and by its parent's if it is a nested field.
func kindByHeader(p profile, parent, name string) string {
	words, parentWords := plainOrder(splitWords(name)), splitWords(parent)
	if len(words) == 0 || len(words) > 1 && measureWords[words[0]] {
		return ""
	}
	last := words[len(words)-1]
	if len(words) == 1 && len(parentWords) > 0 {
		// customers[].name reads as customer name, and name.first as first name.
		owner := parentWords[len(parentWords)-1]
		switch {
		case owner == "name":
			return KindName
		case last == "name" || last == "number" || idWords[last]:
			words = []string{strings.TrimSuffix(owner, "s"), last}
		}
	}
	// The longest ending wins, so that an "ip address" is no street address.
	for i := range words {
		ending := strings.Join(words[i:], "")
		switch kind := kindOfEnding(ending); {
		case kind == "":
		case kind == KindFreeText && (!p.text || p.isCategory(maxCategories)):
			return "" // a mark, or a choice from a list
		case kind == KindName && thingWords[words[0]] && !personWords[words[i]]:
			return "" // a product's full name
		case p.share(dateOrMeasure.MatchString) >= 0.8 && kind != KindPersonID:
			return "" // the day of the last e-mail
		case kind == KindPersonID || kind == KindName || p.share(hasManyDigits) >= 0.5:
			return kind
		case p.isCategory(3), doubtfulWords[ending] && (!p.text || p.isCategory(maxCategories)):
			return ""
		case !p.text && kind != KindNationalID && kind != KindIP:
			return "" // a measure, such as minutes on the phone
		default:
			return kind
		}
	}
	switch {
	case len(words) == 1 && last == "name" && p.text:
		return KindName
	case len(words) == 1 && idWords[last]:
		return KindID
	case p.isCategory(maxCategories):
		return ""
	case len(words) == 1 && personWords[last] && p.text:
		return KindPersonID
	case slices.ContainsFunc([]string{words[0], last}, func(w string) bool { return idWords[w] }):
		if slices.ContainsFunc(words, func(w string) bool { return thingWords[w] }) {
			return ""
		}
		return KindID
	}
	return ""
}

// plainOrder puts the word that names the detail last: "Patient's name", "Name of
// the patient" and "Phone (home)" become patient name, patient name and home phone.
func plainOrder(words []string) []string {
	words = slices.DeleteFunc(words, func(w string) bool { return w == "s" || w == "the" || w == "your" })
	last := len(words) - 1
	switch {
	case last >= 2 && words[last-1] == "of" && personWords[words[last]] && words[last-2] != "number":
		return append([]string{words[last]}, words[:last-1]...)
	case last >= 1 && qualifiers[words[last]] && headerKinds[words[last-1]] != "":
		return append([]string{words[last]}, words[:last]...)
	}
	return words
}

// kindOfEnding also reads words that one letter case has run together, as in HOMEPHONE.
func kindOfEnding(ending string) string {
	for i := range ending {
		if start := ending[:i]; i == 0 || qualifiers[start] || personWords[start] {
			if kind := headerKinds[ending[i:]]; kind != "" {
				return kind
			}
		}
	}
	return ""
}

var placeholders = setOf(`col column field var variable attr attribute unnamed data`)

// saysNothing reports whether a header is like col3 or V12.
func saysNothing(header string) bool {
	return !slices.ContainsFunc(splitWords(header), func(w string) bool { return len(w) > 1 && !placeholders[w] })
}

// hasManyDigits reports whether a value is a whole number as long as a phone's or a card's.
func hasManyDigits(value string) bool {
	digits := 0
	for _, b := range []byte(value) {
		if isDigit(b) {
			digits++
		}
	}
	return digits >= 7 && strings.Count(value, ".") != 1
}

// splitWords returns the words of a header in lower case, without its digits:
// "clientIPAddress2" gives client, ip, address.
func splitWords(header string) []string {
	var spaced strings.Builder
	runes := []rune(header)
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) {
			afterAcronym := i+2 < len(runes) && unicode.IsLower(runes[i+1]) && unicode.IsLower(runes[i+2])
			if unicode.IsLower(runes[i-1]) || afterAcronym {
				spaced.WriteByte(' ')
			}
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func setOf(words string) map[string]bool {
	set := make(map[string]bool)
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
