package gpu

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
)

// Float32 has a kernel for each reduction. All the rest shares one for each
// arithmetic type, where OP is negative and the arguments name the reduction.
var (
	reduceKernels = newFamily[reduceArgs]("reduce", devices.Float32).with(
		func(k Kernel) string { return fmt.Sprintf("enum { OP = %d, CHAINED = 0 };\n", k.op) }, reductionNames()...)
	reduceAnyKernels = newFamily[reduceArgs]("reduce", arithmetic...).with(anyReduction)
	scanKernels      = newFamily[scanArgs]("scan", arithmetic...)
)

func anyReduction(k Kernel) string {
	return fmt.Sprintf("enum { OP = -1, CHAINED = %d };\n", flag(k.recipe != ""))
}

// busyGroups is about how many groups keep a large GPU busy. Work that would make
// fewer is cut into parts.
const busyGroups = 512

func reductionNames() (names []string) {
	for op := range devices.ArgMin + 1 {
		names = append(names, op.String())
	}
	return names
}

type reduceArgs struct {
	outer                loop // over the outputs: dst and src
	inner                loop // over the elements of one output
	parts                divisor
	span                 int // elements in a part
	run, step            int // how many elements a thread takes at a time, and how far apart they lie
	straight             int // whether they always do, since no run crosses the end of a row
	lanes, across        int
	carried, total       int
	op, srcType, dstType int
}

// Reduce folds src into dst.
func (d *Device) Reduce(op devices.Reduction, dst, src devices.View) (err error) {
	defer d.begin(&dst, &src).end(&err)
	d.reduce(op, &dst, &src)
	return nil
}

func (d *Device) reduce(op devices.Reduction, dst, src *devices.View) {
	d.reduceFrom(nil, op, dst, src)
}

// reduceFrom takes the elements of src from a chain, unless that is nil.
func (d *Device) reduceFrom(chain *source, op devices.Reduction, dst, src *devices.View) {
	finds := op == devices.ArgMax || op == devices.ArgMin
	compute := dst.DType.Arithmetic()
	if finds {
		compute = src.DType.Arithmetic()
	}
	k := reduceAnyKernels.of(compute)
	if src.DType == devices.Float32 && (finds || dst.DType == devices.Float32) {
		k = Kernel{family: reduceKernels, dtype: devices.Float32, op: uint8(op)}
	}

	kept, folded := *src, *src
	folded.Offset = 0
	for axis := range src.Rank {
		if dst.Shape[axis] == 1 {
			kept.Shape[axis] = 1
		} else {
			folded.Shape[axis] = 1
		}
	}
	args := reduceArgs{outer: memoryOrder(&kept, dst, &kept), op: int(op), srcType: int(src.DType), dstType: int(dst.DType)}
	if finds {
		args.inner = rowMajor(&folded, folded.Rank, &folded)
	} else {
		args.inner = memoryOrder(&folded, &folded)
	}
	args.total = args.inner.count
	outputs := args.outer.count
	if outputs == 0 {
		return
	}
	if args.outer.rank > 0 && args.inner.rank > 0 {
		args.across = flag(abs(args.outer.strides[args.outer.rank-1][1]) < abs(args.inner.strides[args.inner.rank-1][0]))
	}

	groups := args.share(true)
	parts := args.parts.size
	var partials, places devices.View
	if parts > 1 {
		partials, places = d.temp(compute, outputs, parts), d.temp(devices.Int64, outputs*flag(finds), parts)
	}
	if buffers := [4 + chainTensors]devices.Memory{dst.Mem, src.Mem, partials.Mem, places.Mem}; chain == nil {
		launch(d, k, groups, &args, buffers[:4]...)
	} else {
		copy(buffers[4:], chain.buffers[:])
		launch(d, chain.kernel, groups, &chainReduceArgs{args, chain.chain}, buffers[:]...)
	}
	if parts == 1 {
		return
	}

	line := devices.Dense(partials.Mem, compute, parts)
	args.inner, args.carried, args.across, args.srcType = rowMajor(&line, 1, &line), 1, 0, int(compute)
	launch(d, k, args.share(false), &args, dst.Mem, partials.Mem, 0, places.Mem)
}

// share divides the reduction among threads, and among groups if it may, and returns
// the number of groups.
func (a *reduceArgs) share(split bool) int {
	const perThread = 8
	n, outputs := a.inner.count, a.outer.count
	if a.run = 4; devices.DType(a.srcType).Size() == 2 {
		a.run = 8
	}
	last := max(a.inner.rank-1, 0)
	a.step, a.straight = a.inner.strides[last][0], flag(last == 0 || a.inner.sizes[last].size%a.run == 0)

	most := Threads
	if a.across != 0 {
		most /= min(32, powerOfTwo(outputs))
	}
	a.lanes = min(powerOfTwo(n/perThread), most)
	blocks, parts := ceilDiv(outputs, Threads/a.lanes), 1
	if split {
		parts = max(1, min(2*busyGroups/blocks, n/(4*perThread*a.lanes)))
	}
	a.parts, a.span = by(parts), ceilDiv(n, parts*a.run)*a.run
	return blocks * parts
}

type scanArgs struct {
	lines                loop // dst and src
	lineCount            divisor
	length, span, pieces int
	srcStride, dstStride int
	totals               int
	op, srcType, dstType int
}

// Scan sets dst to a running reduction of src along an axis.
func (d *Device) Scan(op devices.Reduction, dst, src devices.View, axis int) (err error) {
	defer d.begin(&dst, &src).end(&err)
	d.scan(op, dst, src, axis)
	return nil
}

// scan lets dst be src.
func (d *Device) scan(op devices.Reduction, dst, src devices.View, axis int) {
	const span = 64
	compute, length := dst.DType.Arithmetic(), src.Shape[axis]
	dstLines, srcLines := narrowed(dst, axis), narrowed(src, axis)
	args := scanArgs{
		lines:  memoryOrder(&srcLines, &dstLines, &srcLines),
		length: length, span: span, pieces: ceilDiv(length, span),
		srcStride: src.Strides[axis], dstStride: dst.Strides[axis],
		op: int(op), srcType: int(src.DType), dstType: int(dst.DType),
	}
	args.lineCount = by(args.lines.count)
	k, groups := scanKernels.of(compute), groupsFor(args.lines.count*args.pieces)

	var carries devices.View
	if args.pieces > 1 {
		carries = d.temp(compute, args.lines.count, args.pieces)
		args.totals = 1
		launch(d, k, groups, &args, dst.Mem, src.Mem, carries.Mem)
		d.scan(op, carries, carries, 1)
		args.totals = 0
	}
	launch(d, k, groups, &args, dst.Mem, src.Mem, carries.Mem)
}
