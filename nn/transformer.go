package nn

import (
	"fmt"
	"math"

	"github.com/gradbook/gradbook/tensor"
)

// MultiHeadAttention projects its inputs to several heads, attends in each, and projects
// the joined heads. It is PyTorch's MultiheadAttention with batch_first=True.
type MultiHeadAttention struct {
	InProjWeight *tensor.Tensor // [3*width, width]: for the queries, the keys and the values
	InProjBias   *tensor.Tensor // [3*width], or nil
	OutProj      *Linear
	Mode

	heads   int
	causal  bool
	dropout float64
}

// NewMultiHeadAttention returns a layer whose heads divide the width. It takes the options
// Causal, DropoutRate and NoBias.
func NewMultiHeadAttention(width, heads int, opts ...Option) *MultiHeadAttention {
	const op = "NewMultiHeadAttention"
	return newMultiHeadAttention(op, width, heads, accept(op, opts, "Causal", "DropoutRate", "NoBias"))
}

func newMultiHeadAttention(op string, width, heads int, o options) *MultiHeadAttention {
	checkPositive(op, "the width", width)
	checkPositive(op, "the number of heads", heads)
	if width%heads != 0 {
		fail(op, "%d heads do not divide a width of %d", heads, width)
	}
	m := &MultiHeadAttention{
		InProjWeight: uniform(math.Sqrt(6/float64(4*width)), 3*width, width),
		OutProj:      NewLinear(width, width, NoBias()),
		heads:        heads, causal: o.has("Causal"), dropout: o.number("DropoutRate", 0),
	}
	if !o.has("NoBias") {
		m.InProjBias, m.OutProj.Bias = tensor.Zeros(3*width).Keep(), tensor.Zeros(width).Keep()
	}
	return m
}

// Forward is self-attention over [batch, length, width].
func (m *MultiHeadAttention) Forward(x *tensor.Tensor) *tensor.Tensor { return m.Attend(x, x, x) }

// Attend lets queries [batch, n, width] attend to keys and values [batch, m, width]. The
// batch axis may be absent. It takes the options Causal, CausalFrom, Lengths and Mask. A mask
// broadcasts to [batch, heads, n, m], so one for padding has shape [batch, 1, 1, m].
func (m *MultiHeadAttention) Attend(q, k, v *tensor.Tensor, opts ...Option) *tensor.Tensor {
	checkMade(m)
	const op = "MultiHeadAttention"
	o := accept(op, opts, "Causal", "CausalFrom", "Mask", "Lengths")
	if m.heads == 0 {
		fail(op, "the layer is empty; make it with NewMultiHeadAttention")
	}
	width := m.InProjWeight.Dim(1)
	for _, x := range [...]*tensor.Tensor{q, k, v} {
		if xm, _ := operands(op, x, m.InProjWeight); xm.Rank < 2 || xm.Shape[xm.Rank-1] != width {
			failShape(op, "each input must be [batch length %d], and one has shape %v", width, x.Shape())
		}
	}
	if mask := o.tensor("Mask"); mask != nil && mask.Rank() == 3 && q.Rank() == 3 && mask.Dim(0) > 1 {
		// Its first axis would meet the heads, in silence if there are as many as items.
		failShape(op, "the mask has shape %v; give it an axis for the heads with Unsqueeze(1)", mask.Shape())
	}
	return tensor.Scoped(func() *tensor.Tensor {
		a := newAttention(o.maskingPadding(op, k, k.Rank()+1), m.causal, m.inTraining(m.dropout))
		a.Scale, a.ownAxes = defaultScale(width/m.heads), 1
		parts := [3]*tensor.Tensor{q, k, v}
		var packed *tensor.Tensor
		if q == k && k == v {
			packed = linear(op, q, m.InProjWeight, m.InProjBias)
		}
		for i, x := range parts {
			lo, hi := i*width, (i+1)*width
			switch {
			case packed != nil:
				x = packed.Slice(-1, lo, hi)
			case m.InProjBias != nil:
				x = linear(op, x, m.InProjWeight.Slice(0, lo, hi), m.InProjBias.Slice(0, lo, hi))
			default:
				x = linear(op, x, m.InProjWeight.Slice(0, lo, hi), nil)
			}
			parts[i] = x.Reshape(append(x.Shape()[:x.Rank()-1], m.heads, width/m.heads)...).Transpose(-3, -2)
		}
		return m.OutProj.Forward(a.run(parts[0], parts[1], parts[2]).Transpose(-3, -2).Flatten(-2))
	})
}

// String gives the layer's sizes.
func (m *MultiHeadAttention) String() string {
	return fmt.Sprintf("MultiHeadAttention(%d, %d heads%s)", side(m.InProjWeight, 1), m.heads, note(m.causal, "causal"))
}

// TransformerBlock is self-attention and then a feed-forward network, each with a layer norm
// and a residual connection. It has the tensors of PyTorch's TransformerEncoderLayer, and by
// default is that layer with norm_first=True, activation="gelu", dropout=0,
// dim_feedforward=4*width and batch_first=True: the block of a GPT.
type TransformerBlock struct {
	SelfAttn         *MultiHeadAttention
	Linear1, Linear2 *Linear
	Norm1, Norm2     *LayerNorm
	Activation       Module
	Mode

	postNorm bool
	dropout  float64
}

// NewTransformerBlock returns a block whose heads divide the width. It takes the options
// Causal, Hidden, DropoutRate, PostNorm, Activation, Epsilon and NoBias.
func NewTransformerBlock(width, heads int, opts ...Option) *TransformerBlock {
	const op = "NewTransformerBlock"
	o := accept(op, opts, "Causal", "Hidden", "DropoutRate", "PostNorm", "Activation", "Epsilon", "NoBias")
	var bias []Option
	if o.has("NoBias") {
		bias = []Option{NoBias()}
	}
	hidden, norm := o.whole("Hidden", 4*width), append([]Option{Epsilon(o.number("Epsilon", defaultEpsilon))}, bias...)
	t := &TransformerBlock{
		SelfAttn: newMultiHeadAttention(op, width, heads, o),
		Linear1:  NewLinear(width, hidden, bias...), Linear2: NewLinear(hidden, width, bias...),
		Norm1: NewLayerNorm(width, norm...), Norm2: NewLayerNorm(width, norm...),
		Activation: GELU{}, postNorm: o.has("PostNorm"), dropout: o.number("DropoutRate", 0),
	}
	if activation, ok := o.find("Activation"); ok {
		t.Activation = activation.value.(Module)
	}
	return t
}

// Forward maps [batch, length, width] to the same shape.
func (t *TransformerBlock) Forward(x *tensor.Tensor) *tensor.Tensor { return t.Attend(x) }

// Attend is Forward with the options of [MultiHeadAttention.Attend].
func (t *TransformerBlock) Attend(x *tensor.Tensor, opts ...Option) *tensor.Tensor {
	checkMade(t)
	if t.SelfAttn == nil {
		fail("TransformerBlock", "the layer is empty; make it with NewTransformerBlock")
	}
	p := t.inTraining(t.dropout)
	attend := func(x *tensor.Tensor) *tensor.Tensor { return dropout(t.SelfAttn.Attend(x, x, x, opts...), p) }
	feed := func(x *tensor.Tensor) *tensor.Tensor {
		return dropout(t.Linear2.Forward(dropout(t.Activation.Forward(t.Linear1.Forward(x)), p)), p)
	}
	if t.postNorm {
		x = t.Norm1.Forward(x.Add(attend(x)))
		return t.Norm2.Forward(x.Add(feed(x)))
	}
	x = x.Add(attend(t.Norm1.Forward(x)))
	return x.Add(feed(t.Norm2.Forward(x)))
}

// String gives the block's width.
func (t *TransformerBlock) String() string {
	if t.Linear1 == nil {
		return "TransformerBlock"
	}
	return fmt.Sprintf("TransformerBlock(%d%s)", side(t.Linear1.Weight, 1), note(t.postNorm, "post-norm"))
}
