package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A storage says how the operands of a product lie in memory. Those that are coded are
// converted to Float32 a block at a time, or in the kernel, and never whole.
type storage struct {
	dtype  devices.DType // of a, c and init
	coded  bool
	coding simd.Coding // of b
	scales matrix      // a row of BFloat16 for each column of b, if its coding has them
}

// storedAs returns the storage of operands that all have one dtype.
func storedAs(d devices.DType) storage {
	s := storage{dtype: d, coded: d != d.Arithmetic(), coding: simd.Halves}
	if d == devices.BFloat16 {
		s.coding = simd.BFloats
	}
	return s
}

// from returns the storage of the columns from one on.
func (s storage) from(col int) storage {
	s.scales = s.scales.At(col, 0)
	return s
}

// block returns b from a depth and a column on.
func (s *storage) block(b matrix, at, col int) matrix {
	if s.coding == simd.Nibbles {
		at /= 2
	}
	return b.At(at, col)
}

// pairs reports whether the processor's own BFloat16 products can serve.
func (s *storage) pairs(w *worker, p *product) bool {
	return s.coding == simd.BFloats && w.kernels.Paired != nil && p.k%2 == 0
}

// codedGEMM is gemm for coded operands, which may have any strides.
func (w *worker) codedGEMM(p *product, s *storage) {
	defer w.release(w.mark())
	t, together, depth, width := &w.kernels.Float32, 1, 256, 256
	if s.pairs(w, p) {
		t, together, depth = w.kernels.Paired, 2, 512
	}
	if p.depth != 0 {
		depth, width = 2*p.depth, p.n
	}
	depth, width = evenly(p.k, depth, simd.CodeBlock), evenly(p.n, width, t.Panel)
	panels, sums := w.panels(t, depth/together, width), w.padded(p.m, width, t.Size)
	for col, level := 0, w.mark(); col < p.n; col += width {
		cols := min(width, p.n-col)
		for at := 0; at < p.k && !w.stopped(); at += depth {
			n := min(depth, p.k-at)
			w.packCoded(t, panels, s.from(col), s.block(p.b, at, col), at, n, cols)
			for row := 0; row < p.m; row += packedRows {
				mul := product{c: sums.At(row, 0), b: panels, packed: true, m: min(packedRows, p.m-row), n: cols, k: n / together}
				if mul.a = w.rowsFor(t, s.dtype, p.a.At(row, at), mul.m, n); at > 0 {
					mul.init = mul.c
				} else if p.init.Addr != 0 {
					mul.init = matrix{Addr: w.converted(t.DType, s.dtype, p.init.At(0, col), 1, cols).Addr, Col: t.Size}
				}
				if w.gemm(t, &mul); at+n == p.k {
					w.convert(s.dtype, p.c.At(row, col), t.DType, mul.c, mul.m, cols)
				}
				w.release(level)
			}
		}
	}
}

// rowsFor returns a block of a as a table's products read it.
func (w *worker) rowsFor(t *simd.Table, from devices.DType, a matrix, rows, depth int) matrix {
	switch size := from.Size(); {
	case t == w.kernels.Paired && a.Col == size:
		return matrix{Addr: a.Addr, Row: a.Row, Col: 4}
	case t == w.kernels.Paired:
		pairs := w.matrix(depth/2, rows, 4)
		w.pair(pairs, a.T(), depth/2, rows)
		return pairs.T()
	case from == t.DType:
		return a
	case a.Row == size && a.Col != size:
		return w.converted(t.DType, from, a.T(), depth, rows).T()
	}
	block := w.padded(rows, depth, t.Size)
	w.convert(t.DType, block, from, a, rows, depth)
	return block
}

// packCoded packs a block of b that starts at a depth.
func (w *worker) packCoded(t *simd.Table, panels matrix, s storage, b matrix, at, rows, cols int) {
	paired := t == w.kernels.Paired
	switch {
	case paired && b.Row == 2:
		w.pack(t, panels, t.DType, matrix{Addr: b.Addr, Row: 4, Col: b.Col}, rows/2, cols, t.Panel)
		return
	case !paired && !s.coding.Scaled():
		w.pack(t, panels, s.dtype, b, rows, cols, t.Panel)
		return
	}
	for col, level := 0, w.mark(); col < cols; col += t.Panel {
		panel, n := matrix{Addr: panels.At(0, col/t.Panel).Addr, Row: panels.Row, Col: t.Size}, min(t.Panel, cols-col)
		if paired {
			w.pair(panel, b.At(0, col), rows/2, n)
			continue
		}
		weights := w.padded(n, rows, t.Size)
		scales := w.converted(t.DType, devices.BFloat16, s.scales.At(col, at/simd.CodeBlock), n, rows/simd.CodeBlock)
		w.call(w.kernels.Coded[s.coding].Decode, n, rows, weights, b.At(0, col).T(), scales)
		w.convert(t.DType, panel, t.DType, weights.T(), rows, n)
		w.release(level)
	}
}

// pair sets each row of dst, whose elements have 32 bits, from two rows of 16-bit ones.
func (w *worker) pair(dst, src matrix, rows, cols int) {
	second := src.Row
	if src.Row *= 2; src.Col == 2 && cols >= simd.LeastBox {
		w.box.Second = second
		w.onePlane(w.kernels.PairBox, rows, cols, dst, src)
		return
	}
	w.convert(devices.BFloat16, dst, devices.BFloat16, src, rows, cols)
	w.convert(devices.BFloat16, moved(dst, 2), devices.BFloat16, moved(src, second), rows, cols)
}

// pairUp takes a BFloat16 view as an even number of rows, and replaces it by a vector of the
// elements of paired products, in which each row joins the next.
func (w *worker) pairUp(v *view, rows int) {
	w.compact(v)
	j := scratchValue[pairJob](w)
	j.rows, j.cols = rows/2, v.Len()/rows
	j.dst, j.src = w.matrix(j.rows, j.cols, 4), plane(v, j.cols, 1)
	j.tileRows, j.across = max(1, mapTile/j.cols), ceilDiv(j.cols, mapTile)
	w.parallel(j, ceilDiv(j.rows, j.tileRows)*j.across, mapTile/4)
	*v = devices.Dense(devices.Memory(j.dst.Addr), devices.Float32, j.rows*j.cols)
}

type pairJob struct {
	dst, src         matrix
	rows, cols       int
	tileRows, across int
}

func (j *pairJob) run(w *worker, lo, hi int) {
	for item := lo; item < hi; item++ {
		row, col := item/j.across*j.tileRows, item%j.across*mapTile
		w.pair(j.dst.At(row, col), j.src.At(2*row, col), min(j.tileRows, j.rows-row), min(mapTile, j.cols-col))
	}
}
