package tensor

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// Sort puts the elements along an axis in rising order, and also returns the Int64 index
// that each came from. Equal elements keep their order, and NaN counts as the greatest.
func (t *Tensor) Sort(axis int) (values, indices *Tensor) { return t.sort("Sort", axis, false) }

// SortDescending is like Sort, in falling order.
func (t *Tensor) SortDescending(axis int) (values, indices *Tensor) {
	return t.sort("SortDescending", axis, true)
}

// ArgSort returns only the indices of Sort.
func (t *Tensor) ArgSort(axis int) *Tensor {
	values, indices := t.sort("ArgSort", axis, false)
	values.Release()
	return indices
}

func (t *Tensor) sort(name string, axis int, descending bool) (values, indices *Tensor) {
	results := engine.RunAll(name, sorting{axis, descending}, t)
	return results[0], results[1]
}

type sorting struct {
	Axis       int
	Descending bool
}

func (op *sorting) Shape(c *engine.Call) {
	x := c.In(0)
	op.Axis = engine.Axis(c.Name, op.Axis, x.Dims())
	c.Result(x.Dev, x.DType, x.Dims()...)
	c.Result(x.Dev, devices.Int64, x.Dims()...)
}

func (op *sorting) Kernel(c *engine.Call, d devices.Device) error {
	return d.Sort(withAxis(c.Out(0).View), withAxis(c.Out(1).View), withAxis(c.In(0).View), op.Axis, op.Descending)
}

func (*sorting) Save(c *engine.Call) { c.Save(c.Out(1)) }

func (op *sorting) Gradient(b backward) {
	g := b.Grad(0)
	if b.Input(0).Rank > 0 {
		g = engine.Spread[Tensor]("Zeros", b.Input(0), 0).ScatterAdd(op.Axis, b.Out(1), g)
	}
	b.Set(0, g)
}

// TopK returns the k greatest elements along an axis, in falling order, and their indices.
func (t *Tensor) TopK(axis, k int) (values, indices *Tensor) {
	const name = "TopK"
	m := t.meta(name)
	if axis = engine.Axis(name, axis, m.Dims()); m.Rank == 0 && k == 1 {
		return t.sort(name, axis, true)
	}
	if k < 0 || m.Rank == 0 || k > m.Shape[axis] {
		engine.Fail(name, ErrIndex, "cannot take %d elements along axis %d of shape %v", k, axis, engine.Dims(m.Dims()))
	}
	s := engine.Open()
	defer s.Close()
	indices = engine.Run(name, selecting{axis, k}, t.Detach())
	return engine.Pass(s, t.Gather(axis, indices)), engine.Pass(s, indices)
}

// A selecting gives the indices of TopK.
type selecting struct{ Axis, K int }

func (op *selecting) Shape(c *engine.Call) {
	m := c.In(0).Meta()
	m.Shape[op.Axis] = op.K
	c.Result(m.Dev, devices.Int64, m.Dims()...)
}

func (op *selecting) Kernel(c *engine.Call, d devices.Device) error {
	k, ok := d.(devices.TopKer)
	if !ok {
		return devices.ErrDeclined
	}
	return k.TopK(c.Out(0).View, c.In(0).View, op.Axis)
}

func (op *selecting) Composed(in []*Tensor) []*Tensor {
	_, order := in[0].sort("TopK", op.Axis, true)
	return []*Tensor{order.Slice(op.Axis, 0, op.K).Copy()}
}

// Unique returns the distinct elements of t, in rising order. It waits for the device.
func (t *Tensor) Unique() *Tensor {
	t.meta("Unique")
	return Scoped(func() *Tensor {
		sorted, _ := t.Detach().Flatten().Sort(0)
		if sorted.Len() == 0 {
			return sorted
		}
		return sorted.Mask(sorted.Slice(0, 1, End).Ne(sorted.Slice(0, 0, -1)).Pad(0, 1, 0, 1))
	})
}
