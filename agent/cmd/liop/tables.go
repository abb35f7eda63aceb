package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/liop/liop/shared/server"
	"github.com/liop/liop/shared/source"
)

// A tableSpec is one table as its owner asked for it, by flags or in a config file.
type tableSpec struct {
	name    string
	source  location
	reading source.Options
	options server.TableOptions
}

// tableFlags are the flags that serve and inspect share.
type tableFlags struct {
	config, policy, sheet, dates, freshness string
	identifiers, expose, persons, text      []string
	minGroup                                int
	budget                                  float64
	set                                     *pflag.FlagSet
}

func addTableFlags(cmd *cobra.Command) *tableFlags {
	set := pflag.NewFlagSet("tables", pflag.ContinueOnError)
	f := &tableFlags{set: set}
	set.StringVar(&f.policy, "policy", "", "what callers may learn: the `POLICY` private, exact or open (default private)")
	set.StringArrayVar(&f.identifiers, "identifier", nil, "never show this `COLUMN`, beside those that look personal (repeatable)")
	set.StringArrayVar(&f.expose, "expose", nil, "treat this `COLUMN` as data, though it looks personal (repeatable)")
	set.StringArrayVar(&f.persons, "person", nil, "the `COLUMN` that says whose row it is, or - if each row is another person (default: the id that repeats)")
	set.IntVar(&f.minGroup, "min-group", 0, "under exact, withhold an aggregate of fewer than `N` people (default 10)")
	set.Float64Var(&f.budget, "budget", 0, "under private, the table's whole budget `RHO`, which is kept (at first 1)")
	set.StringVar(&f.sheet, "sheet", "", "the `NAME` of the sheet to read from a workbook")
	set.StringArrayVar(&f.text, "text", nil, "keep this `COLUMN` of a file as text, whatever its values look like (repeatable)")
	set.StringVar(&f.dates, "dates", "", "the `ORDER` of dates such as 01/02/2024 in a file: day-first or month-first")
	set.StringVar(&f.freshness, "freshness", "", "the `PERIOD` for which a database's private answers are kept and free to repeat (default 24h)")
	cmd.Flags().AddFlagSet(set)
	cmd.Flags().StringVar(&f.config, "config", "", "take the tables and their settings from this YAML `FILE`")
	return f
}

// specs returns one table at least, and opens none.
func (f *tableFlags) specs(cmd *cobra.Command, sources []string) ([]tableSpec, error) {
	switch {
	case f.config != "":
		return f.configured(sources)
	case len(sources) == 0:
		return nil, fmt.Errorf("name a file or a database URL, or give --config; usage: %s", cmd.UseLine())
	case f.set.Changed("budget") && f.budget == 0, f.set.Changed("min-group") && f.minGroup == 0:
		return nil, errors.New("--budget and --min-group must be above 0; leave one out for its default")
	}
	entry := tableEntry{Policy: f.policy, Sheet: f.sheet, Text: f.text, Dates: f.dates, Freshness: f.freshness, Budget: &f.budget, MinGroup: new(float64(f.minGroup))}
	var specs []tableSpec
	for _, text := range sources {
		spec, err := entry.spec(location{text: text, written: text})
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func (f *tableFlags) configured(sources []string) ([]tableSpec, error) {
	var err error
	if len(sources) > 0 {
		err = errors.New("--config names the tables; add the source to that file, or leave out --config")
	}
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = fmt.Errorf("--%s cannot go with --config; set it for each table in that file", flag.Name)
		}
	})
	if err != nil {
		return nil, err
	}
	return readConfig(f.config)
}

// assignRoles gives each table the columns that the flags name and it has. One that
// no table has is an error, because a slip of the pen would leave the real column exposed.
func (f *tableFlags) assignRoles(tables []*openTable) error {
	if f.config != "" {
		return nil
	}
	var found, sources []string
	for _, t := range tables {
		own := func(columns []string) []string {
			present := slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
				top, _, _ := strings.Cut(column, ".") // the server checks the rest of a nested field's path
				return !t.has(column) && !t.has(top) && column != server.EachRow
			})
			found = append(found, present...)
			return present
		}
		t.options.Identifiers, t.options.Expose = own(f.identifiers), own(f.expose)
		if persons := own(f.persons); len(persons) > 1 {
			return fmt.Errorf("%s: --person names %q; keep the one that says whose row it is", t.source, persons)
		} else if len(persons) == 1 {
			t.options.Person = persons[0]
		}
		sources = append(sources, t.source.String())
	}
	for flag, columns := range map[string][]string{"identifier": f.identifiers, "expose": f.expose, "person": f.persons} {
		for _, column := range columns {
			if !slices.Contains(found, column) {
				return fmt.Errorf("--%s %q names no column of %s; spell it as the source does", flag, column, strings.Join(sources, " or "))
			}
		}
	}
	return nil
}
