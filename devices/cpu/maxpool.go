package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A maxPoolJob's item is one channel of one image.
type maxPoolJob struct {
	sliding
	table        *simd.Table
	x, y, where  matrix // a row for each item
	backward     bool
	first, steps matrix // the operands of simd.PoolPairs, if it applies
}

// MaxPool implements devices.MaxPooler.
func (d *Device) MaxPool(y, where, x view, size [3]int, window devices.Window) (err error) {
	w := d.begin()
	defer w.end(&err)
	w.maxPool(&y, &where, &x, size, &window, false)
	return nil
}

// MaxPoolGrad implements devices.MaxPooler.
func (d *Device) MaxPoolGrad(dx, dy, where view, size [3]int, window devices.Window) (err error) {
	w := d.begin()
	defer w.end(&err)
	w.maxPool(&dy, &where, &dx, size, &window, true)
	return nil
}

func (w *worker) maxPool(y, where, x *view, size [3]int, window *devices.Window, backward bool) {
	j := scratchValue[maxPoolJob](w)
	j.sliding = newSliding(x.Dims()[2:], y.Dims()[2:], size[:], window)
	if x.Len() == 0 || y.Len() == 0 || !x.DType.IsFloat() || j.inputs() > math.MaxInt32 {
		w.fail(devices.ErrDeclined)
		return
	}
	src, dst, cost := x, y, j.outputs()*j.taps()*2
	if backward {
		src, dst, cost = y, x, j.outputs()+j.inputs()/8
	}
	w.denseInputs(src)
	w.denseOutputs(dst)
	j.table, j.backward = w.kernels.For(x.DType), backward
	j.x, j.y, j.where = plane(x, j.inputs(), 1), plane(y, j.outputs(), 1), plane(where, j.outputs(), 1)
	if !backward && j.pairs(w) {
		cost = j.outputs() + 10*j.sliding[1].out
	}
	w.parallel(j, x.Shape[0]*x.Shape[1], cost)
}

// pairs prepares the vector kernel, if the windows are 2×2 squares side by side.
func (j *maxPoolJob) pairs(w *worker) bool {
	height, width := &j.sliding[1], &j.sliding[2]
	paired := func(a *slidingAxis) bool { return a.kernel == 2 && a.stride == 2 && a.dilation == 1 }
	if j.table.Row[simd.PoolPairs] == nil || j.sliding[0].in > 1 || !paired(height) || !paired(width) || j.overhangs() {
		return false
	}
	j.first, j.steps = w.matrix(height.out, width.out, 4), matrix{Addr: w.scratch(8)}
	*native.At[[2]int32](j.steps.Addr) = [2]int32{1, int32(width.in)}
	for row := range height.out {
		for col := range width.out {
			*simd.Elem[int32](j.first, row, col) = int32(2 * (row*width.in + col))
		}
	}
	return true
}

func (j *maxPoolJob) run(w *worker, lo, hi int) {
	switch height, width := &j.sliding[1], &j.sliding[2]; {
	case j.first.Addr != 0:
		for item := lo; item < hi; item++ {
			top := matrix{Addr: j.x.At(item, 0).Addr, Row: 2 * 4 * width.in}
			y, where := matrix{Addr: j.y.At(item, 0).Addr, Row: j.first.Row}, matrix{Addr: j.where.At(item, 0).Addr, Row: j.first.Row}
			w.call(j.table.Row[simd.PoolPairs], height.out, width.out, y, where, top, moved(top, 4*width.in), j.first, j.steps)
		}
	case j.table.Size == 4:
		poolChannels[float32](w, j, lo, hi)
	default:
		poolChannels[float64](w, j, lo, hi)
	}
}

func poolChannels[T float](w *worker, j *maxPoolJob, lo, hi int) {
	var keys, bests []int64
	if !j.backward {
		keys, bests = scratchSlice[int64](w, j.inputs()), scratchSlice[int64](w, j.sliding[2].out)
	}
	for item := lo; item < hi; item++ {
		x, y := native.Slice[T](j.x.At(item, 0).Addr, j.inputs()), native.Slice[T](j.y.At(item, 0).Addr, j.outputs())
		where := native.Slice[int32](j.where.At(item, 0).Addr, len(y))
		if j.backward {
			clear(x)
			for i, at := range where {
				if at >= 0 {
					x[at] += y[i]
				}
			}
			continue
		}
		for i, v := range x {
			keys[i] = ordinal(float64(v))
		}
		for row := range len(where) / len(bests) {
			if w.stopped() {
				return
			}
			j.winners(where[row*len(bests):][:len(bests)], bests, keys, row)
		}
		for i, at := range where {
			if y[i] = T(math.Inf(-1)); at >= 0 {
				y[i] = x[at]
			}
		}
	}
}

// winners finds where the maxima of one row of windows lie, or -1 for a window that
// holds only padding. It compares integers, which takes no branch to mispredict.
func (s *sliding) winners(where []int32, bests, keys []int64, row int) {
	for i := range where {
		where[i], bests[i] = -1, math.MinInt64
	}
	depth, height, width := &s[0], &s[1], &s[2]
	d, h := row/height.out, row%height.out
	front, back := depth.tapsInside(d)
	top, bottom := height.tapsInside(h)
	for kd := front; kd < back; kd++ {
		for kh := top; kh < bottom; kh++ {
			line := (depth.source(d, kd)*height.in + height.source(h, kh)) * width.in
			for kw := range width.kernel {
				if left, right := width.inside(kw, 0, width.out); left < right {
					contest(where[left:right], bests[left:right], keys, line+width.source(left, kw), width.stride)
				}
			}
		}
	}
}

//go:noinline // its loop would spill among the caller's variables
func contest(where []int32, bests, keys []int64, at, step int) {
	for i, best := range bests[:len(where)] {
		wins := -int32(simd.Bit(keys[at] > best))
		where[i], bests[i] = where[i]&^wins|int32(at)&wins, max(best, keys[at])
		at += step
	}
}
