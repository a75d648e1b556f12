package data

import (
	"slices"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// A Table is named columns of numbers, truth values, dates or text, any of whose cells
// may be missing. One from a CSV file also keeps each cell as it was written. A Table never
// changes: the methods that choose rows or columns return another, which shares its cells.
//
// A column's name may be given in any letter case, if only one column has it.
type Table struct {
	schema
	// rows holds, for each table that gave this one columns, which of its rows these are.
	// nil stands for the first n.
	rows  [][]int32
	n     int
	notes []string
}

func newTable(t *column.Table) *Table {
	fields := make([]field, len(t.Names))
	for i, name := range column.UniqueNames(t.Names) {
		fields[i] = field{name: name, cells: t.Columns[i]}
	}
	return &Table{schemaOf(fields), [][]int32{nil}, t.Rows, t.Notes}
}

// withFields returns the same rows with other columns.
func (t *Table) withFields(fields []field) *Table {
	return &Table{schemaOf(fields), t.rows, t.n, t.notes}
}

// take returns the given rows, of which -1 has no values. It keeps the slice.
func (t *Table) take(chosen []int32) *Table {
	rows := make([][]int32, len(t.rows))
	if chosen == nil {
		chosen = []int32{}
	}
	for origin, from := range t.rows {
		if rows[origin] = chosen; from == nil {
			continue
		}
		rows[origin] = make([]int32, len(chosen))
		for i, r := range chosen {
			if r >= 0 {
				r = from[r]
			}
			rows[origin][i] = r
		}
	}
	return &Table{t.schema, rows, len(chosen), t.notes}
}

// Len returns the number of rows, without the header.
func (t *Table) Len() int { return t.n }

// Columns returns the names of the columns. One with no name is called by its place,
// from "0", and a repeated name gets a suffix, as in "a.1".
func (t *Table) Columns() []string {
	names := make([]string, len(t.fields))
	for i, f := range t.fields {
		names[i] = f.name
	}
	return names
}

// Notes returns what was assumed and what was left out in making the table.
func (t *Table) Notes() []string { return slices.Clone(t.notes) }

// Select returns the table with only the named columns, in that order.
func (t *Table) Select(columns ...string) *Table {
	fields := make([]field, len(columns))
	for i, at := range t.find("Select", columns...) {
		fields[i] = t.fields[at]
	}
	return t.withFields(fields)
}

// Drop returns the table without the named columns.
func (t *Table) Drop(columns ...string) *Table {
	dropped := make(map[string]bool, len(columns))
	for _, at := range t.find("Drop", columns...) {
		dropped[t.fields[at].name] = true
	}
	return t.withFields(slices.DeleteFunc(slices.Clone(t.fields), func(f field) bool { return dropped[f.name] }))
}

// Head returns the first n rows, or all if there are fewer.
func (t *Table) Head(n int) *Table {
	if n < 0 {
		misuse("Head", "there cannot be %d rows", n)
	}
	return &Table{t.schema, t.rows, min(n, t.n), t.notes}
}

// Rows returns the rows with the given indices, in that order. A negative index counts from the end.
func (t *Table) Rows(indices ...int) *Table {
	rows := make([]int32, len(indices))
	for i, r := range indices {
		if r < -t.n || r >= t.n {
			fail("Rows", tensor.ErrIndex, "row %d is out of range for a table of %s", r, grid.Plural(t.n, "row"))
		}
		rows[i] = int32((r + t.n) % t.n)
	}
	return t.take(rows)
}

// Filter returns the rows for whose index keep returns true.
//
//	adults := table.Filter(func(i int) bool { return table.Float64s("age")[i] >= 18 })
//
// The calls of keep share one slice of each column that they ask for.
func (t *Table) Filter(keep func(row int) bool) *Table {
	var rows []int32
	lending(func(l *lender) {
		goroutine := task.Current()
		for l.row = range t.n {
			if goroutine.Poll(); keep(l.row) {
				rows = append(rows, int32(l.row))
			}
		}
	})
	return t.take(rows)
}

// DropMissing returns the rows that have a value in each named column, or in every
// column if none is named.
func (t *Table) DropMissing(columns ...string) *Table {
	checked := t.views("DropMissing", columns)
	return t.Filter(func(i int) bool {
		return !slices.ContainsFunc(checked, func(v *column.View) bool { return v.Missing(i) })
	})
}

// Split divides the rows at random, and gives the test table the share of them, rounded
// up. It takes [InOrder] and [Generator].
func (t *Table) Split(testShare float64, opts ...Option) (train, test *Table) {
	s, cut := settle("Split", opts, "InOrder", "Generator"), trainRows(t.n, testShare)
	order := s.order(t.n)
	defer order.Release()
	rows := order.Ints()
	return t.Rows(rows[:cut]...), t.Rows(rows[cut:]...)
}
