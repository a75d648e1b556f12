package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A convolution is a matrix product with the unfolded input, which has a row for
// each channel and tap, and a column for each output position. It is unfolded one
// patch of outputs at a time, so that it stays in the L2 cache.
type convolution struct {
	sliding
	table                      *simd.Table
	images, groups             int
	channels, filters          int    // in a group
	x, y                       matrix // a row for each channel of each image
	weight                     matrix // a row for each filter
	patchRows, patchCols       int    // a patch is whole rows of the output, or part of one
	patchesDown, patchesAcross int
}

// A patch is a rectangle of outputs at one depth. They are adjacent in y.
type patch struct{ depth, row, col, rows, cols int }

const patchBytes = 128 << 10

// set takes the shapes, and reports whether there is anything to multiply.
func (c *convolution) set(w *worker, y, x, weight *view, window *devices.Window, groups int) bool {
	if x.Len() == 0 || y.Len() == 0 || weight.Len() == 0 || !y.DType.IsFloat() {
		w.fail(devices.ErrDeclined)
		return false
	}
	c.sliding, c.table = newSliding(x.Dims()[2:], y.Dims()[2:], weight.Dims()[2:], window), w.kernels.For(y.DType)
	c.images, c.groups, c.channels, c.filters = x.Shape[0], groups, weight.Shape[1], weight.Shape[0]/groups
	return true
}

// cut chooses the patches, for unfolding some channels at a time.
func (c *convolution) cut(channels int) {
	height, width := c.sliding[1].out, c.sliding[2].out
	positions := max(patchBytes/(channels*c.taps()*c.table.Size), 128)
	c.patchRows, c.patchCols = evenly(height, max(1, positions/width), 1), width
	if width > 2*positions {
		c.patchCols = evenly(width, positions, 16)
	}
	c.patchesDown, c.patchesAcross = ceilDiv(height, c.patchRows), ceilDiv(width, c.patchCols)
}

func (c *convolution) patches() int { return c.sliding[0].out * c.patchesDown * c.patchesAcross }

// patch returns a patch, and its place in a channel of y.
func (c *convolution) patch(i int) (p patch, position int) {
	height, width := c.sliding[1].out, c.sliding[2].out
	p.depth, p.row, p.col = i/(c.patchesDown*c.patchesAcross), i/c.patchesAcross%c.patchesDown*c.patchRows, i%c.patchesAcross*c.patchCols
	p.rows, p.cols = min(c.patchRows, height-p.row), min(c.patchCols, width-p.col)
	return p, (p.depth*height+p.row)*width + p.col
}

// cost returns the cost of one product for one image and group, over some channels.
func (c *convolution) cost(channels int) int {
	return 200 + c.outputs()*channels*c.taps()*(c.filters+8)/(160/c.table.Size)
}

// An unfolding is scratch memory for the unfolded input of a patch, for some images
// side by side.
type unfolding struct {
	matrix
	channels, images int
	zeroed           patch // whose padding holds zeros already
}

func (c *convolution) newUnfolding(w *worker, channels, images int) unfolding {
	return unfolding{matrix: w.padded(channels*c.taps(), images*c.patchRows*c.patchCols, c.table.Size), channels: channels, images: images}
}

// unfold fills one image's columns of u from some channels of x.
func (c *convolution) unfold(w *worker, u *unfolding, image int, x matrix, channels int, p patch) {
	if u.zeroed != p && c.overhangs() {
		zero(u.matrix, u.channels*c.taps(), u.images*p.rows*p.cols)
		u.zeroed = p
	}
	c.transfer(w, u.At(0, image*p.rows*p.cols), x, channels, p, false)
}

// transfer copies channels of x into their unfolded form, or adds that back into x.
func (c *convolution) transfer(w *worker, unfolded, x matrix, channels int, p patch, back bool) {
	t, depth, height, width := c.table, &c.sliding[0], &c.sliding[1], &c.sliding[2]
	taps, tap := c.taps(), -1
	for kd := range depth.kernel {
		d := depth.source(p.depth, kd)
		for kh := range height.kernel {
			top, bottom := height.inside(kh, p.row, p.row+p.rows)
			for kw := range width.kernel {
				tap++
				left, right := width.inside(kw, p.col, p.col+p.cols)
				if d < 0 || d >= depth.in || top >= bottom || left >= right {
					continue
				}
				flat := matrix{Addr: unfolded.At(tap, (top-p.row)*p.cols+left-p.col).Addr, Row: taps * unfolded.Row, Col: p.cols * t.Size}
				image := x.At(0, (d*height.in+height.source(top, kh))*width.in+width.source(left, kw))
				image.Col = height.stride * width.in * t.Size
				switch {
				case width.stride > 1 && t.Size == 4:
					stridedBox[float32](flat, image, channels, bottom-top, right-left, width.stride*t.Size, back)
				case width.stride > 1:
					stridedBox[float64](flat, image, channels, bottom-top, right-left, width.stride*t.Size, back)
				case back:
					w.boxes(t.AddBox, channels, bottom-top, right-left, image, flat)
				default:
					w.boxes(t.CopyBox, channels, bottom-top, right-left, flat, image)
				}
			}
		}
	}
}

// stridedBox is CopyBox into flat, or AddBox into image, where the elements of a row
// of image are step bytes apart.
func stridedBox[T float](flat, image matrix, planes, rows, cols, step int, back bool) {
	for p := range planes {
		for i := range rows {
			row, spread := native.Slice[T](flat.At(p, i).Addr, cols), matrix{Addr: image.At(p, i).Addr, Col: step}
			if back {
				for j, x := range row {
					*simd.Elem[T](spread, 0, j) += x
				}
				continue
			}
			for j := range row {
				row[j] = *simd.Elem[T](spread, 0, j)
			}
		}
	}
}

// A convJob's item is a patch of one group of one image.
type convJob struct {
	convolution
	bias matrix
}

// Conv implements devices.Convolver.
func (d *Device) Conv(y, x, weight, bias view, window devices.Window, groups int) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[convJob](w)
	if !j.set(w, &y, &x, &weight, &window, groups) {
		return nil
	}
	w.denseInputs(&x, &weight, &bias)
	w.denseOutputs(&y)
	j.x, j.y, j.weight = plane(&x, j.inputs(), 1), plane(&y, j.outputs(), 1), plane(&weight, j.channels*j.taps(), 1)
	if !bias.Absent() {
		j.bias = plane(&bias, 1, 0)
	}
	j.cut(j.channels)
	w.parallel(j, j.images*groups*j.patches(), j.cost(j.channels)/j.patches())
	return nil
}

func (j *convJob) run(w *worker, lo, hi int) {
	u := j.newUnfolding(w, j.channels, 1)
	for item := lo; item < hi; item++ {
		group := item / j.patches() // counted over all the images
		p, position := j.patch(item % j.patches())
		filter := group % j.groups * j.filters
		j.unfold(w, &u, 0, j.x.At(group*j.channels, 0), j.channels, p)
		mul := product{
			c: j.y.At(group*j.filters, position), a: j.weight.At(filter, 0), b: u.matrix,
			m: j.filters, n: p.rows * p.cols, k: j.channels * j.taps(),
		}
		if j.bias.Addr != 0 {
			w.call(j.table.Map[devices.Copy], mul.m, mul.n, mul.c, j.bias.At(filter, 0))
			mul.init = mul.c
		}
		w.gemm(j.table, &mul)
	}
}
