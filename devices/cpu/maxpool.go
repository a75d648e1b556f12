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
	src, dst, cost := x, y, j.outputs()+10*j.sliding[1].out
	if backward {
		src, dst, cost = y, x, j.outputs()+j.inputs()/8
	}
	w.denseInputs(src)
	w.denseOutputs(dst)
	j.table, j.backward = w.kernels.For(x.DType), backward
	j.x, j.y, j.where = plane(x, j.inputs(), 1), plane(y, j.outputs(), 1), plane(where, j.outputs(), 1)
	if channels := x.Shape[0] * x.Shape[1]; backward || j.pairs(w) {
		w.parallel(j, channels, cost)
	} else if width := &j.sliding[2]; j.sliding[1].out*width.out < 12 || width.stride > 4 {
		w.parallel(j, channels, j.outputs()*(10+j.taps()))
	} else {
		w.contests(j, channels)
	}
}

// pairs prepares the vector kernel, if the windows are 2×2 squares side by side. A window of two in one
// row counts as a square that has that row twice.
func (j *maxPoolJob) pairs(w *worker) bool {
	height, width := &j.sliding[1], &j.sliding[2]
	paired := func(a *slidingAxis) bool { return a.kernel == 2 && a.stride == 2 && a.dilation == 1 }
	if j.table.Row[simd.PoolPairs] == nil || j.sliding[0].in > 1 || !paired(height) && height.in > 1 || !paired(width) || j.overhangs() {
		return false
	}
	j.first, j.steps = w.matrix(height.out, width.out, 4), matrix{Addr: w.scratch(8)}
	*native.At[[2]int32](j.steps.Addr) = [2]int32{1, int32(j.below())}
	for row := range height.out {
		for col := range width.out {
			*simd.Elem[int32](j.first, row, col) = int32(2 * (row*width.in + col))
		}
	}
	return true
}

// below returns the elements from a square's first row to its second.
func (j *maxPoolJob) below() int { return (j.sliding[1].kernel - 1) * j.sliding[2].in }

func (j *maxPoolJob) run(w *worker, lo, hi int) {
	switch height, width := &j.sliding[1], &j.sliding[2]; {
	case j.first.Addr != 0:
		for item := lo; item < hi; item++ {
			top := matrix{Addr: j.x.At(item, 0).Addr, Row: 2 * 4 * width.in}
			y, where := matrix{Addr: j.y.At(item, 0).Addr, Row: j.first.Row}, matrix{Addr: j.where.At(item, 0).Addr, Row: j.first.Row}
			w.call(j.table.Row[simd.PoolPairs], height.out, width.out, y, where, top, moved(top, 4*j.below()), j.first, j.steps)
		}
	case !j.backward && j.table.Size == 4:
		scanWindows[float32](w, j, lo, hi)
	case !j.backward:
		scanWindows[float64](w, j, lo, hi)
	case j.table.Size == 4:
		unpool[float32](j, lo, hi)
	default:
		unpool[float64](j, lo, hi)
	}
}

// scanWindows pools one window at a time, which suits those that are few or wide.
func scanWindows[T float](w *worker, j *maxPoolJob, lo, hi int) {
	depth, height, width := &j.sliding[0], &j.sliding[1], &j.sliding[2]
	for item := lo; item < hi; item++ {
		x := native.Slice[T](j.x.At(item, 0).Addr, j.inputs())
		for line := 0; line < depth.out*height.out && !w.stopped(); line++ {
			d, h := line/height.out, line%height.out
			front, back := depth.tapsInside(d)
			top, bottom := height.tapsInside(h)
			for o := range width.out {
				best, where := T(math.Inf(-1)), -1
				left, right := width.tapsInside(o)
				for kd := front; kd < back && left < right; kd++ {
					for kh := top; kh < bottom; kh++ {
						at := (depth.source(d, kd)*height.in+height.source(h, kh))*width.in + width.source(o, left)
						if where < 0 {
							where = at
						}
						best, where = scanRun(x, at, right-left, width.dilation, best, where)
					}
				}
				*simd.Elem[T](j.y, item, line*width.out+o), *simd.Elem[int32](j.where, item, line*width.out+o) = best, int32(where)
			}
		}
	}
}

func scanRun[T float](x []T, at, n, step int, best T, where int) (T, int) {
	for ; n > 0; n, at = n-1, at+step {
		if !(x[at] <= best) && !isNaN(best) { //nolint:staticcheck // it is also true for NaN
			best, where = x[at], at
		}
	}
	return best, where
}

func unpool[T float](j *maxPoolJob, lo, hi int) {
	for item := lo; item < hi; item++ {
		dx, dy := native.Slice[T](j.x.At(item, 0).Addr, j.inputs()), native.Slice[T](j.y.At(item, 0).Addr, j.outputs())
		clear(dx)
		for i, at := range native.Slice[int32](j.where.At(item, 0).Addr, len(dy)) {
			if uint(at) < uint(len(dx)) {
				dx[at] += dy[i]
			}
		}
	}
}

// A contestJob pools with any window, one tap at a time. Its item is a patch of a bundle
// of channels. Its positions are integers as wide as the floats.
type contestJob struct {
	unfolder
	pool             *maxPoolJob
	channels, bundle int
	steps            []simd.Step // B is where a tap lies in the unfolded input
	moves            matrix      // for each tap, its position less that of the first
	corners          matrix      // for each output, the position of its first tap, which may be padding
	defaults         matrix      // and that of its first tap that is not, or -1
}

func (w *worker) contests(pool *maxPoolJob, channels int) {
	j, t := scratchValue[contestJob](w), pool.table
	j.pool, j.channels = pool, channels
	j.set(w, t, &pool.sliding, false)
	j.x, j.images = pool.x, 1
	j.cut(w, 1, 1024, true, math.Inf(-1))
	j.bundle = evenly(channels, max(1, bundleBytes/j.channelBytes), 1)
	j.steps, _ = j.listSteps(w, 1)

	depth, height, width := &pool.sliding[0], &pool.sliding[1], &pool.sliding[2]
	moves := scratchSlice[int64](w, pool.taps())
	for tap := range moves {
		kd, kh, kw := tap/(height.kernel*width.kernel), tap/width.kernel%height.kernel, tap%width.kernel
		moves[tap] = int64((kd*depth.dilation*height.in+kh*height.dilation)*width.in + kw*width.dilation)
	}
	corners, defaults := scratchSlice[int64](w, pool.outputs()), scratchSlice[int64](w, pool.outputs())
	corners[0], defaults[0] = 0, 0
	for axis, n := 0, 1; axis < 3; axis, n = axis+1, n*pool.sliding[axis].out {
		pool.sliding[axis].extend(corners, defaults, n)
	}
	positions := func(values []int64) matrix {
		return w.converted(positionType(t), devices.Int64, column(values).T(), 1, len(values))
	}
	j.moves, j.corners, j.defaults = positions(moves), positions(corners), positions(defaults)
	j.moves.Row, j.corners.Row, j.defaults.Row = 0, 0, 0
	w.parallel(j, ceilDiv(channels, j.bundle)*j.patches(), 100+j.bundle*pool.taps()*(8+j.rows*j.cols/6))
}

func positionType(t *simd.Table) devices.DType {
	if t.Size == 4 {
		return devices.Int32
	}
	return devices.Int64
}

// extend turns the corners and defaults of n outputs into those that have this axis too.
func (a *slidingAxis) extend(corners, defaults []int64, n int) {
	for i := n - 1; i >= 0; i-- {
		corner, first := corners[i]*int64(a.in), defaults[i]*int64(a.in)
		for o := range a.out {
			at, lo, hi := a.source(o, 0), 0, 1
			if at < 0 || at >= a.in {
				lo, hi = a.tapsInside(o)
			}
			corners[i*a.out+o], defaults[i*a.out+o] = corner+int64(at), first+int64(a.source(o, lo))
			if lo >= hi || first < 0 {
				defaults[i*a.out+o] = -1
			}
		}
	}
}

func (j *contestJob) run(w *worker, lo, hi int) {
	t, integers := j.table, positionType(j.table)
	unfolded, places := w.scratch(j.bundle*j.channelBytes), w.matrix(j.bundle, j.rows*j.cols, t.Size)
	for item := lo; item < hi; item++ {
		first, p := item/j.patches()*j.bundle, j.patch(item%j.patches())
		channels, n, at := min(j.bundle, j.channels-first), j.positions(p), j.position(p)
		j.unfold(w, unfolded, first, channels, p)
		y := j.pool.y.At(first, at)
		w.call(t.Map[devices.Copy], channels, n, y, matrix{Addr: j.padding})
		w.convert(integers, places, integers, j.defaults.At(0, at), channels, n)
		for tap, step := range j.steps {
			if tap%64 == 63 && w.stopped() {
				return
			}
			x := matrix{Addr: unfolded + uintptr(step.B), Row: j.channelBytes}
			w.call(t.Row[simd.Contest], channels, n, y, places, x, j.corners.At(0, at), j.moves.At(0, tap))
		}
		w.convert(devices.Int32, j.pool.where.At(first, at), integers, places, channels, n)
	}
}
