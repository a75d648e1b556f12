package chart

import (
	"fmt"
	"image/color"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// maxBars is how many bars a figure draws.
const maxBars = 256

// bars is a bar chart: a row of the matrix for each name, and a column for each colour.
type bars struct {
	Frame
	Matrix
	labels []string // for each value
	scale  scale
	lying  bool // the bars run to the right, which gives every name a line of its own
}

// Bars returns a figure with a group of bars for each row of m. They stand if their names
// and values fit side by side, and lie otherwise.
func Bars(f Frame, m Matrix) *Figure {
	h := heading{title: f.Title}
	if shown := max(1, maxBars/max(m.Columns, 1)); m.Rows > shown {
		h.remarks = []string{fmt.Sprintf("the first %d of %s", shown, grid.Count(int64(m.Rows)))}
		m.Rows, m.RowNames, m.Values = shown, m.RowNames[:shown], m.Values[:shown*m.Columns]
	}
	for i, name := range m.ColumnNames {
		h.keys = append(h.keys, keyOf(i, name))
	}
	b := bars{Frame: f, Matrix: m, scale: newScale(f.LogY)}
	b.scale.include(0)
	write, bad, outside := grid.Apart(m.Values, noise), 0, 0
	for _, v := range m.Values {
		b.scale.include(v)
		if b.labels = append(b.labels, write(v)); !b.scale.holds(v) {
			bad++
		} else if beyond(f.YRange, v) {
			outside++
		}
	}
	h = h.with(leftOut(bad, f.LogY)...).with(outOfRange(outside)...)

	style := new(painter).style(11, text.XCenter, text.YCenter)
	width, height := f.size(min(640, max(300, 70+56*len(m.Values))), 280)
	slot := vg.Length(width-80) / vg.Length(max(m.Rows, 1))
	b.lying = widest(style, m.RowNames) > slot-6 || widest(style, b.labels) > 0.8*slot/vg.Length(max(m.Columns, 1))
	margin := 0.1
	if b.lying {
		width, height = f.size(560, max(150, 80+m.Rows*(6+15*m.Columns)))
		margin = min(1, 2.2*float64(widest(style, b.labels)+8)/float64(width))
	}
	lo, hi := b.scale.lo, b.scale.hi
	if b.scale.settle(f.YRange, margin); f.YRange == nil && !f.LogY { // the bars start at the edge
		if lo == 0 {
			b.scale.lo = 0
		} else if hi == 0 {
			b.scale.hi = 0
		}
	}
	table := m.grid("")
	if table.Left = append([]bool{true}, make([]bool, m.Columns)...); m.ColumnNames == nil {
		table.Header = nil
	}
	lines := append([]string{"bar chart, " + grid.Plural(len(m.Values), "bar")}, h.remarks...)
	return f.figure(h, width, height, f.titled(append(lines, table.Text())...), func(p *painter) {
		p.noted(h, b.axes)
		b.draw(p)
	})
}

func (b *bars) axes(p *painter) (remarks []string) {
	style := p.style(11, text.XCenter, text.YCenter)
	if !b.lying {
		names, values := cellTicks(b.Rows, b.RowNames, 1, within(style, p.Size().X), false), b.scale.ticks(int(p.Size().Y/42))
		p.axes(b.Frame, names, values)
		p.rules(p.rule, nil, values)
		p.rules(p.faintRule(), nil, b.scale.minorTicks(p.Size().Y))
		return nil
	}
	every := spacing(b.Rows, p.Size().Y-40, 12)
	values := b.scale.ticks(int(p.Size().X / 130))
	p.axes(Frame{XLabel: b.YLabel, YLabel: b.XLabel}, values, cellTicks(b.Rows, b.RowNames, every, within(style, 0.4*p.Size().X), true))
	p.rules(p.rule, values, nil)
	p.rules(p.faintRule(), b.scale.minorTicks(p.Size().X), nil)
	if remarks = thinned(every); !b.lettered(p) {
		remarks = append(remarks, noRoom)
	}
	return remarks
}

func (b *bars) lettered(p *painter) bool {
	return !b.lying || p.Size().Y >= 13*vg.Length(len(b.Values))
}

func (b *bars) draw(p *painter) {
	// at returns the place that is so far along the names, and so far up the values.
	at := func(along, up float64) vg.Point {
		if b.lying {
			return vg.Point{X: p.X(up), Y: p.Y(1 - along)}
		}
		return vg.Point{X: p.X(along), Y: p.Y(up)}
	}
	place := func(v float64) float64 {
		if !b.scale.holds(v) {
			return 0
		}
		return max(0, min(b.scale.unit(v), 1))
	}
	base, thick := place(0), 0.8/float64(max(len(b.Values), 1))
	for i, v := range b.Values {
		from, end := (float64(i/b.Columns)+0.1)/float64(b.Rows)+thick*float64(i%b.Columns), base
		fill := colorOf(i % b.Columns)
		if b.scale.holds(v) {
			end = place(v)
		}
		if hollow(i % b.Columns) {
			fill = faded(fill, 0.5)
		}
		p.fill(vg.Rectangle{Min: at(from+0.03*thick, base), Max: at(from+0.97*thick, end)}, fill)
		if !b.lettered(p) {
			continue
		}
		style, tip := p.style(11, text.XCenter, text.YCenter), at(from+thick/2, end)
		reach := vg.Point{Y: 8}
		if b.lying {
			reach = vg.Point{X: 4 + style.Width(b.labels[i])/2}
		}
		if end < base || base == 1 {
			reach = reach.Scale(-1)
		}
		if far := tip.Add(reach.Scale(1.7)); !p.Contains(far) { // the label goes inside the bar
			style.Color, reach = color.White, reach.Scale(-1)
		}
		p.label(style, tip.X+reach.X, tip.Y+reach.Y, b.labels[i])
	}
}
