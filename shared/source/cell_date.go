package source

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// writtenDate is a date's three parts, then perhaps hours, the rest of a time, AM or PM, and a zone.
var writtenDate = regexp.MustCompile(`(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?` +
	`(\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/]|\.? ?)\b(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/]|[.,]? ?)\b(\d{4}|\d\d?)` +
	`(?:(?:,? |T)(\d\d?)(:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$`)

// isISO spares the commonest dates the regular expression.
func isISO(cell string) bool {
	if len(cell) < 10 || cell[4] != '-' || len(cell) > 10 && cell[10] != 'T' {
		return false
	}
	_, err := time.Parse(time.DateOnly, cell[:10])
	return err == nil
}

func dateShape(cell string) (shape, bool) {
	_, shape := readDate(cell, false)
	return shape, shape != shapeWords
}

// readDate returns a cell as ISO text and its shape, or shapeWords if it is no
// date. dayFirst settles the order only where the cell itself does not.
func readDate(cell string, dayFirst bool) (string, shape) {
	if isISO(cell) {
		return cell, shapeISODate
	}
	if len(cell) == len(time.DateTime) && cell[10] == ' ' && cell[13] == ':' && cell[16] == ':' && isISO(cell[:10]) {
		return cell[:10] + "T" + cell[11:], shapeDate
	}
	if len(cell) < 6 || len(cell) > 50 || !strings.ContainsAny(cell[len(cell)-1:], "0123456789MmZCT") || !strings.ContainsAny(cell, "123456789") {
		return "", shapeWords
	}
	parts := writtenDate.FindStringSubmatch(cell)
	if parts == nil {
		return "", shapeWords
	}
	a, aNamed := datePart(parts[1])
	b, bNamed := datePart(parts[2])
	c, _ := datePart(parts[3])
	year, month, day, shape := c, a, b, shapeDate
	switch {
	case aNamed && bNamed:
		return "", shapeWords
	case len(parts[1]) == 4 && !aNamed:
		year, month, day = a, b, c
	case aNamed:
	case bNamed:
		month, day = b, a
	case a > 12:
		month, day, shape = b, a, shapeDayFirst
	case b > 12:
		shape = shapeMonthFirst
	case dayFirst:
		month, day, shape = b, a, shapeEitherFirst
	default:
		shape = shapeEitherFirst
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	switch short := year == c && len(parts[3]) < 4; {
	case int(date.Month()) != month || date.Day() != day:
		return "", shapeWords
	case short && len(parts[3]) == 2 && (aNamed || bNamed || strings.Count(cell, "/") == 2):
		return "", shapeShortYear
	case short || year < 1000: // a version, or a code
		return "", shapeWords
	}
	return date.Format(time.DateOnly) + isoTime(parts[4], parts[5], parts[6], parts[7]), shape
}

// datePart reads a number or a month's English name. Any other word is 0.
func datePart(part string) (n int, named bool) {
	if part[0] <= '9' {
		n, _ = strconv.Atoi(part)
		return n, false
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); len(part) <= len(name) && strings.EqualFold(name[:len(part)], part) {
			return int(month), true
		}
	}
	return 0, true
}

func isoTime(hours, rest, half, zone string) string {
	if hours == "" {
		return ""
	}
	hour, _ := strconv.Atoi(hours)
	if half != "" {
		hour %= 12
	}
	if strings.EqualFold(half, "pm") {
		hour += 12
	}
	switch {
	case zone == "":
	case zone[0] != '+' && zone[0] != '-':
		zone = "Z"
	case len(zone) == len("+01"):
		zone += ":00"
	default:
		zone = zone[:3] + ":" + zone[len(zone)-2:]
	}
	return fmt.Sprintf("T%02d%s%s", hour, rest, zone)
}
