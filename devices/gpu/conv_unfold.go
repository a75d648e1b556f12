package gpu

import "github.com/gradbook/gradbook/devices"

var (
	unfoldKernels = convFamily("conv_unfold")
	foldKernels   = convFamily("conv_fold")
)

// maxUnfolded bounds the bytes of the windows and the outputs of the images that are multiplied at once.
const maxUnfolded = 128 << 20

// unfoldedConv stores the windows of some images at a time, so that the pass is a product for the
// driver's library. It reports whether it did, which it does not if one image's windows are too large.
func (d *Device) unfoldedConv(c *conv) bool {
	a, dtype, images := &c.args, c.y.DType, c.x.Shape[0]
	bundles, taps, points := a.bundles.size, a.window.taps.volume(), a.window.out.volume()
	depth := a.ins * taps
	most := d.maxUnfolded / dtype.Size() / points / (bundles * (depth + a.outs))
	if most == 0 {
		return false
	}
	step := ceilDiv(images, ceilDiv(images, most))
	if !d.multiplies(dtype, a.outs, step*points, depth, bundles) {
		return false
	}

	// The weights are [bundles, outs, depth]. Their gradient is summed over the steps in full precision.
	weight, total, whole := c.weight, c.weight, step == images
	if !weight.IsDense() || c.pass == WeightGrad && !whole {
		if weight = d.temp(dtype, weight.Dims()...); c.pass != WeightGrad {
			d.copy(&weight, &c.weight)
		} else if !whole {
			total = d.temp(dtype.Arithmetic(), weight.Dims()...)
		}
	}
	weights := devices.Dense(weight.Mem, dtype, bundles, a.outs, depth)
	weights.Offset = weight.Offset
	columnsMem, outputsMem := d.temp(dtype, bundles, depth, step*points).Mem, d.temp(dtype, bundles, a.outs, step*points).Mem

	none, used := devices.View{}, d.used
	for first := 0; first < images && d.err == nil; first += step {
		n := min(step, images-first)
		x, y := sliced(c.x, 0, first, n), sliced(c.y, 0, first, n)
		columns, outputs := devices.Dense(columnsMem, dtype, bundles, depth, n*points), devices.Dense(outputsMem, dtype, bundles, a.outs, n*points)
		swapped := y.Transposed(0, 1)
		asImages := devices.Dense(outputsMem, dtype, swapped.Dims()...).Transposed(0, 1)
		args := *a
		args.x, args.depth, args.lanes, args.channels = imageOf(&x), taps, by(n*points), by(x.Shape[1])
		if c.pass != InputGrad {
			args.count = x.Shape[1] * n * points
			launch(d, unfoldKernels.of(dtype), groupsFor(args.count), &args, columnsMem, x.Mem)
		}
		if c.pass != Forward {
			d.copy(&asImages, &y)
		}
		switch c.pass {
		case Forward:
			d.product(&outputs, &weights, &columns, &none)
			d.addBias(&y, &asImages, &c.bias)
		case InputGrad:
			turned := weights.Transposed(1, 2)
			d.product(&columns, &turned, &outputs, &none)
			args.count = x.Len()
			launch(d, foldKernels.of(dtype), groupsFor(args.count), &args, x.Mem, columnsMem)
		case WeightGrad:
			turned := columns.Transposed(1, 2)
			if d.product(&weights, &outputs, &turned, &none); first > 0 {
				d.elementwise(devices.Add, total.DType, &total, &total, &weight, &none)
			} else if total != weight {
				d.copy(&total, &weight)
			}
		}
		d.used = used
	}
	if c.pass == WeightGrad && !whole {
		d.copy(&c.weight, &total)
	}
	return true
}
