// Package engine is the machinery under packages tensor and autodiff: counted buffers,
// owners and the sweep, the dispatcher, the record of operations, and fusion. It is not
// public API. The interpreter reaches it through package lifetime, and docs/engine.md
// follows one operation through it.
//
// # Operations
//
// An [Operation] is a value: a struct of typed parameters whose methods are its whole
// definition. [Run] is the dispatcher. It alone hands a device to a kernel, so tapes,
// profiles, autocast, fusion and tracing all happen there.
//
// # What points at what
//
// A user holds a handle, a [Tensor]. Its slot holds a [Value]: a counted reference to a
// buffer, a layout, and a counted reference to the node that records how the value was
// made. A buffer has memory, or else the pending work that will fill it. Each slot is on
// the list of one [Scope], or on the root list, which stands for the cell and the session.
// A slot points back at its handle strongly until it meets a sweep, and weakly from then
// on. A [Tape] has a slot too, so that owners and sweeps treat both alike.
//
// Nothing else here may keep a pointer to a handle beyond a call, or the sweep would find
// it reachable. Handles are the only garbage that an operation makes: all else is recycled.
//
// # Locking
//
// One mutex, that of rt, guards all counts, lists and nodes. It is held for bookkeeping
// alone: never while a device computes or allocates, nor while users' code runs. A [Call]
// copies the Values of its operands under it and counts a reference to each, so a Release,
// a sweep or a reset on another goroutine cannot pull a buffer from under it.
package engine
