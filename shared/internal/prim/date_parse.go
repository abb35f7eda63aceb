package prim

import (
	"math"
	"strings"
)

// maxDateText is as much of a date as QuickJS reads.
const maxDateText = 127

// parseDate is QuickJS's Date.parse in UTC: the ISO forms, and failing those, words and numbers in any order.
func parseDate(s string) float64 {
	s = narrow(s)
	r := dateReader{rest: s, month: 1, day: 1}
	if !r.iso() {
		if r = (dateReader{rest: s, year: 2001, month: 1, day: 1}); !r.loose() {
			return math.NaN()
		}
	}
	clock := r.hour*msPerHour + r.minute*msPerMinute + r.second*1000 + r.millisecond
	if r.year < minYear || r.year > maxYear || r.month < 1 || r.month > 12 || r.day < 1 || r.day > 31 || r.minute > 59 || r.second > 59 || clock > msPerDay {
		return math.NaN()
	}
	return clipTime(float64((daysTo(r.year, r.month)+int64(r.day-1))*msPerDay + int64(clock-r.offset*msPerMinute)))
}

// narrow keeps of a text what can matter to a date, in ASCII.
func narrow(s string) string {
	if s, _, _ = strings.Cut(s, "\x00"); len(s) <= maxDateText && asciiPrefix(s) == len(s) {
		return s
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '−':
			return '-'
		case r > 0x7F:
			return '?'
		}
		return r
	}, cut(s, 0, maxDateText))
}

type dateReader struct {
	rest                                                        string
	year, month, day, hour, minute, second, millisecond, offset int

	hasYear, hasMonth, hasClock bool
	// spare holds the numbers whose meaning depends on what else there is.
	spare  [3]int
	spares int
}

func (r *dateReader) take(c byte) bool {
	if r.rest == "" || r.rest[0] != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *dateReader) takeWord(word string) bool {
	if len(r.rest) < len(word) || r.rest[0]|0x20 != word[0] || !strings.EqualFold(r.rest[:len(word)], word) {
		return false
	}
	r.rest = r.rest[len(word):]
	return true
}

func (r *dateReader) skipTo(stops string) {
	if i := strings.IndexAny(r.rest, stops); i >= 0 {
		r.rest = r.rest[i:]
	} else {
		r.rest = ""
	}
}

// sign takes + or -, and returns 0 for anything else.
func (r *dateReader) sign() int {
	switch {
	case r.take('+'):
		return 1
	case r.take('-'):
		return -1
	}
	return 0
}

// digits takes a number below a billion, and returns its length, or 0.
func (r *dateReader) digits(into *int, least, most int) int {
	value, n := 0, 0
	for ; n < min(most, len(r.rest)) && isDigit(r.rest[n]); n++ {
		if value >= 1e8 {
			return 0
		}
		value = value*10 + int(r.rest[n]-'0')
	}
	if n < least {
		return 0
	}
	*into, r.rest = value, r.rest[n:]
	return n
}

// seconds takes an optional :ss.fff.
func (r *dateReader) seconds(least int) bool {
	if !r.take(':') {
		return true
	}
	if r.digits(&r.second, least, 2) == 0 {
		return false
	}
	if len(r.rest) > 1 && isDigit(r.rest[1]) && (r.take('.') || r.take(',')) {
		n := r.digits(&r.millisecond, 1, 9)
		r.millisecond = r.millisecond * 1000 / int(math.Pow10(n))
	}
	return true
}

// zone takes an offset such as +01:00 or -0500, or nothing.
func (r *dateReader) zone(strict bool) bool {
	ahead := dateReader{rest: r.rest}
	var hours, minutes int
	sign := ahead.sign()
	n := ahead.digits(&hours, 1, maxDateText)
	if sign == 0 || n == 0 || strict && n != 2 && n != 4 {
		return false
	}
	for ; n > 4; n -= 2 {
		hours /= 100
	}
	switch {
	case n > 2:
		hours, minutes = hours/100, hours%100
	case ahead.take(':'):
		if ahead.digits(&minutes, 2, 2) == 0 {
			return false
		}
	case strict:
		return false
	}
	if hours > 23 || minutes > 59 {
		return false
	}
	r.rest, r.offset = ahead.rest, sign*(hours*60+minutes)
	return true
}

// iso reports whether the text has an ISO form, even with fields that are too large.
func (r *dateReader) iso() bool {
	if sign := r.sign(); sign != 0 {
		if r.digits(&r.year, 6, 6) == 0 || sign < 0 && r.year == 0 {
			return false
		}
		r.year *= sign
	} else if r.digits(&r.year, 4, 4) == 0 {
		return false
	}
	if r.take('-') && (r.digits(&r.month, 2, 2) == 0 || r.take('-') && r.digits(&r.day, 2, 2) == 0) || r.month == 0 || r.day == 0 {
		return false
	}
	if r.take('T') {
		if r.digits(&r.hour, 2, 2) == 0 || !r.take(':') || r.digits(&r.minute, 2, 2) == 0 {
			r.month = 0
			return true
		}
		if !r.seconds(2) {
			return false
		}
	}
	return r.rest == "" || r.rest == "Z" || r.zone(true) && r.rest == ""
}

var (
	monthNames = [...]string{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"}
	zoneNames  = [...]struct {
		name  string
		hours int
	}{
		{"z", 0}, {"gmt", 0}, {"utc", 0}, {"ut", 0}, {"wet", 0}, {"west", 1}, {"cet", 1}, {"cest", 2}, {"eet", 2}, {"eest", 3},
		{"est", -5}, {"edt", -4}, {"cst", -6}, {"cdt", -5}, {"mst", -7}, {"mdt", -6}, {"pst", -8}, {"pdt", -7},
	}
)

func (r *dateReader) loose() bool {
	for r.rest = strings.TrimLeft(r.rest, " "); r.rest != ""; r.rest = strings.TrimLeft(r.rest, " ") {
		if r.qualifier() {
			continue
		}
		if !r.token() {
			return false
		}
		r.rest = strings.TrimLeft(r.rest, "-/.,")
	}
	return r.placeSpares()
}

// qualifier takes AM, PM or a zone's name.
func (r *dateReader) qualifier() bool {
	switch {
	case isDigit(r.rest[0]):
		return false
	case r.hasClock && r.takeWord("am"):
		if r.hour == 12 {
			r.hour = 0
		}
		return true
	case r.hasClock && r.takeWord("pm"):
		if r.hour < 12 {
			r.hour += 12
		}
		return true
	}
	for _, zone := range zoneNames {
		if r.takeWord(zone.name) {
			r.offset = zone.hours * 60
			return true
		}
	}
	return false
}

func (r *dateReader) token() bool {
	if r.hasClock && r.zone(false) {
		return true
	}
	var value int
	sign := r.sign()
	switch length := r.digits(&value, 1, maxDateText); {
	case sign != 0 && length > 0:
		r.year, r.hasYear = sign*value, true
		return sign > 0 || value > 0
	case sign != 0:
		return true
	case length > 0:
		return r.number(value, length)
	}
	for i, name := range monthNames {
		if r.takeWord(name) {
			r.month, r.hasMonth = i+1, true
			r.skipTo(" -/(0123456789")
			return true
		}
	}
	if r.take('(') {
		for depth := 1; depth > 0; {
			switch r.skipTo("()"); {
			case r.take('('):
				depth++
			case r.take(')'):
				depth--
			default:
				return false
			}
		}
		return true
	}
	// Unknown words, such as a weekday, may only come first.
	first := r.rest[0] != ')' && !r.hasYear && !r.hasMonth && !r.hasClock && r.spares == 0
	r.skipTo(" -/(")
	return first
}

func (r *dateReader) number(value, length int) bool {
	switch {
	case r.take(':'):
		r.hour, r.hasClock = value, true
		if r.digits(&r.minute, 1, 2) == 0 || !r.seconds(1) {
			return false
		}
		r.zone(false)
	case !r.hasYear && length > 2:
		r.year, r.hasYear = value, true
	case !r.hasYear && (value < 1 || value > 31):
		r.year, r.hasYear = fullYear(value), true
	case r.spares == len(r.spare):
		return false
	default:
		r.spare[r.spares] = value
		r.spares++
	}
	return true
}

func fullYear(year int) int {
	switch {
	case year < 50:
		return year + 2000
	case year < 100:
		return year + 1900
	}
	return year
}

// placeSpares reads the numbers as month, day and year, less those that are known.
func (r *dateReader) placeSpares() bool {
	spare := r.spare[:r.spares]
	if len(spare) == 0 {
		return r.hasYear
	}
	if !r.hasMonth {
		r.month, spare = spare[0], spare[1:]
	}
	if len(spare) > 0 {
		r.day, spare = spare[0], spare[1:]
	}
	if len(spare) > 0 && !r.hasYear {
		r.year, spare = fullYear(spare[0]), spare[1:]
	}
	return len(spare) == 0
}
