package onnx

import (
	"fmt"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// A trace writes down one run of a model as ONNX nodes. Every size that they need is a constant
// of its own, so that runs at other sizes differ only in their constants.
type trace struct {
	weights map[uint64]string // the names of the model's tensors
	values  map[uint64]traced // by the id of the tensor

	nodes         []*wire.Node
	constants     []*constant
	input, output engine.Meta
}

type traced struct {
	name     string
	varies   bool // with the input's values
	external bool // it is older than the run
}

// A constant is a tensor, or a list of sizes.
type constant struct {
	name   string
	tensor *tensor.Tensor
	source uint64 // the id of an external tensor
	weight string // its name in the model, if it has one

	sizes    []int
	reshapes bool  // the sizes are a Reshape's
	limits   []int // or a Slice's ends, which may be these
}

func (t *trace) record(e *exporter, x *tensor.Tensor) {
	t.values[engine.ID(x)], t.input = traced{name: e.input, varies: true}, engine.Describe("Export", x)
	var y *tensor.Tensor
	engine.Trace(t, func() { y = e.model.Forward(x) })
	t.output = engine.Describe("Export", y)
	t.node("Identity", t.of(y).name)
	t.nodes[len(t.nodes)-1].Outputs[0] = e.output
}

func (t *trace) release() {
	for _, c := range t.constants {
		if c.tensor != nil {
			c.tensor.Release()
		}
	}
}

// Expands implements engine.Tracer: an operation that has no translation is seen in its parts.
func (t *trace) Expands(call *engine.Traced) bool { return translation(call) == nil }

// Saw implements engine.Tracer.
func (t *trace) Saw(call *engine.Traced) {
	s := &step{trace: t, Traced: call}
	varies := false
	for i := range call.Inputs {
		varies = varies || s.x(i) != nil && t.of(s.x(i)).varies
	}
	switch {
	case call.Op == nil && varies:
		cannot("%sits Go code reads a value that depends on the input, with %s, and may branch on it; compute with tensor.Where instead", here(), call.Name)
	case call.Op == nil:
		return
	case call.Kind() == "drawing":
		cannot("%sit draws random numbers, with %s", here(), call.Name)
	case len(call.Inputs) > 0 && s.x(0) == s.y() && t.of(s.y()).external:
		cannot("%sit changes a tensor that outlives the call, with %s", here(), call.Name)
	}
	var names []string
	if translate := translation(call); translate != nil {
		tensor.Scope(func() { names = append([]string{translate(s)}, s.more...) })
	}
	for i, result := range call.Results {
		y := engine.Convert[tensor.Tensor](result)
		switch {
		case i < len(names) && names[i] != "":
			t.values[engine.ID(y)] = traced{name: names[i], varies: varies}
		case varies:
			cannot("%sthere is no translation of %s", here(), call.Name)
		default: // data from Go, or what was computed from that and the weights alone
			t.values[engine.ID(y)] = traced{name: t.tensor(y)}
		}
	}
}

// here names the line of the cell, if there is one.
func here() string {
	if site := task.Current().Site(); site != (task.Site{}) {
		return fmt.Sprintf("at %v, ", site)
	}
	return ""
}

// of returns what is known of a tensor. One that the run did not make is a constant.
func (t *trace) of(x *tensor.Tensor) traced {
	id := engine.ID(x)
	if _, known := t.values[id]; !known {
		t.values[id] = traced{name: t.add(&constant{tensor: x.Detach().Keep(), source: id, weight: t.weights[id]}), external: true}
	}
	return t.values[id]
}

func (t *trace) add(c *constant) string {
	c.name = fmt.Sprint("/traced/", len(t.constants))
	t.constants = append(t.constants, c)
	return c.name
}

func (t *trace) tensor(x *tensor.Tensor) string { return t.add(&constant{tensor: x.Detach().Keep()}) }

func (t *trace) sizes(sizes ...int) string { return t.add(&constant{sizes: sizes}) }

// node adds a node and returns its output. The arguments are the names of inputs, and attributes.
func (t *trace) node(op string, arguments ...any) string {
	n := &wire.Node{Op: op, Outputs: []string{fmt.Sprintf("/%s/%d", op, len(t.nodes))}}
	for _, a := range arguments {
		if name, ok := a.(string); ok {
			n.Inputs = append(n.Inputs, name)
		} else {
			n.Attributes = append(n.Attributes, a.(*wire.Attribute))
		}
	}
	t.nodes = append(t.nodes, n)
	return n.Outputs[0]
}

func (t *trace) reshape(name string, shape ...int) string {
	return t.node("Reshape", name, t.add(&constant{sizes: shape, reshapes: true}))
}

func (t *trace) cast(name string, from, to tensor.DType) string {
	if from == to {
		return name
	}
	return t.node("Cast", name, wire.Attr("to", int(types[to])))
}

func (t *trace) number(v any, d tensor.DType) string { return t.tensor(tensor.Of(v).As(d)) }

// A step is one operation of a trace.
type step struct {
	*trace
	*engine.Traced
	more []string // the names of the results after the first
}

// x returns input i, or nil if it is a number or is left out.
func (s *step) x(i int) *tensor.Tensor { return engine.Convert[tensor.Tensor](s.Inputs[i].Tensor()) }

func (s *step) y() *tensor.Tensor { return engine.Convert[tensor.Tensor](s.Results[0]) }

// in returns the name of input i in a dtype, or "" if it is left out.
func (s *step) in(i int, d tensor.DType) string {
	switch v, isNumber := s.Inputs[i].Number(); {
	case isNumber && !d.IsFloat() && !s.Inputs[i].Kind().IsFloat():
		return s.number(int64(v), d)
	case isNumber:
		return s.number(v, d)
	case s.x(i) == nil:
		return ""
	}
	return s.cast(s.of(s.x(i)).name, s.x(i).DType(), d)
}

// arg is in for the dtype of the result.
func (s *step) arg(i int) string { return s.in(i, s.y().DType()) }

func param[V any](s *step, name string) V { return engine.Param[V](s.Traced, name) }
