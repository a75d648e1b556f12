package nn

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
	"github.com/gradbook/gradbook/tensor"
)

// BatchNorm normalises each channel: by the batch's statistics in training, and by running
// averages of those in evaluation. It serves as PyTorch's BatchNorm1d, 2d and 3d.
type BatchNorm struct {
	Weight, Bias            *tensor.Tensor // [features], or nil
	RunningMean, RunningVar *tensor.Tensor `nn:"frozen"`
	NumBatchesTracked       *tensor.Tensor // an Int64 scalar
	Mode

	epsilon, momentum float64
}

// NewBatchNorm returns a norm for inputs [batch, features, ...]. It takes the options
// Epsilon, Momentum and NoAffine.
func NewBatchNorm(features int, opts ...Option) *BatchNorm {
	const op = "NewBatchNorm"
	o := accept(op, opts, "Epsilon", "Momentum", "NoAffine")
	weight, bias := newAffine(op, o, features)
	return &BatchNorm{
		Weight: weight, Bias: bias,
		RunningMean: tensor.Zeros(features).Keep(), RunningVar: tensor.Ones(features).Keep(),
		NumBatchesTracked: tensor.Of(0).Keep(),
		epsilon:           o.number("Epsilon", defaultEpsilon), momentum: o.number("Momentum", 0.1),
	}
}

// Forward normalises [batch, features, ...]. In training it also updates the running statistics.
func (n *BatchNorm) Forward(x *tensor.Tensor) *tensor.Tensor { return n.forward(x, false) }

// forward may apply ReLU too, in the same pass.
func (n *BatchNorm) forward(x *tensor.Tensor, rectify bool) *tensor.Tensor {
	const op = "BatchNorm"
	checkMade(n)
	m := channelsOf(op, x, side(n.RunningMean, 0), n.Weight, n.Bias, n.RunningMean, n.RunningVar)
	batch, space := m.Shape[0], product(m.Shape[2:m.Rank])
	training := n.Training() && batch*space > 0
	if training && batch*space == 1 {
		failShape(op, "the input has shape %v, and training needs more than one value for each feature; "+
			"predict inside nn.Eval, or leave out a last batch of one with data.DropLast", x.Shape())
	}
	return tensor.Scoped(func() *tensor.Tensor {
		if training {
			p := devices.ChannelNormParams{Epsilon: n.epsilon, Rectify: rectify}
			results := engine.RunAll(op, channelNormalising{p}, x, n.Weight, n.Bias)
			moments := results[1].Detach()
			n.track(moments.At(0).Add(moments.At(1)), moments.At(2), float64(batch*space))
			return results[0]
		}
		// The shape stays, so these steps fuse with the elementwise ones that follow.
		scale := widened(n.RunningVar).Add(n.epsilon).Rsqrt()
		y := scaleChannels(widened(x).Sub(perChannel(n.RunningMean, m.Rank)), perChannel(scale, m.Rank), n.Weight, n.Bias)
		if y = restored(y, x.DType()); rectify {
			return y.ReLU()
		}
		return y
	})
}

// track moves the running statistics toward those of a batch of count values, all at once.
func (n *BatchNorm) track(mean, variance *tensor.Tensor, count float64) {
	var c change
	blend := func(running, latest *tensor.Tensor, share float64) {
		kept := widened(running.Detach()).Mul(1 - n.momentum)
		next := elementwise.Apply[tensor.Tensor]("BatchNorm", devices.MulAdd, engine.Of(latest), engine.Float(share), engine.Of(kept))
		c.replace("BatchNorm", running, as(next, running.DType()))
	}
	blend(n.RunningMean, mean, n.momentum)
	blend(n.RunningVar, variance, n.momentum*count/(count-1))
	c.replace("BatchNorm", n.NumBatchesTracked, n.NumBatchesTracked.Add(1))
	c.commit()
}

// String gives the number of features.
func (n *BatchNorm) String() string { return fmt.Sprintf("BatchNorm(%d)", side(n.RunningMean, 0)) }
