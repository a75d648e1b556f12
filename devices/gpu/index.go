package gpu

import "github.com/gradbook/gradbook/devices"

// bySize holds a dtype of each size, for kernels that only move elements.
var bySize = [...]devices.DType{1: devices.Uint8, 2: devices.Float16, 4: devices.Int32, 8: devices.Int64}

var (
	gatherKernels  = newFamily[gatherArgs]("gather", bySize[1], bySize[2], bySize[4], bySize[8])
	keyKernels     = newFamily[keyArgs]("keys", devices.Int64)
	mergeKernels   = newFamily[mergeArgs]("merge", devices.Int64)
	scatterKernels = newFamily[scatterArgs]("scatter", allTypes...)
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

type scatterArgs struct {
	loop                 loop // dst, src, keys, and the position along the axis
	length               int
	dstStride, srcStride int
	add                  int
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

	dstLines, srcLines := narrowed(dst, axis), narrowed(src, axis)
	position := devices.View{Rank: src.Rank, Shape: src.Shape}
	position.Strides[axis] = 1
	args := scatterArgs{memoryOrder(&src, &dstLines, &srcLines, &keys, &position), src.Shape[axis], dst.Strides[axis], src.Strides[axis], flag(add)}
	launch(d, scatterKernels.of(dst.DType), groupsFor(args.loop.count), &args, dst.Mem, src.Mem, keys.Mem, places.Mem)
	return nil
}
