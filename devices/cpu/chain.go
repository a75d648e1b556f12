package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// MapChain implements devices.Chainer.
func (d *Device) MapChain(dst view, c devices.Chain) (err error) {
	w := d.begin()
	defer w.end(&err)
	if dst.Len() == 0 {
		return nil
	}
	j := scratchValue[chainJob](w)
	j.chain, j.dst, j.length = w.newChain(&c), address(&dst), dst.Len()
	w.parallel(j, ceilDiv(j.length, mapTile), mapTile*j.chain.cost/8)
	return nil
}

// ReduceChain implements devices.Chainer.
func (d *Device) ReduceChain(op devices.Reduction, dst view, c devices.Chain) (err error) {
	w := d.begin()
	defer w.end(&err)
	if src := devices.Dense(0, c.DType, c.Shape...); src.Len() == 0 {
		w.reduce(op, &dst, &src)
	} else {
		reduceIn[float64](w, op, c.DType, &dst, &src, w.newChain(&c))
	}
	return nil
}

// chainPiece is the elements that go through all steps together, in the first-level cache.
const chainPiece = 1024

// A chain computes any stretch of the result of a devices.Chain. It lives in scratch memory.
type chain struct {
	table  *simd.Table
	inputs []chainInput
	steps  []devices.Step
	cost   int // of eight elements
}

// A chainInput is an input, as a stack of planes in the order of the result.
type chainInput struct {
	dtype      devices.DType
	first      matrix
	rows, cols int
	outer      devices.Loop
}

func (w *worker) newChain(from *devices.Chain) *chain {
	c := scratchValue[chain](w)
	c.table = w.kernels.For(from.DType)
	c.inputs, c.steps = scratchSlice[chainInput](w, len(from.Inputs)), scratchSlice[devices.Step](w, len(from.Steps))
	result := devices.Dense(0, from.DType, from.Shape...)
	for i := range from.Inputs {
		v, in := &from.Inputs[i], &c.inputs[i]
		var colStrides, rowStrides [4]int
		in.outer.Elementwise(&result, v, &absent, &absent)
		in.cols, colStrides = popAxis(&in.outer)
		in.rows, rowStrides = popAxis(&in.outer)
		if in.dtype, in.first = v.DType, plane(v, rowStrides[1], colStrides[1]); v.Const {
			in.dtype, in.first = from.DType, w.scalar(from.DType, v)
		}
	}
	for i, s := range from.Steps {
		if power := s.Args[1]; s.Op == devices.Pow && power >= 0 && from.Inputs[power].Const {
			s.Op = simplePower(&from.Inputs[power])
		}
		c.steps[i] = s
		c.cost += c.table.Cost[s.Op]
	}
	return c
}

// compute stores n elements of the result at dst, from the element at on.
func (c *chain) compute(w *worker, dst uintptr, at, n int) {
	results := scratchSlice[matrix](w, len(c.steps))
	level, size := w.mark(), c.table.Size
	for done := 0; done < n; done += chainPiece {
		count := min(chainPiece, n-done)
		for i, s := range c.steps {
			var m [4]matrix
			arity := devices.Ops[s.Op].Arity
			for k, arg := range s.Args[:arity] {
				if arg < 0 { // nothing else reads it, so the result can take its place
					m[0], m[1+k] = results[^arg], results[^arg]
				} else {
					m[1+k] = c.inputs[arg].stretch(w, c.table, at+done, count)
				}
			}
			if i == len(c.steps)-1 {
				m[0] = matrix{Addr: dst + uintptr(done*size), Col: size}
			} else if m[0].Addr == 0 {
				m[0] = w.matrix(1, count, size)
			}
			w.call(c.table.Map[s.Op], 1, count, m[:1+arity]...)
			results[i] = m[0]
		}
		w.release(level)
	}
}

// block computes the rows that m would be if the result were stored at address 0.
func (c *chain) block(w *worker, m matrix, rows, cols int) matrix {
	size := c.table.Size
	dst := w.matrix(rows, cols, size)
	if m.Row == dst.Row {
		rows, cols = 1, rows*cols
	}
	for i := range rows {
		c.compute(w, dst.At(i, 0).Addr, int(m.At(i, 0).Addr)/size, cols)
	}
	return dst
}

// stretch returns n elements from the element at on, as one row for the kernels of t.
func (in *chainInput) stretch(w *worker, t *simd.Table, at, n int) matrix {
	src, rows, cols := in.locate(at)
	if n <= cols && src.Col == 0 {
		return matrix{Addr: w.fetch(t, t.DType, in.dtype, src, 1, 1).Addr}
	}
	if n <= cols {
		return w.fetch(t, t.DType, in.dtype, src, 1, n)
	}
	dst := w.matrix(1, n, t.Size)
	for done := 0; done < n; done += rows * cols {
		src, rows, cols = in.locate(at + done)
		cols = min(cols, n-done)
		if cols < in.cols {
			rows = 1
		}
		rows = min(rows, (n-done)/cols)
		w.convert(t.DType, matrix{Addr: dst.At(0, done).Addr, Row: cols * t.Size, Col: t.Size}, in.dtype, src, rows, cols)
	}
	return dst
}

// locate returns the matrix that starts at an element, and the rows and columns left in its plane.
func (in *chainInput) locate(at int) (m matrix, rows, cols int) {
	if at < in.cols {
		return in.first.At(0, at), in.rows, in.cols - at
	}
	line, col := at/in.cols, at%in.cols
	row, offsets := line%in.rows, in.outer.Offsets(line/in.rows)
	return moved(in.first.At(row, col), offsets[1]*in.dtype.Size()), in.rows - row, in.cols - col
}

// A chainJob's items are stretches of mapTile elements.
type chainJob struct {
	chain  *chain
	dst    uintptr
	length int
}

func (j *chainJob) run(w *worker, lo, hi int) {
	at := lo * mapTile
	j.chain.compute(w, j.dst+uintptr(at*j.chain.table.Size), at, min(hi*mapTile, j.length)-at)
}
