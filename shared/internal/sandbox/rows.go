package sandbox

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/liop/liop/shared/internal/quickjs"
	"github.com/liop/liop/shared/table"
)

// chunkRows keeps the buffers in transit small, since the holes they leave are part of the snapshot.
const chunkRows = 1024

// rowsScript builds rows from three streams. The verbs are the definitions that
// a row's expression uses, and that expression. Rows share their dictionaries'
// strings, which as property keys are interned, so grouping by one needs no hashing.
const rowsScript = `(kit) => {
  let ints, floats, texts, i, f, t;
  const rows = kit.records = [];
  const intern = (v) => typeof v === "string" ? Object.keys({ [v]: 0 })[0] : v;
  const dictionary = (values) => values.map(intern);
  const number = (v) => v === v ? v : null;
  const list = (length, item) => {
    if (length < 0) return null;
    const items = [];
    while (length-- > 0) items.push(item());
    return items;
  };
  const hiding = (names) => Object.create(Object.prototype, Object.fromEntries(names.map((name) => [name, {
    get() { throw new Error("the column " + JSON.stringify(name) + " is hidden by the table's owner; leave it out"); },
    set(value) { Object.defineProperty(this, name, { value, writable: true, enumerable: true, configurable: true }); },
  }])));
  %s
  return (count, intBuffer, floatBuffer, textJSON) => {
    ints = new Int32Array(intBuffer), floats = new Float64Array(floatBuffer), texts = JSON.parse(textJSON);
    i = f = t = 0;
    for (let n = +count; n > 0; n--) rows.push(%s);
    ints = floats = texts = null;
  };
}`

// A rowCodec pairs Go that writes a value to the streams with JavaScript that reads it back.
type rowCodec struct {
	hidden       func(path, name string) bool
	definitions  []string
	ints, floats []byte
	texts        []*string
}

func loadRows(vm *quickjs.VM, kit quickjs.Value, rows *table.Table, hidden func(path, name string) bool) {
	codec := &rowCodec{hidden: hidden}
	read, write := codec.object("", rows.Columns())
	script := vm.Eval("rows", fmt.Sprintf(rowsScript, strings.Join(codec.definitions, "\n"), read))
	appendRows := vm.Call(script, vm.Copy(kit))
	for from := 0; from < rows.Len(); from += chunkRows {
		count := min(chunkRows, rows.Len()-from)
		codec.ints, codec.floats, codec.texts = codec.ints[:0], codec.floats[:0], codec.texts[:0]
		for row := range count {
			write(from + row)
		}
		vm.Free(vm.Call(appendRows, vm.String(fmt.Sprint(count)), vm.Buffer(codec.ints), vm.Buffer(codec.floats), vm.String(literal(codec.texts))))
	}
}

func (c *rowCodec) define(expression string) (name string) {
	name = fmt.Sprintf("d%d", len(c.definitions))
	c.definitions = append(c.definitions, "const "+name+" = "+expression+";")
	return name
}

func (c *rowCodec) putInt(v int) { c.ints = binary.LittleEndian.AppendUint32(c.ints, uint32(v)) }

func (c *rowCodec) object(prefix string, columns []*table.Column) (read string, write func(row int)) {
	var properties, withheld []string
	var writers []func(int)
	for _, column := range columns {
		path := prefix + column.Name()
		if c.hidden(path, column.Name()) {
			withheld = append(withheld, column.Name())
			continue
		}
		read, write := c.column(path, column)
		key := literal(column.Name())
		if column.Name() == "__proto__" {
			key = "[" + key + "]" // only a computed key makes it an ordinary property
		}
		properties, writers = append(properties, key+": "+read), append(writers, write)
	}
	if withheld != nil {
		properties = append([]string{"__proto__: " + c.define("hiding("+literal(withheld)+")")}, properties...)
	}
	return "({" + strings.Join(properties, ", ") + "})", func(row int) {
		for _, write := range writers {
			write(row)
		}
	}
}

func (c *rowCodec) column(path string, column *table.Column) (read string, write func(row int)) {
	switch {
	case column.Kind() == table.Object:
		read, write := c.object(path+".", column.Fields())
		return "(ints[i++] ? " + read + " : null)", func(row int) {
			if column.IsNull(row) {
				c.putInt(0)
				return
			}
			c.putInt(1)
			write(row)
		}
	case column.Kind() == table.List:
		read, write := c.column(path, column.Items())
		return "list(ints[i++], " + c.define("() => "+read) + ")", func(row int) {
			if column.IsNull(row) {
				c.putInt(-1)
				return
			}
			from, to := int(column.Offsets()[row]), int(column.Offsets()[row+1])
			c.putInt(to - from)
			for item := from; item < to; item++ {
				write(item)
			}
		}
	case column.Coded() && (column.Kind() == table.Bool || column.Cardinality() <= column.Len()/4):
		codes := column.Codes()
		return c.define("dictionary("+literal(dictionary(column))+")") + "[ints[i++]]", func(row int) { c.putInt(int(codes.At(row))) }
	case column.Kind() == table.Number:
		return "number(floats[f++])", func(row int) {
			c.floats = binary.LittleEndian.AppendUint64(c.floats, math.Float64bits(column.Number(row)))
		}
	}
	return "texts[t++]", func(row int) {
		var text *string
		if !column.IsNull(row) {
			text = new(column.Text(row))
		}
		c.texts = append(c.texts, text)
	}
}

func dictionary(column *table.Column) []any {
	values := make([]any, column.Cardinality())
	for code := 1; code < len(values); code++ {
		switch column.Kind() {
		case table.Number:
			values[code] = column.NumberOf(uint32(code))
		case table.Bool:
			values[code] = uint32(code) == table.TrueCode
		default:
			values[code] = column.TextOf(uint32(code))
		}
	}
	return values
}

// literal writes names and table values, which always encode, as JavaScript.
func literal(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
