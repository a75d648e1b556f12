package chart

import (
	"cmp"
	"fmt"
	"image/color"
	"math"
	"strconv"
	"strings"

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

// A ramp is a run of colours, evenly spaced from 0 to 1.
type ramp []color.NRGBA

var (
	// viridis is by Stéfan van der Walt and Nathaniel Smith (CC0).
	viridis = ramp{
		{0x44, 0x01, 0x54, 0xff}, {0x48, 0x28, 0x78, 0xff}, {0x3e, 0x49, 0x89, 0xff}, {0x31, 0x68, 0x8e, 0xff}, {0x26, 0x82, 0x8e, 0xff},
		{0x1f, 0x9e, 0x89, 0xff}, {0x35, 0xb7, 0x79, 0xff}, {0x6e, 0xce, 0x58, 0xff}, {0xb5, 0xde, 0x2b, 0xff}, {0xfd, 0xe7, 0x25, 0xff},
	}
	blues     = ramp{{0xd3, 0xe4, 0xf7, 0xff}, {0x1f, 0x6c, 0xc8, 0xff}}
	oranges   = ramp{{0xfc, 0xe9, 0xd4, 0xff}, {0xf0, 0x93, 0x3c, 0xff}, {0xb4, 0x48, 0x08, 0xff}}
	blueToRed = ramp{{0x1d, 0x55, 0xa8, 0xff}, {0x7c, 0xae, 0xdf, 0xff}, {0xf1, 0xf0, 0xee, 0xff}, {0xee, 0x98, 0x7b, 0xff}, {0xb0, 0x1f, 0x2e, 0xff}}
)

func (r ramp) at(u float64) color.NRGBA {
	u = max(0, min(u, 1)) * float64(len(r)-1)
	i := min(int(u), len(r)-2)
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (float64(b)-float64(a))*(u-float64(i)) + 0.5) }
	return color.NRGBA{mix(r[i].R, r[i+1].R), mix(r[i].G, r[i+1].G), mix(r[i].B, r[i+1].B), 0xff}
}

// Heatmap returns a figure of coloured cells, with row 0 at the top. Unless a range is
// given, values of both signs run from blue to red around zero.
func Heatmap(f Frame, m Matrix, given *[2]float64) *Figure {
	s, bad := newScale(false), 0
	for _, v := range m.Values {
		if s.include(v); !finite(v) {
			bad++
		}
	}
	summary := fmt.Sprintf("heat map, %d×%d", m.Rows, m.Columns)
	if bad < len(m.Values) {
		summary += fmt.Sprintf(", from %s to %s", grid.Number(s.lo), grid.Number(s.hi))
	}
	remarks := leftOut(bad, false)
	lines := append([]string{summary}, remarks...)
	if len(m.Values) > 0 && m.Rows <= 20 && m.Columns <= 12 {
		lines = append(lines, m.grid("").Text())
	}
	colors := viridis
	if given == nil && s.lo < 0 && s.hi > 0 {
		s.lo, s.hi = min(s.lo, -s.hi), max(s.hi, -s.lo)
	}
	if s.settle(given, 0); s.lo == -s.hi {
		colors = blueToRed
	}
	width, height := m.size(f, 150)
	return f.figure(width, height, f.titled(lines...), func(p *painter) {
		p.heading(f.Title, nil, remarks...)
		ticks, style := s.ticks(int(p.Size().Y/60)), p.style(11, text.XLeft, text.YCenter)
		var labels vg.Length
		for _, t := range ticks {
			labels = max(labels, style.Width(t.Label))
		}
		p.Max.X -= labels + 24
		p.cells(f, m, brief, func(_, _ int, v float64) color.NRGBA {
			if !finite(v) {
				return color.NRGBA{0x80, 0x84, 0x8c, 0x30}
			}
			return colors.at(s.unit(v))
		})
		bar := box(p.Max.X+12, p.Min.Y, p.Max.X+22, p.Max.Y)
		img := p.pixels(bar)
		for y := range img.Rect.Dy() {
			for x := range img.Rect.Dx() {
				img.Set(x, y, colors.at(1-float64(y)/float64(img.Rect.Dy())))
			}
		}
		p.DrawImage(bar, img)
		for _, t := range ticks {
			p.label(style, bar.Max.X+5, p.Y(t.Value), t.Label)
		}
	})
}

// brief writes a value to fit in a cell.
func brief(v float64) string {
	switch size := math.Abs(v); {
	case v != math.Trunc(v) && size >= 0.005 && size < 100:
		return strconv.FormatFloat(v, 'f', 2-max(0, exponent(size)), 64)
	case v == 0 || size >= 1 && size < 1e5:
		return grid.Number(math.Round(v))
	}
	return grid.Tidy(strconv.FormatFloat(v, 'e', 0, 64))
}

// Confusion returns a figure of counts, with the true class down and the predicted
// across. A cell's shade is its share of its row: blue where right, orange where wrong.
func Confusion(f Frame, m Matrix) *Figure {
	sums, right, total := make([]float64, m.Rows), 0.0, 0.0
	for i, v := range m.Values {
		sums[i/m.Columns] += v
		if total += v; i/m.Columns == i%m.Columns {
			right += v
		}
	}
	score := fmt.Sprintf("%.0f of %.0f right (%.1f%%)", right, total, 100*right/max(total, 1))
	lines := []string{"confusion matrix: " + score}
	if m.Rows > 0 && m.Rows <= 30 {
		lines = append(lines, m.grid(`true \ predicted`).Text())
	}
	f.XLabel, f.YLabel = cmp.Or(f.XLabel, "predicted"), cmp.Or(f.YLabel, "true")
	width, height := m.size(f, 60)
	return f.figure(width, height, f.titled(lines...), func(p *painter) {
		p.heading(f.Title, nil, score)
		count := func(v float64) string { return strings.TrimPrefix(grid.Number(v), "0") } // a zero is left blank
		p.cells(f, m, count, func(row, column int, v float64) color.NRGBA {
			if v == 0 {
				return color.NRGBA{0x80, 0x84, 0x8c, 0x14}
			}
			if row == column {
				return blues.at(v / sums[row])
			}
			return oranges.at(math.Sqrt(v / sums[row])) // small shares of errors matter
		})
	})
}

func nameOf(names []string, i int) string {
	if names == nil {
		return strconv.Itoa(i)
	}
	return names[i]
}

func (m Matrix) grid(corner string) grid.Grid {
	g := grid.Grid{Header: [][]string{{corner}}}
	for c := range m.Columns {
		g.Header[0] = append(g.Header[0], nameOf(m.ColumnNames, c))
	}
	for r := range m.Rows {
		row := []string{nameOf(m.RowNames, r)}
		for _, v := range m.Values[r*m.Columns:][:m.Columns] {
			row = append(row, grid.Number(v))
		}
		g.Rows = append(g.Rows, row)
	}
	return g
}

// nameRoom returns about the width of the longest name.
func nameRoom(names []string) (room float64) {
	for _, name := range names {
		room = max(room, 6*float64(grid.Width(grid.Clean(name, maxName))))
	}
	return min(room, 130)
}

// size returns a figure's size in which the cells are about square.
func (m Matrix) size(f Frame, margin float64) (width, height int) {
	rows, columns := float64(max(m.Rows, 1)), float64(max(m.Columns, 1))
	cell := min(52, 380/rows, 640/columns)
	w, h := max(cell*columns, min(columns*40, 160), 100)+margin+nameRoom(m.RowNames)-20, max(cell*rows, min(rows*24, 120), 80)+40
	if nameRoom(m.ColumnNames) > cell-4 {
		h += nameRoom(m.ColumnNames) - 10
	}
	for _, s := range []string{f.Title, f.XLabel} {
		if s != "" {
			h += 20
		}
	}
	return int(max(w, 260)), int(h)
}

// cellTicks labels as many of n cells as fit, each needing some of the room.
func cellTicks(n int, names []string, room, each vg.Length, style text.Style, reversed bool) (ticks []plot.Tick) {
	every := max(1, int(roundUp(max(1, float64(each/room)*float64(n)))))
	for i := 0; i < n; i += every {
		u := (float64(i) + 0.5) / float64(n)
		if reversed {
			u = 1 - u
		}
		ticks = append(ticks, plot.Tick{Value: u, Label: cmp.Or(fit(style, nameOf(names, i), 130), " ")})
	}
	return ticks
}

// cells draws the axes and the cells, with their values where those fit.
func (p *painter) cells(f Frame, m Matrix, write func(float64) string, shade func(row, column int, v float64) color.NRGBA) {
	style := p.style(11, text.XCenter, text.YCenter)
	room := max(p.Size().X-30-vg.Length(nameRoom(m.RowNames)), 20)
	each := style.Width(strconv.Itoa(m.Columns)) + 10
	if m.ColumnNames != nil {
		each = 13
	}
	xTicks := cellTicks(m.Columns, m.ColumnNames, room, each, style, false)
	p.upright = m.ColumnNames != nil && vg.Length(nameRoom(m.ColumnNames)) > room/vg.Length(max(1, len(xTicks)))-4
	p.axes(f, xTicks, cellTicks(m.Rows, m.RowNames, max(p.Size().Y-30, 20), 14, style, true), false)
	if len(m.Values) == 0 {
		return
	}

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
	if cell.X < 18 || cell.Y < 14 {
		return
	}
	for _, lettering := range []bool{false, true} { // all the values are written, or none
		for i, v := range m.Values {
			row, column := i/m.Columns, i%m.Columns
			s := write(v)
			if !lettering && style.Width(s) > cell.X-3 {
				return
			}
			if lettering && s != "" {
				style.Color = p.inkOn(shade(row, column, v))
				p.label(style, p.Min.X+cell.X*(vg.Length(column)+0.5), p.Max.Y-cell.Y*(vg.Length(row)+0.5), s)
			}
		}
	}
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
