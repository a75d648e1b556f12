// Package autodiff computes gradients in reverse mode.
//
// A [Tape] records the operations that depend on the tensors that it watches:
//
//	tape := autodiff.Watch(w, b)
//	loss := x.MatMul(w).Add(b).Sub(y).Square().Mean()
//	grads := tape.Grad(loss)
//	w.Assign(w.Sub(grads.Of(w).Mul(0.1)))
//
// Nothing is recorded outside a tape, and tensors store no gradients, so there is no
// ZeroGrad and no NoGrad. Tensor.Detach hides a value from all tapes.
//
// Any number of tapes may be open at once, over the same operations. Gradients are
// themselves computed by tensor operations, so an outer tape, or a persistent one, can
// differentiate them again, to any order. [Grad], [Jacobian] and [ValueWithPullback] do
// the same for functions, and [Custom] gives a function a gradient of your own.
//
// A tape keeps the values that it saved, whatever is assigned or released later. It
// drops the record of a result once nothing depends on that result, so a forgotten tape
// does not grow. Like a tensor, it belongs to the tensor.Scope in which it was opened.
//
// When gradients look wrong, [Check] compares them with finite differences, and
// [DetectNaN] finds the operation and line of the first NaN.
package autodiff
