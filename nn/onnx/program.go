package onnx

import (
	"sync/atomic"

	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// A program is a compiled model. Each value of each of its graphs has a slot of its own in one
// frame, so a subgraph reads the values around it as it reads its own.
type program struct {
	inputs, outputs []*wire.Value
	metadata        map[string]string

	fixed  []*tensor.Tensor // a frame with the tensors of the file that are no floats
	stored []stored         // the others, which the Model holds
	sample *stored          // the largest of those
	setup  *graph           // the nodes of all graphs that depend on no input
	main   *graph
}

// A slot is a place in a frame. Slot 0 stands for what is left out, and stays nil.
type slot = int

type stored struct {
	slot    slot
	name    string
	trained bool
	dtype   tensor.DType // in the file
}

func (s *stored) in(m *Model) *tensor.Tensor {
	if s.trained {
		return m.Weights[s.name]
	}
	return m.Constants[s.name]
}

type graph struct {
	nodes   []*node
	in, out []slot
	last    []slot // the outputs that its own nodes make
}

type node struct {
	operator
	op, name   string
	opset      int
	attributes []*wire.Attribute
	in, out    []slot
	graphs     map[string]*graph
	value      *tensor.Tensor              // the attribute that is a tensor
	int8       bool                        // its integers stand for int8: see checkInt8
	optional   bool                        // it was moved out of a subgraph that may never run
	memo       *atomic.Pointer[memo]       // if it depends on shapes alone
	settings   atomic.Pointer[[]nn.Option] // of a convolution, once they are known to suit any input
	last       []slot                      // the values that nothing needs after it
}
