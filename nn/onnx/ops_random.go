package onnx

import "github.com/gradbook/gradbook/tensor"

// randomOperators draw from gradbook's generator, and not from one that a node's seed starts:
// the standard fixes no algorithm, so no two runtimes agree anyway.
func randomOperators() table {
	draw := func(heeds string, f func(c *call, shape []int) val) operator {
		return operator{heeds + " dtype=type seed shape", func(c *call) val {
			if c.has(0) {
				return c.here(f(c, c.x(0).Shape())).As(c.dtype("dtype", c.x(0).DType()))
			}
			return f(c, c.attribute("shape").Ints).As(c.dtype("dtype", tensor.Float32))
		}}
	}
	uniform := draw("low high", func(c *call, shape []int) val {
		return tensor.Rand(shape...).Mul(c.float("high", 1) - c.float("low", 0)).Add(c.float("low", 0))
	})
	normal := draw("mean scale", func(c *call, shape []int) val {
		return tensor.Randn(shape...).Mul(c.float("scale", 1)).Add(c.float("mean", 0))
	})
	return table{
		"RandomUniform": uniform, "RandomUniformLike": uniform, "RandomNormal": normal, "RandomNormalLike": normal,
		"Bernoulli": draw("", func(c *call, _ []int) val { return c.x(0).Bernoulli() }),
		"Dropout": {"ratio seed", func(c *call) val {
			x, ratio := c.x(0), c.number(1, 0.5)
			if c.number(2, 0) == 0 || ratio == 0 {
				return c.results(x, c.of(true).BroadcastTo(x.Shape()...))
			}
			kept := tensor.RandLike(x).Ge(ratio)
			return c.results(tensor.Where(kept, x.Div(1-ratio), 0), kept)
		}},
	}
}
