// Package picture makes the PNG bundles of a notebook, from images and from whatever
// gonum/plot draws. It is not public API.
package picture

import (
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgimg"

	"github.com/gradbook/gradbook/internal/task"
)

// A Raster is gonum's image canvas, made safe from paths that would hang it, quick on
// long lines, and open to interrupts.
type Raster struct {
	*vgimg.Canvas
	dashed       bool
	MissingGlyph bool // some text had a character that the font lacks
}

// NewRaster returns a canvas with density pixels to each unit of its size.
func NewRaster(width, height, density int, background color.Color) *Raster {
	return &Raster{Canvas: vgimg.NewWith(
		vgimg.UseWH(vg.Length(width), vg.Length(height)), vgimg.UseDPI(72*density), vgimg.UseBackgroundColor(background))}
}

func wild(c vg.PathComp) bool {
	return !(math.Abs(float64(c.Pos.X))+math.Abs(float64(c.Pos.Y))+math.Abs(float64(c.Radius)) < 1e6)
}

// SetLineDash implements vg.Canvas.
func (r *Raster) SetLineDash(pattern []vg.Length, offset vg.Length) {
	r.dashed = len(pattern) > 0
	r.Canvas.SetLineDash(pattern, offset)
}

// Stroke draws a long line in pieces: the rasteriser's time grows with the square of
// the crossings in a row of pixels.
func (r *Raster) Stroke(path vg.Path) {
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

// Fill implements vg.Canvas.
func (r *Raster) Fill(path vg.Path) {
	task.Current().Poll()
	if !slices.ContainsFunc(path, wild) {
		r.Canvas.Fill(path)
	}
}

// FillString implements vg.Canvas.
func (r *Raster) FillString(face font.Face, at vg.Point, text string) {
	r.MissingGlyph = r.MissingGlyph || LacksGlyph(face, text)
	if !wild(vg.PathComp{Pos: at}) {
		r.Canvas.FillString(face, at, text)
	}
}

// LacksGlyph reports whether the font has no shape for a character of s.
func LacksGlyph(face font.Face, s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool {
		i, err := face.Face.GlyphIndex(nil, r)
		return err != nil || i == 0
	})
}
