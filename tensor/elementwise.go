package tensor

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
)

func (t *Tensor) unary(op devices.Op) *Tensor {
	return elementwise.Apply[Tensor](op.String(), op, t.operand())
}

func (t *Tensor) binary(op devices.Op, v any) *Tensor {
	name := op.String()
	return elementwise.Apply[Tensor](name, op, t.operand(), operand(name, v))
}

// Neg returns -t.
func (t *Tensor) Neg() *Tensor { return t.unary(devices.Neg) }

// Abs returns the absolute value of each element.
func (t *Tensor) Abs() *Tensor { return t.unary(devices.Abs) }

// Sign returns -1, 0 or 1 by the sign of each element.
func (t *Tensor) Sign() *Tensor { return t.unary(devices.Sign) }

// Square returns each element times itself.
func (t *Tensor) Square() *Tensor { return t.unary(devices.Square) }

// Reciprocal returns 1/t.
func (t *Tensor) Reciprocal() *Tensor { return t.unary(devices.Reciprocal) }

// Sqrt returns the square root of each element.
func (t *Tensor) Sqrt() *Tensor { return t.unary(devices.Sqrt) }

// Rsqrt returns one over the square root of each element.
func (t *Tensor) Rsqrt() *Tensor { return t.unary(devices.Rsqrt) }

// Exp returns e to the power of each element.
func (t *Tensor) Exp() *Tensor { return t.unary(devices.Exp) }

// Expm1 returns Exp(t)-1, accurately near zero.
func (t *Tensor) Expm1() *Tensor { return t.unary(devices.Expm1) }

// Log returns the natural logarithm of each element.
func (t *Tensor) Log() *Tensor { return t.unary(devices.Log) }

// Log1p returns Log(1+t), accurately near zero.
func (t *Tensor) Log1p() *Tensor { return t.unary(devices.Log1p) }

// Log2 returns the binary logarithm of each element.
func (t *Tensor) Log2() *Tensor { return t.unary(devices.Log2) }

// Log10 returns the decimal logarithm of each element.
func (t *Tensor) Log10() *Tensor { return t.unary(devices.Log10) }

// Sin returns the sine of each element, in radians.
func (t *Tensor) Sin() *Tensor { return t.unary(devices.Sin) }

// Cos returns the cosine of each element, in radians.
func (t *Tensor) Cos() *Tensor { return t.unary(devices.Cos) }

// Tan returns the tangent of each element, in radians.
func (t *Tensor) Tan() *Tensor { return t.unary(devices.Tan) }

// Asin returns the arcsine of each element.
func (t *Tensor) Asin() *Tensor { return t.unary(devices.Asin) }

// Acos returns the arccosine of each element.
func (t *Tensor) Acos() *Tensor { return t.unary(devices.Acos) }

// Atan returns the arctangent of each element.
func (t *Tensor) Atan() *Tensor { return t.unary(devices.Atan) }

// Sinh returns the hyperbolic sine of each element.
func (t *Tensor) Sinh() *Tensor { return t.unary(devices.Sinh) }

// Cosh returns the hyperbolic cosine of each element.
func (t *Tensor) Cosh() *Tensor { return t.unary(devices.Cosh) }

// Tanh returns the hyperbolic tangent of each element.
func (t *Tensor) Tanh() *Tensor { return t.unary(devices.Tanh) }

// Erf returns the error function of each element.
func (t *Tensor) Erf() *Tensor { return t.unary(devices.Erf) }

// Floor rounds each element down.
func (t *Tensor) Floor() *Tensor { return t.unary(devices.Floor) }

// Ceil rounds each element up.
func (t *Tensor) Ceil() *Tensor { return t.unary(devices.Ceil) }

// Round rounds each element to the nearest whole number, and a half to the even one.
func (t *Tensor) Round() *Tensor { return t.unary(devices.Round) }

// Trunc rounds each element toward zero.
func (t *Tensor) Trunc() *Tensor { return t.unary(devices.Trunc) }

// Sigmoid returns 1/(1+Exp(-t)).
func (t *Tensor) Sigmoid() *Tensor { return t.unary(devices.Sigmoid) }

// ReLU returns t with its negative elements set to zero.
func (t *Tensor) ReLU() *Tensor { return t.unary(devices.ReLU) }

// GELU returns t times the standard normal distribution function of t.
func (t *Tensor) GELU() *Tensor { return t.unary(devices.GELU) }

// GELUTanh returns the approximation of GELU by tanh, which GPT-2 uses.
func (t *Tensor) GELUTanh() *Tensor { return t.unary(devices.GELUTanh) }

// SiLU returns t times Sigmoid(t).
func (t *Tensor) SiLU() *Tensor { return t.unary(devices.SiLU) }

// Softplus returns Log(1+Exp(t)), without overflow.
func (t *Tensor) Softplus() *Tensor { return t.unary(devices.Softplus) }

// IsNaN returns a Bool tensor that is true where t is NaN.
func (t *Tensor) IsNaN() *Tensor { return t.unary(devices.IsNaN) }

// IsInf returns a Bool tensor that is true where t is infinite.
func (t *Tensor) IsInf() *Tensor { return t.unary(devices.IsInf) }

// IsFinite returns a Bool tensor that is true where t is neither infinite nor NaN.
func (t *Tensor) IsFinite() *Tensor { return t.unary(devices.IsFinite) }

// Not returns a Bool tensor that is true where t is false or zero.
func (t *Tensor) Not() *Tensor { return t.unary(devices.Not) }

// Add returns t + v, where v is a tensor or a number. The shapes broadcast.
func (t *Tensor) Add(v any) *Tensor { return t.binary(devices.Add, v) }

// Sub returns t - v, where v is a tensor or a number.
func (t *Tensor) Sub(v any) *Tensor { return t.binary(devices.Sub, v) }

// Mul returns t * v, element by element, where v is a tensor or a number.
func (t *Tensor) Mul(v any) *Tensor { return t.binary(devices.Mul, v) }

// Div returns t / v, where v is a tensor or a number. Integers give Float32.
func (t *Tensor) Div(v any) *Tensor { return t.binary(devices.Div, v) }

// RSub returns v - t, where v is a tensor or a number. So 1 - x is x.RSub(1).
func (t *Tensor) RSub(v any) *Tensor {
	return elementwise.Apply[Tensor]("RSub", devices.Sub, operand("RSub", v), t.operand())
}

// RDiv returns v / t, where v is a tensor or a number. Integers give Float32.
func (t *Tensor) RDiv(v any) *Tensor {
	return elementwise.Apply[Tensor]("RDiv", devices.Div, operand("RDiv", v), t.operand())
}

// FloorDiv returns t / v rounded down, like Python's //. Integers stay integers.
func (t *Tensor) FloorDiv(v any) *Tensor { return t.binary(devices.FloorDiv, v) }

// Mod returns the remainder of FloorDiv, which has the sign of v, like Python's %.
func (t *Tensor) Mod(v any) *Tensor { return t.binary(devices.Mod, v) }

// Atan2 returns the angle of the point (v, t).
func (t *Tensor) Atan2(v any) *Tensor { return t.binary(devices.Atan2, v) }

// Maximum returns the greater of t and v at each place, and NaN if either is NaN.
func (t *Tensor) Maximum(v any) *Tensor { return t.binary(devices.Maximum, v) }

// Minimum returns the lesser of t and v at each place, and NaN if either is NaN.
func (t *Tensor) Minimum(v any) *Tensor { return t.binary(devices.Minimum, v) }

// Eq returns a Bool tensor that is true where t == v.
func (t *Tensor) Eq(v any) *Tensor { return t.binary(devices.Eq, v) }

// Ne returns a Bool tensor that is true where t != v.
func (t *Tensor) Ne(v any) *Tensor { return t.binary(devices.Ne, v) }

// Lt returns a Bool tensor that is true where t < v.
func (t *Tensor) Lt(v any) *Tensor { return t.binary(devices.Lt, v) }

// Le returns a Bool tensor that is true where t <= v.
func (t *Tensor) Le(v any) *Tensor { return t.binary(devices.Le, v) }

// Gt returns a Bool tensor that is true where t > v.
func (t *Tensor) Gt(v any) *Tensor { return t.binary(devices.Gt, v) }

// Ge returns a Bool tensor that is true where t >= v.
func (t *Tensor) Ge(v any) *Tensor { return t.binary(devices.Ge, v) }

// And returns a Bool tensor that is true where both t and v are true, or not zero.
func (t *Tensor) And(v any) *Tensor { return t.binary(devices.And, v) }

// Or returns a Bool tensor that is true where t or v is true, or not zero.
func (t *Tensor) Or(v any) *Tensor { return t.binary(devices.Or, v) }

// Xor returns a Bool tensor that is true where just one of t and v is true, or not zero.
func (t *Tensor) Xor(v any) *Tensor { return t.binary(devices.Xor, v) }

// Pow returns t to the power v, where v is a tensor or a number.
func (t *Tensor) Pow(v any) *Tensor { return elementwise.Power(t, operand("Pow", v)) }

// LeakyReLU returns t with its negative elements multiplied by slope.
func (t *Tensor) LeakyReLU(slope float64) *Tensor {
	if slope == 0 && t.meta("LeakyReLU").DType.IsFloat() { // 0 times -Inf is NaN
		return elementwise.Apply[Tensor]("LeakyReLU", devices.ReLU, t.operand())
	}
	return t.binary(devices.LeakyReLU, slope)
}

// Clamp holds each element between lo and hi, which are tensors, numbers, or nil for
// no bound.
func (t *Tensor) Clamp(lo, hi any) *Tensor {
	const name = "Clamp"
	// Unlike Maximum and Minimum, Clamp gives t the whole gradient at a bound, so floats
	// go through its own row even with one bound.
	switch isFloat := t.meta(name).DType.IsFloat(); {
	case lo == nil && hi == nil:
		engine.Fail(name, ErrArgument, "both bounds are nil")
	case lo == nil && isFloat:
		lo = math.Inf(-1)
	case hi == nil && isFloat:
		hi = math.Inf(1)
	case lo == nil:
		return elementwise.Apply[Tensor](name, devices.Minimum, t.operand(), operand(name, hi))
	case hi == nil:
		return elementwise.Apply[Tensor](name, devices.Maximum, t.operand(), operand(name, lo))
	}
	return elementwise.Apply[Tensor](name, devices.Clamp, t.operand(), operand(name, lo), operand(name, hi))
}

// Where returns a where cond is true and b elsewhere. All three broadcast, and a and b
// are tensors or numbers.
func Where(cond *Tensor, a, b any) *Tensor {
	return elementwise.Apply[Tensor]("Where", devices.Where, cond.operand(), operand("Where", a), operand("Where", b))
}

// MaskedFill returns t with v, a number or a tensor, in the places where mask is true.
func (t *Tensor) MaskedFill(mask *Tensor, v any) *Tensor {
	const name = "MaskedFill"
	m, maskMeta, fill := t.meta(name), mask.meta(name), operand(name, v)
	if !engine.Broadcasts(maskMeta.Dims(), m.Dims()) {
		engine.Fail(name, ErrShape, "cannot broadcast a mask of shape %v to %v", engine.Dims(maskMeta.Dims()), engine.Dims(m.Dims()))
	}
	if _, ok := fill.Number(); !ok {
		if values := engine.Describe(name, fill.Tensor()); !engine.Broadcasts(values.Dims(), m.Dims()) {
			engine.Fail(name, ErrShape, "cannot broadcast values of shape %v to %v", engine.Dims(values.Dims()), engine.Dims(m.Dims()))
		}
	}
	if _, ok := fill.Number(); ok && m.DType.IsFloat() {
		return elementwise.Apply[Tensor](name, devices.Where, mask.operand(), fill, t.operand())
	}
	return Scoped(func() *Tensor {
		if _, ok := fill.Number(); ok {
			fill = engine.Of(engine.Fill[Tensor](name, m.Dev, m.DType, fill, nil))
		}
		return elementwise.Apply[Tensor](name, devices.Where, mask.operand(), fill, t.operand()).As(DType(m.DType))
	})
}

// FillNaN returns t with v, a number or a tensor, in place of each NaN.
func (t *Tensor) FillNaN(v any) *Tensor {
	const name = "FillNaN"
	m, fill := t.meta(name), operand(name, v)
	if _, isNumber := fill.Number(); isNumber && m.DType.IsFloat() {
		return elementwise.Apply[Tensor](name, devices.FillNaN, t.operand(), fill)
	}
	return Scoped(func() *Tensor { return t.MaskedFill(t.IsNaN(), v) })
}

// IsClose returns a Bool tensor that is true where t and v are equal, or are finite
// with |t-v| <= absolute + relative*|v|. NaN is close to nothing.
func (t *Tensor) IsClose(v *Tensor, relative, absolute float64) *Tensor {
	return Scoped(func() *Tensor {
		equal := elementwise.Apply[Tensor]("IsClose", devices.Eq, t.operand(), v.operand())
		a, b := t.Detach().widened(), v.Detach().widened()
		gap := a.Sub(b).Abs()
		return equal.Or(gap.Le(b.Abs().Mul(relative).Add(absolute)).And(gap.IsFinite()))
	})
}

// AllClose reports whether t and u, which broadcast, are close everywhere. With no
// tolerances it uses PyTorch's. One sets the relative tolerance, which is otherwise 1e-5,
// and a second sets the absolute one, which is otherwise 1e-8.
func (t *Tensor) AllClose(u *Tensor, tolerances ...float64) bool {
	limits := [2]float64{1e-5, 1e-8}
	if copy(limits[:], tolerances) < len(tolerances) {
		engine.Fail("AllClose", ErrArgument, "got %d tolerances; give a relative and an absolute one at most", len(tolerances))
	}
	defer engine.Open().Close()
	elementwise.Apply[Tensor]("AllClose", devices.Eq, t.operand(), u.operand()).Release()
	return t.IsClose(u, limits[0], limits[1]).All().Bool()
}

// Equal reports whether t and u have the same shape and equal elements.
func (t *Tensor) Equal(u *Tensor) bool {
	if a, b := t.meta("Equal"), u.meta("Equal"); !slices.Equal(a.Dims(), b.Dims()) {
		return false
	}
	defer engine.Open().Close()
	return elementwise.Apply[Tensor]("Equal", devices.Eq, t.operand(), u.operand()).All().Bool()
}

// widened returns t in a float dtype that is fit for sums and differences.
func (t *Tensor) widened() *Tensor {
	m := t.meta("As")
	if (m.DType == devices.Int32 || m.DType == devices.Int64) && !m.Dev.NoFloat64 {
		return t.As(Float64)
	}
	return t.As(DType(devices.Promote(m.DType, devices.Float32)))
}
