package nn

import (
	"fmt"
	"strings"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/tensor"
)

// A Module is a layer that takes one tensor and gives one. Only [Sequential] needs its
// parts to be Modules: a model may have any methods.
type Module interface {
	Forward(x *tensor.Tensor) *tensor.Tensor
}

// Sequential passes its input through each of its modules in turn.
type Sequential []Module

// Forward returns the output of the last module.
func (s Sequential) Forward(x *tensor.Tensor) *tensor.Tensor { return s.forward(x, 0) }

// forward counts its depth, because a Sequential that holds itself would otherwise overflow
// the stack, which nothing can recover from.
func (s Sequential) forward(x *tensor.Tensor, depth int) *tensor.Tensor {
	if depth > statedict.MaxDepth {
		fail("Sequential", "it nests more than %d levels deep, or holds itself", statedict.MaxDepth)
	}
	private := false // whether nothing but this loop has x
	for i := 0; i < len(s); i++ {
		in, known := x, keepsNothing(s[i])
		if i+1 < len(s) && s[i+1] == (ReLU{}) {
			if y := rectified(s[i], x, depth); y != nil {
				if private && known {
					x.Release()
				}
				x, i, private = y, i+1, true
				continue
			}
		}
		switch m := s[i].(type) {
		case nil:
			fail("Sequential", "module %d is nil", i)
		case Sequential:
			x = m.forward(x, depth+1)
		case *Sequential:
			x = m.forward(x, depth+1)
		case ReLU:
			// Pooling first gives the same values and gradients, and leaves ReLU fewer elements.
			if i+1 < len(s) && isMaxPool(s[i+1]) {
				i++
				pooled := s[i].Forward(x)
				x = pooled.ReLU()
				pooled.Release()
			} else {
				x = x.ReLU()
			}
		default:
			x = m.Forward(x)
		}
		// Left to a sweep, the results in between would cost a run of Go's collector.
		if private && known && x != in {
			in.Release()
		}
		private = known && (private || x != in)
	}
	return x
}

// rectified returns the ReLU of a module's output if it ends in a batch norm, which does both in
// one pass. Otherwise it does nothing, and returns nil.
func rectified(m Module, x *tensor.Tensor, depth int) *tensor.Tensor {
	var before Sequential
	if s, ok := m.(Sequential); ok && len(s) > 0 {
		before, m = s[:len(s)-1], s[len(s)-1]
	}
	if norm, ok := m.(*BatchNorm); ok {
		return norm.forward(before.forward(x, depth+1), true)
	}
	return nil
}

// keepsNothing reports whether m is known to store neither its input nor its result.
func keepsNothing(m Module) bool {
	switch m.(type) {
	case *Linear, *Conv, *ConvTranspose, *Embedding, *LayerNorm, *RMSNorm, *GroupNorm, *BatchNorm, *Dropout,
		ReLU, LeakyReLU, ELU, GELU, SiLU, Softplus, Tanh, Sigmoid, Softmax, LogSoftmax,
		AvgPool1D, AvgPool2D, AvgPool3D, Identity, Flatten, Unflatten:
		return true
	}
	return isMaxPool(m)
}

func isMaxPool(m Module) bool {
	switch m.(type) {
	case MaxPool1D, MaxPool2D, MaxPool3D:
		return true
	}
	return false
}

// Func is any function as a Module. Params, Eval and Save do not see the layers that it
// captures, so a step that has layers should be a struct.
type Func func(*tensor.Tensor) *tensor.Tensor

// Forward calls f.
func (f Func) Forward(x *tensor.Tensor) *tensor.Tensor { return f(x) }

// Identity returns its input. It holds the place of a layer, so that the others keep
// their names.
type Identity struct{}

// Forward returns x.
func (Identity) Forward(x *tensor.Tensor) *tensor.Tensor { return x }

// Flatten joins all the axes after the batch's.
type Flatten struct{}

// Forward maps [batch, ...] to [batch, n].
func (Flatten) Forward(x *tensor.Tensor) *tensor.Tensor {
	if engine.Describe("Flatten", x).Rank < 2 {
		failShape("Flatten", "the input must be [batch ...], and has shape %v", x.Shape())
	}
	return x.Flatten(1)
}

// Unflatten gives each item of a batch a new shape, as in nn.Unflatten{64, 7, 7}. One
// size may be -1.
type Unflatten []int

// Forward maps [batch, ...] to [batch, u...].
func (u Unflatten) Forward(x *tensor.Tensor) *tensor.Tensor {
	return x.Reshape(append([]int{x.Dim(0)}, u...)...)
}

// String gives the shape.
func (u Unflatten) String() string { return "Unflatten(" + sides(u) + ")" }

// side returns the size of an axis for a layer's String, which must not panic.
func side(t *tensor.Tensor, axis int) int {
	if t == nil || t.Released() || axis >= t.Rank() {
		return 0
	}
	return t.Dim(axis)
}

// note returns a remark for a layer's String, if it applies.
func note(applies bool, words ...any) string {
	if !applies {
		return ""
	}
	return ", " + strings.TrimSpace(fmt.Sprintln(words...))
}
