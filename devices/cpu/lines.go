package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// lines are the runs along one axis of up to three views of one shape.
type lines struct {
	others devices.Loop
	length int
	dtypes [3]devices.DType
	first  [3]matrix
}

func (l *lines) set(axis int, views ...*view) {
	lead := views[0]
	l.length = lead.Shape[axis]
	for a, size := range lead.Dims() {
		var strides [4]int
		for i, v := range views {
			strides[i] = v.Strides[a]
		}
		if a != axis {
			l.others.Push(size, strides)
		}
	}
	for i, v := range views {
		l.dtypes[i], l.first[i] = v.DType, plane(v, 0, v.Strides[axis])
	}
}

// at returns a line of each view, as a matrix of one row.
func (l *lines) at(line int) (m [3]matrix) {
	offsets := l.others.Offsets(line)
	for i := range m {
		m[i] = moved(l.first[i], offsets[i]*l.dtypes[i].Size())
	}
	return m
}

// Scan implements devices.Device.
func (d *Device) Scan(op devices.Reduction, dst, src view, axis int) (err error) {
	w := d.begin()
	defer w.end(&err)
	if dst.Len() > 0 {
		j := scratchValue[scanJob](w)
		j.op = op
		j.set(axis, &dst, &src)
		var strides [4]int
		j.width, j.strip = 1, 1
		if last := j.others.Rank - 1; last >= 0 && j.others.Shape[last] >= 8 && (j.others.Strides[last][1] == 1 || dst.DType.IsFloat()) {
			j.width, strides = popAxis(&j.others)
			if j.strip = min(j.width, 512); strides[1] != 1 { // its blocks are transposed on their way
				j.strip = min(j.width, 32)
			}
		}
		for i := range 2 {
			j.first[i].Row = strides[i] * j.dtypes[i].Size()
		}
		w.parallel(j, j.others.Len()*ceilDiv(j.width, j.strip), 40+j.length*(2+j.strip/2))
	}
	return nil
}

// A scanJob's item is a strip of lines that run side by side in vectors, or else
// one line. They are the rows of its matrices.
type scanJob struct {
	lines
	op           devices.Reduction
	width, strip int
}

func (j *scanJob) run(w *worker, lo, hi int) {
	strips := ceilDiv(j.width, j.strip)
	for item := lo; item < hi; item++ {
		m, first := j.at(item/strips), item%strips*j.strip
		switch {
		case j.strip > 1:
			j.scanStrip(w, m[0].At(first, 0).T(), m[1].At(first, 0).T(), min(j.strip, j.width-first))
		case j.dtypes[0].IsFloat():
			scanLine[float64](w, j, m[0], m[1])
		default:
			scanLine[int64](w, j, m[0], m[1])
		}
	}
}

// scanStrip scans down the columns.
func (j *scanJob) scanStrip(w *worker, dst, src matrix, cols int) {
	defer w.release(w.mark())
	to, step := j.dtypes[0], max(1, mapTile/2/cols)
	t, totals := w.kernels.For(wideType(to)), w.matrix(step+1, cols, 8)
	kernel := t.Map[[...]devices.Op{devices.Sum: devices.Add, devices.Prod: devices.Mul, devices.ReduceMax: devices.Maximum, devices.ReduceMin: devices.Minimum}[j.op]]
	for at, level := 0, w.mark(); at < j.length && !w.stopped(); {
		n, x := min(step, j.length-at), src.At(at, 0)
		if at == 0 {
			n = 1
			w.convert(t.DType, totals.At(1, 0), t.DType, w.widened(to.Arithmetic(), j.dtypes[1], x, 1, cols), 1, cols)
		} else {
			w.call(kernel, n, cols, totals.At(1, 0), totals, w.widened(to.Arithmetic(), j.dtypes[1], x, n, cols))
		}
		w.convert(to, dst.At(at, 0), t.DType, totals.At(1, 0), n, cols)
		w.convert(t.DType, totals, t.DType, totals.At(n, 0), 1, cols)
		at += n
		w.release(level)
	}
}

func scanLine[W wide](w *worker, j *scanJob, dst, src matrix) {
	to, level := j.dtypes[0], w.mark()
	var total W
	for at := 0; at < j.length && !w.stopped(); at += mapTile {
		n := min(mapTile, j.length-at)
		xs, totals := native.Slice[W](w.widened(to.Arithmetic(), j.dtypes[1], src.At(0, at), 1, n).Addr, n), scratchSlice[W](w, n)
		if totals[0] = xs[0]; at > 0 {
			totals[0] = folded(j.op, total, xs[0])
		}
		total = accumulate(j.op, totals[1:], xs[1:], totals[0])
		w.convert(to, dst.At(0, at), wideType(to), column(totals).T(), 1, n)
		w.release(level)
	}
}

//go:noinline // its loops would spill among the caller's variables
func accumulate[W wide](op devices.Reduction, totals, xs []W, total W) W {
	if totals = totals[:len(xs)]; op == devices.Sum {
		for i, x := range xs {
			total += x
			totals[i] = total
		}
		return total
	}
	for i, x := range xs {
		total = folded(op, total, x)
		totals[i] = total
	}
	return total
}
