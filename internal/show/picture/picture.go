package picture

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"

	xdraw "golang.org/x/image/draw"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/output"
)

// Encode returns an image as a PNG.
func Encode(img image.Image) []byte {
	var b bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&b, img) // it fails only for an empty image
	return b.Bytes()
}

// Bundle returns a PNG that is shown at the given size.
func Bundle(text string, data []byte, width, height int) output.Bundle {
	b := output.Text(text)
	b.Data["image/png"] = base64.StdEncoding.EncodeToString(data)
	b.Metadata = map[string]any{"image/png": map[string]any{"width": width, "height": height}}
	return b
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
	c := NewRaster(width, height, 3, color.White)
	p.Draw(draw.Crop(draw.New(c), 6, -8, 6, -6))
	text := fmt.Sprintf("plot: x from %s to %s, y from %s to %s", grid.Number(p.X.Min), grid.Number(p.X.Max), grid.Number(p.Y.Min), grid.Number(p.Y.Max))
	if p.Title.Text != "" {
		text = grid.Clean(p.Title.Text, 200) + "\n" + text
	}
	return Bundle(text, Encode(c.Image()), width*4/3, height*4/3), nil
}

// maxPicture is the longest side, in pixels, of a picture that is sent as it is.
const maxPicture = 2048

// Image returns an image at its own size, or shrunk if it is very large.
func Image(img image.Image) (output.Bundle, error) {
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
	return Bundle(text, Encode(img), size.X, size.Y), nil
}

// Size returns the size that Bundle gave to b, and false for another kind of bundle.
func Size(b output.Bundle) (width, height int, ok bool) {
	size, ok := b.Metadata["image/png"].(map[string]any)
	width, _ = size["width"].(int)
	height, _ = size["height"].(int)
	return width, height, ok
}
