package cpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// Map implements devices.Device.
func (d *Device) Map(op devices.Op, compute devices.DType, dst, a, b, c view) (err error) {
	w := d.begin()
	defer w.end(&err)
	w.mapViews(op, compute.Arithmetic(), &dst, &a, &b, &c)
	return nil
}

var absent view

func (w *worker) copyView(dst, src *view) {
	w.mapViews(devices.Copy, src.DType.Arithmetic(), dst, src, &absent, &absent)
}

// fill sets every element of dst, unless it is absent.
func (w *worker) fill(dst *view, scalar view) {
	if !dst.Absent() {
		w.copyView(dst, &scalar)
	}
}

// A mapJob's items are the tiles of the planes of the innermost two loops.
type mapJob struct {
	op       devices.Op
	compute  devices.DType
	table    *simd.Table
	operands int // dst and the inputs
	dtypes   [4]devices.DType
	planes   [4]matrix
	outer    devices.Loop
	stream   bool
	logic    bool
	inPlace  bool             // nothing is converted, so neighbouring tiles can run as one
	short    simd.Kernel      // serves whole blocks of 16-bit floats, if it is not nil
	results  *[1 << 16]uint16 // of the operation on each 16-bit float, if looking up is quickest

	rows, cols         int
	tileRows, tileCols int
	down, across       int // tiles in a plane
}

// mapTile is the elements in a tile: few enough that converted copies stay in cache.
const mapTile = 4096

// A result of streamBytes would leave the cache before its next use. Writing past the
// cache saves reading the old content first.
const streamBytes = 12 << 20

func (w *worker) mapViews(op devices.Op, compute devices.DType, dst, a, b, c *view) {
	if dst.Len() == 0 {
		return
	}
	if op == devices.Pow && b.Const && compute.IsFloat() {
		op = simplePower(b)
	}
	j := scratchValue[mapJob](w)
	j.op, j.compute, j.table, j.operands = op, compute, w.kernels.For(compute), 1+devices.Ops[op].Arity
	if j.table.Map[op] == nil {
		w.fail(fmt.Errorf("%v is not defined on %v", op, compute))
		return
	}
	j.outer.Elementwise(dst, a, b, c)
	var colStrides, rowStrides [4]int
	j.cols, colStrides = popAxis(&j.outer)
	transposed := j.chooseRows(colStrides)
	j.rows, rowStrides = popAxis(&j.outer)

	views := [4]*view{dst, a, b, c}
	for i, v := range views[:j.operands] {
		j.dtypes[i], j.planes[i] = v.DType, plane(v, rowStrides[i], colStrides[i])
		if v.Const {
			j.dtypes[i], j.planes[i] = compute, w.scalar(compute, v)
		}
	}

	if compute <= devices.Uint8 && devices.Ops[op].Predicate && slices.Max(j.dtypes[1:j.operands]) <= compute {
		j.compute, j.table = devices.Float32, &w.kernels.Float32 // which holds bytes exactly, and has vector kernels
	}
	j.stream = dst.Len()*dst.DType.Size() >= streamBytes && dst.Mem != a.Mem && dst.Mem != b.Mem && dst.Mem != c.Mem
	j.chooseShort(w, dst.Len())
	j.logic = j.isLogic()
	cost := j.cost(transposed)
	tile := mapTile
	if j.inPlace = cost == j.table.Cost[op]; j.inPlace { // each break stalls the stream
		tile *= 2 + 6*int(simd.Bit(j.stream))
	} else if !transposed && op != devices.Copy {
		tile /= 2
	}
	j.tileCols = min(j.cols, tile)
	if transposed {
		j.tileCols = min(j.cols, max(64, mapTile/j.rows))
	}
	j.tileRows = min(j.rows, max(1, min(tile, mapTile)/j.tileCols))
	j.down, j.across = ceilDiv(j.rows, j.tileRows), ceilDiv(j.cols, j.tileCols)
	w.parallel(j, j.outer.Len()*j.down*j.across, 20+j.tileRows*(2+j.tileCols*cost/8))
}

// scalar returns a matrix of type d that is the number v everywhere.
func (w *worker) scalar(d devices.DType, v *view) matrix {
	bits := matrix{Addr: w.scratch(8)}
	*native.At[uint64](bits.Addr) = v.Bits
	return matrix{Addr: w.converted(d, v.DType, bits, 1, 1).Addr}
}

// simplePower returns an operation that gives a^b faster than Pow, if there is one.
func simplePower(b *view) devices.Op {
	power := math.Float64frombits(b.Bits)
	if b.DType == devices.Int64 {
		power = float64(int64(b.Bits))
	}
	switch power {
	case 2:
		return devices.Square
	case 1:
		return devices.Copy
	case -1:
		return devices.Reciprocal
	}
	return devices.Pow
}

// chooseRows moves the best axis for the rows of a tile to the inside of j.outer.
// If an input is strided along the columns, that is the axis where it is not, and
// chooseRows reports that tiles should be square.
func (j *mapJob) chooseRows(colStrides [4]int) (transposed bool) {
	l := &j.outer
	last := l.Rank - 1
	if last < 0 {
		return false
	}
	best := last
	for axis := range l.Rank {
		if l.Shape[best]*j.cols < mapTile/8 && l.Shape[axis] > l.Shape[best] {
			best = axis
		}
	}
	for i := 1; i < j.operands; i++ {
		for axis := range l.Rank {
			if abs(colStrides[i]) > 1 && l.Strides[axis][i] == 1 {
				best, transposed = axis, true
			}
		}
	}
	l.Shape[best], l.Shape[last] = l.Shape[last], l.Shape[best]
	l.Strides[best], l.Strides[last] = l.Strides[last], l.Strides[best]
	return transposed
}

// moves reports whether a copy fills or copies whole rows, and converts no more than a number.
func (j *mapJob) moves() bool {
	dst, src := j.planes[0], j.planes[1]
	return dst.Col == j.dtypes[0].Size() && (src.Col == 0 || src.Col == dst.Col && j.dtypes[0] == j.dtypes[1])
}

// cost returns the cost of eight elements.
func (j *mapJob) cost(transposed bool) int {
	cost := j.table.Cost[j.op]
	if j.short != nil && j.cols%simd.ShortBlock == 0 || j.results != nil || j.logic || j.op == devices.Copy && !transposed && j.moves() {
		return cost
	}
	for i, d := range j.dtypes[:j.operands] {
		if m := j.planes[i]; transposed || (m.Col != 0 && (d != j.table.DType || m.Col != j.table.Size)) {
			cost += 4
		}
	}
	return cost
}

func (j *mapJob) run(w *worker, lo, hi int) {
	level := w.mark()
	for item := lo; item < hi; {
		var m [4]matrix
		down, across := item/j.across%j.down, item%j.across
		row, col, tall, wide := down*j.tileRows, across*j.tileCols, 1, 1
		if j.inPlace && j.across > 1 {
			wide = min(hi-item, j.across-across)
		} else if j.inPlace {
			tall = min(hi-item, j.down-down)
		}
		offsets := j.outer.Offsets(item / (j.across * j.down))
		for i := range j.operands {
			m[i] = moved(j.planes[i].At(row, col), offsets[i]*j.dtypes[i].Size())
		}
		j.tile(w, &m, min(tall*j.tileRows, j.rows-row), min(wide*j.tileCols, j.cols-col))
		w.release(level)
		item += tall * wide
	}
}

func (j *mapJob) tile(w *worker, m *[4]matrix, rows, cols int) {
	t, dst, to := j.table, m[0], j.dtypes[0]
	if from := j.dtypes[1]; j.op == devices.Copy && (j.compute == from.Arithmetic() || j.compute == to.Arithmetic()) {
		w.convert(to, dst, from, m[1], rows, cols)
		return
	}
	if j.logic {
		logic(j.op, m, rows, cols)
		return
	}
	if j.results != nil {
		lookUp(j.results, dst, m[1], rows, cols)
		return
	}
	if n := cols &^ (simd.ShortBlock - 1); j.short != nil && n > 0 {
		if j.callShort(w, *m, rows, n); n == cols {
			return
		}
		for i := range m {
			m[i] = m[i].At(0, n)
		}
		dst, cols = m[0], cols-n
	}
	var spare matrix // a copy of an input, which the result can replace
	for i := 1; i < j.operands; i++ {
		// What an input repeats is converted once.
		r, c := rows, cols
		if m[i].Row == 0 {
			r = 1
		}
		if m[i].Col == 0 {
			c = 1
		}
		given := m[i].Addr
		if m[i] = w.fetch(t, j.compute, j.dtypes[i], m[i], r, c); m[i].Addr != given && r == rows && c == cols {
			spare = m[i]
		}
		if r == 1 {
			m[i].Row = 0
		}
		if c == 1 {
			m[i].Col = 0
		}
		if i == 2 && devices.Ops[j.op].Divides && t.DType == devices.Int64 && hasZero(m[i], r, c) {
			w.fail(devices.ErrDivideByZero)
			return
		}
	}
	wraps := j.compute != t.DType
	if !wraps && to == t.DType && (dst.Col == t.Size || cols == 1) {
		w.args.Stream = j.stream && dst.Addr%64 == 0 && (rows == 1 || dst.Row%64 == 0)
		w.call(t.Map[j.op], rows, cols, m[:j.operands]...)
		w.args.Stream = false
		return
	}
	if m[0] = spare; spare.Addr == 0 {
		m[0] = w.matrix(rows, cols, t.Size)
	}
	w.call(t.Map[j.op], rows, cols, m[:j.operands]...)
	result, from := m[0], t.DType
	if wraps && to != j.compute {
		from = max(j.compute, devices.Uint8)
		result = w.converted(from, t.DType, result, rows, cols)
	}
	w.convert(to, dst, from, result, rows, cols)
}

func hasZero(m matrix, rows, cols int) bool {
	for i := range rows {
		if slices.Contains(native.Slice[int64](m.At(i, 0).Addr, cols), 0) {
			return true
		}
	}
	return false
}
