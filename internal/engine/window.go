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

func (op *Op) saveWindow(w *devices.View) {
	op.SaveInts(w.Offset)
	op.SaveInts(w.Dims()...)
	op.SaveInts(w.Strides[:w.Rank]...)
}

// Window returns the window of a Crop or a Paste.
func (b *Backward) Window() devices.View {
	w := devices.View{Offset: b.ints[0], Rank: len(b.ints) / 2}
	copy(w.Shape[:], b.ints[1:1+w.Rank])
	copy(w.Strides[:], b.ints[1+w.Rank:])
	return w
}

// Narrow returns the view of t that pick makes. Pick may run twice, on two layouts of
// t's shape, and must take no element twice.
func Narrow(name string, t *Tensor, pick func(v devices.View) devices.View) *Tensor {
	op := Begin(name)
	defer op.End()
	v := op.In(t)
	if op.tracked {
		window := pick(Whole(v.Dims()))
		op.ShareRule("Crop")
		op.saveWindow(&window)
	}
	if v.View = pick(v.View); v.Len() == 0 {
		v.Offset = 0 // it may have passed the end of the buffer
	}
	return op.Return(v)
}

// Crop returns the elements of t that a window picks.
func Crop(name string, t *Tensor, window *devices.View) *Tensor {
	op := Begin(name)
	defer op.End()
	v := op.Dense(op.In(t))
	v.View = within(&v.View, window)
	op.ShareRule("Crop")
	op.saveWindow(window)
	return op.Return(v)
}

// Paste returns a copy of t in which value, broadcast, fills a window.
func Paste(name string, t *Tensor, value Operand, window *devices.View) *Tensor {
	op := Begin(name)
	defer op.End()
	base, src := op.In(t), op.Operand(value)
	out := op.Copy(base, base.DType)
	op.CopyTo(out.Dev, within(&out.View, window), op.fit(src, out, window))
	op.ShareRule("Paste")
	op.saveWindow(window)
	return op.Return(out)
}
