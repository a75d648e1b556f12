package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A stripNormJob is a batch norm whose channels have few elements in each image, as those of
// [batch, features] do. Its item is a strip of channels, and it works down their columns.
type stripNormJob struct {
	*channelNormJob
	strip int // channels
}

// A strip is the operands of an item, of which dy may be absent.
type strip struct {
	first, cols int // its first channel, and its columns
	dtype       devices.DType
	x, dy       matrix
}

// fetch returns some rows of a strip, for the kernels.
func (s *strip) fetch(w *worker, t *simd.Table, row, rows int) (x, dy matrix) {
	if x = w.fetch(t, t.DType, s.dtype, s.x.At(row, 0), rows, s.cols); s.dy.Addr != 0 {
		dy = w.fetch(t, t.DType, s.dtype, s.dy.At(row, 0), rows, s.cols)
	}
	return x, dy
}

// stripBytes is the most that a strip takes of a row.
const stripBytes = 512

func (j *stripNormJob) run(w *worker, lo, hi int) {
	t, sums := j.table, scratchSlice[[2]float64](w, j.strip)
	scalars := j.numbers(w, simd.AffineConstants)
	for item, level := lo, w.mark(); item < hi && w.err == nil; item++ {
		first := item * j.strip
		sums := sums[:min(j.strip, j.units-first)]
		s := strip{first, len(sums) * j.cols, j.dtype, j.x.of(first), j.dy.of(first)}
		if j.rows <= longestRun { // 16-bit floats are converted once for all the passes
			s.x, s.dy = s.fetch(w, t, 0, j.rows)
			s.dtype = t.DType
		}
		if j.dweights == nil {
			j.measure(w, &s, scalars, sums)
		}
		moments := scratchSlice[[2]float64](w, len(sums))
		for i := range sums {
			moments[i][0], moments[i][1] = j.setAffine(scalars.At(i*j.cols, 0), first+i)
		}
		op := simd.Affine
		if j.spread(scalars, len(sums), simd.AffineGate+1); j.dweights != nil {
			op = simd.AffineGrad
			j.total(w, simd.AffineSums, &s, scalars, sums)
			for i, m := range moments {
				j.setSlopes(scalars.At(i*j.cols, 0), first+i, sums[i:i+1], m[0], m[1])
			}
			j.spread(scalars, len(sums), simd.AffineConstants)
		}
		for row, n := 0, s.cols; row < j.rows && j.y.Addr != 0 && !w.stopped(); row += longestRun {
			run := w.mark()
			rows := min(longestRun, j.rows-row)
			x, dy := s.fetch(w, t, row, rows)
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

// total runs a column kernel that has two results, and adds them up for each channel.
func (j *stripNormJob) total(w *worker, op simd.RowOp, s *strip, scalars matrix, sums [][2]float64) {
	t, results := j.table, j.numbers(w, 2)
	clear(sums)
	for row, level := 0, w.mark(); row < j.rows && !w.stopped(); row += longestRun {
		rows := min(longestRun, j.rows-row)
		x, dy := s.fetch(w, t, row, rows)
		w.call(t.Column[op], rows, s.cols, results, scalars, x, dy)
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
func (j *stripNormJob) measure(w *worker, s *strip, scalars matrix, sums [][2]float64) {
	t, first, sample := j.table, s.first, min(j.rows, simd.ColumnRun)
	x, _ := s.fetch(w, t, 0, sample)
	w.call(t.Column[simd.Sum], sample, s.cols, scalars, x)
	for i := range sums {
		t.Set(j.moments.At(0, first+i).Addr, t.Get(scalars.At(i*j.cols, 0).Addr)/float64(sample))
	}
	for last, done := false, false; !done; last = true {
		for i := range sums {
			t.Set(scalars.At(i*j.cols, 0).Addr, t.Get(j.moments.At(0, first+i).Addr))
		}
		j.spread(scalars, len(sums), 1)
		j.total(w, simd.Moments, s, scalars, sums)
		done = true
		for i, sum := range sums {
			done = j.setMoments(w, first+i, sum, last) && done
		}
	}
}
