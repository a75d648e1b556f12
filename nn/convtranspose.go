package nn

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// ConvTranspose is a transposed convolution, which a stride makes upsample.
type ConvTranspose struct {
	Weight *tensor.Tensor // [in, out/groups, kernel...]
	Bias   *tensor.Tensor // [out], or nil

	settings convSettings
}

// NewConvTranspose1D is NewConvTranspose2D for inputs [batch, in, length].
func NewConvTranspose1D(in, out, kernel int, opts ...Option) *ConvTranspose {
	return newConvTranspose("NewConvTranspose1D", 1, in, out, kernel, opts)
}

// NewConvTranspose2D returns a transposed convolution from in channels to out, for inputs
// [batch, in, height, width]. A side of n becomes (n-1)·stride - 2·padding +
// dilation·(kernel-1) + 1 + output padding. It takes the options Stride, Padding,
// OutputPadding, Dilation, Kernel, Groups and NoBias.
func NewConvTranspose2D(in, out, kernel int, opts ...Option) *ConvTranspose {
	return newConvTranspose("NewConvTranspose2D", 2, in, out, kernel, opts)
}

// NewConvTranspose3D is NewConvTranspose2D for inputs [batch, in, depth, height, width].
func NewConvTranspose3D(in, out, kernel int, opts ...Option) *ConvTranspose {
	return newConvTranspose("NewConvTranspose3D", 3, in, out, kernel, opts)
}

func newConvTranspose(op string, rank, in, out, kernel int, opts []Option) *ConvTranspose {
	o := accept(op, opts, "Stride", "Padding", "OutputPadding", "Dilation", "Kernel", "Groups", "NoBias")
	s := o.conv(op, rank)
	shape := s.weightShape(op, in, out, o.sizes(op, "Kernel", rank, kernel), rank)
	fanIn := product(shape[1:])
	return &ConvTranspose{Weight: fanInUniform(fanIn, shape...), Bias: newBias(o, fanIn, out), settings: s}
}

var convTransposeNames = [4]string{"ConvTranspose", "ConvTranspose1D", "ConvTranspose2D", "ConvTranspose3D"}

// Forward maps [batch, in, space...] to [batch, out, space...]. The batch axis may be absent.
func (t *ConvTranspose) Forward(x *tensor.Tensor) *tensor.Tensor {
	checkMade(t)
	c := t.settings.plan(&convTransposeNames, x, t.Weight)
	out := t.Weight.Dim(1) * c.groups
	checkVector(c.op, "the bias", t.Bias, x, out)
	return batched(c.op, c.rank, x, func(batch *tensor.Tensor) *tensor.Tensor {
		c.checkChannels(x, t.Weight, t.Weight.Dim(0))
		c.shape = batch.Shape()
		c.shape[1] = out
		for i := range c.rank {
			n := c.shape[2+i]
			c.shape[2+i] = (n-1)*c.Stride[i] - 2*c.Padding[i] + c.span(i) + t.settings.outputPadding[i]
			if n == 0 || c.shape[2+i] < 1 {
				failShape(c.op, "the input has shape %v, and a padding of %d leaves nothing of axis %d", x.Shape(), c.Padding[i], 2+i)
			}
		}
		return tensor.Scoped(func() *tensor.Tensor {
			y := engine.Run(c.op, transposition{*c}, batch, t.Weight)
			if t.Bias == nil {
				return y
			}
			return addChannels(y, as(t.Bias, y.DType()))
		})
	})
}

// String gives the layer's sizes and settings.
func (t *ConvTranspose) String() string {
	return t.settings.describe("ConvTranspose", side(t.Weight, 0), side(t.Weight, 1)*max(t.settings.groups, 1), t.Weight, t.Bias)
}

// A transposition is the gradient of a convolution by its input. It takes x and a weight.
type transposition struct{ of convolution }

func (*transposition) Cast() engine.Casting   { return engine.Narrowed }
func (t *transposition) Shape(c *engine.Call) { t.of.Shape(c) }

func (t *transposition) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.Convolver)
	if !ok {
		return devices.ErrDeclined
	}
	var none devices.View
	return k.ConvGrad(c.Out(0).View, none, none, c.In(0).View, none, c.In(1).View, t.of.Window, t.of.groups)
}

func (t *transposition) GradientKernel(c engine.GradientCall, d devices.Device) (err error) {
	var none devices.View
	k, g := d.(devices.Convolver), c.Grad(0).View
	if c.Needs(0) {
		err = k.Conv(c.Wanted(0).View, g, c.In(1).View, none, t.of.Window, t.of.groups)
	}
	if c.Needs(1) && err == nil {
		err = k.ConvGrad(none, c.Wanted(1).View, none, c.In(0).View, g, none, t.of.Window, t.of.groups)
	}
	return err
}

// Composed adds each input's contribution at the taps that a convolution would read.
func (t *transposition) Composed(operands []*tensor.Tensor) []*tensor.Tensor {
	c, x, weight := &t.of, operands[0], operands[1]
	shape := x.Shape()
	batch, in, places := shape[0], shape[1], product(shape[2:])
	out, space := c.shape[1], product(c.shape[2:])
	taps := c.taps(c.shape, shape, x.Device()).Flatten()
	columns := weight.Reshape(c.groups, in/c.groups, weight.Len()/in).Transpose(1, 2).
		MatMul(x.Reshape(batch, c.groups, in/c.groups, places)).Reshape(batch, out, taps.Len())
	zeros := tensor.ZerosLike(weight.At(make([]int, weight.Rank())...)).BroadcastTo(batch, out, space+1)
	return only(zeros.ScatterAdd(2, taps.BroadcastTo(columns.Shape()...), columns).Slice(2, 0, space).Reshape(c.shape...))
}
