package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// A product is c = a×b + init, for one thread. The rows of c and init are adjacent
// elements, and a and b have any strides. Init is absent if its address is 0.
type product struct {
	c, a, b, init matrix
	m, n, k       int
	depth         int  // how much of k one pass covers; 0 for the default
	packed        bool // b is in panels already, as packAll leaves it
}

// The blocking. A block of b, packed into panels, stays in the L2 cache while each
// strip of a, which stays in L1, runs across it.
const (
	blockDepth = 2048 // bytes of a row of a in one pass
	packedRows = 8 * simd.TileRows
)

// gemm computes a product whose sizes are at least 1. An element's value does not
// depend on m or n, so callers may cut m and n as they like.
func (w *worker) gemm(t *simd.Table, p *product) {
	// A strip of a whose rows are not adjacent elements spans a cache line for each
	// step of k. It would not stay in L1, unless it is packed too.
	depth, spread := p.depth, abs(p.a.Col) > 64
	if depth == 0 {
		depth = evenly(p.k, blockDepth/t.Size>>simd.Bit(spread), 8)
	}
	depth = min(depth, p.k)
	// Packing b pays only if enough strips use it.
	direct := p.packed || ((p.b.Col == t.Size || p.n == 1) && (p.m <= 4*simd.TileRows || p.k*p.n*t.Size <= 16<<10))
	width := p.n
	level := w.mark()
	var panels matrix
	if !direct {
		width = evenly(p.n, t.Block/(max(depth, 64)*t.Size), t.Panel)
		panels = w.panels(t, depth, width)
	}
	var strips matrix
	if spread && depth > 64 && p.n > 2*t.Panel {
		strips = matrix{Row: simd.TileRows * t.Size, Col: depth * simd.TileRows * t.Size}
		strips.Addr = w.scratch(packedRows / simd.TileRows * strips.Col)
	}

	tile := &w.tile
	for col := 0; col < p.n; col += width {
		tile.Cols = min(width, p.n-col)
		for at := 0; at < p.k && !w.stopped(); at += depth {
			tile.Depth = min(depth, p.k-at)
			if tile.B = p.b.At(at, col); !direct {
				w.pack(t, panels, t.DType, tile.B, tile.Depth, tile.Cols, t.Panel)
				tile.B = panels
			} else if !p.packed {
				tile.B.Col = t.Panel * t.Size
			}
			for row := 0; row < p.m; row += simd.TileRows {
				tile.A, tile.C = p.a.At(row, at), p.c.At(row, col)
				tile.Ahead = matrix{Addr: tile.A.Addr}
				if p.a.Row <= tile.Depth*t.Size {
					tile.Ahead = matrix{Addr: tile.A.At(simd.TileRows, 0).Addr, Row: simd.AheadBytes}
				}
				if strips.Addr != 0 {
					// Each strip prefetches a share of the rows that are packed next.
					strip, share := row%packedRows/simd.TileRows, tile.Depth/simd.AheadSteps
					next := p.a.At(row-row%packedRows+packedRows, at+strip%simd.AheadSteps*share)
					tile.Ahead = moved(next.T(), strip/simd.AheadSteps*simd.AheadBytes)
					if row%packedRows == 0 {
						w.pack(t, strips, t.DType, tile.A.T(), tile.Depth, min(packedRows, p.m-row), simd.TileRows)
					}
					tile.A = matrix{Addr: strips.At(0, row%packedRows/simd.TileRows).Addr, Row: t.Size, Col: strips.Row}
				}
				if tile.Init = tile.C; at == 0 {
					tile.Init = p.init.At(row, col)
				}
				t.Tile[min(simd.TileRows, p.m-row)-1](tile)
			}
		}
	}
	w.release(level)
}

// panels returns room for a packed block of b.
func (w *worker) panels(t *simd.Table, rows, cols int) matrix {
	m := matrix{Row: t.Panel * t.Size, Col: rows*t.Panel*t.Size + 64}
	m.Addr = w.scratch(ceilDiv(cols, t.Panel) * m.Col)
	return m
}

// packAll returns the whole of b in panels, for many products to share.
func (w *worker) packAll(t *simd.Table, b matrix, rows, cols int) matrix {
	panels := w.panels(t, rows, cols)
	w.pack(t, panels, t.DType, b, rows, cols, t.Panel)
	return panels
}

// pack copies src into panels of a width, which start dst.Col bytes apart.
func (w *worker) pack(t *simd.Table, dst matrix, from devices.DType, src matrix, rows, cols, width int) {
	panel, kernel := 0, t.CopyBox
	if from != t.DType {
		kernel = w.kernels.Casts[t.DType][from]
	}
	if src.Col == from.Size() && cols >= width && kernel != nil {
		panel = cols / width
		w.boxes(kernel, rows, panel, width, dst, matrix{Addr: src.Addr, Row: src.Row, Col: width * src.Col})
	}
	for ; panel*width < cols; panel++ {
		to := matrix{Addr: dst.At(0, panel).Addr, Row: dst.Row, Col: t.Size}
		w.convert(t.DType, to, from, src.At(0, panel*width), rows, min(width, cols-panel*width))
	}
}

// transpose turns the product into that of the transposes.
func (p *product) transpose() {
	p.c, p.a, p.b, p.init, p.m, p.n = p.c.T(), p.b.T(), p.a.T(), p.init.T(), p.n, p.m
}

// integerProduct computes a product of integers, wrapping on overflow.
func integerProduct[T integer](w *worker, p *product) {
	for i := 0; i < p.m && !w.stopped(); i++ {
		for j := range p.n {
			*simd.Elem[T](p.c, i, j) = 0
		}
		for k := range p.k {
			x := *simd.Elem[T](p.a, i, k)
			for j := range p.n {
				*simd.Elem[T](p.c, i, j) += x * *simd.Elem[T](p.b, k, j)
			}
		}
	}
}
