package plan

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

const (
	// maxBuilt bounds the memory of one call's expressions, at about 40 MB.
	maxBuilt = 100_000
	// maxHeight lets every reader of a plan recurse.
	maxHeight = 1000
)

// A Builder makes typed expressions over one schema, and simplifies them as it
// goes. It serves one goroutine.
//
// Its methods panic with a [*protocol.Refusal] on what the language cannot
// express; [Catch] turns that into an error.
type Builder struct {
	True, False *Expr

	row, rows *Shape
	known     map[signature]*Expr
	tests     map[test]*Expr
}

type signature struct {
	op        Op
	kind      prim.Type
	slot, via int32
	bits      uint64
	text      string
	args      [3]*Expr
	more      string
}

// NewBuilder returns a builder for a schema.
func NewBuilder(schema *Schema) *Builder {
	b := &Builder{row: &Shape{Type: prim.Object, Fields: schema.Columns}, known: make(map[signature]*Expr, 32), tests: map[test]*Expr{}}
	b.rows = &Shape{Type: prim.List, Items: b.row}
	b.True, b.False = b.Const(prim.True), b.Const(prim.False)
	return b
}

// Catch is deferred to turn a builder's panic into *err.
func Catch(err *error) {
	switch failure := recover().(type) {
	case nil:
	case *protocol.Refusal:
		*err = failure
	default:
		panic(failure)
	}
}

func refuse(format string, args ...any) {
	panic(protocol.Refuse(protocol.ErrNotLifted, format, args...))
}

// intern returns the one expression equal to e, after working out what e inherits from its arguments.
func (b *Builder) intern(e Expr) *Expr {
	key := signature{op: e.Op, kind: e.Type, slot: int32(e.Slot), via: int32(e.Var), bits: math.Float64bits(e.Value.Num), text: e.Name + e.Value.Str}
	var more []byte
	for _, arg := range e.Args[copy(key.args[:], e.Args):] {
		more = binary.AppendUvarint(more, uint64(arg.id))
	}
	if e.Table != nil {
		more = e.Table.appendTo(more)
	}
	key.more = string(more)
	if known, ok := b.known[key]; ok {
		return known
	}
	made := new(e)
	for i, arg := range made.Args {
		for _, v := range arg.Free {
			if at, found := slices.BinarySearch(made.Free, v); !found && (v != made.Var || !made.binds(i)) {
				made.Free = slices.Insert(made.Free, at, v)
			}
		}
		made.HasHole = made.HasHole || arg.HasHole
		made.height, made.binders = max(made.height, arg.height+1), max(made.binders, arg.binders)
	}
	if made.id = len(b.known); made.id > maxBuilt || made.height > maxHeight {
		refuse("the work on each row is too large; split it into simpler questions")
	}
	traceIdentifiers(made)
	b.known[key] = made
	return made
}

// Const returns a constant.
func (b *Builder) Const(v prim.Value) *Expr { return b.intern(Expr{Op: Const, Value: v, Type: v.Type}) }

// Number returns a constant number.
func (b *Builder) Number(x float64) *Expr { return b.Const(prim.OfNumber(x)) }

// Text returns a constant string.
func (b *Builder) Text(s string) *Expr { return b.Const(prim.OfText(s)) }

// Row returns the row that a variable stands for. In a [View] that is [RowVar].
func (b *Builder) Row(variable int) *Expr {
	return b.intern(Expr{Op: Row, Var: variable, Free: []int{variable}, Type: prim.Object, Shape: b.row})
}

// Rows returns the list of all rows of a row's person.
func (b *Builder) Rows(row *Expr) *Expr {
	if row.Shape != b.row {
		refuse("only a row of the table has a person")
	}
	if row.Op == Item {
		return row.Args[0]
	}
	return b.intern(Expr{Op: Rows, Args: []*Expr{row}, Type: prim.List, Shape: b.rows})
}

// Field returns a field of a row or of a nested object.
func (b *Builder) Field(object *Expr, name string) *Expr {
	var shape *Shape
	if object.Type&prim.Object != 0 {
		shape = object.Shape.Field(name)
	}
	if shape == nil {
		refuse("there is no column %.60q", name)
	}
	return b.intern(Expr{Op: Field, Name: name, Args: []*Expr{object}, Type: shape.Type | prim.Null, Shape: shape})
}

// Item returns an item of a list.
func (b *Builder) Item(list, index *Expr) *Expr {
	items := itemsOf(list)
	return b.intern(Expr{Op: Item, Args: []*Expr{list, scalar(index)}, Type: items.Type | prim.Nullish, Shape: items})
}

// Length returns the length of a list.
func (b *Builder) Length(list *Expr) *Expr {
	itemsOf(list)
	return b.intern(Expr{Op: Length, Args: []*Expr{list}, Type: prim.Number})
}

func itemsOf(list *Expr) *Shape {
	if list.Type&prim.List == 0 {
		refuse("this value is not a list; check the column's type")
	}
	return list.Shape.Items
}

func scalar(e *Expr) *Expr {
	if e.IsReference() {
		refuse("a whole row or list is used as one value; use one of its fields")
	}
	return e
}

// Hole returns a placeholder.
func (b *Builder) Hole(id int, kind prim.Type) *Expr {
	return b.intern(Expr{Op: Hole, Slot: id, Type: kind & prim.Primitive, HasHole: true})
}

// Call applies a function of package prim.
func (b *Builder) Call(name string, args ...*Expr) *Expr {
	if simpler := b.simplify(name, args); simpler != nil {
		return simpler
	}
	return b.call(name, args...)
}

func (b *Builder) call(name string, args ...*Expr) *Expr {
	f := prim.Find(name)
	if f == nil {
		refuse("%s cannot be used on a row; use arithmetic, Math, or the common string and date methods", name)
	}
	types, constants, varying := make([]prim.Type, len(args)), make([]*prim.Value, len(args)), false
	for i, arg := range args {
		if types[i] = scalar(arg).Type; arg.Op == Const {
			constants[i] = &arg.Value
		} else {
			varying = true
		}
	}
	eval, err := f.Bind(constants)
	if err != nil {
		refuse("%v", err)
	}
	if !varying {
		values := make([]prim.Value, len(args))
		for i, arg := range args {
			values[i] = arg.Value
		}
		return b.Const(eval(values))
	}
	return b.intern(Expr{Op: Call, Name: name, Args: slices.Clone(args), Eval: eval, Type: f.Result(types)})
}

// Lookup returns what a table has for a key. The table must not change afterwards.
func (b *Builder) Lookup(key *Expr, table *Table) *Expr {
	if len(table.Keys) != len(table.Values) {
		refuse("a lookup needs a value for each key")
	}
	kind := table.Otherwise.Type
	for i, v := range table.Values {
		if kind |= v.Type; key.Op == Const && key.Value.Key() == table.Keys[i].Key() {
			return b.Const(v)
		}
	}
	if key.Op == Const || len(table.Keys) == 0 {
		return b.Const(table.Otherwise)
	}
	return b.intern(Expr{Op: Lookup, Args: []*Expr{scalar(key)}, Table: table, Type: kind})
}
