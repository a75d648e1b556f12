package elementwise

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

type backward = engine.Backward[term]

// A rule is the gradient of a row, and what that reads.
type rule struct {
	reads    reading
	gradient func(backward)
}

type reading uint8

const (
	nothing reading = iota
	operands
	result
	firstOperand
	otherFactor // each operand's gradient reads the other
	divisor     // and the dividend, for the divisor's gradient
)

// rules has an entry for each row that gives floats. In them g is the gradient of the
// result, y is the result, and x, u and v are operands.
var rules = [devices.NumOps]rule{
	devices.Copy:  {nothing, func(b backward) { b.Set(0, b.Grad(0)) }},
	devices.Neg:   {nothing, func(b backward) { b.Set(0, b.Grad(0).Neg()) }},
	devices.Sign:  {nothing, flat},
	devices.Floor: {nothing, flat},
	devices.Ceil:  {nothing, flat},
	devices.Round: {nothing, flat},
	devices.Trunc: {nothing, flat},

	devices.Abs:      byOperand(func(g, x ten) ten { return g.Mul(x.Sign()) }),
	devices.Square:   byOperand(func(g, x ten) ten { return g.Mul(x).Mul(2) }),
	devices.Expm1:    byOperand(func(g, x ten) ten { return g.Mul(x.Exp()) }),
	devices.Log:      byOperand(func(g, x ten) ten { return g.Div(x) }),
	devices.Log1p:    byOperand(func(g, x ten) ten { return g.Div(x.Add(1)) }),
	devices.Log2:     byOperand(func(g, x ten) ten { return g.Mul(math.Log2E).Div(x) }),
	devices.Log10:    byOperand(func(g, x ten) ten { return g.Mul(math.Log10E).Div(x) }),
	devices.Sin:      byOperand(func(g, x ten) ten { return g.Mul(x.Cos()) }),
	devices.Cos:      byOperand(func(g, x ten) ten { return g.Mul(x.Sin()).Neg() }),
	devices.Asin:     byOperand(func(g, x ten) ten { return g.Mul(oneMinus(x.Square()).Rsqrt()) }),
	devices.Acos:     byOperand(func(g, x ten) ten { return g.Mul(oneMinus(x.Square()).Rsqrt()).Neg() }),
	devices.Atan:     byOperand(func(g, x ten) ten { return g.Div(x.Square().Add(1)) }),
	devices.Sinh:     byOperand(func(g, x ten) ten { return g.Mul(x.Cosh()) }),
	devices.Cosh:     byOperand(func(g, x ten) ten { return g.Mul(x.Sinh()) }),
	devices.Erf:      byOperand(func(g, x ten) ten { return g.Mul(x.Square().Neg().Exp()).Mul(2 / math.SqrtPi) }),
	devices.Softplus: byOperand(func(g, x ten) ten { return g.Mul(x.Sigmoid()) }),
	devices.HardSwish: byOperand(func(g, x ten) ten {
		return choose(x.Le(-3), 0, choose(x.Ge(3), g, g.Mul(x.Clamp(-3, 3).Div(3).Add(0.5))))
	}),
	devices.GELU:     byOperand(row(devices.GELUGrad)),
	devices.GELUTanh: byOperand(row(devices.GELUTanhGrad)),
	devices.SiLU:     byOperand(row(devices.SiLUGrad)),

	devices.Reciprocal: byResult(func(g, y ten) ten { return g.Mul(y).Mul(y).Neg() }),
	devices.Sqrt:       byResult(func(g, y ten) ten { return g.Div(y.Mul(2)) }),
	devices.Rsqrt:      byResult(func(g, y ten) ten { return g.Mul(y).Mul(-0.5).Mul(y).Mul(y) }),
	devices.Exp:        byResult(func(g, y ten) ten { return g.Mul(y) }),
	devices.Tan:        byResult(func(g, y ten) ten { return g.Mul(y.Square().Add(1)) }),
	devices.Tanh:       byResult(row(devices.TanhGrad)),
	devices.Sigmoid:    byResult(row(devices.SigmoidGrad)),
	devices.ReLU:       byResult(row(devices.ReLUGrad)),

	devices.Add:      {nothing, func(b backward) { b.Set(0, b.Grad(0)); b.Set(1, b.Grad(0)) }},
	devices.Sub:      {nothing, sub},
	devices.Gap:      {nothing, sub},
	devices.Mul:      {otherFactor, mul},
	devices.FloorDiv: {nothing, flat},
	devices.Div:      {divisor, div},
	devices.Mod: binary(
		func(g, _, _ ten) ten { return g },
		func(g, u, v ten) ten { return g.Mul(u.FloorDiv(v)).Neg() }),
	devices.Atan2: binary(
		func(g, u, v ten) ten { return g.Mul(overSquaredRadius(v, u)) },
		func(g, u, v ten) ten { return g.Mul(overSquaredRadius(u, v)).Neg() }),
	devices.Maximum: binary(
		func(g, u, v ten) ten { return unlessLost(g, u.Lt(v), u.Eq(v)) },
		func(g, u, v ten) ten { return unlessLost(g, u.Gt(v), u.Eq(v)) }),
	devices.Minimum: binary(
		func(g, u, v ten) ten { return unlessLost(g, u.Gt(v), u.Eq(v)) },
		func(g, u, v ten) ten { return unlessLost(g, u.Lt(v), u.Eq(v)) }),
	devices.LeakyReLU: binary(
		func(g, u, v ten) ten { return choose(u.Gt(0), g, g.Mul(v)) },
		func(g, u, _ ten) ten { return g.Mul(u.Minimum(0)) }),
	devices.Huber: binary(
		func(g, u, v ten) ten { return g.Mul(u.Clamp(v.Neg(), v)) },
		func(g, u, v ten) ten { return g.Mul(Of(devices.ReLU, u.Abs().Sub(v))) }),
	devices.LogLoss: binary(
		func(g, u, v ten) ten { return g.Mul(Of(devices.LogLossSlope, u, v)) },
		func(g, u, v ten) ten { return g.Mul(choose(u.IsInf().And(v.Eq(u.Gt(0))), 0, u.Neg())) }),
	devices.LogLossSlope: binary(
		func(g, u, _ ten) ten { return g.Mul(u.Sigmoid()).Mul(u.Neg().Sigmoid()) },
		func(g, _, _ ten) ten { return g.Neg() }),
	devices.FillNaN: {firstOperand, fillNaN},
	devices.ELU:     {operands, elu},
	devices.Pow:     {operands, pow},
	devices.Where:   {firstOperand, where},
	devices.Clamp:   {operands, clamp},
	devices.MulAdd:  {operands, mulAdd},

	// These rows are themselves gradients, u times a derivative at v.
	devices.ReLUGrad:     slopeRow(devices.ReLUGrad, nil),
	devices.SigmoidGrad:  slopeRow(devices.SigmoidGrad, func(y ten) ten { return oneMinus(y.Mul(2)) }),
	devices.TanhGrad:     slopeRow(devices.TanhGrad, func(y ten) ten { return y.Mul(-2) }),
	devices.GELUGrad:     slopeRow(devices.GELUGrad, geluCurvature),
	devices.GELUTanhGrad: slopeRow(devices.GELUTanhGrad, geluTanhCurvature),
	devices.SiLUGrad:     slopeRow(devices.SiLUGrad, siluCurvature),
	devices.ELUGrad:      slopeRow(devices.ELUGrad, func(x ten) ten { return choose(x.Gt(0), math.Inf(-1), x).Exp() }),
}

// flat is the rule of a step function, whose gradient is zero.
func flat(b backward) {
	for i := range b.Inputs() {
		if b.Needs(i) {
			b.Set(i, engine.Spread[term]("Zeros", b.Input(i), 0))
		}
	}
}

func byOperand(f func(g, x ten) ten) rule {
	return rule{operands, func(b backward) { b.Set(0, f(b.Grad(0), b.In(0))) }}
}

func byResult(f func(g, y ten) ten) rule {
	return rule{result, func(b backward) { b.Set(0, f(b.Grad(0), b.Out(0))) }}
}

func row(op devices.Op) func(g, x ten) ten {
	return func(g, x ten) ten { return Of(op, g, x) }
}

// operand returns a saved operand as a tensor of the result's dtype, even if it was a number.
func operand(b backward, i int) ten {
	saved, m := b.Operand(i), engine.Describe(b.Name(), b.Grad(0))
	x := (*term)(saved.Tensor())
	switch {
	case x == nil:
		return engine.Fill[term](b.Name(), m.Dev, m.DType.Arithmetic(), saved, nil)
	case engine.Describe(b.Name(), x).DType != m.DType:
		return engine.As(b.Name(), x, m.DType)
	}
	return x
}

func binary(first, second func(g, u, v ten) ten) rule {
	return rule{operands, func(b backward) {
		u, v := operand(b, 0), operand(b, 1)
		if b.Needs(0) {
			b.Set(0, first(b.Grad(0), u, v))
		}
		if b.Needs(1) {
			b.Set(1, second(b.Grad(0), u, v))
		}
	}}
}

func oneMinus(x ten) ten { return apply(devices.Sub, 1, x) }

// overSquaredRadius returns u/(u²+v²), with no square that could overflow or vanish. It
// is 0 at the origin, as in PyTorch, and at infinity.
func overSquaredRadius(u, v ten) ten {
	unit := u.Detach().Abs().Maximum(v.Detach().Abs())
	nowhere := unit.Eq(0).Or(unit.IsInf())
	unit = choose(nowhere, 1, unit)
	u, v = choose(nowhere, 0, u).Div(unit), choose(nowhere, 1, v).Div(unit)
	return u.Div(u.Square().Add(v.Square())).Div(unit)
}

// vanishing returns x*power, and 0 where the power is 0, which outruns an infinite x.
func vanishing(x, power ten) ten { return choose(power.Eq(0).And(x.IsInf()), 0, x).Mul(power) }

// unlessLost gives g to the winner of a comparison, and half of it to each side of a tie.
func unlessLost(g, lost, tied ten) ten {
	return choose(lost, 0, choose(tied, g.Mul(0.5), g))
}

func sub(b backward) {
	b.Set(0, b.Grad(0))
	if b.Needs(1) {
		b.Set(1, b.Grad(0).Neg())
	}
}

func mul(b backward) {
	for i := range 2 {
		if b.Needs(i) {
			b.Set(i, b.Grad(0).Mul(b.Operand(1-i)))
		}
	}
}

func div(b backward) {
	v := b.Operand(1)
	if b.Needs(0) {
		b.Set(0, b.Grad(0).Div(v))
	}
	if b.Needs(1) {
		b.Set(1, b.Grad(0).Mul(apply(devices.Div, b.Operand(0), v).Div(v)).Neg())
	}
}

func mulAdd(b backward) {
	mul(b)
	b.Set(2, b.Grad(0))
}

// pow takes the gradient as zero at 0 to the power 0, as PyTorch does.
func pow(b backward) {
	g, u := b.Grad(0), operand(b, 0)
	if p, ok := b.Operand(1).Number(); ok && p == 0 {
		flat(b)
		return
	} else if ok && !math.IsInf(p, 0) {
		b.Set(0, g.Mul(u.Pow(p-1)).Mul(p))
		return
	}
	v := operand(b, 1)
	if b.Needs(0) {
		b.Set(0, g.Mul(vanishing(v, choose(v.Eq(0).And(u.Reciprocal().IsInf()), 1, u).Pow(v.Sub(1)))))
	}
	if b.Needs(1) {
		u = choose(u.Eq(0).And(v.Ge(0)), 1, u)
		b.Set(1, g.Mul(vanishing(u.Log(), u.Pow(v))))
	}
}

func where(b backward) {
	if b.Needs(1) {
		b.Set(1, choose(b.In(0), b.Grad(0), 0))
	}
	if b.Needs(2) {
		b.Set(2, choose(b.In(0), 0, b.Grad(0)))
	}
}

func fillNaN(b backward) {
	x := b.In(0)
	if b.Needs(0) {
		b.Set(0, choose(x.Eq(x), b.Grad(0), 0))
	}
	if b.Needs(1) {
		b.Set(1, choose(x.Eq(x), 0, b.Grad(0)))
	}
}

func elu(b backward) {
	g, x := b.Grad(0), operand(b, 0)
	if scale, ok := b.Operand(1).Number(); ok && scale == 1 {
		b.Set(0, Of(devices.ELUGrad, g, x))
	} else if b.Needs(0) {
		b.Set(0, choose(x.Gt(0), g, Of(devices.ELUGrad, g, x).Mul(b.Operand(1))))
	}
	if b.Needs(1) {
		b.Set(1, g.Mul(Of(devices.Expm1, x.Minimum(0))))
	}
}

func clamp(b backward) {
	g, x, lo, hi := b.Grad(0), operand(b, 0), operand(b, 1), operand(b, 2)
	if b.Needs(0) {
		b.Set(0, choose(x.Ge(lo).And(x.Le(hi)), g, 0))
	}
	if b.Needs(1) {
		b.Set(1, choose(x.Lt(lo).And(lo.Lt(hi)), g, 0))
	}
	if b.Needs(2) {
		b.Set(2, choose(x.Gt(hi).Or(hi.Lt(lo)), g, 0))
	}
}

// slopeRow is the rule of a row u*f(v), where curvature is the derivative of f, or nil for zero.
func slopeRow(op devices.Op, curvature func(v ten) ten) rule {
	return binary(
		func(g, _, v ten) ten { return Of(op, g, v) },
		func(g, u, v ten) ten {
			if curvature == nil {
				return g.zeros()
			}
			return g.Mul(u).Mul(curvature(v))
		})
}

// sloping holds x to where the gate of GELU or SiLU is not yet flat in any dtype, so that
// no infinite factor meets a zero.
func sloping(x ten) ten { return x.widened().Clamp(-1e3, 1e3) }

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
