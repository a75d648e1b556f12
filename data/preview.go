package data

import (
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/show/grid"
)

// String returns a preview: the size, each column's kind, and the first and last rows.
func (t *Table) String() string { return t.preview(10).Text() }

// HTML returns the preview as an HTML table, which is how a notebook shows it.
func (t *Table) HTML() string { return t.preview(24).HTML() }

func (t *Table) preview(maxColumns int) grid.Grid {
	g := grid.Grid{
		Title:  grid.Plural(t.n, "row") + " × " + grid.Plural(len(t.fields), "column"),
		Header: [][]string{{""}, {""}}, Left: []bool{false}, Stub: true, Notes: t.Notes(),
	}
	columns := grid.Elide(len(t.fields), maxColumns, maxColumns/2)
	for _, c := range columns {
		name, kind, left := grid.Dots, "", false
		if c >= 0 {
			f := t.fields[c]
			name, kind, left = f.name, f.cells.Kind().String(), f.cells.Kind() >= column.Time
		}
		g.Header[0], g.Header[1], g.Left = append(g.Header[0], name), append(g.Header[1], kind), append(g.Left, left)
	}
	for _, r := range grid.Elide(t.n, 20, 5) {
		row := slices.Repeat([]string{grid.Dots}, 1+len(columns))
		for i, c := range columns {
			if r >= 0 && c >= 0 {
				row[1+i] = t.view(c).Text(r)
			}
		}
		if r >= 0 {
			row[0] = fmt.Sprint(r)
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}
