package data

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/gradbook/gradbook/data/internal/csvfile"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// A Table is the named columns of a CSV file. It keeps each cell as it was written, so
// a column can be read as text, as exact integers or as floats. A Table never changes:
// the methods that choose rows or columns return another, which shares its cells.
//
// A column's name may be given in any letter case, if only one column has it.
type Table struct {
	file    *csvfile.Table
	rows    []int // of the file
	columns []int
}

// ReadCSV reads a table, plain or compressed with gzip, bzip2 or zip. It works out the
// encoding, the separator, the decimal mark and whether there is a header, and passes
// over titles, blank lines and a row of totals. [Table.Notes] and the preview tell what
// it left out. Where a file is ambiguous or damaged, the error names the line.
//
// It takes [Separator], [Decimal], [Header], [NoHeader], [SkipLines], [Missing] and [Encoding].
func ReadCSV(path string, opts ...Option) (*Table, error) {
	s := settle("ReadCSV", opts, "Separator", "Decimal", "Header", "NoHeader", "SkipLines", "Missing", "Encoding")
	s.csv.Limit = tensorfile.HeapLimit() / 4 // the offsets of short cells take more than their text
	file, err := csvfile.Read(path, s.csv)
	if err != nil {
		return nil, err
	}
	return &Table{file, upTo(file.Len()), upTo(len(file.Columns))}, nil
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Len returns the number of rows, without the header.
func (t *Table) Len() int { return len(t.rows) }

// Columns returns the names of the columns. One with no name is called by its place,
// from "0", and a repeated name gets a suffix, as in "a.1".
func (t *Table) Columns() []string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = t.file.Columns[c].Name
	}
	return names
}

// Notes returns what [ReadCSV] assumed about the file, and what it left out.
func (t *Table) Notes() []string {
	if t.file == nil {
		return nil
	}
	return slices.Clone(t.file.Notes)
}

// find returns the file's index of each named column.
func (t *Table) find(op string, names ...string) []int {
	have, found := t.Columns(), make([]int, len(names))
	exact := make(map[string]int, len(have))
	for i, name := range have {
		exact[name] = i
	}
	for i, name := range names {
		at, ok := exact[name]
		if !ok {
			loose := norm.NFC.String(strings.TrimSpace(name))
			like := func(s string) bool { return strings.EqualFold(s, loose) }
			if at = slices.IndexFunc(have, like); at < 0 || slices.ContainsFunc(have[at+1:], like) {
				list := grid.Clean(fmt.Sprintf("%q", have[:min(len(have), 100)]), 600)
				misuse(op, "there is no column %q among %s", name, strings.Join(append([]string{list}, t.Notes()...), "; "))
			}
		}
		found[i] = t.columns[at]
	}
	return found
}

// Select returns the table with only the named columns, in that order.
func (t *Table) Select(columns ...string) *Table {
	return &Table{t.file, t.rows, t.find("Select", columns...)}
}

// Drop returns the table without the named columns.
func (t *Table) Drop(columns ...string) *Table {
	dropped := t.find("Drop", columns...)
	return &Table{t.file, t.rows, slices.DeleteFunc(slices.Clone(t.columns), func(c int) bool { return slices.Contains(dropped, c) })}
}

// Head returns the first n rows, or all if there are fewer.
func (t *Table) Head(n int) *Table {
	if n < 0 {
		misuse("Head", "there cannot be %d rows", n)
	}
	return &Table{t.file, t.rows[:min(n, len(t.rows))], t.columns}
}

// Rows returns the rows with the given indices, in that order. A negative index counts from the end.
func (t *Table) Rows(indices ...int) *Table {
	rows := make([]int, len(indices))
	for i, r := range indices {
		if r < -t.Len() || r >= t.Len() {
			ext.Fail("Rows", tensor.ErrIndex, "row %d is out of range for a table of %s", r, grid.Plural(t.Len(), "row"))
		}
		rows[i] = t.rows[(r+t.Len())%t.Len()]
	}
	return &Table{t.file, rows, t.columns}
}

// Filter returns the rows for whose index keep returns true.
//
//	ages := table.Float64s("age")
//	adults := table.Filter(func(i int) bool { return ages[i] >= 18 })
func (t *Table) Filter(keep func(row int) bool) *Table {
	var rows []int
	for i, r := range t.rows {
		if poll(i); keep(i) {
			rows = append(rows, r)
		}
	}
	return &Table{t.file, rows, t.columns}
}

func poll(row int) {
	if row%256 == 0 {
		task.Current().Poll()
	}
}

// DropMissing returns the rows that have a value in each named column, or in every
// column if none is named.
func (t *Table) DropMissing(columns ...string) *Table {
	checked := t.findOrAll("DropMissing", columns)
	return t.Filter(func(i int) bool {
		return !slices.ContainsFunc(checked, func(c int) bool { return t.file.Missing(t.rows[i], c) })
	})
}

func (t *Table) findOrAll(op string, columns []string) []int {
	if len(columns) == 0 {
		return t.columns
	}
	return t.find(op, columns...)
}

// Split divides the rows at random, and gives the test table the share of them, rounded
// up. It takes [InOrder] and [Generator].
func (t *Table) Split(testShare float64, opts ...Option) (train, test *Table) {
	s, cut := settle("Split", opts, "InOrder", "Generator"), trainRows(t.Len(), testShare)
	order := s.order(t.Len())
	defer order.Release()
	rows := order.Ints()
	return t.Rows(rows[:cut]...), t.Rows(rows[cut:]...)
}

// String returns a preview: the size, each column's kind, and the first and last rows.
func (t *Table) String() string { return t.preview(10).Text() }

// HTML returns the preview as an HTML table, which is how a notebook shows it.
func (t *Table) HTML() string { return t.preview(24).HTML() }

func (t *Table) preview(maxColumns int) grid.Grid {
	g := grid.Grid{
		Title:  grid.Plural(t.Len(), "row") + " × " + grid.Plural(len(t.columns), "column"),
		Header: [][]string{{""}, {""}}, Left: []bool{false}, Stub: true, Notes: t.Notes(),
	}
	columns := grid.Elide(len(t.columns), maxColumns, maxColumns/2)
	for _, c := range columns {
		name, kind, left := grid.Dots, "", false
		if c >= 0 {
			column := t.file.Columns[t.columns[c]]
			name, kind, left = column.Name, column.Kind.String(), column.Kind == csvfile.Text
		}
		g.Header[0], g.Header[1], g.Left = append(g.Header[0], name), append(g.Header[1], kind), append(g.Left, left)
	}
	for _, r := range grid.Elide(t.Len(), 20, 5) {
		row := slices.Repeat([]string{grid.Dots}, 1+len(columns))
		for i, c := range columns {
			if r >= 0 && c >= 0 {
				row[1+i] = t.file.Text(t.rows[r], t.columns[c])
			}
		}
		if r >= 0 {
			row[0] = fmt.Sprint(r)
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}
