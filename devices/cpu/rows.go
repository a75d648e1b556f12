package cpu

import (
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
	down              bool // the rows lie side by side, and so are the columns of the kernels
}

// kernel runs a kernel on n rows.
func (r *rowBlocks) kernel(w *worker, k simd.Kernel, n int, operands ...matrix) {
	if !r.down {
		w.call(k, n, r.cols, operands...)
		return
	}
	for i := range operands {
		operands[i] = operands[i].T()
	}
	w.call(k, r.cols, n, operands...)
}

func (r *rowBlocks) along(w *worker, op simd.RowOp, n int, operands ...matrix) {
	r.kernel(w, r.table.Along(op, r.down), n, operands...)
}

func (r *rowBlocks) apply(w *worker, op devices.Op, n int, operands ...matrix) {
	r.kernel(w, r.table.Map[op], n, operands...)
}

// room returns scratch memory for n rows.
func (r *rowBlocks) room(w *worker, n int) matrix {
	if r.down {
		return w.matrix(r.cols, n, r.table.Size).T()
	}
	return w.matrix(n, r.cols, r.table.Size)
}

// ones returns the number 1 for each row of a block.
func (r *rowBlocks) ones(w *worker) matrix {
	if r.down {
		return w.converted(r.table.DType, r.table.DType, w.constant(r.table, 1), 1, r.block)
	}
	return w.constant(r.table, 1)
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
	wide := r.room(w, n)
	w.convert(r.table.DType, wide, r.dtype, m, n, r.cols)
	return wide
}

// draft returns where the kernels should put n rows of a result, and write delivers them.
func (r *rowBlocks) draft(w *worker, m matrix, first, n int) matrix {
	if r.dtype == r.table.DType {
		return m.At(first, 0)
	}
	return r.room(w, n)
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
