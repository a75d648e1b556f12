package nn

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/tensor"
)

// scan runs one direction of one recurrent layer, and leaves the last state in state. Projected
// is each step's input times its weight. Within is [batch, length, 1], or nil if nothing is padding.
func scan(op string, p devices.RecurrenceParams, projected, weight, bias, within *tensor.Tensor, state []*tensor.Tensor) *tensor.Tensor {
	dtype := promoted(projected.DType(), state[0].DType())
	wide, first := widened(projected), tensor.Stack(1, state...)
	results := engine.RunAll(op, recurring{p}, wide, widened(weight), widened(bias), widened(first), within)
	last := as(results[1], dtype)
	for i := range state {
		state[i] = last.Select(1, i)
	}
	return as(results[0], dtype)
}

// stepwise is scan in other operations.
func stepwise(p devices.RecurrenceParams, projected, weight, bias, within *tensor.Tensor, state []*tensor.Tensor) *tensor.Tensor {
	outputs, step := make([]*tensor.Tensor, projected.Dim(1)), lstmStep
	if p.GRU {
		step = gruStep
	}
	for i := range outputs {
		if p.Reverse {
			i = len(outputs) - 1 - i
		}
		var before [2]*tensor.Tensor
		copy(before[:], state)
		step(projected.Select(1, i), linear("Linear", state[0], weight, bias), state)
		for k := 0; within != nil && k < len(state); k++ {
			state[k] = tensor.Where(within.Select(1, i), state[k], before[k])
		}
		outputs[i] = state[0]
	}
	if within != nil {
		return tensor.Where(within, tensor.Stack(1, outputs...), 0)
	}
	return tensor.Stack(1, outputs...)
}

// lstmStep replaces the state, whose first tensor is the output, given the projections of the
// input and of that output.
func lstmStep(fromInput, fromState *tensor.Tensor, state []*tensor.Tensor) {
	gates := fromInput.Add(fromState).Chunk(1, 4) // input, forget, candidate, output
	state[1] = gates[1].Sigmoid().Mul(state[1]).Add(gates[0].Sigmoid().Mul(gates[2].Tanh()))
	state[0] = gates[3].Sigmoid().Mul(state[1].Tanh())
}

func gruStep(fromInput, fromState *tensor.Tensor, state []*tensor.Tensor) {
	i, s := fromInput.Chunk(1, 3), fromState.Chunk(1, 3)
	reset, update := i[0].Add(s[0]).Sigmoid(), i[1].Add(s[1]).Sigmoid()
	candidate := i[2].Add(reset.Mul(s[2])).Tanh()
	state[0] = state[0].Sub(candidate).Mul(update).Add(candidate)
}

// A recurring takes the inputs, weight, bias, first state and within of devices.Recurrer, and
// gives the outputs and the last state. Under a tape it also keeps each step's gates.
type recurring struct{ devices.RecurrenceParams }

func (*recurring) MayOmit(i int) bool { return i == 2 || i == 4 }

func (r *recurring) Shape(c *engine.Call) {
	x, first := c.In(0), c.In(3)
	c.Result(x.Dev, x.DType, x.Shape[0], x.Shape[1], first.Shape[2])
	c.Result(x.Dev, x.DType, first.Dims()...)
	c.Extra(x.Dev, x.DType, x.Shape[0], x.Shape[1], r.Saved()*first.Shape[2])
}

// flags drops the last axis of within.
func flags(within *engine.Value) devices.View {
	v := within.View
	v.Rank = min(v.Rank, 2)
	return v
}

func (r *recurring) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.Recurrer)
	if !ok {
		return devices.ErrDeclined
	}
	var saved devices.View
	if slices.ContainsFunc(c.Inputs(), (*engine.Value).Tracked) {
		saved = c.Out(2).View
	}
	return k.Recur(c.Out(0).View, c.Out(1).View, saved, c.In(0).View, c.In(1).View, c.In(2).View, c.In(3).View, flags(c.In(4)), r.RecurrenceParams)
}

func (*recurring) Save(c *engine.Call) { c.Save(c.Out(2)) }

func (r *recurring) GradientKernel(c engine.GradientCall, d devices.Device) error {
	like := func(v *engine.Value) *engine.Value { return c.New(v.Dev, v.DType, v.Dims()...) }
	dinputs, dfirst, dy := c.Set(0, like(c.In(0))), c.Set(3, like(c.In(3))), c.Grad(0)
	dproducts, apart := dinputs, devices.View{}
	if r.GRU {
		dproducts = like(dinputs)
		apart = dproducts.View
	}
	if !dy.Absent() {
		dy = c.Dense(dy)
	}
	err := d.(devices.Recurrer).RecurGrad(dinputs.View, apart, dfirst.View, dy.View, c.Grad(1).View, c.Out(2).View, c.In(1).View, flags(c.In(4)), r.RecurrenceParams)
	if err != nil {
		return err
	}
	// The weight's gradient is one product over all the steps.
	g, before := asRows(c.Call, dproducts), asRows(c.Call, c.Out(2))
	if before.Shape[1] = dfirst.Shape[2]; c.Needs(1) {
		c.Check(d.MatMul(c.Wanted(1).View, g.Transposed(0, 1), before))
	}
	if c.Needs(2) {
		dbias := c.Wanted(2)
		c.Check(d.Reduce(devices.Sum, devices.Dense(dbias.Mem, dbias.DType, 1, dbias.Shape[0]), g))
	}
	return nil
}

func (r *recurring) Composed(in []*tensor.Tensor) []*tensor.Tensor {
	state := in[3].Unstack(1)
	y := stepwise(r.RecurrenceParams, in[0], in[1], in[2], in[4], state)
	return []*tensor.Tensor{y, tensor.Stack(1, state...)}
}
