package onnx

import (
	"maps"
	"sync"

	"github.com/gradbook/gradbook/tensor"
)

// An operator is one of ONNX's, written in tensor operations, so that it runs on every device
// and has a gradient. To add one, add a row to a table in a file ops_*.go.
type operator struct {
	// heeds lists the attributes that run takes account of. Load refuses any other. An entry
	// such as "mode=edge|wrap" also lists the choices, and "to=type" takes any of our dtypes.
	heeds string
	// run returns the first result. It passes any others to call.results.
	run func(c *call) *tensor.Tensor
}

type table map[string]operator

var operators = sync.OnceValue(func() table {
	all := table{}
	for _, part := range []table{
		mathOperators(), reduceOperators(), shapeOperators(), indexOperators(), layerOperators(), windowOperators(),
		sequenceOperators(), imageOperators(), signalOperators(), quantizedOperators(), controlOperators(), randomOperators(),
	} {
		maps.Copy(all, part)
	}
	return all
})

// random reports whether a node may give another result each time.
func (n *node) random() bool {
	switch n.op {
	case "RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike", "Bernoulli", "Dropout":
		return true
	}
	return false
}

func unary(f func(*tensor.Tensor) *tensor.Tensor) operator {
	return operator{"", func(c *call) *tensor.Tensor { return f(c.x(0)) }}
}

// formula is an operator of several steps on one tensor, whose dtype the result has.
func formula(heeds string, f func(c *call, x *tensor.Tensor) *tensor.Tensor) operator {
	return operator{heeds, func(c *call) *tensor.Tensor {
		x := c.x(0)
		return as(f(c, wide(x)), x.DType())
	}}
}

func as(x *tensor.Tensor, d tensor.DType) *tensor.Tensor {
	if x.DType() == d {
		return x
	}
	return x.As(d)
}
