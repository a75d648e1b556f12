package optim

import (
	"cmp"
	"math"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// Mixed trains in mixed precision: Minimize and Accumulate run the loss under tensor.Autocast
// with d, which is BFloat16 or Float16, while the weights keep their dtype. Float32 is plain training.
//
// Small gradients vanish in Float16, so with that it also scales the loss, as PyTorch's GradScaler
// does. A step whose gradient overflows is skipped, is not counted, and halves the scale. The
// scale starts at 65536, and doubles after 2000 good steps. Looking for overflow waits for a GPU, once a step.
func Mixed(d tensor.DType) Option {
	if d != tensor.BFloat16 && d != tensor.Float16 && d != tensor.Float32 {
		engine.Fail("Mixed", tensor.ErrDType, "the dtype must be bfloat16 or float16, or float32 for plain training, not %v", d)
	}
	return Option{name: "Mixed", whole: func(o *Optimizer) { o.mixed, o.autocast = true, d }}
}

const (
	firstScale, leastScale, greatestScale = 0x1p16, 0x1p-14, 0x1p40
	growthInterval                        = 2000
)

// A scaler is the state of loss scaling.
type scaler struct {
	lossScale float64 // 0 stands for firstScale
	goodSteps int     // since it last changed
}

func (o *Optimizer) scales() bool { return o.mixed && o.autocast == tensor.Float16 }

// LossScale returns what the next loss is multiplied by for its backward pass. It is 1 except
// under Mixed(Float16).
func (o *Optimizer) LossScale() float64 {
	if !o.scales() {
		return 1
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return cmp.Or(o.lossScale, firstScale)
}

// forward computes the loss in the optimizer's precision.
func (o *Optimizer) forward(loss func() *tensor.Tensor) (value *tensor.Tensor) {
	if !o.mixed {
		return loss()
	}
	tensor.Autocast(o.autocast, func() { value = loss() })
	return value
}

// rescaled returns t times a power of two, in at least Float32.
func rescaled(t *tensor.Tensor, by float64) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor { return t.As(stateType(t.DType())).Mul(by) })
}

// descend applies the gradients of a loss, unless scaling it has made them overflow.
func (o *Optimizer) descend(op string, loss *tensor.Tensor, grads []*tensor.Tensor) {
	if !o.scales() {
		o.apply(grads)
		return
	}
	computed, fits := finite(loss, grads)
	if !computed { // the forward pass overflowed, which the caller sees and no scale can mend
		return
	}
	if fits {
		o.apply(grads)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	switch scale := cmp.Or(o.lossScale, firstScale); {
	case fits && o.goodSteps+1 < growthInterval:
		o.goodSteps++
	case fits:
		o.scaler = scaler{lossScale: min(2*scale, greatestScale)}
	case scale > leastScale:
		o.scaler = scaler{lossScale: scale / 2}
	default:
		o.scaler = scaler{}
		engine.Fail(op, tensor.ErrGradient, "the gradient is not finite at any loss scale, so the latest steps were all skipped; "+
			"look for its source with autodiff.DetectNaN(true), or use Mixed(tensor.BFloat16)")
	}
}

// finite reports whether the loss, and the gradients that are not nil, hold no NaN or infinity. It waits once.
func finite(loss *tensor.Tensor, grads []*tensor.Tensor) (lossIs, gradsAre bool) {
	tensor.Scope(func() {
		zeroOrNaN := func(t *tensor.Tensor) *tensor.Tensor {
			sum := t.Detach().Mul(0).Sum().As(tensor.Float32)
			if sum.Device() != loss.Device() {
				return sum.To(loss.Device())
			}
			return sum
		}
		ofLoss := zeroOrNaN(loss)
		ofAll := ofLoss
		for _, g := range grads {
			if g != nil {
				ofAll = zeroOrNaN(g).Add(ofAll)
			}
		}
		sums := tensor.Stack(0, ofLoss, ofAll).Float64s()
		lossIs, gradsAre = !math.IsNaN(sums[0]), !math.IsNaN(sums[1])
	})
	return lossIs, gradsAre
}
