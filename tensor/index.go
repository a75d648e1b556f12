package tensor

import (
	"encoding/binary"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// indexFor takes an operand of indices, and brings it to the device of x.
func indexFor(op *engine.Op, indices *Tensor, x *engine.Value) *engine.Value {
	v := op.Const(indices.core())
	switch {
	case v.DType == devices.Bool:
		op.Fail(ErrDType, "the indices must be integers, not bool; Mask selects by a condition")
	case v.DType.IsFloat():
		op.Fail(ErrDType, "the indices must be integers, not %v; convert them with As(tensor.Int64)", v.DType)
	case v.Dev != x.Dev && v.Dev != engine.CPU():
		op.Fail(ErrDevice, "the tensor is on %s and the indices are on %s; move one with To", x.Dev.Name, v.Dev.Name)
	}
	return op.Move(v, x.Dev)
}

// Take picks entries along an axis by integer indices. The shape of the indices replaces
// that axis, so table.Take(0, ids) looks up a row for each id.
func (t *Tensor) Take(axis int, indices *Tensor) *Tensor {
	op := engine.Begin("Take")
	defer op.End()
	x := op.In(t.core())
	axis = realAxis(op.Name, axis, x.Dims())
	index := op.Dense(indexFor(op, indices, x))
	var room [devices.MaxRank]int
	shape := append(append(append(room[:0], x.Shape[:axis]...), index.Dims()...), x.Shape[axis+1:x.Rank]...)
	y := op.New(x.Dev, x.DType, shape...)

	// The device sees a flat list of indices, stretched over the other axes.
	flat := x.Meta()
	flat.Shape[axis] = index.Len()
	index.Rank, index.Shape, index.Strides = flat.Rank, flat.Shape, [devices.MaxRank]int{}
	index.Strides[axis] = 1
	op.Check(x.Dev.Backend.Gather(devices.Dense(y.Mem, y.DType, flat.Dims()...), x.View, index.View, axis))
	op.ShareRule("Gather")
	op.SaveInts(axis)
	op.Save(index)
	return wrap(op.Return(y))
}

// Gather picks one element along an axis for each of the indices, whose shape the result
// has. For axis 1, result[i][j] = t[i][indices[i][j]].
func (t *Tensor) Gather(axis int, indices *Tensor) *Tensor {
	op := engine.Begin("Gather")
	defer op.End()
	x := op.In(t.core())
	axis = realAxis(op.Name, axis, x.Dims())
	index := indexFor(op, indices, x)
	checkIndexShape(op, index, x, axis)
	y := op.New(x.Dev, x.DType, index.Dims()...)
	op.Check(x.Dev.Backend.Gather(y.View, x.View, index.View, axis))
	op.SaveInts(axis)
	op.Save(index)
	return wrap(op.Return(y))
}

func checkIndexShape(op *engine.Op, index, x *engine.Value, axis int) {
	ok := index.Rank == x.Rank
	for i, size := range index.Dims() {
		ok = ok && (i == axis || size <= x.Shape[i])
	}
	if !ok {
		op.Fail(ErrShape, "indices of shape %v do not fit shape %v along axis %d: they need as many axes, and no greater sizes on the others",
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
	if _, ok := v.Number(); ok {
		m := t.meta(name)
		number := engine.Fill(name, m.Dev, m.DType, v, nil)
		defer number.Release()
		v = engine.Of(number)
	}
	op := engine.Begin(name)
	defer op.End()
	x, values := op.In(t.core()), op.Operand(v)
	axis = realAxis(name, axis, x.Dims())
	index := indexFor(op, indices, x)
	checkIndexShape(op, index, x, axis)
	if !engine.Broadcasts(values.Dims(), index.Dims()) {
		op.Fail(ErrShape, "cannot broadcast values of shape %v to indices of shape %v", engine.Dims(values.Dims()), engine.Dims(index.Dims()))
	}
	src := op.As(op.Move(values, op.Device(x, values)), x.DType).View
	stretch(&src, index.Dims())
	y := op.Copy(x, x.DType)
	op.Check(x.Dev.Backend.Scatter(y.View, src, index.View, axis, add))
	if op.ShareRule("Scatter"); add {
		op.ShareRule("ScatterAdd")
	}
	op.SaveInts(axis)
	op.Save(index)
	return wrap(op.Return(y))
}

// OneHot turns integer labels into Float32 rows of the given length, each with a single 1.
func (t *Tensor) OneHot(classes int) *Tensor {
	const name = "OneHot"
	m := t.meta(name)
	shape := append(engine.Dims(m.Dims()), classes)
	return Scoped(func() *Tensor {
		zeros := wrap(engine.Fill(name, m.Dev, devices.Float32, engine.Int(0), shape))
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
		zeros := wrap(engine.Fill(name, d, devices.Int64, engine.Int(0), []int{classes}))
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
	op := engine.Begin(name)
	defer op.End()
	v := op.Dense(op.As(op.Const(t.core()), devices.Bool))
	flags := make([]byte, v.Len())
	op.Read(flags, v, 0)
	count := 0
	for _, flag := range flags {
		count += int(flag)
	}
	w, dense := newWriter(op, op.New(d, devices.Int64, count, v.Rank)), engine.Whole(v.Dims())
	for i, flag := range flags {
		for axis := 0; flag != 0 && axis < v.Rank; axis++ {
			w.makeRoom()
			w.stage = binary.LittleEndian.AppendUint64(w.stage, uint64(i/dense.Strides[axis]%v.Shape[axis]))
		}
	}
	return w.finish()
}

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
	op := engine.Begin(name)
	defer op.End()
	x := op.In(t.core())
	axis = engine.Axis(name, axis, x.Dims())
	y, index := op.New(x.Dev, x.DType, x.Dims()...), op.New(x.Dev, devices.Int64, x.Dims()...)
	op.Check(x.Dev.Backend.Sort(withAxis(y.View), withAxis(index.View), withAxis(x.View), axis, descending))
	if op.ShareRule("Gather"); x.Rank == 0 {
		op.ShareRule("Clone")
	}
	op.SaveInts(axis)
	op.Save(index)
	return wrap(op.Return(y)), wrap(op.Return(index))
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
	_, order := t.Detach().sort(name, axis, true)
	indices = order.Slice(axis, 0, k).Copy()
	return wrap(s.Pass(t.Gather(axis, indices).core())), wrap(s.Pass(indices.core()))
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
