package autodiff

import (
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Gradients holds a gradient for each tensor that a tape watched. The zero value is an
// empty sum, to which others can be added.
type Gradients struct {
	ids   []uint64         // of the watched tensors, sorted
	grads []*tensor.Tensor // nil where the loss did not reach
}

func (g Gradients) find(t *tensor.Tensor) (grad *tensor.Tensor, watched bool) {
	if t == nil {
		return nil, false
	}
	i, watched := slices.BinarySearch(g.ids, engine.ID(t))
	if !watched {
		return nil, false
	}
	return g.grads[i], true
}

// Of returns the gradient for t, which has t's shape, dtype and device. It is zeros if t was
// watched but the loss did not depend on it. It panics if t was not watched.
func (g Gradients) Of(t *tensor.Tensor) *tensor.Tensor {
	grad, watched := g.find(t)
	if grad != nil {
		return grad
	}
	if m := engine.Describe("Of", t); !watched {
		engine.Fail("Of", tensor.ErrGradient, "the tape did not watch this %v %v tensor; pass it to Watch, and change it only with Assign or Set, "+
			"since an operation returns another tensor", m.DType, t.Shape())
	}
	return tensor.ZerosLike(t)
}

// Watched reports whether the tape watched t, so that Of would not panic.
func (g Gradients) Watched(t *tensor.Tensor) bool {
	_, watched := g.find(t)
	return watched
}

// Reached reports whether the tape watched t and the loss depended on it.
func (g Gradients) Reached(t *tensor.Tensor) bool {
	grad, _ := g.find(t)
	return grad != nil
}

// Add returns the sum of two sets of gradients, for the tensors that either has.
func (g Gradients) Add(h Gradients) Gradients {
	ids := slices.Concat(g.ids, h.ids)
	slices.Sort(ids)
	ids = slices.Compact(ids)
	sum := Gradients{ids, make([]*tensor.Tensor, len(ids))}
	for i, id := range ids {
		switch a, b := g.byID(id), h.byID(id); {
		case a != nil && b != nil:
			sum.grads[i] = a.Add(b)
		case a != nil:
			sum.grads[i] = a.Clone()
		case b != nil:
			sum.grads[i] = b.Clone()
		}
	}
	return sum
}

func (g Gradients) byID(id uint64) *tensor.Tensor {
	if i, ok := slices.BinarySearch(g.ids, id); ok {
		return g.grads[i]
	}
	return nil
}

// Scaled returns the gradients multiplied by a number.
func (g Gradients) Scaled(by float64) Gradients {
	scaled := Gradients{g.ids, make([]*tensor.Tensor, len(g.grads))}
	for i, grad := range g.grads {
		if grad != nil {
			scaled.grads[i] = grad.Mul(by)
		}
	}
	return scaled
}

// Norm returns the Euclidean length of all the gradients together, as a scalar.
func (g Gradients) Norm() *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		var norms []*tensor.Tensor
		for _, grad := range g.grads {
			if grad != nil {
				norm := grad.As(tensor.DType(engine.Describe("Norm", grad).DType.Arithmetic())).Norm()
				if norms != nil {
					norm = norm.To(norms[0].Device())
				}
				norms = append(norms, norm)
			}
		}
		if norms == nil {
			return tensor.Zeros()
		}
		return tensor.Stack(0, norms...).Norm()
	})
}

// String says how many gradients there are.
func (g Gradients) String() string {
	reached := 0
	for _, grad := range g.grads {
		if grad != nil {
			reached++
		}
	}
	return fmt.Sprintf("gradients for %d of %d watched tensors", reached, len(g.ids))
}
