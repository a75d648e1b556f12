package cpu

import (
	"math"
	"slices"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
)

// wide is the types in which long folds are carried.
type wide interface{ int64 | float64 }

// wideType returns the dtype of the wide type that holds every value of d.
func wideType(d devices.DType) devices.DType {
	if d.IsFloat() {
		return devices.Float64
	}
	return devices.Int64
}

// Reduce implements devices.Device.
func (d *Device) Reduce(op devices.Reduction, dst, src view) (err error) {
	w := d.begin()
	defer w.end(&err)
	w.reduce(op, &dst, &src)
	return nil
}

func (w *worker) reduce(op devices.Reduction, dst, src *view) {
	as := dst.DType.Arithmetic()
	if op >= devices.ArgMax {
		as = src.DType.Arithmetic()
	}
	switch {
	case dst.Len() == 0:
	case src.Len() == 0:
		w.fill(dst, identity(op, dst.DType))
	case as.IsFloat():
		reduceIn[float64](w, op, rowOps[op], as, dst, src, nil)
	default:
		reduceIn[int64](w, op, rowOps[op], as, dst, src, nil)
	}
}

// rowOps are the kernels behind the reductions.
var rowOps = [...]simd.RowOp{
	devices.Sum: simd.Sum, devices.Mean: simd.Sum, devices.Prod: simd.Prod,
	devices.ReduceMax: simd.Max, devices.ReduceMin: simd.Min, devices.ArgMax: simd.Max, devices.ArgMin: simd.Min,
}

// identity returns the fold of no elements.
func identity(op devices.Reduction, d devices.DType) view {
	switch {
	case op == devices.Mean:
		return devices.Scalar(math.NaN())
	case op == devices.Prod, op == devices.ReduceMin && d == devices.Bool:
		return devices.IntScalar(1)
	case op == devices.ReduceMin:
		return devices.Scalar(math.Inf(1)) // which an integer type saturates
	case op == devices.ReduceMax && d != devices.Bool:
		return devices.Scalar(math.Inf(-1))
	}
	return devices.IntScalar(0)
}

// longestRun is the most elements that a kernel folds in their own precision.
const longestRun = 1024

// A reduceJob's item folds one chunk of the elements of a strip of outputs. Vector
// kernels fold short runs, whose results add up in the wide type W, so sums do not
// drift.
type reduceJob[W wide] struct {
	op           devices.Reduction
	along        simd.RowOp
	table        *simd.Table
	as, to, from devices.DType
	source       *chain // if not nil, it computes src, whose addresses then count from 0

	kept, folded   devices.Loop // less their innermost loops; strides are src's, then dst's
	src, dst       matrix       // a row for each output of the innermost kept loop
	outputs, inner int          // the sizes of the two innermost loops
	length         int          // elements in a fold

	direct        bool // one kernel call gives a strip's results, as dst holds them
	columns       bool // outputs are adjacent in src, and the elements of a fold are not
	strip, strips int  // outputs in a strip, and strips in the innermost kept loop
	step          int  // the most elements of a fold that one kernel call takes
	chunk, chunks int
	partials      []W // by strip and chunk, if a fold has several chunks
}

func reduceIn[W wide](w *worker, op devices.Reduction, kernel simd.RowOp, as devices.DType, dst, src *view, source *chain) {
	j := scratchValue[reduceJob[W]](w)
	j.source, j.along = source, kernel
	j.op, j.table, j.as, j.to, j.from = op, w.kernels.For(as), as, dst.DType, src.DType
	var axes [devices.MaxRank]int
	for i := range axes {
		axes[i] = i
	}
	if op < devices.ArgMax { // positions count in the order of the axes
		slices.SortStableFunc(axes[:src.Rank], func(a, b int) int { return abs(src.Strides[b]) - abs(src.Strides[a]) })
	}
	for _, axis := range axes[:src.Rank] {
		if dst.Shape[axis] == 1 {
			j.folded.Push(src.Shape[axis], [4]int{src.Strides[axis]})
		} else {
			j.kept.Push(src.Shape[axis], [4]int{src.Strides[axis], dst.Strides[axis]})
		}
	}
	j.length = j.folded.Len()
	var across, along [4]int
	j.outputs, across = popAxis(&j.kept)
	j.inner, along = popAxis(&j.folded)
	j.src, j.dst = plane(src, across[0], along[0]), plane(dst, across[1], 0)

	const block = 16384 // elements in one kernel call
	j.columns = op < devices.ArgMax && op != devices.Prod && across[0] == 1 && j.outputs >= 8
	if j.columns {
		j.strip = min(j.outputs, 1024)
		j.step = min(roundUp(2*block/j.strip, simd.ColumnRun), longestRun)
	} else {
		j.step = min(j.inner, longestRun)
		j.strip = min(j.outputs, 256, block/j.step)
		if j.strip == 1 && op < devices.ArgMax {
			j.step = min(j.inner, block/2)
		}
	}
	j.strips = ceilDiv(j.outputs, j.strip)
	strips := j.kept.Len() * j.strips
	j.chunk, j.chunks = j.length, 1
	if op < devices.ArgMax && strips < 64 {
		j.chunk = roundUp(max(2*block/j.strip, j.length/256), j.step)
		j.chunks = ceilDiv(j.length, j.chunk)
	}
	if j.strip == 1 && op < devices.ArgMax && source == nil && j.from.Arithmetic() == j.table.DType && along[0] == 1 {
		j.step = min(j.inner, 4*block) // which changes no run
	}
	if j.chunks > 1 {
		j.partials = scratchSlice[W](w, strips*j.chunks*j.strip)
	}
	j.direct = j.inner == j.length && j.length <= min(j.step, j.chunk, longestRun) && op != devices.Prod && op < devices.ArgMax &&
		j.to == j.table.DType && j.dst.Row == j.table.Size
	cost := j.strip * (4 + min(j.chunk, j.length)/8)
	if op >= devices.ArgMax || op == devices.Prod || j.from.Arithmetic() != j.table.DType {
		cost *= 4
	}
	if source != nil {
		cost += j.strip * min(j.chunk, j.length) * source.cost / 8
	}
	w.parallel(j, strips*j.chunks, cost)

	for s := 0; j.chunks > 1 && s < strips && w.err == nil; s++ {
		_, dst, n := j.locate(s)
		parts := j.partials[s*j.chunks*j.strip:]
		for c := 1; c < j.chunks; c++ {
			j.combine(w, parts[:n], parts[c*j.strip:])
		}
		j.store(w, dst, parts[:n])
	}
}

// locate returns a strip's elements, its outputs and their number.
func (j *reduceJob[W]) locate(strip int) (src, dst matrix, n int) {
	offsets, first := j.kept.Offsets(strip/j.strips), strip%j.strips*j.strip
	return moved(j.src.At(first, 0), offsets[0]*j.from.Size()), moved(j.dst.At(first, 0), offsets[1]*j.to.Size()), min(j.strip, j.outputs-first)
}

func (j *reduceJob[W]) run(w *worker, lo, hi int) {
	totals, part, places := scratchSlice[W](w, j.strip), scratchSlice[W](w, j.strip), scratchSlice[int64](w, j.strip)
	level := w.mark()
	for item := lo; item < hi; item++ {
		src, dst, n := j.locate(item / j.chunks)
		if j.direct {
			j.foldDirectly(w, dst.T(), src, n)
			w.release(level)
			continue
		}
		totals := totals[:n]
		if j.chunks > 1 {
			totals = j.partials[item*j.strip:][:n]
		}
		start := item % j.chunks * j.chunk
		for at, end := start, min(start+j.chunk, j.length); at < end && !w.stopped(); {
			count := min(j.step, end-at, j.inner-at%j.inner)
			block := moved(src.At(0, at%j.inner), j.folded.Offsets(at / j.inner)[0]*j.from.Size())
			if j.source != nil {
				block = j.source.block(w, block, n, count)
			}
			switch {
			case j.op >= devices.ArgMax:
				j.search(w, totals, places, block, at, count)
			case count > longestRun:
				j.foldRuns(w, &totals[0], block, count, at == start)
			case at == start:
				j.fold(w, totals, block, count)
			default:
				j.fold(w, part[:n], block, count)
				j.combine(w, totals, part)
			}
			at += count
			w.release(level)
		}
		if j.op >= devices.ArgMax {
			w.convert(j.to, dst, devices.Int64, column(places), n, 1)
		} else if j.chunks == 1 {
			j.store(w, dst, totals)
		}
	}
}

// foldDirectly sets n adjacent results.
func (j *reduceJob[W]) foldDirectly(w *worker, dst, block matrix, n int) {
	if j.source != nil {
		block = j.source.block(w, block, n, j.length)
	}
	if j.foldNarrow(w, dst, block, n, j.length); j.op == devices.Mean {
		w.call(j.table.Map[devices.Div], 1, n, dst, dst, w.constant(j.table, float64(j.length)))
	}
}

// column returns the matrix with one row for each of some values in scratch memory.
func column[W wide](values []W) matrix { return matrix{Addr: native.Addr(&values[0]), Row: 8} }

// fold sets each result to the fold of its row of block, and returns the block as
// the kernels saw it.
func (j *reduceJob[W]) fold(w *worker, results []W, block matrix, count int) matrix {
	t, n := j.table, len(results)
	switch {
	case j.op != devices.Prod:
		narrow := matrix{Addr: w.scratch(n * t.Size), Col: t.Size}
		block = j.foldNarrow(w, narrow, block, n, count)
		w.convert(wideType(j.as), column(results).T(), t.DType, narrow, 1, n)
	case j.as == devices.Float32 && w.kernels.WideProd != nil:
		w.call(w.kernels.WideProd, n, count, column(results), w.fetch(t, j.as, j.from, block, n, count))
	default:
		w.call(w.kernels.For(wideType(j.as)).Row[simd.Prod], n, count, column(results), w.widened(j.as, j.from, block, n, count))
	}
	return block
}

// foldRuns joins a long row to its total, or if it is the first sets that. Its runs go through the
// kernel as rows.
func (j *reduceJob[W]) foldRuns(w *worker, total *W, row matrix, count int, first bool) {
	runs, whole := scratchSlice[W](w, ceilDiv(count, longestRun)), count/longestRun
	row.Row = longestRun * row.Col
	if j.fold(w, runs[:whole], row, longestRun); whole < len(runs) {
		j.fold(w, runs[whole:], row.At(whole, 0), count%longestRun)
	}
	if first {
		*total, runs = runs[0], runs[1:]
	}
	for _, x := range runs {
		*total = folded(j.op, *total, x)
	}
}

// foldNarrow is fold for n adjacent results of the table's type.
func (j *reduceJob[W]) foldNarrow(w *worker, results, block matrix, n, count int) matrix {
	rows, cols := n, count
	if j.columns {
		block, rows, cols = block.T(), count, n
	}
	var kernel simd.Kernel
	if s := w.short(j.from); s != nil && j.as == devices.Float32 && block.Col == 2 && cols%simd.ShortBlock == 0 && j.op < devices.ArgMax {
		kernel = s.Along(j.along, j.columns)
	}
	if kernel == nil {
		kernel, block = j.table.Along(j.along, j.columns), w.fetch(j.table, j.as, j.from, block, rows, cols)
	}
	w.call(kernel, rows, cols, results.T(), block)
	return block
}

// widened returns a block converted to the type as, and from there to its wide type.
func (w *worker) widened(as, from devices.DType, block matrix, rows, cols int) matrix {
	t := w.kernels.For(wideType(as))
	if as == devices.Float32 && from.Arithmetic() != as {
		block, from = w.converted(as, from, block, rows, cols), as
	}
	if as.IsFloat() {
		as = t.DType
	}
	return w.fetch(t, as, from, block, rows, cols)
}

// search updates the best values and their places from a block that starts at a
// position in the fold.
func (j *reduceJob[W]) search(w *worker, bests []W, places []int64, block matrix, at, count int) {
	found := scratchSlice[W](w, len(bests))
	block = j.fold(w, found, block, count)
	for i, x := range found {
		if at > 0 && (isNaN(bests[i]) || x == bests[i] || (!isNaN(x) && (x < bests[i]) == (j.op == devices.ArgMax))) {
			continue
		}
		var place int
		if row := block.At(i, 0).Addr; j.table.Size == 4 {
			place = find(native.Slice[float32](row, count), float32(x))
		} else {
			place = find(native.Slice[W](row, count), x)
		}
		bests[i], places[i] = x, int64(at+place)
	}
}

func find[T number](row []T, x T) int {
	if isNaN(x) {
		return slices.IndexFunc(row, isNaN)
	}
	return slices.Index(row, x)
}

func isNaN[T number](x T) bool { return x != x } //nolint:staticcheck // math.IsNaN is not generic

func (j *reduceJob[W]) combine(w *worker, totals, parts []W) {
	if j.op <= devices.Mean && j.as.IsFloat() && len(totals) >= 8 {
		w.call(w.kernels.Float64.Map[devices.Add], 1, len(totals), column(totals).T(), column(totals).T(), column(parts).T())
		return
	}
	for i, x := range parts[:len(totals)] {
		totals[i] = folded(j.op, totals[i], x)
	}
}

func folded[W wide](op devices.Reduction, a, b W) W {
	switch op {
	case devices.Prod:
		return a * b
	case devices.ReduceMax:
		return max(a, b)
	case devices.ReduceMin:
		return min(a, b)
	}
	return a + b
}

func (j *reduceJob[W]) store(w *worker, dst matrix, totals []W) {
	if j.op == devices.Mean {
		for i := range totals {
			totals[i] /= W(j.length)
		}
	}
	w.convert(j.to, dst, wideType(j.as), column(totals), len(totals), 1)
}
