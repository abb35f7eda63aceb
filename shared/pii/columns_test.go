package pii

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/liop/liop/shared/table"
)

type maker = func(row int) any

func cycle(values ...any) maker { return func(i int) any { return values[i%len(values)] } }

func numbered(format string, distinct int) maker {
	return func(i int) any { return fmt.Sprintf(format, i%distinct+1) }
}

func stamps(layout string) maker {
	return func(i int) any { return time.Unix(1.7e9+int64(i)*90_001, 0).UTC().Format(layout) }
}

func kindsOf(t *testing.T, rows int, header string, value maker) map[string]string {
	t.Helper()
	records := make([]map[string]any, rows)
	for i := range records {
		records[i] = map[string]any{header: value(i)}
	}
	data, err := table.From(records)
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[string]string{}
	for _, f := range Columns(data) {
		kinds[f.Column] = f.Kind
	}
	return kinds
}

func TestColumns(t *testing.T) {
	codes, few := numbered("x%d", 100), cycle("red", "green", "blue", "grey")
	count := func(i int) any { return i * 7 }
	for _, c := range []struct {
		kind    string
		value   maker
		headers []string
	}{
		{KindID, count, []string{"id", "_id", "ID", "order_id", "sessionUUID"}},
		{KindPersonID, codes, []string{"userId", "USERID", "patient_id", "Customer ID", "o_custkey", "userName", "account-number", "patient"}},
		{KindName, codes, []string{"name", "Name", "accountHolder", "first_name", "LASTNAME", "surname", "customerName"}},
		{KindEmail, codes, []string{"email", "E-Mail", "contactEmailAddress"}},
		{KindPhone, codes, []string{"phone", "Phone Number", "home_phone2", "mobile"}},
		{KindPhone, func(i int) any { return 4155550000 + i }, []string{"phone"}},
		{KindAddress, codes, []string{"address", "street_address", "addressLine1"}},
		{KindNationalID, codes, []string{"SSN", "national_id", "passportNo"}},
		{KindCard, codes, []string{"card_number", "creditCard"}},
		{KindIBAN, codes, []string{"iban"}},
		{KindIP, codes, []string{"ip", "clientIPAddress", "IPv4"}},

		{KindEmail, numbered("p%d@example.com", 40), []string{"c", "id"}},
		{KindEmail, cycle(nil, "n/a", "n/a", "write to ada@clinic.org"), []string{"c"}},
		{KindPhone, numbered("+44 20 7946 %04d", 40), []string{"c"}},
		{KindNationalID, numbered("123-45-%04d", 40), []string{"c"}},
		{KindIP, numbered("10.0.1.%d", 40), []string{"c"}},
		{KindAddress, numbered("%d ELM STREET", 40), []string{"c"}},
		{KindName, cycle("Mary Berg", "COSTA, JOHN", "Femi Okafor"), []string{"c"}},
		{KindCard, cycle(4111111111111111, 5555555555554444), []string{"c"}},
		{KindCard, cycle("4111 1111 1111 1111", "378282246310005"), []string{"c"}},
		{KindIBAN, cycle("GB82WEST12345698765432"), []string{"c"}},
		{KindFreeText, numbered("seen again in week %d", 390), []string{"description"}},
		{KindUniqueText, numbered("QX-%d-B", 390), []string{"c"}},

		{"", few, []string{"ethnicity", "native-country", "product_name", "drug name", "drug_full_name", "path", "description", "card", "category_id", "email_domain", "user", "accountType"}},
		{"", count, []string{"fnlwgt", "paid", "valid", "bid", "product_id", "email_count", "num_emails", "minutes_on_phone", "tip", "education-num", "users"}},
		{"", cycle("yes", "no"), []string{"phone", "has_email"}},
		{"", cycle(true, false), []string{"email"}},
		{"", cycle("Heart Disease", "New York", "Online Transfer"), []string{"c"}},
		{"", numbered("1.2.3.%d", 9), []string{"app_version"}},
		{"", numbered("$%d.50", 400), []string{"price"}},
		{"", func(i int) any { return 4e15 + float64(i) }, []string{"total"}},
		{"", stamps(time.RFC3339), []string{"timestamp", "last_email"}},
		{"", stamps(time.DateOnly), []string{"c"}},
		{"", stamps("1/2/2006 3:04 PM"), []string{"c"}},
		{"", stamps(time.RFC1123), []string{"c"}},
		{"", stamps("Jan 2, 2006"), []string{"c"}},
		{"", stamps("02/Jan/2006:15:04:05 -0700"), []string{"c"}},
		{"", cycle(nil), []string{"c"}},
	} {
		for _, header := range c.headers {
			if got := kindsOf(t, 400, header, c.value)[header]; got != c.kind {
				t.Errorf("%q with values like %v: got %q, want %q", header, c.value(3), got, c.kind)
			}
		}
	}
}

func TestNestedColumns(t *testing.T) {
	got := kindsOf(t, 100, "orders", func(i int) any {
		return []any{map[string]any{
			"product":  map[string]any{"name": "Tea", "id": i},
			"customer": map[string]any{"name": "Femi", "id": i, "tags": []string{"ada@clinic.org"}},
			"amount":   i,
		}}
	})
	want := map[string]string{"orders.customer.name": KindName, "orders.customer.id": KindPersonID, "orders.customer.tags": KindEmail}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestUniquenessIsJudgedOnTheWholeColumn(t *testing.T) {
	if got := kindsOf(t, 5000, "path", numbered("/page/%d", 1000)); len(got) > 0 {
		t.Errorf("a large category was flagged: %v", got)
	}
	if got := kindsOf(t, 3, "species", cycle("Adelie", "Gentoo", "Chinstrap")); len(got) > 0 {
		t.Errorf("a tiny table was flagged: %v", got)
	}
}
