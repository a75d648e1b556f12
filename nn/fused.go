package nn

import (
	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine/ext"
	"github.com/gradbook/gradbook/tensor"
)

// An operation with a fused kernel has three parts. Its fused function returns nil if
// the device has no such kernel or declines the case. Its composed function does the
// same work in tensor operations. Its gradient rule tries the fused backward kernel, and
// otherwise differentiates the composed function, which is also how gradients of
// gradients are found.

// fusing is false only in the tests that compare the two forms.
var fusing = true

// kernel returns a device's fused kernel K, if it has one.
func kernel[K any](d *ext.Device) (K, bool) {
	k, ok := d.Backend.(K)
	return k, ok && fusing
}

// recompose sets the gradients of an operation's inputs, which must be its first saved
// values, by running its composed function again under a tape.
func recompose(b ext.Backward, composed func(in []*tensor.Tensor) *tensor.Tensor) {
	in := make([]*tensor.Tensor, b.Inputs())
	var wanted []*tensor.Tensor
	for i := range in {
		if in[i] = b.Saved(i); b.Needs(i) {
			in[i] = in[i].Clone() // one tensor may be several inputs
			wanted = append(wanted, in[i])
		}
	}
	_, pullback := autodiff.ValueWithPullback(func() *tensor.Tensor { return composed(in) }, wanted...)
	grads := pullback(b.Grad())
	for i, t := range in {
		if b.Needs(i) {
			b.Set(i, grads.Of(t))
		}
	}
}

// A gradientOp is the frame in which a rule runs a fused backward kernel.
type gradientOp struct {
	ext.Op
	b     ext.Backward
	grads [3]*ext.Value
}

func beginGradient(b ext.Backward) gradientOp { return gradientOp{Op: ext.Begin(b.Name()), b: b} }

// saved returns saved value i, or the absent view.
func (op *gradientOp) saved(i int) devices.View {
	if t := op.b.Saved(i); t != nil {
		return op.Const(t).View
	}
	return devices.View{}
}

// wanted allocates the gradient of input i, or returns the absent view if nothing needs it.
func (op *gradientOp) wanted(i int) devices.View {
	if !op.b.Needs(i) {
		return devices.View{}
	}
	m := op.b.Input(i)
	op.grads[i] = op.New(m.Dev, m.DType, m.Dims()...)
	return op.grads[i].View
}

// finish takes the kernel's result. Unless it declined, finish sets the gradients.
func (op *gradientOp) finish(err error) bool {
	if !op.Fused(err) {
		return false
	}
	for i, g := range op.grads {
		if g != nil && op.b.Needs(i) {
			op.b.Set(i, op.Return(g))
		}
	}
	return true
}

// widened returns t in the dtype in which it computes, so that a chain of operations on
// 16-bit floats rounds once, as a fused kernel does.
func widened(t *tensor.Tensor) *tensor.Tensor {
	if t == nil {
		return nil
	}
	return as(t, max(t.DType(), tensor.Float32))
}

// as is As with no new handle when there is nothing to convert.
func as(t *tensor.Tensor, d tensor.DType) *tensor.Tensor {
	if t.DType() == d {
		return t
	}
	return t.As(d)
}
