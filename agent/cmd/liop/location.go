package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/liop/liop/shared/database"
	"github.com/liop/liop/shared/source"
)

// A location is a file's path or a database's URL. It prints without its secrets.
type location struct {
	// text is for opening it, and written is the same before any ${NAME} was filled in.
	text, written string
	// variables maps what was filled in to its ${NAME}.
	variables map[string]string
}

var variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// expandLocation fills in each ${NAME} from the environment, and takes a file to be relative to folder.
func expandLocation(written, folder string) (location, error) {
	if strings.Contains(variable.ReplaceAllString(written, ""), "${") {
		return location{}, errors.New("its source has a ${ that starts no variable; write ${NAME}")
	}
	l, end := location{written: written, variables: map[string]string{}}, 0
	for _, match := range variable.FindAllStringSubmatchIndex(written, -1) {
		before, name, after := written[:match[0]], written[match[2]:match[3]], written[match[1]:]
		value := os.Getenv(name)
		if value == "" {
			return location{}, fmt.Errorf("its source needs the variable %s, which is unset or empty; set it where liop starts", name)
		}
		l.variables[value] = "${" + name + "}"
		// A password or a parameter may hold any character.
		if strings.Contains(before, "://") && (strings.Contains(before, "?") || strings.Contains(after, "@")) {
			value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
			l.variables[value] = "${" + name + "}"
		}
		l.text += written[end:match[0]] + value
		end = match[1]
	}
	if l.text += written[end:]; !l.isURL() && !filepath.IsAbs(l.text) && folder != "." {
		l.text = folder + string(filepath.Separator) + l.text // not cleaned, so that hide still finds each value
	}
	return l, nil
}

func (l location) isURL() bool { return strings.Contains(l.text, "://") }

func (l location) check() error {
	if l.isURL() && !database.IsURL(l.text) {
		return errors.New("a source that is a URL starts with postgres:// or trino://; export any other to a file")
	}
	return nil
}

func (l location) String() string {
	if !strings.Contains(l.written, "://") {
		return l.written
	}
	return l.hide(database.Redact(l.text))
}

// public is what callers may be told of it.
func (l location) public() string {
	if l.isURL() {
		return "URL"
	}
	return filepath.Base(l.written)
}

// tableName is known before anything is opened, since the node is named after it.
func (l location) tableName() (string, error) {
	if !l.isURL() {
		if variable.MatchString(l.public()) {
			return "", errors.New(`its file's name comes from a variable, and a table's name is public; give it a "name"`)
		}
		return source.Name(l.text), nil
	}
	parsed, err := url.Parse(l.text)
	if err != nil { // which quotes the URL
		return "", errors.New("the database URL is malformed; percent-encode any special character in its password")
	}
	qualified := parsed.Query().Get("table")
	if qualified == "" {
		return "", fmt.Errorf("%s names no table; add ?table=NAME", l)
	}
	if strings.Contains(l.written, "table=${") {
		return "", errors.New(`its table's name comes from a variable, and is public; give it a "name"`)
	}
	return strings.Trim(qualified[strings.LastIndexByte(qualified, '.')+1:], `"`), nil
}

// hide puts each ${NAME} back in place of its value.
func (l location) hide(text string) string {
	var pairs []string
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, value := range slices.SortedFunc(maps.Keys(l.variables), longestFirst) {
		pairs = append(pairs, value, l.variables[value])
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// hidden is hide for an error, whose chain it drops.
func (l location) hidden(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(l.hide(err.Error()))
}
