package parquetfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/gradbook/gradbook/data/internal/column"
)

// values reads a column as the kind that fits its type.
func (r *reader) values(c *parquet.Column) (column.Values, error) {
	var logical format.LogicalTypeValue
	if t := c.Type().LogicalType(); t != nil {
		logical = t.Value
	} else if r.halves[c.Index()] {
		logical = &format.Float16Type{}
	}
	switch t := logical.(type) {
	case *format.NullType:
		return column.Values{}, nil
	case *format.DateType:
		v, err := r.ints(c, column.Time, func(v parquet.Value) int64 { return int64(v.Int32()) * secondsPerDay })
		v.Days = true
		return v, err
	case *format.TimestampType:
		return r.timestamps(c, t)
	case *format.TimeType:
		unit := unitOf(t.Unit)
		return r.texts(c, func(v parquet.Value) string {
			return time.Unix(0, whole(v)*int64(unit)).UTC().Format("15:04:05.999999999")
		})
	case *format.DecimalType:
		return r.decimals(c, t)
	case *format.Float16Type:
		return r.floats(c, true, func(v parquet.Value) float64 { return half(binary.LittleEndian.Uint16(v.ByteArray())) })
	case *format.UUIDType:
		return r.texts(c, func(v parquet.Value) string {
			b := v.ByteArray()
			return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		})
	case *format.IntType:
		if !t.IsSigned {
			return r.unsigned(c)
		}
	}
	switch c.Type().Kind() {
	case parquet.Boolean:
		return r.ints(c, column.Bool, func(v parquet.Value) int64 { return int64(v.Byte()) })
	case parquet.Int32, parquet.Int64:
		return r.ints(c, column.Integer, whole)
	case parquet.Int96:
		return r.sparkTimestamps(c)
	case parquet.Float:
		return r.floats(c, true, func(v parquet.Value) float64 { return float64(v.Float()) })
	case parquet.Double:
		return r.floats(c, false, parquet.Value.Double)
	}
	return r.texts(c, func(v parquet.Value) string { return string(v.ByteArray()) })
}

const secondsPerDay = 24 * 60 * 60

func whole(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func (r *reader) ints(c *parquet.Column, kind column.Kind, convert func(parquet.Value) int64) (column.Values, error) {
	ints, absent, err := collect(r, c, 0, convert)
	return column.Values{Kind: kind, Ints: ints, Absent: absent}, err
}

func (r *reader) floats(c *parquet.Column, single bool, convert func(parquet.Value) float64) (column.Values, error) {
	floats, _, err := collect(r, c, math.NaN(), convert)
	return column.Values{Kind: column.Float, Floats: floats, Single: single}, err
}

func (r *reader) texts(c *parquet.Column, convert func(parquet.Value) string) (column.Values, error) {
	var words []string
	codes, _, err := collect(r, c, -1, func(v parquet.Value) int32 {
		word := convert(v)
		r.room.Add(-16 - int64(len(word)))
		words = append(words, word)
		return int32(len(words) - 1)
	})
	return column.Values{Kind: column.Text, Words: words, Codes: codes}, err
}

// unsigned gives text if some value is too large for an int64, so that no digit is lost.
func (r *reader) unsigned(c *parquet.Column) (column.Values, error) {
	if c.Type().Kind() == parquet.Int32 {
		return r.ints(c, column.Integer, func(v parquet.Value) int64 { return int64(v.Uint32()) })
	}
	v, err := r.ints(c, column.Integer, whole)
	if slices.ContainsFunc(v.Ints, func(n int64) bool { return n < 0 }) {
		return r.texts(c, func(v parquet.Value) string { return strconv.FormatUint(v.Uint64(), 10) })
	}
	return v, err
}

// decimals gives whole numbers exactly, since databases export their keys so, and others as
// the nearest float.
func (r *reader) decimals(c *parquet.Column, t *format.DecimalType) (column.Values, error) {
	digits := func(v parquet.Value) *big.Int {
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			return big.NewInt(whole(v))
		}
		b := v.ByteArray()
		n := new(big.Int).SetBytes(b)
		if len(b) > 0 && b[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
		}
		return n
	}
	if t.Scale != 0 {
		exponent := fmt.Sprint("e", -t.Scale)
		return r.floats(c, false, func(v parquet.Value) float64 {
			x, _ := strconv.ParseFloat(digits(v).String()+exponent, 64)
			return x
		})
	}
	fit := true
	v, err := r.ints(c, column.Integer, func(v parquet.Value) int64 {
		n := digits(v)
		fit = fit && n.IsInt64()
		return n.Int64()
	})
	if !fit {
		return r.texts(c, func(v parquet.Value) string { return digits(v).String() })
	}
	return v, err
}

func half(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

func unitOf(u format.TimeUnit) time.Duration {
	switch u.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	}
	return time.Nanosecond
}

func (r *reader) timestamps(c *parquet.Column, t *format.TimestampType) (column.Values, error) {
	v, err := r.ints(c, column.Time, whole)
	unit := unitOf(t.Unit)
	perSecond := int64(time.Second / unit)
	for row, n := range v.Ints {
		v.SetTime(row, time.Unix(n/perSecond, n%perSecond*int64(unit)))
	}
	if t.IsAdjustedToUTC {
		v.Zone = time.UTC
	}
	return v, err
}

// sparkTimestamps reads INT96: the nanoseconds of the day, and the Julian day.
func (r *reader) sparkTimestamps(c *parquet.Column) (column.Values, error) {
	const epoch = 2440588
	times, absent, err := collect(r, c, time.Unix(0, 0), func(v parquet.Value) time.Time {
		words := v.Int96()
		return time.Unix((int64(words[2])-epoch)*secondsPerDay, int64(words[1])<<32|int64(words[0]))
	})
	v := column.Values{Kind: column.Time, Ints: make([]int64, len(times)), Absent: absent}
	for row, t := range times {
		v.SetTime(row, t)
	}
	return v, err
}
