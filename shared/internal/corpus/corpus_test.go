package corpus

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestPrograms(t *testing.T) {
	if a, d, s := len(Analyst()), len(Disclosure()), len(Speed()); a != 80 || d != 14 || s != 5 {
		t.Errorf("got %d, %d and %d programs, want 80, 14 and 5", a, d, s)
	}
}

func TestBaseline(t *testing.T) {
	v8 := Baseline(t, MakeTable(t, "accounts", 600, "--plant", "4242"))
	if _, err := v8.Run(`throw new Error("boom")`); err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("a throw gave %v", err)
	}
	for code, want := range map[string]string{Disclosure()[0].Code: `{"v":4242}`, "return": "null"} {
		if got, err := v8.Run(code); err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", code, got, err, want)
		}
	}
}

func TestEqual(t *testing.T) {
	for _, c := range []struct{ got, want, difference string }{
		{`{"a":1,"b":[null,"x"]}`, `{"b":[null,"x"],"a":1.0000000001}`, ""},
		{`{"a":[1]}`, `{"a":[1.00000001]}`, "result.a[0]"},
		{`{"a":1,"b":null}`, `{"a":1}`, "keys"},
		{`[1]`, `[1,2]`, "items"},
		{`"1"`, `1`, "result"},
		{`{}`, `null`, "result"},
		{`[]`, `{}`, "result"},
		{``, `1`, "got"},
	} {
		err := Equal(json.RawMessage(c.got), json.RawMessage(c.want))
		if (err == nil) != (c.difference == "") || err != nil && !strings.Contains(err.Error(), c.difference) {
			t.Errorf("Equal(%s, %s) = %v, want %q", c.got, c.want, err, c.difference)
		}
	}
}
