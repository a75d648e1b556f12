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
	rounds := 6 * len(shapes)
	if t.device.Info().Queued { // each chain is compiled
		shapes, rounds = [][]int{{5, 7, 130}, {9001}}, 2
	}
	for round := range rounds {
		c := devices.Chain{DType: t.dtype, Shape: shapes[round%len(shapes)]}
		want := t.grow(&c, 7-round%7)
		t.fetch(want)
		got := t.output(want.DType, dense, c.Shape...)
		if t.ran(fused.MapChain(got.View, c)) {
			t.expectValues("MapChain", got, want.values())
		}

		for how := devices.Sum; how <= devices.ArgMin && want.Len() > 0 && want.DType.IsFloat(); how++ {
			shape, dtype := slices.Clone(c.Shape), want.DType
			for axis := range shape {
				shape[axis] = pick(t, 1, shape[axis])
			}
			if how >= devices.ArgMax {
				dtype = devices.Int64
			}
			got, stepwise := t.output(dtype, dense, shape...), t.output(dtype, dense, shape...)
			t.must(t.device.Reduce(how, stepwise.View, want.View))
			if t.ran(fused.ReduceChain(how, got.View, c)) {
				t.fetch(stepwise)
				t.expectValues("ReduceChain "+how.String(), got, stepwise.values())
			}
		}
		t.next()
	}
}

// grow adds random steps to c, which may share results. It returns the value of the last.
func (t *trial) grow(c *devices.Chain, steps int) *tensor {
	var results []*tensor
	for len(results) < steps {
		step := devices.Step{Op: devices.Op(t.rand.IntN(devices.NumOps)), DType: c.DType}
		switch {
		case devices.Ops[step.Op].Predicate:
			step.DType = devices.Bool
		case t.rand.IntN(3) == 0:
			step.Op = pick(t, devices.Add, devices.Mul, devices.Mul, devices.Pow)
		case c.DType == devices.Float32 && t.rand.IntN(4) == 0:
			step.DType = pick(t, devices.Float16, devices.BFloat16)
		}
		operands := [3]*tensor{none, none, none}
		for i := range devices.Ops[step.Op].Arity {
			if n := len(results); n > 0 && (i == 0 || t.rand.IntN(2) == 0) {
				earlier := pick(t, n-1, n-1, t.rand.IntN(n))
				step.Args[i], operands[i] = ^earlier, results[earlier]
			} else {
				step.Args[i], operands[i] = len(c.Inputs), t.chainInput(c.Shape)
				c.Inputs = append(c.Inputs, operands[i].View)
			}
		}
		y := t.output(step.DType, dense, c.Shape...)
		t.must(t.device.Map(step.Op, c.DType, y.View, operands[0].View, operands[1].View, operands[2].View))
		c.Steps, results = append(c.Steps, step), append(results, y)
	}
	return results[steps-1]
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
