package csvfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/data/internal/textfile"
	"github.com/gradbook/gradbook/internal/show/grid"
)

// keepCells leaves in t.bounds where each cell of the table starts, row by row, and drops
// the records. The empty rows between two offsets belong to the table.
func (t *Table) keepCells(from, to int, o Options) error {
	width, empty := len(t.Columns), t.emptyRows(from, to, o.Skip)
	if len(empty) > 0 && !o.KeepEmpty {
		t.note("left out %s, from line %d; data.KeepEmptyRows reads such rows as missing values", grid.Plural(len(empty), "empty row"), t.lineAt(int(empty[0])))
		empty = nil
	}
	cells := t.bounds[:0] // no record is narrower than the table, so this never overtakes them
	if n := (len(t.rows) + len(empty)) * width; len(empty) > 0 {
		if limit := cmp.Or(o.Limit, textfile.MaxBytes); int64(n) > limit {
			return fmt.Errorf("with its empty rows the table has %d cells, and the limit is %d", n, limit)
		}
		cells = make([]uint32, 0, n)
	}
	addEmpty := func(before uint32) {
		for ; len(empty) > 0 && empty[0] < before; empty = empty[1:] {
			cells = append(cells, slices.Repeat(empty[:1], width)...)
		}
	}
	for i, r := range t.rows {
		column.Poll(i)
		addEmpty(t.bounds[r.first])
		cells = append(cells, t.bounds[r.first:int(r.first)+width]...)
	}
	addEmpty(1<<32 - 1)
	if t.bounds, t.rows, t.blanks = cells, nil, nil; cap(cells) > len(cells)+len(cells)/8 {
		t.bounds = slices.Clone(cells)
	}
	return nil
}

// emptyRows returns where each empty row ends. The blank lines at the end of a file are no
// rows, and nor are those that the user skips.
func (t *Table) emptyRows(from, to int, skip [][2]int) (ends []uint32) {
	if to == len(t.text) {
		to = len(strings.TrimRight(t.text, " \n"))
	}
	line, counted := t.lineAt(0), uint32(0)
	for _, end := range t.blanks {
		line, counted = line+strings.Count(t.text[counted:end], "\n"), end
		if int(end) > from && int(end) <= to && !skipped(skip, line) {
			ends = append(ends, end)
		}
	}
	return ends
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.bounds) / len(t.Columns) }

// Text returns a cell without its quotes and the space around it.
func (t *Table) Text(row, column int) string {
	width := len(t.Columns)
	return t.field(record{first: uint32(row * width), width: int32(width)}, column)
}

// Line returns the line of the file on which a row starts. It takes time in
// proportion to the file's size.
func (t *Table) Line(row int) int { return t.lineAt(int(t.bounds[row*len(t.Columns)])) }

// Table returns the columns, which keep t.
func (t *Table) Table() *column.Table {
	all := &column.Table{Rows: t.Len(), Notes: t.Notes}
	for i, c := range t.Columns {
		all.Names, all.Columns = append(all.Names, c.Name), append(all.Columns, column.Written(t.Len(), c.Kind, source{t, i}))
	}
	return all
}

type source struct {
	table  *Table
	column int
}

func (s source) Text(row int) string            { return s.table.Text(row, s.column) }
func (s source) Missing(row int) bool           { return s.table.Missing(row, s.column) }
func (s source) Float(row int) (float64, error) { return s.table.Float(row, s.column) }
func (s source) Int(row int) (int64, error)     { return s.table.Int(row, s.column) }
func (s source) Line(row int) int               { return s.table.Line(row) }
