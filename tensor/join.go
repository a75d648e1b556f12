package tensor

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Concat joins tensors along an axis. Their other axes must agree, and their dtypes
// are promoted.
func Concat(axis int, ts ...*Tensor) *Tensor { return engine.Run("Concat", joining{Axis: axis}, ts...) }

// Stack joins tensors of one shape along a new axis.
func Stack(axis int, ts ...*Tensor) *Tensor {
	return engine.Run("Stack", joining{Axis: axis, NewAxis: true}, ts...)
}

type joining struct {
	Axis    int
	NewAxis bool

	sizes []int // of the parts along the axis
}

func (op *joining) Shape(c *engine.Call) {
	parts := c.Inputs()
	if len(parts) == 0 {
		c.Fail(ErrArgument, "there are no tensors to join")
	}
	first := engine.Dims(parts[0].Dims())
	shape, dtype, axis := slices.Clone(first), parts[0].DType, op.Axis
	if !op.NewAxis {
		axis = realAxis(c.Name, axis, shape)
		shape[axis], op.sizes = 0, make([]int, len(parts))
	} else if axis < -len(first)-1 || axis > len(first) {
		c.Fail(ErrShape, "a new axis cannot go at %d in shape %v", axis, first)
	} else {
		axis = (axis + len(first) + 1) % (len(first) + 1)
		shape = slices.Insert(shape, axis, len(parts))
	}
	for i, p := range parts {
		dtype = devices.Promote(dtype, p.DType)
		if !op.NewAxis && p.Rank == len(first) {
			shape[axis] += p.Shape[axis]
			first[axis], op.sizes[i] = p.Shape[axis], p.Shape[axis]
			engine.Elements(c.Name, shape)
		}
		if !slices.Equal(p.Dims(), first) {
			c.Fail(ErrShape, "cannot join tensor 0, of shape %v, and tensor %d, of shape %v, along axis %d", engine.Dims(parts[0].Dims()), i, engine.Dims(p.Dims()), axis)
		}
	}
	op.Axis = axis
	c.Result(c.Device(parts...), dtype, shape...)
}

func (op *joining) Kernel(c *engine.Call, _ devices.Device) error {
	out := c.Out(0)
	place := out.View
	for _, p := range c.Inputs() {
		src := c.Move(p, out.Dev).View
		if op.NewAxis {
			m := p.Meta()
			restride(&src, slices.Insert(m.Dims(), op.Axis, 1))
		}
		place.Shape[op.Axis] = src.Shape[op.Axis]
		c.CopyTo(out.Dev, place, src)
		place.Offset += src.Shape[op.Axis] * place.Strides[op.Axis]
	}
	return nil
}

func (op *joining) Gradient(b backward) {
	lo := 0
	for i := range b.Inputs() {
		if op.NewAxis {
			if b.Needs(i) {
				b.Set(i, b.Grad(0).Select(op.Axis, i))
			}
		} else if lo += op.sizes[i]; b.Needs(i) {
			b.Set(i, b.Grad(0).Slice(op.Axis, lo-op.sizes[i], lo))
		}
	}
}

// Pad adds elements equal to value before and after an axis. Chain calls for more axes.
func (t *Tensor) Pad(axis, before, after int, value float64) *Tensor {
	const name = "Pad"
	m := t.meta(name)
	axis = t.paddedAxis(name, axis, before, after)
	own := m.Shape[axis]
	m.Shape[axis] += before + after
	engine.Elements(name, m.Dims())
	window := engine.Whole(m.Dims())
	window.Offset, window.Shape[axis] = before*window.Strides[axis], own
	return Scoped(func() *Tensor {
		fill := engine.Fill[Tensor](name, m.Dev, m.DType, engine.Float(value), nil)
		return engine.Pasted(name, fill.BroadcastTo(m.Dims()...), t.operand(), &window)
	})
}

// PadEdge is like Pad, but repeats the first and the last element.
func (t *Tensor) PadEdge(axis, before, after int) *Tensor {
	axis = t.paddedAxis("PadEdge", axis, before, after)
	size := t.Dim(axis)
	if size == 0 {
		engine.Fail("PadEdge", ErrShape, "axis %d of shape %v has no edge to repeat", axis, t.Shape())
	}
	return Scoped(func() *Tensor {
		return t.Take(axis, t.indices("PadEdge", before+size+after).Sub(before).Clamp(0, size-1))
	})
}

// PadReflect is like Pad, but mirrors t about its first and its last element.
func (t *Tensor) PadReflect(axis, before, after int) *Tensor {
	axis = t.paddedAxis("PadReflect", axis, before, after)
	size := t.Dim(axis)
	if max(before, after) >= size {
		engine.Fail("PadReflect", ErrShape, "axis %d of shape %v is too short to mirror %d elements", axis, t.Shape(), max(before, after))
	}
	return Scoped(func() *Tensor {
		return Concat(axis, t.Slice(axis, 1, before+1).Flip(axis), t, t.Slice(axis, size-1-after, size-1).Flip(axis))
	})
}

func (t *Tensor) paddedAxis(op string, axis, before, after int) int {
	m := t.meta(op)
	if min(before, after) < 0 {
		engine.Fail(op, ErrArgument, "cannot pad shape %v by %d and %d; Slice shortens an axis", engine.Dims(m.Dims()), before, after)
	}
	engine.Elements(op, []int{max(before, after)})
	return realAxis(op, axis, m.Dims())
}

// indices returns Arange(n) on t's device.
func (t *Tensor) indices(op string, n int) *Tensor { return arange(op, t.meta(op).Dev, n) }

// Tile repeats all of t along each axis. The counts belong to the last axes, and those
// beyond t's rank add axes in front.
func (t *Tensor) Tile(counts ...int) *Tensor {
	engine.Elements("Tile", counts)
	t.meta("Tile")
	return Scoped(func() *Tensor {
		x := t.Clone()
		for x.Rank() < len(counts) {
			x = x.Unsqueeze(0)
		}
		for i, n := range counts {
			x = x.repeat("Tile", x.Rank()-len(counts)+i, n, 0)
		}
		return x
	})
}

// Repeat repeats each element n times along an axis, like NumPy's repeat and PyTorch's
// repeat_interleave.
func (t *Tensor) Repeat(axis, n int) *Tensor {
	m := t.meta("Repeat")
	axis = realAxis("Repeat", axis, m.Dims())
	if n < 0 {
		engine.Fail("Repeat", ErrArgument, "cannot repeat shape %v %d times", engine.Dims(m.Dims()), n)
	}
	return Scoped(func() *Tensor { return t.repeat("Repeat", axis, n, 1) })
}

// repeat lays n copies along a new axis, before or after the given one, and joins the two.
func (t *Tensor) repeat(name string, axis, n, side int) *Tensor {
	shape := t.Shape()
	outer, size, inner := engine.Elements(name, shape[:axis]), shape[axis], engine.Elements(name, shape[axis+1:])
	narrow, wide := []int{outer, size, size, inner}, []int{outer, size, size, inner}
	narrow[1+side], wide[1+side] = 1, n
	engine.Elements(name, wide)
	shape[axis] *= n
	return t.reshape(name, narrow).BroadcastTo(wide...).reshape(name, shape)
}

// Roll moves the elements shift places along an axis. Those that pass the end come back
// at the start.
func (t *Tensor) Roll(axis, shift int) *Tensor {
	m := t.meta("Roll")
	size := max(m.Shape[realAxis("Roll", axis, m.Dims())], 1)
	cut := (size - shift%size) % size
	return Scoped(func() *Tensor { return Concat(axis, t.Slice(axis, cut, End), t.Slice(axis, 0, cut)) })
}

// Tril returns t with zeros above a diagonal of its last two axes. Offset 0 is the main
// one, and a positive offset lies above it.
func (t *Tensor) Tril(offset int) *Tensor { return engine.Run("Tril", triangle{Offset: offset}, t) }

// Triu returns t with zeros below a diagonal of its last two axes.
func (t *Tensor) Triu(offset int) *Tensor {
	return engine.Run("Triu", triangle{Offset: offset, Upper: true}, t)
}

type triangle struct {
	Offset int
	Upper  bool

	name string
}

func (op *triangle) Shape(c *engine.Call) {
	x := c.In(0)
	needMatrix(c.Name, x.Dims())
	op.name, op.Offset = c.Name, min(max(op.Offset, -x.Shape[x.Rank-2]), x.Shape[x.Rank-1])
	c.Result(x.Dev, x.DType, x.Dims()...)
}

func (op *triangle) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.Triangler)
	if !ok {
		return devices.ErrDeclined
	}
	return k.Triangle(c.Out(0).View, c.In(0).View, op.Offset, op.Upper)
}

func (op *triangle) Composed(in []*Tensor) []*Tensor {
	t, keep := in[0], devices.Le
	if op.Upper {
		keep = devices.Ge
	}
	rows, columns := t.Dim(-2), t.Dim(-1)
	column, edge := t.indices(op.name, columns), t.indices(op.name, rows).Add(op.Offset).Unsqueeze(1)
	if rows*columns > 1024 && rows+columns < 1<<24 { // floats hold them exactly, and are faster to compare
		column, edge = column.As(Float32), edge.As(Float32)
	}
	return []*Tensor{Where(column.binary(keep, edge), t, false)}
}

func (op *triangle) Gradient(b backward) { b.Set(0, engine.Run(op.name, *op, b.Grad(0))) }

// Diag returns square matrices that have t's last axis on their diagonal, and are zero
// elsewhere. [Tensor.Diagonal] undoes it.
func (t *Tensor) Diag() *Tensor {
	const name = "Diag"
	m := t.meta(name)
	shape := append(engine.Dims(m.Dims()), m.Shape[realAxis(name, -1, m.Dims())])
	engine.Elements(name, shape)
	window := diagonal(engine.Whole(shape), 0, m.Rank-1, m.Rank)
	m.Rank = copy(m.Shape[:], shape)
	return Scoped(func() *Tensor { return engine.Pasted(name, engine.Spread[Tensor](name, &m, 0), t.operand(), &window) })
}
