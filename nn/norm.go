package nn

import (
	"cmp"
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

const defaultEpsilon = 1e-5

// LayerNorm gives the last axis mean 0 and variance 1, then scales and shifts it.
type LayerNorm struct {
	Weight, Bias *tensor.Tensor // [width], or nil

	width   int
	epsilon float64
}

// NewLayerNorm returns a norm for a last axis of the given width. It takes the options
// Epsilon, NoBias and NoAffine.
func NewLayerNorm(width int, opts ...Option) *LayerNorm {
	const op = "NewLayerNorm"
	o := accept(op, opts, "Epsilon", "NoBias", "NoAffine")
	weight, bias := newAffine(op, o, width)
	return &LayerNorm{Weight: weight, Bias: bias, width: width, epsilon: o.number("Epsilon", 0)}
}

func newAffine(op string, o options, width int) (weight, bias *tensor.Tensor) {
	checkPositive(op, "the number of features", width)
	if o.has("NoAffine") {
		return nil, nil
	}
	if weight = tensor.Ones(width).Keep(); o.has("NoBias") {
		return weight, nil
	}
	return weight, tensor.Zeros(width).Keep()
}

// Forward normalises [..., width].
func (l *LayerNorm) Forward(x *tensor.Tensor) *tensor.Tensor {
	checkMade(l)
	return normalise("LayerNorm", x, l.Weight, l.Bias, l.width, devices.NormParams{Epsilon: cmp.Or(l.epsilon, defaultEpsilon)})
}

// String gives the layer's width.
func (l *LayerNorm) String() string {
	return fmt.Sprintf("LayerNorm(%d)", cmp.Or(side(l.Weight, 0), l.width))
}

// RMSNorm divides the last axis by its root mean square, then scales it.
type RMSNorm struct {
	Weight *tensor.Tensor // [width], or nil

	width   int
	epsilon float64
}

// NewRMSNorm returns a norm for a last axis of the given width. It takes the options Epsilon
// and NoAffine. As in PyTorch, the default epsilon is that of the dtype: 2⁻²³, or 2⁻⁵² for
// Float64.
func NewRMSNorm(width int, opts ...Option) *RMSNorm {
	const op = "NewRMSNorm"
	o := accept(op, opts, "Epsilon", "NoAffine")
	weight, _ := newAffine(op, append(options{NoBias()}, o...), width)
	return &RMSNorm{Weight: weight, width: width, epsilon: o.number("Epsilon", 0)}
}

// Forward normalises [..., width].
func (r *RMSNorm) Forward(x *tensor.Tensor) *tensor.Tensor {
	checkMade(r)
	const op = "RMSNorm"
	epsilon := 0x1p-23
	if engine.Describe(op, x).DType == devices.Float64 {
		epsilon = 0x1p-52
	}
	return normalise(op, x, r.Weight, nil, r.width, devices.NormParams{Epsilon: cmp.Or(r.epsilon, epsilon), RMS: true})
}

// String gives the layer's width.
func (r *RMSNorm) String() string {
	return fmt.Sprintf("RMSNorm(%d)", cmp.Or(side(r.Weight, 0), r.width))
}

// GroupNorm normalises each group of channels of each item on its own. With one group for
// each channel, it is instance norm.
type GroupNorm struct {
	Weight, Bias *tensor.Tensor // [channels], or nil

	groups, channels int
	epsilon          float64
}

// NewGroupNorm returns a norm whose groups divide the channels. It takes the options Epsilon
// and NoAffine.
func NewGroupNorm(groups, channels int, opts ...Option) *GroupNorm {
	const op = "NewGroupNorm"
	o := accept(op, opts, "Epsilon", "NoAffine")
	checkPositive(op, "the number of groups", groups)
	if channels%groups != 0 {
		fail(op, "%d groups do not divide %d channels", groups, channels)
	}
	weight, bias := newAffine(op, o, channels)
	return &GroupNorm{weight, bias, groups, channels, o.number("Epsilon", defaultEpsilon)}
}

// Forward normalises [batch, channels, ...].
func (g *GroupNorm) Forward(x *tensor.Tensor) *tensor.Tensor {
	checkMade(g)
	const op = "GroupNorm"
	channelsOf(op, x, g.channels, g.Weight, g.Bias)
	return tensor.Scoped(func() *tensor.Tensor {
		return engine.Run(op, channelNormalising{devices.ChannelNormParams{Epsilon: g.epsilon, Groups: g.groups}}, x, g.Weight, g.Bias)
	})
}

// String gives the layer's sizes.
func (g *GroupNorm) String() string { return fmt.Sprintf("GroupNorm(%d, %d)", g.groups, g.channels) }

// channelsOf describes x, which must be [batch, channels, ...] and fit the vectors.
func channelsOf(op string, x *tensor.Tensor, channels int, vectors ...*tensor.Tensor) engine.Meta {
	if channels == 0 {
		fail(op, "the layer is empty; make it with New%s", op)
	}
	m := floats(op, "the input", x)
	if m.Rank < 2 || m.Shape[1] != channels {
		failShape(op, "the input must be [batch %d ...], and has shape %v", channels, x.Shape())
	}
	for _, v := range vectors {
		checkVector(op, "each tensor of the layer", v, x, channels)
	}
	return m
}

// normalise works along the last axis. A width of 0 allows any that fits the weight.
func normalise(op string, x, weight, bias *tensor.Tensor, width int, p devices.NormParams) *tensor.Tensor {
	m := floats(op, "the input", x)
	if m.Rank == 0 {
		failShape(op, "the input is a scalar, with no axis to normalise")
	}
	last := m.Shape[m.Rank-1]
	if weight == nil && width != 0 && width != last {
		failShape(op, "the input has shape %v, but the layer takes a last axis of size %d", x.Shape(), width)
	}
	checkVector(op, "the weight", weight, x, last)
	checkVector(op, "the bias", bias, x, last)
	return engine.Run(op, normalising{p}, x, weight, bias)
}

// moments describe a tensor along some axes, which they keep. It is normalised by
// multiplying centred by scale. Mean and variance are detached, and an RMS norm has no mean.
type moments struct{ centred, scale, mean, variance *tensor.Tensor }

func measure(x *tensor.Tensor, p devices.NormParams, axes ...int) moments {
	axes = append(axes, tensor.KeepDims)
	if (engine.Describe("Norm", x).Dev.Queued || engine.Tracing()) && x.Len() > 0 { // asking whether care is needed would wait
		return measureWithCare(x, p, axes)
	}
	m := moments{centred: x}
	if !p.RMS {
		mean := x.Mean(axes...)
		m.centred, m.mean = x.Sub(mean), mean.Detach()
	}
	variance := m.centred.Square().Mean(axes...)
	m.scale, m.variance = variance.Add(p.Epsilon).Rsqrt(), variance.Detach()
	// The gradient takes the cube of the scale, and a small spread magnifies the rounding of the mean.
	sound := m.variance.Lt(0x1p60)
	if !p.RMS {
		sound = sound.And(m.mean.Square().Le(m.variance.Mul(1024)))
	}
	if x.Len() > 0 && !sound.All().Bool() {
		return measureWithCare(x, p, axes)
	}
	return m
}

// measureWithCare corrects the mean by that of the distances from it, and takes those in
// units of the greatest, so that no sum overflows.
func measureWithCare(x *tensor.Tensor, p devices.NormParams, axes []int) (m moments) {
	if !p.RMS {
		const headroom = 0x1p32
		rough := x.Detach().Div(headroom).Mean(axes...).Mul(headroom)
		x = x.Sub(rough)
		rest := x.Mean(axes...)
		x, m.mean = x.Sub(rest), rough.Add(rest.Detach())
	}
	unit := x.Detach().Abs().Max(axes...).Maximum(1)
	m.centred = x.Div(unit)
	variance := m.centred.Square().Mean(axes...)
	m.scale, m.variance = variance.Add(unit.Square().Reciprocal().Mul(p.Epsilon)).Rsqrt(), variance.Detach().Mul(unit).Mul(unit)
	return m
}

// A normalising takes x, and a weight and a bias that may be nil. It also finds the mean and
// the scale of each row, for the gradient.
type normalising struct{ devices.NormParams }

func (*normalising) Cast() engine.Casting { return engine.Widened }
func (*normalising) MayOmit(i int) bool   { return i > 0 }

func (*normalising) Shape(c *engine.Call) {
	x := c.In(0)
	c.Result(x.Dev, x.DType, x.Dims()...)
	c.Extra(x.Dev, x.DType.Arithmetic(), product(x.Shape[:x.Rank-1]), 2)
}

func (n *normalising) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.LayerNormer)
	if !ok {
		return devices.ErrDeclined
	}
	return k.LayerNorm(c.Out(0).View, c.Out(1).View, c.Dense(c.In(0)).View, c.In(1).View, c.In(2).View, n.NormParams)
}

func (*normalising) Save(c *engine.Call) { c.Save(c.Out(1)) }

func (n *normalising) GradientKernel(c engine.GradientCall, d devices.Device) error {
	return d.(devices.LayerNormer).LayerNormGrad(c.Wanted(0).View, c.Wanted(1).View, c.Wanted(2).View,
		c.Dense(c.Grad(0)).View, c.Out(1).View, c.Dense(c.In(0)).View, c.In(1).View, n.NormParams)
}

func (n *normalising) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	x, weight, bias := in[0], in[1], in[2]
	m := measure(widened(x), n.NormParams, -1)
	y := m.centred.Mul(m.scale)
	if weight != nil {
		y = y.Mul(weight)
	}
	if bias != nil {
		y = y.Add(bias)
	}
	return only(as(y, x.DType()))
}
