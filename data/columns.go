package data

import (
	"fmt"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/tensor"
)

type view = column.View

// Strings returns a column as text. That of a CSV file is as it was written, without quotes
// and surrounding space.
func (t *Table) Strings(column string) []string {
	v := t.column("Strings", column)
	return lend("Strings", v, func() []string {
		return cells(t, "Strings", []*view{v}, func(v *view, row int) (string, error) { return v.Text(row), nil })
	})
}

// Float64s returns a column of numbers. A missing value is NaN, true is 1, and other
// text panics with its line.
func (t *Table) Float64s(column string) []float64 {
	v := t.column("Float64s", column)
	return lend("Float64s", v, func() []float64 { return cells(t, "Float64s", parsed(v), (*view).Float) })
}

// Ints returns a column of whole numbers, exactly. A missing value, a fraction or text
// panics with its line.
func (t *Table) Ints(column string) []int {
	v := t.column("Ints", column)
	return lend("Ints", v, func() []int {
		return cells(t, "Ints", parsed(v), func(v *view, row int) (int, error) {
			n, err := v.Int(row)
			return int(n), err
		})
	})
}

// parsed has columns keep their values, so that none is parsed again. Very many at once are
// the pixels or features of a data set, whose one copy should be the tensor.
func parsed(views ...*view) []*view {
	if len(views) <= 64 {
		for _, v := range views {
			v.Values()
		}
	}
	return views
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
	columns := parsed(t.views(op, names)...)
	var values any
	switch {
	case dtype == tensor.Float64:
		values = cells(t, op, columns, (*view).Float)
	case dtype.IsFloat():
		values = cells(t, op, columns, func(v *view, row int) (float32, error) {
			x, err := v.Float(row)
			return float32(x), err
		})
	default:
		values = cells(t, op, columns, func(v *view, row int) (int64, error) {
			n, err := v.Int(row)
			if dtype == tensor.Bool && uint64(n) > 1 || dtype == tensor.Uint8 && uint64(n) > 255 || dtype == tensor.Int32 && n != int64(int32(n)) {
				err = v.Error(row, "does not fit in "+dtype.String())
			}
			return n, err
		})
	}
	return tensor.Scoped(func() *tensor.Tensor { return tensor.Of(values).As(dtype).Reshape(t.Len(), len(columns)) })
}

// cells reads the given columns, row by row.
func cells[T any](t *Table, op string, columns []*view, read func(v *view, row int) (T, error)) []T {
	values := make([]T, 0, t.n*len(columns))
	for row := range t.n {
		column.Poll(row)
		for _, v := range columns {
			x, err := read(v, row)
			if err != nil {
				fail(op, tensor.ErrDType, "%v", err)
			}
			values = append(values, x)
		}
	}
	return values
}

// Categories numbers the distinct texts of a column. It returns each row's number, as
// Int64 [rows], and the text of each number, sorted. An empty cell or NA is a category like
// any other; [Table.DropMissing] leaves out such rows.
//
// The numbers come from the whole column as it was read or added, so they agree between the
// parts of a [Table.Split]. They do not agree with those of another file or another column:
// number that one with [Table.Codes].
func (t *Table) Categories(column string) (codes *tensor.Tensor, names []string) {
	return t.categories("Categories", column)
}

// Codes returns the index in names of each row's text, as Int64 [rows]. It gives a test file,
// or a column of predictions, the numbering that [Table.Categories] gave the training labels.
// A text that is not among the names panics with its line.
//
//	y, names := train.Categories("species")
//	yTest := test.Codes("species", names)
func (t *Table) Codes(column string, names []string) *tensor.Tensor {
	codeOf := make(map[string]int64, len(names))
	for i, name := range names {
		if codeOf[name] = int64(i); len(codeOf) <= i {
			misuse("Codes", "%q is among the names twice", name)
		}
	}
	return tensor.Of(cells(t, "Codes", []*view{t.column("Codes", column)}, func(v *view, row int) (int64, error) {
		code, ok := codeOf[v.Text(row)]
		if !ok {
			list := grid.Clean(fmt.Sprintf("%q", names[:min(len(names), 20)]), 300)
			misuse("Codes", "%v", v.Error(row, "is not among the names "+list+"; append it to them, or leave such rows out with Filter"))
		}
		return code, nil
	}))
}

// OneHot returns a column's [Table.Categories] as Float32 [rows categories].
func (t *Table) OneHot(column string) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		codes, names := t.categories("OneHot", column)
		return codes.OneHot(len(names)).As(tensor.Float32)
	})
}

func (t *Table) categories(op, column string) (*tensor.Tensor, []string) {
	at := t.find(op, column)[0]
	codes, names := t.view(at).Categories(t.fields[at].padded)
	return tensor.Of(codes), names
}
