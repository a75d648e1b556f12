package chart

import (
	"image"
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gradbook/gradbook/internal/show/grid"
)

// palette holds colours of middle lightness, which stand out on light and on dark.
var palette = [...]color.NRGBA{
	{0x2f, 0x81, 0xe0, 0xff}, {0xe8, 0x7d, 0x1e, 0xff}, {0x1f, 0xa1, 0x79, 0xff}, {0xa3, 0x67, 0xdc, 0xff}, {0xe0, 0x4f, 0x5f, 0xff},
	{0x22, 0xb0, 0xcc, 0xff}, {0xbd, 0xa2, 0x12, 0xff}, {0xe2, 0x74, 0xbd, 0xff}, {0x9c, 0x6b, 0x4e, 0xff}, {0x7d, 0xaf, 0x3c, 0xff},
}

func colorOf(series int) color.NRGBA { return palette[series%len(palette)] }

func faded(c color.NRGBA, opacity float64) color.NRGBA {
	c.A = uint8(max(1, opacity*255))
	return c
}

// A painter draws on a part of a figure.
type painter struct {
	draw.Canvas
	Theme
	density int  // the pixels of an image to each of the figure's
	upright bool // the labels of the x axis are turned to read upwards
	hover   hover
}

func (p *painter) style(size vg.Length, x text.XAlignment, y text.YAlignment) text.Style {
	return text.Style{Color: p.ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size},
		XAlign: x, YAlign: y, Handler: text.Plain{Fonts: font.DefaultCache}}
}

// label draws one line whose capitals are centred on y.
func (p *painter) label(style text.Style, x, y vg.Length, s string) {
	if s == "" {
		return
	}
	p.SetColor(style.Color)
	at := vg.Point{X: x + vg.Length(style.XAlign)*style.Width(s), Y: y - 0.35*style.Font.Size}
	p.FillString(font.DefaultCache.Lookup(style.Font, style.Font.Size), at, s)
}

func box(x0, y0, x1, y1 vg.Length) vg.Rectangle {
	return vg.Rectangle{Min: vg.Point{X: x0, Y: y0}, Max: vg.Point{X: x1, Y: y1}}
}

func (p *painter) fill(r vg.Rectangle, c color.Color) {
	p.SetColor(c)
	p.Fill(r.Path())
}

// mark draws a dot or a ring.
func (p *painter) mark(at vg.Point, radius vg.Length, c color.Color, hollow bool) {
	style := draw.GlyphStyle{Color: c, Radius: radius, Shape: draw.CircleGlyph{}}
	if hollow {
		style.Shape = ring{}
	}
	p.DrawGlyphNoClip(style, at)
}

// cross is the mark of a value that cannot be drawn.
func (p *painter) cross(at vg.Point, c color.Color) {
	style := draw.LineStyle{Color: c, Width: 1.4}
	p.StrokeLine2(style, at.X-3, at.Y-3, at.X+3, at.Y+3)
	p.StrokeLine2(style, at.X-3, at.Y+3, at.X+3, at.Y-3)
}

// pixels returns a blank image that covers r.
func (p *painter) pixels(r vg.Rectangle) *image.RGBA {
	size := r.Size().Scale(vg.Length(p.density))
	return image.NewRGBA(image.Rect(0, 0, max(1, int(math.Round(float64(size.X)))), max(1, int(math.Round(float64(size.Y))))))
}

// ring is the mark for the second round of the palette.
type ring struct{}

func (ring) DrawGlyph(c *draw.Canvas, style draw.GlyphStyle, at vg.Point) {
	c.SetLineStyle(draw.LineStyle{Color: style.Color, Width: 1.6})
	var path vg.Path
	path.Move(vg.Point{X: at.X + style.Radius - 0.8, Y: at.Y})
	path.Arc(at, style.Radius-0.8, 0, 2*math.Pi)
	c.Stroke(path)
}

// axes draws the ticks and the labels, and leaves the room for the data as the canvas.
func (p *painter) axes(f Frame, xTicks, yTicks []plot.Tick) {
	g := plot.New()
	g.BackgroundColor = nil
	set := func(a *plot.Axis, label string, room vg.Length, ticks []plot.Tick, x text.XAlignment, y text.YAlignment) {
		a.Min, a.Max, a.Width, a.Padding = 0, 1, 0, 5
		a.Tick.Marker, a.Tick.Length, a.Tick.Label = plot.ConstantTicks(ticks), 0, p.style(11, x, y)
		a.Label.TextStyle, a.Label.Padding = p.style(12, text.XCenter, text.YBottom), 5
		a.Label.Text = shorten(label, within(a.Label.TextStyle, room-60))
	}
	set(&g.X, f.XLabel, p.Size().X, xTicks, text.XCenter, text.YTop)
	set(&g.Y, f.YLabel, p.Size().Y, yTicks, text.XRight, text.YCenter)
	if p.upright {
		g.X.Tick.Label.Rotation, g.X.Tick.Label.XAlign, g.X.Tick.Label.YAlign = math.Pi/2, text.XRight, text.YCenter
	}
	g.Draw(p.Canvas)
	p.Canvas = g.DataCanvas(p.Canvas)
}

func (p *painter) faintRule() color.Color { return faded(p.rule, 0.1) }

// rules draws a line across the data for each tick.
func (p *painter) rules(c color.Color, xTicks, yTicks []plot.Tick) {
	style := draw.LineStyle{Color: c, Width: 1}
	crisp := func(v vg.Length) vg.Length { return vg.Length(math.Floor(float64(v))) + 0.5 }
	for _, t := range xTicks {
		p.StrokeLine2(style, crisp(p.X(t.Value)), p.Min.Y, crisp(p.X(t.Value)), p.Max.Y)
	}
	for _, t := range yTicks {
		p.StrokeLine2(style, p.Min.X, crisp(p.Y(t.Value)), p.Max.X, crisp(p.Y(t.Value)))
	}
}

// numberAxes draws the axes of two scales.
func (p *painter) numberAxes(f Frame, x, y *scale) {
	xTicks, yTicks := x.ticks(int(p.Size().X/85)), y.ticks(int(p.Size().Y/42))
	p.axes(f, xTicks, yTicks)
	p.rules(p.faintRule(), x.minorTicks(p.Size().X), y.minorTicks(p.Size().Y))
	p.rules(p.rule, xTicks, yTicks)
}

// titled puts the frame's title above the lines of a plain-text form.
func (f Frame) titled(lines ...string) (s string) {
	if f.Title != "" {
		s = grid.Clean(f.Title, maxTitle)
	}
	for _, line := range lines {
		if s != "" && line != "" {
			s += "\n"
		}
		s += line
	}
	return s
}

// leftOut is the remark on values that have no place in a figure.
func leftOut(n int, log bool) []string {
	switch {
	case n == 0:
		return nil
	case log:
		return []string{grid.Count(int64(n)) + " NaN, Inf or ≤ 0"}
	}
	return []string{grid.Count(int64(n)) + " NaN or Inf"}
}

// beyond reports whether v lies outside a range, if one is given.
func beyond(given *[2]float64, v float64) bool { return given != nil && (v < given[0] || v > given[1]) }

// outOfRange is the remark on values that a given range cuts off.
func outOfRange(n int) []string {
	if n == 0 {
		return nil
	}
	return []string{grid.Count(int64(n)) + " out of range"}
}
