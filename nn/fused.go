package nn

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// The operations of this package are each an engine.Operation with a fused kernel, which a
// device may lack, and a composed form. Their gradients are likewise a kernel, or else those
// of the composed form, which is also how gradients of gradients are found.

type backward = engine.Backward[tensor.Tensor]

// only returns the results of a composed form that has just one.
func only(t *tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{t} }

// widened returns t in the dtype in which it computes, so that a chain of operations on
// 16-bit floats rounds once, as a fused kernel does.
func widened(t *tensor.Tensor) *tensor.Tensor {
	if t == nil {
		return nil
	}
	return as(t, promoted(t.DType(), tensor.Float32))
}

// restored undoes widened for the result of a norm or a loss, except under Autocast.
func restored(t *tensor.Tensor, d tensor.DType) *tensor.Tensor {
	return as(t, tensor.DType(engine.Widened.Of(devices.DType(d))))
}

func promoted(a, b tensor.DType) tensor.DType {
	return tensor.DType(devices.Promote(devices.DType(a), devices.DType(b)))
}

// meet reports whether operands of two dtypes can be multiplied: they are equal, or Autocast makes them so.
func meet(a, b devices.DType) bool { return a == b || engine.Narrowed.Of(a) == engine.Narrowed.Of(b) }

// as is As with no new handle when there is nothing to convert.
func as(t *tensor.Tensor, d tensor.DType) *tensor.Tensor {
	if t.DType() == d {
		return t
	}
	return t.As(d)
}
