package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// ConvGrad implements devices.Convolver.
func (d *Device) ConvGrad(dx, dweight, dbias, dy, x, weight view, window devices.Window, groups int) (err error) {
	if dy.Len() == 0 {
		return devices.ErrDeclined
	}
	w := d.begin()
	defer w.end(&err)
	w.compact(&dy)
	if !dx.Absent() {
		w.convInputGrad(&dx, dy, &weight, &window, groups)
	}
	if !dweight.Absent() {
		w.convWeightGrad(&dweight, dy, &x, &window, groups)
	}
	if !dbias.Absent() {
		total := devices.Dense(dbias.Mem, dbias.DType, 1, dy.Shape[1], 1, 1, 1)
		total.Rank, total.Offset, total.Strides[1] = dy.Rank, dbias.Offset, dbias.Strides[0]
		w.reduce(devices.Sum, &total, &dy)
	}
	return nil
}

// convInputGrad convolves dy with the weights, whose filters and channels change places.
func (w *worker) convInputGrad(dx *view, dy view, weight *view, window *devices.Window, groups int) {
	j := scratchValue[convJob](w)
	if !j.set(w, &dy, dx, weight, window, groups, true) {
		return
	}
	if j.isProduct() {
		w.rowsOf(&dy, weight)
		w.resultRows(dx)
		w.matMul(dx, &dy, weight, &absent)
		return
	}
	w.compact(weight)
	turned := devices.Dense(weight.Mem, weight.DType, groups, j.channels, j.filters, j.window.taps()).Transposed(1, 2)
	turned.Offset = weight.Offset
	var bias view
	j.start(w, dx, &dy, &turned, &bias)
}

// A weightGradJob's item is a block of channels of a bundle of groups, over a chunk of the
// patches. Each chunk has its own copy of the gradient, and the copies are summed.
type weightGradJob struct {
	convolution
	dy            unfolder // lays dy out as the taps' runs are, if it does not lie so already
	parts         matrix   // a row for each filter of each chunk
	columns       []int64  // where each run of a block lies
	block, blocks int
	chunk         int
}

func (w *worker) convWeightGrad(dweight *view, dy view, x *view, window *devices.Window, groups int) {
	j := scratchValue[weightGradJob](w)
	if !j.set(w, &dy, x, dweight, window, groups, false) {
		return
	}
	if j.isProduct() {
		w.rowsOf(&dy, x)
		w.resultRows(dweight)
		dy = dy.Transposed(0, 1)
		w.matMul(dweight, &dy, x, &absent)
		return
	}
	if x.DType == devices.BFloat16 && w.kernels.Paired != nil && j.images%2 == 0 {
		w.pairUp(x, j.images)
		w.pairUp(&dy, j.images)
		j.table, j.images = w.kernels.Paired, j.images/2
	}
	w.denseInputs(x, &dy)
	if j.place(&dy, x); j.weightGradByLines(w, dweight) {
		return
	}
	t, taps := j.table, j.window.taps()
	j.block = min(j.channels, evenly(j.channels, max(4, 144/taps), 4))
	j.blocks = ceilDiv(j.channels, j.block)
	if j.cut(w, j.block, (4<<10)/t.Size); j.blocks > 1 {
		j.bundle = 1
	}
	if j.channels%simd.DotCols == 0 {
		j.readInPlace()
	}
	steps, _ := j.listSteps(w, j.block)
	j.columns = scratchSlice[int64](w, roundUp(len(steps), simd.DotCols))
	for i := range j.columns {
		j.columns[i] = steps[min(i, len(steps)-1)].B
	}
	if !j.adjacent() {
		j.dy = j.outputs(w, j.y, groups*j.filters)
	}

	across, cost := ceilDiv(groups, j.bundle)*j.blocks, j.cost(j.block, j.filters)
	j.chunk = evenly(j.patches(), max(ceilDiv(j.patches()*across, 32), 4*blockCost/cost, 1), 1)
	chunks := ceilDiv(j.patches(), j.chunk)
	if chunks == 1 {
		w.denseOutputs(dweight)
		j.parts = plane(dweight, j.channels*taps, 1)
	} else {
		j.parts = w.matrix(chunks*groups*j.filters, j.channels*taps, t.Size)
	}
	if w.parallel(j, chunks*across, j.chunk*cost); chunks > 1 {
		w.sumParts(dweight, j.parts.Addr, chunks)
	}
}

// outputs returns an unfolder with the same patches, that reads each output from y.
func (u *unfolder) outputs(w *worker, y matrix, channels int) unfolder {
	o := *u
	for i := range o.axes {
		a := &o.axes[i]
		a.in, a.stride, a.copies = a.out, 1, scratchSlice[axisCopy](w, 1)
		a.copies[0] = axisCopy{}
	}
	o.wraps = false
	o.x, o.imageBytes, o.rowBytes = y, channels*y.Row, u.together*u.cols*u.table.Size
	o.copyBytes = (ceilDiv(u.rows*o.rowBytes, 64) | 1) * 64
	o.channelBytes = o.copyBytes
	return o
}

func (j *weightGradJob) run(w *worker, lo, hi int) {
	t, taps, bundles := j.table, j.window.taps(), ceilDiv(j.groups, j.bundle)
	room, sums := j.room(w, j.bundle*j.block), w.matrix(j.bundle*j.filters, len(j.columns), t.Size)
	dys := matrix{Row: j.dy.channelBytes}
	if !j.adjacent() {
		dys.Addr = w.scratch(j.bundle * j.filters * dys.Row)
	}
	for item := lo; item < hi; item++ {
		first, group, chunk := item%j.blocks*j.block, item/j.blocks%bundles*j.bundle, item/(j.blocks*bundles)
		channels, groups := min(j.block, j.channels-first), min(j.bundle, j.groups-group)
		if channels < j.block && room != 0 { // the last tile reads the next channel's runs
			clear(native.Slice[byte](room, j.block*j.channelBytes)[channels*j.channelBytes:])
		}
		zero(sums, groups*j.filters, len(j.columns))
		for i := chunk * j.chunk; i < min((chunk+1)*j.chunk, j.patches()) && !w.stopped(); i++ {
			p, dy := j.patch(i), dys
			unfolded := j.unfold(w, room, group*j.channels+first, groups*channels, p)
			if dys.Addr != 0 {
				j.dy.unfold(w, dys.Addr, group*j.filters, groups*j.filters, p)
			} else {
				dy = j.y.At((p.image*j.groups+group)*j.filters, j.position(p))
			}
			w.dot = simd.DotArgs{Cols: roundUp(channels*taps, simd.DotCols), Depth: j.positions(p), Columns: native.Addr(&j.columns[0])}
			for g := range groups {
				w.dot.C, w.dot.A, w.dot.B = sums.At(g*j.filters, 0), dy.At(g*j.filters, 0), unfolded+uintptr(g*channels*j.channelBytes)
				w.dotStrips(t.Dots, j.filters)
			}
		}
		w.convert(t.DType, j.parts.At((chunk*j.groups+group)*j.filters, first*taps), t.DType, sums, groups*j.filters, channels*taps)
	}
}
