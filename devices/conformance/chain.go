package conformance

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
)

func chainCases() []Case {
	return each("Chain", []devices.DType{devices.Float32, devices.Float64}, false, chains)
}

// chains compares random chains with the same device's results step by step.
func chains(t *trial) {
	fused, ok := optional[devices.Chainer](t)
	if !ok {
		return
	}
	shapes := [][]int{{}, {0, 3}, {5}, {9001}, {3, 2500}, {700, 3}, {70, 1}, {5, 7, 130}, {33, 2, 1, 9}}
	for round := range 6 * len(shapes) {
		c := devices.Chain{DType: t.dtype, Shape: shapes[round%len(shapes)]}
		_, want := t.grow(&c, 1+round%4)
		t.fetch(want)
		got := t.output(t.dtype, dense, c.Shape...)
		t.must(fused.MapChain(got.View, c))
		t.expect("MapChain", got, want.floats(), 0, 0)

		for how := devices.Sum; how <= devices.ArgMin && want.Len() > 0; how++ {
			shape, dtype := slices.Clone(c.Shape), t.dtype
			for axis := t.rand.IntN(len(shape) + 1); axis < len(shape); axis++ {
				shape[axis] = 1
			}
			if how >= devices.ArgMax {
				dtype = devices.Int64
			}
			got, stepwise := t.output(dtype, dense, shape...), t.output(dtype, dense, shape...)
			t.must(t.device.Reduce(how, stepwise.View, want.View))
			t.must(fused.ReduceChain(how, got.View, c))
			t.fetch(stepwise)
			t.expectValues("ReduceChain "+how.String(), got, stepwise.values())
		}
		t.next()
	}
}

// grow adds a random tree of steps to c. It returns the argument that names the result, and its value.
func (t *trial) grow(c *devices.Chain, depth int) (int, *tensor) {
	if depth == 0 {
		x := t.chainInput(c.Shape)
		c.Inputs = append(c.Inputs, x.View)
		return len(c.Inputs) - 1, x
	}
	step := devices.Step{Op: devices.Op(t.rand.IntN(devices.NumOps))}
	for devices.Ops[step.Op].Predicate {
		step.Op = pick(t, devices.Add, devices.Mul, devices.Pow)
	}
	operands := [3]*tensor{none, none, none}
	for i := range devices.Ops[step.Op].Arity {
		step.Args[i], operands[i] = t.grow(c, pick(t, 0, depth-1, depth-1))
	}
	y := t.output(c.DType, dense, c.Shape...)
	t.must(t.device.Map(step.Op, c.DType, y.View, operands[0].View, operands[1].View, operands[2].View))
	c.Steps = append(c.Steps, step)
	return ^(len(c.Steps) - 1), y
}

// chainInput returns a number, or a tensor that broadcasts to the shape.
func (t *trial) chainInput(shape []int) *tensor {
	if t.rand.IntN(4) == 0 {
		return scalar(pick(t, floatValue(0.3), floatValue(-1), intValue(2)))
	}
	shape = slices.Clone(shape)
	for axis := range shape {
		shape[axis] = pick(t, shape[axis], shape[axis], 1)
	}
	return t.random(pick(t, t.dtype, t.dtype, pick(t, all...)), pick(t, dense, t.anyLayout()), shape...)
}
