package scan_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/internal/scan/scantest"
)

var tables = flag.Int("tables", 40, "how many random tables to try")

func TestRandomViews(t *testing.T) {
	for seed := range uint64(*tables) {
		r := rand.New(rand.NewPCG(seed, 1))
		rows := scantest.Rows(r, []int{0, 1, 7, 40, 150, 1300, 90}[seed%7])
		schema := scantest.Schema([]string{"", scantest.Person}[seed%2])
		source := scan.New(scantest.Table(t, rows), schema)
		for i := range 40 {
			q, form := scantest.Query(r, schema), scan.Form(i%3)
			t.Run(fmt.Sprint(seed, "-", i), func(t *testing.T) {
				scan.UseCores(t, 1+i%4)
				agree(t, source, rows, schema, q, form)
			})
		}
	}
}

// agree compares a frame with the entries that the naive evaluator finds.
func agree(t *testing.T, source *scan.Source, rows []scantest.Row, schema *plan.Schema, q plan.Query, form scan.Form) {
	t.Helper()
	frame, err := source.Frame(t.Context(), q.View, q.Value, form)
	if err != nil {
		t.Fatal(err)
	}
	defer frame.Free()
	if frame.Truncated {
		t.Fatal("a loop was cut short")
	}
	byPerson, seen, values := map[int]*strings.Builder{}, map[string]bool{}, map[prim.Key]bool{}
	var order []string
	for _, e := range scantest.Entries(rows, schema, q.View, q.Value) {
		key := spell(e.Key...)
		if !seen[key] {
			seen[key], order = true, append(order, key)
		}
		byPerson[e.Person] = cmp.Or(byPerson[e.Person], new(strings.Builder))
		byPerson[e.Person].WriteString(key + spellAs(form, e.Value))
		values[e.Value.Key()] = true
	}
	want := map[string]int{}
	for _, entries := range byPerson {
		want[entries.String()]++
	}
	keys := make([]string, frame.Groups)
	for g := range keys {
		keys[g] = spell(frame.Key(uint32(g))...)
	}
	if got := peopleOf(frame, keys, form); !maps.Equal(got, want) {
		t.Fatalf("people:\n got %.600s\nwant %.600s", fmt.Sprint(got), fmt.Sprint(want))
	}
	if got := orderOf(frame, keys); !slices.Equal(got, order) {
		t.Fatalf("groups by first entry:\n got %.600s\nwant %.600s", fmt.Sprint(got), fmt.Sprint(order))
	}
	groups := len(order)
	if q.Domain != nil {
		groups = len(q.Domain)
	} else if len(q.Keys) == 0 {
		groups = 1
	}
	if frame.Groups != groups || form == scan.Values && frame.Cardinality != len(values) {
		t.Errorf("%d groups and %d values, want %d and %d", frame.Groups, frame.Cardinality, groups, len(values))
	}
	alone := len(q.Loops) == 0 && (q.People || schema.Person == "")
	if (frame.Parts[0].Person == nil) != alone {
		t.Errorf("Person should be nil exactly when each entry is a person, which is %v", alone)
	}
}

// peopleOf counts the people who have each sequence of entries.
func peopleOf(frame *scan.Frame, keys []string, form scan.Form) map[string]int {
	people := map[string]int{}
	for _, part := range frame.Parts {
		var entries strings.Builder
		for i, group := range part.Group {
			var value prim.Value
			if part.Number != nil {
				value = prim.OfNumber(part.Number[i])
			} else if part.Code != nil {
				value = frame.Value(part.Code[i])
			}
			if entries.WriteString(keys[group] + spellAs(form, value)); part.Person != nil && i+1 < len(part.Group) && part.Person[i+1] == part.Person[i] {
				continue
			}
			if people[entries.String()]++; part.Weight != nil {
				people[entries.String()] += int(part.Weight[i]) - 1
			}
			entries.Reset()
		}
	}
	return people
}

func orderOf(frame *scan.Frame, keys []string) (order []string) {
	byFirst := map[uint64]string{}
	for g, first := range frame.First {
		byFirst[first] = keys[g]
	}
	delete(byFirst, 0)
	for _, first := range slices.Sorted(maps.Keys(byFirst)) {
		order = append(order, byFirst[first])
	}
	return order
}

func spell(values ...prim.Value) (text string) {
	for _, v := range values {
		text += fmt.Sprintf("%d:%q ", v.Type, v.ToString())
	}
	return text
}

func spellAs(form scan.Form, v prim.Value) string {
	switch form {
	case scan.Numbers:
		return fmt.Sprintf("= %v; ", v.ToNumber())
	case scan.Values:
		return "= " + spell(v) + "; "
	}
	return "; "
}
