package scan_test

import (
	"fmt"
	"testing"

	"github.com/liop/liop/shared/internal/corpus"
	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/internal/scan"
	"github.com/liop/liop/shared/source"
	"github.com/liop/liop/shared/table"
)

// A sketch shortens the writing of plans.
type sketch struct {
	*plan.Builder
	row *plan.Expr
}

func newSketch(schema *plan.Schema) sketch {
	b := plan.NewBuilder(schema)
	return sketch{b, b.Row(plan.RowVar)}
}

func (s sketch) column(name string) *plan.Expr { return s.Field(s.row, name) }

func (s sketch) over(x *plan.Expr, limit float64) *plan.Expr { return s.Call("<", s.Number(limit), x) }

// each returns a loop over a list, and its item.
func (s sketch) each(variable int, list *plan.Expr) ([]plan.Loop, *plan.Expr) {
	return []plan.Loop{{Var: variable, Count: s.Length(list)}}, s.Item(list, s.Index(variable))
}

// total adds up a number for each item of a list.
func (s sketch) total(variable int, list *plan.Expr, of func(item *plan.Expr) *plan.Expr) *plan.Expr {
	loops, item := s.each(variable, list)
	loops[0].States = []plan.Carried{{Init: s.Number(0), Step: s.Call("+", s.State(variable, 0, prim.Number), of(item))}}
	return s.Fold(loops[0], 0)
}

func list(exprs ...*plan.Expr) []*plan.Expr { return exprs }

func shapeOf(column *table.Column) *plan.Shape {
	types := map[table.Kind]prim.Type{table.Number: prim.Number, table.Bool: prim.Bool, table.Text: prim.Text, table.List: prim.List, table.Object: prim.Object}
	shape := &plan.Shape{Name: column.Name(), Type: types[column.Kind()]}
	if column.Kind() == table.List {
		shape.Items = shapeOf(column.Items())
	}
	for _, field := range column.Fields() {
		shape.Fields = append(shape.Fields, shapeOf(field))
	}
	return shape
}

func schemaOf(rows *table.Table, person string) *plan.Schema {
	schema := &plan.Schema{Person: person}
	for _, column := range rows.Columns() {
		schema.Columns = append(schema.Columns, shapeOf(column))
	}
	return schema
}

type timed struct {
	name  string
	view  plan.View
	value *plan.Expr
	form  scan.Form
}

// measure times each view on a source that has its indexes (warm), and on a new one (cold).
func measure(b *testing.B, name, person string, size int, views func(sketch) []timed) {
	b.Run(fmt.Sprint(size), func(b *testing.B) {
		rows, err := source.Load(b.Context(), corpus.MakeTable(b, name, size))
		if err != nil {
			b.Fatal(err)
		}
		schema := schemaOf(rows, person)
		warm := scan.New(rows, schema)
		for _, v := range views(newSketch(schema)) {
			run := func(b *testing.B, from *scan.Source) {
				frame, err := from.Frame(b.Context(), v.view, v.value, v.form)
				if err != nil {
					b.Fatal(err)
				}
				frame.Free()
			}
			b.Run(v.name+"/cold", func(b *testing.B) {
				for b.Loop() {
					run(b, scan.New(rows, schema))
				}
			})
			b.Run(v.name+"/warm", func(b *testing.B) {
				for run(b, warm); b.Loop(); {
					run(b, warm)
				}
			})
		}
	})
}

// BenchmarkPatients has the views of the speed corpus. Its mean and its median share one.
func BenchmarkPatients(b *testing.B) {
	for _, size := range []int{10_000, 1_000_000} {
		measure(b, "patients", "", size, func(s sketch) []timed {
			old := s.over(s.column("age"), 40)
			loops, drug := s.each(1, s.column("medications"))
			wanted := s.And(old, s.Not(s.Nullish(s.column("medications"))), s.Not(s.Call("===", drug, s.Text("Aspirin"))))
			return []timed{
				{name: "count", view: plan.View{Where: s.And(old, s.column("smoker"))}},
				{name: "group", view: plan.View{Where: old, Keys: list(s.Call("String", s.column("condition")))}},
				{"mean", plan.View{Where: old}, s.column("riskScore"), scan.Numbers},
				{name: "nested", view: plan.View{Loops: loops, Where: wanted, Keys: list(s.Call("String", drug))}},
			}
		})
	}
}

func BenchmarkAccounts(b *testing.B) {
	measure(b, "accounts", "", 100_000, func(s sketch) []timed {
		all, balance := s.column("transactions"), s.column("balance")
		loops, item := s.each(1, all)
		month := s.Call("string.slice", s.Field(item, "date"), s.Number(0), s.Number(7))
		net := s.total(9, all, func(item *plan.Expr) *plan.Expr { return s.Field(item, "amount") })
		day := func(i *plan.Expr) *plan.Expr { return s.Call("Date.parse", s.Field(s.Item(all, i), "date")) }
		sorted := func(place *plan.Expr) *plan.Expr {
			return day(s.Order(9, s.Length(all), day(s.Index(9)), plan.ByNumber, false, place))
		}
		gap := s.Call("-", sorted(s.Index(1)), sorted(s.Call("-", s.Index(1), s.Number(1))))
		return []timed{
			{"balance", plan.View{Where: s.True, Keys: list(s.Call("+", s.Call("+", s.column("accountType"), s.Text("|")), s.column("currency")))}, balance, scan.Numbers},
			{name: "histogram", view: plan.View{Where: s.True, Keys: list(s.Call("Math.floor", s.Call("/", balance, s.Number(5000))))}},
			{"monthly", plan.View{Loops: loops, Where: s.Call("===", s.column("currency"), s.Text("USD")), Keys: list(month)}, s.Field(item, "amount"), scan.Numbers},
			{name: "fold", view: plan.View{Where: s.over(net, 0), Keys: list(s.column("accountType"))}},
			{"gaps", plan.View{Loops: loops, Where: s.over(s.Index(1), 0)}, gap, scan.Numbers},
		}
	})
}

func BenchmarkRequests(b *testing.B) {
	measure(b, "requests", "userId", 100_000, func(s sketch) []timed {
		day := s.Call("string.slice", s.column("timestamp"), s.Number(0), s.Number(10))
		errors := s.total(9, s.Rows(s.row), func(row *plan.Expr) *plan.Expr { return s.over(s.Field(row, "status"), 499) })
		return []timed{
			{"latency", plan.View{Where: s.True, Keys: list(s.column("path"))}, s.column("latencyMs"), scan.Numbers},
			{"daily-users", plan.View{Where: s.True, Keys: list(day)}, s.column("userId"), scan.Values},
			{name: "hourly", view: plan.View{Where: s.True, Keys: list(s.Call("date.getHours", s.Call("date.from", s.column("timestamp"))))}},
			{"per-user", plan.View{People: true, Where: s.True}, errors, scan.Numbers},
		}
	})
}
