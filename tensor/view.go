package tensor

import (
	"math"
	"slices"
	"strconv"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// End, as the upper bound of a slice, stands for the size of the axis.
const End = math.MaxInt

// Reshape returns the same elements, in row-major order, with another shape. One size
// may be -1, for whatever fits. It copies only if t's layout allows no view.
func (t *Tensor) Reshape(shape ...int) *Tensor { return t.reshape("Reshape", shape) }

func (t *Tensor) reshape(name string, shape []int) *Tensor {
	op := engine.Begin(name)
	defer op.End()
	v := op.In(t.core())
	var room [devices.MaxRank]int
	sizes := append(room[:0], shape...)
	free := slices.Index(sizes, -1)
	if free >= 0 {
		if sizes[free] = 1; slices.Contains(sizes, -1) {
			op.Fail(ErrShape, "shape %v has more than one -1", engine.Dims(shape))
		}
	}
	n := engine.Elements(name, sizes)
	if free >= 0 && n > 0 {
		sizes[free] = v.Len() / n
		n *= sizes[free]
	} else if free >= 0 {
		n = -1
	}
	if n != v.Len() {
		op.Fail(ErrShape, "cannot reshape %v, which has %d elements, to %v", engine.Dims(v.Dims()), v.Len(), engine.Dims(shape))
	}
	if !restride(&v.View, sizes) {
		v = op.Copy(v, v.DType)
		restride(&v.View, sizes)
	}
	op.ShareRule("Reshape")
	return wrap(op.Return(v))
}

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
	op := engine.Begin(name)
	defer op.End()
	v := op.In(t.core())
	old, seen := v.View, 0
	for i, axis := range axes[:min(len(axes), v.Rank)] {
		axis = engine.Axis(name, axis, old.Dims())
		seen |= 1 << axis
		v.Shape[i], v.Strides[i] = old.Shape[axis], old.Strides[axis]
		op.SaveInts(axis)
	}
	if len(axes) != v.Rank || seen != 1<<v.Rank-1 {
		op.Fail(ErrShape, "%v does not name each axis of shape %v once", engine.Dims(axes), engine.Dims(old.Dims()))
	}
	op.ShareRule("Permute")
	return wrap(op.Return(v))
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
	op := engine.Begin("BroadcastTo")
	defer op.End()
	v := op.In(t.core())
	var room [devices.MaxRank]int
	sizes := append(room[:0], shape...)
	for axis, size := range sizes {
		if own := axis + v.Rank - len(sizes); size == -1 && own >= 0 {
			sizes[axis] = v.Shape[own]
		}
	}
	engine.Elements(op.Name, sizes)
	if !engine.Broadcasts(v.Dims(), sizes) {
		op.Fail(ErrShape, "cannot broadcast %v to %v", engine.Dims(v.Dims()), engine.Dims(shape))
	}
	stretch(&v.View, sizes)
	op.ShareRule("Clone")
	return wrap(op.Return(v))
}

// stretch broadcasts v to a shape that it fits.
func stretch(v *devices.View, shape []int) {
	old := *v
	v.Rank = copy(v.Shape[:], shape)
	for axis := range shape {
		v.Strides[axis] = old.StrideAlong(axis, v.Rank)
	}
}

// At picks one index from each leading axis, and drops those axes.
func (t *Tensor) At(index ...int) *Tensor {
	return wrap(engine.Narrow("At", t.core(), func(v devices.View) devices.View {
		engine.Select("At", &v, index)
		return v
	}))
}

// Select picks one index from an axis, and drops that axis. Select(1, j) is column j.
func (t *Tensor) Select(axis, index int) *Tensor {
	const name = "Select"
	return wrap(engine.Narrow(name, t.core(), func(v devices.View) devices.View {
		axis := realAxis(name, axis, v.Dims())
		if size := v.Shape[axis]; index < -size || index >= size {
			engine.Fail(name, ErrIndex, "index %d is out of range for axis %d of shape %v", index, axis, engine.Dims(v.Dims()))
		}
		for ; axis > 0; axis-- {
			v = v.Transposed(axis, axis-1)
		}
		engine.Select(name, &v, []int{index})
		return v
	}))
}

// Slice keeps the indices from lo up to, but not including, hi along an axis. The bound
// hi may be [End]. A bound out of range panics.
func (t *Tensor) Slice(axis, lo, hi int) *Tensor { return t.slice("Slice", axis, lo, hi, 1) }

// SliceStep is like Slice, but keeps lo, lo+step, lo+2*step and so on. The step must be
// positive: Flip reverses an axis.
func (t *Tensor) SliceStep(axis, lo, hi, step int) *Tensor {
	return t.slice("SliceStep", axis, lo, hi, step)
}

func (t *Tensor) slice(name string, axis, lo, hi, step int) *Tensor {
	return wrap(engine.Narrow(name, t.core(), func(v devices.View) devices.View { return sliced(name, v, axis, lo, hi, step) }))
}

func sliced(op string, v devices.View, axis, lo, hi, step int) devices.View {
	axis = realAxis(op, axis, v.Dims())
	size := v.Shape[axis]
	from, to := bound(lo, size), bound(hi, size)
	if from < 0 || to > size || from > to {
		upper := strconv.Itoa(hi)
		if hi == End {
			upper = "End"
		}
		engine.Fail(op, ErrIndex, "the range %d:%s does not fit axis %d of shape %v", lo, upper, axis, engine.Dims(v.Dims()))
	}
	if step < 1 {
		engine.Fail(op, ErrArgument, "the step %d is not positive; Flip reverses an axis", step)
	}
	step = min(step, size+1)
	v.Offset += from * v.Strides[axis]
	v.Shape[axis] = (to - from + step - 1) / step
	v.Strides[axis] *= step
	return v
}

func bound(i, size int) int {
	switch {
	case i == End:
		return size
	case i < 0:
		return i + size
	}
	return i
}

// Flip reverses the order along the axes, or along all if none is given.
func (t *Tensor) Flip(axes ...int) *Tensor {
	f := t.folding("Flip", axes)
	if f.keep {
		engine.Fail("Flip", ErrArgument, "KeepDims does not apply")
	}
	return wrap(engine.Narrow("Flip", t.core(), func(v devices.View) devices.View {
		for axis, size := range v.Dims() {
			if f.has(axis) {
				v.Offset += (size - 1) * v.Strides[axis]
				v.Strides[axis] = -v.Strides[axis]
			}
		}
		return v
	}))
}

// Diagonal returns a diagonal of the last two axes, in their place. Offset 0 is the main
// one, and a positive offset lies above it.
func (t *Tensor) Diagonal(offset int) *Tensor {
	return wrap(engine.Narrow("Diagonal", t.core(), func(v devices.View) devices.View {
		needMatrix("Diagonal", v.Dims())
		return diagonal(v, offset, v.Rank-2, v.Rank-1)
	}))
}

// diagonal puts the diagonal of two axes in place of the first, and drops the second.
func diagonal(v devices.View, offset, row, column int) devices.View {
	offset = min(max(offset, -v.Shape[row]), v.Shape[column])
	v.Offset += max(offset, 0)*v.Strides[column] + max(-offset, 0)*v.Strides[row]
	v.Shape[row] = min(v.Shape[row]-max(-offset, 0), v.Shape[column]-max(offset, 0))
	v.Strides[row] += v.Strides[column]
	for ; column < v.Rank-1; column++ {
		v = v.Transposed(column, column+1)
	}
	v.Rank--
	return v
}

func needMatrix(op string, shape []int) {
	if len(shape) < 2 {
		engine.Fail(op, ErrShape, "the tensor must have at least two axes, and has shape %v", engine.Dims(shape))
	}
}

// Split cuts an axis into pieces of the given size. The last may be smaller.
func (t *Tensor) Split(axis, size int) []*Tensor { return t.split("Split", axis, size) }

// Chunk cuts an axis into n pieces of equal size, or fewer: as in PyTorch, the size is
// rounded up, and the last piece may be smaller.
func (t *Tensor) Chunk(axis, n int) []*Tensor {
	m := t.meta("Chunk")
	length := m.Shape[realAxis("Chunk", axis, m.Dims())]
	if n < 1 {
		engine.Fail("Chunk", ErrArgument, "cannot cut shape %v into %d pieces", engine.Dims(m.Dims()), n)
	}
	return t.split("Chunk", axis, max(length-1, 0)/n+1)
}

func (t *Tensor) split(name string, axis, size int) []*Tensor {
	m := t.meta(name)
	length := m.Shape[realAxis(name, axis, m.Dims())]
	if size < 1 {
		engine.Fail(name, ErrArgument, "cannot cut shape %v into pieces of size %d", engine.Dims(m.Dims()), size)
	}
	engine.CheckCount(name, length/size)
	var pieces []*Tensor
	for lo := 0; lo < length || pieces == nil; lo += size {
		pieces = append(pieces, t.slice(name, axis, lo, lo+min(size, length-lo), 1))
	}
	return pieces
}

// SplitSizes cuts an axis into pieces of the given sizes, which must add up to its own.
func (t *Tensor) SplitSizes(axis int, sizes ...int) []*Tensor {
	const name = "SplitSizes"
	m := t.meta(name)
	left := m.Shape[realAxis(name, axis, m.Dims())]
	for _, size := range sizes {
		if left -= size; size < 0 || left < 0 {
			left = -1
			break
		}
	}
	if left != 0 {
		engine.Fail(name, ErrShape, "the sizes %v do not add up to axis %d of shape %v", engine.Dims(sizes), axis, engine.Dims(m.Dims()))
	}
	pieces, lo := make([]*Tensor, len(sizes)), 0
	for i, size := range sizes {
		pieces[i] = t.slice(name, axis, lo, lo+size, 1)
		lo += size
	}
	return pieces
}

// Unstack returns each entry along an axis, without that axis. It undoes [Stack].
func (t *Tensor) Unstack(axis int) []*Tensor {
	m := t.meta("Unstack")
	n := m.Shape[realAxis("Unstack", axis, m.Dims())]
	engine.CheckCount("Unstack", n)
	entries := make([]*Tensor, n)
	for i := range entries {
		entries[i] = t.Select(axis, i)
	}
	return entries
}
