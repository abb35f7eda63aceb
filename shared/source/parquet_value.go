package source

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/liop/liop/shared/table"
)

const (
	maxExact      = 1<<53 - 1 // the largest whole number that a float64 tells from its neighbours
	maxScale      = 308       // beyond which a float64 holds no power of ten
	secondsPerDay = 24 * 60 * 60
	julianEpoch   = 2440588 // the Julian day of 1970-01-01
	clockLayout   = "15:04:05.999999999"
	localLayout   = time.DateOnly + "T" + clockLayout
)

func annotation(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// converter returns a function that adds one value of a type to out.
func (a *assembler) converter(t parquet.Type, out *table.ColumnBuilder) func(parquet.Value) {
	var buffer []byte
	addTime := func(at time.Time, layout string) {
		buffer = at.UTC().AppendFormat(buffer[:0], layout)
		out.TextBytes(buffer)
	}
	switch logical := annotation(t).(type) {
	case *format.StringType:
		return func(v parquet.Value) { out.TextBytes(v.ByteArray()) }
	case *format.NullType:
		return func(parquet.Value) { out.Null() }
	case *format.DateType:
		return func(v parquet.Value) { addTime(time.Unix(whole(v)*secondsPerDay, 0), time.DateOnly) }
	case *format.TimeType:
		return func(v parquet.Value) { addTime(sinceEpoch(whole(v), logical.Unit), clockLayout) }
	case *format.TimestampType:
		layout := localLayout
		if logical.IsAdjustedToUTC {
			layout = time.RFC3339Nano
		}
		return func(v parquet.Value) { addTime(sinceEpoch(whole(v), logical.Unit), layout) }
	case *format.DecimalType:
		if logical.Scale < 0 || logical.Scale > maxScale {
			a.err = damaged("Parquet", "a decimal's scale is out of range")
		}
		return func(v parquet.Value) { addDecimal(out, v, int(logical.Scale)) }
	case *format.UUIDType:
		return func(v parquet.Value) {
			b := v.ByteArray()
			out.Text(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
		}
	case *format.Float16Type:
		a.err = errors.New("holds 16-bit floats; export it as FLOAT or DOUBLE")
	case *format.IntType:
		if !logical.IsSigned {
			return func(v parquet.Value) { addUnsigned(out, v) }
		}
	}
	return func(v parquet.Value) {
		switch v.Kind() {
		case parquet.Boolean:
			out.Bool(v.Boolean())
		case parquet.Int32, parquet.Int64:
			addWhole(out, whole(v))
		case parquet.Int96: // the timestamps of Spark and Hive
			parts := v.Int96()
			addTime(time.Unix((int64(parts[2])-julianEpoch)*secondsPerDay, int64(parts[1])<<32|int64(parts[0])), time.RFC3339Nano)
		case parquet.Float: // by its shortest decimal, so that 0.1 is not 0.10000000149
			number, _ := strconv.ParseFloat(strconv.FormatFloat(float64(v.Float()), 'g', -1, 32), 64)
			out.Number(number)
		case parquet.Double:
			out.Number(v.Double())
		default:
			if bytes := v.ByteArray(); utf8.Valid(bytes) {
				out.TextBytes(bytes)
			} else {
				out.Text(hex.EncodeToString(bytes))
			}
		}
	}
}

func whole(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func sinceEpoch(count int64, unit format.TimeUnit) time.Time {
	tick := int64(unit.Value.Duration())
	perSecond := int64(time.Second) / tick
	return time.Unix(count/perSecond, count%perSecond*tick)
}

// addDigits adds a whole number that is too long for a float64, which makes its column text.
func addDigits(out *table.ColumnBuilder, digits string) {
	out.KeepText()
	out.Text(digits)
}

func addWhole(out *table.ColumnBuilder, n int64) {
	if n < -maxExact || n > maxExact {
		addDigits(out, strconv.FormatInt(n, 10))
	} else {
		out.Number(float64(n))
	}
}

func addUnsigned(out *table.ColumnBuilder, v parquet.Value) {
	switch {
	case v.Kind() == parquet.Int32:
		out.Number(float64(v.Uint32()))
	case v.Uint64() > maxExact:
		addDigits(out, strconv.FormatUint(v.Uint64(), 10))
	default:
		out.Number(float64(v.Uint64()))
	}
}

func addDecimal(out *table.ColumnBuilder, v parquet.Value, scale int) {
	var n big.Int
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		n.SetInt64(whole(v))
	} else if bytes := v.ByteArray(); n.SetBytes(bytes).BitLen() == 8*len(bytes) && len(bytes) > 0 { // negative, in two's complement
		n.Sub(&n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	switch {
	case n.BitLen() <= 53 && scale <= 22: // both are exact, so the quotient is rounded once
		out.Number(float64(n.Int64()) / math.Pow10(scale))
	case scale == 0:
		addDigits(out, n.String())
	default:
		number, _ := strconv.ParseFloat(n.String()+"e-"+strconv.Itoa(scale), 64)
		out.Number(number)
	}
}
