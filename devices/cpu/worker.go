package cpu

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cpu/internal/native"
	"github.com/gradbook/gradbook/devices/cpu/internal/simd"
	"github.com/gradbook/gradbook/internal/task"
)

// A worker is what one thread needs to take part in an operation. Everything that
// would otherwise escape to the heap lives in it or in its scratch memory.
type worker struct {
	kernels *simd.Set
	ctx     *task.Context // whose interrupt stops the work, once that is known to be long
	steady  bool          // the operation must not be interrupted
	err     error         // the first failure; later steps do nothing

	args simd.Args
	tile simd.TileArgs
	dot  simd.DotArgs
	box  simd.BoxArgs
	lane simd.LaneArgs

	arena   uintptr // arenaSize bytes, or 0 before the first use
	used    int
	spilled []spill   // scratch that did not fit the arena
	staged  [][2]view // results that wait in scratch: the destination, then the copy
}

type spill struct {
	addr uintptr
	size int
}

// arenaSize is address space, of which only what has been used takes memory.
const arenaSize = 16 << 20

// idle holds the workers of callers between operations.
var idle struct {
	sync.Mutex
	workers []*worker
}

// begin starts an operation on the calling goroutine, which must defer end.
func (d *Device) begin() (w *worker) {
	idle.Lock()
	if last := len(idle.workers) - 1; last >= 0 {
		w, idle.workers = idle.workers[last], idle.workers[:last]
	} else {
		w = new(worker)
	}
	idle.Unlock()
	w.kernels = d.kernels
	return w
}

// end delivers staged results, and reports how the operation went.
func (w *worker) end(err *error) {
	if r := recover(); r != nil {
		e, ok := r.(error)
		if !ok || !errors.Is(e, devices.ErrOutOfMemory) {
			panic(r)
		}
		w.fail(e)
	}
	w.deliver()
	*err = w.err
	w.release(mark{})
	w.ctx, w.steady, w.err = nil, false, nil

	idle.Lock()
	defer idle.Unlock()
	if len(idle.workers) <= runtime.NumCPU() {
		idle.workers = append(idle.workers, w)
	} else if w.arena != 0 {
		native.Free(w.arena, arenaSize)
	}
}

//go:noinline
func (w *worker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// stopped reports whether the rest of the operation should be skipped.
//
// It is also where a long loop can be preempted. Go cannot preempt assembly, so without
// this the collector, and the goroutine that delivers an interrupt, could wait for
// seconds. Only a real call to a function that makes calls itself checks for that.
//
//go:noinline
func (w *worker) stopped() bool {
	if w.ctx.Stopped() {
		w.fail(devices.ErrStopped)
	}
	return w.err != nil
}

// A mark is a level of scratch memory to return to.
type mark struct{ used, spilled int }

func (w *worker) mark() mark { return mark{w.used, len(w.spilled)} }

func (w *worker) release(m mark) {
	for _, s := range w.spilled[m.spilled:] {
		native.Free(s.addr, s.size)
	}
	w.used, w.spilled = m.used, w.spilled[:m.spilled]
}

// scratch returns memory that lasts until the end of the operation, or of the
// block that asks. If there is none, it panics with an error that end returns.
func (w *worker) scratch(size int) uintptr {
	size = roundUp(size, 64)
	if size > arenaSize/4*3 || w.used+size > arenaSize {
		s := spill{mustAlloc(size), size}
		w.spilled = append(w.spilled, s)
		return s.addr
	}
	if w.arena == 0 {
		w.arena = mustAlloc(arenaSize)
	}
	w.used += size
	return w.arena + uintptr(w.used-size)
}

func mustAlloc(size int) uintptr {
	addr, err := native.Alloc(size)
	if err != nil {
		panic(err)
	}
	return addr
}

// scratchSlice returns n undefined values in scratch memory. T holds no pointers.
func scratchSlice[T any](w *worker, n int) []T {
	var zero T
	return native.Slice[T](w.scratch(n*int(unsafe.Sizeof(zero))), n)
}

// scratchValue returns a zero value in scratch memory. The collector does not look
// there, so it may point only at what something else keeps alive.
func scratchValue[T any](w *worker) *T {
	var zero T
	addr := w.scratch(int(unsafe.Sizeof(zero)))
	clear(native.Slice[byte](addr, int(unsafe.Sizeof(zero))))
	return native.At[T](addr)
}

// matrix returns a dense matrix in scratch memory.
func (w *worker) matrix(rows, cols, size int) matrix {
	return matrix{Addr: w.scratch(rows * cols * size), Row: cols * size, Col: size}
}

// padded is matrix, with rows an odd number of cache lines apart, so that a walk
// down a column uses every set of the cache.
func (w *worker) padded(rows, cols, size int) matrix {
	row := (ceilDiv(cols*size, 64) | 1) * 64
	return matrix{Addr: w.scratch(rows * row), Row: row, Col: size}
}

// constant returns a matrix that is x everywhere.
func (w *worker) constant(t *simd.Table, x float64) matrix {
	m := matrix{Addr: w.scratch(t.Size)}
	t.Set(m.Addr, x)
	return m
}

// call runs a kernel.
func (w *worker) call(k simd.Kernel, rows, cols int, operands ...matrix) {
	w.args.Rows, w.args.Cols = rows, cols
	copy(w.args.M[:], operands)
	k(&w.args)
}

// temporary returns a dense view of scratch memory with v's shape.
func (w *worker) temporary(v *view, d devices.DType) view {
	return devices.Dense(devices.Memory(w.scratch(v.Len()*d.Size())), d, v.Dims()...)
}

// input replaces v by a dense copy in its arithmetic type, unless it has that type
// and its layout is usable. Kernels that use it and output serve every layout and
// the 16-bit floats.
func (w *worker) input(v *view, usable bool) {
	if d := v.DType.Arithmetic(); !v.Absent() && (!usable || d != v.DType) {
		tmp := w.temporary(v, d)
		w.copyView(&tmp, v)
		*v = tmp
	}
}

// output is input for a destination, which gets its value when the operation ends.
func (w *worker) output(v *view, usable bool) {
	if d := v.DType.Arithmetic(); !v.Absent() && (!usable || d != v.DType) {
		tmp := w.temporary(v, d)
		w.staged = append(w.staged, [2]view{*v, tmp})
		*v = tmp
	}
}

// updated is output for a destination that is also read.
func (w *worker) updated(v *view, usable bool) {
	staged := len(w.staged)
	if w.output(v, usable); len(w.staged) > staged {
		w.copyView(v, &w.staged[staged][0])
	}
}

// compact replaces v by a dense copy in its own dtype, unless it is dense.
func (w *worker) compact(v *view) {
	if !v.IsDense() {
		tmp := w.temporary(v, v.DType)
		w.copyView(&tmp, v)
		*v = tmp
	}
}

func (w *worker) denseInputs(vs ...*view) {
	for _, v := range vs {
		w.input(v, v.IsDense())
	}
}

func (w *worker) denseOutputs(vs ...*view) {
	for _, v := range vs {
		w.output(v, v.IsDense())
	}
}

func (w *worker) deliver() {
	for i := len(w.staged) - 1; i >= 0; i-- { // a later one may wait for its place in an earlier one
		w.copyView(&w.staged[i][0], &w.staged[i][1])
	}
	w.staged = w.staged[:0]
}
