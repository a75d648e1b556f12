package vision

import (
	"image"
	"image/color"
	"runtime"
	"sync"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// Of returns an image as Float32 [channels height width], from 0 to 1, with all of its 8 or 16
// bits. A grey image has one channel. Any other has red, green and blue, and then its opacity
// unless it is opaque throughout. The colours are not multiplied by the opacity.
func Of(m image.Image) *tensor.Tensor {
	if m == nil {
		fail("Of", tensor.ErrArgument, "the image is nil")
	}
	if size := m.Bounds().Size(); size.X < 0 || size.Y < 0 || float64(size.X)*float64(size.Y) > maxPixels {
		fail("Of", tensor.ErrShape, "the image has %d × %d pixels, and the limit is %d", size.X, size.Y, maxPixels)
	}
	return tensor.Scoped(func() *tensor.Tensor { return scale(planes(m, false)) })
}

func scale(levels *tensor.Tensor, top float64) *tensor.Tensor {
	return levels.As(tensor.Float32).Div(top)
}

// planes returns an image's levels, which run from 0 to top, as [channels height width]. A
// video's luma and chroma, which WebP has, do not span the whole byte as JPEG's do.
func planes(m image.Image, video bool) (levels *tensor.Tensor, top float64) {
	r := m.Bounds()
	w, h := r.Dx(), r.Dy()
	bytes := func(channels int, fill func(y int, rows [4][]uint8)) (*tensor.Tensor, float64) {
		all := make([]uint8, channels*h*w)
		inBands(h, w, func(y int) { fill(y, rowsOf(all, channels, y, h, w)) })
		return shaped(all, channels, h, w, 255), 255
	}
	switch m := m.(type) {
	case *image.Gray:
		return bytes(1, func(y int, to [4][]uint8) { copy(to[0], m.Pix[y*m.Stride:]) })
	case *image.YCbCr:
		return bytes(3, func(y int, to [4][]uint8) { convertRow(m, r.Min.Y+y, video, to) })
	case *image.NYCbCrA:
		return bytes(4, func(y int, to [4][]uint8) {
			convertRow(&m.YCbCr, r.Min.Y+y, video, to)
			copy(to[3], m.A[y*m.AStride:])
		})
	case *image.NRGBA:
		return bytes(4, func(y int, to [4][]uint8) { unweave(m.Pix[y*m.Stride:], to) })
	case *image.RGBA:
		if m.Opaque() {
			return bytes(4, func(y int, to [4][]uint8) { unweave(m.Pix[y*m.Stride:], to) })
		}
	}
	// Any other image is asked for each pixel, on this goroutine, since it may be a cell's.
	channels := 4
	if _, paletted := m.ColorModel().(color.Palette); !paletted && (m.ColorModel() == color.GrayModel || m.ColorModel() == color.Gray16Model) {
		channels = 1
	}
	all := make([]int32, channels*h*w)
	for y := range h {
		task.Current().Poll()
		to := rowsOf(all, channels, y, h, w)
		for x := range w {
			c := straight(m.At(r.Min.X+x, r.Min.Y+y))
			for i, level := range []uint16{c.R, c.G, c.B, c.A}[:channels] {
				to[i][x] = int32(level)
			}
		}
	}
	return shaped(all, channels, h, w, 65535), 65535
}

// straight keeps the colour of a transparent pixel, which color.Color's own method loses.
func straight(c color.Color) color.NRGBA64 {
	if c, ok := c.(color.NRGBA); ok {
		return color.NRGBA64{R: 257 * uint16(c.R), G: 257 * uint16(c.G), B: 257 * uint16(c.B), A: 257 * uint16(c.A)}
	}
	return color.NRGBA64Model.Convert(c).(color.NRGBA64)
}

func rowsOf[T any](all []T, channels, y, h, w int) (rows [4][]T) {
	for c := range channels {
		rows[c] = all[(c*h+y)*w:][:w]
	}
	return rows
}

// shaped leaves out an opacity that is full throughout.
func shaped[T uint8 | int32](all []T, channels, h, w int, top T) *tensor.Tensor {
	if channels == 4 {
		opaque := true
		for _, a := range all[3*h*w:] {
			opaque = opaque && a == top
		}
		if opaque {
			all, channels = all[:3*h*w], 3
		}
	}
	return tensor.Of(all).Reshape(channels, h, w)
}

// inBands calls row for each row, on several goroutines if the image is large.
func inBands(h, w int, row func(y int)) {
	bands := max(1, min(runtime.GOMAXPROCS(0), h*w>>18))
	band := func(i int) {
		for y := h * i / bands; y < h*(i+1)/bands; y++ {
			row(y)
		}
	}
	// The last row goes first, so that a malformed image panics on the caller's goroutine.
	if h > 0 {
		row(h - 1)
	}
	var others sync.WaitGroup
	for i := 1; i < bands; i++ {
		others.Go(func() { band(i) })
	}
	band(0)
	others.Wait()
}

func unweave(pixels []uint8, to [4][]uint8) {
	for x := range to[0] {
		p := pixels[4*x : 4*x+4]
		to[0][x], to[1][x], to[2][x], to[3][x] = p[0], p[1], p[2], p[3]
	}
}

// convertRow turns a row of luma and chroma into red, green and blue.
func convertRow(m *image.YCbCr, y int, video bool, to [4][]uint8) {
	red, green, blue := to[0], to[1][:len(to[0])], to[2][:len(to[0])]
	chromaRow(m, m.Cb, y, blue)
	chromaRow(m, m.Cr, y, red)
	// BT.601, in 16 bits of fraction.
	k := [...]int32{1 << 16, 1 << 15, 91881, 22554, 46802, 116130}
	if video {
		k = [...]int32{76309, 1<<15 - 16*76309, 104597, 25675, 53279, 132201}
	}
	for x, luma := range m.Y[m.YOffset(m.Rect.Min.X, y):][:len(red)] {
		l, cb, cr := int32(luma)*k[0]+k[1], int32(blue[x])-128, int32(red[x])-128
		red[x], green[x], blue[x] = clip(l+k[2]*cr), clip(l-k[3]*cb-k[4]*cr), clip(l+k[5]*cb)
	}
}

func clip(v int32) uint8 {
	if uint32(v) >= 1<<24 {
		return uint8(^(v >> 31))
	}
	return uint8(v >> 16)
}

// chromaRow gives each pixel of a row its chroma. One that was halved is interpolated, as
// libjpeg and libwebp do it, and so as the images that models were trained on have it.
func chromaRow(m *image.YCbCr, plane []uint8, y int, to []uint8) {
	r := m.Rect
	halved := m.SubsampleRatio == image.YCbCrSubsampleRatio420 || m.SubsampleRatio == image.YCbCrSubsampleRatio422
	switch {
	case m.SubsampleRatio == image.YCbCrSubsampleRatio444:
		copy(to, plane[m.COffset(r.Min.X, y):])
		return
	case !halved || r.Min.X%2 != 0 || r.Min.X < 0 || r.Min.Y < 0 || len(to) == 0:
		for x := range to {
			to[x] = plane[m.COffset(r.Min.X+x, y)]
		}
		return
	}
	neighbour := y
	if m.SubsampleRatio == image.YCbCrSubsampleRatio420 {
		neighbour = min(max(y-1+2*(y%2), r.Min.Y), r.Max.Y-1)
	}
	n := (len(to) + 1) / 2
	near, far := plane[m.COffset(r.Min.X, y):][:n], plane[m.COffset(r.Min.X, neighbour):][:n]
	left := 3*uint32(near[0]) + uint32(far[0])
	to[0] = uint8((left + 2) / 4)
	for i := 1; i < n; i++ {
		right := 3*uint32(near[i]) + uint32(far[i])
		to[2*i-1], to[2*i], left = uint8((3*left+right+7)/16), uint8((3*right+left+8)/16), right
	}
	if len(to)%2 == 0 {
		to[len(to)-1] = uint8((4*left + 7) / 16)
	}
}
