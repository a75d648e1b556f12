package nn

import (
	"cmp"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/format/statedict"
	"github.com/gradbook/gradbook/tensor"
)

// Clone returns a deep copy of a model with weights of its own, like Python's copy.deepcopy.
// Tied weights stay tied within the copy, frozen ones stay frozen, and an optimizer in the
// value trains the copy. The weights take memory only once one of the two models changes.
//
// Functions cannot be copied, so a layer that only a [Func] has captured is still the original's.
func Clone[M any](model M) M {
	const op = "Clone"
	err := statedict.Copy(&model, func(t *tensor.Tensor) *tensor.Tensor {
		if t.Released() { // a stale cache, which is no reason to fail
			return t
		}
		own := t.Detach().Keep()
		engine.SetFrozen(own, engine.Frozen(t))
		return own
	})
	if err != nil {
		fail(op, "%v", err)
	}
	// A call of Eval in progress will end only for the original.
	modesOf(op, &model).each(func(m *Mode) { m.evals = 0 })
	return model
}

// MovingAverage moves each float tensor of average toward that of the same name in model, to
// decay*average + (1-decay)*model, and copies the other tensors. Start from a [Clone], and
// call it after each step for an exponential moving average (EMA) of the weights:
//
//	nn.MovingAverage(average, model, 0.999)
//
// Giving n/(n+1) in call n, counted from 0, takes the plain mean, as in stochastic weight
// averaging. Each tensor keeps its dtype and device. All of them change, or none.
func MovingAverage(average, model any, decay float64) {
	const op = "MovingAverage"
	checkFraction(op, decay)
	means, err := contentsOf(average)
	latest, err2 := contentsOf(model)
	if err := cmp.Or(err, err2); err != nil {
		fail(op, "%v", err)
	}
	if len(means.tensors) != len(latest.tensors) || len(means.tensors) == 0 {
		fail(op, "the average has %d tensors and the model has %d; make the average with nn.Clone(model)", len(means.tensors), len(latest.tensors))
	}
	sources, done := latest.state(), map[*tensor.Tensor]bool{}
	tensor.Scope(func() {
		var c change
		for _, mean := range means.tensors {
			if !done[mean.Tensor] {
				done[mean.Tensor] = true
				c.replace(op, mean.Tensor, tensor.Scoped(func() *tensor.Tensor { return blend(op, mean, sources[mean.name], decay) }))
			}
		}
		c.commit()
	})
}

func blend(op string, mean namedTensor, latest *tensor.Tensor, decay float64) *tensor.Tensor {
	d := mean.DType()
	switch {
	case latest == mean.Tensor:
		fail(op, "the average and the model share %s; make the average with nn.Clone(model)", mean.name)
	case latest == nil || !slices.Equal(latest.Shape(), mean.Shape()):
		failShape(op, "the average has %s of shape %v, and the model does not; make the average with nn.Clone(model)", mean.name, mean.Shape())
	case (d == tensor.Float16 || d == tensor.BFloat16) && decay > 0:
		engine.Fail(op, tensor.ErrDType, "%s is %v in the average, which would round its small moves away; call nn.As(average, tensor.Float32)", mean.name, d)
	}
	latest = latest.Detach().To(mean.Device()).As(d)
	if !d.IsFloat() || decay == 0 {
		return latest
	}
	// Equal elements stay exactly as they are, the -Inf of a mask among them.
	old := mean.Detach()
	return tensor.Where(old.Eq(latest), old, latest.Sub(old).Mul(1-decay).Add(old))
}
