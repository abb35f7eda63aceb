package sqlgen

import (
	"fmt"
	"regexp"
	"strings"
)

// maxPattern bounds a pattern's length, and maxRepeats how many of its parts may repeat.
// Trino backtracks, so each repeat can multiply its work by the length of a text.
const maxPattern, maxRepeats = 400, 3

// token is one part of a pattern: a class, an escape, a bracket, a repeat or a character.
var token = regexp.MustCompile(`(?s)^(?:\[(?:[^\]\\]|\\.)*\]|\\.|\(\?:|(?:[*+?]|\{[0-9]{1,2}(?:,[0-9]{0,2})?\})\??|.)`)

const wordCharacters = "0-9A-Za-z_"

// matches translates the patterns that surely mean the same in the engine: ASCII
// characters, classes, groups, alternatives, anchors, and repeats of one character.
func (g *generator) matches(s *term, source, flags string) *term {
	refuse := func() {
		g.refuse("this regular expression", "use includes, startsWith or endsWith, or a short pattern of ASCII text, classes and | without repeated groups")
	}
	if len(source) > maxPattern || !isASCII(source) || strings.Trim(flags, "gi") != "" {
		refuse()
	}
	var out strings.Builder
	repeats, choices, repeatable, wide := 0, 0, "", false
	for rest := source; rest != ""; {
		part := token.FindString(rest)
		rest = rest[len(part):]
		last := repeatable
		switch repeatable = ""; {
		case part == "(" || part == "(?:":
			choices++
			out.WriteString("(?:")
		case part == ")" || part == "|":
			repeatable = strings.Trim(part, "|")
			out.WriteString(part)
		case part == "^":
			out.WriteString(g.pick("^", `\A`))
		case part == "$":
			out.WriteString(g.anchor(part))
		case part == `\b`:
			out.WriteString(fill("(?:(?<=[@a])(?![@a])|(?<![@a])(?=[@a]))", wordCharacters))
		case strings.ContainsAny(part[:1], "*+?") || part[0] == '{' && len(part) > 1:
			if part != "?" {
				part = strings.TrimSuffix(part, "?") // laziness does not change whether there is a match
			}
			if last == "" || last == ")" && part != "?" {
				refuse()
			}
			if choices++; part != "?" && (part[0] != '{' || strings.Contains(part, ",")) {
				repeats++
			}
			out.WriteString(part)
		default:
			class, negated := characterClass(part, strings.Contains(flags, "i"))
			if class == "" {
				refuse()
			}
			repeatable, wide = class, wide || negated
			out.WriteString(class)
		}
	}
	if repeats > maxRepeats || choices > 12 {
		refuse()
	}
	text := g.collated(s.sql)
	if wide {
		text = g.let(g.ifASCII(s, "@a", g.units()), text)
	}
	return condition(fill(g.pick("@a ~ @b", "regexp_like(@a, @b)"), text, g.binder.Bind(out.String())))
}

// characterClass spells out the characters that one part of a pattern matches, and
// says whether those beyond ASCII are among them. It is empty for an unknown part.
func characterClass(part string, ignoreCase bool) (class string, negated bool) {
	switch part {
	case ".":
		return "[^\n\r\u2028\u2029]", true
	case `\s`:
		return "[" + spaces + "]", false
	case `\S`:
		return "[^" + spaces + "]", true
	}
	if len(part) == 1 {
		part = regexp.QuoteMeta(part)
	}
	if unsure.MatchString(strings.ReplaceAll(part, `\\`, "x")) {
		return "", false
	}
	if ignoreCase {
		part = "(?i)" + part
	}
	pattern, err := regexp.Compile(part)
	if err != nil {
		return "", false
	}
	negated = pattern.MatchString("é")
	for c := rune(1); c < 0x80; c++ {
		if pattern.MatchString(string(c)) != negated {
			class += fmt.Sprintf(`\u%04X`, c)
		}
	}
	switch {
	case class == "":
		return "", false
	case negated:
		return "[^" + class + "]", true
	}
	return "[" + class + "]", false
}

// unsure finds what Go's patterns and JavaScript's may read differently.
var unsure = regexp.MustCompile(`\\[^dDwWnrt[:punct:] ]|\[:|^\[\^?\]`)
