package cpu

import "github.com/gradbook/gradbook/devices"

// ConvGrad implements devices.Convolver.
func (d *Device) ConvGrad(dx, dweight, dbias, dy, x, weight view, window devices.Window, groups int) (err error) {
	if dy.Len() == 0 {
		return devices.ErrDeclined
	}
	w := d.begin()
	defer w.end(&err)
	w.denseInputs(&dy)
	if !dx.Absent() {
		w.convInputGrad(&dx, &dy, &weight, &window, groups)
	}
	if !dweight.Absent() {
		w.convWeightGrad(&dweight, &dy, &x, &window, groups)
	}
	if !dbias.Absent() {
		total := devices.Dense(dbias.Mem, dbias.DType, 1, dy.Shape[1], 1, 1, 1)
		total.Rank, total.Offset, total.Strides[1] = dy.Rank, dbias.Offset, dbias.Strides[0]
		w.reduce(devices.Sum, &total, &dy)
	}
	return nil
}

// channelBlocks splits the channels of a group, so that a large layer's unfolded
// rows stay in cache, and a small batch still has work for every thread.
type channelBlocks struct {
	convolution
	block, blocks int
}

func (c *channelBlocks) split() {
	c.block = evenly(c.channels, max(1, 288/c.taps()), 1)
	c.blocks = ceilDiv(c.channels, c.block)
	c.cut(c.block)
}

// An inputGradJob's item is a block of channels of one group of one image.
type inputGradJob struct{ channelBlocks }

func (w *worker) convInputGrad(dx, dy, weight *view, window *devices.Window, groups int) {
	j := scratchValue[inputGradJob](w)
	if !j.set(w, dy, dx, weight, window, groups) {
		return
	}
	w.denseInputs(weight)
	w.denseOutputs(dx)
	j.x, j.y, j.weight = plane(dx, j.inputs(), 1), plane(dy, j.outputs(), 1), plane(weight, j.channels*j.taps(), 1)
	j.split()
	w.parallel(j, j.images*groups*j.blocks, j.cost(j.block))
}

func (j *inputGradJob) run(w *worker, lo, hi int) {
	u := j.newUnfolding(w, j.block, 1)
	for item := lo; item < hi; item++ {
		group, first := item/j.blocks, item%j.blocks*j.block
		channels, dx := min(j.block, j.channels-first), j.x.At(group*j.channels+first, 0)
		weight := j.weight.At(group%j.groups*j.filters, first*j.taps())
		zero(dx, channels, j.inputs())
		for i := 0; i < j.patches() && !w.stopped(); i++ {
			p, position := j.patch(i)
			w.gemm(j.table, &product{
				c: u.matrix, a: weight.T(), b: j.y.At(group*j.filters, position),
				m: channels * j.taps(), n: p.rows * p.cols, k: j.filters,
			})
			j.transfer(w, u.matrix, dx, channels, p, true)
		}
	}
}

// A weightGradJob's item is a block of channels of one group, over a chunk of the
// images. Each chunk has its own copy of the gradient, and the copies are summed.
type weightGradJob struct {
	channelBlocks
	chunk int
}

func (w *worker) convWeightGrad(dweight, dy, x *view, window *devices.Window, groups int) {
	j := scratchValue[weightGradJob](w)
	if !j.set(w, dy, x, dweight, window, groups) {
		return
	}
	w.denseInputs(x)
	j.x, j.y = plane(x, j.inputs(), 1), plane(dy, j.outputs(), 1)
	j.split()
	j.chunk = max(ceilDiv(j.images, ceilDiv(32, groups*j.blocks)), min(j.images, 512/j.outputs()))
	chunks := ceilDiv(j.images, j.chunk)
	j.weight = w.matrix(chunks*groups*j.filters, j.channels*j.taps(), j.table.Size)
	w.parallel(j, chunks*groups*j.blocks, j.chunk*j.cost(j.block))
	w.sumParts(dweight, j.weight.Addr, chunks)
}

func (j *weightGradJob) run(w *worker, lo, hi int) {
	// The product runs over the positions, so small images go several at a time.
	t, together := j.table, min(j.chunk, max(1, 192/j.outputs()))
	u, dys := j.newUnfolding(w, j.block, together), w.padded(j.filters, together*j.patchRows*j.patchCols, t.Size)
	// It is taken transposed, so that what must be packed is dy, which is smaller than
	// the unfolded input.
	sum := w.matrix(j.block*j.taps(), j.filters, t.Size)
	for item := lo; item < hi; item++ {
		chunk, group, first := item/(j.groups*j.blocks), item/j.blocks%j.groups, item%j.blocks*j.block
		channels, end := min(j.block, j.channels-first), min((chunk+1)*j.chunk, j.images)
		mul := product{c: sum, a: u.matrix, b: dys.T(), m: channels * j.taps(), n: j.filters}
		for i := range j.patches() {
			p, position := j.patch(i)
			for image := chunk * j.chunk; image < end && !w.stopped(); image += together {
				mul.k = 0
				for slot := range min(together, end-image) {
					at := (image+slot)*j.groups + group
					j.unfold(w, &u, slot, j.x.At(at*j.channels+first, 0), channels, p)
					if dy := j.y.At(at*j.filters, position); together == 1 {
						mul.b = dy.T()
					} else {
						w.convert(t.DType, dys.At(0, mul.k), t.DType, dy, j.filters, p.rows*p.cols)
					}
					mul.k += p.rows * p.cols
				}
				if turned := mul; mul.suitsDots(t) {
					turned.transpose()
					w.dots(t, &turned)
				} else {
					w.gemm(t, &mul)
				}
				mul.init = sum
			}
		}
		w.convert(t.DType, j.weight.At((chunk*j.groups+group)*j.filters, first*j.taps()), t.DType, sum.T(), j.filters, mul.m)
	}
}
