package chart

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// A Series is a line.
type Series struct {
	Name        string
	Color, Dash int // numbers in the palette and among the dashes
	Best        Best
	Points      []Point
	Smooth      []Point // if there are any, they are drawn over a faint line of Points

	// When Points is an outline, these count the whole line.
	Count, Gaps, Outside int
	// All is the whole line, if its x never falls, and AllSmooth the smoothed y of each point.
	All       []Point
	AllSmooth []float64
}

// Best says which value of a series is marked.
type Best int

// The values of Best.
const (
	Unmarked Best = iota
	Lowest
	Highest
)

// Drawn returns the points of the strong line, which the legend and the marks speak of.
func (s Series) Drawn() []Point {
	if len(s.Smooth) > 0 {
		return s.Smooth
	}
	return s.Points
}

// best returns the first of the best points that the axes can hold.
func (s Series) best(x, y *scale) (best Point, ok bool) {
	if s.Best == Unmarked || len(s.Points) < 2 {
		return best, false
	}
	for _, p := range s.Drawn() {
		if x.holds(p.X) && y.holds(p.Y) && (!ok || s.Best == Lowest && p.Y < best.Y || s.Best == Highest && p.Y > best.Y) {
			best, ok = p, true
		}
	}
	return best, ok
}

var dashes = [...][]vg.Length{nil, {5, 3}, {1.5, 2.5}, {7, 2.5, 1.5, 2.5}, {11, 4}}

func (s Series) dashes() []vg.Length { return dashes[s.Dash%len(dashes)] }

// Styled returns series number i of those that differ by colour, and by dash once the
// colours are used up.
func Styled(i int) Series { return Series{Color: i, Dash: i / len(palette)} }

const (
	maxDotted = 40     // a line of so few points shows each one
	maxDrawn  = 20_000 // in all the lines of a figure, after those in one column of pixels have merged
)

// cuts reports whether a given range leaves p out.
func (f *Frame) cuts(p Point) bool { return beyond(f.XRange, p.X) || beyond(f.YRange, p.Y) }

// Lines returns a figure of lines. With latest, each ends in a dot whose value the legend gives.
func Lines(f Frame, series []Series, latest bool) *Figure {
	x, y := f.xScale(), newScale(f.LogY)
	var lines []string
	gaps, outside, margin := 0, 0, 0.04
	for _, s := range series {
		values, own, cut := newScale(false), 0, 0
		for _, p := range s.Points {
			values.include(p.Y)
			if x.include(p.X); !x.holds(p.X) || !y.holds(p.Y) {
				own++
			} else if y.include(p.Y); f.cuts(p) {
				cut++
			}
		}
		own, cut = max(own, s.Gaps), max(cut, s.Outside)
		gaps, outside = gaps+own, outside+cut
		lines = append(lines, describeLine(s, &x, values, append(leftOut(own, f.LogX || f.LogY), outOfRange(cut)...)))
		if s.Best != Unmarked {
			margin = 0.06
		}
	}
	if len(series) == 0 {
		lines = []string{"no points yet"}
	}
	x.settle(f.XRange, 0.005)
	y.settle(f.YRange, margin)
	h := heading{title: f.Title, keys: lineKeys(series, &x, &y, latest)}
	if latest && slices.ContainsFunc(series, func(s Series) bool { return len(s.Smooth) > 0 }) {
		h = h.with("smoothed")
	}
	for _, remark := range leftOut(gaps, f.LogX || f.LogY) {
		h = h.with("× " + remark)
	}
	h = h.with(outOfRange(outside)...)
	width, height := f.size(640, 300)
	return f.figure(h, width, height, f.titled(lines...), func(p *painter) {
		paths, every := make([][]Point, len(series)), 1
		for i, s := range series {
			paths[i] = thin(s.Points, &x, &y, float64(p.Size().X)*2)
			every = max(every, 1+(len(paths[i])*len(series)-1)/maxDrawn)
		}
		if every > 1 {
			p.heading(h.with(fmt.Sprintf("1 point in %d is drawn", every)))
		} else {
			p.heading(h)
		}
		p.numberAxes(f, &x, &y)
		for i, s := range series {
			p.gaps(paths[i], s.Color, vg.Length(max(10, 3*len(series))))
			if paths[i] = sample(paths[i], every); len(s.Smooth) > 0 {
				p.line(paths[i], draw.LineStyle{Color: faded(colorOf(s.Color), max(0.1, 0.3-0.02*float64(len(series)))), Width: 1})
				paths[i] = sample(thin(s.Smooth, &x, &y, float64(p.Size().X)*2), every)
			}
		}
		for i, s := range series {
			p.series(paths[i], s, latest)
		}
		for _, s := range series {
			if best, ok := s.best(&x, &y); ok && !f.cuts(best) {
				p.pointer(p.place(Point{x.unit(best.X), y.unit(best.Y)}), colorOf(s.Color), s.Best == Lowest)
			}
		}
		if latest || f.Narrow {
			p.hover = hover{p.Rectangle, tipsOf(named(series), &x, f.xName(latest))}
		}
	})
}

func (f Frame) xName(steps bool) string {
	switch {
	case f.XLabel != "":
		return grid.Clean(f.XLabel, 40)
	case f.Zone != nil:
		return "at"
	case steps:
		return "step"
	}
	return "x"
}

// named returns the series with names that are short enough for a tip.
func named(series []Series) []Series {
	series = slices.Clone(series)
	names := make([]string, len(series))
	for i, s := range series {
		names[i] = s.Name
	}
	for i, name := range abridge(names, func(s string) bool { return grid.Width(s) <= 40 }) {
		series[i].Name = name
	}
	return series
}

// lineKeys returns the legend, whose values have the digits to rank the series.
func lineKeys(series []Series, x, y *scale, latest bool) (keys []key) {
	var lasts, bests []float64
	for _, s := range series {
		if drawn := s.Drawn(); len(drawn) > 0 {
			lasts = append(lasts, drawn[len(drawn)-1].Y)
		}
		if best, ok := s.best(x, y); ok {
			bests = append(bests, best.Y)
		}
	}
	writeLast, writeBest := grid.Apart(lasts, noise), grid.Apart(bests, noise)
	dashed := slices.ContainsFunc(series, func(s Series) bool { return s.Dash > 0 })
	for _, s := range series {
		k := keyOf(s.Color, s.Name)
		k.line, k.dashes = dashed, s.dashes()
		if drawn := s.Drawn(); latest && len(drawn) > 0 {
			k.value = writeLast(drawn[len(drawn)-1].Y)
		}
		if best, ok := s.best(x, y); ok {
			k.best = [...]string{Lowest: "min ", Highest: "max "}[s.Best] + writeBest(best.Y)
		}
		if k.name+k.value+k.best != "" {
			keys = append(keys, k)
		}
	}
	return keys
}

func describeLine(s Series, x *scale, values scale, remarks []string) string {
	text := grid.Clean(cmp.Or(s.Name, "line"), maxTitle) + ": "
	if len(s.Points) == 0 {
		return text + "no points"
	}
	last := s.Points[len(s.Points)-1]
	text += fmt.Sprintf("%s at %s (%s", grid.Number(last.Y), x.text(last.X), grid.Plural(max(s.Count, len(s.Points)), "point"))
	if values.lo < values.hi {
		text += fmt.Sprintf(", first %s, min %s, max %s", grid.Number(s.Points[0].Y), grid.Number(values.lo), grid.Number(values.hi))
	}
	for _, r := range remarks {
		text += ", " + r
	}
	return text + ")"
}

func (p *painter) series(points []Point, s Series, latest bool) {
	style := draw.LineStyle{Color: colorOf(s.Color), Width: 1.8, Dashes: s.dashes()}
	if len(points) > 200 && len(s.Smooth) == 0 {
		style.Width = 1.3
	}
	p.line(points, style)
	for k, u := range points {
		switch {
		case !inside(u):
		case latest && k == len(points)-1:
			p.mark(p.place(u), 3.2, style.Color, hollow(s.Color))
		case max(s.Count, len(s.Points)) <= maxDotted:
			p.mark(p.place(u), 2.4, style.Color, false)
		}
	}
}
