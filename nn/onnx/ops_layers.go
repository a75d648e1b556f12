package onnx

import (
	"slices"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
	"github.com/gradbook/gradbook/tensor/linalg"
)

func layerOperators() table {
	const lossAttributes = "ignore_index reduction=none|sum|mean"
	return table{
		"MatMul": {"", func(c *call) val { return c.x(0).MatMul(c.x(1)) }},
		"Einsum": {"equation", func(c *call) val { return as(tensor.Einsum(c.text("equation", ""), c.from(0)...), c.x(0).DType()) }},
		"Det":    formula("", func(_ *call, x val) val { return linalg.Det(x) }),
		"Gemm":   {"alpha beta transA transB", gemm},

		"BatchNormalization": formula("epsilon momentum spatial=1 training_mode", func(c *call, x val) val {
			mean, variance := c.x(3), c.x(4)
			if c.is("training_mode") {
				axes, momentum := slices.Delete(axesOr(nil, x.Rank()), 1, 2), c.float("momentum", 0.9)
				blend := func(old, now val) val { return old.Mul(momentum).Add(now.Mul(1 - momentum)).As(old.DType()) }
				mean, variance = x.Mean(axes...), x.PopVar(axes...)
				c.results(nil, blend(c.x(3), mean), blend(c.x(4), variance))
			}
			gain, shift := normAffine(c, mean, variance)
			return perChannel(x, gain, shift)
		}),
		"InstanceNormalization": formula("epsilon", func(c *call, x val) val {
			return perChannel(standardize(c, x, 2), c.x(1), c.x(2))
		}),
		"GroupNormalization": formula("epsilon num_groups stash_type", func(c *call, x val) val {
			y := standardize(c, x.Reshape(x.Dim(0), c.int("num_groups", 0), -1), 2)
			if c.opset < 21 { // which has a gain for each group
				return perChannel(y, c.x(1), c.x(2)).Reshape(x.Shape()...)
			}
			return perChannel(y.Reshape(x.Shape()...), c.x(1), c.x(2))
		}),
		"LayerNormalization": formula("axis epsilon stash_type", func(c *call, x val) val {
			axis := axisOf(c.int("axis", -1), x.Rank())
			if c.wants(1) || c.wants(2) {
				axes := append(axesOr(nil, x.Rank())[axis:], tensor.KeepDims)
				c.results(nil, x.Mean(axes...).As(tensor.Float32), x.PopVar(axes...).Add(epsilon(c)).Rsqrt().As(tensor.Float32))
			}
			y := standardize(c, x, axis).Mul(c.x(1))
			if c.has(2) {
				return y.Add(c.x(2))
			}
			return y
		}),
		"RMSNormalization": {"axis epsilon stash_type", func(c *call) val {
			x := wide(c.x(0))
			rows := matrix(x, c.int("axis", -1))
			norm := nn.NewRMSNorm(rows.Dim(1), nn.NoAffine(), nn.Epsilon(epsilon(c)))
			return norm.Forward(rows).Reshape(x.Shape()...).As(c.x(1).DType()).Mul(c.x(1))
		}},
		"MeanVarianceNormalization": formula("axes", func(c *call, x val) val {
			axes := []int{0, 2, 3}
			if given := c.attribute("axes").Ints; given != nil {
				axes = slices.Clone(given)
			}
			axes = append(axes, tensor.KeepDims)
			return x.Sub(x.Mean(axes...)).Div(x.PopStd(axes...).Add(1e-9))
		}),
		"LpNormalization": formula("axis p=1|2", func(c *call, x val) val {
			norm := x.PNorm(float64(c.int("p", 2)), c.int("axis", -1), tensor.KeepDims)
			return x.Div(norm.MaskedFill(norm.Eq(0), 1))
		}),
		"LRN": formula("alpha beta bias size", func(c *call, x val) val {
			size := c.int("size", 0)
			sums := slide(x.Square().Pad(1, (size-1)/2, size/2, 0), 1, span{size: size, stride: 1, dilation: 1, out: x.Dim(1)}, val.Add)
			return x.Div(sums.Mul(c.float("alpha", 1e-4) / float64(size)).Add(c.float("bias", 1)).Pow(c.float("beta", 0.75)))
		}),

		"NegativeLogLikelihoodLoss": formula(lossAttributes, likelihoodLoss),
		"SoftmaxCrossEntropyLoss": formula(lossAttributes, func(c *call, x val) val {
			logs := x.LogSoftmax(1)
			return c.results(likelihoodLoss(c, logs), logs.As(c.x(0).DType()))
		}),
	}
}

func gemm(c *call) val {
	a, b, bias := c.x(0), c.x(1), c.maybe(2)
	if c.is("transA") {
		a = a.T()
	}
	if c.is("transB") {
		b = b.T()
	}
	alpha, beta := c.float("alpha", 1), c.float("beta", 1)
	if alpha == 1 && beta == 1 && a.DType().IsFloat() && (bias == nil || bias.Rank() == 1 && bias.Len() == b.Dim(1)) {
		return (&nn.Linear{Weight: b.T(), Bias: bias}).Forward(a)
	}
	y := a.MatMul(b)
	if alpha != 1 {
		y = y.Mul(alpha)
	}
	if bias != nil && beta == 1 {
		y = y.Add(bias)
	} else if bias != nil && beta != 0 {
		y = y.Add(bias.Mul(beta))
	}
	return as(y, a.DType())
}

// epsilon is never zero, which nn would refuse.
func epsilon(c *call) float64 { return max(c.float("epsilon", 1e-5), 1e-37) }

// normAffine returns the gain and the shift that a batch norm with these statistics comes to.
func normAffine(c *call, mean, variance val) (gain, shift val) {
	gain = wide(c.x(1)).Div(wide(variance).Add(epsilon(c)).Sqrt())
	return gain, wide(c.x(2)).Sub(gain.Mul(mean))
}

func perChannel(x, gain, shift val) val {
	axis := min(1, x.Rank()-1)
	return x.Mul(along(gain, axis, x.Rank())).Add(along(shift, axis, x.Rank()))
}

// standardize gives the axes from one on, together, mean 0 and variance 1.
func standardize(c *call, x val, axis int) val {
	rows := matrix(x, axis)
	return nn.NewLayerNorm(rows.Dim(1), nn.NoAffine(), nn.Epsilon(epsilon(c))).Forward(rows).Reshape(x.Shape()...)
}

func likelihoodLoss(c *call, logs val) val {
	labels := c.x(1).As(tensor.Int64)
	ignored := tensor.ZerosLike(labels).Ne(0)
	if given := c.attribute("ignore_index").Ints; given != nil {
		ignored = labels.Eq(given[0])
	}
	labels = labels.MaskedFill(ignored, 0)
	weights := ignored.Not().As(logs.DType())
	if c.has(2) {
		weights = weights.Mul(c.x(2).Take(0, labels))
	}
	terms := logs.Gather(1, labels.Unsqueeze(1)).Squeeze(1).Neg().MaskedFill(ignored, 0).Mul(weights)
	switch c.text("reduction", "mean") {
	case "sum":
		return terms.Sum()
	case "mean":
		return terms.Sum().Div(weights.Sum())
	}
	return terms
}
