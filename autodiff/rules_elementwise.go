package autodiff

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/tensor"
)

// ten keeps each rule on one line.
type ten = *tensor.Tensor

// elementwiseRules holds the gradient of each row of devices.Ops that gives floats. In
// them g is the gradient of the result, y is the result, and x, u and v are operands.
var elementwiseRules = map[string]func(ext.Backward){
	"Neg":   func(b ext.Backward) { b.Set(0, b.Grad().Neg()) },
	"Sign":  flat,
	"Floor": flat,
	"Ceil":  flat,
	"Round": flat,
	"Trunc": flat,

	"Abs":      byOperand(func(g, x ten) ten { return g.Mul(x.Sign()) }),
	"Square":   byOperand(func(g, x ten) ten { return g.Mul(x).Mul(2) }),
	"Expm1":    byOperand(func(g, x ten) ten { return g.Mul(x.Exp()) }),
	"Log":      byOperand(func(g, x ten) ten { return g.Div(x) }),
	"Log1p":    byOperand(func(g, x ten) ten { return g.Div(x.Add(1)) }),
	"Log2":     byOperand(func(g, x ten) ten { return g.Mul(math.Log2E).Div(x) }),
	"Log10":    byOperand(func(g, x ten) ten { return g.Mul(math.Log10E).Div(x) }),
	"Sin":      byOperand(func(g, x ten) ten { return g.Mul(x.Cos()) }),
	"Cos":      byOperand(func(g, x ten) ten { return g.Mul(x.Sin()).Neg() }),
	"Asin":     byOperand(func(g, x ten) ten { return g.Mul(oneMinus(x.Square()).Rsqrt()) }),
	"Acos":     byOperand(func(g, x ten) ten { return g.Mul(oneMinus(x.Square()).Rsqrt()).Neg() }),
	"Atan":     byOperand(func(g, x ten) ten { return g.Div(x.Square().Add(1)) }),
	"Sinh":     byOperand(func(g, x ten) ten { return g.Mul(x.Cosh()) }),
	"Cosh":     byOperand(func(g, x ten) ten { return g.Mul(x.Sinh()) }),
	"Erf":      byOperand(func(g, x ten) ten { return g.Mul(x.Square().Neg().Exp()).Mul(2 / math.SqrtPi) }),
	"Softplus": byOperand(func(g, x ten) ten { return g.Mul(x.Sigmoid()) }),
	"GELU":     byOperand(row(devices.GELUGrad)),
	"GELUTanh": byOperand(row(devices.GELUTanhGrad)),
	"SiLU":     byOperand(row(devices.SiLUGrad)),

	"Reciprocal": byResult(func(g, y ten) ten { return g.Mul(y).Mul(y).Neg() }),
	"Sqrt":       byResult(func(g, y ten) ten { return g.Div(y.Mul(2)) }),
	"Rsqrt":      byResult(func(g, y ten) ten { return g.Mul(y).Mul(-0.5).Mul(y).Mul(y) }),
	"Exp":        byResult(func(g, y ten) ten { return g.Mul(y) }),
	"Tan":        byResult(func(g, y ten) ten { return g.Mul(y.Square().Add(1)) }),
	"Tanh":       byResult(row(devices.TanhGrad)),
	"Sigmoid":    byResult(row(devices.SigmoidGrad)),
	"ReLU":       byResult(row(devices.ReLUGrad)),

	"Add":      func(b ext.Backward) { b.Set(0, b.Grad()); b.Set(1, b.Grad()) },
	"Sub":      sub,
	"Gap":      sub,
	"Mul":      mul,
	"FloorDiv": flat,
	"Div":      div,
	"Mod": binary(
		func(g, _, _ ten) ten { return g },
		func(g, u, v ten) ten { return g.Mul(u.FloorDiv(v)).Neg() }),
	"Atan2": binary(
		func(g, u, v ten) ten { return g.Mul(overSquaredRadius(v, u)) },
		func(g, u, v ten) ten { return g.Mul(overSquaredRadius(u, v)).Neg() }),
	"Maximum": binary(
		func(g, u, v ten) ten { return unlessLost(g, u.Lt(v), u.Eq(v)) },
		func(g, u, v ten) ten { return unlessLost(g, u.Gt(v), u.Eq(v)) }),
	"Minimum": binary(
		func(g, u, v ten) ten { return unlessLost(g, u.Gt(v), u.Eq(v)) },
		func(g, u, v ten) ten { return unlessLost(g, u.Lt(v), u.Eq(v)) }),
	"LeakyReLU": binary(
		func(g, u, v ten) ten { return tensor.Where(u.Gt(0), g, g.Mul(v)) },
		func(g, u, _ ten) ten { return g.Mul(u.Minimum(0)) }),
	"Pow":    pow,
	"Where":  where,
	"Clamp":  clamp,
	"MulAdd": mulAdd,

	// These rows are themselves gradients, u times a derivative at v.
	"ReLUGrad":     slopeRow(devices.ReLUGrad, nil),
	"SigmoidGrad":  slopeRow(devices.SigmoidGrad, func(y ten) ten { return oneMinus(y.Mul(2)) }),
	"TanhGrad":     slopeRow(devices.TanhGrad, func(y ten) ten { return y.Mul(-2) }),
	"GELUGrad":     slopeRow(devices.GELUGrad, geluCurvature),
	"GELUTanhGrad": slopeRow(devices.GELUTanhGrad, geluTanhCurvature),
	"SiLUGrad":     slopeRow(devices.SiLUGrad, siluCurvature),
}

// flat is the rule of a step function, whose gradient is zero.
func flat(b ext.Backward) {
	for i := range b.Inputs() {
		if b.Needs(i) {
			b.Set(i, ext.Wrap(engine.Spread("Zeros", b.Input(i), 0)))
		}
	}
}

func byOperand(f func(g, x ten) ten) func(ext.Backward) {
	return func(b ext.Backward) { b.Set(0, f(b.Grad(), b.Saved(0))) }
}

func byResult(f func(g, y ten) ten) func(ext.Backward) {
	return func(b ext.Backward) { b.Set(0, f(b.Grad(), b.Saved(1))) }
}

func row(op devices.Op) func(g, x ten) ten {
	return func(g, x ten) ten { return ext.Map(op, g, x) }
}

// operand returns a saved operand as a tensor of the result's dtype, even if it was a number.
func operand(b ext.Backward, i int) ten {
	saved, m := b.SavedOperand(i), ext.Describe(b.Name(), b.Grad())
	x := ext.Wrap(saved.Tensor())
	switch {
	case x == nil:
		return ext.Wrap(engine.Fill(b.Name(), m.Dev, m.DType.Arithmetic(), saved, nil))
	case x.DType() != tensor.DType(m.DType):
		return x.As(tensor.DType(m.DType))
	}
	return x
}

func binary(first, second func(g, u, v ten) ten) func(ext.Backward) {
	return func(b ext.Backward) {
		u, v := operand(b, 0), operand(b, 1)
		if b.Needs(0) {
			b.Set(0, first(b.Grad(), u, v))
		}
		if b.Needs(1) {
			b.Set(1, second(b.Grad(), u, v))
		}
	}
}

func oneMinus(x ten) ten {
	return ext.Wrap(engine.Map("Sub", devices.Sub, engine.Int(1), engine.Of(ext.Handle(x))))
}

// overSquaredRadius returns u/(u²+v²), with no square that could overflow or vanish. It
// is 0 at the origin, as in PyTorch, and at infinity.
func overSquaredRadius(u, v ten) ten {
	unit := u.Detach().Abs().Maximum(v.Detach().Abs())
	nowhere := unit.Eq(0).Or(unit.IsInf())
	unit = tensor.Where(nowhere, 1, unit)
	u, v = tensor.Where(nowhere, 0, u).Div(unit), tensor.Where(nowhere, 1, v).Div(unit)
	return u.Div(u.Square().Add(v.Square())).Div(unit)
}

// vanishing returns x*power, and 0 where the power is 0, which outruns an infinite x.
func vanishing(x, power ten) ten { return tensor.Where(power.Eq(0).And(x.IsInf()), 0, x).Mul(power) }

// unlessLost gives g to the winner of a comparison, and half of it to each side of a tie.
func unlessLost(g, lost, tied ten) ten {
	return tensor.Where(lost, 0, tensor.Where(tied, g.Mul(0.5), g))
}

func sub(b ext.Backward) {
	b.Set(0, b.Grad())
	if b.Needs(1) {
		b.Set(1, b.Grad().Neg())
	}
}

func mul(b ext.Backward) {
	for i := range 2 {
		if b.Needs(i) {
			b.Set(i, ext.Wrap(engine.Map("Mul", devices.Mul, engine.Of(ext.Handle(b.Grad())), b.SavedOperand(1-i))))
		}
	}
}

func div(b ext.Backward) {
	over := func(u engine.Operand) engine.Operand {
		return engine.Of(engine.Map("Div", devices.Div, u, b.SavedOperand(1)))
	}
	if b.Needs(0) {
		b.Backward.Set(0, over(engine.Of(ext.Handle(b.Grad()))).Tensor())
	}
	if b.Needs(1) {
		b.Set(1, b.Grad().Mul(ext.Wrap(over(over(b.SavedOperand(0))).Tensor())).Neg())
	}
}

func mulAdd(b ext.Backward) {
	mul(b)
	b.Set(2, b.Grad())
}

// pow takes the gradient as zero at 0 to the power 0, as PyTorch does.
func pow(b ext.Backward) {
	g, u := b.Grad(), operand(b, 0)
	if p, ok := b.SavedOperand(1).Number(); ok && p == 0 {
		flat(b)
		return
	} else if ok && !math.IsInf(p, 0) {
		b.Set(0, g.Mul(u.Pow(p-1)).Mul(p))
		return
	}
	v := operand(b, 1)
	if b.Needs(0) {
		b.Set(0, g.Mul(vanishing(v, tensor.Where(v.Eq(0).And(u.Reciprocal().IsInf()), 1, u).Pow(v.Sub(1)))))
	}
	if b.Needs(1) {
		u = tensor.Where(u.Eq(0).And(v.Ge(0)), 1, u)
		b.Set(1, g.Mul(vanishing(u.Log(), u.Pow(v))))
	}
}

func where(b ext.Backward) {
	if b.Needs(1) {
		b.Set(1, tensor.Where(b.Saved(0), b.Grad(), 0))
	}
	if b.Needs(2) {
		b.Set(2, tensor.Where(b.Saved(0), 0, b.Grad()))
	}
}

func clamp(b ext.Backward) {
	g, x, lo, hi := b.Grad(), operand(b, 0), operand(b, 1), operand(b, 2)
	if b.Needs(0) {
		b.Set(0, tensor.Where(x.Ge(lo).And(x.Le(hi)), g, 0))
	}
	if b.Needs(1) {
		b.Set(1, tensor.Where(x.Lt(lo).And(lo.Lt(hi)), g, 0))
	}
	if b.Needs(2) {
		b.Set(2, tensor.Where(x.Gt(hi).Or(hi.Lt(lo)), g, 0))
	}
}

// slopeRow is the rule of a row u*f(v), where curvature is the derivative of f, or nil for zero.
func slopeRow(op devices.Op, curvature func(v ten) ten) func(ext.Backward) {
	return binary(
		func(g, _, v ten) ten { return ext.Map(op, g, v) },
		func(g, u, v ten) ten {
			if curvature == nil {
				return tensor.ZerosLike(g)
			}
			return g.Mul(u).Mul(curvature(v))
		})
}

// sloping holds x to where the gate of GELU or SiLU is not yet flat in any dtype, so that
// no infinite factor meets a zero.
func sloping(x ten) ten { return x.As(max(x.DType(), tensor.Float32)).Clamp(-1e3, 1e3) }

func geluCurvature(x ten) ten {
	square := sloping(x).Square()
	return square.Mul(-0.5).Exp().Mul(square.Sub(2)).Mul(-1 / (math.Sqrt2 * math.SqrtPi))
}

// geluTanhCurvature differentiates x*Sigmoid(z) twice, where z is a cubic in x.
func geluTanhCurvature(x ten) ten {
	const linear = 2 * math.Sqrt2 / math.SqrtPi
	const cubic = linear * 0.044715
	x = sloping(x)
	square := x.Square()
	s, dz := square.Mul(cubic).Add(linear).Mul(x).Sigmoid(), square.Mul(3*cubic).Add(linear)
	return s.Mul(oneMinus(s)).Mul(dz.Mul(2).Add(x.Mul(dz.Square()).Mul(oneMinus(s.Mul(2)))).Add(square.Mul(6 * cubic)))
}

func siluCurvature(x ten) ten {
	x = sloping(x)
	s := x.Sigmoid()
	return s.Mul(oneMinus(s)).Mul(x.Mul(oneMinus(s.Mul(2))).Add(2))
}
