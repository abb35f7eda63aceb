package pii

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/liop/liop/shared/table"
)

// An object of at least manyKeys keys, most of them in under one row in rareKey, uses values as keys.
const (
	manyKeys = 20
	rareKey  = 20
)

// CheckNames returns an error if the names of t's columns or nested fields look
// like data, as they do when a CSV file has no header or a JSON object is keyed by
// values. Names are public, so they would give that data away. The error quotes none.
func CheckNames(t *table.Table) error {
	return checkNames(t.Columns(), t.Len(), "the column names", NewShield(nil, nil))
}

func checkNames(columns []*table.Column, rows int, what string, shield *Shield) error {
	const mend = "Names are public: give a CSV file a header line, and in JSON turn such an object into a list of {key, value}"
	values, rare := 0, 0
	for i, c := range columns {
		if name := c.Name(); mailbox.MatchString(name) || shield.CheckText(name) != nil {
			return fmt.Errorf("%s look like data: number %d is a personal detail. %s", what, i+1, mend)
		}
		if isNamedByValue(c, i) {
			values++
		}
		if len(columns) >= manyKeys && filled(c)*rareKey < rows {
			rare++
		}
	}
	switch {
	case values > 0 && values*3 >= len(columns):
		return fmt.Errorf("%s look like data: %d of %d could be values. %s", what, values, len(columns), mend)
	case rare*2 > len(columns):
		return fmt.Errorf("%s look like data: %d of %d are in few rows. %s", what, rare, len(columns), mend)
	}
	for _, c := range columns {
		for c.Kind() == table.List {
			c = c.Items()
		}
		if c.Kind() == table.Object {
			if err := checkNames(c.Fields(), filled(c), fmt.Sprintf("the keys of %q", c.Name()), shield); err != nil {
				return err
			}
		}
	}
	return nil
}

// isNamedByValue lets years and positions pass, which head the columns of wide tables.
func isNamedByValue(c *table.Column, position int) bool {
	name := c.Name()
	if number, err := strconv.ParseFloat(name, 64); err == nil && hasDigit(name) {
		isYear := len(name) == 4 && number >= 1900 && number <= 2100 && name[1] != '.'
		return !isYear && name != strconv.Itoa(position) && name != strconv.Itoa(position+1)
	}
	if dateOrMeasure.MatchString(name) && c.Kind() == table.Text || len(splitWords(name)) > 1 && isPersonName(name) {
		return true
	}
	if c.Kind() == table.Text {
		for code := 1; code < min(c.Cardinality(), 1<<12); code++ {
			if c.TextOf(uint32(code)) == name {
				return true
			}
		}
	}
	return false
}

func hasDigit(text string) bool { return slices.ContainsFunc([]byte(text), isDigit) }

// filled counts the values that are not null.
func filled(c *table.Column) int {
	n := c.Len()
	if c.HasNulls() {
		for i := range c.Len() {
			if c.IsNull(i) {
				n--
			}
		}
	}
	return n
}
