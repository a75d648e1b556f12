package nn

import (
	"fmt"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/tensor"
)

// An adaptation is what Quantize and LoRA add to a Linear. It is the companion of the layer's
// weight, and the walk of a model takes its tensors for the layer's own.
type adaptation struct {
	scales *tensor.Tensor `nn:"name=weight_scales,frozen"` // if the weight holds codes
	dtype  tensor.DType   `nn:"-"`                         // which they stand for

	down *tensor.Tensor `nn:"name=lora_A.weight"` // [rank, in]
	up   *tensor.Tensor `nn:"name=lora_B.weight"` // [out, rank]
	gain float64        `nn:"-"`
}

// adaptation returns a copy, which is the zero value for a plain layer.
func (l *Linear) adaptation() adaptation {
	if a, ok := engine.Companion(l.Weight).(*adaptation); ok {
		return *a
	}
	return adaptation{}
}

func (a *adaptation) forward(l *Linear, x *tensor.Tensor) *tensor.Tensor {
	return tensor.Scoped(func() (y *tensor.Tensor) {
		if a.scales != nil {
			y = quantizedLinear(x, l.Weight, a.scales, l.Bias)
		} else {
			y = linear("Linear", x, l.Weight, l.Bias)
		}
		if a.down == nil {
			return y
		}
		change := linear("LoRA", linear("LoRA", x.As(a.down.DType()), a.down, nil).Mul(a.gain), a.up, nil)
		return y.Add(change).As(y.DType())
	})
}

// EffectiveWeight returns the floats [out, in] by which Forward multiplies: Weight itself, unless
// Quantize has put codes there or LoRA has added an adapter.
func (l *Linear) EffectiveWeight() *tensor.Tensor {
	a := l.adaptation()
	if a == (adaptation{}) {
		return l.Weight
	}
	return tensor.Scoped(func() *tensor.Tensor {
		w, dtype := l.Weight, l.Weight.DType()
		if a.scales != nil {
			if w, dtype = dequantize(w, a.scales), a.dtype; a.scales.DType() != tensor.BFloat16 {
				dtype = a.scales.DType() // As has converted the model since
			}
		}
		if a.down != nil {
			w = w.Add(a.up.MatMul(a.down).Mul(a.gain))
		}
		return w.As(dtype)
	})
}

// inputs returns the number of input features, and never panics.
func (l *Linear) inputs() int {
	if a := l.adaptation(); a.scales != nil {
		return side(a.scales, 1) * quantBlock
	}
	return side(l.Weight, 1)
}

// remarks describes the adaptation for the layer's String.
func (l *Linear) remarks() string {
	a := l.adaptation()
	return note(a.scales != nil, 8*side(l.Weight, 1)/max(l.inputs(), 1), "bits") + note(a.down != nil, "LoRA of rank", side(a.down, 0))
}

// A linearAt is a Linear of a model, at its place.
type linearAt struct {
	*Linear
	place *statedict.Place
}

func (l linearAt) String() string {
	if name := l.place.Name(); name != "" {
		return fmt.Sprintf("the layer %q", name)
	}
	return "the layer"
}

func linearsOf(op string, model any) (found []linearAt) {
	mustWalk(op, model, statedict.Visitor{Enter: func(p *statedict.Place) bool {
		if l, ok := p.Value.Addr().Interface().(*Linear); ok && l.Weight != nil {
			if !p.Settable() {
				fail(op, "%v cannot be changed in a copy: pass a pointer to the value that holds it", linearAt{l, p})
			}
			found = append(found, linearAt{l, p})
		}
		return true
	}})
	return found
}

// reweigh gives layers the new weights that f makes, one layer at a time so that two models need
// not fit in memory. Layers that shared a weight share the new one. Whatever else holds the old
// one, such as a tied embedding, keeps it.
func reweigh(layers []linearAt, f func(*Linear) *tensor.Tensor) {
	made := map[uint64]*tensor.Tensor{}
	for _, l := range layers {
		id := engine.ID(l.Weight)
		if made[id] == nil {
			engine.Unrecorded(func() { tensor.Scope(func() { made[id] = f(l.Linear).Keep() }) })
		}
		l.Weight = made[id]
		l.place.Store()
	}
}
