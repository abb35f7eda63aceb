package server_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/liop/liop/shared/admin"
	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/protocol"
	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
	"github.com/liop/liop/shared/table"
)

const countRows = "return env.records.length"

// rowsOf makes a table of n JSON rows.
func rowsOf(tb testing.TB, n int, row func(i int) string) *table.Table {
	tb.Helper()
	b := table.NewBuilder()
	for i := range n {
		_ = b.AppendJSON([]byte(row(i))) // Table returns the error
	}
	return must(b.Table())(tb)
}

func stay(i int) string {
	return fmt.Sprintf(`{"id":"S%d","ward":%q,"days":%d,"on":"2026-01-%02d"}`, i, []string{"east", "west"}[i%2], i%9, 1+i%28)
}

// logged returns options with a throwaway ledger, and the owner's log.
func logged() (*server.Options, *bytes.Buffer) {
	var log bytes.Buffer
	return &server.Options{ThrowawayLedger: true, Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))}, &log
}

func wantIn(tb testing.TB, text any, wanted ...string) {
	tb.Helper()
	for _, want := range wanted {
		if !strings.Contains(fmt.Sprint(text), want) {
			tb.Errorf("no %q in: %v", want, text)
		}
	}
}

func number(tb testing.TB, s *server.Server, program string) (x float64) {
	tb.Helper()
	if answer := must(ask(tb.Context(), s, program))(tb); json.Unmarshal(answer.Result, &x) != nil {
		tb.Fatalf("%s gave %s", program, answer.Result)
	}
	return x
}

func TestRolesAreFound(t *testing.T) {
	for _, c := range []struct {
		row     string // of i, and of i/3
		options server.TableOptions
		want    string
	}{
		{`{"a":%d,"b":%d}`, server.TableOptions{}, "each row is one person"},
		{`{"id":%d,"b":%d}`, server.TableOptions{}, "the same id "},
		{`{"id":%d,"userId":%d}`, server.TableOptions{}, `the same userId are one person; --person names another column" table=t policy=exact identifiers="[id userId]"`},
		{`{"id":%d,"name":"N%d"}`, server.TableOptions{}, "the same id "},
		{`{"a":%d,"zper":%d}`, server.TableOptions{Person: "zper"}, "identifiers=[zper]"},
		{`{"id":%d,"userId":%d}`, server.TableOptions{Expose: []string{"userId"}}, "identifiers=[id]"},
		{`{"a":%d,"b":[{"c":%d}]}`, server.TableOptions{Identifiers: []string{"b"}}, "identifiers=[b.c]"},
		{`{"a":%d,"userId":%d,"patientId":%[2]d}`, server.TableOptions{}, "name the one with --person"},
		{`{"a":%d,"userId":%d,"patientId":%[2]d}`, server.TableOptions{Person: server.EachRow}, "each row is one person"},
		{`{"a":%d,"b":[%d]}`, server.TableOptions{Person: "b"}, "not a top-level column of text or numbers"},
		{`{"39":%d,"77516":%d}`, server.TableOptions{}, "look like data"},
	} {
		options, log := logged()
		s := server.New("test", options)
		c.options.Policy = server.Exact
		_, err := s.AddTable(t.Context(), "t", rowsOf(t, 300, func(i int) string { return fmt.Sprintf(c.row, i, i/3) }), &c.options)
		wantIn(t, fmt.Sprint(log, err, s.Close()), c.want)
	}
}

func TestTheSchemaAndTheBudgetOutliveTheNode(t *testing.T) {
	store := must(admin.Open(t.TempDir()))(t)
	defer store.Close()
	var log bytes.Buffer
	start := func(row func(int) string, options server.TableOptions) *server.Server {
		s, _ := serve(t, &server.Options{Store: store, Logger: slog.New(slog.NewTextHandler(&log, nil))}, rowsOf(t, 3000, row), options)
		return s
	}
	spent := func() float64 { return must(store.Budgets(t.Context()))(t)[0].Spent }
	const program = "return env.records.filter(r => r.days > 3).length"

	first := start(stay, server.TableOptions{Identifiers: []string{"on"}})
	answer, described := number(t, first, program), first.Catalog(t.Context()).Tools[0].Description
	first.Close()
	paid := spent()

	second := start(stay, server.TableOptions{})
	if again := number(t, second, program); again != answer || second.Close() != nil || spent() != paid || paid == 0 {
		t.Errorf("a repeat gave %v after %v, and spending went from %v to %v", again, answer, paid, spent())
	}

	for range 2 { // the second start is without the option, and reads what the first one left
		options := server.TableOptions{Policy: server.Private}
		if spent() == paid {
			options.Person = "days"
		}
		regrouped := start(stay, options)
		wantIn(t, regrouped.Catalog(t.Context()).Tools[0].Compact, "Only r.days,")
		if regrouped.Close(); math.Abs(spent()-paid-0.005) > 1e-9 {
			t.Errorf("another person column took spending from %v to %v, want one new count of people", paid, spent())
		}
	}
	if err := store.Relearn(t.Context(), "t"); err != nil {
		t.Fatal(err)
	}
	start(stay, server.TableOptions{Identifiers: []string{"on"}}).Close()

	changed := start(func(i int) string {
		return fmt.Sprintf(`{"id":"S%d","ward":"east","days":"8","on":"2026-01-01","added":1}`, i)
	}, server.TableOptions{})
	wantIn(t, &log, "read_as_null=[days]", "left_out=[added]", "liop budget relearn t")
	if now := changed.Catalog(t.Context()).Tools[0].Description; now != described {
		t.Errorf("the description followed the rows:\n%s", now)
	}
	if n := number(t, changed, "return env.records.filter(r => r.days === null).length"); math.Abs(n-3000) > 70 {
		t.Errorf("%v misfits read as null", n)
	}
}

func TestASmallTableAsksForAPolicy(t *testing.T) {
	rows := must(source.Load(t.Context(), corpus.DataFile(t, "penguins.csv")))(t)
	options, log := logged()
	s, _ := serve(t, options, rows, server.TableOptions{Source: "penguins.csv"})
	_, err := ask(t.Context(), s, countRows)
	dictionary := must(s.ReadResource(t.Context(), "liop://schema/t"))(t)
	for _, text := range []any{log, err, dictionary} {
		wantIn(t, text, "liop serve penguins.csv --policy open", "--policy exact", "--policy private")
	}
	if strings.Contains(dictionary, "Adelie") {
		t.Error("the dictionary released a category")
	}
	named, _ := serve(t, options, rows, server.TableOptions{Policy: server.Private})
	if n := number(t, named, countRows); math.Abs(n-344) > 70 {
		t.Errorf("counted %v penguins", n)
	}
}

func TestTheDictionaryListsOnlyReleasedValues(t *testing.T) {
	rows := must(source.Load(t.Context(), corpus.DataFile(t, "adult.csv")))(t)
	for _, policy := range []server.Policy{"", server.Exact} {
		s, _ := serve(t, &server.Options{ThrowawayLedger: true}, rows, server.TableOptions{Policy: policy})
		dictionary := must(s.ReadResource(t.Context(), "liop://schema/t"))(t)
		wantIn(t, dictionary, `"Mexico"`, `"Bachelors"`)
		if strings.Contains(dictionary, "Holand") || dictionary != must(s.ReadResource(t.Context(), "liop://schema/t"))(t) {
			t.Errorf("policy %q: %s", policy, dictionary)
		}
	}
}

func TestDescriptionsSayNothingOfTheRows(t *testing.T) {
	for _, policy := range []server.Policy{server.Private, server.Exact} {
		var catalogs []string
		for _, n := range []int{2000, 5000} {
			s, _ := serve(t, &server.Options{ThrowawayLedger: true}, rowsOf(t, n, func(i int) string {
				if i == 4000 {
					return `{"id":"odd","ward":null,"on":"never"}`
				}
				return stay(i)
			}), server.TableOptions{Policy: policy})
			tool := s.Catalog(t.Context()).Tools[0]
			wantIn(t, tool.Compact, "id: string, identifier", "Only r.id,", "on: string (YYYY-MM-DD)")
			must(ask(t.Context(), s, regexp.MustCompile(`(?s)@LIOP.*?@END`).FindString(tool.Compact)))(t)
			catalogs = append(catalogs, string(must(json.Marshal(s.Catalog(t.Context())))(t)))
		}
		if catalogs[0] != catalogs[1] {
			t.Errorf("%s\n%s", catalogs[0], catalogs[1])
		}
	}
}

func TestRefusalsOfAPrivateTable(t *testing.T) {
	s, dataset := serve(t, &server.Options{ThrowawayLedger: true}, rowsOf(t, 3000, stay), server.TableOptions{Budget: 0.1})
	if _, err := ask(t.Context(), s, protocol.ModulePayload([]byte("\x00asm\x01\x00\x00\x00"))); !errors.Is(err, protocol.ErrNotLifted) {
		t.Errorf("a module: %v", err)
	}
	_, err := ask(t.Context(), s, "throw new Error('n' + env.records.filter(r => r.days > 7).length)")
	wantIn(t, err, "line 1", "privacy budget")

	count := func(k int) error {
		_, err := ask(t.Context(), s, fmt.Sprintf("return env.records.filter(r => r.days > 0.%d1).length", k))
		return err
	}
	paid := 0
	for count(paid) == nil && paid < 100 {
		paid++
	}
	if err := count(0); err != nil || paid < 10 || paid > 18 { // of 20 units, less the number of people and the error
		t.Errorf("paid for %d counts; a repeat: %v", paid, err)
	}
	if err := errors.Join(dataset.Replace(t.Context(), rowsOf(t, 3001, stay)), count(0)); !errors.Is(err, protocol.ErrBudget) {
		t.Errorf("after a reload: %v", err)
	}
}
