package onnx

import (
	"slices"

	"github.com/gradbook/gradbook/nn/onnx/internal/wire"
	"github.com/gradbook/gradbook/tensor"
)

// A call is what an operator sees of its node and of the frame.
type call struct {
	*node
	*frame
	more []*tensor.Tensor // the results after the first
}

// host returns input i where it lies, or nil if it is left out.
func (c *call) host(i int) *tensor.Tensor {
	if i >= len(c.in) || c.in[i] == 0 {
		return nil
	}
	t := c.values[c.in[i]]
	if t == nil {
		refuse("its input %d could not be computed from the model's constants", i)
	}
	return t
}

func (c *call) has(i int) bool { return i < len(c.in) && c.in[i] != 0 }

// maybe returns input i on the node's device, or nil if it is left out.
func (c *call) maybe(i int) *tensor.Tensor {
	if !c.has(i) {
		return nil
	}
	return c.here(c.host(i))
}

// x returns an input that must be there.
func (c *call) x(i int) *tensor.Tensor {
	if !c.has(i) {
		refuse("its input %d is missing", i)
	}
	return c.maybe(i)
}

// from returns the inputs from i on.
func (c *call) from(i int) (inputs []*tensor.Tensor) {
	for ; i < len(c.in); i++ {
		inputs = append(inputs, c.x(i))
	}
	return inputs
}

// here moves t to the node's device. Shapes, and what is computed from them alone, stay on
// the CPU until they meet a tensor that is elsewhere.
func (c *call) here(t *tensor.Tensor) *tensor.Tensor {
	if c.onCPU {
		return t
	}
	device := "cpu"
	for _, s := range c.in {
		if u := c.values[s]; u != nil && device == "cpu" {
			device = u.Device()
		}
	}
	if t.Device() == device {
		return t
	}
	return t.To(device)
}

// of makes a tensor of Go values on the node's device.
func (c *call) of(v any) *tensor.Tensor { return c.here(tensor.Of(v)) }

// count returns 0 to n-1 along an axis of a tensor of the given rank.
func (c *call) count(n, axis, rank int) *tensor.Tensor {
	return along(c.here(tensor.Arange(n)), axis, rank)
}

func along(v *tensor.Tensor, axis, rank int) *tensor.Tensor {
	shape := slices.Repeat([]int{1}, rank)
	shape[axis] = v.Len()
	return v.Reshape(shape...)
}

// wants reports whether the graph uses output i.
func (c *call) wants(i int) bool { return i < len(c.out) && c.out[i] != 0 }

// results sets the outputs after the first, and returns that.
func (c *call) results(first *tensor.Tensor, more ...*tensor.Tensor) *tensor.Tensor {
	for i, t := range more {
		if c.more = append(c.more, nil); t != nil && c.wants(i+1) {
			c.more[i] = t.Clone().Keep()
		}
	}
	return first
}

var absent wire.Attribute

func (n *node) attribute(name string) *wire.Attribute {
	for _, a := range n.attributes {
		if a.Name == name {
			return a
		}
	}
	return &absent
}

func firstOr[T any](values []T, otherwise T) T {
	if len(values) == 0 {
		return otherwise
	}
	return values[0]
}

func (n *node) int(name string, otherwise int) int { return firstOr(n.attribute(name).Ints, otherwise) }

func (n *node) is(name string) bool { return n.int(name, 0) != 0 }

func (n *node) float(name string, otherwise float64) float64 {
	return firstOr(n.attribute(name).Floats, otherwise)
}

func (n *node) text(name, otherwise string) string {
	return firstOr(n.attribute(name).Strings, otherwise)
}

// each returns an attribute that has a value for each of count axes.
func (n *node) each(name string, count, otherwise int) []int {
	values := n.attribute(name).Ints
	if values == nil {
		return slices.Repeat([]int{otherwise}, count)
	}
	if len(values) != count {
		refuse("%s is %v, and must have %d values", name, values, count)
	}
	return slices.Clone(values)
}

// list returns integers that are input i in later opsets, and an attribute in earlier ones.
func (c *call) list(i int, attribute string) []int {
	if c.has(i) {
		return c.ints(i)
	}
	return slices.Clone(c.attribute(attribute).Ints)
}

// ints reads an input that holds sizes or axes.
func (c *call) ints(i int) []int {
	if !c.has(i) {
		refuse("its input %d is missing", i)
	}
	if c.lists != nil && c.lists[c.in[i]] != nil {
		return slices.Clone(c.lists[c.in[i]])
	}
	t := c.host(i)
	limited(t.Len())
	return t.Ints()
}

// number reads an input that has one element.
func (c *call) number(i int, otherwise float64) float64 {
	if !c.has(i) {
		return otherwise
	}
	return c.host(i).Item()
}

// dtype reads an attribute that names a type. Load has checked it.
func (c *call) dtype(name string, otherwise tensor.DType) tensor.DType {
	if d, ok := dtypeOf(wire.Type(c.int(name, 0))); ok {
		return c.model.converted(d)
	}
	return otherwise
}

// maxTable bounds the tables that operators build on Go's heap, where running out is fatal.
const maxTable = 1 << 26

func limited(n int) int {
	if n < 0 || n > maxTable {
		refuse("it needs a table of %d entries, and the limit is %d", n, maxTable)
	}
	return n
}

// axisOf makes an axis count from the start.
func axisOf(axis, rank int) int {
	if axis < -rank || axis >= rank {
		refuse("axis %d is out of range for %d axes", axis, rank)
	}
	return (axis + rank) % rank
}

// axesOr returns axes that count from the start, or all of them if none is given.
func axesOr(axes []int, rank int) (all []int) {
	for _, axis := range axes {
		all = append(all, axisOf(axis, rank))
	}
	for axis := 0; len(axes) == 0 && axis < rank; axis++ {
		all = append(all, axis)
	}
	return all
}

func product(sizes []int) int {
	n := 1
	for _, size := range sizes {
		n *= size
	}
	return n
}

// matrix joins the axes before an axis, and those from it on.
func matrix(x *tensor.Tensor, axis int) *tensor.Tensor {
	shape := x.Shape()
	if axis < 0 {
		axis += len(shape)
	}
	return x.Reshape(product(shape[:axis]), product(shape[axis:]))
}

// wide gives 16-bit floats room for a computation of several steps.
func wide(x *tensor.Tensor) *tensor.Tensor {
	if x.DType().IsFloat() && x.DType().Size() == 2 {
		return x.As(tensor.Float32)
	}
	return x
}
