package gpu

import (
	"math"

	"github.com/gradbook/gradbook/devices"
)

// A group multiplies a square of tile rows and columns, slab steps of the inner axis
// at a time. The macros of prelude/groups.h and kernels/tiles.h depend on both numbers.
const (
	tile = 64
	slab = 16
)

var matmulKernels = newFamily[matmulArgs]("matmul", numbers...).with(withTiles)

type matmulArgs struct {
	batch                     loop // dst, a and b
	dst, a, b                 matrix
	bias                      vector
	tileRows, tileCols, parts divisor
	span                      int // steps of the inner axis in a part
}

// MatMul sets dst to the product of a and b.
func (d *Device) MatMul(dst, a, b devices.View) error {
	return d.MatMulBias(dst, a, b, devices.View{})
}

// MatMulBias is MatMul, with bias added to each row of dst.
func (d *Device) MatMulBias(dst, a, b, bias devices.View) (err error) {
	defer d.begin(&dst).end(&err)
	if dst.Len() == 0 {
		return nil
	}
	d.product(&dst, &a, &b, &bias)
	return nil
}

// product multiplies with the driver's library if it can, and otherwise with the tiled kernel.
func (d *Device) product(dst, a, b, bias *devices.View) {
	m := matrixOf(dst)
	done := d.multiplies(dst.DType, m.rows, m.cols, a.Shape[a.Rank-1], dst.Len()/(m.rows*m.cols)) &&
		d.did(forProducts, d.multiply(dst, a, b, bias, d.tf32(dst.DType)))
	if !done && !d.widened(dst, a, b, bias) {
		d.tiled(dst, a, b, bias)
	}
}

// multiplies reports whether products of a dtype and size go to the driver's library.
func (d *Device) multiplies(dtype devices.DType, m, n, k, batch int) bool {
	if !d.uses(forProducts) || !dtype.IsFloat() || k == 0 || max(m, n, k, batch) > math.MaxInt32 {
		return false
	}
	if chooser, ok := d.multiplier.(Chooser); ok && !chooser.Takes(dtype, m, n, k, batch) {
		return false
	}
	return d.trusts(forProducts, &d.products[dtype], func(p *probe) { p.products(dtype) })
}

// products tries each pair of transpositions on plain matrices, and on a batch that lies apart in
// its memory, with a bias or with one operand shared. The last two forms are small and unaligned.
func (p *probe) products(dtype devices.DType) {
	for form := range 10 {
		batch, m, n, k, gap := 1, 56, 64, 80, 0
		if form >= 8 {
			batch, m, n, k, gap = 2, 7, 5, 11, 3
		} else if form >= 4 {
			batch, gap = 2, 8
		} else if form%2 == 1 {
			batch = 2
		}
		matrices := func(count, rows, cols int, transposed bool) devices.View {
			if transposed {
				rows, cols = cols, rows
			}
			v := devices.Dense(0, dtype, count, rows+gap, cols+gap)
			v.Shape[1], v.Shape[2], v.Offset = rows, cols, gap
			return v.Transposed(1, 1+flag(transposed))
		}
		a := p.input(matrices(max(1, batch-flag(form == 5)), m, k, form&1 != 0), true)
		b := p.input(matrices(max(1, batch-flag(form == 6)), k, n, form&2 != 0), false)
		var bias devices.View
		if form%4 == 0 {
			bias = p.input(devices.Dense(0, dtype, n), false)
		}
		p.compare("a product", matrices(batch, m, n, form == 7),
			func(dst *devices.View) error { return p.d.multiply(dst, &a, &b, &bias, false) },
			func(dst *devices.View) { p.d.tiled(dst, &a, &b, &bias) })
	}
}

// cut divides the inner axis of a product that would keep few groups busy. It returns
// the number of parts and the length of each.
func cut(groups, depth int) (parts, span int) {
	const shortest = 256
	parts = max(1, min(busyGroups/groups, depth/shortest))
	span = max(slab, ceilDiv(depth, parts*slab)*slab)
	return max(1, ceilDiv(depth, span)), span
}

// tiled multiplies with the kernel of kernels/matmul.h.
func (d *Device) tiled(dst, a, b, bias *devices.View) {
	if d.fewRows(dst, a, b, bias) {
		return
	}
	args := matmulArgs{batch: rowMajor(dst, dst.Rank-2, dst, a, b), dst: matrixOf(dst), a: matrixOf(a), b: matrixOf(b), bias: vectorOf(bias)}
	args.tileRows, args.tileCols = by(ceilDiv(args.dst.rows, tile)), by(ceilDiv(args.dst.cols, tile))
	groups := args.batch.count * args.tileRows.size * args.tileCols.size
	parts, span := cut(groups, args.a.cols)
	if dst.Rank == devices.MaxRank { // no room for an axis of parts
		parts, span = 1, args.a.cols
	}
	args.parts, args.span = by(parts), span

	k := matmulKernels.of(dst.DType)
	if parts == 1 {
		launch(d, k, groups, &args, dst.Mem, a.Mem, b.Mem, bias.Mem, 0)
		return
	}
	// The axis of parts stands before the rows.
	last := dst.Rank
	sums := column(*dst).Transposed(last, last-1).Transposed(last-1, last-2)
	shape := sums.Shape
	shape[last-2] = parts
	partials := d.temp(dst.DType.Arithmetic(), shape[:sums.Rank]...)
	launch(d, k, groups*parts, &args, dst.Mem, a.Mem, b.Mem, bias.Mem, partials.Mem)
	d.reduce(devices.Sum, &sums, &partials)
}

// multiply multiplies with the driver's library, and returns what that does. An operand whose
// layout BLAS cannot describe goes through a dense copy.
func (d *Device) multiply(dst, a, b, bias *devices.View, tf32 bool) error {
	input := func(v *devices.View) GemmMatrix {
		m, ok := describe(v, dst)
		if !ok {
			shape := dst.Shape
			shape[dst.Rank-2], shape[dst.Rank-1] = v.Shape[v.Rank-2], v.Shape[v.Rank-1]
			if batch := rowMajor(dst, dst.Rank-2, v); batch.rank == 1 && batch.strides[0][0] == 0 {
				for axis := range dst.Rank - 2 {
					shape[axis] = 1
				}
			}
			dense := d.temp(v.DType, shape[:dst.Rank]...)
			d.copy(&dense, v)
			m, _ = describe(&dense, dst)
		}
		return m
	}
	left, right := input(a), input(b)
	result, direct := describe(dst, dst)
	target := *dst
	if !direct {
		target = d.temp(dst.DType, dst.Dims()...)
		result, _ = describe(&target, dst)
	}
	if !bias.Absent() { // first, so that the sum is rounded once
		d.copy(&target, bias)
	}
	if d.err != nil {
		return nil
	}

	m := matrixOf(dst)
	d.gemm = Gemm{DType: dst.DType, M: m.rows, N: m.cols, K: a.Shape[a.Rank-1], Batch: dst.Len() / (m.rows * m.cols), A: left, B: right, C: result, Add: !bias.Absent(), TF32: tf32}
	if g := &d.gemm; g.C.Transposed {
		// BLAS cannot transpose its result, but Cᵀ = Bᵀ Aᵀ.
		g.M, g.N, g.A, g.B = g.N, g.M, g.B, g.A
		g.A.Transposed, g.B.Transposed, g.C.Transposed = !g.A.Transposed, !g.B.Transposed, false
	}
	err := d.multiplier.Gemm(&d.gemm)
	if err == nil && !direct {
		d.copy(dst, &target)
	}
	return err
}

// describe gives v, with the batch axes of dst, in the terms of BLAS if it can.
func describe(v, dst *devices.View) (GemmMatrix, bool) {
	batch, m := rowMajor(dst, dst.Rank-2, v), matrixOf(v)
	g := GemmMatrix{Mem: v.Mem, Offset: v.Offset, Stride: batch.strides[0][0]}
	if batch.rank > 1 || g.Stride < 0 {
		return g, false
	}
	// A row-major matrix is the transpose of a column-major one.
	for _, g.Transposed = range [...]bool{true, false} {
		length, step, count, leading := m.rows, m.rowStride, m.cols, m.colStride
		if g.Transposed {
			length, step, count, leading = count, leading, length, step
		}
		if count == 1 {
			leading = length
		}
		// The matrices of a result must not interleave.
		apart := v != dst || batch.count == 1 || g.Stride >= leading*count
		if g.Leading = leading; (step == 1 || length == 1) && leading >= length && leading <= math.MaxInt32 && apart {
			return g, true
		}
	}
	return g, false
}
