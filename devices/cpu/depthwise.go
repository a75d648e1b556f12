package cpu

import (
	"slices"

	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A depthwiseJob convolves each channel on its own. It transposes a bundle of channels so that they lie
// side by side, and then no shape of window or image leaves a vector part empty, or needs a copy for
// each tap. Its item is one bundle of one image.
type depthwiseJob struct {
	table                  *simd.Table
	x, y, weight, bias     matrix // a row for each channel
	images, channels       int
	bundle                 int
	height, width, outputs int    // the first two of the input
	padded                 matrix // the input's place among its padding, as offsets, with a line for each element
	paddedBytes            int
	places                 []int64
	steps                  []simd.Step
}

// mostPadded is the most elements in a padded channel, for which a bundle stays in L2.
const mostPadded = 4096

// depthwise runs j as a depthwiseJob, and reports whether that suits it.
func (j *convJob) depthwise(w *worker) bool {
	t, height, width := j.table, &j.axes[1], &j.axes[2]
	top, rows := height.extent()
	left, cols := width.extent()
	d := depthwiseJob{table: t, x: j.x, y: j.y, weight: j.weight, bias: j.bias, images: j.images, channels: j.groups, bundle: simd.LineBytes / t.Size}
	if j.groups == 1 { // the images share one filter
		d.images, d.channels, d.weight.Row, d.bias.Row = 1, j.images, 0, 0
	}
	// Unfolding is as quick where it makes few copies, of long rows.
	unfolds := len(width.taps) <= 3 && width.stride <= 2 && width.out >= 32 || height.in == 1 && width.stride <= 2 && width.out >= 64
	if j.channels*j.filters > 1 || t == w.kernels.Paired || d.channels < d.bundle || unfolds || !j.planar() ||
		rows > mostPadded || cols > mostPadded || rows*cols > mostPadded {
		return false
	}
	d.height, d.width, d.outputs = height.in, width.in, height.out*width.out
	d.padded, d.paddedBytes = matrix{Row: cols * simd.LineBytes, Col: simd.LineBytes}.At(top, left), rows*cols*simd.LineBytes
	d.places, d.steps = scratchSlice[int64](w, roundUp(d.outputs, simd.LinePlaces)), scratchSlice[simd.Step](w, j.window.taps())[:0]
	clear(d.places)
	for h := range height.out {
		for o := range width.out {
			d.places[h*width.out+o] = int64(h*height.stride*d.padded.Row + o*width.stride*d.padded.Col)
		}
	}
	for _, h := range height.taps {
		for _, x := range width.taps {
			d.steps = append(d.steps, simd.Step{A: int64(len(d.steps) * simd.LineBytes), B: int64(d.padded.At(h.start, x.start).Addr)})
		}
	}
	job := scratchValue[depthwiseJob](w)
	*job = d
	w.parallel(job, d.images*ceilDiv(d.channels, d.bundle), 100+2*d.height*d.width+d.outputs*(4+len(d.steps))/2)
	return true
}

// planar reports whether there is one plane, and every tap serves every result.
func (u *unfolder) planar() bool {
	for _, a := range u.axes {
		if a.phases > 1 || slices.ContainsFunc(a.taps, func(tap axisTap) bool { return tap.phase > 0 }) {
			return false
		}
	}
	_, planes := u.axes[0].extent()
	return planes == 1 && len(u.axes[0].taps) == 1
}

// extent returns how much padding the taps read before the input, and the length of the input with all
// the padding that they read.
func (a *unfoldedAxis) extent() (before, length int) {
	first, last := a.taps[0].start, a.taps[len(a.taps)-1].start
	before = max(0, -first, -last)
	return before, before + max(a.in, (a.out-1)*a.stride+max(first, last)+1)
}

func (j *depthwiseJob) run(w *worker, lo, hi int) {
	t, inputs := j.table, j.height*j.width
	lines := func(n int) matrix { // of zeros
		m := w.matrix(n, j.bundle, t.Size)
		zero(m, n, j.bundle)
		return m
	}
	padded, weights, bias := lines(j.paddedBytes/simd.LineBytes), lines(len(j.steps)), lines(1)
	plain, results := padded, w.matrix(len(j.places), j.bundle, t.Size)
	if j.paddedBytes > inputs*simd.LineBytes {
		plain = results // which are written later
		if inputs > len(j.places) {
			plain = w.matrix(inputs, j.bundle, t.Size)
		}
	}
	for item := lo; item < hi && !w.stopped(); item++ {
		first, image := item/j.images*j.bundle, item%j.images
		n := min(j.bundle, j.channels-first)
		if item == lo || image == 0 {
			w.convert(t.DType, weights, t.DType, j.weight.At(first, 0).T(), len(j.steps), n)
			w.convert(t.DType, bias, t.DType, j.bias.At(first, 0).T(), 1, n)
		}
		first += image * j.channels
		if w.convert(t.DType, plain, t.DType, j.x.At(first, 0).T(), inputs, n); plain != padded {
			dst, src := moved(j.padded, int(padded.Addr)), matrix{Addr: plain.Addr, Row: j.width * simd.LineBytes}
			w.onePlane(t.CopyBox, j.height, j.width*j.bundle, dst, src)
		}
		w.lane = simd.LaneArgs{
			Count: len(j.places), Depth: len(j.steps), C: results.Addr, A: weights.Addr, B: padded.Addr, Init: bias.Addr,
			Places: native.Addr(&j.places[0]), Steps: native.Addr(&j.steps[0]),
		}
		t.Lanewise(&w.lane)
		w.convert(t.DType, j.y.At(first, 0), t.DType, results.T(), n, j.outputs)
	}
}
