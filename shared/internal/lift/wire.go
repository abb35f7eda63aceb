package lift

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
	"github.com/liop/liop/shared/protocol"
)

// A message goes between the lifter and js/views.js, which describes it. A value
// in one is JSON's own, [] for undefined, ["NaN"] and the like, or [n] for node n.
type message struct {
	Op    string `json:"op,omitempty"`
	Name  string `json:"name,omitempty"`
	Args  []any  `json:"args"`
	Nodes []node `json:"nodes"`
}

type node struct {
	// ID is set in a reply, which holds only what is new or changed.
	ID     int    `json:"id"`
	Kind   string `json:"t"`
	Number int    `json:"n"`
	Text   string `json:"s,omitempty"`
	Keys   []any  `json:"k,omitempty"`
	Values []any  `json:"v,omitempty"`
	Proto  any    `json:"p,omitempty"`
}

var kinds = []string{plainClass: "object", arrayClass: "array", mapClass: "map", setClass: "set", dateClass: "date"}

// A request is a decoded message, with what is needed to tell the engine what changed.
type request struct {
	op, name string
	args     []value
	// nodes holds a value, or a *slot for a variable; before, the values that each had.
	nodes  []any
	before [][]value
}

func (m *machine) decode(text string) *request {
	if len(text) > maxRequest {
		panic(errTooLarge)
	}
	var in message
	if err := json.Unmarshal([]byte(text), &in); err != nil {
		refuse("a captured value cannot be passed to the rows; use plain numbers, strings, arrays and objects")
	}
	r := &request{op: in.Op, name: in.Name, nodes: make([]any, len(in.Nodes)), before: make([][]value, len(in.Nodes))}
	for i, n := range in.Nodes {
		r.nodes[i] = m.decodeNode(n)
	}
	for i, n := range in.Nodes {
		m.fillNode(r, i, n)
	}
	for _, arg := range in.Args {
		r.args = append(r.args, m.decodeValue(r, arg))
	}
	return r
}

func (m *machine) decodeNode(n node) any {
	m.step(nil)
	switch n.Kind {
	case "variable":
		return m.newSlot(poisoned("a variable is used before it has a value; declare it earlier"))
	case "function":
		return &closure{node: m.program.sites[n.Number].node, scope: &scope{}}
	case "builtin":
		return builtin(n.Text)
	case "regexp":
		return pattern{n.Text, n.Keys[0].(string)}
	case "view":
		view := m.views[n.Number]
		view.born, view.path, view.depth = m.tick(), nil, 0
		return view
	case "spread":
		return spread{m.views[n.Number]}
	case "poison":
		return &poison{m.poisons[n.Number]}
	}
	if i := slices.Index(kinds, n.Kind); i >= 0 {
		made := m.newObject(class(i))
		made.whole = n.Number == 1
		return made
	}
	return poisoned("a class, a getter, a BigInt, a bound or async function, or a very large list cannot be used on a row; use plain functions and values")
}

func (m *machine) fillNode(r *request, i int, n node) {
	switch made := r.nodes[i].(type) {
	case *slot:
		if len(n.Values) > 0 {
			made.value = m.decodeValue(r, n.Values[0])
		}
		r.before[i] = []value{made.value}
	case *closure:
		for j, binding := range m.program.sites[n.Number].captures {
			variable := r.nodes[int(n.Values[j].(float64))].(*slot)
			variable.binding = binding
			made.scope.add(binding, variable)
		}
	case *object:
		for j, encoded := range n.Values {
			v := m.decodeValue(r, encoded)
			if m.step(nil); n.Keys == nil {
				made.add(v)
			} else if key, ok := m.decodeValue(r, n.Keys[j]).(*plan.Expr); ok {
				m.define(made, key.Value, v)
			} else {
				made.unsure = true // a Map with objects for keys
				continue
			}
			r.before[i] = append(r.before[i], v)
		}
		if n.Proto != nil {
			made.proto, _ = m.decodeValue(r, n.Proto).(*object)
			for depth, proto := 0, made.proto; proto != nil; depth, proto = depth+1, proto.proto {
				if depth > maxCalls {
					made.proto = nil
					break
				}
			}
		}
	}
}

func (m *machine) decodeValue(r *request, encoded any) value {
	switch v := encoded.(type) {
	case nil:
		return m.b.Const(prim.NullValue)
	case bool:
		return m.b.Const(prim.OfBool(v))
	case float64:
		return m.b.Number(v)
	case string:
		return m.b.Text(v)
	}
	tagged := encoded.([]any)
	if len(tagged) == 0 {
		return m.undefined
	}
	if special, ok := tagged[0].(string); ok {
		return m.b.Number(prim.OfText(special).ToNumber())
	}
	return r.nodes[int(tagged[0].(float64))]
}

// An encoder writes a result, and whatever the request changed.
type encoder struct {
	*machine
	ids  map[any]int
	next int
	out  []node
	todo []func()
}

func (m *machine) encode(r *request, result value) string {
	e := &encoder{machine: m, ids: make(map[any]int, len(r.nodes)), next: len(r.nodes)}
	for id, known := range r.nodes {
		e.ids[known] = id
	}
	reply := message{Args: []any{e.value(result)}}
	for id, known := range r.nodes {
		switch known := known.(type) {
		case *slot:
			if known.value != r.before[id][0] {
				e.out = append(e.out, node{ID: id, Kind: "variable", Values: []any{e.value(known.value)}})
			}
		case *object:
			e.object(id, known, r.before[id], false)
		}
	}
	for len(e.todo) > 0 {
		next := e.todo[0]
		e.todo = e.todo[1:]
		next()
	}
	reply.Nodes = append([]node{}, e.out...)
	text, err := json.Marshal(reply)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func (e *encoder) value(v value) any {
	if x, ok := v.(*plan.Expr); ok && x.Op == plan.Const {
		return encodePrimitive(x.Value)
	}
	if _, known := e.ids[v]; !known {
		id := e.next
		e.next++
		e.ids[v] = id
		switch v := v.(type) {
		case *object:
			e.todo = append(e.todo, func() { e.object(id, v, nil, true) })
		case *poison:
			e.out, e.poisons = append(e.out, node{ID: id, Kind: "poison", Number: len(e.poisons)}), append(e.poisons, v.why)
		default:
			panic(refusal(protocol.ErrNotLifted, oneRow))
		}
	}
	return []int{e.ids[v]}
}

func encodePrimitive(v prim.Value) any {
	switch {
	case v.Type == prim.Undefined:
		return []int{}
	case v.Type == prim.Null:
		return nil
	case v.Type == prim.Bool:
		return v.Truthy()
	case v.Type == prim.Text:
		return v.Str
	case math.IsNaN(v.Num) || math.IsInf(v.Num, 0):
		return []string{v.ToString()}
	}
	return json.Number(strconv.FormatFloat(v.Num, 'g', -1, 64))
}

// object writes a new object, or the entries of a known one that differ from before.
func (e *encoder) object(id int, o *object, before []value, isNew bool) {
	n := node{ID: id, Kind: kinds[o.class]}
	number, wasView := e.viewNumbers[o]
	if o.class == arrayClass && o.distinct && o.isView() && !isIdentifier(e.key(o.tail[len(o.tail)-1].elem)) {
		e.resolveDistinct(o) // so that the program can sort, join or return it
	}
	switch {
	case wasView && !isNew:
		return
	case o.tail != nil || o.grouped != nil:
		if !wasView {
			number, e.viewNumbers[o], e.views = len(e.views), len(e.views), append(e.views, o)
		}
		n.Kind, n.Text, n.Number = "view", kinds[o.class], number
	case o.base != nil || o.computed != nil:
		refuse(carried)
	default:
		for i, item := range o.items {
			if i < len(before) && item.value == before[i] {
				continue
			}
			key := prim.OfNumber(float64(i))
			if o.keys != nil {
				key = o.keys[i]
			}
			n.Keys, n.Values = append(n.Keys, encodePrimitive(key)), append(n.Values, e.value(item.value))
		}
		if n.Number = len(o.items); !isNew && n.Keys == nil && len(before) == len(o.items) {
			return
		}
	}
	e.out = append(e.out, n)
}
