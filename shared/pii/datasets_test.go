package pii_test

import (
	"slices"
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/pii"
	"github.com/liop/liop/shared/source"
)

func flagged(t *testing.T, path string) []string {
	t.Helper()
	data, err := source.Load(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	var columns []string
	for _, f := range pii.Columns(data) {
		columns = append(columns, f.Column+": "+f.Kind)
	}
	return columns
}

func TestPublicTablesHaveNoPersonalColumns(t *testing.T) {
	for _, name := range []string{"adult.csv", "penguins.csv", "randhie.csv"} {
		if got := flagged(t, corpus.DataFile(t, name)); len(got) > 0 {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestCorpusTables(t *testing.T) {
	for name, want := range map[string][]string{
		"patients": {"id: id", "name: name", "email: e-mail address"},
		"accounts": {"id: id", "accountHolder: name"},
		"requests": {"userId: person id", "ip: IP address"},
	} {
		if got := flagged(t, corpus.MakeTable(t, name, 500)); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
