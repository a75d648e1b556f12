// Package engine is the machinery under packages tensor and autodiff: counted
// buffers, owners, the sweep, the record of operations, and the frame in which an
// operation runs. It is not public API. Packages above tensor reach it through
// package ext, and the interpreter through package lifetime.
//
// # What points at what
//
// A user holds a handle, a [Tensor]. Its slot holds a [Value]: a counted reference
// to a buffer, a layout, and a counted reference to the node that records how the
// value was made. Each slot is on the list of one [Scope], or on the root list,
// which stands for the cell and the session. A slot points back at its handle
// strongly until it meets a sweep, and weakly from then on. A [Tape] has a slot too,
// so that owners and sweeps treat both alike.
//
// Nothing else here may keep a pointer to a handle beyond a call, or the sweep
// would find it reachable. Handles are the only garbage that an operation makes:
// slots, buffers, nodes and frames are recycled.
//
// # Locking
//
// One mutex, mu, guards all counts, lists and nodes. It is held for bookkeeping
// alone: never while a device computes or allocates, nor while users' code runs.
// An [Op] copies the Values of its operands under mu and counts a reference to each,
// so a Release, a sweep or a reset on another goroutine cannot pull a buffer from
// under it.
package engine

import "sync"

var mu sync.Mutex

// A pool recycles objects under mu.
type pool[T any] struct{ free []*T }

// poolSize bounds what a burst of tensors leaves on Go's heap.
const poolSize = 4096

func (p *pool[T]) get() *T {
	n := len(p.free) - 1
	if n < 0 {
		return new(T)
	}
	x := p.free[n]
	p.free[n], p.free = nil, p.free[:n]
	return x
}

func (p *pool[T]) put(x *T) {
	if len(p.free) < poolSize {
		p.free = append(p.free, x)
	}
}
