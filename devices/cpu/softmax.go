package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// exponentials sets y to exp(x - max x), and tops and sums to each row's max x and Σy.
// It returns x, or a copy in scratch memory that has the same softmax and no infinite top.
func (r *rowBlocks) exponentials(w *worker, y, tops, sums, x matrix, n int) matrix {
	t, infinite := r.table, false
	r.along(w, simd.Max, n, tops, x)
	for i := 0; i < n && !infinite; i++ {
		infinite = math.IsInf(t.Get(tops.At(i, 0).Addr), 0)
	}
	if infinite {
		x = r.lowered(w, tops, x, n)
	}
	r.along(w, simd.ExpSum, n, y, sums, x, r.ones(w), tops)
	if infinite { // only a row of -Inf sums to less than 1
		w.call(t.Map[devices.Maximum], 1, n, sums.T(), sums.T(), w.constant(t, 1))
	}
	return x
}

// lowered returns x less each row's top, which it then sets to 0. A row of -Inf stays so.
func (r *rowBlocks) lowered(w *worker, tops, x matrix, n int) matrix {
	t, gaps := r.table, r.room(w, n)
	w.call(t.Map[devices.Maximum], 1, n, tops.T(), tops.T(), w.constant(t, -largest(t)))
	r.apply(w, devices.Gap, n, gaps, x, tops)
	zero(tops.T(), 1, n)
	return gaps
}

func largest(t *simd.Table) float64 {
	if t.DType == devices.Float64 {
		return math.MaxFloat64
	}
	return math.MaxFloat32
}

// each applies an operation in place to the first number in each of n rows, which
// are adjacent.
func (w *worker) each(t *simd.Table, op devices.Op, numbers matrix, n int) {
	w.call(t.Map[op], 1, n, numbers.T(), numbers.T())
}

// A softmaxJob's item is a block of rows. If the rows lie side by side, they do so in planes.
type softmaxJob struct {
	rowBlocks
	dst, x, dy    matrix // x is the result, in the backward pass
	log, backward bool
	side          int // rows in a plane
}

// Softmax implements devices.Softmaxer.
func (d *Device) Softmax(y, x view, log bool) (err error) {
	w := d.begin()
	defer w.end(&err)
	if j := scratchValue[softmaxJob](w); j.set(w, &x) {
		j.log = log
		j.start(w, &y, &x)
	}
	return nil
}

// SoftmaxGrad implements devices.Softmaxer.
func (d *Device) SoftmaxGrad(dx, dy, y view, log bool) (err error) {
	w := d.begin()
	defer w.end(&err)
	if j := scratchValue[softmaxJob](w); j.set(w, &y) {
		j.log, j.backward = log, true
		j.start(w, &dx, &y, &dy)
	}
	return nil
}

// start takes dst, x and perhaps dy.
func (j *softmaxJob) start(w *worker, operands ...*view) {
	axis, last := sideBySide(operands[0]), operands[0].Rank-1
	for _, v := range operands {
		*v = v.Transposed(axis, last)
	}
	j.take(w, operands...)
	j.side, j.down = j.rows, axis != last
	row, col := j.cols, 1
	if j.down {
		j.side = operands[0].Strides[axis]
		row, col, j.block = 1, j.side, min(j.side, max(256/j.table.Size, 4096/j.cols&^63))
	}
	for i, m := range []*matrix{&j.dst, &j.x, &j.dy}[:len(operands)] {
		*m = plane(operands[i], row, col)
	}
	w.parallel(j, j.rows/j.side*ceilDiv(j.side, j.block), min(j.block, j.rows)*j.cost())
}

// sideBySide returns an axis whose exchange with the last makes v dense, if the rows then lie side by
// side and suit the column kernels. Otherwise it returns the last.
func sideBySide(v *view) int {
	last := v.Rank - 1
	for axis := 0; axis < last && v.Strides[last] >= 8 && v.Shape[last] > 1 && v.Shape[last] <= 1<<14; axis++ {
		if turned := v.Transposed(axis, last); turned.IsDense() {
			return axis
		}
	}
	return last
}

func (j *softmaxJob) run(w *worker, lo, hi int) {
	tops, sums, blocks := j.perRow(w, 1), j.perRow(w, 1), ceilDiv(j.side, j.block)
	for item, level := lo, w.mark(); item < hi; item++ {
		first := item % blocks * j.block
		n := min(j.block, j.side-first)
		first += item / blocks * j.side * j.cols // there are several planes only where rows are an element apart
		dst, x, dy := j.draft(w, j.dst, first, n), j.read(w, j.x, first, n), j.read(w, j.dy, first, n)
		switch {
		case j.backward && j.log:
			j.along(w, simd.Sum, n, sums, dy)
			w.each(j.table, devices.Neg, sums, n)
			j.apply(w, devices.Exp, n, dst, x)
			j.apply(w, devices.MulAdd, n, dst, dst, sums, dy)
		case j.backward:
			j.along(w, simd.Dot, n, sums, x, dy)
			j.along(w, simd.ScoreGrad, n, dst, x, dy, sums, j.ones(w))
		case j.log:
			x = j.exponentials(w, dst, tops, sums, x, n)
			w.each(j.table, devices.Log, sums, n)
			j.apply(w, devices.Sub, n, dst, x, tops)
			j.apply(w, devices.Sub, n, dst, dst, sums)
		default:
			j.exponentials(w, dst, tops, sums, x, n)
			j.apply(w, devices.Div, n, dst, dst, sums)
		}
		j.write(w, j.dst, first, n, dst)
		w.release(level)
	}
}

type crossEntropyJob struct {
	rowBlocks
	logits, saved  matrix
	labels         []int64 // -1 for a row that is ignored
	losses         []float64
	dlogits, dloss matrix
	divisor        float64
}

// prepare checks the labels, and returns how many count.
func (j *crossEntropyJob) prepare(w *worker, dlogits, logits, labels *view, p devices.CrossEntropyParams) (count int) {
	j.take(w, dlogits, logits)
	j.logits, j.labels = j.of(logits), scratchSlice[int64](w, j.rows)
	w.convert(devices.Int64, column(j.labels), labels.DType, plane(labels, labels.Strides[0], 0), j.rows, 1)
	for i, label := range j.labels {
		switch {
		case p.HasIgnore && label == p.Ignore:
			j.labels[i] = -1
		case label < 0 || label >= int64(j.cols):
			w.fail(&devices.IndexError{Index: label, Size: j.cols})
			return 0
		default:
			count++
		}
	}
	return count
}

// CrossEntropy implements devices.CrossEntropier.
func (d *Device) CrossEntropy(loss, saved, logits, labels view, p devices.CrossEntropyParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[crossEntropyJob](w)
	if !j.set(w, &logits) {
		return nil
	}
	count := float64(j.prepare(w, &absent, &logits, &labels, p))
	j.saved, j.losses = plane(&saved, 1, 0), scratchSlice[float64](w, j.rows)
	w.parallel(j, j.rows, j.cost())
	j.table.Set(j.saved.At(j.rows, 0).Addr, count)
	if loss.Rank == 0 {
		total := 0.0
		for _, x := range j.losses {
			total += x
		}
		if p.Mean {
			total /= count
		}
		j.losses = append(j.losses[:0], total)
	}
	w.convert(loss.DType, plane(&loss, loss.Strides[0], 0), devices.Float64, column(j.losses), len(j.losses), 1)
	return nil
}

// CrossEntropyGrad implements devices.CrossEntropier. It computes the softmax afresh,
// because a saved log-sum-exp loses digits when the logits are large.
func (d *Device) CrossEntropyGrad(dlogits, dloss, _, logits, labels view, p devices.CrossEntropyParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[crossEntropyJob](w)
	if !j.set(w, &logits) {
		return nil
	}
	count := j.prepare(w, &dlogits, &logits, &labels, p)
	w.input(&dloss, true)
	j.dlogits, j.dloss, j.divisor = j.of(&dlogits), plane(&dloss, dloss.StrideAlong(0, 1), 0), 1
	if dloss.Rank == 0 && p.Mean {
		j.divisor = float64(count)
	}
	w.parallel(j, j.rows, j.cost())
	return nil
}

func (j *crossEntropyJob) run(w *worker, lo, hi int) {
	t, tops, sums := j.table, j.perRow(w, 1), j.perRow(w, 1)
	unused := matrix{Addr: w.scratch(j.cols * t.Size)}
	for level := w.mark(); lo < hi; lo += j.block {
		n := min(j.block, hi-lo)
		if x := j.read(w, j.logits, lo, n); j.dlogits.Addr != 0 {
			dx := j.draft(w, j.dlogits, lo, n)
			j.exponentials(w, dx, tops, sums, x, n)
			j.gradients(w, dx, sums, lo, n)
			j.write(w, j.dlogits, lo, n, dx)
		} else {
			lowered := j.exponentials(w, unused, tops, sums, x, n)
			w.each(t, devices.Log, sums, n)
			saved := j.saved.At(lo, 0)
			if lowered.Addr == x.Addr {
				w.call(t.Map[devices.Add], 1, n, saved.T(), tops.T(), sums.T())
			} else {
				w.call(t.Row[simd.Max], n, j.cols, saved, x)
				w.call(t.Map[devices.Add], 1, n, saved.T(), saved.T(), sums.T())
			}
			for i, label := range j.labels[lo : lo+n] {
				top, rest := t.Get(tops.At(i, 0).Addr), t.Get(sums.At(i, 0).Addr)
				if j.losses[lo+i] = 0; label >= 0 {
					j.losses[lo+i] = top - t.Get(lowered.At(i, int(label)).Addr) + rest
				}
			}
		}
		w.release(level)
	}
}

// gradients turns n rows of exponentials into (softmax - one-hot) * dloss.
func (j *crossEntropyJob) gradients(w *worker, dx, sums matrix, first, n int) {
	t := j.table
	for i, label := range j.labels[first : first+n] {
		sum, factor := t.Get(sums.At(i, 0).Addr), 0.0
		if label < 0 {
			zero(dx.At(i, 0), 1, j.cols)
		} else {
			factor = t.Get(j.dloss.At(first+i, 0).Addr) / (j.divisor * sum)
			t.Set(dx.At(i, int(label)).Addr, t.Get(dx.At(i, int(label)).Addr)-sum)
		}
		t.Set(sums.At(i, 0).Addr, factor)
	}
	w.call(t.Map[devices.Mul], n, j.cols, dx, dx, sums)
}
