package nn

import (
	"cmp"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// MaxPool1D takes the greatest element of each window. Padding never wins.
// A zero Stride means Size.
type MaxPool1D struct{ Size, Stride, Padding int }

// Forward pools [batch, channels, length].
func (p MaxPool1D) Forward(x *tensor.Tensor) *tensor.Tensor {
	return pool("MaxPool1D", 1, poolSettings(p), x, (*pooling).max)
}

// MaxPool2D takes the greatest element of each window. Padding never wins.
// A zero Stride means Size.
type MaxPool2D struct{ Size, Stride, Padding int }

// Forward pools [batch, channels, height, width].
func (p MaxPool2D) Forward(x *tensor.Tensor) *tensor.Tensor {
	return pool("MaxPool2D", 2, poolSettings(p), x, (*pooling).max)
}

// MaxPool3D takes the greatest element of each window. Padding never wins.
// A zero Stride means Size.
type MaxPool3D struct{ Size, Stride, Padding int }

// Forward pools [batch, channels, depth, height, width].
func (p MaxPool3D) Forward(x *tensor.Tensor) *tensor.Tensor {
	return pool("MaxPool3D", 3, poolSettings(p), x, (*pooling).max)
}

// AvgPool1D takes the mean of each window. Padding counts as zeros.
// A zero Stride means Size.
type AvgPool1D struct{ Size, Stride, Padding int }

// Forward pools [batch, channels, length].
func (p AvgPool1D) Forward(x *tensor.Tensor) *tensor.Tensor {
	return pool("AvgPool1D", 1, poolSettings(p), x, (*pooling).avg)
}

// AvgPool2D takes the mean of each window. Padding counts as zeros.
// A zero Stride means Size.
type AvgPool2D struct{ Size, Stride, Padding int }

// Forward pools [batch, channels, height, width].
func (p AvgPool2D) Forward(x *tensor.Tensor) *tensor.Tensor {
	return pool("AvgPool2D", 2, poolSettings(p), x, (*pooling).avg)
}

// AvgPool3D takes the mean of each window. Padding counts as zeros.
// A zero Stride means Size.
type AvgPool3D struct{ Size, Stride, Padding int }

// Forward pools [batch, channels, depth, height, width].
func (p AvgPool3D) Forward(x *tensor.Tensor) *tensor.Tensor {
	return pool("AvgPool3D", 3, poolSettings(p), x, (*pooling).avg)
}

type poolSettings struct{ Size, Stride, Padding int }

// A pooling is all that one call needs beside its input.
type pooling struct {
	window
	op    string
	shape []int // of the result
}

func pool(op string, rank int, s poolSettings, x *tensor.Tensor, f func(*pooling, *tensor.Tensor) *tensor.Tensor) *tensor.Tensor {
	if s.Size < 1 || s.Stride < 0 || s.Padding < 0 || s.Padding > s.Size/2 || max(s.Size, s.Stride) > maxExtent {
		fail(op, "the settings are %+v; Size must be from 1 to %d, Stride from 0 to that, and Padding from 0 to half of Size", s, maxExtent)
	}
	p := &pooling{window: window{rank: rank}, op: op}
	for i := range rank {
		p.size[i], p.Stride[i], p.Dilation[i] = s.Size, cmp.Or(s.Stride, s.Size), 1
		p.Padding[i], p.after[i] = s.Padding, s.Padding
	}
	return batched(op, rank, x, func(x *tensor.Tensor) *tensor.Tensor {
		p.shape = p.slid(op, x, x.Dim(1))
		return f(p, x)
	})
}

// avg convolves each channel with ones.
func (p *pooling) avg(x *tensor.Tensor) *tensor.Tensor {
	m := floats(p.op, "the input", x)
	if m.Len() == 0 {
		return x.Reshape(p.shape...)
	}
	s := engine.Open()
	defer s.Close()
	var y *tensor.Tensor
	tensor.Autocast(tensor.Float32, func() {
		if p.Padding == [3]int{} && slices.Equal(m.Shape[2:m.Rank], p.size[:p.rank]) && !engine.Tracing() { // an export may meet other sizes
			y = x.Flatten(2).Mean(2).Reshape(p.shape...)
			return
		}
		ones := engine.Fill[tensor.Tensor](p.op, m.Dev, m.DType.Arithmetic(), engine.Float(1), append([]int{m.Shape[1], 1}, p.size[:p.rank]...))
		sum := convolution{window: p.window, op: p.op, groups: m.Shape[1], shape: p.shape}
		y = engine.Run(p.op, sum, widened(x), ones, nil).Div(product(p.size[:p.rank]))
	})
	return engine.Pass(s, as(y, x.DType()))
}

func (p *pooling) max(x *tensor.Tensor) *tensor.Tensor { return engine.Run(p.op, maxPooling{*p}, x) }

// A maxPooling also finds where each window's greatest element is, for the gradient.
type maxPooling struct{ pooling }

func (p *maxPooling) Shape(c *engine.Call) {
	x := c.In(0)
	c.Result(x.Dev, x.DType, p.shape...)
	c.Extra(x.Dev, devices.Int32, p.shape...)
}

func (p *maxPooling) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.MaxPooler)
	if !ok || !c.In(0).DType.IsFloat() {
		return devices.ErrDeclined
	}
	return k.MaxPool(c.Out(0).View, c.Out(1).View, c.In(0).View, p.size, p.Window)
}

// Composed gives all of the gradient to the first of equal elements, which Max would not.
func (p *maxPooling) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	x := in[0]
	flat := x.Flatten(2)
	taps := p.taps(x.Shape(), p.shape, x.Device())
	// The padding repeats the window's first element, so it wins nothing in any dtype.
	windows := flat.Take(2, tensor.Where(taps.Eq(flat.Dim(2)), taps.Min(0), taps))
	return only(windows.Gather(2, windows.ArgMax(2).Unsqueeze(2)).Reshape(p.shape...))
}

func (*maxPooling) Save(c *engine.Call) { c.Save(c.Out(1)) }

func (p *maxPooling) GradientKernel(c engine.GradientCall, d devices.Device) error {
	return d.(devices.MaxPooler).MaxPoolGrad(c.Wanted(0).View, c.Grad(0).View, c.Out(1).View, p.size, p.Window)
}

func (*maxPooling) Gradient(b backward) {
	zeros := engine.Spread[tensor.Tensor](b.Name(), b.Input(0), 0).Flatten(2)
	b.Set(0, zeros.ScatterAdd(2, b.Out(1).Flatten(2), b.Grad(0).Flatten(2)).Reshape(b.Input(0).Dims()...))
}
