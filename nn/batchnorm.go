package nn

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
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
func (n *BatchNorm) Forward(x *tensor.Tensor) *tensor.Tensor {
	checkMade(n)
	const op = "BatchNorm"
	m := channelsOf(op, x, side(n.RunningMean, 0), n.Weight, n.Bias, n.RunningMean, n.RunningVar)
	batch, features, space := m.Shape[0], m.Shape[1], product(m.Shape[2:m.Rank])
	training := n.Training() && batch*space > 0
	if training && batch*space == 1 {
		failShape(op, "the input has shape %v, and training needs more than one value for each feature; "+
			"predict inside nn.Eval, or leave out a last batch of one with data.DropLast", x.Shape())
	}
	return tensor.Scoped(func() *tensor.Tensor {
		wide := widened(x).Reshape(batch, features, space)
		var centred, scale *tensor.Tensor
		if training {
			m := measure(wide, devices.NormParams{Epsilon: n.epsilon}, 0, 2)
			centred, scale = m.centred, m.scale.Flatten()
			n.track(m.mean.Flatten(), m.variance.Flatten(), float64(batch*space))
		} else {
			centred, scale = wide.Sub(n.RunningMean.Unsqueeze(1)), widened(n.RunningVar).Add(n.epsilon).Rsqrt()
		}
		if n.Weight != nil {
			scale = scale.Mul(n.Weight)
		}
		var y *tensor.Tensor
		if n.Bias != nil {
			y = elementwise.Of(devices.MulAdd, centred, scale.Unsqueeze(1), n.Bias.Unsqueeze(1))
		} else {
			y = centred.Mul(scale.Unsqueeze(1))
		}
		return restored(y.Reshape(m.Dims()...), x.DType())
	})
}

// track moves the running statistics toward those of a batch of count values, all at once.
func (n *BatchNorm) track(mean, variance *tensor.Tensor, count float64) {
	var c change
	blend := func(running, latest *tensor.Tensor) {
		next := widened(running.Detach()).Mul(1 - n.momentum).Add(latest.Mul(n.momentum))
		c.replace("BatchNorm", running, as(next, running.DType()))
	}
	blend(n.RunningMean, mean)
	blend(n.RunningVar, variance.Mul(count/(count-1)))
	c.replace("BatchNorm", n.NumBatchesTracked, n.NumBatchesTracked.Add(1))
	c.commit()
}

// String gives the number of features.
func (n *BatchNorm) String() string { return fmt.Sprintf("BatchNorm(%d)", side(n.RunningMean, 0)) }
