package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

const (
	minOpset, maxOpset = 7, 26
	maxSteps           = 1 << 22 // nodes and their inputs, with the file's functions written out
)

// A compiler turns a file's names into slots, and writes its functions out where they are used.
type compiler struct {
	functions map[[3]string]*wire.Function
	values    []value // by slot
	nodes     []*node // of all graphs, each after those that it depends on
	lacking   map[string]bool
	err       error
	steps     int
}

// A value is what the compiler knows of a slot.
type value struct {
	name        string
	tensor      *wire.Tensor // if the file holds it
	initializer bool
	int8        bool
}

// A scope holds the names of a graph or of one use of a function.
type scope struct {
	names     map[string]slot
	outer     *scope
	opset     int
	arguments []*wire.Attribute
	depth     int
}

func compile(path string, file *wire.Model) (*Model, error) {
	c := &compiler{functions: map[[3]string]*wire.Function{}, values: make([]value, 1), lacking: map[string]bool{}}
	for _, f := range file.Functions {
		c.functions[[3]string{f.Domain, f.Name, f.Overload}] = f
	}
	p := &program{outputs: file.Graph.Outputs, metadata: file.Metadata}
	p.main, p.inputs = c.graph(file.Graph, &scope{opset: file.Opsets[""]})
	for _, v := range slices.Concat(p.inputs, p.outputs) {
		if _, ok := dtypeOf(v.Type); v.Other {
			c.lacks("%q, which is no tensor", v.Name)
		} else if !ok && v.Type != 0 {
			c.lacks("the type %v of %q", v.Type, v.Name)
		}
	}
	if len(c.lacking) > 0 {
		return nil, fmt.Errorf("the model needs what is not supported: %s", strings.Join(slices.Sorted(maps.Keys(c.lacking)), "; "))
	}
	if c.err != nil {
		return nil, c.err
	}
	m := &Model{Weights: map[string]*tensor.Tensor{}, Constants: map[string]*tensor.Tensor{}, program: p}
	trained := c.trained()
	c.optimize(p, trained)
	return m, c.read(path, m, trained)
}

func (c *compiler) lacks(format string, args ...any) { c.lacking[fmt.Sprintf(format, args...)] = true }

func (c *compiler) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *compiler) newSlot(v value) slot {
	c.values = append(c.values, v)
	return len(c.values) - 1
}

func (c *compiler) define(s *scope, v value) slot {
	if v.name == "" {
		return 0
	}
	if t := v.tensor; t != nil {
		v.int8 = t.Type == wire.Int8
		if _, ok := dtypeOf(t.Type); !ok && !v.int8 {
			c.lacks("tensors of the type %v", t.Type)
		}
	}
	s.names[v.name] = c.newSlot(v)
	return s.names[v.name]
}

func (c *compiler) lookUp(s *scope, name string) slot {
	for ; s != nil && name != ""; s = s.outer {
		if at, ok := s.names[name]; ok {
			return at
		}
	}
	if name != "" {
		c.fail("the model is damaged: %q is used, and nothing before that makes it", name)
	}
	return 0
}

// graph also returns the inputs that are not initializers.
func (c *compiler) graph(g *wire.Graph, outer *scope) (compiled *graph, inputs []*wire.Value) {
	s := &scope{map[string]slot{}, outer, outer.opset, outer.arguments, outer.depth + 1}
	compiled = new(graph)
	c.steps += len(g.Initializers) + len(g.Inputs) + len(g.Outputs)
	for _, t := range g.Initializers {
		c.define(s, value{name: t.Name, tensor: t, initializer: true})
	}
	for _, v := range g.Inputs {
		if _, initialized := s.names[v.Name]; !initialized {
			compiled.in, inputs = append(compiled.in, c.define(s, value{name: v.Name})), append(inputs, v)
		}
	}
	c.block(compiled, g.Nodes, s)
	for _, v := range g.Outputs {
		compiled.out = append(compiled.out, c.lookUp(s, v.Name))
	}
	if slices.Contains(compiled.in, 0) || slices.Contains(compiled.out, 0) {
		c.fail("the model is damaged: an input or an output has no name")
	}
	return compiled, inputs
}

func (c *compiler) block(g *graph, nodes []*wire.Node, s *scope) {
	for _, n := range nodes {
		task.Current().Poll()
		if c.steps += 1 + len(n.Inputs) + len(n.Outputs) + len(n.Attributes); c.steps > maxSteps || s.depth > wire.MaxNesting {
			c.fail("the model has more than %d nodes and edges, or nests more than %d deep", maxSteps, wire.MaxNesting)
			c.steps = maxSteps
			return
		}
		in := make([]slot, len(n.Inputs))
		for i, name := range n.Inputs {
			in[i] = c.lookUp(s, name)
		}
		attributes := c.bind(s, n.Attributes)
		if f := c.functions[[3]string{n.Domain, n.Op, n.Overload}]; f != nil {
			c.inline(g, f, n, in, attributes, s)
		} else {
			c.node(g, n, in, attributes, s)
		}
	}
}

// bind replaces references by the attributes with which the enclosing function was called.
func (c *compiler) bind(s *scope, attributes []*wire.Attribute) (bound []*wire.Attribute) {
	for _, a := range attributes {
		if a.Ref == "" {
			bound = append(bound, a)
			continue
		}
		c.steps += len(s.arguments) / 16
		if i := slices.IndexFunc(s.arguments, func(b *wire.Attribute) bool { return b.Name == a.Ref }); i >= 0 && c.steps < maxSteps {
			renamed := *s.arguments[i]
			renamed.Name = a.Name
			bound = append(bound, &renamed)
		}
	}
	return bound
}

func (c *compiler) inline(g *graph, f *wire.Function, n *wire.Node, in []slot, attributes []*wire.Attribute, caller *scope) {
	s := &scope{map[string]slot{}, nil, cmp.Or(f.Opsets[""], caller.opset), append(attributes, f.Defaults...), caller.depth + 1}
	c.steps += len(f.Inputs) + len(f.Defaults)
	for i, name := range f.Inputs {
		s.names[name] = firstOr(in[min(i, len(in)):], 0)
	}
	c.block(g, f.Nodes, s)
	for i, name := range n.Outputs[:min(len(n.Outputs), len(f.Outputs))] {
		caller.names[name] = c.lookUp(s, f.Outputs[i])
	}
}

func (c *compiler) node(g *graph, from *wire.Node, in []slot, attributes []*wire.Attribute, s *scope) {
	n := &node{op: from.Op, name: cmp.Or(from.Name, firstOr(from.Outputs, "")), opset: s.opset, attributes: attributes, in: in}
	if from.Domain != "" {
		n.op = from.Domain + "." + n.op
	} else if s.opset < minOpset || s.opset > maxOpset {
		c.lacks("opset %d (those from %d to %d are)", s.opset, minOpset, maxOpset)
	}
	if n.op == "Constant" && len(attributes) == 1 && len(from.Outputs) == 1 {
		c.define(s, value{name: from.Outputs[0], tensor: c.constant(attributes[0])})
		return
	}
	if n.op == "Identity" && len(in) == 1 && in[0] != 0 && len(from.Outputs) == 1 && len(attributes) == 0 {
		s.names[from.Outputs[0]] = in[0]
		return
	}
	var known bool
	if n.operator, known = operators()[n.op]; !known || n.op == "Scan" && n.opset < 9 {
		c.lacks("the operator %s", n.op)
	}
	for _, a := range attributes {
		if known {
			c.checkAttribute(n, a)
		}
		if a.Graph != nil {
			if n.graphs == nil {
				n.graphs = map[string]*graph{}
			}
			n.graphs[a.Name], _ = c.graph(a.Graph, s)
		}
	}
	for _, name := range from.Outputs {
		n.out = append(n.out, c.define(s, value{name: name}))
	}
	if known {
		c.checkInt8(n)
	}
	g.nodes, c.nodes = append(g.nodes, n), append(c.nodes, n)
}

func (c *compiler) constant(a *wire.Attribute) *wire.Tensor {
	switch {
	case a.Tensor != nil:
		return a.Tensor
	case a.Name == "value_int" || a.Name == "value_ints":
		return wire.IntTensor(a.Ints, a.Name == "value_int")
	case a.Name == "value_float" || a.Name == "value_floats":
		return wire.FloatTensor(a.Floats, a.Name == "value_float")
	}
	c.lacks("Constant with %s", a.Name)
	return nil
}

// checkAttribute refuses an attribute or a choice that the operator would not heed.
func (c *compiler) checkAttribute(n *node, a *wire.Attribute) {
	for entry := range strings.FieldsSeq(n.heeds) {
		name, choices, _ := strings.Cut(entry, "=")
		if name != a.Name {
			continue
		}
		given := a.Strings
		if choices == "type" {
			t := wire.Type(firstOr(a.Ints, 0))
			if _, ok := dtypeOf(t); !ok && t != 0 && (t != wire.Int8 || n.op != "Cast" && n.op != "QuantizeLinear") {
				c.lacks("%s with the type %v", n.op, t)
			}
			return
		}
		if len(a.Ints) == 1 {
			given = []string{fmt.Sprint(a.Ints[0])}
		}
		for _, choice := range given {
			if choices != "" && !slices.Contains(strings.Split(choices, "|"), choice) {
				c.lacks("%s with %s %q", n.op, name, choice)
			}
		}
		return
	}
	c.lacks("%s with the attribute %s", n.op, a.Name)
}

// read makes the file's tensors.
func (c *compiler) read(path string, m *Model, trained []bool) (err error) {
	p := m.program
	p.fixed = make([]*tensor.Tensor, len(c.values))
	made := map[*wire.Tensor]*tensor.Tensor{} // a function's constants come once for each use
	get := func(name string, from *wire.Tensor) *tensor.Tensor {
		if made[from] == nil && err == nil {
			if made[from], err = readTensor(path, from); err != nil {
				err = fmt.Errorf("the tensor %q: %w", name, err)
			}
		}
		return made[from]
	}
	for _, n := range c.nodes {
		if t := n.attribute("value").Tensor; t != nil && t.Type == wire.Int8 {
			err = errors.New("ConstantOfShape with the type int8 is not supported")
		} else if t != nil {
			n.value = get(n.name, t)
		}
	}
	for _, n := range c.nodes {
		for _, a := range n.attributes {
			a.Tensor, a.Graph = nil, nil // they point into the file's bytes, which can now go
		}
	}
	largest := -1
	for at, v := range c.values {
		if v.tensor == nil {
			continue
		}
		t := get(v.name, v.tensor)
		if t == nil || !t.DType().IsFloat() {
			p.fixed[at] = t
			continue
		}
		s := stored{at, v.name, trained[at], t.DType()}
		for m.Weights[s.name] != nil || m.Constants[s.name] != nil { // subgraphs may repeat a name
			s.name = fmt.Sprintf("%s#%d", s.name, at)
		}
		if p.stored = append(p.stored, s); s.trained {
			m.Weights[s.name] = t
		} else {
			m.Constants[s.name] = t
		}
		if t.Len() > largest {
			p.sample, largest = &s, t.Len()
		}
	}
	for _, t := range made {
		if t != nil && err != nil {
			t.Release()
		} else if t != nil {
			t.Keep()
		}
	}
	return err
}
