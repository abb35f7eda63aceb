package main

import (
	"net/url"
	"strings"
	"testing"
)

const secret = "s3cr@t/p#ss word"

func TestBadConfigs(t *testing.T) {
	t.Setenv("SECRET", secret)
	t.Setenv("OTHER_DB", "mysql://u:s3cr@host/db")
	for text, want := range map[string]string{
		"":                                      "names no table",
		"table: []":                             `line 1: unknown key "table"`,
		"version: 2":                            "upgrade liop",
		"tables: [{policy: open}]":              `table 1: it has no "source"`,
		"tables:\n- source: a\n  source: b":     "line 3: ",
		"tables:\n- source: a\n  budget: [1]":   "line 3: this value should be a number",
		"tables:\n- source: a\n  budget: 0":     "above 0",
		"tables:\n- source: a\n  dates: us":     "day-first or month-first",
		"tables:\n- source: a\n  policy: x":     `no policy "x"`,
		"tables:\n- source: a\n  freshness: 1":  "a period such as",
		"tables:\n- source: a\n  text: !x a":    "line 3: a value starts with !",
		"tables: [{source: a, min_group: 2.5}]": "whole number",
		"tables: []\n---\ntables: []":           "several documents",

		"tables: [{source: a/t.csv}, {source: b/t.csv}]":                   `table 2: another is also named "t"`,
		"tables:\n- source: ${NEVER_SET}":                                  "NEVER_SET, which is unset",
		"tables:\n- source: ${SECRET":                                      "write ${NAME}",
		"tables:\n- source: ${SECRET}":                                     `give it a "name"`,
		"tables:\n- source: ${OTHER_DB}":                                   "postgres:// or trino://",
		"tables:\n- source: postgres://u:${SECRET}@h/d":                    "add ?table=NAME",
		"tables:\n- source: postgres://u:s3cr%zz@h/d?table=t":              "malformed",
		"tables:\n- source: postgres://u:s3cr@h/d?table=t\n  sheet: x":     "leave them out for a database",
		"tables:\n- source: postgres://u:s3cr@h/d?table=t\n  polcy: exact": "line 3: unknown key",
		"tables:\n- postgres://u:s3cr@h/d:":                                "line 2: ",

		"tables: " + strings.Repeat("[", 100_000): "nested",
		strings.Repeat("- ", 100_000):             "nested",
		strings.Repeat("#", maxConfigBytes+1):     "too large",
	} {
		if _, err := parseConfig(text, "."); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr") {
			t.Errorf("%.80q: got %v, want %q and no secret", text, err, want)
		}
	}
}

func TestAPasswordMayHoldAnyCharacter(t *testing.T) {
	t.Setenv("SECRET", secret)
	t.Setenv("HOST", "db:5432")
	specs, err := parseConfig("tables:\n- source: postgres://u:${SECRET}@${HOST}/d?table=sales.orders", "site")
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := url.Parse(specs[0].source.text)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := parsed.User.Password()
	wantEqual(t, password+" "+parsed.Host+" "+specs[0].name, secret+" db:5432 orders")
	if shown := specs[0].source.String() + specs[0].options.Source; strings.Contains(shown, "s3cr") {
		t.Errorf("the secret shows in %s", shown)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("version: 1\ntables:\n- source: ${HOME}/a.csv\n  columns: {a: b}\n  text: [a]\n  budget: 2\n")
	f.Add("tables:\n- &t {source: 'postgres://u:p@h/d?table=t'}\n- <<: *t\n  name: other\n")
	f.Fuzz(func(t *testing.T, text string) {
		if specs, err := parseConfig(text, "."); (err == nil) == (len(specs) == 0) {
			t.Errorf("%d tables, and the error %v", len(specs), err)
		}
	})
}
