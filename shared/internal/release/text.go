package release

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/liop/liop/shared/internal/plan"
	"github.com/liop/liop/shared/internal/prim"
)

const (
	dayMillis = 86_400_000
	// The lengths of the ISO forms that end at the day, and at the millisecond with a Z.
	dayLength, milliLength = 10, 24
)

// textQuantiles orders dates by their time, and other text among its released values.
func (m *measurement) textQuantiles(ctx context.Context) (*answer, error) {
	q, b := m.derive()
	if millis, form, length := dateOf(b, q.Value); millis != nil {
		return m.dateQuantiles(ctx, q, millis, form, length)
	}
	counts, err := m.counts(ctx)
	if err != nil {
		return nil, err
	}
	values, err := m.commonValues(ctx, counts)
	if err != nil {
		return nil, err
	}
	for group, list := range values {
		list = slices.DeleteFunc(list, func(c common) bool { return c.value.Type != prim.Text })
		for i := 1; i < len(list); i++ {
			list[i].count += list[i-1].count
		}
		values[group] = list
	}
	return &answer{keys: counts.keys, caveats: commonText, read: func(_ context.Context, group, place int) (result, error) {
		list := values[group]
		if len(list) == 0 {
			return withheld, nil
		}
		rank := fraction(q.Measure, place, counts.results[group].value.Num) * list[len(list)-1].count
		return result{value: list[slices.IndexFunc(list, func(c common) bool { return c.count >= rank })].value}, nil
	}}, nil
}

// dateOf returns the time of text that is an ISO date or the start of one, or nil.
// The whole date has the length form, and the text is its first length bytes.
func dateOf(b *plan.Builder, e *plan.Expr) (millis *plan.Expr, form, length int) {
	constant := func(i int) prim.Value {
		if i < len(e.Args) && e.Args[i].Op == plan.Const {
			return e.Args[i].Value
		}
		return prim.UndefinedValue
	}
	keep := 0
	switch {
	case e.Shape != nil && e.Shape.Date > 0:
		return b.Call("Date.parse", e), e.Shape.Date, e.Shape.Date
	case e.IsCall("date.toISOString"):
		return e.Args[0], milliLength, milliLength
	case e.IsCall("String") && len(e.Args) == 1:
		return dateOf(b, e.Args[0])
	case (e.IsCall("string.slice") || e.IsCall("string.substring") || e.IsCall("string.substr")) && constant(1) == prim.OfNumber(0):
		if end := constant(2).Num; end >= 1 && end < 64 {
			keep = int(end)
		}
	case e.IsCall("string.splitAt") && constant(1) == prim.OfText("T") && constant(2) == prim.OfNumber(0):
		keep = dayLength
	}
	if keep == 0 {
		return nil, 0, 0
	}
	millis, form, length = dateOf(b, e.Args[0])
	return millis, form, min(length, keep)
}

func (m *measurement) dateQuantiles(ctx context.Context, q plan.Query, millis *plan.Expr, form, length int) (*answer, error) {
	b, unit := m.builder(), 1000.0
	if length <= dayLength {
		unit = dayMillis
	}
	q.Value = b.Call("Math.floor", b.Call("/", millis, b.Number(unit)))
	times, err := m.answer(ctx, q)
	if err != nil {
		return nil, err
	}
	layout := "2006-01-02T15:04:05Z"
	if form >= milliLength-1 {
		layout = "2006-01-02T15:04:05.000Z"
	}
	return &answer{keys: times.keys, read: func(ctx context.Context, group, place int) (result, error) {
		r, err := times.read(ctx, group, place)
		if err != nil || math.IsNaN(r.value.Num) {
			return r, err
		}
		text := time.UnixMilli(int64(r.value.Num * unit)).UTC().Format(layout)
		r.value, r.margin = prim.OfText(text[:min(length, len(text))]), r.margin*unit/dayMillis
		return r, nil
	}}, nil
}
