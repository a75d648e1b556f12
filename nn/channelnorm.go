package nn

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
	"github.com/gradbook/gradbook/tensor"
)

// A channelNormalising is a batch norm in training, or a group norm. It takes x, and a weight and
// a bias that may be nil. Its second result is the moments of devices.ChannelNormer, through
// which no gradient flows.
type channelNormalising struct{ devices.ChannelNormParams }

func (*channelNormalising) Cast() engine.Casting { return engine.Widened }
func (*channelNormalising) MayOmit(i int) bool   { return i > 0 }

func (n *channelNormalising) Shape(c *engine.Call) {
	x := c.In(0)
	units := x.Shape[1]
	if n.Groups > 0 {
		units = x.Shape[0] * n.Groups
	}
	c.Result(x.Dev, x.DType, x.Dims()...)
	c.Result(x.Dev, x.DType.Arithmetic(), 3, units)
}

func (n *channelNormalising) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.ChannelNormer)
	if !ok {
		return devices.ErrDeclined
	}
	return k.ChannelNorm(c.Out(0).View, c.Out(1).View, c.Dense(c.In(0)).View, c.In(1).View, c.In(2).View, n.ChannelNormParams)
}

func (*channelNormalising) Save(c *engine.Call) { c.Save(c.Out(1)) }

func (n *channelNormalising) GradientKernel(c engine.GradientCall, d devices.Device) error {
	return d.(devices.ChannelNormer).ChannelNormGrad(c.Wanted(0).View, c.Wanted(1).View, c.Wanted(2).View,
		c.Dense(c.Grad(0)).View, c.Out(1).View, c.Dense(c.In(0)).View, c.In(1).View, c.In(2).View, n.ChannelNormParams)
}

func (n *channelNormalising) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	x, shape := widened(in[0]), in[0].Shape()
	p := devices.NormParams{Epsilon: n.Epsilon}
	var m moments
	var y *tensor.Tensor
	if n.Groups == 0 {
		m = measure(x.Reshape(shape[0], shape[1], product(shape[2:])), p, 0, 2)
		y = scaleChannels(m.centred, m.scale, in[1], in[2]).Reshape(shape...)
	} else {
		m = measure(x.Reshape(shape[0], n.Groups, product(shape[1:])/n.Groups), p, 2)
		y = scaleChannels(m.centred.Mul(m.scale).Reshape(shape...), nil, in[1], in[2])
	}
	if y = as(y, in[0].DType()); n.Rectify {
		y = y.ReLU()
	}
	mean := m.mean.Flatten()
	return []*tensor.Tensor{y, tensor.Stack(0, mean, tensor.ZerosLike(mean), m.variance.Flatten())}
}

// scaleChannels returns x * scale * weight + bias, where the last two are [channels]. Any of
// the three may be nil.
func scaleChannels(x, scale, weight, bias *tensor.Tensor) *tensor.Tensor {
	if weight != nil {
		if weight = perChannel(weight, x.Rank()); scale != nil {
			weight = scale.Mul(weight)
		}
		scale = weight
	}
	switch {
	case scale == nil:
		return addChannels(x, bias)
	case bias == nil:
		return x.Mul(scale)
	}
	return elementwise.Of(devices.MulAdd, x, scale, perChannel(bias, x.Rank()))
}
