package gpu

import "github.com/gradbook/gradbook/devices"

// The kernels of this file work along the last axis, with a team of threads to a row.
var (
	softmaxKernels           = newFamily[softmaxArgs]("softmax", floats...)
	softmaxGradKernels       = newFamily[softmaxArgs]("softmax_grad", floats...)
	crossEntropyKernels      = newFamily[crossEntropyArgs]("cross_entropy", floats...)
	crossEntropyTotalKernels = newFamily[crossEntropyArgs]("cross_entropy_total", floats...)
	crossEntropyGradKernels  = newFamily[crossEntropyArgs]("cross_entropy_grad", floats...)
	normKernels              = newFamily[normArgs]("norm", floats...)
	normGradKernels          = newFamily[normArgs]("norm_grad", floats...)
	normColumnKernels        = newFamily[normArgs]("norm_columns", floats...)
)

// teams are the arguments that the TEAM macro reads.
type teams struct {
	rows         loop
	steps        [4]int // of each view along a row
	width, lanes int
}

// teamsOf plans the rows of the views, which broadcast to the first.
func teamsOf(views ...*devices.View) teams {
	guide := views[0]
	last := guide.Rank - 1
	t := teams{rows: rowMajor(guide, last, views...), width: 1, lanes: Threads}
	if last < 0 { // a scalar is one row of one element
		return t
	}
	t.width = guide.Shape[last]
	for i, v := range views {
		t.steps[i] = v.StrideAlong(last, guide.Rank)
	}
	if t.width <= 1024 {
		t.lanes = min(32, powerOfTwo(t.width/2))
	}
	return t
}

func (t *teams) groups() int { return ceilDiv(t.rows.count, Threads/t.lanes) }

type softmaxArgs struct {
	teams
	logarithm int
}

// Softmax computes softmax, or its logarithm, along the last axis.
func (d *Device) Softmax(y, x devices.View, log bool) (err error) {
	defer d.begin(&x).end(&err)
	args := softmaxArgs{teamsOf(&y, &x), flag(log)}
	launch(d, softmaxKernels.of(x.DType), args.groups(), &args, y.Mem, x.Mem)
	return nil
}

// SoftmaxGrad computes the gradient of Softmax from its result.
func (d *Device) SoftmaxGrad(dx, dy, y devices.View, log bool) (err error) {
	defer d.begin(&y).end(&err)
	args := softmaxArgs{teamsOf(&dx, &dy, &y), flag(log)}
	launch(d, softmaxGradKernels.of(y.DType), args.groups(), &args, dx.Mem, dy.Mem, y.Mem)
	return nil
}

type crossEntropyArgs struct {
	teams
	labelType, ignores, ignore int
	reduced, mean              int
	lossAt, lossStride         int
	countAt                    int // where saved holds the number of rows that count
	ticket                     int
}

// planCrossEntropy takes as last what the kernel writes: rows of one element, or of
// the logits' width.
func (d *Device) planCrossEntropy(loss, saved, logits, labels, last *devices.View, p devices.CrossEntropyParams) crossEntropyArgs {
	labelRows, savedRows := column(*labels), column(*saved)
	return crossEntropyArgs{
		teams:     teamsOf(logits, &labelRows, &savedRows, last),
		labelType: int(labels.DType), ignores: flag(p.HasIgnore), ignore: int(p.Ignore),
		reduced: flag(loss.Rank == 0), mean: flag(p.Mean && loss.Rank == 0),
		lossAt: loss.Offset, lossStride: loss.StrideAlong(0, 1),
		countAt: saved.Offset + logits.Shape[0],
		ticket:  d.faults.ticket("the labels of a cross-entropy", logits.Shape[1]),
	}
}

// CrossEntropy computes the loss of logits against integer labels.
func (d *Device) CrossEntropy(loss, saved, logits, labels devices.View, p devices.CrossEntropyParams) (err error) {
	defer d.begin(&logits).end(&err)
	losses := loss
	if loss.Rank == 0 {
		losses = d.temp(logits.DType.Arithmetic(), logits.Shape[0])
	}
	losses = column(losses)
	args := d.planCrossEntropy(&loss, &saved, &logits, &labels, &losses, p)
	launch(d, crossEntropyKernels.of(logits.DType), args.groups(), &args, logits.Mem, labels.Mem, saved.Mem, losses.Mem, d.faults.record)
	launch(d, crossEntropyTotalKernels.of(logits.DType), 1, &args, loss.Mem, labels.Mem, saved.Mem, losses.Mem)
	return nil
}

// CrossEntropyGrad computes the gradient of CrossEntropy.
func (d *Device) CrossEntropyGrad(dlogits, dloss, saved, logits, labels devices.View, p devices.CrossEntropyParams) (err error) {
	defer d.begin(&logits).end(&err)
	args := d.planCrossEntropy(&dloss, &saved, &logits, &labels, &dlogits, p)
	launch(d, crossEntropyGradKernels.of(logits.DType), args.groups(), &args, logits.Mem, labels.Mem, saved.Mem, dlogits.Mem, dloss.Mem, d.faults.record)
	return nil
}

type normArgs struct {
	teams
	weight, bias vector
	epsilon      number
	savedAt, rms int
	columns      divisor
	span         int // rows in each partial sum of norm_columns
}

// LayerNorm normalises x along its last axis.
func (d *Device) LayerNorm(y, saved, x, weight, bias devices.View, p devices.NormParams) (err error) {
	defer d.begin(&x).end(&err)
	args := normArgs{
		teams: teamsOf(&x, &y), weight: vectorOf(&weight), bias: vectorOf(&bias),
		epsilon: floatNumber(p.Epsilon, x.DType), savedAt: saved.Offset, rms: flag(p.RMS),
	}
	launch(d, normKernels.of(x.DType), args.groups(), &args, x.Mem, y.Mem, saved.Mem, weight.Mem, bias.Mem)
	return nil
}

// LayerNormGrad computes the gradients of LayerNorm.
func (d *Device) LayerNormGrad(dx, dweight, dbias, dy, saved, x, weight devices.View, p devices.NormParams) (err error) {
	defer d.begin(&x).end(&err)
	args := normArgs{teams: teamsOf(&x, &dy, &dx), weight: vectorOf(&weight), savedAt: saved.Offset, rms: flag(p.RMS)}
	if !dx.Absent() {
		launch(d, normGradKernels.of(x.DType), args.groups(), &args, x.Mem, dy.Mem, dx.Mem, saved.Mem, weight.Mem)
	}
	if dweight.Absent() && dbias.Absent() {
		return nil
	}
	args.columns, args.span = by(args.width), max(16, ceilDiv(args.rows.count, busyGroups))
	parts, compute := ceilDiv(args.rows.count, args.span), x.DType.Arithmetic()
	dweights, dbiases := d.temp(compute, parts, args.width), d.temp(compute, parts, args.width)
	launch(d, normColumnKernels.of(x.DType), groupsFor(parts*args.width), &args, x.Mem, dy.Mem, saved.Mem, dweights.Mem, dbiases.Mem)
	d.sumParts(&dweight, &dweights)
	d.sumParts(&dbias, &dbiases)
	return nil
}

// sumParts sets dst, unless it is absent, to the sum of parts along its first axis.
func (d *Device) sumParts(dst, parts *devices.View) {
	if dst.Absent() {
		return
	}
	sums := column(*dst)
	for axis := dst.Rank; axis > 0; axis-- {
		sums = sums.Transposed(axis, axis-1)
	}
	d.reduce(devices.Sum, &sums, parts)
}
