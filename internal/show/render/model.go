package render

import (
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/summary"
)

// maxLayers is the most rows of a model's table.
const maxLayers = 80

// modelGrid lists a model's layers. A large model loses its deepest levels first, since
// the rows above those still count their parameters.
func modelGrid(rows []summary.Row) grid.Grid {
	whole := rows[0]
	g := grid.Grid{
		Title:  whole.Layer + ": " + grid.Plural(int(whole.Params+whole.Frozen), "parameter"),
		Header: [][]string{{"name", "layer", "trained"}},
		Left:   []bool{true, true, false, false, false},
	}
	if whole.Frozen > 0 {
		g.Title += ", " + grid.Count(whole.Frozen) + " of them frozen"
		g.Header[0] = append(g.Header[0], "frozen")
	}
	if whole.Buffers > 0 {
		g.Title += ", and " + grid.Plural(int(whole.Buffers), "value") + " in buffers"
		g.Header[0] = append(g.Header[0], "buffers")
	}
	if unmade := slices.DeleteFunc(slices.Clone(rows), func(r summary.Row) bool { return !r.Nil }); len(unmade) > 0 {
		g.Title += "; " + grid.Plural(len(unmade), "nil layer")
	}
	if len(rows) > 1 {
		rows = rows[1:]
	}
	for len(rows) > maxLayers {
		deepest := slices.MaxFunc(rows, func(a, b summary.Row) int { return a.Depth - b.Depth }).Depth
		if deepest <= 2 {
			break
		}
		rows = slices.DeleteFunc(rows, func(r summary.Row) bool { return r.Depth == deepest })
		g.Notes = []string{"the innermost layers are left out; show a part of the model to see them"}
	}
	count := func(n int64) string {
		if n == 0 {
			return ""
		}
		return grid.Count(n)
	}
	for _, i := range grid.Elide(len(rows), maxLayers, maxLayers/4) {
		cells := []string{grid.Dots, "", "", "", ""}
		if i >= 0 {
			r := rows[i]
			cells = []string{strings.Repeat("  ", max(0, r.Depth-1)) + r.Name, r.Layer, count(r.Params), count(r.Frozen), count(r.Buffers)}
		}
		if whole.Frozen == 0 {
			cells = slices.Delete(cells, 3, 4)
		}
		g.Rows = append(g.Rows, cells[:len(g.Header[0])])
	}
	return g
}
