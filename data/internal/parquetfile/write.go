package parquetfile

import (
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"

	"github.com/gradbook/gradbook/data/internal/column"
)

// rowsPerGroup is as in pyarrow.
const rowsPerGroup = 1 << 20

// ordered keeps columns in their order, which a parquet.Group sorts by name.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return o.fields }

// Write writes the columns, compressed with Snappy.
func Write(w io.Writer, columns []*column.View) error {
	root, cells := ordered{Group: parquet.Group{}}, make([]func(row int) parquet.Value, len(columns))
	for i, c := range columns {
		node, cell, err := encoder(c)
		if err != nil {
			return err
		}
		root.Group[c.Name], cells[i] = parquet.Optional(node), cell
		root.fields = append(root.fields, parquet.Group{c.Name: root.Group[c.Name]}.Fields()...)
	}
	file := parquet.NewWriter(w, parquet.NewSchema("table", root), parquet.Compression(&parquet.Snappy), parquet.DictionaryMaxBytes(1<<20))
	values := make([]parquet.Value, 0, 1024)
	for start, n := 0, columns[0].N; start < n; start += rowsPerGroup {
		for i, to := range file.ColumnWriters() {
			for row, end := start, min(start+rowsPerGroup, n); row < end; {
				column.Poll(row)
				for values = values[:0]; row < end && len(values) < cap(values); row++ {
					if columns[i].Missing(row) {
						values = append(values, parquet.NullValue().Level(0, 0, i))
					} else {
						values = append(values, cells[i](row).Level(0, 1, i))
					}
				}
				if _, err := to.WriteRowValues(values); err != nil {
					return err
				}
			}
		}
		if err := file.Flush(); err != nil {
			return err
		}
	}
	return file.Close()
}

// encoder returns a column's type, and how to convert a cell that is not missing. No such
// cell fails to be of its column's kind.
func encoder(c *column.View) (parquet.Node, func(row int) parquet.Value, error) {
	float := func(row int) float64 { x, _ := c.Float(row); return x }
	switch v := c.Values(); {
	case v.Kind == column.Time:
		return timeEncoder(c)
	case v.Kind == column.Text || c.IsIdentifier():
		node := parquet.String()
		if slices.ContainsFunc(v.Words, func(s string) bool { return !utf8.ValidString(s) }) {
			node = parquet.Leaf(parquet.ByteArrayType)
		}
		return parquet.Encoded(node, &parquet.RLEDictionary), func(row int) parquet.Value { return parquet.ByteArrayValue([]byte(c.Text(row))) }, nil
	case v.Kind == column.Bool:
		return parquet.Leaf(parquet.BooleanType), func(row int) parquet.Value { return parquet.BooleanValue(float(row) != 0) }, nil
	case v.Kind == column.Integer:
		return parquet.Int(64), func(row int) parquet.Value { n, _ := c.Int(row); return parquet.Int64Value(n) }, nil
	case v.Kind == column.Float && v.Single:
		return parquet.Leaf(parquet.FloatType), func(row int) parquet.Value { return parquet.FloatValue(float32(float(row))) }, nil
	}
	return parquet.Leaf(parquet.DoubleType), func(row int) parquet.Value { return parquet.DoubleValue(float(row)) }, nil
}

func timeEncoder(c *column.View) (parquet.Node, func(row int) parquet.Value, error) {
	v := c.Values()
	if v.Days {
		return parquet.Date(), func(row int) parquet.Value { return parquet.Int32Value(int32(c.Time(row).Unix() / secondsPerDay)) }, nil
	}
	unit, count, undo := parquet.Microsecond, time.Time.UnixMicro, time.UnixMicro
	if slices.ContainsFunc(v.Nanos, func(n int32) bool { return n%1000 != 0 }) {
		unit, count, undo = parquet.Nanosecond, time.Time.UnixNano, func(n int64) time.Time { return time.Unix(0, n) }
	}
	for row := range c.N {
		if t := c.Time(row); !c.Missing(row) && !undo(count(t)).Equal(t) {
			return nil, nil, c.Error(row, "is too far off for a Parquet timestamp of the column's precision")
		}
	}
	return parquet.TimestampAdjusted(unit, v.Zone != nil), func(row int) parquet.Value { return parquet.Int64Value(count(c.Time(row))) }, nil
}
