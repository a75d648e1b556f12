package tensor

import (
	"math"
	"strconv"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/engine"
)

// End, as the upper bound of a slice, stands for the size of the axis.
const End = math.MaxInt

// At picks one index from each leading axis, and drops those axes.
func (t *Tensor) At(index ...int) *Tensor {
	return engine.Narrow("At", t, func(v devices.View) devices.View {
		engine.Select("At", &v, index)
		return v
	})
}

// Select picks one index from an axis, and drops that axis. Select(1, j) is column j.
func (t *Tensor) Select(axis, index int) *Tensor {
	const name = "Select"
	return engine.Narrow(name, t, func(v devices.View) devices.View {
		axis := realAxis(name, axis, v.Dims())
		if size := v.Shape[axis]; index < -size || index >= size {
			engine.Fail(name, ErrIndex, "index %d is out of range for axis %d of shape %v", index, axis, engine.Dims(v.Dims()))
		}
		for ; axis > 0; axis-- {
			v = v.Transposed(axis, axis-1)
		}
		engine.Select(name, &v, []int{index})
		return v
	})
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
	return engine.Narrow(name, t, func(v devices.View) devices.View { return sliced(name, v, axis, lo, hi, step) })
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
	return engine.Narrow("Flip", t, func(v devices.View) devices.View {
		for axis, size := range v.Dims() {
			if f.has(axis) {
				v.Offset += (size - 1) * v.Strides[axis]
				v.Strides[axis] = -v.Strides[axis]
			}
		}
		return v
	})
}

// Diagonal returns a diagonal of the last two axes, in their place. Offset 0 is the main
// one, and a positive offset lies above it.
func (t *Tensor) Diagonal(offset int) *Tensor {
	return engine.Narrow("Diagonal", t, func(v devices.View) devices.View {
		needMatrix("Diagonal", v.Dims())
		return diagonal(v, offset, v.Rank-2, v.Rank-1)
	})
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
