package gpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

// Each kernel runs twice: first it leaves sums for each part of a unit, and then it folds those
// of its unit, and writes its part of the result.
var (
	channelNormKernels     = newFamily[channelArgs]("channel_norm", floats...).with(including("prelude/channels.h"))
	channelNormGradKernels = newFamily[channelArgs]("channel_norm_grad", floats...).with(including("prelude/channels.h"))
)

// A channelArgs cuts dense tensors into units, which are the rows that are summed together: one
// channel of every item, or neighbouring channels of one. Distances count runs of elements.
type channelArgs struct {
	units, parts, cols, channels divisor
	length, span                 int // of a unit, and of a part
	unitStride, rowStride        int
	rows                         int // channels in a unit
	run                          int // 4 if every tensor is aligned to that, and else 1
	lanes, across                int
	second                       int // whether this is the second launch

	xAt, resultAt, dyAt, momentsAt int
	weight, bias, dweight, dbias   vector
	epsilon                        number
	rectify                        int
	wantsDx                        int
	channelParts                   divisor // those of the gradient's first launch
	sharing, allUnits              int     // how many units of this launch have the same moments, and how many moments there are
}

// planChannels takes the dense views result, dy and x, of which the first two may be absent.
func planChannels(result, dy, moments, x, weight, bias *devices.View, p devices.ChannelNormParams) channelArgs {
	a := channelArgs{
		channels: by(x.Shape[1]), run: 1, sharing: 1, allUnits: moments.Shape[1],
		xAt: x.Offset, resultAt: result.Offset, dyAt: dy.Offset, momentsAt: moments.Offset,
		weight: vectorOf(weight), bias: vectorOf(bias), epsilon: floatNumber(p.Epsilon, x.DType), rectify: flag(p.Rectify),
	}
	space := x.Len() / (x.Shape[0] * x.Shape[1])
	if (space|x.Offset|result.Offset|dy.Offset)%4 == 0 {
		a.run = 4
	}
	a.cols = by(space / a.run)
	return a
}

// share makes units of that many channels in each item, or with 0, of a channel in all of them.
// It returns the number of groups.
func (a *channelArgs) share(items, channels int) int {
	cols, all := a.cols.size, a.channels.size
	if channels == 0 {
		a.units, a.rows, a.length, a.unitStride, a.rowStride = a.channels, 1, items*cols, cols, all*cols
	} else {
		a.units, a.rows, a.length, a.unitStride, a.rowStride = by(items*all/channels), channels, channels*cols, channels*cols, cols
	}
	// Where rows are short, neighbouring threads take neighbouring units.
	const perThread = 8
	most := Threads
	if a.across = flag(channels == 0 && cols*a.run < 8); a.across != 0 {
		most /= min(32, powerOfTwo(a.units.size))
	}
	a.lanes = min(powerOfTwo(a.length/perThread), most)
	// Each part folds the sums of all, so there must be fewer of those than it has elements.
	parts := max(1, min(a.length/(perThread*a.lanes), int(math.Sqrt(float64(a.length))/2)))
	a.span = ceilDiv(a.length, parts)
	a.parts = by(ceilDiv(a.length, a.span))
	return ceilDiv(a.units.size, Threads/a.lanes) * a.parts.size
}

// inUnit returns what share takes for the units of a norm.
func inUnit(x *devices.View, p devices.ChannelNormParams) int {
	if p.Groups == 0 {
		return 0
	}
	return x.Shape[1] / p.Groups
}

// densely returns v if it is absent or dense, and otherwise scratch memory, which is a copy if v is read.
func (d *Device) densely(v devices.View, read bool) devices.View {
	switch {
	case v.Absent() || v.IsDense():
		return v
	case read:
		return d.denseCopy(v.DType, &v)
	}
	return d.temp(v.DType, v.Dims()...)
}

// ChannelNorm normalises each channel over the batch, or each group of channels in each item.
func (d *Device) ChannelNorm(y, moments, x, weight, bias devices.View, p devices.ChannelNormParams) (err error) {
	if x.Len() == 0 {
		return devices.ErrDeclined
	}
	defer d.begin(&x).end(&err)
	x, result := d.densely(x, true), d.densely(y, false)
	args := planChannels(&result, &devices.View{}, &moments, &x, &weight, &bias, p)
	groups := args.share(x.Shape[0], inUnit(&x, p))
	sums := d.temp(moments.DType, args.units.size, args.parts.size, 3)
	for args.second = 0; args.second < 2; args.second++ {
		launch(d, channelNormKernels.of(x.DType), groups, &args, result.Mem, moments.Mem, sums.Mem, x.Mem, weight.Mem, bias.Mem)
	}
	if result.Mem != y.Mem {
		d.copy(&y, &result)
	}
	return nil
}

// ChannelNormGrad computes the gradients of ChannelNorm.
func (d *Device) ChannelNormGrad(dx, dweight, dbias, dy, moments, x, weight, bias devices.View, p devices.ChannelNormParams) (err error) {
	if x.Len() == 0 {
		return devices.ErrDeclined
	}
	defer d.begin(&x).end(&err)
	x, dy, result := d.densely(x, true), d.densely(dy, true), d.densely(dx, false)
	args := planChannels(&result, &dy, &moments, &x, &weight, &bias, p)
	items, channels := x.Shape[0], inUnit(&x, p)

	// The first launch keeps the channels of a group apart, for the gradients of their weights.
	groups := args.share(items, min(channels, 1))
	args.sharing, args.channelParts = max(channels, 1), args.parts
	sums := d.temp(moments.DType, args.units.size/x.Shape[1], x.Shape[1], args.parts.size, 2)
	run := func(groups int) {
		launch(d, channelNormGradKernels.of(x.DType), groups, &args,
			result.Mem, dweight.Mem, dbias.Mem, sums.Mem, dy.Mem, moments.Mem, x.Mem, weight.Mem, bias.Mem)
	}
	run(groups)

	args.second, args.sharing, args.wantsDx = 1, 1, flag(!dx.Absent())
	if p.Groups == 0 { // the second launch has those gradients at hand
		args.dweight, args.dbias = vectorOf(&dweight), vectorOf(&dbias)
	}
	if p.Groups == 0 || !dx.Absent() {
		run(args.share(items, channels))
	}
	for i, grad := range [...]*devices.View{&dbias, &dweight} {
		if p.Groups > 0 && !grad.Absent() {
			parts, total := narrowed(sums, 3), column(column(column(*grad).Transposed(0, 1)))
			parts.Offset = i
			d.reduce(devices.Sum, &total, &parts)
		}
	}
	if result.Mem != dx.Mem {
		d.copy(&dx, &result)
	}
	return nil
}
