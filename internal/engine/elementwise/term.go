package elementwise

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// A term is a tensor in a gradient's formula. It has the few methods that those need, since
// package tensor lies above this one.
type term engine.Tensor

// ten keeps each rule on one line.
type ten = *term

// apply takes terms, numbers and saved operands.
func apply(row devices.Op, args ...any) ten {
	var operands [3]engine.Operand
	for i, arg := range args {
		if o, ok := arg.(engine.Operand); ok {
			operands[i] = o
		} else {
			operands[i] = engine.OperandOf[term](row.String(), arg)
		}
	}
	return Apply[term](row.String(), row, operands[:len(args)]...)
}

// Power returns t to a power. The commonest powers of floats have rows of their own, which are far faster.
func Power[T engine.Handle](t *T, power engine.Operand) *T {
	const name = "Pow"
	d := engine.Describe(name, t).DType
	if p, ok := power.Number(); ok && d.IsFloat() {
		switch p {
		case 3:
			if d == d.Arithmetic() { // a 16-bit float would round twice
				s := engine.Open()
				defer s.Close()
				return engine.Pass(s, Apply[T](name, devices.Mul, engine.Of(Apply[T](name, devices.Square, engine.Of(t))), engine.Of(t)))
			}
		case 1:
			return engine.Share(name, t)
		case 2:
			return Apply[T](name, devices.Square, engine.Of(t))
		case 0.5:
			return Apply[T](name, devices.Sqrt, engine.Of(t))
		case -0.5:
			return Apply[T](name, devices.Rsqrt, engine.Of(t))
		case -1:
			return Apply[T](name, devices.Reciprocal, engine.Of(t))
		}
	}
	return Apply[T](name, devices.Pow, engine.Of(t), power)
}

func choose(cond ten, a, b any) ten { return apply(devices.Where, cond, a, b) }

func (t *term) widened() ten { return engine.As("As", t, engine.Describe("As", t).DType.Arithmetic()) }

func (t *term) zeros() ten {
	m := engine.Describe("Zeros", t)
	return engine.Spread[term]("Zeros", &m, 0)
}

func (t *term) Detach() ten          { return engine.Detach("Detach", t) }
func (t *term) Pow(v any) ten        { return Power(t, engine.OperandOf[term]("Pow", v)) }
func (t *term) Clamp(lo, hi any) ten { return apply(devices.Clamp, t, lo, hi) }

func (t *term) Abs() ten        { return Of(devices.Abs, t) }
func (t *term) Cos() ten        { return Of(devices.Cos, t) }
func (t *term) Cosh() ten       { return Of(devices.Cosh, t) }
func (t *term) Exp() ten        { return Of(devices.Exp, t) }
func (t *term) IsInf() ten      { return Of(devices.IsInf, t) }
func (t *term) Log() ten        { return Of(devices.Log, t) }
func (t *term) Neg() ten        { return Of(devices.Neg, t) }
func (t *term) Reciprocal() ten { return Of(devices.Reciprocal, t) }
func (t *term) Rsqrt() ten      { return Of(devices.Rsqrt, t) }
func (t *term) Sigmoid() ten    { return Of(devices.Sigmoid, t) }
func (t *term) Sign() ten       { return Of(devices.Sign, t) }
func (t *term) Sin() ten        { return Of(devices.Sin, t) }
func (t *term) Sinh() ten       { return Of(devices.Sinh, t) }
func (t *term) Square() ten     { return Of(devices.Square, t) }

func (t *term) Add(v any) ten      { return apply(devices.Add, t, v) }
func (t *term) Sub(v any) ten      { return apply(devices.Sub, t, v) }
func (t *term) Mul(v any) ten      { return apply(devices.Mul, t, v) }
func (t *term) Div(v any) ten      { return apply(devices.Div, t, v) }
func (t *term) FloorDiv(v any) ten { return apply(devices.FloorDiv, t, v) }
func (t *term) Maximum(v any) ten  { return apply(devices.Maximum, t, v) }
func (t *term) Minimum(v any) ten  { return apply(devices.Minimum, t, v) }
func (t *term) Eq(v any) ten       { return apply(devices.Eq, t, v) }
func (t *term) Lt(v any) ten       { return apply(devices.Lt, t, v) }
func (t *term) Le(v any) ten       { return apply(devices.Le, t, v) }
func (t *term) Gt(v any) ten       { return apply(devices.Gt, t, v) }
func (t *term) Ge(v any) ten       { return apply(devices.Ge, t, v) }
func (t *term) And(v any) ten      { return apply(devices.And, t, v) }
func (t *term) Or(v any) ten       { return apply(devices.Or, t, v) }
