package receipt

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/liop/liop/shared/identity"
	"github.com/liop/liop/shared/protocol"
)

const program = "return 1;"

var (
	key    = identity.Generate()
	answer = protocol.Answer{
		Result:   json.RawMessage(`{"b":9007199254740993,"a":"<é> x"}`),
		Notes:    []string{"a <NaN> became null"},
		Accuracy: json.RawMessage(`{"margin":2}`),
		Budget:   json.RawMessage(`{"left":0.5}`),
		ImageID:  fmt.Sprintf("%x", sha256.Sum256([]byte(program))),
	}
	statement = Statement{
		Params: json.RawMessage(`{"n":1}`), Nonce: []byte("twelve bytes"),
		Snapshot: "0123456789abcdef", Policy: "open", Time: time.Unix(1_800_000_000, 0).UTC(),
	}
	signed = Sign(key, answer, statement).Text
)

func mustRefuse(t *testing.T, what, text string, want Expected) {
	t.Helper()
	if _, err := Verify([]byte(text), want); !errors.Is(err, protocol.ErrReceipt) {
		t.Errorf("%s: got %v for %s", what, err, text)
	}
}

func TestVerifyReturnsWhatWasSigned(t *testing.T) {
	got, err := Verify([]byte(signed), Expected{
		Signer: key.ID(), Payload: "@LIOP{wasi_v1,One}\n" + program + "\n@END", Params: statement.Params, Nonce: statement.Nonce,
	})
	paramsHash := sha256.Sum256(statement.Params)
	want := &Journal{key.ID(), answer.ImageID, paramsHash[:], statement.Nonce, statement.Snapshot, "open", statement.Time}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestTextIsAnAnswer(t *testing.T) {
	var got protocol.Answer
	if err := json.Unmarshal([]byte(signed), &got); err != nil {
		t.Fatal(err)
	}
	want := answer
	want.Receipt, want.Status = got.Receipt, protocol.StatusSuccess
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if n := reflect.TypeFor[protocol.Answer]().NumField(); n != memberCount {
		t.Errorf("an Answer has %d fields, and a receipt covers %d", n, memberCount)
	}
}

func TestReceiptIsShort(t *testing.T) {
	s := statement
	s.Params = nil
	m, _ := parseMembers([]byte(Sign(key, answer, s).Text))
	if n := len(unquote(m[memberReceipt])); n == 0 || n > 184 {
		t.Errorf("zk_receipt has %d characters", n)
	}
}

func TestPrettyPrintingKeepsAReceiptValid(t *testing.T) {
	var indented, escaped bytes.Buffer
	if err := json.Indent(&indented, []byte(signed), " ", "\t"); err != nil {
		t.Fatal(err)
	}
	json.HTMLEscape(&escaped, []byte(signed))
	for _, text := range []string{indented.String() + "\r\n", escaped.String(), strings.ReplaceAll(signed, "é", `\u00e9`)} {
		if _, err := Verify([]byte(text), Expected{}); err != nil {
			t.Errorf("%v: %s", err, text)
		}
	}
}

func TestEveryChangedByteIsNoticed(t *testing.T) {
	for i := range len(signed) {
		for _, bit := range []byte{0x01, 0x20} {
			text := []byte(signed)
			text[i] ^= bit
			mustRefuse(t, "flipped bit", string(text), Expected{})
		}
		mustRefuse(t, "dropped byte", signed[:i]+signed[i+1:], Expected{})
	}
}

func TestChangedMembersAreNoticed(t *testing.T) {
	for _, member := range []string{`"computation_result":7`, `"Computation_Result":7`, `"st\u0061tus":"success"`, `"extra":1`} {
		mustRefuse(t, "first", "{"+member+","+signed[1:], Expected{})
		mustRefuse(t, "last", signed[:len(signed)-1]+","+member+"}", Expected{})
	}
	mustRefuse(t, "removed", strings.Replace(signed, `"budget":{"left":0.5},`, "", 1), Expected{})
	mustRefuse(t, "swapped", strings.NewReplacer("budget", "accuracy", "accuracy", "budget").Replace(signed), Expected{})
	mustRefuse(t, "added", `{"notes":null,`+Sign(key, protocol.Answer{}, statement).Text[1:], Expected{})
	mustRefuse(t, "trailing", signed+"{}", Expected{})
	mustRefuse(t, "line break", strings.Replace(signed, `"zk_receipt":"`, `"zk_receipt":"\n`, 1), Expected{})
	for _, text := range []string{"", "null", "[]", "{}", `{"zk_receipt":"AQ"}`, strings.Repeat(`{"notes":`, 1e5)} {
		mustRefuse(t, "no answer", text, Expected{})
	}
}

func TestLoneSurrogatesAreSignedExactly(t *testing.T) {
	text := Sign(key, protocol.Answer{Result: json.RawMessage(`["\ud800",1]`)}, statement).Text
	if _, err := Verify([]byte(strings.Replace(text, ",1]", ", 1 ]", 1)), Expected{}); err != nil {
		t.Error(err)
	}
	mustRefuse(t, "other surrogate", strings.Replace(text, `\ud800`, `\ud801`, 1), Expected{})
}

func TestExpectationsAreChecked(t *testing.T) {
	for what, want := range map[string]Expected{
		"signer":     {Signer: identity.Generate().ID()},
		"program":    {Payload: "return 2;"},
		"no program": {Payload: "@LIOP{"},
		"params":     {Params: json.RawMessage(`{"n":2}`)},
		"no params":  {Params: json.RawMessage(`{}`)},
		"nonce":      {Nonce: []byte("another")},
	} {
		mustRefuse(t, what, signed, want)
	}
}

func TestParamsHashIgnoresSpelling(t *testing.T) {
	seen := map[string]bool{}
	for _, alike := range [][]string{
		{"", "null", "{}", " { } "},
		{`{"a":1,"b":"<é"}`, `{ "b":"\u003c\u00e9", "a":1.0 }`, `{"a":2,"b":"<é","a":1e0}`},
		{`{"a":"1","b":"<é"}`},
		{`{"a":-0}`, `{"a":0}`},
		{`{"a":1e999}`, `{"a": 1e999}`},
	} {
		first := string(hashParams(json.RawMessage(alike[0])))
		if seen[first] {
			t.Errorf("%s hashes like other parameters", alike[0])
		}
		seen[first] = true
		for _, params := range alike {
			if string(hashParams(json.RawMessage(params))) != first {
				t.Errorf("%s and %s differ", params, alike[0])
			}
		}
	}
}

func TestCall(t *testing.T) {
	var last *protocol.Result
	node := func(_ context.Context, call protocol.Call) (*protocol.Result, error) {
		last = Sign(key, answer, Statement{Params: statement.Params, Nonce: call.Nonce})
		return last, nil
	}
	replay := func(context.Context, protocol.Call) (*protocol.Result, error) { return last, nil }
	busy := func(context.Context, protocol.Call) (*protocol.Result, error) { return nil, protocol.ErrBusy }
	const good = `{"payload":"return 1;","params":{"n":1}}`
	for _, c := range []struct {
		name, signer, arguments string
		send                    func(context.Context, protocol.Call) (*protocol.Result, error)
		want                    error
	}{
		{"no answer", key.ID(), good, replay, protocol.ErrReceipt},
		{"honest", key.ID(), good, node, nil},
		{"replayed", key.ID(), good, replay, protocol.ErrReceipt},
		{"refused", key.ID(), good, busy, protocol.ErrBusy},
		{"other signer", identity.Generate().ID(), good, node, protocol.ErrReceipt},
		{"unknown signer", "", good, node, protocol.ErrReceipt},
		{"added params", key.ID(), `{"payload":"return 1;"}`, node, protocol.ErrReceipt},
		{"other program", key.ID(), `{"payload":"return 2;","params":{"n":1}}`, node, protocol.ErrReceipt},
		{"no program", key.ID(), `{"params":{"n":1}}`, node, protocol.ErrReceipt},
	} {
		got, err := Call(t.Context(), c.signer, protocol.Call{Arguments: json.RawMessage(c.arguments)}, c.send)
		if !errors.Is(err, c.want) || (got == nil) != (err != nil) {
			t.Errorf("%s: got %v, %v; want %v", c.name, got, err, c.want)
		}
	}
}

func FuzzVerify(f *testing.F) {
	f.Add([]byte(signed))
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, err := Verify(text, Expected{Signer: key.ID()}); err != nil {
			return
		}
		var got, want any
		if errors.Join(json.Unmarshal(text, &got), json.Unmarshal([]byte(signed), &want)) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("accepted %s", text)
		}
	})
}

func BenchmarkSign(b *testing.B) {
	for b.Loop() {
		Sign(key, answer, statement)
	}
}

func BenchmarkVerify(b *testing.B) {
	want := Expected{Signer: key.ID(), Payload: program, Params: statement.Params, Nonce: statement.Nonce}
	for b.Loop() {
		if _, err := Verify([]byte(signed), want); err != nil {
			b.Fatal(err)
		}
	}
}
