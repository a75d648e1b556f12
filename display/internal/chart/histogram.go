package chart

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// Histogram returns a figure of how the values are spread. With 0 bins it chooses a
// number, and gives each of a few whole numbers a bin of its own.
func Histogram(f Frame, values []float64, groups Groups, bins int) *Figure {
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

	counts, total, outside := make([][]int, max(1, len(groups.Names))), make([]int, bins), 0
	for g := range counts {
		counts[g] = make([]int, bins)
	}
	for i, v := range values {
		switch {
		case !x.holds(v):
		case v < x.lo || v > x.hi:
			outside++
		default:
			// The nudge keeps rounding from moving a value on an edge into the bin below.
			bin := min(int(x.unit(v)*float64(bins)+1e-9), bins-1)
			counts[groups.of(i)][bin]++
			total[bin]++
		}
	}
	remarks := leftOut(len(values)-n, f.LogX)
	if outside > 0 {
		remarks = append(remarks, grid.Count(int64(outside))+" out of range")
	}

	y, top := newScale(f.LogY), 1.0
	for _, c := range counts {
		top = max(top, float64(slices.Max(c)))
	}
	if y.lo, y.hi = 0, top*1.04; f.LogY {
		y.lo, y.hi = 0.7, max(10, top*1.3)
	}
	y.settle(f.YRange, 0)

	lines := append(append([]string{text}, remarks...), textBars(&x, total, whole)...)
	return f.figure(560, 300, f.titled(lines...), func(p *painter) {
		p.heading(f.Title, groups.keys(), remarks...)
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

// textBars draws the counts in at most twenty lines.
func textBars(x *scale, counts []int, whole bool) []string {
	edge := func(bin float64) string {
		u := bin / float64(len(counts))
		if x.log {
			return grid.Number(math.Exp(math.Log(x.lo)*(1-u) + math.Log(x.hi)*u))
		}
		if whole {
			return grid.Number(math.Round(x.lo*(1-u) + x.hi*u))
		}
		return grid.Number(x.lo*(1-u) + x.hi*u)
	}
	each := (len(counts) + 19) / 20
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
