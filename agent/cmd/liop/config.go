package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
)

const (
	configVersion  = 1
	maxConfigBytes = 1 << 20
	// maxConfigNesting is far above the four levels of the format.
	maxConfigNesting = 32
)

type configFile struct {
	Version int          `yaml:"version"`
	Tables  []tableEntry `yaml:"tables"`
}

// A tableEntry is a table's settings as they are written.
type tableEntry struct {
	Source      string            `yaml:"source"`
	Name        string            `yaml:"name"`
	Description string            `yaml:"description"`
	Columns     map[string]string `yaml:"columns"`
	Policy      string            `yaml:"policy"`
	Person      string            `yaml:"person"`
	Identifiers []string          `yaml:"identifiers"`
	Expose      []string          `yaml:"expose"`
	Budget      *float64          `yaml:"budget"`
	MinGroup    *float64          `yaml:"min_group"` // the library would cut 2.5 down to an int
	Sheet       string            `yaml:"sheet"`
	Text        []string          `yaml:"text"`
	Dates       string            `yaml:"dates"`
	Freshness   string            `yaml:"freshness"`
}

func readConfig(path string) ([]tableSpec, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return nil, err
	}
	specs, err := parseConfig(string(text), filepath.Dir(path))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return specs, nil
}

// parseConfig takes files to be relative to folder.
func parseConfig(text, folder string) ([]tableSpec, error) {
	config, err := decodeConfig(text)
	switch {
	case err != nil:
		return nil, err
	case config.Version != 0 && config.Version != configVersion:
		return nil, fmt.Errorf("it is of version %d, and this liop reads version %d; upgrade liop", config.Version, configVersion)
	case len(config.Tables) == 0:
		return nil, errors.New(`it names no table; write "tables:", and under it "- source: FILE" for each`)
	}
	var specs []tableSpec
	for i, entry := range config.Tables {
		spec, err := entry.configured(folder)
		if err == nil && slices.ContainsFunc(specs, func(other tableSpec) bool { return other.name == spec.name }) {
			err = fmt.Errorf(`another is also named %q; give one a "name"`, spec.name)
		}
		if err != nil {
			return nil, fmt.Errorf("table %d: %w", i+1, err)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// restOfURL is what a message must not quote, since a password may be in it.
var restOfURL = regexp.MustCompile(`://.*`)

func decodeConfig(text string) (config configFile, err error) {
	if len(text) > maxConfigBytes {
		return config, fmt.Errorf("it is over %d MiB, too large for a config file", maxConfigBytes>>20)
	}
	text = strings.TrimPrefix(text, "\ufeff")
	if err := checkTokens(text); err != nil {
		return config, err
	}
	decoder := yaml.NewDecoder(strings.NewReader(text), yaml.DisallowUnknownField())
	if err = decoder.Decode(&config); err == nil && !errors.Is(decoder.Decode(new(configFile)), io.EOF) {
		return config, errors.New(`it holds several documents; remove the "---" between them`)
	}
	if err == nil || errors.Is(err, io.EOF) {
		return config, nil
	}
	// The library's own text quotes the lines around the fault.
	fault, ok := errors.AsType[yaml.Error](err)
	if !ok || fault.GetToken() == nil {
		return config, errors.New("it is not YAML of the form that docs/serving.md shows")
	}
	message := restOfURL.ReplaceAllString(fault.GetMessage(), "://...")
	if _, unknown := errors.AsType[*yaml.UnknownFieldError](err); unknown {
		message = strings.Replace(message, "field", "key", 1) + "; the file has version and tables, and a table has source, name, " +
			"description, columns, policy, person, identifiers, expose, budget, min_group, sheet, text, dates and freshness"
	} else if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = "this value should be " + cmp.Or(valueForms[wrong.DstType.Kind().String()], "of another form")
	}
	return config, fmt.Errorf("line %d: %s", fault.GetToken().Position.Line, message)
}

var valueForms = map[string]string{"string": "text", "int": "a whole number", "float64": "a number"}

// checkTokens spares the library deep nesting, and tags, on some of which it panics.
func checkTokens(text string) error {
	brackets, dashes := 0, 0
	for _, t := range lexer.Tokenize(text) {
		if dashes++; t.Type != token.SequenceEntryType && t.Type != token.MappingKeyType {
			dashes = 0
		}
		switch t.Type {
		case token.TagType:
			return fmt.Errorf("line %d: a value starts with !, which YAML takes for a tag; put it in quotes", t.Position.Line)
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		}
		if brackets+dashes > maxConfigNesting {
			return fmt.Errorf("line %d: it is nested over %d levels deep; flatten it", t.Position.Line, maxConfigNesting)
		}
	}
	return nil
}

func (e tableEntry) configured(folder string) (tableSpec, error) {
	switch {
	case e.Source == "":
		return tableSpec{}, errors.New(`it has no "source"; give a file or a database URL`)
	case e.Budget != nil && *e.Budget == 0, e.MinGroup != nil && *e.MinGroup == 0:
		return tableSpec{}, errors.New("budget and min_group must be above 0; leave one out for its default")
	case e.MinGroup != nil && *e.MinGroup != float64(int32(*e.MinGroup)):
		return tableSpec{}, errors.New("min_group counts people; give a whole number")
	}
	at, err := expandLocation(e.Source, folder)
	if err != nil {
		return tableSpec{}, err
	}
	return e.spec(at)
}

func (e tableEntry) spec(at location) (tableSpec, error) {
	policy, err := server.ParsePolicy(e.Policy)
	if err != nil {
		return tableSpec{}, err
	}
	spec := tableSpec{
		name: e.Name, source: at,
		reading: source.Options{Sheet: e.Sheet, Text: e.Text, DayFirst: e.Dates == "day-first", MonthFirst: e.Dates == "month-first"},
		options: server.TableOptions{
			Policy: policy, Description: e.Description, Dictionary: e.Columns, Source: at.public(),
			Person: e.Person, Identifiers: e.Identifiers, Expose: e.Expose,
			Budget: *cmp.Or(e.Budget, new(0.0)), MinGroup: int(*cmp.Or(e.MinGroup, new(0.0))),
		},
	}
	spec.options.Freshness, _ = time.ParseDuration(e.Freshness) // zero if it is malformed
	switch err := at.check(); {
	case err != nil:
		return spec, err
	case e.Dates != "" && !spec.reading.DayFirst && !spec.reading.MonthFirst:
		return spec, fmt.Errorf("dates cannot be %q; write day-first or month-first", e.Dates)
	case at.isURL() && (e.Sheet != "" || len(e.Text) > 0 || e.Dates != ""):
		return spec, errors.New("sheet, text and dates say how to read a file; leave them out for a database")
	case e.Freshness != "" && spec.options.Freshness <= 0:
		return spec, fmt.Errorf("the freshness cannot be %q; write a period such as 30m or 24h", e.Freshness)
	case e.Freshness != "" && !at.isURL():
		return spec, errors.New("a file is reloaded when it changes; leave out the freshness")
	case spec.name == "":
		spec.name, err = at.tableName()
		return spec, err
	}
	return spec, nil
}
