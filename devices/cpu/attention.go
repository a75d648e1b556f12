package cpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// The operands of attention.
const (
	atQ = iota
	atK
	atV
	atMask
	atOut
	atDout
	atDq
	atDk
	atDv

	atOperands
)

// An attentionJob's item is a head, or in the forward pass a span of its queries.
// Scores exist for one block of queries at a time, and the backward pass computes
// them again.
type attentionJob struct {
	devices.AttentionParams
	table    *simd.Table
	views    [atOperands]view
	saved    matrix // a row for each head
	backward bool
	hidden   matrix // -Inf
	triangle matrix // 1 below the diagonal, and 0 on and above it

	queries, keys, width, valueWidth int
	block, span, spans               int
}

// Attention implements devices.Attender.
func (d *Device) Attention(out, saved, q, k, v, mask view, p devices.AttentionParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[attentionJob](w)
	j.views[atQ], j.views[atK], j.views[atV], j.views[atMask], j.views[atOut] = q, k, v, mask, out
	j.start(w, &saved, p, atOut)
	return nil
}

// AttentionGrad implements devices.Attender.
func (d *Device) AttentionGrad(dq, dk, dv, dout, out, saved, q, k, v, mask view, p devices.AttentionParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[attentionJob](w)
	j.views, j.backward = [...]view{q, k, v, mask, out, dout, dq, dk, dv}, true
	j.start(w, &saved, p, atDq)
	return nil
}

func (j *attentionJob) start(w *worker, saved *view, p devices.AttentionParams, firstOutput int) {
	q, v := &j.views[atQ], &j.views[atV]
	last := q.Rank - 1
	j.queries, j.width, j.keys, j.valueWidth = q.Shape[last-1], q.Shape[last], v.Shape[last-1], v.Shape[last]
	// A positive scale keeps the order of the scores, so it can wait until the exponent.
	if q.Len() == 0 || v.Len() == 0 || j.keys > longestRow || !(p.Scale > 0) {
		w.fail(devices.ErrDeclined)
		return
	}
	j.AttentionParams, j.table, j.saved = p, w.kernels.For(q.DType), plane(saved, j.queries, 1)
	for i := range j.views {
		if x := &j.views[i]; i >= firstOutput {
			w.output(x, x.Strides[last] == 1)
		} else if i != atMask && (j.backward || i == atQ || x.Strides[last] != 1) { // otherwise a head is converted when its turn comes
			w.input(x, x.Strides[last] == 1)
		}
	}

	j.block = min(96, max(simd.TileRows, 32768/j.keys/simd.TileRows*simd.TileRows))
	j.block = min(j.block, j.queries)
	if p.Causal && j.queries <= 256 {
		j.block = min(j.block, 16) // so that less of the hidden triangle is computed
	}
	j.hidden, j.triangle = w.constant(j.table, math.Inf(-1)), w.matrix(1, 2*j.block, j.table.Size)
	for i := range 2 * j.block {
		j.table.Set(j.triangle.At(0, i).Addr, float64(simd.Bit(i < j.block)))
	}
	j.triangle = j.triangle.At(0, j.block)
	j.triangle.Row = -j.table.Size
	heads := q.Len() / (j.queries * j.width)
	j.span = j.queries
	if !j.backward && heads < 4*threads() {
		j.span = min(j.queries, 4*j.block)
	}
	j.spans = ceilDiv(j.queries, j.span)
	w.parallel(j, heads*j.spans, 500+j.span*j.keys*(j.width+j.valueWidth+32)/40)
}

// head returns the matrices of one head.
func (j *attentionJob) head(index int) (m [atOperands]matrix) {
	rank := j.views[atQ].Rank
	for i := range m {
		if v := &j.views[i]; !v.Absent() {
			m[i] = plane(v, v.StrideAlong(rank-2, rank), v.StrideAlong(rank-1, rank))
			if i != atMask {
				m[i].Col = v.DType.Size()
			}
		}
	}
	for axis := rank - 3; axis >= 0; axis-- {
		size := j.views[atQ].Shape[axis]
		at := index % size
		for i := range m {
			v := &j.views[i]
			m[i] = moved(m[i], at*v.StrideAlong(axis, rank)*v.DType.Size())
		}
		index /= size
	}
	return m
}

func (j *attentionJob) run(w *worker, lo, hi int) {
	t := j.table
	s := attentionScratch{
		scores: w.padded(j.block, j.keys, t.Size), scale: w.constant(t, j.Scale),
		shifts: matrix{Addr: w.scratch(j.block * t.Size), Row: t.Size}, sums: matrix{Addr: w.scratch(j.block * t.Size), Row: t.Size},
	}
	if j.backward {
		s.values, s.dscores = w.padded(j.valueWidth, j.keys, t.Size), w.padded(j.block, j.keys, t.Size)
	}
	if !j.few() {
		s.keys = w.padded(j.width, j.keys, t.Size)
	}
	for item, level := lo, w.mark(); item < hi; item++ {
		w.release(level)
		m, saved := j.head(item/j.spans), j.saved.At(item/j.spans, 0).T()
		first := item % j.spans * j.span
		end := min(first+j.span, j.queries)
		m[atK] = w.fetch(t, t.DType, j.views[atK].DType, m[atK], j.seen(end), j.width)
		m[atV] = w.fetch(t, t.DType, j.views[atV].DType, m[atV], j.seen(end), j.valueWidth)
		if !j.few() {
			w.convert(t.DType, s.keys, t.DType, m[atK].T(), j.width, j.seen(end))
		}
		if j.backward {
			w.convert(t.DType, s.values, t.DType, m[atV].T(), j.valueWidth, j.seen(end))
			zero(m[atDk].At(j.seen(end), 0), j.keys-j.seen(end), j.width)
			zero(m[atDv].At(j.seen(end), 0), j.keys-j.seen(end), j.valueWidth)
		}
		// The last block sees the most keys, so it goes first and overwrites dk and dv.
		for row := first + (end-first-1)/j.block*j.block; row >= first && !w.stopped(); row -= j.block {
			n := min(j.block, end-row)
			j.score(w, &s, &m, row, n)
			if j.backward {
				j.gradients(w, &s, &m, saved.At(row, 0), row, n)
			} else {
				j.mix(w, &s, &m, saved.At(row, 0), row, n)
			}
		}
	}
}

type attentionScratch struct {
	keys, values    matrix // transposed
	scores, dscores matrix
	shifts, sums    matrix // a number for each query of a block
	scale           matrix
}

// few reports whether there are too few queries to repay transposing the keys, as in decoding.
func (j *attentionJob) few() bool { return j.queries <= 4 && j.width >= 16 }

// seen returns how many keys the queries before end can see.
func (j *attentionJob) seen(end int) int {
	if j.Causal {
		return min(j.Position+end, j.keys)
	}
	return j.keys
}

// score computes the unscaled scores of n queries, with -Inf for what is hidden.
func (j *attentionJob) score(w *worker, s *attentionScratch, m *[atOperands]matrix, row, n int) {
	t, keys := j.table, j.seen(row+n)
	if p := (product{c: s.scores, a: m[atQ].At(row, 0), b: s.keys, m: n, n: keys, k: j.width}); j.few() {
		stored := storedAs(t.DType)
		p.b = m[atK].T()
		w.dots(t, &p, &stored)
	} else {
		w.gemm(t, &p)
	}
	// Only the keys past the block's first query can lie in the future.
	if future := keys - j.Position - row - 1; j.Causal && future > 0 {
		scores := s.scores.At(0, keys-future)
		w.call(t.Map[devices.Where], min(n, future), future, scores, j.triangle, scores, j.hidden)
	}
	if mask := m[atMask]; mask.Addr != 0 {
		level := w.mark()
		w.call(t.Map[devices.Where], n, keys, s.scores, w.converted(t.DType, devices.Bool, mask.At(row, 0), n, keys), s.scores, j.hidden)
		w.release(level)
	}
}

// finite sets the shifts of n queries, with 0 in place of an infinity, so that no exponential
// is NaN. A query that sees no key then gets zeros, and scores of +Inf share their row.
func (j *attentionJob) finite(w *worker, s *attentionScratch, from matrix, n, keys int) {
	for i := range n {
		x := j.table.Get(from.At(i, 0).Addr)
		if math.IsInf(x, 1) {
			w.call(j.table.Map[devices.Gap], 1, keys, s.scores.At(i, 0), s.scores.At(i, 0), matrix{Addr: from.At(i, 0).Addr})
		}
		if math.IsInf(x, 0) {
			x = 0
		}
		j.table.Set(s.shifts.At(i, 0).Addr, x)
	}
}

func (j *attentionJob) mix(w *worker, s *attentionScratch, m *[atOperands]matrix, saved matrix, row, n int) {
	t, keys, out := j.table, j.seen(row+n), m[atOut].At(row, 0)
	w.call(t.Row[simd.Max], n, keys, s.shifts, s.scores)
	w.call(t.Map[devices.Mul], 1, n, saved.T(), s.shifts.T(), s.scale)
	j.finite(w, s, saved, n, keys)
	w.call(t.Row[simd.ExpSum], n, keys, s.scores, s.sums, s.scores, s.scale, s.shifts)
	w.gemm(t, &product{c: out, a: s.scores, b: m[atV], m: n, n: j.valueWidth, k: keys})
	w.call(t.Map[devices.Log], 1, n, s.shifts.T(), s.sums.T())
	w.call(t.Map[devices.Add], 1, n, saved.T(), saved.T(), s.shifts.T())
	for i := range n {
		if sum := t.Get(s.sums.At(i, 0).Addr); sum != 0 {
			t.Set(s.sums.At(i, 0).Addr, 1/sum)
		}
	}
	w.call(t.Map[devices.Mul], n, j.valueWidth, out, out, s.sums)
}

func (j *attentionJob) gradients(w *worker, s *attentionScratch, m *[atOperands]matrix, saved matrix, row, n int) {
	t, keys, dout := j.table, j.seen(row+n), m[atDout].At(row, 0)
	j.finite(w, s, saved, n, keys)
	w.call(t.Row[simd.ExpSum], n, keys, s.scores, s.sums, s.scores, s.scale, s.shifts)
	for i := range n {
		// A large log-sum-exp has lost the digits that made its weights sum to 1.
		if x := t.Get(saved.At(i, 0).Addr); math.Abs(x) > 256 && !math.IsInf(x, -1) {
			w.call(t.Map[devices.Div], 1, keys, s.scores.At(i, 0), s.scores.At(i, 0), s.sums.At(i, 0))
		}
	}
	w.gemm(t, &product{c: s.dscores, a: dout, b: s.values, m: n, n: keys, k: j.valueWidth})
	w.call(t.Row[simd.Dot], n, j.valueWidth, s.sums, dout, m[atOut].At(row, 0))
	w.call(t.Row[simd.ScoreGrad], n, keys, s.dscores, s.scores, s.dscores, s.sums, s.scale)

	dv := product{c: m[atDv], a: s.scores.T(), b: dout, m: keys, n: j.valueWidth, k: n}
	dk := product{c: m[atDk], a: s.dscores.T(), b: m[atQ].At(row, 0), m: keys, n: j.width, k: n}
	if row+n < j.queries {
		dv.init, dk.init = dv.c, dk.c
	}
	w.gemm(t, &dv)
	w.gemm(t, &dk)
	w.gemm(t, &product{c: m[atDq].At(row, 0), a: s.dscores, b: m[atK], m: n, n: j.width, k: keys})
}
