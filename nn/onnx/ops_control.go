package onnx

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/tensor"
)

func controlOperators() table {
	return table{
		"If": {"then_branch else_branch", func(c *call) val {
			branch := "else_branch"
			if c.x(0).Bool() {
				branch = "then_branch"
			}
			outputs := c.run(c.graphs[branch], nil)
			return c.results(outputs[0], outputs[1:]...)
		}},
		"Loop": {"body", loop},
		"Scan": {"body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions", scan},
	}
}

// rounds runs a body again and again. Its first outputs are the state, which the next round
// takes, and the others are gathered.
type rounds struct {
	state    []val
	gathered [][]val
}

func newRounds(state []val, outputs int) *rounds {
	r := &rounds{gathered: make([][]val, outputs-len(state))}
	for _, t := range state {
		r.state = append(r.state, t.Clone())
	}
	return r
}

func (r *rounds) take(outputs []val) {
	for i, t := range outputs {
		if i < len(r.state) {
			r.state[i].Release()
			r.state[i] = t
		} else {
			r.gathered[i-len(r.state)] = append(r.gathered[i-len(r.state)], t)
		}
	}
}

func (r *rounds) results(c *call, state []val) val {
	axes, directions := c.each("scan_output_axes", len(r.gathered), 0), c.each("scan_output_directions", len(r.gathered), 0)
	for i, parts := range r.gathered {
		if len(parts) == 0 {
			refuse("it ran no round, so the shape of what it gathers is unknown")
		}
		if directions[i] != 0 {
			slices.Reverse(parts)
		}
		state = append(state, stack(axes[i], parts))
	}
	return c.results(state[0], state[1:]...)
}

func loop(c *call) val {
	body, limit, going := c.graphs["body"], c.number(0, math.Inf(1)), tensor.Of(c.number(1, 1) != 0)
	r := newRounds(slices.Insert(c.from(2), 0, going), len(body.out))
	for i := 0; float64(i) < limit && (!c.has(1) || r.state[0].Bool()); i++ {
		if !c.has(0) && !c.has(1) {
			refuse("it has neither a count nor a condition, and would never end")
		}
		round := tensor.Of(i)
		r.take(c.run(body, append([]val{round}, r.state...)))
		round.Release()
	}
	return r.results(c, r.state[1:])
}

func scan(c *call) val {
	body, inputs := c.graphs["body"], c.from(0)
	scanned := inputs[len(inputs)-c.int("num_scan_inputs", 0):]
	axes, directions := c.each("scan_input_axes", len(scanned), 0), c.each("scan_input_directions", len(scanned), 0)
	r := newRounds(inputs[:len(inputs)-len(scanned)], len(body.out))
	for step := range scanned[0].Dim(axes[0]) {
		arguments := slices.Clone(r.state)
		for i, x := range scanned {
			at := step
			if directions[i] != 0 {
				at = -1 - step
			}
			arguments = append(arguments, x.Select(axes[i], at))
		}
		r.take(c.run(body, arguments))
	}
	return r.results(c, r.state)
}
