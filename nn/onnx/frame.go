package onnx

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

// A frame is the state of one run.
type frame struct {
	model  *Model
	values []*tensor.Tensor
	lists  [][]int // the elements of the setup's short integer tensors
	lent   []bool  // by a memo, so they are not the frame's to release
	made   []slot  // by the setup, if that is not kept
	onCPU  bool    // so nothing needs moving
}

// A prepared is the result of a program's setup, which holds for as long as the model's tensors
// are what the clones are.
type prepared struct {
	clones, values []*tensor.Tensor
	lists          [][]int
	onCPU          bool
}

// short is the most elements of a tensor that is taken for a shape or a list of axes.
const short = 32

func offCPU(t *tensor.Tensor) bool { return t.Device() != "cpu" }

func (m *Model) newFrame(inputs []*tensor.Tensor) *frame {
	p := m.program
	own := make([]*tensor.Tensor, len(p.stored))
	for i := range p.stored {
		if own[i] = p.stored[i].in(m); own[i] == nil {
			fail("Run", tensor.ErrArgument, "the tensor %q has been removed from the model", p.stored[i].name)
		}
	}
	ready := m.prepared.Load()
	if ready == nil || !engine.Unchanged(own, ready.clones) {
		m.prepared.Store(nil)
		if slices.ContainsFunc(own, engine.Tracked) { // so the tape must see the setup
			f := m.setUp(own)
			f.made = p.setup.last
			return f
		}
		ready = m.prepare(own)
		m.prepared.Store(ready)
	}
	return &frame{
		model: m, values: slices.Clone(ready.values), lists: ready.lists, lent: make([]bool, len(p.fixed)),
		onCPU: ready.onCPU && engine.Default() == engine.CPU() && !slices.ContainsFunc(inputs, offCPU),
	}
}

func (m *Model) setUp(own []*tensor.Tensor) *frame {
	p := m.program
	f := &frame{model: m, values: slices.Clone(p.fixed), lent: make([]bool, len(p.fixed))}
	for i, s := range p.stored {
		f.values[s.slot] = own[i]
	}
	tensor.Autocast(tensor.Float32, func() { f.steps(p.setup.nodes) })
	return f
}

func (m *Model) prepare(own []*tensor.Tensor) *prepared {
	for i, t := range own {
		own[i] = t.Detach().Keep()
	}
	ready := &prepared{own, m.setUp(own).values, make([][]int, len(m.program.fixed)), true}
	for s, t := range ready.values {
		if t == nil {
			continue
		}
		if ready.onCPU = !offCPU(t.Keep()) && ready.onCPU; t.DType() == tensor.Int64 && t.Len() <= short {
			ready.lists[s] = t.Ints()
		}
	}
	return ready
}

func (f *frame) close() { f.release(f.made) }

func (f *frame) release(slots []slot) {
	for _, s := range slots {
		if t := f.values[s]; t != nil && !f.lent[s] {
			t.Release()
		}
		f.values[s], f.lent[s] = nil, false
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
		if c.memo == nil || engine.Tracing() || !c.recall() {
			c.step()
		}
		f.release(c.last)
	}
}

// step runs a node in a Scope. Each result gets a handle of its own, which can be released
// whatever else holds the same value.
func (c *call) step() {
	defer c.explain()
	c.more = c.more[:0]
	first := tensor.Scoped(func() *tensor.Tensor {
		y := c.operator.run(c)
		if slices.ContainsFunc(c.in, func(s slot) bool { return c.values[s] == y }) {
			return y.Clone()
		}
		return y
	})
	if !c.wants(0) {
		first.Release()
	} else if c.values[c.out[0]] = first; c.memo != nil {
		c.remember(first)
	}
	for i := 1; i < len(c.out); i++ {
		if c.out[i] == 0 {
			continue
		}
		if i > len(c.more) || c.more[i-1] == nil {
			refuse("its output %d is not supported", i)
		}
		c.values[c.out[i]] = c.more[i-1].Clone()
		c.more[i-1].Release()
	}
}

// A memo is the last result of a node that computes with shapes. Half the nodes of a model with
// free axes can be such, and they give the same again for as long as the sizes stay.
type memo struct {
	shape  []int            // of the input of a Shape or a Size
	inputs []*tensor.Tensor // of any other node: integers that nothing changes
	result *tensor.Tensor
}

func (n *node) measures() bool { return (n.op == "Shape" || n.op == "Size") && len(n.in) == 1 }

func (c *call) recall() bool {
	m := c.memo.Load()
	switch {
	case m == nil:
		return false
	case c.measures():
		if x := c.values[c.in[0]]; x == nil || !slices.Equal(m.shape, x.Shape()) {
			return false
		}
	case !slices.EqualFunc(c.in, m.inputs, func(s slot, t *tensor.Tensor) bool { return c.values[s] == t }):
		return false
	}
	c.values[c.out[0]], c.lent[c.out[0]] = m.result, true
	return true
}

func (c *call) remember(result *tensor.Tensor) {
	m := &memo{result: result}
	for _, s := range c.in {
		if t := c.values[s]; c.measures() {
			m.shape = t.Shape()
		} else if m.inputs = append(m.inputs, t); t != nil && t.DType().IsFloat() {
			return
		}
	}
	if result.Len() <= short && !result.DType().IsFloat() && !engine.Tracing() {
		result.Keep()
		c.memo.Store(m)
		c.lent[c.out[0]] = true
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
