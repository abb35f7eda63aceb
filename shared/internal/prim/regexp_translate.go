package prim

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxPatternText = 1000
	// maxPatternSize bounds the steps for each character searched: a pattern's parts, with its counts multiplied out.
	maxPatternSize = 500
	// maxPatternSyntax bounds the memory that classes such as \p{L} take.
	maxPatternSyntax = 100_000

	tooLarge  = "is too large; use smaller counts, or several simpler tests"
	malformed = "is malformed; check its brackets, counts and backslashes"
)

// A fragment is a translated part of a pattern.
type fragment struct {
	syntax string
	size   int
	// empty says that it can match no text, groups that it captures, and skips that a match can leave a group out.
	empty, groups, skips bool
}

// A translator reads a pattern. At the first problem it drops the rest, so that every loop ends.
type translator struct {
	pattern
	source, rest                  string
	ignoreCase, multiline, dotAll bool
	looksBack, tellsLineEnds      bool
	groupNames                    []string
	err                           error
}

func translate(source, flags string) (*pattern, error) {
	if len(source) > maxPatternText {
		return nil, patternError(source, tooLarge)
	}
	for i, flag := range flags {
		if !strings.ContainsRune("gimsu", flag) || strings.ContainsRune(flags[:i], flag) {
			return nil, patternError(source, "may have only the flags g, i, m, s and u; for y, start it with ^")
		}
	}
	has := func(flag string) bool { return strings.Contains(flags, flag) }
	t := &translator{source: source, ignoreCase: has("i"), multiline: has("m"), dotAll: has("s"), groupNames: []string{""}}
	t.global, t.byUnits = has("g"), !has("u")
	t.rest = newSubject(source, t.byUnits, false).probe
	whole := t.alternatives()
	if t.rest != "" {
		t.fail(malformed)
	}
	if t.byLines && t.tellsLineEnds {
		t.fail(`has the flag m with ^ or $, and also names one kind of line end; use \s or . for it, or split the text into lines first`)
	}
	if t.err != nil {
		return nil, t.err
	}
	var err error
	if t.first, err = regexp.Compile(whole.syntax); err == nil && t.looksBack {
		t.later, err = regexp.Compile("(?s:.)(" + whole.syntax + ")")
	}
	if err != nil {
		return nil, patternError(source, tooLarge)
	}
	if cmp.Or(t.groupNames...) != "" {
		t.names = t.groupNames
	}
	return new(t.pattern), nil
}

func (t *translator) fail(problem string) {
	if t.rest = ""; t.err == nil {
		t.err = patternError(t.source, problem)
	}
}

// lenient marks a spelling that JavaScript allows only without the flag u.
func (t *translator) lenient() {
	if !t.byUnits {
		t.fail(malformed)
	}
}

func (t *translator) take(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translator) next() rune {
	r, _ := utf8.DecodeRuneInString(t.rest)
	if !t.take(string(r)) {
		t.fail(malformed)
	}
	if t.byUnits && r > lastUnit {
		return r - surrogateShift
	}
	return r
}

func (t *translator) alternatives() (all fragment) {
	for choices := 1; ; choices++ {
		empty := true
		for t.rest != "" && t.rest[0] != '|' && t.rest[0] != ')' {
			term := t.term()
			all.syntax, all.size, empty = all.syntax+term.syntax, all.size+term.size, empty && term.empty
			all.groups, all.skips = all.groups || term.groups, all.skips || term.skips
			if all.size > maxPatternSize || len(all.syntax) > maxPatternSyntax {
				t.fail(tooLarge)
			}
		}
		if all.empty = all.empty || empty; !t.take("|") {
			all.skips = all.skips || all.groups && choices > 1
			return all
		}
		all.syntax, all.size = all.syntax+"|", all.size+1
	}
}

func (t *translator) term() fragment {
	for _, assertion := range []string{"^", "$", `\b`, `\B`} {
		if !t.take(assertion) {
			continue
		}
		t.looksBack = t.looksBack || assertion != "$"
		switch anchor := len(assertion) == 1; {
		case anchor && t.multiline:
			assertion, t.byLines = "(?m:"+assertion+")", true
		case !anchor && t.ignoreCase && !t.byUnits:
			t.fail(`has \b with both of the flags i and u; leave out u`)
		}
		return fragment{syntax: assertion, size: 1, empty: true}
	}
	if quantifier.MatchString(t.rest) {
		t.fail(malformed)
	}
	return t.repeat(t.atom())
}

var quantifier = regexp.MustCompile(`^(?:[*+?]|\{(\d+)(,?)(\d*)\})`)

func (t *translator) repeat(body fragment) fragment {
	count := quantifier.FindStringSubmatch(t.rest)
	if count == nil {
		return body
	}
	t.take(count[0])
	const unbounded = maxPatternSize + 1
	least, most, syntax := 0, unbounded, count[0]
	switch count[0] {
	case "*":
	case "+":
		least = 1
	case "?":
		most = 1
	default:
		lo, hi := OfText(count[1]).ToNumber(), OfText(cmp.Or(count[3], count[1])).ToNumber()
		if hi > maxPatternSize {
			t.fail(tooLarge)
			return body
		} else if lo > hi {
			t.fail(malformed)
			return body
		}
		least, syntax = int(lo), "{"+formatNumber(lo)+",}"
		if body.size *= max(1, int(hi)); count[2] == "" || count[3] != "" {
			most, syntax = int(hi), "{"+formatNumber(lo)+","+strconv.Itoa(int(hi))+"}"
		}
	}
	if t.take("?") {
		syntax += "?"
	}
	// JavaScript rejects an optional turn that matches nothing, and clears the groups at each turn. Go does neither.
	if body.empty && most > least {
		t.ambiguous = patternError(t.source, "repeats a part that can be empty; write (a+)? for (a*)?, and a* for (a*)*")
	} else if body.skips && most > 1 {
		t.ambiguous = patternError(t.source, "repeats a group that a turn can leave out; write the inner group as (?:...)")
	}
	return fragment{body.syntax + syntax, body.size + 1, body.empty || least == 0, body.groups, body.skips || body.groups && least == 0}
}

func (t *translator) atom() fragment {
	var set class
	switch r := t.next(); r {
	case '(':
		return t.group()
	case '.':
		if set = lineEnds.complement(); t.dotAll {
			set = class{}.complement()
		}
	case '[':
		set = t.bracket()
	case '\\':
		set = t.folded(t.escape())
	case ']', '{', '}':
		t.lenient()
		fallthrough
	default:
		set = t.folded(single(r))
	}
	for _, end := range "\r\u2028\u2029" {
		t.tellsLineEnds = t.tellsLineEnds || set.has(end) != set.has('\n')
	}
	return fragment{syntax: set.syntax(t.byUnits), size: 1}
}

func (t *translator) folded(set class) class {
	if t.ignoreCase {
		return set.withOtherCases(t.byUnits)
	}
	return set
}

var groupName = regexp.MustCompile(`^\?<([A-Za-z_$][\w$]*)>`)

func (t *translator) group() fragment {
	open := "("
	switch name := groupName.FindStringSubmatch(t.rest); {
	case t.take("?:"):
		open = "(?:"
	case t.take("?=") || t.take("?!") || t.take("?<=") || t.take("?<!"):
		t.fail("looks ahead or behind; join separate tests with && and !, or capture the part that you need in a group")
	case name != nil && !slices.Contains(t.groupNames, name[1]):
		t.take(name[0])
		t.groupNames = append(t.groupNames, name[1])
	case t.take("?"):
		t.fail("has an unsupported kind of group; use (...), (?:...), or (?<name>...) with a name of its own")
	default:
		t.groupNames = append(t.groupNames, "")
	}
	body := t.alternatives()
	if !t.take(")") {
		t.fail(malformed)
	}
	return fragment{open + body.syntax + ")", body.size + 1, body.empty, body.groups || open == "(", body.skips}
}

func (t *translator) bracket() class {
	member := func() class {
		switch {
		case t.take(`\b`):
			return single('\b')
		case t.take(`\-`):
			return single('-')
		case t.take(`\`):
			return t.escape()
		}
		return single(t.next())
	}
	isSingle := func(c class) bool { return len(c) == 1 && c[0][0] == c[0][1] }
	var set class
	negated := t.take("^")
	for t.err == nil && !t.take("]") {
		from := member()
		if strings.HasPrefix(t.rest, "-]") || !t.take("-") {
			set = append(set, from...)
			continue
		}
		switch to := member(); {
		case !isSingle(from) || !isSingle(to):
			t.lenient()
			set = slices.Concat(set, from, single('-'), to)
		case from[0][0] > to[0][0]:
			t.fail(malformed)
		default:
			set = append(set, [2]rune{from[0][0], to[0][0]})
		}
	}
	if set = t.folded(set); negated {
		return set.complement()
	}
	return set
}

// escape reads what follows a backslash.
func (t *translator) escape() class {
	r := t.next()
	var set class
	switch r {
	case 'd', 'D':
		set = digitClass
	case 's', 'S':
		set = spaceClass
	case 'w', 'W':
		set = t.folded(wordClass)
	case 'p', 'P':
		set = t.property()
	default:
		return single(t.escapedCharacter(r))
	}
	if unicode.IsUpper(r) {
		return set.complement()
	}
	return set
}

var propertyName = regexp.MustCompile(`^\{(?:([A-Z][a-z]?)|(?:sc|Script)=(\w+))\}`)

func (t *translator) property() class {
	if name := propertyName.FindStringSubmatch(t.rest); name != nil && !t.byUnits {
		if table := cmp.Or(unicode.Categories[name[1]], unicode.Scripts[name[2]]); table != nil {
			t.take(name[0])
			return classOf(table)
		}
	}
	t.fail(`has an unsupported property; with the flag u, write a category as \p{L} and a script as \p{Script=Latin}`)
	return nil
}

func (t *translator) escapedCharacter(r rune) rune {
	if i := strings.IndexRune("tnvfr", r); i >= 0 {
		return '\t' + rune(i)
	}
	switch {
	case r == '0' && skipDigits(t.rest) == t.rest:
		return 0
	case r == 'k' || '0' <= r && r <= '9':
		t.fail("refers back to a group; capture both parts and compare them with ===")
	case r == 'c' && t.rest != "" && (t.rest[0]|0x20)-'a' < 26:
		return t.next() % 32
	case r == 'c':
		t.fail(malformed)
	case r == 'x':
		return t.hex(2)
	case r == 'u' && !t.byUnits && t.take("{"):
		if r = t.hex(strings.Index(t.rest, "}")); !t.take("}") {
			t.fail(malformed)
		}
	case r == 'u':
		if r = t.hex(4); !t.byUnits && utf16.IsSurrogate(r) {
			t.fail(`names a surrogate with the flag u; write the whole character, as in \u{1F600}`)
		}
	case !strings.ContainsRune(`^$\.*+?()[]{}|/`, r):
		t.lenient()
	}
	return r
}

func (t *translator) hex(length int) rune {
	if length > 0 && length <= len(t.rest) {
		if x, n := parseDigits(t.rest[:length], 16); n == length && x <= unicode.MaxRune {
			t.rest = t.rest[length:]
			return rune(x)
		}
	}
	t.fail(malformed)
	return 0
}
