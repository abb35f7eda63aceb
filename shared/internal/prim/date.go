package prim

import (
	"fmt"
	"math"
	"time"
)

const (
	msPerMinute = 60_000
	msPerHour   = 60 * msPerMinute
	msPerDay    = 24 * msPerHour
	maxTime     = 1e8 * msPerDay
)

func clipTime(ms float64) float64 {
	if math.Abs(ms) <= maxTime {
		return float64(int64(ms))
	}
	return math.NaN()
}

// dateMethod defines a method on milliseconds, which has that value for an invalid date.
func dateMethod(name string, cost int, result Type, invalid Value, f func(time.Time) Value) {
	define("date."+name, cost, 0, on(Number, result|invalid.Type), func(a []Value) Value {
		switch ms := arg(a, 0); {
		case ms.Type != Number:
			return UndefinedValue
		case math.Abs(ms.Num) <= maxTime:
			return f(time.UnixMilli(int64(ms.Num)).UTC())
		}
		return invalid
	})
}

func init() {
	nan := OfNumber(math.NaN())
	for name, get := range map[string]func(time.Time) int{
		"FullYear": time.Time.Year, "Date": time.Time.Day, "Hours": time.Time.Hour, "Minutes": time.Time.Minute, "Seconds": time.Time.Second,
		"Month":        func(t time.Time) int { return int(t.Month()) - 1 },
		"Day":          func(t time.Time) int { return int(t.Weekday()) },
		"Milliseconds": func(t time.Time) int { return t.Nanosecond() / 1e6 },
	} {
		for _, prefix := range []string{"get", "getUTC"} {
			dateMethod(prefix+name, 20, Number, nan, func(t time.Time) Value { return ofInt(get(t)) })
		}
	}
	for _, name := range []string{"getTime", "valueOf"} {
		dateMethod(name, 12, Number, nan, func(t time.Time) Value { return OfNumber(float64(t.UnixMilli())) })
	}
	dateMethod("getYear", 20, Number, nan, func(t time.Time) Value { return ofInt(t.Year() - 1900) })
	dateMethod("getTimezoneOffset", 12, Number, nan, func(time.Time) Value { return ofInt(0) })
	dateMethod("toISOString", 250, Text, UndefinedValue, toISOString)
	dateMethod("toJSON", 250, Text, NullValue, toISOString)
	for name, layout := range map[string]string{
		"toString": "Mon Jan 02 2006 15:04:05 GMT-0700", "toDateString": "Mon Jan 02 2006",
		"toTimeString": "15:04:05 GMT-0700", "toUTCString": "Mon, 02 Jan 2006 15:04:05 GMT",
	} {
		dateMethod(name, 250, Text, OfText("Invalid Date"), func(t time.Time) Value { return OfText(t.Format(layout)) })
	}
	define("Date.parse", 60, 2, always(Number), func(a []Value) Value { return OfNumber(parseDate(text(a, 0))) })
	define("date.from", 60, 2, always(Number), func(a []Value) Value {
		if arg(a, 0).Type == Text {
			return OfNumber(parseDate(a[0].Str))
		}
		return OfNumber(clipTime(number(a, 0)))
	})
	define("Date.UTC", 60, 2, always(Number), dateUTC)
}

func toISOString(t time.Time) Value {
	if year := t.Year(); year < 0 || year > 9999 {
		return OfText(fmt.Sprintf("%+07d", year) + t.Format("-01-02T15:04:05.000Z"))
	}
	return OfText(t.Format("2006-01-02T15:04:05.000Z"))
}

func dateUTC(a []Value) Value {
	parts := [...]float64{math.NaN(), 0, 1, 0, 0, 0, 0}
	for i := range min(len(a), len(parts)) {
		parts[i] = math.Trunc(number(a, i))
	}
	if parts[0] >= 0 && parts[0] < 100 {
		parts[0] += 1900
	}
	year := parts[0] + math.Floor(parts[1]/12)
	if !(year >= minYear && year <= maxYear) {
		return OfNumber(math.NaN())
	}
	month := (int(remainder(parts[1], 12)) + 12) % 12
	days := float64(daysTo(int(year), month+1)) + parts[2] - 1
	// The conversions forbid fused operations, which would round differently.
	clock := float64(parts[3]*msPerHour) + float64(parts[4]*msPerMinute) + float64(parts[5]*1000) + parts[6]
	return OfNumber(clipTime(float64(days*msPerDay) + clock))
}

// The years that a Date can hold.
const minYear, maxYear = -271821, 275760

// daysTo counts the days from 1970 to the start of a month, from 1.
func daysTo(year, month int) int64 {
	return time.Date(year, time.Month(month), 1, 0, 0, 0, 0, time.UTC).Unix() / (msPerDay / 1000)
}
