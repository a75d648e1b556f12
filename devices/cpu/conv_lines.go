package cpu

import (
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A lineLayout holds a band of rows of some channels, with a line for each element, which has that
// element of each image of a bundle. Every tap then reads one copy, at whole lines, and no tap
// need read the padding above or below.
type lineLayout struct {
	table         *simd.Table
	x             matrix // a row for each channel of the first image
	imageBytes    int
	height, width int
	left          int // lines of padding before each row, which also follow the row before

	rowBytes, channelBytes int
}

func (l *lineLayout) lanes() int { return simd.LineBytes / l.table.Size }

// room returns zeros for some channels.
func (l *lineLayout) room(w *worker, channels int) uintptr {
	m := w.matrix(1, channels*l.channelBytes+l.rowBytes, 1)
	zero(m, 1, m.Row)
	return m.Addr
}

// together returns how many channels can be transposed at once, for a band of some rows.
func (l *lineLayout) together(rows int) int {
	if rows < l.height {
		return 1
	}
	return max(1, 256/(rows*l.width))
}

// images returns the run of elements that starts at a channel and a row, in each image from one on.
func (l *lineLayout) images(image, channel, row int) matrix {
	return matrix{Addr: moved(l.x.At(channel, row*l.width), image*l.imageBytes).Addr, Row: l.imageBytes, Col: l.table.Size}
}

// load lays out some rows of some channels of some images. The lanes past those are zeros.
func (l *lineLayout) load(w *worker, dst uintptr, image, images, channel, channels, row, rows int) {
	defer w.release(w.mark())
	t, step, run := l.table, l.together(rows), rows*l.width
	plain := w.matrix(step*run, l.lanes(), t.Size)
	if images < l.lanes() {
		zero(plain, step*run, l.lanes())
	}
	for c := 0; c < channels; c += step {
		n := min(step, channels-c)
		w.convert(t.DType, plain, t.DType, l.images(image, channel+c, row).T(), n*run, images)
		to := matrix{Addr: dst + uintptr(c*l.channelBytes+l.left*simd.LineBytes), Row: l.channelBytes, Col: l.rowBytes}
		w.boxes(t.CopyBox, n, rows, l.width*l.lanes(), to, matrix{Addr: plain.Addr, Row: run * simd.LineBytes, Col: l.width * simd.LineBytes})
	}
}

// store undoes load, from lines that have no padding.
func (l *lineLayout) store(w *worker, src uintptr, image, images, channel, channels, row, rows int) {
	t, step, run := l.table, l.together(rows), rows*l.width
	for c := 0; c < channels; c += step {
		from := matrix{Addr: src + uintptr(c*run*simd.LineBytes), Row: t.Size, Col: simd.LineBytes}
		w.convert(t.DType, l.images(image, channel+c, row), t.DType, from, images, min(step, channels-c)*run)
	}
}

// bandBytes is the most that the input of a band should take, so that it stays in L2.
const bandBytes = 384 << 10

// inLines returns the layouts of the input and of the result, and how many rows of the result a band has. That
// is 0 if the convolution does not suit them. The layout of the input is for some channels.
func (c *convolution) inLines(channels int) (x, y lineLayout, band int) {
	height, width := &c.axes[1], &c.axes[2]
	left, cols := width.extent()
	x = lineLayout{table: c.table, x: c.x, imageBytes: c.imageBytes, height: height.in, width: width.in, left: left}
	y = lineLayout{table: c.table, x: c.y, imageBytes: c.filters * c.y.Row, height: height.out, width: width.out}
	x.rowBytes = max(left+width.in, cols-left, width.out) * simd.LineBytes
	span := abs(height.taps[0].start-height.taps[len(height.taps)-1].start) + 1
	if c.groups > 1 || !c.planar() || len(height.taps) == 1 || width.stride > 1 ||
		15*roundUp(c.images, x.lanes()) > 16*c.images || // few lanes may be idle
		c.channels*c.filters*c.window.taps() < 56*(c.channels+c.filters) || // and the products must outweigh the transposing
		channels*min(span, height.in)*x.rowBytes > 2*bandBytes {
		return x, y, 0
	}
	band, rows := height.out, height.in
	if most := bandBytes / (channels * x.rowBytes); most < height.in {
		band = evenly(height.out, max(2, (most-span)/height.stride+1), 1)
		rows = min((band-1)*height.stride+span, height.in)
	}
	x.channelBytes = (rows*x.rowBytes + (cols-left-width.in)*simd.LineBytes) | simd.LineBytes
	return x, y, band
}

// inputs returns the part of the input that some outputs from one on read.
func (a *unfoldedAxis) inputs(first, n int) (lo, count int) {
	one, other := a.taps[0].start, a.taps[len(a.taps)-1].start
	lo = max(0, first*a.stride+min(one, other))
	return lo, max(0, min(a.in, (first+n-1)*a.stride+max(one, other)+1)-lo)
}

// reading returns the taps through which an output reads no padding.
func (a *unfoldedAxis) reading(output int) (lo, hi int) {
	for k, tap := range a.taps {
		if at := output*a.stride + tap.start; at >= 0 && at < a.in {
			if hi == 0 {
				lo = k
			}
			hi = k + 1
		}
	}
	return lo, hi
}

// A lineConvJob's item is a block of filters, for a band of rows of a bundle of images.
type lineConvJob struct {
	*convJob
	in, out     lineLayout
	band, bands int
	lists       []int // for each row of the result, which part of the steps serves it
}

// byLines runs j as a lineConvJob, and reports whether that suits it.
func (j *convJob) byLines(w *worker) bool {
	l, height, width := scratchValue[lineConvJob](w), &j.axes[1], &j.axes[2]
	if l.in, l.out, l.band = j.inLines(j.channels); l.band == 0 {
		return false
	}
	l.convJob, l.bands, l.lists = j, ceilDiv(height.out, l.band), scratchSlice[int](w, height.out)
	kinds, depth := scratchSlice[[2]int](w, height.out)[:0], 0
	for row := range l.lists {
		lo, hi := height.reading(row)
		if lo == hi {
			return false
		}
		if len(kinds) == 0 || kinds[len(kinds)-1] != [2]int{lo, hi} {
			kinds, depth = append(kinds, [2]int{lo, hi}), depth+(hi-lo)*len(width.taps)*j.channels
		}
		l.lists[row] = len(kinds) - 1
	}
	j.steps, j.bounds = scratchSlice[simd.Step](w, depth)[:0], append(scratchSlice[int](w, len(kinds)+1)[:0], 0)
	for _, taps := range kinds {
		for c := range j.channels {
			for kh := taps[0]; kh < taps[1]; kh++ {
				for kw, x := range width.taps {
					at := c*l.in.channelBytes + height.taps[kh].start*l.in.rowBytes + (l.in.left+x.start)*simd.LineBytes
					j.steps = append(j.steps, simd.Step{A: int64(((c*len(height.taps)+kh)*len(width.taps) + kw) * j.table.Size), B: int64(at)})
				}
			}
		}
		j.bounds = append(j.bounds, len(j.steps))
	}
	j.copies = len(height.taps)
	items := j.shareFilters(ceilDiv(j.images, l.in.lanes()) * l.bands)
	w.parallel(l, items, 200+l.band*width.out*j.channels*j.window.taps()*(j.block+3)/4)
	return true
}

func (j *lineConvJob) run(w *worker, lo, hi int) {
	t, height, lanes := j.table, &j.axes[1], j.in.lanes()
	n := j.out.width * lanes
	room, results := j.in.room(w, j.channels), w.scratch(min(j.block, stagedFilters)*j.band*n*t.Size)
	for item := lo; item < hi; item++ {
		first, row, image := item%j.blocks*j.block, item/j.blocks%j.bands*j.band, item/(j.blocks*j.bands)*lanes
		end, rows, images := min(first+j.block, j.filters), min(j.band, height.out-row), min(lanes, j.images-image)
		top, count := height.inputs(row, rows)
		j.in.load(w, room, image, images, 0, j.channels, top, count)
		for f := first; f < end && w.err == nil; f += stagedFilters {
			filters := min(stagedFilters, end-f)
			for r := range rows {
				dst := matrix{Addr: results + uintptr(r*n*t.Size), Row: rows * n * t.Size, Col: t.Size}
				j.multiply(w, dst, room+uintptr(((row+r)*height.stride-top)*j.in.rowBytes), f, filters, n, j.lists[row+r])
			}
			j.out.store(w, results, image, images, f, filters, row, rows)
		}
	}
}
