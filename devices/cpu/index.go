package cpu

import (
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// An indexed row is one whose element i is base's, moved along an axis by index i.
type indexed struct {
	base, index  matrix // index is Int64
	stride, size int    // of the axis
}

// at returns the address of element i, or 0 if its index is out of range.
func (x *indexed) at(i int) uintptr {
	k := int(*simd.Elem[int64](x.index, 0, i))
	if k < 0 {
		k += x.size
	}
	if uint(k) >= uint(x.size) {
		return 0
	}
	return x.base.Addr + uintptr(i*x.base.Col+k*x.stride)
}

func (x *indexed) errorAt(i int) error {
	return &devices.IndexError{Index: *simd.Elem[int64](x.index, 0, i), Size: x.size}
}

// A mover moves n elements between a plain row and an indexed one.
type mover func(plain matrix, x indexed, n int) error

var (
	gathers = [devices.NumDTypes]mover{gather[uint8], gather[uint8], gather[int32], gather[int64], gather[uint16], gather[uint16], gather[int32], gather[int64]}
	stores  = [devices.NumDTypes]mover{store[uint8], store[uint8], store[int32], store[int64], store[uint16], store[uint16], store[int32], store[int64]}
	adds    = [devices.NumDTypes]mover{
		devices.Bool: merge, devices.Uint8: add[uint8], devices.Int32: add[int32], devices.Int64: add[int64],
		devices.Float32: add[float32], devices.Float64: add[float64],
	}
)

func gather[T number](dst matrix, x indexed, n int) error { return moveEach[T](gathering, dst, &x, n) }
func store[T number](src matrix, x indexed, n int) error  { return moveEach[T](storing, src, &x, n) }
func add[T number](src matrix, x indexed, n int) error    { return moveEach[T](adding, src, &x, n) }
func merge(src matrix, x indexed, n int) error            { return moveEach[uint8](merging, src, &x, n) }

// moveEach keeps all that its loop needs in local variables, which a store cannot change.
func moveEach[T number](how movement, row matrix, x *indexed, n int) error {
	if size := int(unsafe.Sizeof(T(0))); row.Col == size && x.index.Col == 8 && x.base.Col == 0 && x.stride == size {
		done := moveAdjacent(how, native.Slice[T](row.Addr, n), native.Slice[T](x.base.Addr, x.size), native.Slice[int64](x.index.Addr, n))
		row, x.index, n = row.At(0, done), x.index.At(0, done), n-done
	}
	plain, base, index := row.Addr, x.base.Addr, x.index.Addr
	plainStep, baseStep, indexStep, stride, size := uintptr(row.Col), uintptr(x.base.Col), uintptr(x.index.Col), x.stride, x.size
	for ; n > 0; n, plain, base, index = n-1, plain+plainStep, base+baseStep, index+indexStep {
		k := int(*native.At[int64](index))
		if k += size & (k >> 63); uint(k) >= uint(size) {
			return &devices.IndexError{Index: *native.At[int64](index), Size: size}
		}
		switch own, named := native.At[T](plain), native.At[T](base+uintptr(k*stride)); how {
		case gathering:
			*own = *named
		case adding:
			*named += *own
		case storing:
			*named = *own
		default:
			*named = max(*named, *own)
		}
	}
	return nil
}

// moveAdjacent is moveEach within one row, up to the first index that is negative or out of range.
// It returns how many it has moved.
//
//go:noinline // its loops would spill among the caller's variables
func moveAdjacent[T number](how movement, plain, named []T, index []int64) int {
	plain = plain[:len(index)]
	switch how {
	case gathering:
		for i, k := range index {
			if uint64(k) >= uint64(len(named)) {
				return i
			}
			plain[i] = named[k]
		}
	case storing:
		for i, k := range index {
			if uint64(k) >= uint64(len(named)) {
				return i
			}
			named[k] = plain[i]
		}
	case adding:
		for i, k := range index {
			if uint64(k) >= uint64(len(named)) {
				return i
			}
			named[k] += plain[i]
		}
	default:
		return 0
	}
	return len(index)
}

// Gather implements devices.Device.
func (d *Device) Gather(dst, src, index view, axis int) (err error) {
	w := d.begin()
	defer w.end(&err)
	w.moveIndexed(gathering, &dst, &src, &index, axis)
	return nil
}

// Scatter implements devices.Device.
func (d *Device) Scatter(dst, src, index view, axis int, add bool) (err error) {
	w := d.begin()
	defer w.end(&err)
	if !add {
		w.moveIndexed(storing, &src, &dst, &index, axis)
		return nil
	}
	// A 16-bit sum would stop growing after a few hundred terms.
	w.updated(&dst, true)
	w.input(&src, true)
	w.moveIndexed(adding, &src, &dst, &index, axis)
	return nil
}

type movement int

const (
	gathering movement = iota
	storing
	adding
	merging // adding, for Bool
)

// An indexJob's item is a tile with a row for each position along the axis, and
// columns from the innermost other loop. When scattering, a tile has all the rows,
// so that one thread meets equal indices, in order.
type indexJob struct {
	how                movement
	dtype, indexType   devices.DType
	outer              devices.Loop
	plain, base, index matrix
	stride, size       int

	rows, cols         int
	tileRows, tileCols int
	down, across       int
}

// moveIndexed moves elements between plain, and the places in target that index names.
func (w *worker) moveIndexed(how movement, plain, target, index *view, axis int) {
	if plain.Len() == 0 {
		return
	}
	j := scratchValue[indexJob](w)
	j.how, j.dtype, j.indexType = how, plain.DType, index.DType
	for a, size := range plain.Dims() {
		if a != axis {
			j.outer.Push(size, [4]int{plain.Strides[a], target.Strides[a], index.StrideAlong(a, plain.Rank)})
		}
	}
	var strides [4]int
	j.cols, strides = popAxis(&j.outer)
	j.rows, j.stride, j.size = plain.Shape[axis], target.Strides[axis]*j.dtype.Size(), target.Shape[axis]
	j.plain, j.base = plane(plain, plain.Strides[axis], strides[0]), plane(target, 0, strides[1])
	j.index = plane(index, index.StrideAlong(axis, plain.Rank), strides[2])

	j.tileRows, j.tileCols = j.rows, min(j.cols, 1024)
	if j.alongAxis() {
		j.tileCols = max(1, min(j.cols, mapTile/j.rows))
	}
	if how == gathering {
		j.tileRows = min(j.rows, mapTile/j.tileCols)
	}
	j.down, j.across = ceilDiv(j.rows, j.tileRows), ceilDiv(j.cols, j.tileCols)
	cost := j.tileRows * j.tileCols * 2
	if j.wholeRows() {
		cost = j.tileRows * (10 + j.tileCols/6)
	}
	w.parallel(j, j.outer.Len()*j.down*j.across, cost)
}

// wholeRows reports whether each index names a run of adjacent elements, as it does
// for an embedding.
func (j *indexJob) wholeRows() bool {
	size := j.dtype.Size()
	return j.index.Col == 0 && j.plain.Col == size && j.base.Col == size && j.cols >= 8 && (j.how != adding || j.dtype.IsFloat())
}

// alongAxis reports whether the inner loop should run along the axis.
func (j *indexJob) alongAxis() bool {
	return j.cols < 8 || (j.rows >= 8 && abs(j.plain.Row) < abs(j.plain.Col))
}

func (j *indexJob) run(w *worker, lo, hi int) {
	level := w.mark()
	for item := lo; item < hi; item++ {
		offsets, size := j.outer.Offsets(item/(j.across*j.down)), j.dtype.Size()
		first, col := item/j.across%j.down*j.tileRows, item%j.across*j.tileCols
		cols, end := min(j.tileCols, j.cols-col), min(first+j.tileRows, j.rows)
		for row, step := first, max(1, mapTile/cols); row < end && !w.stopped(); row += step {
			j.tile(w, moved(j.plain.At(row, col), offsets[0]*size), moved(j.base.At(0, col), offsets[1]*size),
				moved(j.index.At(row, col), offsets[2]*j.indexType.Size()), min(step, end-row), cols)
			w.release(level)
		}
	}
}

func (j *indexJob) tile(w *worker, plain, base, index matrix, rows, cols int) {
	switch {
	case j.indexType == devices.Int64:
	case index.Col == 0:
		index = w.converted(devices.Int64, j.indexType, index, rows, 1)
		index.Col = 0
	default:
		index = w.converted(devices.Int64, j.indexType, index, rows, cols)
	}
	if j.wholeRows() {
		x := indexed{base.T(), index.T(), j.stride, j.size}
		for i := range rows {
			dst, src := matrix{Addr: x.at(i), Col: base.Col}, plain.At(i, 0)
			switch {
			case dst.Addr == 0:
				w.fail(x.errorAt(i))
				return
			case j.how == adding:
				w.call(w.kernels.For(j.dtype).Map[devices.Add], 1, cols, dst, dst, src)
				continue
			case j.how == gathering:
				dst, src = src, dst
			}
			copy(native.Slice[byte](dst.Addr, cols*dst.Col), native.Slice[byte](src.Addr, cols*dst.Col))
		}
		return
	}
	if j.alongAxis() {
		plain, base, index, rows, cols = plain.T(), base.T(), index.T(), cols, rows
	}
	move := [...]*[devices.NumDTypes]mover{&gathers, &stores, &adds}[j.how][j.dtype]
	for i := 0; i < rows && w.err == nil; i++ {
		w.fail(move(plain.At(i, 0), indexed{base.At(i, 0), index.At(i, 0), j.stride, j.size}, cols))
	}
}
