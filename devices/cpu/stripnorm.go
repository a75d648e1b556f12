package cpu

import (
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A stripNormJob is a batch norm whose channels have few elements in each image, as those of
// [batch, features] do. Its item is a strip of channels, and it works down their columns.
type stripNormJob struct {
	*channelNormJob
	strip int // channels
}

// stripBytes is the most that a strip takes of a row.
const stripBytes = 512

func (j *stripNormJob) run(w *worker, lo, hi int) {
	t, sums := j.table, scratchSlice[[2]float64](w, j.strip)
	scalars := j.numbers(w, simd.AffineConstants)
	for item, level := lo, w.mark(); item < hi && w.err == nil; item++ {
		first := item * j.strip
		sums := sums[:min(j.strip, j.units-first)]
		if j.dweights == nil {
			j.measure(w, first, scalars, sums)
		}
		moments := scratchSlice[[2]float64](w, len(sums))
		for i := range sums {
			moments[i][0], moments[i][1] = j.setAffine(scalars.At(i*j.cols, 0), first+i)
		}
		op := simd.Affine
		if j.spread(scalars, len(sums), simd.AffineGate+1); j.dweights != nil {
			op = simd.AffineGrad
			j.total(w, simd.AffineSums, first, scalars, sums)
			for i, m := range moments {
				j.setSlopes(scalars.At(i*j.cols, 0), first+i, sums[i:i+1], m[0], m[1])
			}
			j.spread(scalars, len(sums), simd.AffineConstants)
		}
		for row, n := 0, len(sums)*j.cols; row < j.rows && j.y.Addr != 0 && !w.stopped(); row += longestRun {
			run := w.mark()
			rows := min(longestRun, j.rows-row)
			x, dy := j.fetch(w, first, row, rows, n)
			y := j.y.of(first).At(row, 0)
			if j.dtype != t.DType { // the copy of x can take the result
				y = x
			}
			if op == simd.Affine {
				w.call(t.Column[op], rows, n, y, x, scalars)
			} else {
				w.call(t.Column[op], rows, n, y, dy, x, scalars)
			}
			if j.dtype != t.DType {
				w.convert(j.dtype, j.y.of(first).At(row, 0), t.DType, y, rows, n)
			}
			w.release(run)
		}
		w.release(level)
	}
}

// numbers returns room for some scalars or results, with a row for each column of a strip.
func (j *stripNormJob) numbers(w *worker, count int) matrix {
	return matrix{Addr: w.scratch(count * simd.ColumnPart), Row: j.table.Size, Col: simd.ColumnPart}
}

// spread gives all the columns of each channel the first scalars of its first.
func (j *stripNormJob) spread(scalars matrix, channels, count int) {
	for k := 0; k < count && j.cols > 1; k++ {
		for first := 0; first < channels*j.cols; first += j.cols {
			for i, x := 1, j.table.Get(scalars.At(first, k).Addr); i < j.cols; i++ {
				j.table.Set(scalars.At(first+i, k).Addr, x)
			}
		}
	}
}

// fetch returns a block of x, and of dy if there is one, for the kernels.
func (j *stripNormJob) fetch(w *worker, first, row, rows, cols int) (x, dy matrix) {
	t := j.table
	if x = w.fetch(t, t.DType, j.dtype, j.x.of(first).At(row, 0), rows, cols); j.dweights != nil {
		dy = w.fetch(t, t.DType, j.dtype, j.dy.of(first).At(row, 0), rows, cols)
	}
	return x, dy
}

// total runs a column kernel that has two results, and adds them up for each channel.
func (j *stripNormJob) total(w *worker, op simd.RowOp, first int, scalars matrix, sums [][2]float64) {
	t, results, n := j.table, j.numbers(w, 2), len(sums)*j.cols
	clear(sums)
	for row, level := 0, w.mark(); row < j.rows && !w.stopped(); row += longestRun {
		rows := min(longestRun, j.rows-row)
		x, dy := j.fetch(w, first, row, rows, n)
		w.call(t.Column[op], rows, n, results, scalars, x, dy)
		for channel := range sums {
			for i := channel * j.cols; i < (channel+1)*j.cols; i++ {
				sums[channel][0] += t.Get(results.At(i, 0).Addr)
				sums[channel][1] += t.Get(results.At(i, 1).Addr)
			}
		}
		w.release(level)
	}
}

// measure is that of channelNormJob, for the channels of a strip.
func (j *stripNormJob) measure(w *worker, first int, scalars matrix, sums [][2]float64) {
	t, sample, n := j.table, min(j.rows, simd.ColumnRun), len(sums)*j.cols
	x, _ := j.fetch(w, first, 0, sample, n)
	w.call(t.Column[simd.Sum], sample, n, scalars, x)
	for i := range sums {
		t.Set(j.moments.At(0, first+i).Addr, t.Get(scalars.At(i*j.cols, 0).Addr)/float64(sample))
	}
	for last, done := false, false; !done; last = true {
		for i := range sums {
			t.Set(scalars.At(i*j.cols, 0).Addr, t.Get(j.moments.At(0, first+i).Addr))
		}
		j.spread(scalars, len(sums), 1)
		j.total(w, simd.Moments, first, scalars, sums)
		done = true
		for i, sum := range sums {
			done = j.setMoments(w, first+i, sum, last) && done
		}
	}
}
