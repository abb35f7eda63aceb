package server

import (
	"encoding/json"
	"strings"

	"github.com/liop/liop/shared/table"
)

// maxCategories is how many distinct values a column may have for its dictionary to list them.
const maxCategories = 50

// A field is a column as callers know it.
type field struct {
	path        string
	Name        string  `json:"name"`
	Type        string  `json:"type"`
	Nullable    bool    `json:"nullable,omitempty"`
	Hidden      bool    `json:"hidden,omitempty"`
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
		value := column.TextOf(uint32(code))
		if len(value) > 100 || d.server.shield.CheckText(value) != nil {
			return nil
		}
		values = append(values, value)
	}
	return values
}

// dictionary is the text of the table's resource.
func (d *Dataset) dictionary() string {
	return indentedJSON(struct {
		Table       string  `json:"table"`
		Tool        string  `json:"tool"`
		Policy      Policy  `json:"policy"`
		Description string  `json:"description,omitempty"`
		Columns     []field `json:"columns"`
	}{d.name, d.options.Tool, d.options.Policy, d.options.Description, d.current.Load().fields})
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
