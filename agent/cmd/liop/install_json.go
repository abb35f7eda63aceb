package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
)

// firstIndent matches the indentation of an object's first member.
var firstIndent = regexp.MustCompile(`^\s*\{\r?\n([ \t]+)`)

// addTo returns a client's configuration with l in it, and names the variables
// for which an existing entry keeps a value other than l's.
func (l launch) addTo(config []byte) (text []byte, kept []string, err error) {
	config = bytes.TrimPrefix(config, []byte("\ufeff"))
	if len(bytes.TrimSpace(config)) == 0 {
		config = []byte("{}")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(config, new(json.RawMessage))); ok {
		line := 1 + bytes.Count(config[:max(0, syntax.Offset-1)], []byte("\n"))
		return nil, nil, fmt.Errorf("line %d is not valid JSON (%w); mend it, or use --print and add the entry by hand", line, syntax)
	}
	root, rootErr := parseMembers("the file", config)
	servers, serversErr := root.object("mcpServers")
	entry, entryErr := servers.object(l.name)
	variables, variablesErr := entry.object("env")
	if err := cmp.Or(rootErr, serversErr, entryErr, variablesErr); err != nil {
		return nil, nil, err
	}
	if entry.find("url") != nil {
		return nil, nil, fmt.Errorf("its entry %q is for a remote server; rename or remove that one", l.name)
	}

	for _, name := range slices.Sorted(maps.Keys(l.variables)) {
		value := jsonText(l.variables[name])
		if old := variables.find(name); old == nil {
			variables.set(name, value)
		} else if !bytes.Equal(old.value, value) {
			kept = append(kept, name)
		}
	}
	entry.set("command", jsonText(l.command))
	if len(l.args) > 0 || entry.find("args") != nil {
		entry.set("args", jsonText(append([]string{}, l.args...)))
	}
	entry.set("env", variables.text())
	servers.set(l.name, entry.text())
	root.set("mcpServers", servers.text())

	indent := "  "
	if match := firstIndent.FindSubmatch(config); match != nil {
		indent = string(match[1])
	}
	var out bytes.Buffer
	err = json.Indent(&out, root.text(), "", indent)
	return append(out.Bytes(), '\n'), kept, err
}

// members is a JSON object that keeps its order, and the spelling of each key and value.
type members []member

type member struct {
	name       string
	key, value json.RawMessage
}

// parseMembers takes valid JSON.
func parseMembers(what string, text []byte) (object members, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if first, _ := decoder.Token(); first != json.Delim('{') {
		return nil, fmt.Errorf("%s is not a JSON object; make it one, such as {}", what)
	}
	for decoder.More() {
		from := decoder.InputOffset()
		name, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		m := member{name: fmt.Sprint(name), key: bytes.TrimLeft(text[from:decoder.InputOffset()], ", \t\r\n")}
		if err := decoder.Decode(&m.value); err != nil {
			return nil, err
		}
		object = append(object, m)
	}
	return object, nil
}

// find returns the last member of that name, which is the one that a client reads.
func (o members) find(name string) *member {
	for i := range slices.Backward(o) {
		if o[i].name == name {
			return &o[i]
		}
	}
	return nil
}

// object takes a missing or null member for an empty object.
func (o members) object(name string) (members, error) {
	m := o.find(name)
	if m == nil || string(m.value) == "null" {
		return nil, nil
	}
	return parseMembers(fmt.Sprintf("its %q", name), m.value)
}

func (o *members) set(name string, value json.RawMessage) {
	if m := o.find(name); m != nil {
		m.value = value
		return
	}
	*o = append(*o, member{name, jsonText(name), value})
}

func (o members) text() json.RawMessage {
	var pairs [][]byte
	for _, m := range o {
		pairs = append(pairs, fmt.Appendf(nil, "%s:%s", m.key, m.value))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(pairs, []byte(",")))
}

// jsonText leaves the & of a path as it is, for people to read.
func jsonText[T string | []string](value T) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // strings always encode
	return bytes.TrimSpace(text.Bytes())
}
