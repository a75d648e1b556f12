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
}

// A Figure is ready to be drawn in any format.
type Figure struct {
	Text string // the plain-text form

	width, height int
	paint         func(*painter)
}

func (f Frame) figure(width, height int, text string, paint func(*painter)) *Figure {
	if f.Width > 0 {
		width, height = f.Width, f.Height
	}
	return &Figure{text, width, height, paint}
}

// A Theme is the colours of all but the data.
type Theme struct{ background, ink, rule color.Color }

var (
	// Notebook is transparent, with a grey that has a contrast of at least 4 to 1 on
	// white and on JupyterLab's dark background. A picture cannot know the theme.
	Notebook = Theme{color.Transparent, color.NRGBA{0x78, 0x7d, 0x85, 0xff}, color.NRGBA{0x80, 0x84, 0x8c, 0x38}}
	// Paper is for files.
	Paper = Theme{color.White, color.NRGBA{0x33, 0x37, 0x3d, 0xff}, color.NRGBA{0x80, 0x84, 0x8c, 0x38}}
)

// SVG draws the figure as vectors.
func (f *Figure) SVG(theme Theme) string {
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
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" `+
		`width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" stroke-linejoin="round">`+"\n<g %s", f.width, f.height, body)
}

// PNG draws the figure with density pixels to each of its own.
func (f *Figure) PNG(theme Theme, density int) []byte {
	data, _ := f.png(theme, density)
	return data
}

func (f *Figure) png(theme Theme, density int) (data []byte, complete bool) {
	c := picture.NewRaster(f.width, f.height, density, theme.background)
	f.paint(&painter{Canvas: draw.New(aligned{c, float64(density)}), Theme: theme, density: density})
	return picture.Encode(c.Image()), !c.MissingGlyph
}

// maxSVG is the size above which a still figure goes without its SVG form.
const maxSVG = 500 << 10

// Still returns the figure as a sharp PNG. If the built-in font lacks one of its
// characters, an SVG comes too, which the browser letters with its own fonts.
func (f *Figure) Still() output.Bundle {
	data, complete := f.png(Notebook, 2)
	b := picture.Bundle(f.Text, data, f.width, f.height)
	if !complete {
		if svg := f.SVG(Notebook); len(svg) <= maxSVG {
			b.Data["image/svg+xml"] = svg
		}
	}
	return b
}

// Live returns the figure as SVG, which takes a fraction of a PNG's time. The final
// frame has a small PNG too, since JupyterLab shows no SVG in a notebook that it does
// not trust, such as one that was run elsewhere.
func (f *Figure) Live(final bool) output.Bundle {
	b := output.Text(f.Text)
	if final {
		b = picture.Bundle(f.Text, f.PNG(Notebook, 1), f.width, f.height)
	}
	b.Data["image/svg+xml"] = f.SVG(Notebook)
	return b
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
