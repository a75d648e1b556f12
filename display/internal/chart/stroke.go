package chart

import (
	"cmp"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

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

// pointer draws a triangle whose tip touches a point, from below or from above.
func (p *painter) pointer(at vg.Point, c color.Color, below bool) {
	away := vg.Length(1)
	if below {
		away = -1
	}
	roomy := draw.Crop(p.Canvas, -10, 10, -10, 10)
	roomy.FillPolygon(c, []vg.Point{{X: at.X, Y: at.Y + 3*away}, {X: at.X - 4, Y: at.Y + 10*away}, {X: at.X + 4, Y: at.Y + 10*away}})
}
