package chart

import (
	"encoding/base64"
	"fmt"
	"html"
	"image"
	"image/png"
	"strings"

	xdraw "golang.org/x/image/draw"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/show/picture"
)

// A Tile is an output that can stand alone or in a row.
type Tile struct {
	output.Bundle
	markup        string
	width, height int // of a picture, and otherwise 0
}

// TileOf makes a tile of any output: of its picture, its HTML or its text.
func TileOf(b output.Bundle) Tile {
	if width, height, ok := picture.Size(b); ok {
		return pictureTile(b, width, height, hover{})
	}
	markup, ok := b.Data["text/html"]
	if !ok {
		markup = "<pre>" + html.EscapeString(b.Data["text/plain"]) + "</pre>"
	}
	return Tile{Bundle: b, markup: markup}
}

func pictureTile(b output.Bundle, width, height int, h hover) Tile {
	t := Tile{Bundle: b, width: width, height: height}
	first, _, _ := strings.Cut(b.Data["text/plain"], "\n")
	t.markup = fmt.Sprintf(`<div style="position:relative;max-width:%dpx"><img src="%s" alt="%s" width="%[1]d" height="%[4]d" `+
		`style="display:block;width:100%%;height:auto">%[5]s</div>`, width, t.address(), html.EscapeString(first), height, h.markup(width, height))
	return t
}

// address returns the tile's picture as a data URL.
func (t Tile) address() string {
	if svg, ok := t.Data["image/svg+xml"]; ok {
		return "data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(svg))
	}
	return "data:image/png;base64," + t.Data["image/png"]
}

func page(markup, text string) string {
	return grid.WithFallback(hoverStyle+markup, text+"\n(for the picture, export again with \"Sanitize HTML output\" unticked)")
}

// Row returns tiles side by side, which shrink and then wrap in a narrow window. Its final
// frame is also one picture, for readers of a notebook that take no HTML.
func Row(tiles []Tile, final bool) output.Bundle {
	var markup strings.Builder
	var texts []string
	for _, t := range tiles {
		size := "margin-right:16px;"
		if t.width > 0 {
			size = fmt.Sprintf("flex:%d 1 %dpx;max-width:%[1]dpx;", t.width, t.width*2/3)
		}
		// A sanitiser that knows no flex keeps the inline block.
		fmt.Fprintf(&markup, `<div style="display:inline-block;vertical-align:top;min-width:0;%s">%s</div>`, size, t.markup)
		texts = append(texts, t.Data["text/plain"])
		final = final && t.width > 0
	}
	b := output.Text(strings.Join(texts, "\n"))
	if final && len(tiles) > 0 {
		b = joined(tiles, b.Data["text/plain"])
	}
	b.Data["text/html"] = page(`<div style="display:flex;flex-wrap:wrap;align-items:flex-start;gap:4px 8px">`+markup.String()+"</div>", b.Data["text/plain"])
	return b
}

// maxRowWidth is where the one picture of a row wraps.
const maxRowWidth = 1400

func joined(tiles []Tile, text string) output.Bundle {
	var all image.Rectangle
	var at image.Point
	places := make([]image.Rectangle, len(tiles))
	for i, t := range tiles {
		if at.X > 0 && at.X+t.width > maxRowWidth {
			at = image.Pt(0, all.Max.Y)
		}
		places[i] = image.Rect(0, 0, t.width, t.height).Add(at)
		all, at.X = all.Union(places[i]), at.X+t.width
	}
	canvas, svg := image.NewRGBA(all), svgStart(all.Dx(), all.Dy())
	for i, t := range tiles {
		r := places[i]
		svg += fmt.Sprintf(`<image x="%d" y="%d" width="%d" height="%d" xlink:href="%s"/>`, r.Min.X, r.Min.Y, r.Dx(), r.Dy(), t.address())
		if img, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(t.Data["image/png"]))); err == nil {
			xdraw.ApproxBiLinear.Scale(canvas, r, img, img.Bounds(), xdraw.Src, nil)
		}
	}
	b := picture.Bundle(text, picture.Encode(canvas), all.Dx(), all.Dy())
	b.Data["image/svg+xml"] = svg + "</svg>\n"
	return b
}
