package gpu

import (
	"errors"
	"math"

	"github.com/gradbook/gradbook/devices"
)

func withTiles(Kernel) string { return file("kernels/tiles.h") }

func convFamily(name string) *family { return newFamily[convArgs](name, floats...).with(withTiles) }

// The device's own kernels for each pass.
var (
	tiledConvKernels = [...]*family{Forward: convFamily("conv"), InputGrad: convFamily("conv_dx"), WeightGrad: convFamily("conv_dweight")}
	thinConvKernels  = [...]*family{Forward: convFamily("conv_thin"), InputGrad: convFamily("conv_thin_dx"), WeightGrad: convFamily("conv_thin_dweight")}
)

type convArgs struct {
	window                      window
	x, y, weight                image
	bias                        vector
	ins, outs                   int // channels in each bundle, which PyTorch calls a group
	cols, depth, span           int // of the product, and of one part of its depth
	bundles, tileRows, tileCols divisor
	// These are for the kernels that have no tiles.
	count                      int // of threads
	channels, perBundle, lanes divisor
}

// A conv is one pass of a convolution. The view that the pass writes is a gradient, unless it is y.
type conv struct {
	pass               Pass
	x, weight, y, bias devices.View
	slide              devices.Window
	args               convArgs
}

// prepare fills in args, and reports whether the kernels can address the views.
func (c *conv) prepare(groups int) bool {
	window, fits := windowOf(&c.x, &c.y, c.weight.Shape[2:c.weight.Rank], &c.slide)
	c.args = convArgs{
		window: window, x: imageOf(&c.x), y: imageOf(&c.y), weight: imageOf(&c.weight), bias: vectorOf(&c.bias),
		ins: c.weight.Shape[1], outs: c.weight.Shape[0] / groups, bundles: by(groups),
	}
	return fits && c.weight.Len() < maxPoints && max(reach(&c.x), reach(&c.y), reach(&c.weight)) <= math.MaxInt32
}

// reach bounds how far an element of v lies from its first.
func reach(v *devices.View) (distance int) {
	for axis := range v.Rank {
		distance += (v.Shape[axis] - 1) * abs(v.Strides[axis])
	}
	return distance
}

// result returns the view that the pass writes.
func (c *conv) result() *devices.View {
	return [...]*devices.View{Forward: &c.y, InputGrad: &c.x, WeightGrad: &c.weight}[c.pass]
}

// sizes returns those of the product that each bundle amounts to.
func (c *conv) sizes() (rows, cols, depth int) {
	a, images := &c.args, c.x.Shape[0]
	switch taps := a.window.taps.volume(); c.pass {
	case Forward:
		return a.outs, images * a.window.out.volume(), a.ins * taps
	case InputGrad:
		return a.ins, images * a.window.in.volume(), a.outs * taps
	default:
		return a.outs, a.ins * taps, images * a.window.out.volume()
	}
}

// thin reports whether most of each tile would be padding, as in a depthwise convolution. That
// holds for a library's tiles too.
func (c *conv) thin() bool {
	rows, cols, _ := c.sizes()
	if c.pass == WeightGrad {
		return 16*rows*cols <= ceilDiv(rows, tile)*ceilDiv(cols, tile)*tile*tile || c.args.ins == 1 && c.args.bundles.size > 1
	}
	return rows <= tile/8
}

// Conv computes a convolution.
func (d *Device) Conv(y, x, weight, bias devices.View, w devices.Window, groups int) (err error) {
	c := conv{pass: Forward, x: x, weight: weight, y: y, bias: bias, slide: w}
	if !c.prepare(groups) {
		return devices.ErrDeclined
	}
	defer d.begin(&y).end(&err)
	d.convolve(&c)
	return nil
}

// ConvGrad computes the gradients of Conv.
func (d *Device) ConvGrad(dx, dweight, dbias, dy, x, weight devices.View, w devices.Window, groups int) (err error) {
	forInput := conv{pass: InputGrad, x: dx, weight: weight, y: dy, slide: w}
	forWeight := conv{pass: WeightGrad, x: x, weight: dweight, y: dy, slide: w}
	if !dx.Absent() && !forInput.prepare(groups) || !dweight.Absent() && !forWeight.prepare(groups) {
		return devices.ErrDeclined
	}
	defer d.begin(&dy).end(&err)
	if !dx.Absent() {
		d.convolve(&forInput)
	}
	if !dweight.Absent() {
		d.convolve(&forWeight)
	}
	if !dbias.Absent() {
		sums := perChannel(dbias, dy.Rank)
		d.reduce(devices.Sum, &sums, &dy)
	}
	return nil
}

// perChannel returns a vector as the second axis of so many.
func perChannel(v devices.View, rank int) devices.View {
	for v.Rank < rank {
		v = column(v)
	}
	return v.Transposed(0, 1)
}

// convolve takes the best way that is open: the library for convolutions, the one for products, or
// the tiled kernel. The first two need scratch memory, and give way if there is no room for it.
func (d *Device) convolve(c *conv) {
	if d.err != nil || c.result().Len() == 0 {
		return
	}
	used := d.used
	went := func(did bool) bool {
		if d.used = used; errors.Is(d.err, devices.ErrOutOfMemory) {
			d.err = nil
			return false
		}
		return did || d.err != nil
	}
	switch empty := min(c.x.Len(), c.y.Len(), c.weight.Len()) == 0; {
	case empty:
		d.copy(c.result(), c.fill())
	case c.thin():
		d.thinConv(c)
	case !went(d.libraryConv(c)) && !went(d.unfoldedConv(c)):
		d.tiledConv(c)
	}
	d.used = used
}

// fill returns what the result is when its sums have no terms.
func (c *conv) fill() *devices.View {
	v := devices.Scalar(0)
	if !c.bias.Absent() {
		v = perChannel(c.bias, c.y.Rank)
	}
	return &v
}

// addBias sets y to sums plus the bias, if there is one. They may be the same view.
func (d *Device) addBias(y, sums, bias *devices.View) {
	if !bias.Absent() {
		along := perChannel(*bias, y.Rank)
		d.elementwise(devices.Add, y.DType.Arithmetic(), y, sums, &along, &devices.View{})
	} else if *y != *sums {
		d.copy(y, sums)
	}
}

func (d *Device) tiledConv(c *conv) {
	args, k := c.args, tiledConvKernels[c.pass].of(c.y.DType)
	rows, cols, depth := c.sizes()
	args.cols, args.depth = cols, depth
	args.tileRows, args.tileCols = by(ceilDiv(rows, tile)), by(ceilDiv(cols, tile))
	switch tiles := args.bundles.size * args.tileRows.size * args.tileCols.size; c.pass {
	case Forward:
		launch(d, k, tiles, &args, c.y.Mem, c.x.Mem, c.weight.Mem, c.bias.Mem)
	case InputGrad:
		launch(d, k, tiles, &args, c.x.Mem, c.y.Mem, c.weight.Mem)
	case WeightGrad:
		var shape [devices.MaxRank]int
		shape[0], args.span = cut(tiles, depth)
		copy(shape[1:], c.weight.Dims())
		partials := d.temp(c.y.DType.Arithmetic(), shape[:c.weight.Rank+1]...)
		launch(d, k, tiles*shape[0], &args, partials.Mem, c.y.Mem, c.x.Mem)
		d.sumParts(&c.weight, &partials)
	}
}

func (d *Device) thinConv(c *conv) {
	args, k := c.args, thinConvKernels[c.pass].of(c.y.DType)
	args.count = c.result().Len()
	args.channels, args.perBundle = by(c.result().Shape[1]), by(args.outs)
	switch c.pass {
	case Forward:
		launch(d, k, groupsFor(args.count), &args, c.y.Mem, c.x.Mem, c.weight.Mem, c.bias.Mem)
	case InputGrad:
		args.perBundle = by(args.ins)
		launch(d, k, groupsFor(args.count), &args, c.x.Mem, c.y.Mem, c.weight.Mem)
	case WeightGrad:
		const shortest, warp = 16, 32 // points for a thread, and threads that load together
		_, _, args.depth = c.sizes()
		lanes := min(args.depth, warp*max(1, min(args.depth/shortest, 2*busyGroups*Threads/args.count)/warp))
		args.lanes, args.count = by(lanes), args.count*lanes
		sums := column(c.weight)
		shape := sums.Shape
		shape[c.weight.Rank] = lanes
		partials := d.temp(c.y.DType.Arithmetic(), shape[:sums.Rank]...)
		launch(d, k, groupsFor(args.count), &args, partials.Mem, c.y.Mem, c.x.Mem)
		d.reduce(devices.Sum, &sums, &partials)
	}
}
