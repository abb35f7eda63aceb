package source

import (
	"fmt"
	"regexp"
	"strconv"
)

// localDate is a day and a month in either order, a year, and perhaps a 24-hour time.
var localDate = regexp.MustCompile(`^(\d\d?)[-/.](\d\d?)[-/.](\d{4})(?:[ T](\d\d?)(:\d\d(?::\d\d)?))?$`)

// dateOrder finds whether a column's dates put the day or the month first.
// Left as written, JavaScript's Date would take the month first without a word.
type dateOrder struct {
	notDates                    bool
	first, dayFirst, monthFirst sighting
}

func (d *dateOrder) observe(cell string, line int) {
	if d.notDates {
		return
	}
	parts := localDate.FindStringSubmatch(cell)
	if parts == nil {
		d.notDates = true
		return
	}
	a, _ := strconv.Atoi(parts[1])
	b, _ := strconv.Atoi(parts[2])
	d.first.note(cell, line)
	switch {
	case min(a, b) < 1 || min(a, b) > 12 || max(a, b) > 31:
		d.notDates = true
	case a > 12:
		d.dayFirst.note(cell, line)
	case b > 12:
		d.monthFirst.note(cell, line)
	}
}

func (d *dateOrder) settle(column string) error {
	const mend = "write dates as YYYY-MM-DD"
	switch day, month := d.dayFirst, d.monthFirst; {
	case day.count > 0 && month.count > 0:
		return cellError(day.line, column, "%q has the day first, but %q on line %d has the month first; %s", day.cell, month.cell, month.line, mend)
	case day.count == 0 && month.count == 0:
		return cellError(d.first.line, column, "%q could have the day or the month first; %s", d.first.cell, mend)
	}
	return nil
}

func (d *dateOrder) iso(cell string) string {
	parts := localDate.FindStringSubmatch(cell)
	if parts == nil {
		return cell
	}
	month, day := parts[1], parts[2]
	if d.dayFirst.count > 0 {
		month, day = day, month
	}
	date := fmt.Sprintf("%s-%02s-%02s", parts[3], month, day)
	if parts[4] != "" {
		date += fmt.Sprintf("T%02s%s", parts[4], parts[5])
	}
	return date
}
