package data

import (
	"reflect"
	"slices"
	"time"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/tensor"
)

// TableOf returns a table of a slice of structs, or of pointers to them, with a column for
// each field, exported or not. A field holds a number, a bool, a string, a time.Time, a
// tensor of one element, or a pointer to one of these that is nil for a missing value.
// The fields of a struct within give columns such as "Size.Width".
func TableOf(rows any) *Table {
	all := reflect.ValueOf(rows)
	if all.Kind() != reflect.Slice {
		misuse("TableOf", "it takes a slice of structs, not %T", rows)
	}
	record := all.Type().Elem()
	if record.Kind() == reflect.Pointer {
		record = record.Elem()
	}
	if record.Kind() != reflect.Struct || record == reflect.TypeFor[time.Time]() {
		misuse("TableOf", "it takes a slice of structs, not %T; for a slice of values, use new(data.Table).With(name, values)", rows)
	}
	t := &column.Table{Rows: all.Len()}
	for _, f := range column.Fields(record) {
		t.Names = append(t.Names, f.Name)
		t.Columns = append(t.Columns, build("TableOf", f.Name, all.Len(), func(row int) reflect.Value {
			v := reflect.Indirect(all.Index(row))
			if !v.IsValid() {
				misuse("TableOf", "row %d is nil", row)
			}
			return f.In(v)
		}))
	}
	return newTable(t)
}

func build(op, name string, n int, cell func(row int) reflect.Value) *column.Column {
	if n > column.MaxRows {
		misuse(op, "a table may have %d rows, not %d", column.MaxRows, n)
	}
	var b column.Builder
	for row := range n {
		column.Poll(row)
		if err := b.Add(cell(row)); err != nil {
			fail(op, tensor.ErrDType, "row %d, column %q: %v", row, name, err)
		}
	}
	return b.Column()
}

// With returns the table with one more column, or with new values in the column of that
// name. The values are a slice of what [TableOf] takes in a field, or a tensor of shape
// [rows] or [rows 1]. They are copied. The zero Table takes any number of rows.
func (t *Table) With(column string, values any) *Table {
	all := sliceOf(values)
	if len(t.fields) == 0 && t.n == 0 {
		t = &Table{n: all.Len()}
	}
	if all.Len() != t.n {
		fail("With", tensor.ErrShape, "column %q has %s, and the table has %s", column, grid.Plural(all.Len(), "value"), grid.Plural(t.n, "row"))
	}
	return t.with(column, build("With", column, t.n, all.Index))
}

func sliceOf(values any) reflect.Value {
	if x, ok := values.(*tensor.Tensor); ok {
		if x.Rank() != 1 && (x.Rank() != 2 || x.Dim(1) != 1) {
			fail("With", tensor.ErrShape, "a column is a tensor of shape [rows] or [rows 1], not %v", x.Shape())
		}
		return column.Elements(x)
	}
	all := reflect.ValueOf(values)
	if all.Kind() != reflect.Slice && all.Kind() != reflect.Array {
		misuse("With", "the values must be a slice or a tensor, not %T", values)
	}
	return all
}

func (t *Table) with(name string, cells *column.Column) *Table {
	rows, origin := t.rows, slices.IndexFunc(t.rows, func(r []int32) bool { return r == nil })
	if origin < 0 {
		rows, origin = append(slices.Clip(rows), nil), len(rows)
	}
	fields, added := slices.Clone(t.fields), field{name: name, cells: cells, origin: origin}
	if at := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); at >= 0 {
		fields[at] = added
	} else {
		fields = append(fields, added)
	}
	return &Table{schemaOf(fields), rows, t.n, t.notes}
}

// Rename returns the table with another name for one column.
func (t *Table) Rename(column, name string) *Table {
	at, fields := t.find("Rename", column)[0], slices.Clone(t.fields)
	if other, taken := t.exact()[name]; taken && other != at {
		misuse("Rename", "there is a column %q already", name)
	}
	fields[at].name = name
	return t.withFields(fields)
}
