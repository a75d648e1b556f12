package gpu

import (
	"fmt"

	"github.com/gradbook/gradbook/devices"
)

// bySize holds a dtype of each size, for kernels that only move elements.
var bySize = [...]devices.DType{1: devices.Uint8, 2: devices.Float16, 4: devices.Int32, 8: devices.Int64}

var (
	gatherKernels  = newFamily[gatherArgs]("gather", bySize[1], bySize[2], bySize[4], bySize[8])
	keyKernels     = newFamily[keyArgs]("keys", devices.Int64)
	mergeKernels   = newFamily[mergeArgs]("merge", devices.Int64)
	scatterKernels = newFamily[scatterArgs]("scatter", allTypes...).with(
		func(Kernel) string { return fmt.Sprintf("enum { SHIFT = %d };\n", blockShift) })
)

type gatherArgs struct {
	loop              loop // dst, src and index
	size, stride      int  // of src's axis
	indexType, ticket int
}

// Gather sets dst to the elements of src that index picks along an axis.
func (d *Device) Gather(dst, src, index devices.View, axis int) (err error) {
	defer d.begin(&dst, &src).end(&err)
	d.gather(&dst, &src, &index, axis, d.faults.ticket("an indexing", src.Shape[axis]))
	return nil
}

func (d *Device) gather(dst, src, index *devices.View, axis, ticket int) {
	lines := narrowed(*src, axis)
	args := gatherArgs{memoryOrder(dst, dst, &lines, index), src.Shape[axis], src.Strides[axis], int(index.DType), ticket}
	launch(d, gatherKernels.of(bySize[dst.DType.Size()]), groupsFor(args.loop.count), &args, dst.Mem, src.Mem, index.Mem, d.faults.record)
}

type keyArgs struct {
	loop                loop
	srcType, descending int
	size, ticket        int // of the axis that the elements index, if they do
}

type mergeArgs struct {
	count, run     int
	length, merged divisor
}

// sorted sorts src along an axis. It returns the keys in order and where each came
// from, both in scratch memory with a stride of 1 along the axis.
func (d *Device) sorted(src *devices.View, axis int, args keyArgs) (keys, places devices.View) {
	last, length := src.Rank-1, src.Shape[axis]
	lines := src.Transposed(axis, last)
	temp := func() devices.View { return d.temp(devices.Int64, lines.Dims()...).Transposed(axis, last) }
	keys, places = temp(), temp()
	oldKeys, oldPlaces := temp(), temp()

	args.loop, args.srcType = rowMajor(&lines, lines.Rank, &lines), int(src.DType)
	groups := groupsFor(args.loop.count)
	launch(d, keyKernels.of(devices.Int64), groups, &args, keys.Mem, src.Mem, d.faults.record)

	// Wide merges trade comparisons for launches. The first is a sort by counting.
	for run, ways := 1, 64; run == 1 || run < length; run, ways = run*ways, 16 {
		keys, oldKeys, places, oldPlaces = oldKeys, keys, oldPlaces, places
		merge := mergeArgs{args.loop.count, run, by(length), by(run * ways)}
		launch(d, mergeKernels.of(devices.Int64), groups, &merge, keys.Mem, places.Mem, oldKeys.Mem, oldPlaces.Mem)
	}
	return keys, places
}

// Sort sorts src along an axis, stably.
func (d *Device) Sort(values, indices, src devices.View, axis int, descending bool) (err error) {
	defer d.begin(&src).end(&err)
	_, places := d.sorted(&src, axis, keyArgs{descending: flag(descending)})
	if !values.Absent() {
		d.gather(&values, &src, &places, axis, 0)
	}
	if !indices.Absent() {
		d.copy(&indices, &places)
	}
	return nil
}

// A run of equal indices is summed in blocks: each of 2^blockShift places, or of as many smaller
// blocks, that lie wholly in it. So no thread adds more than twice that many terms of each size.
const (
	blockShift = 5
	mostLevels = 63 / blockShift
)

type scatterArgs struct {
	loop                             loop // dst, src, keys and sums
	length                           divisor
	dstStride, srcStride, sumsStride int
	add                              int
	// levels is how many sizes of block have been summed, and starts where their sums begin.
	// If summing, this launch sums the next size.
	levels, summing int
	starts          [mostLevels]int
}

// Scatter stores or adds the elements of src where index says along an axis.
func (d *Device) Scatter(dst, src, index devices.View, axis int, add bool) (err error) {
	defer d.begin(&dst, &src).end(&err)
	if src.Len() == 0 {
		return nil
	}
	// Lines that share their indices, as the columns of an embedding do, share one sort.
	for i := range index.Rank {
		if index.Strides[i] = index.StrideAlong(i, index.Rank); index.Strides[i] == 0 {
			index.Shape[i] = 1
		}
	}
	index.Shape[axis] = src.Shape[axis]
	size := dst.Shape[axis]
	keys, places := d.sorted(&index, axis, keyArgs{size: size, ticket: d.faults.ticket("a scatter", size)})

	length, levels, blocks := src.Shape[axis], 0, 0
	args := scatterArgs{length: by(length), dstStride: dst.Strides[axis], srcStride: src.Strides[axis], add: flag(add)}
	for ; add && length>>(blockShift*(levels+1)) > 2; levels++ {
		args.starts[levels] = blocks
		blocks += length >> (blockShift * (levels + 1))
	}
	shape := src.Shape
	shape[axis] = blocks
	sums := d.temp(dst.DType.Arithmetic(), shape[:src.Rank]...)
	args.sumsStride = sums.Strides[axis]

	dstLines, srcLines, sumLines := narrowed(dst, axis), narrowed(src, axis), narrowed(sums, axis)
	for ; args.levels <= levels; args.levels++ {
		guide, heads := src, keys
		if args.summing = flag(args.levels < levels); args.summing != 0 {
			shift := blockShift * (args.levels + 1)
			guide.Shape[axis], heads.Shape[axis], heads.Strides[axis] = length>>shift, length>>shift, 1<<shift
		}
		args.loop = memoryOrder(&guide, &dstLines, &srcLines, &heads, &sumLines)
		launch(d, scatterKernels.of(dst.DType), groupsFor(args.loop.count), &args, dst.Mem, sums.Mem, src.Mem, keys.Mem, places.Mem)
	}
	return nil
}
