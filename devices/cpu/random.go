package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// Random implements devices.Device.
func (d *Device) Random(dist devices.Distribution, dst view, seed, block uint64) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[randomJob](w)
	*j = randomJob{dist, dst.DType, plane(&dst, 0, 1), dst.Len(), seed, block}
	w.parallel(j, ceilDiv(j.n, randomRun), min(j.n, randomRun)*3)
	return nil
}

// randomRun is the elements in an item of a randomJob.
const randomRun = 1024

type randomJob struct {
	dist        devices.Distribution
	dtype       devices.DType
	dst         matrix
	n           int
	seed, block uint64
}

// precisions are the random bits in an element.
var precisions = [devices.NumDTypes]int{devices.Int64: 63, devices.Float16: 11, devices.BFloat16: 8, devices.Float32: 24, devices.Float64: 53}

func (j *randomJob) run(w *worker, lo, hi int) {
	t, most := w.kernels.For(j.dtype), int(j.dist.Blocks(j.dtype, min(j.n, randomRun)))
	precision := precisions[j.dtype]
	if j.dist == devices.Normal {
		precision = precisions[t.DType]
	}
	first, second, offsets := scratchSlice[int64](w, most), scratchSlice[int64](w, most), scratchSlice[int64](w, most)
	for i := range offsets {
		offsets[i] = int64(i)
	}
	scalars, values := scratchValue[[21]uint64](w), w.matrix(1, randomRun, t.Size)
	for at, level := lo*randomRun, w.mark(); at < min(hi*randomRun, j.n); at += randomRun {
		n := min(randomRun, j.n-at)
		blocks := int(j.dist.Blocks(j.dtype, n))
		*scalars = simd.PhiloxScalars(j.seed, j.block+j.dist.Blocks(j.dtype, at))
		w.call(w.kernels.Float64.Row[simd.Philox], 1, blocks, column(first), column(second), column(offsets), matrix{Addr: native.Addr(scalars)})
		switch t.DType {
		case devices.Float32:
			narrowUniforms(native.Slice[[4]float32](values.Addr, blocks), first, second, precision)
		case devices.Float64:
			wideUniforms(native.Slice[[2]float64](values.Addr, blocks), first, second, precision, 0x1p-53)
		default:
			wideUniforms(native.Slice[[2]int64](values.Addr, blocks), first, second, precision, 1)
		}
		if j.dist == devices.Normal {
			w.boxMuller(t, values, ceilDiv(n, 2))
		}
		w.convert(j.dtype, j.dst.At(0, at), t.DType, values, 1, n)
		w.release(level)
	}
}

func narrowUniforms(dst [][4]float32, first, second []int64, precision int) {
	unit, shift := float32(math.Ldexp(1, -precision)), uint(32-precision)&31
	for i := range dst {
		a, b, out := first[i], second[i], &dst[i]
		out[0], out[1] = float32(uint32(a>>32)>>shift)*unit, float32(uint32(a)>>shift)*unit
		out[2], out[3] = float32(uint32(b>>32)>>shift)*unit, float32(uint32(b)>>shift)*unit
	}
}

func wideUniforms[W wide](dst [][2]W, first, second []int64, precision int, unit W) {
	shift := uint(64-precision) & 63
	for i := range dst {
		dst[i] = [2]W{W(int64(uint64(first[i])>>shift)) * unit, W(int64(uint64(second[i])>>shift)) * unit}
	}
}

// boxMuller turns n pairs of uniform numbers into pairs of normal ones, in place.
func (w *worker) boxMuller(t *simd.Table, values matrix, n int) {
	even := matrix{Addr: values.Addr, Col: 2 * t.Size}
	odd := moved(even, t.Size)
	radius, angle, result := w.converted(t.DType, t.DType, even, 1, n), w.converted(t.DType, t.DType, odd, 1, n), w.matrix(1, n, t.Size)
	apply := func(op devices.Op, dst, a, b matrix) { w.call(t.Map[op], 1, n, dst, a, b) }
	apply(devices.Sub, radius, w.constant(t, 1), radius)
	apply(devices.Log, radius, radius, radius)
	apply(devices.Mul, radius, radius, w.constant(t, -2))
	apply(devices.Sqrt, radius, radius, radius)
	apply(devices.Mul, angle, angle, w.constant(t, 2*math.Pi))
	for i, op := range [...]devices.Op{devices.Cos, devices.Sin} {
		apply(op, result, angle, angle)
		apply(devices.Mul, result, result, radius)
		w.convert(t.DType, moved(even, i*t.Size), t.DType, result, 1, n)
	}
}
