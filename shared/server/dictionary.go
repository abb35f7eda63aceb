package server

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/table"
)

const (
	// maxCategories is how many distinct values a column may have for its dictionary to list them.
	maxCategories = 50
	// maxListedColumns bounds what reading a guarded table's dictionary can cost.
	maxListedColumns = 24
)

// A field is a column as callers know it.
type field struct {
	path        string
	isCategory  bool    // of a guarded table: text that is neither a date nor an identifier
	Name        string  `json:"name"`
	Type        string  `json:"type"`
	Nullable    bool    `json:"nullable,omitempty"`
	Hidden      bool    `json:"hidden,omitempty"`
	Identifier  bool    `json:"identifier,omitempty"`
	Description string  `json:"description,omitempty"`
	Fields      []field `json:"fields,omitempty"`
	// Values reach only a caller who may read the dictionary, never a manifest.
	Values []string `json:"values,omitempty"`
}

// element returns what a column holds within any lists, and says "list of " for each of them.
func element(column *table.Column) (inner *table.Column, lists string) {
	for column.Kind() == table.List {
		column, lists = column.Items(), lists+"list of "
	}
	return column, lists
}

func paths(prefix string, columns []*table.Column) []string {
	var all []string
	for _, column := range columns {
		inner, _ := element(column)
		all = append(append(all, prefix+column.Name()), paths(prefix+column.Name()+".", inner.Fields())...)
	}
	return all
}

func visiblePaths(fields []field) []string {
	var all []string
	for _, f := range fields {
		if !f.Hidden {
			all = append(append(all, f.path), visiblePaths(f.Fields)...)
		}
	}
	return all
}

func (d *Dataset) describeFields(prefix string, columns []*table.Column) []field {
	var fields []field
	for _, column := range columns {
		inner, lists := element(column)
		f := field{path: prefix + column.Name(), Name: column.Name(), Type: lists + inner.Kind().String()}
		f.Description, f.Hidden = d.options.Dictionary[f.path], d.hides(f.path, f.Name)
		if !f.Hidden {
			f.Nullable, f.Fields, f.Values = column.HasNulls(), d.describeFields(f.path+".", inner.Fields()), d.categories(inner)
		}
		fields = append(fields, f)
	}
	return fields
}

// categories lists a column's values if they are few and repeat, and a result could hold them.
func (d *Dataset) categories(column *table.Column) []string {
	if column.Kind() != table.Text || column.Cardinality()-1 > min(maxCategories, column.Len()/4) {
		return nil
	}
	var values []string
	for code := 1; code < column.Cardinality(); code++ {
		values = append(values, column.TextOf(uint32(code)))
	}
	return d.listable(values)
}

func (d *Dataset) listable(values []string) []string {
	unfit := func(value string) bool { return len(value) > 100 || d.server.shield.CheckText(value) != nil }
	if len(values) > maxCategories || slices.ContainsFunc(values, unfit) {
		return nil
	}
	return values
}

var typeNames = map[prim.Type]string{prim.Number: "number", prim.Bool: "boolean", prim.Text: "string", prim.Object: "object"}

// describeShapes describes a guarded table from its schema alone.
func (d *Dataset) describeShapes(prefix string, shapes []*plan.Shape) []field {
	var fields []field
	for _, shape := range shapes {
		f := field{path: prefix + shape.Name, Name: shape.Name}
		for ; shape.Type == prim.List; shape = shape.Items {
			f.Type += "list of "
		}
		if f.Type += typeNames[shape.Type]; shape.Date > 0 {
			f.Type += " (" + dateForm(shape.Date) + ")"
		}
		f.Description, f.Identifier, f.Fields = d.options.Dictionary[f.path], shape.Identifier, d.describeShapes(f.path+".", shape.Fields)
		f.isCategory = shape.Type == prim.Text && shape.Date == 0 && !shape.Identifier
		fields = append(fields, f)
	}
	return fields
}

func dateForm(length int) string {
	if day := "YYYY-MM-DD"; length <= len(day) {
		return day[:length]
	}
	return "ISO date and time"
}

// withReleased copies fields, and gives up to room of them the values that the policy
// releases. A column that the budget cannot pay for goes without.
func (d *Dataset) withReleased(ctx context.Context, g *guard, fields []field, room *int) []field {
	fields = slices.Clone(fields)
	for i, f := range fields {
		if f.isCategory && *room > 0 {
			*room--
			if values, err := g.table.Categories(ctx, f.path); err == nil {
				fields[i].Values = d.listable(values)
			}
		}
		fields[i].Fields = d.withReleased(ctx, g, f.Fields, room)
	}
	return fields
}

// dictionary is the text of the table's resource.
func (d *Dataset) dictionary(ctx context.Context) string {
	v := d.current.Load()
	fields, person, note := v.fields, "", ""
	if g := v.guard; g != nil && g.undecided != nil {
		note = g.undecided.Error()
	} else if g != nil {
		fields, person = d.withReleased(ctx, g, fields, new(maxListedColumns)), g.schema.Person
		note = "Only values that many people share are listed. Any column may hold others, and null."
	}
	return indentedJSON(struct {
		Table       string  `json:"table"`
		Tool        string  `json:"tool"`
		Policy      Policy  `json:"policy"`
		Description string  `json:"description,omitempty"`
		Person      string  `json:"person,omitempty"`
		Note        string  `json:"note,omitempty"`
		Columns     []field `json:"columns"`
	}{d.name, d.options.Tool, d.options.policy(), d.options.Description, person, note, fields})
}

// indentedJSON encodes our own types, which cannot fail.
func indentedJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSpace(text.String())
}
