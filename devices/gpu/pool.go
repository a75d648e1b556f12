package gpu

import "github.com/gradbook/gradbook/devices"

var (
	poolKernels     = newFamily[poolArgs]("pool", floats...)
	poolGradKernels = newFamily[poolArgs]("pool_grad", floats...)
)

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
