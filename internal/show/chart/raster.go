package chart

import (
	"fmt"
	"image"
	"image/color"
	imagedraw "image/draw"
	"math"
	"slices"

	xdraw "golang.org/x/image/draw"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
)

// A raster is gonum's image canvas, made safe from paths that would hang it, quick on
// long lines, and open to interrupts.
type raster struct {
	*vgimg.Canvas
	density      int
	dashed       bool
	missingGlyph bool
}

func newRaster(width, height, density int, background color.Color) *raster {
	return &raster{density: density, Canvas: vgimg.NewWith(
		vgimg.UseWH(vg.Length(width), vg.Length(height)), vgimg.UseDPI(72*density), vgimg.UseBackgroundColor(background))}
}

func wild(c vg.PathComp) bool {
	return !(math.Abs(float64(c.Pos.X))+math.Abs(float64(c.Pos.Y))+math.Abs(float64(c.Radius)) < 1e6)
}

func (r *raster) SetLineDash(pattern []vg.Length, offset vg.Length) {
	r.dashed = len(pattern) > 0
	r.Canvas.SetLineDash(pattern, offset)
}

// Stroke draws a long line in pieces: the rasteriser's time grows with the square of
// the crossings in a row of pixels.
func (r *raster) Stroke(path vg.Path) {
	const piece = 64
	open := !slices.ContainsFunc(path, func(c vg.PathComp) bool { return c.Type > vg.LineComp })
	for len(path) > 0 {
		task.Current().Poll()
		n := len(path)
		if open && (!r.dashed || n > 16*piece) {
			n = min(n, piece)
		}
		if part := slices.Clone(path[:n]); !slices.ContainsFunc(part, wild) {
			if open {
				part[0].Type = vg.MoveComp
			}
			r.Canvas.Stroke(part)
		}
		if n == len(path) {
			return
		}
		path = path[n-1:]
	}
}

func (r *raster) Fill(path vg.Path) {
	task.Current().Poll()
	if !slices.ContainsFunc(path, wild) {
		r.Canvas.Fill(path)
	}
}

func (r *raster) FillString(face font.Face, at vg.Point, text string) {
	r.missingGlyph = r.missingGlyph || lacksGlyph(face, text)
	if !wild(vg.PathComp{Pos: at}) {
		r.Canvas.FillString(face, at, text)
	}
}

// aligned is a raster whose images are made at its own density and never transformed,
// so it copies them pixel for pixel where gonum would blur them.
type aligned struct{ *raster }

func (a aligned) DrawImage(rect vg.Rectangle, img image.Image) {
	to, density := a.Image(), float64(a.density)
	at := image.Pt(int(math.Round(float64(rect.Min.X)*density)), to.Bounds().Dy()-int(math.Round(float64(rect.Max.Y)*density)))
	imagedraw.Draw(to, img.Bounds().Add(at), img, image.Point{}, imagedraw.Over)
}

// Plot draws a user's own plot as it is, on white if it has no background.
func Plot(original *plot.Plot) (b output.Bundle, err error) {
	p := *original // drawing adjusts the axes
	for _, a := range []*plot.Axis{&p.X, &p.Y} {
		empty := math.IsInf(a.Min, 1) && math.IsInf(a.Max, -1)
		span, size := math.Abs(a.Max-a.Min), max(math.Abs(a.Min), math.Abs(a.Max))
		if !empty && (!(size < 1e150) || span != 0 && span < 1e-150 || span < size*1e-15 && (span > 0 || size > 1e15)) {
			return b, fmt.Errorf("cannot draw an axis from %v to %v; set its Min and Max", a.Min, a.Max)
		}
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cannot draw the plot: %v", cause)
		}
	}()
	const width, height = 450, 270 // in points, which gonum's font sizes are meant for
	c := newRaster(width, height, 3, color.White)
	p.Draw(draw.Crop(draw.New(c), 6, -8, 6, -6))
	text := fmt.Sprintf("plot: x from %s to %s, y from %s to %s", Number(p.X.Min), Number(p.X.Max), Number(p.Y.Min), Number(p.Y.Max))
	if p.Title.Text != "" {
		text = grid.Clean(p.Title.Text, maxTitle) + "\n" + text
	}
	return pngBundle(text, encode(c.Image()), width*4/3, height*4/3), nil
}

// maxPicture is the longest side, in pixels, of a picture that is sent as it is.
const maxPicture = 2048

// Picture returns an image at its own size, or shrunk if it is very large.
func Picture(img image.Image) (output.Bundle, error) {
	size := img.Bounds().Size()
	text := fmt.Sprintf("image, %d×%d pixels", size.X, size.Y)
	if size.X <= 0 || size.Y <= 0 {
		return output.Text(text), nil
	}
	if max(size.X, size.Y) >= 1e9 { // as image.Uniform is
		return output.Bundle{}, fmt.Errorf("cannot draw an %s", text)
	}
	if long := max(size.X, size.Y); long > maxPicture {
		small := image.NewRGBA(image.Rect(0, 0, max(1, size.X*maxPicture/long), max(1, size.Y*maxPicture/long)))
		xdraw.ApproxBiLinear.Scale(small, small.Rect, img, img.Bounds(), xdraw.Src, nil)
		img, size = small, small.Rect.Size()
	}
	return pngBundle(text, encode(img), size.X, size.Y), nil
}
