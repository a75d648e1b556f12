package onnx

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
	"github.com/gradbook/gradbook/tensor"
)

// val is short for the type that fills the tables of operators.
type val = *tensor.Tensor

func mathOperators() table {
	t := table{
		"Div": {"", func(c *call) val {
			a, b := c.x(0), c.x(1)
			if a.DType().IsFloat() {
				return a.Div(b)
			}
			return a.Sub(remainder(a, b)).FloorDiv(b)
		}},
		"Mod": {"fmod", func(c *call) val {
			if c.is("fmod") {
				return remainder(c.x(0), c.x(1))
			}
			return c.x(0).Mod(c.x(1))
		}},
		"Pow": {"", func(c *call) val {
			a, b := c.x(0), c.x(1)
			if b.Len() == 1 && b.Rank() <= a.Rank() && b.Device() == "cpu" && !engine.Tracked(b) && b.Item() == 2 {
				return a.Square()
			}
			if !a.DType().IsFloat() && b.DType().IsFloat() {
				b = b.As(tensor.Float64)
			}
			return as(a.Pow(b), a.DType())
		}},
		"Mean":  {"", func(c *call) val { return fold(c, val.Add).Div(len(c.in)) }},
		"Where": {"", func(c *call) val { return tensor.Where(c.x(0), c.x(1), c.x(2)) }},
		"Clip": {"min max", func(c *call) val {
			var bounds [2]any
			for i, name := range [...]string{"min", "max"} {
				if given := c.attribute(name).Floats; given != nil {
					bounds[i] = given[0]
				} else if c.has(1 + i) {
					bounds[i] = scalar(c.x(1 + i))
				}
			}
			if bounds == [2]any{} {
				return c.x(0)
			}
			return c.x(0).Clamp(bounds[0], bounds[1])
		}},
		"IsInf": {"detect_negative detect_positive", func(c *call) val {
			x := c.x(0)
			return x.IsInf().And(x.Lt(0).And(c.int("detect_negative", 1)).Or(x.Gt(0).And(c.int("detect_positive", 1))))
		}},
		"Cast": {"to=type saturate round_mode", func(c *call) val {
			if c.int8 {
				return signed(c.x(0))
			}
			if !c.is("to") {
				refuse("it names no type")
			}
			return c.x(0).As(c.dtype("to", 0))
		}},
		"CastLike": {"saturate round_mode", func(c *call) val { return c.x(0).As(c.host(1).DType()) }},

		"Asinh": formula("", func(_ *call, x val) val {
			a := x.Abs().As(tensor.Float64)
			return a.Add(a.Square().Div(a.Square().Add(1).Sqrt().Add(1))).Log1p().Mul(x.Sign())
		}),
		"Acosh": formula("", func(_ *call, x val) val { return x.Add(x.Sub(1).Sqrt().Mul(x.Add(1).Sqrt())).Log() }),
		"Atanh": formula("", func(_ *call, x val) val { return x.Log1p().Sub(x.Neg().Log1p()).Div(2) }),

		"LeakyRelu": {"alpha", func(c *call) val { return c.x(0).LeakyReLU(c.float("alpha", 0.01)) }},
		"PRelu":     {"", func(c *call) val { return tensor.Where(c.x(0).Lt(0), c.x(0).Mul(c.x(1)), c.x(0)) }},
		"Gelu": {"approximate=none|tanh", func(c *call) val {
			if c.text("approximate", "") == "tanh" {
				return c.x(0).GELUTanh()
			}
			return c.x(0).GELU()
		}},
		"Elu":  formula("alpha", func(c *call, x val) val { return elu(x, c.float("alpha", 1)) }),
		"Celu": formula("alpha", func(c *call, x val) val { a := c.float("alpha", 1); return elu(x.Div(a), 1).Mul(a) }),
		"Selu": formula("alpha gamma", func(c *call, x val) val {
			return elu(x, c.float("alpha", 1.6732631921768188)).Mul(c.float("gamma", 1.0507010221481323))
		}),
		"HardSigmoid": formula("alpha beta", func(c *call, x val) val {
			return ramp(x, c.float("alpha", 0.2), c.float("beta", 0.5))
		}),
		"HardSwish":       formula("", hardSwish),
		"Swish":           formula("alpha", func(c *call, x val) val { return x.Mul(c.float("alpha", 1)).Sigmoid().Mul(x) }),
		"Mish":            formula("", func(_ *call, x val) val { return x.Softplus().Tanh().Mul(x) }),
		"Softsign":        formula("", func(_ *call, x val) val { return x.Div(x.Abs().Add(1)) }),
		"ThresholdedRelu": formula("alpha", func(c *call, x val) val { return tensor.Where(x.Gt(c.float("alpha", 1)), x, 0) }),
		"Shrink": formula("bias lambd", func(c *call, x val) val {
			return tensor.Where(x.Abs().Gt(c.float("lambd", 0.5)), x.Sub(x.Sign().Mul(c.float("bias", 0))), 0)
		}),

		"BitwiseAnd": bitwise("", func(_ *call, a, b int) int { return a & b }),
		"BitwiseOr":  bitwise("", func(_ *call, a, b int) int { return a | b }),
		"BitwiseXor": bitwise("", func(_ *call, a, b int) int { return a ^ b }),
		"BitwiseNot": bitwise("", func(_ *call, a, _ int) int { return ^a }),
		"BitShift": bitwise("direction=LEFT|RIGHT", func(c *call, a, b int) int {
			if c.text("direction", "") == "LEFT" {
				return a << b
			}
			return a >> b
		}),
	}
	for name, f := range map[string]func(val) val{
		"Abs": val.Abs, "Neg": val.Neg, "Sign": val.Sign, "Floor": val.Floor, "Ceil": val.Ceil, "Round": val.Round,
		"Reciprocal": val.Reciprocal, "Sqrt": val.Sqrt, "Exp": val.Exp, "Log": val.Log, "Erf": val.Erf,
		"Sin": val.Sin, "Cos": val.Cos, "Tan": val.Tan, "Asin": val.Asin, "Acos": val.Acos, "Atan": val.Atan,
		"Sinh": val.Sinh, "Cosh": val.Cosh, "Tanh": val.Tanh, "Sigmoid": val.Sigmoid, "Relu": val.ReLU,
		"Softplus": val.Softplus, "Not": val.Not, "IsNaN": val.IsNaN,
	} {
		t[name] = unary(f)
	}
	for name, f := range map[string]func(val, any) val{
		"Add": val.Add, "Sub": val.Sub, "Mul": val.Mul, "Sum": val.Add, "Max": val.Maximum, "Min": val.Minimum,
		"And": val.And, "Or": val.Or, "Xor": val.Xor,
		"Equal": val.Eq, "Less": val.Lt, "LessOrEqual": val.Le, "Greater": val.Gt, "GreaterOrEqual": val.Ge,
	} {
		t[name] = operator{"", func(c *call) val { return fold(c, f) }}
	}
	return t
}

// scalar takes a tensor of one element, to which exporters often give an axis.
func scalar(x val) val {
	if x.Rank() == 0 {
		return x
	}
	return x.Reshape()
}

func fold(c *call, f func(val, any) val) val {
	y := c.x(0)
	for i := 1; i < len(c.in); i++ {
		y = f(y, c.x(i))
	}
	return y
}

// remainder has the sign of a, as C's has.
func remainder(a, b val) val { return a.Abs().Mod(b.Abs()).Mul(a.Sign()) }

// ramp is slope*x + middle, held between 0 and 1.
func ramp(x val, slope, middle float64) val {
	return elementwise.Apply[tensor.Tensor]("HardSigmoid", devices.MulAdd, engine.Of(x), engine.Float(slope), engine.Float(middle)).Clamp(0, 1)
}

func hardSwish(_ *call, x val) val { return elementwise.Of(devices.HardSwish, x) }

func elu(x val, alpha float64) val {
	return tensor.Where(x.Gt(0), x, x.Clamp(nil, 0).Expm1().Mul(alpha))
}

// bitwise works in Go, since tensors have no operations on bits.
func bitwise(heeds string, f func(c *call, a, b int) int) operator {
	return operator{heeds, func(c *call) val {
		x, y := c.x(0), c.x(len(c.in)-1)
		if x.DType() == tensor.Bool { // not in the standard, but PyTorch has written it
			return tensor.Where(x, tensor.Where(y, f(c, 1, 1)&1, f(c, 1, 0)&1), tensor.Where(y, f(c, 0, 1)&1, f(c, 0, 0)&1)).Ne(0)
		}
		shape := x.Eq(y).Shape()
		limited(product(shape))
		a, b := x.BroadcastTo(shape...).Ints(), y.BroadcastTo(shape...).Ints()
		for i := range a {
			a[i] = f(c, a[i], b[i])
		}
		return c.of(a).Reshape(shape...).As(x.DType())
	}}
}

var minusInfinity = math.Inf(-1)
