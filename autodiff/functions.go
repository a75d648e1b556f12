package autodiff

import (
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Grad returns the function that differentiates the sum of f's result by f's argument.
// It nests: Grad(Grad(f)) is the second derivative.
func Grad(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return func(x *tensor.Tensor) *tensor.Tensor {
		// Watching a clone makes x a constant where f has also captured it.
		x = engine.Share("Grad", x)
		tape := watch("Grad", []*tensor.Tensor{x})
		defer tape.Close()
		return tape.derivative("Grad", f(x), nil, x)
	}
}

// derivative returns the gradient for x alone. Even where it is zero, an outer tape can
// differentiate it.
func (t *Tape) derivative(op string, result, seed, x *tensor.Tensor) *tensor.Tensor {
	grad := t.backward(op, result, seed).Of(x)
	engine.Follow(op, grad, result)
	return grad
}

// ValueWithPullback returns the result of f and its pullback: the function that takes a
// gradient for that result to the gradients for wrt. The pullback may be called many times.
// It holds what f saved for as long as it can be reached, or until the enclosing Scope ends.
func ValueWithPullback(f func() *tensor.Tensor, wrt ...*tensor.Tensor) (*tensor.Tensor, func(*tensor.Tensor) Gradients) {
	value, p := record("ValueWithPullback", f, wrt)
	return value, p.pull
}

// A pullback is a tape that has stopped recording, and the result that it recorded.
type pullback struct {
	tape   *Tape
	result *tensor.Tensor
}

func record(op string, f func() *tensor.Tensor, wrt []*tensor.Tensor) (*tensor.Tensor, pullback) {
	p := pullback{tape: watch(op, wrt)}
	defer func() {
		if p.result == nil {
			p.tape.Close()
		}
	}()
	value := f()
	// The clone keeps the history, whatever the caller does to the value.
	p.result = engine.Share(op, value)
	p.tape.tape.Seal(op)
	return value, p
}

func (p pullback) pull(grad *tensor.Tensor) Gradients {
	const op = "pullback"
	want, got := engine.Describe(op, p.result), engine.Describe(op, grad)
	if !slices.Equal(want.Dims(), got.Dims()) {
		engine.Fail(op, tensor.ErrShape, "the gradient has shape %v, and the value has shape %v", grad.Shape(), p.result.Shape())
	}
	return p.tape.backward(op, p.result, grad)
}

func (p pullback) close() {
	p.tape.Close()
	p.result.Release()
}

// Jacobian returns the function that gives the derivative of each element of f's result by
// each element of its argument. The shape is the result's, followed by the argument's. It
// takes one backward pass for each element of the result.
func Jacobian(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return func(x *tensor.Tensor) *tensor.Tensor {
		x = engine.Share("Jacobian", x)
		y, p := record("Jacobian", func() *tensor.Tensor { return f(x) }, []*tensor.Tensor{x})
		defer p.close()
		return tensor.Scoped(func() *tensor.Tensor {
			shape := append(y.Shape(), x.Shape()...)
			if y.Len() == 0 {
				return tensor.ZerosLike(x).BroadcastTo(shape...)
			}
			rows := make([]*tensor.Tensor, y.Len())
			for i := range rows {
				rows[i] = tensor.Scoped(func() *tensor.Tensor { return p.tape.derivative("Jacobian", p.result, unit(y, i), x) })
			}
			return tensor.Stack(0, rows...).Reshape(shape...)
		})
	}
}

// unit returns zeros like t, with a one at row-major position i.
func unit(t *tensor.Tensor, i int) *tensor.Tensor {
	m := engine.Describe("Jacobian", t)
	flat := engine.Fill[tensor.Tensor]("Jacobian", m.Dev, m.DType, engine.Int(0), []int{m.Len()})
	flat.Set(1, i)
	return flat.Reshape(m.Dims()...)
}

// Hessian returns the function that gives the second derivatives of the sum of f's result.
// The shape is the argument's, twice.
func Hessian(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return Jacobian(Grad(f))
}

// Custom returns forward, with a gradient of your own in place of its true one.
//
// Whatever needs a gradient must be an argument of forward, and not captured by it. The
// function backward takes the gradient of the result, the result and the arguments, and
// returns a gradient for each argument, or nil for zero. If it is written in tensor
// operations, it can be differentiated in turn.
func Custom(
	forward func(xs ...*tensor.Tensor) *tensor.Tensor,
	backward func(grad, result *tensor.Tensor, xs ...*tensor.Tensor) []*tensor.Tensor,
) func(xs ...*tensor.Tensor) *tensor.Tensor {
	return func(xs ...*tensor.Tensor) *tensor.Tensor {
		constants := make([]*tensor.Tensor, len(xs))
		for i, x := range xs {
			engine.Describe("Custom", x)
			constants[i] = x.Detach()
		}
		result := forward(constants...)
		if engine.Tracked(result) {
			engine.Fail("Custom", tensor.ErrGradient, "the forward function used a watched tensor that is not among its arguments, "+
				"and whose gradient would be lost; pass it as an argument, or Detach it")
		}
		return engine.Run("Custom", custom{backward}, append(slices.Clone(xs), result)...)
	}
}

// A custom takes the arguments and then the result, which it passes on with a gradient of the user's.
type custom struct {
	backward func(grad, result *tensor.Tensor, xs ...*tensor.Tensor) []*tensor.Tensor
}

func (*custom) Shape(c *engine.Call) { c.View(c.In(len(c.Inputs()) - 1)) }

func (*custom) Save(c *engine.Call) {
	c.Save(c.Inputs()[:len(c.Inputs())-1]...)
	c.Save(c.Out(0))
}

func (op *custom) Gradient(b engine.Backward[tensor.Tensor]) {
	xs := make([]*tensor.Tensor, b.Inputs()-1)
	for i := range xs {
		xs[i] = b.In(i)
	}
	grads := op.backward(b.Grad(0), b.Out(0), xs...)
	if len(grads) != len(xs) {
		engine.Fail("Custom", tensor.ErrGradient, "the backward function returned %d gradients for %d arguments", len(grads), len(xs))
	}
	for i, g := range grads {
		b.Set(i, g)
	}
}
