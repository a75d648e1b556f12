package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/tensor"
)

func tensorBundle(t *tensor.Tensor) output.Bundle {
	b := output.Text(t.String())
	if !t.Released() && t.Rank() > 0 && t.Len() > 0 {
		tensor.Scope(func() { b.Data["text/html"] = tensorGrid(t.Detach()).HTML() })
	}
	return b
}

func heading(t *tensor.Tensor) string {
	return fmt.Sprintf("%v %v on %s", t.DType(), t.Shape(), t.Device())
}

// briefTensor describes a tensor inside another value, on one line.
func briefTensor(t *tensor.Tensor) string {
	switch {
	case t.Released() || t.Rank() == 0:
		return t.String()
	case t.Rank() == 1 && t.Len() <= 6:
		_, values, _ := strings.Cut(t.String(), "\n")
		return "<" + heading(t) + ": " + strings.Join(strings.Fields(values), " ") + ">"
	}
	return "<" + heading(t) + ">"
}

// tensorGrid has a column for each index of the last axis, and a row for each of all the
// other axes together. It reads only the elements that it shows.
func tensorGrid(t *tensor.Tensor) grid.Grid {
	shape := t.Shape()
	outer, width := shape[:len(shape)-1], shape[len(shape)-1]
	columns := grid.Elide(width, 12, 5)
	g := grid.Grid{Title: heading(t), Header: [][]string{{""}}, Stub: true, Faint: true}
	for _, c := range columns {
		g.Header[0] = append(g.Header[0], indexText(c))
	}
	picked := tensor.Of(slices.DeleteFunc(slices.Clone(columns), func(c int) bool { return c < 0 }))
	var read []*tensor.Tensor
	rows := grid.Elide(t.Len()/width, 16, 4)
	for _, r := range rows {
		g.Rows = append(g.Rows, slices.Repeat([]string{grid.Dots}, 1+len(columns)))
		if r < 0 {
			continue
		}
		index := make([]int, len(outer))
		for axis := len(outer) - 1; axis >= 0; axis-- {
			index[axis], r = r%outer[axis], r/outer[axis]
		}
		g.Rows[len(g.Rows)-1][0] = strings.ReplaceAll(strings.Trim(fmt.Sprint(index), "[]"), " ", ", ")
		read = append(read, t.At(index...).Take(0, picked.To(t.Device())))
	}
	cells := elementTexts(tensor.Concat(0, read...))
	for i, r := range rows {
		for k, c := range columns {
			if r >= 0 && c >= 0 {
				g.Rows[i][1+k], cells = cells[0], cells[1:]
			}
		}
	}
	return g
}

func indexText(i int) string {
	if i < 0 {
		return grid.Dots
	}
	return strconv.Itoa(i)
}

// elementTexts writes the elements of a short vector in the one notation that the
// tensor's own text chooses for them.
func elementTexts(t *tensor.Tensor) []string {
	_, values, _ := strings.Cut(t.String(), "\n")
	return strings.Fields(strings.Trim(values, "[]"))
}
