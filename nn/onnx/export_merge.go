package onnx

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// A merger makes one graph of the traces. They have the same nodes, and differ in some constants,
// which it replaces by nodes that compute them from the input's shape.
type merger struct {
	*exporter
	traces []*trace // bit i of the index says whether free axis i has its least size plus 1
	least  []int

	out  wire.Graph
	made map[string]string // names, by what they hold
}

const sizeAdvice = "fix the size with onnx.FreeAxes"

func (m *merger) graph() *wire.Graph {
	first := m.traces[0]
	for _, t := range m.traces[1:] {
		if !reflect.DeepEqual(t.nodes, first.nodes) {
			cannot("it runs other operations on an input of shape %v than on one of %v; %s", t.input.Dims(), first.input.Dims(), sizeAdvice)
		}
	}
	m.made = map[string]string{}
	needed := map[string]bool{m.output: true}
	var nodes []*wire.Node
	for _, n := range slices.Backward(first.nodes) {
		if slices.ContainsFunc(n.Outputs, func(name string) bool { return needed[name] }) {
			nodes = append(nodes, n)
			for _, name := range n.Inputs {
				needed[name] = true
			}
		}
	}
	renamed := map[string]string{}
	for i, c := range first.constants {
		if needed[c.name] {
			renamed[c.name] = m.constant(i)
		}
	}
	for _, n := range slices.Backward(nodes) {
		for i, name := range n.Inputs {
			if now, ok := renamed[name]; ok {
				n.Inputs[i] = now
			}
		}
		m.out.Nodes = append(m.out.Nodes, n)
	}
	m.out.Inputs = []*wire.Value{m.signature(m.input, func(t *trace) *engine.Meta { return &t.input })}
	m.out.Outputs = []*wire.Value{m.signature(m.output, func(t *trace) *engine.Meta { return &t.output })}
	return &m.out
}

func (m *merger) signature(name string, of func(*trace) *engine.Meta) *wire.Value {
	v := &wire.Value{Name: name, Type: types[of(m.traces[0]).DType], Shape: []wire.Dim{}}
	for axis, size := range of(m.traces[0]).Dims() {
		always := func(size func(*trace) int) bool {
			return !slices.ContainsFunc(m.traces, func(t *trace) bool { return of(t).Shape[axis] != size(t) })
		}
		d := wire.Dim{Size: -1}
		if always(func(*trace) int { return size }) {
			d.Size = size
		}
		for _, free := range m.free {
			if always(func(t *trace) int { return t.input.Shape[free] }) {
				if d.Name = fmt.Sprint("axis_", free); free == 0 {
					d.Name = "batch"
				}
			}
		}
		v.Shape = append(v.Shape, d)
	}
	return v
}

// constant returns the name of what stands for constant i of the traces.
func (m *merger) constant(i int) string {
	c := m.traces[0].constants[i]
	all := make([]*constant, len(m.traces))
	for corner, t := range m.traces {
		all[corner] = t.constants[i]
	}
	every := func(is func(*constant) bool) bool {
		return !slices.ContainsFunc(all, func(c *constant) bool { return !is(c) })
	}
	if c.tensor == nil {
		return m.sizes(all)
	}
	switch t := c.tensor; {
	case every(func(d *constant) bool { return c.source != 0 && d.source == c.source || identical(t, d.tensor) }):
		var data bytes.Buffer
		data.Grow(t.Len() * t.DType().Size())
		if err := engine.WriteTo("Export", &data, t); err != nil {
			panic(err)
		}
		w := &wire.Tensor{Name: c.weight, Type: types[t.DType()], Shape: t.Shape(), Data: data.Bytes()}
		return m.initializer(w)
	case every(func(d *constant) bool { return d.tensor.Rank() == 0 && d.tensor.Item() == math.Trunc(d.tensor.Item()) }):
		return m.node("Cast", []string{m.scalar(all, (*tensor.Tensor).Int)}, wire.Attr("to", int(types[t.DType()])))
	case every(func(d *constant) bool {
		return d.tensor.DType() == tensor.Int64 && d.tensor.Equal(tensor.Arange(d.tensor.Len()).To(t.Device()))
	}):
		return m.node("Range", []string{m.ints([]int{0}, true), m.scalar(all, (*tensor.Tensor).Len), m.ints([]int{1}, true)})
	}
	cannot("Go code makes a %v%v whose values change with the input's size, or from one call to the next; "+
		"compute it in tensor operations, or %s", c.tensor.DType(), c.tensor.Shape(), sizeAdvice)
	return ""
}

func identical(a, b *tensor.Tensor) (same bool) {
	if a.DType() == b.DType() && slices.Equal(a.Shape(), b.Shape()) {
		tensor.Scope(func() { same = a.Eq(b).Or(a.IsNaN().And(b.IsNaN())).All().Bool() })
	}
	return same
}

func (m *merger) scalar(all []*constant, of func(*tensor.Tensor) int) string {
	var corners [][]int
	for _, c := range all {
		corners = append(corners, []int{of(c.tensor)})
	}
	return m.polynomial(corners, true)
}

// sizes uses ONNX's own ways to leave a size open where it can, so that the graph stays plain.
func (m *merger) sizes(all []*constant) string {
	corners := make([][]int, len(all))
	for i, c := range all {
		if corners[i] = slices.Clone(c.sizes); len(c.sizes) != len(all[0].sizes) {
			cannot("the number of a tensor's axes changes with the input's size; %s", sizeAdvice)
		}
	}
	var varying []int
	for j, size := range all[0].sizes {
		toEnd := !slices.ContainsFunc(all, func(c *constant) bool { return c.limits == nil || c.limits[j] != c.sizes[j] })
		for i := 0; toEnd && i < len(all); i++ {
			corners[i][j] = math.MaxInt64
		}
		if slices.ContainsFunc(all, func(c *constant) bool { return c.sizes[j] != size }) {
			varying = append(varying, j)
		}
	}
	for i := 0; all[0].reshapes && len(varying) == 1 && i < len(all); i++ {
		corners[i][varying[0]] = -1
	}
	return m.polynomial(corners, false)
}

// polynomial returns integers that have the given values at the corners, and are linear in each free size.
func (m *merger) polynomial(corners [][]int, scalar bool) string {
	// This turns the value at each corner into the coefficient of the product of that corner's axes.
	for i, least := range m.least {
		for low := range corners {
			if high := low | 1<<i; high != low {
				for j := range corners[low] {
					corners[high][j] -= corners[low][j]
					corners[low][j] -= least * corners[high][j]
				}
			}
		}
	}
	sum := m.ints(corners[0], scalar)
	for axes, coefficients := range corners {
		if axes == 0 || !slices.ContainsFunc(coefficients, func(c int) bool { return c != 0 }) {
			continue
		}
		term := m.ints(coefficients, scalar)
		for i, axis := range m.free {
			if axes>>i&1 == 1 {
				term = m.node("Mul", []string{term, m.node("Gather", []string{m.node("Shape", []string{m.input}), m.ints([]int{axis}, true)})})
			}
		}
		sum = m.node("Add", []string{sum, term})
	}
	return sum
}

func (m *merger) ints(values []int, scalar bool) string {
	return m.initializer(wire.IntTensor(values, scalar))
}

// once gives a name to what the key describes, and reports whether that is new.
func (m *merger) once(key string) (name string, fresh bool) {
	name, met := m.made[key]
	if !met {
		name = fmt.Sprint("/constant/", len(m.made))
		m.made[key] = name
	}
	return name, !met
}

func (m *merger) initializer(t *wire.Tensor) string {
	fresh := true
	switch t.Name {
	case m.input, m.output:
		t.Name = "/" + t.Name
	case "":
		t.Name, fresh = m.once(fmt.Sprint(t.Type, t.Shape, string(t.Data)))
	}
	if fresh {
		m.out.Initializers = append(m.out.Initializers, t)
	}
	return t.Name
}

func (m *merger) node(op string, inputs []string, attributes ...*wire.Attribute) string {
	name, fresh := m.once(fmt.Sprint(op, inputs, firstOr(attributes, &absent).Ints))
	if fresh {
		m.out.Nodes = append(m.out.Nodes, &wire.Node{Op: op, Inputs: inputs, Outputs: []string{name}, Attributes: attributes})
	}
	return name
}
