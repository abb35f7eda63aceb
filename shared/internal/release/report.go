package release

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/tally"
)

// A caveat is a set of things that a reader should know beyond a margin.
type caveat uint16

const (
	isWithheld caveat = 1 << iota
	smallGroups
	notExtreme
	cutAbove
	cutBelow
	fewEntries
	rareValues
	commonText
)

// caveatTexts are in the order of the caveats.
var caveatTexts = []string{
	"NaN means withheld: too few people have such values",
	"small groups, if any, are left out",
	"not the true extreme, but a value with a number of people beyond it",
	`larger values were cut off, so the true sum or mean is higher: say "at least"`,
	`smaller values were cut off, so the true sum or mean is lower: say "at most"`,
	"few people match, and each counts for a few entries at most, so it may be too small",
	`only common values are counted: say "at least"`,
	"only common texts are ranked",
}

// maxMargins keeps the report of a long program to about a thousand bytes.
const maxMargins = 16

// A report collects what the program read. It holds no key and no text of the table.
type report struct{ lines []*reportLine }

// A reportLine covers one kind of aggregate on one line of the program.
type reportLine struct {
	line         int
	kind         string
	margin, mean extent
	bounds       extent
	caveats      caveat
}

// An extent is the range of the numbers added to it.
type extent struct {
	tally.Range
	any bool
}

func (e *extent) add(x float64) {
	if !e.any {
		e.Low, e.High, e.any = x, x, true
	}
	e.Low, e.High = min(e.Low, x), max(e.High, x)
}

// plainName matches a column's name that the PII Shield cannot mistake for data.
var plainName = regexp.MustCompile(`^\pL[\pL _-]{0,30}\d{0,2}$`)

// kindOf names an aggregate, with its column, since one line of a helper function may serve several.
func kindOf(q plan.Query) string {
	kind := [...]string{"count", "sum", "distinct count", "min", "max", "percentile"}[q.Measure]
	var names []string
	plan.Walk(func(e *plan.Expr) bool {
		if e.Op == plan.Field && !e.IsReference() && plainName.MatchString(e.Name) && !slices.Contains(names, e.Name) {
			names = append(names, e.Name)
		}
		return e.Op != plan.Lookup
	}, q.Value)
	slices.Sort(names)
	switch {
	case len(names) == 0 || len(names) > 2:
	case q.Value.Op == plan.Field || q.Value.IsCall("Number"):
		kind += " of " + strings.Join(names, " and ")
	default:
		kind += " from " + strings.Join(names, " and ")
	}
	if q.Measure >= plan.Min && q.IsText() {
		kind += ", in days,"
	}
	return kind
}

func (r *report) line(number int, kind string) *reportLine {
	at := slices.IndexFunc(r.lines, func(l *reportLine) bool { return l.line == number && l.kind == kind })
	if at < 0 {
		at, r.lines = len(r.lines), append(r.lines, &reportLine{line: number, kind: kind})
	}
	return r.lines[at]
}

func (l *reportLine) add(r result) {
	l.caveats |= r.caveats
	if r.margin > 0 {
		l.margin.add(r.margin)
	}
	if r.meanMargin > 0 {
		l.mean.add(r.meanMargin)
	}
	if r.bounds != (tally.Range{}) {
		l.bounds.add(r.bounds.Low)
		l.bounds.add(r.bounds.High)
	}
}

func (l *reportLine) String() string {
	if !l.margin.any {
		return ""
	}
	text := l.kind + " " + l.margin.asMargin()
	if l.mean.any {
		text += ", as a mean " + l.mean.asMargin()
	}
	if l.bounds.any {
		text += " (values held within " + figure(l.bounds.Low, 4) + " and " + figure(l.bounds.High, 4) + ")"
	}
	return text
}

func (e extent) asMargin() string {
	if e.High < 1.2*e.Low {
		return "±" + figure(e.High, 2)
	}
	return "±" + figure(e.Low, 2) + " to ±" + figure(e.High, 2)
}

// figure rounds to some digits. It writes no long run of them, which the PII Shield could mistake.
func figure(x float64, digits int) string {
	text := strconv.FormatFloat(x, 'e', digits-1, 64)
	x, _ = strconv.ParseFloat(text, 64)
	switch size := math.Abs(x); {
	case size >= 1e12 || size < 1e-4 || !isFinite(x):
		return strconv.FormatFloat(x, 'g', -1, 64)
	case size < 10_000:
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	text = strconv.FormatFloat(x, 'f', 0, 64)
	for at := len(text) - 3; at > 0 && text[at-1] != '-'; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// remarks are texts, each with the lines that it holds for.
type remarks struct {
	texts []string
	lines [][]int
}

func (r *remarks) add(text string, line int) {
	at := slices.Index(r.texts, text)
	if at < 0 {
		at, r.texts, r.lines = len(r.texts), append(r.texts, text), append(r.lines, nil)
	}
	if line > 0 && !slices.Contains(r.lines[at], line) {
		r.lines[at] = append(r.lines[at], line)
	}
}

func (r *remarks) list(offset int) []string {
	const maxLines = 12
	list := slices.Clone(r.texts)
	for i, lines := range r.lines {
		slices.Sort(lines)
		var numbers []string
		for _, line := range lines[:min(len(lines), maxLines)] {
			numbers = append(numbers, strconv.Itoa(line+offset))
		}
		switch joined := strings.Join(numbers, ", "); {
		case len(lines) > maxLines:
			list[i] = "lines " + joined + " and more: " + list[i]
		case len(lines) > 1:
			list[i] = "lines " + joined + ": " + list[i]
		case len(lines) == 1:
			list[i] = "line " + joined + ": " + list[i]
		}
	}
	return list
}

func (r *report) render(offset int, options Options) json.RawMessage {
	var margins, notes remarks
	for _, l := range r.lines {
		if text := l.String(); text != "" {
			margins.add(text, l.line)
		}
		for bit, text := range caveatTexts {
			if c := caveat(1) << bit; l.caveats&c != 0 {
				if options.Exact {
					text = exactText(c, options.MinGroup)
				}
				notes.add(text, l.line)
			}
		}
	}
	if len(margins.texts)+len(notes.texts) == 0 {
		return nil
	}
	accuracy := struct {
		About   string   `json:"about,omitempty"`
		Margins []string `json:"margins,omitempty"`
		Notes   []string `json:"notes,omitempty"`
	}{Margins: margins.list(offset), Notes: notes.list(offset)}
	if !options.Exact {
		accuracy.About = `Noise protects privacy. Report a figure as "about X, give or take" its 95% margin.`
	}
	if more := len(accuracy.Margins) - maxMargins; more > 0 {
		accuracy.Margins = append(accuracy.Margins[:maxMargins], fmt.Sprintf("%d more: ask for those figures alone, which is free", more))
	}
	out, _ := json.Marshal(accuracy) // strings cannot fail
	return out
}

func exactText(c caveat, minGroup int) string {
	switch c {
	case isWithheld:
		return fmt.Sprintf("NaN means withheld: it covers under %d people, or two people make most of the sum", minGroup)
	case smallGroups:
		return fmt.Sprintf("groups of under %d people, if any, are left out", minGroup)
	}
	return fmt.Sprintf("not the true extreme, but the value %d people in from that end", minGroup)
}

func budgetReport(call, spent, total float64) json.RawMessage {
	text := "This call used " + percent(call/total, 2) + " of the table's privacy budget"
	if call == 0 {
		text = "This call was free"
	}
	return strconv.AppendQuote(nil, text+"; "+percent(1-spent/total, 3)+" is left. Repeats are free.")
}

func percent(share float64, digits int) string { return figure(100*max(share, 0), digits) + "%" }
