package pii

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/liop/liop/shared/protocol"
)

var strict = NewShield(nil, nil)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func encode(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

// everywhere checks text in each place where a program can put it.
func everywhere(s *Shield, text string) map[string]error {
	check := func(v any) error { return s.CheckJSON([]byte(encode(v))) }
	var escaped strings.Builder
	for _, r := range text {
		fmt.Fprintf(&escaped, `\u%04x`, r)
	}
	return map[string]error{
		"value":    check(map[string]any{"a": []any{1, text}}),
		"key":      check(map[string]int{text: 1}),
		"nested":   check(encode([]string{encode(map[string]string{"a": "x\n" + text})})),
		"escaped":  s.CheckJSON([]byte(`"` + escaped.String() + `"`)),
		"in JSON":  check(`["` + escaped.String() + `"]`),
		"error":    s.CheckText("Error: bad row (" + text + "), sorry."),
		"not JSON": s.CheckJSON([]byte("{" + text)),
	}
}

var personal = map[string][]string{
	"EMAIL": {"ada@clinic.org", "p1@mail.invalid", "a.b+c@x.example.com.au", "zoë@bücher.de", "ada%40clinic.org", "ada＠clinic.org", "a@163.com"},
	"CREDIT_CARD": {
		"2221000000000009", "6205500000000000004", "4111 1111 1111 1111", "4111-1111-1111-1111", "4111.1111.1111.1111", "3782 822463 10005",
		"378282246310005", "4222222222222", "30569309025904", "card4111111111111111", "7,4111111111111111,8", "4111111111111111.0",
		"4111 1111 1111 1111 12/27", "2025-01-15 4111 1111 1111 1111", "4111 1111 1111 1111 5555 5555 5555 4444",
		"4111\u00a01111\u00a01111\u00a01111", "41111111\u200b11111111",
	},
	"IP_ADDRESS": {"10.0.3.7", "192.168.100.200:8080", "8.8.8.8.", "/ip4/203.0.113.9/tcp", "10.0.3.7-10.0.3.9", "5 10.0.3.7"},
	"PHONE": {
		"+14155550132", "+1 (415) 555-0132", "+44 20 7946 0958", "+44 (0)20 7946 0958", "+34 612 345 678", "+33.6.12.34.56.78", "415-555-0132", "1-415-555-0132",
		"415.555.0132", "(415) 555-0132", "020 7946 0958", "07911 123456", "06 12 34 56 18", "phone: 4155550132", "Phone number is 415 555 0132",
	},
	"SSN":          {"123-45-6789", "SSN 123 45 6789", "ssn=123456789", "x 7 078-05-1120"},
	"IBAN":         {"GB82WEST12345698765432", "DE89 3704 0044 0532 0130 00", "gb82 west 1234 5698 7654 32 is it", "NO93-8601-1117-947"},
	"PASSPORT_MRZ": {"P<UTOERIKSSON<<ANNA<MARIA<<<<<<<<<<<<<<<<<<<", "L898902C36UTO7408122F1204159ZE184226B<<<<<10"},
}

func TestPersonalValuesAreStoppedEverywhere(t *testing.T) {
	for rule, values := range personal {
		for _, value := range values {
			for place, err := range everywhere(strict, value) {
				if !errors.Is(err, protocol.ErrEgress) {
					t.Errorf("%q passed as %s", value, place)
				} else if msg := err.Error(); !strings.Contains(msg, "Egress Security Violation") || !strings.Contains(msg, rule) || strings.Contains(msg, value) {
					t.Errorf("%q as %s: %s", value, place, msg)
				}
			}
		}
	}
}

func TestHonestTextPassesEverywhere(t *testing.T) {
	for _, text := range []string{
		"1748503543012", "52.5702100309281", "0.4111111111111111", "4111111111111111.25", "4111111111111112", "123456789", "4155550132",
		"1000-5000", "05000-10000", "100-250-1000", "(120) 500-1000", "2025-01-15 10:00", "01-15-2025 10:00", "01 15 2025 10", "2025-01-15T10:00:00.123+01:00",
		"$1,234,567,890.12", "1 234 567 890", "€1.200.150.100", "1.200.150.100,50 €", "+1234567890", "+12345678901.25", "+0.12345678901", "1e+21 12345678 5",
		"250 480 1200", "123 45 6789", "01 02 03 04 05", "1200 4111 1111 1111 1111 3400", "2021 2022 2023 2024", "1.05 1234 5678",
		"1.2.3", "v1.2.3.4", "version 10.2.3.4", "10.0.19041.1", "1.2.3.4.5", "Chrome/120.0.0.0", "127.0.0.1", "0.0.0.0", "255.255.255.0", "10.1.2.0/24", "256.1.1.1",
		"ada@example.com", "Ada@TEST.com.", "lodash@4.17.21", "logo@2x.png", "@LIOP{wasi_v1}", "3 @ 4.50", "000-12-3456", "666-12-3456", "900-12-3456", "123-00-4567", "123-45-0000",
		"GB82WEST12345698765433", "L898902C37UTO7408122F1204159ZE184226B<<<<<10", strings.Repeat("P", 44), "abcdefabcdefabcdef4111111111111111abc",
		`C:\temp\new`, "95%", "phone: 2025-01-15 10:00", "phone: 1234567890.25",
	} {
		for place, err := range everywhere(strict, text) {
			if err != nil {
				t.Errorf("%q as %s: %v", text, place, err)
			}
		}
	}
}

func TestNumbersAndKeysInJSON(t *testing.T) {
	for data, stopped := range map[string]bool{
		`4111111111111111`: true, `{"a":[1,2221000000000009]}`: true, `[6205500000000000004]`: true, `4.111111111111111e15`: true, `4111111111111111.0`: true,
		`{"homePhone":"4155550132"}`: true, `{"ssn":["123456789"]}`: true, `["\ud800 ada@clinic.org"]`: true, `{"a":"ada@clinic.org","a":1}`: true,
		`1748503543012`: false, `52.5702100309281`: false, `-4111111111111111`: false, `4222222222222`: false, `[1e999,true,null,-0.0]`: false,
		`{"phone":4155550132}`: false, `{"appVersion":"10.2.3.4"}`: false, `[{"version":1},"10.2.3.4"]`: true,
	} {
		if err := strict.CheckJSON([]byte(data)); (err != nil) != stopped {
			t.Errorf("%s: got %v", data, err)
		}
	}
}

func TestRandomAveragesPass(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		mean := encode(float64(random.IntN(1e9)) / float64(1+random.IntN(1e5)))
		if err := errors.Join(strict.CheckJSON([]byte(mean)), strict.CheckText("mean "+mean)); err != nil {
			t.Fatalf("%s: %v", mean, err)
		}
	}
}

func TestHonestAggregatesPass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sum := rapid.Int64Range(-1e12, 1e12).Draw(t, "sum")
		mean := rapid.Float64Range(-1e9, 1e9).Draw(t, "mean")
		when := time.UnixMicro(rapid.Int64Range(1e15, 2e15).Draw(t, "when")).In(time.FixedZone("", 5*3600))
		counts := rapid.SliceOfN(rapid.IntRange(0, 99_999), 1, 30).Filter(func(counts []int) bool {
			// A few numbers that include four of four digits may be a card in every respect.
			return !regexp.MustCompile(`\b[2-6]\d{3} \d{4} \d{4} \d{3,4}\b`).MatchString(fmt.Sprint(counts)) || len(counts) > 14
		}).Draw(t, "counts")
		money := regexp.MustCompile(`(\d{3})(\d{3})$`).ReplaceAllString(strconv.FormatInt(sum, 10), ",$1,$2")
		if err := strict.CheckJSON([]byte(encode([]any{sum, mean, when.Unix(), when.UnixMilli(), when.UnixMicro(), when.UnixNano(), counts}))); err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{
			fmt.Sprint(sum), encode(mean), fmt.Sprintf("%+.2f", mean), fmt.Sprintf("%.2f-%.2f", mean, mean+1), "$" + money + ".50",
			fmt.Sprint(when.UnixMilli()), fmt.Sprint(when.UnixMicro()), when.Format(time.RFC3339Nano), when.Format("2006-01-02 15:04"),
			when.Format("02.01.2006 15:04:05"), when.Format("01/02/2006 15:04"), when.Format(time.RFC1123Z),
			fmt.Sprint(counts), fmt.Sprintf("%d-%d", counts[0], counts[len(counts)-1]), fmt.Sprint(mean, mean/3, mean/7),
		} {
			for place, err := range everywhere(strict, text) {
				if err != nil {
					t.Fatalf("%q as %s: %v", text, place, err)
				}
			}
		}
	})
}

func TestOneCheckDigitMakesACard(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stem := rapid.StringMatching(`4\d{14}|5[1-5]\d{13}|3[47]\d{12}|62\d{16}`).Draw(t, "stem")
		stopped := 0
		for digit := range 10 {
			if strict.CheckJSON(fmt.Append(nil, stem, digit)) != nil {
				stopped++
			}
		}
		if stopped != 1 {
			t.Fatalf("%d check digits were stopped", stopped)
		}
	})
}

func TestPresets(t *testing.T) {
	for _, c := range []struct {
		rules []Rule
		omits string
	}{{GlobalStrict(), ""}, {USCompliant(), "IBAN"}, {EUGDPR(), "SSN"}} {
		for rule, values := range personal {
			if err := NewShield(c.rules, nil).CheckText(values[0]); (err == nil) != (rule == c.omits) {
				t.Errorf("the preset without %q, on %s: %v", c.omits, rule, err)
			}
		}
	}
	if err := NewShield([]Rule{}, nil).CheckText("ada@clinic.org"); err != nil {
		t.Error(err)
	}
}

func TestCustomRules(t *testing.T) {
	s := NewShield([]Rule{
		NewRule("PATIENT", regexp.MustCompile(`PAT-\d+`), func(match string) bool { return match != "PAT-0" }),
		NewRule("BADGE", regexp.MustCompile(`\b77\d{3}\b`), nil),
	}, nil)
	for place, err := range everywhere(s, "PAT-0 and PAT-12") {
		if err == nil || !strings.Contains(err.Error(), "PATIENT") {
			t.Errorf("%s: %v", place, err)
		}
	}
	for data, stopped := range map[string]bool{`"PAT-0"`: false, `77123`: true, `0.77123`: false} {
		if err := s.CheckJSON([]byte(data)); (err != nil) != stopped {
			t.Errorf("%s: %v", data, err)
		}
	}
}

func TestForbiddenKeysMatchWhole(t *testing.T) {
	s := NewShield(nil, []string{"city", "user_id", "#"})
	for key, forbidden := range map[string]bool{
		"city": true, "CITY": true, "ｃｉｔｙ": true, "userId": true, "User ID": true, "user-id": true, "#": true,
		"ethnicity": false, "city_count": false, "id": false, "": false, "%": false,
	} {
		object := encode([]any{map[string]int{key: 1}})
		for i, err := range []error{
			s.CheckJSON([]byte(object)), s.CheckJSON([]byte(encode(encode(object)))), s.CheckText(`a 5" row: ` + object),
		} {
			if (err != nil) != forbidden || s.Forbids(key) != forbidden {
				t.Errorf("%q in form %d: %v", key, i, err)
			}
		}
	}
	if err := s.CheckJSON([]byte(`{"groupedBy":"city"}`)); err != nil {
		t.Errorf("a value was taken for a key: %v", err)
	}
}

func TestEndlessEscapesAreRefused(t *testing.T) {
	if err := strict.CheckText(`\` + strings.Repeat("u005c", 1000)); !errors.Is(err, protocol.ErrEgress) {
		t.Error(err)
	}
}

func FuzzShield(f *testing.F) {
	for _, values := range personal {
		f.Add(encode(values))
	}
	f.Add(`{"id":[1e5,"\\u00"]}`)
	s := NewShield(nil, []string{"id"})
	f.Fuzz(func(t *testing.T, text string) {
		if err := s.CheckJSON([]byte(text)); err != nil && !errors.Is(err, protocol.ErrEgress) {
			t.Error(err)
		}
		if s.CheckJSON([]byte(encode(text+"; 4111111111111111"))) == nil {
			t.Error("the text before a card hid it")
		}
	})
}

func BenchmarkCheckJSON(b *testing.B) {
	fill := func(item string) string { return "[" + strings.Repeat(item+",", 256<<10/(len(item)+1)) + "0]" }
	for _, c := range [][2]string{
		{"small", `{"total":10000,"meanAge":47.93210000001,"byCondition":{"Asthma":1103,"Diabetes Type 2":1398},"from":"2025-01-15"}`},
		{"rows", fill(`{"day":"2025-01-15T10:00:00Z","service":"Online Transfer","mean":52.5702100309281,"n":1398}`)},
		{"numbers", fill(`52.5702100309281`)},
		{"digits in text", fill(`"` + strings.Repeat("123 45-6.", 100) + `"`)},
	} {
		b.Run(c[0], func(b *testing.B) {
			data := []byte(c[1])
			b.ReportAllocs()
			for b.Loop() {
				if err := strict.CheckJSON(data); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
