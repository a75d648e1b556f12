package gpu

import "github.com/gradbook/gradbook/devices"

// maxPoints bounds the sizes, counts and distances of convolution and pooling, whose kernels
// keep coordinates in 32 bits. Larger cases are declined.
const maxPoints = 1 << 30

// A box is three spatial sizes. Fewer spatial axes are the last ones of three.
type box struct{ z, y, x divisor }

func boxOf(sizes []int) box {
	s := padded(sizes, 1)
	return box{by(s[0]), by(s[1]), by(s[2])}
}

func (b *box) volume() int { return b.z.size * b.y.size * b.x.size }

func padded(values []int, fill int) [3]int {
	all := [3]int{fill, fill, fill}
	copy(all[3-len(values):], values)
	return all
}

// An image is a view of two axes and one to three spatial ones.
type image struct {
	start   int
	strides [5]int
}

func imageOf(v *devices.View) image {
	s := padded(v.Strides[2:v.Rank], 0)
	return image{v.Offset, [5]int{v.Strides[0], v.Strides[1], s[0], s[1], s[2]}}
}

// A window is a devices.Window with the sizes that it relates.
type window struct {
	in, out, taps, stride box
	padding, dilation     [3]int
}

// windowOf also reports whether every coordinate is within maxPoints.
func windowOf(x, y *devices.View, taps []int, w *devices.Window) (window, bool) {
	n := x.Rank - 2
	fits := max(x.Len(), y.Len()) < maxPoints
	for i := range n {
		reach := float64(y.Shape[2+i])*float64(w.Stride[i]) + float64(taps[i])*float64(w.Dilation[i])
		fits = fits && reach < maxPoints && abs(w.Padding[i]) < maxPoints
	}
	return window{
		in: boxOf(x.Shape[2:x.Rank]), out: boxOf(y.Shape[2:y.Rank]), taps: boxOf(taps), stride: boxOf(w.Stride[:n]),
		padding: padded(w.Padding[:n], 0), dilation: padded(w.Dilation[:n], 1),
	}, fits
}
