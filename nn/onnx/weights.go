package onnx

import (
	"slices"

	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
)

// moved returns the inputs of a node whose elements it only rearranges or converts.
func moved(n *node) []slot {
	switch n.op {
	case "Concat":
		return n.in
	case "Reshape", "Flatten", "Transpose", "Squeeze", "Unsqueeze", "Slice", "Split", "Expand", "Tile", "Gather",
		"Cast", "CastLike", "Resize", "Pad":
		return n.in[:min(1, len(n.in))]
	}
	return nil
}

// trained guesses which of the file's tensors training should change, since ONNX does not say.
// They are those that reach the place of a weight or a bias, through nothing but moves. Bounds,
// exponents, scales and running statistics reach none.
func (c *compiler) trained() []bool {
	const (
		added  = 1 // it may be a bias, a gain, or a plain number in a formula
		weight = 2
	)
	use := make([]int, len(c.values))
	mark := func(slots []slot, as int) {
		for _, s := range slots {
			use[s] = max(use[s], as)
		}
	}
	for _, n := range slices.Backward(c.nodes) {
		switch n.op {
		case "Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "PRelu", "LayerNormalization", "RMSNormalization",
			"InstanceNormalization", "GroupNormalization", "BatchNormalization":
			mark(n.in[:min(3, len(n.in))], weight)
		case "RNN", "GRU", "LSTM":
			mark(n.in[:min(4, len(n.in))], weight)
		case "Add", "Mul", "Sum":
			mark(n.in, added)
		case "Gather": // an embedding
			mark(moved(n), added)
		}
		for _, out := range n.out {
			if out != 0 {
				mark(moved(n), use[out])
			}
		}
	}
	// Most exporters keep weights in initializers, and some in Constant nodes.
	inInitializers := slices.ContainsFunc(c.values, func(v value) bool {
		return v.initializer && v.tensor.Type != wire.Int64 && product(v.tensor.Shape) > 1
	})
	trained := make([]bool, len(c.values))
	for at, v := range c.values {
		if t := v.tensor; t != nil && len(t.Shape) > 0 && (v.initializer || !inInitializers) {
			trained[at] = use[at] == weight || use[at] == added && (v.initializer || product(t.Shape) > 1)
		}
	}
	return trained
}

// checkInt8 follows the values of type int8, which quantised models have and tensors do not.
// They are held as Int32, so only operators that do no int8 arithmetic may take them.
func (c *compiler) checkInt8(n *node) {
	is := func(i int) bool { return i < len(n.in) && c.values[n.in[i]].int8 }
	some := slices.ContainsFunc(n.in, func(s slot) bool { return c.values[s].int8 })
	switch n.op {
	case "DequantizeLinear", "MatMulInteger", "ConvInteger", "Shape", "Size":
	case "Cast":
		n.int8 = wire.Type(n.int("to", 0)) == wire.Int8
	case "QuantizeLinear":
		n.int8 = is(2) || wire.Type(n.int("output_dtype", 0)) == wire.Int8
	case "QLinearMatMul", "QLinearConv":
		n.int8 = is(7)
	default:
		if n.int8 = some; some && (moved(n) == nil || n.op == "CastLike" || n.op == "Resize") {
			c.lacks("%s of int8", n.op)
		}
	}
	for _, out := range n.out {
		c.values[out].int8 = n.int8 && out != 0
	}
	for _, g := range n.graphs {
		if slices.ContainsFunc(g.out, func(s slot) bool { return c.values[s].int8 }) {
			c.lacks("%s of int8", n.op)
		}
	}
}
