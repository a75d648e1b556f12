package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A sequence is a dense [batch, length, parts*hidden]. Its matrix has a row for each item, and a
// column for each part.
type sequence struct {
	matrix
	step int
}

// A recurrence is cut into items that are some hidden units of some of the batch. A thread gets
// the same items at each step, so its share of the weights stays in its cache.
type recurrence struct {
	devices.RecurrenceParams
	table                 *simd.Table
	batch, length, hidden int
	weight, within        matrix
	panels                matrix // the packed weights, unless there are too few steps to repay that
	saved                 sequence

	rows, units, across int // in an item, and the items across the units
	step                int // in hand, counted in the order of the forward pass
}

func (r *recurrence) set(w *worker, inputs, weight, within *view, p devices.RecurrenceParams) bool {
	if inputs.Len() == 0 || !inputs.DType.IsFloat() || inputs.DType.Size() < 4 {
		w.fail(devices.ErrDeclined)
		return false
	}
	w.denseInputs(weight)
	r.RecurrenceParams, r.table, r.weight = p, w.kernels.For(inputs.DType), lastTwo(weight)
	r.batch, r.length, r.hidden = inputs.Shape[0], inputs.Shape[1], weight.Shape[1]
	if !within.Absent() {
		r.within = lastTwo(within)
	}
	r.units = evenly(r.hidden, max(ceilDiv(r.hidden, threads()), r.table.Panel), r.table.Panel)
	r.across = ceilDiv(r.hidden, r.units)
	r.rows = evenly(r.batch, min(packedRows, max(simd.TileRows, ceilDiv(r.batch*r.across, threads()))), simd.TileRows)
	return true
}

// runSteps runs a job for each step from one to another.
func (r *recurrence) runSteps(w *worker, j job, from, to, by int) {
	cost := 100 + (min(r.rows, r.batch)+2)*min(r.units, r.hidden)*r.Gates()*(r.hidden+40)/(240/r.table.Size)
	w.expect(r.length * cost)
	for r.step = from; r.step != to+by && w.err == nil; r.step += by {
		w.parallel(j, r.across*ceilDiv(r.batch, r.rows), cost)
	}
}

// item returns the first row and unit of an item, and how many it has of each.
func (r *recurrence) item(i int) (row, rows, unit, units int) {
	down := ceilDiv(r.batch, r.rows)
	row, unit = i%down*r.rows, i/down*r.units
	return row, min(r.rows, r.batch-row), unit, min(r.units, r.hidden-unit)
}

// sequence describes a dense view of one step or of all.
func (r *recurrence) sequence(v *view, steps int) sequence {
	s := sequence{matrix: plane(v, v.Len()/r.batch, r.hidden)}
	if steps > 1 {
		s.step = s.Row / steps
	}
	return s
}

// place returns where a step lies in the sequence.
func (r *recurrence) place(step int) int {
	if r.Reverse {
		return r.length - 1 - step
	}
	return step
}

// at returns the parts of a step, from a row and a unit on.
func (r *recurrence) at(s *sequence, step, row, unit int) matrix {
	return moved(s.At(row, 0), r.place(step)*s.step+unit*r.table.Size)
}

// stretch returns how many rows from one on are all padding at this step, or all not.
func (r *recurrence) stretch(row, end int) (rows int, padding bool) {
	if r.within.Addr == 0 {
		return end - row, false
	}
	flag := func(row int) uint8 { return *simd.Elem[uint8](r.within, row, r.place(r.step)) }
	for rows = 1; row+rows < end && flag(row+rows) == flag(row); {
		rows++
	}
	return rows, flag(row) == 0
}

// elements turns a matrix of parts into one of the elements of a part.
func (r *recurrence) elements(m matrix, part int) matrix {
	return matrix{Addr: m.At(0, part).Addr, Row: m.Row, Col: r.table.Size}
}

type recurJob struct {
	recurrence
	inputs, y, last sequence
	spare           [2]sequence // take turns as saved, if that is not wanted
	bias            matrix
}

// Recur implements devices.Recurrer.
func (d *Device) Recur(y, last, saved, inputs, weight, bias, first, within view, p devices.RecurrenceParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[recurJob](w)
	if !j.set(w, &inputs, &weight, &within, p) {
		return nil
	}
	w.denseInputs(&inputs, &bias, &first)
	w.denseOutputs(&y, &last)
	t := j.table
	j.inputs, j.y, j.last, j.saved = j.sequence(&inputs, j.length), j.sequence(&y, j.length), j.sequence(&last, 1), j.sequence(&saved, j.length)
	for i := 0; i < 2 && saved.Absent(); i++ {
		j.spare[i].matrix = w.padded(j.batch, p.Saved()*j.hidden, t.Size)
		j.spare[i].Col = j.hidden * t.Size
	}
	if !bias.Absent() {
		j.bias = plane(&bias, 0, 1)
	}
	w.convert(t.DType, j.elements(j.savedAt(0, 0, 0), 0), t.DType, plane(&first, p.States()*j.hidden, 1), j.batch, p.States()*j.hidden)
	if j.batch*j.length <= t.Narrow {
		j.rows = j.batch
	} else {
		perGate := ceilDiv(j.hidden, t.Panel)
		j.panels = w.panels(t, j.hidden, p.Gates()*perGate*t.Panel)
		for gate := range p.Gates() {
			w.pack(t, j.panels.At(0, gate*perGate), t.DType, j.weight.At(gate*j.hidden, 0).T(), j.hidden, j.hidden, t.Panel)
		}
	}
	j.runSteps(w, j, 0, j.length-1, 1)
	return nil
}

// savedAt returns what a step saves, which starts with the state that it is given.
func (j *recurJob) savedAt(step, row, unit int) matrix {
	switch {
	case step == j.length:
		return j.at(&j.last, 0, row, unit)
	case j.saved.Addr == 0:
		return j.at(&j.spare[step%2], 0, row, unit)
	}
	return j.at(&j.saved, step, row, unit)
}

func (j *recurJob) run(w *worker, lo, hi int) {
	t, cell := j.table, simd.LSTM
	if j.GRU {
		cell = simd.GRU
	}
	products := w.padded(j.rows, j.Gates()*j.units, t.Size)
	products.Col = j.units * t.Size
	for item := lo; item < hi; item++ {
		first, rows, unit, units := j.item(item)
		for gate := range j.Gates() {
			j.multiply(w, j.elements(products, gate), gate, first, rows, unit, units)
		}
		for row, end := first, first+rows; row < end; {
			n, padding := j.stretch(row, end)
			saved, next, y := j.savedAt(j.step, row, unit), j.savedAt(j.step+1, row, unit), j.at(&j.y, j.step, row, unit)
			if padding {
				zero(j.elements(y, 0), n, units)
				for part := range j.States() {
					w.convert(t.DType, j.elements(next, part), t.DType, j.elements(saved, part), n, units)
				}
			} else {
				w.call(t.Row[cell], n, units, y, next, saved, j.at(&j.inputs, j.step, row, unit), products.At(row-first, 0))
			}
			row += n
		}
	}
}

// multiply computes some units of one gate from the last output.
func (j *recurJob) multiply(w *worker, dst matrix, gate, row, rows, unit, units int) {
	t, column := j.table, gate*j.hidden+unit
	p := product{c: dst, a: j.elements(j.savedAt(j.step, row, 0), 0), init: j.bias.At(0, column), m: rows, n: units, k: j.hidden}
	if j.panels.Addr == 0 {
		s := storedAs(t.DType)
		p.b = j.weight.At(column, 0).T()
		w.dots(t, &p, &s)
		return
	}
	p.b = j.panels.At(0, gate*ceilDiv(j.hidden, t.Panel)+unit/t.Panel)
	w.byPanels(t, p)
}

// byPanels is gemm for a packed b that is too large for the cache. Every strip of a uses one
// panel before the next is read.
func (w *worker) byPanels(t *simd.Table, p product) {
	p.packed = true
	for left := p.n; left > 0; left -= t.Panel {
		p.n = min(left, t.Panel)
		w.gemm(t, &p)
		p.c, p.b, p.init = p.c.At(0, t.Panel), p.b.At(0, 1), p.init.At(0, t.Panel)
	}
}

// A recurGradJob's step first carries the gradient back through the product of the step after
// it. So there is a step -1, which does only that.
type recurGradJob struct {
	recurrence
	dinputs, dproducts, dy sequence
	carried                sequence // the gradient of the state
}

// RecurGrad implements devices.Recurrer.
func (d *Device) RecurGrad(dinputs, dproducts, dfirst, dy, dlast, saved, weight, within view, p devices.RecurrenceParams) (err error) {
	w := d.begin()
	defer w.end(&err)
	j := scratchValue[recurGradJob](w)
	if !j.set(w, &dinputs, &weight, &within, p) {
		return nil
	}
	w.denseInputs(&dy)
	w.denseOutputs(&dinputs, &dproducts, &dfirst)
	if !p.GRU {
		dproducts = dinputs
	}
	t := j.table
	j.dinputs, j.dproducts, j.saved = j.sequence(&dinputs, j.length), j.sequence(&dproducts, j.length), j.sequence(&saved, j.length)
	if j.dy, j.carried = j.sequence(&dy, j.length), j.sequence(&dfirst, 1); dy.Absent() {
		j.dy = sequence{matrix: matrix{Addr: w.converted(t.DType, t.DType, w.constant(t, 0), 1, j.hidden).Addr}}
	}
	if dlast.Absent() {
		dlast = devices.IntScalar(0)
	}
	w.copyView(&dfirst, &dlast)
	j.panels = w.packAll(t, j.weight, p.Gates()*j.hidden, j.hidden)
	j.runSteps(w, j, j.length-1, -1, -1)
	return nil
}

func (j *recurGradJob) run(w *worker, lo, hi int) {
	t, cell := j.table, simd.LSTMGrad
	if j.GRU {
		cell = simd.GRUGrad
	}
	for item := lo; item < hi; item++ {
		first, rows, unit, units := j.item(item)
		if j.step < j.length-1 {
			dh, later := j.elements(j.at(&j.carried, 0, first, unit), 0), j.elements(j.at(&j.dproducts, j.step+1, first, 0), 0)
			w.byPanels(t, product{c: dh, a: later, b: j.panels.At(0, unit/t.Panel), init: dh, m: rows, n: units, k: j.Gates() * j.hidden})
		}
		for row, end := first, first+rows; row < end && j.step >= 0; {
			n, padding := j.stretch(row, end)
			dinputs, dproducts := j.at(&j.dinputs, j.step, row, unit), j.at(&j.dproducts, j.step, row, unit)
			for gate := 0; padding && gate < j.Gates(); gate++ {
				zero(j.elements(dinputs, gate), n, units)
				zero(j.elements(dproducts, gate), n, units)
			}
			if !padding {
				w.call(t.Row[cell], n, units, dinputs, dproducts, j.at(&j.carried, 0, row, unit), j.at(&j.dy, j.step, row, unit), j.at(&j.saved, j.step, row, unit))
			}
			row += n
		}
	}
}
