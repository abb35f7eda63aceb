package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/liop/liop/shared/table"
)

// parquetFile is a file whose columns are being read, each on its own.
type parquetFile struct {
	*parquet.File
	in    *input
	done  atomic.Int64
	total int64 // values, nulls among them
}

func readParquet(ctx context.Context, in *input) (_ *table.Table, err error) {
	defer catchPanic("Parquet", &err)
	whole, err := in.whole()
	if err != nil {
		return nil, err
	}
	f := &parquetFile{in: in}
	f.File, err = parquet.OpenFile(whole, whole.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, damaged("Parquet", err)
	}
	if err := f.measure(); err != nil {
		return nil, err
	}
	fields := f.Root().Columns()
	columns := make([]*table.Column, len(fields))
	err = inParallel(len(fields), func(i int) (err error) {
		columns[i], err = f.readColumn(ctx, fields[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return table.Of(columns...)
}

// measure refuses a file that declares far more than its size suggests, or a type that has no reading.
func (f *parquetFile) measure() error {
	if len(f.Schema().Columns()) > table.MaxColumns {
		return fmt.Errorf("has over %d columns and nested fields; export fewer", table.MaxColumns)
	}
	for _, element := range f.Metadata().Schema {
		if element.ConvertedType.Valid && element.ConvertedType.V == deprecated.Interval {
			return fmt.Errorf("column %.60q holds intervals, whose months have no one length; export it as a number of days or seconds", element.Name)
		}
	}
	var unpacked int64
	limit := f.in.unpackLimit()
	for _, group := range f.Metadata().RowGroups {
		for _, chunk := range group.Columns {
			f.total += min(max(chunk.MetaData.NumValues, 0), limit+1)
			unpacked += min(max(chunk.MetaData.TotalUncompressedSize, 0), limit+1)
			if max(f.total, unpacked) > limit {
				return fmt.Errorf("unpacks to over %d MiB, the limit for its size; if that is right, export it as CSV or JSON Lines", limit>>20)
			}
		}
	}
	return nil
}

func (f *parquetFile) readColumn(ctx context.Context, field *parquet.Column) (_ *table.Column, err error) {
	defer catchPanic("Parquet", &err)
	out := table.NewColumn(field.Name())
	a := assembler{file: f}
	read := a.field(field, field.Name(), out)
	for _, group := range f.RowGroups() {
		for _, l := range a.leaves {
			l.open(group.ColumnChunks()[l.column.Index()])
		}
		for i := int64(0); i < group.NumRows() && a.err == nil && out.Err() == nil; i++ {
			if i%1024 == 0 && ctx.Err() != nil {
				return nil, ctx.Err()
			}
			read()
		}
		for _, l := range a.leaves {
			l.close()
		}
	}
	if a.err != nil {
		return nil, place{"row", max(out.Len(), 1)}.cellError(field.Name(), a.err.Error())
	}
	return out.Finish()
}

// assembler rebuilds one column's lists and objects from the levels of its leaves.
type assembler struct {
	file   *parquetFile
	leaves []*leaf
	err    error
}

// field returns a function that adds a field's next value to out.
func (a *assembler) field(c *parquet.Column, path string, out *table.ColumnBuilder) func() {
	if slices.Contains(a.file.in.Text, path) {
		out.KeepText()
	}
	if c.Repeated() {
		return a.list(c, out, func() func() { return a.value(c, path+"[]", out.Items()) })
	}
	from := len(a.leaves)
	read := a.value(c, path, out)
	if c.Required() || c.Leaf() {
		return read
	}
	leaves, defined := a.leaves[from:], byte(c.MaxDefinitionLevel())
	return func() {
		if leaves[0].definition() >= defined {
			read()
			return
		}
		skip(leaves)
		out.Null()
	}
}

// value is field for a value that is known to be there.
func (a *assembler) value(c *parquet.Column, path string, out *table.ColumnBuilder) func() {
	if c.Leaf() {
		l := &leaf{assembler: a, column: c, out: out, defined: byte(c.MaxDefinitionLevel()), add: a.converter(c.Type(), out)}
		a.leaves = append(a.leaves, l)
		return l.read
	}
	children := c.Columns()
	if len(children) == 1 && children[0].Repeated() && isCollection(c.Type()) {
		entry := children[0]
		// Older writers put the item itself where the standard has a wrapper around it.
		if len(entry.Columns()) != 1 || entry.Name() == "array" || entry.Name() == c.Name()+"_tuple" {
			return a.field(entry, path, out)
		}
		return a.list(entry, out, func() func() { return a.field(entry.Columns()[0], path+"[]", out.Items()) })
	}
	var fields []func()
	for _, child := range children {
		fields = append(fields, a.field(child, path+"."+child.Name(), out.Field(child.Name())))
	}
	return func() {
		for _, read := range fields {
			read()
		}
		out.EndObject()
	}
}

func isCollection(t parquet.Type) bool {
	switch annotation(t).(type) {
	case *format.ListType, *format.MapType:
		return true
	}
	return false
}

func (a *assembler) list(c *parquet.Column, out *table.ColumnBuilder, item func() func()) func() {
	from := len(a.leaves)
	read := item()
	leaves, defined, repeated := a.leaves[from:], byte(c.MaxDefinitionLevel()), byte(c.MaxRepetitionLevel())
	return func() {
		if leaves[0].definition() < defined {
			skip(leaves)
		} else {
			for read(); leaves[0].repetition() >= repeated; {
				read()
			}
		}
		out.EndList()
	}
}

func skip(leaves []*leaf) {
	for _, l := range leaves {
		l.definition()
		l.at++
	}
}

// leaf is a cursor over the pages of one column of scalars.
type leaf struct {
	*assembler
	column  *parquet.Column
	out     *table.ColumnBuilder
	defined byte // the definition level of a value that is not null
	add     func(parquet.Value)

	pages                    parquet.Pages
	left                     int64 // of the values that the chunk declares
	page                     parquet.Page
	at, size                 int
	definitions, repetitions []byte
	values                   []parquet.Value // of a page with no dictionary, nulls among them
	dictionary               parquet.Dictionary
	indexes                  []int32 // still to read, with none for nulls
	seenAt                   []int32 // by index: one more than the row of out that has the entry
}

func (l *leaf) open(chunk parquet.ColumnChunk) {
	l.pages, l.left, l.at, l.size, l.seenAt = chunk.Pages(), chunk.NumValues(), 0, 0, nil
}

func (l *leaf) close() {
	parquet.Release(l.page)
	l.page = nil
	_ = l.pages.Close() // it only frees buffers
}

// more reports whether the chunk has another value, turning the page if need be.
func (l *leaf) more() bool { return l.at < l.size || l.turnPage() }

func (l *leaf) turnPage() bool {
	for l.left > 0 && l.err == nil {
		if err := l.readPage(); err != nil {
			l.err = damaged("Parquet", err)
		} else if l.size > 0 {
			return true
		}
	}
	return false
}

func (l *leaf) readPage() error {
	parquet.Release(l.page)
	l.page, l.at, l.size = nil, 0, 0
	page, err := l.pages.ReadPage()
	if err != nil {
		return err
	}
	l.page = page
	if l.left -= page.NumValues(); l.left < 0 {
		return errors.New("a page has more values than its column")
	}
	l.file.in.report(l.file.done.Add(page.NumValues()), l.file.total)
	l.size, l.definitions, l.repetitions = int(page.NumValues()), page.DefinitionLevels(), page.RepetitionLevels()
	if l.dictionary = page.Dictionary(); l.dictionary != nil {
		data := page.Data()
		if l.indexes = data.Int32(); l.seenAt == nil {
			l.seenAt = make([]int32, l.dictionary.Len())
		}
		return nil
	}
	l.values = slices.Grow(l.values[:0], l.size)[:l.size]
	for values, rest := page.Values(), l.values; len(rest) > 0; {
		n, err := values.ReadValues(rest)
		if rest = rest[n:]; n == 0 {
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
	}
	return nil
}

// definition returns the level of the next value, which must exist.
func (l *leaf) definition() byte {
	switch {
	case !l.more():
		if l.err == nil {
			l.err = damaged("Parquet", "a column ends early")
		}
		return 0
	case l.defined == 0:
		return 0
	}
	return l.definitions[l.at]
}

// repetition returns the level of the next value, or 0 at the end.
func (l *leaf) repetition() byte {
	if !l.more() {
		return 0
	}
	return l.repetitions[l.at]
}

// read adds the next value. An entry of a dictionary is converted only once.
func (l *leaf) read() {
	switch {
	case l.definition() < l.defined || l.err != nil:
		l.out.Null()
	case l.dictionary == nil:
		l.add(l.values[l.at])
	default:
		index := l.indexes[0]
		l.indexes = l.indexes[1:]
		if row := l.seenAt[index]; row > 0 {
			l.out.Repeat(int(row - 1))
		} else {
			l.add(l.dictionary.Index(index))
			l.seenAt[index] = int32(l.out.Len())
		}
	}
	l.at++
}
