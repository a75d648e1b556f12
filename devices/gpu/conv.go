package gpu

import "github.com/gradbook/gradbook/devices"

var (
	convKernels        = newFamily[convArgs]("conv", floats...)
	convDXKernels      = newFamily[convArgs]("conv_dx", floats...)
	convDWeightKernels = newFamily[convArgs]("conv_dweight", floats...)
	poolKernels        = newFamily[poolArgs]("pool", floats...)
	poolGradKernels    = newFamily[poolArgs]("pool_grad", floats...)
)

// maxPoints bounds the sizes, counts and distances of these kernels, which keep
// coordinates in 32 bits. Larger cases are declined.
const maxPoints = 1 << 30

// A box is three spatial sizes. Fewer spatial axes are the last ones of three.
type box struct{ z, y, x divisor }

func boxOf(sizes []int) box {
	s := padded(sizes, 1)
	return box{by(s[0]), by(s[1]), by(s[2])}
}

func (b *box) volume() int { return b.z.size * b.y.size * b.x.size }

func padded(values []int, fill int) [3]int {
	all := [3]int{fill, fill, fill}
	copy(all[3-len(values):], values)
	return all
}

// An image is a view of two axes and one to three spatial ones.
type image struct {
	start   int
	strides [5]int
}

func imageOf(v *devices.View) image {
	s := padded(v.Strides[2:v.Rank], 0)
	return image{v.Offset, [5]int{v.Strides[0], v.Strides[1], s[0], s[1], s[2]}}
}

// A window is a devices.Window with the sizes that it relates.
type window struct {
	in, out, taps, stride box
	padding, dilation     [3]int
}

// windowOf also reports whether every coordinate is within maxPoints.
func windowOf(x, y *devices.View, taps []int, w *devices.Window) (window, bool) {
	n := x.Rank - 2
	fits := max(x.Len(), y.Len()) < maxPoints
	for i := range n {
		reach := float64(y.Shape[2+i])*float64(w.Stride[i]) + float64(taps[i])*float64(w.Dilation[i])
		fits = fits && reach < maxPoints && abs(w.Padding[i]) < maxPoints
	}
	return window{
		in: boxOf(x.Shape[2:x.Rank]), out: boxOf(y.Shape[2:y.Rank]), taps: boxOf(taps), stride: boxOf(w.Stride[:n]),
		padding: padded(w.Padding[:n], 0), dilation: padded(w.Dilation[:n], 1),
	}, fits
}

type convArgs struct {
	window                      window
	x, y, weight                image
	bias                        vector
	ins, outs                   int // channels in each bundle, which PyTorch calls a group
	cols, depth, span           int // of the product, and of one part of its depth
	bundles, tileRows, tileCols divisor
}

// planConv takes x and weight for their shapes, so their gradients may stand in.
func planConv(y, x, weight *devices.View, w *devices.Window, groups int) (convArgs, bool) {
	window, fits := windowOf(x, y, weight.Shape[2:weight.Rank], w)
	return convArgs{
		window: window, x: imageOf(x), y: imageOf(y), weight: imageOf(weight),
		ins: weight.Shape[1], outs: weight.Shape[0] / groups, bundles: by(groups),
	}, fits && weight.Len() < maxPoints
}

// product sizes each bundle's product, and returns the number of tiles in all.
func (a *convArgs) product(rows, cols, depth int) int {
	a.cols, a.depth = cols, depth
	a.tileRows, a.tileCols = by(ceilDiv(rows, tile)), by(ceilDiv(cols, tile))
	return a.bundles.size * a.tileRows.size * a.tileCols.size
}

// Conv computes a convolution.
func (d *Device) Conv(y, x, weight, bias devices.View, w devices.Window, groups int) (err error) {
	args, ok := planConv(&y, &x, &weight, &w, groups)
	if !ok {
		return devices.ErrDeclined
	}
	defer d.begin(&y).end(&err)
	args.bias = vectorOf(&bias)
	tiles := args.product(args.outs, y.Shape[0]*args.window.out.volume(), args.ins*args.window.taps.volume())
	launch(d, convKernels.of(y.DType), tiles, &args, y.Mem, x.Mem, weight.Mem, bias.Mem)
	return nil
}

// ConvGrad computes the gradients of Conv.
func (d *Device) ConvGrad(dx, dweight, dbias, dy, x, weight devices.View, w devices.Window, groups int) (err error) {
	var forInput, forWeight convArgs
	inputFits, weightFits := true, true
	if !dx.Absent() {
		forInput, inputFits = planConv(&dy, &dx, &weight, &w, groups)
	}
	if !dweight.Absent() {
		forWeight, weightFits = planConv(&dy, &x, &dweight, &w, groups)
	}
	if !inputFits || !weightFits {
		return devices.ErrDeclined
	}
	defer d.begin(&dy).end(&err)

	if args := &forInput; !dx.Absent() {
		tiles := args.product(args.ins, dx.Shape[0]*args.window.in.volume(), args.outs*args.window.taps.volume())
		launch(d, convDXKernels.of(dy.DType), tiles, args, dx.Mem, dy.Mem, weight.Mem)
	}
	if args := &forWeight; !dweight.Absent() && dweight.Len() > 0 {
		tiles := args.product(args.outs, args.ins*args.window.taps.volume(), dy.Shape[0]*args.window.out.volume())
		var shape [devices.MaxRank]int
		shape[0], args.span = cut(tiles, args.depth)
		copy(shape[1:], dweight.Dims())
		partials := d.temp(dy.DType.Arithmetic(), shape[:dweight.Rank+1]...)
		launch(d, convDWeightKernels.of(dy.DType), tiles*shape[0], args, partials.Mem, dy.Mem, x.Mem)
		d.sumParts(&dweight, &partials)
	}
	if !dbias.Absent() {
		sums := dbias
		for sums.Rank < dy.Rank {
			sums = column(sums)
		}
		sums = sums.Transposed(0, 1)
		d.reduce(devices.Sum, &sums, &dy)
	}
	return nil
}

type poolArgs struct {
	window          window
	x, y, winners   image
	channels        divisor
	count, tapCount int
}

func planPool(y, where, x *devices.View, size [3]int, w *devices.Window) (poolArgs, bool) {
	window, fits := windowOf(x, y, size[:x.Rank-2], w)
	args := poolArgs{window: window, x: imageOf(x), y: imageOf(y), winners: imageOf(where), channels: by(x.Shape[1]), tapCount: window.taps.volume()}
	return args, fits && args.tapCount < maxPoints
}

// MaxPool takes the maximum of each window of x.
func (d *Device) MaxPool(y, where, x devices.View, size [3]int, w devices.Window) (err error) {
	args, ok := planPool(&y, &where, &x, size, &w)
	if !ok {
		return devices.ErrDeclined
	}
	defer d.begin(&y).end(&err)
	args.count = y.Len()
	launch(d, poolKernels.of(y.DType), groupsFor(args.count), &args, y.Mem, where.Mem, x.Mem)
	return nil
}

// MaxPoolGrad computes the gradient of MaxPool.
func (d *Device) MaxPoolGrad(dx, dy, where devices.View, size [3]int, w devices.Window) (err error) {
	args, ok := planPool(&dy, &where, &dx, size, &w)
	if !ok {
		return devices.ErrDeclined
	}
	defer d.begin(&dy).end(&err)
	args.count = dx.Len()
	launch(d, poolGradKernels.of(dy.DType), groupsFor(args.count), &args, dx.Mem, where.Mem, dy.Mem)
	return nil
}
