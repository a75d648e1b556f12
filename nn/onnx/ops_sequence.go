package onnx

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

func sequenceOperators() table {
	const recurrent = "activations=Sigmoid|Tanh|Relu clip direction=forward|reverse|bidirectional hidden_size layout "
	return table{
		"RNN":  {recurrent, func(c *call) val { return recur(c, []string{"Tanh"}, (*cell).rnn) }},
		"GRU":  {recurrent + "linear_before_reset", func(c *call) val { return recur(c, []string{"Sigmoid", "Tanh"}, (*cell).gru) }},
		"LSTM": {recurrent + "input_forget=0", func(c *call) val { return recur(c, []string{"Sigmoid", "Tanh", "Tanh"}, (*cell).lstm) }},

		"Attention":       formula("is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision", attention),
		"RotaryEmbedding": formula("interleaved num_heads rotary_embedding_dim", rotaryEmbedding),
	}
}

// A cell is one direction of a recurrent layer. Its steps take the input's share of the gates.
type cell struct {
	*call
	recurrence  nn.Linear
	peepholes   []val
	activations []string
	h, c        val
}

func (r *cell) activate(which int, x val) val {
	if limit := r.attribute("clip").Floats; limit != nil && which < 2 {
		x = x.Clamp(-limit[0], limit[0])
	}
	switch r.activations[which] {
	case "Sigmoid":
		return x.Sigmoid()
	case "Relu":
		return x.ReLU()
	}
	return x.Tanh()
}

func (r *cell) rnn(in val) { r.h = r.activate(0, in.Add(r.recurrence.Forward(r.h))) }

func (r *cell) gru(in val) {
	x, h := in.Chunk(1, 3), r.recurrence.Forward(r.h).Chunk(1, 3)
	update, reset := r.activate(0, x[0].Add(h[0])), r.activate(0, x[1].Add(h[1]))
	if r.is("linear_before_reset") {
		h[2] = h[2].Mul(reset)
	} else {
		h[2] = r.recurrence.Forward(r.h.Mul(reset)).Chunk(1, 3)[2]
	}
	candidate := r.activate(1, x[2].Add(h[2]))
	r.h = r.h.Sub(candidate).Mul(update).Add(candidate)
}

func (r *cell) lstm(in val) {
	const input, output, forget, candidate = 0, 1, 2, 3
	sums, n := in.Add(r.recurrence.Forward(r.h)), r.h.Dim(1)
	part := func(of val, i int) val { return of.Slice(1, i*n, (i+1)*n) }
	gate := func(i int) val { return r.activate(0, part(sums, i).Add(r.c.Mul(r.peepholes[i]))) }
	if r.peepholes == nil {
		all := r.activate(0, sums)
		gate = func(i int) val { return part(all, i) }
	}
	r.c = gate(forget).Mul(r.c).Add(gate(input).Mul(r.activate(1, part(sums, candidate))))
	r.h = gate(output).Mul(r.activate(2, r.c))
}

func recur(c *call, activations []string, step func(*cell, val)) val {
	timeFirst := func(t val) val { // or, for a state, the direction first
		if c.is("layout") {
			return t.Transpose(0, 1)
		}
		return t
	}
	x, lengths := timeFirst(c.x(0)), c.maybe(4)
	var ys, hs, cs []val
	for d := range c.x(1).Dim(0) {
		r := &cell{call: c, recurrence: nn.Linear{Weight: c.x(2).At(d)}, activations: activations}
		if given := c.attribute("activations").Strings; given != nil {
			r.activations = given[d*len(activations):]
		}
		in := nn.Linear{Weight: c.x(1).At(d)}
		if c.has(3) {
			biases := c.x(3).At(d).Chunk(0, 2)
			in.Bias, r.recurrence.Bias = biases[0], biases[1]
		}
		if c.has(7) {
			r.peepholes = c.x(7).At(d).Chunk(0, 3)
		}
		for i, state := range [...]*val{&r.h, &r.c} {
			if c.has(5 + i) {
				*state = timeFirst(c.x(5 + i)).At(d)
			} else {
				*state = c.here(tensor.Zeros(x.Dim(1), c.x(2).Dim(2))).As(x.DType())
			}
		}
		limited(x.Dim(0))
		steps := in.Forward(x).Unstack(0)
		order := slices.All(steps)
		if d == 1 || c.text("direction", "") == "reverse" {
			order = slices.Backward(steps)
		}
		for t, gates := range order {
			h, memory := r.h, r.c
			step(r, gates)
			if steps[t] = r.h; lengths != nil {
				going := lengths.Gt(t).Unsqueeze(1)
				steps[t], r.h, r.c = tensor.Where(going, r.h, 0), tensor.Where(going, r.h, h), tensor.Where(going, r.c, memory)
			}
		}
		ys, hs, cs = append(ys, stack(0, steps)), append(hs, r.h), append(cs, r.c)
	}
	y := stack(1, ys)
	if c.is("layout") {
		y = y.MoveAxis(2, 0)
	}
	return c.results(y, timeFirst(stack(0, hs)), timeFirst(stack(0, cs)))
}

// stack copies nothing where there is one part.
func stack(axis int, parts []val) val {
	if len(parts) == 1 {
		return parts[0].Unsqueeze(axis)
	}
	return tensor.Stack(axis, parts...)
}

// heads turns [batch length heads*width] into [batch heads length width].
func heads(x val, n int) val {
	if x.Rank() == 4 {
		return x
	}
	return x.Reshape(x.Dim(0), x.Dim(1), n, -1).Transpose(1, 2)
}

// unheads gives y the layout of like.
func unheads(y, like val) val {
	if like.Rank() == 4 {
		return y
	}
	return y.Transpose(1, 2).Flatten(2)
}

func attention(c *call, x val) val {
	q, k, v := heads(x, c.int("q_num_heads", 0)), heads(c.x(1), c.int("kv_num_heads", 0)), heads(c.x(2), c.int("kv_num_heads", 0))
	past := 0
	if c.has(4) {
		past, k, v = c.x(4).Dim(2), tensor.Concat(2, c.x(4), k), tensor.Concat(2, c.x(5), v)
	}
	keys, group := k.Dim(2), q.Dim(1)/k.Dim(1)
	grouped := func(a, b val) val { // a's heads share those of b, group by group
		y := a.Reshape(a.Dim(0), b.Dim(1), group, a.Dim(2), a.Dim(3)).MatMul(b.As(a.DType()).Unsqueeze(2))
		return y.Flatten(1, 2)
	}
	var stages [4]val
	stages[0] = grouped(q.Mul(c.float("scale", 1/math.Sqrt(float64(q.Dim(3))))), k.T())
	scores := stages[0]
	if mask := c.maybe(3); mask != nil {
		if mask.DType() == tensor.Bool {
			mask = tensor.Where(mask, 0, minusInfinity)
		}
		scores = scores.Add(mask.As(scores.DType()).Pad(-1, 0, keys-mask.Dim(-1), minusInfinity))
	}
	if c.is("is_causal") {
		scores = scores.MaskedFill(c.count(keys, 1, 2).Gt(c.count(q.Dim(2), 0, 2).Add(past)), minusInfinity)
	}
	if c.has(6) {
		scores = scores.MaskedFill(c.count(keys, 3, 4).Ge(along(c.x(6), 0, 4)), minusInfinity)
	}
	if stages[1], stages[2] = scores, scores; c.float("softcap", 0) > 0 {
		limit := c.float("softcap", 0)
		stages[2] = scores.Div(limit).Tanh().Mul(limit).MaskedFill(scores.Eq(minusInfinity), minusInfinity)
	}
	stages[3] = stages[2].Softmax(-1)
	return c.results(unheads(grouped(stages[3], v), x), k, v, as(stages[c.int("qk_matmul_output_mode", 0)], k.DType()))
}

func rotaryEmbedding(c *call, input val) val {
	x, cos, sin := heads(input, c.int("num_heads", 0)), c.x(1), c.x(2)
	if c.has(3) {
		cos, sin = cos.Take(0, c.x(3)), sin.Take(0, c.x(3))
	}
	width := x.Dim(3)
	if c.is("rotary_embedding_dim") {
		width = c.int("rotary_embedding_dim", 0)
	}
	cos, sin = cos.Slice(2, 0, width/2).Unsqueeze(1), sin.Slice(2, 0, width/2).Unsqueeze(1)
	a, b, axis := x.Slice(3, 0, width/2), x.Slice(3, width/2, width), 3
	if c.is("interleaved") {
		a, b, axis = x.SliceStep(3, 0, width, 2), x.SliceStep(3, 1, width, 2), 4
	}
	turned := tensor.Stack(axis, a.Mul(cos).Sub(b.Mul(sin)), a.Mul(sin).Add(b.Mul(cos))).Flatten(3)
	return unheads(tensor.Concat(3, turned, x.Slice(3, width, tensor.End)), input)
}
