package pii

import (
	"fmt"
	"strings"
	"testing"
)

// pairs combines two lists, so that values repeat as they do in a table of visits.
func pairs(format, firsts, seconds string) maker {
	a, b := strings.Split(firsts, "|"), strings.Split(seconds, "|")
	return func(i int) any { return fmt.Sprintf(format, a[i%len(a)], b[i/len(a)%len(b)]) }
}

func inEachCase(check func(recase func(string) string)) {
	for _, recase := range []func(string) string{strings.Clone, strings.ToUpper, strings.ToLower} {
		check(recase)
	}
}

func TestHeadersAsPeopleWriteThem(t *testing.T) {
	for kind, headers := range map[string]string{
		KindName:       "Full Name|Patient's name|Name of the patient|Name (first)|name_last|customerFirstName|Your name|Nachname|Prénom|Next of kin",
		KindEmail:      "Email Address|workEmail|E-mail (personal)|customerEmail|email2|Correo",
		KindPhone:      "homePhone|Phone (home)|Tel.|Contact No.|Phone #|emergencyPhone|Mobile No|Teléfono",
		KindAddress:    "billingAddress|Address Line 2|Address (work)|addr1|shippingStreet|Adresse",
		KindNationalID: "Social Security #|NI Number|NHS No.|patientSSN|Driver's License|Passport Number|Tax ID",
		KindCard:       "Credit Card No.|ccNum|cardNumber|customerCardNumber",
		KindFreeText:   "Notes|doctorNotes|Additional comments|Feedback|Remarks",
		"":             "Product name|Number of patients|Smartphone|Hotel|Footnote count|Day|Work class|Type of customer|Home team",
	} {
		inEachCase(func(recase func(string) string) {
			for header := range strings.SplitSeq(recase(headers), "|") {
				if got := kindsOf(t, 400, header, numbered("x%d", 100))[header]; got != kind {
					t.Errorf("%q: got %q, want %q", header, got, kind)
				}
			}
		})
	}
}

func TestContentUnderAMeaninglessHeader(t *testing.T) {
	const rare, family = "Thandiwe|Oisín|Marisol|Kwabena|Yevgenia|Tevita|Noor|Anneke|Bao|Ruaridh", "Dlamini|Nguyen|Quispe|Haddad|Virtanen|Patel|Okonkwo|Brandt"
	sparse := func(i int) any {
		if i%10 > 0 {
			return "none"
		}
		return fmt.Sprintf("Rang on day %d, says her landlord has changed the locks.", i)
	}
	for kind, makers := range map[string][]maker{
		KindName: {
			pairs("%s %s", rare, family), pairs("%[2]s, %[1]s", rare, family), pairs("Dr. %.1s. %s", rare, "Quispe|Brandt"),
			pairs("%.1s. %s", rare, "Smith|Haddad|O'Brien"), cycle("Smith", "Garcia", "Virtanen", "Chen"), cycle("Chloe", "Priya", "Tevita"),
		},
		KindEmail: {numbered("Jo.Bloggs%d@Mail.co.uk", 60), numbered("Jo Bloggs <jo%d@clinic.org>", 60)},
		KindPhone: {
			numbered("(415) 555-%04d", 60), numbered("415 555 %04d", 60), numbered("0770090%04d", 60), numbered("(020) 7946 %04d", 60),
			numbered("+91 98765 4%04d", 60), numbered("415.555.%04d x12", 60), func(i int) any { return 4155550100 + i%60 },
		},
		KindAddress: {
			numbered("%d N. Main St., Springfield, IL 62704", 400), numbered("Flat 2, %d Acacia Close", 60), numbered("PO Box %d", 60),
			numbered("Hauptstraße %d", 60), numbered("%d rue de la Paix", 60), numbered("Calle Mayor, %d", 60),
		},
		KindNationalID: {
			numbered("219 09 %04d", 60), numbered("AB 12 34 %02d C", 60), numbered("123456%02dZ", 60), numbered("529.982.247-%02d", 60),
			numbered("2345 6789 %04d", 60), numbered("RSSMRA85T10A%03dS", 60), func(i int) any { return 219090001 + i%60*1013 },
		},
		KindCard:     {cycle("4111-1111-1111-1111", "5555 5555 5555 4444", "3782 822463 10005")},
		KindFreeText: {sparse, numbered("Parcel %d came late and the box was wet", 300)},
		"": {
			cycle("White", "Black", "Brown", "Green"), cycle("Jackson", "Austin", "Denver", "San Jose", "Boston"),
			pairs("%s %s", "Red|Blue|Large|Small|Wool|Linen|Plain|Warm", "Shirt|Hat|Scarf|Coat|Sock|Glove|Vest|Belt"),
			numbered("Type %d diabetes mellitus without any complications", 80), numbered("%05d", 80), numbered("%d-24", 9),
			func(i int) any { return 1_700_000_000 + i*977 }, func(i int) any { return 20240101 + i%28 }, func(i int) any { return i * 2_500_000 },
		},
	} {
		for _, value := range makers {
			inEachCase(func(recase func(string) string) {
				recased := func(i int) any {
					if text, ok := value(i).(string); ok {
						return recase(text)
					}
					return value(i)
				}
				if got := kindsOf(t, 400, "col3", recased)["col3"]; got != kind {
					t.Errorf("values like %v: got %q, want %q", recased(10), got, kind)
				}
			})
		}
	}
}

func TestAHeaderExplainsBareDigits(t *testing.T) {
	if got := kindsOf(t, 400, "revenue", func(i int) any { return 219090001 + i*1013 }); len(got) > 0 {
		t.Errorf("an amount was flagged: %v", got)
	}
}
