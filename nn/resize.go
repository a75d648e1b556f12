package nn

import (
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// spatial returns the rank of [batch, channels, space...].
func spatial(op string, x *tensor.Tensor) int {
	m := engine.Describe(op, x)
	if m.Rank < 3 || product(m.Shape[2:m.Rank]) == 0 {
		failShape(op, "the input must be [batch channels space...], and has shape %v", x.Shape())
	}
	return m.Rank
}

// GlobalAvgPool takes the mean of each channel.
type GlobalAvgPool struct{}

// Forward maps [batch, channels, space...] to [batch, channels].
func (GlobalAvgPool) Forward(x *tensor.Tensor) *tensor.Tensor {
	floats("GlobalAvgPool", "the input", x)
	spatial("GlobalAvgPool", x)
	return x.Flatten(2).Mean(2)
}

// AdaptiveAvgPool averages each spatial axis down to Size, whatever its length.
type AdaptiveAvgPool struct{ Size int }

// Forward pools [batch, channels, space...].
func (p AdaptiveAvgPool) Forward(x *tensor.Tensor) *tensor.Tensor {
	const op = "AdaptiveAvgPool"
	checkPositive(op, "Size", p.Size)
	floats(op, "the input", x)
	rank := spatial(op, x)
	if even := p.even(op, x.Shape()); even != nil && !engine.Tracing() { // an export may meet other sizes
		return even.avg(x)
	}
	return tensor.Scoped(func() *tensor.Tensor {
		y := widened(x)
		for axis := 2; axis < rank; axis++ {
			n := y.Dim(axis)
			if n%p.Size == 0 {
				y = y.Reshape(slices.Replace(y.Shape(), axis, axis+1, p.Size, n/p.Size)...).Mean(axis + 1)
				continue
			}
			var means []*tensor.Tensor
			for i := range p.Size {
				lo, hi := p.window(i, n)
				means = append(means, y.Slice(axis, lo, hi).Mean(axis))
			}
			y = tensor.Stack(axis, means...)
		}
		return as(y, x.DType())
	})
}

// window returns the part of n elements that result i averages.
func (p AdaptiveAvgPool) window(i, n int) (lo, hi int) {
	return i * n / p.Size, ((i+1)*n + p.Size - 1) / p.Size
}

// even returns the pooling that does the same, if the windows are small, alike and evenly spaced.
func (p AdaptiveAvgPool) even(op string, shape []int) *pooling {
	e := &pooling{window: window{rank: len(shape) - 2}, op: op, shape: shape}
	if e.rank > len(e.size) {
		return nil
	}
	for axis, n := range shape[2:] {
		_, size := p.window(0, n)
		stride := n / p.Size
		for i := range p.Size {
			if lo, hi := p.window(i, n); stride == 0 || size > 4 || lo != i*stride || hi != lo+size {
				return nil
			}
		}
		e.size[axis], e.Stride[axis], e.Dilation[axis], shape[2+axis] = size, stride, 1, p.Size
	}
	return e
}

// Upsample repeats each element Scale times along each spatial axis, like PyTorch's
// Upsample in its mode "nearest".
type Upsample struct{ Scale int }

// Forward enlarges [batch, channels, space...].
func (u Upsample) Forward(x *tensor.Tensor) *tensor.Tensor {
	const op = "Upsample"
	checkPositive(op, "Scale", u.Scale)
	rank := spatial(op, x)
	return tensor.Scoped(func() *tensor.Tensor {
		y := x
		for axis := rank - 1; axis >= 2; axis-- {
			y = y.Repeat(axis, u.Scale)
		}
		return y
	})
}
