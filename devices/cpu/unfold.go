package cpu

import (
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// An unfolder lays a patch of the input out so that what each tap of a window reads, for all
// the patch's outputs, is one run of adjacent elements. Taps along the width each get a copy
// of the input, moved and padded. Taps along the height share a copy and start at different
// rows of it, so a 3×3 window needs three copies and not nine. In one dimension, it is the taps
// along the width that share.
//
// A copy has a row for each row of the patch, and small images lie side by side in it.
type unfolder struct {
	table *simd.Table
	axes  [3]unfoldedAxis

	x                  matrix // a row for each channel
	images, imageBytes int

	together     int // images in a patch
	rows, cols   int // outputs in a patch
	down, across int // patches in a plane

	copies                            int // of each channel
	rowBytes, copyBytes, channelBytes int
	inPlace, wraps                    bool
	padding                           uintptr // a row of it
}

// Along an unfoldedAxis, output o reads the input at o*stride + start, for the start of each tap.
//
// The gradient of a convolution by its input has that form too, with the roles of input and
// output exchanged, once its results are dealt into as many phases as the convolution's stride.
// Result o*phases + phase then comes from the taps of that phase alone.
type unfoldedAxis struct {
	in, out, stride int
	phases, results int
	taps            []axisTap
	copies          []axisCopy
}

// An axisTap reads a copy, from some outputs into it.
type axisTap struct{ start, phase, copy, shift int }

// An axisCopy serves a patch's outputs and some more.
type axisCopy struct{ start, extra int }

// A patch is a rectangle of outputs at one depth, in some images.
type patch struct{ image, images, depth, row, rows, col, cols int }

const (
	patchBytes  = 192 << 10 // of the unfolded input, which should stay in L2
	bundleBytes = 24 << 10  // and in L1, where little work is done on each element
)

// set takes a window, or if backward its transpose.
func (u *unfolder) set(w *worker, t *simd.Table, s *sliding, backward bool) {
	u.table = t
	for i, from := range s {
		a := &u.axes[i]
		*a = unfoldedAxis{in: from.in, out: from.out, stride: from.stride, phases: 1, results: from.out}
		a.taps, a.copies = scratchSlice[axisTap](w, from.kernel), scratchSlice[axisCopy](w, from.kernel)
		for k := range a.taps {
			a.taps[k] = axisTap{start: from.source(0, k)}
		}
		if !backward {
			continue
		}
		a.in, a.out, a.stride, a.phases, a.results = from.out, ceilDiv(from.in, from.stride), 1, min(from.stride, from.in), from.in
		for k, tap := range a.taps {
			phase := (tap.start%from.stride + from.stride) % from.stride
			a.taps[k] = axisTap{start: (phase - tap.start) / from.stride, phase: phase}
		}
	}
}

// share gives each tap a copy. Taps that are up to some outputs apart get the same one.
// It returns the most extra outputs of any copy.
func (a *unfoldedAxis) share(apart int) (extra int) {
	last := len(a.taps) - 1
	rising := func(i int) *axisTap {
		if a.taps[0].start > a.taps[last].start {
			i = last - i
		}
		return &a.taps[i]
	}
	period := 1 // between taps whose starts are a whole number of strides apart
	for period <= last && (rising(period).start-rising(0).start)%a.stride != 0 {
		period++
	}
	a.copies = a.copies[:0]
	for i := range a.taps {
		tap := rising(i)
		if i >= period && tap.start-rising(i-period).start <= apart*a.stride {
			tap.copy = rising(i - period).copy
			tap.shift = (tap.start - a.copies[tap.copy].start) / a.stride
		} else {
			tap.copy, tap.shift, a.copies = len(a.copies), 0, append(a.copies, axisCopy{start: tap.start})
		}
		a.copies[tap.copy].extra, extra = tap.shift, max(extra, tap.shift)
	}
	return extra
}

// wraps reports whether the padding before a row, if the next row's follows it, serves as the padding
// after it too. So it does in the gradient of a convolution that has none. All taps can then share a copy.
func (a *unfoldedAxis) wraps() bool {
	first, last := a.taps[0].start, a.taps[len(a.taps)-1].start
	return a.stride == 1 && first != last && max(first, last) <= 0 && min(first, last)+a.out >= a.in && max(first-last, last-first) < a.out && a.out <= 64
}

// cut chooses patches of at most about some outputs, for unfolding some channels at a time. If
// they must be adjacent, a patch's outputs follow each other in the result.
func (u *unfolder) cut(w *worker, channels, most int, adjacent bool, padding float64) {
	depth, height, width, size := &u.axes[0], &u.axes[1], &u.axes[2], u.table.Size
	plane := height.out * width.out
	small := plane <= 128 && u.images > 1 && !adjacent
	depth.share(0)
	below, beside := height.share(8), width.share(0)
	if height.out == 1 && below == 0 && !small {
		beside = width.share(256)
	}
	if u.wraps = beside == 0 && !adjacent && width.wraps(); u.wraps {
		width.share(width.out)
		below++ // the last row's taps read into the next
	}
	u.copies = len(depth.copies) * len(height.copies) * len(width.copies)
	positions := min(max(patchBytes/(channels*u.copies*size), 128), most)
	u.together, u.rows, u.cols = 1, 1, width.out
	switch {
	case small:
		u.together, u.rows = evenly(u.images, max(1, min(positions, max(256, most/4))/plane), 1), height.out
	case width.out <= max(positions/4, 64) || (adjacent && width.out <= positions):
		u.rows = evenly(height.out, max(1, positions/width.out), 1)
	case height.out == 1 || adjacent:
		u.cols = min(evenly(width.out, positions, 64), width.out)
	default:
		u.cols = min(evenly(width.out, max(positions/4, 32), 16), width.out)
		u.rows = evenly(height.out, max(1, positions/u.cols), 1)
	}
	u.down, u.across = ceilDiv(height.out, u.rows), ceilDiv(width.out, u.cols)
	u.rowBytes = (u.together*u.cols + beside) * size
	u.copyBytes = (ceilDiv((u.rows+below)*u.rowBytes, 64) | 1) * 64 // so that copies fall in different sets of the cache
	u.channelBytes = u.copies * u.copyBytes
	u.padding = w.converted(u.table.DType, u.table.DType, w.constant(u.table, padding), 1, u.rowBytes/size).Addr
}

func (u *unfolder) patches() int {
	return ceilDiv(u.images, u.together) * u.axes[0].out * u.down * u.across
}

func (u *unfolder) patch(i int) (p patch) {
	p.col, i = i%u.across*u.cols, i/u.across
	p.row, i = i%u.down*u.rows, i/u.down
	p.depth, p.image = i%u.axes[0].out, i/u.axes[0].out*u.together
	p.images, p.rows, p.cols = min(u.together, u.images-p.image), min(u.rows, u.axes[1].out-p.row), min(u.cols, u.axes[2].out-p.col)
	return p
}

// positions returns the length of a tap's run. Where it passes outside the patch, it reads padding.
func (u *unfolder) positions(p patch) int {
	return ((p.rows*u.together-u.together+p.images)-1)*u.cols + p.cols
}

// adjacent reports whether a run's outputs follow each other in the result.
func (u *unfolder) adjacent() bool {
	return u.together == 1 && (u.across == 1 || u.rows == 1) && u.axes[0].phases*u.axes[1].phases*u.axes[2].phases == 1
}

// position returns the place in a channel of an adjacent patch.
func (u *unfolder) position(p patch) int { return (p.depth*u.axes[1].out+p.row)*u.axes[2].out + p.col }

// listSteps returns the steps of a product over some channels, for weights that have each channel's
// taps in order. Those of phase i run from bounds[i] to bounds[i+1].
func (u *unfolder) listSteps(w *worker, channels int) (steps []simd.Step, bounds []int) {
	depth, height, width, size := &u.axes[0], &u.axes[1], &u.axes[2], u.table.Size
	taps, phases := len(depth.taps)*len(height.taps)*len(width.taps), depth.phases*height.phases*width.phases
	steps, bounds = scratchSlice[simd.Step](w, channels*taps)[:0], scratchSlice[int](w, phases+1)
	for phase := range phases {
		first := len(steps)
		for kd, d := range depth.taps {
			for kh, h := range height.taps {
				if d.phase*height.phases+h.phase != phase/width.phases || h.phase >= height.phases {
					continue
				}
				for kw, x := range width.taps {
					if x.phase == phase%width.phases {
						at := ((d.copy*len(height.copies)+h.copy)*len(width.copies)+x.copy)*u.copyBytes + h.shift*u.rowBytes + x.shift*size
						steps = append(steps, simd.Step{A: int64(((kd*len(height.taps)+kh)*len(width.taps) + kw) * size), B: int64(at)})
					}
				}
			}
		}
		for i, n := first, (len(steps)-first)*(channels-1); n > 0; i, n = i+1, n-1 {
			steps = append(steps, simd.Step{A: steps[i].A + int64(taps*size), B: steps[i].B + int64(u.channelBytes)})
		}
		bounds[phase], bounds[phase+1] = first, len(steps)
	}
	return steps, bounds
}

// inside returns which of n outputs, counted from the first, read no padding from a start.
func (a *unfoldedAxis) inside(start, first, n int) (lo, hi int) {
	at := first*a.stride + start
	if a.stride == 1 {
		return max(-at, 0), min(a.in-at, n)
	}
	return ceilDiv(max(-at, 0), a.stride), min(ceilDiv(max(a.in-at, 0), a.stride), n)
}

// readInPlace makes unfold copy nothing, if the window is a single tap that moves nothing.
func (u *unfolder) readInPlace() {
	u.inPlace = u.adjacent()
	for i := range u.axes {
		a := &u.axes[i]
		u.inPlace = u.inPlace && len(a.taps) == 1 && a.taps[0].start == 0 && a.stride == 1 && a.in == a.out
	}
	if u.inPlace {
		u.channelBytes = u.x.Row
	}
}

// room returns scratch memory for unfolding some channels.
func (u *unfolder) room(w *worker, channels int) uintptr {
	if u.inPlace {
		return 0
	}
	return w.scratch(channels * u.channelBytes)
}

// unfold lays a patch of some channels out at dst, and returns where it lies.
func (u *unfolder) unfold(w *worker, dst uintptr, channel, channels int, p patch) uintptr {
	if u.inPlace {
		return moved(u.x.At(channel, u.position(p)), p.image*u.imageBytes).Addr
	}
	t, depth, height, width := u.table, &u.axes[0], &u.axes[1], &u.axes[2]
	length := u.rowBytes / t.Size
	to := matrix{Addr: dst - uintptr(u.copyBytes), Row: u.channelBytes, Col: u.rowBytes}
	pad := func(row, rows, rowBytes, col, cols int) {
		if rows > 0 && cols > 0 {
			w.boxes(t.CopyBox, channels, rows, cols, matrix{Addr: to.At(0, row).Addr + uintptr(col*t.Size), Row: to.Row, Col: rowBytes}, matrix{Addr: u.padding})
		}
	}
	for _, dc := range depth.copies {
		d := p.depth*depth.stride + dc.start
		for _, hc := range height.copies {
			rows := p.rows + hc.extra + int(simd.Bit(u.wraps))
			top, bottom := height.inside(hc.start, p.row, rows)
			for _, wc := range width.copies {
				to.Addr += uintptr(u.copyBytes)
				left, right := width.inside(wc.start, p.col, min(p.cols+wc.extra, length/u.together))
				if d < 0 || d >= depth.in || top >= bottom || left >= right {
					pad(0, rows, u.rowBytes, 0, length)
					continue
				}
				from := u.x.At(channel, (d*height.in+(p.row+top)*height.stride+hc.start)*width.in+(p.col+left)*width.stride+wc.start)
				from.Col = height.stride * width.in * t.Size
				u.gather(w, moved(to.At(0, top), left*t.Size), moved(from, p.image*u.imageBytes), p.images, channels, bottom-top, right-left)
				slot := length / u.together
				pad(0, top, u.rowBytes, 0, length)
				pad(bottom, rows-bottom, u.rowBytes, 0, length)
				pad(top, (bottom-top)*u.together, slot*t.Size, 0, left)
				pad(top, (bottom-top)*u.together, slot*t.Size, right, slot-right)
				pad(top, bottom-top, u.rowBytes, p.images*slot, length-p.images*slot)
			}
		}
	}
	return dst
}

// gather copies a box for each image. Its planes are the channels, or the images if those are more.
func (u *unfolder) gather(w *worker, dst, src matrix, images, channels, rows, cols int) {
	dstStep, srcStep := u.cols*u.table.Size, u.imageBytes
	if images > channels {
		images, channels, dst.Row, dstStep, src.Row, srcStep = channels, images, dstStep, dst.Row, srcStep, src.Row
	}
	// Rows that lie equally far apart are one long row. What that puts between them is padded over.
	step := u.axes[2].stride
	if u.together == 1 && dst.Col*step == src.Col && dst.Col < 2*cols*u.table.Size && step <= 2 {
		rows, cols = 1, (rows-1)*dst.Col/u.table.Size+cols
	}
	for i := range images {
		w.gatherBox(u.table, moved(dst, i*dstStep), moved(src, i*srcStep), channels, rows, cols, step)
	}
}

// gatherBox copies a box whose columns are step elements apart in src.
func (w *worker) gatherBox(t *simd.Table, dst, src matrix, planes, rows, cols, step int) {
	switch {
	case step == 1 || cols == 1:
		w.boxes(t.CopyBox, planes, rows, cols, dst, src)
	case step == 2 && cols >= simd.LeastBox:
		w.boxes(t.HalveBox, planes, rows, cols, dst, src)
	case step == 4 && cols >= simd.LeastBox:
		w.boxes(t.QuarterBox, planes, rows, cols, dst, src)
	default:
		stridedBox(t, dst, src, planes, rows, cols, 1, step)
	}
}

// stridedBox is CopyBox, where the columns are some elements apart.
func stridedBox(t *simd.Table, dst, src matrix, planes, rows, cols, dstStep, srcStep int) {
	size := t.Size
	for p := range planes {
		to, from := matrix{Addr: dst.At(p, 0).Addr, Row: dst.Col, Col: dstStep * size}, matrix{Addr: src.At(p, 0).Addr, Row: src.Col, Col: srcStep * size}
		casts[t.DType][t.DType].over(to, from, rows, cols)
	}
}
