// Package chart draws the figures of package display with gonum/plot, from plain
// numbers. It is not public API.
//
// gonum/plot hangs or panics on NaN, infinities, huge ranges and empty log axes. So it
// never sees data: a scale maps every value into the unit square first. Lengths are
// CSS pixels.
package chart

import (
	"fmt"
	"image"
	"image/color"
	imagedraw "image/draw"
	"math"
	"strings"
	"time"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/show/picture"
)

// A Frame is what surrounds the data. Its zero value gives the defaults.
type Frame struct {
	Title, XLabel, YLabel string
	Width, Height         int
	LogX, LogY            bool
	XRange, YRange        *[2]float64
	Zone                  *time.Location // if it is set, x is a date in seconds
	Narrow                bool           // the figure shares a row
}

// A Figure is ready to be drawn in any format.
type Figure struct {
	Text string // the plain-text form

	width, height int
	paint         func(*painter)
}

// narrowWidth lets two figures stand side by side in a notebook of the usual width.
const narrowWidth = 440

// size returns the size of a figure that would choose the given one.
func (f Frame) size(width, height int) (int, int) {
	switch {
	case f.Width > 0:
		return f.Width, f.Height
	case f.Narrow:
		return min(width, narrowWidth), height
	}
	return width, height
}

// figure returns a figure of the given size. Unless the user chose that, it grows to
// make room for a long heading.
func (f Frame) figure(h heading, width, height int, text string, paint func(*painter)) *Figure {
	if f.Width > 0 {
		width, height = f.Width, f.Height
	} else {
		height += headingRow * max(0, h.rows(width)-2)
	}
	return &Figure{text, width, height, paint}
}

// A Theme is the colours of all but the data.
type Theme struct {
	background, ink color.Color
	rule            color.NRGBA
}

var (
	// Notebook is transparent, with a grey that has a contrast of at least 4 to 1 on
	// white and on JupyterLab's dark background. A picture cannot know the theme.
	Notebook = Theme{color.Transparent, color.NRGBA{0x78, 0x7d, 0x85, 0xff}, color.NRGBA{0x80, 0x84, 0x8c, 0x38}}
	// Paper is for files.
	Paper = Theme{color.White, color.NRGBA{0x33, 0x37, 0x3d, 0xff}, color.NRGBA{0x80, 0x84, 0x8c, 0x38}}
)

// SVG draws the figure as vectors.
func (f *Figure) SVG(theme Theme) string {
	svg, _ := f.svg(theme)
	return svg
}

func (f *Figure) svg(theme Theme) (string, hover) {
	c := &vectors{Canvas: vgsvg.New(vg.Length(f.width), vg.Length(f.height))}
	p := &painter{Canvas: draw.New(c), Theme: theme, density: 2}
	if theme.background != color.Transparent {
		p.fill(p.Rectangle, theme.background)
	}
	f.paint(p)
	_, body, _ := strings.Cut(c.text(), "<g ")
	// Each old string holds a quote, which is escaped in text, so no label can match.
	body = strings.NewReplacer(
		`"font-family:Liberation Sans;`, `"font-family:Liberation Sans,Arial,Helvetica,sans-serif;`,
		`"data:image/jpg;`, `"data:image/png;`,
	).Replace(body)
	return svgStart(f.width, f.height) + "<g " + body, p.hover
}

func svgStart(width, height int) string {
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" `+
		`width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" stroke-linejoin="round">`+"\n", width, height)
}

// PNG draws the figure with density pixels to each of its own.
func (f *Figure) PNG(theme Theme, density int) []byte {
	data, _, _ := f.png(theme, density)
	return data
}

func (f *Figure) png(theme Theme, density int) (data []byte, h hover, complete bool) {
	c := picture.NewRaster(f.width, f.height, density, theme.background)
	p := &painter{Canvas: draw.New(aligned{c, float64(density)}), Theme: theme, density: density}
	f.paint(p)
	return picture.Encode(c.Image()), p.hover, !c.MissingGlyph
}

// maxSVG is the size above which a still figure goes without its SVG form.
const maxSVG = 500 << 10

// Still returns the figure as a sharp PNG. If the built-in font lacks one of its
// characters, an SVG comes too, which the browser letters with its own fonts.
func (f *Figure) Still() Tile {
	data, h, complete := f.png(Notebook, 2)
	b := picture.Bundle(f.Text, data, f.width, f.height)
	if !complete {
		if svg := f.SVG(Notebook); len(svg) <= maxSVG {
			b.Data["image/svg+xml"] = svg
		}
	}
	return pictureTile(b, f.width, f.height, h)
}

// Live returns the figure as SVG, which takes a fraction of a PNG's time, and as HTML
// that lays the tips over it. The final frame has a small PNG too, for readers of a saved
// notebook that show neither.
func (f *Figure) Live(final bool) Tile {
	b := output.Text(f.Text)
	if final {
		b = picture.Bundle(f.Text, f.PNG(Notebook, 1), f.width, f.height)
	}
	svg, h := f.svg(Notebook)
	b.Data["image/svg+xml"] = svg
	t := pictureTile(b, f.width, f.height, h)
	b.Data["text/html"] = page(t.markup, f.Text)
	return t
}

// aligned is a raster whose images are made at its own density and never transformed,
// so it copies them pixel for pixel where gonum would blur them.
type aligned struct {
	*picture.Raster
	density float64
}

func (a aligned) DrawImage(rect vg.Rectangle, img image.Image) {
	to, density := a.Image(), a.density
	at := image.Pt(int(math.Round(float64(rect.Min.X)*density)), to.Bounds().Dy()-int(math.Round(float64(rect.Max.Y)*density)))
	imagedraw.Draw(to, img.Bounds().Add(at), img, image.Point{}, imagedraw.Over)
}
