package plan

import (
	"slices"

	"github.com/liop/liop/shared/internal/prim"
)

// A Schema is what is public about a table. Any value in it may be null.
type Schema struct {
	Columns []*Shape `json:"columns"`
	// Person is the column that says whose row it is. If it is empty, each row is a person.
	Person string `json:"person,omitempty"`
	// AnyCase says that the names are in lower case, and stand for every spelling, as in Trino.
	AnyCase bool `json:"anyCase,omitempty"`
}

// A Shape is the type and role of a column, of a nested field, or of a list's items.
type Shape struct {
	Name string `json:"name"`
	// Type is one of Bool, Number, Text, List and Object.
	Type prim.Type `json:"type"`
	// Date marks text in an ISO 8601 form, and is that form's length: 10 for a day.
	Date int `json:"date,omitempty"`
	// Identifier marks a scalar that may be counted, and never shown or tested.
	Identifier bool     `json:"identifier,omitempty"`
	Fields     []*Shape `json:"fields,omitempty"`
	Items      *Shape   `json:"items,omitempty"`
}

// Field returns the field of that name, or nil.
func (s *Shape) Field(name string) *Shape {
	if i := slices.IndexFunc(s.Fields, func(f *Shape) bool { return f.Name == name }); i >= 0 {
		return s.Fields[i]
	}
	return nil
}
