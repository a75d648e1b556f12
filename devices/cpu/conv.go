package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A convolution is a product of the weights with the unfolded input, which has a run for each
// channel and tap.
type convolution struct {
	unfolder
	window            sliding
	groups, bundle    int    // a bundle of groups is unfolded at once
	channels, filters int    // that a group reads, and writes
	y                 matrix // a row for each filter of each image
}

// set takes the shapes, and reports whether there is anything to multiply. If backward, it is
// y that is read and x that is written.
func (c *convolution) set(w *worker, y, x, weight *view, window *devices.Window, groups int, backward bool) bool {
	if x.Len() == 0 || y.Len() == 0 || weight.Len() == 0 || !y.DType.IsFloat() {
		w.fail(devices.ErrDeclined)
		return false
	}
	c.window = newSliding(x.Dims()[2:], y.Dims()[2:], weight.Dims()[2:], window)
	c.window.flatten()
	c.unfolder.set(w, w.kernels.For(y.DType), &c.window, backward)
	c.images, c.groups, c.channels, c.filters = x.Shape[0], groups, weight.Shape[1], weight.Shape[0]/groups
	if backward {
		c.channels, c.filters = c.filters, c.channels
	}
	return true
}

// place takes the dense tensors that are read and written.
func (c *convolution) place(y, x *view) {
	c.x, c.y = plane(x, x.Len()/(c.images*c.groups*c.channels), 1), plane(y, y.Len()/(c.images*c.groups*c.filters), 1)
	c.imageBytes = c.groups * c.channels * c.x.Row
}

// cut chooses the patches and bundles, for some channels of each group at a time.
func (c *convolution) cut(w *worker, channels, most int) {
	c.unfolder.cut(w, channels, most, false, 0)
	c.bundle = evenly(c.groups, max(1, bundleBytes/(channels*c.channelBytes)), 1)
}

// cost returns the cost of a patch of a bundle.
func (c *convolution) cost(channels, filters int) int {
	return 200 + c.bundle*(c.together*c.rows*c.cols+16)*channels*c.window.taps()*(filters+3)/(240/c.table.Size)
}

// A convJob's item is a block of filters of a bundle of groups, in one patch.
type convJob struct {
	convolution
	weight, bias  matrix // a row for each filter
	steps         []simd.Step
	bounds        []int
	block, blocks int
}

// Conv implements devices.Convolver.
func (d *Device) Conv(y, x, weight, bias view, window devices.Window, groups int) (err error) {
	w := d.begin()
	defer w.end(&err)
	switch j := scratchValue[convJob](w); {
	case !j.set(w, &y, &x, &weight, &window, groups, false):
	case j.isProduct():
		w.rowsOf(&x, &weight)
		w.resultRows(&y)
		weight = weight.Transposed(0, 1)
		w.matMul(&y, &x, &weight, &bias)
	case groups == 1 && 2*j.images*j.window.outputs() <= j.table.Narrow:
		j.fewOutputs(w, &y, &x, &weight, &bias)
	default:
		j.start(w, &y, &x, &weight, &bias)
	}
	return nil
}

// isProduct reports whether each image is one row of a matrix product.
func (c *convolution) isProduct() bool { return c.groups == 1 && c.window.coversAll() }

// rowsOf makes matrices of some operands, with a row for each step along the first axis.
func (w *worker) rowsOf(vs ...*view) {
	for _, v := range vs {
		w.compact(v)
		offset := v.Offset
		*v = devices.Dense(v.Mem, v.DType, v.Shape[0], v.Len()/v.Shape[0])
		v.Offset = offset
	}
}

// resultRows is rowsOf for a destination.
func (w *worker) resultRows(v *view) {
	if !v.IsDense() {
		w.staged = append(w.staged, [2]view{*v, w.temporary(v, v.DType)})
		*v = w.staged[len(w.staged)-1][1]
	}
	w.rowsOf(v)
}

// fewOutputs serves where the outputs would not fill a vector. It gathers what each one reads
// into a row, so that the product runs along the weights.
func (c *convolution) fewOutputs(w *worker, y, x, weight, bias *view) {
	w.denseOutputs(y)
	w.denseInputs(x, weight, bias)
	t, depth, height, width := c.table, &c.window[0], &c.window[1], &c.window[2]
	outputs, taps := c.window.outputs(), c.window.taps()
	rows := w.matrix(c.images*outputs, c.channels*taps, t.Size)
	if c.window.overhangs() {
		zero(rows, c.images*outputs, c.channels*taps)
	}
	for row := range c.images * outputs {
		d, h, o := row%outputs/(height.out*width.out), row/width.out%height.out, row%width.out
		front, back := depth.tapsInside(d)
		top, bottom := height.tapsInside(h)
		left, right := width.tapsInside(o)
		for kd := front; kd < back && top < bottom && left < right; kd++ {
			dst := matrix{Addr: rows.At(row, (kd*height.kernel+top)*width.kernel+left).Addr, Row: taps * t.Size, Col: width.kernel * t.Size}
			src := plane(x, c.window.inputs(), 1).At(row/outputs*c.channels, (depth.source(d, kd)*height.in+height.source(h, top))*width.in+width.source(o, left))
			src.Col = height.dilation * width.in * t.Size
			w.gatherBox(t, dst, src, c.channels, bottom-top, right-left, width.dilation)
		}
	}
	dst := devices.Dense(y.Mem, y.DType, c.images, c.filters, outputs).Transposed(1, 2)
	a, b := devices.Dense(devices.Memory(rows.Addr), t.DType, c.images, outputs, c.channels*taps), devices.Dense(weight.Mem, t.DType, c.filters, c.channels*taps).Transposed(0, 1)
	dst.Offset, b.Offset = y.Offset, weight.Offset
	w.matMul(&dst, &a, &b, bias)
}

func (j *convJob) start(w *worker, y, x, weight, bias *view) {
	if x.DType == devices.BFloat16 && w.kernels.Paired != nil && j.channels%2 == 0 {
		w.pairUp(x, j.images*j.groups*j.channels)
		w.pairUp(weight, j.groups*j.filters*j.channels)
		j.table, j.channels = w.kernels.Paired, j.channels/2
	}
	w.denseInputs(x, weight, bias)
	w.denseOutputs(y)
	j.place(y, x)
	j.weight, j.bias = plane(weight, j.channels*j.window.taps(), 1), w.constant(j.table, 0)
	if !bias.Absent() {
		j.bias = plane(bias, 1, 0)
	}
	if j.depthwise(w) || j.byLines(w) {
		return
	}
	j.cut(w, j.channels, 1024)
	if j.x.Row%1024 != 0 || j.filters <= 2*simd.TileRows { // otherwise the strips would find its rows evicting each other
		j.readInPlace()
	}
	j.steps, j.bounds = j.listSteps(w, j.channels)
	items := j.shareFilters(j.patches() * ceilDiv(j.groups, j.bundle))
	w.parallel(j, items, j.cost(j.channels, j.block))
}

// shareFilters cuts the filters of some items into blocks, and returns how many items that makes. Each
// block lays the input out again, so there are several only where threads would idle.
func (j *convJob) shareFilters(items int) int {
	j.block = j.filters
	if team := threads(); items < 4*team && items%team != 0 {
		j.block = evenly(j.filters, max(4*simd.TileRows, ceilDiv(j.filters, team)), simd.TileRows)
	}
	j.blocks = ceilDiv(j.filters, j.block)
	return items * j.blocks
}

// stagedFilters is how many filters' results wait in scratch memory, if they must.
const stagedFilters = 16 * simd.TileRows

func (j *convJob) run(w *worker, lo, hi int) {
	room, bundles := j.room(w, j.bundle*j.channels), ceilDiv(j.groups, j.bundle)
	var staged matrix
	if !j.adjacent() {
		staged = w.padded(j.axes[2].phases*min(j.filters, stagedFilters), j.together*j.rows*j.cols, j.table.Size)
	}
	for item := lo; item < hi; item++ {
		first, group, p := item%j.blocks*j.block, item/j.blocks%bundles*j.bundle, j.patch(item/(j.blocks*bundles))
		groups, end := min(j.bundle, j.groups-group), min(first+j.block, j.filters)
		unfolded := j.unfold(w, room, group*j.channels, groups*j.channels, p)
		if staged.Addr == 0 && j.filters <= simd.TileRows && len(j.steps) > 0 {
			j.multiplyGroups(w, unfolded, group, groups, p)
			continue
		}
		for g := range groups {
			from, base := unfolded+uintptr(g*j.channels*j.channelBytes), (group+g)*j.filters
			if staged.Addr == 0 {
				j.multiply(w, j.y.At(p.image*j.groups*j.filters+base+first, j.position(p)), from, base+first, end-first, j.positions(p), 0)
				continue
			}
			for f := first; f < end; f += stagedFilters {
				j.throughStage(w, staged, from, base+f, min(stagedFilters, end-f), p)
			}
		}
	}
}

// multiply computes n outputs of one phase, for some filters.
func (j *convJob) multiply(w *worker, y matrix, unfolded uintptr, first, filters, n, phase int) {
	t, tile := j.table, &w.tile
	steps := j.steps[j.bounds[phase]:j.bounds[phase+1]]
	if len(steps) == 0 { // only a gradient has such a phase, and that has no bias
		zero(y, filters, n)
		return
	}
	strips, width := ceilDiv(filters, simd.TileRows), n
	if strips > 1 { // the strips share what fits L1, or else one panel
		width = t.Panel * max(1, bundleBytes/(j.channels*j.copies*t.Size*t.Panel))
	}
	tile.Depth, tile.Steps = len(steps), native.Addr(&steps[0])
	for col := 0; col < n && (len(steps)*filters < 1<<12 || !w.stopped()); col += width {
		tile.Cols, tile.B = min(width, n-col), matrix{Addr: unfolded + uintptr(col*t.Size), Col: t.Panel * t.Size}
		for f, left := 0, strips; left > 0; left-- {
			rows := ceilDiv(filters-f, left)
			tile.C, tile.A, tile.Init = y.At(f, col), j.weight.At(first+f, 0), j.bias.At(first+f, 0)
			t.Taps[rows-1](tile)
			f += rows
		}
	}
}

// multiplyGroups is multiply for groups that are each one strip, as in a depthwise convolution.
func (j *convJob) multiplyGroups(w *worker, unfolded uintptr, group, groups int, p patch) {
	t, tile, first := j.table, &w.tile, group*j.filters
	*tile = simd.TileArgs{
		Cols: j.positions(p), Depth: len(j.steps), Steps: native.Addr(&j.steps[0]), B: matrix{Addr: unfolded, Col: t.Panel * t.Size},
		C: j.y.At(p.image*j.groups*j.filters+first, j.position(p)), A: j.weight.At(first, 0), Init: j.bias.At(first, 0),
	}
	for range groups {
		t.Taps[j.filters-1](tile)
		tile.B.Addr += uintptr(j.channels * j.channelBytes)
		tile.C.Addr, tile.A.Addr, tile.Init.Addr = tile.C.At(j.filters, 0).Addr, tile.A.At(j.filters, 0).Addr, tile.Init.At(j.filters, 0).Addr
	}
}

// throughStage computes every phase of a patch, and deals the outputs to their places.
func (j *convJob) throughStage(w *worker, staged matrix, unfolded uintptr, first, filters int, p patch) {
	t, depth, height, width := j.table, &j.axes[0], &j.axes[1], &j.axes[2]
	for outer := range depth.phases * height.phases {
		d, h := p.depth*depth.phases+outer/height.phases, p.row*height.phases+outer%height.phases
		rows := min(p.rows, ceilDiv(height.results-h, height.phases))
		if d >= depth.results || rows < 1 {
			continue
		}
		for phase := range width.phases {
			j.multiply(w, staged.At(phase*filters, 0), unfolded, first, filters, j.positions(p), outer*width.phases+phase)
		}
		dst, src := j.y.At(p.image*j.groups*j.filters+first, (d*height.results+h)*width.results+p.col*width.phases), staged
		dst.Col, src.Col = height.phases*width.results*t.Size, j.together*j.cols*t.Size
		boxes, planes, dstStep, srcStep := p.images, filters, j.groups*j.filters*j.y.Row, j.cols*t.Size
		if boxes > planes {
			boxes, planes, dst.Row, dstStep, src.Row, srcStep = planes, boxes, dstStep, dst.Row, srcStep, src.Row
		}
		cols := min(p.cols*width.phases, width.results-p.col*width.phases)
		for i := range boxes {
			w.deal(t, moved(dst, i*dstStep), moved(src, i*srcStep), planes, rows, cols, width.phases, filters*staged.Row)
		}
	}
}

// deal fills a box whose columns come from some phases in turn, which lie some bytes apart in src.
func (w *worker) deal(t *simd.Table, dst, src matrix, planes, rows, cols, phases, apart int) {
	switch {
	case phases == 1:
		w.boxes(t.CopyBox, planes, rows, cols, dst, src)
	case phases == 2 && cols/2 >= simd.LeastBox:
		w.box.Second = apart
		if w.boxes(t.ZipBox, planes, rows, cols/2, dst, src); cols%2 == 1 {
			w.boxes(t.CopyBox, planes, rows, 1, moved(dst, (cols-1)*t.Size), moved(src, cols/2*t.Size))
		}
	default:
		for phase := range min(phases, cols) {
			stridedBox(t, moved(dst, phase*t.Size), moved(src, phase*apart), planes, rows, ceilDiv(cols-phase, phases), phases, 1)
		}
	}
}
