package nn

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

// An Option is a setting of a layer, a function or Load. Each says where it applies,
// and giving it anywhere else is an error.
type Option struct {
	name   string
	sizes  []int
	number float64
	whole  int
	text   string
	value  any
}

// options are the settings of one call. Of two with one name, the later stands.
type options []Option

// accept refuses any option that the operation does not name.
func accept(op string, opts []Option, names ...string) options {
	for _, o := range opts {
		if o.name == "" {
			fail(op, "an Option is the zero value; make it with a function such as nn.Padding")
		}
		if !slices.Contains(names, o.name) {
			fail(op, "the option %s does not apply here; those that do are %v", o.name, slices.Clone(names))
		}
	}
	return opts
}

func (os options) find(name string) (Option, bool) {
	for i := len(os) - 1; i >= 0; i-- {
		if os[i].name == name {
			return os[i], true
		}
	}
	return Option{}, false
}

func (os options) has(name string) bool {
	_, ok := os.find(name)
	return ok
}

func (os options) number(name string, otherwise float64) float64 {
	if o, ok := os.find(name); ok {
		return o.number
	}
	return otherwise
}

func (os options) whole(name string, otherwise int) int {
	if o, ok := os.find(name); ok {
		return o.whole
	}
	return otherwise
}

func (os options) tensor(name string) *tensor.Tensor {
	o, _ := os.find(name)
	t, _ := o.value.(*tensor.Tensor)
	return t
}

// sizes returns an option's value for each of rank spatial axes.
func (os options) sizes(op, name string, rank, otherwise int) (sizes [3]int) {
	o, ok := os.find(name)
	if ok && len(o.sizes) != 1 && len(o.sizes) != rank {
		fail(op, "%s has %d values; give one, or one for each of the %d spatial axes", name, len(o.sizes), rank)
	}
	for i := range rank {
		if sizes[i] = otherwise; ok {
			sizes[i] = o.sizes[i%len(o.sizes)]
		}
	}
	return sizes
}

// maxExtent bounds a window's sizes, so that sums and products of them cannot overflow.
const maxExtent = 1 << 24

func sizesOption(name string, least int, n []int) Option {
	for _, size := range n {
		if size < least || size > maxExtent {
			fail(name, "the values must be from %d to %d, and are %v", least, maxExtent, n)
		}
	}
	return Option{name: name, sizes: slices.Clone(n)}
}

func fractionOption(name string, x float64) Option {
	checkFraction(name, x)
	return Option{name: name, number: x}
}

func countOption(name string, n int) Option {
	checkPositive(name, "the value", n)
	return Option{name: name, whole: n}
}

func tensorOption(name string, t *tensor.Tensor) Option {
	if t == nil {
		fail(name, "the tensor is nil")
	}
	return Option{name: name, value: t}
}

// Padding adds n zeros at both ends of a convolution's spatial axes. Like Stride,
// Dilation and Kernel, it takes one value for all axes or one for each.
func Padding(n ...int) Option { return sizesOption("Padding", 0, n) }

// SamePadding pads a convolution of stride 1 so that its output has the size of its
// input. It is PyTorch's padding="same".
func SamePadding() Option { return Option{name: "SamePadding"} }

// Stride is how far a convolution's kernel moves between outputs. The default is 1.
func Stride(n ...int) Option { return sizesOption("Stride", 1, n) }

// Dilation is the distance between the taps of a convolution's kernel. The default is 1.
func Dilation(n ...int) Option { return sizesOption("Dilation", 1, n) }

// Kernel gives a new convolution a kernel whose sides differ, in place of the
// constructor's size.
func Kernel(n ...int) Option { return sizesOption("Kernel", 1, n) }

// Groups splits a convolution's channels into n groups that do not mix. With as many
// groups as channels, the convolution is depthwise.
func Groups(n int) Option { return countOption("Groups", n) }

// OutputPadding lengthens the output of a transposed convolution at the far end of
// each axis, to choose among the sizes that a strided convolution maps to one.
func OutputPadding(n ...int) Option { return sizesOption("OutputPadding", 0, n) }

// NoBias makes a new layer without a bias.
func NoBias() Option { return Option{name: "NoBias"} }

// NoAffine makes a new norm layer with neither a weight nor a bias.
func NoAffine() Option { return Option{name: "NoAffine"} }

// Epsilon is what a norm layer adds to the variance. The default is 1e-5, except in RMSNorm.
func Epsilon(e float64) Option {
	if !(e > 0) || math.IsInf(e, 0) {
		fail("Epsilon", "the value must be positive and finite, and is %v", e)
	}
	return Option{name: "Epsilon", number: e}
}

// Momentum is the weight of the latest batch in BatchNorm's running statistics. The
// default is 0.1.
func Momentum(m float64) Option { return fractionOption("Momentum", m) }

// PaddingIndex names the row of a new Embedding that starts as zeros and gets no gradient.
func PaddingIndex(i int) Option { return Option{name: "PaddingIndex", whole: i} }

// Causal lets position i of an attention see only the positions up to i. As in PyTorch, the
// first query stands at the first key, so with fewer queries than keys it warns: see [CausalFrom].
func Causal() Option { return Option{name: "Causal"} }

// CausalFrom is Causal with the first query at this position among the keys. For new queries
// that follow a cache of n keys, give n. It overrides the Causal of a layer.
func CausalFrom(position int) Option {
	if position < 0 {
		fail("CausalFrom", "the position must not be negative, and is %d", position)
	}
	return Option{name: "CausalFrom", whole: position}
}

// Mask restricts an attention. A Bool mask is true where a query may look, and a float
// mask is added to the scores. It broadcasts to [..., queries, keys]. A query that may
// look nowhere gives zeros.
func Mask(allowed *tensor.Tensor) Option { return tensorOption("Mask", allowed) }

// Scale multiplies Attention's scores. The default is 1/√width.
func Scale(s float64) Option { return Option{name: "Scale", number: s} }

// DropoutRate is the probability of dropout inside Attention, MultiHeadAttention and
// TransformerBlock, and between the layers of an LSTM or a GRU. The default is 0.
// The layers apply it only in training; the function Attention always does.
func DropoutRate(p float64) Option { return fractionOption("DropoutRate", p) }

// Layers stacks n layers in a new LSTM or GRU.
func Layers(n int) Option { return countOption("Layers", n) }

// Bidirectional makes a new LSTM or GRU also read its input backward, which doubles
// the width of its output.
func Bidirectional() Option { return Option{name: "Bidirectional"} }

// Hidden is the width of a TransformerBlock's feed-forward network. The default is
// four times the block's.
func Hidden(width int) Option { return countOption("Hidden", width) }

// PostNorm makes a TransformerBlock normalise after each residual sum, as the original
// transformer does, and not before each branch.
func PostNorm() Option { return Option{name: "PostNorm"} }

// Activation replaces the GELU of a TransformerBlock's feed-forward network.
func Activation(m Module) Option {
	if m == nil {
		fail("Activation", "the module is nil")
	}
	return Option{name: "Activation", value: m}
}

// ClassWeights gives each class of CrossEntropy or NLL a weight. The mean is then a
// weighted one.
func ClassWeights(w *tensor.Tensor) Option { return tensorOption("ClassWeights", w) }

// PositiveWeight multiplies BinaryCrossEntropy's term for positive targets. It
// broadcasts to the shape of the logits.
func PositiveWeight(w *tensor.Tensor) Option { return tensorOption("PositiveWeight", w) }

// Smoothing moves the share s of each target of CrossEntropy or BinaryCrossEntropy to
// the uniform distribution.
func Smoothing(s float64) Option { return fractionOption("Smoothing", s) }

// Ignore leaves the positions with this label out of CrossEntropy or NLL, and out of
// their mean. The default is -100, as in PyTorch.
func Ignore(label int) Option { return Option{name: "Ignore", whole: label} }

// Delta is the error at which Huber turns from quadratic to linear. The default is 1.
func Delta(d float64) Option {
	if !(d > 0) {
		fail("Delta", "the value must be positive, and is %v", d)
	}
	return Option{name: "Delta", number: d}
}

// Summed makes a loss the sum of its terms, not their mean.
func Summed() Option { return Option{name: "Summed"} }

// Unreduced makes a loss return each of its terms, not their mean.
func Unreduced() Option { return Option{name: "Unreduced"} }

// Partial lets Load take what fits and leave the rest: names that only the file or only
// the model has, and tensors whose shapes differ. Load prints what it left. That
// nothing fits is still an error.
func Partial() Option { return Option{name: "Partial"} }

// Prefix makes Load read only the names under a prefix, and drop it. Prefix("model")
// takes the model out of a checkpoint that has it in a field called Model.
func Prefix(p string) Option { return Option{name: "Prefix", text: p} }

// Rename gives Load a function from a name in the file, after Prefix, to the name in
// the model. An empty result skips the entry.
func Rename(f func(name string) string) Option {
	if f == nil {
		fail("Rename", "the function is nil")
	}
	return Option{name: "Rename", value: f}
}

// ClassAxis says which axis of the logits holds the classes, in CrossEntropy and NLL.
// It is needed only where the shapes leave that open.
func ClassAxis(axis int) Option { return Option{name: "ClassAxis", whole: axis} }
