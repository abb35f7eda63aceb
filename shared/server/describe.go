package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/liop/liop/shared/internal/release"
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

// liftRule says what runs where the rows stay out of the engine.
const liftRule = "Write ordinary JavaScript: filter, map, reduce, for loops, tallies in objects or Maps, Object.groupBy, " +
	"new Set(...).size, Math.min and Math.max, and sorting then indexing for a median or percentile all work. " +
	"Only aggregates come out: there is no single row (records[0], find, a list of rows), and no state carried from one row to the next but totals."

const marginRule = "Report each figure with its margin from the reply's accuracy, as in \"about 4,210, give or take 60\", and pass on its warnings."

// policyRules are what a first call to a guarded table needs to know besides.
func (d *Dataset) policyRules(g *guard) []string {
	identifiers := "An identifier can only be counted, as in new Set(ids).size: never shown, compared or grouped by."
	if person := g.schema.Person; person != "" {
		identifiers += " Only " + access(person) + ", which says whose row it is, may be grouped by, for statistics over people (such as the mean of their totals)."
	}
	if d.options.Policy == Exact {
		return []string{liftRule, identifiers, fmt.Sprintf("Results are exact, but an aggregate of under %d people is withheld (null, or its key absent), "+
			"and extremes are trimmed: the reply's accuracy says where.", cmp.Or(d.options.MinGroup, release.DefaultMinGroup))}
	}
	return []string{liftRule, identifiers, "Results are noisy (differential privacy), and small groups are withheld (null, or their keys absent). " +
		"Each new aggregate spends a shared budget: all the groups of one key cost little more than one count, and a repeat is free and gives the same answer.", marginRule}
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
		"The reply is {computation_result, image_id, zk_receipt, status}, with accuracy and budget where the table's policy altered or charged anything. The receipt is the node's signature over your program and its result, and is checked before you see it.",
	}
}

func envelopeSpec(limits Limits) string {
	return "# The LIOP envelope\n\nPass this as the payload argument of a logic tool:\n\n```\n" + example(nil) + "\n```\n\n" +
		bullets(rules) + "\n" + bullets(details(limits)) + "\n\nOn a private or exact table:\n\n" + bullets([]string{liftRule, marginRule}) + "\n"
}

func bullets(lines []string) string { return "- " + strings.Join(lines, "\n- ") }

func (d *Dataset) describe() protocol.Tool {
	v := d.current.Load()
	fields, first, listed := v.fields, strings.Join(rules, " "), "the values"
	if v.guard != nil {
		first, listed = first+"\n"+strings.Join(d.policyRules(v.guard), " "), "the common values"
	}
	compact := fmt.Sprintf("%sRuns your JavaScript on the table %q, where it is kept, and returns only the result.\n%s\nColumns:\n%s\nExample payload:\n%s",
		sentence(d.options.Description), d.name, first, columnList(fields, ""), example(fields))
	full := fmt.Sprintf("%s\n%s\nThe resource %s lists %s of the categories.",
		compact, bullets(details(d.server.limits)), protocol.SchemaURIPrefix+url.PathEscape(d.name), listed)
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
		switch {
		case f.Hidden:
			line += ", hidden: do not read it"
		case f.Identifier:
			line += ", identifier"
		case f.Nullable:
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
		if f.Type == "number" && !f.Hidden && !f.Identifier {
			body = fmt.Sprintf("const xs = env.records.map(r => %s).filter(x => x !== null);\n"+
				"return { n: xs.length, mean: xs.reduce((a, b) => a + b, 0) / xs.length };", access(f.Name))
			break
		}
	}
	return "@LIOP{wasi_v1,Summary}\n" + body + "\n@END"
}
