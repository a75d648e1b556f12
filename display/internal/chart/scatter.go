package chart

import (
	"fmt"
	"image"
	"image/color"
	"math"

	"gonum.org/v1/plot/vg/draw"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/task"
)

// Groups sorts items into named groups. Its zero value is one group with no name.
type Groups struct {
	Of    []int // for each item, an index into Names
	Names []string
}

func (g Groups) of(item int) int {
	if g.Of == nil {
		return 0
	}
	return g.Of[item]
}

func (g Groups) keys() (keys []key) {
	for i, name := range g.Names {
		keys = append(keys, keyOf(i, name))
	}
	return keys
}

// Scatter returns a figure of points. All are drawn, however many there are: they grow
// smaller and fainter, so that their density shows.
func Scatter(f Frame, xs, ys []float64, groups Groups) *Figure {
	x, y, n, outside := f.xScale(), newScale(f.LogY), 0, 0
	for i := range xs {
		if x.holds(xs[i]) && y.holds(ys[i]) {
			x.include(xs[i])
			y.include(ys[i])
			if n++; beyond(f.XRange, xs[i]) || beyond(f.YRange, ys[i]) {
				outside++
			}
		}
	}
	text := "scatter of " + grid.Plural(n, "point")
	if len(groups.Names) > 0 {
		text += " in " + grid.Plural(len(groups.Names), "group")
	}
	if n > 0 {
		text += fmt.Sprintf(", x from %s to %s, y from %s to %s", x.text(x.lo), x.text(x.hi), grid.Number(y.lo), grid.Number(y.hi))
	}
	h := heading{f.Title, groups.keys(), append(leftOut(len(xs)-n, f.LogX || f.LogY), outOfRange(outside)...)}
	x.settle(f.XRange, 0.04)
	y.settle(f.YRange, 0.04)
	crowd := max(0, math.Log10(float64(n))-2) // 0 up to a hundred points, 4 at a million
	radius, opacity := max(0.8, 3.4-0.8*crowd), max(0.15, 0.9-0.18*crowd)

	width, height := f.size(560, 380)
	return f.figure(h, width, height, f.titled(append([]string{text}, h.remarks...)...), func(p *painter) {
		p.heading(h)
		p.numberAxes(f, &x, &y)
		const margin = 5
		area, density := draw.Crop(p.Canvas, -margin, margin, -margin, margin).Rectangle, float64(p.density)
		img := p.pixels(area)
		for i := range xs {
			if i%(1<<16) == 0 {
				task.Current().Poll()
			}
			if !x.holds(xs[i]) || !y.holds(ys[i]) {
				continue
			}
			if u := (Point{x.unit(xs[i]), y.unit(ys[i])}); inside(u) {
				g := groups.of(i)
				at := Point{float64(p.X(u.X)-area.Min.X) * density, float64(area.Max.Y-p.Y(u.Y)) * density}
				stamp(img, at, radius*density, faded(colorOf(g), opacity), hollow(g))
			}
		}
		p.DrawImage(area, img)
	})
}

// stamp blends a smooth disc or ring into img, far faster than a path is filled.
func stamp(img *image.RGBA, at Point, radius float64, c color.NRGBA, hollow bool) {
	r := image.Rect(int(at.X-radius-0.5), int(at.Y-radius-0.5), int(at.X+radius+1.5), int(at.Y+radius+1.5)).Intersect(img.Rect)
	for y := r.Min.Y; y < r.Max.Y; y++ {
		for x := r.Min.X; x < r.Max.X; x++ {
			dx, dy := float64(x)+0.5-at.X, float64(y)+0.5-at.Y
			distance := math.Sqrt(dx*dx + dy*dy)
			cover := radius + 0.5 - distance
			if hollow {
				cover = min(cover, distance+0.5-0.55*radius)
			}
			if cover <= 0 {
				continue
			}
			a := uint32(min(cover, 1) * float64(c.A))
			pixel := img.Pix[img.PixOffset(x, y):][:4]
			for k, v := range [4]uint8{c.R, c.G, c.B, 0xff} {
				pixel[k] = uint8((uint32(v)*a + uint32(pixel[k])*(255-a) + 127) / 255)
			}
		}
	}
}
