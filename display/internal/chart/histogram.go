package chart

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// Histogram returns a figure of how the values are spread. With 0 bins it chooses a
// number, and gives each of a few whole numbers a bin of its own. The values' type
// rounds as round does, which is nil for float64.
func Histogram(f Frame, values []float64, round func(float64) float64, groups Groups, bins int) *Figure {
	x, n := newScale(f.LogX), 0
	for _, v := range values {
		if x.holds(v) {
			x.include(v)
			n++
		}
	}
	text := "histogram of " + grid.Plural(n, "value")
	if n > 0 {
		text += fmt.Sprintf(" from %s to %s", grid.Number(x.lo), grid.Number(x.hi))
	}
	given, whole := f.XRange, false
	if bins == 0 {
		bins = max(5, min(int(2*math.Cbrt(float64(n))), 80))
		if n > 0 && given == nil && !x.fraction && !x.log && x.hi-x.lo < 1e6 && math.Abs(x.lo) < 1e12 {
			// Every bin gets equally many whole numbers, or the bars would show a false comb.
			each := 1.0
			if x.hi-x.lo >= 60 {
				each = math.Ceil((x.hi - x.lo + 1) / float64(bins))
			}
			bins, whole = int((x.hi-x.lo)/each)+1, each == 1
			given = &[2]float64{x.lo - 0.5, x.lo - 0.5 + float64(bins)*each}
		}
	}
	x.settle(given, 0)
	x.fraction = x.fraction && !whole
	edges := binEdges(&x, bins, round, given == nil)

	counts, total, outside := make([][]int, max(1, len(groups.Names))), make([]int, bins), 0
	for g := range counts {
		counts[g] = make([]int, bins)
	}
	for i, v := range values {
		switch {
		case !x.holds(v):
		case v < edges[0] || v > edges[bins]:
			outside++
		default:
			bin := max(0, min(int(x.unit(v)*float64(bins)), bins-1))
			for v < edges[bin] {
				bin--
			}
			for bin < bins-1 && v >= edges[bin+1] {
				bin++
			}
			counts[groups.of(i)][bin]++
			total[bin]++
		}
	}
	remarks := append(leftOut(len(values)-n, f.LogX), outOfRange(outside)...)

	y, top, cut := newScale(f.LogY), 1.0, 0
	for _, count := range slices.Concat(counts...) {
		if top = max(top, float64(count)); count > 0 && beyond(f.YRange, float64(count)) {
			cut++
		}
	}
	if cut > 0 {
		remarks = append(remarks, grid.Plural(cut, "bar")+" cut off")
	}
	if y.lo, y.hi = 0, top*1.04; f.LogY {
		y.lo, y.hi = 0.7, max(10, top*1.3)
	}
	y.settle(f.YRange, 0)

	lines := append(append([]string{text}, remarks...), textBars(&x, total, whole)...)
	h := heading{f.Title, groups.keys(), remarks}
	width, height := f.size(560, 300)
	return f.figure(h, width, height, f.titled(lines...), func(p *painter) {
		p.heading(h)
		p.numberAxes(f, &x, &y)
		space, opacity := min(0.5, p.Size().X/vg.Length(bins)/12), 0.9
		if len(counts) > 1 {
			opacity = 0.55
		}
		for g := range counts {
			for bin, count := range counts[g] {
				if count > 0 && y.unit(float64(count)) > 0 {
					from, to := p.X(float64(bin)/float64(bins)), p.X(float64(bin+1)/float64(bins))
					height := max(p.Y(min(y.unit(float64(count)), 1)), p.Min.Y+1) // a lone outlier still shows
					p.fill(box(from+space, p.Min.Y, to-space, height), faded(colorOf(g), opacity))
				}
			}
		}
	})
}

// binEdges returns the edges that NumPy takes. They are of the values' own type, so that a
// float32 0.7 lies on the edge 0.7 and not below it. With own, the range is that of the
// values, and the arithmetic is in their type too.
func binEdges(x *scale, bins int, round func(float64) float64, own bool) []float64 {
	exact := func(v float64) float64 { return v }
	if round == nil || !finite(round(x.hi-x.lo)) || !finite(round(x.lo)+round(x.hi)) {
		round = exact
	}
	inner := exact
	if own {
		inner = round
	}
	edges, step := make([]float64, bins+1), inner(inner(x.hi-x.lo)/float64(bins))
	edges[0], edges[bins] = round(x.lo), round(x.hi)
	for i := 1; i < bins; i++ {
		edge := inner(float64(i)*step) + x.lo
		if x.log { // the digits that Exp gets wrong would put 100 below the edge 100
			edge, _ = strconv.ParseFloat(strconv.FormatFloat(x.value(float64(i)/float64(bins)), 'g', 13, 64), 64)
		} else if !finite(step) {
			edge = x.value(float64(i) / float64(bins))
		}
		edges[i] = round(edge)
	}
	return edges
}

// textBars draws the counts in at most twenty lines.
func textBars(x *scale, counts []int, whole bool) []string {
	each := (len(counts) + 19) / 20
	value := func(bin float64) float64 {
		if whole {
			return math.Round(x.value(bin / float64(len(counts))))
		}
		return x.value(bin / float64(len(counts)))
	}
	var edges []float64
	for bin := 0; bin <= len(counts); bin += each {
		edges = append(edges, value(float64(bin)))
	}
	write := grid.Apart(edges, 0)
	edge := func(bin float64) string { return write(value(bin)) }
	var sums []int
	for part := range slices.Chunk(counts, each) {
		sums = append(sums, 0)
		for _, c := range part {
			sums[len(sums)-1] += c
		}
	}
	most := slices.Max(sums)
	if most == 0 {
		return nil
	}
	g := grid.Grid{Left: []bool{false, false, true}}
	for i, sum := range sums {
		from, to := float64(i*each), float64(min((i+1)*each, len(counts)))
		if whole {
			from, to = from+0.5, to-0.5
		}
		label := edge(from)
		if to != from {
			label += " to " + edge(to)
		}
		g.Rows = append(g.Rows, []string{label, fmt.Sprint(sum), strings.Repeat("█", (30*sum+most-1)/most)})
	}
	return []string{g.Text()}
}
