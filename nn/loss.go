package nn

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/engine/elementwise"
	"github.com/gradbook/gradbook/tensor"
)

// A reduction says what a loss makes of its terms.
type reduction int

const (
	mean reduction = iota
	summed
	unreduced
)

func (os options) reduction(op string) reduction {
	switch sum, each := os.has("Summed"), os.has("Unreduced"); {
	case sum && each:
		fail(op, "Summed and Unreduced exclude each other")
	case sum:
		return summed
	case each:
		return unreduced
	}
	return mean
}

func (r reduction) of(terms *tensor.Tensor) *tensor.Tensor {
	switch r {
	case mean:
		return terms.Mean()
	case summed:
		return terms.Sum()
	}
	return terms
}

// weighted returns terms times weights. A term with no weight adds nothing, even if it is
// infinite, as that of a masked class is.
func weighted(terms, weights *tensor.Tensor) *tensor.Tensor {
	return tensor.Where(weights.Eq(0).And(terms.IsInf()), 0, terms).Mul(weights)
}

// pointwise computes a loss that has a term for each element. The shapes must be equal,
// because broadcasting [n 1] against [n] gives a plausible loss that trains nothing.
func pointwise(op string, got, want *tensor.Tensor, o options, term func(got, want *tensor.Tensor) *tensor.Tensor) *tensor.Tensor {
	g, w := floats(op, "the predictions", got), engine.Describe(op, want)
	if !sameShape(&g, &w) {
		failShape(op, "the predictions have shape %v and the targets have shape %v; they must be equal, so Reshape or Squeeze one", got.Shape(), want.Shape())
	}
	r, dtype := o.reduction(op), promoted(got.DType(), want.DType())
	return tensor.Scoped(func() *tensor.Tensor {
		wide := promoted(dtype, tensor.Float32)
		return restored(r.of(term(as(got, wide), as(want, wide))), dtype)
	})
}

// MSE returns the mean squared difference of two tensors of equal shape. Like the other
// losses, it takes the options Summed and Unreduced.
func MSE(got, want *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "MSE"
	return pointwise(op, got, want, accept(op, opts, "Summed", "Unreduced"), func(got, want *tensor.Tensor) *tensor.Tensor {
		return got.Sub(want).Square()
	})
}

// L1 returns the mean absolute difference of two tensors of equal shape. It takes the
// options Summed and Unreduced.
func L1(got, want *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "L1"
	return pointwise(op, got, want, accept(op, opts, "Summed", "Unreduced"), func(got, want *tensor.Tensor) *tensor.Tensor {
		return got.Sub(want).Abs()
	})
}

// Huber is half the squared difference for small errors, and grows linearly for large ones.
// The shapes must be equal. It takes the options Delta, Summed and Unreduced.
func Huber(got, want *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "Huber"
	o := accept(op, opts, "Delta", "Summed", "Unreduced")
	delta := o.number("Delta", 1)
	return pointwise(op, got, want, o, func(got, want *tensor.Tensor) *tensor.Tensor {
		return elementwise.Apply[tensor.Tensor](op, devices.Huber, engine.Of(got.Sub(want)), engine.Float(delta))
	})
}

// BinaryCrossEntropy returns the mean cross-entropy of logits, not of probabilities, against
// targets from 0 to 1 of the same shape. It is PyTorch's BCEWithLogitsLoss, and is accurate
// for any logit. It takes the options PositiveWeight, Smoothing, Summed and Unreduced.
func BinaryCrossEntropy(logits, targets *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "BinaryCrossEntropy"
	o := accept(op, opts, "PositiveWeight", "Smoothing", "Summed", "Unreduced")
	return pointwise(op, logits, targets, o, func(x, y *tensor.Tensor) *tensor.Tensor {
		if s := o.number("Smoothing", 0); s > 0 {
			y = y.Mul(1 - s).Add(s / 2)
		}
		w := o.tensor("PositiveWeight")
		if w == nil {
			return elementwise.Apply[tensor.Tensor](op, devices.LogLoss, engine.Of(x), engine.Of(y))
		}
		checkBroadcasts(op, "PositiveWeight", w, x.Shape())
		return weighted(x.Neg().Softplus(), y.Mul(w.As(x.DType()))).Sub(weighted(x.Softplus(), y.Sub(1)))
	})
}

func checkBroadcasts(op, what string, t *tensor.Tensor, to []int) {
	m := engine.Describe(op, t)
	ok := m.Rank <= len(to)
	for i := 1; ok && i <= m.Rank; i++ {
		ok = m.Shape[m.Rank-i] == 1 || m.Shape[m.Rank-i] == to[len(to)-i]
	}
	if !ok {
		failShape(op, "%s has shape %v, which does not broadcast to %v", what, t.Shape(), append([]int{}, to...))
	}
}

// KLDivergence returns the divergence of the distributions along the last axis of logits
// from the target probabilities, averaged over the other axes. It is PyTorch's kl_div after
// log_softmax, with reduction "batchmean". It takes the options Summed and Unreduced.
func KLDivergence(logits, targets *tensor.Tensor, opts ...Option) *tensor.Tensor {
	const op = "KLDivergence"
	return pointwise(op, logits, targets, accept(op, opts, "Summed", "Unreduced"), func(x, p *tensor.Tensor) *tensor.Tensor {
		never := p.Eq(0)
		return p.MaskedFill(never, 1).Log().Sub(x.LogSoftmax(-1)).MaskedFill(never, 0).Mul(p).Sum(-1)
	})
}
