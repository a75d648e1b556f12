package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A lineGradJob finds the gradient of the weights from small images, a bundle at a time. Both x and dy lie
// in lines with rows equally far apart, so each tap's sum is over one run. The job first loads, and its item
// is then some channels or filters. Next it multiplies, and its item is a block of channels.
type lineGradJob struct {
	*convolution
	layouts [2]lineLayout // of x and of dy
	rooms   [2]uintptr
	image   int
	loading bool
	columns []int64 // where each run of a block lies
	sums    matrix  // a row for each filter, and a column for each row of taps, which has each channel's in turn
}

// lineBlock is the channels in an item.
const lineBlock = 2 * simd.DotCols

// weightGradByLines reports whether a lineGradJob suits c, and if so runs it.
func (c *convolution) weightGradByLines(w *worker, dweight *view) bool {
	t, height, width := c.table, &c.axes[1], &c.axes[2]
	x, dy, band := c.inLines(1)
	// The padding between rows is multiplied too, so there may be only a little.
	if plane := height.out * width.out; band == 0 || x.channelBytes < height.in*x.rowBytes || height.stride > 1 || plane < 16 || plane > 200 || 4*x.rowBytes > 5*width.out*simd.LineBytes {
		return false
	}
	dy.rowBytes, dy.channelBytes = x.rowBytes, height.out*x.rowBytes|simd.LineBytes
	j, run := scratchValue[lineGradJob](w), roundUp(c.channels*len(width.taps), simd.DotCols)
	j.convolution, j.layouts, j.rooms = c, [2]lineLayout{x, dy}, [2]uintptr{x.room(w, c.channels), dy.room(w, c.filters)}
	j.sums = w.matrix(c.filters, len(height.taps), run*t.Size)
	zero(j.sums, c.filters, len(height.taps))
	j.columns = scratchSlice[int64](w, run)
	for i := range j.columns {
		channel, tap := min(i/len(width.taps), c.channels-1), width.taps[i%len(width.taps)]
		j.columns[i] = int64(channel*x.channelBytes + (x.left+tap.start)*simd.LineBytes)
	}
	blocks, lines := ceilDiv(c.channels, lineBlock), height.out*width.out
	for j.image = 0; j.image < c.images && w.err == nil; j.image += x.lanes() {
		j.loading = true
		w.parallel(j, blocks+ceilDiv(c.filters, lineBlock), 3*lineBlock*lines)
		j.loading = false
		w.parallel(j, blocks, lineBlock*lines*c.window.taps()*c.filters/4)
	}

	w.denseOutputs(dweight)
	dst := devices.Dense(dweight.Mem, t.DType, c.filters, c.channels, len(height.taps), len(width.taps))
	src := devices.Dense(devices.Memory(j.sums.Addr), t.DType, dst.Dims()...)
	dst.Offset, src.Strides[0], src.Strides[1], src.Strides[2] = dweight.Offset, len(height.taps)*run, len(width.taps), run
	w.copyView(&dst, &src)
	return true
}

func (j *lineGradJob) run(w *worker, lo, hi int) {
	for item := lo; item < hi; item++ {
		if !j.loading {
			j.multiply(w, item*lineBlock)
			continue
		}
		side, first, channels := 0, item*lineBlock, j.channels
		if first >= channels {
			side, first, channels = 1, first-roundUp(channels, lineBlock), j.filters
		}
		l := &j.layouts[side]
		l.load(w, j.rooms[side]+uintptr(first*l.channelBytes), j.image, min(l.lanes(), j.images-j.image), first, min(lineBlock, channels-first), 0, l.height)
	}
}

// multiply adds to the sums of a block of channels.
func (j *lineGradJob) multiply(w *worker, channel int) {
	t, x, dy, height, taps := j.table, &j.layouts[0], &j.layouts[1], &j.axes[1], len(j.axes[2].taps)
	columns := j.columns[channel*taps : min((channel+lineBlock)*taps, len(j.columns))]
	for k, tap := range height.taps {
		top, bottom := height.inside(tap.start, 0, height.out)
		if top >= bottom {
			continue
		}
		w.dot = simd.DotArgs{
			Cols: len(columns), Depth: (bottom-top-1)*dy.rowBytes/t.Size + dy.width*dy.lanes(), Columns: native.Addr(&columns[0]),
			C: moved(j.sums.At(0, k), channel*taps*t.Size), A: matrix{Addr: j.rooms[1] + uintptr(top*dy.rowBytes), Row: dy.channelBytes, Col: t.Size},
			B: j.rooms[0] + uintptr((top+tap.start)*x.rowBytes),
		}
		w.dotStrips(t.Dots, j.filters)
	}
}
