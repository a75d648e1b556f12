package optim

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// A workspace is reused from step to step, so that a step makes little garbage. It holds no
// reference to a tensor's memory between steps.
type workspace struct {
	updates []update
	batch   []devices.AdamTensor
	done    []bool
}

// apply takes a step. All that can fail or be interrupted comes first: clipping, moving state,
// copying shared buffers and allocating scratch memory. Then the step happens whole.
func (o *Optimizer) apply(grads []*tensor.Tensor) {
	rate := o.Rate()
	checkNotNegative(o.method.name, "the rate that the schedule gives", rate)
	tensor.Scope(func() {
		scale := o.clip(grads)
		o.mu.Lock()
		defer o.mu.Unlock()
		for i, g := range grads {
			if g != nil {
				o.state[i].Settle()
			}
		}
		engine.Update(o.method.name, func(op *engine.Call) {
			updates := o.prepare(op, grads, scale, rate)
			op.Context().Poll()
			op.Context().Critical(func() {
				o.run(updates)
				for i := range updates {
					o.state[updates[i].index].step++
				}
				o.steps++
			})
		})
	})
}

// clip replaces gradients by their clipped values, and returns the factor that ClipNorm gives
// them all, or nil. That stays on the device, so that a step never waits for one.
func (o *Optimizer) clip(grads []*tensor.Tensor) (scale *tensor.Tensor) {
	for i, g := range grads {
		if g != nil && o.clipValue > 0 {
			grads[i] = g.Detach().Clamp(-o.clipValue, o.clipValue)
		}
	}
	if o.clipNorm == 0 {
		return nil
	}
	dtype := tensor.Float32
	if slices.ContainsFunc(grads, func(g *tensor.Tensor) bool { return g != nil && g.DType() == tensor.Float64 }) {
		dtype = tensor.Float64
	}
	squares := sumOfSquares(grads, dtype, 1)
	if squares == nil {
		return nil
	}
	scale = squares.Sqrt().Add(1e-6).Reciprocal().Mul(o.clipNorm)
	if overflowed := squares.IsInf(); engine.Describe("ClipNorm", squares).Dev.Queued || overflowed.Bool() {
		shrink := 0x1p-80
		if dtype == tensor.Float64 {
			shrink = 0x1p-540
		}
		scale = tensor.Where(overflowed, sumOfSquares(grads, dtype, shrink).Rsqrt().Mul(o.clipNorm).Mul(shrink), scale)
	}
	return scale.Minimum(1)
}

// sumOfSquares adds the squares of all the gradients times a factor, or is nil if there are none.
func sumOfSquares(grads []*tensor.Tensor, dtype tensor.DType, factor float64) (total *tensor.Tensor) {
	for _, g := range grads {
		if g == nil {
			continue
		}
		total = tensor.Scoped(func() *tensor.Tensor {
			g := g.Detach()
			if dtype == tensor.Float64 && engine.Describe("ClipNorm", g).Dev.NoFloat64 {
				g = g.To("cpu")
			}
			g = g.As(dtype)
			if factor != 1 {
				g = g.Mul(factor)
			}
			sum := g.Square().Sum()
			if total != nil {
				sum = sum.To(total.Device()).Add(total)
			}
			return sum
		})
	}
	return total
}

func (o *Optimizer) prepare(op *engine.Call, grads []*tensor.Tensor, scale *tensor.Tensor, rate float64) []update {
	updates := o.work.updates[:0]
	var factor *engine.Value
	for i, grad := range grads {
		if grad == nil {
			continue
		}
		updates = append(updates, update{})
		u, s := &updates[len(updates)-1], &o.state[i]
		u.settings, u.op, u.index, u.step, u.decouple = o.groups[o.groupOf[i]], op, i, s.step+1, o.method.decouple
		u.rate = s.rateAt(rate)
		g, p := engine.Const(op, grad), engine.Writable(op, o.params[i])
		dtype := devices.DType(stateType(tensor.DType(p.DType)))
		u.dev, u.param = p.Dev, p.View
		u.grad = op.Dense(op.As(op.Move(g, p.Dev), dtype)).View
		if s.Master != nil {
			u.narrow, u.param = u.param, follow(op, s.Master, p.Dev, dtype).View
		}
		for j, t := range o.method.buffers(s, &u.settings) {
			if t != nil {
				u.state[j] = follow(op, *t, p.Dev, dtype).View
			}
		}
		if scale != nil {
			if factor == nil || factor.Dev != p.Dev || factor.DType != dtype {
				factor = op.Move(op.As(engine.Const(op, scale), dtype), p.Dev)
			}
			u.scale = factor.View
		}
	}
	o.work.updates = updates
	for i := range updates {
		// The kernel that a device has is taken to cover Float32.
		if !o.method.fuses(&updates[i]) || updates[i].param.DType != devices.Float32 || !updates[i].narrow.Absent() {
			giveScratch(updates, &updates[i])
		}
	}
	return updates
}

// follow returns a tensor of state for writing, once it is where its parameter has gone.
func follow(op *engine.Call, t *tensor.Tensor, dev *engine.Device, dtype devices.DType) *engine.Value {
	if v := engine.Writable(op, t); v.Dev == dev && v.DType == dtype {
		return v
	}
	engine.Replace(op.Name, t, t.As(tensor.DType(dtype)).To(dev.Name))
	return engine.Writable(op, t)
}

// giveScratch makes sure that u has scratch memory. The updates of one device and dtype share it.
func giveScratch(updates []update, u *update) {
	if !u.scratch[0].Absent() {
		return
	}
	most := 1
	for i := range updates {
		if u.like(&updates[i]) {
			most = max(most, updates[i].param.Len())
		}
	}
	dtype := u.param.DType.Arithmetic()
	for j := range u.scratch {
		memory := u.op.New(u.dev, dtype, most).Mem
		for i := range updates {
			if v := &updates[i]; u.like(v) {
				v.scratch[j] = devices.Dense(memory, dtype, v.param.Dims()...)
			}
		}
	}
}

func (u *update) like(v *update) bool { return u.dev == v.dev && u.param.DType == v.param.DType }

// run makes the updates. Those with the same settings, device and dtype go to a fused kernel
// together.
func (o *Optimizer) run(updates []update) {
	done := slices.Grow(o.work.done[:0], len(updates))[:len(updates)]
	clear(done)
	o.work.done = done
	for i := range updates {
		updates[i].reconcile()
	}
	for i := range updates {
		u := &updates[i]
		if done[i] {
			continue
		}
		if o.method.fuses(u) && o.fuse(updates[i:], done[i:]) {
			continue
		}
		giveScratch(updates, u)
		o.method.compose(u)
	}
	for i := range updates {
		if u := &updates[i]; !u.narrow.Absent() {
			u.set(u.narrow, devices.Copy, u.param)
		}
	}
}

// fuse updates the first of updates and those like it, unless the kernel declines.
func (o *Optimizer) fuse(updates []update, done []bool) bool {
	first, batch := &updates[0], o.work.batch[:0]
	together := func(i int) bool { return !done[i] && first.like(&updates[i]) && first.settings == updates[i].settings }
	for i := range updates {
		if u := &updates[i]; together(i) {
			batch = slices.Grow(batch, 1)[:len(batch)+1] // and filled in place, since it is large
			t := &batch[len(batch)-1]
			t.Dst = u.param
			t.Param = u.param
			t.Grad = u.grad
			t.M = u.state[0]
			t.V = u.state[1]
			t.Step = u.step
		}
	}
	o.work.batch = batch
	params := devices.AdamParams{
		Rate: first.rate, Beta1: first.beta1, Beta2: first.beta2, Epsilon: first.epsilon, WeightDecay: first.weightDecay, Decoupled: first.decouple,
	}
	if !first.op.Launch(first.dev, func(d devices.Device) error { return d.(devices.AdamStepper).Adam(batch, first.scale, params) }) {
		return false
	}
	for i := range updates {
		done[i] = done[i] || together(i)
	}
	return true
}
