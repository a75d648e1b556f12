package cpu

import (
	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// MatMul implements devices.Device.
func (d *Device) MatMul(dst, a, b view) (err error) {
	w := d.begin()
	defer w.end(&err)
	var bias view
	w.matMul(&dst, &a, &b, &bias)
	return nil
}

// MatMulBias implements devices.BiasMatMuler.
func (d *Device) MatMulBias(dst, a, b, bias view) (err error) {
	if !dst.DType.IsFloat() {
		return devices.ErrDeclined
	}
	w := d.begin()
	defer w.end(&err)
	w.matMul(&dst, &a, &b, &bias)
	return nil
}

// QuantMatMul implements devices.QuantMatMuler.
func (d *Device) QuantMatMul(dst, x, codes, scales view, bits int) (err error) {
	if dst.Len() == 0 || x.Len() == 0 || x.DType.Arithmetic() != devices.Float32 || dst.DType != x.DType {
		return devices.ErrDeclined
	}
	w := d.begin()
	defer w.end(&err)
	w.input(&codes, codes.Strides[1] == 1)
	j := scratchValue[matMulJob](w)
	j.table, j.dtype = &w.kernels.Float32, dst.DType
	j.storage = storage{dtype: dst.DType, coded: true, coding: simd.Bytes, scales: lastTwo(&scales)}
	if bits == 4 {
		j.storage.coding = simd.Nibbles
	}
	j.c, j.a, j.b = lastTwo(&dst), lastTwo(&x), lastTwo(&codes).T()
	j.m, j.n, j.k = dst.Shape[0], dst.Shape[1], x.Shape[1]
	j.dots = j.m <= j.table.Narrow
	j.start(w)
	return nil
}

// A matMulJob's items are the blocks of c, for each matrix of the batch.
type matMulJob struct {
	product
	storage storage
	table   *simd.Table
	dtype   devices.DType
	batch   devices.Loop // c, a, b
	dots    bool

	rows, cols   int // in a block
	down, across int
}

func (w *worker) matMul(dst, a, b, bias *view) {
	last := dst.Rank - 1
	switch {
	case dst.Len() == 0:
		return
	case a.Shape[a.Rank-1] == 0 && bias.Absent():
		w.fill(dst, devices.IntScalar(0))
		return
	case a.Shape[a.Rank-1] == 0:
		w.copyView(dst, bias)
		return
	}
	byRows := dst.Strides[last] == 1 || dst.Shape[last] == 1
	byColumns := dst.Strides[last-1] == 1 && bias.Absent()
	if dst.DType == dst.DType.Arithmetic() { // a 16-bit result is converted block by block, to any layout
		w.denseInputs(bias)
		w.output(dst, byRows || byColumns)
	}

	j := scratchValue[matMulJob](w)
	j.table, j.dtype = w.kernels.For(dst.DType), dst.DType
	j.storage = storedAs(dst.DType)
	j.c, j.a, j.b = lastTwo(dst), lastTwo(a), lastTwo(b)
	j.m, j.n, j.k = dst.Shape[last-1], dst.Shape[last], a.Shape[a.Rank-1]
	if !bias.Absent() {
		j.init = plane(bias, 0, bias.Strides[0])
	}
	for axis := range last - 1 {
		j.batch.Push(dst.Shape[axis], [4]int{dst.Strides[axis], a.StrideAlong(axis, dst.Rank), b.StrideAlong(axis, dst.Rank)})
	}
	j.arrange()
	j.start(w)
}

func (j *matMulJob) start(w *worker) {
	j.cut()
	w.parallel(j, j.batch.Len()*j.down*j.across, j.cost(j.rows, j.cols))
}

// arrange rewrites the product into the form that runs best. It looks at shapes and
// strides only.
func (j *matMulJob) arrange() {
	size := j.dtype.Size()
	if l := &j.batch; l.Rank > 0 { // matrices that share b and follow each other are one
		if s := l.Strides[l.Rank-1]; s[2] == 0 && s[0]*size == j.m*j.c.Row && s[1]*size == j.m*j.a.Row {
			count, _ := popAxis(l)
			j.m *= count
		}
	}
	if !j.dtype.IsFloat() {
		return
	}
	j.dots = j.suitsDots(j.table, size)
	flip := j.c.Col != size && j.n > 1 && j.init.Addr == 0
	switch {
	case j.dots:
		flip = j.n < j.m
	case j.n == 1 && j.a.Row == size && j.c.Row == size && j.init.Addr == 0:
		flip = true
	}
	if flip {
		j.transpose()
		for i := range j.batch.Rank {
			s := &j.batch.Strides[i]
			s[1], s[2] = s[2], s[1]
		}
	}
	if j.m <= simd.TileRows && j.b.Col == size && j.k*j.n*size > j.table.Block && j.n*size >= 1024 {
		j.depth = 16 // b is read once, from memory, so follow few enough rows to prefetch
	}
}

func (j *matMulJob) cost(m, n int) int {
	if !j.dtype.IsFloat() {
		return m * n * j.k
	}
	return 50 + (m+8)*max(n, 4)*(j.k+4)/(200/j.table.Size)
}

// cut chooses the blocks. Each one packs its own part of b, so blocks should be
// tall, and each reads its own part of a, so they should be wide.
func (j *matMulJob) cut() {
	j.rows, j.cols = min(j.m, 2048), min(j.n, 1024)
	if j.storage.coded { // its sums wait in scratch memory
		j.rows = evenly(j.m, 516, simd.TileRows)
	}
	panel := max(j.table.Panel, 16)
	if total := j.batch.Len() * j.cost(j.m, j.n); total >= parallelCost {
		team := threads()
		want := team
		if team > 1 && total > team*2_000_000 {
			want *= 4 // so that a slow thread delays the end less
		}
		for down, across := ceilDiv(j.m, j.rows), ceilDiv(j.n, j.cols); ; {
			j.rows, j.cols = roundUp(ceilDiv(j.m, down), simd.TileRows), roundUp(ceilDiv(j.n, across), panel)
			blocks := j.batch.Len() * down * across
			if blocks >= want && (blocks%team == 0 || blocks >= 4*team) {
				break
			}
			if j.cols > panel && (j.dots || j.cols > j.rows || (j.cols > 256 && j.k >= 256) || j.rows == simd.TileRows) {
				across++
			} else if j.rows > simd.TileRows && !j.dots { // whose order of summing depends on its rows
				down++
			} else {
				break
			}
		}
	}
	j.down, j.across = ceilDiv(j.m, j.rows), ceilDiv(j.n, j.cols)
}

func (j *matMulJob) run(w *worker, lo, hi int) {
	for item := lo; item < hi; item++ {
		offsets, size := j.batch.Offsets(item/(j.down*j.across)), j.dtype.Size()
		row, col := item/j.across%j.down*j.rows, item%j.across*j.cols
		p := product{
			c: moved(j.c.At(row, col), offsets[0]*size), a: moved(j.a.At(row, 0), offsets[1]*size),
			b: moved(j.b.At(0, col), offsets[2]*size), init: j.init.At(row, col),
			m: min(j.rows, j.m-row), n: min(j.cols, j.n-col), k: j.k, depth: j.depth,
		}
		switch s := j.storage.from(col); {
		case j.dots:
			w.dots(j.table, &p, &s)
		case s.coded:
			w.codedGEMM(&p, &s)
		case j.dtype.IsFloat():
			w.gemm(j.table, &p)
		case j.dtype == devices.Int64:
			integerProduct[int64](w, &p)
		case j.dtype == devices.Int32:
			integerProduct[int32](w, &p)
		default:
			integerProduct[uint8](w, &p)
		}
	}
}
