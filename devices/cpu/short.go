package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// short returns the kernels for a dtype, or nil if it is no 16-bit float.
func (w *worker) short(d devices.DType) *simd.Short {
	switch d {
	case devices.Float16:
		return &w.kernels.Short[simd.Halves]
	case devices.BFloat16:
		return &w.kernels.Short[simd.BFloats]
	}
	return nil
}

// leastLookedUp is the fewest elements that repay bringing a table of results into the cache.
const leastLookedUp = 1024

// chooseShort finds a way to map some 16-bit floats with no pass that converts them, if there is one.
func (j *mapJob) chooseShort(w *worker, elements int) {
	d := j.dtypes[0]
	s := w.short(d)
	if s == nil || j.compute != devices.Float32 || j.op == devices.Copy {
		return
	}
	if (j.op == devices.Add || j.op == devices.Mul) && j.planes[1].Col == 0 {
		j.exchangeInputs()
	}
	stored := func(i int) bool { return j.dtypes[i] == d && j.planes[i].Col == 2 }
	if !stored(0) || !stored(1) {
		return
	}
	// A lookup takes about as long as a formula of cost 5 does in vectors of 16.
	if j.operands == 2 && s.Map[j.op] == nil && 16*j.table.Cost[j.op] >= 5*j.table.Lanes && elements >= leastLookedUp {
		j.results = w.allResults(d, j.op)
		return
	}
	vectors, scalars := true, true
	for i := 2; i < j.operands; i++ {
		vectors, scalars = vectors && stored(i), scalars && j.planes[i].Col == 0
	}
	if (vectors || scalars) && j.cols >= simd.ShortBlock {
		j.short = s.Map[j.op]
	}
}

func (j *mapJob) exchangeInputs() {
	j.dtypes[1], j.dtypes[2], j.planes[1], j.planes[2] = j.dtypes[2], j.dtypes[1], j.planes[2], j.planes[1]
	for axis := range j.outer.Rank {
		s := &j.outer.Strides[axis]
		s[1], s[2] = s[2], s[1]
	}
}

func (j *mapJob) callShort(w *worker, m [4]matrix, rows, cols int) {
	for i := 2; i < j.operands; i++ {
		if m[i].Col == 0 && j.dtypes[i] != devices.Float32 {
			m[i] = w.converted(devices.Float32, j.dtypes[i], m[i], rows, 1)
			m[i].Col = 0
		}
	}
	w.call(j.short, rows, cols, m[:j.operands]...)
}

// allResults returns what an operation gives for each 16-bit float. They come from its kernel, so a
// result is the same whether or not it is looked up.
func (w *worker) allResults(d devices.DType, op devices.Op) *[1 << 16]uint16 {
	known := &w.short(d).Results[op]
	if known.Load() == nil {
		defer w.release(w.mark())
		all := scratchValue[[1 << 16]uint16](w)
		for i := range all {
			all[i] = uint16(i)
		}
		stored := matrix{Addr: native.Addr(all), Col: 2}
		wide := w.converted(devices.Float32, d, stored, 1, len(all))
		w.call(w.kernels.Float32.Map[op], 1, len(all), wide, wide)
		w.convert(d, stored, devices.Float32, wide, 1, len(all))
		results := *all
		known.CompareAndSwap(nil, &results)
	}
	return known.Load()
}

func lookUp(results *[1 << 16]uint16, dst, src matrix, rows, cols int) {
	for i := range rows {
		to, from := dst.At(i, 0).Addr, src.At(i, 0).Addr
		for range cols / 8 {
			y, x := native.At[[8]uint16](to), native.At[[8]uint16](from)
			y[0], y[1], y[2], y[3] = results[x[0]], results[x[1]], results[x[2]], results[x[3]]
			y[4], y[5], y[6], y[7] = results[x[4]], results[x[5]], results[x[6]], results[x[7]]
			to, from = to+16, from+16
		}
		for k := cols &^ 7; k < cols; k++ {
			*simd.Elem[uint16](dst, i, k) = results[*simd.Elem[uint16](src, i, k)]
		}
	}
}
