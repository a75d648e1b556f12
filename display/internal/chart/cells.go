package chart

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"slices"
	"strconv"
	"sync"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/task"
)

// A Matrix is values in row-major order. The names are optional.
type Matrix struct {
	Values                []float64
	Rows, Columns         int
	RowNames, ColumnNames []string
}

func nameOf(names []string, i int) string {
	if names == nil {
		return strconv.Itoa(i)
	}
	return names[i]
}

func (m Matrix) grid(corner string) grid.Grid {
	write := grid.Apart(m.Values, noise)
	g := grid.Grid{Header: [][]string{{corner}}}
	for c := range m.Columns {
		g.Header[0] = append(g.Header[0], nameOf(m.ColumnNames, c))
	}
	for r := range m.Rows {
		row := []string{nameOf(m.RowNames, r)}
		for _, v := range m.Values[r*m.Columns:][:m.Columns] {
			row = append(row, write(v))
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

const (
	// noise is the share of their range by which values may differ and still read alike.
	noise = 1e-5
	// maxName is the room of a name beside an axis, in pixels.
	maxName = 150
	noRoom  = "no room for the values"
)

// cells is a matrix that is drawn as coloured cells.
type cells struct {
	Frame
	Matrix
	counts bool
	// notations returns the ways to write the values, from the fullest to the shortest.
	notations func() []notation
}

// A notation is a text for each value.
type notation struct {
	texts []string
	width vg.Length
	apart bool // different values read differently
}

// newCells takes counts to mean that a zero is left blank.
func newCells(f Frame, m Matrix, counts bool) *cells {
	c := &cells{Frame: f, Matrix: m, counts: counts}
	c.notations = sync.OnceValue(func() (all []notation) {
		digits, whole := 2, !slices.ContainsFunc(m.Values, func(v float64) bool { return finite(v) && v != math.Trunc(v) })
		write := func(v float64) string {
			if whole && math.Abs(v) < 1e12 {
				return grid.Significant(v, 1)
			}
			return grid.Significant(v, digits)
		}
		for digits < 17 && !grid.TellsApart(m.Values, noise, write) {
			digits++
		}
		for ; digits >= 2; digits-- {
			all = append(all, c.notation(write))
		}
		return all
	})
	return c
}

func (c *cells) notation(write func(float64) string) notation {
	n := notation{texts: make([]string, len(c.Values)), apart: grid.TellsApart(c.Values, noise, write)}
	for i, v := range c.Values {
		if v != 0 || !c.counts {
			n.texts[i] = write(v)
		}
	}
	n.width = widest(new(painter).style(11, text.XCenter, text.YCenter), n.texts)
	return n
}

// nameRoom returns the width of the longest name.
func nameRoom(names []string) float64 {
	return float64(min(widest(new(painter).style(11, text.XCenter, text.YCenter), names), maxName))
}

// size returns a figure's size in which the cells are about square, or as wide as their
// values need if there is room for that.
func (c *cells) size(margin float64) (width, height int) {
	rows, columns := float64(max(c.Rows, 1)), float64(max(c.Columns, 1))
	side := min(52, 380/rows, 640/columns)
	across, down := side, side
	if c.Rows <= 32 && c.Columns <= 32 {
		for _, n := range c.notations() {
			if need := float64(n.width) + 7; need*columns <= 720 {
				across, down = max(side, need), max(side, 16)
				break
			}
		}
	}
	w, h := max(across*columns, min(columns*40, 160), 100)+margin+nameRoom(c.RowNames)-20, max(down*rows, min(rows*24, 120), 80)+40
	if nameRoom(c.ColumnNames) > across-4 {
		h += nameRoom(c.ColumnNames) - 10
	}
	for _, s := range []string{c.Title, c.XLabel} {
		if s != "" {
			h += 20
		}
	}
	if c.YLabel != "" {
		w += 20
	}
	return int(max(w, 260)), int(h)
}

// spacing returns how many of n cells go to one label, which needs some of the room.
func spacing(n int, room, each vg.Length) int {
	return max(1, int(roundUp(max(1, float64(each/max(room, 20))*float64(n)))))
}

// thinned is the remark on names that are left out.
func thinned(every int) []string {
	if every <= 1 {
		return nil
	}
	return []string{fmt.Sprintf("1 name in %d is shown", every)}
}

// cellTicks labels one in every so many of n cells.
func cellTicks(n int, names []string, every int, fits func(string) bool, reversed bool) (ticks []plot.Tick) {
	var shown []string
	for i := 0; i < n; i += every {
		shown = append(shown, nameOf(names, i))
	}
	for k, label := range abridge(shown, fits) {
		u := (float64(k*every) + 0.5) / float64(n)
		if reversed {
			u = 1 - u
		}
		ticks = append(ticks, plot.Tick{Value: u, Label: cmp.Or(label, " ")})
	}
	return ticks
}

// axes draws the names or numbers of the rows and columns, and says which names are left out.
func (c *cells) axes(p *painter) (remarks []string) {
	style := p.style(11, text.XCenter, text.YCenter)
	rowRoom, columnRoom := min(vg.Length(nameRoom(c.RowNames)), 0.4*p.Size().X), min(vg.Length(nameRoom(c.ColumnNames)), 0.4*p.Size().Y)
	width, height, each := p.Size().X-20-rowRoom, p.Size().Y-20, style.Width(strconv.Itoa(c.Columns))+10
	if c.XLabel != "" {
		height -= 18
	}
	if c.YLabel != "" {
		width -= 18
	}
	if c.ColumnNames != nil {
		each = 13
	}
	across := spacing(c.Columns, width, each)
	p.upright = c.ColumnNames != nil && vg.Length(nameRoom(c.ColumnNames)) > width*vg.Length(across)/vg.Length(max(1, c.Columns))-4
	if p.upright {
		height -= columnRoom - 12
	} else {
		columnRoom = maxName
	}
	down := spacing(c.Rows, height, 12)
	p.axes(c.Frame, cellTicks(c.Columns, c.ColumnNames, across, within(style, columnRoom), false),
		cellTicks(c.Rows, c.RowNames, down, within(style, max(rowRoom, 60)), true))
	every := 1
	if c.ColumnNames != nil {
		every = across
	}
	if c.RowNames != nil {
		every = max(every, down)
	}
	return thinned(every)
}

// lettering returns the fullest texts that fit in the cells, or none.
func (c *cells) lettering(p *painter) (texts, remarks []string) {
	across, down := p.Size().X/vg.Length(max(c.Columns, 1)), p.Size().Y/vg.Length(max(c.Rows, 1))
	if min(across, down) < 0.5 {
		return nil, []string{"neighbouring cells are averaged"}
	}
	if across >= 12 && down >= 12 {
		for _, n := range c.notations() {
			if n.width <= across-3 && n.apart {
				return n.texts, nil
			} else if n.width <= across-3 {
				return n.texts, []string{"values are rounded"}
			}
		}
	}
	if c.counts {
		return nil, []string{"no room for the counts"}
	}
	return nil, []string{noRoom}
}

// draw draws the heading, the axes and the cells, and leaves a margin on the right.
func (c *cells) draw(p *painter, h heading, margin vg.Length, shade func(row, column int, v float64) color.NRGBA) {
	var texts []string
	p.noted(h, func(p *painter) []string {
		p.Max.X -= margin
		names := c.axes(p)
		var values []string
		texts, values = c.lettering(p)
		return append(names, values...)
	})
	if len(c.Values) == 0 {
		return
	}
	p.shadeCells(c.Matrix, shade)
	style := p.style(11, text.XCenter, text.YCenter)
	for i, s := range texts {
		row, column := i/c.Columns, i%c.Columns
		style.Color = p.inkOn(shade(row, column, c.Values[i]))
		p.label(style, p.X((float64(column)+0.5)/float64(c.Columns)), p.Y(1-(float64(row)+0.5)/float64(c.Rows)), s)
	}
}

func (p *painter) shadeCells(m Matrix, shade func(row, column int, v float64) color.NRGBA) {
	img := p.pixels(p.Rectangle)
	w, h := img.Rect.Dx(), img.Rect.Dy()
	cell := vg.Point{X: p.Size().X / vg.Length(m.Columns), Y: p.Size().Y / vg.Length(m.Rows)}
	parted := min(cell.X, cell.Y) >= 14
	for y := range h {
		task.Current().Poll()
		r0, r1 := span(y, h, m.Rows)
		var c color.RGBA
		for x, known := 0, -1; x < w; x++ {
			c0, c1 := span(x, w, m.Columns)
			if c0 != known {
				fill := shade(r0, c0, m.mean(r0, r1, c0, c1))
				c, known = color.RGBAModel.Convert(fill).(color.RGBA), c0
			}
			if !parted || (x+p.density)*m.Columns/w == c0 && (y+p.density)*m.Rows/h == r0 {
				img.SetRGBA(x, y, c)
			}
		}
	}
	p.DrawImage(p.Rectangle, img)
}

func (p *painter) inkOn(c color.NRGBA) color.Color {
	switch {
	case c.A < 0x80:
		return p.ink
	case 299*int(c.R)+587*int(c.G)+114*int(c.B) > 140_000:
		return color.Gray{0x18}
	}
	return color.White
}

// span returns the items, at least one of n, that fall in pixel i of the given number.
func span(i, pixels, n int) (from, to int) {
	from = i * n / pixels
	return from, max(from+1, (i+1)*n/pixels)
}

// mean averages the cells under one pixel. A single NaN among them shows.
func (m Matrix) mean(r0, r1, c0, c1 int) (sum float64) {
	n := float64((r1 - r0) * (c1 - c0))
	for r := r0; r < r1; r++ {
		for _, v := range m.Values[r*m.Columns+c0 : r*m.Columns+c1] {
			sum += v / n
		}
	}
	return sum
}
