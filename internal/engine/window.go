package engine

import "github.com/gradbook/gradbook/devices"

// A window picks elements of a tensor by their row-major positions: it is a View
// with no memory. Slices, indices, flips, diagonals and padding are all windows, so
// two operations, Crop and Paste, carry the gradients of all of them.

// Whole returns the window that covers all of a shape.
func Whole(shape []int) devices.View { return devices.Dense(0, 0, shape...) }

// within applies a window to a dense view.
func within(dense, window *devices.View) devices.View {
	v := *window
	v.Mem, v.DType, v.Offset = dense.Mem, dense.DType, dense.Offset+window.Offset
	return v
}

func dropAxis(v *devices.View, axis int) {
	copy(v.Shape[axis:], v.Shape[axis+1:v.Rank])
	copy(v.Strides[axis:], v.Strides[axis+1:v.Rank])
	v.Rank--
}

// Select narrows v to what index picks from its leading axes, and drops those axes.
func Select(op string, v *devices.View, index []int) {
	if len(index) > v.Rank {
		Fail(op, ErrIndex, "%d indices are too many for shape %v", len(index), Dims(v.Dims()))
	}
	for axis, i := range index {
		size := v.Shape[axis]
		if i < -size || i >= size {
			Fail(op, ErrIndex, "index %d is out of range for axis %d of shape %v", i, axis, Dims(v.Dims()))
		}
		v.Offset += (i + size) % size * v.Strides[axis]
	}
	for range index {
		dropAxis(v, 0)
	}
}

// Crop is the operation that picks the elements under a window.
type Crop struct {
	Window devices.View

	layout devices.View // the same elements in the input's own layout, if narrowed
	narrow bool
}

// Narrow returns the view of t that pick makes. Pick runs twice, on two layouts of
// t's shape, and must take no element twice.
func Narrow[T Handle](name string, t *T, pick func(v devices.View) devices.View) *T {
	return Convert[T](narrow(name, Convert[Tensor](t), pick))
}

func narrow(name string, t *Tensor, pick func(v devices.View) devices.View) *Tensor {
	c := begin(name)
	defer c.end()
	c.given = append(c.given, Of(t))
	c.takeInputs()
	crop := Crop{layout: pick(c.In(0).View), narrow: true}
	if c.tracked || c.local.tracing() != nil {
		crop.Window = pick(Whole(c.In(0).Dims()))
	}
	c.instance = instantiate[Tensor](&crop)
	return c.run()
}

// Shape implements Operation.
func (op *Crop) Shape(c *Call) {
	x := c.In(0)
	if !op.narrow && !x.IsDense() {
		c.Result(x.Dev, x.DType, op.Window.Dims()...)
		return
	}
	y := c.View(x)
	if y.View = op.layout; !op.narrow {
		y.View = within(&x.View, &op.Window)
	}
	if y.Len() == 0 {
		y.Offset = 0 // it may have passed the end of the buffer
	}
}

// Kernel implements Computer.
func (op *Crop) Kernel(c *Call, _ devices.Device) error {
	x := c.Dense(c.In(0))
	c.CopyTo(x.Dev, c.Out(0).View, within(&x.View, &op.Window))
	return nil
}

// GradientKernel implements GradientComputer.
func (op *Crop) GradientKernel(c GradientCall, d devices.Device) error {
	total, fresh := c.Total(0)
	if !fresh {
		return op.AddBack(c.Call, d, total, c.Grad(0), nil)
	}
	c.CopyTo(total.Dev, within(&total.View, &op.Window), c.Grad(0).View)
	return nil
}

// Gradient implements Differentiable.
func (op *Crop) Gradient(b Backward[Tensor]) { b.SetPart(0, &Crop{Window: op.Window}, b.Grad(0), nil) }

// Pick implements Selection.
func (op *Crop) Pick(t, _ *Tensor) *Tensor { return Run("Crop", Crop{Window: op.Window}, t) }

// AddBack implements Selection.
func (op *Crop) AddBack(c *Call, _ devices.Device, total, g, _ *Value) error {
	if part := within(&total.View, &op.Window); part.Len() > 0 {
		c.Map(total.Dev, devices.Add, total.DType, part, part, g.View)
	}
	return nil
}

// Paste is the operation that copies its first input, and fills a window with its second.
type Paste struct{ Window devices.View }

// Pasted returns a copy of t in which value, broadcast, fills a window.
func Pasted[T Handle](name string, t *T, value Operand, window *devices.View) *T {
	return Convert[T](Apply[Tensor](name, Paste{*window}, Of(t), value))
}

// Shape implements Operation.
func (op *Paste) Shape(c *Call) {
	x := c.In(0)
	c.Result(x.Dev, x.DType, x.Dims()...)
}

// Kernel implements Computer.
func (op *Paste) Kernel(c *Call, _ devices.Device) error {
	y := c.Out(0)
	c.CopyTo(y.Dev, y.View, c.In(0).View)
	c.CopyTo(y.Dev, within(&y.View, &op.Window), c.fit(c.In(1), y, &op.Window).View)
	return nil
}

// Gradient implements Differentiable.
func (op *Paste) Gradient(b Backward[Tensor]) {
	g := b.Grad(0)
	if b.Needs(1) {
		b.Set(1, (&Crop{Window: op.Window}).Pick(g, nil))
	}
	switch {
	case !b.Needs(0):
	case b.Recording():
		b.Set(0, Pasted(b.Name(), g, Int(0), &op.Window))
	default: // the pass alone has g, and a copy for each of many small pastes would be quadratic
		Store(b.Name(), g, Int(0), func(devices.View) devices.View { return op.Window })
		b.Set(0, g)
	}
}
