package chart

import (
	"cmp"
	"fmt"
	"image/color"
	"math"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
)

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
	s, bad, outside := newScale(false), 0, 0
	for _, v := range m.Values {
		if s.include(v); !finite(v) {
			bad++
		} else if beyond(given, v*(1-1e-6)) && beyond(given, v*(1+1e-6)) { // a float32 0.1 is within 0.1
			outside++
		}
	}
	summary := fmt.Sprintf("heat map, %d×%d", m.Rows, m.Columns)
	if bad < len(m.Values) {
		write := grid.Apart([]float64{s.lo, s.hi}, 0)
		summary += fmt.Sprintf(", from %s to %s", write(s.lo), write(s.hi))
	}
	h := heading{title: f.Title, remarks: append(leftOut(bad, false), outOfRange(outside)...)}
	lines := append([]string{summary}, h.remarks...)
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
	c := newCells(f, m, false)
	width, height := c.size(150)
	return f.figure(h, width, height, f.titled(lines...), func(p *painter) {
		ticks, style := s.ticks(int(p.Size().Y/60)), p.style(11, text.XLeft, text.YCenter)
		var labels vg.Length
		for _, t := range ticks {
			labels = max(labels, style.Width(t.Label))
		}
		c.draw(p, h, labels+24, func(_, _ int, v float64) color.NRGBA {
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
	score := fmt.Sprintf("%.0f of %.0f right (%s)", right, total, grid.Percent(right, total))
	lines := []string{"confusion matrix: " + score}
	if m.Rows > 0 && m.Rows <= 30 {
		lines = append(lines, m.grid(`true \ predicted`).Text())
	}
	f.XLabel, f.YLabel = cmp.Or(f.XLabel, "predicted"), cmp.Or(f.YLabel, "true")
	c, h := newCells(f, m, true), heading{title: f.Title, remarks: []string{score}}
	width, height := c.size(60)
	return f.figure(h, width, height, f.titled(lines...), func(p *painter) {
		c.draw(p, h, 0, func(row, column int, v float64) color.NRGBA {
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
