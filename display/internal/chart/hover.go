package chart

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
)

const (
	maxTips     = 80
	maxTipLines = 12
)

// A tip is what the pointer shows near one x.
type tip struct {
	at   float64 // from 0 to 1
	text string
}

// hover holds the tips of a figure, and the area of its data.
type hover struct {
	area vg.Rectangle
	tips []tip
}

// A reading is a series that can be searched by x.
type reading struct {
	name   string
	points []Point
	smooth []float64 // for each point, or nil
}

func readingOf(s Series) reading {
	if s.All != nil {
		return reading{s.Name, s.All, s.AllSmooth}
	}
	points := slices.DeleteFunc(slices.Clone(s.Points), func(p Point) bool { return !finite(p.X) })
	slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.X, b.X) })
	return reading{name: s.Name, points: points}
}

// nearest returns the index of the point that is nearest to x. There must be one.
func (r reading) nearest(x float64) int {
	i, _ := slices.BinarySearchFunc(r.points, x, func(p Point, x float64) int { return cmp.Compare(p.X, x) })
	if i == len(r.points) || i > 0 && x-r.points[i-1].X < r.points[i].X-x {
		return i - 1
	}
	return i
}

// tipsOf returns at most one tip for each of maxTips columns, at the x of a real point.
// The series with the fewest points chooses it, so a validation point is never passed over.
func tipsOf(series []Series, x *scale, xName string) (tips []tip) {
	var readings []reading
	for _, s := range series {
		if r := readingOf(s); len(r.points) > 0 {
			readings = append(readings, r)
		}
	}
	sparse := slices.Clone(readings)
	slices.SortStableFunc(sparse, func(a, b reading) int { return len(a.points) - len(b.points) })
	for column := range maxTips {
		// The outer columns lean outward, to find the first point and the last.
		middle := x.value(float64(column) / (maxTips - 1))
		for _, r := range sparse {
			at := r.points[r.nearest(middle)].X
			if u := x.unit(at); x.holds(at) && u >= 0 && u <= 1 && min(int(u*maxTips), maxTips-1) == column {
				tips = append(tips, tip{u, xName + " " + x.exact(at) + valuesAt(readings, x, at)})
				break
			}
		}
	}
	return tips
}

// valuesAt lists the series that pass x, from the top down.
func valuesAt(readings []reading, x *scale, at float64) string {
	type line struct {
		y    float64
		text string
	}
	var lines []line
	for _, r := range readings {
		if at < r.points[0].X || at > r.points[len(r.points)-1].X {
			continue
		}
		i := r.nearest(at)
		l := line{r.points[i].Y, grid.Number(r.points[i].Y)}
		if r.smooth != nil && grid.Number(r.smooth[i]) != l.text {
			l = line{r.smooth[i], grid.Number(r.smooth[i]) + " (raw " + l.text + ")"}
		}
		if r.points[i].X != at {
			l.text += " at " + x.exact(r.points[i].X)
		}
		if r.name != "" {
			l.text = r.name + ": " + l.text
		}
		lines = append(lines, l)
	}
	slices.SortStableFunc(lines, func(a, b line) int { return cmp.Compare(b.y, a.y) })
	var b strings.Builder
	for _, l := range lines[:min(len(lines), maxTipLines)] {
		b.WriteString("\n" + l.text)
	}
	if len(lines) > maxTipLines {
		fmt.Fprintf(&b, "\nand %d more", len(lines)-maxTipLines)
	}
	return b.String()
}

// hoverStyle shows a tip at once, beside a rule. The inner element covers its parent, and
// its empty title keeps the browser's own tip away. A notebook that is not trusted loses
// the style, and the browser's tip then shows the same text.
const hoverStyle = `<style>` +
	`.gradbook-tips i{display:block;box-sizing:border-box;width:var(--x);height:100%}` +
	`.gradbook-tips i::before{content:"";position:absolute;inset:0}` +
	`.gradbook-tips span:hover i{border-right:1px solid #80848c}` +
	`.gradbook-tips span:hover::after{content:attr(title);position:absolute;z-index:1;top:0;left:calc(var(--x) + 8px);` +
	`white-space:pre;pointer-events:none;padding:3px 7px;font:12px/15px sans-serif;border:1px solid #80848c;border-radius:4px;` +
	`color:var(--jp-ui-font-color0,CanvasText);background:var(--jp-layout-color1,Canvas)}` +
	`.gradbook-tips span.left:hover::after{left:auto;right:calc(100% - var(--x) + 8px)}</style>`

// markup lays a strip over the picture for each tip. All lengths are shares, so that the
// strips shrink with it.
func (h hover) markup(width, height int) string {
	if len(h.tips) == 0 {
		return ""
	}
	var b strings.Builder
	across, down := 100/vg.Length(width), 100/vg.Length(height)
	fmt.Fprintf(&b, `<div class="gradbook-tips" style="position:absolute;left:%.2f%%;bottom:%.2f%%;width:%.2f%%;height:%.2f%%">`,
		h.area.Min.X*across, h.area.Min.Y*down, h.area.Size().X*across, h.area.Size().Y*down)
	from := 0.0
	for i, t := range h.tips {
		to, class := 1.0, ""
		if i+1 < len(h.tips) {
			to = (t.at + h.tips[i+1].at) / 2
		}
		if t.at > 0.5 {
			class = ` class="left"`
		}
		fmt.Fprintf(&b, `<span%s title="%s" style="position:absolute;height:100%%;left:%.2f%%;width:%.2f%%;--x:%.0f%%"><i title=""></i></span>`,
			class, strings.ReplaceAll(html.EscapeString(t.text), "\n", "&#10;"), 100*from, 100*(to-from), 100*(t.at-from)/math.Max(to-from, 1e-9))
		from = to
	}
	return b.String() + "</div>"
}
