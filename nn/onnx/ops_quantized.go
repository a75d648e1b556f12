package onnx

import "github.com/gradbook/gradbook/tensor"

// quantizedOperators give a quantised model's results, but not its speed. Products of integers
// are taken in Float64, where they are exact.
func quantizedOperators() table {
	return table{
		"QuantizeLinear": {"axis block_size output_dtype=type precision=0|1 saturate", func(c *call) val {
			x := c.x(0)
			return quantize(c, x.Div(spread(c, 1, x)), spread(c, 2, x))
		}},
		"DequantizeLinear": {"axis block_size output_dtype=type", func(c *call) val {
			x, scale := c.x(0), c.x(1)
			return centered(x, spread(c, 2, x)).As(tensor.Float32).Mul(spread(c, 1, x)).As(c.dtype("output_dtype", scale.DType()))
		}},
		"DynamicQuantizeLinear": {"", func(c *call) val {
			x := c.x(0)
			lo, hi := x.Min().Minimum(0), x.Max().Maximum(0)
			scale := tensor.Where(hi.Eq(lo), 1, hi.Sub(lo).Div(255))
			zero := quantize(c, lo.Neg().Div(scale), nil)
			return c.results(quantize(c, x.Div(scale), zero), scale, zero)
		}},
		"MatMulInteger": {"", func(c *call) val { return integerProduct(c, 0, 2, 1, 3).As(tensor.Int32) }},
		"QLinearMatMul": {"", func(c *call) val {
			scale := perRow(wide(c.x(1))).Mul(wide(c.x(4))).Div(wide(c.x(6)))
			return quantize(c, integerProduct(c, 0, 2, 3, 5).Mul(scale), c.x(7))
		}},
		"ConvInteger": {convAttributes, func(c *call) val { return integerConvolution(c, 0, 2, 1, 3).As(tensor.Int32) }},
		"QLinearConv": {convAttributes, func(c *call) val {
			y := integerConvolution(c, 0, 2, 3, 5)
			if c.has(8) {
				y = y.Add(along(c.x(8), 1, y.Rank()))
			}
			return quantize(c, y.Mul(along(c.x(1).Mul(c.x(4)).Div(c.x(6)), 1, y.Rank())), c.x(7))
		}},
	}
}

// spread shapes input i, a scale or a zero point, for x. It is one number, one for each entry of
// an axis, or one for each block of that axis.
func spread(c *call, i int, x val) val {
	p := c.maybe(i)
	switch {
	case p == nil:
		return nil
	case p.Len() == 1:
		return p.Reshape()
	}
	axis := axisOf(c.int("axis", 1), x.Rank())
	if c.is("block_size") {
		return p.Take(axis, c.count(x.Dim(axis), 0, 1).FloorDiv(c.int("block_size", 0)))
	}
	return along(p, axis, x.Rank())
}

func quantize(c *call, x, zero val) val {
	if x = wide(x).Round(); zero != nil {
		x = x.Add(zero)
	}
	if c.int8 {
		return x.Clamp(-128, 127).As(tensor.Int32)
	}
	if zero != nil && zero.DType() != tensor.Uint8 || c.dtype("output_dtype", tensor.Uint8) != tensor.Uint8 {
		refuse("it quantises to another type than int8 and uint8")
	}
	return x.Clamp(0, 255).As(tensor.Uint8)
}

func centered(x, zero val) val {
	if zero == nil {
		return x
	}
	return x.As(tensor.Int32).Sub(zero.As(tensor.Int32))
}

func perRow(p val) val {
	if p != nil && p.Rank() == 1 && p.Len() > 1 {
		return p.Unsqueeze(1)
	}
	return p
}

// integerProduct takes the numbers of the inputs that hold the operands and their zero points.
func integerProduct(c *call, a, aZero, b, bZero int) val {
	return centered(c.x(a), perRow(c.maybe(aZero))).As(tensor.Float64).MatMul(centered(c.x(b), c.maybe(bZero)).As(tensor.Float64))
}

func integerConvolution(c *call, x, xZero, w, wZero int) val {
	weight := c.x(w)
	if c.has(wZero) {
		weight = centered(weight, along(c.x(wZero), 0, weight.Rank()))
	}
	return convolve(c, centered(c.x(x), c.maybe(xZero)).As(tensor.Float64), weight.As(tensor.Float64), nil).Round()
}
