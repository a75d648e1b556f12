package optim

import (
	"slices"

	"github.com/gradbook/gradbook/autodiff"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// trained returns the parameters that are not frozen.
func (o *Optimizer) trained(op string) []*tensor.Tensor {
	if o == nil || o.method == nil {
		fail(op, "this is no optimizer; make one with a function such as optim.NewAdam")
	}
	if !slices.ContainsFunc(o.params, engine.Frozen) {
		return o.params
	}
	params := slices.DeleteFunc(slices.Clone(o.params), engine.Frozen)
	if len(params) == 0 {
		fail(op, "all the parameters of this optimizer are frozen; call nn.Unfreeze")
	}
	return params
}

// stepped is trained, for the calls that give the optimizer just one gradient.
func (o *Optimizer) stepped(op string) []*tensor.Tensor {
	params := o.trained(op)
	if o.method.searches {
		fail(op, "LBFGS computes the same loss many times in a step; use Minimize")
	}
	return params
}

// gradients returns the gradient of each parameter, or nil for one that stays as it is.
func (o *Optimizer) gradients(g autodiff.Gradients) []*tensor.Tensor {
	grads := make([]*tensor.Tensor, len(o.params))
	for i, p := range o.params {
		if g.Reached(p) && !engine.Frozen(p) {
			grads[i] = g.Of(p)
		}
	}
	return grads
}

// Step updates the parameters by their gradients. It skips those that are frozen, and those
// that the loss did not reach. The tape must have watched all that are not frozen.
func (o *Optimizer) Step(g autodiff.Gradients) {
	const op = "Step"
	for _, p := range o.stepped(op) {
		if !g.Watched(p) {
			engine.Fail(op, tensor.ErrGradient, "the tape did not watch a parameter of shape %v; watch all of the optimizer's Params, "+
				"and make a new optimizer for a model that has been made again", p.Shape())
		}
	}
	if o.scales() {
		fail(op, "Mixed(Float16) must scale the loss before its backward pass; use Minimize or Accumulate, or BFloat16")
	}
	if o.world != nil {
		o.stepTogether(op, o.gradients(g))
		return
	}
	o.apply(o.gradients(g))
}

// Minimize takes one step down the gradient of the scalar that loss returns, and returns that
// scalar. The function runs in a tensor.Scope, so all else that it makes is released.
func (o *Optimizer) Minimize(loss func() *tensor.Tensor) *tensor.Tensor {
	return tensor.Scoped(func() *tensor.Tensor {
		if o.trained("Minimize"); o.method.searches {
			return o.search(loss)
		}
		value, grads := o.differentiate("Minimize", loss)
		o.descend("Minimize", value, grads)
		return value
	})
}

func (o *Optimizer) differentiate(op string, loss func() *tensor.Tensor) (value *tensor.Tensor, grads []*tensor.Tensor) {
	if o.world != nil {
		return o.averaged(op, 1, loss)
	}
	tape := autodiff.Watch(o.trained(op)...)
	defer tape.Close()
	value = o.forward(loss)
	checkTracked(op, value)
	scale := o.LossScale()
	if scale == 1 {
		return value, o.gradients(tape.Grad(value))
	}
	grads = o.gradients(tape.Grad(rescaled(value, scale)))
	for i, g := range grads {
		if g != nil {
			grads[i] = rescaled(g, 1/scale)
			g.Release()
		}
	}
	return value, grads
}

func checkTracked(op string, loss *tensor.Tensor) {
	if engine.Describe(op, loss); !engine.Tracked(loss) {
		engine.Fail(op, tensor.ErrGradient, "the loss depends on none of the parameters that this optimizer watches; compute it inside the function, "+
			"not through Detach or Item, and make a new optimizer for a model that has been made again")
	}
}

// Accumulate calls loss n times, each for another batch, and takes one step down the mean of
// the gradients. It returns the mean loss. It has the effect of a batch n times as large, in
// the memory of one.
func (o *Optimizer) Accumulate(n int, loss func() *tensor.Tensor) *tensor.Tensor {
	const op = "Accumulate"
	if o.stepped(op); n < 1 {
		fail(op, "the number of batches must be at least 1, and is %d", n)
	}
	if o.world != nil {
		return tensor.Scoped(func() *tensor.Tensor {
			value, grads := o.averaged(op, n, loss)
			o.descend(op, value, grads)
			return value
		})
	}
	// The last of the means is the loss. They outlive the Scope of each batch.
	means := make([]*tensor.Tensor, len(o.params)+1)
	defer func() {
		for _, t := range means {
			if t != nil {
				t.Release()
			}
		}
	}()
	var dtype tensor.DType
	for range n {
		tensor.Scope(func() {
			value, grads := o.differentiate(op, loss)
			dtype = value.DType()
			for i, t := range append(grads, value) {
				if t != nil {
					tensor.Scope(func() { addShare(&means[i], t, n) })
				}
			}
		})
	}
	o.descend(op, means[len(o.params)], slices.Clone(means[:len(o.params)]))
	return means[len(o.params)].As(dtype)
}

// addShare adds t/n to a sum, which may be nil. The sum is never of 16-bit floats.
func addShare(sum **tensor.Tensor, t *tensor.Tensor, n int) {
	share := t.Detach().As(stateType(t.DType())).Div(n)
	if *sum == nil {
		*sum = share.Keep()
		return
	}
	engine.Replace("Accumulate", *sum, share.Add(*sum))
}
