package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// longestRow is the widest row that a fused kernel takes. It sums a row in one
// thread and in the row's own precision, which a longer one should not be.
const longestRow = 1 << 18

// rowBlocks cuts dense rows into blocks that stay in the L1 cache over several passes.
type rowBlocks struct {
	table             *simd.Table
	dtype             devices.DType // in which the rows are stored
	rows, cols, block int
}

// set takes the rows along the last axis of v, and reports whether fused kernels
// cover them.
func (r *rowBlocks) set(w *worker, v *view) bool {
	if v.Rank == 0 || v.Len() == 0 || !v.DType.IsFloat() || v.Shape[v.Rank-1] > longestRow {
		w.fail(devices.ErrDeclined)
		return false
	}
	r.table, r.cols = w.kernels.For(v.DType), v.Shape[v.Rank-1]
	r.rows, r.block = v.Len()/r.cols, max(1, min(64, 2048/r.cols))
	return true
}

// of returns the rows of a dense view.
func (r *rowBlocks) of(v *view) matrix { return plane(v, r.cols, 1) }

// take makes the operands dense, of which the first is a result and may be absent. If they are so
// already, those of 16 bits stay as they are, and are converted a block at a time.
func (r *rowBlocks) take(w *worker, operands ...*view) {
	for _, v := range operands {
		if !v.Absent() && !v.IsDense() {
			w.denseOutputs(operands[0])
			w.denseInputs(operands[1:]...)
			break
		}
	}
	r.dtype = operands[1].DType
}

// read returns n rows of an operand for the kernels.
func (r *rowBlocks) read(w *worker, m matrix, first, n int) matrix {
	if m = m.At(first, 0); r.dtype == r.table.DType || m.Addr == 0 {
		return m
	}
	return w.converted(r.table.DType, r.dtype, m, n, r.cols)
}

// draft returns where the kernels should put n rows of a result, and write delivers them.
func (r *rowBlocks) draft(w *worker, m matrix, first, n int) matrix {
	if r.dtype == r.table.DType {
		return m.At(first, 0)
	}
	return w.matrix(n, r.cols, r.table.Size)
}

func (r *rowBlocks) write(w *worker, m matrix, first, n int, draft matrix) {
	if r.dtype != r.table.DType {
		w.convert(r.dtype, m.At(first, 0), r.table.DType, draft, n, r.cols)
	}
}

// cost returns the cost of a row.
func (r *rowBlocks) cost() int { return 20 + r.cols*r.table.Cost[devices.Exp]/6 }

// perRow returns scratch memory for n numbers in each row of a block.
func (r *rowBlocks) perRow(w *worker, n int) matrix {
	return matrix{Addr: w.scratch(r.block * n * r.table.Size), Row: n * r.table.Size}
}

// exponentials sets y to exp(x - max x), and tops and sums to each row's max x and Σy.
// It returns x, or a copy in scratch memory that has the same softmax and no infinite top.
func (r *rowBlocks) exponentials(w *worker, y, tops, sums, x matrix, n int) matrix {
	t, infinite := r.table, false
	w.call(t.Row[simd.Max], n, r.cols, tops, x)
	for i := 0; i < n && !infinite; i++ {
		infinite = math.IsInf(t.Get(tops.At(i, 0).Addr), 0)
	}
	if infinite {
		x = r.lowered(w, tops, x, n)
	}
	w.call(t.Row[simd.ExpSum], n, r.cols, y, sums, x, w.constant(t, 1), tops)
	if infinite { // only a row of -Inf sums to less than 1
		w.call(t.Map[devices.Maximum], 1, n, sums.T(), sums.T(), w.constant(t, 1))
	}
	return x
}

// lowered returns x less each row's top, which it then sets to 0. A row of -Inf stays so.
func (r *rowBlocks) lowered(w *worker, tops, x matrix, n int) matrix {
	t, gaps := r.table, w.matrix(n, r.cols, r.table.Size)
	w.call(t.Map[devices.Maximum], 1, n, tops.T(), tops.T(), w.constant(t, -largest(t)))
	w.call(t.Map[devices.Gap], n, r.cols, gaps, x, tops)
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

type softmaxJob struct {
	rowBlocks
	dst, x, dy    matrix // x is the result, in the backward pass
	log, backward bool
}

// Softmax implements devices.Softmaxer.
func (d *Device) Softmax(y, x view, log bool) (err error) {
	w := d.begin()
	defer w.end(&err)
	if j := scratchValue[softmaxJob](w); j.set(w, &x) {
		j.take(w, &y, &x)
		j.dst, j.x, j.log = j.of(&y), j.of(&x), log
		w.parallel(j, j.rows, j.cost())
	}
	return nil
}

// SoftmaxGrad implements devices.Softmaxer.
func (d *Device) SoftmaxGrad(dx, dy, y view, log bool) (err error) {
	w := d.begin()
	defer w.end(&err)
	if j := scratchValue[softmaxJob](w); j.set(w, &y) {
		j.take(w, &dx, &dy, &y)
		j.dst, j.x, j.dy, j.log, j.backward = j.of(&dx), j.of(&y), j.of(&dy), log, true
		w.parallel(j, j.rows, j.cost())
	}
	return nil
}

func (j *softmaxJob) run(w *worker, lo, hi int) {
	t, tops, sums := j.table, j.perRow(w, 1), j.perRow(w, 1)
	for level := w.mark(); lo < hi; lo += j.block {
		n := min(j.block, hi-lo)
		dst, x, dy := j.draft(w, j.dst, lo, n), j.read(w, j.x, lo, n), j.read(w, j.dy, lo, n)
		switch {
		case j.backward && j.log:
			w.call(t.Row[simd.Sum], n, j.cols, sums, dy)
			w.each(t, devices.Neg, sums, n)
			w.call(t.Map[devices.Exp], 1, n*j.cols, dst, x)
			w.call(t.Map[devices.MulAdd], n, j.cols, dst, dst, sums, dy)
		case j.backward:
			w.call(t.Row[simd.Dot], n, j.cols, sums, x, dy)
			w.call(t.Row[simd.ScoreGrad], n, j.cols, dst, x, dy, sums, w.constant(t, 1))
		case j.log:
			x = j.exponentials(w, dst, tops, sums, x, n)
			w.each(t, devices.Log, sums, n)
			w.call(t.Map[devices.Sub], n, j.cols, dst, x, tops)
			w.call(t.Map[devices.Sub], n, j.cols, dst, dst, sums)
		default:
			j.exponentials(w, dst, tops, sums, x, n)
			w.call(t.Map[devices.Div], n, j.cols, dst, dst, sums)
		}
		j.write(w, j.dst, lo, n, dst)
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
