package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

type normJob struct {
	rowBlocks
	devices.NormParams
	y, saved, x, weight, bias matrix
}

// vector returns an optional [width] argument as a row that repeats.
func (r *rowBlocks) vector(w *worker, v *view, otherwise float64) matrix {
	if !v.Absent() {
		w.denseInputs(v)
		return plane(v, 0, 1)
	}
	return matrix{Addr: w.converted(r.table.DType, r.table.DType, w.constant(r.table, otherwise), 1, r.cols).Addr, Col: r.table.Size}
}

// LayerNorm implements devices.LayerNormer.
func (d *Device) LayerNorm(y, saved, x, weight, bias view, p devices.NormParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	if j := scratchValue[normJob](w); j.set(w, &x) {
		j.take(w, &y, &x)
		j.NormParams, j.y, j.saved, j.x = p, j.of(&y), plane(&saved, 2, 1), j.of(&x)
		j.weight, j.bias = j.vector(w, &weight, 1), j.vector(w, &bias, 0)
		w.parallel(j, j.rows, 20+j.cols/3)
	}
	return nil
}

func (j *normJob) run(w *worker, lo, hi int) {
	t := j.table
	for level := w.mark(); lo < hi; lo += j.block {
		n := min(j.block, hi-lo)
		y, x, stats := j.draft(w, j.y, lo, n), j.read(w, j.x, lo, n), j.saved.At(lo, 0)
		if j.RMS {
			zero(stats, n, 2)
		} else {
			j.means(w, stats, x, n)
		}
		w.call(t.Row[simd.Deviation], n, j.cols, stats.At(0, 1), x, stats)
		for i := range n {
			mean, variance := t.Get(stats.At(i, 0).Addr), t.Get(stats.At(i, 1).Addr)/float64(j.cols)
			// Dividing by a small spread would magnify the rounding of the mean.
			if variance <= math.MaxFloat64 && mean*mean <= 1024*variance {
				t.Set(stats.At(i, 1).Addr, 1/math.Sqrt(variance+j.Epsilon))
			} else {
				j.measure(w, stats.At(i, 0), x.At(i, 0), !(variance <= math.MaxFloat64))
			}
		}
		w.call(t.Row[simd.Normalize], n, j.cols, y, x, j.weight, j.bias, stats)
		j.write(w, j.y, lo, n, y)
		w.release(level)
	}
}

func (j *normJob) means(w *worker, dst, x matrix, n int) {
	t := j.table
	w.call(t.Row[simd.Sum], n, j.cols, dst, x)
	for i := range n {
		t.Set(dst.At(i, 0).Addr, t.Get(dst.At(i, 0).Addr)/float64(j.cols))
	}
}

// measure sets the statistics of one row with care: it corrects the mean by that of the
// distances from it, and shrinks a row whose sums overflow.
func (j *normJob) measure(w *worker, stats, x matrix, overflows bool) {
	defer w.release(w.mark())
	t, unit := j.table, 1.0
	mean, other := matrix{Addr: stats.Addr}, matrix{Addr: stats.At(0, 1).Addr}
	if overflows {
		unit = 0x1p80
		if t.DType == devices.Float64 {
			unit = 0x1p600
		}
		shrunk := w.matrix(1, j.cols, t.Size)
		w.call(t.Map[devices.Mul], 1, j.cols, shrunk, x, w.constant(t, 1/unit))
		x = shrunk
	}
	if !j.RMS {
		distances := w.matrix(1, j.cols, t.Size)
		j.means(w, mean, x, 1)
		w.call(t.Map[devices.Sub], 1, j.cols, distances, x, mean)
		j.means(w, other, distances, 1)
		t.Set(mean.Addr, t.Get(mean.Addr)+t.Get(other.Addr))
	}
	w.call(t.Row[simd.Deviation], 1, j.cols, other, x, mean)
	t.Set(mean.Addr, t.Get(mean.Addr)*unit)
	t.Set(other.Addr, 1/math.Hypot(math.Sqrt(t.Get(other.Addr)/float64(j.cols))*unit, math.Sqrt(j.Epsilon)))
}

// A normGradJob's item is a chunk of rows, with its own share of the parameters'
// gradients.
type normGradJob struct {
	rowBlocks
	rms                      bool
	dx, dy, saved, x, weight matrix
	dweights, dbiases        matrix // a row for each chunk
	chunk                    int
}

// LayerNormGrad implements devices.LayerNormer.
func (d *Device) LayerNormGrad(dx, dweight, dbias, dy, saved, x, weight view, p devices.NormParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[normGradJob](w)
	if !j.set(w, &x) {
		return nil
	}
	j.take(w, &dx, &dy, &x)
	j.rms, j.dy, j.saved, j.x, j.weight = p.RMS, j.of(&dy), plane(&saved, 2, 1), j.of(&x), j.vector(w, &weight, 1)
	if !dx.Absent() {
		j.dx = j.of(&dx)
	}
	j.chunk = max(48, min(4096, j.rows/128))
	chunks := ceilDiv(j.rows, j.chunk)
	j.dweights, j.dbiases = w.matrix(chunks, j.cols, j.table.Size), w.matrix(chunks, j.cols, j.table.Size)
	w.parallel(j, chunks, min(j.chunk, j.rows)*(20+j.cols/2))
	w.sumParts(&dweight, j.dweights.Addr, chunks)
	w.sumParts(&dbias, j.dbiases.Addr, chunks)
	return nil
}

// sumParts sets dst, unless it is absent, to the sum of dense arrays of its shape
// and arithmetic type that follow each other in scratch memory.
func (w *worker) sumParts(dst *view, parts uintptr, count int) {
	if dst.Absent() {
		return
	}
	src, total := devices.Dense(devices.Memory(parts), dst.DType.Arithmetic(), dst.Dims()...), *dst
	src.Shape[src.Rank], src.Strides[src.Rank], total.Shape[src.Rank] = count, dst.Len(), 1
	src.Rank++
	total.Rank++
	w.reduce(devices.Sum, &total, &src)
}

func (j *normGradJob) run(w *worker, lo, hi int) {
	t, means, share := j.table, j.perRow(w, 2), w.constant(j.table, 1/float64(j.cols))
	for chunk, level := lo, w.mark(); chunk < hi; chunk++ {
		dw, db := j.dweights.At(chunk, 0), j.dbiases.At(chunk, 0)
		zero(dw, 1, j.cols)
		zero(db, 1, j.cols)
		dw.Row, db.Row = 0, 0
		for row, end := chunk*j.chunk, min((chunk+1)*j.chunk, j.rows); row < end; row += j.block {
			w.release(level)
			n := min(j.block, end-row)
			dy, x, stats := j.read(w, j.dy, row, n), j.read(w, j.x, row, n), j.saved.At(row, 0)
			w.call(t.Row[simd.NormSums], n, j.cols, means, dw, db, dy, x, j.weight, stats)
			if j.dx.Addr == 0 {
				continue
			}
			all := matrix{Addr: means.Addr, Col: t.Size}
			w.call(t.Map[devices.Mul], 1, 2*n, all, all, share)
			for i := 0; j.rms && i < n; i++ {
				t.Set(means.At(i, 0).Addr, 0)
			}
			dx := j.draft(w, j.dx, row, n)
			w.call(t.Row[simd.NormGrad], n, j.cols, dx, dy, x, j.weight, stats, means)
			j.write(w, j.dx, row, n, dx)
		}
	}
}
