package data

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gradbook/gradbook/data/internal/csvfile"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/tensor"
)

// Strings returns a column as it was written, without quotes and surrounding space.
func (t *Table) Strings(column string) []string {
	return cells(t, "Strings", t.find("Strings", column), func(row, c int) (string, error) { return t.file.Text(row, c), nil })
}

// Float64s returns a column of numbers. A missing value is NaN, true is 1, and other
// text panics with its line.
func (t *Table) Float64s(column string) []float64 {
	return cells(t, "Float64s", t.find("Float64s", column), t.file.Float)
}

// Ints returns a column of whole numbers, exactly. A missing value, a fraction or text
// panics with its line.
func (t *Table) Ints(column string) []int {
	return cells(t, "Ints", t.find("Ints", column), func(row, c int) (int, error) {
		n, err := t.file.Int(row, c)
		return int(n), err
	})
}

// Tensor returns the named columns, or all if none is named, as Float32 [rows columns].
// A missing value is NaN, true is 1, and other text panics with its line.
func (t *Table) Tensor(columns ...string) *tensor.Tensor {
	return t.tensor("Tensor", tensor.Float32, columns)
}

// TensorAs is [Table.Tensor] in another dtype. Float64 and Int64 lose no digit. A value
// that an integer dtype cannot hold exactly panics with its line.
func (t *Table) TensorAs(dtype tensor.DType, columns ...string) *tensor.Tensor {
	return t.tensor("TensorAs", dtype, columns)
}

func (t *Table) tensor(op string, dtype tensor.DType, names []string) *tensor.Tensor {
	columns := t.findOrAll(op, names)
	var values any
	switch {
	case dtype == tensor.Float64:
		values = cells(t, op, columns, t.file.Float)
	case dtype.IsFloat():
		values = cells(t, op, columns, func(row, c int) (float32, error) {
			v, err := t.file.Float(row, c)
			return float32(v), err
		})
	default:
		values = cells(t, op, columns, func(row, c int) (int64, error) {
			n, err := t.file.Int(row, c)
			if dtype == tensor.Bool && uint64(n) > 1 || dtype == tensor.Uint8 && uint64(n) > 255 || dtype == tensor.Int32 && n != int64(int32(n)) {
				err = t.file.CellError(row, c, "does not fit in "+dtype.String())
			}
			return n, err
		})
	}
	return tensor.Scoped(func() *tensor.Tensor { return tensor.Of(values).As(dtype).Reshape(t.Len(), len(columns)) })
}

// cells reads the given columns of the file, row by row.
func cells[T any](t *Table, op string, columns []int, read func(row, column int) (T, error)) []T {
	values := make([]T, 0, t.Len()*len(columns))
	for i, row := range t.rows {
		poll(i)
		for _, c := range columns {
			v, err := read(row, c)
			if err != nil {
				ext.Fail(op, tensor.ErrDType, "%v", err)
			}
			values = append(values, v)
		}
	}
	return values
}

// Categories numbers the distinct texts of a column. It returns each row's number, as
// Int64 [rows], and the text of each number, sorted. The numbers come from the whole
// file, so they agree between the parts of a [Table.Split]. An empty cell or NA is a
// category like any other; [Table.DropMissing] leaves out such rows.
func (t *Table) Categories(column string) (codes *tensor.Tensor, names []string) {
	return t.categories("Categories", column)
}

// OneHot returns a column's [Table.Categories] as Float32 [rows categories].
func (t *Table) OneHot(column string) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		codes, names := t.categories("OneHot", column)
		return codes.OneHot(len(names)).As(tensor.Float32)
	})
}

func (t *Table) categories(op, column string) (*tensor.Tensor, []string) {
	c := t.find(op, column)[0]
	numeric := t.file.Columns[c].Kind != csvfile.Text
	values := map[string]float64{} // so that 9 comes before 10
	for row := range t.file.Len() {
		poll(row)
		var v float64
		if numeric {
			v, _ = t.file.Float(row, c) // no cell of a numeric column fails
		}
		values[t.file.Text(row, c)] = v
	}
	names := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
		return cmp.Or(cmp.Compare(values[a], values[b]), cmp.Compare(a, b))
	})
	code := make(map[string]int64, len(names))
	for i, name := range names {
		code[name] = int64(i)
	}
	return tensor.Of(cells(t, op, []int{c}, func(row, c int) (int64, error) { return code[t.file.Text(row, c)], nil })), names
}
