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
	j.chain, j.dst, j.length = w.newChain(&c), plane(&dst, 0, 1), dst.Len()
	j.chain.stream = j.length*dst.DType.Size() >= streamBytes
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
const chainPiece = 2048

// A chain computes any stretch of the result of a devices.Chain. It lives in scratch memory.
type chain struct {
	table  *simd.Table
	inputs []chainInput
	steps  []devices.Step
	cost   int  // of eight elements
	stream bool // whether the result is written past the cache
}

// A chainInput is an input, as rows in the order of the result.
type chainInput struct {
	dtype devices.DType
	first matrix
	cols  int
	outer devices.Loop
}

func (w *worker) newChain(from *devices.Chain) *chain {
	c := scratchValue[chain](w)
	c.table = w.kernels.For(from.DType)
	c.inputs, c.steps = scratchSlice[chainInput](w, len(from.Inputs)), scratchSlice[devices.Step](w, len(from.Steps))
	result := devices.Dense(0, from.DType, from.Shape...)
	for i := range from.Inputs {
		v, in := &from.Inputs[i], &c.inputs[i]
		var strides [4]int
		in.outer.Elementwise(&result, v, &absent, &absent)
		in.cols, strides = popAxis(&in.outer)
		if in.dtype, in.first = v.DType, plane(v, 0, strides[1]); v.Const {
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
func (c *chain) compute(w *worker, dst matrix, at, n int) {
	inputs, results := scratchSlice[matrix](w, len(c.inputs)), scratchSlice[matrix](w, len(c.steps))
	level, t := w.mark(), c.table
	for done, count := 0, 0; done < n; done += count {
		count = min(chainPiece, n-done)
		for i := range inputs {
			m, left := c.inputs[i].locate(at + done)
			inputs[i], count = m, min(count, left)
		}
		for i, m := range inputs {
			if from := c.inputs[i].dtype; m.Col != 0 {
				inputs[i] = w.fetch(t, t.DType, from, m, 1, count)
			} else if from != t.DType {
				inputs[i].Addr = w.converted(t.DType, from, m, 1, 1).Addr
			}
		}
		for i, s := range c.steps {
			m, arity := w.args.M[:4], devices.Ops[s.Op].Arity
			m[0].Addr = 0
			for k, arg := range s.Args[:arity] {
				if arg < 0 { // nothing else reads it, so the result can take its place
					m[0], m[1+k] = results[^arg], results[^arg]
				} else {
					m[1+k] = inputs[arg]
				}
			}
			if i == len(c.steps)-1 {
				m[0] = dst.At(0, done)
				w.args.Stream = c.stream && m[0].Addr%64 == 0
			} else if m[0].Addr == 0 {
				m[0] = w.matrix(1, count, t.Size)
			}
			results[i] = m[0]
			w.call(t.Map[s.Op], 1, count) // with the operands that are in place
		}
		w.args.Stream = false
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
		c.compute(w, dst.At(i, 0), int(m.At(i, 0).Addr)/size, cols)
	}
	return dst
}

// locate returns the element at, and how many are left in its row.
func (in *chainInput) locate(at int) (m matrix, left int) {
	if at < in.cols {
		return in.first.At(0, at), in.cols - at
	}
	row, col := at/in.cols, at%in.cols
	return moved(in.first.At(0, col), in.outer.Offsets(row)[1]*in.dtype.Size()), in.cols - col
}

// A chainJob's items are stretches of mapTile elements.
type chainJob struct {
	chain  *chain
	dst    matrix
	length int
}

func (j *chainJob) run(w *worker, lo, hi int) {
	at := lo * mapTile
	j.chain.compute(w, j.dst.At(0, at), at, min(hi*mapTile, j.length)-at)
}
