package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// A Series is a line, or a group of scattered points.
type Series struct {
	Name        string
	Points      []Point
	Smooth      []Point // if there are any, they are drawn over a faint line of Points
	Count, Gaps int     // of the whole line, when Points is an outline of it
}

const (
	maxDotted = 40     // a line of so few points shows each one
	maxDrawn  = 20_000 // in all the lines of a figure, after those in one column of pixels have merged
)

// Lines returns a figure of lines. With latest, the legend gives each one's last value.
func Lines(f Frame, series []Series, latest bool) *Figure {
	x, y := newScale(f.LogX), newScale(f.LogY)
	var keys []key
	var lines []string
	gaps := 0
	for i, s := range series {
		values, own := newScale(false), 0
		for _, p := range s.Points {
			values.include(p.Y)
			if x.include(p.X); x.holds(p.X) && y.holds(p.Y) {
				y.include(p.Y)
			} else {
				own++
			}
		}
		own = max(own, s.Gaps)
		gaps += own
		lines = append(lines, describeLine(s, values, leftOut(own, f.LogX || f.LogY)))
		if k := keyOf(i, s.Name, ""); latest && len(s.Points) > 0 {
			k.value = grid.Number(s.Points[len(s.Points)-1].Y)
			keys = append(keys, k)
		} else if s.Name != "" {
			keys = append(keys, k)
		}
	}
	if len(series) == 0 {
		lines = []string{"no points yet"}
	}
	x.settle(f.XRange, 0.005)
	y.settle(f.YRange, 0.04)
	remarks := leftOut(gaps, f.LogX || f.LogY)
	for i := range remarks {
		remarks[i] = "× " + remarks[i]
	}
	return f.figure(640, 300, f.titled(lines...), func(p *painter) {
		paths, every := make([][]Point, len(series)), 1
		for i, s := range series {
			paths[i] = thin(s.Points, &x, &y, float64(p.Size().X)*2)
			every = max(every, 1+(len(paths[i])*len(series)-1)/maxDrawn)
		}
		notes := remarks
		if every > 1 {
			notes = append(slices.Clip(notes), fmt.Sprintf("1 point in %d is drawn", every))
		}
		p.heading(f.Title, keys, notes...)
		p.numberAxes(f, &x, &y)
		for i, s := range series {
			p.gaps(paths[i], i, vg.Length(max(10, 3*len(series))))
			if paths[i] = sample(paths[i], every); len(s.Smooth) > 0 {
				p.line(paths[i], draw.LineStyle{Color: faded(colorOf(i), 0.28), Width: 1})
				paths[i] = sample(thin(s.Smooth, &x, &y, float64(p.Size().X)*2), every)
			}
		}
		for i, s := range series {
			p.series(paths[i], i, s, latest)
		}
	})
}

func describeLine(s Series, values scale, gaps []string) string {
	text := grid.Clean(cmp.Or(s.Name, "line"), maxTitle) + ": "
	if len(s.Points) == 0 {
		return text + "no points"
	}
	last := s.Points[len(s.Points)-1]
	text += fmt.Sprintf("%s at %s (%s", grid.Number(last.Y), grid.Number(last.X), grid.Plural(max(s.Count, len(s.Points)), "point"))
	if values.lo < values.hi {
		text += fmt.Sprintf(", first %s, min %s, max %s", grid.Number(s.Points[0].Y), grid.Number(values.lo), grid.Number(values.hi))
	}
	for _, g := range gaps {
		text += ", " + g
	}
	return text + ")"
}

// thin maps points to the unit square, with a Y of NaN for a gap. Of neighbours that
// fall in one of the given number of columns it keeps the first, the lowest, the
// highest and the last, which draw the same picture, and one gap.
func thin(points []Point, x, y *scale, columns float64) []Point {
	var out []Point
	var marks [5]mark
	column, at := math.NaN(), 0.0
	flush := func() {
		slices.SortFunc(marks[:], func(a, b mark) int { return a.index - b.index })
		for i, m := range marks {
			if m.index > 0 && (i == 0 || m.index != marks[i-1].index) {
				out = append(out, m.Point)
			}
		}
		marks = [5]mark{}
	}
	for i, p := range points {
		m := mark{Point{at, math.NaN()}, i + 1}
		if x.holds(p.X) {
			if at = x.unit(p.X); y.holds(p.Y) {
				m.Y = y.unit(p.Y)
			}
			m.X = at
		}
		if c := math.Floor(at * columns); c != column {
			flush()
			column = c
		}
		first, low, high, last, gap := &marks[0], &marks[1], &marks[2], &marks[3], &marks[4]
		switch {
		case math.IsNaN(m.Y):
			*gap = m
			continue
		case first.index == 0:
			*first, *low, *high = m, m, m
		case m.Y < low.Y:
			*low = m
		case m.Y > high.Y:
			*high = m
		}
		*last = m
	}
	flush()
	return out
}

// sample keeps one point in every so many, and the last.
func sample(points []Point, every int) []Point {
	kept := points[:0]
	for i, p := range points {
		if i%every == 0 || i == len(points)-1 {
			kept = append(kept, p)
		}
	}
	return kept
}

// place rounds to a tenth of a pixel, which keeps an SVG short.
func (p *painter) place(u Point) vg.Point {
	round := func(v vg.Length) vg.Length { return vg.Length(math.Round(float64(v)*10) / 10) }
	return vg.Point{X: round(p.X(u.X)), Y: round(p.Y(u.Y))}
}

func inside(u Point) bool { return u.X >= 0 && u.X <= 1 && u.Y >= 0 && u.Y <= 1 }

// line strokes the runs between gaps, as one path. A run of one point is a short dash.
func (p *painter) line(points []Point, style draw.LineStyle) {
	var runs [][]vg.Point
	var run []vg.Point
	for i := 0; i <= len(points); i++ {
		if i < len(points) && !math.IsNaN(points[i].Y) {
			run = append(run, p.place(points[i]))
			continue
		}
		if len(run) == 1 {
			run = []vg.Point{run[0].Sub(vg.Point{X: 1}), run[0].Add(vg.Point{X: 1})}
		}
		if len(run) > 0 {
			runs, run = append(runs, run), nil
		}
	}
	roomy := draw.Crop(p.Canvas, -1, 1, -1, 1)
	var path vg.Path
	for _, run := range roomy.ClipLinesXY(runs...) {
		for i, at := range run {
			if i == 0 {
				path.Move(at)
			} else {
				path.Line(at)
			}
		}
	}
	if len(path) > 0 {
		p.SetLineStyle(style)
		p.Stroke(path)
	}
}

func (p *painter) series(points []Point, i int, s Series, latest bool) {
	style := draw.LineStyle{Color: colorOf(i), Width: 1.8}
	if len(points) > 200 && len(s.Smooth) == 0 {
		style.Width = 1.3
	}
	if i/len(palette)%2 == 1 {
		style.Dashes = []vg.Length{5, 3}
	}
	p.line(points, style)
	for k, u := range points {
		switch {
		case !inside(u):
		case latest && k == len(points)-1:
			p.dot(p.place(u), 3.2, style.Color)
		case max(s.Count, len(s.Points)) <= maxDotted && len(s.Smooth) == 0:
			p.dot(p.place(u), 2.4, style.Color)
		}
	}
}

// gaps shades the stretches where a line has no value, and puts a cross on each.
// Stretches that are less far apart than near become one.
func (p *painter) gaps(points []Point, series int, near vg.Length) {
	var spans [][2]vg.Length
	for i, u := range points {
		if !math.IsNaN(u.Y) {
			continue
		}
		if at := p.X(max(0, min(u.X, 1))); i > 0 && math.IsNaN(points[i-1].Y) {
			last := &spans[len(spans)-1]
			*last = [2]vg.Length{min(last[0], at), max(last[1], at)}
		} else {
			spans = append(spans, [2]vg.Length{at, at})
		}
	}
	slices.SortFunc(spans, func(a, b [2]vg.Length) int { return cmp.Compare(a[0], b[0]) })
	for i := 0; i < len(spans); i++ {
		from, to := spans[i][0], spans[i][1]
		for ; i+1 < len(spans) && spans[i+1][0] < to+near; i++ {
			to = max(to, spans[i+1][1])
		}
		p.fill(box(from-1.5, p.Min.Y, to+1.5, p.Max.Y), faded(colorOf(series), 0.14))
		p.cross(vg.Point{X: (from + to) / 2, Y: p.Max.Y - 5 - vg.Length(series%4)*8}, colorOf(series))
	}
}
