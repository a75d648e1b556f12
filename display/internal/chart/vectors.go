package chart

import (
	"fmt"
	"strings"

	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/gradbook/gradbook/internal/show/picture"
)

// vectors is an SVG canvas whose labels keep the widths that they were laid out with.
// A browser that lacks the font may take a wider one, and neighbours would overlap.
type vectors struct {
	*vgsvg.Canvas
	pins []string // attributes for each label, in order
}

func (c *vectors) FillString(face font.Face, at vg.Point, s string) {
	pin := ""
	if !picture.LacksGlyph(face, s) { // otherwise the width is not known
		pin = fmt.Sprintf(`textLength="%.1f" lengthAdjust="spacingAndGlyphs" `, face.Width(s))
	}
	c.pins = append(c.pins, pin)
	c.Canvas.FillString(face, at, s)
}

// text returns the document.
func (c *vectors) text() string {
	var b strings.Builder
	_, _ = c.WriteTo(&b)                              // a Builder does not fail
	parts := strings.SplitAfter(b.String(), "<text ") // a label's own < is escaped
	for i, pin := range c.pins {
		parts[i] += pin
	}
	return strings.Join(parts, "")
}
