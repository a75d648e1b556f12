package cpu

import (
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

type (
	integer interface{ uint8 | uint16 | int32 | int64 }
	float   interface{ float32 | float64 }
	number  interface{ integer | float }
)

// A cast converts one strided row of n elements.
type cast func(dst uintptr, dstStep int, src uintptr, srcStep, n int)

// casts is indexed by destination and source. A 16-bit float converts only to and
// from itself and Float32.
var casts = func() (t [devices.NumDTypes][devices.NumDTypes]cast) {
	from := func(src devices.DType, toBool, toUint8, toInt32, toInt64, toFloat32, toFloat64 cast) {
		t[devices.Bool][src], t[devices.Uint8][src], t[devices.Int32][src] = toBool, toUint8, toInt32
		t[devices.Int64][src], t[devices.Float32][src], t[devices.Float64][src] = toInt64, toFloat32, toFloat64
	}
	for _, d := range []devices.DType{devices.Bool, devices.Uint8} {
		from(d, nonzero[uint8], plain[uint8, uint8], plain[int32, uint8], plain[int64, uint8], plain[float32, uint8], plain[float64, uint8])
	}
	from(devices.Int32, nonzero[int32], plain[uint8, int32], plain[int32, int32], plain[int64, int32], plain[float32, int32], plain[float64, int32])
	from(devices.Int64, nonzero[int64], plain[uint8, int64], plain[int32, int64], plain[int64, int64], plain[float32, int64], plain[float64, int64])
	from(devices.Float32, nonzero[float32], truncate[uint8, float32], truncate[int32, float32], truncate[int64, float32], plain[int32, int32], plain[float64, float32])
	from(devices.Float64, nonzero[float64], truncate[uint8, float64], truncate[int32, float64], truncate[int64, float64], plain[float32, float64], plain[int64, int64])
	t[devices.Float16][devices.Float16], t[devices.BFloat16][devices.BFloat16] = plain[uint16, uint16], plain[uint16, uint16]
	t[devices.Float32][devices.Float16], t[devices.Float16][devices.Float32] = through(devices.FromFloat16), through(devices.ToFloat16)
	t[devices.Float32][devices.BFloat16], t[devices.BFloat16][devices.Float32] = through(devices.FromBFloat16), through(devices.ToBFloat16)
	return t
}()

func plain[D, S number](dst uintptr, dstStep int, src uintptr, srcStep, n int) {
	for to, from := uintptr(dstStep), uintptr(srcStep); n >= 2; n, dst, src = n-2, dst+2*to, src+2*from {
		*native.At[D](dst), *native.At[D](dst + to) = D(*native.At[S](src)), D(*native.At[S](src + from))
	}
	if n > 0 {
		*native.At[D](dst) = D(*native.At[S](src))
	}
}

func nonzero[S number](dst uintptr, dstStep int, src uintptr, srcStep, n int) {
	for ; n > 0; n, dst, src = n-1, dst+uintptr(dstStep), src+uintptr(srcStep) {
		*native.At[uint8](dst) = simd.Bit(*native.At[S](src) != 0)
	}
}

func truncate[D integer, S float](dst uintptr, dstStep int, src uintptr, srcStep, n int) {
	d := devices.Int64 // which a Uint8 wraps
	if unsafe.Sizeof(D(0)) == 4 {
		d = devices.Int32
	}
	for ; n > 0; n, dst, src = n-1, dst+uintptr(dstStep), src+uintptr(srcStep) {
		if x := *native.At[S](src); x*x < 1<<60 {
			*native.At[D](dst) = D(int64(x))
		} else {
			*native.At[D](dst) = D(devices.Truncate(float64(x), d))
		}
	}
}

func through[D, S number](f func(S) D) cast {
	return func(dst uintptr, dstStep int, src uintptr, srcStep, n int) {
		for ; n > 0; n, dst, src = n-1, dst+uintptr(dstStep), src+uintptr(srcStep) {
			*native.At[D](dst) = f(*native.At[S](src))
		}
	}
}

// convert copies a block that fits the cache, from any layout and dtype to any other.
func (w *worker) convert(to devices.DType, dst matrix, from devices.DType, src matrix, rows, cols int) {
	size := to.Size()
	if cols == 1 || (dst.Col != size && dst.Row == size && rows > 1) {
		dst, src, rows, cols = dst.T(), src.T(), cols, rows
	}
	if to == from && dst.Col == size && w.move(to, dst, src, rows, cols) {
		return
	}
	if k := w.kernels.Casts[to][from]; k != nil && dst.Col == size && src.Col == from.Size() {
		if dst.Row == cols*size && src.Row == cols*src.Col {
			rows, cols = 1, rows*cols
		}
		if cols >= simd.LeastBox {
			w.onePlane(k, rows, cols, dst, src)
			return
		}
	}
	m, turned := w.mark(), src.Row == from.Size() && abs(src.Col) > from.Size() && min(rows, cols) >= simd.TransposeBlock
	switch c := casts[to][from]; {
	case to != from && src.Col == 0 && cols > 1: // what it repeats is converted once
		repeated := w.converted(to, from, src, rows, 1)
		repeated.Col = 0
		w.convert(to, dst, to, repeated, rows, cols)
	case to != from && turned && size >= 4:
		w.convert(to, dst, to, w.converted(to, from, src.T(), cols, rows).T(), rows, cols)
	case to != from && turned && from.Size() >= 4:
		w.convert(to, dst, from, w.converted(from, from, src, rows, cols), rows, cols)
	case c != nil:
		c.over(dst, src, rows, cols)
	default:
		w.convert(to, dst, devices.Float32, w.converted(devices.Float32, from, src, rows, cols), rows, cols)
	}
	w.release(m)
}

// move is convert within one dtype, to adjacent elements. It reports whether it has a fast way.
func (w *worker) move(d devices.DType, dst, src matrix, rows, cols int) bool {
	size, t := d.Size(), &w.kernels.Float32 // copies keep every bit, so these serve the integers too
	if size == 8 {
		t = &w.kernels.Float64
	}
	switch {
	case src.Col == size && (rows == 1 || cols*size%4 != 0):
		for i := range rows {
			copy(native.Slice[byte](dst.At(i, 0).Addr, cols*size), native.Slice[byte](src.At(i, 0).Addr, cols*size))
		}
	case src.Col == size && cols*size >= 1024:
		w.call(t.Map[devices.Copy], rows, cols*size/t.Size, dst, src)
	case src.Col == size:
		w.onePlane(t.CopyBox, rows, cols*size/t.Size, dst, src)
	case src.Col == 0 && size < 4 && cols >= 32:
		w.fillSmall(d, dst, src, rows, cols)
	case size < 4, src.Col == 0 && cols < 4:
		return false
	case src.Col == 0:
		w.call(t.Map[devices.Copy], rows, cols, dst, src)
	case src.Col == 2*size && cols >= simd.LeastBox:
		w.onePlane(t.HalveBox, rows, cols, dst, src)
	case src.Row == size && min(rows, cols) >= simd.TransposeBlock:
		kernel, side := t.Transpose, simd.TransposeBlock
		if t.TransposeLines != nil && min(rows, cols)*size >= 64 {
			kernel, side = t.TransposeLines, 64/size
		}
		// The last squares overlap those before them.
		r, c := rows/side*side, cols/side*side
		w.call(kernel, r, c, dst, src.T())
		if c < cols {
			w.call(kernel, r, side, dst.At(0, cols-side), src.At(0, cols-side).T())
		}
		if r < rows {
			w.move(d, dst.At(rows-side, 0), src.At(rows-side, 0), side, cols)
		}
	default:
		return false
	}
	return true
}

// fillSmall fills each row with one element of less than 32 bits, of which it stores several at a time.
func (w *worker) fillSmall(d devices.DType, dst, src matrix, rows, cols int) {
	defer w.release(w.mark())
	words, each := w.matrix(rows, 1, 4), 4/d.Size()
	casts[d][d].over(matrix{Addr: words.Addr, Row: 4, Col: d.Size()}, src, rows, each)
	words.Col = 0
	w.call(w.kernels.Float32.Map[devices.Copy], rows, cols/each, dst, words)
	casts[d][d].over(dst.At(0, cols-cols%each), src, rows, cols%each)
}

// over applies c to a block, along its rows unless they are short.
func (c cast) over(dst, src matrix, rows, cols int) {
	if cols < 8 && rows > cols {
		dst, src, rows, cols = dst.T(), src.T(), cols, rows
	}
	for i := range rows {
		c(dst.At(i, 0).Addr, dst.Col, src.At(i, 0).Addr, src.Col, cols)
	}
}

// converted returns a dense copy of a block, in scratch memory.
func (w *worker) converted(to, from devices.DType, src matrix, rows, cols int) matrix {
	dst := w.matrix(rows, cols, to.Size())
	w.convert(to, dst, from, src, rows, cols)
	return dst
}

// fetch returns a block as the kernels of t need it: in t's type, with adjacent
// elements. Integers take the values that they would have in the type as.
func (w *worker) fetch(t *simd.Table, as, from devices.DType, src matrix, rows, cols int) matrix {
	if as != t.DType && from > as { // the integer types are ordered by range
		src, from = w.converted(as, from, src, rows, cols), as
	}
	if from != t.DType || (src.Col != t.Size && cols > 1) {
		return w.converted(t.DType, from, src, rows, cols)
	}
	return src
}

func (w *worker) boxes(k func(*simd.BoxArgs), planes, rows, cols int, dst, src matrix) {
	w.box.Planes, w.box.Rows, w.box.Cols, w.box.Dst, w.box.Src = planes, rows, cols, dst, src
	k(&w.box)
}

// onePlane runs a box kernel on two matrices.
func (w *worker) onePlane(k func(*simd.BoxArgs), rows, cols int, dst, src matrix) {
	w.boxes(k, 1, rows, cols, matrix{Addr: dst.Addr, Col: dst.Row}, matrix{Addr: src.Addr, Col: src.Row})
}

// zero clears a block whose rows are adjacent elements.
func zero(m matrix, rows, cols int) {
	if m.Row == cols*m.Col {
		rows, cols = 1, rows*cols
	}
	for i := range rows {
		clear(native.Slice[byte](m.At(i, 0).Addr, cols*m.Col))
	}
}
