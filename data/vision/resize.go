package vision

import (
	"math"

	"github.com/gradbook/gradbook/tensor"
)

// Resize returns images of another size, by bilinear interpolation with antialiasing. The
// values are those of torchvision's Resize, and the dtype stays. It takes [Nearest] and
// [NoAntialias].
func Resize(t *tensor.Tensor, height, width int, opts ...Option) *tensor.Tensor {
	return settle("Resize", opts, "Nearest", "NoAntialias").resize("Resize", t, height, width)
}

// ResizeShorter is [Resize] to the given length of the shorter side, with the proportions kept.
func ResizeShorter(t *tensor.Tensor, length int, opts ...Option) *tensor.Tensor {
	const op = "ResizeShorter"
	h, w := sizeOf(op, t)
	return settle(op, opts, "Nearest", "NoAntialias").resize(op, t, length*h/min(h, w), length*w/min(h, w))
}

// sizeOf returns the height and the width of images.
func sizeOf(op string, t *tensor.Tensor) (h, w int) {
	if t == nil {
		fail(op, tensor.ErrArgument, "the tensor is nil")
	}
	if t.Rank() < 2 || t.Dim(-2) == 0 || t.Dim(-1) == 0 {
		fail(op, tensor.ErrShape, "an image is [channels height width] with some pixels, not %v", t.Shape())
	}
	return t.Dim(-2), t.Dim(-1)
}

func (s settings) resize(op string, t *tensor.Tensor, height, width int) *tensor.Tensor {
	sizeOf(op, t)
	if height < 1 || width < 1 || float64(height)*float64(width) > maxPixels {
		fail(op, tensor.ErrShape, "an image must have from 1 to %d pixels, not a height of %d and a width of %d", maxPixels, height, width)
	}
	if t.DType() == tensor.Bool && !s.nearest {
		fail(op, tensor.ErrDType, "truth values cannot be blended; pass vision.Nearest()")
	}
	return tensor.Scoped(func() *tensor.Tensor {
		if s.nearest {
			return nearest(nearest(t, -2, height), -1, width)
		}
		x := t
		if t.DType() != tensor.Float64 {
			x = t.As(tensor.Float32)
		}
		// Whole rows are the quickest to blend, so the columns take their turn as rows.
		x = s.blendRows(s.blendRows(x, height).Transpose(-2, -1).Copy(), width).Transpose(-2, -1)
		if !t.DType().IsFloat() {
			x = x.Round()
		}
		return x.As(t.DType()).Copy()
	})
}

func nearest(t *tensor.Tensor, axis, n int) *tensor.Tensor {
	old := t.Dim(axis)
	step, sources := float32(old)/float32(n), make([]int, n) // PyTorch rounds as float32 does
	for i := range sources {
		sources[i] = min(int(float32(float32(i)*step)), old-1)
	}
	return t.Take(axis, tensor.Of(sources).To(t.Device()))
}

// blendRows makes each of n rows a weighted sum of the rows around its place.
func (s settings) blendRows(x *tensor.Tensor, n int) *tensor.Tensor {
	if x.Dim(-2) == n {
		return x
	}
	taps, sources, weights := s.filter(x.Dim(-2), n)
	from := tensor.Of(sources).To(x.Device()).Reshape(taps, n)
	by := numbersLike(x, weights).Reshape(taps, n, 1)
	sum := x.Take(-2, from.At(0)).Mul(by.At(0))
	for tap := 1; tap < taps; tap++ {
		before := sum
		sum = tensor.Scoped(func() *tensor.Tensor { return before.Add(x.Take(-2, from.At(tap)).Mul(by.At(tap))) })
		before.Release()
	}
	return sum
}

// filter returns, as [taps n], the rows that each new row is made of and their weights. They
// form a triangle, which antialiasing widens to the distance between new rows.
func (s settings) filter(old, n int) (taps int, sources []int, weights []float64) {
	step, reach := float64(old)/float64(n), 1.0
	if !s.aliased {
		reach = max(step, 1)
	}
	span := func(i int) (centre float64, first, end int) {
		centre = step * (float64(i) + 0.5)
		return centre, max(int(centre-reach+0.5), 0), min(int(centre+reach+0.5), old)
	}
	for i := range n {
		_, first, end := span(i)
		taps = max(taps, end-first)
	}
	sources, weights = make([]int, taps*n), make([]float64, taps*n)
	for i := range n {
		centre, first, end := span(i)
		total := 0.0
		for tap := range taps {
			if sources[tap*n+i] = min(first+tap, end-1); first+tap < end {
				weights[tap*n+i] = max(0, 1-math.Abs(float64(first+tap)+0.5-centre)/reach)
				total += weights[tap*n+i]
			}
		}
		for tap := range taps {
			weights[tap*n+i] /= total
		}
	}
	return taps, sources, weights
}
