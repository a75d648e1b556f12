package tensor

import (
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Reshape returns the same elements, in row-major order, with another shape. One size
// may be -1, for whatever fits. It copies only if t's layout allows no view.
func (t *Tensor) Reshape(shape ...int) *Tensor { return t.reshape("Reshape", shape) }

func (t *Tensor) reshape(name string, shape []int) *Tensor {
	return engine.Run(name, reshaping{engine.PerAxisOf(name, shape)}, t)
}

// A reshaping is a view where strides can express it, and otherwise a copy.
type reshaping struct{ To engine.PerAxis }

func (op *reshaping) Shape(c *engine.Call) {
	x, to := c.In(0), op.To
	sizes := to.List()
	free := slices.Index(sizes, -1)
	if free >= 0 {
		if sizes[free] = 1; slices.Contains(sizes, -1) {
			c.Fail(ErrShape, "shape %v has more than one -1", engine.Dims(op.To.List()))
		}
	}
	n := engine.Elements(c.Name, sizes)
	if free >= 0 && n > 0 {
		sizes[free] = x.Len() / n
		n *= sizes[free]
	} else if free >= 0 {
		n = -1
	}
	if n != x.Len() {
		c.Fail(ErrShape, "cannot reshape %v, which has %d elements, to %v", engine.Dims(x.Dims()), x.Len(), engine.Dims(op.To.List()))
	}
	if layout := x.View; restride(&layout, sizes) {
		c.View(x).View = layout
	} else {
		c.Result(x.Dev, x.DType, sizes...)
	}
}

func (*reshaping) Kernel(c *engine.Call, _ devices.Device) error {
	x := c.In(0)
	c.CopyTo(x.Dev, devices.Dense(c.Out(0).Mem, x.DType, x.Dims()...), x.View)
	return nil
}

func (*reshaping) Gradient(b backward) { b.Set(0, b.Grad(0).Reshape(b.Input(0).Dims()...)) }

// restride gives v another shape of as many elements, if strides can express it.
func restride(v *devices.View, shape []int) bool {
	out := devices.Dense(v.Mem, v.DType, shape...)
	out.Offset = v.Offset
	if !v.IsDense() {
		// Each new axis must lie within one run of old axes that step evenly.
		var runs devices.Loop
		for axis, size := range v.Dims() {
			runs.Push(size, [4]int{v.Strides[axis]})
		}
		run, left, stride := runs.Rank, 1, 1
		for axis := len(shape) - 1; axis >= 0; axis-- {
			if left == 1 && shape[axis] > 1 {
				run--
				left, stride = runs.Shape[run], runs.Strides[run][0]
			}
			if left%shape[axis] != 0 {
				return false
			}
			out.Strides[axis] = stride
			left, stride = left/shape[axis], stride*shape[axis]
		}
	}
	*v = out
	return true
}

// Flatten joins axes into one: all of them, those from one axis on, as in Flatten(1),
// or those from one axis to another, both included.
func (t *Tensor) Flatten(axes ...int) *Tensor {
	const name = "Flatten"
	m, span := t.meta(name), [2]int{0, -1}
	if copy(span[:], axes) < len(axes) {
		engine.Fail(name, ErrArgument, "got %d axes; give the first and the last at most", len(axes))
	}
	first, last := engine.Axis(name, span[0], m.Dims()), engine.Axis(name, span[1], m.Dims())
	if first > last {
		engine.Fail(name, ErrShape, "axis %d comes after axis %d in shape %v", span[0], span[1], engine.Dims(m.Dims()))
	}
	if m.Rank == 0 {
		return t.reshape(name, []int{1})
	}
	return t.reshape(name, slices.Replace(m.Dims(), first, last+1, engine.Elements(name, m.Shape[first:last+1])))
}

// Squeeze drops an axis of size 1. As in PyTorch, an axis of another size stays.
func (t *Tensor) Squeeze(axis int) *Tensor {
	m := t.meta("Squeeze")
	shape := m.Dims()
	if axis = engine.Axis("Squeeze", axis, shape); m.Rank > 0 && shape[axis] == 1 {
		shape = slices.Delete(shape, axis, axis+1)
	}
	return t.reshape("Squeeze", shape)
}

// Unsqueeze inserts an axis of size 1, which has the given position in the result.
func (t *Tensor) Unsqueeze(axis int) *Tensor { return t.unsqueeze("Unsqueeze", axis) }

func (t *Tensor) unsqueeze(name string, axis int) *Tensor {
	m := t.meta(name)
	if axis < -m.Rank-1 || axis > m.Rank {
		engine.Fail(name, ErrShape, "a new axis cannot go at %d in shape %v", axis, engine.Dims(m.Dims()))
	}
	return t.reshape(name, slices.Insert(m.Dims(), (axis+m.Rank+1)%(m.Rank+1), 1))
}

// Permute reorders the axes: axis i of the result is axis axes[i] of t.
func (t *Tensor) Permute(axes ...int) *Tensor { return t.permute("Permute", axes) }

func (t *Tensor) permute(name string, axes []int) *Tensor {
	return engine.Run(name, permutation{engine.PerAxisOf(name, axes)}, t)
}

type permutation struct{ Axes engine.PerAxis }

func (op *permutation) Shape(c *engine.Call) {
	x, given, axes, seen := c.In(0), op.Axes, op.Axes.List(), 0
	y := c.View(x)
	for i, axis := range axes[:min(len(axes), x.Rank)] {
		axis = engine.Axis(c.Name, axis, x.Dims())
		axes[i], seen = axis, seen|1<<axis
		y.Shape[i], y.Strides[i] = x.Shape[axis], x.Strides[axis]
	}
	if len(axes) != x.Rank || seen != 1<<x.Rank-1 {
		c.Fail(ErrShape, "%v does not name each axis of shape %v once", engine.Dims(given.List()), engine.Dims(x.Dims()))
	}
}

func (op *permutation) Gradient(b backward) { b.Set(0, b.Grad(0).unpermute(op.Axes.List())) }

func (t *Tensor) unpermute(axes []int) *Tensor {
	var back [devices.MaxRank]int
	for i, axis := range axes {
		back[axis] = i
	}
	return t.Permute(back[:len(axes)]...)
}

var inOrder = [devices.MaxRank]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}

// Transpose exchanges two axes.
func (t *Tensor) Transpose(a, b int) *Tensor {
	const name = "Transpose"
	m, axes := t.meta(name), inOrder
	a, b = engine.Axis(name, a, m.Dims()), engine.Axis(name, b, m.Dims())
	axes[a], axes[b] = b, a
	return t.permute(name, axes[:m.Rank])
}

// T exchanges the last two axes, so it transposes a matrix or each of a batch of them.
// A vector or a scalar stays as it is.
func (t *Tensor) T() *Tensor {
	rank, axes := t.meta("T").Rank, inOrder
	if rank >= 2 {
		axes[rank-2], axes[rank-1] = rank-1, rank-2
	}
	return t.permute("T", axes[:rank])
}

// MoveAxis moves one axis to another position, and keeps the order of the rest.
func (t *Tensor) MoveAxis(from, to int) *Tensor {
	const name = "MoveAxis"
	m, axes := t.meta(name), inOrder
	from, to = engine.Axis(name, from, m.Dims()), engine.Axis(name, to, m.Dims())
	return t.permute(name, slices.Insert(slices.Delete(axes[:], from, from+1), to, from)[:m.Rank])
}

// BroadcastTo stretches t to a shape without copying. A size of -1 keeps t's own.
func (t *Tensor) BroadcastTo(shape ...int) *Tensor {
	const name = "BroadcastTo"
	return engine.Run(name, broadcasting{engine.PerAxisOf(name, shape)}, t)
}

type broadcasting struct{ To engine.PerAxis }

func (op *broadcasting) Shape(c *engine.Call) {
	x, to := c.In(0), op.To
	sizes := to.List()
	for axis, size := range sizes {
		if own := axis + x.Rank - len(sizes); size == -1 && own >= 0 {
			sizes[axis] = x.Shape[own]
		}
	}
	engine.Elements(c.Name, sizes)
	if !engine.Broadcasts(x.Dims(), sizes) {
		c.Fail(ErrShape, "cannot broadcast %v to %v", engine.Dims(x.Dims()), engine.Dims(op.To.List()))
	}
	stretch(&c.View(x).View, sizes)
}

func (*broadcasting) Gradient(b backward) { b.Set(0, b.Grad(0)) }

// stretch broadcasts v to a shape that it fits.
func stretch(v *devices.View, shape []int) {
	old := *v
	v.Rank = copy(v.Shape[:], shape)
	for axis := range shape {
		v.Strides[axis] = old.StrideAlong(axis, v.Rank)
	}
}
