package server

import (
	"regexp"
	"slices"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/table"
)

var typeOfKind = map[table.Kind]prim.Type{
	table.Number: prim.Number, table.Bool: prim.Bool, table.Text: prim.Text, table.List: prim.List, table.Object: prim.Object,
}

// shapesOf returns the names and types of columns, with no roles yet.
func shapesOf(columns []*table.Column) []*plan.Shape {
	var shapes []*plan.Shape
	for _, column := range columns {
		shape := &plan.Shape{Name: column.Name(), Type: typeOfKind[column.Kind()], Fields: shapesOf(column.Fields())}
		switch column.Kind() {
		case table.List:
			shape.Items = shapesOf([]*table.Column{column.Items()})[0]
		case table.Text:
			shape.Date = dateLength(column)
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

var isoDate = regexp.MustCompile(`^\d{4}-[01]\d(-[0-3]\d([T ][0-2]\d:[0-5]\d(:[0-6]\d(\.\d{1,9})?)?(Z|[-+]\d\d:\d\d)?)?)?$`)

// dateLength returns the length of the ISO form that nearly all of a text column's
// distinct values have, or 0. A few odd values, which may be one person's, do not decide.
func dateLength(column *table.Column) int {
	const sample = 200
	lengths, read := map[int]int{}, 0
	for code := 1; code < column.Cardinality(); code += column.Cardinality()/sample + 1 {
		if text := column.TextOf(uint32(code)); isoDate.MatchString(text) {
			lengths[len(text)]++
		}
		read++
	}
	for length, n := range lengths {
		if n*10 > read*8 {
			return length
		}
	}
	return 0
}

// elementShape returns what a shape holds within any lists.
func elementShape(shape *plan.Shape) *plan.Shape {
	for shape.Type == prim.List {
		shape = shape.Items
	}
	return shape
}

// eachScalar visits the scalars under shapes, each with the paths that lead to it, its own last.
func eachScalar(shapes []*plan.Shape, above []string, visit func(scalar *plan.Shape, paths []string)) {
	for _, shape := range shapes {
		path := shape.Name
		if len(above) > 0 {
			path = above[len(above)-1] + "." + path
		}
		paths := append(slices.Clip(above), path)
		if inner := elementShape(shape); inner.Type == prim.Object {
			eachScalar(inner.Fields, paths, visit)
		} else {
			visit(inner, paths)
		}
	}
}

// misfits compares columns with their frozen shapes. Those that are missing or
// have changed type read as null, and new ones cannot be read.
func misfits(prefix string, shapes, columns []*plan.Shape) (null, unknown []string) {
	for _, shape := range shapes {
		i := slices.IndexFunc(columns, func(c *plan.Shape) bool { return c.Name == shape.Name })
		if i < 0 {
			null = append(null, prefix+shape.Name)
			continue
		}
		inner, column := shape, columns[i]
		for inner.Type == prim.List && column.Type == prim.List {
			inner, column = inner.Items, column.Items
		}
		if inner.Type != column.Type {
			null = append(null, prefix+shape.Name)
			continue
		}
		nullWithin, unknownWithin := misfits(prefix+shape.Name+".", inner.Fields, column.Fields)
		null, unknown = append(null, nullWithin...), append(unknown, unknownWithin...)
	}
	for _, column := range columns {
		if !slices.ContainsFunc(shapes, func(s *plan.Shape) bool { return s.Name == column.Name }) {
			unknown = append(unknown, prefix+column.Name)
		}
	}
	return null, unknown
}
