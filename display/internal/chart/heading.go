package chart

import (
	"fmt"
	"image/color"
	"math"
	"slices"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	maxKeys    = 40
	maxKeyName = 300 // pixels
	headingRow = 19
)

// A key is an item of the legend. One with no colour is a remark.
type key struct {
	name, value, best string
	color             color.Color
	hollow            bool
	line              bool // the mark is a stroke with these dashes, and not a dot
	dashes            []vg.Length

	width vg.Length
}

func keyOf(series int, name string) key {
	return key{name: name, color: colorOf(series), hollow: hollow(series)}
}

// hollow reports whether a series is in an even round of the palette, whose dots are rings.
func hollow(series int) bool { return series/len(palette)%2 == 1 }

func (k key) indent() vg.Length {
	switch {
	case k.line:
		return 24
	case k.color != nil:
		return 13
	}
	return 0
}

// A heading is the title and the legend. It stands above the data, and hides none of it.
type heading struct {
	title   string
	keys    []key
	remarks []string
}

func (h heading) with(remarks ...string) heading {
	h.remarks = slices.Concat(h.remarks, remarks)
	return h
}

func (p *painter) headingStyles() (title, plain, bold text.Style) {
	plain = p.style(12, text.XLeft, text.YCenter)
	bold = plain
	bold.Font.Weight = xfont.WeightBold
	title = bold
	title.Font.Size = 14
	return title, plain, bold
}

// valueRoom keeps the legend still while the digits change.
func valueRoom(style text.Style, value string, least vg.Length) vg.Length {
	if value == "" {
		return 0
	}
	return 5 + max(style.Width(value), least)
}

// arrange breaks a heading into rows. Keys give way to keep within maxRows, and a remark
// counts them. The other remarks always stay.
func (p *painter) arrange(h heading, width vg.Length, maxRows int) (title string, rows [][]key) {
	titleStyle, plain, bold := p.headingStyles()
	keys := slices.Clone(h.keys[:min(len(h.keys), maxKeys)])
	names, room := make([]string, len(keys)), vg.Length(maxKeyName)
	for i, k := range keys {
		keys[i].width = k.indent() + valueRoom(bold, k.value, 44) + valueRoom(plain, k.best, 66)
		if keys[i].width > width-60 {
			keys[i].best, keys[i].width = "", k.indent()+valueRoom(bold, k.value, 0)
		}
		names[i], room = k.name, min(room, width-keys[i].width)
	}
	for i, name := range abridge(names, within(plain, room)) {
		keys[i].name, keys[i].width = name, keys[i].width+widthOf(plain, name)
	}
	var start vg.Length
	if h.title != "" {
		title = shorten(h.title, within(titleStyle, width))
		start = widthOf(titleStyle, title) + 20
	}
	for n := len(keys); ; n-- {
		items, remarks := keys[:n:n], h.remarks
		if n < len(h.keys) {
			remarks = append([]string{fmt.Sprintf("and %d more", len(h.keys)-n)}, remarks...)
		}
		for _, r := range remarks {
			r = shorten(r, within(plain, width))
			items = append(items, key{name: r, width: widthOf(plain, r)})
		}
		if rows = flow(items, start, width); len(rows) <= maxRows || n == 0 {
			return title, rows
		}
	}
}

// flow fills rows with keys. The first row is taken up to start.
func flow(keys []key, start, width vg.Length) (rows [][]key) {
	x := start
	if start > 0 {
		rows = append(rows, nil)
	}
	for _, k := range keys {
		if rows == nil || x+k.width > width {
			rows, x = append(rows, nil), 0
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], k)
		x += k.width + 14
	}
	return rows
}

// rows returns the most rows that the heading takes in a figure of the given width.
func (h heading) rows(width int) int {
	_, rows := new(painter).arrange(h, vg.Length(width-20), math.MaxInt)
	return len(rows)
}

// heading draws h, and takes its room and the margins off the canvas.
func (p *painter) heading(h heading) {
	p.Canvas = draw.Crop(p.Canvas, 6, -14, 6, -4)
	titleStyle, plain, bold := p.headingStyles()
	title, rows := p.arrange(h, p.Size().X, int(max(p.Size().Y/2, p.Size().Y-200)/headingRow))
	for i, row := range rows {
		x, y := p.Min.X, p.Max.Y-headingRow*(vg.Length(i)+0.5)
		if i == 0 && title != "" {
			p.label(titleStyle, x, y, title)
			x += widthOf(titleStyle, title) + 20
		}
		for _, k := range row {
			if k.line {
				p.StrokeLine2(draw.LineStyle{Color: k.color, Width: 2, Dashes: k.dashes}, x, y, x+19, y)
			} else if k.color != nil {
				p.mark(vg.Point{X: x + 4, Y: y}, 4, k.color, k.hollow)
			}
			p.label(plain, x+k.indent(), y, k.name)
			at := x + k.indent() + widthOf(plain, k.name) + 5
			p.label(bold, at, y, k.value)
			p.label(plain, at+valueRoom(bold, k.value, 0), y, k.best)
			x += k.width + 14
		}
	}
	if len(rows) > 0 {
		p.Max.Y -= headingRow*vg.Length(len(rows)) + 4
	}
	p.Max.Y -= 4
}

// noted runs a layout that finds out only as it goes what it must leave out. The remarks
// that say so take room in turn, so it is rehearsed on no canvas until they stand.
func (p *painter) noted(h heading, layout func(p *painter) (remarks []string)) {
	var remarks []string
	for range 3 {
		trial := *p
		trial.Canvas.Canvas = vg.MultiCanvas()
		trial.heading(h.with(remarks...))
		found := layout(&trial)
		if slices.Equal(found, remarks) {
			break
		}
		remarks = found
	}
	p.heading(h.with(remarks...))
	layout(p)
}
