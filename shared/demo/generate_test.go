package demo

import (
	"math"
	"reflect"
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/source"
	"github.com/liop/liop/shared/table"
)

var generators = map[string]func(rows int, seed uint64) *table.Table{
	"patients": Patients,
	"accounts": Accounts,
	"market":   func(rows int, seed uint64) *table.Table { return NewMarket(rows, seed).Table() },
}

func TestGeneratorsFollowTheirSeed(t *testing.T) {
	for name, generate := range generators {
		first := generate(50, 1)
		if first.Len() != 50 || !reflect.DeepEqual(first.Row(49), generate(50, 1).Row(49)) || reflect.DeepEqual(first.Row(49), generate(50, 2).Row(49)) {
			t.Errorf("%s: want 50 rows that depend on the seed alone", name)
		}
		if rows := generate(0, 1).Len(); rows != 0 {
			t.Errorf("%s: got %d rows, want none", name, rows)
		}
	}
}

func TestGeneratorsHaveTheCorpusFields(t *testing.T) {
	schema := func(t *table.Table) (s string) {
		for _, c := range t.Columns() {
			s += c.Name() + ": " + c.Type() + "\n"
		}
		return s
	}
	for _, name := range []string{"patients", "accounts"} {
		want, err := source.Load(t.Context(), corpus.MakeTable(t, name, 100))
		if err != nil {
			t.Fatal(err)
		}
		if got := generators[name](100, 1); schema(got) != schema(want) || got.Row(7)["id"] != want.Row(7)["id"] {
			t.Errorf("%s: got\n%swant\n%s", name, schema(got), schema(want))
		}
	}
}

func TestGeneratedCorrelations(t *testing.T) {
	type row = map[string]any
	number := func(name string) func(row) any { return func(r row) any { return r[name] } }
	is := func(name string, value any) func(row) any {
		return func(r row) any {
			if r[name] == value {
				return 1.0
			}
			return 0.0
		}
	}
	patients, accounts, market := Patients(10_000, 1), Accounts(10_000, 1), NewMarket(10_000, 1).Table()
	for name, c := range map[string]struct {
		table     *table.Table
		x, y      func(row) any
		low, high float64
	}{
		"age and risk":              {patients, number("age"), number("riskScore"), 0.4, 0.8},
		"BMI and type 2 diabetes":   {patients, number("bmi"), is("condition", "Diabetes Type 2"), 0.1, 0.4},
		"smoking and heart disease": {patients, is("smoker", true), is("condition", "Heart Disease"), 0.07, 0.3},
		"sex and risk":              {patients, is("sex", "F"), number("riskScore"), -0.04, 0.04},
		"year and balance":          {accounts, number("openedYear"), number("balance"), -0.4, -0.08},
		"type and balance":          {accounts, is("accountType", "Investment"), number("balance"), 0.3, 0.7},
		"bid and ask":               {market, number("bid"), number("ask"), 0.99, 1},
	} {
		var n, sx, sy, sxx, syy, sxy float64
		for i := range c.table.Len() {
			r := c.table.Row(i)
			if x, ok := c.x(r).(float64); ok {
				y := c.y(r).(float64)
				n, sx, sy, sxx, syy, sxy = n+1, sx+x, sy+y, sxx+x*x, syy+y*y, sxy+x*y
			}
		}
		if r := (n*sxy - sx*sy) / math.Sqrt((n*sxx-sx*sx)*(n*syy-sy*sy)); !(c.low <= r && r <= c.high) {
			t.Errorf("%s: correlation %.3f, want %v to %v", name, r, c.low, c.high)
		}
	}
}

func TestMarketWindowMoves(t *testing.T) {
	market := NewMarket(500, 1)
	before := market.Table()
	market.Advance(30)
	after := market.Table()
	if after.Len() != 500 || !reflect.DeepEqual(after.Row(0), before.Row(30)) || after.Column("ticker").Cardinality() != 9 {
		t.Fatalf("want 500 trades in eight tickers from %v; got %d from %v", before.Row(30), after.Len(), after.Row(0))
	}
	times, bids, asks := after.Column("timestamp"), after.Column("bid"), after.Column("ask")
	for i := 1; i < after.Len(); i++ {
		if times.Text(i) <= times.Text(i-1) || bids.Number(i) >= asks.Number(i) {
			t.Fatalf("row %d is out of order, or its quote is crossed: %v", i, after.Row(i))
		}
	}
}

func BenchmarkGenerators(b *testing.B) {
	for name, generate := range generators {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				generate(100_000, 1)
			}
		})
	}
}
