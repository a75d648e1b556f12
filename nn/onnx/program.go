package onnx

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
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
	value      *tensor.Tensor // the attribute that is a tensor
	int8       bool           // its integers stand for int8: see checkInt8
	optional   bool           // it was moved out of a subgraph that may never run
	last       []slot         // the values that nothing needs after it
}

// A frame is the state of one run.
type frame struct {
	model  *Model
	values []*tensor.Tensor
	made   []slot // by the setup
}

// A prepared is the result of a program's setup, which holds for as long as the model's tensors
// are what the clones are.
type prepared struct{ clones, values []*tensor.Tensor }

func (m *Model) newFrame() *frame {
	p := m.program
	own := make([]*tensor.Tensor, len(p.stored))
	for i := range p.stored {
		if own[i] = p.stored[i].in(m); own[i] == nil {
			fail("Run", tensor.ErrArgument, "the tensor %q has been removed from the model", p.stored[i].name)
		}
	}
	if last := m.prepared.Load(); last != nil && engine.Unchanged(own, last.clones) {
		return &frame{model: m, values: slices.Clone(last.values)}
	}
	m.prepared.Store(nil)
	f := &frame{model: m, values: slices.Clone(p.fixed)}
	for i, s := range p.stored {
		f.values[s.slot] = own[i]
	}
	if slices.ContainsFunc(own, engine.Tracked) { // so the tape must see the setup
		f.steps(p.setup.nodes)
		f.made = p.setup.last
		return f
	}
	for i, s := range p.stored {
		own[i] = own[i].Detach().Keep()
		f.values[s.slot] = own[i]
	}
	tensor.Autocast(tensor.Float32, func() { f.steps(p.setup.nodes) })
	for _, s := range p.setup.last {
		if t := f.values[s]; t != nil {
			t.Keep()
		}
	}
	m.prepared.Store(&prepared{own, slices.Clone(f.values)})
	return f
}

func (f *frame) close() { f.release(f.made) }

func (f *frame) release(slots []slot) {
	for _, s := range slots {
		if t := f.values[s]; t != nil {
			t.Release()
			f.values[s] = nil
		}
	}
}

// run returns tensors that belong to the caller, as the inputs do.
func (f *frame) run(g *graph, inputs []*tensor.Tensor) []*tensor.Tensor {
	task.Current().Poll()
	if len(inputs) != len(g.in) {
		refuse("its graph takes %d inputs, and gets %d", len(g.in), len(inputs))
	}
	for i, s := range g.in {
		f.values[s] = inputs[i]
	}
	f.steps(g.nodes)
	outputs := make([]*tensor.Tensor, len(g.out))
	for i, s := range g.out {
		outputs[i] = f.values[s].Clone()
	}
	f.release(g.last)
	return outputs
}

func (f *frame) steps(nodes []*node) {
	c := &call{frame: f}
	for _, c.node = range nodes {
		c.step()
		f.release(c.last)
	}
}

// step runs a node in a Scope. Each result gets a handle of its own, which can be released
// whatever else holds the same value.
func (c *call) step() {
	defer c.explain()
	c.more = c.more[:0]
	first := tensor.Scoped(func() *tensor.Tensor { return c.operator.run(c).Clone() })
	c.store(0, first)
	for i := 1; i < len(c.out); i++ {
		if c.out[i] == 0 {
			continue
		}
		if i > len(c.more) || c.more[i-1] == nil {
			refuse("its output %d is not supported", i)
		}
		c.store(i, c.more[i-1].Clone())
		c.more[i-1].Release()
	}
}

func (c *call) store(i int, t *tensor.Tensor) {
	if i < len(c.out) && c.out[i] != 0 {
		c.values[c.out[i]] = t
	} else {
		t.Release()
	}
}

// explain adds the node to a failure. An index that is out of range in an operator's own code
// means that the node's inputs or attributes have the wrong length.
func (c *call) explain() {
	r := recover()
	if err, ok := r.(runtime.Error); ok {
		r = &tensor.Error{Kind: tensor.ErrArgument, Message: "its inputs and attributes do not fit together: " + err.Error()}
	}
	err, ok := r.(*tensor.Error)
	switch {
	case r == nil:
	case !ok:
		panic(r)
	case c.optional && err.Kind != tensor.ErrOutOfMemory: //nolint:errorlint // a Kind is never wrapped
		// If its branch does run, the node that needs the value says so.
	default:
		cause := err.Message
		if err.Op != "" {
			cause = err.Error()
		}
		panic(&tensor.Error{Op: fmt.Sprintf("ONNX node %q (%s)", c.name, c.op), Kind: err.Kind, Message: cause})
	}
}

// refuse fails the running node.
func refuse(format string, args ...any) { fail("", tensor.ErrArgument, format, args...) }
