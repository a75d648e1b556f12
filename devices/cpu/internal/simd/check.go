package simd

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
)

// Check runs each of a set's float kernels beside its portable twin, and returns the
// first disagreement. All the memory around the operands is compared too. The brief
// form reaches every instruction in a few milliseconds, and the thorough one tries
// every length of tail.
func Check(s *Set, thorough bool) error {
	addr, err := native.Alloc(2 * checkBytes)
	if err != nil {
		return err
	}
	defer native.Free(addr, 2*checkBytes)
	twins := Portable()
	for _, d := range []devices.DType{devices.Float32, devices.Float64} {
		c := checker{sets: [2]*Set{s, twins}, tables: [2]*Table{s.For(d), twins.For(d)}, size: d.Size(), base: addr, rand: rand.New(rand.NewPCG(1, 2))}
		lanes := 64 / c.size
		c.kernels(3*lanes+3, 5*lanes+3)
		for n := 1; thorough && n <= 9*lanes; n++ {
			c.kernels(n, n)
		}
		panel := c.tables[0].Panel
		for cols := 3*panel - 1; cols > 0; cols-- {
			if thorough || (cols > panel && cols < 2*panel && cols%lanes == lanes-1) {
				c.tiles(cols)
			}
		}
		c.lanewise()
		for cols := 1; cols <= 3*lanes; cols++ {
			if thorough || cols&(cols+1) == 0 {
				c.boxes(cols)
			}
		}
		if c.err != nil {
			return fmt.Errorf("the %s kernels fail their check on this machine: %v %w", s.Name, d, c.err)
		}
	}
	return nil
}

const checkBytes = 256 << 10

// A checker lays operands out in one half of its memory for the kernel, and copies
// them to the other for the twin.
type checker struct {
	sets   [2]*Set
	tables [2]*Table
	size   int
	base   uintptr
	used   int
	rand   *rand.Rand
	err    error
}

// operand returns a matrix of values from next, with more of them around each row.
func (c *checker) operand(rows, cols int, next func() float64) Matrix {
	m := Matrix{Addr: c.base + uintptr(c.used+c.size), Row: (cols + 1) * c.size, Col: c.size}
	for end := c.used + rows*m.Row + 64; c.used < end; c.used += c.size {
		c.tables[0].Set(c.base+uintptr(c.used), next())
	}
	return m
}

func (c *checker) uniform(lo, hi float64) func() float64 {
	return func() float64 { return lo + (hi-lo)*c.rand.Float64() }
}

// varied has ties, signs and whole numbers, and now and then a value that is special.
func (c *checker) varied() float64 {
	n := c.rand.IntN(100)
	if n < 3 {
		return [...]float64{math.NaN(), math.Inf(1), math.Inf(-1)}[n]
	}
	return float64(n%25-12) / 4
}

// compare runs the kernel and the twin, whose operands run must shift by its argument.
func (c *checker) compare(name fmt.Stringer, cols int, tolerance float64, run func(t *Table, shift uintptr)) {
	copy(native.Slice[byte](c.base+checkBytes, c.used), native.Slice[byte](c.base, c.used))
	run(c.tables[0], 0)
	run(c.tables[1], checkBytes)
	if c.size == 8 {
		tolerance *= 0x1p-29
	}
	for at := c.base; at < c.base+uintptr(c.used) && c.err == nil; at += uintptr(c.size) {
		got, want := c.tables[0].Get(at), c.tables[0].Get(at+checkBytes)
		if got != want && !(math.IsNaN(got) && math.IsNaN(want)) && !(math.Abs(got-want)/(1+math.Abs(want)) < tolerance) {
			c.err = fmt.Errorf("%v over %d columns gives %v, not %v", name, cols, got, want)
		}
	}
	c.used = 0
}

func (c *checker) compareKernel(name fmt.Stringer, a Args, tolerance float64, kernel func(*Table) Kernel) {
	c.compare(name, a.Cols, tolerance, func(t *Table, shift uintptr) {
		for i := range a.M {
			a.M[i].Addr += shift
		}
		kernel(t)(&a)
	})
}

type label string

func (l label) String() string { return string(l) }

func (c *checker) kernels(mapCols, rowCols int) {
	const rows = 2
	for op := range devices.Op(devices.NumOps) {
		for _, repeats := range []bool{false, true} {
			a := Args{Rows: rows, Cols: mapCols}
			for i := range 1 + devices.Ops[op].Arity {
				if i > 0 && repeats {
					a.M[i] = c.operand(rows, 1, c.varied)
					a.M[i].Col = 0
				} else {
					a.M[i] = c.operand(rows, mapCols, c.varied)
				}
			}
			if repeats { // and the destination streams, from the start of a cache line
				c.used = (c.used+c.size+63)&^63 - c.size
				a.M[0], a.Stream = c.operand(rows, (mapCols+16)&^15-1, c.varied), true
			}
			c.compareKernel(op, a, 2e-6, func(t *Table) Kernel { return t.Map[op] })
		}
		if c.tables[0].AfterMul[op] != nil {
			a := Args{Rows: rows, Cols: mapCols}
			for i := range 4 {
				a.M[i] = c.operand(rows, mapCols, c.uniform(-2, 2))
			}
			c.compareKernel(label("Mul and then "+op.String()), a, 0, func(t *Table) Kernel { return t.AfterMul[op] })
		}
	}
	for op := range RowOp(NumRowOps) {
		if c.tables[0].Row[op] != nil {
			c.rowKernel(op, rows, rowCols)
		}
	}
	for _, op := range ColumnOps {
		c.columnKernel(op, 2+ColumnRun*int(Bit(rowCols%16 == 3)), rowCols)
	}

	for rows := range c.tables[0].Dots {
		c.dots("Dots", rows+1, rowCols, func(t *Table, args *DotArgs) { t.Dots[rows](args) })
	}
	if c.size == 4 {
		c.codings(CodeBlock * (1 + rowCols%3))
	}

	side := (rowCols/32 + 1) * TransposeBlock
	a := Args{Rows: side, Cols: 2 * TransposeBlock}
	a.M[0], a.M[1] = c.operand(a.Rows, a.Cols, c.varied), c.operand(a.Cols, a.Rows, c.varied)
	c.compareKernel(label("Transpose"), a, 0, func(t *Table) Kernel { return t.Transpose })
	if a.Rows = 2 * side; c.tables[0].TransposeLines != nil {
		a.M[0], a.M[1] = c.operand(a.Rows, a.Cols, c.varied), c.operand(a.Cols, a.Rows, c.varied)
		c.compareKernel(label("TransposeLines"), a, 0, func(t *Table) Kernel { return [...]Kernel{t.TransposeLines, t.Transpose}[Bit(t.TransposeLines == nil)] })
	}
}

// set returns the set that a table belongs to.
func (c *checker) set(t *Table) *Set { return c.sets[Bit(t != c.tables[0])] }

func (c *checker) boxes(cols int) {
	kernels := map[label]func(*Table) func(*BoxArgs){"CopyBox": func(t *Table) func(*BoxArgs) { return t.CopyBox }}
	if cols >= LeastBox {
		kernels["HalveBox"] = func(t *Table) func(*BoxArgs) { return t.HalveBox }
		kernels["QuarterBox"] = func(t *Table) func(*BoxArgs) { return t.QuarterBox }
		kernels["ZipBox"] = func(t *Table) func(*BoxArgs) { return t.ZipBox }
		kernels["PairBox"] = func(t *Table) func(*BoxArgs) { return c.set(t).PairBox }
	}
	for name, kernel := range kernels {
		dst, src := c.operand(6, 2*cols, c.varied), c.operand(7, 4*cols+2, c.whole)
		c.compare(name, cols, 0, func(t *Table, shift uintptr) {
			kernel(t)(&BoxArgs{2, 3, cols, Matrix{dst.Addr + shift, 3 * dst.Row, dst.Row}, Matrix{src.Addr + shift, src.Row, 2 * src.Row}, src.Row})
		})
	}
}

// list returns the address of some integers, which are the same for the kernel and the twin.
func (c *checker) list(values ...int) uintptr {
	addr := c.base + uintptr(c.used)
	for _, v := range values {
		*native.At[int64](c.base + uintptr(c.used)) = int64(v)
		c.used += 8
	}
	return addr
}

// dots runs a kernel on two tiles. It leaves the arguments of a coding to the kernel's caller.
func (c *checker) dots(name label, rows, depth int, kernel func(*Table, *DotArgs)) {
	b := c.operand(5, depth, c.whole)
	args := DotArgs{Cols: 2 * DotCols, Depth: depth, C: c.operand(rows, 2*DotCols, c.whole), A: c.operand(rows, depth, c.whole), B: b.Addr}
	args.Columns, args.Scales = c.list(0, 2*b.Row, b.Row, 4*b.Row, 3*b.Row, 0, c.size, c.size), c.operand(2*DotCols, 3, c.whole)
	c.compare(name, depth, 0, func(t *Table, shift uintptr) {
		args := args
		args.C.Addr += shift
		kernel(t, &args)
	})
}

// codings reads whole float32s as codes, which makes small numbers of few digits in each coding.
func (c *checker) codings(depth int) {
	for coding := range Coding(NumCodings) {
		for rows := range c.sets[0].Coded[coding].Dots {
			c.dots(label(coding.String()), rows+1, depth, func(t *Table, args *DotArgs) { c.set(t).Coded[coding].Dots[rows](args) })
		}
		if coding.Scaled() {
			a := Args{Rows: 2, Cols: depth, M: [7]Matrix{c.operand(2, depth, c.whole), c.operand(2, depth, c.uniform(1, 2)), c.operand(2, 3, c.whole)}}
			c.compareKernel(coding, a, 0, func(t *Table) Kernel { return c.set(t).Coded[coding].Decode })
		}
	}
}

func (c *checker) rowKernel(op RowOp, rows, cols int) {
	a, next, tolerance := Args{Rows: rows, Cols: cols}, c.uniform(0.25, 1), 2e-5
	switch op {
	case Max:
		next = c.uniform(-2, -1)
	case Prod:
		next = c.uniform(0.9, 1.1)
	case Philox:
		tolerance = 0
	case PoolPairs, Contest, Present:
		next, tolerance = c.varied, 0
	}
	for i, kind := range op.Operands() {
		switch kind {
		case 'r', 's':
			a.M[i] = c.operand(rows, len(PhiloxScalars(0, 0)), next)
		case 'p':
			a.M[i] = c.operand(rows, mostParts*(cols+1), next)
			a.M[i].Col = (cols + 1) * c.size
		case 'w':
			a.M[i] = c.operand(rows, 2*cols, next)
		default:
			a.M[i] = c.operand(rows, cols, next)
		}
	}
	for i := 0; op == PoolPairs && i < rows; i++ {
		*Elem[[2]int32](a.M[5], i, 0) = [2]int32{1, 100}
		for j := range cols {
			*Elem[int32](a.M[4], i, j) = int32(2 * j)
		}
	}
	for i := 0; op == Philox && i < rows; i++ {
		*Elem[[21]uint64](a.M[3], i, 0) = PhiloxScalars(c.rand.Uint64(), c.rand.Uint64())
	}
	c.compareKernel(op, a, tolerance, func(t *Table) Kernel { return t.Row[op] })
}

func (c *checker) columnKernel(op RowOp, rows, cols int) {
	a, next := Args{Rows: rows, Cols: cols}, c.uniform(0.25, 1)
	if op == Max || op == Min || op == Present {
		next = c.varied
	}
	results, scalars := op.Counts()
	for i, kind := range op.Operands() {
		switch kind {
		case 'r':
			a.M[i] = c.operand(1, (results-1)*ColumnPart/c.size+cols, next)
		case 's':
			a.M[i] = c.operand(1, (scalars-1)*ColumnPart/c.size+cols, next)
		default:
			a.M[i] = c.operand(rows, cols, next)
		}
	}
	c.compareKernel(label(op.String()+" down columns"), a, 2e-5, func(t *Table) Kernel { return t.Column[op] })
}

// whole gives small whole numbers, whose products and sums are exact.
func (c *checker) whole() float64 { return float64(c.rand.IntN(17) - 8) }

// compareProduct runs a kernel with Init, and then without it.
func (c *checker) compareProduct(name label, args TileArgs, kernel func(*Table, *TileArgs)) {
	c.compare(name, args.Cols, 0, func(t *Table, shift uintptr) {
		args := args
		for _, m := range []*Matrix{&args.C, &args.A, &args.B, &args.Init} {
			m.Addr += shift
		}
		kernel(t, &args)
		args.C, args.Init = args.Init, Matrix{}
		kernel(t, &args)
	})
}

// tiles leaves B unpacked, which suits any width of panel.
func (c *checker) tiles(cols int) {
	for rows := 1; rows <= TileRows; rows++ {
		depth := TileRows + cols%4
		args := TileArgs{cols, depth, c.operand(rows, cols, c.whole), c.operand(depth, depth, c.whole), c.operand(depth, cols, c.whole), c.operand(rows, cols, c.whole), Matrix{}, 0}
		if cols%2 == 0 {
			args.A = args.A.T()
		}
		c.compareProduct("GEMM", args, func(t *Table, args *TileArgs) {
			args.B.Col = t.Panel * t.Size
			t.Tile[rows-1](args)
		})

		args = TileArgs{Cols: cols, Depth: 3, C: c.operand(rows, cols, c.whole), A: c.operand(rows, 4, c.whole), B: c.operand(2, cols+1, c.whole), Init: c.operand(rows, 1, c.whole)}
		args.Steps = c.list(2*c.size, args.B.Row, 0, c.size, 3*c.size, 0)
		c.compare(label("Taps"), cols, 0, func(t *Table, shift uintptr) {
			args := args
			args.C.Addr, args.B.Col = args.C.Addr+shift, t.Panel*t.Size
			t.Taps[rows-1](&args)
		})
	}
}

func (c *checker) lanewise() {
	const count = 2 * LinePlaces
	lines := func(n int) uintptr { return c.operand(1, n*LineBytes/c.size, c.whole).Addr }
	var places []int
	for _, line := range c.rand.Perm(count) {
		places = append(places, line*LineBytes)
	}
	args := LaneArgs{count, 3, lines(count), lines(3), lines(count + 2), lines(1), c.list(places...), c.list(0, LineBytes, 2*LineBytes, 0, LineBytes, 2*LineBytes)}
	c.compare(label("Lanewise"), count, 0, func(t *Table, shift uintptr) {
		args := args
		args.C += shift
		t.Lanewise(&args)
	})
}
