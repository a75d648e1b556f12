package tensor

import (
	"bytes"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// checkIndices verifies that index can pick from x.
func checkIndices(c *engine.Call, index, x *engine.Value) {
	switch {
	case index.DType == devices.Bool:
		c.Fail(ErrDType, "the indices must be integers, not bool; Mask selects by a condition")
	case index.DType.IsFloat():
		c.Fail(ErrDType, "the indices must be integers, not %v; convert them with As(tensor.Int64)", index.DType)
	case index.Dev != x.Dev && index.Dev != engine.CPU():
		c.Fail(ErrDevice, "the tensor is on %s and the indices are on %s; move one with To", x.Dev.Name, index.Dev.Name)
	}
}

// Take picks entries along an axis by integer indices. The shape of the indices replaces
// that axis, so table.Take(0, ids) looks up a row for each id.
func (t *Tensor) Take(axis int, indices *Tensor) *Tensor {
	return engine.Run("Take", gathering{Axis: axis, Entries: true}, t, indices)
}

// Gather picks one element along an axis for each of the indices, whose shape the result
// has. For axis 1, result[i][j] = t[i][indices[i][j]].
func (t *Tensor) Gather(axis int, indices *Tensor) *Tensor {
	return engine.Run("Gather", gathering{Axis: axis}, t, indices)
}

type gathering struct {
	Axis    int
	Entries bool // whether an index picks all that lies at it along the axis, as in Take
}

func (op *gathering) Shape(c *engine.Call) {
	x, index := c.In(0), c.In(1)
	op.Axis = realAxis(c.Name, op.Axis, x.Dims())
	if checkIndices(c, index, x); !op.Entries {
		checkIndexShape(c, index, x, op.Axis)
		c.Result(x.Dev, x.DType, index.Dims()...)
		return
	}
	var room [devices.MaxRank]int
	c.Result(x.Dev, x.DType, append(append(append(room[:0], x.Shape[:op.Axis]...), index.Dims()...), x.Shape[op.Axis+1:x.Rank]...)...)
}

// layout returns y, which has the result's shape, and the indices, as the device takes them.
// For entries, that is a flat list of indices, stretched over the other axes of x.
func (op *gathering) layout(c *engine.Call, x engine.Meta, y, indices *engine.Value) (picked, index devices.View) {
	moved := c.Move(indices, x.Dev)
	if !op.Entries {
		return y.View, moved.View
	}
	index = c.Dense(moved).View
	x.Shape[op.Axis] = index.Len()
	index.Rank, index.Shape, index.Strides = x.Rank, x.Shape, [devices.MaxRank]int{}
	index.Strides[op.Axis] = 1
	if picked = y.View; !restride(&picked, x.Dims()) {
		picked = devices.Dense(c.Copy(y, y.DType).Mem, y.DType, x.Dims()...)
	}
	return picked, index
}

func (op *gathering) Kernel(c *engine.Call, d devices.Device) error {
	dst, index := op.layout(c, c.In(0).Meta(), c.Out(0), c.In(1))
	return d.Gather(dst, c.In(0).View, index, op.Axis)
}

func (*gathering) Save(c *engine.Call) { c.Save(c.In(1)) }

func (op *gathering) GradientKernel(c engine.GradientCall, d devices.Device) error {
	total, _ := c.Total(0)
	return op.AddBack(c.Call, d, total, c.Grad(0), c.In(1))
}

func (op *gathering) Gradient(b backward) {
	b.SetPart(0, &gathering{op.Axis, op.Entries}, b.Grad(0), b.In(1))
}

func (op *gathering) Pick(t, indices *engine.Tensor) *engine.Tensor {
	return (*engine.Tensor)(engine.Run("Gather", *op, (*Tensor)(t), (*Tensor)(indices)))
}

func (op *gathering) AddBack(c *engine.Call, d devices.Device, total, g, indices *engine.Value) error {
	src, index := op.layout(c, total.Meta(), g, indices)
	return d.Scatter(total.View, src, index, op.Axis, true)
}

func checkIndexShape(c *engine.Call, index, x *engine.Value, axis int) {
	ok := index.Rank == x.Rank
	for i, size := range index.Dims() {
		ok = ok && (i == axis || size <= x.Shape[i])
	}
	if !ok {
		c.Fail(ErrShape, "indices of shape %v do not fit shape %v along axis %d: they need as many axes, and no greater sizes on the others",
			engine.Dims(index.Dims()), engine.Dims(x.Dims()), axis)
	}
}

// Scatter returns t with v stored at the places that [Tensor.Gather] would read. For axis 1,
// result[i][indices[i][j]] = v[i][j]. The number or tensor v broadcasts to the indices.
// Of several stores to one place, the last stands.
func (t *Tensor) Scatter(axis int, indices *Tensor, v any) *Tensor {
	return t.scatter("Scatter", axis, indices, operand("Scatter", v), false)
}

// ScatterAdd is like Scatter, but adds v to what is there.
func (t *Tensor) ScatterAdd(axis int, indices *Tensor, v any) *Tensor {
	return t.scatter("ScatterAdd", axis, indices, operand("ScatterAdd", v), true)
}

func (t *Tensor) scatter(name string, axis int, indices *Tensor, v engine.Operand, add bool) *Tensor {
	values := (*Tensor)(v.Tensor())
	if _, ok := v.Number(); ok {
		m := t.meta(name)
		values = engine.Fill[Tensor](name, m.Dev, m.DType, v, nil)
		defer values.Release()
	}
	return engine.Run(name, scattering{axis, add}, t, indices, values)
}

type scattering struct {
	Axis int
	Add  bool
}

func (op *scattering) Shape(c *engine.Call) {
	x, index, values := c.In(0), c.In(1), c.In(2)
	op.Axis = realAxis(c.Name, op.Axis, x.Dims())
	checkIndices(c, index, x)
	checkIndexShape(c, index, x, op.Axis)
	if !engine.Broadcasts(values.Dims(), index.Dims()) {
		c.Fail(ErrShape, "cannot broadcast values of shape %v to indices of shape %v", engine.Dims(values.Dims()), engine.Dims(index.Dims()))
	}
	c.Result(c.Device(x, values), x.DType, x.Dims()...)
}

func (op *scattering) Kernel(c *engine.Call, d devices.Device) error {
	x, y := c.In(0), c.Out(0)
	index, src := c.Move(c.In(1), y.Dev), c.As(c.Move(c.In(2), y.Dev), x.DType).View
	stretch(&src, index.Dims())
	c.CopyTo(y.Dev, y.View, x.View)
	return d.Scatter(y.View, src, index.View, op.Axis, op.Add)
}

func (*scattering) Save(c *engine.Call) { c.Save(c.In(1)) }

func (op *scattering) Gradient(b backward) {
	g, index := b.Grad(0), b.In(1)
	if op.Add {
		b.Set(0, g)
	} else if b.Needs(0) {
		b.Set(0, g.Scatter(op.Axis, index, 0))
	}
	if b.Needs(2) {
		b.Set(2, g.Gather(op.Axis, index))
	}
}

// OneHot turns integer labels into Float32 rows of the given length, each with a single 1.
func (t *Tensor) OneHot(classes int) *Tensor {
	const name = "OneHot"
	m := t.meta(name)
	shape := append(engine.Dims(m.Dims()), classes)
	return Scoped(func() *Tensor {
		zeros := engine.Fill[Tensor](name, m.Dev, devices.Float32, engine.Int(0), shape)
		return zeros.scatter(name, -1, t.noNegatives(name, classes).unsqueeze(name, -1), engine.Int(1), false)
	})
}

// noNegatives keeps labels from counting from the end: it moves the negative ones out of
// range, where the device finds them with no wait. On the CPU it can name the label.
func (t *Tensor) noNegatives(op string, size int) *Tensor {
	switch m := t.meta(op); {
	case m.DType != devices.Int32 && m.DType != devices.Int64 || m.Len() == 0:
		return t
	case m.Dev.Queued:
		return Where(t.Lt(0), size, t)
	}
	if least := t.Min().Int(); least < 0 {
		engine.Fail(op, ErrIndex, "label %d is out of range for %d classes", least, size)
	}
	return t
}

// BinCount returns how often each of the labels 0 to classes-1 occurs in t, as Int64.
func (t *Tensor) BinCount(classes int) *Tensor {
	const name = "BinCount"
	d := t.meta(name).Dev
	return Scoped(func() *Tensor {
		zeros := engine.Fill[Tensor](name, d, devices.Int64, engine.Int(0), []int{classes})
		return zeros.scatter(name, 0, t.noNegatives(name, classes).Flatten(), engine.Int(1), true)
	})
}

// Mask returns the entries of t where a Bool mask is true, like t[mask] in PyTorch. The
// mask has the shape of t's leading axes, which become one. It waits for the device.
func (t *Tensor) Mask(mask *Tensor) *Tensor {
	const name = "Mask"
	m, by := t.meta(name), mask.meta(name)
	if by.DType != devices.Bool {
		engine.Fail(name, ErrDType, "the mask must be bool, not %v; Take selects by indices", by.DType)
	}
	if by.Rank > m.Rank || !slices.Equal(by.Dims(), m.Shape[:by.Rank]) {
		engine.Fail(name, ErrShape, "a mask of shape %v does not match the leading axes of %v", engine.Dims(by.Dims()), engine.Dims(m.Dims()))
	}
	return Scoped(func() *Tensor {
		rows := t.reshape(name, append([]int{by.Len()}, m.Shape[by.Rank:m.Rank]...))
		return rows.Take(0, mask.Flatten().nonZero(name, m.Dev).Flatten())
	})
}

// NonZero returns the indices of the elements that are not zero, as Int64 with a row for
// each and a column for each axis of t. It waits for the device.
func (t *Tensor) NonZero() *Tensor { return t.nonZero("NonZero", t.meta("NonZero").Dev) }

func (t *Tensor) nonZero(name string, d *engine.Device) *Tensor {
	var flags []byte
	var dense devices.View
	engine.Inspect(name, t, func(c *engine.Call, v *engine.Value) {
		v = c.Dense(c.As(v, devices.Bool))
		flags, dense = make([]byte, v.Len()), engine.Whole(v.Dims())
		c.Read(flags, v, 0)
	})
	next := 0
	return generate(name, d, devices.Int64, []int{bytes.Count(flags, []byte{1}), dense.Rank}, func(dst []int64, _ int) {
		places := dst[:len(dst)/dense.Rank]
		next = findFlags(places, flags, next)
		for k := len(places) - 1; k >= 0 && dense.Rank > 1; k-- {
			place := places[k]
			for axis := dense.Rank - 1; axis > 0; axis-- {
				size := int64(dense.Shape[axis])
				dst[k*dense.Rank+axis], place = place%size, place/size
			}
			dst[k*dense.Rank] = place
		}
	})
}

// findFlags fills places with those of the flags that are 1, from one on, and returns where it stopped.
func findFlags(places []int64, flags []byte, from int) int {
	for k := 0; k < len(places); from++ { // with no branch that the flags would mispredict
		places[k] = int64(from)
		k += int(flags[from])
	}
	return from
}
