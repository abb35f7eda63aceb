package pii_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/liop/liop/shared/pii"
	"github.com/liop/liop/shared/table"
)

func TestCheckNames(t *testing.T) {
	var keyed []string
	for i := range 60 {
		keyed = append(keyed, fmt.Sprintf(`{"age":1,"visits":{"secret%c%c":1}}`, 'a'+i/26, 'a'+i%26))
	}
	for rows, isData := range map[string]bool{
		`{"age":39,"sex":"Male"}`:                               false,
		`{"country":"Peru","2019":1,"2020":2}`:                  false,
		`{"0":5,"1":7}`:                                         false,
		`{"39":50,"secret":"secret","Bachelors":"Masters"}`:     true,
		`{"a":1,"b":2,"c":3,"d":{"secret@clinic.org":{"x":1}}}`: true,
		`{"scores":{"Alice Secret":1,"Bob Secret":2}}`:          true,
		strings.Join(keyed, "\n"):                               true,
	} {
		b := table.NewBuilder()
		for row := range strings.Lines(rows) {
			_ = b.AppendJSON([]byte(row)) // Table returns the error
		}
		built, err := b.Table()
		if err != nil {
			t.Fatal(err)
		}
		if err := pii.CheckNames(built); (err != nil) != isData || strings.Contains(strings.ToLower(fmt.Sprint(err)), "secret") {
			t.Errorf("%.60s: %v", rows, err)
		}
	}
}
