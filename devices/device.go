// Package devices defines what a back end must do for the tensor runtime. It is
// not public API.
//
// A [Device] does little: it holds raw memory and runs a handful of primitives
// over strided [View]s of it. Shapes, type promotion, validation and the buffer
// cache live above it, so a device may assume that its arguments are consistent
// and that every view lies inside its allocation. What depends on the data, such
// as an index out of range, is the device's to catch.
//
// These rules hold for every method, the fused ones too:
//
//   - Any goroutine may call it, at any time.
//   - Views may have any strides, negative and zero included, and may be empty.
//     No two elements of a destination share an address, and a destination
//     overlaps no source unless the method says so.
//   - A destination is overwritten whole, so it needs no zeroing.
//   - A device may queue the work. The queue runs in order, so memory may be given
//     to a later call as soon as the earlier one has returned. An error that
//     queued work meets is returned by the next Read or Wait.
//   - Long work looks at the caller's task.Context between blocks, and returns
//     [ErrStopped] if it has been interrupted. The destination then holds rubbish,
//     so an update in place belongs inside Context.Critical.
//   - Arguments go by value and hold no pointers, so a call makes no Go garbage.
package devices

// Memory names one allocation of a device: an address or a driver's handle. It
// is never zero, and only its device can interpret it.
type Memory uintptr

// Info describes a device.
type Info struct {
	Name        string // as users type it: "cpu", "cuda", "cuda:1" or "metal"
	Description string // the hardware, for people to read
	Capacity    int64  // bytes of memory of its own, or 0 if it uses the host's
	Queued      bool   // whether calls return before their work is done
	NoFloat64   bool   // whether it refuses Float64
}

// A Device stores tensors and computes with them.
type Device interface {
	// Info describes the device. It is cheap, and never changes.
	Info() Info

	// Alloc returns size bytes (size > 0) of undefined content, aligned to 64. When
	// there is no room, the error wraps ErrOutOfMemory.
	Alloc(size int) (Memory, error)
	// Free returns an allocation of that size to the system, once the work queued
	// so far is done with it.
	Free(m Memory, size int)
	// Write copies src to dst, starting offset bytes in. It does not retain src.
	Write(dst Memory, offset int, src []byte) error
	// Read waits for queued work, then fills dst from src, starting offset bytes in.
	Read(dst []byte, src Memory, offset int) error
	// Wait returns when all queued work is done.
	Wait() error

	// Map sets each element of dst to op(a, b, c). The operands broadcast to dst's
	// shape as in NumPy, may be scalars, and may be of any dtype: each is converted
	// to compute.Arithmetic(), and the result to dst's dtype. Operands past the
	// operation's arity are the zero View. An operand may be dst itself. Copies,
	// casts and fills are all Map with Copy.
	Map(op Op, compute DType, dst, a, b, c View) error
	// Reduce folds src into dst, which has the same rank and size 1 on each axis to
	// fold. Elements are converted to dst.DType.Arithmetic() first, except that
	// ArgMax and ArgMin compare them as they are. Sums do not drift with length.
	Reduce(op Reduction, dst, src View) error
	// Scan sets dst to the running Sum, Prod, ReduceMax or ReduceMin of src along
	// an axis. They have one shape, and elements are converted as in Reduce.
	Scan(op Reduction, dst, src View, axis int) error
	// MatMul sets dst [..., m, n] to a [..., m, k] times b [..., k, n]. The batch
	// axes of a and b broadcast to dst's. All have one dtype, which is not Bool.
	MatMul(dst, a, b View) error
	// Gather sets dst[i, j, k] to src[i, index[i, j, k], k], here for axis 1. All
	// three have one rank. Index is of an integer dtype and broadcasts to dst's
	// shape. Src has dst's dtype and, off the axis, at least dst's sizes. A negative
	// index counts from the end, and one out of range gives an *IndexError.
	Gather(dst, src, index View, axis int) error
	// Scatter is Gather's mirror: it stores src[i, j, k] in dst[i, index[i, j, k], k],
	// or adds it there, and leaves the rest of dst as it was. Index broadcasts to
	// src's shape. Of stores to one place, the last along the axis stands.
	Scatter(dst, src, index View, axis int, add bool) error
	// Sort sorts src along an axis, stably, with NaN as the greatest value. Values
	// has src's shape and dtype, and indices (Int64) gets where each came from.
	Sort(values, indices, src View, axis int, descending bool) error
	// Random fills dst, which is dense, from the stream that seed names, starting at
	// the given block. It uses dist.Blocks(dst.DType, dst.Len()) blocks.
	Random(dist Distribution, dst View, seed, block uint64) error
}

// A Reduction folds many elements into one.
type Reduction uint8

// The reductions. NaN wins every comparison. On Bool, ReduceMax is "any" and
// ReduceMin is "all".
const (
	Sum       Reduction = iota // 0 for no elements
	Mean                       // floats only; NaN for no elements
	Prod                       // 1 for no elements
	ReduceMax                  // the dtype's least value (or -Inf) for no elements
	ReduceMin                  // the dtype's greatest value (or +Inf) for no elements
	ArgMax                     // Int64: the first greatest, counted row-major over the folded axes
	ArgMin                     // Int64: the first least
)

func (r Reduction) String() string {
	return [...]string{"Sum", "Mean", "Prod", "Max", "Min", "ArgMax", "ArgMin"}[r]
}
