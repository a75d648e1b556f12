package nn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Conv is a convolution over one, two or three spatial axes.
type Conv struct {
	Weight *tensor.Tensor // [out, in/groups, kernel...]
	Bias   *tensor.Tensor // [out], or nil

	settings convSettings
}

// convSettings are a convolution's options. The zero value stands for the defaults.
type convSettings struct {
	stride, padding, dilation, outputPadding [3]int
	groups                                   int
	same                                     bool
}

// NewConv1D is NewConv2D for inputs [batch, in, length].
func NewConv1D(in, out, kernel int, opts ...Option) *Conv {
	return newConv("NewConv1D", 1, in, out, kernel, opts)
}

// NewConv2D returns a convolution from in channels to out, with a square kernel, for inputs
// [batch, in, height, width]. It takes the options Stride, Padding, SamePadding, Dilation,
// Kernel, Groups and NoBias.
func NewConv2D(in, out, kernel int, opts ...Option) *Conv {
	return newConv("NewConv2D", 2, in, out, kernel, opts)
}

// NewConv3D is NewConv2D for inputs [batch, in, depth, height, width].
func NewConv3D(in, out, kernel int, opts ...Option) *Conv {
	return newConv("NewConv3D", 3, in, out, kernel, opts)
}

func newConv(op string, rank, in, out, kernel int, opts []Option) *Conv {
	o := accept(op, opts, "Stride", "Padding", "SamePadding", "Dilation", "Kernel", "Groups", "NoBias")
	s := o.conv(op, rank)
	shape := s.weightShape(op, out, in, o.sizes(op, "Kernel", rank, kernel), rank)
	fanIn := product(shape[1:])
	return &Conv{Weight: fanInUniform(fanIn, shape...), Bias: newBias(o, fanIn, out), settings: s}
}

func (os options) conv(op string, rank int) convSettings {
	s := convSettings{
		stride: os.sizes(op, "Stride", rank, 1), padding: os.sizes(op, "Padding", rank, 0),
		dilation: os.sizes(op, "Dilation", rank, 1), outputPadding: os.sizes(op, "OutputPadding", rank, 0),
		groups: os.whole("Groups", 1), same: os.has("SamePadding"),
	}
	if s.same && (os.has("Padding") || slices.Max(s.stride[:]) > 1) {
		fail(op, "SamePadding needs a stride of 1 and no other Padding")
	}
	for i := range rank {
		if s.outputPadding[i] >= max(s.stride[i], s.dilation[i]) {
			fail(op, "OutputPadding is %d, and must be less than the stride or the dilation", s.outputPadding[i])
		}
	}
	return s
}

// weightShape returns [whole, split/groups, kernel...].
func (s *convSettings) weightShape(op string, whole, split int, kernel [3]int, rank int) []int {
	checkPositive(op, "the number of channels", min(whole, split))
	checkPositive(op, "the kernel's size", slices.Min(kernel[:rank]))
	if whole%s.groups != 0 || split%s.groups != 0 {
		fail(op, "Groups(%d) must divide both numbers of channels, %d and %d", s.groups, split, whole)
	}
	return append([]int{whole, split / s.groups}, kernel[:rank]...)
}

// Forward maps [batch, in, space...] to [batch, out, space...]. The batch axis may be absent.
func (c *Conv) Forward(x *tensor.Tensor) *tensor.Tensor {
	checkMade(c)
	return c.settings.convolve(x, c.Weight, c.Bias)
}

// String gives the layer's sizes and settings.
func (c *Conv) String() string {
	return c.settings.describe("Conv", side(c.Weight, 1)*max(c.settings.groups, 1), side(c.Weight, 0), c.Weight, c.Bias)
}

func (s *convSettings) describe(kind string, in, out int, weight, bias *tensor.Tensor) string {
	if side(weight, 2) == 0 || weight.Rank() > 5 {
		return kind
	}
	rank := weight.Rank() - 2
	setting := func(name string, values [3]int, usual int) string {
		return note(slices.Max(values[:]) > usual, name, sides(values[:rank]))
	}
	return fmt.Sprintf("%s%dD(%d, %d, %s", kind, rank, in, out, sides(weight.Shape()[2:])) +
		setting("stride", s.stride, 1) + setting("padding", s.padding, 0) + note(s.same, "same padding") +
		setting("dilation", s.dilation, 1) + setting("output padding", s.outputPadding, 0) +
		note(s.groups > 1, s.groups, "groups") + note(bias == nil, "no bias") + ")"
}

// Convolve is a convolution with a weight [out, in/groups, kernel...] of your own, like
// PyTorch's functional conv2d. The bias may be nil. It takes the options Stride, Padding,
// SamePadding, Dilation and Groups.
func Convolve(x, weight, bias *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "Convolve"
	o := accept(op, opts, "Stride", "Padding", "SamePadding", "Dilation", "Groups")
	s := o.conv(op, spatialRank(op, weight))
	return s.convolve(x, weight, bias)
}

func spatialRank(op string, weight *tensor.Tensor) int {
	_, m := operands(op, weight, weight)
	if m.Rank < 3 || m.Rank > 5 || m.Len() == 0 {
		failShape(op, "the weight must be [out in kernel...], with one to three axes of kernel, and has shape %v", weight.Shape())
	}
	return m.Rank - 2
}

// A convolution is the operation. It takes x, a weight, and a bias or nil.
type convolution struct {
	window
	op     string
	groups int
	shape  []int // of the result
}

// plan names the convolution, and checks its weight.
func (s *convSettings) plan(names *[4]string, x, weight *tensor.Tensor) *convolution {
	rank := spatialRank(names[0], weight)
	c := &convolution{window: window{rank: rank}, op: names[rank], groups: cmp.Or(s.groups, 1)}
	_, w := operands(c.op, x, weight)
	if w.Shape[0]%c.groups != 0 {
		failShape(c.op, "%d groups do not divide the first axis of the weight %v", c.groups, weight.Shape())
	}
	for i := range rank {
		c.size[i], c.Stride[i], c.Dilation[i] = w.Shape[2+i], cmp.Or(s.stride[i], 1), cmp.Or(s.dilation[i], 1)
		c.Padding[i], c.after[i] = s.padding[i], s.padding[i]
		if s.same {
			c.Padding[i], c.after[i] = (c.span(i)-1)/2, c.span(i)/2
		}
	}
	return c
}

func (c *convolution) checkChannels(x, weight *tensor.Tensor, want int) {
	got := x.Dim(-1 - c.rank)
	if got != want {
		failShape(c.op, "the input has shape %v, with %d channels, but the weight %v takes %d; the layout is [batch channels %s]",
			x.Shape(), got, weight.Shape(), want, spaceNames[c.rank])
	}
}

var convNames = [4]string{"Conv", "Conv1D", "Conv2D", "Conv3D"}

func (s *convSettings) convolve(x, weight, bias *tensor.Tensor) *tensor.Tensor {
	c := s.plan(&convNames, x, weight)
	checkVector(c.op, "the bias", bias, x, weight.Dim(0))
	return batched(c.op, c.rank, x, func(batch *tensor.Tensor) *tensor.Tensor {
		c.checkChannels(x, weight, weight.Dim(1)*c.groups)
		c.shape = c.slid(c.op, batch, weight.Dim(0))
		return engine.Run(c.op, *c, batch, weight, bias)
	})
}

func (*convolution) Cast() engine.Casting { return engine.Narrowed }
func (*convolution) MayOmit(i int) bool   { return i == 2 }

func (c *convolution) Shape(call *engine.Call) {
	call.Result(call.In(0).Dev, call.In(0).DType, c.shape...)
}

func (c *convolution) Kernel(call *engine.Call, d devices.Device) error {
	k, ok := d.(devices.Convolver)
	if !ok {
		return devices.ErrDeclined
	}
	return k.Conv(call.Out(0).View, call.In(0).View, call.In(1).View, call.In(2).View, c.Window, c.groups)
}

func (c *convolution) GradientKernel(call engine.GradientCall, d devices.Device) error {
	return d.(devices.Convolver).ConvGrad(call.Wanted(0).View, call.Wanted(1).View, call.Wanted(2).View,
		call.Grad(0).View, call.In(0).View, call.In(1).View, c.Window, c.groups)
}

func (c *convolution) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	x, weight, bias := in[0], in[1], in[2]
	batch, out, places := c.shape[0], c.shape[1], product(c.shape[2:])
	reads := weight.Len() / out
	columns := c.unfold(x, c.shape, 0).Reshape(batch, c.groups, reads, places)
	return only(addChannels(weight.Reshape(c.groups, out/c.groups, reads).MatMul(columns).Reshape(c.shape...), bias))
}

// perChannel shapes a vector to broadcast over [batch, channels, ...] of the given rank.
func perChannel(v *tensor.Tensor, rank int) *tensor.Tensor {
	if rank == 2 {
		return v
	}
	shape := slices.Repeat([]int{1}, rank-1)
	shape[0] = v.Len()
	return v.Reshape(shape...)
}

func addChannels(y, bias *tensor.Tensor) *tensor.Tensor {
	if bias == nil {
		return y
	}
	return y.Add(perChannel(bias, y.Rank()))
}
