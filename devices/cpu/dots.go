package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// suitsDots reports whether dots applies to a product whose elements have some size, and
// beats gemm on it.
func (p *product) suitsDots(t *simd.Table, size int) bool {
	return p.a.Col == size && p.b.Row == size && min(p.m, p.n) <= t.Narrow && p.k >= 8*min(p.m, p.n)
}

// dots is gemm for a product of a few rows, whose b is adjacent along the depth. It reads b
// once, as it is stored. Here c and init may have any strides.
func (w *worker) dots(t *simd.Table, p *product, s *storage) {
	defer w.release(w.mark())
	width := min(roundUp(p.n, simd.DotCols), 128)
	depth := evenly(p.k, (4<<10)/t.Size*max(1, 4/p.m), simd.CodeBlock) // so that a strip of a stays in L1
	sums, columns := w.matrix(p.m, width, t.Size), scratchSlice[int64](w, width)
	paired := s.pairs(w, p) && p.m > 1 // one row waits for memory either way
	a, converted := p.a, s.coded && !paired
	if converted {
		a = w.padded(p.m, min(depth, p.k), t.Size)
	}
	for col, level := 0, w.mark(); col < p.n; col += width {
		cols := min(width, p.n-col)
		for j := 0; j < width && (col == 0 || cols < width); j++ {
			columns[j] = int64(min(j, cols-1) * p.b.Col) // the last tile repeats the last column
		}
		if zero(sums, p.m, width); p.init.Addr != 0 {
			w.convert(t.DType, sums, s.dtype, p.init.At(0, col), p.m, cols)
		}
		for at := 0; at < p.k && !w.stopped(); at += depth {
			n := min(depth, p.k-at)
			w.dot = simd.DotArgs{
				Cols: roundUp(cols, simd.DotCols), Depth: n, C: sums, A: p.a.At(0, at), B: s.block(p.b, at, col).Addr,
				Columns: native.Addr(&columns[0]), Ahead: simd.DotCols * p.b.Col,
			}
			switch {
			case paired:
				w.dot.Depth /= 2
				w.dotStrips(w.kernels.Paired.Dots, p.m)
			case converted:
				if col == 0 || depth < p.k {
					w.convert(t.DType, a, s.dtype, w.dot.A, p.m, n)
				}
				w.dot.A = a
				w.codedDots(p, s, at, col, cols)
			default:
				w.dotStrips(t.Dots, p.m)
			}
			w.release(level)
		}
		w.convert(s.dtype, p.c.At(0, col), t.DType, sums, p.m, cols)
	}
}

// dotStrips does the work of w.dot for m rows.
func (w *worker) dotStrips(kernels []func(*simd.DotArgs), m int) {
	d := &w.dot
	c, a := d.C, d.A
	for row, left := 0, ceilDiv(m, len(kernels)); left > 0; left-- {
		rows := ceilDiv(m-row, left)
		d.C, d.A = c.At(row, 0), a.At(row, 0)
		kernels[rows-1](d)
		row += rows
	}
	d.C, d.A = c, a
}

// codedDots does the work of w.dot for the block of a coded b at a depth and a column.
func (w *worker) codedDots(p *product, s *storage, at, col, cols int) {
	d := &w.dot
	rest := d.Depth % simd.CodeBlock
	d.Depth -= rest
	if s.coding.Scaled() {
		d.Scales = w.matrix(d.Cols, d.Depth/simd.CodeBlock, 4)
		w.convert(devices.Float32, d.Scales, devices.BFloat16, s.scales.At(col, at/simd.CodeBlock), cols, d.Depth/simd.CodeBlock)
		zero(d.Scales.At(cols, 0), d.Cols-cols, d.Depth/simd.CodeBlock)
	}
	if d.Depth > 0 {
		w.dotStrips(w.kernels.Coded[s.coding].Dots, p.m)
	}
	if rest == 0 {
		return
	}
	tail, columns := w.converted(devices.Float32, s.dtype, p.b.At(at+d.Depth, col).T(), cols, rest), scratchSlice[int64](w, d.Cols)
	for j := range columns {
		columns[j] = int64(min(j, cols-1) * tail.Row)
	}
	d.A, d.B, d.Columns, d.Depth = d.A.At(0, d.Depth), tail.Addr, native.Addr(&columns[0]), rest
	w.dotStrips(w.kernels.Float32.Dots, p.m)
}
