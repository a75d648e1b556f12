package cpu

import (
	"math/bits"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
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
	trim(&c)
	j.chain, j.dst, j.length = w.newChain(&c), plane(&dst, 0, 1), dst.Len()
	j.chain.stream = j.length*dst.DType.Size() >= streamBytes
	j.chain.fetchDst = !j.chain.stream
	if j.stretch = 2 * mapTile; j.chain.cols < j.stretch {
		j.stretch -= j.stretch % j.chain.cols
	}
	w.parallel(j, ceilDiv(j.length, j.stretch), j.stretch*j.chain.cost/8)
	return nil
}

// ReduceChain implements devices.Chainer.
func (d *Device) ReduceChain(op devices.Reduction, dst view, c devices.Chain) (err error) {
	w := d.begin()
	defer w.end(&err)
	trim(&c)
	src, along := devices.Dense(0, resultType(&c), c.Shape...), rowOps[op]
	if src.Len() == 0 {
		w.reduce(op, &dst, &src)
		return nil
	}
	arg := ^(len(c.Steps) - 1)
	if along == simd.Sum && w.kernels.For(c.DType).Lanes > 0 { // the portable kernels add in several orders
		along, arg = summand(&c)
	}
	if arg < 0 && c.Steps[^arg].Op == devices.Copy && exact(&c, ^arg) && whole(&c, c.Steps[^arg].Args[0]) {
		arg = c.Steps[^arg].Args[0]
	}
	if arg >= 0 {
		in := &c.Inputs[arg]
		src.Mem, src.Offset, src.DType = in.Mem, in.Offset, in.DType
		reduceIn[float64](w, op, along, c.DType, &dst, &src, nil)
		return nil
	}
	c.Steps = c.Steps[:^arg+1]
	src.DType = resultType(&c)
	reduceIn[float64](w, op, along, c.DType, &dst, &src, w.newChain(&c))
	return nil
}

// Cost implements devices.Chainer.
func (d *Device) Cost(op devices.Op, compute devices.DType) int {
	return d.kernels.For(compute).Cost[op]
}

// chainCache is the part of the first-level cache that a piece may fill, as it goes through all the steps.
const chainCache = 28 << 10

// A chain computes any stretch of the result of a devices.Chain. It sees that as planes of rows,
// which every input steps through evenly. It lives in scratch memory.
type chain struct {
	table      *simd.Table
	dtype      devices.DType // of the result
	rows, cols int
	inputs     []chainInput
	steps      []chainStep
	registers  int  // pieces of scratch memory, which hold the results of steps
	streams    int  // inputs that stream
	cost       int  // of eight elements
	piece      int  // the elements that go through all steps together
	fetchDst   bool // whether the result goes to memory, through the cache
	stream     bool // whether the result is written past the cache
}

type chainInput struct {
	dtype   devices.DType
	first   matrix
	planes  devices.Loop
	streams bool // whether it is as large as the result, and in the same order
	direct  bool // whether kernels can read it where it is
}

type chainStep struct {
	op       devices.Op
	kernel   simd.Kernel // nil for a last step that only converts
	arity    int         // 0 once the step is dropped
	args     [3]int      // as in devices.Step at first, and then among the inputs and the registers
	register int
	rounding devices.DType // a 16-bit float to which the kernel's result is then rounded, or Bool for none
}

func (w *worker) newChain(from *devices.Chain) *chain {
	c := scratchValue[chain](w)
	c.table, c.dtype = w.kernels.For(from.DType), resultType(from)
	c.inputs, c.steps = scratchSlice[chainInput](w, len(from.Inputs)), scratchSlice[chainStep](w, len(from.Steps))
	axes, length := from.Axes(), 1
	for _, size := range from.Shape {
		length *= size
	}
	c.rows, c.cols = axes.Size(-2), axes.Size(-1)
	for i := range from.Inputs {
		v, in := &from.Inputs[i], &c.inputs[i]
		if in.planes.Rank = 0; v.Const {
			in.dtype, in.first, in.direct = from.DType, w.scalar(from.DType, v), true
			continue
		}
		for axis := range axes.Rank - 2 {
			in.planes.Push(axes.Size(axis), [4]int{axes.Stride(v, axis)})
		}
		in.dtype, in.first = v.DType, plane(v, axes.Stride(v, -2), axes.Stride(v, -1))
		if in.direct = v.DType == from.DType && (in.first.Col == 0 || in.first.Col == c.table.Size); !in.direct {
			c.cost += 4
		}
		if in.streams = in.direct && v.IsDense() && v.Len() == length; in.streams {
			c.streams++
		}
	}
	c.chooseKernels(w, from)
	c.pair(scratchSlice[int](w, len(from.Steps)))
	c.assignRegisters(scratchSlice[int](w, len(from.Steps)))
	c.piece = 1 << (bits.Len(uint(chainCache/c.table.Size/(c.registers+c.streams+1))) - 1)
	c.piece = min(max(c.piece, 512), 2048)
	return c
}

// chooseKernels also drops the copies that change nothing.
func (c *chain) chooseKernels(w *worker, from *devices.Chain) {
	for i, given := range from.Steps {
		s, last := &c.steps[i], i == len(from.Steps)-1
		*s = chainStep{op: given.Op, args: given.Args}
		if power := s.args[1]; s.op == devices.Pow && power >= 0 && from.Inputs[power].Const {
			s.op = simplePower(&from.Inputs[power])
		}
		s.kernel, s.arity = c.table.Map[s.op], devices.Ops[s.op].Arity
		for k, arg := range s.args[:s.arity] {
			if arg < 0 && c.steps[^arg].arity == 0 {
				s.args[k] = c.steps[^arg].args[0]
			}
		}
		if !last && !exact(from, i) {
			s.rounding, c.cost = given.DType, c.cost+1
		}
		switch {
		case s.op != devices.Copy:
		case last && c.dtype != from.DType:
			s.kernel = nil
		case !last && s.rounding == devices.Bool:
			s.arity = 0
			continue
		case !last && w.short(s.rounding).Round != nil:
			s.kernel, s.rounding = w.short(s.rounding).Round, devices.Bool
		}
		c.cost += c.table.Cost[s.op]
	}
}

// pair joins each product to the sum or the product that alone reads it, and leaves it with no
// operands. Simple steps are bound by their loads and stores, so two in one take little longer.
func (c *chain) pair(readers []int) {
	if c.table.Cost[devices.Mul] > 2 { // the portable pairs are slower than their parts
		return
	}
	clear(readers)
	for _, s := range c.steps {
		for _, arg := range s.args[:s.arity] {
			if arg < 0 {
				readers[^arg]++
			}
		}
	}
	for i, s := range c.steps {
		for k := 0; k < 2 && c.steps[i].arity == 2 && c.table.AfterMul[s.op] != nil; k++ {
			if s.args[k] >= 0 || readers[^s.args[k]] > 1 {
				continue
			}
			product := &c.steps[^s.args[k]]
			if product.op != devices.Mul && product.op != devices.Square || product.arity == 3 || product.rounding != devices.Bool {
				continue
			}
			c.steps[i].kernel, c.steps[i].arity = c.table.AfterMul[s.op], 3
			c.steps[i].args, product.arity = [3]int{product.args[0], product.args[product.arity-1], s.args[1-k]}, 0
		}
	}
}

// assignRegisters gives each step a register that no later step still reads, and drops the paired ones.
func (c *chain) assignRegisters(lastReader []int) {
	clear(lastReader)
	for i, s := range c.steps {
		for _, arg := range s.args[:s.arity] {
			if arg < 0 {
				lastReader[^arg] = i
			}
		}
	}
	for i := range c.steps {
		s := &c.steps[i]
		for k, arg := range s.args[:s.arity] {
			if arg < 0 {
				s.args[k] = len(c.inputs) + c.steps[^arg].register
			}
		}
		for earlier := 0; earlier < i && s.arity > 0; earlier++ {
			if lastReader[earlier] > i && c.steps[earlier].register == s.register {
				s.register, earlier = s.register+1, -1
			}
		}
		c.registers = max(c.registers, s.register+1)
	}
	c.steps = slices.DeleteFunc(c.steps, func(s chainStep) bool { return s.arity == 0 })
}

// compute stores n elements of the result at dst, from the element at on.
func (c *chain) compute(w *worker, dst uintptr, at, n int) {
	defer w.release(w.mark())
	size := c.dtype.Size()
	values := scratchSlice[matrix](w, len(c.inputs)+c.registers)
	for i := range c.registers {
		values[len(c.inputs)+i] = w.matrix(1, c.piece, c.table.Size)
	}
	ahead := scratchSlice[uintptr](w, len(c.inputs)+1)
	level := w.mark()
	for end := at + n; at < end; {
		line, col := at/c.cols, at%c.cols
		rows, cols := 1, min(c.cols-col, end-at, c.piece)
		if cols == c.cols {
			rows = min(min(end-at, c.piece)/cols, c.rows-line%c.rows)
		}
		c.load(w, values, line/c.rows, line%c.rows, col, rows, cols)
		ahead = ahead[:0]
		for i := range c.inputs {
			if c.inputs[i].streams && len(c.steps) > 1 {
				ahead = append(ahead, values[i].Addr+uintptr(rows*cols*c.table.Size))
			}
		}
		if c.fetchDst && len(c.steps) > 1 {
			ahead = append(ahead, dst+uintptr(rows*cols*size))
		}
		c.run(w, values, matrix{Addr: dst, Row: cols * size, Col: size}, ahead, rows, cols)
		w.release(level)
		at, dst = at+rows*cols, dst+uintptr(rows*cols*size)
	}
}

// load sets the first values to a piece of each input, and shapes the registers like it.
func (c *chain) load(w *worker, values []matrix, plane, row, col, rows, cols int) {
	t := c.table
	for i := range c.inputs {
		in := &c.inputs[i]
		m := in.first.At(row, col)
		if plane > 0 {
			m = moved(m, in.planes.Offsets(plane)[0]*in.dtype.Size())
		}
		switch {
		case in.direct:
		case m.Col == 0: // what it repeats is converted once
			m = w.converted(t.DType, in.dtype, m, rows, 1)
			m.Col = 0
		default:
			m = w.converted(t.DType, in.dtype, m, rows, cols)
		}
		values[i] = m
	}
	for i := len(c.inputs); i < len(values); i++ {
		values[i].Row = cols * t.Size
	}
}

// run takes one piece through all the steps. Between them it asks for the memory of the next, which
// the processor would not foresee while the steps stay in its cache.
func (c *chain) run(w *worker, values []matrix, dst matrix, ahead []uintptr, rows, cols int) {
	t, a := c.table, &w.args
	share := roundUp(ceilDiv(rows*cols*t.Size, len(c.steps)), 128)
	for i := range c.steps {
		s, last := &c.steps[i], i == len(c.steps)-1
		out, flat := values[len(c.inputs)+s.register], true
		for k, arg := range s.args[:s.arity] {
			m := values[arg]
			a.M[1+k], flat = m, flat && m.Row == cols*m.Col
		}
		if s.kernel == nil {
			w.convert(c.dtype, dst, t.DType, a.M[1], rows, cols)
			return
		}
		if a.Rows, a.Cols = rows, cols; flat {
			a.Rows, a.Cols = 1, rows*cols
		}
		if last && c.dtype == t.DType {
			out = dst
			a.Stream = c.stream && dst.Addr%64 == 0 && (a.Rows == 1 || dst.Row%64 == 0)
		}
		a.M[0] = out
		s.kernel(a)
		for _, addr := range ahead {
			native.Prefetch(addr+uintptr(i*share), share)
		}
		a.Stream = false
		switch {
		case last && c.dtype != t.DType:
			w.convert(c.dtype, dst, t.DType, out, 1, rows*cols)
		case s.rounding == devices.Bool:
		case w.short(s.rounding).Round != nil:
			w.call(w.short(s.rounding).Round, 1, rows*cols, out, out)
		default:
			level := w.mark()
			w.convert(t.DType, out, s.rounding, w.converted(s.rounding, t.DType, out, 1, rows*cols), 1, rows*cols)
			w.release(level)
		}
	}
}

// block computes the part that m would be if the result were stored at address 0.
func (c *chain) block(w *worker, m matrix, rows, cols int) matrix {
	size := c.dtype.Size()
	if m.Col != size && cols > 1 {
		return c.runs(w, m.T(), cols, rows).T()
	}
	return c.runs(w, m, rows, cols)
}

// runs is block for rows of adjacent elements.
func (c *chain) runs(w *worker, m matrix, rows, cols int) matrix {
	size := c.dtype.Size()
	dst := w.matrix(rows, cols, size)
	if m.Row == dst.Row {
		rows, cols = 1, rows*cols
	}
	for i := range rows {
		c.compute(w, dst.At(i, 0).Addr, int(m.At(i, 0).Addr)/size, cols)
	}
	return dst
}

// A chainJob's items are stretches of the result.
type chainJob struct {
	chain           *chain
	dst             matrix
	length, stretch int
}

func (j *chainJob) run(w *worker, lo, hi int) {
	at := lo * j.stretch
	j.chain.compute(w, j.dst.At(0, at).Addr, at, min(hi*j.stretch, j.length)-at)
}
