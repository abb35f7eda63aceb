package server

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/liop/liop/shared/protocol"
)

var logicSchema = json.RawMessage(`{"type":"object","properties":{` +
	`"payload":{"type":"string","description":"JavaScript that reads env.records and returns an aggregate, between @LIOP{wasi_v1,TaskName} and @END."},` +
	`"params":{"type":"object","description":"Optional values, read as env.params."}},` +
	`"required":["payload"],"additionalProperties":false}`)

var envelopeSpecResource = protocol.Resource{
	URI: protocol.EnvelopeSpecURI, Name: "LIOP envelope", MIMEType: "text/markdown",
	Description: "How to write the payload of a logic tool.",
}

// rules are what a first call needs to know, in the tool's description and in the prompt.
var rules = []string{
	"The program is the body of a strict-mode JavaScript function of env, and must return a JSON value.",
	"env.records is the array of rows. A missing value is null, and dates are ISO strings.",
	"Return aggregates, never rows or personal details: a result that holds any is refused whole.",
	"There are no imports, files, network or timers. A refusal names the line and the mend.",
}

// details complete the rules.
func details(limits Limits) []string {
	return []string{
		"The envelope's task name is optional, and so is the envelope. In place of a top-level return you may declare function liop_main(env).",
		"The optional params argument arrives as env.params.",
		"Date works in UTC, with the clock stopped at the start of the call. toLocaleString knows en-US only.",
		"In a result a Map becomes an object (or a list of pairs, if its keys are not distinct as text), a Set a list, and a BigInt a decimal string. NaN and Infinity become null, with a note.",
		fmt.Sprintf("Limits: %s, %d MB of memory, a program of %d KiB and a result of %d KiB.",
			limits.Time, limits.HeapMB, limits.PayloadBytes>>10, limits.ResultBytes>>10),
		"The reply is {computation_result, image_id, zk_receipt, status}. The receipt is the node's signature over your program and its result, and is checked before you see it.",
	}
}

func envelopeSpec(limits Limits) string {
	return "# The LIOP envelope\n\nPass this as the payload argument of a logic tool:\n\n```\n" + example(nil) + "\n```\n\n" +
		bullets(rules) + "\n" + bullets(details(limits)) + "\n"
}

func bullets(lines []string) string { return "- " + strings.Join(lines, "\n- ") }

func (d *Dataset) describe() protocol.Tool {
	fields := d.current.Load().fields
	compact := fmt.Sprintf("%sRuns your JavaScript on the table %q, where it is kept, and returns only the result.\n%s\nColumns:\n%s\nExample payload:\n%s",
		sentence(d.options.Description), d.name, strings.Join(rules, " "), columnList(fields, ""), example(fields))
	full := fmt.Sprintf("%s\n%s\nThe resource %s lists the values of the categories.",
		compact, bullets(details(d.server.limits)), protocol.SchemaURIPrefix+url.PathEscape(d.name))
	return protocol.Tool{Name: d.options.Tool, Description: full, Compact: compact, InputSchema: logicSchema, Logic: true}
}

func sentence(text string) string {
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return strings.TrimSuffix(text, ".") + ". "
}

var plainName = regexp.MustCompile(`^[A-Za-z_$][\w$]*$`)

// access is the JavaScript that reads a column of the row r.
func access(name string) string {
	if plainName.MatchString(name) {
		return "r." + name
	}
	return "r[" + indentedJSON(name) + "]"
}

func columnList(fields []field, indent string) string {
	var lines []string
	for _, f := range fields {
		name := f.Name
		if !plainName.MatchString(name) {
			name = indentedJSON(name)
		}
		line := indent + "- " + name + ": " + f.Type
		if f.Hidden {
			line += ", hidden: do not read it"
		} else if f.Nullable {
			line += " or null"
		}
		if f.Description != "" {
			line += ". " + f.Description
		}
		if lines = append(lines, line); f.Fields != nil {
			lines = append(lines, columnList(f.Fields, indent+"  "))
		}
	}
	return strings.Join(lines, "\n")
}

// example is a payload that runs on a table of these fields.
func example(fields []field) string {
	body := "return { rows: env.records.length };"
	for _, f := range fields {
		if f.Type == "number" && !f.Hidden {
			body = fmt.Sprintf("const xs = env.records.map(r => %s).filter(x => x !== null);\n"+
				"return { n: xs.length, mean: xs.reduce((a, b) => a + b, 0) / xs.length };", access(f.Name))
			break
		}
	}
	return "@LIOP{wasi_v1,Summary}\n" + body + "\n@END"
}
